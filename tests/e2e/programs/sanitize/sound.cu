// Programs that look suspicious and are right. None may give a finding.
#include "cases.h"
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>
namespace cg = cooperative_groups;

__global__ void last_block(const int *in, int *parts, unsigned *done, int *total) {
    __shared__ int tile[64];
    __shared__ bool is_last;
    tile[TID] = in[GID];
    __syncthreads();
    if (TID < 32) {
        volatile int *warp = tile;
        for (int step = 32; step > 0; step /= 2)
            if (TID < step) warp[TID] += warp[TID + step];
    }
    if (TID == 0) {
        parts[blockIdx.x] = tile[0];
        __threadfence();
        is_last = atomicInc(done, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last && TID < gridDim.x) atomicAdd(total, parts[TID]);
    if (is_last && TID == 0) *done = 0;
}
CASE(last_block) {
    int *total = zeros(1);
    last_block<<<64, 64>>>(counting(4096), unwritten(64), zeros<unsigned>(1), total);
    REQUIRE(fetch(total) == 4095 * 2048);
}

__global__ void locked(int *lock, int *total) {
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    *total += 1;
    __threadfence();
    atomicExch(lock, 0);
}
CASE(spin_lock) {
    int *total = zeros(1);
    locked<<<8, 40>>>(zeros(1), total);
    REQUIRE(fetch(total) == 320);
}

// All threads write and make the fence, and one signals.
__global__ void chain(int *data, volatile int *turn) {
    if (TID == 0) while (*turn != blockIdx.x) {}
    __syncthreads();
    data[GID] = blockIdx.x ? data[blockIdx.x * 64 - 1 - TID] + data[TID] : 1;
    __threadfence();
    __syncthreads();
    if (TID == 0) *turn = blockIdx.x + 1;
}
CASE(chain) {
    int *data = unwritten(16 * 64);
    chain<<<16, 64>>>(data, zeros(1));
    REQUIRE(fetch(data + 1000) == 16);
}

// A block overwrites what the one before has read, as selections in place do.
__global__ void shift_down(int *data, volatile int *has_read) {
    int own = data[GID];
    __syncthreads();
    if (TID == 0) has_read[blockIdx.x] = 1;
    if (blockIdx.x == 0) return;
    while (!has_read[blockIdx.x - 1]) {}
    data[GID - 64] = own;
}
CASE(reads_need_no_fence) {
    int *data = counting(512);
    shift_down<<<8, 64>>>(data, zeros(8));
    REQUIRE(fetch(data + 400) == 464);
}

__global__ void released(int *data, int *word) {
    cuda::atomic_ref<int, cuda::thread_scope_device> flag(*word);
    if (blockIdx.x == 0) {
        data[0] = 42;
        flag.store(1, cuda::memory_order_release);
    } else {
        while (!flag.load(cuda::memory_order_acquire)) {}
        data[blockIdx.x] = data[0];
    }
}
CASE(release_and_acquire) {
    int *data = unwritten(4);
    released<<<4, 1>>>(data, zeros(1));
    REQUIRE(fetch(data + 3) == 42);
}

__global__ void guessing(unsigned long long *sum, int *most, int *found, __half *halves) {
    unsigned long long old = *sum, assumed;
    do old = atomicCAS(sum, assumed = old, old + 2);
    while (old != assumed);
    if (GID > *most) atomicMax(most, GID);
    if (GID % 7 == 0) *found = 1;
    atomicAdd(halves + GID % 3, __float2half(1));
}
CASE(harmless_races) {
    unsigned long long *sum = zeros<unsigned long long>(1);
    guessing<<<4, 64>>>(sum, zeros(1), unwritten(1), zeros<__half>(3));
    REQUIRE(fetch(sum) == 512);
}

__global__ void narrow(char *bytes, short *shorts) {
    __shared__ char tile[67];
    tile[TID] = TID;
    __syncthreads();
    bytes[TID * gridDim.x + blockIdx.x] = tile[66 - TID];
    shorts[TID * gridDim.x + blockIdx.x] = ((int *)tile)[TID / 5];
}
CASE(neighbouring_bytes) { narrow<<<3, 67>>>(unwritten<char>(201), unwritten<short>(201)); }

__global__ void early_return(int *data, int n) {
    __shared__ int tile[64];
    if (GID >= n) return;
    tile[TID] = data[GID];
    __syncthreads();
    data[GID] = tile[TID / 2] + __popc(__ballot_sync(~0u, 1));
}
CASE(early_return) { early_return<<<2, 64>>>(counting(75), 75); }

__global__ void in_warps(int *data) {
    __shared__ int tile[40];
    unsigned half = TID % 32 < 16 ? 0xffff : 0xffff0000, members = __ballot_sync(~0u, TID % 3);
    tile[TID] = TID;
    if (TID % 2) {
        __syncwarp(half);
        data[TID] = tile[TID ^ 1];
    } else {
        data[TID] = 0;
        __syncwarp(half);
        atomicAdd(data + TID, tile[TID ^ 3]);
    }
    if (TID % 3) data[TID] += __shfl_down_sync(members, TID, 1);
    if (blockIdx.x == gridDim.x) __syncthreads();
    data[TID] += 1;
}
CASE(partial_warps) { in_warps<<<1, 40>>>(unwritten(40)); }

__global__ void staged(const int4 *in, int *out, int rounds) {
    __shared__ int4 tiles[2][64];
    __pipeline_memcpy_async(&tiles[0][TID], in + TID, 16);
    __pipeline_commit();
    int sum = 0;
    for (int round = 0; round < rounds; round++) {
        if (round + 1 < rounds) __pipeline_memcpy_async(&tiles[~round & 1][TID], in + 64 * (round + 1) + TID, 16);
        __pipeline_commit();
        __pipeline_wait_prior(1);
        __syncthreads();
        sum += tiles[round & 1][63 - TID].w;
        __syncthreads();
    }
    out[TID] = sum;
}
CASE(async_copies) {
    int *out = unwritten(64);
    staged<<<1, 64>>>((int4 *)counting(1024), out, 4);
    REQUIRE(fetch(out + 63) == 4 * 3 + 6 * 256);
}

#pragma nv_diag_suppress static_var_with_dynamic_init
__global__ void split_barrier(const int *in, int *out) {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int tile[96];
    auto block = cg::this_thread_block();
    if (TID == 0) init(&barrier, 96);
    block.sync();
    int sum = 0;
    for (int round = 0; round < 3; round++) {
        cuda::memcpy_async(block, tile, in + 96 * round, sizeof tile, barrier);
        barrier.arrive_and_wait();
        sum += tile[95 - TID];
        barrier.wait(barrier.arrive());
    }
    out[TID] = sum;
}
CASE(mbarrier) {
    int *out = unwritten(96);
    split_barrier<<<1, 96>>>(counting(288), out);
    REQUIRE(fetch(out + 95) == 288);
}

__global__ void producer_and_consumer(int *out) {
    __shared__ int tile[32];
    for (int round = 0; round < 4; round++) {
        if (TID < 32) {
            if (round) asm volatile("bar.sync 2, 64;" ::: "memory");
            tile[TID] = round + TID;
            asm volatile("bar.arrive 1, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            out[round * 32 + TID - 32] = tile[63 - TID];
            if (round < 3) asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
}
CASE(named_barriers) {
    int *out = unwritten(128);
    producer_and_consumer<<<1, 64>>>(out);
    REQUIRE(fetch(out + 96) == 34);
}

__global__ void groups(int *data, int *sums) {
    __shared__ int tile[128];
    auto grid = cg::this_grid();
    auto block = cg::this_thread_block();
    auto pair = cg::tiled_partition<64>(block);
    auto eight = cg::tiled_partition<8>(block);
    for (int round = 0; round < 3; round++) {
        cg::memcpy_async(block, tile, data + (blockIdx.x + 1) % gridDim.x * 128, sizeof tile);
        cg::wait(block);
        grid.sync();
        int other = tile[TID ^ 32];
        pair.sync();
        tile[TID] = cg::reduce(pair, other, cg::greater<int>());
        eight.sync();
        data[GID] = tile[TID ^ 7];
        grid.sync();
    }
    if (TID % 3) {
        auto active = cg::coalesced_threads();
        int sum = cg::reduce(active, 1, cg::plus<int>());
        if (active.thread_rank() == 0) atomicAdd(sums, sum);
    }
}
CASE(cooperative_groups) {
    int *data = counting(256), *sums = zeros(1);
    void *arguments[] = {&data, &sums};
    cudaLaunchCooperativeKernel((void *)groups, 2, 128, arguments);
    REQUIRE(fetch(data) == 191 && fetch(sums) == 170);
}

__global__ void product(const __half *in, float *out) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) float tile[256];
    fragment<matrix_a, 16, 16, 16, __half, row_major> a;
    fragment<matrix_b, 16, 16, 16, __half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 1);
    load_matrix_sync(a, in, 16);
    load_matrix_sync(b, in, 16);
    mma_sync(c, a, b, c);
    store_matrix_sync(tile, c, 16, mem_row_major);
    __syncwarp();
    for (int i = TID; i < 256; i += 32) out[i] = tile[i];
}
CASE(matrices) { product<<<1, 32>>>(zeros<__half>(256), unwritten<float>(256)); }

struct Lists { int *lists[3]; };
__global__ void pointers(const int *end, int *a, int *b, const int *shifted, Lists lists, size_t bytes, int rounds) {
    __shared__ int front[32], back[32];
    int *from = front, *to = back;
    from[TID] = end[-1 - TID] + shifted[100 + TID] + *(const int *)((const char *)a + bytes + 4 * TID);
    for (int round = 0; round < rounds; round++) {
        __syncwarp();
        a[TID] = to[TID] = from[31 - TID] + b[TID];
        int *swapped = from;
        from = to, to = swapped, swapped = a, a = b, b = swapped;
    }
    lists.lists[TID % 3][TID] = from[TID];
}
CASE(pointers) {
    Lists lists = {zeros(32), zeros(32), zeros(32)};
    pointers<<<1, 32>>>(counting(32) + 32, zeros(32), zeros(32), counting(32) - 100, lists, 0, 3);
}

__device__ int depth(int *trail, int n) {
    int own[4] = {n, n, n, n};
    return n ? depth(own, n - 1) + trail[n % 4] : 0;
}
__global__ void heap_and_stack(int *out) {
    int *block = (int *)malloc(16), start[4] = {1, 2, 3, 4};
    memcpy(block, start, 16);
    out[TID] = depth(block, TID % 5);
    free(block);
    if (TID == 0) printf("%s %d\n", "depth", out[0]);
}
CASE(heap_and_stack) { heap_and_stack<<<1, 40>>>(unwritten(40)); }

// Threads return in different rounds, each after some last work.
template <bool with_barrier> __global__ void drop_out(int *votes, int *gone, int rounds) {
    int count = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        if (TID == round) {
            atomicAdd(gone, 1);
            return;
        }
        count += with_barrier ? __syncthreads_count(1) : __popc(__ballot_sync(~0u, 1));
    }
    votes[TID] = count;
}
CASE(returns_in_a_loop) {
    int *votes = zeros(32), *gone = zeros(1);
    drop_out<false><<<1, 32>>>(votes, gone, 3);
    drop_out<true><<<1, 32>>>(votes, gone, 3);
    REQUIRE(fetch(gone) == 6);
}

__global__ void add_one(const int *in, int *out) { out[GID] = in[GID] + 1; }
CASE(written_by_the_host) {
    int *managed, *pinned, *device = unwritten(64), *copied = unwritten(64), *pitched, registered[64] = {};
    size_t pitch;
    cudaMallocManaged(&managed, 256);
    cudaMallocHost(&pinned, 256);
    cudaHostRegister(registered, 256, 0);
    cudaMallocPitch(&pitched, &pitch, 256, 2);
    for (int i = 0; i < 64; i++) managed[i] = pinned[i] = i;
    cudaMemset2D(pitched, pitch, 0, 256, 2);
    for (int *in : {managed, pinned, registered, pitched + pitch / 4}) add_one<<<1, 64>>>(in, device);
    cudaMemcpy(copied, device, 256, cudaMemcpyDeviceToDevice);
    add_one<<<1, 64>>>(copied, device);
    REQUIRE(fetch(device) == 2);
    cudaHostUnregister(registered);
}

CASE(stream_order) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaStreamCreate(&stream);
    int *out = zeros(1 << 16), *scratch;
    auto step = [&] {
        cudaMallocAsync(&scratch, 4 << 16, stream);
        add_one<<<256, 256, 0, stream>>>(out, scratch);
        add_one<<<256, 256, 0, stream>>>(scratch, out);
        cudaFreeAsync(scratch, stream);
    };
    step(), step();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    step();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&runnable, graph);
    cudaGraphLaunch(runnable, stream), cudaGraphLaunch(runnable, stream);
    REQUIRE(fetch(out + 99) == 8);
}

#include "cases.h"
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

// memcheck

__global__ void fill(int *out, int n) {
    if (GID <= n) out[GID] = 1;  // finds one_too_many: out-of-bounds
}
CASE(one_too_many) { fill<<<2, 64>>>(zeros(100), 100); }

__global__ void byte_at(const char *in, int at, int *out) {
    *out = in[at];  // finds one_byte: out-of-bounds, before_start: out-of-bounds, far_away: out-of-bounds
}
CASE(one_byte) { byte_at<<<1, 1>>>(zeros<char>(13), 13, zeros(1)); }
CASE(before_start) { byte_at<<<1, 1>>>(zeros<char>(4096), -1, zeros(1)); }
CASE(far_away) { byte_at<<<1, 1>>>(zeros<char>(4096), 1 << 30, zeros(1)); }

__global__ void vector_sum(const float4 *in, float *out) {
    float4 v = in[TID];  // finds vector_tail: out-of-bounds, misaligned_vector: misaligned
    out[TID] = v.x + v.y + v.z + v.w;
}
CASE(vector_tail) { vector_sum<<<1, 8>>>((float4 *)zeros(31), zeros<float>(8)); }
CASE(misaligned_vector) { vector_sum<<<1, 8>>>((float4 *)(zeros(64) + 1), zeros<float>(8)); }

__global__ void store_at(int *out, long at) {
    out[at] = 7;  // finds neighbour: out-of-bounds, freed: use-after-free, freed_and_reused: use-after-free
}
CASE(neighbour) {
    int *a = zeros(64), *b = zeros(64);
    store_at<<<1, 1>>>(a, b - a);
    REQUIRE(fetch(b) == 0);
}
CASE(freed) {
    int *a = zeros(64);
    cudaFree(a);
    store_at<<<1, 1>>>(a, 3);
}
CASE(freed_and_reused) {
    int *a = zeros(64);
    cudaFree(a);
    for (int i = 0; i < 100; i++) zeros(64);
    store_at<<<1, 1>>>(a, 3);
}

__global__ void bump(int *p) {
    p[TID] += 1;  // finds freed_in_stream: use-after-free, host_heap: invalid-address, null: invalid-address
}
CASE(freed_in_stream) {
    int *a, *b;
    cudaMallocAsync(&a, 128, 0);
    cudaFreeAsync(a, 0);
    cudaMallocAsync(&b, 128, 0);
    bump<<<1, 32>>>(a);
}
CASE(host_heap) {
    int *host = (int *)calloc(32, 4);
    bump<<<1, 32>>>(host);
    cudaDeviceSynchronize();
    REQUIRE(host[0] == 0);
}
CASE(null) { bump<<<1, 32>>>(nullptr); }

__global__ void clear(int *p) {
    p[TID] = 0;  // finds managed: out-of-bounds, pinned: out-of-bounds, misaligned_word: misaligned, pooled: out-of-bounds
}
CASE(managed) {
    int *a;
    cudaMallocManaged(&a, 124);
    clear<<<1, 32>>>(a);
}
CASE(pinned) {
    int *a;
    cudaMallocHost(&a, 124);
    clear<<<1, 32>>>(a);
}
CASE(pooled) {
    int *a, *b;
    cudaMallocAsync(&a, 256, 0);
    cudaMallocAsync(&b, 256, 0);
    clear<<<1, 65>>>(a);
}
CASE(misaligned_word) { clear<<<1, 1>>>((int *)(zeros<char>(16) + 2)); }

__global__ void count_at(int *bins, int at) {
    atomicAdd(bins + at, 1);  // finds atomic_bin: out-of-bounds, atomic_unwritten: uninitialized-global
}
CASE(atomic_bin) { count_at<<<4, 64>>>(zeros(256), 256); }

__global__ void through_table(int **rows, long at) {
    rows[TID][at] = 1;  // finds loaded_pointer: out-of-bounds
}
CASE(loaded_pointer) {
    int *rows[] = {zeros(8), zeros(8)}, **table = unwritten<int *>(2);
    cudaMemcpy(table, rows, sizeof rows, cudaMemcpyHostToDevice);
    through_table<<<1, 1>>>(table, rows[1] - rows[0]);
}

__device__ int table[16], next_table[16];
__constant__ int weights[8];
__global__ void to_variable(int n) {
    table[n] = next_table[0];  // finds variable: out-of-bounds
}
CASE(variable) { to_variable<<<1, 1>>>(16); }
__global__ void from_constant(int *out) {
    out[TID] = weights[TID];  // finds constant: out-of-bounds
}
CASE(constant) { from_constant<<<1, 9>>>(zeros(9)); }

__global__ void two_arrays(int *out, int shift) {
    __shared__ int first[32], second[256];
    for (int i = TID; i < 256; i += 32) second[i] = i;
    first[TID] = TID;
    __syncthreads();
    out[TID] = first[TID + shift] + second[TID];  // finds shared_end: out-of-bounds, shared_neighbour: out-of-bounds, shared_start: out-of-bounds
}
CASE(shared_end) { two_arrays<<<1, 32>>>(zeros(32), 1); }
CASE(shared_neighbour) { two_arrays<<<1, 32>>>(zeros(32), 128); }
CASE(shared_start) { two_arrays<<<1, 32>>>(zeros(32), -1); }

extern __shared__ char dynamic[];
__global__ void to_dynamic(int skew) {
    ((volatile int *)(dynamic + skew))[TID] = TID;  // finds dynamic_shared: out-of-bounds, misaligned_shared: misaligned
}
CASE(dynamic_shared) { to_dynamic<<<1, 64, 64>>>(0); }
CASE(misaligned_shared) { to_dynamic<<<1, 8, 64>>>(1); }

__global__ void local_table(int *out, int n, int at) {
    int own[10];
    for (int i = 0; i < n; i++) own[i] = i * TID;
    out[TID] = own[at];  // finds local: out-of-bounds
}
CASE(local) { local_table<<<1, 32>>>(zeros(32), 10, 10); }

__device__ __noinline__ void put(int *where, int at) {
    where[at] = at;  // finds in_callee: out-of-bounds
}
__global__ void calls(int *out, int at) {
    __shared__ int tile[32];
    put(out, TID);
    put(tile, TID + at);
}
CASE(in_callee) { calls<<<1, 32>>>(zeros(32), 1); }

__global__ void on_heap(int at, int frees) {
    volatile int *block = (int *)malloc(40);
    for (int i = 0; i < frees; i++) free((void *)block);  // finds double_free: invalid-free
    if (at >= 0) block[at] = 1;  // finds heap_end: out-of-bounds, heap_freed: use-after-free
}
CASE(heap_end) { on_heap<<<1, 4>>>(10, 0); }
CASE(heap_freed) { on_heap<<<1, 4>>>(0, 1); }
CASE(double_free) { on_heap<<<1, 4>>>(-1, 2); }

// racecheck

__global__ void reverse(int *data) {
    __shared__ int tile[64];
    tile[TID] = 0;
    __syncthreads();
    tile[TID] = data[TID];  // against no_barrier
    data[TID] = tile[63 - TID];  // finds no_barrier: shared-race
}
CASE(no_barrier) { reverse<<<1, 64>>>(counting(64)); }

__global__ void rotate(int *data) {
    __shared__ int tile[32];
    tile[TID] = data[TID];  // against no_syncwarp
    data[TID] = tile[(TID + 1) % 32];  // finds no_syncwarp: shared-race
}
CASE(no_syncwarp) { rotate<<<1, 32>>>(counting(32)); }

__global__ void half_synced(int *data) {
    __shared__ int tile[32];
    tile[TID] = data[TID];  // against narrow_syncwarp
    __syncwarp(TID < 16 ? 0xffff : 0xffff0000);
    data[TID] = tile[TID ^ 16];  // finds narrow_syncwarp: shared-race
}
CASE(narrow_syncwarp) { half_synced<<<1, 32>>>(counting(32)); }

__global__ void warp_synced(int *data) {
    __shared__ int tile[64];
    tile[TID] = 0;
    __syncthreads();
    tile[TID] = data[TID];  // against syncwarp_for_block
    __syncwarp();
    data[TID] = tile[TID ^ 32];  // finds syncwarp_for_block: shared-race
}
CASE(syncwarp_for_block) { warp_synced<<<1, 64>>>(counting(64)); }

__global__ void last_wins(int *out) {
    __shared__ int winner;
    winner = TID;  // finds two_writers: shared-race, against two_writers
    __syncthreads();
    out[TID] = winner;
}
CASE(two_writers) { last_wins<<<1, 64>>>(zeros(64)); }

__global__ void tiles(const int *in, int *out, int rounds) {
    __shared__ int tile[64];
    int sum = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        tile[TID] = in[round * 64 + TID];  // finds reused_tile: shared-race
        __syncthreads();
        sum += tile[63 - TID];  // against reused_tile
    }
    out[TID] = sum;
}
CASE(reused_tile) { tiles<<<1, 64>>>(counting(128), zeros(64), 2); }

__global__ void byte_of_word(int *out) {
    __shared__ int word;
    if (TID == 0) word = 0;
    __syncthreads();
    if (TID == 0) ((char *)&word)[out[1] + 3] = 1;  // against one_shared_byte
    if (TID == 32) out[0] = word;  // finds one_shared_byte: shared-race
}
CASE(one_shared_byte) { byte_of_word<<<1, 64>>>(zeros(2)); }

__global__ void early_total(int *out) {
    __shared__ int total;
    if (TID == 0) total = 0;
    __syncthreads();
    atomicAdd(&total, TID);  // against atomic_then_read
    if (TID == 0) *out = total;  // finds atomic_then_read: shared-race
}
CASE(atomic_then_read) { early_total<<<1, 64>>>(zeros(1)); }

__global__ void no_wait(const int *in, int *out) {
    __shared__ int tile[32];
    __pipeline_memcpy_async(tile + TID, in + TID, 4);  // against copy_not_awaited
    __pipeline_commit();
    __syncthreads();
    out[TID] = tile[31 - TID];  // finds copy_not_awaited: shared-race
    __pipeline_wait_prior(0);
}
CASE(copy_not_awaited) { no_wait<<<1, 32>>>(counting(32), zeros(32)); }

__global__ void plain_sum(int *total) {
    if (TID == 0) *total += 1;  // finds lost_update: global-race, against lost_update
}
CASE(lost_update) { plain_sum<<<8, 32>>>(zeros(1)); }

__global__ void in_place(int *data) {
    int next = data[(GID + 64) % 256];  // against overwrites_input
    __syncthreads();
    data[GID] = next + 1;  // finds overwrites_input: global-race
}
CASE(overwrites_input) { in_place<<<4, 64>>>(counting(256)); }

__global__ void aliased(const __half *__restrict__ in, __half *__restrict__ out, int n) {
    float sum = 0;
#pragma unroll 1
    for (int i = TID; i < n; i += 32) sum += __half2float(in[i]);  // against output_over_input
    if (TID == 0) out[blockIdx.x] = __float2half(sum + 1);  // finds output_over_input: global-race
}
CASE(output_over_input) {
    __half *data = zeros<__half>(64);
    aliased<<<2, 32>>>(data, data + 32, 34);
}

__global__ void signal(int *data, int *flag, int fence) {
    if (blockIdx.x == 0) {
        if (fence != 2) data[0] = 5;  // against no_fence, against block_fence
        if (fence == 1) __threadfence_block();
        if (fence == 2) __threadfence();
        atomicExch(flag, 1);
        if (fence == 2) data[2] = 5;  // against write_after_signal
    } else {
        while (atomicAdd(flag, 0) == 0) {}
        __threadfence();
        data[1] = data[fence & 2];  // finds no_fence: global-race, block_fence: global-race, write_after_signal: global-race
    }
}
CASE(no_fence) { signal<<<2, 1>>>(zeros(3), zeros(1), 0); }
CASE(block_fence) { signal<<<2, 1>>>(zeros(3), zeros(1), 1); }
CASE(write_after_signal) { signal<<<2, 1>>>(zeros(3), zeros(1), 2); }

__global__ void own_locks(int *locks, int *total) {
    while (atomicCAS(locks + blockIdx.x, 0, 1)) {}
    __threadfence();
    *total += 1;  // finds two_locks: global-race, against two_locks
    __threadfence();
    atomicExch(locks + blockIdx.x, 0);
}
CASE(two_locks) { own_locks<<<2, 1>>>(zeros(2), zeros(1)); }

__global__ void narrow_atomic(int *total) {
    atomicAdd_block(total, 1);  // finds block_atomic: global-race, against block_atomic
}
CASE(block_atomic) { narrow_atomic<<<2, 32>>>(zeros(1)); }

__global__ void resets(int *total) {
    if (GID == 0) *total = 0;  // against reset_in_kernel
    __syncthreads();
    atomicAdd(total, 1);  // finds reset_in_kernel: global-race
}
CASE(reset_in_kernel) { resets<<<2, 32>>>(zeros(1)); }

// initcheck

__global__ void copy(const int *in, int *out) {
    out[GID] = in[GID];  // finds never_written: uninitialized-global, short_copy: uninitialized-global, last_byte: uninitialized-global
}
CASE(never_written) { copy<<<2, 32>>>(unwritten(64), zeros(64)); }
CASE(short_copy) {
    int host[64] = {}, *in = unwritten(64);
    cudaMemcpy(in, host, 64, cudaMemcpyHostToDevice);
    copy<<<2, 32>>>(in, zeros(64));
}
CASE(last_byte) {
    int *in = unwritten(64);
    cudaMemset(in, 0, 255);
    copy<<<2, 32>>>(in, zeros(64));
}

__global__ void evens(int *out) { out[2 * TID] = 1; }
__global__ void doubled(int *data) {
    data[TID] *= 2;  // finds gaps: uninitialized-global, unwritten_pool: uninitialized-global
}
CASE(gaps) {
    int *data = unwritten(64);
    evens<<<1, 32>>>(data);
    doubled<<<1, 64>>>(data);
}
CASE(unwritten_pool) {
    int *data;
    cudaMallocAsync(&data, 256, 0);
    cudaMemsetAsync(data, 0, 256, 0);
    cudaFreeAsync(data, 0);
    cudaMallocAsync(&data, 256, 0);
    doubled<<<1, 64>>>(data);
}
CASE(atomic_unwritten) { count_at<<<1, 32>>>(unwritten(4), 0); }

__global__ void part_of_tile(int *out, int count, int blocks) {
    __shared__ int tile[64];
    if (TID < count && blockIdx.x < blocks) tile[TID] = TID;
    __syncthreads();
    out[GID] = tile[63 - TID];  // finds half_a_tile: uninitialized-shared, earlier_block: uninitialized-shared
}
CASE(half_a_tile) { part_of_tile<<<1, 64>>>(zeros(64), 63, 1); }
CASE(earlier_block) { part_of_tile<<<64, 64>>>(zeros(4096), 64, 63); }

__global__ void no_zeroing(int *out) {
    __shared__ int bins[8];
    atomicAdd(bins + TID % 8, 1);  // finds shared_bins: uninitialized-shared
    __syncthreads();
    if (TID < 8) out[TID] = bins[TID];
}
CASE(shared_bins) { no_zeroing<<<1, 64>>>(zeros(8)); }

// synccheck

__global__ void rows_of_sixteen(int *out) {
    out[threadIdx.y * 16 + threadIdx.x + (threadIdx.y == 3 && threadIdx.x == 5) * 64] = 1;  // finds narrow_rows: out-of-bounds
}
CASE(narrow_rows) { rows_of_sixteen<<<1, dim3(16, 4)>>>(zeros(64)); }

__global__ void some_wait(int *out, int count) {
    if (TID < count) {
        out[TID] = 1;
        __syncthreads();  // finds half_a_warp: divergent-barrier, one_warp: divergent-barrier
    }
    out[64 + TID] = 2;
}
CASE(half_a_warp) { some_wait<<<1, 64>>>(zeros(128), 48); }
CASE(one_warp) { some_wait<<<1, 64>>>(zeros(128), 32); }

__global__ void some_of_group(int *out) {
    auto block = cooperative_groups::this_thread_block();
    if (TID < 32) block.sync();  // finds part_of_group: divergent-barrier
    out[TID] = 2;
}
CASE(part_of_group) { some_of_group<<<1, 64>>>(zeros(64)); }

__global__ void uneven_loop(int *out, int n) {
    int sum = 0;
#pragma unroll 1
    for (int i = TID; i < n; i += 64) {
        sum += i;
        __syncthreads();  // finds uneven_trips: divergent-barrier
    }
    if (TID == 0) *out = sum;
}
CASE(uneven_trips) { uneven_loop<<<1, 64>>>(zeros(1), 112); }

__global__ void either_barrier(int *out, int split) {
    if (TID < split) {
        out[TID] = 1;
        __syncthreads();  // finds two_barriers: divergent-barrier, two_barriers_in_warp: divergent-barrier
        out[TID] += 2;
    } else {
        atomicAdd(out + TID, 1);
        __syncthreads();  // against two_barriers, against two_barriers_in_warp
        atomicAdd(out + TID, 3);
    }
}
CASE(two_barriers) { either_barrier<<<1, 64>>>(zeros(64), 32); }
CASE(two_barriers_in_warp) { either_barrier<<<1, 64>>>(zeros(64), 7); }

__global__ void odd_count(int count) {
    asm volatile("bar.arrive 1, %0;" ::"r"(count));  // finds barrier_count: invalid-barrier
}
CASE(barrier_count) { odd_count<<<1, 64>>>(48); }

__global__ void not_a_member(unsigned mask) {
    if (TID <= 16) __syncwarp(mask);  // finds outside_mask: invalid-mask
}
CASE(outside_mask) { not_a_member<<<1, 32>>>(0xffff); }

__global__ void narrow_shuffle(int *data, unsigned mask) {
    data[TID] = __shfl_sync(mask, data[TID], 0);  // finds shuffle_mask: invalid-mask
}
CASE(shuffle_mask) { narrow_shuffle<<<1, 32>>>(counting(32), 0xffff); }

__global__ void vote_in_branch(int *data) {
    int votes = 0;
    if (TID < 20) votes = __ballot_sync(~0u, data[TID] > 3);  // finds absent_voters: divergent-warp
    data[TID] = votes;
}
CASE(absent_voters) { vote_in_branch<<<1, 32>>>(counting(32)); }

__global__ void break_and_go_on(int *data, int rounds) {
    int votes = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        if (data[TID] == round) {
            atomicAdd(data + 32, 1);
            break;
        }
        votes += __ballot_sync(~0u, round & TID);  // finds absent_after_break: divergent-warp
    }
    data[TID] = votes;
}
CASE(absent_after_break) { break_and_go_on<<<1, 32>>>(counting(33), 8); }

__global__ void shuffle_in_branch(int *data) {
    if (TID < 16) data[TID] = __shfl_down_sync(~0u, data[TID], 8);  // finds absent_source: divergent-warp
}
CASE(absent_source) { shuffle_in_branch<<<1, 32>>>(counting(32)); }

__global__ void syncwarp_in_branch(int *data) {
    if (data[TID] % 2) __syncwarp();  // finds absent_until_barrier: divergent-warp
    __syncthreads();  // against absent_until_barrier
}
CASE(absent_until_barrier) { syncwarp_in_branch<<<1, 32>>>(counting(32)); }

// An executable graph gives the same at each launch, in any stream, and each change takes effect at the next.

#include "kit.h"

// Each node owns a row of words, and computes it from the rows of its inputs.
const u32 WORDS = 96, NODES = 24, TABLE = 200, SHARED_WORDS = 10 << 10;

struct Inputs {
  u32 count, rows[3];
};

// Too large for the arguments that some devices pass in registers.
struct Table {
  u32 words[TABLE];
};

__host__ __device__ u32 mixed(const u32* rows, Inputs inputs, u32 own, u32 i, u32 salt) {
  u32 word = rows[own * WORDS + i] * 3 + salt;
  for (u32 k = 0; k < inputs.count; k++) word = word * 31 + rows[inputs.rows[k] * WORDS + WORDS - 1 - i];
  return word;
}

__global__ void plain(u32* rows, Inputs inputs, u32 own, u32 salt) {
  u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  rows[own * WORDS + i] = mixed(rows, inputs, own, i, salt);
}

__global__ void with_table(u32* rows, Inputs inputs, u32 own, const __grid_constant__ Table table) {
  u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  rows[own * WORDS + i] = mixed(rows, inputs, own, i, table.words[2 * i] - 2 * i);
}

__global__ void through_shared(u32* rows, Inputs inputs, u32 own, u32 salt) {
  extern __shared__ u32 shared[];
  u32 first = blockIdx.x * blockDim.x;
  shared[SHARED_WORDS - 1 - threadIdx.x] = mixed(rows, inputs, own, first + threadIdx.x, salt);
  __syncthreads();
  rows[own * WORDS + first + (threadIdx.x ^ 1)] = shared[SHARED_WORDS - 1 - (threadIdx.x ^ 1)];
}

__global__ void checked(u32* rows, Inputs inputs, u32 own, u32 salt) {
  if (own >= NODES) __trap();
  u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  rows[own * WORDS + i] = mixed(rows, inputs, own, i, salt);
}

enum Kind { PLAIN, WITH_TABLE, THROUGH_SHARED, FILL, COPY, CHILD, EMPTY, CHECKED, HOST, KINDS };

struct Node {
  Kind kind;
  Inputs inputs;
  u32 own, salt;
  bool is_enabled;
  u32* rows;
  Table table;
  void* arguments[4];

  cudaKernelNodeParams launch() {
    for (u32 i = 0; i < TABLE; i++) table.words[i] = salt + i;
    void* given[] = {&rows, &inputs, &own, kind == WITH_TABLE ? (void*)&table : &salt};
    memcpy(arguments, given, sizeof given);
    void* function = kind == WITH_TABLE       ? (void*)with_table
                     : kind == THROUGH_SHARED ? (void*)through_shared
                     : kind == CHECKED        ? (void*)checked
                                              : (void*)plain;
    return {function, WORDS / 32, 32, kind == THROUGH_SHARED ? 4 * SHARED_WORDS : 0, arguments};
  }

  void run_on(std::vector<u32>& host) const {
    u32* row = &host[own * WORDS];
    for (u32 i = 0; is_enabled && kind != EMPTY && kind != HOST && i < WORDS; i++) {
      if (kind == CHILD) row[i] = mixed(host.data(), inputs, own, i, salt);
      row[i] = kind == FILL   ? salt
               : kind == COPY ? host[inputs.rows[0] * WORDS + i]
                              : mixed(host.data(), inputs, own, i, salt);
    }
  }
};

static std::atomic<u32> host_calls;

static cudaGraph_t build(std::vector<Node>& nodes, std::vector<cudaGraphNode_t>& handles) {
  cudaGraph_t graph;
  CK(cudaGraphCreate(&graph, 0));
  for (Node& node : nodes) {
    std::vector<cudaGraphNode_t> inputs;
    for (u32 k = 0; k < node.inputs.count; k++) inputs.push_back(handles[node.inputs.rows[k]]);
    cudaGraphNode_t* handle = &handles[node.own];
    u32* row = node.rows + node.own * WORDS;
    cudaKernelNodeParams launch = node.launch();
    if (node.kind == FILL) {
      cudaMemsetParams fill = {row, 0, node.salt, 4, WORDS, 1};
      CK(cudaGraphAddMemsetNode(handle, graph, inputs.data(), inputs.size(), &fill));
    } else if (node.kind == COPY) {
      CK(cudaGraphAddMemcpyNode1D(handle, graph, inputs.data(), inputs.size(), row,
                                  node.rows + node.inputs.rows[0] * WORDS, 4 * WORDS, cudaMemcpyDefault));
    } else if (node.kind == CHILD) {
      cudaGraph_t child;
      cudaGraphNode_t first, second;
      CK(cudaGraphCreate(&child, 0));
      CK(cudaGraphAddKernelNode(&first, child, nullptr, 0, &launch));
      CK(cudaGraphAddKernelNode(&second, child, &first, 1, &launch));
      CK(cudaGraphAddChildGraphNode(handle, graph, inputs.data(), inputs.size(), child));
      CK(cudaGraphDestroy(child));
    } else if (node.kind == EMPTY) {
      CK(cudaGraphAddEmptyNode(handle, graph, inputs.data(), inputs.size()));
    } else if (node.kind == HOST) {
      cudaHostNodeParams call = {[](void*) { host_calls++; }};
      CK(cudaGraphAddHostNode(handle, graph, inputs.data(), inputs.size(), &call));
    } else {
      CK(cudaGraphAddKernelNode(handle, graph, inputs.data(), inputs.size(), &launch));
    }
  }
  return graph;
}

static void play(u32 seed, Kind kinds) {
  Rng rng{seed};
  std::vector<u32> host = generate<u32>(NODES * WORDS, [&] { return rng.next(); });
  Dev<u32> rows(host);
  std::vector<Node> nodes;
  for (u32 own = 0; own < NODES; own++) {
    Node node = {own % 3 ? Kind(rng.below(kinds)) : PLAIN, {}, own, u32(rng.next()), true, rows};
    for (u32 tries = own ? rng.below(4) + (node.kind == COPY) : 0; tries-- && node.inputs.count < 3;) {
      u32 input = own - 1 - rng.below(std::min(own, 6u)), *end = node.inputs.rows + node.inputs.count;
      if (std::find(node.inputs.rows, end, input) == end) *end = input, node.inputs.count++;
    }
    nodes.push_back(node);
  }
  std::vector<cudaGraphNode_t> handles(NODES), other_handles(NODES);
  cudaGraph_t graph = build(nodes, handles);
  cudaGraphExec_t executable;
  CK(cudaGraphInstantiate(&executable, graph));
  cudaStream_t streams[2];
  for (auto& stream : streams) CK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

  auto launch = [&](u32 times) {
    while (times--) {
      CK(cudaGraphLaunch(executable, streams[rng.below(2)]));
      for (const Node& node : nodes) node.run_on(host);
    }
  };
  auto check = [&](const char* what) {
    CK(cudaDeviceSynchronize());
    printf(" %s %s", what, rows.get() == host ? "ok" : "FAIL");
  };
  printf("graph %u:", seed);
  launch(1);
  check("once");
  launch(3);
  check("again");
  for (u32 times : {1, 1, 3}) {
    Node& node = nodes[3 * rng.below(NODES / 3)];
    node.salt = rng.next();
    cudaKernelNodeParams changed = node.launch();
    CK(cudaGraphExecKernelNodeSetParams(executable, handles[node.own], &changed));
    launch(times);
  }
  check("parameters");
  for (bool is_enabled : {false, true}) {
    for (u32 own : {6, 15}) CK(cudaGraphNodeSetEnabled(executable, handles[own], nodes[own].is_enabled = is_enabled));
    launch(3);
  }
  check("switches");
  for (Node& node : nodes) node.salt = rng.next();
  cudaGraph_t other = build(nodes, other_handles);
  cudaGraphExecUpdateResultInfo result;
  CK(cudaGraphExecUpdate(executable, other, &result));
  launch(3);
  CK(cudaGraphExecDestroy(executable));
  check("update");
  printf(", %u host calls\n", host_calls.exchange(0));
  for (cudaGraph_t each : {graph, other}) CK(cudaGraphDestroy(each));
  for (auto& stream : streams) CK(cudaStreamDestroy(stream));
}

int main(int argc, char** argv) {
  start(argc, argv);
  play(0, WITH_TABLE);
  for (u32 seed : {1, 2}) play(seed, CHECKED);
  for (u32 seed : {3, 4}) play(seed, KINDS);
}

// flags: -lcuda
// What graphs own: allocations, user objects and the conditions of conditional nodes.

#include "calls.h"

static CUstream stream;

static u64 graph_memory(CUgraphMem_attribute which) {
  u64 value;
  CK(cuDeviceGetGraphMemAttribute(0, which, &value));
  return value;
}

static void allocations(CUcontext context) {
  CUgraph graph = new_graph(), freeing = new_graph(), clone;
  CUgraphNode allocate, set, release;
  CUgraphExec exec, free_exec;
  CUdeviceptr read;
  u64 zero = 0;
  CUDA_MEM_ALLOC_NODE_PARAMS params{{PINNED, CU_MEM_HANDLE_TYPE_NONE, DEVICE_0}, nullptr, 0, 1000},
      read_params;
  DRC(cuGraphAddMemAllocNode(&allocate, graph, nullptr, 0, &params));
  DRC(cuGraphMemAllocNodeGetParams(allocate, &read_params));
  VAL(read_params.dptr == params.dptr && read_params.bytesize == 1000);
  CUDA_MEMSET_NODE_PARAMS fill{params.dptr, 0, 8, 4, 250, 1};
  CK(cuGraphAddMemsetNode(&set, graph, &allocate, 1, &fill, context));
  DRC(cuGraphClone(&clone, graph));
  DRC(cuGraphDestroyNode(set));
  CK(cuGraphInstantiate(&exec, graph, 0));
  DRC(cuGraphLaunch(exec, stream));
  VAL(download<u32>(params.dptr, 250)[249]);
  VAL(graph_memory(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT) >= 1000);
  DRC(cuGraphLaunch(exec, stream));
  DRC(cuMemFreeAsync(params.dptr, stream));
  DRC(cuGraphLaunch(exec, stream));
  DRC(cuGraphAddMemFreeNode(&release, freeing, nullptr, 0, zeroed(16)));
  DRC(cuGraphAddMemFreeNode(&release, freeing, nullptr, 0, params.dptr));
  DRC(cuGraphMemFreeNodeGetParams(release, &read));
  VAL(read == params.dptr);
  DRC(cuGraphAddMemFreeNode(&release, freeing, nullptr, 0, params.dptr));
  CK(cuGraphInstantiate(&free_exec, freeing, 0));
  DRC(cuGraphLaunch(free_exec, stream));
  CK(cuGraphExecDestroy(exec));
  CK(cuGraphInstantiate(&exec, graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
  cuuint64_t flags;
  CK(cuGraphExecGetFlags(exec, &flags));
  VAL(flags);
  DRC(cuGraphLaunch(exec, stream));
  DRC(cuGraphLaunch(exec, stream));
  CK(cuCtxSynchronize());
  for (CUgraphExec each : {exec, free_exec}) CK(cuGraphExecDestroy(each));
  for (CUgraph each : {graph, freeing}) CK(cuGraphDestroy(each));
  VAL(download<u32>(params.dptr, 250)[249]);
  DRC(cuMemFree(params.dptr));
  DRC(cuDeviceGraphMemTrim(0));
  VAL(graph_memory(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT));
  VAL(graph_memory(CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH) >= 1000);
  DRC(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, &zero));
  VAL(graph_memory(CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH));
  DRC(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, &zero));
}

static std::atomic<int> destroyed;

static int destroyed_within(int milliseconds) {
  while (milliseconds-- && !destroyed) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return destroyed;
}

static void user_objects(Log& log) {
  CUgraph graph = new_graph(), clone;
  CUgraphNode node;
  CUgraphExec exec;
  CUuserObject object;
  auto destroy = [](void*) { destroyed++; };
  auto params = log.node(1);
  CK(cuGraphAddKernelNode(&node, graph, nullptr, 0, &params));
  DRC(cuUserObjectCreate(&object, nullptr, destroy, 1, 0));
  DRC(cuUserObjectCreate(&object, nullptr, destroy, 0, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  DRC(cuUserObjectCreate(&object, nullptr, destroy, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  DRC(cuUserObjectRetain(object, 2));
  DRC(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
  DRC(cuGraphRetainUserObject(graph, object, 3, 0));
  DRC(cuGraphReleaseUserObject(graph, object, 2));
  DRC(cuUserObjectRelease(object, 2));
  CK(cuGraphClone(&clone, graph));
  CK(cuGraphDestroy(graph));
  CK(cuGraphInstantiate(&exec, clone, 0));
  CK(cuGraphDestroy(clone));
  CK(cuGraphLaunch(exec, stream));
  CK(cuStreamSynchronize(stream));
  Gate gate(stream);
  CK(cuGraphLaunch(exec, stream));
  CK(cuGraphExecDestroy(exec));
  VAL(destroyed_within(30));
  gate.open = true;
  VAL(log.take());
  VAL(destroyed_within(5000));
}

__global__ void count_down(cudaGraphConditionalHandle condition, u32* left) {
  cudaGraphSetConditional(condition, --*left);
}

static void conditional(Log& log, CUcontext context, CUgraphConditionalNodeType type,
                        unsigned bodies, unsigned start) {
  CUgraph graph = new_graph();
  CUgraphNode node;
  CUgraphExec exec;
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_CONDITIONAL};
  params.conditional = {0, type, bodies, nullptr, context};
  CK(cuGraphConditionalHandleCreate(&params.conditional.handle, graph, context, start,
                                    CU_GRAPH_COND_ASSIGN_DEFAULT));
  CK(cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &params));
  Dev<u32> left(std::vector<u32>{start});
  for (unsigned body = 0; body < bodies; body++) {
    CK(cuStreamBeginCaptureToGraph(stream, params.conditional.phGraph_out[body], nullptr, nullptr,
                                   0, CU_STREAM_CAPTURE_MODE_RELAXED));
    CK(log.append(body + 1, stream));
    if (type == CU_GRAPH_COND_TYPE_WHILE)
      count_down<<<1, 1, 0, stream>>>(params.conditional.handle, left);
    CK(cuStreamEndCapture(stream, nullptr));
  }
  CK(cuGraphInstantiate(&exec, graph, 0));
  CK(cuGraphLaunch(exec, stream));
  printf("type=%d bodies=%u value=%u: %llu\n", type, bodies, start, log.take());
}

int main() {
  const CUcontext context = begin();
  stream = new_stream();
  Log log;
  puts("# allocations");
  allocations(context);
  puts("# user objects");
  user_objects(log);
  puts("# conditional nodes");
  for (unsigned value : {0, 1, 3}) {
    conditional(log, context, CU_GRAPH_COND_TYPE_IF, 1, value);
    conditional(log, context, CU_GRAPH_COND_TYPE_IF, 2, value);
    conditional(log, context, CU_GRAPH_COND_TYPE_WHILE, 1, value);
    conditional(log, context, CU_GRAPH_COND_TYPE_SWITCH, 3, value);
  }
}

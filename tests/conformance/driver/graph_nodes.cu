// flags: -lcuda
// Every kind of node: adding it, reading it back, and changing it in a graph and in an executable
// one.

#include "calls.h"

static CUcontext context;
static CUstream stream;

static CUgraphExec instantiate(CUgraph graph) {
  CUgraphExec exec;
  CK(cuGraphInstantiate(&exec, graph, 0));
  return exec;
}

static void run(CUgraphExec exec) {
  CK(cuGraphLaunch(exec, stream));
  CK(cuStreamSynchronize(stream));
}

static void kernels(Log& log) {
  CUgraph graph = new_graph(), child = new_graph(), inner;
  CUgraphNode first, second, nested, found;
  CUDA_KERNEL_NODE_PARAMS params = log.node(1), read;
  CUkernelNodeAttrValue value{};
  unsigned enabled;
  size_t n = 1;
  DRC(cuGraphAddKernelNode(&first, graph, nullptr, 0, &params));
  params.blockDimX = 2000;
  DRC(cuGraphAddKernelNode(&second, graph, nullptr, 0, &params));
  CK(cuGraphAddKernelNode(&second, child, nullptr, 0, &(params = log.node(2))));
  DRC(cuGraphAddChildGraphNode(&nested, graph, &first, 1, child));
  DRC(cuGraphChildGraphNodeGetGraph(nested, &inner));
  DRC(cuGraphDestroy(inner));
  DRC(cuGraphKernelNodeGetParams(first, &read));
  VAL(read.func == log.function && read.ctx == context && !read.extra);
  *(u32*)read.kernelParams[1] = 3;
  DRC(cuGraphKernelNodeSetParams(first, &read));
  value.cooperative = 1;
  DRC(cuGraphKernelNodeSetAttribute(second, CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE, &value));
  CK(cuGraphGetNodes(inner, &found, &n));
  DRC(cuGraphKernelNodeCopyAttributes(found, second));
  DRC(cuGraphKernelNodeGetAttribute(found, CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE, &(value = {})));
  VAL(value.cooperative);
  DRC(cuGraphKernelNodeGetAttribute(nested, CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE, &value));
  CUgraphExec exec = instantiate(graph);
  DRC(cuGraphUpload(exec, stream));
  run(exec);
  VAL(log.take());
  DRC(cuGraphExecKernelNodeSetParams(exec, first, &(params = log.node(4))));
  DRC(cuGraphExecKernelNodeSetParams(exec, second, &params));
  CK(cuGraphKernelNodeSetParams(second, &(params = log.node(5))));
  DRC(cuGraphExecChildGraphNodeSetParams(exec, nested, child));
  run(exec);
  VAL(log.take());
  DRC(cuGraphExecChildGraphNodeSetParams(exec, nested, graph));
  DRC(cuGraphNodeSetEnabled(exec, first, 0));
  DRC(cuGraphNodeSetEnabled(exec, nested, 0));
  DRC(cuGraphNodeGetEnabled(exec, first, &enabled));
  VAL(enabled);
  run(exec);
  VAL(log.take());
  DRC(cuGraphExecDestroy(exec));
}

static void memory_nodes() {
  CUgraph graph = new_graph();
  CUgraphNode set, copy, write;
  const CUdeviceptr p = zeroed(64);
  CUDA_MEMSET_NODE_PARAMS fill{p, 0, 1, 4, 2, 1}, read_fill;
  CUDA_MEMCPY3D box{}, read_box;
  box.srcMemoryType = box.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  box.srcDevice = p;
  box.dstDevice = p + 8;
  box.WidthInBytes = 4;
  box.Height = box.Depth = 1;
  CUstreamBatchMemOpParams operation{};
  operation.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, p + 20, {5}};
  CUDA_BATCH_MEM_OP_NODE_PARAMS batch{context, 1, &operation}, read_batch;
  auto print = [&](CUgraphExec exec) {
    run(exec);
    for (u32 word : download<u32>(p, 6)) printf(" %u", word);
    puts("");
  };
  DRC(cuGraphAddMemsetNode(&set, graph, nullptr, 0, &fill, context));
  DRC(cuGraphAddMemcpyNode(&copy, graph, &set, 1, &box, context));
  DRC(cuGraphAddBatchMemOpNode(&write, graph, &copy, 1, &batch));
  CUgraphExec exec = instantiate(graph);
  print(exec);
  fill.value = 2, box.dstDevice += 4, operation.writeValue.value = 6;
  DRC(cuGraphExecMemsetNodeSetParams(exec, set, &fill, context));
  DRC(cuGraphExecMemcpyNodeSetParams(exec, copy, &box, context));
  DRC(cuGraphExecBatchMemOpNodeSetParams(exec, write, &batch));
  print(exec);
  fill.value = 3, box.dstDevice += 4, operation.writeValue.value = 7;
  DRC(cuGraphMemsetNodeSetParams(set, &fill));
  DRC(cuGraphMemcpyNodeSetParams(copy, &box));
  DRC(cuGraphBatchMemOpNodeSetParams(write, &batch));
  print(instantiate(graph));
  DRC(cuGraphMemsetNodeGetParams(set, &read_fill));
  DRC(cuGraphMemcpyNodeGetParams(copy, &read_box));
  DRC(cuGraphBatchMemOpNodeGetParams(write, &read_batch));
  printf("%u %llu %u\n", read_fill.value, read_box.dstDevice - p,
         read_batch.paramArray->writeValue.value);
  DRC(cuGraphMemsetNodeSetParams(copy, &fill));
  fill.width = 100;
  DRC(cuGraphMemsetNodeSetParams(set, &fill));
  fill.width = 0;
  DRC(cuGraphAddMemsetNode(&set, graph, nullptr, 0, &fill, context));
  box.WidthInBytes = 0;
  DRC(cuGraphAddMemcpyNode(&copy, graph, nullptr, 0, &box, context));
}

static long seen;

static void host_and_events(Log& log) {
  CUgraph graph = new_graph();
  CUgraphNode wait, host, record, general;
  CUevent before = new_event(), after = new_event(), spare = new_event(), read;
  CUDA_HOST_NODE_PARAMS call{[](void* digit) { seen = seen * 10 + (long)digit; }, (void*)1},
      read_call;
  DRC(cuGraphAddEventWaitNode(&wait, graph, nullptr, 0, spare));
  DRC(cuGraphAddHostNode(&host, graph, &wait, 1, &call));
  DRC(cuGraphAddEventRecordNode(&record, graph, &host, 1, spare));
  DRC(cuGraphEventWaitNodeSetEvent(wait, before));
  DRC(cuGraphEventRecordNodeSetEvent(record, after));
  DRC(cuGraphEventWaitNodeGetEvent(wait, &read));
  VAL(read == before);
  DRC(cuGraphEventRecordNodeGetEvent(record, &read));
  VAL(read == after);
  DRC(cuGraphEventRecordNodeSetEvent(record, nullptr));
  call.userData = (void*)2;
  DRC(cuGraphHostNodeSetParams(host, &call));
  DRC(cuGraphHostNodeGetParams(host, &read_call));
  VAL(read_call.userData);
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_KERNEL};
  log.digit = 6;
  params.kernel = {log.function, 1, 1, 1, 1, 1, 1, 0, log.args};
  DRC(cuGraphAddNode(&general, graph, &record, nullptr, 1, &params));
  log.digit = 7;
  DRC(cuGraphNodeSetParams(general, &params));
  DRC(cuGraphNodeSetParams(host, &params));
  CUgraphExec exec = instantiate(graph);
  run(exec);
  log.digit = 8;
  call.userData = (void*)3;
  DRC(cuGraphExecNodeSetParams(exec, general, &params));
  DRC(cuGraphExecHostNodeSetParams(exec, host, &call));
  DRC(cuGraphExecEventWaitNodeSetEvent(exec, wait, after));
  DRC(cuGraphExecEventRecordNodeSetEvent(exec, record, spare));
  const CUstream other = new_stream();
  const CUdeviceptr word = zeroed(4);
  CK(cuStreamWaitValue32(other, word, 1, 0));
  CK(cuEventRecord(after, other));
  CK(cuGraphLaunch(exec, stream));
  DRC(cuEventQuery(spare));
  CK(cuStreamWriteValue32(new_stream(), word, 1, 0));
  VAL(log.take());
  VAL(seen);
}

static void topology(Log& log) {
  CUgraph graph = new_graph(), clone;
  CUgraphNode n[3], from[4], to[4], twin;
  CUgraphNodeType type;
  CUgraphEdgeData data[4],
      early{CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  CUgraphExec exec;
  CUgraphExecUpdateResultInfo info;
  size_t count;
  u64 flags;
  CUDA_KERNEL_NODE_PARAMS params;
  for (int i : {0, 1})
    CK(cuGraphAddKernelNode(&n[i], graph, nullptr, 0, &(params = log.node(i + 1))));
  DRC(cuGraphAddEmptyNode(&n[2], graph, n, 1));
  DRC(cuGraphNodeGetType(n[2], &type));
  DRC(cuGraphAddDependencies(graph, &n[1], &n[0], nullptr, 1));
  DRC(cuGraphAddDependencies(graph, &n[1], &n[0], nullptr, 1));
  DRC(cuGraphAddDependencies(graph, &n[1], &n[1], nullptr, 1));
  DRC(cuGraphAddDependencies(graph, &n[1], &n[2], &early, 1));
  DRC(cuGraphGetRootNodes(graph, from, &(count = 4)));
  VAL(count == 1 && from[0] == n[1] && !from[3]);
  DRC(cuGraphGetEdges(graph, from, to, data, &(count = 4)));
  VAL(count);
  DRC(cuGraphNodeGetDependencies(n[0], from, nullptr, &(count = 4)));
  VAL(count == 1 && from[0] == n[1]);
  DRC(cuGraphNodeGetDependentNodes(n[0], to, data, &(count = 4)));
  VAL(count == 1 && to[0] == n[2]);
  DRC(cuGraphGetNodes(graph, from, &(count = 2)));
  VAL(count == 2 && from[0] == n[0] && from[1] == n[1]);
  DRC(cuGraphDebugDotPrint(graph, "/dev/null", CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE));
  DRC(cuGraphDebugDotPrint(graph, "/no/such/folder", 0));
  CUDA_GRAPH_INSTANTIATE_PARAMS request{
      CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY, stream};
  DRC(cuGraphInstantiateWithFlags(&exec, graph, request.flags));
  DRC(cuGraphInstantiateWithParams(&exec, graph, &request));
  DRC(cuGraphExecGetFlags(exec, (cuuint64_t*)&flags));
  VAL(flags);
  run(exec);
  VAL(log.take());
  DRC(cuGraphClone(&clone, graph));
  DRC(cuGraphNodeFindInClone(&twin, n[2], graph));
  DRC(cuGraphNodeFindInClone(&twin, n[2], clone));
  DRC(cuGraphDestroyNode(twin));
  CK(cuGraphNodeFindInClone(&from[0], n[0], clone));
  CK(cuGraphAddKernelNode(&twin, clone, from, 1, &params));
  DRC(cuGraphExecUpdate(exec, clone, &info));
  VAL(info.result * 10 + (info.errorNode == twin));
  DRC(cuGraphAddDependencies(graph, &n[2], &n[1], nullptr, 1));
  DRC(cuGraphInstantiateWithParams(&exec, graph, &request));
  VAL(request.result_out);
  DRC(cuGraphRemoveDependencies(graph, &n[1], &n[0], nullptr, 1));
  DRC(cuGraphRemoveDependencies(graph, &n[1], &n[0], nullptr, 1));
  run(instantiate(graph));
  VAL(log.take());
  run(instantiate(new_graph()));
}

int main() {
  context = begin();
  stream = new_stream();
  Log log;
  puts("# kernels and children");
  kernels(log);
  puts("# memory");
  memory_nodes();
  puts("# host functions, events and the general calls");
  host_and_events(log);
  puts("# topology");
  topology(log);
}

// The driver's calls that are newer than CUDA 13.0, as its header describes them. Each is found by its version, as
// the runtime does.

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(...) ((__VA_ARGS__) ? 0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #__VA_ARGS__), exit(1), 0))
#define OK(...) EXPECT((__VA_ARGS__) == CUDA_SUCCESS)

static const char PTX[] =
    ".version 7.0\n.target sm_80\n.address_size 64\n"
    ".entry put(.param .u64 to, .param .u32 value) { .reg .b64 a; .reg .b32 v;"
    "ld.param.u64 a, [to]; ld.param.u32 v, [value]; st.global.u32 [a], v; ret; }";

static CUcontext context;
static CUstream stream;
static CUfunction function;
static CUdeviceptr words;

static void count(void* counter) { ++*(int*)counter; }

static void expect_export(const char* name, int version, void* export) {
  void* found;
  OK(cuGetProcAddress(name, &found, version, 0, NULL));
  EXPECT(found == export);
}

static void queries(void) {
  CUlibrary library;
  CUkernel kernel;
  size_t parameters = 0;
  OK(cuLibraryLoadData(&library, PTX, NULL, NULL, 0, NULL, NULL, 0));
  OK(cuLibraryGetKernel(&kernel, library, "put"));
  OK(cuKernelGetFunction(&function, kernel));
  OK(cuKernelGetParamCount(kernel, &parameters));
  EXPECT(parameters == 2);
  parameters = 0;
  OK(cuFuncGetParamCount(function, &parameters));
  EXPECT(parameters == 2);

  int multiprocessors;
  CUdevResource resource;
  OK(cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  OK(cuStreamGetDevResource(stream, &resource, CU_DEV_RESOURCE_TYPE_SM));
  EXPECT(resource.sm.smCount == (unsigned)multiprocessors);
  EXPECT(cuStreamGetDevResource(stream, &resource, CU_DEV_RESOURCE_TYPE_WORKQUEUE) == CUDA_ERROR_INVALID_RESOURCE_TYPE);

  CUmemoryPool pool;
  CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location.type = CU_MEM_LOCATION_TYPE_DEVICE, .maxSize = 64 << 20};
  int answer[2] = {-1, -1};
  cuuint64_t most;
  OK(cuMemPoolCreate(&pool, &properties));
  OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_MAX_POOL_SIZE, &most));
  OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_LOCATION_TYPE, answer));
  EXPECT(most == 64 << 20 && answer[0] == CU_MEM_LOCATION_TYPE_DEVICE && answer[1] == -1);
  EXPECT(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_MAX_POOL_SIZE, &most) == CUDA_ERROR_INVALID_VALUE);
}

static void work_in_a_stream(void) {
  int in[4] = {1, 2, 3, 4}, out[2] = {0}, calls = 0;
  CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL};
  OK(cuMemcpyWithAttributesAsync(words, (CUdeviceptr)in, sizeof in, &attributes, stream));
  memset(in, 0, sizeof in);
  CUDA_MEMCPY3D_BATCH_OP column = {
      .src = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {words + 4, .rowLength = 8}},
      .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {(CUdeviceptr)out}},
      .extent = {4, 2, 1},
      .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
  };
  OK(cuMemcpy3DWithAttributesAsync(&column, 0, stream));
  OK(cuLaunchHostFunc_v2(stream, count, &calls, CU_HOST_TASK_SPINWAIT));
  EXPECT(cuLaunchHostFunc_v2(stream, count, &calls, 7) == CUDA_ERROR_INVALID_VALUE);
  OK(cuStreamSynchronize(stream));
  EXPECT(out[0] == 2 && out[1] == 4 && calls == 1);
}

static void graphs(void) {
  CUgraph graph, outer, found;
  CUgraphNode kernel, fill, host, child;
  int value = 7, calls = 0;
  void* arguments[] = {&words, &value};
  CUgraphNodeParams launch = {CU_GRAPH_NODE_TYPE_KERNEL, .kernel = {function, 1, 1, 1, 2, 1, 1, 0, arguments, .ctx = context}}, back;
  OK(cuGraphCreate(&graph, 0));
  OK(cuGraphAddNode_v3(&fill, graph, NULL, NULL, 0, &(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_MEMSET, .memset = {words, 0, 5, 4, 4, 1, context}}));
  OK(cuGraphAddNode_v3(&kernel, graph, &fill, NULL, 1, &launch));
  OK(cuGraphAddNode_v3(&host, graph, &kernel, NULL, 1, &(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_HOST, .host = {count, &calls}}));
  value = 9;
  OK(cuGraphNodeSetParams_v2(kernel, &launch));
  OK(cuCtxCreate(&launch.kernel.ctx, NULL, 0, 0));
  OK(cuCtxSetCurrent(context));
  EXPECT(cuGraphNodeSetParams_v2(kernel, &launch) == CUDA_ERROR_INVALID_CONTEXT);

  OK(cuGraphNodeGetParams(kernel, &back));
  EXPECT(back.type == CU_GRAPH_NODE_TYPE_KERNEL && back.kernel.func == function && back.kernel.blockDimX == 2);
  EXPECT(back.kernel.ctx == context && *(int*)back.kernel.kernelParams[1] == 9);
  OK(cuGraphNodeGetParams(fill, &back));
  EXPECT(back.type == CU_GRAPH_NODE_TYPE_MEMSET && back.memset.dst == words && back.memset.value == 5 && back.memset.width == 4);
  OK(cuGraphNodeGetParams(host, &back));
  EXPECT(back.type == CU_GRAPH_NODE_TYPE_HOST && back.host.fn == count && back.host.userData == &calls);

  OK(cuGraphCreate(&outer, 0));
  OK(cuGraphAddChildGraphNode(&child, outer, NULL, 0, graph));
  OK(cuGraphNodeGetParams(child, &back));
  OK(cuGraphNodeFindInClone(&child, kernel, back.graph.graph));
  OK(cuGraphNodeGetContainingGraph(child, &found));
  EXPECT(found == back.graph.graph && found != graph);

  CUgraphExec executable;
  unsigned ids[5];
  unsigned long long tools[2];
  OK(cuGraphInstantiate(&executable, outer, 0));
  OK(cuGraphGetId(graph, &ids[0]));
  OK(cuGraphGetId(outer, &ids[1]));
  OK(cuGraphExecGetId(executable, &ids[2]));
  OK(cuGraphNodeGetLocalId(kernel, &ids[3]));
  OK(cuGraphNodeGetLocalId(fill, &ids[4]));
  OK(cuGraphNodeGetToolsId(kernel, &tools[0]));
  OK(cuGraphNodeGetToolsId(child, &tools[1]));
  EXPECT(ids[0] != ids[1] && ids[1] != ids[2] && ids[0] != ids[2] && ids[3] != ids[4] && tools[0] != tools[1]);

  int out[2];
  OK(cuGraphLaunch(executable, stream));
  OK(cuStreamSynchronize(stream));
  OK(cuMemcpyDtoH(out, words, sizeof out));
  EXPECT(out[0] == 9 && out[1] == 5 && calls == 1);
}

int main(void) {
  int version;
  OK(cuInit(0));
  OK(cuDriverGetVersion(&version));
  EXPECT(version == CUDA_VERSION);
  expect_export("cuLaunchHostFunc", version, cuLaunchHostFunc_v2);
  expect_export("cuGraphAddNode", version, cuGraphAddNode_v3);
  expect_export("cuStreamGetDevResource", version, cuStreamGetDevResource);
  OK(cuCtxCreate(&context, NULL, 0, 0));
  OK(cuStreamCreate(&stream, 0));
  OK(cuMemAlloc(&words, 16));
  queries();
  work_in_a_stream();
  graphs();
}

//! Every export. Those listed here have a function in [`crate::api`]; the rest return
//! `CUDA_ERROR_NOT_SUPPORTED`. `a = b` gives `a` the function of `b`.

use crate::entry::{dispatch, refuse};

cuda_base::export_functions! {
    implemented = dispatch,
    unsupported = refuse,
    [
        cuArray3DCreate_v2, cuArray3DGetDescriptor_v2, cuArrayCreate_v2, cuArrayDestroy, cuArrayGetDescriptor_v2,
        cuArrayGetMemoryRequirements, cuArrayGetPlane,

        cuCtxAttach, cuCtxCreate = cuCtxCreate_v2, cuCtxCreate_v2, cuCtxCreate_v3, cuCtxCreate_v4,
        cuCtxDestroy = cuCtxDestroy_v2, cuCtxDestroy_v2, cuCtxDetach, cuCtxDisablePeerAccess,
        cuCtxEnablePeerAccess, cuCtxGetApiVersion, cuCtxGetCacheConfig, cuCtxGetCurrent,
        cuCtxGetDevResource, cuCtxGetDevice, cuCtxGetDevice_v2, cuCtxGetExecAffinity, cuCtxGetFlags,
        cuCtxGetId, cuCtxGetLimit, cuCtxGetSharedMemConfig, cuCtxGetStreamPriorityRange,
        cuCtxPopCurrent = cuCtxPopCurrent_v2, cuCtxPopCurrent_v2,
        cuCtxPushCurrent = cuCtxPushCurrent_v2, cuCtxPushCurrent_v2, cuCtxRecordEvent,
        cuCtxResetPersistingL2Cache, cuCtxSetCacheConfig, cuCtxSetCurrent, cuCtxSetFlags,
        cuCtxSetLimit, cuCtxSetSharedMemConfig, cuCtxSynchronize, cuCtxSynchronize_v2,
        cuCtxWaitEvent,

        cuDeviceCanAccessPeer, cuDeviceComputeCapability, cuDeviceGet, cuDeviceGetAttribute,
        cuDeviceGetByPCIBusId, cuDeviceGetCount, cuDeviceGetDefaultMemPool, cuDeviceGetDevResource,
        cuDeviceGetExecAffinitySupport, cuDeviceGetGraphMemAttribute,
        cuDeviceGetHostAtomicCapabilities, cuDeviceGetMemPool, cuDeviceGetName,
        cuDeviceGetP2PAtomicCapabilities, cuDeviceGetP2PAttribute, cuDeviceGetPCIBusId,
        cuDeviceGetProperties, cuDeviceGetTexture1DLinearMaxWidth,
        cuDeviceGetUuid = cuDeviceGetUuid_v2, cuDeviceGetUuid_v2, cuDeviceGraphMemTrim,
        cuDeviceRegisterAsyncNotification, cuDeviceSetGraphMemAttribute, cuDeviceSetMemPool,
        cuDeviceTotalMem_v2, cuDeviceUnregisterAsyncNotification, windows cuDeviceGetLuid,

        cuDriverGetVersion, cuGetErrorName, cuGetErrorString, cuGetExportTable, cuGetProcAddress,
        cuGetProcAddress_v2, cuInit,

        cuFuncGetParamCount, cuGraphAddNode_v3, cuGraphExecGetId, cuGraphGetId, cuGraphNodeGetContainingGraph,
        cuGraphNodeGetLocalId, cuGraphNodeGetParams, cuGraphNodeGetToolsId, cuGraphNodeSetParams_v2,
        cuKernelGetParamCount, cuLaunchHostFunc_v2, cuMemcpy3DWithAttributesAsync, cuMemcpyWithAttributesAsync,
        cuStreamGetDevResource,

        cuEventCreate, cuEventDestroy = cuEventDestroy_v2, cuEventDestroy_v2,
        cuEventElapsedTime = cuEventElapsedTime_v2, cuEventElapsedTime_v2, cuEventQuery,
        cuEventRecord, cuEventRecordWithFlags, cuEventSynchronize,

        cuDestroyExternalMemory, cuDestroyExternalSemaphore, cuExternalMemoryGetMappedBuffer,
        cuExternalMemoryGetMappedMipmappedArray, cuImportExternalMemory, cuImportExternalSemaphore,
        cuSignalExternalSemaphoresAsync, cuWaitExternalSemaphoresAsync,

        cuFuncGetAttribute, cuFuncGetModule, cuFuncGetName, cuFuncGetParamInfo, cuFuncIsLoaded,
        cuFuncLoad, cuFuncSetAttribute, cuFuncSetBlockShape, cuFuncSetCacheConfig,
        cuFuncSetSharedMemConfig, cuFuncSetSharedSize,

        cuGLCtxCreate = cuGLCtxCreate_v2, cuGLCtxCreate_v2, cuGLGetDevices = cuGLGetDevices_v2,
        cuGLGetDevices_v2, cuGLInit, cuGLMapBufferObjectAsync_v2, cuGLMapBufferObject_v2,
        cuGLRegisterBufferObject, cuGLSetBufferObjectMapFlags, cuGLUnmapBufferObject,
        cuGLUnmapBufferObjectAsync, cuGLUnregisterBufferObject,

        cuGraphAddBatchMemOpNode, cuGraphAddChildGraphNode, cuGraphAddDependencies,
        cuGraphAddDependencies_v2, cuGraphAddEmptyNode, cuGraphAddEventRecordNode,
        cuGraphAddEventWaitNode, cuGraphAddHostNode, cuGraphAddKernelNode, cuGraphAddKernelNode_v2,
        cuGraphAddMemAllocNode, cuGraphAddMemFreeNode, cuGraphAddMemcpyNode, cuGraphAddMemsetNode,
        cuGraphAddNode, cuGraphAddNode_v2, cuGraphBatchMemOpNodeGetParams,
        cuGraphBatchMemOpNodeSetParams, cuGraphChildGraphNodeGetGraph, cuGraphClone,
        cuGraphConditionalHandleCreate, cuGraphCreate, cuGraphDebugDotPrint, cuGraphDestroy,
        cuGraphDestroyNode, cuGraphEventRecordNodeGetEvent, cuGraphEventRecordNodeSetEvent,
        cuGraphEventWaitNodeGetEvent, cuGraphEventWaitNodeSetEvent, cuGraphGetEdges,
        cuGraphGetEdges_v2, cuGraphGetNodes, cuGraphGetRootNodes, cuGraphHostNodeGetParams,
        cuGraphHostNodeSetParams, cuGraphInstantiate = cuGraphInstantiate_v2,
        cuGraphInstantiateWithFlags, cuGraphInstantiateWithParams, cuGraphInstantiate_v2,
        cuGraphKernelNodeCopyAttributes, cuGraphKernelNodeGetAttribute, cuGraphKernelNodeGetParams,
        cuGraphKernelNodeGetParams_v2, cuGraphKernelNodeSetAttribute, cuGraphKernelNodeSetParams,
        cuGraphKernelNodeSetParams_v2, cuGraphLaunch, cuGraphMemAllocNodeGetParams,
        cuGraphMemFreeNodeGetParams, cuGraphMemcpyNodeGetParams, cuGraphMemcpyNodeSetParams,
        cuGraphMemsetNodeGetParams, cuGraphMemsetNodeSetParams, cuGraphNodeFindInClone,
        cuGraphNodeGetDependencies, cuGraphNodeGetDependencies_v2, cuGraphNodeGetDependentNodes,
        cuGraphNodeGetDependentNodes_v2, cuGraphNodeGetEnabled, cuGraphNodeGetType,
        cuGraphNodeSetEnabled, cuGraphNodeSetParams, cuGraphReleaseUserObject,
        cuGraphRemoveDependencies, cuGraphRemoveDependencies_v2, cuGraphRetainUserObject,
        cuGraphUpload,

        cuGraphExecBatchMemOpNodeSetParams, cuGraphExecChildGraphNodeSetParams, cuGraphExecDestroy,
        cuGraphExecEventRecordNodeSetEvent, cuGraphExecEventWaitNodeSetEvent, cuGraphExecGetFlags,
        cuGraphExecHostNodeSetParams, cuGraphExecKernelNodeSetParams,
        cuGraphExecKernelNodeSetParams_v2, cuGraphExecMemcpyNodeSetParams,
        cuGraphExecMemsetNodeSetParams, cuGraphExecNodeSetParams, cuGraphExecUpdate,
        cuGraphExecUpdate_v2,

        cuGraphicsGLRegisterBuffer, cuGraphicsGLRegisterImage, cuGraphicsMapResources,
        cuGraphicsResourceGetMappedMipmappedArray, cuGraphicsResourceGetMappedPointer_v2,
        cuGraphicsResourceSetMapFlags = cuGraphicsResourceSetMapFlags_v2,
        cuGraphicsResourceSetMapFlags_v2, cuGraphicsSubResourceGetMappedArray,
        cuGraphicsUnmapResources, cuGraphicsUnregisterResource,

        cuIpcCloseMemHandle, cuIpcGetEventHandle, cuIpcGetMemHandle, cuIpcOpenEventHandle,
        cuIpcOpenMemHandle = cuIpcOpenMemHandle_v2, cuIpcOpenMemHandle_v2,

        cuKernelGetAttribute, cuKernelGetFunction, cuKernelGetLibrary, cuKernelGetName,
        cuKernelGetParamInfo, cuKernelSetAttribute, cuKernelSetCacheConfig,

        cuLaunch, cuLaunchCooperativeKernel, cuLaunchGrid, cuLaunchGridAsync, cuLaunchHostFunc,
        cuLaunchKernel, cuLaunchKernelEx,

        cuLibraryEnumerateKernels, cuLibraryGetGlobal, cuLibraryGetKernel, cuLibraryGetKernelCount,
        cuLibraryGetManaged, cuLibraryGetModule, cuLibraryLoadData, cuLibraryLoadFromFile,
        cuLibraryUnload,

        cuLinkAddData = cuLinkAddData_v2, cuLinkAddData_v2, cuLinkAddFile = cuLinkAddFile_v2,
        cuLinkAddFile_v2, cuLinkComplete, cuLinkCreate = cuLinkCreate_v2, cuLinkCreate_v2,
        cuLinkDestroy,

        cuLogsCurrent, cuLogsDumpToFile, cuLogsDumpToMemory, cuLogsRegisterCallback,
        cuLogsUnregisterCallback,

        cuMemAddressFree, cuMemAddressReserve, cuMemAdvise, cuMemAdvise_v2, cuMemAllocAsync,
        cuMemAllocFromPoolAsync, cuMemAllocHost_v2, cuMemAllocManaged, cuMemAllocPitch_v2,
        cuMemAlloc_v2, cuMemCreate, cuMemDiscardAndPrefetchBatchAsync = cuMemPrefetchBatchAsync,
        cuMemDiscardBatchAsync, cuMemExportToShareableHandle, cuMemFreeAsync, cuMemFreeHost,
        cuMemFree_v2, cuMemGetAccess, cuMemGetAddressRange_v2, cuMemGetAllocationGranularity,
        cuMemGetAllocationPropertiesFromHandle, cuMemGetDefaultMemPool, cuMemGetInfo_v2,
        cuMemGetMemPool, cuMemHostAlloc, cuMemHostGetDevicePointer_v2, cuMemHostGetFlags,
        cuMemHostRegister = cuMemHostRegister_v2, cuMemHostRegister_v2, cuMemHostUnregister,
        cuMemImportFromShareableHandle, cuMemMap, cuMemMapArrayAsync, cuMemPrefetchAsync,
        cuMemPrefetchAsync_v2, cuMemPrefetchBatchAsync, cuMemRangeGetAttribute,
        cuMemRangeGetAttributes, cuMemRelease, cuMemRetainAllocationHandle, cuMemSetAccess,
        cuMemSetMemPool, cuMemUnmap, cuMemcpy, cuMemcpy2DAsync_v2,
        cuMemcpy2DUnaligned_v2 = cuMemcpy2D_v2, cuMemcpy2D_v2, cuMemcpy3DAsync_v2,
        cuMemcpy3DBatchAsync, cuMemcpy3DBatchAsync_v2, cuMemcpy3DPeer, cuMemcpy3DPeerAsync,
        cuMemcpy3D_v2, cuMemcpyAsync, cuMemcpyAtoA_v2, cuMemcpyAtoD_v2, cuMemcpyAtoHAsync_v2,
        cuMemcpyAtoH_v2, cuMemcpyBatchAsync, cuMemcpyBatchAsync_v2, cuMemcpyDtoA_v2,
        cuMemcpyDtoDAsync_v2, cuMemcpyDtoD_v2, cuMemcpyDtoHAsync_v2, cuMemcpyDtoH_v2,
        cuMemcpyHtoAAsync_v2, cuMemcpyHtoA_v2, cuMemcpyHtoDAsync_v2, cuMemcpyHtoD_v2, cuMemcpyPeer,
        cuMemcpyPeerAsync, cuMemsetD16Async, cuMemsetD16_v2, cuMemsetD2D16Async, cuMemsetD2D16_v2,
        cuMemsetD2D32Async, cuMemsetD2D32_v2, cuMemsetD2D8Async, cuMemsetD2D8_v2, cuMemsetD32Async,
        cuMemsetD32_v2, cuMemsetD8Async, cuMemsetD8_v2,

        cuMemPoolCreate, cuMemPoolDestroy, cuMemPoolExportPointer, cuMemPoolExportToShareableHandle,
        cuMemPoolGetAccess, cuMemPoolGetAttribute, cuMemPoolImportFromShareableHandle,
        cuMemPoolImportPointer, cuMemPoolSetAccess, cuMemPoolSetAttribute, cuMemPoolTrimTo,

        cuMipmappedArrayCreate, cuMipmappedArrayDestroy, cuMipmappedArrayGetLevel,
        cuMipmappedArrayGetMemoryRequirements,

        cuModuleEnumerateFunctions, cuModuleGetFunction, cuModuleGetFunctionCount,
        cuModuleGetGlobal_v2, cuModuleGetLoadingMode, cuModuleGetSurfRef, cuModuleGetTexRef,
        cuModuleLoad, cuModuleLoadData, cuModuleLoadDataEx,
        cuModuleLoadFatBinary = cuModuleLoadData, cuModuleUnload,

        cuOccupancyAvailableDynamicSMemPerBlock, cuOccupancyMaxActiveBlocksPerMultiprocessor,
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cuOccupancyMaxPotentialBlockSize,
        cuOccupancyMaxPotentialBlockSizeWithFlags,

        cuParamSetSize, cuParamSetTexRef, cuParamSetf, cuParamSeti, cuParamSetv,

        cuPointerGetAttribute, cuPointerGetAttributes, cuPointerSetAttribute,

        cuDevicePrimaryCtxGetState, cuDevicePrimaryCtxRelease,
        cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxReset,
        cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxRetain,
        cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2,

        cuProfilerStart, cuProfilerStop,

        cuStreamAddCallback, cuStreamAttachMemAsync, cuStreamBatchMemOp = cuStreamBatchMemOp_v2,
        cuStreamBatchMemOp_v2, cuStreamBeginCapture, cuStreamBeginCaptureToGraph,
        cuStreamBeginCapture_v2, cuStreamCopyAttributes, cuStreamCreate, cuStreamCreateWithPriority,
        cuStreamDestroy = cuStreamDestroy_v2, cuStreamDestroy_v2, cuStreamEndCapture,
        cuStreamGetAttribute, cuStreamGetCaptureInfo, cuStreamGetCaptureInfo_v2,
        cuStreamGetCaptureInfo_v3, cuStreamGetCtx, cuStreamGetCtx_v2, cuStreamGetDevice,
        cuStreamGetFlags, cuStreamGetGreenCtx, cuStreamGetId, cuStreamGetPriority,
        cuStreamIsCapturing, cuStreamQuery, cuStreamSetAttribute, cuStreamSynchronize,
        cuStreamUpdateCaptureDependencies, cuStreamUpdateCaptureDependencies_v2, cuStreamWaitEvent,
        cuStreamWaitValue32 = cuStreamWaitValue32_v2, cuStreamWaitValue32_v2,
        cuStreamWaitValue64 = cuStreamWaitValue64_v2, cuStreamWaitValue64_v2,
        cuStreamWriteValue32 = cuStreamWriteValue32_v2, cuStreamWriteValue32_v2,
        cuStreamWriteValue64 = cuStreamWriteValue64_v2, cuStreamWriteValue64_v2,

        cuSurfObjectCreate, cuSurfObjectDestroy, cuSurfObjectGetResourceDesc,

        cuSurfRefGetArray, cuSurfRefSetArray,

        cuTexObjectCreate, cuTexObjectDestroy, cuTexObjectGetResourceDesc,
        cuTexObjectGetResourceViewDesc, cuTexObjectGetTextureDesc,

        cuTexRefCreate, cuTexRefDestroy, cuTexRefGetAddressMode, cuTexRefGetAddress_v2,
        cuTexRefGetArray, cuTexRefGetBorderColor, cuTexRefGetFilterMode, cuTexRefGetFlags,
        cuTexRefGetFormat, cuTexRefGetMaxAnisotropy, cuTexRefGetMipmapFilterMode,
        cuTexRefGetMipmapLevelBias, cuTexRefGetMipmapLevelClamp, cuTexRefGetMipmappedArray,
        cuTexRefSetAddress2D_v2 = cuTexRefSetAddress2D_v3, cuTexRefSetAddress2D_v3,
        cuTexRefSetAddressMode, cuTexRefSetAddress_v2, cuTexRefSetArray, cuTexRefSetBorderColor,
        cuTexRefSetFilterMode, cuTexRefSetFlags, cuTexRefSetFormat, cuTexRefSetMaxAnisotropy,
        cuTexRefSetMipmapFilterMode, cuTexRefSetMipmapLevelBias, cuTexRefSetMipmapLevelClamp,
        cuTexRefSetMipmappedArray,

        cuThreadExchangeStreamCaptureMode,

        cuUserObjectCreate, cuUserObjectRelease, cuUserObjectRetain,
    ]
}

/* CUPTI's own copy of the integer types would clash with ours. */
#define __cuda_stdint_h__
#define __BUILTIN_TYPES_H__
#include <stdbool.h>
#include <stdint.h>
#include <cuda.h>
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#include <cupti_events.h>
#include <cupti_metrics.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>
#include <cupti_version.h>

/* These are in NVIDIA's library but not in its headers. They are only ever refused. */
CUptiResult cuptiActivityEnableBufferSummary(void);
CUptiResult cuptiActivityEnableRawTimestamps(void);
CUptiResult cuptiDisableLibcuda(void);
CUptiResult cuptiDisableNonOverlappingMode(void);
CUptiResult cuptiEnableCigMode(void);
CUptiResult cuptiEnableNonOverlappingMode(void);
CUptiResult cuptiGetGlobalCallbackState(void);
CUptiResult cuptiGetNumContexts(void);
CUptiResult cuptiGetRecommendedBufferSize(void);
CUptiResult cuptiNvtxExtensionInitialize(void);
CUptiResult cuptiNvtxInitialize(void);
CUptiResult cuptiNvtxInitialize2(void);
CUptiResult cuptiOpenACCInitialize(void);
CUptiResult cuptiOpenMpInitialize(void);
CUptiResult cuptiOpenMpInitialize_v2(void);
CUptiResult cuptiStateQuery(void);

/* Reveals the old, _ptds and _ptsz entry points, without the enum members that are not public. */
#define __CUDA_API_VERSION_INTERNAL
#define __CUDA_API_VERSION_INTERNAL_ODR

#include <cudaTypedefs.h>

#include <cudaEGLTypedefs.h>
#include <cudaGLTypedefs.h>
#include <cudaProfiler.h>
#include <cudaProfilerTypedefs.h>
#include <cudaVDPAUTypedefs.h>

/* The debugger's entry points are in NVIDIA's link stub but in none of these headers. They are only
   ever refused, so their arguments do not matter. */
CUresult cudbgApiAttach(void);
CUresult cudbgApiDetach(void);
CUresult cudbgApiInit(void);
CUresult cudbgGetAPI(void);
CUresult cudbgGetAPIVersion(void);
CUresult cudbgMain(void);
CUresult cudbgReportDriverApiError(void);
CUresult cudbgReportDriverInternalError(void);

/* Both APIs at once, so that their types can be compared. */
#define __cuda_stdint_h__
#include <stdint.h>
#include <cuda_runtime_api.h>
#include <cuda_gl_interop.h>
#include <cuda_profiler_api.h>
#include <cupti_runtime_cbid.h>
#include "cuda_driver.h"

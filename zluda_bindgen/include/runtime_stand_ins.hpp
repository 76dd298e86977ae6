/* Stands in for the CUDA runtime's headers, of which cuBLAS needs only these types. */
#define CU_COMPLEX_H_
#define __CUDA_BF16_H__
#define __CUDA_FP16_H__
#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__
#include <stddef.h>
struct cuComplex { float x, y; };
struct cuDoubleComplex { double x, y; };
struct __half { unsigned short bits; };
struct __nv_bfloat16 { unsigned short bits; };
typedef struct CUstream_st *cudaStream_t;

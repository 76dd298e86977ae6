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

/* The first interface, which a program may not mix with the second. */
#include <cublas.h>
#undef CUBLAS_H_
#include <cublasXt.h>

/* These are in NVIDIA's library but not in the headers. They are only ever refused. */
extern "C" cublasStatus_t cublasGetBackdoor(), cublasSetBackdoor(), cublasSetBackdoorEx(),
    cublasGetEnvironmentMode(), cublasSetEnvironmentMode(), cublasSbdmm(), cublasDbdmm(),
    cublasCbdmm(), cublasZbdmm();

#include "runtime_stand_ins.hpp"

/* The first interface, which a program may not mix with the second. */
#include <cublas.h>
#undef CUBLAS_H_
#include <cublasXt.h>

/* These are in NVIDIA's library but not in the headers. The first two keep a number, which is 0 or 1. */
extern "C" cublasStatus_t cublasGetEnvironmentMode(cublasHandle_t handle, int *mode),
    cublasSetEnvironmentMode(cublasHandle_t handle, int mode);
/* The others' arguments are unknown, so they are only ever refused. */
extern "C" cublasStatus_t cublasGetBackdoor(), cublasSetBackdoor(), cublasSetBackdoorEx(),
    cublasSbdmm(), cublasDbdmm(), cublasCbdmm(), cublasZbdmm();

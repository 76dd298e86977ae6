#include "runtime_stand_ins.hpp"

/* The first interface, which a program may not mix with the second. */
#include <cublas.h>
#undef CUBLAS_H_
#include <cublasXt.h>

/* These are in NVIDIA's library but not in the headers. They are only ever refused. */
extern "C" cublasStatus_t cublasGetBackdoor(), cublasSetBackdoor(), cublasSetBackdoorEx(),
    cublasGetEnvironmentMode(), cublasSetEnvironmentMode(), cublasSbdmm(), cublasDbdmm(),
    cublasCbdmm(), cublasZbdmm();

#include "runtime_stand_ins.hpp"
#define __CUDA_RUNTIME_API_H__
typedef struct CUgraph_st *cudaGraph_t;
#include <cudnn.h>

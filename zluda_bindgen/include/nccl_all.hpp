#include "runtime_stand_ins.hpp"
typedef struct CUevent_st *cudaEvent_t;
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#include <nccl.h>

#include "runtime_stand_ins.hpp"
#include <cublasLt.h>

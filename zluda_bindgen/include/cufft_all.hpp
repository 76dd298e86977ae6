#include "runtime_stand_ins.hpp"
#include <library_types.h>
#include <cufftXt.h>

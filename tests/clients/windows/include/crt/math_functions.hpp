// Clang's CUDA headers expect the Linux branch of this one, and a function of glibc's.
__attribute__((host)) int __isinf(double);
#pragma push_macro("_WIN32")
#undef _WIN32
#include_next <crt/math_functions.hpp>
#pragma pop_macro("_WIN32")

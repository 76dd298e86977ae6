// Comes first in each program of the kit. `support.cpp` has the functions.

// It is a keyword of clang's, and CUDA 12's macro breaks the C++ library.
#undef __noinline__

// Microsoft's spelling, which CUPTI's headers use.
#define __pragma(...) _Pragma(#__VA_ARGS__)

#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <unistd.h>

// Windows has no line buffering, and ends a program that asks for it with no size.
#define setvbuf(file, buffer, mode, size) setvbuf(file, nullptr, _IONBF, 0)
// CUDA's C++ libraries name these, but no host code calls them.
__device__ void* operator new(size_t bytes, void* place) noexcept;
__device__ void _assert(const char* condition, const char* file, unsigned line);

void* aligned_alloc(size_t alignment, size_t bytes);
int run_as_shell(const char* line);
void bind_managed_variables();

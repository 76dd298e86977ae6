// Rust's standard library needs this function, which Wine lacks before version 8.13.
#define _CRT_RAND_S
#include <stdlib.h>

__declspec(dllexport) int ProcessPrng(unsigned char *bytes, size_t count) {
    for (unsigned number; count > 0 && rand_s(&number) == 0; count--) *bytes++ = number;
    return count == 0;
}

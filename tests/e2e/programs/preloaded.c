// Exits with the result of cuInit, if a driver is in the process before `main`.
#include <windows.h>

int main(void) {
    HMODULE driver = GetModuleHandleA("nvcuda.dll");
    return driver ? ((int (*)(unsigned))GetProcAddress(driver, "cuInit"))(0) : 1;
}

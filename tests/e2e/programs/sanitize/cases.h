// Many small programs in one file: the argument names the one to run.
//
// A comment `finds CASE: KIND` marks the line of a finding that the case must give, and `against CASE` the line
// of its other side. A case must give no other finding.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_runtime.h>

struct Case {
    const char *name;
    void (*run)();
    Case *next;
    static Case *&first() { static Case *list; return list; }
    Case(const char *name, void (*run)()) : name(name), run(run), next(first()) { first() = this; }
};
#define CASE(name) static void run_##name(); static Case case_##name(#name, run_##name); static void run_##name()
#define REQUIRE(holds) ((holds) ? (void)0 : (printf("line %d: not %s\n", __LINE__, #holds), exit(1)))
#define TID ((int)threadIdx.x)
#define GID ((int)(blockIdx.x * blockDim.x + threadIdx.x))

template <class T = int> T *unwritten(size_t count) {
    T *memory;
    REQUIRE(cudaMalloc(&memory, count * sizeof(T)) == cudaSuccess);
    return memory;
}
template <class T = int> T *zeros(size_t count) {
    T *memory = unwritten<T>(count);
    cudaMemset(memory, 0, count * sizeof(T));
    return memory;
}
inline int *counting(int count) {
    int *host = new int[count], *memory = unwritten(count);
    for (int i = 0; i < count; i++) host[i] = i;
    cudaMemcpy(memory, host, count * sizeof(int), cudaMemcpyHostToDevice);
    delete[] host;
    return memory;
}
template <class T> T fetch(const T *memory) {
    T value;
    REQUIRE(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost) == cudaSuccess);
    return value;
}

int main(int argc, char **argv) {
    int ran = 0;
    for (Case *it = Case::first(); it; it = it->next) {
        if (argc > 1 && strcmp(argv[1], it->name)) continue;
        it->run();
        if (cudaError_t error = cudaDeviceSynchronize()) return printf("error %d\n", error), 1;
        REQUIRE(cudaGetLastError() == cudaSuccess);
        ran++;
    }
    REQUIRE(ran > 0);
    puts("done");
}

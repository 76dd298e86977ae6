// Reductions by shuffles of which only lane 0's result is read, with the largest number in each lane in turn.
#include "checks.h"

template <class T, int WIDTH, bool BROADCASTS> __global__ void argmax(const T *numbers, int *places) {
    T best = numbers[threadIdx.x];
    int place = places[threadIdx.x];
    for (int distance = 1; distance < WIDTH; distance *= 2) {
        T other = __shfl_down_sync(~0u, best, distance);
        int other_place = __shfl_down_sync(~0u, place, distance);
        bool is_less = best < other;
        place = is_less ? other_place : place;
        best = is_less ? other : best;
    }
    if (BROADCASTS)
        places[32] = __shfl_sync(~0u, place, 0);
    else if (threadIdx.x == 0)
        places[32] = place;
}

template <class T, int WIDTH> void check(T *numbers, int *places) {
    for (auto kernel : {argmax<T, WIDTH, true>, argmax<T, WIDTH, false>})
        for (int winner = 0; winner < WIDTH; winner++) {
            for (int lane = 0; lane <= 32; lane++)
                places[lane] = lane, numbers[lane] = lane == winner;
            kernel<<<1, 32>>>(numbers, places);
            OK(cudaDeviceSynchronize());
            EXPECT(places[32] == winner);
        }
    if constexpr (WIDTH < 32)
        check<T, 2 * WIDTH>(numbers, places);
}

int main() {
    void *numbers;
    int *places;
    OK(cudaMallocManaged(&numbers, 33 * sizeof(double)));
    OK(cudaMallocManaged(&places, 33 * sizeof *places));
    check<float, 2>((float *)numbers, places);
    check<double, 2>((double *)numbers, places);
    check<int, 2>((int *)numbers, places);
    check<long long, 2>((long long *)numbers, places);
}

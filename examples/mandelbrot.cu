// An ordinary CUDA program: it draws the Mandelbrot set on the device and checks it on the host.
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int WIDTH = 78, HEIGHT = 23, MAX_STEPS = 200;

// In fixed point, so that the device and the host must agree exactly.
__host__ __device__ int escape_steps(int column, int row) {
    const long long one = 1 << 24;
    long long cx = (column * 3 * one) / WIDTH - 9 * one / 4;
    long long cy = (2 * row - (HEIGHT - 1)) * 9 * one / (8 * (HEIGHT - 1));
    long long x = 0, y = 0;
    int steps = 0;
    for (; steps < MAX_STEPS && x * x + y * y <= 4 * one * one; steps++) {
        long long next_x = (x * x - y * y) / one + cx;
        y = 2 * x * y / one + cy;
        x = next_x;
    }
    return steps;
}

__global__ void draw(int *steps) {
    steps[blockIdx.x * WIDTH + threadIdx.x] = escape_steps(threadIdx.x, blockIdx.x);
}

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

int main() {
    cudaDeviceProp device;
    check(cudaGetDeviceProperties(&device, 0));

    std::vector<int> steps(WIDTH * HEIGHT);
    size_t bytes = steps.size() * sizeof(int);
    int *on_device;
    check(cudaMalloc(&on_device, bytes));
    draw<<<HEIGHT, WIDTH>>>(on_device);
    check(cudaGetLastError());
    check(cudaMemcpy(steps.data(), on_device, bytes, cudaMemcpyDeviceToHost));
    check(cudaFree(on_device));

    int wrong = 0;
    for (int row = 0; row < HEIGHT; row++) {
        for (int column = 0; column < WIDTH; column++) {
            int n = steps[row * WIDTH + column];
            wrong += n != escape_steps(column, row);
            putchar(n == MAX_STEPS ? '@' : n > 12 ? '+' : n > 5 ? '.' : ' ');
        }
        putchar('\n');
    }
    printf("%zu points on %s, %d wrong\n", steps.size(), device.name, wrong);
    return wrong != 0;
}

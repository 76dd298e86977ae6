// Times llama.cpp's matrix kernels through its ggml library, and checks each result against ggml's CPU code.
// Build it against an installed llama.cpp, and run it once on each driver:
//
//     c++ -O2 -I$PREFIX/include llama_kernels.cpp -L$PREFIX/lib -lggml-base -lggml-cpu -lggml-cuda

#include <ggml-alloc.h>
#include <ggml-cpu.h>
#include <ggml-cuda.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

using Build = std::function<ggml_tensor *(ggml_context *)>;

struct Outcome {
    std::vector<float> values;
    double milliseconds = INFINITY;
};

void fill(ggml_tensor *tensor, std::minstd_rand &random) {
    std::vector<float> values(ggml_nelements(tensor));
    for (float &value : values)
        value = random() % 2001 / 1000.0f - 1;
    std::vector<char> bytes(ggml_nbytes(tensor));
    ggml_quantize_chunk(tensor->type, values.data(), bytes.data(), 0, ggml_nrows(tensor), tensor->ne[0], nullptr);
    ggml_backend_tensor_set(tensor, bytes.data(), 0, bytes.size());
}

// The best of many passes. They go on for a while, because a GPU slows its clock while a kernel compiles.
Outcome run(ggml_backend_t backend, const Build &build, double milliseconds) {
    ggml_context *context = ggml_init({1 << 20, nullptr, true});
    ggml_tensor *result = build(context);
    ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, result);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);
    std::minstd_rand random;
    for (ggml_tensor *input : result->src)
        if (input)
            fill(input, random);
    Outcome outcome{std::vector<float>(ggml_nelements(result))};
    ggml_backend_graph_compute(backend, graph);
    for (double spent = 0; spent < milliseconds; spent += outcome.milliseconds) {
        auto start = std::chrono::steady_clock::now();
        ggml_backend_graph_compute(backend, graph);
        std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
        outcome.milliseconds = std::min(outcome.milliseconds, time.count());
    }
    ggml_backend_tensor_get(result, outcome.values.data(), 0, ggml_nbytes(result));
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
    return outcome;
}

// A layer's weights times a prompt.
Build product(ggml_type type) {
    return [=](ggml_context *context) {
        return ggml_mul_mat(context, ggml_new_tensor_2d(context, type, 4096, 4096),
                            ggml_new_tensor_2d(context, GGML_TYPE_F32, 4096, 2048));
    };
}

// 512 queries in 32 heads, which share 8 heads of 4096 keys.
Build attention(int size) {
    return [=](ggml_context *context) {
        auto cache = [&] { return ggml_new_tensor_3d(context, GGML_TYPE_F16, size, 4096, 8); };
        ggml_tensor *queries = ggml_new_tensor_3d(context, GGML_TYPE_F32, size, 512, 32);
        ggml_tensor *mask = ggml_new_tensor_2d(context, GGML_TYPE_F16, 4096, 512);
        return ggml_flash_attn_ext(context, queries, cache(), cache(), mask, 1 / std::sqrt(size), 0, 0);
    };
}

} // namespace

int main(int argc, char **argv) {
    const std::pair<std::string, Build> cases[] = {
        {"product_q4_0", product(GGML_TYPE_Q4_0)}, {"product_q8_0", product(GGML_TYPE_Q8_0)},
        {"product_q6_k", product(GGML_TYPE_Q6_K)}, {"attention_64", attention(64)},
        {"attention_128", attention(128)},
    };
    ggml_backend_t gpu = ggml_backend_cuda_init(0), cpu = ggml_backend_cpu_init();
    if (!gpu)
        return 1;
    ggml_backend_cpu_set_n_threads(cpu, std::thread::hardware_concurrency());
    bool all_right = true;
    for (auto &[name, build] : cases) {
        if (argc > 1 && std::find(argv + 1, argv + argc, name) == argv + argc)
            continue;
        Outcome found = run(gpu, build, 500), wanted = run(cpu, build, 0);
        double error = 0, size = 0;
        for (size_t i = 0; i < wanted.values.size(); i++)
            error += std::pow(found.values[i] - wanted.values[i], 2), size += std::pow(wanted.values[i], 2);
        bool is_right = error < 1e-3 * size;
        std::printf("%s %.3f ms %s\n", name.c_str(), found.milliseconds, is_right ? "ok" : "WRONG");
        std::fflush(stdout);
        all_right &= is_right;
    }
    return !all_right;
}

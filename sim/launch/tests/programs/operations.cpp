// Runs the kernels of operations.cu and compares each result with the host's. Usage: PROGRAM CODE_OBJECT
#include "operations.h"

#include "api.h"

#include <cstdio>
#include <cstring>
#include <random>

namespace {

std::mt19937_64 next;
int failures, checked;

// Random bits, made into an edge case more often than not.
template <class T> T scalar_sample() {
    constexpr int BITS = 8 * sizeof(T);
    constexpr u64 SIGN = u64(1) << (BITS - 1);
    u64 bits = next();
    if constexpr (T(0.5) != 0) {
        const double edges[] = {0, 0.5, 1, 1.5, 2.5, 255, 65504, 1e-40, 1e-310, 1e-7, INFINITY, NAN};
        T near = bits % 3 ? T(double(long(bits) >> 50) / 16) : T(edges[bits / 8 % 12]);
        if (next() % 4)
            return next() % 2 ? near : -near;
    } else {
        const u64 edges[] = {bits, bits, bits >> (bits % 64), bits % 4, ~u64(0), SIGN, SIGN - 1, ~(bits % 300)};
        bits = edges[next() % 8];
    }
    T value = operand<T>(&bits);
    return value == value ? value : T(NAN);
}

template <class T> constexpr bool IS_PAIR = requires(T value) { value.x; };

template <class T> u64 sample() {
    u64 slot = 0;
    if constexpr (IS_PAIR<T>)
        *(T *)&slot = T{scalar_sample<decltype(auto(T().x))>(), scalar_sample<decltype(auto(T().x))>()};
    else
        *(T *)&slot = scalar_sample<T>();
    return slot;
}

// Any NaN stands for any other.
template <class T> bool same(T got, T want) {
    if constexpr (IS_PAIR<T>)
        return same(auto(got.x), auto(want.x)) && same(auto(got.y), auto(want.y));
    else
        return std::memcmp(&got, &want, sizeof got) == 0 || (got != got && want != want);
}

template <class T, class Suite> void check(const char *kernel, api::Dim grid, api::Dim block, Suite suite) {
    std::vector<u64> operands, results;
    suite([&](const char *, auto) {
        for (int i = 0; i < 3 * SAMPLES; i++)
            operands.push_back(sample<T>());
    });
    results.resize(operands.size() / 3);
    void *in = api::allocate(8 * operands.size()), *out = api::allocate(8 * results.size());
    api::write(in, operands.data(), 8 * operands.size());
    api::launch(kernel, grid, block, {{&out, 8}, {&in, 8}});
    api::read(out, results.data(), 8 * results.size());
    size_t start = 0;
    suite([&](const char *text, auto operation) {
        for (size_t i = start; i < start + SAMPLES; i++, checked++) {
            const u64 *slots = &operands[3 * i];
            auto want = operation(operand<T>(slots), operand<T>(slots + 1), operand<T>(slots + 2));
            if (same(operand<decltype(want)>(&results[i]), want))
                continue;
            u64 bits = 0;
            std::memcpy(&bits, &want, sizeof want);
            std::fprintf(stderr, "%s: %s of %lx, %lx, %lx is %lx, not %lx\n", kernel, text, slots[0], slots[1], slots[2], results[i], bits);
            failures++;
            break;
        }
        start += SAMPLES;
    });
}

} // namespace

int main(int, char **argv) {
    api::open();
    api::load(argv[1]);
#define CHECK(name, T, suite)                                                                      \
    {                                                                                              \
        auto all = [](auto visit) { suite<T>(visit); };                                            \
        check<T>("vector_" #name, {2}, {SAMPLES / 2}, all);                                        \
        check<T>("scalar_" #name, {SAMPLES}, {1}, all);                                            \
    }
    SUITES(CHECK)
    std::printf("%d\n", checked);
    return failures != 0;
}

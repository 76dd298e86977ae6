// Cases whose PTX goes to the driver as text, so that each may have its own target and directives.
// They need `// flags: -lcuda`. A case that the driver refuses prints the error instead of a hash.

#pragma once

#include "cases.h"
#include "driver.h"

// Runs kernel `k` of a module over `data`, and gives the first error.
template <class T>
inline CUresult run_text(const std::string& ptx, std::vector<T>& data, u32 blocks, u32 threads) {
  CUmodule module;
  CUfunction kernel;
  CUdeviceptr device;
  void* params[] = {&device};
  if (CUresult error = cuModuleLoadData(&module, ptx.c_str())) return error;
  CUresult error = cuModuleGetFunction(&kernel, module, "k");
  CK(cuMemAlloc(&device, data.size() * sizeof(T)));
  CK(cuMemcpyHtoD(device, data.data(), data.size() * sizeof(T)));
  if (!error) error = cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, nullptr, params, nullptr);
  if (!error) data = download<T>(device, data.size());
  CK(cuMemFree(device));
  CK(cuModuleUnload(module));
  return error;
}

// A kernel in which `at` is the address of the thread's `stride` bytes, and `t` its index in the block.
inline std::string kernel_text(const std::string& before, int stride, const std::string& body) {
  return ".version 8.4\n.target sm_90\n.address_size 64\n" + before +
         "\n.visible .entry k(.param .u64 data) {\n.reg .pred p, q; .reg .b32 t, x, y, z, w; .reg .b64 at;\n"
         "ld.param.u64 at, [data]; mov.u32 t, %tid.x; mov.u32 x, %ctaid.x; mov.u32 y, %ntid.x;\n"
         "mad.lo.u32 x, x, y, t; mad.wide.u32 at, x, " + std::to_string(stride) + ", at;\n" + body + "\nret;\n}\n";
}

inline std::string register_type(Kind kind) {
  switch (kind) {
    case Kind::i16: case Kind::d16: case Kind::f16: case Kind::bf16: return ".b16";
    case Kind::i64: case Kind::d64: return ".b64";
    case Kind::f32: return ".f32";
    case Kind::f64: return ".f64";
    default: return ".b32";
  }
}

// As CASE. `before` stands outside the kernel.
inline void text_case(const std::string& name, Kind d, Kind a, Kind b, Kind c, const std::string& code,
                      const std::string& before = "") {
  const int n = 2048, edge_rows = b == Kind::none ? 32 : 32 * 32;
  Rng rng{1};
  std::vector<Row> rows(n);
  for (int i = 0; i < n; i++) {
    const bool edge = i < edge_rows;
    rows[i].a = input(a, edge ? i % 32 : -1, rng);
    rows[i].b = input(b, edge ? i / 32 : -1, rng);
    rows[i].c = input(c, edge ? (int)rng.below(32) : -1, rng);
  }
  auto load = [](Kind kind, const std::string& name, const char* offset) {
    return ".reg " + register_type(kind) + " " + name + "; ld" + register_type(kind) + " " + name + ", [at+" + offset + "];\n";
  };
  const std::string body = load(a, "a", "0") + load(b, "b", "8") + load(c, "c", "16") + load(d, "d", "24") + code +
                           "\nst" + register_type(d) + " [at+24], d;";
  if (CUresult error = run_text(kernel_text(before, sizeof(Row), body), rows, n / 128, 128)) {
    printf("%s error=%d\n", name.c_str(), error);
    return;
  }
  std::vector<u64> results;
  for (const Row& r : rows) results.push_back(canonical(d, r.d, false));
  printf("%s hash=%016llx\n", name.c_str(), fnv1a(results.data(), n * sizeof(u64)));
  for (int i = 0; verbose(name) && i < n; i++)
    printf("  a=%llx b=%llx c=%llx -> %llx\n", rows[i].a, rows[i].b, rows[i].c, results[i]);
}

// One instruction, with an operand for each kind that is given.
inline void text_op(const std::string& op, Kind d, Kind a, Kind b = Kind::none, Kind c = Kind::none) {
  text_case(op, d, a, b, c, op + " d, a" + (b == Kind::none ? "" : ", b") + (c == Kind::none ? ";" : ", c;"));
}

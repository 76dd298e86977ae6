// flags: -lcublas
// The log of calls: where it goes, and what it says of a call's arguments.

#include <fstream>
#include <sstream>

#include "blas.h"

std::string heard;

void listen(const char* text) { heard += text; }

// Prints the names of functions, and the arguments' names and values, without addresses.
void summarise(const char* title, const std::string& log) {
  printf("%s:", title);
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (line.rfind("I! cuBLAS (", 0) == 0) {
      size_t end = line.find('(', line.find(" function ")), start = line.rfind(' ', end);
      printf("\n %s", line.substr(start, end - start).c_str());
    } else if (size_t value = line.find("; val="); line.rfind("i!  ", 0) == 0 && value != line.npos) {
      printf(" %s=%s", line.substr(4, line.find(':') - 4).c_str(), line.substr(value + 6, line.find(" (IN HEX") - value - 6).c_str());
    }
  }
  puts("");
}

void calls() {
  const float zero = 0, one = 1;
  const auto F32 = CUDA_R_32F;
  Dev<float> x(64);
  CK(cublasSaxpy(h, 0, &one, x, 1, x + 8, -2));
  CK(cublasStrsm_64(h, RIGHT, LOWER, C, UNIT, 0, 2, &one, x, 2, x + 8, 3));
  CK(cublasGemmEx(h, N, T, 0, 2, 2, &zero, x, F32, 2, x, F32, 2, &one, x + 8, F32, 2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  CK(cublasSetPointerMode(h, CUBLAS_POINTER_MODE_HOST));
}

std::string contents(const std::string& path) {
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

int main(int argc, char** argv) {
  if (argc > 1 && !strcmp(argv[1], "child")) return cublasCreate(&h);
  start(argc, argv);
  const std::string path = std::string(getenv("TMPDIR") ?: "/tmp") + "/cublas-log-" + std::to_string(getpid());
  cublasLogCallback callback = nullptr;
  CK(cublasCreate(&h));
  CK(cublasSetLoggerCallback(listen));
  CK(cublasGetLoggerCallback(&callback));
  VAL(callback == listen);
  CK(cublasLoggerConfigure(0, 0, 0, nullptr));
  heard = "", calls();
  summarise("off", heard);
  CK(cublasLoggerConfigure(1, 0, 0, nullptr));
  heard = "", calls();
  summarise("a callback", heard);
  CK(cublasLoggerConfigure(0, 0, 0, nullptr));
  CK(cublasSetLoggerCallback(listen));
  heard = "", calls();
  summarise("after setting the callback again", heard);
  CK(cublasSetLoggerCallback(nullptr));
  CK(cublasLoggerConfigure(1, 0, 0, path.c_str()));
  heard = "", calls();
  VAL(heard.size());
  CK(cublasLoggerConfigure(0, 0, 0, nullptr));
  VAL(contents(path).find("cublasSaxpy_v2(") != std::string::npos);
  TRY(cublasLoggerConfigure(1, 0, 0, "/no/such/folder/log"));
  CK(cublasLoggerConfigure(0, 0, 0, nullptr));
  for (std::string settings : {"CUBLAS_LOGINFO_DBG=1 CUBLAS_LOGDEST_DBG=stdout", "CUBLAS_LOGINFO_DBG=1 CUBLAS_LOGDEST_DBG=stderr",
                               "CUBLAS_LOGINFO_DBG=1 CUBLAS_LOGDEST_DBG=$P.file", "CUBLAS_LOGINFO_DBG=0 CUBLAS_LOGDEST_DBG=stdout",
                               "CUBLAS_LOGINFO_DBG=1 CUBLAS_LOGDEST_DBG="}) {
    CK(system(("P=" + path + "; " + settings + " " + argv[0] + " child >$P.stdout 2>$P.stderr").c_str()));
    printf("%s ->", settings.c_str());
    for (std::string place : {".stdout", ".stderr", ".file"}) {
      if (contents(path + place).find("cublasCreate_v2(") != std::string::npos) printf(" %s", place.c_str());
      remove((path + place).c_str());
    }
    puts("");
  }
  remove(path.c_str());
}

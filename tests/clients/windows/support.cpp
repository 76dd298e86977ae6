// What the kit's programs expect of Linux, and what nvcc would generate but clang does not.

#include <windows.h>

#include <fcntl.h>
#include <io.h>
#include <process.h>
#include <psapi.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

void* aligned_alloc(size_t alignment, size_t bytes) { return _aligned_malloc(bytes, alignment); }

void* dlsym(void*, const char* name) {
  HMODULE modules[512];
  DWORD bytes = 0;
  EnumProcessModules(GetCurrentProcess(), modules, sizeof modules, &bytes);
  std::string version = "64_" + std::to_string(CUDA_MAJOR);
  for (DWORD i = 0; i < bytes / sizeof(HMODULE); i++) {
    char file[MAX_PATH] = "";
    GetModuleBaseNameA(GetCurrentProcess(), modules[i], file, sizeof file);
    if (FARPROC found = GetProcAddress(modules[i], name); found && strstr(file, version.c_str()))
      return (void*)found;
  }
  return nullptr;
}

// A child is the program again, which is silent until it reaches the `fork` that made it.
static const int fork_to_reach = getenv("KIT_FORK") ? atoi(getenv("KIT_FORK")) : 0;
static const int real_output = [] {
  int saved = _dup(1);
  if (fork_to_reach) _dup2(_open("NUL", _O_WRONLY), 1);
  return saved;
}();
static int last_status;

int fork() {
  static int forks;
  if (++forks == fork_to_reach) return _dup2(real_output, 1);
  if (fork_to_reach) return 1;
  _putenv_s("KIT_FORK", std::to_string(forks).c_str());
  wchar_t program[MAX_PATH];
  GetModuleFileNameW(nullptr, program, MAX_PATH);
  last_status = _wspawnl(_P_WAIT, program, L"child", nullptr);
  return 1;
}

int waitpid(int child, int* status, int) {
  *status = last_status;
  return child;
}

// Runs a line such as `P=path; NAME=$P.file program >$P.out`.
int run_as_shell(const char* text) {
  std::string line = text, path = line.substr(2, line.find(';') - 2);
  line.erase(0, line.find(';') + 2);
  for (size_t at; (at = line.find("$P")) != line.npos;) line.replace(at, 2, path);
  std::vector<std::string> names;
  while (line.find('=') < line.find(' ')) {
    _putenv(line.substr(0, line.find(' ')).c_str());
    names.push_back(line.substr(0, line.find('=') + 1));
    line.erase(0, line.find(' ') + 1);
  }
  std::string program = __argv[0];
  int status = system(("call \"" + program + "\"" + line.substr(program.size())).c_str());
  for (auto& name : names) _putenv(name.c_str());
  return status;
}

extern "C" {

// The processor's sine, which is all that MinGW has for this type, is far off for huge arguments.
long double sinl(long double x) {
  if (fabsl(x) > 0x1p20) return sin((double)x);
  asm("fsin" : "+t"(x));
  return x;
}

void** __cudaRegisterFatBinary(void* wrapper);
void __cudaRegisterFatBinaryEnd(void** module);
void __cudaRegisterManagedVar(void**, char*, char*, const char*, int, size_t, int, int);
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int);
char __cudaInitModule(void** module);

static void** managed_module;

// `build_kit.py` turns a managed variable into a pointer with this prefix.
void register_variable(void** module, char* host, char* device, const char* name, int external,
                       size_t bytes, int constant, int global) {
  const size_t prefix = strlen("managed_");
  if (strncmp(name, "managed_", prefix))
    return __cudaRegisterVar(module, host, device, name, external, bytes, constant, global);
  managed_module = module;
  __cudaRegisterManagedVar(module, host, device + prefix, name + prefix, external, bytes, constant, global);
}

struct Wrapper {
  int magic, version;
  void* fatbin;
  void** objects;
};

// Each unit of a program with relocatable code calls this. The last registers them all as one.
void register_unit(void (*register_symbols)(void**), Wrapper* unit) {
  static void (*callbacks[UNITS])(void**);
  static void* objects[UNITS + 1];
  static int count;
  callbacks[count] = register_symbols;
  objects[count++] = unit->fatbin;
  if (count < UNITS) return;
  static Wrapper whole = {unit->magic, 2, unit->fatbin, objects};
  void** module = __cudaRegisterFatBinary(&whole);
  for (auto callback : callbacks) callback(module);
  __cudaRegisterFatBinaryEnd(module);
}
}

void bind_managed_variables() {
  static char is_bound = __cudaInitModule(managed_module);
  if (!is_bound) abort();
}

// Reaches two versions of the mock NVRTC in each way that programs do.

#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>

static void compile(void* library, const char* target) {
  int (*function)(void*, int, const char**) = dlsym(library, "nvrtcCompileProgram");
  assert(function(0, 1, &target) == 42);
}

int main(void) {
  assert(!dlsym(RTLD_DEFAULT, "nvrtcCompileProgram") && dlerror());
  // From here, the next `dlsym` is the preloaded one. From there, it would be the C library's.
  assert(dlsym(RTLD_NEXT, "dlsym") == (void*)dlsym);

  void* old = dlopen("./libnvrtc12.so", RTLD_NOW);
  void* plugin = dlopen("./plugin.so", RTLD_NOW);
  compile(old, "-arch=sm_80");
  compile(plugin, "-arch=sm_86");
  compile(old, "-arch=compute_80");
  int (*link_for)(const char*) = dlsym(plugin, "link_for");
  assert(link_for("-arch=sm_89"));
  dlopen("./libnvrtc12.so", RTLD_NOW | RTLD_GLOBAL);
  compile(RTLD_DEFAULT, "-arch=sm_90");
  assert(link_for("-arch=sm_100"));
}

// Prints the file that FUNCTION comes from: by the link if built with -DLINKED, else from each file that
// the arguments name. With -DLINKED it also serves as a plugin, which prints when it is loaded.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define QUOTED(name) #name
#define NAME(name) QUOTED(name)

static void print_home(void* function) {
  Dl_info info;
  puts(function && dladdr(function, &info) ? info.dli_fname : "nowhere");
}

#ifdef LINKED
void FUNCTION(void);

__attribute__((constructor)) static void loaded(void) { print_home(FUNCTION); }
#endif

int main(int argc, char** argv) {
  for (int at = 1; at < argc; at++) {
    void* library = dlopen(argv[at], RTLD_NOW);
    print_home(library ? dlsym(library, NAME(FUNCTION)) : NULL);
  }
}

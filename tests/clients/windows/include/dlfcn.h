#define RTLD_DEFAULT nullptr
void* dlsym(void* everywhere, const char* name);

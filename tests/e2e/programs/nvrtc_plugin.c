// Links the mock NVRTC, as a Python extension links the real one.

int __nvJitLinkCreate_13_0(void* handle, int count, const char** options);

int link_for(const char* target) { return __nvJitLinkCreate_13_0(0, 1, &target) == 42; }

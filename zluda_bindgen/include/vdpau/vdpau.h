#pragma once
#include <stdint.h>
typedef uint32_t VdpDevice;
typedef uint32_t VdpOutputSurface;
typedef uint32_t VdpVideoSurface;
typedef void VdpGetProcAddress;

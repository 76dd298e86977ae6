/* Reveals the old entry points. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

/* These are in NVIDIA's link stub but not in the header. They are only ever refused. */
#undef nvmlGetBlacklistDeviceCount
#undef nvmlGetBlacklistDeviceInfoByIndex
nvmlReturn_t nvmlGetBlacklistDeviceCount(void);
nvmlReturn_t nvmlGetBlacklistDeviceInfoByIndex(void);
nvmlReturn_t nvmlInternalGetExportTable(void);

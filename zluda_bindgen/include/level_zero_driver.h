#include <level_zero/ze_ddi.h>

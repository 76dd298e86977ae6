#include <hsa/hsa.h>

// The simulator can't run MIOpen's Winograd kernels, and Debian's build lacks them. So this library, which is linked
// against the real one, offers MIOpen's plain loops under Winograd's name. All other calls reach MIOpen unchanged.

#include <stddef.h>
#include <stdint.h>

// The numbers of solutions are fixed, since programs may save them.
enum { PLAIN_FORWARD = 85, PLAIN_DATA_GRADIENT = 86, WINOGRAD = 3 };

typedef struct {
  float time;
  size_t workspace_bytes;
  uint64_t id;
  int algorithm;
} Solution;

#define OFFER(function, number)                                                                       \
  int function(void* handle, void* first, void* second, void* convolution, void* result, size_t room, \
               size_t* count, Solution* solutions) {                                                  \
    *count = 1;                                                                                       \
    *solutions = (Solution){.id = number, .algorithm = WINOGRAD};                                     \
    return 0;                                                                                         \
  }

OFFER(miopenConvolutionForwardGetSolution, PLAIN_FORWARD)
OFFER(miopenConvolutionBackwardDataGetSolution, PLAIN_DATA_GRADIENT)

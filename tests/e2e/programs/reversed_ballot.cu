// The bits of a ballot can be reversed, in a branch too.

#include "checks.h"

using u32 = unsigned;
constexpr u32 ENTERING = 0xf0ff5a3c, VOTING = 0x1234abcd;

__global__ void reverse(u32* cells) {
  const u32 flags = cells[threadIdx.x], entered = __ballot_sync(~0u, flags & 1);
  cells[threadIdx.x] = flags & 1 ? __brev(__ballot_sync(entered, flags & 2)) : 7;
}

int main() {
  u32 *cells, reversed = 0;
  OK(cudaMallocManaged(&cells, 32 * sizeof *cells));
  for (u32 t = 0; t < 32; t++) {
    cells[t] = (ENTERING >> t & 1) + 2 * (VOTING >> t & 1);
    reversed = 2 * reversed + (cells[t] == 3);
  }
  reverse<<<1, 32>>>(cells);
  OK(cudaDeviceSynchronize());
  for (u32 t = 0; t < 32; t++) EXPECT(cells[t] == (ENTERING >> t & 1 ? reversed : 7));
}

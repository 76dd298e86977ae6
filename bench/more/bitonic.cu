// Each block sorts its own 256 keys in shared memory: partners by xor, and swaps that diverge.
#define THREADS 256

KERNEL(bitonic, GLOBAL unsigned *keys) {
    SHARED unsigned tile[THREADS];
    int t = THREAD_X;
    tile[t] = keys[GLOBAL_X];
    __syncthreads();
    for (int size = 2; size <= THREADS; size <<= 1)
        for (int distance = size >> 1; distance > 0; distance >>= 1) {
            int partner = t ^ distance;
            if (partner > t) {
                unsigned mine = tile[t], theirs = tile[partner];
                if ((mine > theirs) == ((t & size) == 0)) {
                    tile[t] = theirs;
                    tile[partner] = mine;
                }
            }
            __syncthreads();
        }
    keys[GLOBAL_X] = tile[t];
}

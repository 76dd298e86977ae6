// The nearest centre of each point, and the size of each cluster by global atomics.
#define DIMENSIONS 8

KERNEL(kmeans, GLOBAL int *nearest, GLOBAL unsigned *sizes, GLOBAL const int *points,
       GLOBAL const int *centres, int clusters, int n) {
    int i = GLOBAL_X;
    if (i >= n)
        return;
    int best = 0, shortest = 0x7fffffff;
    for (int cluster = 0; cluster < clusters; cluster++) {
        int distance = 0;
        for (int d = 0; d < DIMENSIONS; d++) {
            int step = points[i * DIMENSIONS + d] - centres[cluster * DIMENSIONS + d];
            distance += step * step;
        }
        if (distance < shortest)
            shortest = distance, best = cluster;
    }
    nearest[i] = best;
    atomicAdd(&sizes[best], 1u);
}

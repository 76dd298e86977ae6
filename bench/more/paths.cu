// One round of Floyd and Warshall's shortest paths: many short launches, a flat index that is
// divided, and a store that few threads make.
KERNEL(paths, GLOBAL int *distances, int via, int n) {
    int i = GLOBAL_X;
    if (i >= n * n)
        return;
    int detour = distances[i / n * n + via] + distances[via * n + i % n];
    if (detour < distances[i])
        distances[i] = detour;
}

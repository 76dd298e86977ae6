// A binary search for each thread: every load depends on the one before.
KERNEL(search, GLOBAL int *places, GLOBAL const unsigned *sorted, GLOBAL const unsigned *keys,
       int size, int n) {
    int i = GLOBAL_X;
    if (i >= n)
        return;
    unsigned key = keys[i];
    int low = 0, high = size;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    places[i] = low;
}

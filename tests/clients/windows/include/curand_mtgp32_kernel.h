// Clang includes this header of cuRAND in every CUDA program.

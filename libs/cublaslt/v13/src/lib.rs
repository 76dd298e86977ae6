//! cuBLASLt for programs that were built with CUDA 13.

zluda_cublaslt::export_version!(13, 1, 0, runtime 13000);

//! cuBLASLt for programs that were built with CUDA 12.

zluda_cublaslt::export_version!(12, 9, 2, runtime 12090);

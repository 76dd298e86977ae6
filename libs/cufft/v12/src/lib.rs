//! cuFFT for programs that were built with CUDA 13.

zluda_cufft::export_version!(12, 0, 0);

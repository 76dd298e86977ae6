//! cuFFT for programs that were built with CUDA 12.

zluda_cufft::export_version!(11, 4, 1);

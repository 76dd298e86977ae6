//! CUPTI for programs that were built with CUDA 12.

zluda_cupti::export_version!(28);

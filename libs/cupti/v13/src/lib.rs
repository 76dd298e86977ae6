//! CUPTI for programs that were built with CUDA 13.

zluda_cupti::export_version!(zluda_cupti::NEWEST_VERSION);

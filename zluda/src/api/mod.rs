//! One function for each export, named as `cuda_base` normalises it: `cuCtxGetDevice` is
//! `context::get_device`.
#![allow(clippy::too_many_arguments, reason = "the signatures are CUDA's")]

pub mod array;
mod attributes;
pub mod context;
pub mod device;
pub mod driver;
pub mod event;
pub mod external;
pub mod function;
pub mod gl;
pub mod graph;
pub mod graph_exec;
pub mod graphics;
pub mod ipc;
pub mod kernel;
pub mod launch;
pub mod library;
pub mod link;
pub mod logs;
pub mod memory;
pub mod memory_pool;
pub mod mipmapped_array;
pub mod module;
pub mod occupancy;
pub mod param;
pub mod pointer;
pub mod primary_context;
pub mod profiler;
pub mod stream;
pub mod surface_object;
pub mod surface_reference;
pub mod texture_object;
pub mod texture_reference;
pub mod thread;
pub mod user_object;

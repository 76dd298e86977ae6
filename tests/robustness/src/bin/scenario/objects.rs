//! An object of each kind that has a handle, made in the current context.

use cuda_types::*;
use robustness::{PTX, call, get, load_module, must};
use std::ffi::c_void;
use std::ptr::{null, null_mut};

/// Kinds that only features which we lack can make.
const FOREIGN: &[&str] = &[
    "CUasyncCallbackHandle",
    "CUdevResourceDesc",
    "CUexternalMemory",
    "CUexternalSemaphore",
    "CUgraphicsResource",
    "CUgreenCtx",
    "CUlogsCallbackHandle",
    "CUsurfref",
];

pub struct Object {
    pub handle: *mut c_void,
    /// It may have been destroyed already.
    pub destroy: Box<dyn FnOnce()>,
}

macro_rules! object {
    ($handle:expr, $destroy:ident($owner:expr $(, $rest:expr)*)) => {{
        let (handle, owner) = ($handle.0, $owner);
        Object { handle, destroy: Box::new(move || { let _ = call!($destroy(owner $(, $rest)*)); }) }
    }};
}

pub fn is_foreign(kind: &str) -> bool {
    FOREIGN.contains(&kind)
}

/// `None` if `kind` names no handle that can be made.
pub fn make(kind: &str) -> Option<Object> {
    let shape = CUDA_ARRAY3D_DESCRIPTOR {
        Width: 16,
        Height: 16,
        Format: CUarray_format::CU_AD_FORMAT_FLOAT,
        NumChannels: 1,
        ..Default::default()
    };
    let library = || {
        get!(cuLibraryLoadData(
            PTX.as_ptr().cast(),
            null_mut(),
            null_mut(),
            0,
            null_mut(),
            null_mut(),
            0
        ))
    };
    /// An object that its own handle destroys.
    macro_rules! simple {
        ($made:expr => $type:ty, $destroy:ident $(, $rest:expr)*) => {{
            let made: $type = $made;
            object!(made, $destroy(made $(, $rest)*))
        }};
    }
    Some(match kind {
        "CUarray" => simple!(get!(cuArray3DCreate_v2(&shape)) => CUarray, cuArrayDestroy),
        "CUevent" => simple!(get!(cuEventCreate(0)) => CUevent, cuEventDestroy_v2),
        "CUgraph" => simple!(get!(cuGraphCreate(0)) => CUgraph, cuGraphDestroy),
        "CUlibrary" => simple!(library() => CUlibrary, cuLibraryUnload),
        "CUmipmappedArray" => {
            simple!(get!(cuMipmappedArrayCreate(&shape, 2)) => CUmipmappedArray, cuMipmappedArrayDestroy)
        }
        "CUmodule" => simple!(load_module() => CUmodule, cuModuleUnload),
        "CUstream" => simple!(get!(cuStreamCreate(1)) => CUstream, cuStreamDestroy_v2),
        "CUtexref" => simple!(get!(cuTexRefCreate()) => CUtexref, cuTexRefDestroy),
        "CUuserObject" => {
            extern "system" fn forget(_: *mut c_void) {}
            simple!(get!(cuUserObjectCreate(null_mut(), Some(forget), 1, 1)) => CUuserObject, cuUserObjectRelease, 1)
        }
        "CUcontext" => {
            let _: CUcontext = get!(cuCtxCreate_v2(0, 0));
            simple!(get!(cuCtxPopCurrent_v2()) => CUcontext, cuCtxDestroy_v2)
        }
        "CUlinkState" => {
            let mut state = CUlinkState::default();
            must!(cuLinkCreate_v2(0, null_mut(), null_mut(), &mut state));
            object!(state, cuLinkDestroy(state))
        }
        "CUmemoryPool" => {
            let mut pool = CUmemPoolProps {
                allocType: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                ..Default::default()
            };
            pool.location.type_ = CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
            simple!(get!(cuMemPoolCreate(&pool)) => CUmemoryPool, cuMemPoolDestroy)
        }
        "CUfunction" => {
            let module = load_module();
            let function: CUfunction = get!(cuModuleGetFunction(module, c"add".as_ptr()));
            object!(function, cuModuleUnload(module))
        }
        "CUkernel" => {
            let library = library();
            let kernel: CUkernel = get!(cuLibraryGetKernel(library, c"add".as_ptr()));
            object!(kernel, cuLibraryUnload(library))
        }
        "CUgraphNode" => {
            let graph = get!(cuGraphCreate(0));
            let node: CUgraphNode = get!(cuGraphAddEmptyNode(graph, null(), 0));
            object!(node, cuGraphDestroy(graph))
        }
        "CUgraphExec" => {
            let graph = get!(cuGraphCreate(0));
            let runnable = get!(cuGraphInstantiateWithFlags(graph, 0));
            must!(cuGraphDestroy(graph));
            simple!(runnable => CUgraphExec, cuGraphExecDestroy)
        }
        _ => return None,
    })
}

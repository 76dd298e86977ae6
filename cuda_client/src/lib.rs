//! Calls a CUDA driver that is opened at run time, as NVIDIA's libraries do.
//!
//! [`Driver`] has a method for each export, generated from the list that the driver itself exports.

use cuda_types::{CUerror, CUfunction, CUmodule, CUresult, CUstream};
use libloading::Library;
use std::ffi::{CStr, CString, OsStr, c_void};
use std::mem::ManuallyDrop;
use std::sync::OnceLock;

pub type Result<T = ()> = std::result::Result<T, CUerror>;

/// The driver's file name.
pub const NAME: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};

pub struct Driver {
    /// A driver has threads of its own, so it is never unloaded.
    library: ManuallyDrop<Library>,
    exports: Box<Exports>,
}

macro_rules! define {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        /// Each is looked up when it is first called.
        #[derive(Default)]
        #[allow(non_snake_case)]
        struct Exports {
            $($name: OnceLock<Option<unsafe extern "system" fn($($type),*) -> $result>>,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Driver {$(
            /// Gives `CUDA_ERROR_NOT_FOUND` if the driver lacks it.
            ///
            /// # Safety
            /// As the CUDA driver API says of this function.
            #[inline]
            pub unsafe fn $name(&self, $($argument: $type),*) -> $result {
                // SAFETY: an export of this name has this signature. The rest is the caller's duty.
                unsafe {
                    let find = || self.library.get(stringify!($name).as_bytes()).ok().map(|it| *it);
                    self.exports.$name.get_or_init(find).ok_or(CUerror::NOT_FOUND)?($($argument),*)
                }
            }
        )*}
    };
}
cuda_base::with_functions!(define);

impl Driver {
    /// `file` is a CUDA driver's path, or [`NAME`] for the one that the system's loader finds.
    pub fn open(file: impl AsRef<OsStr>) -> std::result::Result<Self, libloading::Error> {
        // SAFETY: a driver's initialisers ask nothing of the process.
        unsafe { Library::new(file) }.map(Self::of)
    }

    /// The driver that the program has loaded, if any.
    pub fn of_this_process() -> Option<Self> {
        #[cfg(unix)]
        let library = {
            use libloading::os::unix::{Library, RTLD_LAZY};
            const RTLD_NOLOAD: i32 = 4;
            // SAFETY: it loads nothing, so no initialiser runs.
            unsafe { Library::open(Some(NAME), RTLD_LAZY | RTLD_NOLOAD) }
        };
        #[cfg(windows)]
        let library = libloading::os::windows::Library::open_already_loaded(NAME);
        Some(Self::of(library.ok()?.into()))
    }

    fn of(library: Library) -> Self {
        Self {
            library: ManuallyDrop::new(library),
            exports: Box::default(),
        }
    }

    /// An export that is no part of CUDA.
    ///
    /// # Safety
    /// `T` is the type of a pointer to it.
    pub unsafe fn export<T: Copy>(&self, name: &str) -> Option<T> {
        // SAFETY: the caller's promise, and the library is never unloaded.
        unsafe { self.library.get(name.as_bytes()) }
            .ok()
            .map(|it| *it)
    }

    /// Into the thread's context.
    pub fn load_ptx(&self, ptx: &str) -> Result<CUmodule> {
        let text = CString::new(ptx).map_err(|_| CUerror::INVALID_PTX)?;
        // SAFETY: the text ends in a NUL.
        answer(|module| unsafe { self.cuModuleLoadData(module, text.as_ptr().cast()) })
    }

    pub fn function(&self, module: CUmodule, name: &CStr) -> Result<CUfunction> {
        // SAFETY: the name ends in a NUL, and the driver checks the handle.
        answer(|found| unsafe { self.cuModuleGetFunction(found, module, name.as_ptr()) })
    }

    /// With no dynamic shared memory.
    ///
    /// # Safety
    /// There is a pointer to a value of the right type for each of the kernel's parameters.
    pub unsafe fn launch(
        &self,
        kernel: CUfunction,
        [x, y, z]: [u32; 3],
        [width, height]: [u32; 2],
        stream: CUstream,
        parameters: &[*const c_void],
    ) -> Result {
        let (list, extra) = (parameters.as_ptr().cast_mut().cast(), std::ptr::null_mut());
        // SAFETY: the caller's promise. The driver only reads the list.
        unsafe { self.cuLaunchKernel(kernel, x, y, z, width, height, 1, 0, stream, list, extra) }
    }
}

/// What a call writes to the place that it is given.
pub fn answer<T: Default>(call: impl FnOnce(*mut T) -> CUresult) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value).map(|()| value)
}

//! A small client of the `libcuda.so.1` that the loader finds.
#![cfg(unix)]
// The macros pass any argument on to the driver, which is what these programs are for.
#![allow(clippy::macro_metavars_in_unsafe)]

use cuda_types::*;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

macro_rules! define {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        /// The driver's exports. Calling one that is missing panics.
        #[allow(non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]
        pub mod cu {
            use std::sync::LazyLock;
            $(
                pub unsafe fn $name($($argument: $type),*) -> $result {
                    static ADDRESS: LazyLock<usize> = LazyLock::new(|| {
                        crate::export(stringify!($name)).expect(concat!("no export ", stringify!($name)))
                    });
                    type Function = unsafe extern "system" fn($($type),*) -> $result;
                    // SAFETY: an export of this name has this signature. The rest is the caller's duty.
                    unsafe { std::mem::transmute::<usize, Function>(*ADDRESS)($($argument),*) }
                }
            )*
        }
    };
}
cuda_base::with_functions!(define);

pub fn export(name: &str) -> Option<usize> {
    static DRIVER: std::sync::LazyLock<libloading::Library> = std::sync::LazyLock::new(|| {
        // SAFETY: loading the driver is the point.
        unsafe { libloading::Library::new("libcuda.so.1") }.expect("cannot load the driver")
    });
    // SAFETY: only the address is taken.
    unsafe { DRIVER.get::<*mut c_void>(name.as_bytes()) }
        .ok()
        .map(|symbol| *symbol as usize)
}

/// Calls the driver.
#[macro_export]
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        // SAFETY: every use passes pointers to its own variables, and the driver checks handles.
        unsafe { $crate::cu::$name($($argument),*) }
    };
}

/// Calls the driver, which must succeed.
#[macro_export]
macro_rules! must {
    ($name:ident($($argument:expr),*)) => {
        $crate::call!($name($($argument),*)).expect(stringify!($name))
    };
}

/// The same, for a function whose first argument receives its answer.
#[macro_export]
macro_rules! get {
    ($name:ident($($argument:expr),*)) => {{
        let mut answer = Default::default();
        $crate::must!($name(&raw mut answer $(, $argument)*));
        answer
    }};
}

/// `add(word, amount)` adds to a word, unless it is null, once for each thread.
/// `spin(word)` waits until it is not zero.
pub const PTX: &CStr = c"
.version 7.0
.target sm_70
.address_size 64

.visible .global .align 4 .u32 table[256];

.visible .entry add(.param .u64 word, .param .u32 amount)
{
    .reg .pred %given;
    .reg .b32 %amount;
    .reg .b64 %word;
    ld.param.u64 %word, [word];
    ld.param.u32 %amount, [amount];
    setp.ne.u64 %given, %word, 0;
    @%given red.global.add.u32 [%word], %amount;
    ret;
}

.visible .entry spin(.param .u64 word)
{
    .reg .pred %zero;
    .reg .b32 %value;
    .reg .b64 %word;
    ld.param.u64 %word, [word];
again:
    ld.volatile.global.u32 %value, [%word];
    setp.eq.u32 %zero, %value, 0;
    @%zero bra again;
    ret;
}
";

/// Starts the driver, and makes a context current.
pub fn new_context() -> CUcontext {
    must!(cuInit(0));
    get!(cuCtxCreate_v2(0, 0))
}

pub fn load_module() -> CUmodule {
    get!(cuModuleLoadData(PTX.as_ptr().cast()))
}

/// A zeroed word of device memory, with the module that can add to it.
pub struct Counter {
    pub module: CUmodule,
    pub word: CUdeviceptr,
    add: CUfunction,
}

impl Counter {
    /// In the current context.
    pub fn create(stream: CUstream) -> Self {
        let (module, word) = (load_module(), get!(cuMemAlloc_v2(4)));
        must!(cuMemsetD32Async(word, 0, 1, stream));
        Self {
            module,
            word,
            add: get!(cuModuleGetFunction(module, c"add".as_ptr())),
        }
    }

    pub fn add(&self, stream: CUstream, mut amount: u32) {
        let mut word = self.word;
        launch(
            self.add,
            stream,
            &mut [(&raw mut word).cast(), (&raw mut amount).cast()],
        );
    }

    pub fn read(&self, stream: CUstream) -> u32 {
        let mut value = 0_u32;
        must!(cuMemcpyDtoHAsync_v2(
            (&raw mut value).cast(),
            self.word,
            4,
            stream
        ));
        must!(cuStreamSynchronize(stream));
        value
    }

    pub fn destroy(self) {
        must!(cuMemFree_v2(self.word));
        must!(cuModuleUnload(self.module));
    }
}

/// With one thread.
pub fn launch(function: CUfunction, stream: CUstream, parameters: &mut [*mut c_void]) {
    let parameters = parameters.as_mut_ptr();
    must!(cuLaunchKernel(
        function,
        1,
        1,
        1,
        1,
        1,
        1,
        0,
        stream,
        parameters,
        null_mut()
    ));
}

/// Shows that the current context works.
pub fn compute(stream: CUstream, amount: u32) {
    let counter = Counter::create(stream);
    counter.add(stream, amount);
    counter.add(stream, 1);
    assert_eq!(counter.read(stream), amount + 1);
    counter.destroy();
}

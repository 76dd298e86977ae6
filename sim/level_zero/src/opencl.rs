//! The little of OpenCL that running a kernel takes. Kernels reach all of the process's memory.

use crate::{fault, require};
use parking_lot::Mutex;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

/// Any of OpenCL's objects, all of which any thread may use.
type Object = usize;
type Code = i32;
/// A callback, its data or a list, where none is given.
const NONE: usize = 0;

const DEVICE_TYPE_CPU: u64 = 2;
const PROGRAM_KERNEL_NAMES: u32 = 0x1168;
const PROGRAM_BUILD_LOG: u32 = 0x1183;
const KERNEL_NUM_ARGS: u32 = 0x1191;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) -> $result:ty;)*) => {
        struct Functions {
            $($name: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl Functions {
            /// # Safety
            /// The library is an OpenCL runtime.
            unsafe fn find(library: &'static libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: the caller's promise.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }
        }
    };
}

functions! {
    clGetPlatformIDs(u32, &mut Object, usize) -> Code;
    clGetDeviceIDs(Object, u64, u32, &mut Object, usize) -> Code;
    clCreateContext(usize, u32, &Object, usize, usize, *mut Code) -> Object;
    clCreateCommandQueueWithProperties(Object, Object, usize, *mut Code) -> Object;
    clReleaseCommandQueue(Object) -> Code;
    clCreateProgramWithIL(Object, *const u8, usize, *mut Code) -> Object;
    clCreateProgramWithSource(Object, u32, &*const c_char, usize, *mut Code) -> Object;
    clBuildProgram(Object, u32, usize, *const c_char, usize, usize) -> Code;
    clCompileProgram(Object, u32, usize, *const c_char, u32, usize, usize, usize, usize) -> Code;
    clLinkProgram(Object, u32, usize, *const c_char, u32, *const Object, usize, usize, *mut Code) -> Object;
    clGetProgramInfo(Object, u32, usize, *mut u8, &mut usize) -> Code;
    clGetProgramBuildInfo(Object, Object, u32, usize, *mut u8, &mut usize) -> Code;
    clReleaseProgram(Object) -> Code;
    clCreateKernel(Object, *const c_char, *mut Code) -> Object;
    clGetKernelInfo(Object, u32, usize, &mut u32, usize) -> Code;
    clSetKernelArg(Object, u32, usize, *const u8) -> Code;
    clSetKernelArgSVMPointer(Object, u32, *const c_void) -> Code;
    clReleaseKernel(Object) -> Code;
    clEnqueueNDRangeKernel(Object, Object, u32, usize, &[usize; 3], &[usize; 3], u32, usize, usize) -> Code;
    clFinish(Object) -> Code;
}

pub struct Runtime {
    functions: Functions,
    device: Object,
    context: Object,
}

pub fn runtime() -> Result<&'static Runtime, &'static String> {
    static RUNTIME: OnceLock<Result<Runtime, String>> = OnceLock::new();
    let open = || {
        let path = std::env::var_os("ZLUDA_SIM_OPENCL").ok_or("ZLUDA_SIM_OPENCL is not set")?;
        let (mut platform, mut device) = (0, 0);
        // SAFETY: the setting names an OpenCL runtime, whose calls fail on objects that are null.
        unsafe {
            let library = libloading::Library::new(path).map_err(|error| error.to_string())?;
            let functions =
                Functions::find(Box::leak(Box::new(library))).map_err(|error| error.to_string())?;
            (functions.clGetPlatformIDs)(1, &mut platform, NONE);
            (functions.clGetDeviceIDs)(platform, DEVICE_TYPE_CPU, 1, &mut device, NONE);
            match (functions.clCreateContext)(NONE, 1, &device, NONE, NONE, null_mut()) {
                0 => Err("OpenCL's runtime has no device".to_owned()),
                context => Ok(Runtime {
                    functions,
                    device,
                    context,
                }),
            }
        }
    };
    RUNTIME.get_or_init(open).as_ref()
}

fn started() -> &'static Runtime {
    runtime().expect("the driver has started")
}

fn text(query: impl Fn(usize, *mut u8, &mut usize) -> Code) -> String {
    let mut size = 0;
    query(0, null_mut(), &mut size);
    let mut bytes = vec![0; size];
    query(size, bytes.as_mut_ptr(), &mut size);
    String::from_utf8_lossy(&bytes)
        .trim_end_matches('\0')
        .to_owned()
}

pub struct Program(Object);

impl Program {
    /// Links the module with `library`, in OpenCL C. Either outcome has the log.
    pub fn build(
        spirv: &[u8],
        library: Option<&CStr>,
        options: &CStr,
    ) -> Result<(Self, String), String> {
        let Runtime {
            functions: cl,
            device,
            context,
        } = started();
        // SAFETY: the texts outlive the calls, which fail on objects that are null.
        unsafe {
            let mut program = Self((cl.clCreateProgramWithIL)(
                *context,
                spirv.as_ptr(),
                spirv.len(),
                null_mut(),
            ));
            let mut code = 0;
            if let Some(source) = library {
                let library = Self((cl.clCreateProgramWithSource)(
                    *context,
                    1,
                    &source.as_ptr(),
                    NONE,
                    null_mut(),
                ));
                let parts = [program.0, library.0];
                for part in parts {
                    (cl.clCompileProgram)(
                        part,
                        0,
                        NONE,
                        options.as_ptr(),
                        0,
                        NONE,
                        NONE,
                        NONE,
                        NONE,
                    );
                }
                program = Self((cl.clLinkProgram)(
                    *context,
                    0,
                    NONE,
                    null(),
                    2,
                    parts.as_ptr(),
                    NONE,
                    NONE,
                    &mut code,
                ));
            } else {
                code = (cl.clBuildProgram)(program.0, 0, NONE, options.as_ptr(), NONE, NONE);
            }
            let log = text(|room, to, size| {
                (cl.clGetProgramBuildInfo)(program.0, *device, PROGRAM_BUILD_LOG, room, to, size)
            });
            match code {
                0 => Ok((program, log)),
                _ => Err(format!("OpenCL's error {code}\n{log}")),
            }
        }
    }

    pub fn kernel_names(&self) -> Vec<CString> {
        let query = started().functions.clGetProgramInfo;
        // SAFETY: the program is live, and `text` gives the room that it names.
        let names =
            text(|room, to, size| unsafe { query(self.0, PROGRAM_KERNEL_NAMES, room, to, size) });
        names
            .split_terminator(';')
            .filter_map(|name| CString::new(name).ok())
            .collect()
    }

    pub fn kernel(&self, name: &CStr) -> Option<Kernel> {
        let (cl, mut count) = (&started().functions, 0);
        // SAFETY: the program is live, and the count has 4 bytes.
        unsafe {
            let kernel = Some((cl.clCreateKernel)(self.0, name.as_ptr(), null_mut()))
                .filter(|&kernel| kernel != 0)?;
            (cl.clGetKernelInfo)(kernel, KERNEL_NUM_ARGS, 4, &mut count, NONE);
            // The runtime has no information on the parameters of SPIR-V, but refuses this for others.
            let is_global = |index| (cl.clSetKernelArgSVMPointer)(kernel, index, null()) == 0;
            Some(Kernel {
                takes_pointer: (0..count).map(is_global).collect(),
                object: kernel.into(),
            })
        }
    }
}

/// Once the device is lost, the runtime may be stuck in a kernel.
fn release(function: unsafe extern "C" fn(Object) -> Code, object: Object) {
    if object != 0 && fault::check().is_ok() {
        // SAFETY: the object's owner is being dropped.
        unsafe { function(object) };
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        release(started().functions.clReleaseProgram, self.0);
    }
}

#[derive(Clone)]
pub enum Argument {
    Value(Vec<u8>),
    Pointer(usize),
    Local(usize),
}

pub struct Kernel {
    /// It holds the arguments until it has been enqueued.
    object: Mutex<Object>,
    /// For each parameter, whether it points to global memory.
    pub takes_pointer: Vec<bool>,
}

impl Drop for Kernel {
    fn drop(&mut self) {
        release(started().functions.clReleaseKernel, *self.object.get_mut());
    }
}

/// It is made when it first has a kernel to run.
#[derive(Default)]
pub struct Queue(Object);

impl Queue {
    pub fn run(
        &mut self,
        kernel: &Kernel,
        arguments: &[Argument],
        groups: [usize; 3],
        group: [usize; 3],
    ) {
        let Runtime {
            functions: cl,
            device,
            context,
        } = started();
        let threads = std::array::from_fn(|axis| groups[axis] * group[axis]);
        let object = kernel.object.lock();
        // SAFETY: the objects are live, and the runtime copies the arguments.
        unsafe {
            if self.0 == 0 {
                self.0 =
                    (cl.clCreateCommandQueueWithProperties)(*context, *device, NONE, null_mut());
            }
            for (argument, index) in arguments.iter().zip(0..) {
                let code = match argument {
                    Argument::Value(bytes) => {
                        (cl.clSetKernelArg)(*object, index, bytes.len(), bytes.as_ptr())
                    }
                    Argument::Pointer(address) => {
                        (cl.clSetKernelArgSVMPointer)(*object, index, *address as _)
                    }
                    Argument::Local(bytes) => (cl.clSetKernelArg)(*object, index, *bytes, null()),
                };
                require(code == 0, "an argument does not fit its parameter");
            }
            let code = (cl.clEnqueueNDRangeKernel)(
                self.0, *object, 3, NONE, &threads, &group, 0, NONE, NONE,
            );
            drop(object);
            require(
                code == 0 && (cl.clFinish)(self.0) == 0,
                &format!("a launch failed (OpenCL's code {code})"),
            );
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        release(started().functions.clReleaseCommandQueue, self.0);
    }
}

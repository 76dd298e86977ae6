//! Matrix products by a tuned library. Our driver launches host code as if it were a kernel, so these keep to
//! the stream's order and can be captured like the rest.

mod processor;
#[cfg(target_os = "linux")]
mod rocblas;

use crate::call::Call;
use crate::device::load_module;
use crate::driver::{Driver, answer};
use crate::kernels::Writer;
use crate::operations::Product;
use crate::{Error, Result};
use cuda_types::{CUdevice, CUerror, CUfunction, CUmodule, CUresult};
use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// `own` keeps to our kernels.
const CHOICE: &str = "ZLUDA_BLAS";

type Body = unsafe extern "C" fn(arguments: *const u8, place: usize) -> u32;

/// What `cuda_private::NATIVE` names.
#[repr(C)]
struct Table {
    bytes: usize,
    platform: unsafe extern "system" fn(*mut [u8; 64]) -> CUresult,
    function: unsafe extern "system" fn(CUmodule, Body, *mut CUfunction) -> CUresult,
}

/// The parameter of a launch.
#[derive(Clone, Copy)]
struct Job {
    library: &'static Library,
    product: Product,
    device: CUdevice,
    /// How many parts each C is cut into, down and across.
    parts: [i64; 2],
}

#[derive(Clone, Copy)]
enum Status {
    Done,
    Declined,
    Failed,
}

struct Library {
    /// The parts, if it takes the product. It is also told the device's number of multiprocessors.
    plan: fn(&Product, i64) -> Option<[i64; 2]>,
    /// For each block on a processor, with its index; once on a GPU, with the runtime's stream.
    run: unsafe fn(&Job, usize) -> Status,
}

unsafe extern "C" fn body(arguments: *const u8, place: usize) -> u32 {
    // SAFETY: the driver passes a copy of the job that `multiply` launched, in the stream's order.
    let run = || unsafe {
        let job = arguments.cast::<Job>().read_unaligned();
        (job.library.run)(&job, place)
    };
    catch_unwind(AssertUnwindSafe(run)).unwrap_or(Status::Failed) as u32
}

pub struct Native {
    library: &'static Library,
    function: CUfunction,
}

impl Native {
    /// For the thread's context.
    pub fn find(driver: &Driver) -> Result<Option<Self>> {
        match std::env::var(CHOICE).as_deref() {
            Ok("own") => return Ok(None),
            Ok("") | Err(_) => {}
            Ok(_) => {
                return Err(Error::NotInitialised(
                    "ZLUDA_BLAS is neither `own` nor unset",
                ));
            }
        }
        let mut text = [0; 64];
        // SAFETY: a driver that knows the id gives this table, and both calls write one value.
        let table = unsafe {
            let table = answer::<*const c_void>(|table| {
                (driver.cuGetExportTable)(table, &cuda_private::NATIVE)
            });
            let table = table.ok().and_then(|table| table.cast::<Table>().as_ref());
            table.filter(|table| {
                table.bytes >= size_of::<Table>() && (table.platform)(&raw mut text).is_ok()
            })
        };
        let platform = CStr::from_bytes_until_nul(&text)
            .unwrap_or_default()
            .to_string_lossy();
        let library = match Vec::from_iter(platform.split(' '))[..] {
            ["cpu"] => Some(&processor::LIBRARY),
            #[cfg(target_os = "linux")]
            ["hip", version, gpu] => rocblas::serving(version, gpu),
            _ => None,
        };
        let Some((table, library)) = table.zip(library) else {
            return Ok(None);
        };
        let module = load_module(driver, Writer::default().finish(size_of::<Job>(), [1, 1]))?;
        // SAFETY: it writes one handle, and `body` takes the parameter that the module declares.
        let function = answer(|function| unsafe { (table.function)(module, body, function) })?;
        Ok(Some(Self { library, function }))
    }

    /// Says whether the library took the product.
    pub fn multiply(&self, call: &Call, product: &Product) -> Result<bool> {
        let is_dense = [product.a, product.b, product.c]
            .iter()
            .all(|matrix| matrix.is_dense());
        let Some(parts) = is_dense
            .then(|| (self.library.plan)(product, call.device.multiprocessors))
            .flatten()
        else {
            return Ok(false);
        };
        let Ok(blocks) = i32::try_from(product.batches.saturating_mul(parts[0] * parts[1])) else {
            return Ok(false);
        };
        let job = Job {
            library: self.library,
            product: *product,
            device: call.device.ordinal,
            parts,
        };
        let grid = if std::ptr::eq(self.library, &processor::LIBRARY) {
            blocks as u32
        } else {
            1
        };
        // SAFETY: the function takes a job.
        match unsafe { call.launch(self.function, [grid, 1, 1], [1, 1], &job) } {
            Err(Error::Driver(CUerror::INVALID_VALUE)) => Ok(false),
            result => result.map(|()| true),
        }
    }
}

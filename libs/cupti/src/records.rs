//! The records of the device's work, and the walk through a buffer.
//!
//! Each is of the newest version. An older version's fields are the start of it, so all programs can read it.

use crate::api::{List, Out};
use crate::types::{
    CUpti_Activity, CUpti_ActivityAPI, CUpti_ActivityExternalCorrelation, CUpti_ActivityKernel11,
    CUpti_ActivityKind as Kind, CUpti_ActivityLaunchType as LaunchType, CUpti_ActivityMemcpy6,
    CUpti_ActivityMemcpyKind as Direction, CUpti_ActivityMemoryKind as Memory,
    CUpti_ActivityMemset4,
};
use crate::{Error, Result, buffers, clock, status};
use cuda_private::activity::{Activity, Kernel, Storage, Work};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

/// Which of the two kinds for kernels was enabled last.
static KERNEL_KIND: AtomicU32 = AtomicU32::new(0);

pub fn call_kernels(kind: Kind) {
    KERNEL_KIND.store(kind.0, Relaxed);
}

/// A copy that lasts as long as the process, since records point to it.
pub fn lasting(name: &str) -> &'static CStr {
    static NAMES: Mutex<BTreeMap<String, &'static CStr>> = Mutex::new(BTreeMap::new());
    let mut names = NAMES.lock();
    if !names.contains_key(name) {
        let copy = CString::new(name).unwrap_or_default();
        names.insert(name.to_owned(), Box::leak(copy.into_boxed_c_str()));
    }
    names[name]
}

fn memory(storage: Storage) -> u32 {
    let kind = match storage {
        Storage::Pageable => Memory::CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
        Storage::Pinned => Memory::CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
        Storage::Device => Memory::CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
        Storage::Managed => Memory::CUPTI_ACTIVITY_MEMORY_KIND_MANAGED,
        Storage::Array => Memory::CUPTI_ACTIVITY_MEMORY_KIND_ARRAY,
    };
    kind.0
}

fn direction(from: Storage, to: Storage, is_between_devices: bool) -> Direction {
    use Storage::{Array, Pageable, Pinned};
    match (from, to) {
        _ if is_between_devices => Direction::CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
        (Pageable | Pinned, Pageable | Pinned) => Direction::CUPTI_ACTIVITY_MEMCPY_KIND_HTOH,
        (Pageable | Pinned, Array) => Direction::CUPTI_ACTIVITY_MEMCPY_KIND_HTOA,
        (Pageable | Pinned, _) => Direction::CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
        (Array, Pageable | Pinned) => Direction::CUPTI_ACTIVITY_MEMCPY_KIND_ATOH,
        (Array, Array) => Direction::CUPTI_ACTIVITY_MEMCPY_KIND_ATOA,
        (Array, _) => Direction::CUPTI_ACTIVITY_MEMCPY_KIND_ATOD,
        (_, Pageable | Pinned) => Direction::CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
        (_, Array) => Direction::CUPTI_ACTIVITY_MEMCPY_KIND_DTOA,
        _ => Direction::CUPTI_ACTIVITY_MEMCPY_KIND_DTOD,
    }
}

/// A record with the fields that all kinds of work have.
macro_rules! record {
    ($type:ident of $activity:ident { $($field:ident: $value:expr),* $(,)? }) => {
        $type {
            start: clock::convert($activity.start),
            end: clock::convert($activity.end),
            deviceId: $activity.device,
            contextId: $activity.context as u32,
            streamId: $activity.stream as u32,
            correlationId: $activity.origin.correlation,
            $($field: $value,)*
            ..Default::default()
        }
    };
}

pub fn write_work(activity: &Activity<'_>) {
    match activity.work {
        Work::Kernel(kernel) => buffers::write(of_kernel(activity, kernel)),
        Work::Copy {
            bytes,
            from,
            to,
            is_between_devices,
        } => buffers::write(record!(CUpti_ActivityMemcpy6 of activity {
            kind: Kind::CUPTI_ACTIVITY_KIND_MEMCPY,
            copyKind: direction(from, to, is_between_devices).0 as u8,
            srcKind: memory(from) as u8,
            dstKind: memory(to) as u8,
            bytes: bytes,
            copyCount: 1,
        })),
        Work::Fill { bytes, value, to } => {
            buffers::write(record!(CUpti_ActivityMemset4 of activity {
                kind: Kind::CUPTI_ACTIVITY_KIND_MEMSET,
                memoryKind: memory(to) as u16,
                bytes: bytes,
                value: value,
            }))
        }
    }
}

fn of_kernel(activity: &Activity<'_>, kernel: Kernel) -> CUpti_ActivityKernel11 {
    static GRIDS: AtomicI64 = AtomicI64::new(1);
    let [grid, block] = [kernel.grid, kernel.block].map(|it| it.map(u32::cast_signed));
    let launch = match kernel.is_cooperative {
        true => LaunchType::CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_SINGLE_DEVICE,
        false => LaunchType::CUPTI_ACTIVITY_LAUNCH_TYPE_REGULAR,
    };
    record!(CUpti_ActivityKernel11 of activity {
        kind: Kind(KERNEL_KIND.load(Relaxed)),
        name: lasting(activity.name.get()).as_ptr(),
        gridId: GRIDS.fetch_add(1, Relaxed),
        gridX: grid[0],
        gridY: grid[1],
        gridZ: grid[2],
        blockX: block[0],
        blockY: block[1],
        blockZ: block[2],
        staticSharedMemory: kernel.static_shared_bytes.cast_signed(),
        dynamicSharedMemory: kernel.dynamic_shared_bytes.cast_signed(),
        localMemoryPerThread: kernel.local_bytes,
        // Occupancy calculators refuse more.
        registersPerThread: kernel.registers.min(255) as u16,
        launchType: launch.0 as u8,
    })
}

fn bytes_of(kind: Kind) -> Result<usize> {
    Ok(match kind {
        Kind::CUPTI_ACTIVITY_KIND_KERNEL | Kind::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL => {
            size_of::<CUpti_ActivityKernel11>()
        }
        Kind::CUPTI_ACTIVITY_KIND_MEMCPY => size_of::<CUpti_ActivityMemcpy6>(),
        Kind::CUPTI_ACTIVITY_KIND_MEMSET => size_of::<CUpti_ActivityMemset4>(),
        Kind::CUPTI_ACTIVITY_KIND_DRIVER => size_of::<CUpti_ActivityAPI>(),
        Kind::CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION => {
            size_of::<CUpti_ActivityExternalCorrelation>()
        }
        _ => return Err(Error::INVALID_KIND),
    })
}

pub fn next(buffer: List<u8>, valid_bytes: usize, record: Out<*mut CUpti_Activity>) -> Result {
    status::require(!buffer.is_null())?;
    let end_of = |offset: usize| match offset.saturating_add(size_of::<Kind>()) <= valid_bytes {
        true => Ok(offset + bytes_of(buffer.item(offset).cast().get()?)?),
        false => Err(Error::MAX_LIMIT_REACHED),
    };
    let (start, last) = (buffer.as_ptr(), record.get()?);
    let offset = match last.is_null() {
        true => 0,
        false => end_of(last.addr().wrapping_sub(start.addr()))?,
    };
    if end_of(offset)? > valid_bytes {
        return Err(Error::MAX_LIMIT_REACHED);
    }
    record.set(start.wrapping_add(offset).cast_mut().cast())
}

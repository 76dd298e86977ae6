//! Records the device's work with its times, and the kernels' compiles, if the driver is ours.

use crate::exports::real;
use crate::{spans, tracer};
use cuda_private::activity::{Activity, ID, Notice, Storage, Table, Wishes, Work};
use cuda_types::CUuuid;
use ptx_names::demangled;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};
use trace_folder::{SpanKind, WorkKind};

static TABLE: OnceLock<Option<&Table>> = OnceLock::new();
/// The driver's time, and the system's at that moment.
static EPOCH: OnceLock<(u64, SystemTime)> = OnceLock::new();

pub fn start() {
    TABLE.get_or_init(|| {
        let (mut table, mut seat) = (std::ptr::null(), 0);
        let id = CUuuid {
            bytes: ID.map(|byte| byte as _),
        };
        // SAFETY: the call writes one pointer, and the table with this id has this type.
        let table = unsafe {
            real::cuGetExportTable(&mut table, &id).ok()?;
            table.cast::<Table>().as_ref()?
        };
        (table.attach)(hear, &mut seat).ok()?;
        EPOCH.get_or_init(|| ((table.now)(), SystemTime::now()));
        let wishes = Wishes {
            kernels: true,
            copies: true,
            fills: true,
            compiles: true,
            ..Wishes::default()
        };
        (table.wish)(seat, wishes);
        Some(table)
    });
}

/// The program may end right after a call that waits, so the work before that must be written by then.
pub fn catch_up_after(function: &str) {
    let waits = [
        "Synchronize",
        "Query",
        "Memcpy",
        "Free",
        "Destroy",
        "Reset",
        "Release",
    ];
    if let Some(Some(table)) = TABLE.get()
        && waits.iter().any(|word| function.contains(word))
    {
        (table.collect)();
    }
}

extern "C" fn hear(notice: &Notice<'_>) {
    let _ = std::panic::catch_unwind(|| match *notice {
        Notice::Ended(activity) => _ = write(activity),
        Notice::Compiled(kernel, nanoseconds) => {
            let start = SystemTime::now() - Duration::from_nanos(nanoseconds);
            let name = format!("compile {}", demangled(kernel.get()));
            spans::end(SpanKind::Compile, &name, start);
        }
        _ => {}
    });
}

fn place(storage: Storage) -> &'static str {
    match storage {
        Storage::Pageable => "pageable memory",
        Storage::Pinned => "pinned memory",
        Storage::Device => "device memory",
        Storage::Managed => "managed memory",
        Storage::Array => "an array",
    }
}

fn write(activity: &Activity<'_>) -> Option<()> {
    let &(first, epoch) = EPOCH.get()?;
    let time = |time: u64| epoch + Duration::from_nanos(time.saturating_sub(first));
    let (kind, name, details) = match activity.work {
        Work::Kernel(it) => {
            let symbol = activity.name.get();
            let shared = it.static_shared_bytes + it.dynamic_shared_bytes;
            let details = format!(
                "grid {:?}, block {:?}, {shared} bytes shared, symbol {symbol}",
                it.grid, it.block
            );
            (WorkKind::Kernel, demangled(symbol), details)
        }
        Work::Copy {
            bytes, from, to, ..
        } => {
            let name = format!("copy from {} to {}", place(from), place(to));
            (WorkKind::Copy, name, format!("{bytes} bytes"))
        }
        Work::Fill { bytes, to, .. } => (
            WorkKind::Fill,
            format!("fill of {}", place(to)),
            format!("{bytes} bytes"),
        ),
    };
    let origin = activity.origin;
    tracer::write(|writer| {
        writer.record_work(&trace_folder::Work {
            kind,
            name: &name,
            details: &details,
            device: activity.device,
            stream: activity.stream,
            start: time(activity.start),
            duration: Duration::from_nanos(activity.end - activity.start),
            call: (origin.thread != 0).then(|| (origin.thread.into(), time(origin.time))),
        })
    })
}

//! Describes work to those who [observe](crate::activity) it.

use crate::Result;
use crate::line::Watch;
use crate::memory::map::Found;
use crate::module::{Launch, Loaded};
use crate::operation::{Copy, Endpoint, LibraryWork, Storage as Named};
use crate::stream::Stream;
use backend_api::{Fill, MemoryKind};
use cuda_private::activity::{Kernel, Storage, Work};

fn storage(found: &Found) -> Storage {
    match found.kind {
        MemoryKind::Device => Storage::Device,
        MemoryKind::Pinned => Storage::Pinned,
        MemoryKind::Managed => Storage::Managed,
    }
}

impl Launch {
    #[inline(always)]
    pub(super) fn watch(&self, code: &Loaded, stream: &Stream) -> Result<Watch> {
        stream.watch(|| {
            let kernel = Kernel {
                grid: self.geometry.grid,
                block: self.geometry.block,
                static_shared_bytes: code.info.static_shared_bytes,
                dynamic_shared_bytes: self.geometry.dynamic_shared,
                local_bytes: code.resources.local_bytes,
                registers: code.resources.registers,
                is_cooperative: self.cooperative,
            };
            let name = self.function.name().to_string_lossy();
            (name.into_owned(), Work::Kernel(kernel))
        })
    }
}

impl LibraryWork {
    pub(super) fn watch(&self, stream: &Stream) -> Result<Watch> {
        stream.watch(|| {
            let kernel = Kernel {
                grid: [self.work.parts, 1, 1],
                block: [1; 3],
                ..Kernel::default()
            };
            (self.name.get().to_owned(), Work::Kernel(kernel))
        })
    }
}

impl Copy {
    pub(super) fn watch(&self, [from, to]: &[Option<Found>; 2], stream: &Stream) -> Result<Watch> {
        let storage_of = |side: &Endpoint, found: &Option<Found>| match side.storage {
            Named::Array(_) => Storage::Array,
            _ => found.as_ref().map_or(Storage::Pageable, storage),
        };
        let device = |side: &Option<Found>| {
            let on_device = side.as_ref().filter(|it| it.kind == MemoryKind::Device);
            on_device.map(|it| it.device.ordinal)
        };
        stream.watch(|| {
            let work = Work::Copy {
                bytes: self.extent.iter().product(),
                from: storage_of(&self.from, from),
                to: storage_of(&self.to, to),
                is_between_devices: device(from).zip(device(to)).is_some_and(|(a, b)| a != b),
            };
            ("copy".to_owned(), work)
        })
    }
}

pub(super) fn of_fill(fill: &Fill, found: &Found, stream: &Stream) -> Result<Watch> {
    stream.watch(|| {
        let work = Work::Fill {
            bytes: u64::from(fill.element_bytes) * fill.width * fill.rows,
            value: fill.value,
            to: storage(found),
        };
        ("fill".to_owned(), work)
    })
}

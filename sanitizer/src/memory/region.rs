use super::written::{Poison, Written};
use crate::callers::Callers;
use crate::finding::Memory;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The driver's own, such as a texture's descriptor.
    Driver,
    Device,
    Managed,
    Pinned,
    /// Of a graph's allocation node.
    Graph,
    /// From `malloc` in a kernel.
    Heap,
    Registered,
    /// One mapping of virtual memory.
    Mapped,
    /// Another process's, or a graphics API's.
    Foreign,
    Variable(String),
}

impl Kind {
    /// Whether the program has to free it.
    pub(super) fn is_allocation(&self) -> bool {
        matches!(
            self,
            Self::Device | Self::Managed | Self::Pinned | Self::Heap
        )
    }

    /// The host or another process may write the others at any time.
    pub(super) fn starts_unwritten(&self) -> bool {
        matches!(self, Self::Device | Self::Graph | Self::Heap)
    }

    fn noun(&self) -> &'static str {
        match self {
            Self::Driver => "buffer of the driver",
            Self::Device => "device allocation",
            Self::Managed => "managed allocation",
            Self::Pinned => "pinned allocation",
            Self::Graph => "graph allocation",
            Self::Heap => "device heap allocation",
            Self::Registered => "registered host range",
            Self::Mapped => "mapping",
            Self::Foreign => "imported allocation",
            Self::Variable(_) => "variable",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Permission {
    None,
    Read,
    ReadWrite,
}

pub struct Region {
    pub id: u64,
    pub range: Range<u64>,
    pub kind: Kind,
    /// Whether it has red zones, so that a pointer into it is meant for it alone.
    pub stands_alone: bool,
    pub allocated: Callers,
    pub freed: Option<Callers>,
    /// `None` if all of it counts as written.
    pub written: Option<Written>,
    pub poison: Option<Arc<Poison>>,
    permission: AtomicU8,
    /// It has left the map, so those who have kept it must look again.
    is_retired: AtomicBool,
}

impl Region {
    pub(super) fn new(range: Range<u64>, kind: Kind) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let permission = match kind {
            Kind::Mapped => Permission::None,
            _ => Permission::ReadWrite,
        };
        Self {
            id: COUNT.fetch_add(1, Relaxed),
            range,
            stands_alone: matches!(kind, Kind::Variable(_) | Kind::Heap | Kind::Graph),
            kind,
            allocated: Callers::Unknown,
            freed: None,
            written: None,
            poison: None,
            permission: AtomicU8::new(permission as u8),
            is_retired: false.into(),
        }
    }

    pub(super) fn as_freed(&self, callers: &Callers) -> Self {
        let freed = Self {
            stands_alone: self.stands_alone,
            allocated: self.allocated.clone(),
            freed: Some(self.freed.as_ref().unwrap_or(callers).clone()),
            ..Self::new(self.range.clone(), self.kind.clone())
        };
        freed.permit(Permission::None);
        freed
    }

    pub(super) fn retire(&self) {
        self.is_retired.store(true, Relaxed);
    }

    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Relaxed)
    }

    pub(super) fn permit(&self, permission: Permission) {
        self.permission.store(permission as u8, Relaxed);
    }

    pub fn allows(&self, wanted: Permission) -> bool {
        self.freed.is_none() && self.permission.load(Relaxed) >= wanted as u8
    }

    pub fn bytes(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Its record of writes, unless every byte has had one.
    pub fn partly_written(&self) -> Option<&Written> {
        self.written.as_ref().filter(|it| !it.is_complete())
    }

    pub fn describe(&self, access: Option<u64>) -> Memory {
        Memory {
            kind: self.kind.noun().into(),
            name: match &self.kind {
                Kind::Variable(name) => Some(name.clone()),
                _ => None,
            },
            address: Some(self.range.start),
            bytes: self.bytes(),
            offset: access.map(|it| it.wrapping_sub(self.range.start) as i64),
            allocated: self.allocated.frames(),
            freed: self.freed.as_ref().map_or_else(Vec::new, Callers::frames),
        }
    }
}

//! Puts a block's findings into words, once for each place in the source, and counts the repeats.

use super::Launch;
use crate::callers::Callers;
use crate::finding::{Finding, Frame, Kind, Line, Memory, Side};
use crate::journal::{self, Entry};
use ptx_abi::checks::{Access, Action, Event, SharedArray, Site, Strength, WarpOperation};
use rustc_hash::FxHashMap;

/// With the source of each side, and whether it writes.
pub type Key = (Kind, [(u32, bool); 2]);

/// A thread at a site.
#[derive(Clone, Copy)]
pub struct Party {
    pub site: u32,
    pub block: u32,
    pub thread: u32,
}

pub struct Reporter<'a> {
    launch: &'a Launch,
    /// The number of each finding, and its repeats that the journal lacks.
    counts: FxHashMap<Key, (usize, u64)>,
}

impl<'a> Reporter<'a> {
    pub fn new(launch: &'a Launch) -> Self {
        let counts = FxHashMap::default();
        Self { launch, counts }
    }

    pub fn site(&self, site: u32) -> Site {
        self.launch.kernel.plan.sites[site as usize]
    }

    /// `describe` gives the message and the memory.
    #[cold]
    pub fn report(
        &mut self,
        kind: Kind,
        own: Party,
        other: Option<Party>,
        describe: impl FnOnce() -> (String, Option<Memory>),
    ) {
        let mut places = [own, other.unwrap_or(own)].map(|party| {
            let Site { event, source } = self.site(party.site);
            (
                source,
                matches!(event, Event::Access(it) if it.action != Action::Read),
            )
        });
        places.sort_unstable();
        if let Some((_, repeats)) = self.counts.get_mut(&(kind, places)) {
            return *repeats += 1;
        }
        let (kernel, mut repeats) = (&self.launch.kernel, 1);
        let number = *kernel
            .found
            .lock()
            .entry((kind, places))
            .or_insert_with(|| {
                let (message, memory) = describe();
                repeats = 0;
                journal::add(Finding {
                    kind,
                    message,
                    kernel: Some(kernel.info.symbol.clone()),
                    sides: [own]
                        .into_iter()
                        .chain(other)
                        .map(|it| self.side(it))
                        .collect(),
                    memory,
                })
            });
        self.counts.insert((kind, places), (number, repeats));
    }

    fn lines(&self, site: u32) -> Vec<Line> {
        let plan = &self.launch.kernel.plan;
        let lines = plan.sources[self.site(site).source as usize].lines.iter();
        let line = |&(file, line): &(u32, u32)| Line {
            file: plan.files[file as usize].clone(),
            line,
        };
        lines.map(line).collect()
    }

    fn side(&self, party: Party) -> Side {
        let (Site { event, source }, geometry) = (self.site(party.site), self.launch.geometry);
        let place = |index: u32, [x, y, _]: [u32; 3]| [index % x, index / x % y, index / x / y];
        let block = place(party.block, geometry.grid);
        Side {
            action: action(event),
            thread: place(party.thread, geometry.block),
            block: std::array::from_fn(|axis| block[axis] + self.launch.first_block[axis]),
            source: self.lines(party.site),
            ptx_line: self.launch.kernel.plan.sources[source as usize].ptx_line,
        }
    }

    /// The site as the place where a block of the heap is made or freed.
    pub fn callers(&self, site: u32) -> Callers {
        let frame = |source| Frame {
            function: Some(self.launch.kernel.info.symbol.clone()),
            source,
            ..Frame::default()
        };
        Callers::Kernel([frame(self.lines(site).pop())].into())
    }
}

impl Drop for Reporter<'_> {
    fn drop(&mut self) {
        for &(finding, times) in self.counts.values().filter(|it| it.1 > 0) {
            journal::write(&Entry::Repeated { finding, times });
        }
    }
}

impl Launch {
    pub(super) fn array_bytes(&self, array: &SharedArray) -> u32 {
        match array.bytes {
            0 => self.geometry.shared_bytes.saturating_sub(array.offset),
            bytes => bytes,
        }
    }

    /// The last shared array that starts at or before the address.
    pub(super) fn array_at(&self, address: u32) -> Option<&SharedArray> {
        let earlier = self
            .kernel
            .plan
            .shared
            .iter()
            .filter(|it| it.offset <= address);
        earlier.max_by_key(|it| it.offset)
    }

    pub(super) fn describe_array(&self, array: Option<&SharedArray>, address: u32) -> Memory {
        let start = array.map_or(0, |it| it.offset);
        Memory {
            kind: match array {
                Some(array) if array.bytes == 0 => "dynamic shared array",
                Some(_) => "shared array",
                None => "block's shared memory",
            }
            .into(),
            name: array.map(|it| it.name.clone()).filter(|it| !it.is_empty()),
            bytes: array
                .map_or(self.geometry.shared_bytes, |it| self.array_bytes(it))
                .into(),
            offset: Some((address.wrapping_sub(start) as i32).into()),
            ..Memory::default()
        }
    }
}

pub fn verb(access: Access) -> &'static str {
    match access.action {
        Action::Read => "read",
        Action::Write => "write",
        Action::Exchange | Action::Update => "atomic",
    }
}

pub fn action(event: Event) -> String {
    match event {
        Event::Access(access) => {
            let bytes = access.bytes >> u8::from(access.is_widened);
            let how = match access.action {
                _ if access.is_async => "asynchronous ",
                Action::Read | Action::Write if access.strength != Strength::Plain => "volatile ",
                _ => "",
            };
            let plural = if bytes == 1 { "" } else { "s" };
            return format!("{how}{} of {bytes} byte{plural}", verb(access));
        }
        Event::Join(WarpOperation::Sync) => "__syncwarp",
        Event::Join(WarpOperation::Matrix) => "matrix operation",
        Event::Join(WarpOperation::Vote) => "warp vote",
        Event::Join(WarpOperation::Shuffle) => "warp shuffle",
        Event::Join(WarpOperation::Match) => "warp match",
        Event::Join(WarpOperation::Reduce) => "warp reduction",
        Event::Arrive { .. } | Event::ArriveNamed => "barrier",
        Event::Free => "free",
        _ => "later code",
    }
    .into()
}

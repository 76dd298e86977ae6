//! Runs a grid of work-groups on the host's cores.
//!
//! Few work-groups are resident at first, which suits the host's caches. Whenever all of them have had
//! a turn and none has ended, they may be waiting for others, so twice as many are let in.

use crate::code::View;
use crate::descriptor::UserValue;
use crate::group::{Barrier, Group, Progress, Shared};
use crate::wave::{VGPRS, Wave, sgpr};
use crate::{Access, Code, Descriptor, Family, Fault, FaultAt, PageTable, Rights};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// More threads than the simulated GPU says it holds, so that whatever fits there makes progress.
const MAX_RESIDENT_THREADS: usize = 1 << 16;
/// A dispatch that takes longer than this is worth more host threads.
const HELP_AFTER: Duration = Duration::from_micros(300);
const LDS_GRANULE: usize = 512;
const MAX_SPARE_WAVES: usize = 256;

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
static SPARE_WAVES: Mutex<Vec<Wave>> = Mutex::new(Vec::new());

/// What a dispatch executed, counted once for each wave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub instructions: u64,
    /// Those of them that access memory through a generic address.
    pub flat: u64,
}

pub struct Dispatch<'a> {
    pub code: &'a Code,
    pub descriptor: Descriptor,
    pub descriptor_address: u64,
    /// In threads. Neither has a zero, and a work-group has at most 1024.
    pub grid: [u32; 3],
    pub group: [u32; 3],
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    /// The addresses that a kernel may ask for.
    pub arguments: u64,
    pub packet: u64,
    pub queue: u64,
    pub id: u64,
    pub pages: &'static PageTable,
    pub gpu: usize,
    pub compute_units: u32,
    /// Ends the dispatch early once it is set.
    pub cancelled: &'a AtomicBool,
}

#[derive(Default)]
struct Schedule {
    started: u64,
    suspended: VecDeque<Group>,
    resident: usize,
    allowed: usize,
    /// Turns since a work-group last ended or more were let in.
    stalled: usize,
    counts: Counts,
    fault: Option<FaultAt>,
}

struct Run<'a> {
    dispatch: &'a Dispatch<'a>,
    code: View<'a>,
    user_sgprs: Vec<u32>,
    groups: [u32; 3],
    schedule: Mutex<Schedule>,
}

impl Dispatch<'_> {
    pub fn run(&self) -> Result<Counts, FaultAt> {
        let code = self.code.view(self.descriptor.lanes());
        let user_sgprs = self.user_sgprs();
        let run = Run {
            dispatch: self,
            code,
            user_sgprs: user_sgprs.map_err(|fault| code.locate(fault, self.entry()))?,
            groups: std::array::from_fn(|axis| self.grid[axis].div_ceil(self.group[axis])),
            schedule: Mutex::new(Schedule {
                allowed: *CORES,
                ..Schedule::default()
            }),
        };
        let start = Instant::now();
        if run.work(|| start.elapsed() < HELP_AFTER) {
            std::thread::scope(|scope| {
                for _ in 1..run.total().min(*CORES as u64) {
                    // Without this helper the dispatch only takes longer.
                    let _ = std::thread::Builder::new().spawn_scoped(scope, || run.work(|| true));
                }
                run.work(|| true);
            });
        }
        let schedule = run.schedule.into_inner();
        schedule.fault.map_or(Ok(schedule.counts), Err)
    }

    fn entry(&self) -> u64 {
        // Firmware that preloads arguments skips the code that would load them.
        let preloads = !self.descriptor.preloaded_arguments().is_empty();
        let offset = self.descriptor.entry_offset();
        self.descriptor_address
            .wrapping_add(offset)
            .wrapping_add(256 * u64::from(preloads))
    }

    fn user_sgprs(&self) -> Result<Vec<u32>, Fault> {
        let mut words = Vec::new();
        for value in self.descriptor.user_values() {
            let pair = match value {
                UserValue::Packet => self.packet,
                UserValue::Queue => self.queue,
                UserValue::Arguments => self.arguments,
                UserValue::DispatchId => self.id,
                UserValue::ScratchSize => {
                    words.push(self.scratch_bytes);
                    continue;
                }
                UserValue::ScratchBuffer | UserValue::FlatScratch => {
                    return Err(Fault::Unsupported("scratch that the kernel sets up".into()));
                }
            };
            words.extend([pair as u32, (pair >> 32) as u32]);
        }
        let _pages = self.pages.enter();
        for word in self.descriptor.preloaded_arguments() {
            let (address, access) = ((self.arguments & !3) + 4 * u64::from(word), Access::Read);
            if !self
                .pages
                .rights(address)
                .include(Rights::to(access, self.gpu))
            {
                return Err(Fault::Page { address, access });
            }
            // SAFETY: the address is aligned, and the page table vouches for it.
            words.push(unsafe { (address as *const u32).read_volatile() });
        }
        words.resize(self.descriptor.user_sgprs() as usize, 0);
        Ok(words)
    }
}

impl Run<'_> {
    fn total(&self) -> u64 {
        self.groups
            .iter()
            .fold(1, |total, &count| total.saturating_mul(count.into()))
    }

    /// Gives work-groups turns while `go_on` says so. Returns whether any may be left.
    fn work(&self, go_on: impl Fn() -> bool) -> bool {
        let mut spare = Vec::new();
        let mut unfinished = true;
        while unfinished && go_on() {
            unfinished = self.step(&mut spare).is_some();
        }
        let mut pool = SPARE_WAVES.lock();
        spare.truncate(MAX_SPARE_WAVES - pool.len());
        pool.append(&mut spare);
        unfinished
    }

    fn step(&self, spare: &mut Vec<Wave>) -> Option<()> {
        let mut group = self.next(spare)?;
        let progress = group.run(self.code);
        let mut schedule = self.schedule.lock();
        match progress {
            Err(fault) => _ = schedule.fault.get_or_insert(fault),
            Ok(Progress::Ended) => {
                schedule.resident -= 1;
                schedule.stalled = 0;
                schedule.counts.instructions += group.shared.counts.instructions;
                schedule.counts.flat += group.shared.counts.flat;
                spare.append(&mut group.waves);
            }
            Ok(progress) => {
                let threads = group.waves.len() * group.waves[0].lanes();
                schedule.suspended.push_back(group);
                schedule.stalled += 1;
                if schedule.stalled > 2 * schedule.resident {
                    let most = (MAX_RESIDENT_THREADS / threads).max(*CORES);
                    schedule.allowed = (2 * schedule.allowed).min(most);
                    schedule.stalled = 0;
                    drop(schedule);
                    if matches!(progress, Progress::Asleep) {
                        std::thread::yield_now();
                    }
                }
            }
        }
        Some(())
    }

    fn next(&self, spare: &mut Vec<Wave>) -> Option<Group> {
        let mut schedule = self.schedule.lock();
        if schedule.fault.is_some() || self.dispatch.cancelled.load(Relaxed) {
            return None;
        }
        if schedule.started == self.total() || schedule.resident >= schedule.allowed {
            return schedule.suspended.pop_front();
        }
        let index = schedule.started;
        schedule.started += 1;
        schedule.resident += 1;
        drop(schedule);
        Some(self.start_group(index, spare))
    }

    fn start_group(&self, index: u64, spare: &mut Vec<Wave>) -> Group {
        let dispatch = self.dispatch;
        let [columns, rows, _] = self.groups.map(u64::from);
        let id = [
            index % columns,
            index / columns % rows,
            index / columns / rows,
        ]
        .map(|i| i as u32);
        // The last work-group along an axis may be partial.
        let size: [u32; 3] = std::array::from_fn(|axis| {
            dispatch.group[axis].min(dispatch.grid[axis] - id[axis] * dispatch.group[axis])
        });
        let count = size
            .iter()
            .product::<u32>()
            .div_ceil(dispatch.descriptor.lanes());
        let start = |index| {
            let mut wave = spare
                .pop()
                .or_else(|| SPARE_WAVES.lock().pop())
                .unwrap_or_default();
            let scratch = dispatch.scratch_bytes.next_multiple_of(16) as usize;
            wave.reset(dispatch.descriptor.lanes(), scratch);
            wave.index = index;
            self.set_scalars(&mut wave, id, count);
            self.set_threads(&mut wave, size);
            wave
        };
        Group {
            waves: (0..count).map(start).collect(),
            shared: Shared {
                lds: vec![0; (dispatch.lds_bytes as usize).next_multiple_of(LDS_GRANULE)],
                barrier: Barrier::new(count),
                pages: dispatch.pages,
                gpu: dispatch.gpu,
                compute_unit: (index % u64::from(dispatch.compute_units)) as u32,
                counts: Counts::default(),
            },
        }
    }

    fn set_scalars(&self, wave: &mut Wave, id: [u32; 3], waves: u32) {
        let descriptor = &self.dispatch.descriptor;
        let family = self.dispatch.code.target().family;
        wave.pc = self.dispatch.entry();
        wave.barrier_round = u32::MAX;
        wave.set_mode(u32::MAX, descriptor.mode(family));
        let wanted = |axis| descriptor.wants_group_id(axis).then_some(id[axis]);
        let first = u32::from(wave.index == 0) << 31;
        let info = descriptor
            .wants_group_info()
            .then_some(first | wave.index << 20 | waves);
        let system = (0..3).filter_map(wanted).chain(info);
        for (index, word) in self.user_sgprs.iter().copied().chain(system).enumerate() {
            wave.sgprs[index] = word;
        }
        if family == Family::Rdna4 {
            wave.set(
                sgpr::TTMP + 7,
                wanted(2).unwrap_or(0) << 16 | id[1] & 0xffff,
            );
            wave.set(sgpr::TTMP + 8, wave.index << 25);
            wave.set(sgpr::TTMP + 9, id[0]);
        }
    }

    /// Enables the lanes that have threads, and packs their coordinates into `v0`.
    fn set_threads(&self, wave: &mut Wave, [width, height, depth]: [u32; 3]) {
        let first = wave.index * wave.lanes() as u32;
        let threads = (width * height * depth - first).min(wave.lanes() as u32);
        wave.set_pair(sgpr::EXEC, u64::MAX >> (64 - threads));
        let wanted = (1 << (10 * self.dispatch.descriptor.thread_axes().min(3))) - 1;
        let (mut x, mut y, mut z) = (
            first % width,
            first / width % height,
            first / width / height,
        );
        for lane in 0..threads as usize {
            wave.set_lane(VGPRS, lane, (x | y << 10 | z << 20) & wanted);
            x += 1;
            if x == width {
                (x, y) = (0, y + 1);
            }
            if y == height {
                (y, z) = (0, z + 1);
            }
        }
    }
}

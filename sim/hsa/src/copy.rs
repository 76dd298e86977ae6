//! Copy engines. Each is a thread that does its jobs in order, which HIP relies on.

use crate::agent::{Agent, COPY_ENGINES};
use crate::ffi::{Array, Out};
use crate::report;
use crate::signal::Signal;
use crate::status::{Error, Status, require};
use crate::system::{PAGES, spawn};
use parking_lot::Mutex;
use sim_amdgpu::{Access, Rights, clock};
use std::collections::{BTreeMap, btree_map::Entry};
use std::sync::mpsc::{Sender, channel};

/// The bytes that are copied between two chances for memory to be freed.
const CHUNK: u64 = 1 << 20;

/// One side of a copy.
#[derive(Clone, Copy, Default)]
struct Side {
    address: u64,
    pitch: u64,
    slice: u64,
    /// The GPU whose rights apply. Without one, the host copies.
    gpu: Option<usize>,
}

struct Job {
    target: Side,
    source: Side,
    /// Bytes, rows and slices.
    extent: [u64; 3],
    after: Vec<Signal>,
    done: Signal,
}

/// The node that owns an engine, and its number there.
type Engine = (usize, u32);

static ENGINES: Mutex<BTreeMap<Engine, Sender<Job>>> = Mutex::new(BTreeMap::new());

impl Side {
    fn linear(address: u64, own: Agent, other: Agent) -> Result<Self, Error> {
        require(address != 0, Error::INVALID_ARGUMENT)?;
        let gpu = own.gpu()?.or(other.gpu()?);
        Ok(Self {
            address,
            gpu,
            ..Self::default()
        })
    }

    fn check(self, address: u64, size: u64, access: Access) -> Result<(), (usize, u64, Access)> {
        let Some(gpu) = self.gpu else { return Ok(()) };
        let denied = PAGES.first_denied(
            address..address.saturating_add(size),
            Rights::to(access, gpu),
        );
        denied.map_or(Ok(()), |address| Err((gpu, address, access)))
    }
}

impl Job {
    fn submit(self, engine: Engine) -> Status {
        let mut engines = ENGINES.lock();
        let sender = match engines.entry(engine) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let (sender, jobs) = channel();
                spawn("sim copies", move || _ = jobs.iter().try_for_each(Job::run))?;
                entry.insert(sender)
            }
        };
        sender.send(self).map_err(|_| Error::OTHER)
    }

    /// A fault stops the engine.
    fn run(self) -> Option<()> {
        self.after
            .iter()
            .for_each(|signal| signal.wait_until(|value| value == 0));
        if report::is_halted() {
            return None;
        }
        let start = clock::nanoseconds();
        if let Err((gpu, address, access)) = self.copy() {
            report::note(format_args!("a copy reached {address:#x}"));
            report::page_fault(gpu, address, access);
            return None;
        }
        self.done.complete(start);
        Some(())
    }

    fn copy(&self) -> Result<(), (usize, u64, Access)> {
        let [width, rows, slices] = self.extent;
        for (z, y) in (0..slices).flat_map(|z| (0..rows).map(move |y| (z, y))) {
            for x in (0..width).step_by(CHUNK as usize) {
                let at = |side: Side| side.address + z * side.slice + y * side.pitch + x;
                let (to, from, size) = (at(self.target), at(self.source), CHUNK.min(width - x));
                let _pages = PAGES.enter();
                self.source.check(from, size, Access::Read)?;
                self.target.check(to, size, Access::Write)?;
                // SAFETY: the page table vouches for a GPU's side, and the caller for the host's.
                unsafe { std::ptr::copy(from as *const u8, to as *mut u8, size as usize) };
            }
        }
        Ok(())
    }
}

/// Completes a signal once others have.
pub fn signal_after(after: &[Signal], done: Signal) -> Status {
    let (side, after) = (Side::default(), after.to_vec());
    Job {
        target: side,
        source: side,
        extent: [0; 3],
        after,
        done,
    }
    .submit((0, 0))
}

/// The source's GPU does a copy if there is one. It has an engine for each direction.
fn default_engine(target: Agent, source: Agent) -> Result<Engine, Error> {
    Ok(match source.node()? {
        0 => (target.node()?, 0),
        node => (node, 1),
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy(
    to: u64,
    to_agent: Agent,
    from: u64,
    from_agent: Agent,
    size: u64,
    count: u32,
    after: Array<Signal>,
    done: Signal,
) -> Status {
    let engine = 1 << default_engine(to_agent, from_agent)?.1;
    hsa_amd_memory_async_copy_on_engine(
        to, to_agent, from, from_agent, size, count, after, done, engine, false,
    )
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy_on_engine(
    to: u64,
    to_agent: Agent,
    from: u64,
    from_agent: Agent,
    size: u64,
    count: u32,
    after: Array<Signal>,
    done: Signal,
    engine_bit: u32,
    _force: bool,
) -> Status {
    // A real engine is chosen for being idle. Here each direction has its own, whichever is asked for.
    require(
        engine_bit.trailing_zeros() < COPY_ENGINES,
        Error::INVALID_ARGUMENT,
    )?;
    let job = Job {
        target: Side::linear(to, to_agent, from_agent)?,
        source: Side::linear(from, from_agent, to_agent)?,
        extent: [size, 1, 1],
        after: after.get(count as usize).to_vec(),
        done,
    };
    job.submit(default_engine(to_agent, from_agent)?)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_copy_engine_status(_: Agent, _: Agent, free: Out<u32>) -> Status {
    free.set((1 << COPY_ENGINES) - 1)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_get_preferred_copy_engine(
    to: Agent,
    from: Agent,
    engines: Out<u32>,
) -> Status {
    engines.set(1 << default_engine(to, from)?.1)
}

/// A base address, a row's pitch and a slice's.
type Pitched = [u64; 3];

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_async_copy_rect(
    to: &Pitched,
    to_offset: &[u32; 3],
    from: &Pitched,
    from_offset: &[u32; 3],
    extent: &[u32; 3],
    agent: Agent,
    direction: u32,
    count: u32,
    after: Array<Signal>,
    done: Signal,
) -> Status {
    const HOST_TO_DEVICE: u32 = 1;
    let gpu = agent.gpu()?.ok_or(Error::INVALID_AGENT)?;
    let side = |&[base, pitch, slice]: &Pitched, offset: &[u32; 3]| {
        // The hardware's engines move whole words.
        require(
            (base | pitch | slice).is_multiple_of(4),
            Error::INVALID_ARGUMENT,
        )?;
        let [x, y, z] = offset.map(u64::from);
        let address = base + z * slice + y * pitch + x;
        Ok::<_, Error>(Side {
            address,
            pitch,
            slice,
            gpu: Some(gpu),
        })
    };
    let job = Job {
        target: side(to, to_offset)?,
        source: side(from, from_offset)?,
        extent: extent.map(u64::from),
        after: after.get(count as usize).to_vec(),
        done,
    };
    job.submit((gpu + 1, (direction != HOST_TO_DEVICE).into()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_memory_copy(to: *mut u8, from: *const u8, size: usize) -> Status {
    require(!to.is_null() && !from.is_null(), Error::INVALID_ARGUMENT)?;
    // SAFETY: the caller vouches for both, and device memory is host memory here.
    unsafe { std::ptr::copy(from, to, size) };
    Ok(())
}

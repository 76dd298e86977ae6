//! Queues. Each has a thread that executes its packets one after another.

use crate::agent::{Agent, COMPUTE_UNITS, QUEUE_SIZES};
use crate::ffi::{Data, Out};
use crate::memory::Mapping;
use crate::packet::{self, Failure, Packet};
use crate::report;
use crate::signal::{Signal, hsa_signal_destroy, orders};
use crate::status::{Error, Status, require};
use crate::system::spawn;
use parking_lot::Mutex;
use sim_amdgpu::{PAGE_BYTES, PRIVATE_APERTURE, Rights, SHARED_APERTURE};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Duration;

type ErrorCallback = Option<extern "C" fn(Status, u64, Data)>;

/// The start of `amd_queue_t`. The rest of its page is zero.
#[repr(C)]
pub struct Header {
    kind: u32,
    features: u32,
    ring: u64,
    doorbell: Signal,
    size: u32,
    _reserved: u32,
    id: u64,
    _capabilities: [u32; 4],
    write_index: AtomicU64,
    aperture_highs: [u32; 2],
    last_compute_unit: u32,
    _unused: [u32; 13],
    read_index: AtomicU64,
}

pub struct Queue {
    /// A page for the header, and then the ring.
    memory: Mapping,
    pub gpu: usize,
    pub cancelled: AtomicBool,
}

type Running = (Arc<Queue>, JoinHandle<()>);
static QUEUES: Mutex<BTreeMap<u64, Running>> = Mutex::new(BTreeMap::new());

impl Queue {
    fn new(gpu: usize, size: u32, kind: u32) -> Result<Self, Error> {
        const KERNEL_DISPATCH: u32 = 1;
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let ring_bytes = u64::from(size) * size_of::<Packet>() as u64;
        let memory = Mapping::new(PAGE_BYTES + ring_bytes, Rights::ALL)?;
        let header = Header {
            kind,
            features: KERNEL_DISPATCH,
            ring: memory.start() + PAGE_BYTES,
            doorbell: Signal::new(0)?,
            size,
            _reserved: 0,
            id: NEXT_ID.fetch_add(1, SeqCst),
            _capabilities: [0; _],
            write_index: AtomicU64::new(0),
            aperture_highs: [SHARED_APERTURE, PRIVATE_APERTURE].map(|base| (base >> 32) as u32),
            last_compute_unit: COMPUTE_UNITS - 1,
            _unused: [0; _],
            read_index: AtomicU64::new(0),
        };
        // SAFETY: the memory is new, aligned and large enough.
        unsafe { (memory.start() as *mut Header).write(header) };
        let queue = Self {
            memory,
            gpu,
            cancelled: AtomicBool::new(false),
        };
        queue.ring().iter().for_each(Packet::invalidate);
        Ok(queue)
    }

    pub fn address(&self) -> u64 {
        self.memory.start()
    }

    fn header(&self) -> &Header {
        // SAFETY: `new` wrote it, and only its atomics change.
        unsafe { &*(self.address() as *const Header) }
    }

    fn ring(&self) -> &[Packet] {
        let header = self.header();
        // SAFETY: the mapping has room for that many packets, which are only atomics.
        unsafe { std::slice::from_raw_parts(header.ring as *const Packet, header.size as usize) }
    }

    /// Returns when the queue is destroyed, or fails and takes no more packets.
    fn serve(&self) -> Result<(), Failure> {
        let (header, ring) = (self.header(), self.ring());
        let bell = header.doorbell.state()?.bell();
        for index in 0u64.. {
            let packet = &ring[index as usize % ring.len()];
            let cancelled = || self.cancelled.load(SeqCst);
            bell.wait_until(Duration::MAX, || cancelled() || packet.is_valid());
            if cancelled() || report::is_halted() {
                break;
            }
            let (done, start) = packet::execute(packet, index, self)?;
            packet.invalidate();
            header.read_index.store(index + 1, SeqCst);
            done.complete(start);
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_create(
    agent: Agent,
    size: u32,
    kind: u32,
    on_error: ErrorCallback,
    data: Data,
    _scratch_hint: u32,
    _lds_hint: u32,
    address: Out<u64>,
) -> Status {
    let gpu = agent.gpu()?.ok_or(Error::INVALID_QUEUE_CREATION)?;
    require(
        size.is_power_of_two() && size <= *QUEUE_SIZES.end(),
        Error::INVALID_ARGUMENT,
    )?;
    let queue = Arc::new(Queue::new(gpu, size.max(*QUEUE_SIZES.start()), kind)?);
    let served = queue.clone();
    let thread = spawn("sim queue", move || match (served.serve(), on_error) {
        (Ok(()), _) => {}
        (Err(Failure::Page(address, access)), _) => report::page_fault(gpu, address, access),
        (Err(Failure::Queue(error)), Some(on_error)) => {
            on_error(Err(error), served.address(), data)
        }
        (Err(Failure::Queue(error)), None) => {
            report::stop(format_args!("a queue failed: {:?}", error.text()))
        }
    })?;
    let start = queue.address();
    QUEUES.lock().insert(start, (queue, thread));
    address.set(start)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_destroy(address: u64) -> Status {
    let (queue, thread) = QUEUES.lock().remove(&address).ok_or(Error::INVALID_QUEUE)?;
    let doorbell = queue.header().doorbell;
    queue.cancelled.store(true, SeqCst);
    doorbell.state()?.bell().ring();
    // A queue's error callback may destroy it.
    if thread.thread().id() != std::thread::current().id() {
        thread.join().map_err(|_| Error::OTHER)?;
    }
    hsa_signal_destroy(doorbell)
}

orders!(hsa_queue_load_read_index_relaxed | hsa_queue_load_read_index_scacquire = (queue: &Header) -> u64 {
    queue.read_index.load(SeqCst)
});

orders!(hsa_queue_load_write_index_relaxed | hsa_queue_load_write_index_scacquire = (queue: &Header) -> u64 {
    queue.write_index.load(SeqCst)
});

orders!(hsa_queue_store_write_index_relaxed | hsa_queue_store_write_index_screlease = (queue: &Header, index: u64) -> () {
    queue.write_index.store(index, SeqCst);
});

orders!(hsa_queue_add_write_index_relaxed | hsa_queue_add_write_index_screlease = (queue: &Header, count: u64) -> u64 {
    queue.write_index.fetch_add(count, SeqCst)
});

/// For settings that only affect speed, or ask for the times that are always recorded.
fn accept_setting(address: u64) -> Status {
    require(QUEUES.lock().contains_key(&address), Error::INVALID_QUEUE)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_queue_set_priority(queue: u64, _priority: u32) -> Status {
    accept_setting(queue)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_queue_cu_set_mask(queue: u64, _bits: u32, _mask: usize) -> Status {
    accept_setting(queue)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_set_profiler_enabled(queue: u64, _enabled: i32) -> Status {
    accept_setting(queue)
}

//! The limits that no simulated device has.

use super::*;
use backend_api::{
    Abilities, DeviceInfo, KernelResources, Limits, Memory, MemoryKind, MemoryUsage, downcast,
};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// Its kernels poll until the alarm is raised.
#[derive(Clone)]
struct Stuck {
    info: Arc<DeviceInfo>,
    alarm: Arc<Alarm>,
    fills: Arc<AtomicU32>,
    /// How often a queue was made to wait for an event that is behind a kernel.
    blocked: Arc<AtomicU32>,
}

/// A queue or an event.
struct Track {
    device: Stuck,
    is_behind_kernel: AtomicBool,
}

impl Stuck {
    fn track(&self) -> Box<Track> {
        Box::new(Track {
            device: self.clone(),
            is_behind_kernel: false.into(),
        })
    }
}

impl Device for Stuck {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory_usage(&self) -> Result<MemoryUsage> {
        Err(Error::OutOfMemory)
    }

    fn allocate(&self, _: MemoryKind, _: u64) -> Result<Box<dyn Memory>> {
        Err(Error::OutOfMemory)
    }

    fn register(&self, _: u64, _: u64) -> Result<Box<dyn Memory>> {
        Err(Error::OutOfMemory)
    }

    fn create_queue(&self, _: u32, _: &Arc<Alarm>) -> Result<Box<dyn Queue>> {
        Ok(self.track())
    }

    fn create_polling_queue(&self, _: u32) -> Result<Box<dyn Queue>> {
        Ok(self.track())
    }

    fn create_event(&self, _: bool) -> Result<Box<dyn Event>> {
        Ok(self.track())
    }

    fn load(&self, _: &ptx_abi::CompiledKernel) -> Result<Box<dyn Kernel>> {
        Err(Error::OutOfMemory)
    }
}

impl Event for Track {
    fn is_complete(&self) -> Result<bool> {
        Ok(!self.is_behind_kernel.load(SeqCst) || self.device.alarm.is_raised())
    }

    fn synchronize_unless(&self, waiter: &dyn Waiter) -> Result<bool> {
        while !self.is_complete()? && !waiter.gives_up() {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.is_complete()
    }

    fn since(&self, _: &dyn Event) -> Result<Duration> {
        Ok(Duration::ZERO)
    }
}

impl Queue for Track {
    fn launch(&self, _: &dyn Kernel, _: &Launch<'_>) -> Result<()> {
        self.is_behind_kernel.store(true, SeqCst);
        Ok(())
    }

    fn transfer(&self, _: &Transfer) -> Result<()> {
        Ok(())
    }

    fn fill(&self, _: &Fill) -> Result<()> {
        self.device.fills.fetch_add(1, SeqCst);
        Ok(())
    }

    fn record(&self, event: &dyn Event) -> Result<()> {
        let own = self.is_behind_kernel.load(SeqCst);
        downcast::<Self>(event).map(|event| event.is_behind_kernel.store(own, SeqCst))
    }

    fn wait(&self, event: &dyn Event) -> Result<()> {
        self.device
            .blocked
            .fetch_add((!event.is_complete()?).into(), SeqCst);
        Ok(())
    }

    fn isolate(&self) -> bool {
        true
    }

    fn is_idle(&self) -> Result<bool> {
        self.is_complete()
    }

    fn synchronize_unless(&self, waiter: &dyn Waiter) -> Result<bool> {
        Event::synchronize_unless(self, waiter)
    }
}

fn info(polling_queues: u32) -> DeviceInfo {
    DeviceInfo {
        name: String::new(),
        uuid: [0; 16],
        pci: Default::default(),
        target: ptx_abi::Target::Amdgpu(String::new()),
        total_memory: 0,
        multiprocessors: 1,
        clock_khz: 0,
        memory_clock_khz: 0,
        memory_bus_bits: 0,
        l2_cache_bytes: 0,
        limits: Limits {
            threads_per_block: 1024,
            shared_bytes_per_block: 0,
            threads_per_grid_axis: 0,
            highest_priority: 0,
            polling_queues: Some(polling_queues),
            stack_bytes: 0,
        },
        abilities: Abilities::default(),
    }
}

fn family(polling_queues: u32) -> (Stuck, Arc<Family>) {
    let (info, alarm, fills) = (info(polling_queues).into(), Arc::default(), Arc::default());
    let device = Stuck {
        info,
        alarm,
        fills,
        blocked: Arc::default(),
    };
    let mut polling = PollingQueues::new(Some(polling_queues));
    polling.patience = Duration::from_millis(50);
    let family = Arc::new(Family {
        device: Arc::new(device.clone()),
        alarm: device.alarm.clone(),
        polling: polling.into(),
        queues: Arc::default(),
    });
    (device, family)
}

struct Nothing;

impl Kernel for Nothing {
    fn resources(&self) -> KernelResources {
        unreachable!("a line does not ask")
    }

    fn resident_blocks(&self, _: u32, _: u32) -> u32 {
        unreachable!("a line does not ask")
    }
}

const LAUNCH: Launch<'_> = Launch {
    grid: [1; 3],
    block: [1; 3],
    shared_bytes: 0,
    stack_bytes: 0,
    cooperative: false,
    arguments: &[],
};

fn polling() -> KernelInfo {
    KernelInfo {
        may_poll: true,
        ..KernelInfo::default()
    }
}

/// Gives each of so many lines a polling kernel and a fill, and waits. No fill may run.
fn failure_of(lines: usize, polling_queues: u32) -> String {
    let (device, family) = family(polling_queues);
    let kernel: Arc<dyn Kernel> = Arc::new(Nothing);
    let lines = Vec::from_iter((0..lines).map(|_| Line::new(family.clone(), 0).unwrap()));
    for line in &lines {
        line.launch(&kernel, &polling(), &LAUNCH).unwrap();
        line.fill(backend_api::Fill::words(0, 0, 1)).unwrap();
    }
    for line in &lines {
        assert_eq!(line.synchronize_unless(&|| false), Ok(true));
    }
    assert_eq!(device.fills.load(SeqCst), 0);
    device.alarm.check().unwrap_err().to_string()
}

#[test]
fn on_one_queue_a_kernel_polls_only_for_a_time() {
    assert!(failure_of(1, 0).contains("it has one queue"));
}

#[test]
fn more_polling_kernels_than_queues_wait_only_for_a_time() {
    assert!(failure_of(7, 6).contains("this many polling kernels"));
}

#[test]
fn many_lines_share_their_queues_evenly() {
    let (_, family) = family(1);
    let new_line = |_| Line::new(family.clone(), 0).unwrap();
    let mut lines = Vec::from_iter((0..3 * sharing::MOST_QUEUES).map(new_line));
    assert!(lines.iter().all(|it| Arc::strong_count(&it.queue) == 3));
    lines.truncate(1);
    assert_eq!(Arc::strong_count(&new_line(0).queue), 1);
}

/// A line that has met the kernel before, and launches it again with a fill behind it.
fn poll_again(family: &Arc<Family>) -> Arc<Line> {
    let (line, kernel): (_, Arc<dyn Kernel>) =
        (Line::new(family.clone(), 0).unwrap(), Arc::new(Nothing));
    assert_eq!(
        line.try_launch_in_place(&*kernel, &LAUNCH, Risk::None),
        Ok(false)
    );
    line.launch(&kernel, &polling(), &LAUNCH).unwrap();
    line.fill(backend_api::Fill::words(0, 0, 1)).unwrap();
    line
}

#[test]
fn a_kernel_that_polls_again_stays_and_others_wait_for_it_on_the_host() {
    let (device, family) = family(1);
    let (line, marker) = (poll_again(&family), Marker::default());
    assert_eq!(device.fills.load(SeqCst), 1);
    let follower = Line::new(family, 0).unwrap();
    line.record(&marker).unwrap();
    follower.wait(&marker).unwrap();
    assert_eq!(follower.is_idle(), Ok(false));
    device.alarm.raise(Error::InvalidValue);
    assert_eq!(follower.synchronize_unless(&|| false), Ok(true));
    assert_eq!(device.blocked.load(SeqCst), 0);
}

#[test]
fn it_does_not_stay_once_another_line_may_trap() {
    let (device, family) = family(1);
    let traps = KernelInfo {
        may_fail: true,
        ..KernelInfo::default()
    };
    let (other, kernel): (_, Arc<dyn Kernel>) =
        (Line::new(family.clone(), 0).unwrap(), Arc::new(Nothing));
    other.launch(&kernel, &traps, &LAUNCH).unwrap();
    let line = poll_again(&family);
    device.alarm.raise(Error::InvalidValue);
    assert_eq!(line.synchronize_unless(&|| false), Ok(true));
    assert_eq!(device.fills.load(SeqCst), 0);
}

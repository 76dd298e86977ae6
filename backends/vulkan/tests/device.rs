//! The back end on lavapipe, under the validation layers. With `ZLUDA_BACKEND=vulkan` in the
//! environment, the tests use the machine's own device.
#![cfg(target_os = "linux")]

use backend_api::{Device, Error, Fill, Memory, MemoryKind, Place, Queue, Side, Transfer};
use ptx_abi::Target;
use ptx_abi::vulkan::Warps;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The running test, as a command of its own.
fn this_test() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]);
    command
}

fn has_device() -> bool {
    std::env::var("ZLUDA_BACKEND").is_ok_and(|name| name == "vulkan")
}

fn on_device(test: impl FnOnce(&dyn Device)) {
    if has_device() {
        return test(&*backend_vulkan::open_any().unwrap()[0]);
    }
    let status = sim_launch::vulkan::run_validated(&mut this_test()).unwrap();
    assert!(status.success());
}

fn new_queue(device: &dyn Device) -> Box<dyn Queue> {
    device.create_queue(0, &Arc::default()).unwrap()
}

fn row(place: Place, address: u64, bytes: u64) -> Side {
    Side {
        place,
        address,
        row_pitch: bytes,
        slice_pitch: bytes,
    }
}

fn copy(queue: &dyn Queue, from: (Place, u64), to: (Place, u64), bytes: u64) -> Result<(), Error> {
    queue.transfer(&Transfer {
        from: row(from.0, from.1, bytes),
        to: row(to.0, to.1, bytes),
        extent: [bytes, 1, 1],
    })
}

fn read(queue: &dyn Queue, address: u64, bytes: u64) -> Vec<u8> {
    let mut data = vec![0; bytes as usize];
    let to = (Place::Pageable, data.as_mut_ptr() as u64);
    copy(queue, (Place::Device, address), to, bytes).unwrap();
    data
}

fn set_word(queue: &dyn Queue, address: u64, value: u32) {
    let fill = Fill {
        address,
        element_bytes: 4,
        value,
        width: 1,
        rows: 1,
        row_pitch: 4,
    };
    queue.fill(&fill).unwrap();
}

fn await_word(memory: &dyn Memory, value: u32) {
    let start = Instant::now();
    while memory.poll(0).unwrap() != value {
        assert!(start.elapsed() < Duration::from_secs(30));
        std::thread::sleep(Duration::from_millis(1));
    }
}

struct Random(u64);

impl Random {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1);
        (self.0 >> 33) % limit
    }

    /// A multiple of 1, 2, 4, 8 or 16.
    fn aligned(&mut self, limit: u64) -> u64 {
        self.below(limit) >> 4 << self.below(5)
    }
}

#[test]
fn copies_and_fills_of_any_shape_match_a_model() {
    const BYTES: u64 = 6 << 20;
    on_device(|device| {
        let (queue, mut random) = (new_queue(device), Random(1));
        let mut pageable = [(); 3].map(|()| vec![0u8; BYTES as usize]);
        let own = pageable.each_mut().map(|it| it.as_mut_ptr() as u64);
        let registered = device.register(own[2], BYTES).unwrap();
        let kinds = [MemoryKind::Device, MemoryKind::Device, MemoryKind::Pinned];
        let memory = kinds.map(|kind| device.allocate(kind, BYTES).unwrap());
        let places = [
            (Place::Device, memory[0].address()),
            (Place::Device, memory[1].address()),
            (Place::Pinned, memory[2].address()),
            (Place::Pinned, own[2]),
            (Place::Pageable, own[0]),
            (Place::Pageable, own[1]),
        ];
        let mut models = places.map(|place| {
            let data: Vec<_> = (0..BYTES).map(|_| random.below(256) as u8).collect();
            copy(
                &*queue,
                (Place::Pageable, data.as_ptr() as u64),
                place,
                BYTES,
            )
            .unwrap();
            data
        });
        for _ in 0..300 {
            let from = random.below(6) as usize;
            let to = (from + 1 + random.below(5) as usize) % 6;
            let extent = match random.below(3) {
                0 => [random.aligned(5 << 20).max(4), 1, 1],
                1 => [random.aligned(4000).max(4), 1 + random.below(900), 1],
                _ => [random.aligned(200).max(4), 1 + random.below(40), 9],
            };
            let sides = [from, to].map(|index| {
                let row_pitch = extent[0] + random.aligned(64);
                Side {
                    place: places[index].0,
                    address: places[index].1 + random.aligned(999),
                    row_pitch,
                    slice_pitch: row_pitch * (extent[1] + random.below(3)),
                }
            });
            let rows = |index: usize, side: Side, slices| {
                let start = side.address - places[index].1;
                let starts = (0..slices).flat_map(move |z| {
                    (0..extent[1]).map(move |y| start + y * side.row_pitch + z * side.slice_pitch)
                });
                starts.map(move |start| start as usize..(start + extent[0]) as usize)
            };
            if to < 3 && random.below(3) == 0 {
                let all_bits = sides[1].address | sides[1].row_pitch | extent[0] | 4;
                let element = 1 << random.below(u64::from(all_bits.trailing_zeros()) + 1);
                let fill = Fill {
                    address: sides[1].address,
                    element_bytes: element,
                    value: random.below(1 << 31) as u32,
                    width: extent[0] / u64::from(element),
                    rows: extent[1],
                    row_pitch: sides[1].row_pitch,
                };
                queue.fill(&fill).unwrap();
                let pattern = fill.value.to_le_bytes()[..element as usize].repeat(fill.width as _);
                rows(to, sides[1], 1).for_each(|row| models[to][row].copy_from_slice(&pattern));
                continue;
            }
            let transfer = Transfer {
                from: sides[0],
                to: sides[1],
                extent,
            };
            queue.transfer(&transfer).unwrap();
            let [source, target] = models.get_disjoint_mut([from, to]).unwrap();
            for (from, to) in rows(from, sides[0], extent[2]).zip(rows(to, sides[1], extent[2])) {
                target[to].copy_from_slice(&source[from]);
            }
        }
        let addresses = [&memory[0], &memory[1], &memory[2], &registered].map(|it| it.address());
        let found = addresses.map(|address| read(&*queue, address, BYTES));
        assert!(found[..] == models[..4] && pageable[..2] == models[4..]);
    });
}

#[test]
fn work_runs_with_no_further_call() {
    on_device(|device| {
        let queue = new_queue(device);
        let flag = device.allocate(MemoryKind::Pinned, 4).unwrap();
        assert_eq!(flag.host_address(), Some(flag.address()));
        for last in [3, 70, 3000] {
            (1..=last).for_each(|value| set_word(&*queue, flag.address(), value));
            await_word(&*flag, last);
            std::thread::sleep(Duration::from_millis(20));
        }
        queue.synchronize().unwrap();
    });
}

#[test]
fn streams_follow_each_other_and_events_time_them() {
    on_device(|device| {
        let queues = [(); 40].map(|()| new_queue(device));
        let word = device.allocate(MemoryKind::Device, 4).unwrap();
        let [start, event] = [(); 2].map(|()| device.create_event(true).unwrap());
        queues[0].record(&*start).unwrap();
        start.synchronize().unwrap();
        std::thread::sleep(Duration::from_millis(30));
        for (value, pair) in (1..).zip(queues.windows(2)) {
            pair[0].record(&*event).unwrap();
            pair[1].wait(&*event).unwrap();
            set_word(&*pair[1], word.address(), value);
        }
        assert_eq!(read(&*queues[39], word.address(), 4), [39, 0, 0, 0]);
        assert!(event.since(&*start).unwrap() >= Duration::from_millis(25));
        assert_eq!(start.since(&*event).unwrap(), Duration::ZERO);
    });
}

#[test]
fn threads_share_a_stream() {
    on_device(|device| {
        let queue: Arc<dyn Queue> = new_queue(device).into();
        let work = || {
            let word = device.allocate(MemoryKind::Device, 4).unwrap();
            for value in 0..100 {
                set_word(&*queue, word.address(), value);
                assert_eq!(read(&*queue, word.address(), 4), value.to_le_bytes());
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(work)));
    });
}

#[test]
fn freed_memory_is_free_again_and_not_the_hosts() {
    on_device(|device| {
        let usage = device.memory_usage().unwrap();
        let too_much = device.allocate(MemoryKind::Device, usage.total + 1);
        assert_eq!(too_much.err(), Some(Error::OutOfMemory));
        let allocate = |_| device.allocate(MemoryKind::Device, 3000).unwrap();
        let many: Vec<_> = (0..20_000).map(allocate).collect();
        assert!(many.iter().all(|it| it.address().is_multiple_of(256)));
        drop(many);
        let (freed, live) = (
            allocate(0).address(),
            device.allocate(MemoryKind::Pinned, 4),
        );
        let to = (Place::Pinned, live.as_ref().unwrap().address());
        let queue = new_queue(device);
        let result = copy(&*queue, (Place::Pageable, freed), to, 4);
        assert_eq!(result, Err(Error::InvalidValue));
    });
}

#[test]
fn an_allocation_can_pass_the_largest_of_vulkan() {
    on_device(|device| {
        // Lavapipe's limit is 2 GiB, and that of GPUs 4 GiB.
        let is_large = device.info().total_memory > 40 << 30;
        let bytes = if is_large { 5 << 30 } else { 2200 << 20 };
        for kind in [MemoryKind::Device, MemoryKind::Pinned] {
            let memory = device.allocate(kind, bytes).unwrap();
            let queue = new_queue(device);
            let words = (1_u32..).zip([0, (1 << 30) - 4, 1 << 30, bytes - 4]);
            (words.clone()).for_each(|(value, at)| set_word(&*queue, memory.address() + at, value));
            for (value, at) in words {
                assert_eq!(read(&*queue, memory.address() + at, 4), value.to_le_bytes());
                assert!(kind == MemoryKind::Device || memory.poll(at) == Ok(value));
            }
        }
    });
}

/// With 1024-bit vectors lavapipe claims 32 lanes, and shuffles wrongly.
#[test]
fn false_subgroups_are_found_out_and_software_is_no_default() {
    if std::env::var_os("LP_NATIVE_VECTOR_WIDTH").is_none() {
        let mut again = this_test();
        again.envs(sim_launch::vulkan::environment().unwrap());
        let status = again.env("LP_NATIVE_VECTOR_WIDTH", "1024").status();
        return assert!(status.unwrap().success());
    }
    let refusal = backend_vulkan::open().err().unwrap();
    assert!(refusal.0.contains("is software"));
    let devices = backend_vulkan::open_any().unwrap();
    let found = &devices[0].info().target;
    assert!(matches!(found, Target::Vulkan(target) if target.warps == Warps::Emulated));
}

#[test]
fn a_validation_message_fails_the_run() {
    if !has_device() {
        let error = sim_launch::vulkan::run_validated(&mut this_test()).unwrap_err();
        return assert!(error.to_string().contains("vkDestroyBuffer"), "{error}");
    }
    let device = &*backend_vulkan::open_any().unwrap()[0];
    let memory = device.allocate(MemoryKind::Device, 4).unwrap();
    let queue = new_queue(device);
    let mut own = vec![0u8; 4];
    let registered = device.register(own.as_mut_ptr() as u64, 4).unwrap();
    set_word(&*queue, memory.address(), 9);
    let from = (Place::Device, memory.address());
    copy(&*queue, from, (Place::Pinned, own.as_ptr() as u64), 4).unwrap();
    await_word(&*registered, 9);
    // The back end has not been told that the copy is over.
    drop(registered);
    queue.synchronize().unwrap();
}

#[test]
#[ignore = "needs a GPU, and a process of its own"]
fn a_bad_address_loses_the_device() {
    let device = &*backend_vulkan::open_any().unwrap()[0];
    let memory = device.allocate(MemoryKind::Device, 4).unwrap();
    let queue = new_queue(device);
    let astray = Fill {
        address: memory.address(),
        element_bytes: 4,
        value: 0,
        width: 1,
        rows: 2,
        row_pitch: 1 << 40,
    };
    queue.fill(&astray).unwrap();
    let lost = Error::Fault(ptx_abi::services::Fault::IllegalAddress);
    assert_eq!(queue.synchronize(), Err(lost.clone()));
    assert_eq!(device.allocate(MemoryKind::Device, 4).err(), Some(lost));
}

#[test]
fn a_pageable_copy_that_several_threads_share_is_whole() {
    const BYTES: u64 = (33 << 20) + 5;
    on_device(|device| {
        let (queue, memory) = (
            new_queue(device),
            device.allocate(MemoryKind::Device, BYTES).unwrap(),
        );
        let data = Vec::from_iter((0..251u8).cycle().take(BYTES as usize));
        let from = (Place::Pageable, data.as_ptr() as u64);
        copy(&*queue, from, (Place::Device, memory.address()), BYTES).unwrap();
        assert!(read(&*queue, memory.address(), BYTES) == data);
    });
}

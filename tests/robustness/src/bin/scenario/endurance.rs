//! Many threads, no memory, and long runs.

use cuda_types::*;
use robustness::{Counter, call, compute, get, must, new_context};
use std::sync::Barrier;
use std::thread;

const DEFAULT_STREAM: CUstream = CUstream(std::ptr::null_mut());

/// Sixteen threads allocate, load, launch and destroy at once, in a shared context and in their own.
pub fn threads() {
    const THREADS: u32 = 16;
    const ROUNDS: u32 = 20;
    let context = new_context();
    let shared = Counter::create(DEFAULT_STREAM);
    must!(cuCtxSynchronize());
    let start = Barrier::new(THREADS as usize);
    let work = |id| {
        must!(cuCtxSetCurrent(context));
        start.wait();
        for round in 0..ROUNDS {
            let (stream, event) = (get!(cuStreamCreate(id % 2)), get!(cuEventCreate(0)));
            compute(
                [stream, DEFAULT_STREAM, CU_STREAM_PER_THREAD][round as usize % 3],
                id * ROUNDS + round,
            );
            shared.add(stream, 1);
            must!(cuEventRecord(event, stream));
            must!(cuStreamDestroy_v2(stream));
            must!(cuEventSynchronize(event));
            must!(cuEventDestroy_v2(event));
            if round == id {
                let own = new_context();
                compute(DEFAULT_STREAM, id);
                must!(cuCtxDestroy_v2(own));
            }
        }
    };
    thread::scope(|scope| (0..THREADS).for_each(|id| drop(scope.spawn(move || work(id)))));
    assert_eq!(shared.read(DEFAULT_STREAM), THREADS * ROUNDS);
}

pub fn out_of_memory() {
    new_context();
    let memory = || {
        let (mut free, mut total) = (0, 0);
        must!(cuMemGetInfo_v2(&mut free, &mut total));
        (free, total)
    };
    compute(DEFAULT_STREAM, 1);
    let (free, total) = memory();
    let (mut address, refusal) = (0, Err(CUerror::OUT_OF_MEMORY));
    for bytes in [total + (1 << 30), 1 << 60] {
        assert_eq!(call!(cuMemAlloc_v2(&mut address, bytes)), refusal);
        assert_eq!(
            call!(cuMemAllocAsync(&mut address, bytes, DEFAULT_STREAM)),
            refusal
        );
    }
    assert!(call!(cuMemAlloc_v2(&mut address, usize::MAX)).is_err());
    assert!(call!(cuMemAllocHost_v2(&mut std::ptr::null_mut(), 1 << 60)).is_err());
    assert!(call!(cuMemAllocManaged(&mut address, 1 << 60, 1)).is_err());

    for _ in 0..2 {
        let mut held = Vec::new();
        while call!(cuMemAlloc_v2(&mut address, total / 16))
            .inspect_err(|error| assert_eq!(Err(*error), refusal))
            .is_ok()
        {
            held.push(address);
            assert!(held.len() <= 16, "the device gave more than it has");
        }
        assert!(
            held.len() >= 8,
            "the device gave less than half of what it has"
        );
        must!(cuMemFree_v2(held.pop().unwrap()));
        compute(DEFAULT_STREAM, 2);
        held.into_iter()
            .for_each(|address| must!(cuMemFree_v2(address)));
    }
    assert!(memory().0 + total / 32 > free, "memory was lost");
}

/// The first half of the steps lets caches and rings fill. The second half may add `allowed_bytes` to
/// the resident memory, and no thread or file.
fn stays_flat(steps: usize, allowed_bytes: usize, mut step: impl FnMut(usize)) {
    let measure = || {
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
        let pages: usize = pages.split(' ').nth(1).unwrap().parse().unwrap();
        let count = |folder| std::fs::read_dir(folder).unwrap().count();
        (
            pages * 4096,
            count("/proc/self/task") + count("/proc/self/fd"),
        )
    };
    (0..steps / 2).for_each(&mut step);
    let before = measure();
    (steps / 2..steps).for_each(&mut step);
    let after = measure();
    println!("resident bytes, and threads and files: {before:?} halfway, {after:?} at the end");
    // A thread that has been told to end may still be there.
    assert!(
        after.0 <= before.0 + allowed_bytes && after.1 <= before.1 + 4,
        "the process grew"
    );
}

pub fn launches(count: usize) {
    new_context();
    let stream = get!(cuStreamCreate(0));
    let counter = Counter::create(stream);
    stays_flat(count, 4 << 20, |_| counter.add(stream, 1));
    assert_eq!(counter.read(stream) as usize, count);
}

/// Each context is destroyed with a stream, an event, memory and a module still in it.
pub fn cycles(count: usize) {
    stays_flat(count, 2 << 20, |step| {
        let context = new_context();
        let (stream, event) = (get!(cuStreamCreate(0)), get!(cuEventCreate(0)));
        compute(stream, step as u32);
        Counter::create(stream).add(stream, 1);
        must!(cuEventRecord(event, stream));
        must!(cuCtxDestroy_v2(context));
    });
}

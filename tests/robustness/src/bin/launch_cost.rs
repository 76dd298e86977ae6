//! Times `cuLaunchKernel` against `hipModuleLaunchKernel`: one kernel, one process, alternating batches.
//!
//! Without an argument it prints the kernel's PTX. With one, that is the code object made from it.

use backend_hip::Hip;
use hip_runtime_sys::*;
use robustness::{Counter, PTX, get, must, new_context};
use std::ptr::null_mut;
use std::time::Instant;

const BATCHES: usize = 300;
const LAUNCHES: u32 = 200;

/// Microseconds for one launch, in the calling thread and until all have run.
fn batch(launch: impl Fn(), wait: impl Fn()) -> [f64; 2] {
    let processor_seconds = || {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: it writes one structure.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    };
    let (start, clock) = (processor_seconds(), Instant::now());
    (0..LAUNCHES).for_each(|_| launch());
    let calling = processor_seconds() - start;
    wait();
    [calling, clock.elapsed().as_secs_f64()].map(|seconds| seconds * 1e6 / f64::from(LAUNCHES))
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() {
    let Some(object) = std::env::args_os().nth(1) else {
        return print!("{}", PTX.to_string_lossy());
    };
    let object = std::fs::read(object).expect("cannot read the code object");
    new_context();
    let our_stream = get!(cuStreamCreate(0));
    let counter = Counter::create(our_stream);
    must!(cuCtxSynchronize());

    let hip = &Hip::get().expect("no HIP").runtime;
    let (mut module, mut function, mut stream) = Default::default();
    // SAFETY: each writes one handle, and the image outlives its use.
    unsafe {
        hip.hipModuleLoadData(&mut module, object.as_ptr().cast())
            .unwrap();
        hip.hipModuleGetFunction(&mut function, module, c"add".as_ptr())
            .unwrap();
        hip.hipStreamCreateWithFlags(&mut stream, hipStreamNonBlocking)
            .unwrap();
    }
    let launch_directly = || {
        // The two parameters, and room for hidden ones, which this kernel does not use.
        let mut block = [counter.word, 1, 0, 0, 0, 0, 0, 0];
        let mut parameters = block.as_mut_ptr().cast();
        // SAFETY: the block is the kernel's only argument.
        unsafe {
            hip.hipModuleLaunchKernel(
                function,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                stream,
                &mut parameters,
                null_mut(),
            )
        }
        .unwrap();
    };
    // HIP frees a batch's commands on the thread that waits for them, or else on one of its own, which
    // makes the next batch's allocations slower. The driver has to poll, so both ways are timed.
    // SAFETY: the stream is alive.
    let block_directly = || unsafe { hip.hipStreamSynchronize(stream) }.unwrap();
    let poll_directly = || {
        // SAFETY: the stream is alive.
        while unsafe { hip.hipStreamQuery(stream) }.is_err() {
            std::thread::yield_now();
        }
    };
    let launch = || counter.add(our_stream, 1);
    let wait = || must!(cuStreamSynchronize(our_stream));
    let alternate = |wait_directly: &dyn Fn()| {
        let pair = |_| (batch(launch, wait), batch(launch_directly, wait_directly));
        Vec::from_iter((0..BATCHES).map(pair))
    };
    let (blocking, polling) = (alternate(&block_directly), alternate(&poll_directly));
    assert_eq!(counter.read(our_stream), 4 * BATCHES as u32 * LAUNCHES);

    println!(
        "Medians of {BATCHES} batches of {LAUNCHES} launches, in microseconds for each launch:"
    );
    for (pairs, wait) in [(blocking, "blocks"), (polling, "polls, as the driver does")] {
        println!("If HIP's caller {wait}:");
        report(&pairs, 1, "time until all have run");
        report(&pairs, 0, "processor time of the calling thread");
    }
}

fn report(pairs: &[([f64; 2], [f64; 2])], index: usize, what: &str) {
    let ours = median(pairs.iter().map(|(ours, _)| ours[index]));
    let direct = median(pairs.iter().map(|(_, direct)| direct[index]));
    let ratio = median(
        pairs
            .iter()
            .map(|(ours, direct)| ours[index] / direct[index]),
    );
    println!("  {what}: ours {ours:.3}, HIP {direct:.3}, ours over HIP {ratio:.3}");
}

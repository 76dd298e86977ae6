//! Streams that are held up.

use cuda_types::*;
use robustness::{Counter, call, get, must, new_context};
use std::ffi::c_void;
use std::sync::Barrier;
use std::time::Duration;

const NON_BLOCKING: u32 = 1;

/// While a host function holds one stream, another runs, and small pageable copies still return.
pub fn held_stream() {
    static GATE: Barrier = Barrier::new(2);
    extern "system" fn hold(_: *mut c_void) {
        GATE.wait();
        GATE.wait();
    }
    new_context();
    let (held, free) = (
        get!(cuStreamCreate(NON_BLOCKING)),
        get!(cuStreamCreate(NON_BLOCKING)),
    );
    let (first, second) = (Counter::create(held), Counter::create(free));
    first.add(held, 0);
    second.add(free, 0);
    crate::allow_seconds(30);
    must!(cuLaunchHostFunc(held, Some(hold), std::ptr::null_mut()));
    GATE.wait();

    let mut source = 40_u32;
    must!(cuMemcpyHtoDAsync_v2(
        first.word,
        (&raw const source).cast(),
        4,
        held
    ));
    *std::hint::black_box(&mut source) = 0;
    first.add(held, 2);
    second.add(free, 7);
    must!(cuStreamSynchronize(free));
    assert_eq!(call!(cuStreamQuery(held)), Err(CUerror::NOT_READY));
    GATE.wait();
    assert_eq!((first.read(held), second.read(free)), (42, 7));
}

/// Each comparison with a word that does not pass it, and then one that does.
pub fn wait_value() {
    type Test = CUstreamWaitValue_flags;
    new_context();
    let (waiter, writer) = (
        get!(cuStreamCreate(NON_BLOCKING)),
        get!(cuStreamCreate(NON_BLOCKING)),
    );
    let word = get!(cuMemAlloc_v2(4));
    crate::allow_seconds(60);
    for (test, value, fails, passes) in [
        (Test::CU_STREAM_WAIT_VALUE_GEQ, 5, 4, 6),
        (Test::CU_STREAM_WAIT_VALUE_EQ, 5, 6, 5),
        (Test::CU_STREAM_WAIT_VALUE_AND, 6, 9, 2),
        (Test::CU_STREAM_WAIT_VALUE_NOR, !3, 3, 1),
    ] {
        must!(cuStreamWriteValue32_v2(waiter, word, fails, 0));
        must!(cuStreamSynchronize(waiter));
        must!(cuStreamWaitValue32_v2(waiter, word, value, test.0));
        // HIP only starts to watch for the end of the work when it is first asked.
        let _ = call!(cuStreamQuery(waiter));
        std::thread::sleep(Duration::from_millis(50));
        assert_eq!(
            call!(cuStreamQuery(waiter)),
            Err(CUerror::NOT_READY),
            "{test:?}"
        );
        must!(cuStreamWriteValue32_v2(writer, word, passes, 0));
        must!(cuStreamSynchronize(waiter));
    }
}

use crate::rig;
use backend_api::Error;
use ptx_abi::services::Fault;
use ptx_ir::{Builder, End, EndKind, Function, FunctionId, Kernel, Layout, Op, Space, Type};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

fn outcome(kernel: &Kernel, address: u64) -> backend_api::Result<()> {
    rig::run(&*rig::load(kernel), [100, 1, 1], [64, 1, 1], address)
}

fn store() -> Kernel {
    rig::kernel(None, |b, address| b.store(Space::Global, address, b.i32(7)))
}

#[test]
fn a_bad_address_fails_only_its_own_queue() {
    for address in [0, 8, 1 << 63] {
        assert_eq!(
            outcome(&store(), address),
            Err(Error::Fault(Fault::IllegalAddress))
        );
    }
    let memory = rig::memory(&[0; 4]);
    assert_eq!(outcome(&store(), memory.address()), Ok(()));
    assert_eq!(memory.poll(0), Ok(7));
}

#[test]
fn straying_from_shared_memory_is_a_bad_address() {
    let kernel = rig::kernel(None, |b, _| {
        b.store(Space::Shared, b.i32(1 << 20), b.i32(7))
    });
    assert_eq!(
        outcome(&kernel, 0),
        Err(Error::Fault(Fault::IllegalAddress))
    );
}

#[test]
fn a_trap_ends_the_blocks_that_wait_for_it() {
    let mut kernel = rig::kernel(None, |b, _| {
        let last = b.op(Op::BlockId(0), Type::I32, &[]).equals(5);
        b.when(last, || {
            b.leave(End::new(EndKind::Abort(Fault::Assert), &[], &[]))
        });
        b.repeat(|| {
            b.effect(Op::Yield, &[]);
            b.bool(true)
        });
    });
    kernel.info.may_wait = true;
    assert_eq!(outcome(&kernel, 0), Err(Error::Fault(Fault::Assert)));
}

#[test]
fn endless_recursion_overflows_either_stack() {
    for frame_bytes in [None, Some(64)] {
        let call = Op::Call(FunctionId(1));
        let mut kernel = rig::kernel(None, |b, _| _ = b.effect(call, &[]));
        let callee = Builder::new(Function::new("again".into()));
        callee.function_mut().slots = frame_bytes
            .into_iter()
            .map(|size| Layout { size, align: 4 })
            .collect();
        callee.effect(call, &[]);
        callee.end(End::new(EndKind::Return, &[], &[]));
        kernel.functions.push(callee.finish());
        kernel.info.dynamic_stack = true;
        assert_eq!(outcome(&kernel, 0), Err(Error::Fault(Fault::StackOverflow)));
    }
}

/// It changes the whole process, so it runs in one of its own.
#[test]
fn a_handler_that_the_program_installs_later_gets_only_its_own_signals() {
    static CAUGHT: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: i32) {
        CAUGHT.fetch_add(1, SeqCst);
    }
    if std::env::var_os("ALONE").is_none() {
        let name = std::thread::current().name().unwrap().to_owned();
        let output = std::process::Command::new(std::env::current_exe().unwrap())
            .args([&name, "--exact"])
            .env("ALONE", "1")
            .output()
            .unwrap();
        return assert!(
            String::from_utf8_lossy(&output.stdout).contains(" 1 passed"),
            "{output:?}"
        );
    }
    assert!(outcome(&store(), 0).is_err());
    // SAFETY: the handler only counts.
    unsafe { libc::signal(libc::SIGSEGV, count as *const () as usize) };
    assert_eq!(
        outcome(&store(), 0),
        Err(Error::Fault(Fault::IllegalAddress))
    );
    // SAFETY: as above.
    unsafe { libc::raise(libc::SIGSEGV) };
    assert_eq!(CAUGHT.load(SeqCst), 1);
}

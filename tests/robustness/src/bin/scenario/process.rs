//! Forking and exiting.

use cuda_types::*;
use robustness::{Counter, call, compute, get, launch, must, new_context};
use std::sync::OnceLock;

/// Runs `child` in a forked process, which must then exit in the ordinary way.
fn in_child(child: impl FnOnce()) {
    // SAFETY: the child calls only the driver, whose business it is to cope.
    let process = unsafe { libc::fork() };
    if process == 0 {
        crate::allow_seconds(60);
        child();
        std::process::exit(0);
    }
    let mut status = -1;
    // SAFETY: it writes one number.
    unsafe { libc::waitpid(process, &mut status, 0) };
    assert_eq!(status, 0, "the child failed");
}

pub fn fork() {
    let stream = CUstream::default();
    let _: i32 = get!(cuDriverGetVersion());
    in_child(|| {
        new_context();
        compute(stream, 1);
    });

    new_context();
    let counter = Counter::create(stream);
    counter.add(stream, 5);
    in_child(|| {
        let refusal = Err(CUerror::NOT_INITIALIZED);
        assert_eq!(call!(cuInit(0)), refusal);
        assert_eq!(call!(cuMemAlloc_v2(&mut 0, 4)), refusal);
        assert_eq!(call!(cuCtxSynchronize()), refusal);
    });
    counter.add(stream, 2);
    assert_eq!(counter.read(stream), 7);
    compute(stream, 3);
}

/// Releases its objects when it is dropped, as a C++ global does.
struct Owner(CUcontext, CUstream, Counter);

impl Owner {
    fn new() -> Self {
        let (context, stream) = (new_context(), get!(cuStreamCreate(0)));
        let counter = Counter::create(stream);
        counter.add(stream, 1);
        Self(context, stream, counter)
    }

    fn release(&self) {
        let Self(context, stream, counter) = self;
        for result in [
            call!(cuCtxSetCurrent(*context)),
            call!(cuStreamSynchronize(*stream)),
            call!(cuMemFree_v2(counter.word)),
            call!(cuModuleUnload(counter.module)),
            call!(cuStreamDestroy_v2(*stream)),
            call!(cuCtxDestroy_v2(*context)),
        ] {
            assert!(
                matches!(result, Ok(()) | Err(CUerror::DEINITIALIZED)),
                "{result:?}"
            );
        }
        println!("released");
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.release();
    }
}

/// Prints "released" four times: from the destructors of a thread-local and of a global that were made
/// before the driver's first call, from one made after it, and from an ELF destructor.
pub fn destructors() {
    static OWNERS: OnceLock<[Owner; 3]> = OnceLock::new();
    thread_local!(static LOCAL: OnceLock<Owner> = const { OnceLock::new() });
    extern "C" fn release<const INDEX: usize>() {
        OWNERS
            .get()
            .into_iter()
            .for_each(|owners| owners[INDEX].release());
    }
    #[used]
    #[unsafe(link_section = ".fini_array")]
    static AT_UNLOAD: extern "C" fn() = release::<2>;

    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(release::<0>) };
    LOCAL.with(|local| {
        local.get_or_init(Owner::new);
    });
    OWNERS.get_or_init(|| std::array::from_fn(|_| Owner::new()));
    // SAFETY: as above.
    unsafe { libc::atexit(release::<1>) };
}

/// Exits with a kernel that never ends, work queued behind it, and a thread that waits for it.
pub fn exit_in_flight() {
    let (context, stream) = (new_context(), get!(cuStreamCreate(0)));
    let counter = Counter::create(stream);
    counter.add(stream, 0);
    let (spin, mut word) = (
        get!(cuModuleGetFunction(counter.module, c"spin".as_ptr())),
        counter.word,
    );
    launch(spin, stream, &mut [(&raw mut word).cast()]);
    (0..100).for_each(|_| counter.add(stream, 0));
    std::thread::spawn(move || {
        must!(cuCtxSetCurrent(context));
        call!(cuStreamSynchronize(stream))
    });
    std::thread::sleep(std::time::Duration::from_millis(50));
    assert_eq!(call!(cuStreamQuery(stream)), Err(CUerror::NOT_READY));
    crate::allow_seconds(20);
}

/// The first call comes from a thread that ends, and the last from the thread that exits.
pub fn start_on_a_worker() {
    let context = std::thread::spawn(new_context).join().unwrap();
    must!(cuCtxSetCurrent(context));
    compute(CUstream::default(), 1);
}

/// Makes a call that fails and one that is not supported, and is then killed. For the tracer's tests.
pub fn crash() {
    new_context();
    compute(CUstream::default(), 42);
    assert!(call!(cuMemAlloc_v2(&mut 0, 1 << 60)).is_err());
    assert!(call!(cuGreenCtxDestroy(Default::default())).is_err());
    // SAFETY: it has no preconditions.
    unsafe { libc::raise(libc::SIGKILL) };
}

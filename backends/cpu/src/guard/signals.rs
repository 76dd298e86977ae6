//! Signals that no kernel caused go on to the handler that ours displaced. A program may install its
//! own at any time, and may pass signals back to ours, so ours is put in front again before kernels
//! run, each time as another function that remembers its own predecessor.

use super::{ESCAPE, processor};
use crate::mapping::{LARGEST_PAGE, Mapping};
use backend_api::Result;
use libc::{SIGBUS, SIGSEGV, c_int, c_void, sigaction, siginfo_t};
use parking_lot::Mutex;
use ptx_abi::services::Fault;
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

const SIGNALS: [c_int; 2] = [SIGSEGV, SIGBUS];
/// A program's handler may run on this stack too.
const SIGNAL_STACK_BYTES: u64 = 256 << 10;

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

const HANDLERS: [Handler; 8] = [
    handle::<0>,
    handle::<1>,
    handle::<2>,
    handle::<3>,
    handle::<4>,
    handle::<5>,
    handle::<6>,
    handle::<7>,
];

/// For each signal, what each of the handlers displaced.
static DISPLACED: [[OnceLock<sigaction>; HANDLERS.len()]; SIGNALS.len()] =
    [const { [const { OnceLock::new() }; _] }; _];

/// Where this thread's handlers run, until it is dropped.
pub struct Stack {
    _pages: Mapping,
}

impl Stack {
    pub fn new() -> Result<Self> {
        let pages = Mapping::guarded(SIGNAL_STACK_BYTES, LARGEST_PAGE)?;
        let stack = libc::stack_t {
            ss_sp: (pages.start + LARGEST_PAGE) as _,
            ss_flags: 0,
            ss_size: SIGNAL_STACK_BYTES as usize,
        };
        // SAFETY: the stack is mapped until `drop` takes it away again.
        unsafe { libc::sigaltstack(&stack, null_mut()) };
        Ok(Self { _pages: pages })
    }

    /// A fault leaves nothing to mend.
    pub fn recover(&self) {}
}

impl Drop for Stack {
    fn drop(&mut self) {
        let none = libc::stack_t {
            ss_sp: null_mut(),
            ss_flags: libc::SS_DISABLE,
            ss_size: 0,
        };
        // SAFETY: no handler is running on this thread.
        unsafe { libc::sigaltstack(&none, null_mut()) };
    }
}

/// Puts our handler in front, if it isn't.
pub fn watch_signals() {
    static CHANGING: Mutex<()> = Mutex::new(());
    let foreign = |signal| {
        // SAFETY: all zeros is a valid action, and the call only fills it in.
        let current = unsafe {
            let mut current: sigaction = zeroed();
            libc::sigaction(signal, null(), &mut current);
            current
        };
        HANDLERS
            .iter()
            .all(|&ours| ours as usize != current.sa_sigaction)
            .then_some(current)
    };
    for (signal, displaced) in SIGNALS.into_iter().zip(&DISPLACED) {
        let Some(_lock) = foreign(signal).map(|_| CHANGING.lock()) else {
            continue;
        };
        let Some(current) = foreign(signal) else {
            continue;
        };
        let same = |known: &sigaction| {
            (known.sa_sigaction, known.sa_flags) == (current.sa_sigaction, current.sa_flags)
        };
        let Some(index) = displaced
            .iter()
            .position(|slot| same(slot.get_or_init(|| current)))
        else {
            continue;
        };
        let flags = current.sa_flags & (libc::SA_NODEFER | libc::SA_RESTART)
            | libc::SA_SIGINFO
            | libc::SA_ONSTACK;
        let ours = sigaction {
            sa_sigaction: HANDLERS[index] as usize,
            sa_flags: flags,
            ..current
        };
        // SAFETY: the handler has the type that SA_SIGINFO asks for, and the library is never unloaded.
        unsafe { libc::sigaction(signal, &ours, null_mut()) };
    }
}

extern "C" fn handle<const INDEX: usize>(
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
) {
    let escape = ESCAPE.get();
    // SAFETY: the system passes valid pointers, and a displaced handler has the type that its flags say.
    unsafe {
        let was_sent = (*info).si_code <= 0;
        if escape != 0 && !was_sent {
            let context = &mut *context.cast();
            let at_stack_end = ((*info).si_addr() as u64)
                .abs_diff(processor::stack_pointer(context))
                < LARGEST_PAGE;
            let fault = if at_stack_end {
                Fault::StackOverflow
            } else {
                Fault::IllegalAddress
            };
            return processor::resume_in_escape(context, escape, fault as u32);
        }
        let Some(next) = DISPLACED[usize::from(signal == SIGBUS)][INDEX].get() else {
            return;
        };
        if next.sa_flags & libc::SA_RESETHAND != 0 {
            libc::signal(signal, libc::SIG_DFL);
        }
        match next.sa_sigaction {
            libc::SIG_IGN if was_sent => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                // A fault happens again on return, and then ends the process as if we weren't here.
                libc::signal(signal, libc::SIG_DFL);
                if was_sent {
                    libc::raise(signal);
                }
            }
            handler if next.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, Handler>(handler)(signal, info, context)
            }
            handler => std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

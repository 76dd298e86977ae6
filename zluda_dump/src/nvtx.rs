//! NVTX's ranges and marks. Each copy of NVTX in a program loads the library that `NVTX_INJECTION64_PATH`
//! names, and lets it fill in tables of functions. Those that it leaves alone do nothing.

use crate::{peek, spans};
use parking_lot::Mutex;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;
use trace_folder::{Extent, SpanKind};

const CALLBACKS_TABLE: u32 = 1;
const CORE_MODULE: c_int = 1;
const DOMAINS_MODULE: c_int = 5;
const LONGEST_TEXT: usize = 1024;
const WIDE_BYTES: usize = if cfg!(windows) { 2 } else { 4 };

// The kinds of message.
const NARROW: i32 = 1;
const WIDE: i32 = 2;
const REGISTERED: i32 = 3;

/// A domain or a registered string: its place in [`TEXTS`], counted from 1. The default domain is 0.
type Handle = usize;

#[repr(C)]
struct Callbacks {
    bytes: usize,
    /// Gives the addresses of a module's function pointers, and how many there are.
    functions_of: unsafe extern "system" fn(c_int, &mut *const *mut usize, &mut c_uint) -> c_int,
}

#[repr(C)]
struct Attributes {
    /// Its version and size, a category, a colour and a payload.
    _unused: [u64; 4],
    message_kind: i32,
    message: usize,
}

struct Pushed {
    domain: Handle,
    name: String,
    start: SystemTime,
}

static TEXTS: Mutex<Vec<String>> = Mutex::new(Vec::new());
/// The names of the ranges that any thread may end.
static STARTED: Mutex<BTreeMap<u64, String>> = Mutex::new(BTreeMap::new());

thread_local! {
    static PUSHED: RefCell<Vec<Pushed>> = const { RefCell::new(Vec::new()) };
}

fn registered(handle: Handle) -> Option<String> {
    TEXTS.lock().get(handle.checked_sub(1)?).cloned()
}

fn text(kind: i32, message: usize) -> String {
    let unit = |index: usize| {
        let bytes = peek::bytes(message.wrapping_add(index * WIDE_BYTES), WIDE_BYTES)?;
        Some((bytes.iter().rev()).fold(0, |unit, &byte| unit << 8 | u32::from(byte)))
    };
    match kind {
        NARROW => peek::text(message, LONGEST_TEXT).map(|it| String::from_utf8_lossy(&it).into()),
        WIDE => {
            let units = (0..LONGEST_TEXT).map_while(unit).take_while(|&it| it != 0);
            Some(
                units
                    .map(|it| char::from_u32(it).unwrap_or('\u{fffd}'))
                    .collect(),
            )
        }
        REGISTERED => registered(message),
        _ => None,
    }
    .unwrap_or_default()
}

/// `KIND` is that of the message, or 0 if the argument points to [`Attributes`].
fn name<const KIND: i32>(domain: Handle, argument: usize) -> String {
    let message = match KIND {
        // SAFETY: it holds only numbers.
        0 => unsafe { peek::value(argument as *const Attributes) }
            .map_or_else(String::new, |it| text(it.message_kind, it.message)),
        _ => text(KIND, argument),
    };
    match registered(domain) {
        Some(domain) => format!("{domain}: {message}"),
        None => message,
    }
}

extern "system" fn register<const KIND: i32>(message: usize) -> Handle {
    let (text, mut all) = (text(KIND, message), TEXTS.lock());
    let place = all.iter().take_while(|known| **known != text).count();
    if place == all.len() {
        all.push(text);
    }
    place + 1
}

extern "system" fn register_in<const KIND: i32>(_domain: Handle, message: usize) -> Handle {
    register::<KIND>(message)
}

extern "system" fn mark_in<const KIND: i32>(domain: Handle, argument: usize) {
    let name = name::<KIND>(domain, argument);
    spans::record(SpanKind::Nvtx, &name, SystemTime::now(), Extent::Moment);
}

extern "system" fn start_in<const KIND: i32>(domain: Handle, argument: usize) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let (id, name) = (NEXT.fetch_add(1, Relaxed), name::<KIND>(domain, argument));
    spans::record(SpanKind::Nvtx, &name, SystemTime::now(), Extent::Begins(id));
    STARTED.lock().insert(id, name);
    id
}

extern "system" fn end_in(_domain: Handle, id: u64) {
    let name = STARTED.lock().remove(&id);
    if let Some(name) = name {
        spans::record(SpanKind::Nvtx, &name, SystemTime::now(), Extent::Ends(id));
    }
}

fn depth(ranges: &[Pushed], domain: Handle) -> c_int {
    ranges.iter().filter(|it| it.domain == domain).count() as c_int
}

/// Like a pop, it gives the range's depth, or a negative number if it fails.
extern "system" fn push_in<const KIND: i32>(domain: Handle, argument: usize) -> c_int {
    let range = Pushed {
        domain,
        name: name::<KIND>(domain, argument),
        start: SystemTime::now(),
    };
    let pushed = PUSHED.try_with(|ranges| {
        ranges.borrow_mut().push(range);
        depth(&ranges.borrow(), domain) - 1
    });
    pushed.unwrap_or(-1)
}

extern "system" fn pop_in(domain: Handle) -> c_int {
    let popped = PUSHED.try_with(|ranges| {
        let mut ranges = ranges.borrow_mut();
        let innermost = ranges.iter().rposition(|it| it.domain == domain)?;
        let range = ranges.remove(innermost);
        spans::end(SpanKind::Nvtx, &range.name, range.start);
        Some(depth(&ranges, domain))
    });
    popped.ok().flatten().unwrap_or(-1)
}

extern "system" fn mark<const KIND: i32>(argument: usize) {
    mark_in::<KIND>(0, argument);
}

extern "system" fn start<const KIND: i32>(argument: usize) -> u64 {
    start_in::<KIND>(0, argument)
}

extern "system" fn end(id: u64) {
    end_in(0, id);
}

extern "system" fn push<const KIND: i32>(argument: usize) -> c_int {
    push_in::<KIND>(0, argument)
}

extern "system" fn pop() -> c_int {
    pop_in(0)
}

/// Each of our functions with its module and its place there.
fn functions() -> [(c_int, usize, *const ()); 20] {
    [
        (CORE_MODULE, 1, mark::<0> as _),
        (CORE_MODULE, 2, mark::<NARROW> as _),
        (CORE_MODULE, 3, mark::<WIDE> as _),
        (CORE_MODULE, 4, start::<0> as _),
        (CORE_MODULE, 5, start::<NARROW> as _),
        (CORE_MODULE, 6, start::<WIDE> as _),
        (CORE_MODULE, 7, end as _),
        (CORE_MODULE, 8, push::<0> as _),
        (CORE_MODULE, 9, push::<NARROW> as _),
        (CORE_MODULE, 10, push::<WIDE> as _),
        (CORE_MODULE, 11, pop as _),
        (DOMAINS_MODULE, 1, mark_in::<0> as _),
        (DOMAINS_MODULE, 2, start_in::<0> as _),
        (DOMAINS_MODULE, 3, end_in as _),
        (DOMAINS_MODULE, 4, push_in::<0> as _),
        (DOMAINS_MODULE, 5, pop_in as _),
        (DOMAINS_MODULE, 10, register_in::<NARROW> as _),
        (DOMAINS_MODULE, 11, register_in::<WIDE> as _),
        (DOMAINS_MODULE, 12, register::<NARROW> as _),
        (DOMAINS_MODULE, 13, register::<WIDE> as _),
    ]
}

/// Gives 1 if it succeeds.
///
/// # Safety
/// Only NVTX calls it.
#[unsafe(no_mangle)]
unsafe extern "system" fn InitializeInjectionNvtx2(
    table: extern "system" fn(u32) -> Option<&'static Callbacks>,
) -> c_int {
    let Some(callbacks) = table(CALLBACKS_TABLE).filter(|it| it.bytes >= size_of::<Callbacks>())
    else {
        return 0;
    };
    for (module, place, function) in functions() {
        let (mut slots, mut count) = (std::ptr::null(), 0);
        // SAFETY: it gives `count` addresses, each null or that of a pointer to a function of our function's type.
        unsafe {
            if (callbacks.functions_of)(module, &mut slots, &mut count) != 0
                && place < count as usize
                && let Some(slot) = slots.add(place).read().as_mut()
            {
                *slot = function as usize;
            }
        }
    }
    1
}

//! Calls every export once, with one kind of handle and one kind of pointer, and prints each result.

use crate::objects::{self, Object};
use cuda_types::*;
use robustness::{call, cu, must, new_context};
use std::process::{Command, Stdio};

const MADE_UP: usize = 0x0bad_0bad_0ba0;

struct Arguments<'a> {
    /// `null`, `live`, `stale` or `invented`.
    handles: &'a str,
    /// `null`, or `zeroed` memory.
    pointers: &'a str,
    live: Vec<Object>,
    has_bad_handle: bool,
}

impl Arguments<'_> {
    /// Zero, unless the C type is a pointer, a size or a handle.
    fn make<T>(&mut self, c_type: &str) -> T {
        let kind = c_type.rsplit([':', ' ']).next().unwrap();
        let word = match kind {
            _ if c_type.starts_with('*') && self.pointers == "null" => 0,
            // Leaked, because the driver may keep it.
            _ if c_type.starts_with('*') => vec![0_u128; 256].leak().as_ptr().addr(),
            "usize" => usize::from(self.handles != "null"),
            _ => self.handle(kind),
        };
        let mut value = std::mem::MaybeUninit::<T>::zeroed();
        // SAFETY: zero is valid for every argument, and only types of a word's size get anything else.
        unsafe {
            if word != 0 {
                value.as_mut_ptr().cast::<usize>().write(word);
            }
            value.assume_init()
        }
    }

    fn handle(&mut self, kind: &str) -> usize {
        if self.handles == "null" {
            return 0;
        }
        let is_number = [
            "CUdeviceptr",
            "CUtexObject",
            "CUsurfObject",
            "CUmemGenericAllocationHandle",
        ]
        .contains(&kind);
        match (self.handles, objects::make(kind)) {
            ("live", object) => {
                let handle = object.as_ref().map_or(0, |object| object.handle.addr());
                self.live.extend(object);
                handle
            }
            (_, None) if !is_number && !objects::is_foreign(kind) => 0,
            (handles, object) => {
                self.has_bad_handle |= !is_number;
                let stale = object.map(|Object { handle, destroy }| (destroy(), handle.addr()).1);
                stale.filter(|_| handles == "stale").unwrap_or(MADE_UP)
            }
        }
    }
}

type Caller = fn(&mut Arguments<'_>) -> CUresult;

macro_rules! callers {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        const CALLERS: &[(&str, Caller)] = &[$((stringify!($name), |_arguments| {
            // SAFETY: none. That the driver survives is what is being tested.
            unsafe { cu::$name($(_arguments.make::<$type>(stringify!($type))),*) }
        })),*];
    };
}
cuda_base::with_functions!(callers);

fn number(result: CUresult) -> u32 {
    result.err().map_or(0, |error| error.0.get())
}

/// `case` is such as `stale-zeroed`. A success in spite of a stale or made-up handle prints `accepted`.
pub fn run(case: &str, names: &[&str]) {
    let (handles, pointers) = case.split_once('-').expect("HANDLES-POINTERS");
    let mut arguments = Arguments {
        handles,
        pointers,
        live: Vec::new(),
        has_bad_handle: false,
    };
    let context = new_context();
    for (name, caller) in CALLERS.iter().filter(|(name, _)| names.contains(name)) {
        crate::allow_seconds(60);
        arguments.has_bad_handle = false;
        match caller(&mut arguments) {
            Ok(()) if arguments.has_bad_handle => println!("{name} accepted"),
            result => println!("{name} {}", number(result)),
        }
        // Undo what a call that worked may have done.
        must!(cuCtxSetCurrent(context));
        arguments
            .live
            .drain(..)
            .for_each(|object| (object.destroy)());
        if name.contains("BeginCapture") {
            let _ = call!(cuStreamEndCapture(
                CU_STREAM_PER_THREAD,
                &mut CUgraph::default()
            ));
        }
    }
}

/// Runs the sweep in a child, and after a crash or a hang in another, from the next export.
/// Without names it takes all exports.
pub fn supervise(case: &str, wanted: &[&str]) {
    let mut names = Vec::from_iter(CALLERS.iter().map(|(name, _)| *name));
    names.retain(|name| wanted.is_empty() || wanted.contains(name));
    let mut next = 0;
    while next < names.len() {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child
            .args(["sweep-once", case])
            .args(&names[next..])
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        let lines = String::from_utf8(output.stdout).unwrap();
        print!("{lines}");
        next += lines.lines().count();
        if !output.status.success() {
            println!("{} crashed", names.get(next).unwrap_or(&"exit"));
            next += 1;
        }
    }
}

//! What the simulator tells the outside: faults, its own shortcomings, and statistics.

use crate::agent::Agent;
use crate::ffi::Data;
use crate::loader::Kernel;
use crate::status::{Error, Status};
use crate::system::PAGES;
use parking_lot::Mutex;
use sim_amdgpu::{Access, Counts, Dispatch, Rights, Time};
use std::fmt::Arguments;
use std::fs::File;
use std::io::{Write, stderr};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// `hsa_amd_event_t`, holding a memory fault.
#[repr(C)]
struct Event {
    kind: u64,
    agent: Agent,
    address: u64,
    reason: u32,
}

type EventHandler = extern "C" fn(&Event, Data) -> Status;

static EVENT_HANDLERS: Mutex<Vec<(EventHandler, Data)>> = Mutex::new(Vec::new());

static HALTED: AtomicBool = AtomicBool::new(false);

/// After a page fault, AMD's kernel driver runs none of the process's queues again.
pub fn is_halted() -> bool {
    HALTED.load(Ordering::SeqCst)
}

fn print(line: Arguments) {
    // There is nowhere left to report a failure to.
    let _ = stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn note(message: Arguments) {
    print(format_args!("simulator: {message}"));
}

pub fn stop(message: Arguments) -> ! {
    note(message);
    std::process::abort()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_register_system_event_handler(
    handler: Option<EventHandler>,
    data: Data,
) -> Status {
    EVENT_HANDLERS
        .lock()
        .push((handler.ok_or(Error::INVALID_ARGUMENT)?, data));
    Ok(())
}

/// Aborts with the real runtime's message, unless a registered handler deals with the fault.
pub fn page_fault(gpu: usize, address: u64, access: Access) {
    HALTED.store(true, Ordering::SeqCst);
    let readable = PAGES.rights(address).include(Rights::to(Access::Read, gpu));
    let (reason, cause) = match access {
        Access::Write if readable => (2, "Write access to a read-only page"),
        _ => (1, "Page not present or supervisor privilege"),
    };
    let (node, address) = (gpu + 1, address & !(sim_amdgpu::PAGE_BYTES - 1));
    let agent = Agent::at(node);
    let event = Event {
        kind: 0,
        agent,
        address,
        reason,
    };
    let handlers = EVENT_HANDLERS.lock().clone();
    if handlers
        .iter()
        .filter(|&&(handler, data)| handler(&event, data).is_ok())
        .count()
        > 0
    {
        return;
    }
    let address = if address == 0 {
        "(nil)".into()
    } else {
        format!("{address:#x}")
    };
    print(format_args!(
        "Memory access fault by GPU node-{node} (Agent handle: {:#x}) on address {address}. Reason: {cause}.",
        agent.0
    ));
    std::process::abort()
}

/// Appends a line to the file that `ZLUDA_SIM_STATISTICS` names.
pub fn statistics(kernel: &Kernel, dispatch: &Dispatch, counts: Counts, time: Option<Time>) {
    static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
        let path = std::env::var_os("ZLUDA_SIM_STATISTICS")?;
        let file = File::options().create(true).append(true).open(&path);
        Some(file.unwrap_or_else(|error| stop(format_args!("cannot open {path:?}: {error}"))))
    });
    let Some(mut file) = FILE.as_ref() else {
        return;
    };
    let (lanes, lds, scratch) = (
        dispatch.descriptor.lanes(),
        dispatch.lds_bytes,
        dispatch.scratch_bytes,
    );
    let (vgprs, sgprs) = (kernel.resources.vgprs, kernel.resources.sgprs);
    let waves = dispatch.group.iter().product::<u32>().div_ceil(lanes);
    let occupancy = dispatch.code.target().occupancy(vgprs, waves, lds);
    let time = time.map_or_else(
        String::new,
        |Time {
             cycles,
             busiest: (unit, percent),
         }| { format!(" cycles={cycles} busiest={unit} busy={percent}") },
    );
    let line = format!(
        "format=1 kernel={} instructions={} flat={} matrix={} lanes={lanes} vgprs={vgprs} sgprs={sgprs} \
         scratch={scratch} lds={lds} occupancy={occupancy} scratch_used_once={}{time}\n",
        kernel.name.replace(char::is_whitespace, "_"),
        counts.instructions,
        counts.flat,
        counts.matrix,
        u8::from(crate::scratch::is_used_once(scratch, lanes)),
    );
    if let Err(error) = file.write_all(line.as_bytes()) {
        stop(format_args!("cannot write statistics: {error}"));
    }
}

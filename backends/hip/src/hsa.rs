//! The few calls that go past HIP, to the HSA runtime that it brought with it. Windows has none.

use backend_api::{Error, PciAddress, Result};
use libloading::Library;
use std::ffi::c_void;
use std::ptr::null_mut;

type Status = u32;
type Agent = u64;

const SUCCESS: Status = 0;
const ERROR: Status = 0x1000;

#[repr(C)]
struct Rights {
    permissions: u32,
    agent: Agent,
}

/// An event starts with its kind.
type EventHandler = unsafe extern "C" fn(kind: *const u32, data: *mut c_void) -> Status;
type Visitor = unsafe extern "C" fn(Agent, agents: *mut Vec<Agent>) -> Status;

pub struct Hsa {
    register_handler: unsafe extern "C" fn(EventHandler, data: *mut c_void) -> Status,
    iterate_agents: unsafe extern "C" fn(Visitor, agents: *mut Vec<Agent>) -> Status,
    agent_info: unsafe extern "C" fn(Agent, attribute: u32, value: *mut u32) -> Status,
    set_access:
        unsafe extern "C" fn(address: u64, bytes: u64, *const Rights, count: usize) -> Status,
}

impl Hsa {
    /// Its functions work once HIP has started.
    pub fn below(hip: &Library) -> Option<Self> {
        // SAFETY: the types are those of HSA's headers. The search covers the library's dependencies.
        unsafe {
            Some(Self {
                register_handler: *hip.get(b"hsa_amd_register_system_event_handler").ok()?,
                iterate_agents: *hip.get(b"hsa_iterate_agents").ok()?,
                agent_info: *hip.get(b"hsa_agent_get_info").ok()?,
                set_access: *hip.get(b"hsa_amd_vmem_set_access").ok()?,
            })
        }
    }

    /// HSA ends the process on a kernel's page fault, unless a handler claims the event.
    pub fn claim_page_faults(&self) {
        unsafe extern "C" fn on_event(kind: *const u32, _: *mut c_void) -> Status {
            const MEMORY_FAULT: u32 = 0;
            // SAFETY: HSA passes a whole event.
            if unsafe { *kind } != MEMORY_FAULT {
                return ERROR;
            }
            crate::gate::close_after_fault();
            SUCCESS
        }
        // SAFETY: neither HIP nor the driver is ever unloaded.
        unsafe { (self.register_handler)(on_event, null_mut()) };
    }

    /// For one whole mapping. `permissions` has the values of HIP's access flags.
    pub fn set_access(
        &self,
        gpu: PciAddress,
        address: u64,
        bytes: u64,
        permissions: u32,
    ) -> Result<()> {
        let rights = Rights {
            permissions,
            agent: self.agent_at(gpu).ok_or(Error::InvalidValue)?,
        };
        // SAFETY: HSA checks the range, and reads one structure.
        let status =
            crate::gate::pass(|| unsafe { (self.set_access)(address, bytes, &rights, 1) })?;
        if status == SUCCESS {
            Ok(())
        } else {
            Err(Error::InvalidValue)
        }
    }

    /// `None` for a partitioned GPU, whose agents share an address.
    fn agent_at(&self, pci: PciAddress) -> Option<Agent> {
        const BUS_DEVICE_FUNCTION: u32 = 0xa006;
        const DOMAIN: u32 = 0xa00f;
        unsafe extern "C" fn collect(agent: Agent, agents: *mut Vec<Agent>) -> Status {
            // SAFETY: it is the list below.
            unsafe { (*agents).push(agent) };
            SUCCESS
        }
        let mut agents = Vec::new();
        // SAFETY: `collect` takes this list.
        unsafe { (self.iterate_agents)(collect, &mut agents) };
        let info = |agent, attribute| {
            let mut value = 0;
            // SAFETY: both attributes are 32-bit numbers.
            (unsafe { (self.agent_info)(agent, attribute, &mut value) } == SUCCESS).then_some(value)
        };
        agents.retain(|&agent| {
            let place = info(agent, BUS_DEVICE_FUNCTION).map(|number| number >> 3);
            place == Some(pci.bus << 5 | pci.device) && info(agent, DOMAIN) == Some(pci.domain)
        });
        (agents.len() == 1).then(|| agents[0])
    }
}

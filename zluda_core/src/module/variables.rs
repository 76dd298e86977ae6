//! A module's variables. They are the driver's memory, because kernels are compiled one by one.

use super::Code;
use super::source::Failure;
use crate::context::Context;
use crate::device::Device;
use crate::memory::map::{Allocation, Origin, Owned};
use crate::{Error, Handle, Object, Result, memory};
use backend_api::MemoryKind;
use ptx_abi::StateSpace;
use ptx_syntax::{Initializer, Program};
use std::ops::Range;

/// Initial values this close together are uploaded in one copy.
const MAX_GAP: u64 = 64 << 10;

/// The variables in one kind of memory.
struct Block {
    allocation: Option<Owned>,
    /// Ids and addresses, by rising address. Without constants, the ids rise too.
    placed: Vec<(u32, u64)>,
}

pub(crate) struct Variables {
    _own: Block,
    /// By id. 0 for a variable in shared or local memory.
    addresses: Vec<u64>,
    pub constants: Range<u64>,
}

impl Block {
    /// Without a context, it holds the managed variables.
    fn allocate(
        program: &Program,
        device: &'static Device,
        context: Option<&Context>,
    ) -> Result<Self> {
        let kind = context.map_or(MemoryKind::Managed, |_| MemoryKind::Device);
        let members = program.variables().iter().zip(0..).filter(|(variable, _)| {
            variable.managed == (kind == MemoryKind::Managed)
                && !matches!(variable.space, StateSpace::Shared | StateSpace::Local)
        });
        // Constants lie side by side, so that one comparison tells whether an address is theirs.
        let mut members = Vec::from_iter(members);
        members.sort_by_key(|(variable, _)| variable.space != StateSpace::Const);
        let (mut placed, mut end, mut alignment) = (Vec::new(), 0_u64, 1);
        for (variable, id) in members {
            // As wide as the widest load, and as a texture needs.
            let align = u64::from(variable.align).max(if variable.size >= 256 { 256 } else { 16 });
            let offset = end
                .checked_next_multiple_of(align)
                .ok_or(Error::OUT_OF_MEMORY)?;
            placed.push((id, offset));
            (end, alignment) = (
                offset.saturating_add(variable.size.max(1) + memory::checked::red_zone()),
                align.max(alignment),
            );
        }
        if placed.is_empty() {
            return Ok(Self {
                allocation: None,
                placed,
            });
        }
        let bytes =
            end.min(1 << 62).next_multiple_of(16) + if alignment > 256 { alignment } else { 0 };
        let mut allocation = Allocation::whole(
            device.allocate(kind, bytes)?,
            bytes,
            kind,
            device,
            Origin::Variables,
        );
        allocation.context = context.map_or(Handle::NULL, Object::handle);
        let start = allocation.address.next_multiple_of(alignment);
        for (id, address) in &mut placed {
            *address += start;
            memory::checked::note_variable(*address, &program.variables()[*id as usize]);
        }
        Ok(Self {
            allocation: Some(Owned(allocation.insert())),
            placed,
        })
    }

    fn note_addresses(&self, addresses: &mut [u64]) {
        for &(id, address) in &self.placed {
            addresses[id as usize] = address;
        }
    }

    fn initialise(&self, program: &Program, addresses: &[u64]) -> Result {
        let Some(Owned(allocation)) = &self.allocation else {
            return Ok(());
        };
        let mut runs: Vec<(u64, Vec<u8>)> = Vec::new();
        for &(id, address) in &self.placed {
            let bytes = initializer(program, id)?.relocate(|other| addresses[other as usize]);
            match runs.last_mut() {
                _ if bytes.is_empty() => {}
                Some((start, run)) if address - *start <= run.len() as u64 + MAX_GAP => {
                    run.resize((address - *start) as usize, 0);
                    run.extend(bytes);
                }
                _ => runs.push((address, bytes)),
            }
        }
        allocation.device.run_now(|queue| {
            queue.fill(&backend_api::Fill::words(
                allocation.address,
                0,
                allocation.bytes / 4,
            ))?;
            runs.iter()
                .try_for_each(|(address, bytes)| queue.transfer(&memory::upload(*address, bytes)))
        })
    }
}

fn initializer(program: &Program, id: u32) -> Result<Initializer> {
    program
        .initializer(id)
        .map_err(|error| Failure::from(error).report())
}

/// Managed variables are shared by all contexts, and the runtime asks for them before it has one.
/// As on NVIDIA's driver, their initial values can't point to a context's own variables.
pub(super) struct Managed(Block);

impl Managed {
    pub fn of<'a>(code: &'a Code, device: &'static Device) -> Result<&'a Self> {
        code.managed.get_or_try_init(|| {
            let program = code.program()?;
            let block = Block::allocate(program, device, None)?;
            let mut addresses = vec![0; program.variables().len()];
            block.note_addresses(&mut addresses);
            block.initialise(program, &addresses)?;
            Ok(Self(block))
        })
    }

    pub fn address(&self, id: u32) -> Result<u64> {
        let position = self.0.placed.binary_search_by_key(&id, |entry| entry.0);
        position
            .map(|at| self.0.placed[at].1)
            .map_err(|_| Error::NOT_FOUND)
    }
}

impl Variables {
    pub fn create(code: &Code, context: &Context) -> Result<Self> {
        let (program, device) = (code.program()?, context.device);
        let (own, managed) = (
            Block::allocate(program, device, Some(context))?,
            Managed::of(code, device)?,
        );
        let mut addresses = vec![0; program.variables().len()];
        own.note_addresses(&mut addresses);
        managed.0.note_addresses(&mut addresses);
        own.initialise(program, &addresses)?;
        let constants = (program.variables().iter().zip(&addresses))
            .filter(|(variable, _)| variable.space == StateSpace::Const)
            .map(|(variable, &address)| address..address + variable.size);
        Ok(Self {
            constants: constants.reduce(|a, b| a.start..b.end).unwrap_or(0..0),
            _own: own,
            addresses,
        })
    }

    pub fn address(&self, id: u32) -> u64 {
        self.addresses.get(id as usize).copied().unwrap_or(0)
    }
}

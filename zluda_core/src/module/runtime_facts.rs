//! What the device runtime is told before a launch, so that it can answer queries and check launches.

use super::source::Failure;
use super::{Function, Module};
use crate::context::Context;
use crate::device::{MAX_THREADS, SHARED_BYTES_WITHOUT_OPT_IN};
use crate::{Result, driver};
use cuda_types::{CUdevice_attribute, CUfunction_attribute as A, CUlimit};
use ptx_syntax::device_runtime::{
    ATTRIBUTES, GRAPH_LAUNCH, HEADER_BYTES, LIMITS, RECORD_HEAD, STEPS,
};
use std::collections::BTreeSet;
use std::sync::Arc;

/// NVIDIA's driver starts children while their parent runs. Ours all wait, so they get more room.
const LEAST_RECORD_BYTES: u64 = 16 << 20;
const MOST_RECORDS: u64 = 1 << 24;
/// A kernel's description in `u32`, without its address and its error.
const DESCRIPTION_WORDS: usize = 13 + 2 * STEPS as usize;

/// What a kernel's text says of its use of the device runtime.
pub(crate) struct Needs {
    pub kernels: Vec<usize>,
    pub launches_graphs: bool,
}

/// The two tables of a kernel's description, without regard to its opt-in for shared memory.
pub(super) struct Occupancy {
    blocks_by_warps: Vec<u32>,
    too_many_bytes_by_blocks: Vec<u32>,
}

pub(crate) struct Layout<'a> {
    context: &'a Context,
    pub record_bytes: usize,
    pub capacity: u32,
    devices: u32,
    attributes: Vec<u32>,
    kernel_count: u32,
    kernels: Vec<u32>,
}

fn code<T>(result: &Result<T>) -> u32 {
    result.as_ref().err().map_or(0, |error| error.0.get())
}

fn halves(long: u64) -> [u32; 2] {
    [long as u32, (long >> 32) as u32]
}

impl<'a> Layout<'a> {
    pub fn of(module: &'a Arc<Module>, named: &BTreeSet<usize>) -> Result<Self> {
        let (context, program) = (&*module.context, module.code.program()?);
        let parameters = module.code.most_parameter_bytes.max(RECORD_HEAD);
        let record_bytes = RECORD_HEAD + parameters.next_multiple_of(64);
        let wanted = context.limit(CUlimit::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT)?;
        let devices = &driver::get()?.devices;
        let answers = devices
            .iter()
            .flat_map(|device| (0..ATTRIBUTES).map(|id| device.attribute(CUdevice_attribute(id))));
        let mut kernels = Vec::new();
        for &index in named {
            let description = module.function_at(index).and_then(|it| it.describe());
            kernels.extend(halves(program.kernel_address(index)));
            kernels.push(code(&description));
            kernels.extend(description.unwrap_or_else(|_| vec![0; DESCRIPTION_WORDS]));
        }
        Ok(Self {
            context,
            record_bytes,
            capacity: wanted.clamp(LEAST_RECORD_BYTES / record_bytes as u64, MOST_RECORDS) as u32,
            devices: devices.len() as u32,
            attributes: (answers.flat_map(|it| [code(&it), it.unwrap_or(0) as u32])).collect(),
            kernel_count: named.len() as u32,
            kernels,
        })
    }

    fn kernels_offset(&self) -> u64 {
        (HEADER_BYTES + 4 * self.attributes.len()) as u64
    }

    pub fn records_offset(&self) -> u64 {
        self.kernels_offset() + 4 * self.kernels.len() as u64
    }

    pub fn bytes(&self) -> u64 {
        self.records_offset() + u64::from(self.capacity) * self.record_bytes as u64
    }

    /// All that comes before the records.
    pub fn contents_at(&self, address: u64) -> Vec<u8> {
        let context = self.context;
        let (device, cache) = (
            context.device.ordinal as u32,
            context.cache_preference.lock().0,
        );
        let queue = [self.record_bytes as u32, self.capacity, 0, 0];
        let counts = [device, self.devices, self.kernel_count, cache];
        let offsets = [
            self.records_offset(),
            HEADER_BYTES as u64,
            self.kernels_offset(),
            0,
        ];
        let limits = (0..LIMITS).map(|id| context.limit(CUlimit(id)));
        let longs = (offsets.into_iter().map(|offset| address + offset))
            .chain(limits.flat_map(|it| [code(&it).into(), it.unwrap_or(u64::MAX)]));
        let header = queue
            .into_iter()
            .chain(counts)
            .chain(longs.flat_map(halves));
        let words = header.chain(self.attributes.iter().chain(&self.kernels).copied());
        words.flat_map(u32::to_le_bytes).collect()
    }
}

impl Function {
    pub(crate) fn runtime_needs(&self) -> Result<&Needs> {
        self.needs.get_or_try_init(|| {
            let program = self.module.code.program()?;
            let source = program.kernel_source(self.index);
            let source = source.map_err(|error| Failure::from(error).report())?;
            Ok(Needs {
                kernels: program.kernels_named_in(&source),
                launches_graphs: source.functions.iter().any(|it| it.name == GRAPH_LAUNCH),
            })
        })
    }

    fn occupancy(&self) -> Result<&Occupancy> {
        self.occupancy.get_or_try_init(|| {
            let room = self.module.context.device.capability.shared_bytes_per_block;
            let too_many = |blocks| self.least_excess_shared(blocks, 1, room);
            let fitting = |warps| self.fitting_blocks(warps * MAX_THREADS / STEPS, 0);
            Ok(Occupancy {
                blocks_by_warps: (1..=STEPS).map(fitting).collect::<Result<_>>()?,
                too_many_bytes_by_blocks: (1..=STEPS).map(too_many).collect::<Result<_>>()?,
            })
        })
    }

    fn describe(&self) -> Result<Vec<u32>> {
        let attribute = |id| self.attribute(id).map(i32::cast_unsigned);
        let fixed = attribute(A::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let dynamic = attribute(A::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?;
        let room = self.module.context.device.capability.shared_bytes_per_block;
        // NVIDIA's runtime lets a child that has opted in take more than it has asked for.
        let has_opted_in = fixed + dynamic > SHARED_BYTES_WITHOUT_OPT_IN;
        let mut words = vec![if has_opted_in { room - fixed } else { dynamic }];
        for size in [
            A::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
            A::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES,
            A::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
        ] {
            words.extend([attribute(size)?, 0]);
        }
        for number in [
            A::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
            A::CU_FUNC_ATTRIBUTE_NUM_REGS,
            A::CU_FUNC_ATTRIBUTE_PTX_VERSION,
            A::CU_FUNC_ATTRIBUTE_BINARY_VERSION,
            A::CU_FUNC_ATTRIBUTE_CACHE_MODE_CA,
        ] {
            words.push(attribute(number)?);
        }
        words.push(0);
        let occupancy = self.occupancy()?;
        words.extend(&occupancy.blocks_by_warps);
        let too_many = occupancy.too_many_bytes_by_blocks.iter();
        words.extend(too_many.map(|&bytes| bytes.min(dynamic + 1)));
        Ok(words)
    }
}

//! A launch is one dispatch, or several where the grid is too large for the device or for the workspace.

use super::{Encoder, Sink};
use crate::kernel::VulkanKernel;
use backend_api::tiles;
use backend_api::{Error, Launch, Memory, Result};
use ptx_abi::vulkan::{Arguments, push};

/// The workspace starts with this much room for arguments. What the compiler has spilled follows.
const ARGUMENT_ROOM: u64 = 64 << 10;
const MOST_SPILLED: u64 = 64 << 20;

struct Constants {
    bytes: [u8; 256],
    used: usize,
}

impl Constants {
    fn set(&mut self, offset: u32, value: &[u8]) {
        let end = offset as usize + value.len();
        self.bytes[offset as usize..end].copy_from_slice(value);
        self.used = self.used.max(end.next_multiple_of(4));
    }

    fn set_triple(&mut self, offset: u32, values: [u32; 3]) {
        self.set(offset, values.map(u32::to_le_bytes).as_flattened());
    }
}

impl<S: Sink> Encoder<'_, S> {
    pub(super) fn launch(&self, kernel: &VulkanKernel, launch: &Launch<'_>) -> Result<()> {
        let space = self.shared.space;
        let (pipeline, spilled) = kernel.pipeline(self.gpu, launch)?;
        let grid = launch.grid.map(u64::from);
        let blocks: u64 = grid.iter().product();
        let at_once = spilled.map_or(blocks, |bytes| blocks.min(MOST_SPILLED / u64::from(bytes)));
        if launch.cooperative && at_once < blocks {
            return Err(Error::OutOfResources);
        }
        let is_pushed = kernel.launch.arguments == Arguments::Pushed;
        let lasting = match is_pushed {
            true => None,
            false => self.sink.lasting_arguments(launch.arguments)?,
        };
        let workspace = (spilled.is_some() || !is_pushed && lasting.is_none())
            .then(|| {
                self.sink
                    .workspace(ARGUMENT_ROOM + at_once * u64::from(spilled.unwrap_or(0)))
            })
            .transpose()?;
        let address = workspace.as_ref().map_or(0, |it| it.address());

        let mut constants = Constants {
            bytes: [0; _],
            used: 0,
        };
        constants.set_triple(push::GRID, launch.grid);
        constants.set(push::SPILLED, &(address + ARGUMENT_ROOM).to_le_bytes());
        let mut in_memory = Vec::new();
        if is_pushed {
            constants.set(push::ARGUMENTS, launch.arguments);
        } else if let Some(block) = &lasting {
            constants.set(push::ARGUMENTS, &block.address().to_le_bytes());
        } else {
            constants.set(push::ARGUMENTS, &address.to_le_bytes());
            let mut words = launch.arguments.to_vec();
            words.resize(words.len().next_multiple_of(4), 0);
            // The workspace may span two buffers.
            let first = space.locate(address).ok_or(Error::InvalidValue)?;
            let rest = words.split_off(words.len().min(first.bytes as usize));
            in_memory.push((first, words));
            in_memory.extend(
                space
                    .locate(address + first.bytes)
                    .filter(|_| !rest.is_empty())
                    .map(|it| (it, rest)),
            );
        }

        let limits = &self.shared.gpu.support.properties.limits;
        let threads = u64::from(launch.block.iter().product::<u32>());
        let pace = kernel.paces.of(launch);
        for tile in tiles(grid, limits.max_compute_work_group_count[0].into(), at_once) {
            constants.set_triple(push::FIRST_BLOCK, tile.origin.map(|it| it as u32));
            let size = tile.extent.map(|it| it as u32);
            if self.gpu.support.has_time_limit() && pace.milliseconds().is_none() {
                self.sink.start_submission()?;
            }
            self.sink.add(|batch| {
                // For each tile, since another thread's launch may come between two.
                for (place, words) in &in_memory {
                    batch.write(*place, words);
                }
                batch.dispatch(pipeline, &constants.bytes[..constants.used], size);
                batch.weigh(tile.volume().saturating_mul(threads));
                batch.heed(&pace);
                for memory in workspace.iter().chain(&lasting) {
                    batch.keep(memory.clone());
                }
            })?;
        }
        Ok(())
    }
}

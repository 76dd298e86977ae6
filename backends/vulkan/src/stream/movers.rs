//! Copies and fills by kernel. They take any shape, and on the device they are several times as
//! fast as Vulkan's commands.

use super::line::Line;
use super::{Encoder, Sink};
use crate::gpu::Gpu;
use crate::pipeline::{Pipeline, Recipe};
use ash::vk;
use backend_api::Result;
use backend_api::tiles;
use once_cell::sync::OnceCell;
use std::sync::Arc;

const CODE: &[u8] = include_bytes!("../../shaders/generated/move.spv");
const BLOCK: u64 = 256;
/// Every device takes this many blocks at once.
const MOST_BLOCKS: u64 = 65535;
pub const WIDEST_UNIT: u64 = 16;
const UNITS: [u64; 4] = [WIDEST_UNIT, 4, 2, 1];

/// A pipeline for each unit, to copy and to fill, made when it is first needed.
pub struct Movers {
    gpu: &'static Gpu,
    pipelines: [[OnceCell<Pipeline>; 2]; UNITS.len()],
}

/// Vulkan's address of a box, and its row and slice pitches.
pub type Layout = [u64; 3];

#[derive(Clone, Copy)]
pub enum Source {
    Memory(Layout),
    Pattern(u32),
}

impl Movers {
    pub fn new(gpu: &'static Gpu) -> Self {
        let pipelines = Default::default();
        Self { gpu, pipelines }
    }

    /// The widest unit that divides a number, and its pipeline.
    fn choose(&self, number: u64, fills: bool) -> Result<(u64, vk::Pipeline)> {
        let index = UNITS.partition_point(|&unit| !number.is_multiple_of(unit));
        let recipe = Recipe {
            code: CODE,
            entry: c"main",
            constants: &[UNITS[index] as u32, fills.into()],
            subgroup_lanes: None,
        };
        let slot = &self.pipelines[index][usize::from(fills)];
        let pipeline = slot.get_or_try_init(|| Pipeline::new(self.gpu, recipe))?;
        Ok((UNITS[index], pipeline.handle))
    }

    /// So many blocks all set the word at Vulkan's address to 1. With none, one block does nothing.
    pub(super) fn mark(&self, line: &Arc<Line>, address: u64, blocks: u32) -> Result<()> {
        let (_, pipeline) = self.choose(4, true)?;
        let constants = constants(
            [[0; 3], [address, 0, 0]],
            [1, u64::from(blocks) * BLOCK, 1],
            1,
        );
        line.add(|batch| batch.dispatch(pipeline, &constants, [blocks.max(1), 1, 1]))
    }
}

/// The shader's push constants. The extent is in units.
fn constants(sides: [Layout; 2], extent: [u64; 3], pattern: u32) -> Vec<u8> {
    let sides = sides.into_iter().flatten().flat_map(u64::to_le_bytes);
    let words = extent.map(|it| it as u32).into_iter().chain([pattern]);
    sides.chain(words.flat_map(u32::to_le_bytes)).collect()
}

/// The address of a place in a box.
pub fn address_in([start, row, slice]: Layout, [x, y, z]: [u64; 3]) -> u64 {
    start + x + y * row + z * slice
}

impl<S: Sink> Encoder<'_, S> {
    pub(super) fn move_by_kernel(&self, from: Source, to: Layout, extent: [u64; 3]) -> Result<()> {
        let [width, rows, slices] = extent;
        let (source, pattern) = match from {
            Source::Memory(layout) => (layout, None),
            Source::Pattern(pattern) => ([0; 3], Some(pattern)),
        };
        let bits = |[start, row, slice]: Layout| {
            start | (row * u64::from(rows > 1)) | (slice * u64::from(slices > 1))
        };
        let all_bits = width | bits(source) | bits(to);
        let (unit, pipeline) = self.shared.movers.choose(all_bits, pattern.is_some())?;
        for tile in tiles([width / unit, rows, slices], u64::MAX, MOST_BLOCKS * BLOCK) {
            let [x, y, z] = tile.origin;
            let moved = |side: Layout| [address_in(side, [x * unit, y, z]), side[1], side[2]];
            let constants = constants([source, to].map(moved), tile.extent, pattern.unwrap_or(0));
            let blocks = tile.volume().div_ceil(BLOCK) as u32;
            self.sink.add(|batch| {
                batch.dispatch(pipeline, &constants, [blocks, 1, 1]);
                batch.weigh(tile.volume());
            })?;
        }
        Ok(())
    }
}

//! Copies and fills of memory that the device can reach.

use super::movers::{Layout, Source, WIDEST_UNIT};
use super::{Encoder, Sink};
use crate::memory::Located;
use backend_api::{Error, Fill, Result, Side, Transfer};

/// From this size on, a kernel beats Vulkan's command within the device's memory.
const KERNEL_BYTES: u64 = 1 << 20;

/// The offset and the size of each command for a range. Gigabytes could take as long over the bus as a watchdog allows.
fn pieces(start: u64, end: u64) -> impl Iterator<Item = (u64, u64)> {
    const MOST: u64 = 256 << 20;
    let starts = (start..end).step_by(MOST as usize);
    starts.map(move |at| (at, MOST.min(end - at)))
}

pub fn layout(side: &Side) -> Layout {
    [side.address, side.row_pitch, side.slice_pitch]
}

impl<S: Sink> Encoder<'_, S> {
    pub(super) fn transfer(&self, Transfer { from, to, extent }: &Transfer) -> Result<()> {
        self.copy(layout(from), layout(to), *extent)
    }

    fn locate(&self, address: u64) -> Result<Located> {
        self.shared.space.locate(address).ok_or(Error::InvalidValue)
    }

    /// Whether a row is better left to Vulkan's own command.
    fn suits_command(&self, bytes: u64, sides: &[Located]) -> bool {
        bytes < KERNEL_BYTES
            || self.shared.gpu.support.is_software()
            || sides.iter().any(|side| side.in_host_memory)
    }

    /// Between two boxes that the device can reach.
    pub(super) fn copy(&self, from: Layout, to: Layout, extent: [u64; 3]) -> Result<()> {
        let (source, target) = (self.locate(from[0])?, self.locate(to[0])?);
        let by_kernel = |extent| {
            let from = Source::Memory([source.on_device, from[1], from[2]]);
            self.move_by_kernel(from, [target.on_device, to[1], to[2]], extent)
        };
        let [bytes, 1, 1] = extent else {
            return by_kernel(extent);
        };
        let overlaps = source.on_device.abs_diff(target.on_device) < bytes;
        if overlaps || bytes > source.bytes.min(target.bytes) {
            return by_kernel(extent);
        }
        let is_aligned = (source.on_device | target.on_device).is_multiple_of(WIDEST_UNIT);
        let mut done = 0;
        if is_aligned && !self.suits_command(bytes, &[source, target]) {
            done = bytes - bytes % WIDEST_UNIT;
            by_kernel([done, 1, 1])?;
        }
        pieces(done, bytes).try_for_each(|(at, bytes)| {
            (self.sink).add(|batch| batch.copy(source.skip(at), target.skip(at), bytes))
        })
    }

    pub(super) fn fill(&self, fill: &Fill) -> Result<()> {
        let word = match fill.element_bytes {
            1 => (fill.value & 0xff) * 0x0101_0101,
            2 => (fill.value & 0xffff) * 0x0001_0001,
            _ => fill.value,
        };
        let target = self.locate(fill.address)?;
        let bytes = fill.width * u64::from(fill.element_bytes);
        let by_kernel = |offset, bytes| match bytes {
            0 => Ok(()),
            _ => {
                let to = [target.on_device + offset, fill.row_pitch, 0];
                self.move_by_kernel(Source::Pattern(word), to, [bytes, fill.rows, 1])
            }
        };
        let is_words = fill.rows == 1 && (target.offset | bytes).is_multiple_of(4);
        if is_words && bytes <= target.bytes && self.suits_command(bytes, &[target]) {
            let fill = |(at, bytes)| {
                self.sink
                    .add(|batch| batch.fill(target.skip(at), bytes, word))
            };
            return pieces(0, bytes).try_for_each(fill);
        }
        if fill.rows > 1 || bytes < KERNEL_BYTES {
            return by_kernel(0, bytes);
        }
        // The middle of a long row can be written in the widest units.
        let head = target.on_device.wrapping_neg() % WIDEST_UNIT;
        let tail = (bytes - head) % WIDEST_UNIT;
        by_kernel(0, head)?;
        by_kernel(head, bytes - head - tail)?;
        by_kernel(bytes - tail, tail)
    }
}

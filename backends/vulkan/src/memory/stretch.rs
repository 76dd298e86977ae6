//! Memory at consecutive addresses, of any size.
//!
//! Drivers limit a buffer to 2 or 4 GiB, and pick its address themselves. But they give buffers that are made one after
//! another addresses that follow each other, upwards or downwards, once the gaps are filled.

use super::block::Block;
use super::buffer::{Buffer, Kind, Storage};
use super::space::Space;
use backend_api::{Error, Result, Share};
use std::collections::BTreeMap;

/// Powers of two, since drivers align a buffer by its size. All of a plain link is memory, used or not.
const SPARSE_LINK: u64 = 1 << 30;
const PLAIN_LINK: u64 = 256 << 20;
/// How many more links than are needed may land in gaps.
const MOST_STRAYS: usize = 64;

pub struct Stretch {
    links: Vec<Block>,
    /// The memory of all links, if they have none of their own.
    _common: Option<(Storage, Share)>,
}

impl Stretch {
    pub fn new(space: &'static Space, bytes: u64, on_host: bool) -> Result<Self> {
        let support = space.gpu.support;
        let plain = |bytes, is_shareable| match on_host {
            true => Block::on_host(space, bytes),
            false => Block::on_device(space, bytes, is_shareable),
        };
        let heaps = support.memory.memory_heaps_as_slice().iter();
        let room = match on_host {
            true => heaps.map(|it| it.size).max().unwrap_or(0),
            false => space.budget.left(),
        };
        let fits_one = bytes <= support.v11.max_memory_allocation_size;
        let links = if fits_one && bytes <= support.v13.max_buffer_size {
            vec![plain(bytes, true)?]
        } else if bytes > room {
            return Err(Error::OutOfMemory);
        } else if fits_one && !on_host {
            return Self::in_one_allocation(space, bytes);
        } else if support.has_sparse_buffers() && !on_host {
            sparse(space, bytes)?
        } else {
            // A driver may leave gaps between buffers that can be shared.
            chain(bytes, PLAIN_LINK, |bytes| plain(bytes, false))?
        };
        Ok(Self {
            links,
            _common: None,
        })
    }

    /// For Intel's driver, which limits only buffers, and puts sparse ones out of the reach of our bias.
    fn in_one_allocation(space: &'static Space, bytes: u64) -> Result<Self> {
        let share = space.budget.take(bytes)?;
        let needs = Buffer::new(space.gpu, Kind::Plain, SPARSE_LINK)?.needs();
        let storage = Storage::allocate(space.gpu, needs.size(bytes), false)?;
        let link = |offset| Block::within(space, &storage, offset, SPARSE_LINK.min(bytes - offset));
        let offsets = (0..bytes).step_by(SPARSE_LINK as usize);
        let links: Vec<_> = offsets.map(link).collect::<Result<_>>()?;
        if (links.windows(2)).any(|pair| pair[0].address + SPARSE_LINK != pair[1].address) {
            return Err(Error::OutOfMemory);
        }
        Ok(Self {
            links,
            _common: Some((storage, share)),
        })
    }

    pub fn address(&self) -> u64 {
        self.links[0].address
    }

    #[cfg(target_os = "linux")]
    pub fn parcel(&self, address: u64, bytes: u64) -> Result<backend_api::Parcel> {
        match &self.links[..] {
            [
                Block {
                    storage: Some(storage),
                    ..
                },
            ] => storage.parcel(address - self.address(), bytes),
            _ => Err(Error::Unsupported(
                "sharing an allocation that is larger than a buffer of the graphics driver",
            )),
        }
    }

    /// How many have memory behind them.
    pub fn bytes(&self) -> u64 {
        self.links.iter().map(Block::filled_bytes).sum()
    }
}

fn sparse(space: &'static Space, bytes: u64) -> Result<Vec<Block>> {
    let mut links = match bytes <= space.gpu.support.v13.max_buffer_size {
        true => vec![Block::sparse(space, bytes)?],
        false => chain(bytes, SPARSE_LINK, |bytes| Block::sparse(space, bytes))?,
    };
    let end = links[0].address + bytes;
    for link in &mut links {
        link.fill(space, link.buffer.bytes.min(end - link.address))?;
    }
    Ok(links)
}

/// Makes links until enough of them adjoin, and gives those in order.
fn chain(bytes: u64, link: u64, make: impl Fn(u64) -> Result<Block>) -> Result<Vec<Block>> {
    let (count, mut made) = (bytes.div_ceil(link), BTreeMap::new());
    while made.len() < count as usize + MOST_STRAYS {
        let block = make(link)?;
        let mut first = block.address;
        made.insert(first, block);
        while made.contains_key(&first.wrapping_sub(link)) {
            first -= link;
        }
        let mut run = (0..count).map(|index| first + index * link);
        if run.clone().all(|address| made.contains_key(&address)) {
            return Ok(run.by_ref().filter_map(|it| made.remove(&it)).collect());
        }
    }
    log::warn!("the graphics driver has no {bytes} bytes of consecutive addresses");
    Err(Error::OutOfMemory)
}

//! Finds all memory that a launch can reach, and copies it to the host.

use crate::device::Device;
use crate::memory::map::{self, Allocation, Origin};
use crate::module::Launch;
use crate::texture::Texture;
use crate::{Result, memory};
use backend_api::{Access, MemoryKind, Place};
use launch_compare::{Description, Kind, Region, level_bytes, words};
use ptx_abi::StateSpace;
use ptx_abi::texture::flag;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::sync::Arc;

/// What existed when a launch was made. The program may free it, in the stream's order, before the launch runs.
pub(super) struct Inventory {
    allocations: Vec<Arc<Allocation>>,
    textures: FxHashMap<u64, Texture>,
}

impl Inventory {
    pub fn now(launch: &Launch) -> Self {
        Self {
            allocations: map::all(),
            textures: launch.function.module.context.textures.objects(),
        }
    }
}

#[derive(Clone)]
struct Piece {
    region: Region,
    device: &'static Device,
    /// How a copy names its start.
    start: (Place, u64),
    /// The addresses that a kernel may run on into, for a mapping.
    reservation: Range<u64>,
}

impl Piece {
    fn on(device: &'static Device, address: u64, bytes: u64, kind: Kind) -> Self {
        Self {
            region: Region {
                address,
                bytes,
                kind,
            },
            device,
            start: (Place::Device, address),
            reservation: 0..0,
        }
    }

    fn of(allocation: &Arc<Allocation>) -> Self {
        let kind = match allocation.kind {
            MemoryKind::Device => Kind::Device,
            MemoryKind::Pinned => Kind::Pinned,
            MemoryKind::Managed => Kind::Managed,
        };
        let (first, bytes) = allocation.range();
        let is_mapping = matches!(allocation.origin, Origin::Mapped(_));
        let found = memory::Found {
            allocation: allocation.clone(),
            offset: 0,
        };
        Self {
            start: found.place(),
            reservation: if is_mapping {
                first..first + bytes
            } else {
                0..0
            },
            ..Self::on(
                allocation.device,
                allocation.address,
                allocation.bytes,
                kind,
            )
        }
    }

    fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.region.bytes as usize];
        let mut transfer = memory::download(self.start.1, &mut bytes);
        transfer.from.place = self.start.0;
        let copied = self.device.run_now(|queue| queue.transfer(&transfer));
        copied.map(|()| bytes)
    }
}

pub(super) struct Snapshot {
    /// By rising address.
    pieces: Vec<Piece>,
    pub description: Description,
    pub contents: Vec<Vec<u8>>,
}

struct Search<'a> {
    device: &'static Device,
    /// All that a pointer may lead to, by rising address.
    known: Vec<Piece>,
    textures: &'a FxHashMap<u64, Texture>,
    /// Pointers and texture objects all lie within this.
    bounds: Range<u64>,
    seen: FxHashSet<(u64, u64)>,
    unread: Vec<Piece>,
    found_textures: Vec<launch_compare::Texture>,
}

impl Search<'_> {
    fn add(&mut self, piece: &Piece) {
        if self.seen.insert((piece.region.address, piece.region.bytes)) {
            self.unread.push(piece.clone());
        }
    }

    /// A pointer may be right behind its memory.
    fn known_at(&self, address: u64) -> Option<usize> {
        let after = (self.known).partition_point(|it| it.region.address <= address);
        (after.checked_sub(1)).filter(|&at| address <= self.known[at].region.end())
    }

    fn follow(&mut self, word: u64) {
        if !self.bounds.contains(&word) {
            return;
        }
        if let Some(texture) = self.textures.get(&word) {
            return self.follow_texture(word, texture);
        }
        let Some(at) = self.known_at(word) else {
            return;
        };
        let Region { address, bytes, .. } = self.known[at].region;
        // Where one piece ends and the next starts, it may mean either.
        let before = (word == address).then(|| self.known_at(word - 1)).flatten();
        let before = before.filter(|&it| self.known[it].region.end() == word);
        if self.seen.contains(&(address, bytes)) && before.is_none() {
            return;
        }
        let reservation = self.known[at].reservation.clone();
        let [first, end] = [reservation.start, reservation.end]
            .map(|limit| (self.known).partition_point(|it| it.region.address < limit));
        for at in (first..end).chain([at]).chain(before) {
            self.add(&self.known[at].clone());
        }
    }

    fn follow_texture(&mut self, object: u64, texture: &Texture) {
        // A kernel can't use one whose memory is gone.
        let descriptor = self.seen.insert((object, 0)).then(|| texture.descriptor());
        let Some(Ok(mut descriptor)) = descriptor else {
            return;
        };
        for index in 0..descriptor.levels.len() {
            let level = descriptor.levels[index];
            let holder = self
                .known_at(level.address)
                .map(|at| self.known[at].region.end());
            let Some(end) = holder.filter(|&end| end > level.address) else {
                let bytes = level_bytes(&descriptor, &level);
                self.add(&Piece::on(self.device, level.address, bytes, Kind::Device));
                continue;
            };
            self.follow(level.address);
            // Programs give linear memory any size that is large enough.
            if descriptor.flags & flag::BUFFER != 0 && texture.runs_past_its_memory() {
                let texel = u64::from(descriptor.channel_bytes * descriptor.channels);
                let texels = ((end - level.address) / texel).min(level.size[0].into());
                descriptor.levels[index].size[0] = texels as u32;
            }
        }
        let is_surface = texture.sampling.is_none();
        let saved = launch_compare::Texture::new(object, is_surface, &descriptor);
        self.found_textures.push(saved);
    }
}

impl Texture {
    fn runs_past_its_memory(&self) -> bool {
        matches!(self.resource, crate::texture::Resource::Linear { address, bytes, .. } if map::span(address, bytes).is_err())
    }
}

/// Those of the kernel's module, but for the device runtime's.
fn variables(launch: &Launch) -> Result<Vec<Piece>> {
    let module = &launch.function.module;
    let (placed, device) = (module.variables()?, module.context.device);
    let all = module.code.program()?.variables().iter().zip(0..);
    let in_memory = all.filter(|&(it, id)| {
        !matches!(it.space, StateSpace::Shared | StateSpace::Local)
            && it.size > 0
            && module.code.runtime_block != Some(id)
    });
    let piece = |(variable, id): (&ptx_syntax::Variable, u32)| {
        let name = variable.name.clone();
        Piece::on(
            device,
            placed.address(id),
            variable.size,
            Kind::Variable { id, name },
        )
    };
    Ok(in_memory.map(piece).collect())
}

impl Snapshot {
    /// `None` if the launch reaches more than `most_bytes`.
    pub fn take(launch: &Launch, inventory: &Inventory, most_bytes: u64) -> Result<Option<Self>> {
        let (function, info) = (&launch.function, &launch.prepare()?.info);
        let (context, variables) = (&function.module.context, variables(launch)?);
        let device = context.device;
        if info.uses_heap {
            context.services_for(info)?;
        }
        let heap_kind = if info.uses_heap {
            Kind::Heap
        } else {
            Kind::Device
        };
        let heap =
            (context.heap()).map(|it| Piece::on(device, it.start, it.end - it.start, heap_kind));
        let holds_variables = |it: &Allocation| {
            let addresses = it.address..it.address + it.bytes;
            matches!(it.origin, Origin::Variables)
                && (variables.iter()).any(|it| addresses.contains(&it.region.address))
        };
        let allocations = (inventory.allocations.iter())
            .filter(|it| it.access(device) != Access::None && !holds_variables(it));
        let mut known = Vec::from_iter(allocations.map(Piece::of).chain(heap.clone()));
        known.extend(variables.iter().cloned());
        known.sort_by_key(|it| it.region.address);
        let ends = known
            .iter()
            .flat_map(|it| [it.region.address, it.region.end()]);
        let ends = ends.chain(inventory.textures.keys().copied());
        let mut search = Search {
            device,
            bounds: ends.clone().min().unwrap_or(0)..ends.max().map_or(0, |last| last + 1),
            known,
            textures: &inventory.textures,
            seen: FxHashSet::default(),
            unread: Vec::new(),
            found_textures: Vec::new(),
        };

        let source = function
            .module
            .code
            .program()?
            .kernel_source(function.index);
        let named = source.map(|it| it.variables).unwrap_or_default();
        let is_named = |it: &&Piece| matches!(it.region.kind, Kind::Variable { id, .. } if named.iter().any(|it| it.id == id));
        let heap = heap.iter().filter(|_| info.uses_heap);
        (variables.iter().filter(is_named).chain(heap)).for_each(|piece| search.add(piece));
        words(0, &launch.arguments).for_each(|word| search.follow(word));
        let (mut read, mut total) = (Vec::new(), 0);
        while let Some(piece) = search.unread.pop() {
            total += piece.region.bytes;
            if total > most_bytes {
                return Ok(None);
            }
            let bytes = piece.read()?;
            words(piece.region.address, &bytes).for_each(|word| search.follow(word));
            read.push((piece, bytes));
        }

        read.sort_by_key(|(piece, _)| piece.region.address);
        let (pieces, contents): (Vec<_>, Vec<_>) = read.into_iter().unzip();
        let (regions, contents) = joined(&pieces, contents);
        let description = Description {
            kernel: function.name().to_string_lossy().into_owned(),
            kernel_index: function.index,
            grid: launch.geometry.grid,
            block: launch.geometry.block,
            dynamic_shared_bytes: launch.geometry.dynamic_shared,
            stack_bytes: context.stack_bytes(),
            cooperative: launch.cooperative,
            arguments: launch.arguments.to_vec(),
            regions,
            textures: search.found_textures,
        };
        Ok(Some(Self {
            pieces,
            description,
            contents,
        }))
    }

    /// What the same regions hold now.
    pub fn read_again(&self) -> Result<Vec<Vec<u8>>> {
        let contents = self.pieces.iter().map(Piece::read).collect::<Result<_>>()?;
        Ok(joined(&self.pieces, contents).1)
    }
}

/// Pieces that touch or overlap become one region, so that they stay together wherever they are moved.
fn joined(pieces: &[Piece], contents: Vec<Vec<u8>>) -> (Vec<Region>, Vec<Vec<u8>>) {
    let is_plain = |it: &Region| !matches!(it.kind, Kind::Variable { .. } | Kind::Heap);
    let mut all: Vec<(Region, Vec<u8>)> = Vec::new();
    for (Piece { region, .. }, bytes) in pieces.iter().zip(contents) {
        match all.last_mut() {
            Some((last, held))
                if region.address <= last.end() && is_plain(last) && is_plain(region) =>
            {
                let shared = (last.end() - region.address) as usize;
                held.extend(bytes.get(shared..).unwrap_or_default());
                last.bytes = held.len() as u64;
            }
            _ => all.push((region.clone(), bytes)),
        }
    }
    all.into_iter().unzip()
}

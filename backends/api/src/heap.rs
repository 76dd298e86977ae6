//! Best-fit ranges within large chunks of memory.

use std::collections::{BTreeMap, BTreeSet};

pub struct Heap<Chunk> {
    /// The size of each chunk, and what keeps it alive.
    chunks: BTreeMap<u64, (u64, Chunk)>,
    free: BTreeMap<u64, u64>,
    free_by_size: BTreeSet<(u64, u64)>,
    pub reserved: u64,
}

impl<Chunk> Default for Heap<Chunk> {
    fn default() -> Self {
        Self {
            chunks: BTreeMap::new(),
            free: BTreeMap::new(),
            free_by_size: BTreeSet::new(),
            reserved: 0,
        }
    }
}

impl<Chunk> Heap<Chunk> {
    pub fn add_chunk(&mut self, address: u64, bytes: u64, chunk: Chunk) {
        self.chunks.insert(address, (bytes, chunk));
        self.reserved += bytes;
        self.list(address, bytes);
    }

    /// The chunk that holds an address, and the offset there.
    pub fn chunk_of(&self, address: u64) -> Option<(&Chunk, u64)> {
        let (start, (bytes, chunk)) = self.chunks.range(..=address).next_back()?;
        (address - start < *bytes).then_some((chunk, address - start))
    }

    fn list(&mut self, address: u64, bytes: u64) {
        self.free.insert(address, bytes);
        self.free_by_size.insert((bytes, address));
    }

    fn unlist(&mut self, address: u64) -> u64 {
        let bytes = self.free.remove(&address).unwrap_or(0);
        self.free_by_size.remove(&(bytes, address));
        bytes
    }

    pub fn take(&mut self, bytes: u64) -> Option<u64> {
        let &(size, address) = self.free_by_size.range((bytes, 0)..).next()?;
        self.unlist(address);
        if size > bytes {
            self.list(address + bytes, size - bytes);
        }
        Some(address)
    }

    /// Joins the range with its neighbours, but never across the border of a chunk.
    pub fn give_back(&mut self, mut address: u64, mut bytes: u64) {
        if !self.chunks.contains_key(&(address + bytes)) {
            bytes += self.unlist(address + bytes);
        }
        if let Some((&before, &size)) = self.free.range(..address).next_back()
            && before + size == address
            && !self.chunks.contains_key(&address)
        {
            (address, bytes) = (before, bytes + self.unlist(before));
        }
        self.list(address, bytes);
    }

    /// Removes unused chunks while more than `keep` bytes would not be undercut.
    pub fn trim(&mut self, keep: u64) -> Vec<Chunk> {
        let (free, reserved) = (&self.free, &mut self.reserved);
        let is_spare = |address: &u64, (bytes, _): &mut (u64, Chunk)| {
            let spare = free.get(address) == Some(bytes) && *reserved - *bytes >= keep;
            *reserved -= if spare { *bytes } else { 0 };
            spare
        };
        let removed: Vec<_> = self.chunks.extract_if(.., is_spare).collect();
        let unlist = |(address, (_, chunk))| {
            self.unlist(address);
            chunk
        };
        removed.into_iter().map(unlist).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_ranges_join_within_a_chunk_only() {
        let mut heap = Heap::default();
        heap.add_chunk(100, 100, 'a');
        heap.add_chunk(200, 100, 'b');
        let taken = [40, 30, 30, 100].map(|bytes| (heap.take(bytes).unwrap(), bytes));
        assert_eq!(taken.map(|range| range.0), [100, 140, 170, 200]);
        assert_eq!(heap.take(1), None);
        for index in [0, 3, 2] {
            heap.give_back(taken[index].0, taken[index].1);
        }
        assert_eq!(heap.take(101), None);
        assert_eq!(heap.trim(150), []);
        assert_eq!(heap.trim(0), ['b']);
        heap.give_back(140, 30);
        assert_eq!(heap.take(100), Some(100));
        assert_eq!(heap.reserved, 100);
    }
}

//! Moves a launch to other addresses, and its results back.
//!
//! Memory has no types, so every aligned 8 bytes that look like a pointer or a texture object count as one.

use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

const WORD: usize = size_of::<u64>();

/// The bytes before the first aligned word.
fn lead(address: u64, bytes: &[u8]) -> usize {
    (address.wrapping_neg() as usize % WORD).min(bytes.len())
}

/// The aligned words among bytes that start at this address.
pub fn words(address: u64, bytes: &[u8]) -> impl Iterator<Item = u64> {
    let (words, _) = bytes[lead(address, bytes)..].as_chunks();
    words.iter().map(|&word| u64::from_le_bytes(word))
}

#[derive(Default)]
struct Map {
    /// The start, the size and the new start, by rising start.
    ranges: Vec<[u64; 3]>,
    objects: FxHashMap<u64, u64>,
}

impl Map {
    fn of(mut ranges: Vec<[u64; 3]>) -> Self {
        ranges.sort_unstable();
        let objects = FxHashMap::default();
        Self { ranges, objects }
    }

    /// A pointer may be right behind its memory.
    fn get(&self, word: u64) -> Option<u64> {
        if let Some(&object) = self.objects.get(&word) {
            return Some(object);
        }
        let after = self.ranges.partition_point(|it| it[0] <= word);
        let [start, bytes, new] = self.ranges[after.checked_sub(1)?];
        (word - start <= bytes).then(|| new + (word - start))
    }

    /// Most words are plain data, far outside this.
    fn bounds(&self) -> RangeInclusive<u64> {
        let ends = self.ranges.iter().flat_map(|it| [it[0], it[0] + it[1]]);
        let all = ends.chain(self.objects.keys().copied());
        all.clone().min().unwrap_or(1)..=all.max().unwrap_or(0)
    }
}

pub struct Relocation {
    there: Map,
    back: Map,
}

impl Relocation {
    /// Each region's address, size and new address.
    pub fn new(regions: Vec<[u64; 3]>) -> Self {
        let back = regions.iter().map(|&[old, bytes, new]| [new, bytes, old]);
        Self {
            back: Map::of(back.collect()),
            there: Map::of(regions),
        }
    }

    pub fn add_object(&mut self, old: u64, new: u64) {
        self.there.objects.insert(old, new);
        self.back.objects.insert(new, old);
    }

    pub fn address(&self, old: u64) -> u64 {
        self.there.get(old).unwrap_or(old)
    }

    /// The bytes that were at `address`, with their pointers moved.
    pub fn moved(&self, address: u64, bytes: &[u8]) -> Vec<u8> {
        let (mut moved, bounds) = (bytes.to_vec(), self.there.bounds());
        for word in moved[lead(address, bytes)..].as_chunks_mut().0 {
            let old = u64::from_le_bytes(*word);
            if bounds.contains(&old) {
                *word = self.address(old).to_le_bytes();
            }
        }
        moved
    }

    /// Turns `after`, which the kernel made of the `given` form of `before`, into the program's terms.
    pub fn move_back(&self, address: u64, [before, given]: [&[u8]; 2], after: &mut [u8]) {
        let (start, bounds) = (lead(address, after), self.back.bounds());
        let earlier = words(address, before).zip(words(address, given));
        for (word, (before, given)) in after[start..].as_chunks_mut().0.iter_mut().zip(earlier) {
            let new = u64::from_le_bytes(*word);
            if new == given {
                *word = before.to_le_bytes();
            } else if bounds.contains(&new) {
                *word = self.back.get(new).unwrap_or(new).to_le_bytes();
            }
        }
    }
}

#[test]
fn pointers_and_objects_move_there_and_back() {
    let bytes =
        |words: [u64; 4]| [&[9; 4][..], words.map(u64::to_le_bytes).as_flattened()].concat();
    let mut relocation = Relocation::new(vec![[1000, 100, 5000], [1100, 50, 3000]]);
    relocation.add_object(77, 88);
    let before = bytes([1099, 1150, 77, 5001]);
    let given = relocation.moved(4, &before);
    assert_eq!(given, bytes([5099, 3050, 88, 5001]));
    let mut after = bytes([3000, 1151, 88, 5001]);
    relocation.move_back(4, [&before, &given], &mut after);
    assert_eq!(after, bytes([1100, 1151, 77, 5001]));
}

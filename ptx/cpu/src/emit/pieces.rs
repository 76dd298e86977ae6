//! Accesses whose lane addresses follow a known pattern: a few contiguous accesses (*pieces*) and a
//! constant shuffle replace a gather or a scatter.

use super::Emitter;
use super::lanes::poison;
use super::memory::{CACHE_LINE, STREAM_AHEAD};
use super::place::{Place, Row};
use ptx_ir::Type;
use ptx_llvm::{Ty, Val};
use std::collections::BTreeMap;

/// The smallest page of any host.
const PAGE: i64 = 4096;
/// With more pieces than this per member, a gather is as fast.
const MOST_PIECES: usize = 16;

/// Equal-sized ranges that contain every element a load needs, in elements from lane 0's address.
pub struct Cover {
    starts: Vec<i64>,
    width: i64,
    /// The position of the element needed, by member and then by lane.
    wanted: Vec<Vec<i64>>,
}

/// A contiguous range to store: its start, and each element's index in the members' concatenated vectors.
pub type Run = (i64, Vec<u32>);

impl Emitter<'_> {
    fn positions(&self, place: &Place<'_>) -> Option<Vec<Vec<i64>>> {
        let (group, size) = (place.group, i64::from(place.group.ty.bytes()));
        let pattern = place.pattern().filter(|_| group.ty != Type::I128)?;
        let position = |bytes: i64| {
            (bytes % size == 0 && bytes.unsigned_abs() < 1 << 30).then_some(bytes / size)
        };
        let of_member = |member| {
            let lanes = pattern[..self.gang.lanes as usize].iter();
            lanes
                .map(|&offset| position(offset.checked_add(place.member_offset(member))?))
                .collect()
        };
        (0..group.members.len()).map(of_member).collect()
    }

    pub(super) fn cover(&self, place: &Place<'_>) -> Option<Cover> {
        let (wanted, size) = (self.positions(place)?, i64::from(place.group.ty.bytes()));
        let mut sorted = wanted.concat();
        sorted.sort_unstable();
        let (first, end) = (*sorted.first()?, sorted.last()? + 1);
        // What lies between two mapped addresses is mapped too, if they are this close.
        if !place.is_private() && (end - first) * size > PAGE {
            return None;
        }
        let starts = |width: i64| {
            let mut starts: Vec<i64> = Vec::new();
            for &position in &sorted {
                if starts.last().is_none_or(|start| position >= start + width) {
                    starts.push(position.min(end - width));
                }
            }
            starts
        };
        let register = i64::from(self.isa.lanes()) * 4 / size;
        let outputs = wanted.len() as u64 * u64::from(self.gang.lanes).div_ceil(register as u64);
        // Each piece costs a load, and each register of pieces a shuffle per result register.
        let cost = |(width, starts): &(i64, Vec<i64>)| {
            starts.len() as u64
                + outputs * (starts.len() as u64 * *width as u64).div_ceil(register as u64)
        };
        let widths = (0..=register.ilog2())
            .map(|bits| 1 << bits)
            .filter(|&width| width <= end - first);
        let options = widths
            .map(|width| (width, starts(width)))
            .filter(|(_, starts)| starts.len() <= MOST_PIECES);
        let (width, starts) = options.min_by_key(cost)?;
        Some(Cover {
            starts,
            width,
            wanted,
        })
    }

    /// Whether the whole cover is safe to read. Inactive lanes may hold invalid addresses.
    pub(super) fn may_read(&mut self, place: &Place<'_>, row: &Row, cover: &Cover) -> Val {
        let size = i64::from(place.group.ty.bytes());
        let (first, last) = (
            cover.starts[0],
            cover.starts[cover.starts.len() - 1] + cover.width,
        );
        let full = self.is_full();
        if place.is_private() && (last - first) * size <= ptx_abi::cpu::PADDING as i64 {
            return row.holds.clone();
        }
        if place.is_private() || full == Val::bool(true) {
            return self.both(&row.holds, &full);
        }
        let address = self.w.cast("ptrtoint", &row.first, Ty::I64);
        let start = self.with("add", &address, (first * size) as u64);
        let within = self.with("and", &start, PAGE as u64 - 1);
        let on_one_page = self.test("icmp ule", &within, (PAGE - (last - first) * size) as u64);
        let is_mapped = self.w.binary("or", &full, &on_one_page);
        self.both(&row.holds, &is_mapped)
    }

    pub(super) fn load_cover(&mut self, place: &Place<'_>, row: &Row, cover: &Cover) -> Vec<Val> {
        let (ty, width) = (Ty::from(place.group.ty), cover.width as u32);
        if !place.is_private() {
            self.prefetch_beyond(place, row, cover);
        }
        let load = |&start: &i64| {
            let pointer = self.at(&row.first, start * i64::from(place.group.ty.bytes()));
            self.load(ty.with_lanes(width), &pointer, 1)
        };
        let pieces: Vec<_> = cover.starts.iter().map(load).collect();
        let all = if width == 1 {
            let empty = poison(ty.with_lanes(pieces.len().next_power_of_two().max(2) as u32));
            (0..).zip(&pieces).fold(empty, |all, (at, piece)| {
                self.w.insert(&all, piece, &Val::i32(at))
            })
        } else {
            self.concatenate(pieces)
        };
        let index = |&position: &i64| {
            let piece = cover
                .starts
                .partition_point(|start| start + cover.width <= position);
            piece as u32 * width + (position - cover.starts[piece]) as u32
        };
        let pick =
            |positions: &Vec<i64>| self.shuffle(&all, &poison(all.ty), positions.iter().map(index));
        cover.wanted.iter().map(pick).collect()
    }

    /// Prefetches ahead: kernels that stream like this do too much between loads for the CPU to run ahead
    /// by itself.
    fn prefetch_beyond(&mut self, place: &Place<'_>, row: &Row, cover: &Cover) {
        let line =
            |start: &i64| (start * i64::from(place.group.ty.bytes())).div_euclid(CACHE_LINE as i64);
        let mut lines: Vec<_> = cover.starts.iter().map(line).collect();
        lines.dedup();
        for line in lines {
            self.prefetch(&row.first, STREAM_AHEAD + line * CACHE_LINE as i64);
        }
    }

    pub(super) fn runs(&self, place: &Place<'_>) -> Option<Vec<Run>> {
        let register = self.isa.lanes() * 4 / place.group.ty.bytes();
        let positions = self.positions(place)?;
        let sources: BTreeMap<i64, u32> = positions.concat().into_iter().zip(0..).collect();
        let mut runs: Vec<Run> = Vec::new();
        for (position, source) in sources {
            match runs.last_mut() {
                Some((start, run))
                    if *start + run.len() as i64 == position && run.len() < register as usize =>
                {
                    run.push(source)
                }
                _ => runs.push((position, vec![source])),
            }
        }
        (runs.len() <= MOST_PIECES * positions.len()).then_some(runs)
    }

    pub(super) fn store_runs(
        &mut self,
        place: &Place<'_>,
        row: &Row,
        runs: &[Run],
        values: &[Val],
    ) -> Vec<Val> {
        let vectors = values.iter().map(|value| self.splat(value)).collect();
        let all = self.concatenate(vectors);
        for (start, sources) in runs {
            let piece = match sources[..] {
                [only] => self.w.extract(&all, &Val::i32(only)),
                _ => self.shuffle(&all, &poison(all.ty), sources.iter().copied()),
            };
            let pointer = self.at(&row.first, start * i64::from(place.group.ty.bytes()));
            self.store(&piece, &pointer, 1);
        }
        Vec::new()
    }
}

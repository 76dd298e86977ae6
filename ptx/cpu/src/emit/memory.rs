//! What loads and stores have in common. Each tries the fastest form that the lanes' addresses may allow,
//! behind a run-time check if that is unproven, and falls back on one that works for any addresses.

use super::Emitter;
use super::place::{Place, Row};
use super::transpose::QUAD;
use crate::plan::Group;
use ptx_ir::{Op, Order, Space, Type};
use ptx_llvm::{Ty, Val};

pub const CACHE_LINE: usize = 64;
const PREFETCH_BYTES: i64 = 384;
pub const STREAM_AHEAD: i64 = 2048;

impl<'a> Emitter<'a> {
    pub(super) fn access(&mut self, op: Op, group: &'a Group) {
        let place = self.place(group);
        // CPUs do not tear the aligned elements of a vector access, so ordering it takes only fences.
        let order = if place.is_private() {
            Order::Plain
        } else {
            group.access.order
        };
        let results = match op {
            Op::Load(_) => {
                self.fence(if order == Order::Plain {
                    order
                } else {
                    Order::Relaxed
                });
                let results = self.load_group(&place);
                self.fence(order);
                results
            }
            Op::Store(_) => {
                self.fence(order);
                self.store_group(&place);
                self.fence(if matches!(order, Order::Plain | Order::Sequential) {
                    order
                } else {
                    Order::Relaxed
                });
                Vec::new()
            }
            _ => self.atomic(&place),
        };
        for (member, result) in group.members.iter().zip(results) {
            self.define(member.inst, result);
        }
    }

    /// Loads the group's members for one lane.
    pub(super) fn load_members(&mut self, place: &Place<'_>, pointer: &Val) -> Vec<Val> {
        let (group, ty) = (place.group, Ty::from(place.group.ty));
        let load = |index| {
            let pointer = self.at(pointer, place.member_offset(index));
            match whole(group) {
                true => self.w.value(
                    ty,
                    format_args!("load atomic {ty}, {pointer} monotonic, align 16"),
                ),
                false => self.load(ty, &pointer, 1),
            }
        };
        (0..group.members.len()).map(load).collect()
    }

    pub(super) fn store_members(
        &mut self,
        place: &Place<'_>,
        pointer: &Val,
        values: &[Val],
    ) -> Vec<Val> {
        for (index, value) in values.iter().enumerate() {
            let pointer = self.at(pointer, place.member_offset(index));
            match whole(place.group) {
                true => self.w.statement(format_args!(
                    "store atomic {value}, {pointer} monotonic, align 16"
                )),
                false => self.store(value, &pointer, 1),
            }
        }
        Vec::new()
    }

    /// Like [`Group::fields`], but for the host's memory.
    pub(super) fn fields(place: &Place<'_>) -> Option<u32> {
        match place.group.access.space {
            _ if place.group.ty == Type::I128 => None,
            Space::Local => place.stride.map(|_| 1),
            _ => place.group.fields().map(|fields| fields as u32),
        }
    }

    /// Whether all lanes are active and their addresses follow the predicted stride or pattern.
    pub(super) fn is_whole_row(&mut self, row: &Row) -> Val {
        let full = self.is_full();
        self.both(&row.holds, &full)
    }

    /// The index of each member among the fields that start at the first.
    pub(super) fn member_fields(place: &Place<'_>) -> Vec<u32> {
        let (members, size) = (&place.group.members, i64::from(place.group.ty.bytes()));
        members
            .iter()
            .map(|member| ((member.offset - members[0].offset) / size) as u32)
            .collect()
    }

    /// How many 16-byte quads the members span, if moving them four words at a time pays.
    pub(super) fn quads(&self, place: &Place<'_>) -> Option<u32> {
        let (group, fields) = (place.group, Self::member_fields(place).last()? + 1);
        // A vector access may be padded up to its alignment.
        let padded = fields == 3 && group.access.align >= 16;
        let fits = group.ty.bytes() == 4
            && self.gang.lanes >= QUAD
            && (fields.is_multiple_of(QUAD) || padded);
        fits.then_some(fields.div_ceil(QUAD))
    }

    pub(super) fn row_pointers(&mut self, place: &Place<'_>, row: &Row) -> Vec<Val> {
        let stride = place.stride.unwrap_or(0);
        (0..self.gang.lanes)
            .map(|lane| self.at(&row.first, stride.wrapping_mul(lane.into())))
            .collect()
    }

    /// A thread block that covers a 2D tile touches too little of each row to trigger the hardware
    /// prefetcher. Prefetch further along the row, where the next thread blocks will access it. Other
    /// blocks' loops mostly run along rows, so prefetch there as for a stream.
    pub(super) fn prefetch_after(&mut self, place: &Place<'_>, row: &Row) {
        let (shapes, tiled) = (
            &self.plan.shapes,
            self.gang.block.is_some_and(|[x, y, _]| x > 1 && y > 1),
        );
        let in_loop = shapes.homes[place.group.members[0].inst]
            .and_then(|block| shapes.loops.innermost(block))
            .is_some();
        if tiled == in_loop || place.is_private() || self.gang.compact {
            return;
        }
        let bytes = place.stride.unwrap_or(0) * i64::from(self.gang.lanes);
        let ahead = if in_loop {
            STREAM_AHEAD
        } else {
            PREFETCH_BYTES
        };
        for offset in (0..bytes).step_by(CACHE_LINE) {
            self.prefetch(&row.first, ahead + offset);
        }
    }

    pub(super) fn prefetch(&mut self, pointer: &Val, offset: i64) {
        // To be read, into all caches, as data.
        let args = [
            self.at(pointer, offset),
            Val::i32(0),
            Val::i32(3),
            Val::i32(1),
        ];
        self.w.intrinsic("prefetch.p0", Ty::VOID, &args);
    }
}

/// Whether the access must not tear though it is wider than a general register.
fn whole(group: &Group) -> bool {
    group.ty == Type::I128 && group.access.space == Space::Global
}

//! Loads and stores. Each tries the quickest way that the lanes' addresses may allow, with a test
//! where that is not certain, and falls back on one that works for any addresses.

use super::Emitter;
use super::lanes::poison;
use super::place::{Place, Row};
use crate::plan::Group;
use ptx_ir::{Op, Order, Space, Type};
use ptx_llvm::{Ty, Val};

impl<'a> Emitter<'a> {
    pub(super) fn access(&mut self, op: Op, group: &'a Group) {
        let place = self.place(group);
        // Processors make each aligned element of a vector access whole, so fences are all it lacks.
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

    /// The members of one lane.
    fn load_members(&mut self, place: &Place<'_>, pointer: &Val) -> Vec<Val> {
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

    fn store_members(&mut self, place: &Place<'_>, pointer: &Val, values: &[Val]) -> Vec<Val> {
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
    fn fields(place: &Place<'_>) -> Option<u32> {
        match place.group.access.space {
            _ if place.group.ty == Type::I128 => None,
            Space::Local => place.stride.map(|_| 1),
            _ => place.group.fields().map(|fields| fields as u32),
        }
    }

    /// Whether the row holds and has no idle lane.
    fn is_whole_row(&mut self, row: &Row) -> Val {
        let full = self.is_full();
        self.both(&row.holds, &full)
    }

    fn load_group(&mut self, place: &Place<'_>) -> Vec<Val> {
        let Some(stride) = place.stride else {
            return self.load_anywhere(place);
        };
        let (row, size) = (self.row_at(place), place.group.ty.bytes());
        let anywhere = |this: &mut Self| this.load_anywhere(place);
        if place.is_uniform() {
            return self.load_members(place, &row.first);
        }
        if stride == 0 {
            let once = |this: &mut Self| {
                this.load_members(place, &row.first)
                    .iter()
                    .map(|scalar| this.splat(scalar))
                    .collect()
            };
            return self.choose(&row.holds, once, anywhere);
        }
        match Self::fields(place) {
            Some(fields) if place.is_private() => self.choose(
                &row.holds,
                |this| this.load_row(place, &row, fields),
                anywhere,
            ),
            Some(1) if self.isa.masks(size) => {
                let masked = |this: &mut Self| {
                    this.choose(
                        &row.holds,
                        |this| vec![this.load_masked(place, &row)],
                        anywhere,
                    )
                };
                if self.gang.compact && self.mask != self.all_lanes() {
                    return masked(self);
                }
                let whole = self.is_whole_row(&row);
                if self.mask == self.all_lanes() {
                    return self.choose(&whole, |this| this.load_row(place, &row, 1), anywhere);
                }
                self.choose(&whole, |this| this.load_row(place, &row, 1), masked)
            }
            Some(fields) => {
                let whole = self.is_whole_row(&row);
                self.choose(&whole, |this| this.load_row(place, &row, fields), anywhere)
            }
            None if self.gang.compact => anywhere(self),
            None => {
                let whole = self.is_whole_row(&row);
                let apart = |this: &mut Self| {
                    let pointers: Vec<_> = (0..this.gang.lanes)
                        .map(|lane| this.at(&row.first, stride.wrapping_mul(lane.into())))
                        .collect();
                    this.load_apart(place, &pointers)
                };
                self.choose(&whole, apart, anywhere)
            }
        }
    }

    /// The index of each member among the fields that start at the first.
    fn member_fields(place: &Place<'_>) -> Vec<u32> {
        let (members, size) = (&place.group.members, i64::from(place.group.ty.bytes()));
        members
            .iter()
            .map(|member| ((member.offset - members[0].offset) / size) as u32)
            .collect()
    }

    /// Each member's vector, out of one that has all the fields of each lane in turn.
    fn pick_members(&mut self, place: &Place<'_>, all: &Val, fields: u32) -> Vec<Val> {
        let lanes = self.gang.lanes;
        let pick = |field: u32| match fields {
            1 => all.clone(),
            _ => self.shuffle(
                all,
                &poison(all.ty),
                (0..lanes).map(|lane| lane * fields + field),
            ),
        };
        Self::member_fields(place).into_iter().map(pick).collect()
    }

    fn load_row(&mut self, place: &Place<'_>, row: &Row, fields: u32) -> Vec<Val> {
        let used = Self::member_fields(place).last().map_or(1, |last| last + 1);
        // What follows the last lane's last member may not be mapped.
        let spare = if place.is_private() { 0 } else { fields - used };
        let start = self.at(&row.first, place.member_offset(0));
        let all = self.load(
            Ty::from(place.group.ty).with_lanes(self.gang.lanes * fields - spare),
            &start,
            1,
        );
        self.pick_members(place, &all, fields)
    }

    fn load_masked(&mut self, place: &Place<'_>, row: &Row) -> Val {
        let ty = Ty::from(place.group.ty).with_lanes(self.gang.lanes);
        let args = [
            self.at(&row.first, place.member_offset(0)),
            self.active_lanes(),
            Val::constant(ty, 0),
        ];
        self.w
            .intrinsic(&format!("masked.load.{}.p0", ty.suffix()), ty, &args)
    }

    /// Loads for all lanes, each through a pointer of its own.
    fn load_apart(&mut self, place: &Place<'_>, pointers: &[Val]) -> Vec<Val> {
        let fields = Self::member_fields(place).last().map_or(1, |last| last + 1);
        if fields == 1 || !fields.is_power_of_two() {
            return self.every_lane(&[], |this, lane, _| {
                this.load_members(place, &pointers[lane as usize])
            });
        }
        let load = |pointer| {
            let start = self.at(pointer, place.member_offset(0));
            self.load(Ty::from(place.group.ty).with_lanes(fields), &start, 1)
        };
        let parts = pointers.iter().map(load).collect();
        let all = self.concatenate(parts);
        self.pick_members(place, &all, fields)
    }

    fn load_anywhere(&mut self, place: &Place<'_>) -> Vec<Val> {
        let (group, scatter) = (place.group, self.scatter_at(place));
        let gathers = self.isa.gathers(group.ty.bytes());
        let general = |this: &mut Self| {
            if !gathers {
                return this.each_lane(std::slice::from_ref(&scatter.index), &|this, index| {
                    let pointer = this.pointer_in(&scatter, &index[0], 0);
                    this.load_members(place, &pointer)
                });
            }
            let (ty, active) = (
                Ty::from(group.ty).with_lanes(this.gang.lanes),
                this.active_lanes(),
            );
            let gather = |member| {
                let pointers =
                    this.pointer_in(&scatter, &scatter.index, place.member_offset(member));
                this.gather(ty, &pointers, &active)
            };
            (0..group.members.len()).map(gather).collect()
        };
        // With a stride, this is only the fallback.
        if self.gang.compact || place.stride.is_some() || (gathers && group.members.len() == 1) {
            return general(self);
        }
        let apart = |this: &mut Self| {
            let pointer = |lane| {
                let index = this.w.extract(&scatter.index, &Val::i32(lane));
                this.pointer_in(&scatter, &index, 0)
            };
            let pointers: Vec<_> = (0..scatter.index.ty.lanes).map(pointer).collect();
            this.load_apart(place, &pointers)
        };
        let full = self.is_full();
        self.choose(&full, apart, general)
    }

    pub(super) fn gather(&mut self, ty: Ty, pointers: &Val, lanes: &Val) -> Val {
        let name = format!("masked.gather.{}.{}", ty.suffix(), pointers.ty.suffix());
        self.w.intrinsic(
            &name,
            ty,
            &[pointers.clone(), lanes.clone(), Val::constant(ty, 0)],
        )
    }

    fn store_group(&mut self, place: &Place<'_>) -> Vec<Val> {
        let members = place.group.members.iter();
        let values: Vec<_> = members
            .map(|member| self.narrowest(self.function[member.inst].args[1]))
            .collect();
        let anywhere = |this: &mut Self| this.store_anywhere(place, &values);
        let Some(stride) = place.stride else {
            return anywhere(self);
        };
        let row = self.row_at(place);
        if stride == 0 {
            let once = |this: &mut Self| {
                let lane = this.first_lane(&this.mask.clone());
                let scalars: Vec<_> = values.iter().map(|value| this.lane(value, &lane)).collect();
                this.store_members(place, &row.first, &scalars)
            };
            return self.choose(&row.holds, once, anywhere);
        }
        let whole = self.is_whole_row(&row);
        match Self::fields(place).filter(|&fields| fields as usize == values.len()) {
            Some(1)
                if self.mask != self.all_lanes()
                    && (place.is_private() || self.isa.masks(place.group.ty.bytes())) =>
            {
                let masked = |this: &mut Self| {
                    this.choose(
                        &row.holds,
                        |this| this.store_masked(place, &row, &values[0]),
                        anywhere,
                    )
                };
                if self.gang.compact && place.is_private() {
                    return masked(self);
                }
                self.choose(&whole, |this| this.store_row(place, &row, &values), masked)
            }
            Some(_) => self.choose(
                &whole,
                |this| this.store_row(place, &row, &values),
                anywhere,
            ),
            None if self.gang.compact => anywhere(self),
            None => {
                let apart = |this: &mut Self| {
                    this.every_lane(&values, |this, lane, scalars| {
                        let pointer = this.at(&row.first, stride.wrapping_mul(lane.into()));
                        this.store_members(place, &pointer, scalars)
                    })
                };
                self.choose(&whole, apart, anywhere)
            }
        }
    }

    fn store_row(&mut self, place: &Place<'_>, row: &Row, values: &[Val]) -> Vec<Val> {
        let (lanes, fields) = (self.gang.lanes, values.len() as u32);
        let vectors = values.iter().map(|value| self.splat(value)).collect();
        let mut all = self.concatenate(vectors);
        if fields > 1 {
            all = self.shuffle(
                &all,
                &poison(all.ty),
                (0..lanes * fields).map(|at| at % fields * lanes + at / fields),
            );
        }
        let start = self.at(&row.first, place.member_offset(0));
        self.store(&all, &start, 1);
        Vec::new()
    }

    fn store_masked(&mut self, place: &Place<'_>, row: &Row, value: &Val) -> Vec<Val> {
        let (value, start, active) = (
            self.splat(value),
            self.at(&row.first, place.member_offset(0)),
            self.active_lanes(),
        );
        if place.is_private() {
            // No other thread could see the old values being written again, and it is much quicker.
            let old = self.load(value.ty, &start, 1);
            let new = self.w.select(&active, &value, &old);
            self.store(&new, &start, 1);
        } else {
            self.w.intrinsic(
                &format!("masked.store.{}.p0", value.ty.suffix()),
                Ty::VOID,
                &[value, start, active],
            );
        }
        Vec::new()
    }

    fn store_anywhere(&mut self, place: &Place<'_>, values: &[Val]) -> Vec<Val> {
        let scatter = self.scatter_at(place);
        if self.isa.scatters(place.group.ty.bytes()) {
            for (member, value) in values.iter().enumerate() {
                let args = [
                    self.splat(value),
                    self.pointer_in(&scatter, &scatter.index, place.member_offset(member)),
                    self.active_lanes(),
                ];
                let name = format!(
                    "masked.scatter.{}.{}",
                    args[0].ty.suffix(),
                    args[1].ty.suffix()
                );
                self.w.intrinsic(&name, Ty::VOID, &args);
            }
            return Vec::new();
        }
        let inputs = [std::slice::from_ref(&scatter.index), values].concat();
        let store = |this: &mut Self, scalars: &[Val]| {
            let pointer = this.pointer_in(&scatter, &scalars[0], 0);
            this.store_members(place, &pointer, &scalars[1..])
        };
        if place.stride.is_some() {
            self.each_lane(&inputs, &store)
        } else {
            self.each_lane_unrolled(&inputs, &store)
        }
    }
}

/// Whether the access must not tear though it is wider than a general register.
fn whole(group: &Group) -> bool {
    group.ty == Type::I128 && group.access.space == Space::Global
}

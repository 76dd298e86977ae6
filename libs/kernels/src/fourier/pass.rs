//! The kernel: a block transforms a few lines by Stockham's algorithm.
//!
//! In each stage a thread does a few butterflies in its registers. The first stage reads global memory and the
//! last writes it, and between two stages the numbers go through shared memory.

use super::butterfly;
use super::ends::{End, Form, Places};
use super::exchange::{Access, Exchange, Offer, when_given};
use super::roots::{Bounded, twiddle};
use super::shape::Shape;
use super::walk::{Arguments, Line, Seat, Walk};
use crate::builder::{Builder, Kind, Number, Value};
use crate::{Kernel, parts};
use std::ffi::CStr;
use std::mem::offset_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    Transform,
    /// Then multiplies by the roots that join this pass to the next.
    TransformAndTwist,
    /// The same, backwards.
    TwistAndTransform,
    /// Transforms, multiplies by the filter, and transforms the conjugate.
    Convolve,
    /// Only untangles a spectrum that took several passes, in place.
    Untangle,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pass {
    pub work: Work,
    pub shape: Shape,
    pub walk: Walk,
    pub ends: [End; 2],
}

impl Kernel for Pass {
    type Arguments = Arguments;

    fn name(&self) -> &'static CStr {
        c"fourier_pass"
    }

    fn block(&self) -> [u32; 2] {
        [(self.shape.threads * self.shape.lines) as u32, 1]
    }

    fn write(&self, code: &Builder) {
        Walk::block(code, self.shape.lines, |first_line| {
            let kind = Kind::of(self.ends[0].real);
            let block = Block {
                pass: self,
                kind,
                first_line,
                seats: (self.walk.are_across)
                    .map(|is_across| Seat::new(code, &self.shape, is_across)),
                exchange: Exchange::new(code, &self.shape, kind),
            };
            match self.work {
                Work::Untangle => block.untangle_in_place(),
                _ => block.run(),
            }
        });
    }
}

/// One of a thread's butterflies. Its numbers are those at `index`, and from there as far apart as they can be.
struct Butterfly<'c> {
    seat: Seat<'c>,
    index: Bounded<'c>,
    /// A thread with nothing left to do repeats the last butterfly, and keeps the result to itself.
    is_own: Option<Value<'c>>,
    numbers: Vec<Number<'c>>,
}

struct Block<'c> {
    pass: &'c Pass,
    kind: Kind,
    first_line: Value<'c>,
    /// For reading, and for writing.
    seats: [Seat<'c>; 2],
    exchange: Exchange<'c>,
}

impl<'c> Block<'c> {
    fn line(&self, side: usize) -> Line<'c> {
        self.pass
            .walk
            .line(self.first_line + self.seats[side].line, side)
    }

    /// A thread's share of so many butterflies, with no numbers yet.
    fn share(&self, seat: Seat<'c>, count: i64) -> Vec<Butterfly<'c>> {
        let threads = self.pass.shape.threads;
        let turn = |turn: i64| {
            let index = seat.rank.plus(turn * threads);
            Butterfly {
                seat,
                index: index.at_most(count - 1),
                is_own: (index.most >= count).then(|| index.value.below(count)),
                numbers: Vec::new(),
            }
        };
        (0..parts(count, threads)).map(turn).collect()
    }

    fn places(&self, line: Line<'c>, index: Bounded<'c>, radix: i64) -> Places<'c> {
        Places {
            first: line.first.sum(index.scaled(line.stride)),
            stride: self.pass.shape.length() / radix * line.stride,
        }
    }

    fn run(&self) {
        let Pass {
            work, shape, ends, ..
        } = self.pass;
        let (input, mut radices) = (self.line(0), shape.radices.clone());
        let mut held = self.share(self.seats[0], shape.length() / radices[0]);
        for it in &mut held {
            it.numbers = ends[0].read(input, self.places(input, it.index, radices[0]), radices[0]);
        }
        if *work == Work::TwistAndTransform {
            self.twist(input, &mut held);
        }
        if *work == Work::Convolve {
            held = self.stages(held, &radices, self.seats[0]);
            self.filter(input, &mut held);
            // The last stage leaves the numbers just where a first stage of its radix wants them.
            radices.reverse();
        }
        held = self.stages(held, &radices, self.seats[1]);
        let output = self.line(1);
        if *work == Work::TransformAndTwist {
            self.twist(output, &mut held);
        }
        let radix = radices[radices.len() - 1];
        for it in &mut held {
            ends[1].finish(
                output,
                self.places(output, it.index, radix),
                &mut it.numbers,
            );
        }
        if ends[1].form == Form::Untangled {
            return self.untangle(output, held, radix);
        }
        output.exists.code.when(output.exists, || {
            for it in &held {
                when_given(it.is_own, || {
                    ends[1].write(output, self.places(output, it.index, radix), &it.numbers)
                });
            }
        });
    }

    fn stages(
        &self,
        mut held: Vec<Butterfly<'c>>,
        radices: &[i64],
        last_seat: Seat<'c>,
    ) -> Vec<Butterfly<'c>> {
        // The length of the transforms that are already done.
        let mut done = 1;
        for (stage, &radix) in radices.iter().enumerate() {
            for it in &mut held {
                if done > 1 {
                    let turns = it.index.divided(done).1;
                    twiddle(&mut it.numbers, None, |power| {
                        turns.scaled(power).root(done * radix, self.kind)
                    });
                }
                it.numbers = butterfly::transform(&it.numbers);
            }
            if let Some(&next) = radices.get(stage + 1) {
                let seat = if stage + 2 == radices.len() {
                    last_seat
                } else {
                    self.seats[0]
                };
                held = self.regroup(held, done, [radix, next], seat);
            }
            done *= radix;
        }
        held
    }

    /// Deals one stage's results out to the butterflies of the next.
    fn regroup(
        &self,
        held: Vec<Butterfly<'c>>,
        done: i64,
        [radix, next]: [i64; 2],
        seat: Seat<'c>,
    ) -> Vec<Butterfly<'c>> {
        let (group, count) = (done * radix, self.pass.shape.length() / next);
        let are_across = [held[0].seat.is_across, seat.is_across];
        let layout =
            (self.exchange).layout(group, are_across, |rank| rank / done * group + rank % done);
        let offers = held.into_iter().map(|it| {
            let (high, low) = it.index.divided(done);
            it.offer(high.scaled(group).sum(low), done)
        });
        let offers = Vec::from_iter(offers);
        let mut dealt = self.share(seat, count);
        let requests = dealt.iter().map(|it| Access {
            seat,
            first: it.index,
            stride: count,
            count: next,
        });
        let answers = self
            .exchange
            .run(layout, &offers, &Vec::from_iter(requests));
        dealt
            .iter_mut()
            .zip(answers)
            .for_each(|(it, numbers)| it.numbers = numbers);
        dealt
    }

    fn twist(&self, line: Line<'c>, held: &mut [Butterfly<'c>]) {
        let length = self.pass.shape.length();
        let (order, column) = (length * line.stride, line.first.divided(line.stride).1);
        for it in held {
            let apart = length / it.numbers.len() as i64;
            let first = column.product(it.index).root(order, self.kind);
            twiddle(&mut it.numbers, Some(first), |power| {
                column.scaled(power * apart).root(order, self.kind)
            });
        }
    }

    fn filter(&self, line: Line<'c>, held: &mut [Butterfly<'c>]) {
        let element = self.kind.real().paired();
        let filter = line
            .sign
            .code
            .argument(Kind::S64, offset_of!(Arguments, filter));
        for it in held {
            let places = self.places(line, it.index, it.numbers.len() as i64);
            let start = filter.global() + places.first.scaled(element.bytes()).value;
            for (at, number) in (0..).zip(&mut it.numbers) {
                let factor =
                    Number::load_run(start + at * places.stride * element.bytes(), element, 1)[0];
                *number = (*number * factor).conjugate();
            }
        }
    }

    /// Brings each number together with its partner, and writes both.
    fn untangle(&self, line: Line<'c>, held: Vec<Butterfly<'c>>, radix: i64) {
        let (length, end, seat) = (self.pass.shape.length(), self.pass.ends[1], self.seats[1]);
        let layout = (self.exchange).layout(length, [seat.is_across; 2], |rank| rank);
        let offers = held.into_iter().map(|it| {
            let first = it.index;
            it.offer(first, length / radix)
        });
        let offers = Vec::from_iter(offers);
        let pairs = self.share(seat, end.length / 2 + 1);
        let request = |value| Access {
            seat,
            first: Bounded {
                value,
                most: end.length - 1,
            },
            stride: 1,
            count: 1,
        };
        let requests = pairs
            .iter()
            .flat_map(|it| [it.index.value, end.partner(it.index)].map(request));
        let numbers = self
            .exchange
            .run(layout, &offers, &Vec::from_iter(requests));
        line.exists.code.when(line.exists, || {
            for (it, both) in pairs.iter().zip(numbers.chunks(2)) {
                when_given(it.is_own, || {
                    end.untangle(line, it.index, [both[0][0], both[1][0]])
                });
            }
        });
    }

    fn untangle_in_place(&self) {
        let (line, end) = (self.line(1), self.pass.ends[1]);
        line.exists.code.when(line.exists, || {
            let places = [line.first.value, end.partner(line.first)];
            end.untangle(
                line,
                line.first,
                places.map(|place| end.get(line, place, 0)),
            );
        });
    }
}

impl<'c> Butterfly<'c> {
    fn offer(self, first: Bounded<'c>, stride: i64) -> Offer<'c> {
        Offer {
            access: Access {
                seat: self.seat,
                first,
                stride,
                count: self.numbers.len() as i64,
            },
            numbers: self.numbers,
            condition: self.is_own,
        }
    }
}

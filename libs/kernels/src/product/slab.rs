//! How a block brings a slab of A or B to shared memory. Here an element's indices are its row of A or column
//! of B, which is called *outer*, and its place along K.

use super::frame::{Factor, Span};
use super::pipeline::Feed;
use crate::builder::{Address, Builder, Kind, Number, Value};
use crate::element::{Element, Real};
use crate::view::Layout;

/// The bytes that a swizzle exchanges.
pub const CHUNK: i64 = 16;

/// Where an element is in shared memory: at `linear` plus `twist` chunks. For indices with no bit in common,
/// the first adds and the second is an exclusive or.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub linear: i64,
    pub twist: i64,
}

/// A [`Place`] that differs between threads.
#[derive(Clone, Copy)]
pub struct Places<'c> {
    start: Address<'c>,
    twist: Value<'c>,
}

impl<'c> Places<'c> {
    /// For an index below `count`.
    pub fn of(
        start: Address<'c>,
        index: Value<'c>,
        count: i64,
        place: impl Fn(i64) -> Place,
    ) -> Self {
        Self {
            start: start + index.spread(count, |it| place(it).linear),
            twist: index.spread_by_xor(count, |it| place(it).twist) * CHUNK,
        }
    }

    pub fn at(self, buffer: Value<'c>, further: Place) -> Address<'c> {
        self.start + (self.twist ^ (further.twist * CHUNK)) + buffer + further.linear
    }
}

/// How a factor is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Order {
    /// Whether that is the direction of a piece's lines.
    pub runs_along_k: bool,
    /// Whether neighbouring threads take pieces that lie side by side, and not end to end.
    pub is_crosswise: bool,
}

/// Turns the registers that were loaded for a line into numbers of the sums' type.
pub type Decoder<'d, 'c> = &'d dyn Fn(&[Value<'c>]) -> Vec<Number<'c>>;

/// How an engine keeps one factor's slab in shared memory.
pub trait Storage {
    /// Outer, and along K.
    fn size(&self) -> [i64; 2];
    fn element(&self) -> Element;
    fn bytes(&self) -> i64;
    fn place(&self, at: [i64; 2]) -> Place;

    /// A thread loads a *piece* at a time: so many adjacent elements, from each of so many adjacent lines.
    fn piece(&self) -> [i64; 2];
    /// The first element of the piece with this number. Each bit of the number is one of an index.
    fn piece_start(&self, number: i64) -> [i64; 2];
    /// Stores the registers that were loaded for each line of a piece. `at` takes indices within the piece.
    fn store<'c>(
        &self,
        decode: Decoder<'_, 'c>,
        lines: &[Vec<Value<'c>>],
        at: &dyn Fn([i64; 2]) -> Address<'c>,
    );

    /// What is stored for a number that was loaded alone.
    fn prepare<'c>(&self, number: Number<'c>) -> Number<'c> {
        number
    }
}

/// The registers that hold this many bytes of a factor as they are stored.
pub fn load_raw(address: Address<'_>, real: Real, bytes: i64) -> Vec<Value<'_>> {
    let kind = if real.bytes() < 4 {
        Kind::S32
    } else {
        Kind::of(real)
    };
    address.load_vector(kind, (bytes / real.bytes().max(4)) as usize)
}

/// The numbers in such registers.
pub fn numbers<'c>(raw: &[Value<'c>], element: Element, kind: Kind) -> Vec<Number<'c>> {
    let is_packed = element.real.bytes() < 4;
    let unpack = |&word: &Value<'c>| {
        if is_packed {
            word.unpacked(element.real)
        } else {
            vec![word]
        }
    };
    Number::from_parts(
        &Vec::from_iter(raw.iter().flat_map(unpack).map(|part| part.to(kind))),
        element.complex,
    )
}

pub struct Slab<'c, 's> {
    pub factor: Factor<'c>,
    pub storage: &'s dyn Storage,
    /// Of its first buffer.
    pub shared: Address<'c>,
    /// The tile's first outer index.
    pub first: Value<'c>,
    pub threads: i64,
}

/// A thread's pieces of each slab, and their places in shared memory.
pub struct Share<'c, 's> {
    pub storage: &'s dyn Storage,
    /// The indices of its first piece.
    pub own: [Value<'c>; 2],
    /// Those of each of its pieces, counted from there.
    pub pieces: Vec<[i64; 2]>,
    places: Places<'c>,
}

impl<'c, 's> Share<'c, 's> {
    /// If pieces are fewer than threads, some threads repeat another's work.
    pub fn new(
        code: &'c Builder,
        storage: &'s dyn Storage,
        shared: Address<'c>,
        threads: i64,
    ) -> Self {
        let ([outer, depth], [run, lines]) = (storage.size(), storage.piece());
        let (thread, pieces) = (code.thread(0), outer * depth / (run * lines));
        let (count, start) = (threads.min(pieces), |number| storage.piece_start(number));
        Self {
            storage,
            own: [0, 1].map(|axis| thread.spread(count, |it| start(it)[axis])),
            pieces: (0..pieces).step_by(threads as usize).map(start).collect(),
            places: Places::of(shared, thread, count, |it| storage.place(start(it))),
        }
    }

    /// Stores the registers of each line of each piece. `buffer` counts bytes from the first one.
    pub fn store(&self, registers: &[Vec<Value<'c>>], decode: Decoder<'_, 'c>, buffer: Value<'c>) {
        let loaded = registers.chunks(self.storage.piece()[1] as usize);
        for ([outer, k], lines) in self.pieces.iter().zip(loaded) {
            let place = |within: [i64; 2]| self.storage.place([outer + within[0], k + within[1]]);
            (self.storage).store(decode, lines, &|within| {
                self.places.at(buffer, place(within))
            });
        }
    }
}

pub struct Prefetch<'c, 's> {
    slab: &'s Slab<'c, 's>,
    share: Share<'c, 's>,
    pointer: Value<'c>,
    /// For each line of each piece, the bytes from `pointer`.
    offsets: Vec<Value<'c>>,
    registers: Vec<Vec<Value<'c>>>,
}

impl<'c> Feed<'c> for Prefetch<'c, '_> {
    fn store(&self, buffer: Value<'c>) {
        let (view, kind) = (
            self.slab.factor.view,
            Kind::of(self.share.storage.element().real),
        );
        let decode = |raw: &[Value<'c>]| {
            let stored = numbers(raw, view.element, kind).into_iter();
            stored.map(|it| view.conjugated(it)).collect()
        };
        self.share.store(&self.registers, &decode, buffer);
    }

    fn advance(&self, has_next: Value<'c>) {
        let (pointer, factor, depth) = (
            self.pointer,
            &self.slab.factor,
            self.share.storage.size()[1],
        );
        let new = match factor.runs_along_k {
            true => pointer + depth * factor.view.element.bytes(),
            false => pointer + factor.leading_bytes() * depth,
        };
        pointer.set(has_next.select(new, pointer));
        let loaded = self.slab.load(pointer, &self.offsets).concat();
        (self.registers.iter().flatten().zip(loaded)).for_each(|(register, new)| register.set(new));
    }
}

impl<'c> Slab<'c, '_> {
    fn line_bytes(&self) -> i64 {
        self.storage.piece()[0] * self.factor.view.element.bytes()
    }

    /// How many outer indices the matrix has from the tile's first on, up to the tile's size.
    fn present(&self) -> Value<'c> {
        let left = self.factor.outer - self.first;
        left.min(self.storage.size()[0]).to(Kind::S32)
    }

    /// Whether whole slabs can be prefetched in pieces: they are aligned, none straddles the matrix's edge, and
    /// their offsets fit 32 bits.
    pub fn has_pieces(&self) -> Value<'c> {
        let is_near = (self.factor.leading_bytes() >> 23).equals(0);
        let run = if self.factor.runs_along_k {
            1
        } else {
            self.storage.piece()[0]
        };
        self.factor.is_aligned(self.line_bytes()) & is_near & (self.present() & (run - 1)).equals(0)
    }

    /// Starts to load the slab that begins here. What lies beyond the matrix's edge only reaches sums that are
    /// thrown away, so the last rows are read in its place.
    pub fn prefetch(&self, start: Value<'c>) -> Prefetch<'c, '_> {
        let (storage, factor) = (self.storage, &self.factor);
        let share = Share::new(start.code, storage, self.shared, self.threads);
        let ([run, lines], bytes) = (storage.piece(), factor.view.element.bytes());
        let last = self.present() - if factor.runs_along_k { 1 } else { run };
        let leading = factor.leading_bytes().to(Kind::S32);
        let mut offsets = Vec::new();
        for piece in &share.pieces {
            let [outer, k] = [0, 1].map(|axis| share.own[axis] + piece[axis]);
            let outer = outer.min(last);
            let [line, within] = if factor.runs_along_k {
                [outer, k]
            } else {
                [k, outer]
            };
            offsets.extend((0..lines).map(|at| (line + at).mul_add(leading, within * bytes)));
        }
        let pointer = factor.pointer(self.first, start);
        Prefetch {
            slab: self,
            share,
            pointer,
            registers: self.load(pointer, &offsets),
            offsets,
        }
    }

    fn load(&self, pointer: Value<'c>, offsets: &[Value<'c>]) -> Vec<Vec<Value<'c>>> {
        let real = self.factor.view.element.real;
        let line = |offset: &Value<'c>| {
            load_raw(
                pointer.global() + offset.unsigned(),
                real,
                self.line_bytes(),
            )
        };
        offsets.iter().map(line).collect()
    }

    /// Fills the first buffer element by element, with zeros past the span's end. This serves any matrix.
    /// A thread has up to `at_once` loads in flight.
    pub fn gather(&self, span: Span<'c>, at_once: i64) {
        let (code, storage, factor) = (span.start.code, self.storage, &self.factor);
        let [outer, depth] = storage.size();
        // Neighbouring threads read neighbouring elements.
        let indices = |number: i64| match factor.runs_along_k {
            true => [number / depth, number % depth],
            false => [number % outer, number / outer],
        };
        let (count, threads) = (outer * depth, self.threads);
        let at_once = if factor.view.layout == Layout::Any {
            1
        } else {
            at_once
        };
        let at_once = (count / threads).clamp(1, at_once);
        let (last, left) = (
            self.present() - 1,
            (span.end - span.start).min(depth).to(Kind::S32),
        );
        code.count(code.thread(0), count, threads * at_once, |number| {
            let own = [0, 1].map(|axis| number.spread(count, |it| indices(it)[axis]));
            let further = Vec::from_iter((0..at_once).map(|at| indices(at * threads)));
            let loaded = Vec::from_iter(further.iter().map(|further| {
                let [outer, k] = [0, 1].map(|axis| own[axis] + further[axis]);
                let value = factor.get(self.first + outer.min(last), span.start + k.min(left - 1));
                value.map(|part| k.below(left).select(part, 0))
            }));
            let places = Places::of(self.shared, number, count, |it| storage.place(indices(it)));
            for (value, further) in loaded.into_iter().zip(further) {
                let address = places.at(number.like(0.0), storage.place(further));
                storage.prepare(value).store(address, storage.element());
            }
        });
    }
}

//! Fourier transforms of single lines in the host's memory, by RustFFT.
//!
//! Its generic code is slow to compile. This crate makes its two instances, so that a change to our other crates
//! does not make them again.
#![forbid(unsafe_code)]

use parking_lot::Mutex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
pub use rustfft::num_complex::Complex;
use rustfft::{Fft, FftNum, FftPlanner};
use std::sync::Arc;

/// The cache drops its oldest plans beyond this many, or beyond this sum of their lengths.
const MOST_PLANS: usize = 64;
const MOST_POINTS: usize = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Forward,
    Inverse,
    FromReal,
    ToReal,
}

#[derive(Clone)]
pub enum Plan<T> {
    Complex(Arc<dyn Fft<T>>),
    FromReal(Arc<dyn RealToComplex<T>>),
    ToReal(Arc<dyn ComplexToReal<T>>),
}

pub trait Precision: FftNum + Default {
    fn nearest(number: f64) -> Self;
    fn plan(kind: Kind, length: usize) -> Plan<Self>;
}

/// The most recently used plan is last.
type Cache<T> = Mutex<Vec<((Kind, usize), Plan<T>)>>;

fn make<T: FftNum>(kind: Kind, length: usize) -> Plan<T> {
    match kind {
        Kind::Forward => Plan::Complex(FftPlanner::new().plan_fft_forward(length)),
        Kind::Inverse => Plan::Complex(FftPlanner::new().plan_fft_inverse(length)),
        Kind::FromReal => Plan::FromReal(RealFftPlanner::new().plan_fft_forward(length)),
        Kind::ToReal => Plan::ToReal(RealFftPlanner::new().plan_fft_inverse(length)),
    }
}

fn cached<T: FftNum>(cache: &Cache<T>, kind: Kind, length: usize) -> Plan<T> {
    let mut plans = cache.lock();
    let plan = match plans.iter().position(|it| it.0 == (kind, length)) {
        Some(at) => plans.remove(at).1,
        None => make(kind, length),
    };
    while plans.len() >= MOST_PLANS || plans.iter().map(|it| it.0.1).sum::<usize>() > MOST_POINTS {
        plans.remove(0);
    }
    plans.push(((kind, length), plan.clone()));
    plan
}

macro_rules! precisions {
    ($($type:ty),*) => {$(
        impl Precision for $type {
            fn nearest(number: f64) -> Self {
                number as Self
            }

            #[inline(never)]
            fn plan(kind: Kind, length: usize) -> Plan<Self> {
                static PLANS: Cache<$type> = Mutex::new(Vec::new());
                cached(&PLANS, kind, length)
            }
        }
    )*};
}
precisions!(f32, f64);

#[test]
fn the_cache_keeps_the_plans_in_use_and_does_not_grow() {
    let cache = Cache::<f32>::default();
    let address = |length| match cached(&cache, Kind::Forward, length) {
        Plan::Complex(plan) => plan,
        _ => unreachable!(),
    };
    let first = address(1);
    for length in 2..200 {
        address(length);
        assert!(Arc::ptr_eq(&first, &address(1)));
    }
    assert_eq!(cache.lock().len(), MOST_PLANS);
}

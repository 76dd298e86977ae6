//! `v_trig_preop_f64`, with which a sine or cosine of doubles reduces a large angle.

use crate::float::{Exact, Float};

/// The first 1,201 bits of 2/pi.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
];

/// The 53 bits of 2/pi with this number, counted from the first that matters for the angle.
pub fn segment(angle: f64, number: u32) -> f64 {
    let exponent = angle.exponent();
    let first = 53 * (number % 32) as i32 + (exponent - 1077).max(0);
    let word = |at: i32| u128::from(*TWO_OVER_PI.get(at as usize).unwrap_or(&0));
    let bits = (word(first / 64) << 64 | word(first / 64 + 1)) << (first % 64) >> (128 - 53);
    // The largest angles get a scale that keeps their segments normal.
    let lift = if exponent >= 1968 { 128 } else { 0 };
    Exact::new(bits as f64).scaled(lift - 53 - first).nearest()
}

#[test]
fn segments_reduce_large_angles() {
    use std::f64::consts::FRAC_PI_2;
    for exponent in [0, 30, 54, 55, 300, 944] {
        let angle = 2_f64.powi(exponent);
        let quarters: f64 = (0..3).map(|it| angle * segment(angle, it) % 4.0).sum();
        assert!(
            ((quarters * FRAC_PI_2).sin() - angle.sin()).abs() < 1e-14,
            "{exponent}"
        );
    }
}

//! Local response normalisation across channels: y = x / (k + alpha * a window's sum of squares) ^ beta.

use super::named;
use crate::builder::{Kind, Value};
use crate::element::Real;
use crate::sweep::{Formula, Known, Values};
use std::ffi::CStr;

/// The inputs are the channel, and the address in channel 0 of x and, for the gradient, of y and dy. The numbers are
/// k, alpha and beta. The integers are the count of channels, the window's reach down and up, and each tensor's step
/// between channels, in bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ResponseNorm {
    pub real: Real,
    pub is_gradient: bool,
}

impl Formula for ResponseNorm {
    fn name(&self) -> &'static CStr {
        [c"response_norm", c"response_norm_gradient"][usize::from(self.is_gradient)]
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let own = named::<1>(inputs)[0].to(Kind::S32);
        let [k, alpha, beta] = [0, 1, 2].map(|at| known.number(at));
        let [channels, down, up] = [0, 1, 2].map(|at| known.word(at));
        let (x, y, dy) = (0, 1, 2);
        let load = |tensor: usize, channel| {
            let address = known
                .integer(3 + tensor)
                .mul_add(channel, inputs[1 + tensor]);
            address.global().load(self.real).to(known.kind)
        };
        let sum = |first: Value<'c>, last: Value<'c>, term: &dyn Fn(Value<'c>) -> Value<'c>| {
            let (sum, end) = (known.constant(0.0), (last + 1).min(channels));
            (known.code).count(first.max(0), end, 1, |at| sum.set(sum + term(at)));
            sum
        };
        let square = |channel| {
            let value = load(x, channel);
            value * value
        };
        let base =
            |channel: Value<'c>| sum(channel - down, channel + up, &square).mul_add(alpha, k);
        let factor = (base(own).ln() * -beta).exp();
        if !self.is_gradient {
            return vec![load(x, own) * factor];
        }
        let shares = sum(own - up, own + down, &|at| {
            load(dy, at) * load(y, at) / base(at)
        });
        vec![load(dy, own) * factor - alpha * beta * 2 * load(x, own) * shares]
    }
}

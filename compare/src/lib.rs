//! A kernel's launch with its memory, as data. `docs/compare.md` says what it is for.
//!
//! The program's driver sends each [`Launch`] and its [`Outcome`] to `zluda compare` through a [`Channel`].
//! The command has a worker process run the launch again, at other addresses ([`Relocation`]), and looks for a
//! [`Difference`] that the kernel's [`Leeway`] does not explain. It keeps the first in a [`folder`].
#![forbid(unsafe_code)]

mod channel;
mod difference;
pub mod folder;
mod launch;
mod leeway;
mod number;
mod relocation;
mod texture;

pub use channel::{Channel, Next, Ran, Recent, Request, SETTING, Session};
pub use difference::{Difference, Verdict, judge};
pub use launch::{Description, Ending, Kind, Launch, Outcome, Ptx, Region};
pub use leeway::Leeway;
pub use relocation::{Relocation, words};
pub use texture::{Texture, level_bytes};

use std::io;

fn require(holds: bool, otherwise: &str) -> io::Result<()> {
    holds.then_some(()).ok_or_else(|| damaged(otherwise))
}

fn damaged(why: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.to_string())
}

/// Reads exactly this many bytes. It takes memory only as they come.
fn read_bytes(from: impl io::Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count.min(64 << 20) as usize);
    io::Read::read_to_end(&mut from.take(count), &mut bytes)?;
    match bytes.len() as u64 == count {
        true => Ok(bytes),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

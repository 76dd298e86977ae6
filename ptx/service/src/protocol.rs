//! What passes between the driver and a worker.
//!
//! The worker sends [`GREETING`], and a message with the path of its own file. Then each [`Request`]
//! gets a [`Reply`]. A message is a little-endian `u64` length and that many bytes of postcard.

use ptx_abi::{CompileError, CompileOptions, CompiledKernel, KernelSource, Target};
use ptx_codegen::Generator;
use serde::{Deserialize, Serialize};
use std::io::{self, Read, Write};

/// The last number changes with the layout of any type in a request or a reply.
pub const GREETING: &str = concat!("zluda worker ", env!("CARGO_PKG_VERSION"), " protocol 14\n");

/// The driver encodes this in parts, so that they can make the cache's key too.
#[derive(Deserialize)]
pub struct Request {
    pub generator: Option<Generator>,
    pub source: KernelSource,
    pub target: Target,
    pub options: CompileOptions,
}

pub type Reply = Result<CompiledKernel, CompileError>;

/// A path that is not Unicode has no encoding. It gives no bytes, which fail to decode.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).unwrap_or_default()
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(io::Error::other)
}

pub fn send(channel: &mut impl Write, message: &[u8]) -> io::Result<()> {
    channel.write_all(&(message.len() as u64).to_le_bytes())?;
    channel.write_all(message)?;
    channel.flush()
}

pub fn receive(channel: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    channel.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let mut message = Vec::new();
    if channel.take(length).read_to_end(&mut message)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(message)
}

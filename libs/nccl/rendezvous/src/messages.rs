//! What a program passes between its ranks, and what those say to the host of their meeting.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, Read, Write};
use std::net::SocketAddr;

/// Ranks meet only if they have the same. Change it with any message, here or between ranks.
const FORMAT: [u8; 8] = *b"zludanc1";
pub const TICKET_BYTES: usize = 128;
pub const MOST_RANKS: usize = 1 << 16;
pub const LONGEST_GREETING: u64 = 64 << 10;

/// Keeps strangers, and the ranks of another job, out of a meeting.
pub type Secret = [u64; 2];

/// The contents of an `ncclUniqueId`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub(crate) host: SocketAddr,
    pub(crate) secret: Secret,
}

impl Ticket {
    pub fn to_bytes(self) -> [u8; TICKET_BYTES] {
        let mut bytes = [0; TICKET_BYTES];
        postcard::to_slice(&(FORMAT, self), &mut bytes).expect("an address and a secret fit");
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes.strip_prefix(&FORMAT)?).ok()
    }
}

#[derive(Serialize, Deserialize)]
pub enum Greeting {
    Join {
        rank: usize,
        size: usize,
        address: Vec<u8>,
    },
    /// Nobody will come.
    Dismiss,
}

/// Each rank's address, or what the ranks disagree on.
pub type Answer = Result<Vec<Vec<u8>>, String>;

pub fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    stream.write_all(&[&FORMAT[..], &(body.len() as u64).to_le_bytes(), &body].concat())
}

pub fn receive<T: DeserializeOwned>(mut stream: impl Read, most_bytes: u64) -> io::Result<T> {
    let (mut header, mut body) = ([[0; 8]; 2], Vec::new());
    stream.read_exact(header.as_flattened_mut())?;
    let length = u64::from_le_bytes(header[1]);
    if header[0] != FORMAT || length > most_bytes {
        return Err(io::Error::other(
            "the other side is not this release of our NCCL",
        ));
    }
    stream.take(length).read_to_end(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

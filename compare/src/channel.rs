//! What the driver, the command and its workers tell each other: lines of JSON, each followed by the bytes
//! that it announces. All three are of one build, so this is no stored format.

use crate::launch::Outline;
use crate::{Description, Launch, Outcome, Ptx, damaged, read_bytes};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// Holds a [`Session`] for the programs that `zluda compare` starts.
pub const SETTING: &str = "ZLUDA_COMPARE_SESSION";

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub socket: PathBuf,
    /// A launch that reaches more memory is left out.
    pub most_bytes: u64,
    /// So is one whose kernel's symbol lacks this text.
    pub kernel: String,
}

impl Session {
    pub fn encode(&self) -> io::Result<String> {
        Ok(serde_json::to_string(self)?)
    }

    pub fn from_env() -> Option<Self> {
        serde_json::from_str(&std::env::var(SETTING).ok()?).ok()
    }
}

/// From a driver. The command answers each with whether it wants more.
#[derive(Serialize, Deserialize)]
pub enum Next {
    /// The launch follows before it runs, since it may end the process. Then come [`Ran`] and the outcome.
    Launch {
        device: String,
        ordinal: i32,
        may_poll: bool,
    },
    LeftOut {
        kernel: String,
        why: String,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Ran {
    pub time: Duration,
    /// Whether other kernels ran meanwhile.
    pub had_company: bool,
}

/// To a worker, before a launch. It answers with the outcome.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Request {
    pub patience: Duration,
    /// Whether what looks like a pointer in memory is taken for one.
    pub follows_pointers: bool,
}

#[derive(Serialize, Deserialize)]
struct Head {
    slot: usize,
    /// The size of each unit, unless the slot holds the module already.
    units: Option<Vec<u64>>,
    description: Description,
}

/// What is known of the latest modules, each in a slot of its own.
pub struct Recent<Key, Value> {
    slots: Vec<(Arc<Key>, Value)>,
    added: usize,
}

const SLOTS: usize = 256;

impl<Key, Value> Default for Recent<Key, Value> {
    fn default() -> Self {
        let (slots, added) = Default::default();
        Self { slots, added }
    }
}

impl<Key, Value> Recent<Key, Value> {
    fn slot<E>(
        &mut self,
        key: &Arc<Key>,
        make: impl FnOnce() -> Result<Value, E>,
    ) -> Result<usize, E> {
        if let Some(slot) = self.slots.iter().position(|it| Arc::ptr_eq(&it.0, key)) {
            return Ok(slot);
        }
        let (slot, entry) = (self.added % SLOTS, (key.clone(), make()?));
        match self.slots.get_mut(slot) {
            Some(oldest) => *oldest = entry,
            None => self.slots.push(entry),
        }
        self.added += 1;
        Ok(slot)
    }

    pub fn get<E>(
        &mut self,
        key: &Arc<Key>,
        make: impl FnOnce() -> Result<Value, E>,
    ) -> Result<&Value, E> {
        self.slot(key, make).map(|slot| &self.slots[slot].1)
    }
}

pub struct Channel<R, W: Write> {
    input: BufReader<R>,
    output: BufWriter<W>,
    /// A module may be far larger than a launch's memory, so each goes only once.
    sent: Recent<Ptx, ()>,
    received: Vec<Option<Arc<Ptx>>>,
}

impl<R: Read, W: Write> Channel<R, W> {
    pub fn new(input: R, output: W) -> Self {
        Self {
            input: BufReader::new(input),
            output: BufWriter::new(output),
            sent: Recent::default(),
            received: vec![None; SLOTS],
        }
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.send_with(message, [])
    }

    fn send_with<'a>(
        &mut self,
        message: &impl Serialize,
        parts: impl IntoIterator<Item = &'a [u8]>,
    ) -> io::Result<()> {
        serde_json::to_writer(&mut self.output, message)?;
        self.output.write_all(b"\n")?;
        (parts.into_iter()).try_for_each(|part| self.output.write_all(part))?;
        self.output.flush()
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = Vec::new();
        self.input.read_until(b'\n', &mut line)?;
        Ok(serde_json::from_slice(&line)?)
    }

    pub fn send_launch(&mut self, launch: &Launch) -> io::Result<()> {
        let mut units = None;
        let note_as_new = || {
            units = Some(&launch.ptx.0);
            io::Result::Ok(())
        };
        let head = Head {
            slot: self.sent.slot(&launch.ptx, note_as_new)?,
            units: units.map(|it| it.iter().map(|unit| unit.len() as u64).collect()),
            description: launch.description.clone(),
        };
        let units = units.into_iter().flatten().map(String::as_bytes);
        let contents = launch.contents.iter().map(Vec::as_slice);
        self.send_with(&head, units.chain(contents))
    }

    pub fn receive_launch(&mut self) -> io::Result<Launch> {
        let head: Head = self.receive()?;
        let slot = (self.received.get_mut(head.slot)).ok_or_else(|| damaged("no such slot"))?;
        let mut read = |bytes| read_bytes(&mut self.input, bytes);
        if let Some(sizes) = head.units {
            let units = (sizes.into_iter()).map(|it| String::from_utf8(read(it)?).map_err(damaged));
            *slot = Some(Arc::new(Ptx(units.collect::<io::Result<_>>()?)));
        }
        let contents = head.description.regions.iter().map(|it| read(it.bytes));
        let contents = contents.collect::<io::Result<_>>()?;
        head.description.check()?;
        Ok(Launch {
            ptx: slot.clone().ok_or_else(|| damaged("an empty slot"))?,
            contents,
            description: head.description,
        })
    }

    pub fn send_outcome(&mut self, outcome: &Outcome) -> io::Result<()> {
        let changes = outcome.changes.iter().flatten().map(Vec::as_slice);
        self.send_with(&outcome.outline(), changes)
    }

    pub fn receive_outcome(&mut self, launch: &Launch) -> io::Result<Outcome> {
        let (outline, regions) = (self.receive::<Outline>()?, &launch.description.regions);
        outline.fill(regions, |_, bytes| read_bytes(&mut self.input, bytes))
    }
}

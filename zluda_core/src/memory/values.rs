//! Stream memory operations: writing a word, and waiting for one.

use super::map;
use crate::stream::Stream;
use crate::{Error, Handle, Result, error, valid};
use backend_api::{Comparison, WaitValue};
use cuda_types::CUstreamWaitValue_flags as Flags;

const MAX_OPERATIONS: usize = 256;

#[derive(Clone, Copy)]
pub enum ValueOperation {
    Wait {
        address: u64,
        bytes: u32,
        value: u64,
        flags: u32,
    },
    Write {
        address: u64,
        bytes: u32,
        value: u64,
        flags: u32,
    },
    /// Every operation of a queue is already followed by one.
    Barrier { flags: u32 },
}

#[derive(Clone)]
pub struct ValueBatch {
    pub context: Handle,
    pub operations: Vec<ValueOperation>,
}

enum Step {
    Wait(WaitValue),
    Write(u64, u32, u64),
    Nothing,
}

fn word(address: u64, bytes: u32) -> Result<u64> {
    valid(address.is_multiple_of(bytes.into()))?;
    Ok(map::span(address, bytes.into())?.device_pointer())
}

impl ValueOperation {
    fn resolve(&self) -> Result<Step> {
        match *self {
            Self::Wait {
                address,
                bytes,
                value,
                flags,
            } => {
                let comparison = match Flags(flags) {
                    Flags::CU_STREAM_WAIT_VALUE_GEQ => Comparison::AtLeast,
                    Flags::CU_STREAM_WAIT_VALUE_EQ => Comparison::Equal,
                    Flags::CU_STREAM_WAIT_VALUE_AND => Comparison::And,
                    Flags::CU_STREAM_WAIT_VALUE_NOR => Comparison::Nor,
                    _ if flags & Flags::CU_STREAM_WAIT_VALUE_FLUSH.0 != 0 => {
                        return Err(error::unsupported("flushing remote writes"));
                    }
                    _ => return Err(Error::INVALID_VALUE),
                };
                Ok(Step::Wait(WaitValue {
                    address: word(address, bytes)?,
                    bytes,
                    comparison,
                    value,
                }))
            }
            Self::Write {
                address,
                bytes,
                value,
                flags,
            } => {
                valid(flags <= 1)?;
                Ok(Step::Write(word(address, bytes)?, bytes, value))
            }
            Self::Barrier { flags } => valid(flags <= 1).map(|()| Step::Nothing),
        }
    }
}

impl ValueBatch {
    fn resolve(&self) -> Result<Vec<Step>> {
        valid(self.operations.len() <= MAX_OPERATIONS)?;
        self.operations
            .iter()
            .map(ValueOperation::resolve)
            .collect()
    }

    pub(crate) fn check(&self) -> Result {
        self.resolve().map(drop)
    }

    pub(crate) fn run(&self, stream: &Stream) -> Result {
        let steps = self.resolve()?;
        stream.enqueue(|queue| {
            steps.iter().try_for_each(|step| match *step {
                Step::Wait(wait) => queue.wait_value(&wait),
                Step::Write(address, 4, value) => {
                    queue.fill(&super::words(address, value as u32, 1))
                }
                Step::Write(address, _, value) => {
                    queue.transfer(&super::upload(address, &value.to_le_bytes()))
                }
                Step::Nothing => Ok(()),
            })
        })
    }
}

//! Fatbins: one module, for several targets, as PTX or machine code.

use crate::bytes::{Budget, number, slice, text};
use crate::{ImageError, Result, cubin};
use std::io::Read;

pub const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
pub const HEADER_BYTES: usize = 16;

const PTX: usize = 1;
const CUBIN: usize = 2;
const LINK_TIME_IR: usize = 8;
const LEAST_ENTRY_HEADER_BYTES: usize = 48;

const FOR_LINUX: usize = 0x10;
const LZ4: usize = 0x2000;
const ZSTD: usize = 0x8000;
/// A target such as `sm_90a` or `sm_100f`, whose code tends to use what other devices lack.
const ARCHITECTURE_SPECIFIC: usize = 0x30_0000;

/// One byte of an LZ4 block gives at most this many.
const LZ4_GREATEST_RATIO: usize = 255;

struct Entry<'a> {
    kind: usize,
    target: usize,
    flags: usize,
    header: &'a [u8],
    payload: &'a [u8],
}

pub fn length(fatbin: &[u8]) -> Result<usize> {
    if (number::<2>(fatbin, 4)?, number::<2>(fatbin, 6)?) != (1, HEADER_BYTES) {
        return Err(ImageError::invalid("the fatbin's version is unknown"));
    }
    Ok(number::<8>(fatbin, 8)?.saturating_add(HEADER_BYTES))
}

/// Distinguishes a real fatbin from a stray copy of the magic number in a program.
pub fn has_first_entry(fatbin: &[u8]) -> bool {
    number::<2>(fatbin, HEADER_BYTES + 2) == Ok(0x0101)
}

pub fn ptx_units(fatbin: &[u8], capability: u32) -> Result<Vec<String>> {
    let mut entries = entries(fatbin)?;
    entries.sort_by_key(|entry| {
        let above = entry.target > capability as usize;
        let distance = entry.target.abs_diff(capability as usize);
        let specific = entry.flags & ARCHITECTURE_SPECIFIC != 0;
        (entry.kind != PTX, above, distance, specific)
    });
    let mut budget = Budget::default();
    for entry in entries {
        match entry.kind {
            PTX if cfg!(windows) && entry.flags & FOR_LINUX != 0 => {
                return Ok(vec![
                    text(entry.unpack(&mut budget)?) + ptx_abi::BUILT_FOR_LINUX,
                ]);
            }
            PTX => return Ok(vec![text(entry.unpack(&mut budget)?)]),
            // All targets' cubins were built with the same options, so if any keeps its PTX, this one does.
            CUBIN => return cubin::ptx_units(&entry.unpack(&mut budget)?),
            _ => {}
        }
    }
    Err(ImageError::NoPtx)
}

pub fn is_only_link_time_ir(fatbin: &[u8]) -> bool {
    entries(fatbin).is_ok_and(|all| !all.is_empty() && all.iter().all(|it| it.kind == LINK_TIME_IR))
}

pub fn lists_ptx(fatbin: &[u8]) -> bool {
    entries(fatbin).is_ok_and(|entries| entries.iter().any(|entry| entry.kind == PTX))
}

pub fn machine_code_kernels(fatbin: &[u8]) -> Result<Vec<String>> {
    let mut budget = Budget::default();
    let mut names = Vec::new();
    for entry in entries(fatbin)?.iter().filter(|entry| entry.kind == CUBIN) {
        names.extend(cubin::kernels(&entry.unpack(&mut budget)?)?);
    }
    Ok(names)
}

fn entries(fatbin: &[u8]) -> Result<Vec<Entry<'_>>> {
    let mut rest = &slice(fatbin, 0, length(fatbin)?)?[HEADER_BYTES..];
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let header = slice(rest, 0, number::<4>(rest, 4)?)?;
        if header.len() < LEAST_ENTRY_HEADER_BYTES {
            return Err(ImageError::invalid("a fatbin entry's header is too short"));
        }
        let payload = slice(rest, header.len(), number::<8>(header, 8)?)?;
        entries.push(Entry {
            kind: number::<2>(header, 0)?,
            target: number::<4>(header, 28)?,
            flags: number::<4>(header, 40)?,
            header,
            payload,
        });
        rest = &rest[header.len() + payload.len()..];
    }
    Ok(entries)
}

impl Entry<'_> {
    fn unpack(&self, budget: &mut Budget) -> Result<Vec<u8>> {
        if self.flags & (LZ4 | ZSTD) == 0 {
            budget.spend(self.payload.len())?;
            return Ok(self.payload.to_vec());
        }
        let packed = slice(self.payload, 0, number::<4>(self.header, 16)?)?;
        let size = number::<8>(self.header, 56)?;
        budget.spend(size)?;
        let unpacked = if self.flags & LZ4 != 0 {
            lz4(packed, size)
        } else {
            zstd(packed, size)
        };
        unpacked.filter(|bytes| bytes.len() == size).ok_or_else(|| {
            ImageError::invalid("a fatbin entry does not unpack to the size that it states")
        })
    }
}

fn lz4(packed: &[u8], size: usize) -> Option<Vec<u8>> {
    let possible = size / LZ4_GREATEST_RATIO <= packed.len();
    possible.then(|| lz4_flex::block::decompress(packed, size).ok())?
}

/// The output grows as it is decoded, so a forged size allocates nothing.
fn zstd(packed: &[u8], size: usize) -> Option<Vec<u8>> {
    let decoder = ruzstd::decoding::StreamingDecoder::new(packed).ok()?;
    let mut bytes = Vec::new();
    decoder.take(size as u64 + 1).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

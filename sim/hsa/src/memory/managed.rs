//! Shared virtual memory, on which HIP builds managed memory. Nothing migrates, so its attributes are
//! only remembered, except for those that give a GPU access.

use super::{mapping, pages_around};
use crate::agent::Agent;
use crate::copy;
use crate::ffi::Array;
use crate::signal::Signal;
use crate::status::{Error, Status, require};
use crate::system::PAGES;
use parking_lot::Mutex;
use rangemap::RangeMap;
use sim_amdgpu::Rights;
use std::ops::Range;

const GLOBAL_FLAG: u64 = 0;
const PREFETCH_LOCATION: u64 = 5;
const PLAIN_ATTRIBUTES: u64 = 8;
const ACCESSIBLE: u64 = 0x200;
const ACCESSIBLE_IN_PLACE: u64 = 0x201;
const NO_ACCESS: u64 = 0x202;
const ACCESS_QUERY: u64 = 0x203;
const MIXED_GRAIN: u64 = 2;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Attributes {
    plain: [u64; PLAIN_ATTRIBUTES as usize],
    accessible: Rights,
    in_place: Rights,
}

#[repr(C)]
struct Pair {
    attribute: u64,
    value: u64,
}

static RANGES: Mutex<RangeMap<u64, Attributes>> = Mutex::new(RangeMap::new());

/// The parts of a range, each with its attributes.
fn parts(ranges: &RangeMap<u64, Attributes>, range: &Range<u64>) -> Vec<(Range<u64>, Attributes)> {
    let clip = |part: &Range<u64>| part.start.max(range.start)..part.end.min(range.end);
    let known = ranges
        .overlapping(range)
        .map(|(part, &attributes)| (clip(part), attributes));
    known
        .chain(ranges.gaps(range).map(|gap| (gap, Attributes::default())))
        .collect()
}

/// The managed parts of a range.
pub fn within(range: &Range<u64>) -> Vec<Range<u64>> {
    let parts = parts(&RANGES.lock(), range).into_iter();
    parts
        .filter(|(_, found)| found.accessible != Rights::NONE)
        .map(|(part, _)| part)
        .collect()
}

/// HIP unmaps managed memory without telling us, so we learn it when the addresses are used again.
pub fn forget(range: &Range<u64>) {
    for part in within(range) {
        // SAFETY: this only takes rights away.
        unsafe { PAGES.update(part, |_| Rights::NONE) };
    }
    RANGES.lock().remove(range.clone());
}

fn set(address: u64, size: u64, pairs: &[Pair]) -> Status {
    let range = pages_around(address, size)?;
    require(mapping::is_mapped(&range), Error::INVALID_ARGUMENT)?;
    let mut ranges = RANGES.lock();
    for (part, mut attributes) in parts(&ranges, &range) {
        for &Pair { attribute, value } in pairs {
            if attribute < PLAIN_ATTRIBUTES {
                attributes.plain[attribute as usize] = value;
                continue;
            }
            require(
                matches!(attribute, ACCESSIBLE..=NO_ACCESS),
                Error::INVALID_ARGUMENT,
            )?;
            let agent = Agent(value).rights()?;
            let grant = |rights: Rights, granted| {
                if granted {
                    rights.with(agent)
                } else {
                    rights.without(agent)
                }
            };
            attributes.accessible = grant(attributes.accessible, attribute != NO_ACCESS);
            attributes.in_place = grant(attributes.in_place, attribute == ACCESSIBLE_IN_PLACE);
            // SAFETY: the caller keeps the memory for as long as its kernels use it.
            unsafe { PAGES.update(part.clone(), |rights| grant(rights, attribute != NO_ACCESS)) };
        }
        ranges.insert(part, attributes);
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_svm_attributes_set(
    address: u64,
    size: u64,
    pairs: Array<Pair>,
    count: usize,
) -> Status {
    set(address, size, pairs.get(count))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_svm_attributes_get(
    address: u64,
    size: u64,
    mut pairs: Array<Pair>,
    count: usize,
) -> Status {
    let parts = parts(&RANGES.lock(), &pages_around(address, size)?);
    let all = |test: &dyn Fn(&Attributes) -> bool| parts.iter().all(|(_, found)| test(found));
    for pair in pairs.get_mut(count) {
        match pair.attribute {
            ..PLAIN_ATTRIBUTES => {
                let index = pair.attribute as usize;
                let first = parts[0].1.plain[index];
                let mixed = if pair.attribute == GLOBAL_FLAG {
                    MIXED_GRAIN
                } else {
                    0
                };
                pair.value = if all(&|found| found.plain[index] == first) {
                    first
                } else {
                    mixed
                };
            }
            ACCESS_QUERY => {
                let agent = Agent(pair.value).rights()?;
                pair.attribute = if !all(&|found| found.accessible.include(agent)) {
                    NO_ACCESS
                } else if agent != Rights::NONE && all(&|found| found.in_place.include(agent)) {
                    ACCESSIBLE_IN_PLACE
                } else {
                    ACCESSIBLE
                };
            }
            _ => return Err(Error::INVALID_ARGUMENT),
        }
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_svm_prefetch_async(
    address: u64,
    size: u64,
    agent: Agent,
    count: u32,
    after: Array<Signal>,
    done: Signal,
) -> Status {
    agent.node()?;
    set(
        address,
        size,
        &[Pair {
            attribute: PREFETCH_LOCATION,
            value: agent.0,
        }],
    )?;
    copy::signal_after(after.get(count as usize), done)
}

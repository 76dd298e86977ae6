//! Reserved addresses, physical memory, and mappings of one to the other. None belongs to a context.

use super::Location;
use super::map::{self, Allocation, Origin};
use crate::context::Context;
use crate::device::Device;
use crate::error::{OrCuda, unsupported};
use crate::handle::object;
use crate::{Error, Handle, Object, Result, driver, ensure, valid};
use backend_api::{Access, MemoryKind, VirtualMemory};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

const HOST: i32 = cuda_types::CU_DEVICE_CPU;

/// The size of each reservation. Whoever maps or unmaps holds the write lock.
static RESERVED: RwLock<BTreeMap<u64, u64>> = RwLock::new(BTreeMap::new());

fn backend(device: &Device) -> Result<&dyn VirtualMemory> {
    device
        .virtual_memory()
        .ok_or_else(|| unsupported("virtual memory on this device"))
}

/// Reservations are the same on every device.
fn addresses() -> Result<&'static dyn VirtualMemory> {
    backend(Device::get(0)?)
}

pub fn granularity(device: &Device) -> Result<u64> {
    Ok(backend(device)?.granularity())
}

fn check_pages(values: &[u64], bytes: u64) -> Result {
    let page = addresses()?.granularity();
    valid(
        bytes > 0
            && values
                .iter()
                .chain([&bytes])
                .all(|value| value.is_multiple_of(page)),
    )
}

fn reservation_of(reserved: &BTreeMap<u64, u64>, address: u64, bytes: u64) -> Option<(u64, u64)> {
    let (&start, &size) = reserved.range(..=address).next_back()?;
    ((address - start).checked_add(bytes)? <= size).then_some((start, size))
}

pub(crate) fn is_reserved(address: u64) -> bool {
    reservation_of(&RESERVED.read(), address, 1).is_some()
}

pub fn reserve_addresses(bytes: u64, alignment: u64, hint: u64) -> Result<u64> {
    check_pages(&[hint], bytes)?;
    valid(alignment == 0 || alignment.is_power_of_two())?;
    let backend = addresses()?;
    let address = backend
        .reserve(bytes, alignment.max(backend.granularity()), hint)
        .or_cuda()?;
    RESERVED.write().insert(address, bytes);
    Ok(address)
}

pub fn free_addresses(address: u64, bytes: u64) -> Result {
    let mut reserved = RESERVED.write();
    valid(
        reserved.get(&address) == Some(&bytes)
            && map::overlapping(address, address + bytes).is_none(),
    )?;
    addresses()?.release(address, bytes).or_cuda()?;
    reserved.remove(&address);
    Ok(())
}

pub struct Physical {
    handle: Handle,
    pub device: &'static Device,
    pub location: Location,
    pub shareable: bool,
    /// As in `CUmemAllocationProp::allocFlags`.
    pub usage: u16,
    memory: Box<dyn backend_api::Physical>,
    users: Mutex<Users>,
}
object!(Physical, INVALID_VALUE);

/// The handle works while there are any, so that a mapping can give it back.
struct Users {
    program: u64,
    mappings: u64,
}

impl Physical {
    fn new(
        location: Location,
        memory: Box<dyn backend_api::Physical>,
        shareable: bool,
        usage: u16,
    ) -> Result<Arc<Self>> {
        let device = location.device()?;
        let users = Mutex::new(Users {
            program: 1,
            mappings: 0,
        });
        Self::table().insert(|handle| Self {
            handle,
            device,
            location,
            shareable,
            usage,
            memory,
            users,
        })
    }

    pub fn create(
        location: Location,
        bytes: u64,
        shareable: bool,
        usage: u16,
    ) -> Result<Arc<Self>> {
        let device = location.device()?;
        check_pages(&[], bytes)?;
        let is_on_host = location.ordinal() == HOST;
        let fits = is_on_host || bytes <= device.info().total_memory;
        ensure(fits, Error::OUT_OF_MEMORY)?;
        if shareable && !backend(device)?.is_shareable() {
            return Err(unsupported("sharing this device's memory as a file"));
        }
        let memory = match is_on_host {
            true => backend(device)?.create_on_host(bytes, shareable),
            false => backend(device)?.create(bytes, shareable),
        };
        Self::new(location, memory.or_cuda()?, shareable, usage)
    }

    pub fn import(file: File) -> Result<Arc<Self>> {
        let device =
            Context::current().map_or_else(|_| Device::get(0), |context| Ok(context.device))?;
        Self::new(
            Location::Device(device.ordinal),
            backend(device)?.import(file).or_cuda()?,
            true,
            0,
        )
    }

    pub fn export(&self) -> Result<File> {
        valid(self.shareable)?;
        self.memory.export().or_cuda()
    }

    fn count(&self, change: impl FnOnce(&mut Users) -> Option<()>) -> Result {
        let mut users = self.users.lock();
        change(&mut users).ok_or(Error::INVALID_VALUE)?;
        if users.program + users.mappings == 0 {
            Self::table().discard(self.handle);
        }
        Ok(())
    }

    pub fn release(&self) -> Result {
        self.count(|users| {
            users
                .program
                .checked_sub(1)
                .map(|left| users.program = left)
        })
    }

    pub fn retain_at(address: u64) -> Result<Arc<Self>> {
        let found = map::find(address).ok_or(Error::INVALID_VALUE)?;
        let Origin::Mapped(mapping) = &found.origin else {
            return Err(Error::INVALID_VALUE);
        };
        mapping.physical.users.lock().program += 1;
        Ok(mapping.physical.clone())
    }

    pub fn map(self: &Arc<Self>, address: u64, bytes: u64, offset: u64) -> Result {
        check_pages(&[address], bytes)?;
        ensure(
            offset == 0 && bytes == self.memory.bytes(),
            Error::NOT_SUPPORTED,
        )?;
        let reserved = RESERVED.write();
        let reservation = reservation_of(&reserved, address, bytes).ok_or(Error::INVALID_VALUE)?;
        valid(map::overlapping(address, address + bytes).is_none())?;
        self.count(|users| (users.program > 0).then(|| users.mappings += 1))?;
        let mapping = Mapping {
            physical: self.clone(),
            reservation,
            access: Mutex::default(),
        };
        backend(self.device)?
            .map(address, bytes, &*self.memory)
            .or_cuda()?;
        Allocation::part(
            address,
            bytes,
            match self.location {
                Location::Device(_) => MemoryKind::Device,
                Location::Host | Location::HostNode => MemoryKind::Pinned,
            },
            self.device,
            Origin::Mapped(mapping),
        )
        .insert();
        Ok(())
    }
}

pub(crate) struct Mapping {
    pub physical: Arc<Physical>,
    pub reservation: (u64, u64),
    access: Mutex<FxHashMap<i32, Access>>,
}

impl Mapping {
    pub fn access(&self, device: &Device) -> Access {
        self.access_of(device.ordinal)
    }

    fn access_of(&self, ordinal: i32) -> Access {
        self.access
            .lock()
            .get(&ordinal)
            .copied()
            .unwrap_or_default()
    }

    pub fn is_accessible(&self) -> bool {
        self.access
            .lock()
            .values()
            .any(|&access| access != Access::None)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let _ = self.physical.count(|users| {
            users
                .mappings
                .checked_sub(1)
                .map(|left| users.mappings = left)
        });
    }
}

/// The mappings in a range, which must be reserved and must cut through none.
fn mappings(
    reserved: &BTreeMap<u64, u64>,
    address: u64,
    bytes: u64,
) -> Result<Vec<Arc<Allocation>>> {
    check_pages(&[address], bytes)?;
    let (mut found, mut end) = (
        Vec::new(),
        address.checked_add(bytes).ok_or(Error::INVALID_VALUE)?,
    );
    valid(
        [address, end - 1]
            .iter()
            .all(|&byte| reservation_of(reserved, byte, 1).is_some()),
    )?;
    while let Some(last) = map::overlapping(address, end).filter(|_| end > address) {
        valid(
            matches!(last.origin, Origin::Mapped(_))
                && last.address >= address
                && last.address + last.bytes <= end,
        )?;
        end = last.address;
        found.push(last);
    }
    Ok(found)
}

/// The range may have gaps.
pub fn unmap(address: u64, bytes: u64) -> Result {
    driver::get()?.devices.iter().for_each(Device::drain);
    let reserved = RESERVED.write();
    for mapping in mappings(&reserved, address, bytes)? {
        backend(mapping.device)?
            .unmap(mapping.address, mapping.bytes)
            .or_cuda()?;
        map::remove(&mapping)?;
    }
    Ok(())
}

pub fn set_access(address: u64, bytes: u64, location: Location, access: Access) -> Result {
    let device = location.device()?;
    let reserved = RESERVED.write();
    let mappings = mappings(&reserved, address, bytes)?;
    valid(mappings.iter().map(|mapping| mapping.bytes).sum::<u64>() == bytes)?;
    for allocation in mappings {
        ensure(
            device.is_near(&allocation) || device.can_access(allocation.device),
            Error::INVALID_DEVICE,
        )?;
        // Only the host's own memory can be opened to the host.
        valid(location.ordinal() != HOST || allocation.kind == MemoryKind::Pinned)?;
        backend(device)?
            .set_access(allocation.address, allocation.bytes, access)
            .or_cuda()?;
        if let Origin::Mapped(mapping) = &allocation.origin {
            let mut granted = mapping.access.lock();
            granted.insert(location.ordinal(), access);
            // A copy may be made by the memory's own device, even if only others were given access.
            // The host shares its protection with that device.
            if granted.contains_key(&HOST)
                || granted
                    .get(&allocation.device.ordinal)
                    .is_none_or(|&own| own == Access::None)
            {
                let widest = granted.values().copied().max().unwrap_or_default();
                backend(allocation.device)?
                    .set_access(allocation.address, allocation.bytes, widest)
                    .or_cuda()?;
            }
        }
    }
    Ok(())
}

pub fn access(address: u64, location: Location) -> Result<Access> {
    let found = map::find(address).filter(|found| matches!(found.origin, Origin::Mapped(_)));
    let found = found.ok_or(Error::INVALID_VALUE)?;
    match location {
        Location::Device(ordinal) => Ok(found.access(Device::get(ordinal)?)),
        Location::Host | Location::HostNode => Ok(match &found.origin {
            Origin::Mapped(mapping) => mapping.access_of(HOST),
            _ => Access::None,
        }),
    }
}

/// All of a physical allocation, at an address that only the driver knows.
pub(crate) struct PrivateMapping {
    pub address: u64,
    pub bytes: u64,
}

impl PrivateMapping {
    pub fn new(physical: &Arc<Physical>) -> Result<Self> {
        let bytes = physical.memory.bytes();
        let mapping = Self {
            address: reserve_addresses(bytes, 0, 0)?,
            bytes,
        };
        physical.map(mapping.address, bytes, 0)?;
        set_access(
            mapping.address,
            bytes,
            Location::Device(physical.device.ordinal),
            Access::ReadWrite,
        )?;
        Ok(mapping)
    }
}

impl Drop for PrivateMapping {
    fn drop(&mut self) {
        // It may never have been mapped.
        let _ = (
            unmap(self.address, self.bytes),
            free_addresses(self.address, self.bytes),
        );
    }
}

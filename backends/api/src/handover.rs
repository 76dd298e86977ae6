//! Hands a file that stands for a GPU's memory to another process.
//!
//! Such a file can't be opened by a path, and an [`IpcHandle`] is only bytes. So a thread of the owner sends the file
//! over a local socket to whoever knows the handle, whose random part is the only key.

use crate::{Error, IpcHandle, Result};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

/// A handle is this, the socket's number, and random bytes.
const FORMAT: [u8; 8] = *b"zludfil1";
const PATIENCE: Duration = Duration::from_secs(10);

static OFFERED: Mutex<BTreeMap<IpcHandle, Parcel>> = Mutex::new(BTreeMap::new());

/// A range of a file of a device's memory.
pub struct Parcel {
    pub file: File,
    /// The UUID of the only device that can open it.
    pub device: [u8; 16],
    pub whole_bytes: u64,
    pub offset: u64,
    pub bytes: u64,
}

/// The handle works until this is dropped.
pub struct Offer(pub IpcHandle);

fn offered() -> MutexGuard<'static, BTreeMap<IpcHandle, Parcel>> {
    OFFERED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn system(error: io::Error) -> Error {
    Error::System(error.to_string())
}

/// The standard library seeds its hashers from the system's source of randomness.
fn random_word() -> [u8; 8] {
    RandomState::new().hash_one(()).to_le_bytes()
}

fn address(number: [u8; 8]) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("zluda-{:016x}", u64::from_le_bytes(number)))
}

fn start_serving() -> Result<[u8; 8]> {
    let number = random_word();
    let listener = address(number)
        .and_then(|it| UnixListener::bind_addr(&it))
        .map_err(system)?;
    let answer = |mut guest: UnixStream| {
        let mut handle = [0; _];
        guest.set_read_timeout(Some(PATIENCE / 10))?;
        guest.read_exact(&mut handle)?;
        offered()
            .get(&handle)
            .map_or(Ok(()), |parcel| parcel.send(&guest))
    };
    let serve = move || {
        loop {
            match listener.accept() {
                Ok((guest, _)) => _ = answer(guest),
                // The process may be out of descriptors for a while.
                Err(_) => std::thread::sleep(PATIENCE / 100),
            }
        }
    };
    crate::thread::spawn("zluda-handover", 256 << 10, serve).map(|()| number)
}

impl Parcel {
    pub fn offer(self) -> Result<Offer> {
        static SOCKET: OnceLock<Result<[u8; 8]>> = OnceLock::new();
        let mut words = [FORMAT, SOCKET.get_or_init(start_serving).clone()?].to_vec();
        words.resize_with(size_of::<IpcHandle>() / 8, random_word);
        let handle = std::array::from_fn(|byte| words[byte / 8][byte % 8]);
        offered().insert(handle, self);
        Ok(Offer(handle))
    }

    /// Asks the process that made the offer.
    pub fn fetch(handle: &IpcHandle, device: [u8; 16]) -> Result<Self> {
        let &[FORMAT, number, ..] = handle.as_chunks().0 else {
            return Err(Error::InvalidValue);
        };
        let ask = || {
            let mut owner = UnixStream::connect_addr(&address(number)?)?;
            owner.set_read_timeout(Some(PATIENCE))?;
            owner.write_all(handle).map(|()| owner)
        };
        Self::receive(
            &ask().map_err(|_| Error::InvalidValue)?,
            RecvFlags::empty(),
            device,
        )
    }

    /// A file that holds the parcel, for any number of readers and whether or not this process lives.
    pub fn wrap(&self) -> Result<File> {
        let (sender, wrapper) = UnixStream::pair().map_err(system)?;
        self.send(&sender).map_err(system)?;
        Ok(OwnedFd::from(wrapper).into())
    }

    pub fn unwrap(wrapper: &File, device: [u8; 16]) -> Result<Self> {
        Self::receive(wrapper, RecvFlags::PEEK | RecvFlags::DONTWAIT, device)
    }

    fn send(&self, socket: &UnixStream) -> io::Result<()> {
        let numbers = [self.whole_bytes, self.offset, self.bytes].map(u64::to_le_bytes);
        let body = [&FORMAT[..], &self.device, numbers.as_flattened()].map(IoSlice::new);
        let (files, mut room) = (
            [self.file.as_fd()],
            [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))],
        );
        let mut extras = SendAncillaryBuffer::new(&mut room);
        extras.push(SendAncillaryMessage::ScmRights(&files));
        Ok(sendmsg(socket, &body, &mut extras, SendFlags::NOSIGNAL).map(drop)?)
    }

    fn receive(socket: impl AsFd, flags: RecvFlags, own_device: [u8; 16]) -> Result<Self> {
        let (mut format, mut device, mut numbers) = ([0; 8], [0; 16], [[0; 8]; 3]);
        let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut extras = RecvAncillaryBuffer::new(&mut room);
        let mut body =
            [&mut format[..], &mut device, numbers.as_flattened_mut()].map(IoSliceMut::new);
        let flags = flags | RecvFlags::CMSG_CLOEXEC;
        rustix::io::retry_on_intr(|| recvmsg(&socket, &mut body, &mut extras, flags))
            .map_err(|_| Error::InvalidValue)?;
        let file = extras.drain().find_map(|extra| match extra {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        let [whole_bytes, offset, bytes] = numbers.map(u64::from_le_bytes);
        let is_valid = format == FORMAT
            && bytes > 0
            && offset
                .checked_add(bytes)
                .is_some_and(|end| end <= whole_bytes);
        let file = file.filter(|_| is_valid).ok_or(Error::InvalidValue)?.into();
        if device != own_device {
            return Err(Error::Unsupported(
                "opening another process's memory on another device",
            ));
        }
        Ok(Self {
            file,
            device,
            whole_bytes,
            offset,
            bytes,
        })
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        offered().remove(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEVICE: [u8; 16] = [7; 16];

    fn parcel() -> Parcel {
        let file = File::open("/dev/null").unwrap();
        Parcel {
            file,
            device: DEVICE,
            whole_bytes: 100,
            offset: 20,
            bytes: 30,
        }
    }

    #[test]
    fn only_the_whole_handle_of_a_live_offer_gives_the_file() {
        let offer = parcel().offer().unwrap();
        let fetch = |handle| Parcel::fetch(&handle, DEVICE).map(|it| (it.offset, it.bytes));
        let (handle, mut guess) = (offer.0, offer.0);
        guess[63] ^= 1;
        assert_eq!(
            [handle, guess].map(fetch),
            [Ok((20, 30)), Err(Error::InvalidValue)]
        );
        assert!(matches!(
            Parcel::fetch(&handle, [0; 16]),
            Err(Error::Unsupported(_))
        ));
        drop(offer);
        assert_eq!(fetch(handle), Err(Error::InvalidValue));
    }

    #[test]
    fn a_wrapper_can_be_read_again() {
        let wrapper = parcel().wrap().unwrap();
        for _ in 0..2 {
            assert_eq!(Parcel::unwrap(&wrapper, DEVICE).unwrap().whole_bytes, 100);
        }
        assert!(Parcel::unwrap(&parcel().file, DEVICE).is_err());
    }
}

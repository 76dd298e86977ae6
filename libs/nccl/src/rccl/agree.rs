//! The ranks start RCCL together and try it out. If any of them fails, all go on without it.

use super::library::Library;
use super::{Rccl, submit};
use crate::communicator::{Communicator, Place};
use crate::engine::Run;
use crate::operation::{Kind, Operation, Span};
use crate::reduction::{DataType, Operator, Reduction};
use crate::status::{Failure, Result, Status};
use crate::types::{ncclDataType_t, ncclUniqueId};
use cuda_types::{CUerror, CUstream, CUstream_flags};
use library_runtime::host_work::{HostWork, Outcome, Platform};
use library_runtime::{Driver, answer};
use nccl_rendezvous::setting;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Loading RCCL's kernels takes long. Where the bus does not carry peer access after all, its first sum never ends.
const STARTING_TIME: Duration = Duration::from_secs(300);
const TRYING_TIME: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// It runs in the communicator's context.
pub fn agree(
    communicator: &Communicator,
    run: &mut Run<'_>,
    place: Place,
) -> Result<Option<Arc<Rccl>>> {
    let (driver, everyone) = (communicator.driver, Vec::from_iter(0..place.size));
    let found = HostWork::find(driver).and_then(|work| match work.platform {
        // RCCL would listen at that same address for each communicator.
        Platform::Hip { major, .. } if setting("NCCL_COMM_ID").is_none() => {
            Some((work, Library::find(major)?))
        }
        _ => None,
    });
    // SAFETY: it writes one identifier.
    let uuid = answer(|uuid| unsafe { driver.cuDeviceGetUuid_v2(uuid, communicator.device) })?;
    let machine = std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let gpu = [&uuid.bytes.map(|byte| byte as u8)[..], &machine].concat();
    let note = found.map(|(_, library)| [&library.version.to_le_bytes()[..], &gpu].concat());
    let mut notes = run.share(&everyone, &note.unwrap_or_default())?;
    let are_alike = notes.iter().all(|it| it.get(..4) == notes[0].get(..4));
    notes.sort_unstable();
    notes.dedup();
    // RCCL takes no two ranks on one GPU.
    let Some((work, library)) = found.filter(|_| are_alike && notes.len() == place.size) else {
        return Ok(None);
    };
    let id = (place.rank == 0)
        .then(|| library.unique_id().ok())
        .flatten();
    let id = Vec::from_iter(id.iter().flat_map(|it| it.internal).map(|byte| byte as u8));
    let Ok(id) = <[u8; _]>::try_from(run.share(&everyone, &id)?.swap_remove(0)) else {
        return Ok(None);
    };
    let id = ncclUniqueId {
        internal: id.map(|byte| byte as _),
    };
    let rccl = Arc::new(Rccl {
        library,
        work,
        place,
        handle: None.into(),
        flights: Mutex::default(),
    });
    let trial = Trial::new(driver, rccl.clone())?;
    let verdict = trial.run(id, run, &everyone);
    if !matches!(verdict, Ok(None)) {
        rccl.end(true);
    }
    Ok(match verdict? {
        None => Some(rccl),
        Some(why) => {
            let cause = format!("RCCL does not work here, so data goes through the host: {why}");
            library_runtime::report_once("NCCL", cause);
            None
        }
    })
}

/// Asks all ranks until each is done. Gives the first one's complaint, if any fails.
fn until_all(
    run: &mut Run<'_>,
    everyone: &[usize],
    limit: Duration,
    is_done: impl Fn() -> Result<bool>,
) -> Result<Option<String>> {
    const WAITING: &str = ".";
    let start = Instant::now();
    loop {
        let note = match is_done() {
            Ok(true) => String::new(),
            Ok(false) if start.elapsed() < limit => WAITING.into(),
            Ok(false) => format!("it has not finished after {} s", limit.as_secs()),
            Err(failure) => failure.cause,
        };
        let notes = run.share(everyone, note.as_bytes())?;
        if let Some(complaint) = notes.iter().find(|it| it.len() > WAITING.len()) {
            return Ok(Some(String::from_utf8_lossy(complaint).into()));
        } else if notes.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        std::thread::sleep((start.elapsed() / 8).min(LONGEST_PAUSE));
    }
}

/// A stream, and a word that each rank adds 1 to.
struct Trial {
    driver: &'static Driver,
    rccl: Arc<Rccl>,
    stream: CUstream,
    word: u64,
}

impl Trial {
    fn new(driver: &'static Driver, rccl: Arc<Rccl>) -> Result<Self> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING.0;
        // SAFETY: each call gets a place for its answer, or our own stream and memory.
        unsafe {
            let stream = answer(|stream| driver.cuStreamCreate(stream, flags))?;
            let mut trial = Self {
                driver,
                rccl,
                stream,
                word: 0,
            };
            trial.word = answer(|word| driver.cuMemAllocAsync(word, 4, stream))?;
            driver.cuMemsetD32Async(trial.word, 1, 1, stream)?;
            Ok(trial)
        }
    }

    /// Gives a complaint, unless RCCL has passed on all ranks.
    fn run(
        &self,
        id: ncclUniqueId,
        run: &mut Run<'_>,
        everyone: &[usize],
    ) -> Result<Option<String>> {
        let joined = self.step(move |rccl, _| {
            *rccl.handle.write() = Some(rccl.library.join(id, rccl.place.rank, rccl.place.size)?);
            Ok(())
        });
        let has_started = || joined.clone().and_then(|()| self.rccl.is_ready());
        if let Some(complaint) = until_all(run, everyone, STARTING_TIME, has_started)? {
            return Ok(Some(complaint));
        }
        let word = Span {
            address: self.word,
            bytes: 4,
        };
        let sum = Reduction {
            operator: Operator::Sum,
            ty: DataType::new(ncclDataType_t::ncclUint32)?,
        };
        let operations = [Operation::new(Kind::AllReduce(sum), word, word)];
        let added = self.step(move |rccl, stream| {
            // SAFETY: the word stays until the stream has passed this.
            let (called, ended) =
                (rccl.library).grouped(|| unsafe { rccl.call(&operations, stream) });
            called.and(ended)
        });
        let is_right = || Ok(added.clone().and_then(|()| self.rccl.is_ready())? && self.has_sum()?);
        until_all(run, everyone, TRYING_TIME, is_right)
    }

    /// Runs a task on the idle stream.
    fn step(&self, task: impl Fn(&Rccl, usize) -> Result + Send + Sync + 'static) -> Result {
        let (rccl, (sender, receiver)) = (self.rccl.clone(), std::sync::mpsc::channel());
        let task = move |stream| {
            _ = sender.send(task(&rccl, stream));
            Outcome::Done
        };
        submit(self.rccl.work, self.stream, Arc::new(task))?;
        (receiver.recv_timeout(TRYING_TIME))
            .unwrap_or_else(|_| Err(Failure::from(CUerror::TIMEOUT)))
    }

    fn has_sum(&self) -> Result<bool> {
        let (driver, mut sum) = (self.driver, 0_u32);
        // SAFETY: the stream and the word are ours, and the copy has ended when the wait has.
        unsafe {
            if driver.cuStreamQuery(self.stream) == Err(CUerror::NOT_READY) {
                return Ok(false);
            }
            driver.cuMemcpyDtoHAsync_v2((&raw mut sum).cast(), self.word, 4, self.stream)?;
            driver.cuStreamSynchronize(self.stream)?;
        }
        let is_right = sum as usize == self.rccl.place.size;
        Status::InternalError
            .unless(is_right, "its first sum is wrong")
            .map(|()| true)
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        // SAFETY: both are ours.
        unsafe {
            _ = self.driver.cuMemFreeAsync(self.word, self.stream);
            _ = self.driver.cuStreamDestroy_v2(self.stream);
        }
    }
}

//! The driver's part in `zluda compare`: it sends the command each launch with its memory before and after,
//! and holds the stream until the command has looked at them.

use super::kernel::Surroundings;
use super::snapshot::{Inventory, Snapshot};
use crate::module::{Code, Launch};
use crate::stream::Stream;
use crate::{Error, Result, diagnostics};
use launch_compare::{Channel, Next, Outcome, Ptx, Ran, Recent, Session};
use parking_lot::Mutex;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::Instant;
use system::{Socket, connect};

type Connection = Channel<Socket, Socket>;

static SESSION: LazyLock<Option<Session>> = LazyLock::new(Session::from_env);
/// Set once the command has found a difference, or is gone.
static IS_OVER: AtomicBool = AtomicBool::new(false);
static IDLE: Mutex<Vec<Connection>> = Mutex::new(Vec::new());
static TEXTS: LazyLock<Mutex<Recent<Code, Arc<Ptx>>>> = LazyLock::new(Mutex::default);
/// Kernels take turns, so that none changes another's memory. One that polls may wait for another, so it can't.
static TURN: Mutex<()> = Mutex::new(());
static BEGUN: AtomicU64 = AtomicU64::new(0);
static ENDED: AtomicU64 = AtomicU64::new(0);

#[inline]
pub(super) fn is_wanted() -> bool {
    SESSION.is_some() && !IS_OVER.load(SeqCst)
}

fn text_of(code: &Arc<Code>) -> Result<Arc<Ptx>> {
    let copy = || {
        let units = code.program()?.units();
        // Linking adds the device runtime's unit again.
        let own = &units[..units.len() - usize::from(code.runtime_block.is_some())];
        Ok(Arc::new(Ptx(own
            .iter()
            .map(|it| it.text().to_owned())
            .collect())))
    };
    TEXTS.lock().get(code, copy).cloned()
}

pub(super) fn describe(error: Error) -> String {
    let name = error.name().unwrap_or(c"an unknown error");
    name.to_string_lossy().into_owned()
}

impl Launch {
    #[cold]
    pub(super) fn run_compared(&self, stream: &Stream, around: Surroundings) -> Result {
        let name = self.function.name().to_string_lossy();
        let Some(session) = SESSION.as_ref().filter(|it| name.contains(&it.kernel)) else {
            return self.run_plainly(stream, around);
        };
        let may_poll = self.prepare()?.info.may_poll;
        let (launch, inventory) = (self.clone(), Inventory::now(self));
        stream.steer(move |stream| {
            let _turn = (!may_poll).then(|| TURN.lock());
            stream.finish()?;
            let mut result = None;
            let mut run = || {
                *result.get_or_insert_with(|| {
                    (launch.run_plainly(stream, around)).and_then(|()| stream.finish())
                })
            };
            if is_wanted() {
                let sent = launch.send(session, &inventory, may_poll, &mut run);
                ENDED.fetch_add(1, SeqCst);
                if let Err(error) = &sent {
                    diagnostics::report(format_args!("kernels are no longer compared: {error}"));
                }
                IS_OVER.fetch_or(!sent.unwrap_or(false), SeqCst);
            }
            run()
        })
    }

    /// An error says why the launch is left out.
    fn snapshot(
        &self,
        inventory: &Inventory,
        most_bytes: u64,
    ) -> Result<(Arc<Ptx>, Snapshot), String> {
        let unreadable = |error| format!("its memory could not be read ({})", describe(error));
        let ptx = text_of(&self.function.module.code).map_err(unreadable)?;
        let snapshot = Snapshot::take(self, inventory, most_bytes).map_err(unreadable)?;
        let snapshot =
            snapshot.ok_or_else(|| format!("it reaches over {} MiB", most_bytes >> 20))?;
        snapshot
            .description
            .check()
            .map_err(|error| error.to_string())?;
        Ok((ptx, snapshot))
    }

    /// Says whether the command wants more. It need not have called `run`.
    fn send(
        &self,
        session: &Session,
        inventory: &Inventory,
        may_poll: bool,
        run: &mut dyn FnMut() -> Result,
    ) -> io::Result<bool> {
        let ended = ENDED.load(SeqCst);
        BEGUN.fetch_add(1, SeqCst);
        let idle = IDLE.lock().pop();
        let mut channel = idle.map_or_else(|| connect(&session.socket), Ok)?;
        let module = &self.function.module;
        match self.snapshot(inventory, session.most_bytes) {
            Ok((ptx, mut snapshot)) => {
                let launch = launch_compare::Launch {
                    ptx,
                    description: std::mem::take(&mut snapshot.description),
                    contents: std::mem::take(&mut snapshot.contents),
                };
                let device = module.context.device;
                channel.send(&Next::Launch {
                    device: device.info().name.clone(),
                    ordinal: device.ordinal,
                    may_poll,
                })?;
                channel.send_launch(&launch)?;
                let start = Instant::now();
                let (result, time) = (run(), start.elapsed());
                let after = result.and_then(|()| snapshot.read_again());
                if after == Err(Error::DEINITIALIZED) {
                    return Ok(false);
                }
                let had_company = BEGUN.load(SeqCst) != ended + 1;
                channel.send(&Ran { time, had_company })?;
                let name = &device.info().name;
                channel.send_outcome(&Outcome::new(name, &launch, after.map_err(describe)))?;
            }
            Err(why) => {
                let kernel = self.function.name().to_string_lossy().into_owned();
                channel.send(&Next::LeftOut { kernel, why })?
            }
        }
        let wants_more = channel.receive()?;
        IDLE.lock().push(channel);
        Ok(wants_more)
    }
}

#[cfg(unix)]
mod system {
    pub use std::os::unix::net::UnixStream as Socket;

    pub fn connect(path: &std::path::Path) -> std::io::Result<super::Connection> {
        let socket = Socket::connect(path)?;
        Ok(super::Channel::new(socket.try_clone()?, socket))
    }
}

/// There is no CPU device to compare with.
#[cfg(not(unix))]
mod system {
    pub use std::io::Empty as Socket;

    pub fn connect(_: &std::path::Path) -> std::io::Result<super::Connection> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

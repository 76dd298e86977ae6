//! The ways to make a communicator.

use crate::arguments::{List, Out};
use crate::communicator::{self, Communicator, Place, driver};
use crate::engine::Engine;
use crate::group::{self, Task};
use crate::refusals::unsupported;
use crate::status::{Result, Status};
use crate::types::*;
use library_runtime::answer;
use nccl_rendezvous::{Interface, MOST_RANKS, Ticket, setting};
use nccl_ucx::{Mesh, Reach};
use std::mem::offset_of;
use std::sync::Arc;

pub fn unique_id(id: Out<ncclUniqueId>) -> Result {
    id.set(ncclUniqueId {
        internal: Ticket::new()?.to_bytes().map(|byte| byte as _),
    })
}

fn ticket_of(id: ncclUniqueId) -> Result<Ticket> {
    Ticket::from_bytes(&id.internal.map(|byte| byte as u8)).ok_or_else(|| {
        Status::InvalidArgument.because("the id is not from this library's ncclGetUniqueId")
    })
}

fn network() -> Result<Reach> {
    Ok(Reach::Network {
        interface: Interface::chosen()?.name,
        shares_memory: setting("NCCL_SHM_DISABLE").is_none_or(|it| it == "0"),
    })
}

/// The rest of a configuration only tunes NVIDIA's kernels. Older ones are shorter.
fn is_blocking(config: &List<ncclConfig_t>, usual: bool) -> Result<bool> {
    let mut blocking = i32::MIN;
    if !config.is_null() {
        let field = |offset: usize| config.cast::<i32>().get(offset / 4);
        let is_valid = field(offset_of!(ncclConfig_t, magic))? as u32 == NCCL_API_MAGIC;
        Status::InvalidArgument.unless(
            is_valid,
            "the configuration is not from NCCL_CONFIG_INITIALIZER",
        )?;
        blocking = field(offset_of!(ncclConfig_t, blocking))?;
    }
    let forced = setting("NCCL_COMM_BLOCKING").and_then(|it| it.parse().ok());
    match forced.filter(|it| matches!(it, 0 | 1)).unwrap_or(blocking) {
        i32::MIN => Ok(usual),
        flag @ (0 | 1) => Ok(flag == 1),
        _ => Err(Status::InvalidArgument.because("`blocking` is neither 0 nor 1")),
    }
}

/// `meet` trades this rank's address for those of all.
fn connect(
    Place { rank, size }: Place,
    reach: impl FnOnce() -> Result<Reach>,
    meet: impl FnOnce(Vec<u8>) -> Result<Vec<Vec<u8>>>,
    gives_up: &dyn Fn() -> bool,
) -> Result<Engine> {
    if size == 1 {
        return meet(Vec::new()).map(|_| Engine::new(rank, size, None));
    }
    let opened = reach().and_then(|reach| {
        let mesh = Mesh::open(&reach)?;
        Ok((mesh.address()?, mesh))
    });
    // A rank that has failed comes with no address, so that the others need not wait for it.
    let addresses = meet(opened.as_ref().map(|it| it.0.clone()).unwrap_or_default());
    let (mut mesh, addresses) = (opened?.1, addresses?);
    if let Some(failed) = addresses.iter().position(Vec::is_empty) {
        return Err(nccl_ucx::Error::Gone(failed).into());
    }
    mesh.connect(rank, &addresses, gives_up)?;
    Ok(Engine::new(rank, size, Some(mesh)))
}

/// Gives the program its handle at once, and takes it back if the start fails within this call.
fn create(
    out: &Out<ncclComm_t>,
    (handle, communicator): (ncclComm_t, Arc<Communicator>),
    is_blocking: bool,
    connect: impl FnOnce(&dyn Fn() -> bool) -> Result<Engine> + Send + 'static,
) -> Result {
    out.set(handle)?;
    let result = group::add_task(Task {
        is_blocking,
        work: Box::new(move || communicator.start(connect)),
    });
    if result
        .as_ref()
        .is_err_and(|it| it.status != Status::InProgress)
    {
        communicator::abort(handle)?;
        out.set(ncclComm_t::default())?;
    }
    result
}

pub fn join(out: Out<ncclComm_t>, size: i32, id: ncclUniqueId, rank: i32) -> Result {
    join_configured(out, size, id, rank, List::NULL)
}

pub fn join_configured(
    out: Out<ncclComm_t>,
    size: i32,
    id: ncclUniqueId,
    rank: i32,
    config: List<ncclConfig_t>,
) -> Result {
    let fits = (0..size).contains(&rank) && size as usize <= MOST_RANKS;
    Status::InvalidArgument.unless(fits, "the rank or the number of ranks is out of range")?;
    let (ticket, place) = (
        ticket_of(id)?,
        Place {
            rank: rank as usize,
            size: size as usize,
        },
    );
    let is_blocking = is_blocking(&config, true)?;
    create(
        &out,
        Communicator::new(None, is_blocking)?,
        is_blocking,
        move |gives_up| {
            let meet = |address| Ok(ticket.join(place.rank, place.size, address, gives_up)?);
            connect(place, network, meet, gives_up)
        },
    )
}

/// All ranks meet at the first id.
pub fn join_scalable(
    out: Out<ncclComm_t>,
    size: i32,
    rank: i32,
    count: i32,
    ids: List<ncclUniqueId>,
    config: List<ncclConfig_t>,
) -> Result {
    Status::InvalidArgument.unless(
        (1..=size).contains(&count),
        "the number of ids is out of range",
    )?;
    let tickets = ids.map(count as usize, ticket_of)?;
    if rank == 0 {
        tickets
            .iter()
            .filter(|&it| *it != tickets[0])
            .for_each(Ticket::dismiss);
    }
    join_configured(out, size, ids.get(0)?, rank, config)
}

pub fn of_devices(out: List<ncclComm_t>, count: i32, devices: List<i32>) -> Result {
    let driver = driver()?;
    // SAFETY: it writes one number.
    let present = answer(|count| unsafe { driver.cuDeviceGetCount(count) })?;
    Status::InvalidArgument.unless(
        !out.is_null() && count >= 0,
        "there is no list of communicators",
    )?;
    let mut chosen = Vec::new();
    for index in 0..count {
        let device = if devices.is_null() {
            index
        } else {
            devices.get(index as usize)?
        };
        Status::InvalidArgument
            .unless((0..present).contains(&device), "there is no such device")?;
        Status::InvalidUsage.unless(!chosen.contains(&device), "a device is named twice")?;
        chosen.push(device);
    }
    let size = chosen.len();
    let open = |_| (size > 1).then(|| Mesh::open(&Reach::Process)).transpose();
    let meshes = chosen
        .iter()
        .map(open)
        .collect::<nccl_ucx::Result<Vec<_>>>()?;
    let addresses = meshes.iter().flatten().map(Mesh::address);
    let addresses = &addresses.collect::<nccl_ucx::Result<Vec<_>>>()?;
    let mut starts = Vec::new();
    for (rank, (device, mut mesh)) in chosen.into_iter().zip(meshes).enumerate() {
        // SAFETY: it writes one handle.
        let context =
            answer(|context| unsafe { driver.cuDevicePrimaryCtxRetain(context, device) })?;
        let (handle, communicator) = Communicator::new(Some(context), true)?;
        out.set(rank, handle)?;
        starts.push(move || {
            communicator.start(|gives_up| {
                mesh.iter_mut()
                    .try_for_each(|it| it.connect(rank, addresses, gives_up))?;
                Ok(Engine::new(rank, size, mesh))
            })
        });
    }
    group::at_once(starts)
}

impl Communicator {
    /// Gives the note of each of the members, after the operations that are in streams.
    fn share(&self, members: &[usize], note: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.drain()?;
        // SAFETY: it passes no spans.
        unsafe { self.run(|run| run.share(members, note)) }
    }

    /// The members are in the order of their new ranks, and this rank is one of them.
    fn connect_child(&self, members: &[usize], gives_up: &dyn Fn() -> bool) -> Result<Engine> {
        let own = self.place()?.rank;
        let rank = members.iter().position(|&it| it == own).unwrap_or_default();
        // SAFETY: it passes no spans.
        let reach = || unsafe { self.run(|run| Ok(run.reach())) }?.map_or_else(network, Ok);
        let meet = |address: Vec<u8>| self.share(members, &address);
        connect(
            Place {
                rank,
                size: members.len(),
            },
            reach,
            meet,
            gives_up,
        )
    }

    /// The ranks that chose this colour, by their keys.
    fn sort_out(&self, colour: i32, key: i32) -> Result<Vec<usize>> {
        let mut ranks = Vec::from_iter(0..self.place()?.size);
        let notes = self.share(&ranks, [colour, key].map(i32::to_le_bytes).as_flattened())?;
        let word = |rank: usize, index| {
            notes[rank]
                .as_chunks()
                .0
                .get(index)
                .copied()
                .map(i32::from_le_bytes)
        };
        ranks.retain(|&rank| word(rank, 0) == Some(colour));
        ranks.sort_by_key(|&rank| word(rank, 1));
        Ok(ranks)
    }
}

pub fn split(
    parent: Arc<Communicator>,
    colour: i32,
    key: i32,
    out: Out<ncclComm_t>,
    config: List<ncclConfig_t>,
) -> Result {
    parent.place()?;
    let is_blocking = is_blocking(&config, parent.is_blocking)?;
    if colour == NCCL_SPLIT_NOCOLOR {
        out.set(ncclComm_t::default())?;
        // No handle could tell the program when this has ended.
        let work = Box::new(move || parent.sort_out(colour, key).map(drop));
        return group::add_task(Task {
            is_blocking: true,
            work,
        });
    }
    create_child(&out, parent, is_blocking, move |parent| {
        parent.sort_out(colour, key)
    })
}

pub fn shrink(
    parent: Arc<Communicator>,
    excluded: List<i32>,
    count: i32,
    out: Out<ncclComm_t>,
    config: List<ncclConfig_t>,
    flags: i32,
) -> Result {
    if flags as u32 != NCCL_SHRINK_DEFAULT {
        return Err(unsupported("NCCL_SHRINK_ABORT"));
    }
    let Place { rank, size } = parent.place()?;
    Status::InvalidArgument.unless(
        (1..size as i32).contains(&count),
        "the number of ranks is out of range",
    )?;
    let excluded = excluded.map(count as usize, |rank| Ok(rank as usize))?;
    let is_valid = excluded.iter().all(|&it| it < size && it != rank);
    Status::InvalidArgument.unless(is_valid, "a rank to exclude is this one, or does not exist")?;
    let members = (0..size).filter(|it| !excluded.contains(it)).collect();
    let is_blocking = is_blocking(&config, parent.is_blocking)?;
    create_child(&out, parent, is_blocking, |_| Ok(members))
}

/// The call waits even for a child that does not block, so that the parent's later operations come after it.
fn create_child(
    out: &Out<ncclComm_t>,
    parent: Arc<Communicator>,
    is_blocking: bool,
    members: impl FnOnce(&Communicator) -> Result<Vec<usize>> + Send + 'static,
) -> Result {
    let child = Communicator::new(Some(parent.context), is_blocking)?;
    create(out, child, true, move |gives_up| {
        parent.connect_child(&members(&parent)?, gives_up)
    })
}

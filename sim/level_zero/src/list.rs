//! Command lists and queues. Each queue, and each immediate list, has a thread that runs its commands.

use crate::event::Event;
use crate::handle::{Array, Handle};
use crate::{Error, Result, Status, device, fault, opencl, require};
use level_zero_sys::{ze_command_list_desc_t, ze_command_queue_desc_t};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

/// Kernels run on the stack of whichever thread waits for them.
const STACK_BYTES: usize = 64 << 20;

pub type Work = Box<dyn Fn(&mut opencl::Queue) + Send + Sync>;

pub struct Command {
    pub waits: Vec<Arc<Event>>,
    /// `None` for a barrier.
    pub work: Option<Work>,
    pub signal: Option<Arc<Event>>,
}

pub struct Queue {
    commands: mpsc::Sender<Arc<Command>>,
    unfinished: Arc<AtomicUsize>,
}

impl Queue {
    fn new(description: &ze_command_queue_desc_t) -> Result<Self> {
        device::check_group(description.ordinal);
        let (commands, received) = mpsc::channel::<Arc<Command>>();
        let unfinished = Arc::new(AtomicUsize::new(0));
        let left = unfinished.clone();
        let work_through = move || {
            let mut queue = opencl::Queue::default();
            for command in received {
                for event in &command.waits {
                    event.wait(Duration::MAX)?;
                    event.users.fetch_sub(1, SeqCst);
                }
                command.work.iter().for_each(|work| work(&mut queue));
                left.fetch_sub(1, SeqCst);
                if let Some(event) = &command.signal {
                    event.users.fetch_sub(1, SeqCst);
                    event.signal();
                }
            }
            Status::Ok(())
        };
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread
            .spawn(work_through)
            .or(Err(Error::OUT_OF_HOST_MEMORY))?;
        Ok(Self {
            commands,
            unfinished,
        })
    }

    fn send(&self, command: Arc<Command>) -> Status {
        fault::check()?;
        for event in command.waits.iter().chain(&command.signal) {
            event.users.fetch_add(1, SeqCst);
        }
        self.unfinished.fetch_add(1, SeqCst);
        self.commands.send(command).or(Err(Error::DEVICE_LOST))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let is_idle = self.unfinished.load(SeqCst) == 0 || fault::check().is_err();
        require(is_idle, "a queue or list was destroyed while it has work");
    }
}

#[derive(Default)]
struct Contents {
    /// Of an immediate list, only the last.
    commands: Vec<Arc<Command>>,
    closed: bool,
}

pub struct List {
    immediate: Option<Queue>,
    contents: Mutex<Contents>,
}

impl List {
    pub fn append(&self, command: Command) -> Status {
        let (command, contents) = (Arc::new(command), self.contents.try_lock());
        require(contents.is_some(), "two threads use one list at once");
        let contents = &mut *contents.ok_or(Error::INVALID_ARGUMENT)?;
        require(!contents.closed, "a command was added to a closed list");
        // A GPU overlaps such commands. Level Zero allows it, but nothing here means to.
        let follows = |last: &Arc<Command>| match &last.signal {
            Some(end) => command
                .waits
                .iter()
                .any(|awaited| Arc::ptr_eq(awaited, end)),
            None => false,
        };
        let is_ordered = command.work.is_none()
            || contents
                .commands
                .last()
                .is_none_or(|last| last.work.is_none() || follows(last))
            || self
                .immediate
                .as_ref()
                .is_some_and(|queue| queue.unfinished.load(SeqCst) == 0);
        require(
            is_ordered,
            "nothing orders a command after the one before it",
        );
        if let Some(queue) = &self.immediate {
            contents.commands.clear();
            queue.send(command.clone())?;
        }
        contents.commands.push(command);
        Ok(())
    }
}

pub extern "system" fn create_queue(
    _: Handle,
    _: Handle,
    description: &ze_command_queue_desc_t,
    out: &mut Handle,
) -> Status {
    Queue::new(description).map(|queue| *out = Handle::new(queue))
}

pub extern "system" fn create(
    _: Handle,
    _: Handle,
    description: &ze_command_list_desc_t,
    out: &mut Handle,
) -> Status {
    device::check_group(description.commandQueueGroupOrdinal);
    *out = Handle::new(List {
        immediate: None,
        contents: Mutex::default(),
    });
    Ok(())
}

pub extern "system" fn create_immediate(
    _: Handle,
    _: Handle,
    description: &ze_command_queue_desc_t,
    out: &mut Handle,
) -> Status {
    *out = Handle::new(List {
        immediate: Some(Queue::new(description)?),
        contents: Mutex::default(),
    });
    Ok(())
}

pub extern "system" fn close(list: Handle) -> Status {
    list.get::<List>().contents.lock().closed = true;
    Ok(())
}

pub extern "system" fn execute(
    queue: Handle,
    count: u32,
    lists: Array<Handle>,
    fence: Handle,
) -> Status {
    let queue = queue.get::<Queue>();
    for list in lists.read(count as usize) {
        let list = list.get::<List>();
        let contents = list.contents.lock();
        require(contents.closed, "a list was run before it was closed");
        contents
            .commands
            .iter()
            .try_for_each(|command| queue.send(command.clone()))?;
    }
    queue.send(Arc::new(Command {
        waits: Vec::new(),
        work: None,
        signal: fence.optional(),
    }))
}

//! A queue gives its steps straight to the device, until one has to wait for the host. From then on
//! a thread of its own works through them, and ends when none is left.

use crate::device::Gpu;
use crate::engine::Engine;
use crate::error::OrBackend;
use crate::event::{GpuEvent, Mark, Point, is_reached, reach};
use crate::kernel::{Code, GpuKernel};
use backend_api::{
    Error, Event, Fill, HostFunction, Kernel, Launch, Place, Queue, Result, Side, Transfer,
    WaitValue, downcast,
};
use level_zero::Priority;
use parking_lot::{Mutex, MutexGuard};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// A pageable source of up to this size is set aside, so that the caller need not wait for the queue.
const STAGED_BYTES: u64 = 4 << 20;
/// As a program's own threads have.
const HOST_STACK_BYTES: usize = 8 << 20;

enum Step {
    /// With the argument block, which the launch lacks.
    Launch(Arc<Code>, Launch<'static>, Vec<u8>),
    /// With its source, if that has been set aside.
    Copy(Transfer, Vec<u8>),
    Fill(Fill),
    Record {
        mark: Arc<Mark>,
        timed: bool,
    },
    Wait(Arc<Mark>),
    Call(HostFunction),
}

struct State {
    engine: Engine,
    /// The steps that wait for the host, or `None` if the queue has no thread.
    backlog: Option<VecDeque<Step>>,
    /// Of a step whose caller had gone. After it, only events and host functions are left to do.
    error: Option<Error>,
}

impl State {
    fn point(&self) -> Point {
        self.error
            .clone()
            .map_or_else(|| Ok(self.engine.last()), Err)
    }

    /// Only the queue's thread runs a step that needs the host, and lets go of the lock meanwhile.
    fn run(state: &mut MutexGuard<'_, Self>, step: Step) -> Result<()> {
        match step {
            Step::Record { mark, timed } => {
                let noted = if timed {
                    state.engine.note_time()
                } else {
                    Ok(())
                };
                mark.get_or_init(|| noted.or_backend().and(state.point()));
                Ok(())
            }
            Step::Call(function) => {
                let earlier = Ok(state.engine.last());
                MutexGuard::unlocked(state, || {
                    let result = reach(&earlier);
                    function();
                    result
                })
            }
            _ if state.error.is_some() => state.point().map(drop),
            Step::Wait(mark) => {
                if mark.get().is_none() {
                    MutexGuard::unlocked(state, || mark.wait());
                }
                let signal = mark.wait().clone()?;
                signal.map_or(Ok(()), |signal| state.engine.wait_for(signal).or_backend())
            }
            Step::Launch(code, launch, ref arguments) => state
                .engine
                .launch(
                    &code,
                    &Launch {
                        arguments,
                        ..launch
                    },
                )
                .or_backend(),
            Step::Copy(transfer, source) => state.engine.copy(&transfer, source).or_backend(),
            Step::Fill(fill) => state.engine.fill(&fill).or_backend(),
        }
    }

    fn work_through(mut state: MutexGuard<'_, Self>) {
        while let Some(step) = state.backlog.as_mut().and_then(VecDeque::pop_front) {
            if let Err(error) = Self::run(&mut state, step) {
                state.error.get_or_insert(error);
            }
        }
        state.backlog = None;
    }
}

pub struct GpuQueue {
    gpu: &'static Gpu,
    state: Arc<Mutex<State>>,
}

impl GpuQueue {
    pub fn new(gpu: &'static Gpu, priority: u32) -> level_zero::Result<Self> {
        let priority = if priority > 0 {
            Priority::High
        } else {
            Priority::Normal
        };
        let state = State {
            engine: Engine::new(gpu, priority)?,
            backlog: None,
            error: None,
        };
        Ok(Self {
            gpu,
            state: Arc::new(state.into()),
        })
    }

    fn push(&self, step: Step) -> Result<()> {
        let mut state = self.state.lock();
        let needs_host = match &step {
            Step::Wait(mark) => mark.get().is_none(),
            other => matches!(other, Step::Call(_)),
        };
        if state.backlog.is_none() {
            if !needs_host {
                return State::run(&mut state, step);
            }
            let shared = self.state.clone();
            std::thread::Builder::new()
                .name("zluda-queue".into())
                .stack_size(HOST_STACK_BYTES)
                .spawn(move || State::work_through(shared.lock()))
                .map_err(|error| Error::Failed(format!("cannot start a thread: {error}")))?;
        }
        state.backlog.get_or_insert_default().push_back(step);
        Ok(())
    }

    fn mark(&self, timed: bool) -> Result<Arc<Mark>> {
        let mark = Arc::new(Mark::new());
        self.push(Step::Record {
            mark: mark.clone(),
            timed,
        })
        .map(|()| mark)
    }

    fn read(&self, address: u64, bytes: u32) -> Result<u64> {
        let (mut word, bytes) = (0_u64, u64::from(bytes));
        let side = |place, address| Side {
            place,
            address,
            row_pitch: bytes,
            slice_pitch: bytes,
        };
        let (from, to) = (
            side(Place::Device, address),
            side(Place::Pageable, &raw mut word as u64),
        );
        self.transfer(&Transfer {
            from,
            to,
            extent: [bytes, 1, 1],
        })
        .map(|()| word)
    }
}

/// The same transfer, from a packed copy of its source.
fn set_aside(transfer: &Transfer) -> Step {
    let Transfer {
        from,
        extent: [width, rows, slices],
        ..
    } = *transfer;
    let mut source = Vec::with_capacity((width * rows * slices) as usize);
    for row in 0..rows * slices {
        let start = from.address + row / rows * from.slice_pitch + row % rows * from.row_pitch;
        // SAFETY: the program has given these bytes to be read.
        source.extend_from_slice(unsafe { std::slice::from_raw_parts(start as _, width as usize) });
    }
    let from = Side {
        address: source.as_ptr() as u64,
        row_pitch: width,
        slice_pitch: width * rows,
        ..from
    };
    Step::Copy(Transfer { from, ..*transfer }, source)
}

impl Queue for GpuQueue {
    fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()> {
        let code = &downcast::<GpuKernel>(kernel)?.0;
        if let State {
            engine,
            backlog: None,
            error: None,
        } = &mut *self.state.lock()
        {
            return engine.launch(code, launch).or_backend();
        }
        let bare = Launch {
            arguments: &[],
            ..*launch
        };
        self.push(Step::Launch(code.clone(), bare, launch.arguments.to_vec()))
    }

    fn transfer(&self, transfer: &Transfer) -> Result<()> {
        let is_small = transfer.extent.iter().product::<u64>() <= STAGED_BYTES;
        match [transfer.from.place, transfer.to.place].map(|place| place == Place::Pageable) {
            [false, false] => self.push(Step::Copy(*transfer, Vec::new())),
            [true, false] if is_small && !self.is_idle()? => self.push(set_aside(transfer)),
            _ => {
                let started = self.push(Step::Copy(*transfer, Vec::new()));
                started.and(self.synchronize())
            }
        }
    }

    fn fill(&self, fill: &Fill) -> Result<()> {
        self.push(Step::Fill(*fill))
    }

    fn record(&self, event: &dyn Event) -> Result<()> {
        let event = downcast::<GpuEvent>(event)?;
        let mark = self.mark(event.timer.is_some())?;
        *event.mark.lock() = Some(mark);
        Ok(())
    }

    fn wait(&self, event: &dyn Event) -> Result<()> {
        let mark = downcast::<GpuEvent>(event)?.last();
        mark.map_or(Ok(()), |mark| self.push(Step::Wait(mark)))
    }

    fn call(&self, function: HostFunction) -> Result<()> {
        self.push(Step::Call(function))
    }

    fn wait_value(&self, wait: &WaitValue) -> Result<()> {
        let (wait, reader) = (*wait, Self::new(self.gpu, 0).or_backend()?);
        self.call(Box::new(move || {
            let mut pause = Duration::from_micros(10);
            // If the word cannot be read the device is lost, which the next step finds too.
            while reader
                .read(wait.address, wait.bytes)
                .is_ok_and(|word| !wait.is_met_by(word))
            {
                std::thread::sleep(pause);
                pause = (pause * 2).min(Duration::from_millis(1));
            }
        }))
    }

    fn is_idle(&self) -> Result<bool> {
        let state = self.state.lock();
        Ok(is_reached(&state.point())? && state.backlog.is_none())
    }

    fn synchronize(&self) -> Result<()> {
        reach(self.mark(false)?.wait())?;
        self.state.lock().engine.forget_finished().or_backend()
    }
}

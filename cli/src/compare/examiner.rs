//! Decides about each launch that a driver sends.

use super::worker::{Place, Worker, request};
use anyhow::Result;
use launch_compare::folder::Saved;
use launch_compare::{
    Difference, Launch, Leeway, Outcome, Ptx, Ran, Recent, Request, Verdict, judge,
};
use ptx_syntax::Program;
use std::cell::OnceCell;
use std::process::Stdio;
use std::sync::Once;
use std::time::Duration;

/// The CPU gets this long, and this many times what the GPU took.
const PATIENCE: (Duration, u32) = (Duration::from_secs(300), 1000);
/// A kernel that polls may wait for the program or for another kernel, and then it waits for ever here.
const PATIENCE_WITH_POLLING: (Duration, u32) = (Duration::from_secs(10), 4);
const SECOND_TRY: Duration = Duration::from_secs(60);

/// What the program's driver has told of a launch.
pub struct Observed {
    pub launch: Launch,
    pub outcome: Outcome,
    pub ordinal: i32,
    pub may_poll: bool,
    /// `None` if the program ended first.
    pub ran: Option<Ran>,
}

pub enum Finding {
    Same,
    Partly,
    LeftOut(String),
    /// It would only cost the same time again.
    Hopeless(String),
    Differs(Box<(Saved, Difference)>),
}

/// The leeway of each kernel that has needed it.
#[derive(Default)]
pub struct Judge(Recent<Ptx, (Program, Vec<OnceCell<Leeway>>)>);

impl Judge {
    pub fn verdict(&mut self, launch: &Launch, outcomes: [&Outcome; 2]) -> Result<Verdict> {
        judge(launch, outcomes, || {
            let (program, known) = self.0.get(&launch.ptx, || {
                let program = launch.ptx.link()?;
                let known = program.kernels().iter().map(|_| OnceCell::new()).collect();
                anyhow::Ok((program, known))
            })?;
            launch.description.check_against(program)?;
            let kernel = launch.description.kernel_index;
            if let Some(leeway) = known[kernel].get() {
                return Ok(leeway);
            }
            let leeway = Leeway::of(program, kernel)?;
            Ok(known[kernel].get_or_init(|| leeway))
        })
    }

    fn agree(&mut self, launch: &Launch, outcomes: [&Outcome; 2]) -> Result<bool> {
        let both_ran = outcomes.iter().all(|it| it.ending.error.is_none());
        Ok(both_ran && !matches!(self.verdict(launch, outcomes)?, Verdict::Differs(_)))
    }
}

#[derive(Default)]
pub struct Examiner {
    cpu: Option<Worker>,
    judge: Judge,
}

fn run_once(place: Place, launch: &Launch, request: Request) -> Result<Outcome> {
    Ok(Worker::start(place, Stdio::null())?.run(launch, request))
}

impl Examiner {
    pub fn examine(&mut self, observed: Observed) -> Result<Finding> {
        let (launch, mut gpu, ran) = (observed.launch, observed.outcome, observed.ran.as_ref());
        let (least, factor) = if observed.may_poll {
            PATIENCE_WITH_POLLING
        } else {
            PATIENCE
        };
        let request = request(least + ran.map_or(Duration::ZERO, |it| it.time * factor));
        let start = || Worker::start(Place::Cpu, Stdio::null());
        let mut worker = self.cpu.take().map_or_else(start, Ok)?;
        let cpu = worker.run(&launch, request);
        if let Some(error) = &cpu.ending.error {
            return Ok(match gpu.ending.error {
                Some(_) if ran.is_some() => {
                    Finding::LeftOut(format!("it fails on the CPU too: {error}"))
                }
                _ if cpu.ending.device.is_empty() => {
                    Finding::Hopeless(format!("on the CPU, {error}"))
                }
                _ => Finding::LeftOut(format!("it fails on the CPU: {error}")),
            });
        }
        self.cpu = Some(worker);
        if cpu.ending.device == gpu.ending.device {
            static NOTICE: Once = Once::new();
            let notice = "the command uses no GPU, so the CPU is compared with itself";
            NOTICE.call_once(|| crate::output::complain(notice));
        }
        let mut difference = match self.judge.verdict(&launch, [&gpu, &cpu])? {
            Verdict::Same => return Ok(Finding::Same),
            Verdict::Partly => return Ok(Finding::Partly),
            Verdict::Differs(difference) => difference,
        };

        // Plain data that looks like a pointer has been changed on the way.
        let literally = Request {
            follows_pointers: false,
            ..request
        };
        if gpu.ending.error.is_none() && launch.may_hold_pointers() {
            let cpu = run_once(Place::Cpu, &launch, literally)?;
            if self.judge.agree(&launch, [&gpu, &cpu])? {
                return Ok(Finding::Same);
            }
        }
        // The host, a copy or another kernel may have written to the same allocations meanwhile.
        let is_doubtful =
            difference.is_only_extra || observed.may_poll || ran.is_none_or(|it| it.had_company);
        if is_doubtful || gpu.ending.error.is_none() {
            let patience = SECOND_TRY + ran.map_or(Duration::ZERO, |it| it.time * 2);
            let alone = run_once(
                Place::Device(observed.ordinal),
                &launch,
                Request {
                    patience,
                    ..request
                },
            )?;
            // The command may have chosen another back end than ours.
            let is_same_device = alone.ending.device == gpu.ending.device;
            if alone.ending.error.is_none() {
                match self.judge.verdict(&launch, [&alone, &cpu])? {
                    // This one has none of the others' writes.
                    Verdict::Differs(own) if is_same_device && gpu.ending.error.is_none() => {
                        (gpu, difference) = (alone, own);
                    }
                    Verdict::Differs(_) => {}
                    _ if ran.is_none() => {
                        return Ok(Finding::LeftOut("the program ended while it ran".into()));
                    }
                    _ if is_doubtful && is_same_device => return Ok(Finding::Same),
                    _ => {}
                }
            }
        }
        Ok(Finding::Differs(Box::new((
            Saved { launch, gpu, cpu },
            difference,
        ))))
    }
}

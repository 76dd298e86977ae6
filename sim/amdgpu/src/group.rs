//! A work-group: its waves take turns, and meet at its barrier.

use crate::code::View;
use crate::fault::Stop;
use crate::wave::{State, Wave};
use crate::{Counts, FaultAt, PageTable};

/// What a wave may spend before the next one has a turn. Most instructions cost 1.
const WAVE_TURN: i32 = 2048;

#[derive(Default)]
pub struct Barrier {
    /// Waves that have ended no longer count.
    members: u32,
    arrived: u32,
    pub round: u32,
}

impl Barrier {
    pub fn new(members: u32) -> Self {
        Self {
            members,
            ..Self::default()
        }
    }

    /// Returns whether the wave is the first to arrive.
    pub fn signal(&mut self, wave: &mut Wave) -> bool {
        wave.barrier_round = self.round;
        self.arrived += 1;
        let first = self.arrived == 1;
        self.settle();
        first
    }

    pub fn holds(&self, wave: &Wave) -> bool {
        self.round == wave.barrier_round
    }

    fn leave(&mut self) {
        self.members -= 1;
        self.settle();
    }

    fn settle(&mut self) {
        if self.arrived >= self.members {
            self.arrived = 0;
            self.round = self.round.wrapping_add(1);
        }
    }
}

/// All that an instruction can reach outside its wave.
pub struct Shared {
    pub lds: Vec<u8>,
    pub barrier: Barrier,
    pub pages: &'static PageTable,
    pub gpu: usize,
    pub compute_unit: u32,
    pub counts: Counts,
}

pub struct Group {
    pub waves: Vec<Wave>,
    pub shared: Shared,
}

pub enum Progress {
    Ended,
    Working,
    /// Every wave that could run went to sleep.
    Asleep,
}

impl Group {
    /// Runs the waves for a bounded time.
    pub fn run(&mut self, code: View) -> Result<Progress, FaultAt> {
        let shared = &mut self.shared;
        let _pages = shared.pages.enter();
        let mut budget = WAVE_TURN * self.waves.len() as i32;
        while budget > 0 {
            let mut awake = false;
            for wave in &mut self.waves {
                if wave.state == State::AtBarrier && !shared.barrier.holds(wave) {
                    wave.state = State::Running;
                }
                if wave.state != State::Running {
                    continue;
                }
                let (spent, stop) = turn(wave, shared, code);
                budget -= spent;
                awake |= !matches!(stop, Some(Stop::Sleep));
                match stop {
                    None | Some(Stop::Sleep) => {}
                    Some(Stop::Barrier) => wave.state = State::AtBarrier,
                    Some(Stop::End) => {
                        wave.state = State::Ended;
                        shared.barrier.leave();
                    }
                    Some(Stop::Fault(fault)) => return Err(code.locate(*fault, wave.pc)),
                }
            }
            if shared.barrier.members == 0 {
                return Ok(Progress::Ended);
            }
            if !awake {
                return Ok(Progress::Asleep);
            }
        }
        Ok(Progress::Working)
    }
}

/// Returns what the wave spent, and why it stopped if it did so early.
fn turn(wave: &mut Wave, shared: &mut Shared, code: View) -> (i32, Option<Stop>) {
    let (mut spent, mut issued) = (0, 0);
    let stop = loop {
        let pc = wave.pc;
        let instruction = match code.fetch(pc) {
            Ok(instruction) => instruction,
            Err(fault) => break Some(fault.into()),
        };
        wave.pc = pc + u64::from(instruction.size);
        issued += 1;
        spent += instruction.cost;
        if let Some(action) = &instruction.action
            && let Err(stop) = action(wave, shared)
        {
            if matches!(stop, Stop::Fault(_)) {
                wave.pc = pc;
            }
            break Some(stop);
        }
        if spent >= WAVE_TURN {
            break None;
        }
    };
    shared.counts.instructions += issued;
    (spent, stop)
}

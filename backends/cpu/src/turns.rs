//! Gangs that wait inside recursive calls can't be suspended by their own code. Each gets a thread
//! for its stack, and one of those runs at a time.

use parking_lot::{Condvar, Mutex};

/// In the order in which gangs get there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Running,
    AtBarrier,
    EndOfBlock,
    Gone,
}

pub struct Turns {
    /// Whose turn it is, and where each gang is.
    state: Mutex<(usize, Vec<Progress>)>,
    calls: Vec<Condvar>,
}

impl Turns {
    pub fn new(gangs: usize) -> Self {
        Self {
            state: Mutex::new((0, vec![Progress::Running; gangs])),
            calls: (0..gangs).map(|_| Condvar::new()).collect(),
        }
    }

    pub fn wait(&self, gang: usize) {
        self.calls[gang].wait_while(&mut self.state.lock(), |(turn, _)| *turn != gang);
    }

    /// Ends this gang's turn and, unless it is gone, waits for its next.
    pub fn pass(&self, gang: usize, progress: Progress) {
        let mut state = self.state.lock();
        let (turn, gangs) = &mut *state;
        gangs[gang] = progress;
        let Some(hindmost) = gangs
            .iter()
            .copied()
            .min()
            .filter(|&at| at != Progress::Gone)
        else {
            return;
        };
        gangs
            .iter_mut()
            .filter(|at| **at == hindmost)
            .for_each(|at| *at = Progress::Running);
        let mut others = (gang + 1..gangs.len()).chain(0..gang);
        *turn = others
            .find(|&other| gangs[other] == Progress::Running)
            .unwrap_or(gang);
        self.calls[*turn].notify_one();
        drop(state);
        if progress != Progress::Gone {
            self.wait(gang);
        }
    }
}

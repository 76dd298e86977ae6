//! RCCL's kernels would wait for a dead rank for ever. A rank may also leave when its own part is done, so only an
//! operation that stays unfinished without it counts.

use super::Rccl;
use crate::launch::new_event;
use crate::operation::{Kind, Operation};
use crate::status::Result;
use cuda_types::{CUerror, CUevent, CUstream};
use library_runtime::Driver;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// How long a launch may go on after a rank that it needs has gone: if no other can be holding it up, and otherwise.
const SHORT_GRACE: Duration = Duration::from_secs(3);
const LONG_GRACE: Duration = Duration::from_secs(600);

/// The launches that are not known to have ended, in their order.
#[derive(Default)]
pub struct Flights(VecDeque<Flight>);

pub struct Flight {
    /// Before it and after it.
    events: [CUevent; 2],
    kinds: Vec<Kind>,
    bereft_since: Option<Instant>,
}

impl Flight {
    pub fn begin(driver: &Driver, operations: &[Operation], stream: CUstream) -> Result<Self> {
        let events = [new_event(driver)?, new_event(driver)?];
        // SAFETY: the driver checks the handles.
        unsafe { driver.cuEventRecord(events[0], stream) }?;
        Ok(Self {
            events,
            kinds: operations.iter().map(|it| it.kind).collect(),
            bereft_since: None,
        })
    }

    fn release(self, driver: &Driver) {
        // SAFETY: the events are ours.
        (self.events.into_iter()).for_each(|it| _ = unsafe { driver.cuEventDestroy_v2(it) });
    }

    /// A rank that it needs and that has gone, with the time that it may still take.
    fn loss(&self, own: usize, size: usize, gone: &[usize]) -> Option<(usize, Duration)> {
        let needs = |rank: &usize| {
            let needs = |kind: &Kind| match *kind {
                Kind::Send(peer) | Kind::Receive(peer) => peer == *rank,
                _ => true,
            };
            *rank != own && self.kinds.iter().any(needs)
        };
        // No rank can finish these before all have begun.
        let joins_all = |kind: &Kind| {
            matches!(
                kind,
                Kind::AllReduce(_) | Kind::ReduceScatter(_) | Kind::AllGather | Kind::AllToAll
            )
        };
        let lost = gone.iter().copied().find(needs)?;
        let is_sure = self.kinds.iter().any(joins_all)
            || (0..size).filter(needs).all(|it| gone.contains(&it));
        Some((lost, if is_sure { SHORT_GRACE } else { LONG_GRACE }))
    }
}

impl Flights {
    pub fn add(&mut self, driver: &Driver, flight: Flight, stream: CUstream) -> Result {
        // SAFETY: the driver checks the handles.
        unsafe { driver.cuEventRecord(flight.events[1], stream) }?;
        self.0.push_back(flight);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn release(&mut self, driver: &Driver) {
        self.0.drain(..).for_each(|it| it.release(driver));
    }
}

impl Rccl {
    /// Fails if RCCL has, or if the present launch can't end without one of these ranks.
    pub fn watch(&self, driver: &Driver, gone: &[usize]) -> Result {
        self.is_ready()?;
        // SAFETY: the driver checks the handle.
        let has_passed = |event| unsafe { driver.cuEventQuery(event) } != Err(CUerror::NOT_READY);
        let flights = &mut self.flights.lock().0;
        while let Some(ended) = flights.pop_front_if(|it| has_passed(it.events[1])) {
            ended.release(driver);
        }
        if let Some(present) = flights.front_mut()
            && let Some((lost, grace)) = present.loss(self.place.rank, self.place.size, gone)
            && has_passed(present.events[0])
            && present
                .bereft_since
                .get_or_insert_with(Instant::now)
                .elapsed()
                > grace
        {
            return Err(nccl_ucx::Error::Gone(lost).into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_is_given_up_soon_only_if_no_living_rank_can_be_holding_it_up() {
        let loss = |kinds: &[Kind], gone: &[usize]| {
            let flight = Flight {
                events: Default::default(),
                kinds: kinds.into(),
                bereft_since: None,
            };
            flight.loss(0, 3, gone)
        };
        assert_eq!(loss(&[Kind::AllGather], &[]), None);
        assert_eq!(loss(&[Kind::AllGather], &[2]), Some((2, SHORT_GRACE)));
        assert_eq!(loss(&[Kind::Receive(1)], &[2]), None);
        assert_eq!(loss(&[Kind::Receive(1)], &[1]), Some((1, SHORT_GRACE)));
        assert_eq!(
            loss(&[Kind::Send(1), Kind::Receive(2)], &[1]),
            Some((1, LONG_GRACE))
        );
        assert_eq!(loss(&[Kind::Broadcast(1)], &[2]), Some((2, LONG_GRACE)));
        assert_eq!(loss(&[Kind::Broadcast(1)], &[1, 2]), Some((1, SHORT_GRACE)));
    }
}

//! Times one call and records it.

use crate::format::{Format, Text};
use crate::{reasons, tracer, work};
use cuda_private::activity::system_thread;
use cuda_types::{CUerror, CUresult};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Instant, SystemTime};
use trace_folder::Outcome;

/// A call that has returned, and what the log will say of it.
pub struct Call {
    pub result: CUresult,
    pub outcome: Outcome,
    pub subject: Option<String>,
    pub arguments: Text,
    /// The saved module that the call's further units belong to.
    pub module: Option<u32>,
}

impl Call {
    /// Adds something that the arguments do not show.
    pub fn note(&mut self, note: impl Display) {
        self.arguments.write(format_args!("; {note}"));
    }
}

/// Forwards a call and logs it: before, in case it never returns, and after, when output parameters show.
pub fn trace(
    function: &str,
    arguments: &dyn Fn(&mut Text),
    forward: impl FnOnce() -> CUresult,
    describe: impl FnOnce(&mut Call),
) -> CUresult {
    let thread = system_thread().into();
    let shown_arguments = || {
        let mut text = Text::default();
        arguments(&mut text);
        text
    };
    // A panic in the tracer loses one line of the log, and does not end the program.
    let _ = catch_unwind(AssertUnwindSafe(|| {
        tracer::write(|writer| writer.begin(thread, function, &shown_arguments().text))
    }));
    let (start, clock) = (SystemTime::now(), Instant::now());
    let result = forward();
    let duration = clock.elapsed();
    let outcome = match result {
        // The runtime cleans up after the driver has shut down, in every program.
        Ok(()) | Err(CUerror::NOT_READY | CUerror::DEINITIALIZED) => Outcome::Normal,
        Err(CUerror::NOT_SUPPORTED) => Outcome::Unsupported,
        Err(_) => Outcome::Failed,
    };
    let _ = catch_unwind(AssertUnwindSafe(|| {
        let mut call = Call {
            result,
            outcome,
            subject: None,
            arguments: shown_arguments(),
            module: None,
        };
        describe(&mut call);
        let reason = reasons::take();
        reason.iter().for_each(|it| call.note(it));
        let mut shown = Text::default();
        result.format(&mut shown);
        tracer::write(|writer| {
            writer.record(&trace_folder::Call {
                function,
                arguments: &call.arguments.text,
                subject: call.subject.as_deref(),
                reason: reason.as_deref(),
                result: &shown.text,
                outcome: call.outcome,
                thread,
                start,
                duration,
            })
        });
        work::catch_up_after(function);
    }));
    result
}

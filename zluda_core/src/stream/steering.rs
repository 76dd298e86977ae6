//! Work whose next step depends on what the device has done, such as a conditional node or a kernel's
//! children. A thread of ours takes those steps in a stream of its own, while the program's stream waits.

use super::{Kind, Stream};
use crate::activity::Errand;
use crate::context::Context;
use crate::{Object, Result};
use std::sync::Arc;

impl Stream {
    /// The work gets a stream that it may wait for. If it fails, so does the context.
    pub(crate) fn steer(&self, work: impl FnOnce(&Self) -> Result + Send + 'static) -> Result {
        if self.is_steered() {
            return work(self);
        }
        let (context, errand) = (self.context.clone(), Errand::for_stream(self));
        let work = move |stream: &Self| errand.run(|| work(stream));
        self.call(move |status| {
            if let Err(error) = status.and_then(|()| context.with_steered_stream(work)) {
                context.fail(error);
            }
        })?;
        self.finish_if_launches_block()
    }

    #[inline]
    pub(crate) fn is_steered(&self) -> bool {
        self.kind == Kind::Steered
    }
}

impl Context {
    fn with_steered_stream(self: &Arc<Self>, work: impl FnOnce(&Stream) -> Result) -> Result {
        let idle = self.streams.steered.lock().pop();
        let stream = idle.map_or_else(|| Stream::new(self, Kind::Steered, 0), Stream::find)?;
        let result = work(&stream).and(stream.finish());
        self.streams.steered.lock().push(stream.handle());
        result
    }
}

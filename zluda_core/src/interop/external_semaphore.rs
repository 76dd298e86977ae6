//! A semaphore that Vulkan has exported. The host signals and polls it, in the order of a stream.

use crate::context::Context;
use crate::error::OrCuda;
use crate::handle::object;
use crate::stream::Stream;
use crate::{Handle, Object, Result};
use backend_api::SemaphoreKind;
use std::fs::File;
use std::sync::Arc;

pub struct ExternalSemaphore {
    handle: Handle,
    context: Arc<Context>,
    kind: SemaphoreKind,
    semaphore: Box<dyn backend_api::ExternalSemaphore>,
}
object!(ExternalSemaphore, INVALID_HANDLE);

impl ExternalSemaphore {
    pub fn import(file: &File, kind: SemaphoreKind) -> Result<Arc<Self>> {
        let context = Context::current()?;
        let semaphore = context
            .device
            .backend
            .import_semaphore(file, kind)
            .or_cuda()?;
        let imported = Self::table().insert(|handle| Self {
            handle,
            context,
            kind,
            semaphore,
        })?;
        imported.context.own(&*imported);
        Ok(imported)
    }

    /// Signals and waits that are queued still happen.
    pub fn destroy(&self) -> Result {
        self.context.disown(self.handle)
    }

    pub fn signal(self: Arc<Self>, value: u64, stream: &Stream) -> Result {
        stream.refuse_capture()?;
        if self.kind == SemaphoreKind::Binary {
            // The program may submit its wait as soon as this returns, and Vulkan wants the signal first.
            stream.finish_in_order()?;
            return self.semaphore.signal(value).or_cuda();
        }
        let context = stream.context.clone();
        // It also signals after a fault, or Vulkan would wait for ever.
        stream.call(move |_| {
            self.semaphore
                .signal(value)
                .or_cuda()
                .unwrap_or_else(|error| context.fail(error))
        })
    }

    pub fn wait(self: Arc<Self>, value: u64, stream: &Stream) -> Result {
        stream.refuse_capture()?;
        let ticket = self.semaphore.begin_wait(value).or_cuda()?;
        stream.hold_until(move || self.semaphore.is_over(ticket).or_cuda())
    }
}

//! Host code of one of our libraries, as an operation of a stream.

use crate::attributes::Attributes;
use crate::context::Context;
use crate::{Result, valid};
use backend_api::{HostWork, Platform};
use cuda_private::activity::Name;
use std::sync::Arc;

/// In a graph it counts as a kernel node, as the work of NVIDIA's libraries does, but it has no function.
#[derive(Clone)]
pub struct LibraryWork {
    pub work: HostWork,
    pub(crate) name: Name<'static>,
    pub(crate) context: Arc<Context>,
    /// Programs set these on every kernel node of a graph.
    pub(crate) hints: Attributes,
}

impl LibraryWork {
    pub fn new(context: Arc<Context>, work: HostWork, name: Name<'static>) -> Result<Self> {
        valid(context.device.platform() != Platform::None && work.parts > 0)?;
        let hints = Attributes::default();
        Ok(Self {
            work,
            name,
            context,
            hints,
        })
    }
}

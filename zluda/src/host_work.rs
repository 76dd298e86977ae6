//! The table of [`cuda_private::host_work`], which our own libraries fetch with `cuGetExportTable`.

use crate::entry::slots;
use crate::prelude::*;
use backend_api::HostWork;
use cuda_private::activity::Name;
use cuda_private::host_work::{Body, Platform, Table};
use zluda_core::activity;
use zluda_core::operation::{LibraryWork, Operation};

pub static TABLE: Table = Table {
    platform,
    submit,
    fail,
};

slots! {
    fn platform(found: *mut Platform => Out<Platform>) {
        found.set(Context::current()?.device.platform())
    }

    fn fail(context: CUcontext => Arc<Context>) {
        context.fail(Error::LAUNCH_FAILED);
        Ok(())
    }

    fn submit(
        stream: CUstream => Arc<Stream>,
        body: Option<Body> => Option<Body>,
        job: *const u8 => List<u8>,
        job_bytes: usize => usize,
        parts: u32 => u32,
        name: Name<'static> => Name<'static>
    ) {
        let (body, job) = (body.ok_or(Error::INVALID_VALUE)?, job.bytes(job_bytes)?.into());
        let work = LibraryWork::new(stream.context.clone(), HostWork { body, job, parts }, name)?;
        let call = activity::is_observed().then(|| activity::enter(name.get(), std::ptr::null()));
        let result = Operation::Library(work).submit(&stream);
        if let Some(call) = call {
            call.leave(result);
        }
        result
    }
}

use crate::check;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle, RawHandle};
use std::ptr::null;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// A process with all that it starts. They end when this is dropped, or when the process that holds it ends.
pub struct Job(OwnedHandle);

impl Job {
    pub fn around(process: &impl AsRawHandle) -> io::Result<Self> {
        Self::new(process.as_raw_handle())
    }

    /// Makes this process's children end with it.
    pub fn around_this_process() -> io::Result<()> {
        // SAFETY: it has no preconditions.
        Self::new(unsafe { GetCurrentProcess() }).map(std::mem::forget)
    }

    fn new(process: RawHandle) -> io::Result<Self> {
        // SAFETY: a new handle has no other owner.
        let job = unsafe {
            let handle = CreateJobObjectW(null(), null());
            check(!handle.is_null())?;
            Self(OwnedHandle::from_raw_handle(handle))
        };
        job.limit(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        // SAFETY: both are handles.
        check(unsafe { AssignProcessToJobObject(job.0.as_raw_handle(), process) } != 0)?;
        Ok(job)
    }

    /// Lets the processes live on.
    pub fn release(self) -> io::Result<()> {
        self.limit(0)
    }

    fn limit(&self, flags: JOB_OBJECT_LIMIT) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // Otherwise a program that asks to start a child outside its job would fail.
        limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let (job, class) = (self.0.as_raw_handle(), JobObjectExtendedLimitInformation);
        let (start, bytes) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
        // SAFETY: the structure is of this class and size.
        check(unsafe { SetInformationJobObject(job, class, start, bytes) } != 0)
    }
}

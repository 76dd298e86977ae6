//! Runs a command to its end, for the subcommands that report on it afterwards.

pub use system::{exit_code, run};

/// The exit status that says that a kernel is at fault.
pub const FOUND: i32 = 99;

#[cfg(unix)]
mod system {
    use std::io;
    use std::os::unix::process::ExitStatusExt;
    use std::path::Path;
    use std::process::{Command, ExitStatus};
    use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

    static CHILD: AtomicI32 = AtomicI32::new(0);

    /// Outlives a signal that ends the command, so that a program that hangs still gets its summary.
    pub fn run(command: &mut Command, libraries: &Path) -> io::Result<ExitStatus> {
        extern "C" fn pass_on(signal: i32) {
            // SAFETY: it is safe in a handler, and the process is our child.
            unsafe { libc::kill(CHILD.load(Relaxed), signal) };
        }
        crate::os::use_libraries(command, libraries)?;
        let mut child = command.spawn()?;
        CHILD.store(child.id().cast_signed(), Relaxed);
        // SAFETY: the handler is a plain function. The terminal sends the first two to the child itself.
        unsafe {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            libc::signal(libc::SIGQUIT, libc::SIG_IGN);
            libc::signal(libc::SIGTERM, pass_on as *const () as usize);
        }
        let status = child.wait();
        for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
            // SAFETY: it restores the default.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        status
    }

    /// The exit status that a shell would give: 128 plus the signal, if one ended the program.
    pub fn exit_code(status: ExitStatus) -> i32 {
        status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap_or(1)
    }
}

#[cfg(windows)]
mod system {
    use std::io;
    use std::path::Path;
    use std::process::{Command, ExitStatus};

    pub fn run(command: &mut Command, libraries: &Path) -> io::Result<ExitStatus> {
        crate::os::run(command, libraries)
    }

    pub fn exit_code(status: ExitStatus) -> i32 {
        status.code().unwrap_or(1)
    }
}

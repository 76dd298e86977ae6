//! The list of back ends, and the choice among them. Nothing else names a vendor.
#![forbid(unsafe_code)]

mod ranking;

use backend_api::{Device, Open};
use ranking::Standing;
use std::sync::Arc;

pub struct Backend {
    /// As `ZLUDA_BACKEND` spells it.
    pub name: &'static str,
    /// Whether it is only the default for want of a GPU.
    pub last_resort: bool,
    pub open: Open,
    /// After `open`, why a runtime of its kind that is installed was not taken.
    pub passed_over: fn() -> Option<String>,
}

/// In order of preference, for GPUs that are about as good.
pub const BACKENDS: &[Backend] = &[
    Backend {
        name: "hip",
        last_resort: false,
        open: open_hip,
        passed_over: || {
            let is_found = |_: &String| backend_hip::open().is_ok();
            backend_hip::passed_over().or_else(|| lacking_comgr().filter(is_found))
        },
    },
    // Its kernels need LLVM, which only the Linux package has.
    #[cfg(target_os = "linux")]
    Backend {
        name: "level-zero",
        last_resort: false,
        open: backend_level_zero::open,
        passed_over: || None,
    },
    Backend {
        name: "vulkan",
        last_resort: false,
        open: open_vulkan,
        passed_over: || None,
    },
    Backend {
        name: "cpu",
        last_resort: true,
        open: backend_cpu::open,
        passed_over: || None,
    },
];

fn open_hip() -> Result<Vec<Arc<dyn Device>>, backend_api::Unavailable> {
    let devices = backend_hip::open()?;
    lacking_comgr().map_or(Ok(devices), |why| Err(backend_api::Unavailable(why)))
}

/// Only comgr compiles for HIP on Windows.
fn lacking_comgr() -> Option<String> {
    #[cfg(windows)]
    return Some(
        ptx_codegen::Search::from_env("".as_ref())
            .comgr()
            .err()?
            .to_string(),
    );
    #[cfg(not(windows))]
    None
}

/// A software device is only for those who name the back end.
fn open_vulkan() -> Result<Vec<Arc<dyn Device>>, backend_api::Unavailable> {
    if wanted().eq_ignore_ascii_case("vulkan") {
        backend_vulkan::open_any()
    } else {
        backend_vulkan::open()
    }
}

fn wanted() -> String {
    let name = std::env::var_os("ZLUDA_BACKEND").unwrap_or_default();
    name.to_string_lossy().trim().to_owned()
}

pub struct Selection {
    pub backend: &'static str,
    pub devices: Vec<Arc<dyn Device>>,
    /// A line for the user, if they did not get what they would expect.
    pub notice: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("ZLUDA_BACKEND is {wanted:?}, but this build has only: {known}")]
    Unknown { wanted: String, known: String },
    #[error("no device was found ({0})")]
    NoDevice(String),
}

/// Opens the back end that `ZLUDA_BACKEND` names, else the one with the best GPU.
pub fn select() -> Result<Selection, Error> {
    select_from(BACKENDS, &wanted())
}

fn select_from(backends: &[Backend], wanted: &str) -> Result<Selection, Error> {
    let (mut reasons, mut passed_over) = (Vec::new(), None);
    let allowed =
        |backend: &&Backend| wanted.is_empty() || backend.name.eq_ignore_ascii_case(wanted);
    let mut candidates = backends.iter().filter(allowed);
    while let Some(backend) = candidates.next() {
        match (backend.open)() {
            Ok(devices) => {
                let (backend, devices) = best_of((backend, devices), candidates);
                let name = backend.name;
                let notice = match passed_over {
                    Some(why) => Some(format!(
                        "using the {name} back end, since {why} (ZLUDA_BACKEND={name} hides this line)"
                    )),
                    None if wanted.is_empty() && backend.last_resort => Some(format!(
                        "no GPU was found, so kernels run on the CPU (`zluda info` says why; \
                         ZLUDA_BACKEND={name} hides this line)"
                    )),
                    None => (backend.passed_over)(),
                };
                return Ok(Selection {
                    backend: backend.name,
                    devices,
                    notice,
                });
            }
            Err(reason) => {
                reasons.push(format!("{}: {reason}", backend.name));
                passed_over = passed_over.or_else(backend.passed_over);
            }
        }
    }
    if reasons.is_empty() {
        let known: Vec<_> = backends.iter().map(|backend| backend.name).collect();
        return Err(Error::Unknown {
            wanted: wanted.to_owned(),
            known: known.join(", "),
        });
    }
    Err(Error::NoDevice(reasons.join("; ")))
}

type Opened<'a> = (&'a Backend, Vec<Arc<dyn Device>>);

/// Lets the later back ends try to beat the first that has a device.
fn best_of<'a>(mut best: Opened<'a>, later: impl Iterator<Item = &'a Backend>) -> Opened<'a> {
    let standings = |devices: &[Arc<dyn Device>]| {
        Vec::from_iter(devices.iter().map(|it| Standing::of(it.info())))
    };
    for backend in later.filter(|it| !it.last_resort) {
        let found = standings(&best.1);
        if !ranking::may_be_beaten(&found) {
            break;
        }
        let devices = (backend.open)().unwrap_or_default();
        if standings(&devices)
            .first()
            .is_some_and(|it| it.beats(&found))
        {
            best = (backend, devices);
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use backend_api::Unavailable;

    const MACHINE: &[Backend] = &[
        Backend {
            name: "gpu",
            last_resort: false,
            open: || Err(Unavailable("install it".into())),
            passed_over: || None,
        },
        Backend {
            name: "cpu",
            last_resort: true,
            open: || Ok(Vec::new()),
            passed_over: || None,
        },
    ];

    #[test]
    fn the_last_resort_is_announced_unless_asked_for() {
        assert!(select_from(MACHINE, "").unwrap().notice.is_some());
        assert!(select_from(MACHINE, "cpu").unwrap().notice.is_none());
    }

    #[test]
    fn a_named_back_end_has_no_fallback() {
        let error = select_from(MACHINE, "gpu").err().unwrap();
        assert_eq!(error, Error::NoDevice("gpu: install it".into()));
    }

    #[test]
    fn an_unknown_name_lists_the_known_ones() {
        let error = select_from(MACHINE, "metal").err().unwrap();
        assert!(error.to_string().ends_with("gpu, cpu"));
    }
}

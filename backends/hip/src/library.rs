//! Finds and starts the HIP runtime, or says what is in the way.

use crate::hsa::Hsa;
use backend_api::Unavailable;
use hip_runtime_sys::{Runtime, hipErrorCode_t};
use libloading::Library;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const OVERRIDE: &str = "ZLUDA_HIP_LIBRARY";
const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

#[cfg(unix)]
mod system {
    use std::fs::File;
    use std::io::ErrorKind;

    pub const NAMES: &[&str] = &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"];
    pub const FOLDER: &str = "lib";
    pub const USUAL_ROOT: Option<&str> = Some("/opt/rocm");

    pub fn why_no_gpu() -> &'static str {
        let opened = File::options().read(true).write(true).open("/dev/kfd");
        match opened.map_err(|error| error.kind()) {
            Err(ErrorKind::NotFound) => {
                "/dev/kfd is missing: load the amdgpu driver, or give the container /dev/kfd and /dev/dri"
            }
            Err(ErrorKind::PermissionDenied) => {
                "you may not use /dev/kfd: join the group `render` and log in again"
            }
            _ => {
                "check that this HIP supports the GPU, and that HIP_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES does not hide it"
            }
        }
    }
}

#[cfg(windows)]
mod system {
    pub const NAMES: &[&str] = &["amdhip64_7.dll", "amdhip64_6.dll"];
    pub const FOLDER: &str = "bin";
    pub const USUAL_ROOT: Option<&str> = None;

    pub fn why_no_gpu() -> &'static str {
        "install AMD's current graphics driver, and check that HIP_VISIBLE_DEVICES does not hide the GPU"
    }
}

/// A started HIP runtime with at least one GPU.
pub struct Hip {
    pub runtime: Runtime,
    /// Major and minor.
    pub version: (i32, i32),
    /// As it was given to the system's loader.
    pub path: PathBuf,
    pub(crate) device_count: i32,
    pub(crate) hsa: Option<Hsa>,
}

impl Hip {
    /// Starts HIP on the first call.
    pub fn get() -> Result<&'static Self, Unavailable> {
        static HIP: LazyLock<Result<Hip, Unavailable>> =
            LazyLock::new(|| with_all_devices_visible(Hip::start).map_err(Unavailable));
        HIP.as_ref().map_err(Clone::clone)
    }

    fn start() -> Result<Self, String> {
        let (path, library) = find()?;
        #[cfg(target_os = "linux")]
        crate::teardown::note_loading(&library);
        let hsa = Hsa::below(&library);
        // SAFETY: only the version is asked for until it is known to fit.
        let runtime = unsafe { Runtime::new(library) };
        let (mut number, mut device_count) = (0, 0);
        // SAFETY: it writes one number.
        unsafe { runtime.hipRuntimeGetVersion(&raw mut number) }
            .map_err(|code| format!("{} does not answer as HIP does ({code:?})", path.display()))?;
        let version @ (major, minor) = (number / 10_000_000, number / 100_000 % 100);
        if major < 6 {
            return Err(format!(
                "{} is HIP {major}.{minor}: install HIP 6 or 7",
                path.display()
            ));
        }
        // SAFETY: it writes one number.
        match unsafe { runtime.hipGetDeviceCount(&raw mut device_count) } {
            Ok(()) if device_count > 0 => {
                #[cfg(target_os = "linux")]
                if major == 6 {
                    crate::teardown::move_to_new_thread();
                }
                crate::gate::close_at_exit();
                hsa.iter().for_each(Hsa::claim_page_faults);
                Ok(Self {
                    runtime,
                    version,
                    path,
                    device_count,
                    hsa,
                })
            }
            Ok(()) | Err(hipErrorCode_t::NoDevice) => Err(format!(
                "HIP {major}.{minor} finds no AMD GPU; {}",
                system::why_no_gpu()
            )),
            Err(code) => Err(format!(
                "HIP {major}.{minor} cannot start ({code:?}); {}",
                system::why_no_gpu()
            )),
        }
    }
}

fn setting(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn load(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: HIP's initialisers ask nothing of the process that loads it.
    unsafe { Library::new(path) }
}

fn find() -> Result<(PathBuf, Library), String> {
    if let Some(path) = setting(OVERRIDE) {
        let library = load(&path).map_err(|error| {
            format!("{OVERRIDE} names a library that cannot be loaded: {error}")
        })?;
        return Ok((path, library));
    }
    let roots = [
        setting("ROCM_PATH"),
        setting("HIP_PATH"),
        system::USUAL_ROOT.map(PathBuf::from),
    ];
    let folders = roots
        .into_iter()
        .flatten()
        .map(|root| root.join(system::FOLDER));
    let mut broken = None;
    // The empty folder stands for the system's own search.
    for folder in std::iter::once(PathBuf::new()).chain(folders) {
        for path in system::NAMES.iter().map(|name| folder.join(name)) {
            match load(&path) {
                Ok(library) => return Ok((path, library)),
                Err(error) if is_present(&path, &error.to_string()) => {
                    broken = broken.or(Some(error))
                }
                Err(_) => {}
            }
        }
    }
    Err(match broken {
        Some(error) => format!("HIP is installed but cannot be loaded: {error}"),
        None => format!(
            "HIP is not installed ({} was not found): install AMD's HIP runtime 6 or 7, or set {OVERRIDE} to its file",
            system::NAMES[..2].join(" or ")
        ),
    })
}

/// The Unix loader's message starts with the name that it was given only if it found no such file.
fn is_present(path: &Path, message: &str) -> bool {
    path.is_absolute() && path.exists()
        || cfg!(unix) && !message.starts_with(&*path.to_string_lossy())
}

/// HIP obeys `CUDA_VISIBLE_DEVICES` when it starts, and so does the driver, on the sorted list.
fn with_all_devices_visible<T>(start: impl FnOnce() -> T) -> T {
    let Some(original) = env::var_os(VISIBLE_DEVICES) else {
        return start();
    };
    // HIP reads the list up to the first number that is no GPU.
    let all: Vec<String> = (0..256).map(|ordinal| ordinal.to_string()).collect();
    // SAFETY: replacing a variable that exists swaps one pointer and frees nothing in glibc, so another
    // thread reads the old value or the new one. Windows locks its environment.
    unsafe { env::set_var(VISIBLE_DEVICES, all.join(",")) };
    let started = start();
    // SAFETY: as above.
    unsafe { env::set_var(VISIBLE_DEVICES, original) };
    started
}

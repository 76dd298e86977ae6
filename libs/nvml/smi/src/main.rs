//! `nvidia-smi`, for the scripts that look for it. Its formats and exit statuses are those of NVIDIA's
//! release 580, which also prints its errors on the standard output.

mod clock;
mod fields;
mod options;
mod snapshot;
mod table;

use nvml_inventory::Inventory;
use options::{Options, Report};
use snapshot::Snapshot;
use std::io::{self, Write};
use std::process::ExitCode;

const HELP: &str = "nvidia-smi, for the devices of ZLUDA

With no option, it prints a table of the devices and their processes.

  -L, --list-gpus               List the devices with their UUIDs
  -i, --id=ID,...               Only these devices: an index, a UUID or a PCI address
  --query-gpu=FIELD,...         Print these fields of each device
  --query-compute-apps=FIELD,...
                                Print these fields of each process
  --format=csv[,noheader][,nounits]
  --help-query-gpu, --help-query-compute-apps
                                List the fields
  -l, --loop[=SECONDS]          Repeat until interrupted, by default every 5 seconds
  -lms, --loop-ms=MILLISECONDS  The same, in milliseconds
  --version                     Print the versions
  -h, --help                    Print this
";

/// Each has its message.
enum Failure {
    BadSyntax(String),
    BadArgument(String),
    Unsupported(String),
    NoSuchDevice,
    NoDriver(io::Error),
    Output,
}

type Result<T = ()> = std::result::Result<T, Failure>;

fn main() -> ExitCode {
    let (status, message) = match run() {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Output) => return ExitCode::FAILURE,
        Err(Failure::BadSyntax(message)) => (255, message),
        Err(Failure::BadArgument(message)) => (2, message),
        Err(Failure::Unsupported(what)) => (
            3,
            format!("ERROR: {what} is not supported by ZLUDA's nvidia-smi."),
        ),
        Err(Failure::NoSuchDevice) => (6, "No devices were found".into()),
        Err(Failure::NoDriver(why)) => (
            9,
            format!("NVIDIA-SMI has failed because it couldn't communicate with the driver: {why}"),
        ),
    };
    let _ = print(&(message + "\n"));
    ExitCode::from(status)
}

fn print(text: &str) -> Result {
    io::stdout()
        .write_all(text.as_bytes())
        .map_err(|_| Failure::Output)
}

fn ask_driver(free_memory: bool) -> io::Result<Inventory> {
    let name = format!("zluda{}", std::env::consts::EXE_SUFFIX);
    Inventory::fetch(&std::env::current_exe()?.with_file_name(name), free_memory)
}

fn run() -> Result {
    let arguments = std::env::args_os().skip(1);
    let options = Options::parse(arguments.map(|it| it.to_string_lossy().into_owned()))?;
    if let Report::Text(text) = &options.report {
        return print(text);
    }
    let inventory = ask_driver(false).map_err(Failure::NoDriver)?;
    let chosen = options.choose(&inventory)?;
    let mut format = options.format;
    loop {
        let snapshot = Snapshot::new(&inventory, &chosen);
        print(&match &options.report {
            Report::Text(text) => text.clone(),
            Report::Table => table::draw(&snapshot),
            Report::List => list(&snapshot),
            Report::Versions => versions(&snapshot),
            Report::Devices(columns) => format.csv(columns, snapshot.gpus()),
            Report::Processes(columns) => format.csv(columns, snapshot.processes()),
        })?;
        format.header = false;
        match options.period {
            Some(period) => std::thread::sleep(period),
            None => return Ok(()),
        }
    }
}

fn list(snapshot: &Snapshot) -> String {
    let line = |gpu: snapshot::Row| {
        format!(
            "GPU {}: {} (UUID: {})\n",
            gpu.index,
            gpu.device.name,
            gpu.device.uuid_text()
        )
    };
    snapshot.gpus().map(line).collect()
}

fn versions(snapshot: &Snapshot) -> String {
    let release = snapshot.inventory.driver_release();
    let short = release.rsplit_once('.').map_or(release, |parts| parts.0);
    let lines = [
        ("NVIDIA-SMI version", release),
        ("NVML version", short),
        ("DRIVER version", release),
        ("CUDA Version", &snapshot.cuda_version()),
    ];
    lines
        .map(|(name, version)| format!("{name:20}: {version}\n"))
        .concat()
}

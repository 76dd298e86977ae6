//! The table that is printed without options. Scripts cut it by column, so the widths are NVIDIA's.

use crate::snapshot::{Row, Snapshot};
use nvml_inventory::Sensor;

const RULE: &str =
    "+-----------------------------------------------------------------------------------------+\n";
const SPLIT_RULE: &str =
    "+-----------------------------------------+------------------------+----------------------+\n";
const DEVICE_HEADINGS: &str = "\
| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |
|                                         |                        |               MIG M. |
|=========================================+========================+======================|
";
const PROCESS_HEADINGS: &str = "\
| Processes:                                                                              |
|  GPU   GI   CI              PID   Type   Process name                        GPU Memory |
|        ID   ID                                                               Usage      |
|=========================================================================================|
";
const UNKNOWN: &str = "N/A";

pub fn draw(snapshot: &Snapshot) -> String {
    let (release, cuda) = (snapshot.inventory.driver_release(), snapshot.cuda_version());
    let time = snapshot.time.in_words();
    let versions = format!(
        "| NVIDIA-SMI {release:22} Driver Version: {release:14} CUDA Version: {cuda:8} |\n"
    );
    let devices: String = snapshot.gpus().map(device).collect();
    let mut processes: String = snapshot.processes().map(process).collect();
    if processes.is_empty() {
        processes = match snapshot.gpus().all(|it| it.device.processes().is_some()) {
            true => format!("|  {:87}|\n", "No running processes found"),
            false => format!("|  {:87}|\n", "Not Supported"),
        };
    }
    format!(
        "{time:31}\n{RULE}{versions}{SPLIT_RULE}{DEVICE_HEADINGS}{devices}\n{RULE}{PROCESS_HEADINGS}{processes}{RULE}"
    )
}

fn quantity(value: Option<impl ToString>, unit: &str) -> String {
    value.map_or(UNKNOWN.into(), |value| value.to_string() + unit)
}

fn device(gpu: Row) -> String {
    let Row { index, device, .. } = gpu;
    let (name, bus) = (&device.name, device.pci_text());
    let [fan, busy] = [Sensor::Fan, Sensor::Busy].map(|it| quantity(device.read(it), "%"));
    let heat = quantity(device.read(Sensor::Temperature), "C");
    let watts = |sensor| quantity(device.read(sensor).map(|it| it / 1000), "W");
    let [power, limit] = [Sensor::Power, Sensor::PowerLimit].map(watts);
    let [used, total] =
        [gpu.used_mebibytes(), Some(gpu.total_mebibytes())].map(|it| quantity(it, "MiB"));
    [
        format!("| {index:3}  {name:29.29} {UNKNOWN}  | {bus:>18} {UNKNOWN} | {UNKNOWN:>20} |\n"),
        format!("|{fan:>4} {heat:>5}   {UNKNOWN} {power:>15} / {limit:>5} | {used:>10} / {total:>9} | {busy:>7}      Default |\n"),
        format!("|{:41}|{:24}| {UNKNOWN:>20} |\n{SPLIT_RULE}", "", ""),
    ]
    .concat()
}

fn process(row: Row) -> String {
    const NAME_WIDTH: usize = 37;
    let mut name = row.process_name().unwrap_or(UNKNOWN.into());
    let length = name.chars().count();
    // The end of a path says the most.
    if length > NAME_WIDTH {
        name = "..."
            .chars()
            .chain(name.chars().skip(length + 3 - NAME_WIDTH))
            .collect();
    }
    let (index, id) = (row.index, quantity(row.process.map(|it| it.0), ""));
    let memory = quantity(row.process_mebibytes(), "MiB");
    format!("| {index:4}   N/A  N/A {id:>15}      C   {name:NAME_WIDTH$}{memory:>9} |\n")
}

//! The command line. Its long options with one dash fit no parser of the usual kind.

use crate::fields::{self, Column, Format};
use crate::{Failure, HELP, Result};
use nvml_inventory::{Device, Inventory, parse_pci};
use std::time::Duration;

/// NVIDIA's options and subcommands that we know of and lack.
const UNSUPPORTED: &str = "-q --query -x --xml-format -d --display -f --filename -u --unit -B --list-excluded-gpus \
    -pm --persistence-mode -e --ecc-config -p --reset-ecc-errors -c --compute-mode -r --gpu-reset -pl --power-limit \
    -lgc --lock-gpu-clocks -rgc --reset-gpu-clocks -lmc --lock-memory-clocks -rmc --reset-memory-clocks \
    -ac --applications-clocks -rac --reset-applications-clocks -mig --multi-instance-gpu --query-supported-clocks \
    --query-accounted-apps --query-retired-pages --query-remapped-rows dmon pmon topo nvlink mig vgpu c2c conf-compute";

pub enum Report {
    /// What needs no driver.
    Text(String),
    Table,
    List,
    Versions,
    Devices(Vec<Column>),
    Processes(Vec<Column>),
}

pub struct Options {
    pub report: Report,
    pub format: Format,
    pub period: Option<Duration>,
    ids: Option<String>,
}

fn refusal(option: &str, why: &str) -> String {
    format!("ERROR: Option {option} {why}. Please run 'nvidia-smi -h' for help.\n")
}

fn unknown(option: &str) -> Failure {
    Failure::BadSyntax(format!(
        "ERROR: Option {option} is not recognized. Please run 'nvidia-smi -h'.\n"
    ))
}

impl Options {
    pub fn parse(arguments: impl Iterator<Item = String>) -> Result<Self> {
        let mut arguments = arguments.peekable();
        let (mut report, mut format, mut period, mut ids) = (None, None, None, None);
        while let Some(argument) = arguments.next() {
            let (name, attached) = match argument.split_once('=') {
                Some((name, value)) => (name, Some(value.to_owned())),
                None => (argument.as_str(), None),
            };
            let mut optional =
                || (attached.clone()).or_else(|| arguments.next_if(|it| !it.starts_with('-')));
            let mut value = || {
                optional().ok_or_else(|| Failure::BadSyntax(refusal(name, "is missing its value")))
            };
            let mut asked = None;
            match name {
                "-h" | "--help" => asked = Some(Report::Text(HELP.into())),
                "--help-query-gpu" => asked = Some(Report::Text(fields::OF_DEVICES.help())),
                "--help-query-compute-apps" => {
                    asked = Some(Report::Text(fields::OF_PROCESSES.help()))
                }
                "-L" | "--list-gpus" => asked = Some(Report::List),
                "--version" => asked = Some(Report::Versions),
                "--query-gpu" => {
                    asked = Some(Report::Devices(fields::OF_DEVICES.columns(&value()?)?))
                }
                "--query-compute-apps" => {
                    asked = Some(Report::Processes(fields::OF_PROCESSES.columns(&value()?)?))
                }
                "--format" => format = Some((Format::parse(&value()?)?, argument.clone())),
                "-i" | "--id" => ids = Some(value()?),
                "-l" | "--loop" => period = Some(interval(optional(), Duration::from_secs)),
                "-lms" | "--loop-ms" => period = Some(interval(optional(), Duration::from_millis)),
                _ if UNSUPPORTED.split(' ').any(|known| known == name) => {
                    return Err(Failure::Unsupported(name.into()));
                }
                _ => return Err(unknown(&argument)),
            }
            if asked.is_some() && std::mem::replace(&mut report, asked).is_some() {
                return Err(out_of_place(name));
            }
        }
        let report = report.unwrap_or(Report::Table);
        if matches!(report, Report::List) && ids.is_some() {
            return Err(out_of_place("-i"));
        }
        let format = match (format, &report) {
            (None, _) => Format::FULL,
            (Some((format, _)), Report::Devices(_) | Report::Processes(_)) => format,
            (Some((_, argument)), _) => return Err(unknown(&argument)),
        };
        Ok(Self {
            report,
            format,
            period,
            ids,
        })
    }

    /// The indices of the devices to report on.
    pub fn choose(&self, inventory: &Inventory) -> Result<Vec<usize>> {
        let find = |id: &str| {
            let is_meant = |(index, device): (usize, &Device)| {
                id.parse() == Ok(index)
                    || device.uuid_text().eq_ignore_ascii_case(id)
                    || parse_pci(id) == Some(device.pci)
            };
            inventory.devices.iter().enumerate().position(is_meant)
        };
        let chosen: Option<Vec<_>> = match &self.ids {
            Some(ids) => ids.split(',').map(find).collect(),
            None => Some((0..inventory.devices.len()).collect()),
        };
        chosen
            .filter(|it| !it.is_empty())
            .ok_or(Failure::NoSuchDevice)
    }
}

fn out_of_place(option: &str) -> Failure {
    Failure::BadArgument(refusal(option, "is not valid for this command"))
}

/// Like NVIDIA's, it loops even if the count is no number.
fn interval(count: Option<String>, unit: fn(u64) -> Duration) -> Duration {
    let count = count.and_then(|it| it.parse().ok()).filter(|&it| it > 0);
    count.map_or(Duration::from_secs(5), unit)
}

//! The fields of `--query-gpu` and `--query-compute-apps`, and their CSV.

use crate::snapshot::Row;
use crate::{Failure, Result};
use nvml_inventory::Sensor;

type Read = fn(&Row) -> Option<String>;

/// Its names, the heading first; its unit; and how to read it.
struct Field(&'static str, &'static str, Read);

pub struct Fields {
    known: &'static [Field],
    /// NVIDIA's fields that never have a value here, by unit. `|` joins the names of one field, and a `*` stands for any ending.
    unknown: &'static [(&'static str, &'static str)],
}

pub struct Column {
    heading: String,
    unit: &'static str,
    read: Read,
}

fn text(value: impl ToString) -> Option<String> {
    Some(value.to_string())
}

fn sensor(row: &Row, sensor: Sensor) -> Option<String> {
    text(row.device.read(sensor)?)
}

fn watts(row: &Row, sensor: Sensor) -> Option<String> {
    Some(format!(
        "{:.2}",
        f64::from(row.device.read(sensor)?) / 1000.0
    ))
}

fn hexadecimal(number: u32, digits: usize) -> Option<String> {
    Some(format!("0x{number:0digits$X}"))
}

const TIMESTAMP: Field = Field("timestamp", "", |it| text(it.snapshot.time.in_numbers()));

#[rustfmt::skip]
pub const OF_DEVICES: Fields = Fields {
    known: &[
        TIMESTAMP,
        Field("driver_version", "", |it| text(it.snapshot.inventory.driver_release())),
        Field("count", "", |it| text(it.snapshot.inventory.devices.len())),
        Field("index", "", |it| text(it.index)),
        Field("name|gpu_name", "", |it| text(&it.device.name)),
        Field("uuid|gpu_uuid", "", |it| text(it.device.uuid_text())),
        Field("pci.bus_id|gpu_bus_id", "", |it| text(it.device.pci_text())),
        Field("pci.domain", "", |it| hexadecimal(it.device.pci[0], 4)),
        Field("pci.bus", "", |it| hexadecimal(it.device.pci[1], 2)),
        Field("pci.device", "", |it| hexadecimal(it.device.pci[2], 2)),
        Field("pci.device_id", "", |it| hexadecimal(it.device.pci_ids()?.0, 8)),
        Field("pci.sub_device_id", "", |it| hexadecimal(it.device.pci_ids()?.1, 8)),
        Field("pcie.link.width.current", "", |it| sensor(it, Sensor::LinkWidth)),
        Field("pcie.link.width.max", "", |it| sensor(it, Sensor::HighestLinkWidth)),
        Field("compute_cap", "", |it| text(it.device.capability.map(|part| part.to_string()).join("."))),
        Field("compute_mode", "", |_| text("Default")),
        Field("memory.total", "MiB", |it| text(it.total_mebibytes())),
        Field("memory.used", "MiB", |it| text(it.used_mebibytes()?)),
        Field("memory.free", "MiB", |it| text(it.free_mebibytes()?)),
        // All that is not free counts as used.
        Field("memory.reserved", "MiB", |_| text(0)),
        Field("utilization.gpu", "%", |it| sensor(it, Sensor::Busy)),
        Field("utilization.memory", "%", |it| sensor(it, Sensor::MemoryBusy)),
        Field("fan.speed", "%", |it| sensor(it, Sensor::Fan)),
        Field("temperature.gpu", "", |it| sensor(it, Sensor::Temperature)),
        Field("power.draw", "W", |it| watts(it, Sensor::Power)),
        Field("power.limit|gpu.power.requested_limit", "W", |it| watts(it, Sensor::PowerLimit)),
        Field("enforced.power.limit|gpu.power.current_limit", "W", |it| watts(it, Sensor::PowerLimit)),
        Field("clocks.current.graphics|clocks.gr", "MHz", |it| sensor(it, Sensor::Clock)),
        Field("clocks.current.sm|clocks.sm", "MHz", |it| sensor(it, Sensor::Clock)),
        Field("clocks.current.memory|clocks.mem", "MHz", |it| sensor(it, Sensor::MemoryClock)),
    ],
    unknown: &[
        ("", "serial|gpu_serial pci.baseClass pci.subClass pcie.link.gen.current pcie.link.gen.gpucurrent \
            pcie.link.gen.max pcie.link.gen.gpumax pcie.link.gen.hostmax display_mode display_attached display_active \
            persistence_mode addressing_mode accounting.mode accounting.buffer_size driver_model.current \
            driver_model.pending vbios_version gpu_recovery_action pstate temperature.gpu.tlimit temperature.memory \
            power.management mig.mode.current mig.mode.pending inforom.* gom.* gpu_operation_mode.* encoder.stats.* \
            ecc.mode.* ecc.errors.* retired_pages.* remapped_rows.* clocks_event_reasons.* clocks_throttle_reasons.* \
            gsp.mode.* fabric.* c2c.mode"),
        ("%", "utilization.encoder utilization.decoder utilization.jpeg utilization.ofa"),
        ("W", "power.draw.average|gpu.power.draw.average power.draw.instant|gpu.power.draw.instant \
            power.default_limit|gpu.power.default_limit power.min_limit|gpu.power.min_limit \
            power.max_limit|gpu.power.max_limit module.power.*"),
        // The driver's highest clocks are nominal on some back ends.
        ("MHz", "clocks.current.video|clocks.video clocks.max.graphics|clocks.max.gr clocks.max.sm \
            clocks.max.memory|clocks.max.mem clocks.applications.* clocks.default_applications.*"),
    ],
};

pub const OF_PROCESSES: Fields = Fields {
    known: &[
        TIMESTAMP,
        Field("gpu_name", "", |it| text(&it.device.name)),
        Field("gpu_bus_id", "", |it| text(it.device.pci_text())),
        Field("gpu_uuid", "", |it| text(it.device.uuid_text())),
        Field("pid", "", |it| text(it.process?.0)),
        Field("process_name|name", "", |it| it.process_name()),
        Field("used_gpu_memory|used_memory", "MiB", |it| {
            text(it.process_mebibytes()?)
        }),
    ],
    unknown: &[("", "gpu_serial")],
};

impl Fields {
    fn all(&self) -> impl Iterator<Item = Field> {
        let known = self.known.iter().map(|it| Field(it.0, it.1, it.2));
        known.chain(self.unknown.iter().flat_map(|&(unit, fields)| {
            fields
                .split(' ')
                .map(move |names| Field(names, unit, |_| None))
        }))
    }

    pub fn help(&self) -> String {
        let line = |Field(names, ..)| format!("\"{}\"\n", names.replace('|', "\" or \""));
        self.all().map(line).collect()
    }

    pub fn columns(&self, list: &str) -> Result<Vec<Column>> {
        let column = |name: &str| {
            let found = self.all().find_map(|Field(names, unit, read)| {
                let heading = match names.strip_suffix('*') {
                    Some(start) => name.starts_with(start).then_some(name),
                    None if names.split('|').any(|it| it == name) => names.split('|').next(),
                    None => None,
                };
                Some(Column {
                    heading: heading?.into(),
                    unit,
                    read,
                })
            });
            found.ok_or_else(|| {
                Failure::BadArgument(format!("Field \"{name}\" is not a valid field to query.\n"))
            })
        };
        list.split(',').map(column).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Format {
    pub header: bool,
    units: bool,
}

impl Format {
    pub const FULL: Self = Self {
        header: true,
        units: true,
    };

    pub fn parse(modifiers: &str) -> Result<Self> {
        modifiers
            .split(',')
            .try_fold(Self::FULL, |format, modifier| match modifier {
                "csv" => Ok(format),
                "noheader" => Ok(Self {
                    header: false,
                    ..format
                }),
                "nounits" => Ok(Self {
                    units: false,
                    ..format
                }),
                _ => Err(Failure::BadArgument(
                    "Format modifier is not recognized.".into(),
                )),
            })
    }

    pub fn csv<'a>(self, columns: &[Column], rows: impl Iterator<Item = Row<'a>>) -> String {
        let line = |cell: &dyn Fn(&Column) -> String| {
            Vec::from_iter(columns.iter().map(cell)).join(", ") + "\n"
        };
        let heading = |column: &Column| match column.unit {
            "" => column.heading.clone(),
            unit => format!("{} [{unit}]", column.heading),
        };
        let value = |column: &Column, row: &Row| match (column.read)(row) {
            None => "[N/A]".into(),
            Some(value) if self.units && !column.unit.is_empty() => {
                format!("{value} {}", column.unit)
            }
            Some(value) => value,
        };
        let header = self.header.then(|| line(&heading));
        let rows = rows.map(|row| line(&|column| value(column, &row)));
        header.into_iter().chain(rows).collect()
    }
}

//! The files in which Linux describes the host's processors.

use crate::Sensor;
use crate::files::{children, growth, number, power_from_energy};
use std::fs;
use std::path::Path;

/// `root` has `proc` and `sys`.
pub fn read(root: &Path, sensor: Sensor) -> Option<u64> {
    let package = root.join("sys/class/powercap/intel-rapl:0");
    match sensor {
        Sensor::Busy => {
            let file = root.join("proc/stat");
            let share = growth(&file, || {
                busy_and_all_ticks(&fs::read_to_string(&file).ok()?)
            })?;
            Some((share.min(1.0) * 100.0).round() as u64)
        }
        Sensor::Temperature => temperature(root, "temp1_input"),
        Sensor::SlowdownTemperature => temperature(root, "temp1_crit"),
        Sensor::Power => power_from_energy(&package.join("energy_uj")),
        Sensor::PowerLimit => Some(number(&package.join("constraint_0_power_limit_uw"))? / 1000),
        Sensor::Clock => fastest_clock(&fs::read_to_string(root.join("proc/cpuinfo")).ok()?),
        _ => None,
    }
}

fn busy_and_all_ticks(statistics: &str) -> Option<[u64; 2]> {
    let ticks = statistics.lines().next()?.split_whitespace().skip(1);
    let ticks: Vec<u64> = ticks.map_while(|count| count.parse().ok()).collect();
    let &[
        user,
        nice,
        system,
        idle,
        waiting,
        interrupts,
        soft_interrupts,
        stolen,
    ] = ticks.first_chunk()?;
    let busy = user + nice + system + interrupts + soft_interrupts;
    Some([busy, busy + idle + waiting + stolen])
}

fn temperature(root: &Path, file: &str) -> Option<u64> {
    let monitor = children(root.join("sys/class/hwmon")).find(|monitor| {
        let name = fs::read_to_string(monitor.join("name")).unwrap_or_default();
        matches!(name.trim(), "coretemp" | "k10temp" | "cpu_thermal")
    })?;
    Some(number(&monitor.join(file))? / 1000)
}

fn fastest_clock(processors: &str) -> Option<u64> {
    let clocks = processors
        .lines()
        .filter(|line| line.starts_with("cpu MHz"));
    let megahertz = |line: &str| line.split_once(':')?.1.trim().parse::<f64>().ok();
    clocks.filter_map(megahertz).map(|clock| clock as u64).max()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn processors_are_read_from_their_files() {
        let root = crate::files::made_up(&[
            (
                "proc/cpuinfo",
                "cpu MHz\t\t: 800.000\n\ncpu MHz\t\t: 3400.125\n",
            ),
            ("sys/class/hwmon/hwmon0/name", "nvme\n"),
            ("sys/class/hwmon/hwmon0/temp1_input", "30000\n"),
            ("sys/class/hwmon/hwmon1/name", "k10temp\n"),
            ("sys/class/hwmon/hwmon1/temp1_input", "61500\n"),
        ]);
        let sensors = [Sensor::Clock, Sensor::Temperature, Sensor::Power];
        assert_eq!(
            sensors.map(|it| read(root.path(), it)),
            [Some(3400), Some(61), None]
        );
        assert_eq!(
            busy_and_all_ticks("cpu  10 1 5 80 4 2 2 0 7 0\ncpu0 1"),
            Some([20, 104])
        );
    }
}

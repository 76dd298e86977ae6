//! What a device is doing. A device without such a sensor answers "not supported".

use crate::answer::{Out, check_version};
use crate::session::device;
use crate::types::*;
use crate::{Error, Result};
use nvml_inventory::Sensor;

fn read(handle: nvmlDevice_t, sensor: Sensor) -> Result<u32> {
    device(handle)?.read(sensor).ok_or(Error::NOT_SUPPORTED)
}

pub fn utilisation(handle: nvmlDevice_t, rates: Out<nvmlUtilization_t>) -> Result {
    rates.set(nvmlUtilization_t {
        gpu: read(handle, Sensor::Busy)?,
        // Processors and integrated GPUs do not measure it, and the structure cannot say so.
        memory: read(handle, Sensor::MemoryBusy).unwrap_or(0),
    })
}

pub fn temperature(
    handle: nvmlDevice_t,
    sensor: nvmlTemperatureSensors_t,
    degrees: Out<u32>,
) -> Result {
    degrees.set(read_temperature(handle, sensor)?)
}

pub fn versioned_temperature(handle: nvmlDevice_t, answer: Out<nvmlTemperature_t>) -> Result {
    let asked = answer.get()?;
    check_version::<nvmlTemperature_t>(asked.version, 1)?;
    answer.set(nvmlTemperature_t {
        temperature: read_temperature(handle, asked.sensorType)? as i32,
        ..asked
    })
}

fn read_temperature(handle: nvmlDevice_t, sensor: nvmlTemperatureSensors_t) -> Result<u32> {
    device(handle)?;
    if sensor != nvmlTemperatureSensors_t::NVML_TEMPERATURE_GPU {
        return Err(Error::INVALID_ARGUMENT);
    }
    read(handle, Sensor::Temperature)
}

pub fn temperature_limit(
    handle: nvmlDevice_t,
    limit: nvmlTemperatureThresholds_t,
    degrees: Out<u32>,
) -> Result {
    let sensor = match limit {
        nvmlTemperatureThresholds_t::NVML_TEMPERATURE_THRESHOLD_SHUTDOWN => {
            Sensor::ShutdownTemperature
        }
        nvmlTemperatureThresholds_t::NVML_TEMPERATURE_THRESHOLD_SLOWDOWN => {
            Sensor::SlowdownTemperature
        }
        _ => return device(handle).and(Err(Error::NOT_SUPPORTED)),
    };
    degrees.set(read(handle, sensor)?)
}

pub fn power(handle: nvmlDevice_t, milliwatts: Out<u32>) -> Result {
    milliwatts.set(read(handle, Sensor::Power)?)
}

pub fn power_limit(handle: nvmlDevice_t, milliwatts: Out<u32>) -> Result {
    milliwatts.set(read(handle, Sensor::PowerLimit)?)
}

pub fn fan(handle: nvmlDevice_t, percent: Out<u32>) -> Result {
    percent.set(read(handle, Sensor::Fan)?)
}

pub fn numbered_fan(handle: nvmlDevice_t, number: u32, percent: Out<u32>) -> Result {
    if number == 0 {
        fan(handle, percent)
    } else {
        Err(Error::INVALID_ARGUMENT)
    }
}

/// Picks between the processors' clock and the memory's.
fn of_clock<T>(clock: nvmlClockType_t, processors: T, memory: T) -> Result<T> {
    match clock {
        nvmlClockType_t::NVML_CLOCK_GRAPHICS | nvmlClockType_t::NVML_CLOCK_SM => Ok(processors),
        nvmlClockType_t::NVML_CLOCK_MEM => Ok(memory),
        _ => Err(Error::NOT_SUPPORTED),
    }
}

pub fn clock(handle: nvmlDevice_t, clock: nvmlClockType_t, megahertz: Out<u32>) -> Result {
    megahertz.set(read(
        handle,
        of_clock(clock, Sensor::Clock, Sensor::MemoryClock)?,
    )?)
}

pub fn highest_clock(handle: nvmlDevice_t, clock: nvmlClockType_t, megahertz: Out<u32>) -> Result {
    let device = device(handle)?;
    megahertz.set(of_clock(clock, device.clock_khz, device.memory_clock_khz)? / 1000)
}

pub fn link_width(handle: nvmlDevice_t, lanes: Out<u32>) -> Result {
    lanes.set(read(handle, Sensor::LinkWidth)?)
}

pub fn highest_link_width(handle: nvmlDevice_t, lanes: Out<u32>) -> Result {
    lanes.set(read(handle, Sensor::HighestLinkWidth)?)
}

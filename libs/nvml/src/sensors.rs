//! What a device is doing. A device without such a sensor answers "not supported".

use crate::answer::{Out, check_version};
use crate::session::device;
use crate::sysfs::Card;
use crate::types::*;
use crate::{Error, Result};

const MILLI: u64 = 1000;

pub fn utilisation(handle: nvmlDevice_t, rates: Out<nvmlUtilization_t>) -> Result {
    let card = Card::of(handle)?;
    rates.set(nvmlUtilization_t {
        gpu: card.number("gpu_busy_percent")? as u32,
        // Integrated GPUs do not measure it, and the structure cannot say so.
        memory: card.number("mem_busy_percent").unwrap_or(0) as u32,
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
    let card = Card::of(handle)?;
    if sensor != nvmlTemperatureSensors_t::NVML_TEMPERATURE_GPU {
        return Err(Error::INVALID_ARGUMENT);
    }
    // Some cards have only the junction's sensor, not the edge's.
    card.sensor(&["temp1_input", "temp2_input"], MILLI)
}

pub fn temperature_limit(
    handle: nvmlDevice_t,
    limit: nvmlTemperatureThresholds_t,
    degrees: Out<u32>,
) -> Result {
    let card = Card::of(handle)?;
    let files = match limit {
        nvmlTemperatureThresholds_t::NVML_TEMPERATURE_THRESHOLD_SHUTDOWN => {
            ["temp1_emergency", "temp2_emergency"]
        }
        nvmlTemperatureThresholds_t::NVML_TEMPERATURE_THRESHOLD_SLOWDOWN => {
            ["temp1_crit", "temp2_crit"]
        }
        _ => return Err(Error::NOT_SUPPORTED),
    };
    degrees.set(card.sensor(&files, MILLI)?)
}

pub fn power(handle: nvmlDevice_t, milliwatts: Out<u32>) -> Result {
    milliwatts.set(Card::of(handle)?.sensor(&["power1_average", "power1_input"], MILLI)?)
}

pub fn power_limit(handle: nvmlDevice_t, milliwatts: Out<u32>) -> Result {
    milliwatts.set(Card::of(handle)?.sensor(&["power1_cap"], MILLI)?)
}

pub fn fan(handle: nvmlDevice_t, percent: Out<u32>) -> Result {
    const FULL: u32 = 255;
    percent.set(Card::of(handle)?.sensor(&["pwm1"], 1)? * 100 / FULL)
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
    let card = Card::of(handle)?;
    megahertz.set(card.sensor(
        &[of_clock(clock, "freq1_input", "freq2_input")?],
        MILLI * MILLI,
    )?)
}

pub fn highest_clock(handle: nvmlDevice_t, clock: nvmlClockType_t, megahertz: Out<u32>) -> Result {
    let device = device(handle)?;
    megahertz.set(of_clock(clock, device.clock_khz, device.memory_clock_khz)? / 1000)
}

pub fn link_width(handle: nvmlDevice_t, lanes: Out<u32>) -> Result {
    lanes.set(Card::of(handle)?.number("current_link_width")? as u32)
}

pub fn highest_link_width(handle: nvmlDevice_t, lanes: Out<u32>) -> Result {
    lanes.set(Card::of(handle)?.number("max_link_width")? as u32)
}

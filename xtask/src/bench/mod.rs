//! Compares our code with native code for the same device.

mod amd;
mod cpu;
mod launch;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Device {
    /// Compare with clang's native HIP build, on an AMD GPU or else on the simulator
    Amd(amd::Args),
    /// Compare the CPU device with PoCL and Intel's OpenCL runtime
    Cpu(cpu::Args),
    /// Compare a launch through our driver with a direct one on HIP
    Launch(launch::Args),
}

pub fn run(device: Device) -> Result<()> {
    match device {
        Device::Amd(args) => amd::run(args),
        Device::Cpu(args) => cpu::run(args),
        Device::Launch(args) => launch::run(args),
    }
}

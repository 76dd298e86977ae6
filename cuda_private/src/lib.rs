//! What NVIDIA's runtime expects of a driver beyond the public API: the ids of the tables behind
//! `cuGetExportTable`, and the handshake. The driver and the tracer both hand out such tables.

pub mod activity;
pub mod host_work;
pub mod strengths;
pub mod tracer;

use hmac::{Mac, SimpleHmac};
use md2::Md2;

pub type TableId = [u8; 16];

pub const RUNTIME: TableId = 0x6bd5fb6c_5bf4e74a_8987d939_12fd9df9_u128.to_be_bytes();
pub const TOOL_HOOKS: TableId = 0xa094798c_2e742e74_93f20800_200c0a66_u128.to_be_bytes();
pub const TOOL_THREAD_STATE: TableId = 0x42d85a81_23f6cb47_8298f6e7_8a3aecdc_u128.to_be_bytes();
pub const CONTEXT_STORAGE: TableId = 0xc693336e_1121df11_a8c368f3_55d89593_u128.to_be_bytes();
pub const CONTEXT_CHECKS: TableId = 0x263e8860_7cd26143_92f6bbd5_006dfa7e_u128.to_be_bytes();
pub const HANDSHAKE: TableId = 0xd4082055_bde6704b_8d34ba12_3c66e1f2_u128.to_be_bytes();
pub const CONTEXT_QUERIES: TableId = 0x21318c60_97143248_8ca641ff_7324c8f2_u128.to_be_bytes();

/// What the runtime has been told, and wants to see signed. Addresses are as they were handed out.
pub struct Handshake<'a> {
    pub driver_version: u32,
    pub runtime_table: usize,
    pub handshake_table: usize,
    /// Slot 1 of the handshake table.
    pub handshake_function: usize,
    /// Every visible device, in order.
    pub devices: &'a [HandshakeDevice],
}

pub struct HandshakeDevice {
    pub uuid: [u8; 16],
    /// Domain, bus and device.
    pub pci: [u32; 3],
}

impl Handshake<'_> {
    /// The answer to the calling thread.
    pub fn answer(&self, version: u32, seconds: u64) -> [u8; 16] {
        match version % 10 {
            0 => 0x5c67cb03_1c184133_e8d14c1f_aa83d38e_u128.to_be_bytes(),
            1 => 0x5c67cb03_1c184118_e8d14c1f_aa83d38e_u128.to_be_bytes(),
            _ => self.sign([version, std::process::id(), thread_id()], seconds),
        }
    }

    fn sign(&self, [version, process, thread]: [u32; 3], seconds: u64) -> [u8; 16] {
        const KEY: [u8; 16] = 0x146addae_53a9a752_aa084136_0bf55a9f_u128.to_be_bytes();
        let mut mac = SimpleHmac::<Md2>::new(&KEY.into());
        for word in [self.driver_version, version, process, thread] {
            mac.update(&word.to_le_bytes());
        }
        for address in [
            self.runtime_table,
            self.handshake_table,
            self.handshake_function,
        ] {
            mac.update(&(address as u64).to_le_bytes());
        }
        mac.update(&seconds.to_le_bytes());
        for device in self.devices {
            mac.update(&device.uuid);
            mac.update(device.pci.map(u32::to_le_bytes).as_flattened());
        }
        mac.finalize().into_bytes().into()
    }
}

/// The threading library's number for the calling thread.
#[cfg(unix)]
pub fn thread_id() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as u32 }
}

#[cfg(windows)]
pub fn thread_id() -> u32 {
    // SAFETY: this is its signature in kernel32, and it has no preconditions.
    unsafe extern "system" {
        safe fn GetCurrentThreadId() -> u32;
    }
    GetCurrentThreadId()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_that_cudart_13_accepted() {
        let handshake = Handshake {
            driver_version: 13000,
            runtime_table: 0x7f3c5674d310,
            handshake_table: 0x7f3c5674dd60,
            handshake_function: 0x7f3c566f8bf5,
            devices: &[HandshakeDevice {
                uuid: std::array::from_fn(|index| index as u8),
                pci: [7, 3, 5],
            }],
        };
        assert_eq!(
            u128::from_be_bytes(handshake.sign([13002, 17344, 0x56765000], 1798177452)),
            0x982718c5_5da37c87_5d3a474b_97633f49
        );
    }
}

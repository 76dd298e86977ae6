//! How many blocks fit one of the GPU's cores.

/// The hardware gives out shared memory in powers of two from this size.
const LEAST_SHARED_BYTES: u32 = 1024;

#[derive(Clone, Copy)]
pub struct Core {
    /// Each runs one sub-group.
    pub hardware_threads: u32,
    pub shared_bytes: u32,
}

impl Core {
    /// The same core, for a kernel with twice the registers.
    pub fn with_large_registers(self) -> Self {
        Self {
            hardware_threads: self.hardware_threads / 2,
            ..self
        }
    }

    pub fn blocks(self, sub_groups: u32, shared_bytes: u32) -> u32 {
        let taken = shared_bytes.max(LEAST_SHARED_BYTES).next_power_of_two();
        (self.hardware_threads / sub_groups).min(self.shared_bytes / taken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_registers_and_shared_memory_all_limit_blocks() {
        let core = Core {
            hardware_threads: 128,
            shared_bytes: 64 << 10,
        };
        assert_eq!(core.blocks(8, 0), 16);
        assert_eq!(core.with_large_registers().blocks(8, 0), 8);
        assert_eq!(core.blocks(8, 17 << 10), 2);
    }
}

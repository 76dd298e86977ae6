//! Pinned memory through which the host reaches a GPU's buffers.

use crate::operation::{Operation, Span, Weight};
use crate::status::Result;
use library_runtime::{Driver, answer};

const ALIGNMENT: usize = 256;
const LEAST_BYTES: usize = 1 << 20;

/// A copy from the first span to the second.
pub type Copy = (Span, Span);

#[derive(Default)]
pub struct Copies {
    pub before: Vec<Copy>,
    pub after: Vec<Copy>,
}

/// Freeing would wait for the whole context, so blocks stay until their communicator ends.
#[derive(Default)]
pub struct Staging {
    pub blocks: Vec<Span>,
    /// The one that launches outside graphs take turns with.
    shared: Span,
}

impl Staging {
    /// Points the operations at the host's memory. A graph may run at any time, so it gets a block of its own.
    pub fn stage(
        &mut self,
        driver: &Driver,
        operations: &mut [Operation],
        is_captured: bool,
        copies: &mut Copies,
    ) -> Result {
        let bytes = lay_out(&mut operations.to_vec(), 0, &mut Copies::default());
        if !is_captured && self.shared.bytes < bytes {
            // Doubling keeps the sum of the old blocks in proportion.
            self.shared =
                self.allocate(driver, bytes.max(2 * self.shared.bytes).max(LEAST_BYTES))?;
        }
        let block = if is_captured {
            self.allocate(driver, bytes)?
        } else {
            self.shared
        };
        lay_out(operations, block.address, copies);
        Ok(())
    }

    fn allocate(&mut self, driver: &Driver, bytes: usize) -> Result<Span> {
        // SAFETY: it writes one address.
        let start = answer(|start| unsafe { driver.cuMemAllocHost_v2(start, bytes) })?;
        let block = Span {
            address: start.expose_provenance() as u64,
            bytes,
        };
        self.blocks.push(block);
        Ok(block)
    }
}

/// Gives the bytes that it takes.
fn lay_out(operations: &mut [Operation], start: u64, copies: &mut Copies) -> usize {
    let mut used = 0;
    let mut place = |Span { bytes, .. }| {
        let address = start + used as u64;
        used += bytes.next_multiple_of(ALIGNMENT);
        Span { address, bytes }
    };
    for operation in operations {
        let (input, output) = (operation.input, operation.output);
        operation.input = place(input);
        operation.output = if output == input {
            operation.input
        } else {
            place(output)
        };
        copies.before.push((input, operation.input));
        copies.after.push((operation.output, output));
        if let Some(Weight::At(weight)) = &mut operation.weight {
            let staged = place(*weight);
            copies
                .before
                .push((std::mem::replace(weight, staged), staged));
        }
    }
    used
}

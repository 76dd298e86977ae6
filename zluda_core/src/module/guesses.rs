//! Picks the kernels to compile in the background while the program waits for one of the same module.

use super::{Code, trial};
use crate::device::Device;
use ptx_abi::CompileOptions;
use ptx_service::Guess;
use std::sync::Arc;

/// A program uses most kernels of a module this small. Of a library's, it uses few.
const SMALL_MODULE: usize = 32;
/// A program that has asked about this many of a module's kernels, and one in so many, is going through them all.
const LEAST_ASKED: usize = 4;
const ASKED_SHARE: usize = 20;
const MOST_GUESSES: usize = 64;
const SEARCHED_KERNELS: usize = 4 * MOST_GUESSES;

impl Code {
    /// The kernels that the program has a handle to, then the rest of a module if it is likely to want them. Each is taken to
    /// be needed as this one is: for a launch with the same block, unless it declares its own. A
    /// kernel that would start as a draft gets only that.
    pub(super) fn guesses(
        self: &Arc<Self>,
        after: usize,
        device: &Device,
        shape: Option<CompileOptions>,
    ) -> Vec<Guess> {
        if shape.is_some_and(|it| it.in_slices || it.overflows) {
            return Vec::new();
        }
        let (has_drafts, shape) = (trial::has_drafts(device), shape.filter(|it| !it.draft));
        let count = self.kernel_count().unwrap_or(0);
        let (named, is_loaded) = self.named_after(after, device, SEARCHED_KERNELS);
        let rest = (after + 1..count).chain(0..after);
        let loaded = is_loaded.iter().filter(|&&it| it).count();
        let is_query = shape.is_none() && loaded >= LEAST_ASKED;
        let wants_all = count <= SMALL_MODULE || is_query && count <= loaded * ASKED_SHARE;
        let rest = rest.take(if wants_all { count } else { 0 });
        let rest = rest.filter(|index| !named.contains(index));
        let guess = |index| -> Guess {
            let (code, bounds) = (Arc::downgrade(self), self.kernel(index).bounds);
            let declared = bounds
                .block
                .or(bounds.max_threads.map(|threads| [threads, 1, 1]));
            let options = shape.map(|shape| CompileOptions {
                block: declared.or(shape.block),
                least_dynamic_shared: 0,
                ..shape
            });
            Box::new(move || {
                let source = code.upgrade()?.source_if_valid(index)?;
                let draft = (has_drafts && trial::suits(&source)).then_some(CompileOptions::DRAFT);
                Some((source, draft.or(options).unwrap_or_default()))
            })
        };
        let waiting = named
            .iter()
            .zip(is_loaded)
            .filter(|(_, is_loaded)| !is_loaded);
        let wanted = waiting.map(|(&index, _)| index).chain(rest);
        wanted.take(MOST_GUESSES).map(guess).collect()
    }
}

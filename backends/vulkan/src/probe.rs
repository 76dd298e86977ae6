//! Tries subgroups and `fma` on the device. Some drivers report 32 lanes and give wrong shuffles.

use crate::describe;
use crate::device::Shared;
use crate::pipeline::{Pipeline, Recipe};
use crate::stream::VulkanQueue;
use backend_api::{Memory, MemoryKind, Queue, Result};
use ptx_abi::matrix::MatrixUnit;

const CODE: &[u8] = include_bytes!("../shaders/generated/probe.spv");
const THREADS: u32 = 128;
/// The square of this is `1 + 2^-11 + 2^-24`, whose last term only a fused sum keeps.
const FACTOR: f32 = 1.0 + 1.0 / 4096.0;
const ADDEND: f32 = -1.0 - 1.0 / 2048.0;
const WARPS: &str = "ZLUDA_VULKAN_WARPS";
/// For a driver that poses as a GPU and runs nothing.
const PROBE: &str = "ZLUDA_VULKAN_PROBE";

pub struct Findings {
    /// The size of subgroups that can hold warps.
    pub lanes: Option<u32>,
    pub fuses: bool,
    pub matrices: Vec<MatrixUnit>,
}

pub fn run(shared: &'static Shared) -> Result<Findings> {
    let emulate = std::env::var(WARPS).is_ok_and(|it| it.trim().eq_ignore_ascii_case("emulated"));
    let promised = describe::promised_lanes(shared.gpu.support).filter(|_| !emulate);
    if std::env::var(PROBE).is_ok_and(|it| it.trim().eq_ignore_ascii_case("skip")) {
        return Ok(Findings {
            lanes: promised,
            fuses: true,
            matrices: crate::matrices::guess(shared.gpu.support, promised),
        });
    }
    let answers = ask(shared, promised)?;
    let lanes = promised.filter(|&lanes| {
        let expected = (0..THREADS).map(|thread| right_answer(thread, lanes));
        expected.eq(answers.iter().map(|&[answer @ .., _]| answer))
    });
    if lanes != promised {
        let name = &shared.gpu.support.name;
        log::info!("the subgroups of {name} give wrong answers, so warps are emulated");
    }
    let residue = FACTOR.mul_add(FACTOR, ADDEND).to_bits();
    let fuses = answers.iter().all(|&[.., found]| found == residue);
    Ok(Findings {
        lanes,
        fuses,
        // Matrices are built on subgroups. Where those are false, so are they.
        matrices: match lanes == promised {
            true => crate::matrices::learn(shared, lanes),
            false => Vec::new(),
        },
    })
}

fn ask(shared: &'static Shared, subgroup_lanes: Option<u32>) -> Result<Vec<[u32; 5]>> {
    let recipe = Recipe {
        code: CODE,
        entry: c"main",
        constants: &[],
        subgroup_lanes,
    };
    let question = [FACTOR, ADDEND].map(f32::to_le_bytes);
    answers(shared, recipe, question.as_flattened(), THREADS as usize)
}

/// Runs one workgroup, whose push constants are the address for its answers and then the question.
pub fn answers<const WORDS: usize>(
    shared: &'static Shared,
    recipe: Recipe<'_>,
    question: &[u8],
    threads: usize,
) -> Result<Vec<[u32; WORDS]>> {
    let pipeline = Pipeline::new(shared.gpu, recipe)?;
    let mut bytes = vec![0; threads * WORDS * 4];
    let memory: &dyn Memory = &shared.allocate(MemoryKind::Pinned, bytes.len() as u64)?;
    memory.write(0, &bytes)?;
    let address = shared.space.on_device(memory.address()).to_le_bytes();
    let question = [&address[..], question].concat();
    let queue = VulkanQueue::new(shared)?;
    queue.add(|batch| batch.dispatch(pipeline.handle, &question, [1; 3]))?;
    queue.synchronize()?;
    memory.read(0, &mut bytes)?;
    let words = bytes.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it));
    Ok(words.collect::<Vec<_>>().as_chunks().0.to_vec())
}

/// The lane, the result of the shuffle, and both halves of the ballot.
fn right_answer(thread: u32, lanes: u32) -> [u32; 4] {
    let lane = thread % lanes;
    let first = thread - lane;
    let voters = (0..lanes).filter(|lane| (first + lane).is_multiple_of(3));
    let ballot: u64 = voters.map(|lane| 1 << lane).sum();
    let shuffled = first + (lane * 7 + 3) % lanes;
    [lane, shuffled, ballot as u32, (ballot >> 32) as u32]
}

//! Learns the layouts of the device's cooperative matrices, which Vulkan leaves open, and checks a product
//! with each. Where that fails, kernels get the portable form.

use crate::device::Shared;
use crate::pipeline::Recipe;
use crate::probe;
use crate::support::Support;
use ash::{khr, vk};
use backend_api::Result;
use ptx_abi::matrix::Component::{self, *};
use ptx_abi::matrix::{Bit, MatrixLayout, MatrixShape, MatrixUnit};

macro_rules! probe_code {
    ($name:literal) => {
        include_bytes!(concat!("../shaders/generated/matrices_", $name, ".spv"))
    };
}

/// The types of A, B and the sums that we ask for. The compiler makes unsigned bytes of signed ones.
const KINDS: [([Component; 3], &[u8]); 4] = [
    ([F16, F16, F32], probe_code!("f16")),
    ([F16, F16, F16], probe_code!("f16_sums")),
    ([Bf16, Bf16, F32], probe_code!("bf16")),
    ([I8, I8, I32], probe_code!("i8")),
];
const BFLOAT16: vk::ComponentTypeKHR = vk::ComponentTypeKHR::from_raw(1_000_141_000);
const LANES: usize = 32;
/// As in the shader: the longest side, and the most elements of a lane.
const MOST: usize = 32;
const FRAGMENT_WORDS: usize = 1 + 2 * MOST;
const ANSWER_WORDS: usize = 3 * FRAGMENT_WORDS + MOST;

fn vulkan_type(component: Component) -> vk::ComponentTypeKHR {
    match component {
        F16 => vk::ComponentTypeKHR::FLOAT16,
        Bf16 => BFLOAT16,
        F32 => vk::ComponentTypeKHR::FLOAT32,
        I8 => vk::ComponentTypeKHR::SINT8,
        U8 => vk::ComponentTypeKHR::UINT8,
        I32 => vk::ComponentTypeKHR::SINT32,
    }
}

/// For each kind that the device offers, the shape that is nearest to `mma`'s, and its probe.
fn offered(support: &Support) -> Vec<(MatrixShape, &'static [u8])> {
    // Lavapipe's compiler overruns its stack on them, unless subgroups have their usual size.
    let is_broken = support.is_lavapipe() && support.v11.subgroup_size != 8;
    if support.features.matrices.cooperative_matrix == 0 || !support.has_halves() || is_broken {
        return Vec::new();
    }
    let loader = support.loader;
    let extension = khr::cooperative_matrix::Instance::new(&loader.entry, &loader.instance);
    // SAFETY: the device has the extension.
    let all =
        unsafe { extension.get_physical_device_cooperative_matrix_properties(support.handle) };
    let best = |(components, code): ([Component; 3], _)| {
        let [a, b, sums] = components.map(vulkan_type);
        let is_enabled = a != BFLOAT16 || support.features.bfloat16.matrices != 0;
        let fitting = all.iter().flatten().filter(|it| {
            (it.scope, it.saturating_accumulation) == (vk::ScopeKHR::SUBGROUP, 0)
                && [it.a_type, it.b_type, it.c_type, it.result_type] == [a, b, sums, sums]
        });
        let most = [16, 16, 8 * components[0].per_register()];
        let fits =
            |size: &[u32; 3]| (0..3).all(|it| size[it].is_power_of_two() && size[it] <= most[it]);
        let sizes = fitting
            .map(|it| [it.m_size, it.n_size, it.k_size])
            .filter(fits);
        let size = sizes
            .max_by_key(|&[m, n, k]| (k, m, n == 8))?
            .map(|it| it as u8);
        is_enabled.then_some((MatrixShape { size, components }, code))
    };
    KINDS.into_iter().filter_map(best).collect()
}

/// For a device that runs nothing: the layouts that Mesa's drivers are known to have.
pub fn guess(support: &Support, subgroup_lanes: Option<u32>) -> Vec<MatrixUnit> {
    let unit = |(shape, _): (MatrixShape, _)| match shape.size {
        [8, columns, _] => MatrixUnit::xe(shape.components, columns),
        _ if support.name.contains("GFX12") => MatrixUnit::rdna4(shape.components),
        _ => MatrixUnit::rdna3(shape.components),
    };
    let usable = offered(support).into_iter();
    Vec::from_iter(usable.filter(|_| subgroup_lanes == Some(32)).map(unit))
}

/// `subgroup_lanes` is that of warps, if they are subgroups.
pub fn learn(shared: &'static Shared, subgroup_lanes: Option<u32>) -> Vec<MatrixUnit> {
    let support = shared.gpu.support;
    // A software device's subgroups are consecutive invocations, so several can share a warp's product.
    let groups = match subgroup_lanes {
        Some(32) => 1,
        None if support.is_software() => LANES / support.v11.subgroup_size as usize,
        _ => return Vec::new(),
    };
    let unit = |(shape, code): (MatrixShape, _)| {
        let answers = ask(shared, shape, code, subgroup_lanes);
        let found = answers.ok().and_then(|it| understand(shape, &it, groups));
        if found.is_none() {
            log::info!(
                "{} multiplies {shape:?} in a way that we can't use",
                support.name
            );
        }
        found
    };
    // Most of the time goes to the driver's compiler.
    std::thread::scope(|scope| {
        let start = |kind| std::thread::Builder::new().spawn_scoped(scope, move || unit(kind));
        let threads = Vec::from_iter(offered(support).into_iter().flat_map(start));
        threads
            .into_iter()
            .filter_map(|it| it.join().ok()?)
            .collect()
    })
}

fn ask(
    shared: &'static Shared,
    shape: MatrixShape,
    code: &[u8],
    subgroup_lanes: Option<u32>,
) -> Result<Vec<[u32; ANSWER_WORDS]>> {
    let recipe = Recipe {
        code,
        entry: c"main",
        constants: &shape.size.map(u32::from),
        subgroup_lanes,
    };
    probe::answers(shared, recipe, &[], LANES)
}

/// Each of the `groups` of lanes has run the instruction on its own.
fn understand(
    shape: MatrixShape,
    answers: &[[u32; ANSWER_WORDS]],
    groups: usize,
) -> Option<MatrixUnit> {
    let places = |operand: usize, answer: &[u32; ANSWER_WORDS]| {
        let (&length, rest) = answer[operand * FRAGMENT_WORDS..].split_first()?;
        let (rows, columns) = (rest[..MOST].get(..length as usize)?, &rest[MOST..]);
        Some(Vec::from_iter(
            rows.iter().zip(columns).map(|(&it, &other)| [it, other]),
        ))
    };
    let ([m, n, k], group) = (shape.size, answers.get(..LANES.checked_div(groups)?)?);
    let layout = |operand, axes, size| {
        let all: Vec<_> = group
            .iter()
            .map(|it| places(operand, it))
            .collect::<Option<_>>()?;
        MatrixLayout::learn(&all, axes, size)
    };
    let mut layouts = [
        layout(0, [Bit::M, Bit::K], [m, k])?,
        layout(1, [Bit::K, Bit::N], [k, n])?,
        layout(2, [Bit::M, Bit::N], [m, n])?,
    ];
    let is_right = |(lane, answer): (usize, &[u32; ANSWER_WORDS])| {
        let expected = places(2, &group[lane % group.len()]).unwrap_or_default();
        let mut products = expected.into_iter().zip(&answer[3 * FRAGMENT_WORDS..]);
        products.all(|(place, found)| found.cast_signed() == right_product(place, k.into()))
    };
    answers.iter().enumerate().all(is_right).then_some(())?;
    // More groups take more rows, and then more columns.
    let more_rows = (m.ilog2() as u8..4).map(|it| [Bit::M(it), Bit::Copy, Bit::M(it)]);
    let more_columns = (n.ilog2() as u8..4).map(|it| [Bit::Copy, Bit::N(it), Bit::N(it)]);
    for bits in more_rows.chain(more_columns).take(groups.ilog2() as usize) {
        (0..3).for_each(|operand| layouts[operand].lanes.push(bits[operand]));
    }
    let unit = MatrixUnit { shape, layouts };
    (unit.lanes() == LANES as u32 && !unit.registers().contains(&0)).then_some(unit)
}

/// What the shader's matrices give.
fn right_product([row, column]: [u32; 2], depth: u32) -> i32 {
    let centred = |number: u32| number as i32 - 3;
    let term = |k| centred((row * row + 3 * k) % 7) * centred((k * (column + 1) + column) % 11);
    (0..depth).map(term).sum::<i32>() + centred(row + 2 * column)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHAPE: MatrixShape = MatrixShape {
        size: [16; 3],
        components: [F16, F16, F32],
    };

    fn answers_of_rdna4() -> Vec<[u32; ANSWER_WORDS]> {
        let answer = |lane: u32| {
            let mut words = [0; ANSWER_WORDS];
            for (operand, index) in (0..3).flat_map(|it| (0..8).map(move |index| (it, index))) {
                let mut place = [lane / 16 * 8 + index as u32, lane % 16];
                words[3 * FRAGMENT_WORDS + index] = right_product(place, 16) as u32;
                place.rotate_left(usize::from(operand == 0));
                let fragment = &mut words[operand * FRAGMENT_WORDS..];
                (fragment[0], fragment[1 + index], fragment[1 + MOST + index]) =
                    (8, place[0], place[1]);
            }
            words
        };
        (0..32).map(answer).collect()
    }

    #[test]
    fn a_layout_is_taken_only_with_a_right_product() {
        let mut answers = answers_of_rdna4();
        let expected = MatrixUnit::rdna4(SHAPE.components);
        assert_eq!(understand(SHAPE, &answers, 1), Some(expected));
        answers[17][3 * FRAGMENT_WORDS + 5] += 1;
        assert_eq!(understand(SHAPE, &answers, 1), None);
    }
}

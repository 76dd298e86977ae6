//! Instruments a kernel for `zluda sanitize`: adds an [`Op::Check`] at each site that the checker must see,
//! and lists the sites in [`Kernel::checks`]. It adds no control flow.
//!
//! The steps stand apart in the pipeline. `heap` comes before inlining, `meetings` while `cp.async` is
//! still whole, and `accesses` once it has become loads and stores. All come before the passes that add
//! accesses and barriers of their own.

mod accesses;
mod heap;
mod meetings;
mod origins;
mod proofs;

use crate::Abilities;
use ptx_abi::CompileError;
use ptx_abi::checks::{Event, Plan, SharedArray, Site, Source, is_library_header};
use ptx_ir::{Builder, Expr, Function, Kernel, Notes, Op, Position, SharedId, Table, Type, Value};
use rustc_hash::FxHashMap;

/// The unused bytes after each shared array. They catch overruns whose array is not known.
const RED_ZONE: u32 = 256;
/// A function of a library's header with fewer instructions is a wrapper, such as `atomicAdd`.
const WRAPPER_SIZE: usize = 100;

pub fn before_inlining(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    if abilities.checks.any() {
        blame_callers_of_wrappers(kernel);
        with_sites(kernel, heap::run);
    }
    Ok(())
}

pub fn of_meetings(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let tools = abilities.checks;
    if tools.racecheck || tools.synccheck {
        with_sites(kernel, |kernel, sites| meetings::run(kernel, sites, tools));
    }
    Ok(())
}

pub fn of_accesses(kernel: &mut Kernel, abilities: &Abilities<'_>) -> Result<(), CompileError> {
    let tools = abilities.checks;
    if !tools.any() {
        return Ok(());
    }
    with_sites(kernel, |kernel, sites| {
        accesses::run(kernel, sites, tools);
        for (id, array) in kernel.shared.iter_mut() {
            let name = sites.notes.shared_names.get(&id);
            sites.plan.shared.push(SharedArray {
                name: name.cloned().unwrap_or_default(),
                offset: 0,
                bytes: array.size,
                is_reserved: sites.notes.reserved_shared == Some(id),
            });
            if tools.memcheck && array.size > 0 {
                array.size += RED_ZONE;
            }
        }
    });
    Ok(())
}

/// Tells the plan where the shared arrays have been put, and drops those that nothing uses.
pub fn note_shared(kernel: &mut Kernel, offsets: &Table<SharedId, u32>) {
    let Some(plan) = &mut kernel.checks else {
        return;
    };
    (plan.shared.iter_mut().zip(offsets.values())).for_each(|(array, &at)| array.offset = at);
    let dynamic = kernel.info.dynamic_shared_offset;
    (plan.shared).retain(|array| array.bytes == 0 || array.offset < dynamic);
}

/// Unoptimised PTX calls such wrappers. Inlining gives code without a line that of its call.
fn blame_callers_of_wrappers(kernel: &mut Kernel) {
    let is_header = Vec::from_iter(kernel.files.iter().map(|it| is_library_header(it)));
    for function in kernel.functions.values_mut().skip(1) {
        let values = Vec::from_iter(function.insts().map(|(value, _)| value));
        let is_hidden = |&value: &Value| {
            let Position { file, line, .. } = function.positions[value];
            line == 0 || is_header[file as usize]
        };
        if values.len() < WRAPPER_SIZE && values.iter().all(is_hidden) {
            (values.iter()).for_each(|&value| function.positions[value].line = 0);
        }
    }
}

/// The plan, while sites are added to it.
struct Sites {
    plan: Plan,
    notes: Notes,
    /// By their lines, or by their PTX line if they have none.
    sources: FxHashMap<(Vec<(u32, u32)>, u32), u32>,
}

fn source_key(source: &Source) -> (Vec<(u32, u32)>, u32) {
    let ptx_line = source.ptx_line * u32::from(source.lines.is_empty());
    (source.lines.clone(), ptx_line)
}

fn with_sites(kernel: &mut Kernel, add: impl FnOnce(&mut Kernel, &mut Sites)) {
    let mut plan = kernel.checks.take().unwrap_or_default();
    plan.files.clone_from(&kernel.files);
    let mut sites = Sites {
        sources: plan.sources.iter().map(source_key).zip(0..).collect(),
        notes: std::mem::take(&mut kernel.notes),
        plan,
    };
    add(kernel, &mut sites);
    (kernel.checks, kernel.notes) = (Some(sites.plan), sites.notes);
}

/// The operands of an [`Op::Check`].
struct Call<'a> {
    first: Expr<'a>,
    second: Expr<'a>,
    is_fine: Expr<'a>,
    words: Vec<Expr<'a>>,
}

impl Sites {
    /// Adds a site at the builder's position.
    fn call<'a>(&mut self, event: Event, ty: Type, call: Call<'a>) -> Expr<'a> {
        let b = call.first.builder;
        let position = b.function().current_position;
        let own = (position.line > 0).then_some((position.file, position.line));
        let callers = self.notes.callers.get(&position).into_iter().flatten();
        let known = callers.copied().filter(|&(_, line)| line > 0);
        let source = Source {
            lines: own.into_iter().chain(known).collect(),
            ptx_line: position.ptx_line,
        };
        let source = *self.sources.entry(source_key(&source)).or_insert_with(|| {
            self.plan.sources.push(source);
            self.plan.sources.len() as u32 - 1
        });
        let site = Op::Check(self.plan.sites.len() as u32);
        self.plan.sites.push(Site { event, source });
        let fixed = [call.first, call.second, call.is_fine];
        b.op(site, ty, &[&fixed[..], &call.words].concat())
    }

    /// A site with no result, and up to two operands.
    fn tell<'a>(&mut self, b: &'a Builder, event: Event, operands: &[Expr<'a>]) -> Expr<'a> {
        let operand = |index| operands.get(index).copied();
        let call = Call {
            first: operand(0).unwrap_or_else(|| b.undefined(Type::I32)),
            second: operand(1).unwrap_or_else(|| b.undefined(Type::I32)),
            is_fine: b.bool(false),
            words: Vec::new(),
        };
        self.call(event, Type::Void, call)
    }
}

/// Calls `visit` for each instruction in place of keeping it. Unlike `rewrite`, it replaces no value.
fn edit_in_place(
    function: &mut Function,
    blocks: &[ptx_ir::Block],
    mut visit: impl FnMut(&Builder, Value),
) {
    Builder::edit(function, |b| {
        for &block in blocks {
            b.switch_to(block);
            let insts = std::mem::take(&mut b.function_mut()[block].insts);
            for value in insts {
                let position = b.function().positions[value];
                b.function_mut().current_position = position;
                visit(b, value);
            }
        }
    });
    function.current_position = Position::default();
}

fn append(b: &Builder, value: Value) {
    b.function_mut()[b.block()].insts.push(value);
}

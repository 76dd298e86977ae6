//! Reduces a kernel's instructions to how values flow between its names.

use super::{Marks, Root};
use crate::number::Float;
use ptx_abi::{KernelSource, Parameter, StateSpace, Symbol};
use ptx_syntax::ast::{Class, DataType, Function, Instruction, Operand, Statement, Storage};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A register, or a parameter of a call.
pub type Node = usize;

/// A bit for each of [`Steps::roots`].
pub type Roots = u128;
pub const UNKNOWN: Roots = 1;
pub const SHARED: Roots = 2;
pub const LOCAL: Roots = 4;
const ARGUMENTS: Roots = 8;

const VARYING_REGISTERS: [&str; 9] = [
    "%clock",
    "%globaltimer",
    "%smid",
    "%nsmid",
    "%warpid",
    "%nwarpid",
    "%gridid",
    "%pm",
    "%current_graph_exec",
];

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Facts {
    pub marks: Marks,
    pub roots: Roots,
}

/// What an instruction does to the marks of its inputs.
#[derive(Clone, Copy, Default)]
pub enum Change {
    #[default]
    None,
    /// It computes a float.
    Float(Float),
    Compares,
    /// It makes an integer, or a float of only a few bits.
    Quantises,
}

#[derive(Default)]
pub struct Step {
    pub outputs: Vec<Node>,
    pub inputs: Vec<Node>,
    pub guard: Option<Node>,
    pub change: Change,
    /// What it adds to its result.
    pub own: Facts,
    pub is_wide: bool,
    pub access: Option<Access>,
    /// For a branch or a return, the steps between it and its targets.
    pub jump: Option<Range<usize>>,
    /// The functions that it may call.
    pub callees: Vec<usize>,
}

pub struct Access {
    pub address: Vec<Node>,
    /// Those of its state space, for shared and local memory.
    pub space: Option<Roots>,
    pub reads: bool,
    /// What it adds to the value that it writes, if it writes.
    pub writes: Option<Marks>,
    pub is_short: bool,
}

#[derive(Default)]
pub struct Steps {
    pub steps: Vec<Step>,
    /// What each node holds by itself.
    pub nodes: Vec<Facts>,
    pub roots: Vec<Root>,
    /// Each function's steps.
    pub bodies: Vec<Range<usize>>,
}

struct Reader<'a> {
    out: Steps,
    source: &'a KernelSource,
    /// Each function's results and parameters.
    signatures: Vec<[Vec<Node>; 2]>,
    /// The kernel's parameters, by name.
    offsets: FxHashMap<&'a str, u64>,
    symbols: FxHashMap<&'a str, Symbol>,
    /// The function's names, innermost scope last.
    scopes: Vec<FxHashMap<&'a str, Node>>,
}

pub fn read(source: &KernelSource, parameters: &[Parameter]) -> Option<Steps> {
    let parsed = (source.functions.iter()).map(|it| ptx_syntax::parse_function(&it.text).ok());
    let functions: Vec<Function<'_>> = parsed.collect::<Option<_>>()?;
    let names = (functions.first()?.header.signature.parameters.iter()).map(|it| it.name);
    let mut reader = Reader {
        out: Steps {
            roots: vec![Root::Unknown, Root::Shared, Root::Local, Root::Arguments],
            ..Steps::default()
        },
        source,
        signatures: Vec::new(),
        offsets: names
            .zip(parameters.iter().map(|it| it.offset.into()))
            .collect(),
        symbols: FxHashMap::default(),
        scopes: Vec::new(),
    };
    for (index, function) in functions.iter().enumerate() {
        let (signature, roots) = (
            &function.header.signature,
            if index == 0 { ARGUMENTS } else { 0 },
        );
        let nodes = [&signature.results, &signature.parameters]
            .map(|list| list.iter().map(|_| reader.node(roots)).collect());
        reader.signatures.push(nodes);
    }
    for (index, function) in functions.iter().enumerate() {
        reader.function(index, function);
        reader.offsets.clear();
    }
    Some(reader.out)
}

fn float_of(ty: DataType) -> Option<Float> {
    match (ty.class, ty.bits) {
        (Class::Float, 64) => Some(Float::Double),
        (Class::Float | Class::TensorFloat, 32) => Some(Float::Single),
        (Class::Float, _) => Some(Float::Half),
        (Class::BrainFloat, _) => Some(Float::Brain),
        _ => None,
    }
}

/// The mark of a result that is only about as good as this format.
fn inexact(float: Option<Float>) -> Marks {
    match float {
        Some(Float::Double) => Marks::FINE,
        Some(Float::Single) => Marks::ROUGH,
        Some(_) => Marks::COARSE,
        None => Marks::NONE,
    }
}

impl<'a> Reader<'a> {
    fn node(&mut self, roots: Roots) -> Node {
        let marks = Marks::NONE;
        self.out.nodes.push(Facts { marks, roots });
        self.out.nodes.len() - 1
    }

    fn bit(&mut self, root: Root) -> Roots {
        let roots = &mut self.out.roots;
        let place = roots.iter().take_while(|it| **it != root).count();
        if place == Roots::BITS as usize {
            return UNKNOWN;
        }
        roots.extend((place == roots.len()).then_some(root));
        1 << place
    }

    fn named(&mut self, name: &'a str) -> Node {
        if let Some(&node) = self.scopes.iter().rev().find_map(|it| it.get(name)) {
            return node;
        }
        let variable = match self.symbols.get(name) {
            Some(&Symbol::Variable(index)) => self.source.variables.get(index as usize),
            _ => None,
        };
        let roots = variable.map_or(0, |it| match it.space {
            StateSpace::Shared => SHARED,
            StateSpace::Local => LOCAL,
            StateSpace::TextureReference | StateSpace::SurfaceReference => UNKNOWN,
            StateSpace::Global | StateSpace::Const => self.bit(Root::Variable(it.id)),
        });
        let node = self.node(roots);
        let varies = VARYING_REGISTERS.iter().any(|it| name.starts_with(it));
        self.out.nodes[node].marks = Marks::VARYING.when(varies);
        self.scopes[0].insert(name, node);
        node
    }

    fn nodes(&mut self, operands: &[Operand<'a>]) -> Vec<Node> {
        let mut nodes = Vec::new();
        for operand in operands {
            match operand {
                Operand::Name(name) => nodes.push(self.named(name.text)),
                Operand::Constant(_) | Operand::Sink => {}
                Operand::List(parts) | Operand::Address(parts) => nodes.extend(self.nodes(parts)),
                Operand::Pair(parts) => nodes.extend(self.nodes(&parts[..])),
                Operand::Element(array, index) => {
                    nodes.push(self.named(array));
                    nodes.extend(self.nodes(std::slice::from_ref(index)));
                }
            }
        }
        nodes
    }

    fn function(&mut self, index: usize, function: &Function<'a>) {
        let unit = &self.source.units[self.source.functions[index].unit as usize];
        self.symbols = unit.symbols.iter().map(|it| (&*it.0, it.1)).collect();
        let signature = &function.header.signature;
        let names = (signature.results.iter().chain(&signature.parameters)).map(|it| it.name);
        self.scopes = vec![names.zip(self.signatures[index].concat()).collect()];
        let start = self.out.steps.len();
        // Inner scopes may use a label again, so a branch counts as going to the nearest of its name.
        let mut labels: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        let mut jumps = Vec::new();
        for statement in &function.body {
            let here = self.out.steps.len();
            match statement {
                Statement::Open => self.scopes.push(FxHashMap::default()),
                Statement::Close => self.scopes.truncate(self.scopes.len().max(2) - 1),
                Statement::Declare(it) if it.range.is_none() => {
                    let node = self.node(match it.storage {
                        Storage::Reg | Storage::Param => 0,
                        Storage::Shared => SHARED,
                        Storage::Local => LOCAL,
                        _ => UNKNOWN,
                    });
                    let innermost = self.scopes.len() - 1;
                    self.scopes[innermost].insert(it.name, node);
                }
                Statement::Label(name, _) => labels.entry(name).or_default().push(here),
                Statement::Instruction(it) => {
                    let is_jump = matches!(it.opcode, "bra" | "brx" | "ret" | "exit");
                    jumps.extend(is_jump.then_some((here, it)));
                    self.instruction(it);
                }
                _ => {}
            }
        }
        let end = self.out.steps.len();
        for (at, jump) in jumps {
            let target = match (jump.opcode, jump.operands.first()) {
                ("bra", Some(Operand::Name(label))) => (labels.get(label.text))
                    .and_then(|all| all.iter().copied().min_by_key(|it| it.abs_diff(at))),
                ("ret" | "exit", _) => Some(end),
                _ => None,
            };
            let span = target.map_or(start..end, |to| to.min(at)..to.max(at + 1));
            self.out.steps[at].jump = Some(span);
        }
        self.out.bodies.push(start..end);
    }

    fn instruction(&mut self, it: &Instruction<'a>) {
        let has = |modifier| it.modifiers.contains(&modifier);
        let types = Vec::from_iter(it.modifiers.iter().filter_map(|it| DataType::named(it)));
        let float = types.first().copied().and_then(float_of);
        let mut step = Step {
            guard: it.guard.map(|name| self.named(name.text)),
            is_wide: types.first().is_some_and(|it| it.width() >= 64) && float.is_none()
                || has("wide"),
            ..Step::default()
        };
        let space = it
            .modifiers
            .iter()
            .find_map(|it| match it.split("::").next() {
                Some("shared") => Some(SHARED),
                Some("local") => Some(LOCAL),
                _ => None,
            });
        let (first, rest) = it.operands.split_at(it.operands.len().min(1));
        let is_address =
            |it: &Operand<'_>| matches!(it, Operand::Address(_) | Operand::Element(..));
        let address = it.operands.iter().position(is_address);
        match (it.opcode, address) {
            ("call", _) => return self.call(it, step),
            ("bra" | "ret" | "exit", _) => {}
            ("brx", _) => step.guard = self.nodes(first).pop(),
            ("bar" | "barrier", _) if !has("red") => {}
            ("prefetch" | "prefetchu" | "nanosleep" | "discard" | "applypriority", _) => {}
            ("ld", Some(1)) if let Some(offset) = self.parameter_at(&rest[0]) => {
                let offsets = (offset..).step_by(8);
                for (output, offset) in self.nodes(first).into_iter().zip(offsets) {
                    if step.is_wide {
                        self.out.nodes[output].roots |= self.bit(Root::Parameter(offset));
                    }
                }
            }
            ("ld" | "st", Some(_)) if has("param") && !self.reads_arguments(it) => {
                (step.outputs, step.inputs) = (self.nodes(first), self.nodes(rest));
            }
            (opcode, Some(at)) if opcode != "mov" => {
                let is_atomic = matches!(opcode, "atom" | "red" | "sured");
                let last_wins = Marks::VARYING.when(has("exch") || has("cas"));
                let sum = (inexact(float) | Marks::SUMMED).when(float.is_some() && has("add"));
                let writes = (at == 0 || is_atomic).then_some((last_wins | sum).when(is_atomic));
                step.outputs = self.nodes(&it.operands[..at]);
                step.inputs = self.nodes(&it.operands[at + 1..]);
                step.access = Some(Access {
                    address: self.nodes(&it.operands[at..=at]),
                    space,
                    reads: at > 0,
                    writes,
                    is_short: types.first().is_some_and(|it| it.width() == 16),
                });
                let filters =
                    matches!(opcode, "tex" | "tld4") && types.last() == Some(&DataType::F32);
                step.own.marks = Marks::VARYING.when(opcode == "atom")
                    | float
                        .map_or(Marks::NONE, |it| Marks::of(it) | Marks::COARSE)
                        .when(filters);
                if let Some(float) = float.filter(|_| is_atomic) {
                    step.change = Change::Float(float);
                }
            }
            (opcode, _) => {
                (step.outputs, step.inputs) = (self.nodes(first), self.nodes(rest));
                let is_product = matches!(opcode, "mma" | "wmma" | "wgmma");
                // The shape and the layouts are no types, so a product's first type is its result's.
                let is_inexact = is_product || has("approx") || has("full");
                step.own.marks =
                    inexact(float).when(is_inexact) | Marks::VARYING.when(opcode == "activemask");
                step.own.roots = space.unwrap_or(0);
                let to_whole = ["rni", "rzi", "rmi", "rpi"].into_iter().any(has);
                step.change = match (opcode, float) {
                    ("setp" | "set" | "testp", _) => Change::Compares,
                    ("cvt", None) if types.iter().any(|&it| float_of(it).is_some()) => {
                        Change::Quantises
                    }
                    ("mov" | "selp", _) | (_, None) => Change::None,
                    (_, Some(float)) => Change::Float(float),
                };
                if let Some(float) = float.filter(|_| to_whole) {
                    (step.change, step.own.marks) = (Change::Quantises, Marks::of(float));
                }
            }
        }
        self.out.steps.push(step);
    }

    /// The offset among the kernel's parameters that an address names.
    fn parameter_at(&self, address: &Operand<'a>) -> Option<u64> {
        let Operand::Address(parts) = address else {
            return None;
        };
        let Some(Operand::Name(name)) = parts.first() else {
            return None;
        };
        self.offsets
            .get(name.text)?
            .checked_add_signed(name.offset)
            .filter(|&it| it < 1 << 16)
    }

    /// Whether a `.param` access goes through a register, which only a kernel's own parameters allow.
    fn reads_arguments(&self, access: &Instruction<'a>) -> bool {
        let is_declared = |name| self.scopes[1..].iter().any(|it| it.contains_key(name));
        let is_register = |it: &Operand<'a>| matches!(it, Operand::Name(name) if name.text.starts_with('%') || !is_declared(name.text));
        !self.offsets.is_empty()
            && matches!(access.operands.get(1), Some(Operand::Address(parts)) if parts.iter().any(is_register))
    }

    fn call(&mut self, call: &Instruction<'a>, mut step: Step) {
        let at = (call.operands.iter())
            .take_while(|it| matches!(it, Operand::List(_)))
            .count();
        let (results, rest) = call.operands.split_at(at);
        let Some(Operand::Name(callee)) = rest.first() else {
            return self.out.steps.push(step);
        };
        let results = self.nodes(results);
        let arguments = match rest.get(1) {
            Some(Operand::List(list)) => Vec::from_iter(list.chunks(1).map(|it| self.nodes(it))),
            _ => Vec::new(),
        };
        let functions = &self.source.functions;
        step.callees = match self.symbols.get(callee.text) {
            Some(&Symbol::Function(index)) => vec![index as usize],
            _ if ptx_syntax::SYSTEM_CALLS.contains(&callee.text) => Vec::new(),
            _ => (0..functions.len())
                .filter(|&it| functions[it].address_taken)
                .collect(),
        };
        let mut moves = Vec::new();
        for &callee in &step.callees {
            let [returned, parameters] = &self.signatures[callee];
            moves.push((results.clone(), returned.clone()));
            let pairs = parameters.iter().zip(&arguments);
            moves.extend(pairs.map(|(&to, from)| (vec![to], from.clone())));
        }
        if callee.text == "malloc" {
            (step.own.marks, step.own.roots) = (Marks::VARYING, UNKNOWN);
            step.outputs = results;
        }
        let guard = step.guard;
        self.out.steps.push(step);
        self.out
            .steps
            .extend(moves.into_iter().map(|(outputs, inputs)| Step {
                outputs,
                inputs,
                guard,
                is_wide: true,
                ..Step::default()
            }));
    }
}

//! Lowers a kernel, and each function as a call to it is found.

use crate::function::lower_function;
use crate::module_locals::ModuleLocals;
use crate::positions::{Files, Tracker};
use crate::special::RESERVED_BYTES;
use crate::{limits, newer, system};
use ptx_abi::{CompileError, ErrorKind, KernelSource, StateSpace, Symbol};
use ptx_ir::{Function, FunctionId, Kernel, Layout, SharedId};
use ptx_syntax::{ast, parse_function, parse_header};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;

const MAX_BLOCK_THREADS: u32 = 1024;
/// Finding a place takes a pass over its function.
const MOST_PLACES_NAMED: usize = 32;
const MAX_GRID_BLOCKS: u32 = i32::MAX as u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// An index into the source's functions.
    Source(u32),
    System(system::Routine),
}

/// Whether textures are sampled in software or by the device's instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Textures {
    #[default]
    Software,
    /// Chosen at run time, by a flag in each texture's descriptor.
    Either,
    Native,
}

/// What the functions of one kernel share.
pub struct Context<'a> {
    pub source: &'a KernelSource,
    pub symbols: Vec<FxHashMap<&'a str, Symbol>>,
    headers: Vec<Option<ast::Header<'a>>>,
    pub state: RefCell<State>,
    pub module_locals: ModuleLocals,
    pub textures: Textures,
    /// Whether the instructions of [`newer`] become faults instead of errors.
    pub defers_newer: bool,
    pub takes_notes: bool,
    files: Files,
}

#[derive(Default)]
pub struct State {
    pub kernel: Kernel,
    callees: Vec<Callee>,
    ids: FxHashMap<Callee, FunctionId>,
    shared: FxHashMap<u32, SharedId>,
    reserved: Option<SharedId>,
    constants: FxHashSet<u32>,
    /// Whether any `.const` address is truncated to 32 bits. If so, all of them must be widened before use.
    pub short_constants: bool,
    /// The current function's instructions of [`newer`], each with its mark.
    pub newer: Vec<(u32, ptx_syntax::Error)>,
}

impl<'a> Context<'a> {
    pub fn new(source: &'a KernelSource) -> Self {
        let symbols = source.units.iter().map(|unit| {
            unit.symbols
                .iter()
                .map(|(name, symbol)| (&**name, *symbol))
                .collect()
        });
        let headers = source
            .functions
            .iter()
            .map(|function| parse_header(&function.text).ok())
            .collect();
        Self {
            source,
            symbols: symbols.collect(),
            headers,
            state: RefCell::default(),
            module_locals: ModuleLocals::of(source),
            textures: Textures::default(),
            defers_newer: false,
            takes_notes: false,
            files: Files::of(source),
        }
    }

    /// The function's id. The first request queues it for lowering.
    pub fn function_id(&self, callee: Callee) -> FunctionId {
        let State { callees, ids, .. } = &mut *self.state.borrow_mut();
        *ids.entry(callee).or_insert_with(|| {
            callees.push(callee);
            FunctionId(callees.len() as u32 - 1)
        })
    }

    /// `None` if it can't be read; lowering the function then reports why.
    pub fn header(&self, function: u32) -> Option<&ast::Header<'a>> {
        self.headers[function as usize].as_ref()
    }

    pub fn add_shared(&self, name: &str, layout: Layout) -> SharedId {
        let kernel = &mut self.state.borrow_mut().kernel;
        let array = kernel.shared.push(layout);
        if self.takes_notes {
            kernel.notes.shared_names.insert(array, name.to_owned());
        }
        array
    }

    /// The shared memory that CUDA reserves in each block. It is not counted as the kernel's.
    pub fn reserved_shared(&self) -> SharedId {
        let State {
            kernel, reserved, ..
        } = &mut *self.state.borrow_mut();
        *reserved.get_or_insert_with(|| kernel.shared.push(layout(RESERVED_BYTES.into(), 16)))
    }

    /// The array for one of the source's variables in shared memory.
    pub fn shared_variable(&self, index: u32) -> SharedId {
        let State { kernel, shared, .. } = &mut *self.state.borrow_mut();
        let variable = &self.source.variables[index as usize];
        *shared.entry(index).or_insert_with(|| {
            kernel
                .shared
                .push(layout(variable.size.unwrap_or(0), variable.align))
        })
    }

    /// Counts a variable towards the kernel's constant memory.
    pub fn note_use(&self, index: u32) {
        let State {
            kernel, constants, ..
        } = &mut *self.state.borrow_mut();
        let variable = &self.source.variables[index as usize];
        if variable.space == StateSpace::Const && constants.insert(index) {
            kernel.info.const_bytes = kernel
                .info
                .const_bytes
                .saturating_add(layout(variable.size.unwrap_or(0), 1).size);
        }
    }

    pub fn note_short_constants(&self) {
        self.state.borrow_mut().short_constants = true;
    }

    fn lower_source(&self, index: u32) -> Result<Function, CompileError> {
        let function = &self.source.functions[index as usize];
        let locate = |error: ptx_syntax::Error| error.locate(&function.text, function.line);
        let syntax = parse_function(&function.text).map_err(locate)?;
        let tracker = || Tracker::new(function, &self.files);
        let place = |error: ptx_syntax::Error| {
            let position = tracker().position_at(&syntax.body, error.at);
            let mut error = locate(error);
            if let Some(location) = &mut error.location {
                location.source = position.in_source(&self.files.paths);
            }
            error
        };
        let lowered = lower_function(self, function.unit, &syntax, tracker()).map_err(place)?;
        let State { kernel, newer, .. } = &mut *self.state.borrow_mut();
        for (index, (mark, error)) in newer.drain(..).enumerate() {
            let error = match index {
                ..MOST_PLACES_NAMED => place(error),
                _ => CompileError::new(error.kind, error.message),
            };
            kernel
                .info
                .newer
                .push((mark, error.in_kernel(self.source.name())));
        }
        Ok(lowered)
    }

    /// Lowers one function for its errors alone.
    pub fn check_source(&self, index: u32) -> Result<(), CompileError> {
        self.state.take();
        self.lower_source(index)?;
        self.static_shared().map(drop)
    }

    fn lower_reachable(&self) -> Result<Vec<Function>, CompileError> {
        self.function_id(Callee::Source(0));
        let mut functions = Vec::new();
        while let Some(callee) = { self.state.borrow().callees.get(functions.len()).copied() } {
            functions.push(match callee {
                Callee::Source(index) => self.lower_source(index)?,
                Callee::System(routine) => {
                    let has_short_long = self.source.units.iter().any(|it| it.has_short_long);
                    routine.build(&mut self.state.borrow_mut().kernel.info, has_short_long)
                }
            });
        }
        Ok(functions)
    }

    /// Adds the notes that no single statement gives.
    fn finish_notes(&self) {
        let state = &mut *self.state.borrow_mut();
        let notes = &mut state.kernel.notes;
        for (name, symbol) in self.source.units.iter().flat_map(|unit| &unit.symbols) {
            if let Symbol::Variable(index) = symbol
                && let Some(&array) = state.shared.get(index)
            {
                notes.shared_names.insert(array, name.clone());
            }
        }
        let id = |routine| state.ids.get(&Callee::System(routine)).copied();
        (notes.allocate, notes.free) = (id(system::Routine::Allocate), id(system::Routine::Free));
        notes.reserved_shared = state.reserved;
    }

    /// The total size of the shared variables that lowering has seen.
    fn static_shared(&self) -> Result<u32, CompileError> {
        let mut total = Layout::default();
        let state = self.state.borrow();
        state
            .kernel
            .shared
            .iter()
            .filter(|&(id, array)| array.size > 0 && Some(id) != state.reserved)
            .for_each(|(_, &array)| _ = total.append(array));
        if total.size > limits::STATIC_SHARED_BYTES {
            let message = format!(
                "it declares {} bytes of shared memory, of {} at most",
                total.size,
                limits::STATIC_SHARED_BYTES
            );
            return Err(CompileError::new(ErrorKind::Invalid, message));
        }
        Ok(total.size)
    }
}

pub fn layout(size: u64, align: u32) -> Layout {
    Layout {
        size: size.try_into().unwrap_or(u32::MAX),
        align,
    }
}

pub fn lower(source: &KernelSource, textures: Textures) -> Result<Kernel, CompileError> {
    lower_all(source, textures, false).map_err(|error| error.in_kernel(source.name()))
}

/// Also fills in [`Kernel::notes`].
pub fn lower_with_notes(source: &KernelSource, textures: Textures) -> Result<Kernel, CompileError> {
    lower_all(source, textures, true).map_err(|error| error.in_kernel(source.name()))
}

fn lower_all(
    source: &KernelSource,
    textures: Textures,
    takes_notes: bool,
) -> Result<Kernel, CompileError> {
    let context = Context {
        textures,
        defers_newer: true,
        takes_notes,
        ..Context::new(source)
    };
    let mut functions = context.lower_reachable()?;
    if context.state.borrow().short_constants {
        // Lower again: code before the first 32-bit `.const` address has to widen its addresses too.
        context.state.take();
        context.note_short_constants();
        functions = context.lower_reachable()?;
    }
    if takes_notes {
        context.finish_notes();
    }
    let static_shared_bytes = context.static_shared()?;
    let bounds = context
        .header(0)
        .map(|header| header.bounds)
        .unwrap_or_default();
    if bounds.cluster.is_some_and(|cluster| cluster != [1; 3]) {
        return Err(CompileError::new(
            ErrorKind::Unsupported,
            "`.reqnctapercluster`: clusters are not supported",
        ));
    }
    let mut kernel = context.state.into_inner().kernel;
    if let Some((_, first)) = kernel
        .info
        .newer
        .first()
        .filter(|_| newer::is_doomed(&functions))
    {
        return Err(first.clone());
    }
    kernel.functions = functions.into_iter().collect();
    kernel.files = context.files.paths;
    kernel.info.symbol = source.name().to_owned();
    kernel.info.static_shared_bytes = static_shared_bytes;
    kernel.block = bounds.block;
    kernel.least_blocks = bounds.least_blocks.unwrap_or(0);
    kernel.max_blocks = MAX_GRID_BLOCKS;
    kernel.max_threads = bounds
        .max_threads
        .unwrap_or(MAX_BLOCK_THREADS)
        .min(MAX_BLOCK_THREADS);
    Ok(kernel)
}

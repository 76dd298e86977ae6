//! Lowers one function: its parameters, declarations and labels, and each statement in turn.

use crate::kernel::{Context, layout};
use crate::notes::Noter;
use crate::operand::ir_type;
use crate::positions::Tracker;
use crate::scope::{Binding, Place, RegisterId, Scopes};
use crate::statement::Statement;
use crate::{instructions, limits};
use ptx_abi::{ErrorKind, Symbol};
use ptx_ir::{Block, Builder, Expr, Function, Op, Position, Slot, Space, Type, Variable};
use ptx_syntax::ast::{self, DataType, Declaration, Storage};
use ptx_syntax::{Error, Result, own_variable_name};
use std::cell::RefCell;

pub struct Lowering<'a> {
    pub builder: &'a Builder,
    pub context: &'a Context<'a>,
    pub unit: u32,
    pub is_kernel: bool,
    pub scopes: RefCell<Scopes<'a>>,
    /// The carry flag of `add.cc` and related instructions.
    pub carry: Variable,
    /// Where `ret` goes.
    pub epilogue: Block,
    /// The address of the module's `.local` variables.
    pub module_locals: Option<Expr<'a>>,
}

pub fn lower_function<'a>(
    context: &'a Context<'a>,
    unit: u32,
    syntax: &'a ast::Function<'a>,
    tracker: Tracker<'_>,
) -> Result<Function> {
    let builder = Builder::new(Function::new(syntax.header.name.to_owned()));
    let mut lowering = Lowering {
        builder: &builder,
        context,
        unit,
        is_kernel: syntax.header.is_kernel,
        scopes: RefCell::default(),
        carry: builder.add_variable(Type::I1),
        epilogue: builder.add_block(),
        module_locals: None,
    };
    lowering.scopes.borrow_mut().open();
    lowering.receive(&syntax.header.signature)?;
    lowering.module_locals = context.module_locals.receive(&builder, lowering.is_kernel);
    lowering.body(&syntax.body, tracker)?;
    builder.function_mut().current_position = Position::default();
    lowering.give_back(&syntax.header.signature);
    Ok(builder.finish())
}

/// The integers in which a parameter of this size is passed, each with its offset. They depend on
/// the size alone, so that both sides of an indirect call agree.
pub fn words(bytes: u64) -> Vec<(u32, Type)> {
    let (mut words, mut offset) = (Vec::new(), 0);
    while offset < bytes {
        let size = 1 << (bytes - offset).ilog2().min(3);
        words.push((offset as u32, Type::int(8 * size as u32)));
        offset += size;
    }
    words
}

/// The ordinary parameters, and the array without a size that may follow them.
pub fn split_variadic<'p, 'a>(
    parameters: &'p [Declaration<'a>],
) -> (&'p [Declaration<'a>], Option<&'p Declaration<'a>>) {
    match parameters {
        [fixed @ .., last] if last.is_unsized() => (fixed, Some(last)),
        _ => (parameters, None),
    }
}

impl<'a> Lowering<'a> {
    fn receive(&self, signature: &'a ast::Signature<'a>) -> Result<()> {
        if self.is_kernel {
            let places = signature.layout()?;
            let end = places.last().map_or(0, |last| last.offset + last.size);
            self.context.state.borrow_mut().kernel.info.hidden_offset = end.next_multiple_of(8);
            return (signature.parameters.iter().zip(places)).try_for_each(|(parameter, place)| {
                self.bind_memory(parameter, Place::Argument(place.offset))
            });
        }
        let (fixed, rest) = split_variadic(&signature.parameters);
        signature
            .results
            .iter()
            .chain(fixed)
            .try_for_each(|parameter| self.declare(parameter))?;
        let receive = |ty| {
            let parameter = self
                .builder
                .function_mut()
                .add_parameter(Function::ENTRY, ty);
            self.builder.expr(parameter)
        };
        for parameter in fixed {
            self.write_whole(
                parameter.name,
                &words(parameter.bytes())
                    .into_iter()
                    .map(|(_, ty)| receive(ty))
                    .collect::<Vec<_>>(),
            );
        }
        rest.map_or(Ok(()), |array| {
            self.bind_memory(
                array,
                Place::Lent(self.builder.variable(receive(Type::I32))),
            )
        })
    }

    fn give_back(&self, signature: &'a ast::Signature<'a>) {
        self.builder.jump(self.epilogue);
        self.builder.switch_to(self.epilogue);
        let results: Vec<_> = signature
            .results
            .iter()
            .flat_map(|result| self.read_whole(result.name))
            .collect();
        self.builder.give_back(&results);
    }

    /// The size of a register or `.param` variable that can be passed to a function.
    pub fn whole_bytes(&self, name: &'a str) -> Option<u64> {
        match self.scopes.borrow().find(name)?.1 {
            Binding::Register { ty, vector } => Some((ty.bytes() * vector).into()),
            Binding::Memory {
                place: Place::Local(_),
                bytes,
                ..
            } => Some(bytes),
            _ => None,
        }
    }

    /// The slot that holds such a variable. A register goes through a new one.
    fn whole_address(&self, name: &'a str) -> (Expr<'a>, Vec<(Variable, u32)>) {
        let found = self.scopes.borrow().find(name);
        let (slot, registers) = match found {
            Some((
                _,
                Binding::Memory {
                    place: Place::Local(slot),
                    ..
                },
            )) => (slot, Vec::new()),
            Some((id, Binding::Register { ty, vector })) => {
                let registers =
                    (0..vector).map(|index| (self.register(id, index, ty), index * ty.bytes()));
                (
                    self.add_slot((ty.bytes() * vector).into(), 16),
                    registers.collect(),
                )
            }
            _ => (self.add_slot(0, 1), Vec::new()),
        };
        (
            self.builder.op(Op::SlotAddress(slot), Type::I32, &[]),
            registers,
        )
    }

    /// Such a variable as the [`words`] of its size.
    pub fn read_whole(&self, name: &'a str) -> Vec<Expr<'a>> {
        let (address, registers) = self.whole_address(name);
        for (register, offset) in registers {
            let value = self.builder.get(register).bits();
            self.builder.store(
                Space::Local,
                address + offset,
                value.to(Type::int(value.ty().bits().max(8))),
            );
        }
        let words = words(self.whole_bytes(name).unwrap_or(0));
        words
            .into_iter()
            .map(|(offset, ty)| self.builder.load(Space::Local, ty, address + offset))
            .collect()
    }

    pub fn write_whole(&self, name: &'a str, values: &[Expr<'a>]) {
        let (address, registers) = self.whole_address(name);
        for ((offset, _), &value) in words(self.whole_bytes(name).unwrap_or(0))
            .into_iter()
            .zip(values)
        {
            self.builder.store(Space::Local, address + offset, value);
        }
        for (register, offset) in registers {
            let ty = self.builder.function().variables[register];
            let bits =
                self.builder
                    .load(Space::Local, Type::int(ty.bits().max(8)), address + offset);
            self.builder
                .set(register, bits.to(Type::int(ty.bits())).cast(ty));
        }
    }

    /// The variable for one component of a register.
    pub fn register(&self, id: RegisterId, component: u32, ty: DataType) -> Variable {
        let mut scopes = self.scopes.borrow_mut();
        *scopes
            .variables
            .entry((id, component))
            .or_insert_with(|| self.builder.add_variable(ir_type(ty)))
    }

    pub fn add_slot(&self, bytes: u64, align: u32) -> Slot {
        self.builder.function_mut().slots.push(layout(bytes, align))
    }

    fn bind(
        &self,
        name: &'a str,
        at: usize,
        range: Option<u32>,
        binding: Binding<'a>,
    ) -> Result<()> {
        let is_new = self.scopes.borrow_mut().declare(name, range, binding);
        is_new
            .then_some(())
            .ok_or_else(|| Error::invalid(at, format!("`{name}` is declared twice")))
    }

    fn bind_memory(&self, declaration: &'a Declaration<'a>, place: Place) -> Result<()> {
        if declaration.range.is_some() && matches!(place, Place::Argument(_) | Place::Lent(_)) {
            return Err(Error::invalid(
                declaration.at,
                "a parameter can't be a range",
            ));
        }
        let binding = Binding::Memory {
            place,
            bytes: declaration.bytes(),
            element_bytes: declaration.element_bytes(),
        };
        self.bind(declaration.name, declaration.at, declaration.range, binding)
    }

    fn declare(&self, declaration: &'a Declaration<'a>) -> Result<()> {
        let Declaration {
            name,
            at,
            ty,
            vector,
            align,
            range,
            ..
        } = *declaration;
        let (bytes, count) = (declaration.bytes(), range.unwrap_or(1));
        let places = |add: &dyn Fn() -> Place| {
            let first = add();
            (1..count).for_each(|_| _ = add());
            first
        };
        let place = match declaration.storage {
            Storage::Reg if declaration.dimensions.is_empty() => {
                return self.bind(name, at, range, Binding::Register { ty, vector });
            }
            Storage::Reg => return Err(Error::invalid(at, "registers can't be an array")),
            _ if count > limits::VARIABLES_IN_RANGE => {
                let most = limits::VARIABLES_IN_RANGE;
                let message = format!("a range in memory has at most {most} variables");
                return Err(Error::new(ErrorKind::Limit, at, message));
            }
            Storage::Local | Storage::Param
                if bytes > limits::LOCAL_BYTES.into() || align > limits::LOCAL_BYTES =>
            {
                let message = format!(
                    "a thread has at most {} bytes of local memory",
                    limits::LOCAL_BYTES
                );
                return Err(Error::new(ErrorKind::Limit, at, message));
            }
            Storage::Local => places(&|| Place::Local(self.add_slot(bytes, align))),
            Storage::Param => places(&|| Place::Local(self.add_slot(bytes, align.max(8)))),
            Storage::Shared => {
                places(&|| Place::Shared(self.context.add_shared(name, layout(bytes, align))))
            }
            _ if range.is_none() => return self.bind_allocated(name, at),
            _ => {
                return (0..count).try_for_each(|n| self.bind_allocated(&format!("{name}{n}"), at));
            }
        };
        self.bind_memory(declaration, place)
    }

    /// For a variable that the index has found in this function's body.
    fn bind_allocated(&self, name: &str, at: usize) -> Result<()> {
        let symbol = own_variable_name(&self.builder.function().name, at, name);
        let found = self.context.symbols[self.unit as usize].get_key_value(&*symbol);
        let Some((&symbol, &Symbol::Variable(index))) = found else {
            let message = format!("`{name}` must be declared outside functions");
            return Err(Error::new(ErrorKind::Unsupported, at, message));
        };
        let lasting_name = &symbol[symbol.len() - name.len()..];
        self.bind(lasting_name, at, None, Binding::Allocated(index))
    }

    fn body(&self, body: &'a [ast::Statement<'a>], mut tracker: Tracker<'_>) -> Result<()> {
        let mut labels = labels_by_block(body).into_iter();
        // Later statements are still checked, so that an invalid one is never hidden.
        let mut unsupported = None;
        let mut noter = self.context.takes_notes.then(Noter::default);
        for statement in body {
            let position = tracker.advance(statement);
            self.builder.function_mut().current_position = position;
            if let Some(noter) = &mut noter {
                let notes = &mut self.context.state.borrow_mut().kernel.notes;
                noter.take(statement, position, &tracker, notes);
            }
            match statement {
                ast::Statement::SourceLine { .. } => {}
                ast::Statement::Open => {
                    self.scopes.borrow_mut().open();
                    for (name, at) in labels.next().unwrap_or_default() {
                        self.bind(name, at, None, Binding::Label(self.builder.add_block()))?;
                    }
                }
                ast::Statement::Close => self.scopes.borrow_mut().close(),
                ast::Statement::Declare(declaration) => self.declare(declaration)?,
                ast::Statement::BranchTargets(name, targets) => {
                    self.bind(name, 0, None, Binding::BranchTargets(targets))?
                }
                ast::Statement::Label(name, _) => {
                    if let Some((_, Binding::Label(block))) = self.scopes.borrow().find(name) {
                        self.builder.jump(block);
                        self.builder.switch_to(block);
                    }
                }
                ast::Statement::Instruction(instruction) => {
                    match instructions::lower(&Statement::new(self, instruction)) {
                        Err(error) if error.kind == ErrorKind::Unsupported => {
                            _ = unsupported.get_or_insert(error)
                        }
                        result => result?,
                    }
                }
            }
        }
        unsupported.map_or(Ok(()), Err)
    }
}

/// The labels of each pair of braces, in the order in which they open.
fn labels_by_block<'a>(body: &[ast::Statement<'a>]) -> Vec<Vec<(&'a str, usize)>> {
    let (mut labels, mut open) = (Vec::<Vec<_>>::new(), Vec::new());
    for statement in body {
        match (statement, open.last()) {
            (ast::Statement::Open, _) => {
                open.push(labels.len());
                labels.push(Vec::new());
            }
            (ast::Statement::Close, _) => _ = open.pop(),
            (ast::Statement::Label(name, at), Some(&block)) => labels[block].push((*name, *at)),
            _ => {}
        }
    }
    labels
}

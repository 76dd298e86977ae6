//! From an image to a checked launch.
//!
//! [`Code`] is an image's PTX and whatever has been compiled from it, and belongs to no context. A
//! [`Module`] is code in one context, with its own variables. A [`Library`] makes one module in each
//! context that uses it.

mod code;
mod function;
mod guesses;
mod launch;
mod library;
mod link;
mod loaded;
pub(crate) mod newer;
mod node_updates;
mod occupancy;
mod old_launch;
mod reference;
mod runtime_facts;
mod source;
mod trial;
mod variables;
mod waiting;

pub use code::Code;
pub use function::Function;
pub use launch::{Arguments, Geometry, Launch};
pub use library::{Kernel, Library};
pub use link::Linker;
pub use reference::{SurfaceReference, TextureReference};
pub use source::JitLog;

pub(crate) use launch::fill_with_zeros;
pub(crate) use loaded::Loaded;
pub(crate) use node_updates::{NodeUpdate, NodeUpdates};
pub(crate) use runtime_facts::Layout;

use crate::context::Context;
use crate::handle::object;
use crate::settings::SETTINGS;
use crate::{Error, Handle, Object, Result, ensure, valid};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use ptx_abi::StateSpace;
use reference::References;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use variables::Variables;

pub struct Module {
    handle: Handle,
    pub context: Arc<Context>,
    pub code: Arc<Code>,
    /// Null unless a library made it.
    library: Handle,
    variables: OnceCell<Variables>,
    /// By the kernel's index.
    functions: Mutex<FxHashMap<usize, Handle>>,
    pub(crate) references: References,
}
object!(Module, INVALID_HANDLE);

impl Module {
    pub fn load(context: Arc<Context>, code: Arc<Code>) -> Result<Arc<Self>> {
        Self::new(context, code, Handle::NULL)
    }

    fn new(context: Arc<Context>, code: Arc<Code>, library: Handle) -> Result<Arc<Self>> {
        let module = Self::table().insert(|handle| Self {
            handle,
            context,
            code,
            library,
            variables: OnceCell::new(),
            functions: Mutex::default(),
            references: References::default(),
        })?;
        module.context.own_with(module.handle, Self::end);
        Ok(module)
    }

    fn end(handle: Handle) {
        if let Ok(module) = Self::table().remove(handle) {
            let functions = std::mem::take(&mut *module.functions.lock());
            functions
                .into_values()
                .for_each(|function| Function::table().discard(function));
            module.references.end(&module);
        }
    }

    pub fn unload(&self) -> Result {
        self.context.check()?;
        ensure(self.library.is_null(), Error::NOT_PERMITTED)?;
        self.unload_when_idle()
    }

    fn unload_when_idle(&self) -> Result {
        if self.variables.get().is_some() || !self.functions.lock().is_empty() {
            self.context.drain();
        }
        self.context.disown(self.handle)
    }

    pub fn function(self: &Arc<Self>, name: &str) -> Result<Arc<Function>> {
        valid(!name.is_empty())?;
        let function = self.function_at(self.code.find_kernel(name)?)?;
        function.was_named.store(true, Relaxed);
        Ok(function)
    }

    pub fn function_at(self: &Arc<Self>, index: usize) -> Result<Arc<Function>> {
        let mut functions = self.functions.lock();
        let function = match functions.get(&index) {
            Some(&known) => Function::find(known)?,
            None => Function::create(self.clone(), index)?,
        };
        functions.insert(index, function.handle());
        drop(functions);
        if SETTINGS.eager_loading {
            // A kernel that can't be compiled must fail alone, and so only when it is used.
            let _ = function.load();
        }
        Ok(function)
    }

    pub(crate) fn variables(&self) -> Result<&Variables> {
        self.variables
            .get_or_try_init(|| Variables::create(&self.code, &self.context))
    }

    /// The address and size of a variable in one of these spaces.
    fn variable(&self, name: &str, spaces: &[StateSpace]) -> Result<(u64, u64)> {
        let (id, variable) = self.code.find_variable(name)?;
        ensure(spaces.contains(&variable.space), Error::NOT_FOUND)?;
        Ok((self.variables()?.address(id), variable.size))
    }

    pub fn global(&self, name: &str) -> Result<(u64, u64)> {
        self.context.check()?;
        let found = self.variable(name, &[StateSpace::Global, StateSpace::Const]);
        valid(found != Err(Error::NOT_FOUND) || !self.code.has_handle_named(name))?;
        found
    }
}

//! The functions that the driver gives every kernel. They use the block of [`ptx_abi::services`].

mod heap;
mod native_sampler;
mod output;
mod sampler;

pub use sampler::{Image, Sampler};

use ptx_abi::{Hidden, KernelInfo};
use ptx_ir::{Builder, Expr, Function, Space, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    Print,
    FailAssertion,
    Allocate,
    Free,
    Sample(Sampler),
    SampleNatively(Sampler),
}

impl Routine {
    /// The routine that PTX calls by this name, with the sizes of its results and its parameters.
    pub fn system_call(name: &str) -> Option<(Self, &'static [u64], &'static [u64])> {
        Some(match name {
            "vprintf" => (Self::Print, &[4], &[8, 8]),
            "__assertfail" => (Self::FailAssertion, &[], &[8, 8, 4, 8, 8]),
            "malloc" => (Self::Allocate, &[8], &[8]),
            "free" => (Self::Free, &[], &[8]),
            _ => return None,
        })
    }

    pub fn build(self, info: &mut KernelInfo, has_short_long: bool) -> Function {
        info.uses_output |= matches!(self, Self::Print | Self::FailAssertion);
        info.uses_heap |= matches!(self, Self::Allocate | Self::Free);
        let b = Builder::new(Function::new(format!("{self:?}")));
        let results = match self {
            Self::Print => vec![output::print(&b, has_short_long)],
            Self::FailAssertion => output::fail_assertion(&b),
            Self::Allocate => vec![heap::allocate(&b)],
            Self::Free => heap::free(&b),
            Self::Sample(sampler) => sampler.build(&b).to_vec(),
            Self::SampleNatively(sampler) => sampler.build_native(&b).to_vec(),
        };
        b.give_back(&results);
        b.finish()
    }
}

fn parameter(b: &Builder, ty: Type) -> Expr<'_> {
    b.expr(b.function_mut().add_parameter(Function::ENTRY, ty))
}

/// The address of a field of the services block.
pub fn service(b: &Builder, field: usize) -> Expr<'_> {
    b.hidden(Hidden::Services) + field as u64
}

/// A field that does not change while kernels run.
fn setting(b: &Builder, field: usize) -> Expr<'_> {
    b.load(Space::Constant, Type::I64, service(b, field))
}

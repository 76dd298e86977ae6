//! Calls a Rust function with an export's C arguments, each converted to the type that the function takes.

use crate::{Api, Result};

/// `A` is the interface whose rules the conversion follows.
pub trait FromC<C, A: Api>: Sized {
    /// # Safety
    /// See [the crate](crate).
    unsafe fn from_c(value: C) -> Result<Self, A>;
}

impl<T, A: Api> FromC<T, A> for T {
    unsafe fn from_c(value: T) -> Result<T, A> {
        Ok(value)
    }
}

/// Writes each conversion as `<generics> C => Converted: |value| expression`, after `for Api;`.
#[macro_export]
macro_rules! conversions {
    (for $api:ty; $(<$($generic:ident $(: $bound:ident)?)?> $c:ty => $converted:ty: |$name:ident| $body:expr;)*) => {$(
        impl<$($generic $(: $bound)?)?> $crate::FromC<$c, $api> for $converted {
            unsafe fn from_c($name: $c) -> ::std::result::Result<Self, <$api as $crate::Api>::Error> {
                $body
            }
        }
    )*};
}

/// What an export with the arguments `C` can call.
pub trait Routine<C, Converted, A: Api> {
    type Output;

    /// Fails if an argument can't be converted.
    ///
    /// # Safety
    /// See [the crate](crate).
    unsafe fn run(self, arguments: C) -> Result<Self::Output, A>;
}

/// Implements [`Routine`] for functions with up to this many arguments.
macro_rules! routines {
    (@fewer) => {};
    (@fewer $first_c:ident $first:ident $($rest:ident)*) => { routines!($($rest)*); };
    ($($c:ident $converted:ident)*) => {
        impl<F, A: Api, R, $($c, $converted: FromC<$c, A>),*> Routine<($($c,)*), ($($converted,)*), A> for F
        where
            F: FnOnce($($converted),*) -> R,
        {
            type Output = R;

            #[allow(unused_unsafe, reason = "there may be no argument")]
            #[allow(non_snake_case, reason = "the arguments have their types' names")]
            unsafe fn run(self, ($($c,)*): ($($c,)*)) -> Result<R, A> {
                // SAFETY: the caller's promise.
                Ok(unsafe { self($($converted::from_c($c)?),*) })
            }
        }
        routines!(@fewer $($c $converted)*);
    };
}

routines! {
    C1 A1 C2 A2 C3 A3 C4 A4 C5 A5 C6 A6 C7 A7 C8 A8 C9 A9 C10 A10 C11 A11 C12 A12 C13 A13 C14 A14 C15 A15
    C16 A16 C17 A17 C18 A18 C19 A19 C20 A20 C21 A21 C22 A22 C23 A23 C24 A24 C25 A25 C26 A26 C27 A27 C28 A28
    C29 A29 C30 A30 C31 A31 C32 A32 C33 A33
}

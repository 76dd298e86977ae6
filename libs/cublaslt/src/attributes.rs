//! What all descriptors do alike. A program may keep one in its own memory and copy it, so each is plain data:
//! a [`Header`], and then its attributes. They take any value, and are checked when they are used.

use crate::arguments::{List, Untyped};
use crate::{Error, Result, require};
use cuda_types::CUerror;
use parking_lot::Mutex;
use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Header {
    /// Tells an initialised descriptor of this kind from other memory.
    pub tag: [u8; 6],
    /// The room that the program gave it. Older headers give less, and know fewer attributes.
    pub bytes: u16,
}

/// The header's type for a descriptor's memory.
///
/// # Safety
/// `Fields` has `repr(C)`, starts with a [`Header`], fits in `Self`, and is valid whatever its bytes.
pub unsafe trait Descriptor: Default + Send + 'static {
    type Fields: Copy + Default;
    type Attribute;
    const TAG: [u8; 6];
    /// What the oldest supported header gives it.
    const LEAST_BYTES: usize;

    /// Where an attribute is in `Fields`.
    fn place(attribute: Self::Attribute) -> Option<Range<usize>>;
}

/// Declares a descriptor's fields, each as `ATTRIBUTE => name: type = default`.
macro_rules! descriptor {
    ($(#[$about:meta])* $fields:ident in $opaque:ty, tag $tag:literal, from $least:literal bytes, by $enum:ident {
        $($($attribute:ident)? => $field:ident: $type:ty = $default:expr,)*
    }) => {
        $(#[$about])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $fields {
            pub header: $crate::attributes::Header,
            $(pub $field: $type,)*
        }

        impl Default for $fields {
            fn default() -> Self {
                let header = $crate::attributes::Header { tag: *$tag, bytes: size_of::<$opaque>() as u16 };
                Self { header, $($field: $default,)* }
            }
        }

        const _: () = assert!(size_of::<$fields>() <= size_of::<$opaque>());

        // SAFETY: see the struct and the assertion above. The fields are all numbers.
        unsafe impl $crate::attributes::Descriptor for $opaque {
            type Fields = $fields;
            type Attribute = $enum;
            const TAG: [u8; 6] = *$tag;
            const LEAST_BYTES: usize = $least;

            fn place(attribute: $enum) -> Option<std::ops::Range<usize>> {
                $($(if attribute == $enum::$attribute {
                    let start = std::mem::offset_of!($fields, $field);
                    return Some(start..start + size_of::<$type>());
                })?)*
                None
            }
        }
    };
}
pub(crate) use descriptor;

/// How many bytes of the fields the descriptor holds.
fn length<D: Descriptor>(descriptor: &List<D>) -> Result<usize> {
    let header = descriptor.cast::<Header>().get(0)?;
    let unknown = Error::NotInitialised("a descriptor is not initialised");
    (header.tag == D::TAG).then_some(()).ok_or(unknown)?;
    Ok(size_of::<D::Fields>().min(header.bytes.into()))
}

pub fn read<D: Descriptor>(descriptor: &List<D>) -> Result<D::Fields> {
    let (length, mut fields) = (length(descriptor)?, D::Fields::default());
    // SAFETY: the descriptor has this many bytes, and so have the fields, which take any.
    unsafe {
        (&raw mut fields)
            .cast::<u8>()
            .copy_from(descriptor.as_ptr().cast(), length)
    };
    Ok(fields)
}

/// Initialises a descriptor in so many bytes of the program's memory.
pub fn place<D: Descriptor>(descriptor: &List<D>, bytes: usize, fields: D::Fields) -> Result {
    if bytes < D::LEAST_BYTES {
        return Err(CUerror::OUT_OF_MEMORY.into());
    }
    let bytes = bytes.min(size_of::<D>());
    descriptor
        .cast::<u8>()
        .fill(std::iter::repeat_n(0, bytes))?;
    descriptor.cast().item(0).set_start(fields, bytes)?;
    let (tag, bytes) = (D::TAG, bytes as u16);
    descriptor.cast().set(0, Header { tag, bytes })
}

/// The descriptors that we allocated, by address, so that destroying anything else does no harm.
static CREATED: Mutex<BTreeMap<usize, Box<dyn Any + Send>>> = Mutex::new(BTreeMap::new());

pub fn create<D: Descriptor>(answer: &List<*mut D>, fields: D::Fields) -> Result {
    let mut memory = vec![D::default()];
    answer.set(0, memory.as_mut_ptr())?;
    place(&answer.follow(0)?, size_of::<D>(), fields)?;
    let address = memory.as_ptr().addr();
    CREATED.lock().insert(address, Box::new(memory));
    Ok(())
}

pub fn destroy<D: Descriptor>(descriptor: List<D>) -> Result {
    let known =
        descriptor.is_null() || CREATED.lock().remove(&descriptor.as_ptr().addr()).is_some();
    require(known, "the descriptor was never created, or was destroyed")
}

fn place_of<D: Descriptor>(descriptor: &List<D>, attribute: D::Attribute) -> Result<Range<usize>> {
    let length = length(descriptor)?;
    let place = D::place(attribute).filter(|place| place.end <= length);
    place.ok_or(NO_SUCH_ATTRIBUTE)
}

pub const NO_SUCH_ATTRIBUTE: Error = Error::Invalid("there is no such attribute");
const WRONG_SIZE: &str = "the attribute has another size";

pub fn set<D: Descriptor>(
    descriptor: List<D>,
    attribute: D::Attribute,
    value: Untyped,
    bytes: usize,
) -> Result {
    let place = place_of(&descriptor, attribute)?;
    require(bytes == place.len(), WRONG_SIZE)?;
    let mut pairs = place.zip(value.bytes(bytes)?);
    pairs.try_for_each(|(at, &byte)| descriptor.cast().set(at, byte))
}

pub fn get<D: Descriptor>(
    descriptor: List<D>,
    attribute: D::Attribute,
    value: Untyped,
    bytes: usize,
    written: List<usize>,
) -> Result {
    let place = place_of(&descriptor, attribute)?;
    let held: Result<Vec<u8>> = place.map(|at| descriptor.cast().get(at)).collect();
    answer(&held?, value, bytes, written)
}

/// Gives the program a value, or its size if that is what it asks for.
pub fn answer(held: &[u8], value: Untyped, bytes: usize, written: List<usize>) -> Result {
    if bytes != 0 {
        require(bytes == held.len(), WRONG_SIZE)?;
        value.cast().fill(held.iter().copied())?;
        if written.is_null() {
            return Ok(());
        }
    }
    written.set(0, held.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::descriptors::Matmul;
    use crate::types::{
        cublasLtMatmulDescAttributes_t as Attribute, cublasLtMatmulDescOpaque_t as Opaque,
    };

    #[test]
    fn a_descriptor_of_an_older_header_keeps_to_its_room() {
        let (mut memory, value) = (Opaque { data: [!0; 32] }, 1u64);
        let pointer = &raw mut memory;
        // SAFETY: both outlive the calls.
        let (list, value) =
            unsafe { (|| List::new(pointer), || List::new(&raw const value).cast()) };
        assert!(matches!(read(&list()), Err(Error::NotInitialised(_))));
        place(&list(), Opaque::LEAST_BYTES, Matmul::default()).unwrap();
        // The header of CUDA 12.0 has the attributes up to this one.
        for attribute in (0..=Attribute::CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE.0).map(Attribute) {
            let Some(place) = Opaque::place(attribute) else {
                continue;
            };
            assert_eq!(set(list(), attribute, value(), place.len()), Ok(()));
        }
        let newer = Attribute::CUBLASLT_MATMUL_DESC_EMULATION_DESCRIPTOR;
        assert_eq!(set(list(), newer, value(), 8), Err(NO_SUCH_ATTRIBUTE));
        let fields = read(&list()).unwrap();
        assert_eq!((fields.bias_type.0, fields.emulation), (1, 0));
        assert_eq!(memory.data[Opaque::LEAST_BYTES / 8..], [!0; 9]);
    }
}

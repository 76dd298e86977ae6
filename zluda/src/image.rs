//! Reads images that come as a pointer with no length, or as a file.

use crate::prelude::*;
use ptx_image::{Extent, Wrapper};
use std::ffi::CStr;
use std::path::PathBuf;
use zluda_core::diagnostics;
use zluda_core::module::{Code, JitLog};
use zluda_core::settings::SETTINGS;

/// The image, or `None` for a wrapper.
fn measure<'a>(image: &'a List<c_void>, log: &JitLog) -> Result<Option<&'a [u8]>> {
    valid(!image.is_null())?;
    let mut known = 0;
    loop {
        let extent = ptx_image::extent(image.bytes(known)?).map_err(|error| {
            log(&error.to_string());
            diagnostics::report(error);
            Error::INVALID_IMAGE
        })?;
        match extent {
            Extent::AtLeast(more) => known = more,
            Extent::Exactly(all) => return image.bytes(all).map(Some),
            Extent::UntilNul => {
                // SAFETY: an image that is text ends with a NUL.
                let text = unsafe { CStr::from_ptr(Address::of(image.as_ptr()).pointer()) };
                return Ok(Some(text.to_bytes()));
            }
            Extent::Wrapper => return Ok(None),
        }
    }
}

fn wrapped(wrapper: Wrapper) -> Vec<List<c_void>> {
    // SAFETY: a wrapper's pointers are null, or lead to fatbins and to an array that ends with a null.
    let list = |pointer: *const c_void| unsafe { List::new(pointer) };
    let objects = list(wrapper.objects.cast()).cast::<*const c_void>();
    let next = |index| {
        objects
            .get(index)
            .ok()
            .filter(|object| wrapper.version == 2 && !object.is_null())
    };
    let images: Vec<_> = (0..).map_while(next).map(list).collect();
    if images.is_empty() {
        vec![list(wrapper.fatbin.cast())]
    } else {
        images
    }
}

/// Calls `read` with the images of one program.
pub fn with_images<T>(
    image: &List<c_void>,
    log: &JitLog,
    read: impl FnOnce(&[&[u8]]) -> Result<T>,
) -> Result<T> {
    if let Some(bytes) = measure(image, log)? {
        return read(&[bytes]);
    }
    let images = wrapped(image.cast::<Wrapper>().get(0)?);
    let images: Result<Vec<_>> = images
        .iter()
        .map(|image| measure(image, log)?.ok_or(Error::INVALID_IMAGE))
        .collect();
    read(&images?)
}

pub fn code(image: &List<c_void>, log: &JitLog) -> Result<Arc<Code>> {
    with_images(image, log, |images| match images {
        [image] => code_or_twin(image, cubin_files, log),
        _ => Code::read(images, log),
    })
}

pub fn code_in_file(path: &Text, log: &JitLog) -> Result<Arc<Code>> {
    let origin = || vec![crate::process::path(path.as_c_str())];
    code_or_twin(&read_file(path)?, origin, log)
}

fn code_or_twin(
    image: &[u8],
    origins: impl FnOnce() -> Vec<PathBuf>,
    log: &JitLog,
) -> Result<Arc<Code>> {
    let Some((path, text)) = ptx_image::twin::find(image, origins, SETTINGS.capability) else {
        return Code::read(&[image], log);
    };
    log::info!("a cubin has no PTX, so {path:?} stands in for it");
    Code::read(&[&text], log)
}

/// Those that the program has used lately, which the library that `zluda run` preloads knows.
#[cfg(unix)]
fn cubin_files() -> Vec<PathBuf> {
    use std::ffi::c_char;
    type Each = unsafe extern "C" fn(*const c_char, *mut c_void);
    unsafe extern "C" fn add(path: *const c_char, files: *mut c_void) {
        // SAFETY: it gets a string, and the list from below.
        let (path, files) = unsafe { (CStr::from_ptr(path), &mut *files.cast::<Vec<PathBuf>>()) };
        files.push(crate::process::path(path));
    }
    let mut files = Vec::<PathBuf>::new();
    // SAFETY: a function of this name is ours, and has this type. Null is `None`.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, c"zluda_cubin_files".as_ptr());
        let list: Option<unsafe extern "C" fn(Each, *mut c_void)> = std::mem::transmute(found);
        list.into_iter()
            .for_each(|list| list(add, (&raw mut files).cast()));
    }
    files
}

#[cfg(not(unix))]
fn cubin_files() -> Vec<PathBuf> {
    Vec::new()
}

pub fn read_file(path: &Text) -> Result<Vec<u8>> {
    use std::io::Read;
    valid(!path.get().is_empty())?;
    let mut bytes = Vec::new();
    let limit = ptx_image::MAX_IMAGE_BYTES as u64;
    let read = std::fs::File::open(crate::process::path(path.as_c_str()))
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    read.map_err(|_| Error::FILE_NOT_FOUND)?;
    ensure(bytes.len() as u64 <= limit, Error::INVALID_IMAGE).map(|()| bytes)
}

//! Saves the PTX of each image that a program loads, whether or not the driver took it.

use crate::call::Call;
use crate::{peek, tracer};
use cuda_types::CUlinkState;
use parking_lot::Mutex;
use ptx_image::{Extent, ImageError, MAX_IMAGE_BYTES, Wrapper};
use std::collections::BTreeMap;
use std::ffi::c_char;
use std::io::Read;

/// Of a fatbin with several targets, the PTX that our driver picks by default.
const CAPABILITY: u32 = 86;

/// The saved module of each linker that has been given PTX.
static LINKERS: Mutex<BTreeMap<usize, u32>> = Mutex::new(BTreeMap::new());

/// What `save` saves joins the linker's earlier inputs.
pub fn link(call: &mut Call, linker: CUlinkState, save: impl FnOnce(&mut Call)) {
    let mut linkers = LINKERS.lock();
    // An input that was refused is no part of the module.
    let linker = call.result.is_ok().then(|| linker.0.addr());
    call.module = linker.and_then(|it| linkers.get(&it).copied());
    save(call);
    linkers.extend(linker.zip(call.module));
}

pub fn forget(linker: CUlinkState) {
    LINKERS.lock().remove(&linker.0.addr());
}

/// An image that comes with no length.
pub fn save(call: &mut Call, address: usize) {
    let mut image = Vec::new();
    let whole = loop {
        match ptx_image::extent(&image) {
            Ok(Extent::AtLeast(length)) => match peek::bytes(address, length) {
                Some(longer) => image = longer,
                None => break None,
            },
            Ok(Extent::Exactly(length)) => break peek::bytes(address, length),
            Ok(Extent::UntilNul) => break peek::text(address, MAX_IMAGE_BYTES),
            Ok(Extent::Wrapper) => return save_wrapped(call, address),
            Err(error) => return call.note(error),
        }
    };
    save_image(call, whole);
}

pub fn save_sized(call: &mut Call, address: usize, length: usize) {
    save_image(call, peek::bytes(address, length.min(MAX_IMAGE_BYTES)));
}

pub fn save_file(call: &mut Call, path: *const c_char) {
    let read = || {
        let path = String::from_utf8(peek::text(path.addr(), 4096)?).ok()?;
        // Only regular files: the driver has drained a pipe, and reading it again would block.
        std::fs::metadata(&path)
            .ok()
            .filter(|file| file.is_file())?;
        let mut image = Vec::new();
        std::fs::File::open(path)
            .ok()?
            .take(MAX_IMAGE_BYTES as u64)
            .read_to_end(&mut image)
            .ok()?;
        Some(image)
    };
    save_image(call, read());
}

fn save_wrapped(call: &mut Call, address: usize) {
    // SAFETY: it holds only numbers and pointers.
    let Some(wrapper) = (unsafe { peek::value(address as *const Wrapper) }) else {
        return;
    };
    let objects = (0..).map_while(|index| peek::word(wrapper.objects.wrapping_add(index).addr()));
    let fatbins = match wrapper.version {
        2 => objects.take_while(|&fatbin| fatbin != 0).collect(),
        _ => vec![wrapper.fatbin.addr()],
    };
    for fatbin in fatbins {
        // A wrapper that pointed to a wrapper could go round for ever.
        if peek::bytes(fatbin, 4)
            .is_some_and(|start| ptx_image::Kind::of(&start) == ptx_image::Kind::Fatbin)
        {
            save(call, fatbin);
        }
    }
}

fn save_image(call: &mut Call, image: Option<Vec<u8>>) {
    let Some(image) = image else {
        return call.note("the image is unreadable");
    };
    match ptx_image::ptx_units(&image, CAPABILITY) {
        Ok(units) => {
            for unit in units {
                let saved = tracer::write(|writer| writer.save_unit(&unit, call.module));
                if let Some((module, file)) = saved {
                    call.module = Some(module);
                    call.note(format_args!("saved as {file}"));
                    call.subject = Some(file);
                }
            }
        }
        Err(ImageError::NoPtx) => call.note("the image has no PTX"),
        Err(error) => call.note(error.to_string().escape_debug()),
    }
}

//! The settings that change how texels move between OpenGL and the host.

use crate::context::ask;
use crate::names::*;
use crate::{Gl, Undo};

/// Each has the setting for reading and that for writing.
const STORAGE: [([u32; 2], u32); 7] = [
    ([PACK_SWAP_BYTES, UNPACK_SWAP_BYTES], 0),
    ([PACK_ROW_LENGTH, UNPACK_ROW_LENGTH], 0),
    ([PACK_IMAGE_HEIGHT, UNPACK_IMAGE_HEIGHT], 0),
    ([PACK_SKIP_PIXELS, UNPACK_SKIP_PIXELS], 0),
    ([PACK_SKIP_ROWS, UNPACK_SKIP_ROWS], 0),
    ([PACK_SKIP_IMAGES, UNPACK_SKIP_IMAGES], 0),
    ([PACK_ALIGNMENT, UNPACK_ALIGNMENT], 1),
];

const ARITHMETIC: [(u32, f32); 9] = [
    (MAP_COLOR, 0.0),
    (RED_SCALE, 1.0),
    (GREEN_SCALE, 1.0),
    (BLUE_SCALE, 1.0),
    (ALPHA_SCALE, 1.0),
    (RED_BIAS, 0.0),
    (GREEN_BIAS, 0.0),
    (BLUE_BIAS, 0.0),
    (ALPHA_BIAS, 0.0),
];

/// Until the result is dropped, texels move unchanged, to and from host memory without gaps.
pub fn plain(gl: &Gl) -> impl Sized {
    let buffers = [
        (PIXEL_PACK_BUFFER, PIXEL_PACK_BUFFER_BINDING),
        (PIXEL_UNPACK_BUFFER, PIXEL_UNPACK_BUFFER_BINDING),
    ];
    let buffers = buffers.map(|(target, binding)| gl.bind(Gl::BindBuffer, target, binding, 0));
    let storage = STORAGE.map(|(names, value)| {
        names.map(|name| {
            // SAFETY: it takes only numbers.
            change(gl.integer(name), value, move |value| unsafe {
                gl.PixelStorei(name, value)
            })
        })
    });
    let arithmetic = gl.is_compatible().then(|| {
        ARITHMETIC.map(|(name, value)| {
            // SAFETY: it writes one number.
            let old = ask(|old| unsafe { gl.GetFloatv(name, old) });
            // SAFETY: this profile has it, and it takes only numbers.
            change(old, value, move |value| unsafe {
                gl.PixelTransferf(name, value)
            })
        })
    });
    (buffers, storage, arithmetic)
}

fn change<T: Copy + PartialEq>(old: T, new: T, set: impl Fn(T)) -> Option<Undo<impl FnMut()>> {
    (old != new).then(|| {
        set(new);
        Undo(move || set(old))
    })
}

#![no_main]

use sim_amdgpu::{CodeObject, Target};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(object) = CodeObject::parse(file, &Target::ALL[0]) else {
        return;
    };
    if object.size <= 1 << 24 {
        let mut image = vec![0; object.size];
        let _ = (object.load(&mut image, |_| None), object.symbols(&image));
        assert!(object.text.end <= image.len());
    }
});

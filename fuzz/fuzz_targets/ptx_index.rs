#![no_main]

use ptx_syntax::{Program, Unit};
use std::sync::Arc;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    // A form feed parts the units, so that linking is tried too.
    let units = text
        .split(|&byte| byte == 0x0c)
        .map(|text| Unit::index(text).map(Arc::new));
    let Ok(program) = units
        .collect::<Result<_, _>>()
        .and_then(Program::link_partly)
    else {
        return;
    };
    for (index, kernel) in program.kernels().iter().enumerate() {
        if let Ok(source) = program.kernel_source(index) {
            assert_eq!(source.name(), kernel.name);
        }
    }
    for variable in 0..program.variables().len() {
        let _ = program.initializer(variable as u32);
    }
});

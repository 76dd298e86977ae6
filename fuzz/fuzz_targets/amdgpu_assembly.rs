#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(mut asm) = sim_amdgpu::asm::Asm::parse(text) {
        let _ = (
            asm.number("offset"),
            asm.flags("op_sel", false),
            asm.finish(),
        );
    }
});

use ptx_abi::KernelSource;
use ptx_syntax::{Program, Unit};
use std::sync::Arc;

/// One form of each opcode.
pub fn samples() -> impl Iterator<Item = &'static str> {
    include_str!("../opcodes.ptx").lines().skip(1)
}

/// A kernel that loads some registers, runs these statements and stores the registers.
pub fn source(sample: &str) -> KernelSource {
    let text = format!(
        ".version 8.8 .target sm_100 .address_size 64 .func helper() {{}} .entry k(.param .u64 data) {{
        .reg .b16 h0; .reg .b32 r<4>; .reg .b64 at, d<2>; .reg .b128 q; .reg .pred p; targets: .branchtargets end;
        ld.param.u64 at, [data]; ld.v4.b32 {{r0, r1, r2, r3}}, [at]; ld.v2.b64 {{d0, d1}}, [at+16]; ld.b128 q, [at+32]; setp.eq.u32 p, r0, 0;
        {sample}
        end: @p st.v4.b32 [at], {{r0, r1, r2, r3}}; st.b64 [at+16], d0; st.b16 [at+24], h0; }}"
    );
    Program::link(vec![Arc::new(Unit::index(text).unwrap())])
        .unwrap()
        .kernel_source(0)
        .unwrap()
}

//! Lists the instructions of code objects that the emulator lacks, without running them.
//!
//! Usage: `unsupported TARGET FILE...`

use sim_amdgpu::{Code, CodeObject, Disassembler, Target};
use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let target = arguments.next().and_then(|name| Target::named(&name));
    let target = target.ok_or("the first argument must be a simulated target")?;
    let disassembler = Arc::new(Disassembler::new(target));
    let mut status = ExitCode::SUCCESS;
    for path in arguments {
        let bytes = std::fs::read(&path)?;
        let object = CodeObject::parse(&bytes, target)?;
        let mut image = vec![0; object.size];
        object.load(&mut image, |_| Some(0))?;
        for found in Code::new(disassembler.clone(), &image, object.text.clone()).unsupported() {
            println!("{path}: {found}");
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

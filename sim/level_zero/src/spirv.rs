//! What a module needs of a GPU, and whether it is valid at all.

use std::io::Write;
use std::process::{Command, Stdio};

const HEADER_WORDS: usize = 5;
const OP_CAPABILITY: u32 = 17;
const OP_CONSTANT: u32 = 43;
const OP_CONTROL_BARRIER: u32 = 224;
const OP_CONVERT_U_TO_PTR: u32 = 120;
const OP_GROUP_NON_UNIFORM_SHUFFLE: u32 = 345;
const OP_GROUP_NON_UNIFORM_BALLOT: u32 = 339;
const SCOPE_SUBGROUP: u32 = 3;
const CAPABILITY_FLOAT64: u32 = 10;

#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub doubles: bool,
    /// It makes pointers from numbers, so the driver cannot know which memory it uses.
    pub indirect_access: bool,
    pub sub_groups: bool,
    pub cycle_counter: bool,
}

impl Needs {
    /// The module is valid.
    pub fn of(module: &[u8]) -> Self {
        let words: Vec<u32> = module
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word))
            .collect();
        let (mut needs, mut at) = (Self::default(), HEADER_WORDS);
        let mut subgroup_scopes = Vec::new();
        while let Some(first) = words.get(at) {
            match first & 0xffff {
                OP_CAPABILITY => needs.doubles |= words[at + 1] == CAPABILITY_FLOAT64,
                OP_CONSTANT if words[at + 3] == SCOPE_SUBGROUP => {
                    subgroup_scopes.push(words[at + 2])
                }
                OP_CONTROL_BARRIER => needs.sub_groups |= subgroup_scopes.contains(&words[at + 1]),
                OP_CONVERT_U_TO_PTR => needs.indirect_access = true,
                OP_GROUP_NON_UNIFORM_BALLOT | OP_GROUP_NON_UNIFORM_SHUFFLE => {
                    needs.sub_groups = true
                }
                _ => {}
            }
            at += (first >> 16) as usize;
        }
        let name = b"intel_get_cycle_counter";
        needs.cycle_counter = module.windows(name.len()).any(|text| text == name);
        needs
    }
}

/// Runs `spirv-val`, and gives its complaint.
pub fn validate(module: &[u8]) -> Result<(), String> {
    let program =
        std::env::var_os("ZLUDA_SIM_SPIRV_VAL").ok_or("ZLUDA_SIM_SPIRV_VAL is not set")?;
    let run = || {
        let mut child = Command::new(program)
            .arg("-")
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        child
            .stdin
            .take()
            .map_or(Ok(()), |mut input| input.write_all(module))?;
        child.wait_with_output()
    };
    let output = run().map_err(|error| format!("cannot run spirv-val: {error}"))?;
    let complaint = || format!("spirv-val: {}", String::from_utf8_lossy(&output.stderr));
    output.status.success().then_some(()).ok_or_else(complaint)
}

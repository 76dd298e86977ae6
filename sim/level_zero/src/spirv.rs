//! What a module needs of a GPU, and whether it is valid at all.

use libloading::Library;
use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

const HEADER_WORDS: usize = 5;
const OP_CAPABILITY: u32 = 17;
const OP_CONSTANT: u32 = 43;
const OP_FUNCTION: u32 = 54;
const OP_CONTROL_BARRIER: u32 = 224;
const OP_CONVERT_U_TO_PTR: u32 = 120;
const OP_GROUP_NON_UNIFORM_SHUFFLE: u32 = 345;
const OP_GROUP_NON_UNIFORM_BALLOT: u32 = 339;
const INLINE: u32 = 1;
const DO_NOT_INLINE: u32 = 2;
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

fn words(module: &[u8]) -> Vec<u32> {
    let words = module.as_chunks().0.iter();
    words.map(|&word| u32::from_le_bytes(word)).collect()
}

/// Where each instruction of a valid module starts.
fn instructions(words: &[u32]) -> impl Iterator<Item = usize> {
    let next = |&at: &usize| Some(at + (words.get(at)? >> 16) as usize);
    std::iter::successors(Some(HEADER_WORDS), next).filter(|&at| at < words.len())
}

/// Keeps the functions that ask to be inlined out of line. They hold atomic operations, which the runtime
/// would repeat for each lane at each call.
pub fn without_inlining(module: &[u8]) -> Vec<u8> {
    let (words, mut changed) = (words(module), module.to_vec());
    for at in instructions(&words) {
        if words[at] & 0xffff == OP_FUNCTION && words[at + 3] & INLINE != 0 {
            changed[4 * (at + 3)] ^= (INLINE | DO_NOT_INLINE) as u8;
        }
    }
    changed
}

impl Needs {
    /// The module is valid.
    pub fn of(module: &[u8]) -> Self {
        let (words, mut needs) = (words(module), Self::default());
        let mut subgroup_scopes = Vec::new();
        for at in instructions(&words) {
            match words[at] & 0xffff {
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
        }
        let name = b"intel_get_cycle_counter";
        needs.cycle_counter = module.windows(name.len()).any(|text| text == name);
        needs
    }
}

/// Validates with the library behind `spirv-val`. Running that command would give the program a child
/// process.
pub fn validate(module: &[u8]) -> Result<(), String> {
    const UNIVERSAL_1_6: u32 = 24;
    #[repr(C)]
    struct Diagnostic {
        position: [usize; 3],
        text: *const c_char,
    }
    type Create = unsafe extern "C" fn(u32) -> usize;
    type Validate = unsafe extern "C" fn(usize, *const u32, usize, &mut *const Diagnostic) -> i32;
    static TOOLS: LazyLock<Option<(usize, Validate)>> = LazyLock::new(|| {
        // SAFETY: the setting names SPIRV-Tools, whose functions have these types. It is never unloaded.
        unsafe {
            let library = Library::new(std::env::var_os("ZLUDA_SIM_SPIRV_TOOLS")?).ok()?;
            let library = Box::leak(Box::new(library));
            let context = library.get::<Create>(b"spvContextCreate").ok()?(UNIVERSAL_1_6);
            Some((context, *library.get(b"spvValidateBinary").ok()?))
        }
    });
    let (context, validate) = TOOLS.ok_or("ZLUDA_SIM_SPIRV_TOOLS does not name SPIRV-Tools")?;
    let words = words(module);
    let mut diagnostic = std::ptr::null();
    // SAFETY: it reads the words, and a diagnostic that it gives has a C string. A failure leaks that.
    unsafe {
        if validate(context, words.as_ptr(), words.len(), &mut diagnostic) == 0 {
            return Ok(());
        }
        let text = diagnostic.as_ref().map(|it| CStr::from_ptr(it.text));
        Err(format!(
            "spirv-val: {}",
            text.unwrap_or_default().to_string_lossy()
        ))
    }
}

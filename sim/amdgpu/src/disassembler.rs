use crate::{Family, Target};
use libloading::Library;
use parking_lot::Mutex;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

/// Names LLVM 22's shared library.
pub const LLVM_VARIABLE: &str = "ZLUDA_SIM_LLVM";

type Create = unsafe extern "C" fn(
    triple: *const c_char,
    cpu: *const c_char,
    features: *const c_char,
    info: *mut c_void,
    tag: c_int,
    operand_callback: *mut c_void,
    symbol_callback: *mut c_void,
) -> *mut c_void;
type Disassemble =
    unsafe extern "C" fn(*mut c_void, *const u8, u64, u64, *mut c_char, usize) -> usize;

struct Llvm {
    create: Create,
    disassemble: Disassemble,
    _library: Library,
}

static LLVM: LazyLock<Result<Llvm, String>> = LazyLock::new(|| {
    let path = std::env::var_os(LLVM_VARIABLE).unwrap_or_else(|| "libLLVM.so.22.1".into());
    // SAFETY: the library is LLVM, and these are the signatures of its C interface.
    let open = || unsafe {
        let library = Library::new(&path)?;
        for part in ["TargetInfo", "TargetMC", "Disassembler"] {
            let name = format!("LLVMInitializeAMDGPU{part}");
            library.get::<unsafe extern "C" fn()>(name.as_bytes())?();
        }
        Ok(Llvm {
            create: *library.get(b"LLVMCreateDisasmCPUFeatures")?,
            disassemble: *library.get(b"LLVMDisasmInstruction")?,
            _library: library,
        })
    };
    open().map_err(|error: libloading::Error| {
        format!("no disassembler ({error}); set {LLVM_VARIABLE} to LLVM 22's library")
    })
});

struct Context(*mut c_void);

// SAFETY: a disassembler context is not tied to a thread.
unsafe impl Send for Context {}

/// LLVM's disassembler for one target. It spares us three tables of encodings.
pub struct Disassembler {
    pub target: &'static Target,
    /// For waves of 32 and of 64 lanes, which name their lane masks differently. Made on first use.
    contexts: Mutex<[Context; 2]>,
}

impl Disassembler {
    pub fn new(target: &'static Target) -> Self {
        // A queue's thread must not do this later: the program may wait for it inside `dlopen`.
        LazyLock::force(&LLVM);
        Self {
            target,
            contexts: Mutex::new([Context(null_mut()), Context(null_mut())]),
        }
    }

    /// The text and size of the instruction that `bytes` start with, or `None` if they hold none.
    pub(crate) fn text(&self, bytes: &[u8], lanes: u32) -> Result<Option<(String, u32)>, String> {
        let llvm = LLVM.as_ref().map_err(String::clone)?;
        let context = &mut self.contexts.lock()[usize::from(lanes == 64)];
        if context.0.is_null() {
            *context = self.create(llvm, lanes)?;
        }
        let mut text = [0u8; 512];
        let (length, out) = (bytes.len() as u64, text.as_mut_ptr().cast());
        // SAFETY: the context is ours alone, and both buffers have the lengths given.
        let size =
            unsafe { (llvm.disassemble)(context.0, bytes.as_ptr(), length, 0, out, text.len()) };
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default();
        let text = with_whole_literal(text.to_string_lossy().trim(), &bytes[..size]);
        Ok((size != 0).then_some((text, size as u32)))
    }

    fn create(&self, llvm: &Llvm, lanes: u32) -> Result<Context, String> {
        let features = match (self.target.family, lanes) {
            (Family::Cdna3, _) => c"",
            (_, 32) => c"+real-true16,+wavefrontsize32",
            _ => c"+real-true16,+wavefrontsize64",
        };
        let cpu = CString::new(self.target.name).map_err(|error| error.to_string())?;
        let (triple, none) = (c"amdgcn-amd-amdhsa".as_ptr(), null_mut());
        // SAFETY: the strings are terminated, and the callbacks are optional.
        let context =
            unsafe { (llvm.create)(triple, cpu.as_ptr(), features.as_ptr(), none, 0, none, none) };
        match context.is_null() {
            true => Err(format!("LLVM cannot disassemble {}", self.target.name)),
            false => Ok(Context(context)),
        }
    }
}

/// LLVM shows only the low half of a literal that an instruction reads as halves. Mesa uses both.
fn with_whole_literal(text: &str, bytes: &[u8]) -> String {
    let reads_halves = text.starts_with("v_fma_mix") || text.contains(" op_sel:");
    match bytes.as_chunks().0 {
        &[_, _, literal] if reads_halves && !text.contains("_dpp") => {
            let whole = u32::from_le_bytes(literal);
            let words = text.split_inclusive([' ', ',', '|', '-']).map(|word| {
                let number = word.trim_end_matches([' ', ',', '|']);
                match number.starts_with("0x") {
                    true => format!("{whole:#x}{}", &word[number.len()..]),
                    false => word.to_owned(),
                }
            });
            words.collect()
        }
        _ => text.to_owned(),
    }
}

#[test]
fn both_halves_of_a_mixed_literal_are_shown() {
    let bytes = [0xcc20_6003_u32, 0x0bfe_04ff, 0x1ab0_20c8].map(u32::to_le_bytes);
    let text = with_whole_literal(
        "v_fma_mix_f32 v3, 0x20c8, v2, -0x20c8 op_sel:[0,0,1]",
        bytes.as_flattened(),
    );
    assert_eq!(
        text,
        "v_fma_mix_f32 v3, 0x1ab020c8, v2, -0x1ab020c8 op_sel:[0,0,1]"
    );
}

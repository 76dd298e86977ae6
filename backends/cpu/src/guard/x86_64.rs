#[cfg(unix)]
use libc::{REG_RDI, REG_RIP, REG_RSI, REG_RSP, ucontext_t};
use ptx_abi::cpu::Entry;
use std::arch::{asm, naked_asm};

/// Calls the entry and gives 0, or the code that [`escape`] is given with what this left in `stack`.
#[unsafe(naked)]
pub unsafe extern "sysv64" fn enter(entry: Entry, args: &[*const u8; 5], stack: *mut usize) -> u32 {
    naked_asm!(
        ".cfi_startproc",
        ".irp register, rbp, rbx, r12, r13, r14, r15, rax",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_rel_offset \\register, 0",
        ".endr",
        "mov [rdx], rsp",
        "mov rax, rdi",
        "mov rdi, [rsi]",
        "mov rdx, [rsi + 16]",
        "mov rcx, [rsi + 24]",
        "mov r8, [rsi + 32]",
        "mov rsi, [rsi + 8]",
        "call rax",
        "mov rdi, rsp",
        "xor esi, esi",
        "jmp {escape}",
        ".cfi_endproc",
        escape = sym escape,
    )
}

#[unsafe(naked)]
pub unsafe extern "sysv64" fn escape(stack: usize, code: u32) -> ! {
    naked_asm!(
        "lea rsp, [rdi + 8]",
        "mov eax, esi",
        ".irp register, r15, r14, r13, r12, rbx, rbp",
        "pop \\register",
        ".endr",
        "vzeroupper",
        "ret",
    )
}

#[cfg(unix)]
pub fn stack_pointer(context: &ucontext_t) -> u64 {
    context.uc_mcontext.gregs[REG_RSP as usize] as u64
}

/// Makes a signal handler return into [`escape`].
#[cfg(unix)]
pub fn resume_in_escape(context: &mut ucontext_t, stack: usize, code: u32) {
    let registers = &mut context.uc_mcontext.gregs;
    registers[REG_RIP as usize] = escape as *const () as i64;
    registers[REG_RSP as usize] = stack as i64;
    registers[REG_RDI as usize] = stack as i64;
    registers[REG_RSI as usize] = code.into();
}

/// # Safety
///
/// No float arithmetic of Rust's may run before [`reset_float_modes`].
pub unsafe fn flush_subnormals() {
    const FLUSHING: u32 = 0x9fc0;
    // SAFETY: the caller's promise.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &FLUSHING, options(nostack, readonly)) };
}

pub fn reset_float_modes() {
    const DEFAULT: u32 = 0x1f80;
    // SAFETY: these are the modes that Rust assumes.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &DEFAULT, options(nostack, readonly)) };
}

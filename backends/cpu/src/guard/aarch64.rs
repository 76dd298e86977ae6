use libc::ucontext_t;
use ptx_abi::cpu::Entry;
use std::arch::{asm, naked_asm};

/// Stores or loads the registers that a callee must keep.
macro_rules! kept_registers {
    ($op:literal) => {
        concat!(
            $op,
            " x29, x30, [sp]\n",
            $op,
            " x19, x20, [sp, 16]\n",
            $op,
            " x21, x22, [sp, 32]\n",
            $op,
            " x23, x24, [sp, 48]\n",
            $op,
            " x25, x26, [sp, 64]\n",
            $op,
            " x27, x28, [sp, 80]\n",
            $op,
            " d8, d9, [sp, 96]\n",
            $op,
            " d10, d11, [sp, 112]\n",
            $op,
            " d12, d13, [sp, 128]\n",
            $op,
            " d14, d15, [sp, 144]",
        )
    };
}

/// Calls the entry and gives 0, or the code that [`escape`] is given with what this left in `stack`.
#[unsafe(naked)]
pub unsafe extern "C" fn enter(entry: Entry, args: &[*const u8; 5], stack: *mut usize) -> u32 {
    naked_asm!(
        "sub sp, sp, 160",
        kept_registers!("stp"),
        "mov x29, sp",
        "str x29, [x2]",
        "mov x9, x0",
        "ldr x4, [x1, 32]",
        "ldp x2, x3, [x1, 16]",
        "ldp x0, x1, [x1]",
        "blr x9",
        "mov x0, sp",
        "mov w1, 0",
        "b {escape}",
        escape = sym escape,
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn escape(stack: usize, code: u32) -> ! {
    naked_asm!(
        "mov sp, x0",
        "mov w0, w1",
        kept_registers!("ldp"),
        "add sp, sp, 160",
        "ret"
    )
}

pub fn stack_pointer(context: &ucontext_t) -> u64 {
    context.uc_mcontext.sp
}

/// Makes a signal handler return into [`escape`].
pub fn resume_in_escape(context: &mut ucontext_t, stack: usize, code: u32) {
    let machine = &mut context.uc_mcontext;
    machine.pc = escape as *const () as u64;
    machine.sp = stack as u64;
    machine.regs[0] = stack as u64;
    machine.regs[1] = code.into();
}

/// # Safety
///
/// No float arithmetic of Rust's may run before [`reset_float_modes`].
pub unsafe fn flush_subnormals() {
    // SAFETY: the caller's promise.
    unsafe { asm!("msr fpcr, {}", in(reg) 1_u64 << 24, options(nostack, nomem)) };
}

pub fn reset_float_modes() {
    // SAFETY: these are the modes that Rust assumes.
    unsafe { asm!("msr fpcr, xzr", options(nostack, nomem)) };
}

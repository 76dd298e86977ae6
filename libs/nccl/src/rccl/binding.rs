//! RCCL calls its own exports by name, and the loader gives it ours, which have the same names.
//!
//! `RTLD_DEEPBIND` would also give it the C library's `free` in a program that has another `malloc`.

use library_runtime::rocm::home_of;
use object::read::{ReadCache, elf::ElfFile64};
use object::{NativeEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use std::ffi::c_void;
use std::fs::File;

/// Points the library's references to its own `nccl*` functions at those.
///
/// # Safety
/// The function is one of a library that stays loaded, and that no thread is running.
pub unsafe fn bind_to_itself(function: *const c_void) -> Option<()> {
    let (path, start) = home_of(function.addr())?;
    let contents = ReadCache::new(File::open(path).ok()?);
    let file = ElfFile64::<NativeEndian, _>::parse(&contents).ok()?;
    let symbols = file.dynamic_symbol_table()?;
    for (offset, relocation) in file.dynamic_relocations()? {
        let RelocationTarget::Symbol(index) = relocation.target() else {
            continue;
        };
        let symbol = symbols.symbol_by_index(index).ok()?;
        if symbol.is_definition() && symbol.name().ok()?.starts_with("nccl") {
            let (slot, own) = (start + offset as usize, start + symbol.address() as usize);
            // SAFETY: such a relocation is of one pointer, in a page of the library's data.
            unsafe {
                let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
                let access = libc::PROT_READ | libc::PROT_WRITE;
                (libc::mprotect((slot - slot % page) as _, page, access) == 0).then_some(())?;
                (slot as *mut usize).write(own.wrapping_add_signed(relocation.addend() as isize));
            }
        }
    }
    Some(())
}

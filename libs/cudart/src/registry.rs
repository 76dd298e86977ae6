//! The kernels and variables that nvcc's code registers when a program starts. That may be inside `DllMain`, so
//! nothing is loaded until it is used.

use crate::entry::call;
use crate::prelude::*;
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use std::ffi::{CStr, CString};
use std::sync::{Arc, LazyLock, OnceLock};

struct Image {
    /// The address of its wrapper, which is also its handle.
    wrapper: usize,
    library: Mutex<Option<CUlibrary>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Kernel,
    Variable,
    /// The host's variable is a pointer, which we fill in.
    Managed,
}

struct Symbol {
    image: Arc<Image>,
    name: CString,
    kind: Kind,
    kernel: OnceLock<CUkernel>,
}

#[derive(Default)]
struct Registry {
    images: FxHashMap<usize, Arc<Image>>,
    /// By the address of the host's stub or variable.
    symbols: FxHashMap<usize, Arc<Symbol>>,
    /// The managed variables whose pointers are still to be filled in.
    unbound: Vec<(usize, Arc<Symbol>)>,
}

static REGISTRY: LazyLock<RwLock<Registry>> = LazyLock::new(RwLock::default);

impl Image {
    fn library(&self) -> Result<CUlibrary> {
        let mut slot = self.library.lock();
        if let Some(library) = *slot {
            return Ok(library);
        }
        let (code, none) = (self.wrapper as _, null_mut());
        // SAFETY: the wrapper lasts until it is unregistered, and there are no options.
        let library = answer(|found| unsafe {
            started()?.cuLibraryLoadData(found, code, null_mut(), none, 0, null_mut(), none, 0)
        })?;
        Ok(*slot.insert(library))
    }
}

impl Symbol {
    fn at(host: *const c_void) -> Option<Arc<Self>> {
        REGISTRY.read().symbols.get(&host.addr()).cloned()
    }

    fn kernel(&self) -> Result<CUkernel> {
        if let Some(&kernel) = self.kernel.get() {
            return Ok(kernel);
        }
        let (library, name) = (self.image.library()?, self.name.as_ptr());
        // SAFETY: the name ends in a NUL.
        match answer(|found| unsafe { started()?.cuLibraryGetKernel(found, library, name) }) {
            Ok(kernel) => Ok(*self.kernel.get_or_init(|| kernel)),
            Err(CUerror::NOT_FOUND) => Err(code(cudaError::cudaErrorInvalidDeviceFunction)),
            Err(error) => Err(error),
        }
    }

    fn memory(&self) -> Result<(CUdeviceptr, usize)> {
        let (driver, library, name) = (started()?, self.image.library()?, self.name.as_ptr());
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the name ends in a NUL.
        unsafe {
            match self.kind {
                Kind::Kernel => Err(code(cudaError::cudaErrorInvalidSymbol)),
                Kind::Variable => {
                    driver.cuLibraryGetGlobal(&mut address, &mut bytes, library, name)
                }
                Kind::Managed => {
                    driver.cuLibraryGetManaged(&mut address, &mut bytes, library, name)
                }
            }
        }?;
        Ok((address, bytes))
    }
}

/// What a program means by a kernel: the address of its stub, or else a handle of the driver's.
pub fn kernel(host: *const c_void) -> Result<CUkernel> {
    match Symbol::at(host) {
        Some(symbol) => symbol.kernel(),
        None if host.is_null() => Err(code(cudaError::cudaErrorInvalidDeviceFunction)),
        None => Ok(CUkernel(host.cast_mut())),
    }
}

/// The same in the thread's context.
pub fn function(host: *const c_void) -> Result<CUfunction> {
    let kernel = kernel(host)?;
    // SAFETY: the driver checks the handle.
    match answer(|found| unsafe { ready()?.cuKernelGetFunction(found, kernel) }) {
        Err(CUerror::INVALID_HANDLE) => Ok(CUfunction(kernel.0)),
        other => other,
    }
}

/// The way back from [`function`], for a kernel that has a stub.
pub fn stub_of(function: CUfunction) -> Option<*mut c_void> {
    let is_loaded = |symbol: &Symbol| symbol.kernel.get().is_some();
    let registry = REGISTRY.read();
    let loaded = registry
        .symbols
        .iter()
        .filter(|(_, symbol)| is_loaded(symbol));
    let loaded = Vec::from_iter(loaded.map(|(&host, _)| host as *mut c_void));
    drop(registry);
    loaded
        .into_iter()
        .find(|&host| self::function(host) == Ok(function))
}

/// The address and size of a variable in the thread's context.
pub fn variable(host: *const c_void) -> Result<(CUdeviceptr, usize)> {
    ready()?;
    Symbol::at(host)
        .ok_or(code(cudaError::cudaErrorInvalidSymbol))?
        .memory()
}

unsafe fn register(handle: usize, host: usize, name: *const c_char, kind: Kind) {
    let mut registry = REGISTRY.write();
    if let Some(image) = registry
        .images
        .get(&handle)
        .cloned()
        .filter(|_| !name.is_null())
    {
        // SAFETY: the caller's promise.
        let (name, kernel) = (unsafe { CStr::from_ptr(name) }.into(), OnceLock::new());
        let symbol = Arc::new(Symbol {
            image,
            name,
            kind,
            kernel,
        });
        registry
            .unbound
            .extend((kind == Kind::Managed).then(|| (host, symbol.clone())));
        registry.symbols.insert(host, symbol);
    }
}

#[unsafe(no_mangle)]
pub extern "system" fn __cudaRegisterFatBinary(wrapper: usize) -> usize {
    let image = Image {
        wrapper,
        library: Mutex::default(),
    };
    REGISTRY.write().images.insert(wrapper, Arc::new(image));
    wrapper
}

/// Nothing waits for it.
#[unsafe(no_mangle)]
pub extern "system" fn __cudaRegisterFatBinaryEnd() {}

#[unsafe(no_mangle)]
pub extern "system" fn __cudaUnregisterFatBinary(handle: usize) {
    // At the process's end, a thread that is gone may hold a lock.
    let Some(mut registry) = REGISTRY.try_write_for(std::time::Duration::from_millis(100)) else {
        return;
    };
    registry
        .symbols
        .retain(|_, symbol| symbol.image.wrapper != handle);
    registry
        .unbound
        .retain(|(_, symbol)| symbol.image.wrapper != handle);
    let image = registry.images.remove(&handle);
    drop(registry);
    if let Some(library) = image.and_then(|image| *image.library.try_lock()?) {
        // SAFETY: the handle is ours. There is nobody to tell of a failure.
        let _ = started().and_then(|driver| unsafe { driver.cuLibraryUnload(library) });
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn __cudaRegisterFunction(
    handle: usize,
    stub: usize,
    _: usize,
    name: *const c_char,
) {
    // SAFETY: nvcc's code passes a string.
    unsafe { register(handle, stub, name, Kind::Kernel) }
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn __cudaRegisterVar(
    handle: usize,
    host: usize,
    _: usize,
    name: *const c_char,
) {
    // SAFETY: as above.
    unsafe { register(handle, host, name, Kind::Variable) }
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn __cudaRegisterManagedVar(
    handle: usize,
    host: usize,
    _: usize,
    name: *const c_char,
) {
    // SAFETY: as above.
    unsafe { register(handle, host, name, Kind::Managed) }
}

/// nvcc's code calls it before the host first touches a managed variable. It gives 1 for success.
///
/// For an image that was registered before the first call, NVIDIA's library passes a number of its own in place of our
/// handle. So this serves every image.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn __cudaInitModule() -> c_char {
    let bind = |(host, symbol): (usize, Arc<Symbol>)| {
        let (address, _) = ready().and_then(|_| symbol.memory())?;
        // SAFETY: this is the pointer that the program registered.
        unsafe { Out::new(host as *mut CUdeviceptr) }.set(address)?;
        // From now on, this is the address that the program takes of the variable.
        REGISTRY.write().symbols.insert(address as usize, symbol);
        Ok(())
    };
    // A second caller must wait until its variables are bound.
    static BINDING: Mutex<()> = Mutex::new(());
    let _lock = BINDING.lock();
    let unbound = std::mem::take(&mut REGISTRY.write().unbound);
    call(|| unbound.into_iter().map(bind).fold(Ok(()), Result::and))
        .is_ok()
        .into()
}

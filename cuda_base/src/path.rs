//! Where a function's implementation lives: `cuCtxGetDevice` is `context::get_device`.

/// A prefix of the C name, its module, and what starts the function's name there. The first match wins.
const PREFIXES: &[(&str, &str, &str)] = &[
    ("Array", "array", ""),
    ("Checkpoint", "checkpoint", ""),
    ("Coredump", "coredump", ""),
    ("Ctx", "context", ""),
    ("DestroyExternal", "external", "destroy"),
    ("DevicePrimaryCtx", "primary_context", ""),
    ("Device", "device", ""),
    ("Driver", "driver", ""),
    ("Event", "event", ""),
    ("ExternalMemory", "external", ""),
    ("Func", "function", ""),
    ("GL", "gl", ""),
    ("Graphics", "graphics", ""),
    ("GraphExec", "graph_exec", ""),
    ("Graph", "graph", ""),
    ("GreenCtx", "green_context", ""),
    ("ImportExternal", "external", "import"),
    ("Ipc", "ipc", ""),
    ("Kernel", "kernel", ""),
    ("Launch", "launch", ""),
    ("Library", "library", ""),
    ("Link", "link", ""),
    ("Logs", "logs", ""),
    ("Memcpy", "memory", "copy"),
    ("Memset", "memory", "set"),
    ("MemPool", "memory_pool", ""),
    ("Mem", "memory", ""),
    ("MipmappedArray", "mipmapped_array", ""),
    ("Module", "module", ""),
    ("Multicast", "multicast", ""),
    ("Occupancy", "occupancy", ""),
    ("Param", "param", ""),
    ("Pointer", "pointer", ""),
    ("Profiler", "profiler", ""),
    ("SignalExternal", "external", "signal"),
    ("Stream", "stream", ""),
    ("SurfObject", "surface_object", ""),
    ("SurfRef", "surface_reference", ""),
    ("TensorMap", "tensor_map", ""),
    ("TexObject", "texture_object", ""),
    ("TexRef", "texture_reference", ""),
    ("Thread", "thread", ""),
    ("UserObject", "user_object", ""),
    ("WaitExternal", "external", "wait"),
];

/// Words that the capitals alone would split wrongly.
const WORDS: &[&str] = &[
    "AtoA", "AtoD", "AtoH", "DtoA", "DtoD", "DtoH", "HtoA", "HtoD", "D2D8", "D2D16", "D2D32", "2D",
    "3D", "1D", "P2P", "PCI", "EGL", "GL", "GPU", "RDMA", "VDPAU", "SMem",
];

/// The name without `_ptds` or `_ptsz`, if it has one of them.
pub fn plain_form(export: &str) -> Option<&str> {
    export
        .strip_suffix("_ptds")
        .or(export.strip_suffix("_ptsz"))
}

/// The module and the function.
pub fn normalise(export: &str) -> (&'static str, String) {
    let name = plain_form(export).unwrap_or(export);
    let name = name.strip_prefix("cu").unwrap_or(name);
    let (name, version) = name.split_once('_').unwrap_or((name, ""));
    let (module, verb, rest) = PREFIXES
        .iter()
        .find_map(|&(prefix, module, verb)| Some((module, verb, name.strip_prefix(prefix)?)))
        .unwrap_or(("driver", "", name));

    let mut words = words(rest);
    if !verb.is_empty() {
        words.insert(0, verb);
    } else if words.is_empty() {
        words.push(module);
    } else if rest.starts_with(|first: char| first.is_ascii_digit()) {
        words.rotate_left(1);
    }
    words.extend(Some(version).filter(|version| !version.is_empty()));
    (module, words.join("_").to_lowercase())
}

fn words(mut name: &str) -> Vec<&str> {
    let known = |text: &str| {
        WORDS
            .iter()
            .find(|word| text.starts_with(**word))
            .map(|word| word.len())
    };
    let mut words = Vec::new();
    while !name.is_empty() {
        let starts_word =
            |&at: &usize| name.as_bytes()[at].is_ascii_uppercase() || known(&name[at..]).is_some();
        let length = known(name).or_else(|| (1..name.len()).find(starts_word));
        let (word, rest) = name.split_at(length.unwrap_or(name.len()));
        words.push(word);
        name = rest;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashMap;

    #[test]
    fn names_become_paths() {
        for (export, path) in [
            ("cuInit", "driver::init"),
            ("cuDriverGetVersion", "driver::get_version"),
            ("cuCtxGetDevice", "context::get_device"),
            ("cuDevicePrimaryCtxRetain", "primary_context::retain"),
            ("cuDeviceGetByPCIBusId", "device::get_by_pci_bus_id"),
            ("cuMemcpy", "memory::copy"),
            ("cuMemcpyHtoD_v2", "memory::copy_htod_v2"),
            ("cuMemcpy2DAsync_v2_ptsz", "memory::copy_2d_async_v2"),
            ("cuMemsetD2D16Async", "memory::set_d2d16_async"),
            ("cuArray3DCreate_v2", "array::create_3d_v2"),
            (
                "cuTexRefSetAddress2D_v3",
                "texture_reference::set_address_2d_v3",
            ),
            ("cuStreamWaitValue32", "stream::wait_value32"),
            ("cuLaunch", "launch::launch"),
        ] {
            let (module, function) = normalise(export);
            assert_eq!(format!("{module}::{function}"), path);
        }
    }

    #[test]
    fn only_per_thread_forms_share_a_path() {
        let mut seen = HashMap::new();
        for function in crate::functions() {
            let export = function.ident.to_string();
            if plain_form(&export).is_none() {
                assert_eq!(seen.insert(normalise(&export), export), None);
            }
        }
    }
}

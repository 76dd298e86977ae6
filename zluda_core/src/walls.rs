//! What only NVIDIA's driver can serve. Libraries hide such a refusal behind an error of their own, so we name the
//! library, and what the user can do.

use crate::diagnostics;
use cuda_private::TableId;
use ptx_image::advice::{self, Origin};
use std::path::{Path, PathBuf};

/// The private tables that a library can't do without.
const NEEDED_TABLES: &[(u128, &str)] = &[
    (0x6e163fbe_b958444d_835ce182_aff1991e, "cuFFT"),
    (0x7cb63f9b_9ca48e42_a484beb6_6e6aed7f, "CUPTI"),
    (0xd7bd8af8_e7acca4a_bdbcfb1f_1b3fcf33, "CUPTI"),
];
/// CUDA 13's runtime asks for it in every program, and goes on without.
const IDLE_TABLE: u128 = 0xf8cff951_21468b4e_b9e2fb46_9e7c0dd9;

/// Parts of the names of files that only pass a call on.
const GO_BETWEENS: [&str; 4] = ["libcuda.so", "nvcuda", "cudart", "libffi"];

/// The program or library whose call this thread is serving.
fn caller() -> Option<PathBuf> {
    let frames = sanitizer::return_addresses();
    let mut files = frames.into_iter().filter_map(ptx_service::file_at);
    let own = files.next()?;
    let passes_on = |file: &Path| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        GO_BETWEENS.iter().any(|part| name.contains(part))
    };
    files.find(|file| *file != own && !passes_on(file))
}

fn name(file: Option<&Path>) -> String {
    file.map_or("the program".into(), |file| format!("{file:?}"))
}

pub fn explain_refused_table(id: TableId) {
    let id = u128::from_be_bytes(id);
    if id == IDLE_TABLE {
        return;
    }
    let file = caller();
    let name = name(file.as_deref());
    let Some((_, library)) = NEEDED_TABLES.iter().find(|it| it.0 == id) else {
        // Most callers go on without it, so this stays off stderr.
        return diagnostics::note(format!(
            "{name} asked for the private table {id:032x} of NVIDIA's driver, which we lack"
        ));
    };
    let remedy = (file.as_deref().and_then(advice::package_remedy)).unwrap_or(
        "Link the shared library instead of the static one, and start the program with `zluda run`, \
         which puts ours in its place",
    );
    diagnostics::report(format_args!(
        "NVIDIA's {library} in {name} needs a private part of NVIDIA's driver, and will fail. {remedy}"
    ));
}

pub(crate) fn about_missing_ptx(image: &[u8]) -> String {
    let is_link_time_ir = ptx_image::is_only_link_time_ir(image);
    let about = |origin: Origin<'_>| advice::about_missing_ptx(origin, is_link_time_ir);
    match ptx_service::file_at(image.as_ptr().addr()) {
        Some(file) => about(Origin::File(&file)),
        None => about(caller().as_deref().map_or(Origin::Unknown, Origin::Caller)),
    }
}

pub(crate) fn about_link_time_ir() -> String {
    let file = caller();
    let remedy = (file.as_deref().and_then(advice::package_remedy))
        .unwrap_or("Build without -dlto, or link with nvJitLink under `zluda run`");
    let name = name(file.as_deref());
    format!(
        "{name} asks to link NVIDIA's link-time IR, which only NVIDIA's driver can read. {remedy}"
    )
}

//! Images made by NVIDIA's tools, and damaged ones.

use ptx_image::{
    Extent, ImageError, extent, machine_code_kernels, pack, programs_in_file, ptx_units,
};
use xtask_tools::{CUDA_12, CUDA_13, CommandExt, Toolset};

const SOURCE: &str = r#"
extern "C" __global__ void fill(int *out) {
    __shared__ int staged[8192];
    staged[threadIdx.x] = 7;
    __syncthreads();
    *out = staged[*out];
}
int main() { fill<<<1, 1>>>(0); }
"#;

fn nvcc(toolkit: &Toolset, options: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.cu"), SOURCE).unwrap();
    let mut nvcc = toolkit.command("nvcc").unwrap();
    nvcc.current_dir(&folder).args(options.split(' '));
    nvcc.args(["k.cu", "-o", "out"]).run().unwrap();
    std::fs::read(folder.path().join("out")).unwrap()
}

/// Measures as the driver does. Reading past the image panics.
fn measure(image: &[u8]) -> Result<Extent, ImageError> {
    let mut known = 0;
    loop {
        match extent(&image[..known])? {
            Extent::AtLeast(bytes) => known = bytes,
            answer => return Ok(answer),
        }
    }
}

fn assert_holds_kernel(image: &[u8]) {
    let units = ptx_units(image, 86).unwrap();
    assert_eq!(units.len(), 1);
    assert!(units[0].contains(".entry fill(") && units[0].trim_end().ends_with('}'));
    assert_eq!(measure(image), Ok(Extent::Exactly(image.len())));
}

/// A fatbin of PTX entries, each with its target, flags, payload and unpacked size.
fn fatbin(entries: &[(u32, u64, &[u8], u64)]) -> Vec<u8> {
    let mut body = Vec::new();
    for &(target, flags, payload, unpacked) in entries {
        let size = payload.len() as u64;
        let target = u64::from(target) << 32;
        let header = [0x40_0101_0001, size, size, target, 0, flags, 0, unpacked];
        body.extend(header.into_iter().flat_map(u64::to_le_bytes));
        body.extend(payload);
    }
    let header = [0x0010_0001_ba55_ed50, body.len() as u64].map(u64::to_le_bytes);
    [header.concat(), body].concat()
}

#[test]
fn reads_every_compression() {
    assert_holds_kernel(&nvcc(&CUDA_13, "-fatbin -arch=compute_80"));
    assert_holds_kernel(&nvcc(&CUDA_13, "-fatbin -arch=sm_80 --compress-mode=none"));
    assert_holds_kernel(&nvcc(&CUDA_12, "-fatbin -arch=sm_80"));
}

#[test]
fn machine_code_has_ptx_only_with_line_information() {
    assert_holds_kernel(&nvcc(&CUDA_13, "-cubin -arch=sm_80 -lineinfo"));
    let machine_code = "-fatbin -gencode=arch=compute_80,code=sm_80";
    assert_holds_kernel(&nvcc(&CUDA_13, &format!("{machine_code} -lineinfo")));
    let bare = nvcc(&CUDA_13, machine_code);
    assert_eq!(ptx_units(&bare, 86), Err(ImageError::NoPtx));
    assert_eq!(machine_code_kernels(&bare).unwrap(), ["fill"]);
}

#[test]
fn finds_the_ptx_in_an_executable() {
    let executable = nvcc(&CUDA_13, "-arch=sm_80 -rdc=true");
    let images = programs_in_file(&executable).concat();
    let with_ptx: Vec<_> = images.iter().filter(|i| ptx_units(i, 86).is_ok()).collect();
    assert_eq!(with_ptx.len(), 1);
    assert_holds_kernel(with_ptx[0]);
    assert!(programs_in_file(b"\x7fELF\0 and no CUDA code").is_empty());
}

#[test]
fn picks_the_nearest_target_below_else_above() {
    let image = fatbin(&[
        (120, 0, b"120", 0),
        (75, 0, b"75", 0),
        (90, 0x10_0000, b"90a", 0),
        (90, 0, b"90", 0),
        (80, 0, b"80\0\0", 0),
    ]);
    for (capability, expected) in [(86, "80"), (80, "80"), (90, "90"), (52, "75"), (121, "120")] {
        assert_eq!(ptx_units(&image, capability).unwrap(), [expected]);
    }
}

#[test]
fn refuses_false_sizes_and_bombs() {
    let packed = lz4_flex::block::compress(&[b' '; 1000]);
    let stating = |size| ptx_units(&fatbin(&[(80, 0x2000, &packed, size)]), 86);
    assert_eq!(stating(1000).unwrap()[0].len(), 1000);
    for size in [0, 999, 1001, 400 << 20] {
        assert!(matches!(stating(size), Err(ImageError::Invalid(_))));
    }
    assert!(matches!(
        stating(u64::MAX),
        Err(ImageError::TooLarge { .. })
    ));

    // A zstd frame of 12 GiB: each block repeats one byte 128 Ki times.
    let bomb = [
        &b"\x28\xb5\x2f\xfd\x00\x38"[..],
        &b"\x02\x00\x10 ".repeat(100_000),
    ]
    .concat();
    let stating = |size| ptx_units(&fatbin(&[(80, 0x8000, &bomb, size)]), 86);
    assert!(matches!(stating(1000), Err(ImageError::Invalid(_))));
    assert!(matches!(
        stating(12 << 30),
        Err(ImageError::TooLarge { .. })
    ));

    let mut huge = fatbin(&[]);
    huge[8..].fill(0xff);
    assert!(matches!(measure(&huge), Err(ImageError::TooLarge { .. })));
}

#[test]
fn refuses_every_truncation() {
    for image in [fatbin(&[(80, 0, b"text", 0)]), pack(&["one", "two"])] {
        for length in 4..image.len() {
            let cut = programs_in_file(&image[..length])[0][0];
            assert!(matches!(ptx_units(cut, 86), Err(ImageError::Invalid(_))));
        }
    }
}

#[test]
fn linked_units_come_back() {
    let image = pack(&["one", "", "three"]);
    assert_eq!(ptx_units(&image, 86).unwrap(), ["one", "", "three"]);
    assert_eq!(measure(&image), Ok(Extent::Exactly(image.len())));
}

#[test]
fn text_is_read_no_further_than_its_nul() {
    for text in [&b"\0"[..], b"P\0", b"\x7fP\0", b".version 8.0\0"] {
        assert_eq!(measure(text), Ok(Extent::UntilNul));
    }
    assert_eq!(ptx_units(b"// \xe9\0rest", 86).unwrap(), ["// \u{fffd}"]);
}

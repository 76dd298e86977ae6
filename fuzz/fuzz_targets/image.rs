#![no_main]

use ptx_image::Extent;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let mut known = 0;
    while let Some(Ok(Extent::AtLeast(bytes))) = file.get(..known).map(ptx_image::extent) {
        assert!(bytes > known, "measuring must make progress");
        known = bytes;
    }
    for image in ptx_image::programs_in_file(file)
        .concat()
        .into_iter()
        .chain([file])
    {
        let _ = ptx_image::machine_code_kernels(image);
        if let Ok(units) = ptx_image::ptx_units(image, 86) {
            assert_eq!(
                ptx_image::ptx_units(&ptx_image::pack(&units), 86),
                Ok(units)
            );
        }
    }
});

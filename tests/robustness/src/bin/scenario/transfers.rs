//! Copies and fills that take more than one call of HIP.

use cuda_types::*;
use robustness::{get, must, new_context};

fn read(address: CUdeviceptr, words: usize) -> Vec<u32> {
    let mut values = vec![0_u32; words];
    must!(cuMemcpyDtoH_v2(
        values.as_mut_ptr().cast(),
        address,
        4 * words
    ));
    values
}

/// The address at which two mappings meet.
fn seam() -> CUdeviceptr {
    let location = CUmemLocation {
        type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
        id: 0,
    };
    let kind = CUmemAllocationProp {
        type_: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        location,
        ..Default::default()
    };
    let bytes: usize = get!(cuMemGetAllocationGranularity(
        &kind,
        CUmemAllocationGranularity_flags(0)
    ));
    let start: CUdeviceptr = get!(cuMemAddressReserve(2 * bytes, 1 << 30, 0, 0));
    assert_eq!(start % (1 << 30), 0);
    let seam = start + bytes as u64;
    for address in [start, seam] {
        must!(cuMemMap(
            address,
            bytes,
            0,
            get!(cuMemCreate(bytes, &kind, 0)),
            0
        ));
    }
    let access = CUmemAccessDesc {
        location,
        flags: CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    };
    must!(cuMemSetAccess(start, 2 * bytes, &access, 1));
    seam
}

pub fn run() {
    const PITCH: usize = 16;
    const ROWS: usize = 7;
    new_context();
    for start in [get!(cuMemAlloc_v2(4 * PITCH * ROWS)), seam() - 200] {
        let counted: Vec<u32> = (0..(PITCH * ROWS) as u32).collect();
        must!(cuMemcpyHtoD_v2(
            start,
            counted.as_ptr().cast(),
            4 * counted.len()
        ));
        must!(cuMemsetD2D32_v2(start, 4 * PITCH, 0x0102_0304, 5, ROWS));
        let expected = counted.iter().map(|&index| {
            if index as usize % PITCH < 5 {
                0x0102_0304
            } else {
                index
            }
        });
        assert_eq!(read(start, counted.len()), expected.collect::<Vec<_>>());
        must!(cuMemsetD32_v2(start, 9, counted.len()));
        assert_eq!(read(start, counted.len()), vec![9; counted.len()]);
    }

    // More small sources than the back end can set aside at once.
    const PIECE: usize = 10_000;
    let (start, stream): (CUdeviceptr, _) =
        (get!(cuMemAlloc_v2(4 * PIECE * 40)), get!(cuStreamCreate(0)));
    for piece in 0..40 {
        let source = vec![piece as u32; PIECE];
        must!(cuMemcpyHtoDAsync_v2(
            start + (4 * PIECE * piece) as u64,
            source.as_ptr().cast(),
            4 * PIECE,
            stream
        ));
    }
    assert!(
        read(start, PIECE * 40)
            .iter()
            .enumerate()
            .all(|(index, &value)| value as usize == index / PIECE)
    );
}

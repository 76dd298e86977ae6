use crate::rig::{self, DEVICE};
use backend_api::{Error, Fill, MemoryKind, Place, Side, Transfer};

#[test]
fn a_large_box_is_copied_and_filled_without_its_gaps() {
    let ([width, rows, slices], pitch) = ([1002, 70, 9], 1030);
    let source: Vec<_> = (0..width * rows * slices)
        .map(|at| (at % 251) as u8)
        .collect();
    let (target, queue) = (
        rig::memory(&vec![0; (pitch * rows * slices) as usize]),
        rig::queue(),
    );
    let side = |place, address, row_pitch| Side {
        place,
        address,
        row_pitch,
        slice_pitch: row_pitch * rows,
    };
    let (from, to) = (
        side(Place::Pageable, source.as_ptr() as u64, width),
        side(Place::Device, target.address(), pitch),
    );
    queue
        .fill(&Fill {
            address: to.address,
            element_bytes: 2,
            value: 0x0707,
            width: 510,
            rows: rows * slices,
            row_pitch: pitch,
        })
        .unwrap();
    queue
        .transfer(&Transfer {
            from,
            to,
            extent: [width, rows, slices],
        })
        .unwrap();
    queue.synchronize().unwrap();
    let expected: Vec<_> = source
        .chunks(width as usize)
        .flat_map(|row| [row, &[7; 18], &[0; 10]].concat())
        .collect();
    assert!(rig::contents(&*target) == expected);
}

#[test]
fn exported_memory_keeps_its_contents_and_is_shared() {
    let memory = rig::memory(&[5; 3 << 20]);
    let handle = memory.export().unwrap();
    let imported = DEVICE.import(&handle).unwrap();
    imported.write(4, &[1, 0, 0, 0]).unwrap();
    assert_eq!((imported.poll(0), memory.poll(4)), (Ok(0x0505_0505), Ok(1)));
    drop((memory, imported));
    assert_eq!(DEVICE.import(&handle).err(), Some(Error::InvalidValue));
}

#[test]
fn more_than_the_machine_has_is_refused() {
    for bytes in [DEVICE.info().total_memory + 1, u64::MAX] {
        assert_eq!(
            DEVICE.allocate(MemoryKind::Device, bytes).err(),
            Some(Error::OutOfMemory)
        );
    }
}

#[test]
fn large_allocations_start_on_a_page() {
    for _ in 0..20 {
        let memory = DEVICE.allocate(MemoryKind::Device, 2_400_256).unwrap();
        assert_eq!(memory.address() % 4096, 0);
    }
}

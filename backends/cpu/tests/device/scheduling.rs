use crate::rig::{self, DEVICE};
use backend_api::Fill;
use ptx_ir::{Access, Builder, Combine, Expr, Op, Order, Scope, Space, Type};

fn relaxed() -> Access {
    Access::ordered(Space::Global, Type::I32, Order::Relaxed, Scope::Device)
}

fn wait_until<'a>(b: &'a Builder, address: Expr<'a>, wanted: Expr<'a>) {
    b.repeat(|| {
        b.effect(Op::Yield, &[]);
        b.op(Op::Load(relaxed()), Type::I32, &[address])
            .below(wanted)
    });
}

fn increment<'a>(b: &'a Builder, address: Expr<'a>) {
    b.op(
        Op::Atomic(Combine::Add, relaxed()),
        Type::I32,
        &[address, b.i32(1)],
    );
}

fn counts_to(blocks: u32, body: impl for<'a> FnOnce(&'a Builder, Expr<'a>)) {
    let (mut kernel, counter) = (rig::kernel(None, body), rig::memory(&[0; 4]));
    kernel.info.may_wait = true;
    rig::run(
        &*rig::load(&kernel),
        [blocks, 1, 1],
        [1, 1, 1],
        counter.address(),
    )
    .unwrap();
    assert_eq!(counter.poll(0), Ok(blocks));
}

#[test]
fn a_block_may_wait_for_the_one_before() {
    counts_to(300, |b, counter| {
        wait_until(b, counter, b.op(Op::BlockId(0), Type::I32, &[]));
        increment(b, counter);
    });
}

/// Such a store is the block's last, and lies over what the kernel reads in a loop.
#[test]
fn a_block_may_wait_for_a_plain_store() {
    counts_to(9, |b, counter| {
        let id = b.op(Op::BlockId(0), Type::I32, &[]);
        wait_until(b, counter, id);
        b.store(Space::Global, counter, id + 1);
    });
}

#[test]
fn blocks_may_wait_for_more_blocks_than_there_are_cores() {
    let blocks = DEVICE.info().multiprocessors + 9;
    counts_to(blocks, |b, counter| {
        increment(b, counter);
        wait_until(b, counter, b.i32(blocks));
    });
}

#[test]
fn every_block_of_a_grid_runs_once() {
    let grid = [37, 11, 5];
    let kernel = rig::kernel(None, |b, counters| {
        let id = |axis| b.op(Op::BlockId(axis), Type::I32, &[]);
        increment(
            b,
            counters + ((id(2) * grid[1] + id(1)) * grid[0] + id(0)).to(Type::I64) * 4,
        );
    });
    let blocks = grid.iter().product::<u32>() as usize;
    let counters = rig::memory(&vec![0; 4 * blocks]);
    rig::run(&*rig::load(&kernel), grid, [5, 3, 2], counters.address()).unwrap();
    assert_eq!(rig::contents(&*counters), [30, 0, 0, 0].repeat(blocks));
}

#[test]
fn a_queue_that_is_held_up_holds_up_only_those_that_wait_for_it() {
    let (first, second, third, word) = (
        rig::queue(),
        rig::queue(),
        rig::queue(),
        rig::memory(&[0; 4]),
    );
    let (event, address) = (DEVICE.create_event(false).unwrap(), word.address());
    let mut waits = rig::kernel(None, |b, word| wait_until(b, word, b.i32(9)));
    waits.info.may_wait = true;
    let waits = rig::load(&waits);
    rig::launch(&*first, &*waits, [1; 3], [1; 3], address);
    first.record(&*event).unwrap();
    second.wait(&*event).unwrap();
    assert_eq!(
        (event.is_complete(), second.is_idle()),
        (Ok(false), Ok(false))
    );
    assert_eq!(second.synchronize_unless(&|| true), Ok(false));

    third
        .fill(&Fill {
            address,
            element_bytes: 4,
            value: 9,
            width: 1,
            rows: 1,
            row_pitch: 4,
        })
        .unwrap();
    second.synchronize().unwrap();
    assert_eq!(
        (event.is_complete(), second.is_idle()),
        (Ok(true), Ok(true))
    );
}

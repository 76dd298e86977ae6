//! Products and solutions for cublasXt, whose matrices may be in the host's memory and larger than a device's.
//!
//! Each device takes some columns of tiles of the result, and holds three tiles at a time.

use crate::arguments::Pointer;
use crate::error::require;
use crate::routines::transfer::copy_rows;
use crate::{Error, Result};
use cuda_types::{CUcontext, CUstream};
use library_kernels::basic::Elementwise;
use library_kernels::matrix::Matrix;
use library_kernels::parts;
use library_kernels::scalar::Scalar;
use library_operations::{Device, Queue, Workspace};

pub struct Tiling {
    pub contexts: Vec<CUcontext>,
    pub tile: i64,
}

/// A view in the program's memory, and the same in a device's.
#[derive(Clone, Copy)]
struct Tile {
    home: Matrix,
    staged: Matrix,
}

/// One device's share of a call.
struct Worker<'a> {
    queue: &'a Queue,
    tile: i64,
    /// Where the tile of each operand is staged.
    rooms: [u64; 3],
}

fn is_lower(matrix: &Matrix) -> bool {
    matrix.diagonals[0] == 0
}

fn is_triangular(matrix: &Matrix) -> bool {
    matrix.diagonals.contains(&0)
}

/// The axis along which neighbours are adjacent in memory.
fn contiguous_axis(matrix: &Matrix) -> usize {
    usize::from(matrix.steps[0] != 1 || matrix.curves[0] != 0)
}

impl Tiling {
    /// If A or B is triangular, the other may share its memory with C.
    pub fn multiply(&self, [alpha, beta]: [Scalar; 2], [a, b, c]: [Matrix; 3]) -> Result {
        let operands = if is_triangular(&b) {
            [b, a, c].map(Matrix::transposed)
        } else {
            [a, b, c]
        };
        let [a, b, c] = operands;
        let depth = if alpha.is(0.0) { 0 } else { a.size[1] };
        let (steps, one) = (parts(depth, self.tile), Scalar::constant(1.0, c.element));
        // No tile is overwritten while another still needs it.
        self.each_tile(operands, is_lower(&a), |worker, [row, column]| {
            let Some(sum) = worker.tile(&c, [row, column], 2) else {
                return Ok(());
            };
            if !beta.is(0.0) || !sum.home.is_dense() {
                worker.fetch(sum)?;
            }
            worker.scale(beta, sum)?;
            for step in 0..steps {
                worker.add([alpha, one], [a, b], [row, step, column], sum)?;
            }
            worker.put_back(sum)
        })
    }

    /// Overwrites B with the solution X of A X = alpha B.
    pub fn solve(&self, alpha: Scalar, a: Matrix, b: Matrix) -> Result {
        let steps = parts(a.size[0], self.tile);
        let scalars = [-1.0, 1.0].map(|value| Scalar::constant(value, b.element));
        self.each_tile([a, b, b], !is_lower(&a), |worker, [row, column]| {
            let (diagonal, rest) = (
                worker.tile(&a, [row; 2], 0),
                worker.tile(&b, [row, column], 2),
            );
            let (diagonal, rest) = diagonal.zip(rest).ok_or(Error::Panic)?;
            worker.fetch(rest)?;
            worker.scale(alpha, rest)?;
            if !alpha.is(0.0) {
                for step in (0..steps).filter(|&step| step != row) {
                    worker.add(scalars, [a, b], [row, step, column], rest)?;
                }
                worker.fetch(diagonal)?;
                worker.queue.solve(diagonal.staged, rest.staged, 1)?;
            }
            worker.put_back(rest)
        })
    }

    /// Goes through the tiles of the last operand, and waits for the work.
    fn each_tile(
        &self,
        operands: [Matrix; 3],
        upwards: bool,
        work: impl Fn(&Worker<'_>, [i64; 2]) -> Result + Sync,
    ) -> Result {
        let (tile, result) = (self.tile, operands[2]);
        require(result.address != 0, "a pointer to a matrix is null")?;
        let [rows, columns] = result.size.map(|size| parts(size, tile));
        let share = |first: i64, context: CUcontext| {
            let (_, device) = Device::current(Some(context))?;
            let queue = Queue::new(device, CUstream::default(), Workspace::default());
            let [a, b, c] = operands.map(|matrix| {
                let [rows, columns] = matrix.size.map(|size| size.min(tile));
                queue.scratch((rows * columns).saturating_mul(matrix.element.bytes()) as usize)
            });
            let rooms = [a?, b?, c?];
            let worker = Worker {
                queue: &queue,
                tile,
                rooms: rooms.each_ref().map(|room| room.address),
            };
            let done = (first..columns)
                .step_by(self.contexts.len())
                .try_for_each(|column| {
                    let nth = |row| if upwards { rows - 1 - row } else { row };
                    (0..rows).try_for_each(|row| work(&worker, [nth(row), column]))
                });
            // SAFETY: the null stream is always there.
            unsafe { queue.device.driver.cuStreamSynchronize(queue.stream) }?;
            done
        };
        // New threads leave the program's own context current.
        std::thread::scope(|scope| {
            let start = |(first, &context)| scope.spawn(move || share(first, context));
            let threads: Vec<_> = (0..columns).zip(&self.contexts).map(start).collect();
            (threads.into_iter()).try_for_each(|thread| thread.join().unwrap_or(Err(Error::Panic)))
        })
    }
}

impl Worker<'_> {
    /// `None` if it lies outside the matrix's triangle.
    fn tile(&self, matrix: &Matrix, place: [i64; 2], room: usize) -> Option<Tile> {
        let first = place.map(|index| index * self.tile);
        let size = [0, 1].map(|axis| (matrix.size[axis] - first[axis]).min(self.tile));
        let side = (place[0] - place[1]).signum();
        let plain = Matrix {
            mirrored: 0,
            hermitian: false,
            ..*matrix
        };
        let home = match side {
            0 => matrix.block(first, size),
            _ if side == matrix.mirrored => {
                (plain.transposed().conjugated_if(matrix.hermitian)).block(first, size)
            }
            _ => plain.block(first, size),
        };
        let is_outside = home.diagonals[0] >= size[0] || home.diagonals[1] <= -size[1];
        let steps = [[1, size[0]], [size[1], 1]][contiguous_axis(&home)];
        let staged = Matrix {
            address: self.rooms[room],
            offset: 0,
            steps,
            curves: [0; 2],
            ..home
        };
        (!is_outside).then_some(Tile { home, staged })
    }

    fn fetch(&self, tile: Tile) -> Result {
        require(tile.home.address != 0, "a pointer to a matrix is null")?;
        self.copy(tile.home, tile.staged, contiguous_axis(&tile.home))
    }

    fn put_back(&self, tile: Tile) -> Result {
        self.copy(tile.staged, tile.home, contiguous_axis(&tile.home))
    }

    fn copy(&self, from: Matrix, to: Matrix, axis: usize) -> Result {
        let [from, to] = [from, to].map(|view| if axis == 0 { view } else { view.transposed() });
        let ([length, lines], bytes) = (from.size, from.element.bytes());
        // The lines of a packed triangle are not evenly spaced.
        let at_once = if from.curves == [0; 2] { lines } else { 1 };
        (0..lines).step_by(at_once as usize).try_for_each(|line| {
            let ends = [from, to].map(|view| {
                let view = view.block([0, line], [length, at_once]);
                let start = Pointer {
                    address: view.address,
                    element: view.element,
                    indirect: false,
                };
                (
                    start.add(view.offset).address,
                    view.steps[1].max(length) * bytes,
                )
            });
            copy_rows(ends, length * bytes, at_once, self.queue.stream)
        })
    }

    fn scale(&self, factor: Scalar, tile: Tile) -> Result {
        if factor.is(1.0) {
            return Ok(());
        }
        (self.queue).each_element(Elementwise::Sum, &[factor], [tile.staged; 3], 1)
    }

    /// Adds one product of tiles to a sum.
    fn add(
        &self,
        scalars: [Scalar; 2],
        [a, b]: [Matrix; 2],
        [row, step, column]: [i64; 3],
        sum: Tile,
    ) -> Result {
        let Some((a, b)) = self
            .tile(&a, [row, step], 0)
            .zip(self.tile(&b, [step, column], 1))
        else {
            return Ok(());
        };
        self.fetch(a)?;
        self.fetch(b)?;
        (self.queue).multiply(scalars, [a.staged, b.staged, sum.staged], 1)
    }
}

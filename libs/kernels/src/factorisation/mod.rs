//! LU and QR factorisations of a batch of matrices, and the small steps that solvers need beside them.

mod lu;
mod qr;
mod team;

use crate::builder::{Builder, Kind, Value};
use crate::element::{Element, Real};
use crate::matrix::{Matrix, Pointer};
use crate::view::{Form, Layout, View};
use crate::{Kernel, Launch, grid_for, parts};
use std::ffi::CStr;
use std::mem::offset_of;
use std::ops::Range;
use team::Team;

/// What is done to the rows of a matrix, by the pivots of an LU factorisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i64)]
pub enum Swaps {
    Forward,
    Backward,
    /// The matrix is first set to the identity.
    OfIdentity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    Lu,
    Qr,
    Swap,
    FindZero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Factorisation {
    step: Step,
    team: Team,
    element: Element,
}

#[repr(C)]
pub struct Arguments {
    matrix: Matrix,
    /// What QR reflects along with the matrix.
    sides: Matrix,
    /// Where QR leaves each reflection's scale, or null.
    scales: Matrix,
    /// The address of a list of 1-based rows for each matrix, or 0.
    pivots: u64,
    /// The address of a status for each matrix, or 0. It becomes 0, or the 1-based place of a zero pivot.
    statuses: u64,
    columns: [i64; 2],
    swaps: Swaps,
    /// How many pieces of work there are. Each takes a team.
    items: i64,
}

/// All matrices here have contiguous columns.
fn launch(step: Step, team: Team, matrix: Matrix, items: i64) -> Launch<Factorisation> {
    let element = matrix.element;
    let null = Pointer {
        address: 0,
        element,
        indirect: false,
    };
    let nothing = Matrix::new(null, [0; 2], [1, 0]);
    Launch {
        kernel: Factorisation {
            step,
            team,
            element,
        },
        grid: grid_for([parts(items, team.per_block()), 1, 1]),
        arguments: Arguments {
            matrix,
            sides: nothing,
            scales: nothing,
            pivots: 0,
            statuses: 0,
            columns: [0; 2],
            swaps: Swaps::Forward,
            items,
        },
    }
}

/// Eliminates below the diagonal in these columns of a square matrix. It swaps whole rows, but updates no
/// other column.
pub fn lu(
    matrix: Matrix,
    columns: Range<i64>,
    [pivots, statuses]: [u64; 2],
    batches: i64,
) -> Launch<Factorisation> {
    let mut launch = launch(Step::Lu, Team::of(matrix.size), matrix, batches);
    let arguments = &mut launch.arguments;
    arguments.columns = [columns.start, columns.end];
    (arguments.pivots, arguments.statuses) = (pivots, statuses);
    launch
}

/// Householder's QR, stored as in LAPACK. The `sides` are multiplied by the adjoint of Q.
pub fn qr(
    matrix: Matrix,
    scales: Option<Matrix>,
    sides: Option<Matrix>,
    batches: i64,
) -> Launch<Factorisation> {
    let [rows, columns] = matrix.size;
    let team = Team::of([rows, columns + sides.map_or(0, |sides| sides.size[1])]);
    let mut launch = launch(Step::Qr, team, matrix, batches);
    let arguments = &mut launch.arguments;
    arguments.scales = scales.unwrap_or(arguments.scales);
    arguments.sides = sides.unwrap_or(arguments.sides);
    launch
}

pub fn swap_rows(matrix: Matrix, pivots: u64, swaps: Swaps, batches: i64) -> Launch<Factorisation> {
    let mut launch = launch(Step::Swap, Team::Thread, matrix, matrix.size[1] * batches);
    (launch.arguments.pivots, launch.arguments.swaps) = (pivots, swaps);
    launch
}

/// Sets each status by the first zero on the matrix's diagonal.
pub fn find_zero(matrix: Matrix, statuses: u64, batches: i64) -> Launch<Factorisation> {
    let mut launch = launch(Step::FindZero, Team::Thread, matrix, batches);
    launch.arguments.statuses = statuses;
    launch
}

impl Kernel for Factorisation {
    type Arguments = Arguments;

    fn name(&self) -> &'static CStr {
        match self.step {
            Step::Lu => c"lu",
            Step::Qr => c"qr",
            Step::Swap => c"swap_rows",
            Step::FindZero => c"find_zero",
        }
    }

    fn block(&self) -> [u32; 2] {
        self.team.block()
    }

    fn write(&self, code: &Builder) {
        let frame = Frame {
            code,
            element: self.element,
        };
        let (member, items) = (
            self.team.member(code),
            frame.argument(offset_of!(Arguments, items)),
        );
        member.each_item(items, |item| match self.step {
            Step::Lu => lu::eliminate(frame, member, item),
            Step::Qr => qr::reflect(frame, member, item),
            Step::Swap => lu::swap_rows(frame, item),
            Step::FindZero => lu::find_zero(frame, item),
        });
    }
}

/// What these kernels read of their arguments.
#[derive(Clone, Copy)]
struct Frame<'c> {
    code: &'c Builder,
    element: Element,
}

impl<'c> Frame<'c> {
    fn argument(self, offset: usize) -> Value<'c> {
        self.code.argument(Kind::S64, offset)
    }

    fn view(self, offset: usize, batch: Value<'c>) -> View<'c> {
        let form = Form {
            element: self.element,
            layout: Layout::Columns,
        };
        View::new(offset, form, Kind::of(self.element.real), batch)
    }

    fn matrix(self, batch: Value<'c>) -> View<'c> {
        self.view(offset_of!(Arguments, matrix), batch)
    }

    fn integers(self, offset: usize) -> Integers<'c> {
        Integers(self.argument(offset))
    }
}

/// An array of 32-bit integers that the program may leave out.
#[derive(Clone, Copy)]
struct Integers<'c>(Value<'c>);

impl<'c> Integers<'c> {
    fn is_given(self) -> Value<'c> {
        !self.0.equals(0)
    }

    fn get(self, at: Value<'c>) -> Value<'c> {
        (self.0.global() + at * 4).load(Real::I32).to(Kind::S64)
    }

    fn set_if_given(self, at: Value<'c>, value: Value<'c>) {
        let store = || (self.0.global() + at * 4).store(Real::I32, value);
        self.0.code.when(self.is_given(), store);
    }
}

//! Substitution in a small triangle, with a thread for each right-hand side.

use super::frame::Frame;

pub const SOLVED_AT_ONCE: i64 = 16;

pub fn write(frame: Frame<'_>) {
    let code = frame.code;
    frame.each_block(|[a, b, _], [block, _]| {
        let (column, order) = (block * frame.threads() + frame.thread(0), a.size[0]);
        let is_upper = a.diagonals()[0].below(0);
        let nth = |step| is_upper.select(order - 1 - step, step);
        code.when(column.below(b.size[1]), || {
            code.count(code.index(0), order, 1, |step| {
                let row = nth(step);
                let rest = b.get(row, column).variable();
                code.count(code.index(0), step, 1, |earlier| {
                    let known = nth(earlier);
                    code.when(a.has(row, known), || {
                        rest.set(rest - a.get(row, known) * b.get(known, column))
                    });
                });
                b.set(row, column, rest / a.get(row, row));
            });
        });
    });
}

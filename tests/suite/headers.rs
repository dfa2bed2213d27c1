//! The host evaluates a header's operands in Rust's order.

use crate::support::*;

fn take(at: &mut usize, count: usize) -> usize {
    *at += count;
    *at
}

struct Cursor {
    pos: usize,
}

impl Cursor {
    fn advance(&mut self, count: usize) -> usize {
        take(&mut self.pos, count)
    }
}

#[twin]
#[gpu_use]
fn moving_bounds(cursor: &mut Cursor, rows: &[[usize; 8]]) -> [Vec<usize>; 3] {
    let (mut a, mut b, mut c, mut at) = (vec![0; 8], vec![0; 8], vec![0; 8], 1);
    #[gpu]
    for i in at..take(&mut at, 2) {
        a[i] = i;
    }
    #[gpu]
    for i in cursor.pos..cursor.advance(3) {
        b[i] = i;
    }
    #[gpu]
    for (i, v) in rows[at][at..][..take(&mut at, 1)].iter().enumerate() {
        c[i] = *v;
    }
    [a, b, c]
}

#[test]
fn a_header_s_operands_are_evaluated_in_order() {
    let rows: [[usize; 8]; 5] = std::array::from_fn(|r| std::array::from_fn(|c| r * 8 + c));
    assert_twins!(moving_bounds(&mut Cursor { pos: 2 }, &rows));
}

#[twin]
#[gpu_use]
fn moving_starts(mut at: usize) -> (usize, usize) {
    #[gpu]
    let first = (0..at).fold(take(&mut at, 4), |sum, i| sum + i);
    #[gpu]
    let second = (0..take(&mut at, 4)).fold(at, |sum, i| sum + i);
    (first, second)
}

#[test]
fn a_fold_s_start_is_evaluated_after_its_source() {
    assert_twins!(moving_starts(3));
}

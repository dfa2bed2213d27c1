//! Loops over ranges, nested, with ordinary statements in them.

use crate::support::*;
use emu::__private::{Sweep, Tiling, dispatches, with_schedule};

#[twin]
#[gpu_use]
fn collatz(starts: &[u32], limit: u32) -> Vec<u16> {
    let mut steps = vec![0u16; starts.len()];
    #[gpu]
    for i in 0..starts.len() {
        let mut n = starts[i] as u64 + 1;
        let mut count = 0;
        while n != 1 && count < limit {
            n = if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 };
            count += 1;
        }
        steps[i] = count as u16;
    }
    steps
}

#[test]
fn let_if_while_and_casts() {
    for len in LENGTHS {
        let stats = assert_twins!(collatz(&random(len, 1, |r| r), 50));
        assert_eq!(stats.dispatches, u64::from(len > 0));
    }
}

#[twin]
#[gpu_use]
fn mark_range(len: usize, from: i64, to: i64) -> Vec<i32> {
    let mut marks = vec![-1; len];
    #[gpu]
    for k in from..to {
        marks[(k - from) as usize] = (k % 1000) as i32;
    }
    marks
}

#[test]
fn run_time_bounds_of_any_sign_and_size() {
    for (from, to) in
        [(0, 0), (5, 2), (-7, 9), (3, 40), (-(1 << 40), 33 - (1 << 40)), (i64::MAX - 9, i64::MAX)]
    {
        assert_eq!(assert_twins!(mark_range(40, from, to)).dispatches, u64::from(from < to));
    }
}

#[twin]
#[gpu_use]
fn inclusive_to_the_end(out: &mut [u32]) -> Vec<u32> {
    #[gpu]
    for byte in 250..=u8::MAX {
        for other in byte..=u8::MAX {
            out[byte as usize - 250] += other as u32;
        }
    }
    out.to_vec()
}

#[test]
fn inclusive_ranges_reach_their_type_s_greatest_value() {
    assert_eq!(assert_twins!(inclusive_to_the_end(&mut [1; 6])).dispatches, 1);
}

#[twin]
#[gpu_use]
fn permute(x: &[f32], [depth, rows, columns]: [usize; 3]) -> Vec<f32> {
    let mut out = vec![0.0; x.len()];
    #[gpu]
    for d in 0..depth {
        let plane = d * rows * columns;
        for r in 0..rows {
            for c in 0..columns {
                let value = x[plane + r * columns + c];
                out[(c * rows + r) * depth + d] =
                    if value < 0.0 { value * 0.5 } else { value + c as f32 };
            }
        }
    }
    out
}

#[test]
fn three_nested_loops_become_three_axes() {
    for shape in [[1, 1, 1], [3, 0, 2], [2, 3, 5], [33, 7, 65], [64, 64, 64], [1, 999, 2]] {
        assert_twins!(permute(&whole_floats(shape.iter().product(), 2), shape));
    }
    let (_, seen) = dispatches(|| permute(&whole_floats(30, 2), [2, 3, 5]));
    assert!(seen[0].explanation.contains("axis 2"), "{}", seen[0].explanation);
}

#[twin]
#[gpu_use]
fn lower_triangle(n: usize) -> Vec<u32> {
    let mut m = vec![0; n * n];
    #[gpu]
    for r in 0..n {
        for c in 0..=r {
            m[r * n + c] = (r - c) as u32 + 1;
        }
    }
    m
}

#[test]
fn inner_bounds_that_depend_on_the_outer_index() {
    for n in [1, 2, 67, 300] {
        assert_eq!(assert_twins!(lower_triangle(n)).dispatches, 1);
    }
}

#[twin]
#[gpu_use]
fn transpose_flat(x: &[u32], width: usize) -> Vec<u32> {
    let (height, mut out) = (x.len() / width, vec![0; x.len()]);
    #[gpu]
    for i in 0..x.len() {
        out[i % width * height + i / width] = x[i];
    }
    out
}

#[test]
fn quotient_and_remainder_split_an_index() {
    for (width, height) in [(1, 5), (5, 1), (7, 13), (64, 3)] {
        assert_eq!(
            assert_twins!(transpose_flat(&random(width * height, 3, |r| r), width)).dispatches,
            1
        );
    }
}

#[gpu_use]
fn add_index(v: &mut [u32]) {
    #[gpu]
    for i in 0..v.len() {
        v[i] += i as u32;
    }
}

#[test]
fn more_than_65535_workgroups() {
    let mut v = vec![1u32; 65_535 * 8 + 301];
    let narrow = |schedule: &mut emu::__private::Schedule| {
        (schedule.axes[0], schedule.sweep) = (Tiling { threads: 4, ..Tiling::ONE }, Sweep::Direct);
    };
    let (_, seen) = dispatches(|| on_device(|| with_schedule(narrow, || add_index(&mut v))));
    assert!(seen[0].grid[0] * seen[0].grid[1] > 2 * 65_535);
    assert_eq!((0..v.len()).find(|&i| v[i] != i as u32 + 1), None);
}

#[twin]
#[gpu_use]
fn rows_of(stride: usize, columns: usize) -> Vec<u32> {
    let mut out = vec![0; 100];
    #[gpu]
    for r in 0..5 {
        for c in 0..columns {
            out[r * stride + c] = (10 * r + c) as u32;
        }
    }
    out
}

#[test]
fn rows_that_overlap_at_run_time_go_in_order_on_the_host() {
    assert_eq!(assert_twins!(rows_of(7, 7)).dispatches, 1);
    let (got, stats) = emu::measure(|| rows_of(6, 7));
    assert_eq!((got, stats.host_runs, stats.dispatches), (plain!(rows_of(6, 7)), 1, 0));
}

#[twin]
#[gpu_use]
fn doubled_if_long(mut v: Vec<u32>) -> Vec<u32> {
    #[gpu(when = v.len() > 3)]
    for i in 0..v.iter().take_while(|x| **x != 0).count() {
        v[i] *= 2;
    }
    v
}

#[test]
fn conditions_and_bounds_may_be_any_rust() {
    assert_eq!(assert_twins!(doubled_if_long(vec![1, 2, 0, 4])).dispatches, 1);
    let (got, stats) = emu::measure(|| doubled_if_long(vec![1, 2]));
    assert_eq!((got, stats.host_runs), (vec![2, 4], 1));
}

#[twin]
#[gpu_use]
fn churn(mut state: Vec<u32>, steps: u32) -> Vec<u32> {
    #[gpu]
    for i in 0..state.len() {
        for k in 0..steps {
            state[i] = (state[i] ^ k).wrapping_mul(2_654_435_761).rotate_left(5);
        }
    }
    state
}

#[test]
fn long_inner_loops_finish_or_name_the_driver() {
    assert_twins!(churn(vec![1, 2, 3], 60_000));
    if driver_cuts_loops() {
        let message = panic_of(|| churn(vec![1, 2, 3], 200_000)).message;
        assert!(message.contains("llvmpipe") && message.contains("Mesa"), "{message}");
    } else {
        assert_twins!(churn(vec![1, 2, 3], 200_000));
    }
}

#[twin]
#[gpu_use]
fn tails(starts: &[u8], width: usize) -> Vec<u32> {
    let mut rows = vec![1; starts.len() * width];
    #[gpu]
    for r in 0..starts.len() {
        for c in starts[r] as usize % width..width {
            rows[r * width + c] = rows[r * width + c] * 3 + rows[r * width];
        }
    }
    rows
}

#[device_test]
fn a_row_may_start_where_the_data_says() {
    assert_twins!(tails(&random(99, 1, |r| r as u8), 9));
}

#[twin]
#[gpu_use]
fn sum_rows(table: &[f32], starts: &[u32], picks: &[u32], width: usize) -> Vec<f32> {
    let mut out = vec![1.0; (starts.len() - 1) * width];
    #[gpu]
    for i in 0..starts.len() - 1 {
        for p in starts[i]..starts[i + 1] {
            let row = picks[p as usize] as usize;
            for k in 0..width {
                out[i * width + k] += table[row * width + k];
            }
        }
    }
    out
}

#[test]
fn rows_that_data_picks_are_added_by_a_thread_for_each_column() {
    let (table, starts) = (whole_floats(9 * 40, 1), [0, 3, 3, 4, 11]);
    let (_, seen) = emu::__private::dispatches(|| {
        assert_twins!(sum_rows(&table, &starts, &random(11, 2, |r| r % 9), 40));
    });
    assert!(seen[0].explanation.contains("moved outwards"), "{}", seen[0].explanation);
}

#[test]
fn such_a_loop_fails_where_the_plain_one_does() {
    // Row 8 lacks its last columns, and row 9 all of them.
    let table = whole_floats(8 * 40 + 25, 1);
    for picks in [[0, 8, 9, 1], [0, 9, 8, 1], [0, 1, 8, 9]] {
        assert_twins_panic!(sum_rows(&table, &[0, 3, 4], &picks, 40));
    }
    for width in [0, 40] {
        assert_twins_panic!(sum_rows(&table, &[0, 1, u32::MAX], &[0, 1, 2], width));
    }
}

#[test]
fn so_does_one_whose_operator_fails() {
    #[gpu_fn(associative)]
    fn top(a: u32, b: u32) -> u32 {
        assert!(b < 100, "{b}");
        a.max(b)
    }

    #[twin]
    #[gpu_use]
    fn run(table: &[u32], width: usize) -> Vec<u32> {
        let mut out = vec![0; 2 * width];
        #[gpu]
        for i in 0..2 {
            for p in 0..table.len() / width {
                for k in 0..width {
                    out[i * width + k] = top(out[i * width + k], table[p * width + k]);
                }
            }
        }
        out
    }
    assert_twins_panic!(run(&[1, 101, 2, 200, 3, 4], 3));
}

//! Inner loops that a thread runs for several iterations at once, although those may fail or branch.

use crate::schedules::under_every_schedule;
use crate::support::*;
use crate::transformations::assert_chosen;

#[twin]
#[gpu_use]
fn nearest(points: &[f32], sites: &[f32]) -> Vec<usize> {
    let mut out = vec![0; points.len()];
    #[gpu]
    for i in 0..points.len() {
        let distances = sites.iter().map(|site| (points[i] - site).powi(2)).enumerate();
        out[i] = distances.min_by(|a, b| a.1.partial_cmp(&b.1).unwrap()).unwrap().0;
    }
    out
}

#[test]
fn a_loop_that_may_fail_is_staged() {
    let (mut points, sites) = (whole_floats(140_000, 1), random(70, 2, |r| (r % 40) as f32 - 20.0));
    assert_chosen("shared loads staged", || assert_twins!(nearest(&points, &sites)));
    points[99_999] = f32::NAN;
    assert_twins_panic!(nearest(&points, &sites));
}

#[twin]
#[gpu_use]
fn sparse_product(starts: &[u32], columns: &[u32], dense: &[i32], width: usize) -> Vec<i32> {
    let mut out = vec![0; (starts.len() - 1) * width];
    #[gpu]
    for r in 0..starts.len() - 1 {
        for k in 0..width {
            let entries = starts[r] as usize..starts[r + 1] as usize;
            out[r * width + k] = entries.map(|e| dense[columns[e] as usize * width + k]).sum();
        }
    }
    out
}

#[test]
fn lanes_stop_together_once_the_first_has_failed() {
    let mut starts: Vec<u32> = (0..40).map(|r| 3 * r + r % 2).collect();
    let (mut columns, dense) = (random(120, 1, |r| r % 9), random(9 * 11, 2, |r| r as i32 % 99));
    under_every_schedule(|| _ = assert_twins!(sparse_product(&starts, &columns, &dense, 11)));
    // Only the later lanes of this row fail at once, and the earlier ones at its last entry.
    (columns[60], columns[63]) = (8, 50);
    let check = |starts: &[u32], columns: &[u32]| {
        let dense = &dense[..8 * 11 + 2];
        under_every_schedule(|| _ = assert_twins_panic!(sparse_product(starts, columns, dense, 11)))
    };
    columns[..60].iter_mut().for_each(|column| *column %= 8);
    check(&starts, &columns);
    starts[39] = u32::MAX;
    check(&starts, &[1; 120]);
}

#[test]
fn what_a_loop_leaves_alone_is_computed_before_it() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32], scales: &[f32], passes: &[u32]) -> Vec<f32> {
        let mut out = vec![0.0; x.len()];
        #[gpu(exact)]
        for i in 0..x.len() {
            let mut value = 1.0f32;
            for pass in 0..passes[i] {
                // An iteration with no passes has no scale either.
                let step = x[i] / scales[i] + (3.0f32 / 7.0).sqrt();
                value = if pass % 3 == 0 { value * step } else { value - x[i].abs().sqrt() };
            }
            out[i] = value;
        }
        out
    }
    let (x, mut passes) = (whole_floats(500, 1), random(500, 2, |r| r % 6));
    passes[400..].fill(0);
    let scales = random(400, 3, |r| (r % 13) as f32 + 0.5);
    under_every_schedule(|| _ = assert_twins!(run(&x, &scales, &passes)));
    let (_, seen) = emu::__private::dispatches(|| run(&x, &scales, &passes));
    let main = seen[0].wgsl.split_once("fn main").unwrap().1;
    assert!(main.split_once("loop {").unwrap().0.contains("div_f32"), "{main}");
}

#[twin]
#[gpu_use]
fn collatz_columns(starts: &[u32], side: usize, passes: u32) -> Vec<u32> {
    let mut out = vec![0; side * side];
    #[gpu]
    for r in 0..side {
        for c in 0..side {
            let (mut n, mut steps) = (starts[c * side + r], 0u32);
            for _ in 0..passes {
                let mut t = n;
                while t != 1 {
                    t = if t & 1 == 0 { t >> 1 } else { t.wrapping_mul(3).wrapping_add(1) };
                    steps = steps.wrapping_add(1);
                }
                n /= 2;
                assert!(n != 0);
            }
            out[r * side + c] = steps;
        }
    }
    out
}

#[test]
fn a_lane_that_has_failed_starts_no_search_in_the_next_pass() {
    let mut starts = vec![10; 21 * 21];
    under_every_schedule(|| _ = assert_twins!(collatz_columns(&starts, 21, 3)));
    for at in [1, 21, 22] {
        starts[at] = 1;
        under_every_schedule(|| _ = assert_twins_panic!(collatz_columns(&starts, 21, 3)));
        starts[at] = 10;
    }
}

#[test]
fn a_lane_that_breaks_out_of_two_loops_leaves_the_others_in_them() {
    #[twin]
    #[gpu_use]
    fn stirred(seeds: &[u32], side: usize, passes: u32) -> Vec<u32> {
        let mut out = vec![0; side * side];
        #[gpu]
        for r in 0..side {
            for c in 0..side {
                let mut v = seeds[c * side + r];
                assert!(v != 7);
                'outer: for a in 0..100u32 {
                    for b in 0..passes {
                        v = v.rotate_left(5).wrapping_add(a ^ b);
                        if v & 255 == 0 {
                            break 'outer;
                        }
                    }
                }
                out[r * side + c] = v;
            }
        }
        out
    }
    let seeds = random(21 * 21, 1, |r| r | 8);
    under_every_schedule(|| _ = assert_twins!(stirred(&seeds, 21, 1000)));
}

#[test]
fn a_bound_that_has_wrapped_gives_its_own_panic() {
    #[twin]
    #[gpu_use]
    fn hashes(counts: &[u16]) -> Vec<u32> {
        let mut out = vec![0; counts.len()];
        #[gpu]
        for i in 0..counts.len() {
            assert!(counts[i] > 0);
            for k in 0..=counts[i].wrapping_sub(1) {
                out[i] = (out[i] ^ u32::from(k)).wrapping_mul(31);
            }
        }
        out
    }
    assert_twins_panic!(hashes(&[3, 9, 0, 4]));
}

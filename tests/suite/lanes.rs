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

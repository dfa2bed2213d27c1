//! Inner loops that stand in branches, and that a team shares all the same.

use crate::schedules::under_every_schedule;
use crate::support::*;
use crate::transformations::assert_chosen;

const SHARED: &str = "a team shares each inner loop";

#[twin]
#[gpu_use]
fn scaled_rows(x: &[f32], labels: &[u32]) -> (Vec<f32>, f32) {
    let (width, mut out, mut total) = (x.len() / labels.len(), vec![7.0; x.len()], 0.0);
    #[gpu]
    for r in 0..labels.len() {
        let (row, label) = (&x[r * width..][..width], labels[r] as usize);
        if label >= width {
            continue;
        }
        let sum: f32 = row.iter().sum();
        total += row[label];
        if sum > 0.0 {
            let peak = row.iter().fold(0.0f32, |most, v| most.max(*v));
            for c in 0..width {
                out[r * width + c] = row[c] * peak + sum;
            }
        } else {
            for c in 0..width {
                total += row[c];
            }
        }
    }
    (out, total)
}

#[test]
fn neighbouring_rows_take_different_branches() {
    let labels = random(203, 1, |r| if r % 3 == 0 { u32::MAX } else { r % 100 });
    for width in [100, 1000] {
        let x = whole_floats(labels.len() * width, 2);
        assert_chosen(SHARED, || assert_twins!(scaled_rows(&x, &labels)));
    }
    let x = whole_floats(labels.len() * 70, 3);
    under_every_schedule(|| _ = assert_twins!(scaled_rows(&x, &labels)));
}

#[twin]
#[gpu_use]
fn means(x: &[u32], spans: &[(usize, usize)]) -> Vec<u32> {
    let mut out = vec![0; spans.len()];
    #[gpu]
    for (mean, &(first, last)) in out.iter_mut().zip(spans) {
        if last == usize::MAX {
            *mean = 1;
        } else {
            let mut sum = 0;
            for at in first..last + 1 {
                sum += x[at];
            }
            *mean = sum / (last + 1 - first) as u32;
        }
    }
    out
}

#[test]
fn a_branch_that_is_not_taken_neither_loops_nor_panics() {
    let x = random(300 * 200, 1, |r| r % 100);
    let span = |r: usize| (r * 200, if r % 3 == 1 { usize::MAX } else { r * 200 + r % 190 });
    let mut spans: Vec<_> = (0..300).map(span).collect();
    assert_chosen(SHARED, || assert_twins!(means(&x, &spans)));
    under_every_schedule(|| _ = assert_twins!(means(&x, &spans)));
    (spans[200].1, spans[250]) = (x.len() + 3, (5, 4));
    assert_twins_panic!(means(&x, &spans));
    spans[100] = (5, 4);
    assert_twins_panic!(means(&x, &spans));
}

#[twin]
#[gpu_use]
fn window_sums(x: &[u32], spans: &[(u32, u32)]) -> Vec<u32> {
    let mut out = vec![0; spans.len()];
    #[gpu]
    for (sum, &(start, keeps)) in out.iter_mut().zip(spans) {
        if keeps > 0 {
            for k in start..=start + 39 {
                *sum = x[k as usize].wrapping_add(*sum);
            }
        }
    }
    out
}

#[device_test]
fn a_skipped_window_is_not_read() {
    let x = random(1000, 1, |r| r);
    let spans = random(99, 2, |r| if r % 2 == 0 { (r % 900, 1) } else { (u32::MAX, 0) });
    under_every_schedule(|| _ = assert_twins!(window_sums(&x, &spans)));
}

#[twin]
#[gpu_use]
fn refined_where_needed(x: &[u32], steps: u32) -> Vec<u32> {
    let mut out = vec![0; x.len()];
    #[gpu]
    for i in 0..x.len() {
        let (own, mut bits) = (x[i], 0u32);
        if own == 7 {
            for k in 0..steps {
                bits ^= (k ^ own).wrapping_mul(0x9e37_79b9) >> 7;
            }
        }
        out[i] = bits;
    }
    out
}

#[test]
fn a_branch_that_nobody_takes_costs_no_passes() {
    let x = vec![1; 16];
    assert_twins!(refined_where_needed(&x, 1 << 28));
}

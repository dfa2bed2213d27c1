//! Histograms that keep the greatest or least value by a comparison.

use crate::sharing::shares;
use crate::support::*;

/// Mostly zeros of both signs and what they beat, so that a bin's result is often a zero.
fn around_zero(r: u32) -> f32 {
    [0.0, -0.0, -0.0, 0.0, f32::NAN, -1.0, -2.5, f32::NEG_INFINITY][r as usize % 8]
}

/// What bins may start with.
fn starts(len: usize) -> Vec<f32> {
    let all = [f32::NEG_INFINITY, -3.0, -3.0, 0.0, -0.0, f32::NAN, 1.0];
    all.into_iter().cycle().take(len).collect()
}

shares!(integers_in_every_spelling(x: &[i32] = |r| (r % 2001) as i32 - 1000) -> [Vec<i32>; 4] {
    let (mut high, mut top) = (vec![-5; 7], vec![i32::MIN; 300]);
    let (mut low, mut bottom) = (vec![5; 7], vec![i32::MAX; 9000]);
    #[gpu]
    for i in 0..x.len() {
        let (v, k) = (x[i], x[i].unsigned_abs() as usize * 13);
        if v > high[k % 7] {
            high[k % 7] = v;
        }
        if top[i % 300] <= x[i] {
            top[i % 300] = x[i];
        }
        if v % 3 != 0 && low[i % 7] > v / 2 {
            low[i % 7] = v / 2;
        }
        if v <= bottom[k % 9000] {
            bottom[k % 9000] = v;
        }
    }
    [high, top, low, bottom]
});

shares!(a_strict_comparison_keeps_the_first_zero(x: &[f32] = around_zero) -> [Vec<f32>; 2] {
    let (mut high, mut low) = (starts(49), starts(7000).iter().map(|v| -v).collect::<Vec<_>>());
    #[gpu]
    for i in 0..x.len() {
        if x[i] > high[i % 49] {
            high[i % 49] = x[i];
        }
        let (v, k) = (-x[i], i / 3 % 7000);
        if low[k] > v {
            low[k] = v;
        }
    }
    [high, low]
});

shares!(the_others_keep_the_last_zero(x: &[f32] = around_zero) -> [Vec<f32>; 2] {
    let (mut high, mut low) = (starts(49), starts(7000).iter().map(|v| -v).collect::<Vec<_>>());
    #[gpu]
    for i in 0..x.len() {
        if high[i % 49] <= x[i] {
            high[i % 49] = x[i];
        }
        let (v, k) = (-x[i], i / 3 % 7000);
        if v <= low[k] {
            low[k] = v;
        }
    }
    [high, low]
});

shares!(an_iteration_s_own_zeros_keep_their_order(x: &[f32] = around_zero) -> (Vec<f32>, u32) {
    let (mut high, mut count) = (starts(21), 0);
    #[gpu]
    for r in 0..x.len() / 60 {
        for c in 0..60 {
            let v = x[r * 60 + c];
            if v >= high[c % 21] {
                high[c % 21] = v;
            }
        }
        count += 1;
    }
    (high, count)
});

shares!(floats_by_a_key_from_data(x: &[u32] = |r| r) -> Vec<f32> {
    let mut nearest = vec![f32::INFINITY; 100];
    #[gpu]
    for i in 0..x.len() {
        let depth = (x[i] / 100) as f32 - 1000.0;
        if depth < nearest[x[i] as usize % 100] {
            nearest[x[i] as usize % 100] = depth;
        }
    }
    nearest
});

#[twin]
#[gpu_use]
fn highest(keys: &[u32], x: &[f32]) -> Vec<f32> {
    let mut high = vec![0.0; 10];
    #[gpu]
    for i in 0..x.len() {
        if x[i] > high[keys[i] as usize] {
            high[keys[i] as usize] = x[i];
        }
    }
    high
}

#[test]
fn a_key_out_of_bounds_panics() {
    let (mut keys, x) = (random(999, 1, |r| r % 10), whole_floats(999, 2));
    assert_twins!(highest(&keys, &x));
    (keys[400], keys[700]) = (12, 10);
    assert_twins_panic!(highest(&keys, &x));
}

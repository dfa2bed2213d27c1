//! Sums, extremes and histograms.

use crate::support::*;
use emu::__private::sharing_eagerly;

shared!(1, totals_are_shared(x) -> (f32, f64, u32, u8, i32, bool, (u32, usize)) {
    let (mut sum, mut less, mut bits, mut wrapped, mut least, mut seen) = (0.5, 1.0, 6u32, 9u8, 3i32, false);
    let (mut first, mut first_at) = (0, 0);
    #[gpu]
    for (i, own) in x.iter().enumerate() {
        sum += *own as f32;
        less = less - f64::from(*own);
        bits ^= own;
        wrapped = wrapped.wrapping_sub(*own as u8);
        least = least.min(*own as i32 - 100);
        if *own == x[400] {
            seen = true;
        }
        if own % 10 > first {
            (first, first_at) = (own % 10, i);
        }
    }
    (sum, less, bits, wrapped, least, seen, (first, first_at))
});

shared!(4, and_the_results_of_chains(x) -> (f32, usize, Option<(usize, u32)>, (u32, usize)) {
    let sum = gpu!(x.iter().map(|own| *own as f32).sum());
    let count = gpu!(x.iter().filter(|own| **own > 5).count());
    let most = gpu!(x.iter().copied().enumerate().max_by_key(|own| own.1 % 10));
    let (mut last, mut at) = (9, 0);
    #[gpu]
    for i in 0..x.len() {
        let own = if i < 300 { x[i] % 10 } else { 0 };
        if last <= own {
            last = own;
            at = i;
        }
    }
    (sum, count, most, (last, at))
});

shared!(if cfg!(debug_assertions) { 0 } else { 1 }, a_sum_that_may_overflow_keeps_its_order(x) -> i32 {
    let mut sum = 0;
    #[gpu]
    for i in 0..x.len() {
        sum += [-2_000_000_000, 2_000_000_000, 2_000_000_000, -2_000_000_000][i % 4];
    }
    sum
});

shared!(5, histograms_have_private_bins(x) -> ([u8; 7], Vec<f32>, Vec<i32>, Vec<bool>, Vec<u32>, Vec<f64>) {
    let (mut counts, mut weights, mut least) = ([250u8; 7], vec![0.5; 10], vec![400; 13]);
    let (mut seen, mut y, mut columns) = (vec![false; 1000], x.to_vec(), vec![1.0; 30]);
    #[gpu]
    for own in x {
        counts[*own as usize % 7] = counts[*own as usize % 7].wrapping_sub(3);
    }
    #[gpu]
    for i in 1..x.len() {
        weights[x[i] as usize % 10] += x[i - 1] as f32;
        weights[i % 3] += 1.0;
        y[i] ^= 5;
    }
    #[gpu]
    for (i, own) in x.iter().enumerate() {
        let bin = i % 13;
        least[bin] = least[bin].min(*own as i32);
    }
    #[gpu]
    for own in x {
        seen[*own as usize] = true;
    }
    #[gpu]
    for row in x.chunks(30) {
        for c in 0..30 {
            columns[c] -= f64::from(row[c]);
        }
    }
    (counts, weights, least, seen, y, columns)
});

shared!(if cfg!(debug_assertions) { 0 } else { 1 }, counts_that_may_overflow_keep_their_order(x) -> Vec<u32> {
    let mut bins = vec![0; 1000];
    #[gpu]
    for own in x {
        bins[*own as usize] += 1;
    }
    bins
});

shared!(0, so_do_bins_that_are_no_histogram(x) -> (Vec<u32>, Vec<u32>, Vec<u32>, [f32; 2], Vec<f32>) {
    let (mut mixed, mut read, mut sums) = (vec![1; 20], vec![1; 20], [0.0; 2]);
    let (mut y, mut exact) = (x.to_vec(), vec![0.0; 600]);
    #[gpu]
    for own in x {
        mixed[*own as usize % 10] |= own;
        mixed[*own as usize % 10 + 10] ^= own;
    }
    #[gpu]
    for i in 0..x.len() {
        read[x[i] as usize % 10] ^= x[i];
        y[i] = read[15];
    }
    #[gpu]
    for own in x {
        sums[1] += *own as f32;
    }
    let stride = x.len() % 100;
    #[gpu(exact)]
    for i in 0..x.len() {
        exact[i * stride] += x[i] as f32 * 0.1;
    }
    (mixed, read, y, sums, exact)
});

#[twin]
#[gpu_use]
pub fn highest(keys: &[usize], bins: &mut [usize]) {
    #[gpu]
    for i in 0..keys.len() {
        bins[keys[i]] = bins[keys[i]].max(i);
    }
}

#[test]
fn a_histogram_panics_as_the_plain_loop_does() {
    let mut keys = random(600, 1, |r| r as usize % 9);
    (keys[300], keys[500]) = (77, 88);
    let want = panic_of(|| plain!(highest(&keys, &mut [0; 9])));
    assert_eq!(sharing_eagerly(|| panic_of(|| highest(&keys, &mut [0; 9]))), (want, 1));
}

#[test]
fn long_loops_and_short_ones_give_the_plain_result_at_their_own_pace() {
    for len in [0, 1, 1000, 1 << 14, 3 << 20] {
        let keys = random(len, 1, |r| r as usize % 1000);
        let (mut got, mut want) = (vec![0; 1000], vec![0; 1000]);
        let (_, stats) = emu::measure(|| emu::Device::cpu().install(|| highest(&keys, &mut got)));
        plain!(highest(&keys, &mut want));
        assert_eq!((got, stats.host_runs), (want, 1));
    }
}

#[twin]
#[gpu_use]
fn tenths(x: &[u32]) -> (f32, Vec<u32>) {
    let (mut sum, mut y) = (0.0, vec![0; x.len()]);
    #[gpu]
    for i in 0..x.len() {
        assert!(x[i] < 1000, "element {i} is {}", x[i]);
        y[i] = x[i];
        sum += x[i] as f32 * 0.1;
    }
    (sum, y)
}

#[test]
fn the_earliest_panic_wins_and_float_totals_repeat_their_bits() {
    let mut x = random(300_000, 1, |r| r % 1000);
    let sums = [(); 5].map(|()| emu::Device::cpu().install(|| tenths(&x)).0);
    assert!(
        sums.iter().all(|sum| *sum == sums[0])
            && (sums[0] / plain!(tenths(&x)).0 - 1.0).abs() < 1e-3
    );
    (150_000..x.len()).step_by(997).for_each(|at| x[at] = at as u32);
    assert_eq!(on_threads(|| panic_of(|| tenths(&x))), panic_of(|| plain!(tenths(&x))));
}

shared!(0, a_best_value_keeps_its_order_if_another_could_tell(x) -> (u32, (f32, f32)) {
    let (mut best, mut share, mut pair) = (0, 0, (0.0, 0.0));
    #[gpu]
    for i in 0..x.len() {
        let own = if i == 0 { 1000 } else { x[i] };
        if own > best {
            best = own;
            share = 100 / (own / 1000);
        }
    }
    let pairs: Vec<_> = (0..600).map(|i| (1.0, if i == 1 { f32::NAN } else { i as f32 })).collect();
    let pairs = &pairs[..];
    #[gpu]
    for i in 0..pairs.len() {
        if pairs[i] > pair {
            pair = pairs[i];
        }
    }
    (share, pair)
});

#[test]
fn a_float_reduce_repeats_its_bits() {
    use rayon::prelude::*;

    #[gpu_use]
    fn total(x: &[f32]) -> f32 {
        gpu!(x.par_iter().copied().reduce(|| 0.0, |a, b| a + b))
    }
    let x = random(1 << 20, 1, |r| r as f32);
    let totals = [(); 5].map(|()| emu::Device::cpu().install(|| total(&x)));
    assert_eq!(totals, [totals[0]; 5]);
}

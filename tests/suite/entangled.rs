//! Loops that come close to a pattern of sharing, and must not be taken for it.

use crate::sharing::shares;
use crate::support::*;
use emu::__private::{Settings, device_with, dispatches};

/// A test that a loop of `step`s matches its twin, wherever it runs. The helper hides it from the
/// macro, so it is the check at launch that must see the dependence.
macro_rules! depends {
    ($name:ident, $start:expr, |$state:ident: &mut $ty:ty, $x:ident, $i:ident| $step:block) => {
        #[test]
        fn $name() {
            #[gpu_fn]
            fn step($state: &mut $ty, $x: &[u32], $i: usize) $step

            #[twin]
            #[gpu_use]
            fn run(x: &[u32]) -> String {
                let mut state = $start;
                #[gpu]
                for i in 0..x.len() - 8 {
                    step(&mut state, x, i);
                }
                format!("{state:?}")
            }

            for seed in 0..8 {
                let x = random(500, seed, |r| r % 10_000);
                assert_same(&run(&x), &plain!(run(&x)));
            }
        }
    };
}

depends!(two_bins_loaded_before_either_is_stored, vec![0u32; 4], |bins: &mut [u32], x, i| {
    let (a, b) = (x[i] as usize % 4, x[i + 1] as usize % 4);
    (bins[a], bins[b]) = (bins[a] + 1, bins[b] + 1);
});

depends!(a_bin_that_one_iteration_also_reads, vec![1u32; 1000], |bins: &mut [u32], x, i| {
    bins[2 * i] ^= x[i];
    bins[2 * i + 2] ^= x[i + 1];
    if i == 0 {
        bins[1] = bins[0];
    }
});

depends!(a_scan_fed_through_its_own_slice, vec![2u32; 500], |all: &mut [u32], x, i| {
    all[i + 1] = all[0] % 5 + x[i];
    all[0] += all[i + 1];
});

depends!(a_best_under_another_comparison, 5000u32, |best: &mut u32, x, i| {
    if x[i] > *best {
        *best = x[i];
        if x[i + 1] + 5000 > *best {
            *best = x[i + 1] + 5000;
        }
    }
});

depends!(a_best_that_ends_an_inner_loop, 0u32, |best: &mut u32, x, i| {
    for j in 0..x[i] as usize % 8 {
        let score = x[i + j] + 10_000 * j as u32;
        if score > *best {
            *best = score;
            break;
        }
    }
});

depends!(a_best_compared_with_its_old_value, 0u32, |best: &mut u32, x, i| {
    let old = *best;
    for j in 0..x[i] as usize % 8 {
        let score = x[i + j] + 10_000 * (8 - j as u32);
        if score > old {
            *best = score;
        }
    }
});

depends!(a_position_stored_without_its_best, (0u32, 0usize), |best: &mut (u32, usize), x, i| {
    if x[i] > best.0 {
        best.1 = i;
        if x[i] > 5000 {
            return;
        }
        best.0 = x[i];
    }
});

depends!(one_store_under_two_conditions, [0u32; 3], |state: &mut [u32; 3], x, i| {
    let [sum, last, seen] = state;
    if *sum % 7 == 3 {
        *last = 1;
    }
    *sum += x[i];
    if x[i] < 10 {
        *last = 1;
    }
    *seen += *last;
});

#[gpu_fn(associative)]
fn then(f: (u32, u32), g: (u32, u32)) -> (u32, u32) {
    (f.0.wrapping_mul(g.0), f.1.wrapping_mul(g.0).wrapping_add(g.1))
}

depends!(a_monoid_applied_to_its_old_state, (3u32, 4u32), |line: &mut (u32, u32), x, i| {
    let old = *line;
    for j in 0..x[i] as usize % 8 {
        *line = then(old, (x[i + j] | 1, x[i]));
    }
});

depends!(a_monoid_stored_in_part, (3u32, 4u32), |line: &mut (u32, u32), x, i| {
    let new = then(*line, (x[i] | 1, x[i + 1]));
    line.0 = new.0;
    if x[i] > 5000 {
        line.1 = new.1;
    }
});

depends!(a_bin_checked_in_part, vec![1u32 << 30; 4], |bins: &mut [u32], x, i| {
    let bin = &mut bins[i % 4];
    *bin = bin.wrapping_sub(x[i]) - 1;
});

depends!(a_checked_sum_that_is_not_always_kept, 1u32 << 30, |rest: &mut u32, x, i| {
    let less = *rest - x[i];
    for j in 0..x[i] as usize % 8 {
        if x[i + j] > 9000 {
            return;
        }
    }
    *rest = less;
});

shares!(a_sum_checked_in_part(x: &[u32] = |r| r % 100) -> u32 {
    let mut rest = 1u32 << 30;
    #[gpu]
    for i in 0..x.len() {
        rest = rest.wrapping_sub(x[i]) - 1;
    }
    rest
});

shares!(unrolled_sums_count_their_own_wraps(x: &[u32] = |r| r % 100) -> [u32; 3] {
    let mut rests = [1u32 << 30; 3];
    #[gpu]
    for i in 0..x.len() {
        for k in 0..3 {
            rests[k] -= x[i];
        }
    }
    rests
});

shares!(the_fields_of_a_bin_count_their_own_wraps(x: &[u32] = |r| r % 100) -> Vec<(u32, u32)> {
    let mut bins = vec![(1u32 << 30, 0u32); 7];
    #[gpu]
    for i in 0..x.len() {
        let bin = &mut bins[x[i] as usize % 7];
        let (rest, count) = (bin.0, bin.1);
        bin.0 = rest - x[i];
        bin.1 = count + 1;
    }
    bins
});

shares!(a_scatter_that_straddles_two_elements(x: &[u32] = |r| r) -> Vec<(u32, u32)> {
    let mut cells = vec![(0, 0); 41];
    #[gpu]
    for i in 0..x.len() {
        let k = x[i] as usize % 40;
        cells[k].1 = x[i];
        cells[k + 1].0 = x[i] + 1;
    }
    cells
});

shares!(inner_iterations_keep_their_order_beside_a_scatter(x: &[u32] = |r| r % 8) -> Vec<u32> {
    let (width, mut out) = (x.len() % 5 + 2, vec![1; 8 + 8 * x.len()]);
    #[gpu]
    for i in 0..x.len() {
        for j in 0..width {
            out[x[i] as usize % 8] = i as u32;
            out[8 + 8 * i + j + 1] = out[8 + 8 * i + j] + x[i];
        }
    }
    out
});

shares!(a_count_of_items_moves_once_for_an_inner_loop(x: &[u32] = |r| r % 100) -> u64 {
    let (width, mut sum) = (x.len() % 5 + 2, 0);
    #[gpu]
    for (k, _) in x.iter().filter(|v| **v > 50).enumerate() {
        for j in 0..width {
            sum += (k + j) as u64;
        }
    }
    sum
});

shares!(one_loop_pushes_before_the_next(x: &[u32] = |r| r) -> Vec<u32> {
    let mut all = Vec::new();
    #[gpu]
    for i in 0..x.len() {
        all.push(x[i]);
    }
    #[gpu]
    for i in 0..x.len() {
        all.push(!x[i]);
    }
    all
});

shares!(iterations_after_a_break_do_not_panic(x: &[u32] = |r| r % 100) -> u32 {
    let mut sum = 0;
    #[gpu]
    for i in 0..x.len() {
        let mut run = 0;
        for j in 0..x[i] as usize % 4 + 1 {
            run += x[i + j * (i / 200) * x.len()];
        }
        if i == 150 || run == 1000 {
            break;
        }
        sum += run;
    }
    sum
});

shares!(a_push_that_these_sizes_never_reach(x: &[u32] = |r| r) -> Vec<u32> {
    let (far, mut late) = (x.len() + 1, vec![7]);
    #[gpu]
    for i in 0..x.len() {
        if i > far {
            late.push(x[i]);
        }
    }
    late
});

shares!(a_long_literal_stride_is_linear(x: &[u32] = |r| r) -> Vec<u32> {
    let mut image = x.to_vec();
    #[gpu]
    for r in 0..x.len() / 1024 {
        for c in 0..1024 {
            image[r * 1024 + c] = image[r * 1024 + c] / 2 + 1;
        }
    }
    image
});

shares!(a_total_reached_through_slices_of_two_lengths(x: &[u32] = |r| r % 100) -> Vec<u32> {
    let (chosen, mut totals) = (vec![3usize], vec![1u32; 4]);
    #[gpu]
    for i in 0..x.len() {
        let k = chosen[0];
        if x[i] > 100 {
            totals[..2][k] ^= 1;
        }
        totals[k] ^= x[i];
    }
    totals
});

#[twin]
#[gpu_use]
fn fields_apart(x: &[u32], len: usize, stop: u32) -> (Vec<(u8, u8, u16)>, Vec<[u32; 2]>, Vec<u32>) {
    let (mut cells, mut pairs, mut last) = (vec![(0, 0, 0); len], vec![[0; 2]; len], vec![0; 9]);
    let mut sum = 0u32;
    #[gpu]
    for i in 0..x.len() {
        let (k, cell) = (x[i] as usize % len, &mut cells[x[i] as usize / 7 % len]);
        sum = sum.wrapping_add(x[i]);
        cell.0 = i as u8;
        if x[i] % 2 == 0 {
            (cell.1, pairs[k][0]) = (sum as u8, sum);
        }
        if x[i] % 3 == 0 {
            (cell.2, pairs[k][1]) = (i as u16, x[i]);
        }
        last[k % 9] = x[i];
        if x[i] == stop {
            break;
        }
    }
    (cells, pairs, last)
}

#[test]
fn fields_that_are_stored_apart_share_one_index_for_each_element() {
    const BINDING: u64 = 64 << 10;
    let device = device_with(Settings { max_buffer_bytes: BINDING, ..Settings::default() }, true);
    let (x, len) = (random(9000, 1, |r| r), 4001);
    for (len, stop) in [(5, 0), (len, 0), (len, x[7000])] {
        device.install(|| assert_twins!(fields_apart(&x, len, stop)));
    }
    let run = || device.install(|| assert_twins!(fields_apart(&x, len, 0)));
    crate::schedules::under_every_schedule(|| _ = run());
    let bytes = dispatches(run).1.iter().map(|dispatch| dispatch.scratch).max();
    assert!(bytes.is_some_and(|bytes| bytes < 4 * 2 * len as u64 + BINDING / 8), "{bytes:?}");
}

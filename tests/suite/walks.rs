//! Loops in which one thread would go a long way by itself: along a row, down a column, or round a
//! short axis.

use crate::support::*;
use crate::transformations::assert_chosen;
use emu::__private::{dispatches, with_schedule};

fn in_groups(check: impl Fn()) {
    for passes in [2, 8, 32] {
        let force = move |schedule: &mut emu::__private::Schedule| {
            (schedule.walk, schedule.team.threads, schedule.staging) = (passes, 1, None);
            schedule.axes.iter_mut().for_each(|axis| (axis.adjacent, axis.lead) = (1, 0));
        };
        with_schedule(force, &check);
    }
}

#[twin]
#[gpu_use]
fn mixed_rows(
    bytes: &[u8],
    points: &[[i16; 3]],
    [width, apart]: [usize; 2],
) -> (Vec<u32>, Vec<u8>) {
    let rows = bytes.len() / width;
    let (mut words, mut back) = (vec![7; rows * apart + 3], vec![9; bytes.len()]);
    #[gpu]
    for r in 0..rows {
        let mut state = r as u32;
        for c in 1..width {
            let at = r * width + c;
            state = state.wrapping_mul(31) ^ bytes[at] as u32 ^ points[at - 1][2] as u32;
            if state % 3 > 0 {
                words[r * apart + c + 2] = state;
            }
            back[r * width + width - c] = state as u8;
        }
    }
    (words, back)
}

#[test]
fn rows_of_any_alignment_and_direction() {
    in_groups(|| {
        for shape @ [width, _] in [[96, 96], [75, 79], [67, 70], [3, 3]] {
            let bytes = random(19 * width + 1, 1, |r| r as u8);
            let points = random(bytes.len(), 2, |r| [1, 2, r as i16]);
            assert_twins!(mixed_rows(&bytes[1..], &points, shape));
        }
    });
}

#[twin]
#[gpu_use]
fn ragged_hashes(starts: &[usize], x: &[u16], weights: &[u64]) -> Vec<u64> {
    let mut hashes = vec![0u64; starts.len() - 1];
    #[gpu]
    for r in 0..hashes.len() {
        for k in starts[r]..starts[r + 1] {
            hashes[r] = hashes[r].rotate_left(3) ^ weights[k].wrapping_mul(x[k].into());
        }
    }
    hashes
}

#[test]
fn ragged_rows_and_an_index_past_the_end() {
    let starts: Vec<usize> = (0..40).map(|r| r * r * 3 / 2).collect();
    let (x, weights) = (random(2300, 1, |r| r as u16), random(2300, 2, u64::from));
    in_groups(|| {
        assert_twins!(ragged_hashes(&starts, &x, &weights));
        assert_twins_panic!(ragged_hashes(&starts, &x[..2021], &weights));
    });
}

#[twin]
#[gpu_use]
fn in_place(mut x: Vec<u32>, [columns, rows, stride]: [usize; 3]) -> Vec<u32> {
    #[gpu]
    for c in 0..columns {
        for r in 1..rows {
            let above = x[(r - 1) * stride + c];
            x[r * stride + c] = x[r * stride + c].wrapping_mul(5) ^ above >> 1;
        }
    }
    x
}

#[test]
fn a_load_waits_for_the_store_that_it_needs() {
    let x = random(7 * 90, 1, |r| r);
    in_groups(|| {
        for shape in [[7, 90, 7], [7, 90, 0], [1, 600, 1]] {
            assert_twins!(in_place(x.clone(), shape));
        }
    });
}

#[twin]
#[gpu_use]
fn running(x: &[f32], [lines, len, between, along]: [usize; 4]) -> (Vec<f32>, Vec<f32>, Vec<f32>) {
    let (mut sums, mut highs, mut ends) = (x.to_vec(), vec![0.0; x.len()], vec![0.0; lines]);
    #[gpu]
    for line in 0..lines {
        let (mut sum, mut high) = (line as f32, -3.0f32);
        for k in 2..len {
            let at = line * between + k * along;
            highs[at] = high;
            sum += sums[at];
            high = high.max(x[at] + (k / 64) as f32);
            sums[at] = sum;
        }
        ends[line] = sum - high;
    }
    (sums, highs, ends)
}

#[test]
fn long_scans_run_in_stretches() {
    for shape @ [lines, len, ..] in [[5, 1026, 1, 5], [37, 3001, 1, 37], [2, 40_001, 40_001, 1]] {
        let x = whole_floats(lines * len, 1);
        assert_chosen("scans each stretch", || assert_twins!(running(&x, shape)));
    }
    let x = whole_floats(100 * 3001, 1);
    let many_columns = || _ = assert_twins!(running(&x, [100, 3001, 1, 100]));
    assert_eq!(explained("its threads meet", many_columns), 0);
}

#[test]
fn a_total_of_running_values_is_not_taken_for_one_of_stretches() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32], width: usize) -> Vec<f32> {
        let mut highs = vec![0.0f32; width];
        #[gpu]
        for c in 0..width {
            let mut sum = 0.0;
            for r in 0..x.len() / width {
                sum += x[r * width + c];
                highs[c] = highs[c].max(sum);
            }
        }
        highs
    }
    assert_twins!(run(&whole_floats(5 * 9000, 1), 5));
}

#[test]
fn a_few_channels_are_written_out() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u8], channels: usize) -> (Vec<u8>, Vec<u8>, Vec<f32>) {
        let pixels = x.len() / channels;
        let (mut planes, mut flipped) = (vec![1; x.len()], vec![2; x.len()]);
        let mut sums = vec![0.5; channels];
        #[gpu]
        for c in 0..channels {
            for p in 0..pixels {
                planes[c * pixels + p] = x[p * channels + c];
            }
        }
        #[gpu]
        for p in 0..pixels {
            for c in 0..channels {
                flipped[(pixels - 1 - p) * channels + c] = x[p * channels + c];
                sums[c] += (x[p * channels + c] % 8) as f32;
            }
        }
        (planes, flipped, sums)
    }
    let x = random(200_003, 1, |r| r as u8);
    for channels in [2, 3] {
        assert_chosen("a few iterations is written out", || assert_twins!(run(&x, channels)));
    }
}

#[test]
fn bytes_stored_backwards() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u8], [width, margin]: [usize; 2]) -> Vec<u8> {
        let mut out = vec![3; x.len()];
        #[gpu]
        for r in 0..x.len() / width {
            for c in 0..width - margin {
                out[r * width + width - margin - 1 - c] = x[r * width + c];
            }
        }
        out
    }
    let x = random(1 << 20, 1, |r| r as u8);
    for shape in [[1 << 20, 0], [1 << 20, 5], [1024, 2], [1023, 0]] {
        assert_twins!(run(&x, shape));
    }
}

#[twin]
#[gpu_use]
fn look_up(sorted: &[u32], keys: &[u32], slack: usize) -> Vec<(usize, usize, u32)> {
    let mut out = vec![(0, 0, 0); keys.len()];
    #[gpu]
    for (own, &key) in out.iter_mut().zip(keys) {
        let (mut low, mut high) = (0, sorted.len() + slack);
        while low < high {
            let middle = (low + high) / 2;
            if sorted[middle] < key { low = middle + 1 } else { high = middle }
        }
        let (mut at, mut count, mut kept) = (0, 0, [0; 40]);
        for k in 0..40 + slack {
            if sorted[k] ^ key > sorted[at] ^ key {
                at = k;
            }
            if sorted[k] < key {
                kept[count] = sorted[k];
                count += 1;
            }
        }
        *own = (low, at, kept[count / 2]);
    }
    out
}

#[test]
fn indices_that_a_loop_carries_are_proved_only_if_they_fit() {
    let sorted: Vec<u32> = (0..500).map(|k| 3 * k).collect();
    let keys = random(300, 1, |r| r % 1600);
    let (_, seen) = dispatches(|| assert_twins!(look_up(&sorted, &keys, 0)));
    assert!(!seen[0].wgsl.contains("note_fault"), "{}", seen[0].wgsl);
    assert_twins_panic!(look_up(&sorted, &[1599], 1));
    assert_twins_panic!(look_up(&sorted, &[700], 1));
}

#[test]
fn an_inclusive_window() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32], width: usize) -> Vec<u32> {
        let mut out = vec![0u32; x.len()];
        #[gpu]
        for i in 0..x.len() {
            for k in (i + 3).saturating_sub(width)..=i {
                out[i] = out[i].rotate_left(1) ^ x[k];
            }
        }
        out
    }
    in_groups(|| {
        [0, 3, 77].iter().for_each(|width| _ = assert_twins!(run(&random(300, 1, |r| r), *width)))
    });
}

#[twin]
#[gpu_use]
fn in_windows(x: &[u32], [width, reach, past]: [usize; 3]) -> Vec<[u32; 2]> {
    let (height, mut out) = (x.len() / width, vec![[0u32; 2]; x.len()]);
    #[gpu]
    for r in 0..height {
        for c in 0..width {
            let (mut near, mut behind) = (0u32, 0u32);
            for y in r.saturating_sub(1)..(r + 2).min(height + past) {
                for k in (c as i32 - 1).max(0) as usize..=(c + 2).min(width - 1) {
                    near = near.rotate_left(3) ^ x[y * width + k];
                }
            }
            for k in c.saturating_sub(reach)..=c {
                if x[r * width + k] % 16 == 0 {
                    continue;
                }
                behind = behind.wrapping_mul(3).wrapping_add(x[r * width + k]);
            }
            out[r * width + c] = [near, behind];
        }
    }
    out
}

#[test]
fn windows_that_borders_cut_short() {
    let x = random(401 * 50, 1, |r| r);
    for reach in [2, 40] {
        assert_chosen("windows count from zero", || assert_twins!(in_windows(&x, [401, reach, 0])));
    }
    assert_twins_panic!(in_windows(&x, [401, 2, 1]));
}

#[twin]
#[gpu_use]
fn halved_until_full(mut x: Vec<u16>, width: usize, limit: u32) -> (Vec<u16>, Vec<usize>) {
    let mut ends = vec![width; x.len().div_ceil(width)];
    #[gpu]
    for r in 0..ends.len() {
        let mut sum = 0u32;
        for c in 0..width {
            if r * width + c >= x.len() {
                break;
            }
            sum = sum.wrapping_add(x[r * width + c] as u32);
            if sum > limit {
                ends[r] = c;
                break;
            }
            x[r * width + c] /= 2;
        }
    }
    (x, ends)
}

#[test]
fn a_walk_may_end_in_the_middle_of_a_group() {
    let x = random(19 * 75 + 9, 1, |r| r as u16 % 100);
    in_groups(|| {
        for limit in [0, 70, 2000, u32::MAX] {
            assert_twins!(halved_until_full(x.clone(), 75, limit));
        }
    });
}

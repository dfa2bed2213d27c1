//! Histograms that are too large for a workgroup to keep whole.

use crate::schedules::under_every_schedule;
use crate::support::*;
use emu::__private::{Schedule, Tiling, dispatches, with_schedule};

/// Keys that fall anywhere, that mostly fall on a few bins, and that come in order.
fn keys(len: usize, bins: u32) -> [Vec<u32>; 3] {
    let sorted = (0..len).map(|i| (i as u64 * u64::from(bins) / len as u64 / 64 * 64) as u32);
    [random(len, 1, |r| r % bins), random(len, 2, |r| (r % bins) >> (r % 23)), sorted.collect()]
}

/// Gives each workgroup so few keys that 40,000 take several rounds.
fn queue_few(schedule: &mut Schedule) {
    *schedule = Schedule::plain(schedule.axes.len());
    *schedule.axes.last_mut().unwrap() = Tiling { threads: 2, ..Tiling::ONE };
    schedule.bin_queues = true;
}

fn in_rounds(work: impl FnOnce()) {
    assert!(explained("counts what was queued", || with_schedule(queue_few, work)) > 1);
}

#[twin]
#[gpu_use]
fn count(keys: &[u32], bins: usize) -> Vec<u32> {
    let mut counts = vec![7; bins];
    #[gpu]
    for &key in keys {
        counts[key as usize] += 1;
    }
    counts
}

#[test]
fn many_keys_are_queued_by_slice() {
    for keys in keys((1 << 22) + 77, 300_001) {
        let (_, seen) = dispatches(|| assert_twins!(count(&keys, 300_001)));
        assert!(seen.iter().any(|own| own.explanation.contains("counts what was queued")));
        assert!(seen.iter().all(|own| own.scratch <= 16 << 20));
    }
}

#[test]
fn queues_hold_any_constant_update() {
    #[twin]
    #[gpu_use]
    fn run(keys: &[u32], width: usize, bytes: &mut [u8]) -> (Vec<u8>, Vec<(i16, u16)>, Vec<f32>) {
        let (mut pairs, mut halves) = (vec![(5i16, 9); 5000], vec![1.0; 5000]);
        #[gpu]
        for i in 0..keys.len() {
            let key = keys[i] as usize;
            bytes[key] = bytes[key].wrapping_add(3);
        }
        #[gpu]
        for r in 0..keys.len() / width {
            for c in 0..width {
                pairs[keys[r * width + c] as usize].0 -= 1;
            }
        }
        #[gpu]
        for i in 1..keys.len() {
            halves[keys[i] as usize] += 0.5;
            halves[keys[i - 1] as usize / 2] += 2.0;
        }
        (bytes.to_vec(), pairs, halves)
    }
    for keys in keys(40_000, 5000) {
        in_rounds(|| _ = assert_twins!(run(&keys, 333, &mut vec![200; 5003][3..])));
        let few = &keys[..2001];
        under_every_schedule(|| _ = assert_twins!(run(few, 33, &mut vec![200; 5003][3..])));
    }
}

#[test]
fn the_first_bad_key_is_reported_whatever_its_round() {
    let mut keys = random(40_000, 1, |r| r % 5000);
    (keys[20_001], keys[20_002], keys[39_000]) = (6001, 6002, 6003);
    in_rounds(|| assert!(assert_twins_panic!(count(&keys, 5000)).message.contains("6001")));
}

#[test]
#[cfg(debug_assertions)]
fn a_bin_overflows_wherever_its_updates_are_kept() {
    #[twin]
    #[gpu_use]
    fn run(keys: &[u32]) -> Vec<u8> {
        let mut counts = vec![0; 5000];
        #[gpu]
        for &key in keys {
            counts[key as usize] += 1;
        }
        counts
    }
    for (times, len) in [(255, 40_000), (256, 40_000), (255, 2000), (256, 2000)] {
        let mut keys = random(len, 1, |r| r % 4000);
        (0..times).for_each(|k| keys[k * 7] = 4321);
        let check = || match times {
            255 => _ = assert_twins!(run(&keys)),
            _ => _ = assert_twins_panic!(run(&keys)),
        };
        if len > 2000 { in_rounds(check) } else { under_every_schedule(check) }
    }
}

#[test]
fn a_field_s_partial_sums_may_wrap() {
    #[twin]
    #[gpu_use]
    fn run(keys: &[u32]) -> Vec<(u8, i8)> {
        let mut sums = vec![(1, 0); 50];
        #[gpu]
        for i in 0..keys.len() {
            sums[keys[i] as usize].1 += if i % 2 == 0 { 100 } else { -100 };
        }
        sums
    }
    let keys: Vec<u32> = (0..3000).map(|i| i / 2 % 47).collect();
    under_every_schedule(|| _ = assert_twins!(run(&keys)));
}

#[test]
fn busy_bins_are_cached() {
    #[twin]
    #[gpu_use]
    fn run(keys: &[u32], x: &[f32], bins: usize) -> (Vec<f32>, Vec<i16>, f32) {
        let (mut sums, mut lows, mut all) = (vec![0.5; bins], vec![2i16; bins], 0.0);
        #[gpu]
        for i in 0..keys.len() {
            let key = keys[i] as usize;
            sums[key] += x[i];
            lows[key] = lows[key].min(x[i] as i16);
            all += x[i];
        }
        (sums, lows, all)
    }
    let x = whole_floats(50_001, 3);
    for keys in keys(x.len(), 100_003) {
        assert!(explained("busy bins", || _ = assert_twins!(run(&keys, &x, 100_003))) > 0);
    }
}

#[twin]
#[gpu_use]
fn count_pairs(keys: &[u16], bins: usize) -> (Vec<u32>, Vec<[f32; 2]>, Vec<u32>) {
    let (mut counts, mut sums) = (vec![1; bins], vec![[0.5; 2]; bins / 2]);
    let (mut again, mut copies) = (vec![0; bins], vec![0; keys.len()]);
    #[gpu]
    for i in 0..keys.len() {
        let bin = keys[i] as usize % bins;
        counts[bin] = u32::wrapping_add(counts[bin], 1);
    }
    #[gpu]
    for i in 1..keys.len() {
        sums[keys[i] as usize % (bins / 2)][1] += (keys[i - 1] % 8) as f32;
    }
    // This must run each iteration once.
    #[gpu]
    for i in 2..keys.len() {
        let bin = keys[i] as usize % bins;
        again[bin] = u32::wrapping_add(again[bin], 2);
        copies[i] += 1;
    }
    (counts, sums, [again, copies].concat())
}

#[test]
fn a_histogram_in_slices() {
    under_every_schedule(|| _ = assert_twins!(count_pairs(&random(3001, 1, |r| r as u16), 701)));
    let keys = random(2_200_000, 1, |r| r as u16);
    assert!(
        explained("slices of a histogram", || _ = assert_twins!(count_pairs(&keys, 20_001))) > 0
    );
}

#[test]
fn a_large_addition_to_a_histogram_is_no_overflow() {
    #[twin]
    #[gpu_use]
    fn run(weights: &[u32]) -> Vec<u32> {
        let mut sums = vec![0; 300];
        #[gpu]
        for &weight in weights {
            sums[weight as usize % 300] += weight;
        }
        sums
    }
    under_every_schedule(|| _ = assert_twins!(run(&[3, 1 << 31, 299, 3])));
}

#[test]
fn floats_that_count_are_queued() {
    #[twin]
    #[gpu_use]
    fn run(keys: &[u32]) -> Vec<f32> {
        let mut counts = vec![0.5; 5000];
        #[gpu]
        for &key in keys {
            counts[key as usize] += 1.0;
        }
        counts
    }
    in_rounds(|| _ = assert_twins!(run(&random(40_000, 1, |r| r % 5000))));
}

#[test]
fn the_first_of_two_fused_loops_panics_first() {
    #[twin]
    #[gpu_use]
    fn run(picks: &[u32], keys: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let (mut picked, mut counts) = (vec![0; keys.len()], vec![0u32; 5000]);
        #[gpu]
        for i in 0..keys.len() {
            picked[i] = keys[picks[i] as usize];
        }
        #[gpu]
        for i in 0..keys.len() {
            counts[keys[i] as usize] += 1;
        }
        (picked, counts)
    }
    let [mut picks, mut keys] = [1, 2].map(|seed| random(40_000, seed, |r| r % 5000));
    (picks[39_999], keys[0]) = (50_000, 6000);
    with_schedule(queue_few, || assert_twins_panic!(run(&picks, &keys)));
}

#[test]
fn bins_that_follow_the_index_become_rows_only_if_those_are_many() {
    #[twin]
    #[gpu_use]
    fn run(x: &[f32], width: usize) -> Vec<f32> {
        let mut sums = vec![0.5; x.len() / width];
        #[gpu]
        for i in 0..x.len() {
            sums[i / width] += x[i];
        }
        sums
    }
    let x = whole_floats(60_000, 1);
    for (width, splits) in [(100, 1), (20_000, 0)] {
        assert_eq!(explained("split into axes", || _ = assert_twins!(run(&x, width))), splits);
    }
}

#[twin]
#[gpu_use]
fn counted_by_image(pixels: &[[u8; 2]], counts: &mut [u32], len: usize, pitch: usize) -> Vec<u32> {
    let images = pixels.len() / len;
    #[gpu]
    for image in 0..images {
        let first = (images - 1 - image) * pitch + 3;
        for at in 0..len {
            let [grey, alpha] = pixels[image * len + at];
            counts[first + grey as usize / 4] += 1;
            counts[first + 64 + alpha.min(9) as usize] += 2;
        }
    }
    counts.to_vec()
}

#[test]
fn an_image_counts_in_a_copy_of_its_own_bins() {
    const COPIED: &str = "a copy of its own bins";
    let start = random(4000, 2, |r| r % 100);
    for (images, len) in [(3, 20_001), (50, 700)] {
        let pixels = random(images * len, 1, |r| [r as u8, (r >> 8) as u8]);
        let count = |pitch| {
            let run = || {
                _ = assert_twins!(counted_by_image(&pixels, &mut start.clone()[1..], len, pitch))
            };
            explained(COPIED, run)
        };
        assert_eq!([count(74), count(79), count(70)], [1, 1, 0]);
        assert_twins_panic!(counted_by_image(&pixels, &mut vec![0; images * 74], len, 74));
    }
}

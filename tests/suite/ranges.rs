//! Loops at the edge of what the analysis of integers may assume.

use crate::support::*;

#[twin]
#[gpu_use]
fn page_ends(len: usize) -> u64 {
    let mut ends = vec![0u64; len];
    #[gpu]
    for i in 0..len {
        ends[i] = if i > 0 { (i as u64 * 4096).saturating_add(4096) } else { 0 };
    }
    ends[len - 1]
}

#[test]
fn a_border_is_not_narrowed_as_its_interior_is() {
    assert_twins!(page_ends(1 << 20));
}

each!(a_flag_may_be_updated_many_times, random(300, 1, |r| [r as u8 & 15; 32]), |x: [u8; 32],
                                                                                 i|
 -> u32 {
    let (mut is_whole, mut count) = (true, 0u32);
    for k in 0..32 {
        if is_whole && x[i][k] != x[0][k] { count += 1 } else { is_whole = false }
    }
    count
});

each!(an_index_may_use_its_state_twice_a_round, random(300, 1, |r| r), |x: u32, i| -> u32 {
    let mut hash = x[i];
    for _ in 0..32 {
        hash = hash.wrapping_mul(hash).wrapping_add(1);
    }
    x[(hash & 255) as usize]
});

#[twin]
#[gpu_use]
fn nearest_labels(distances: &[u32], width: usize) -> Vec<u32> {
    static LABELS: [u32; 1024] = [7; 1024];
    let mut out = vec![0; distances.len() / width];
    #[gpu]
    for r in 0..out.len() {
        let (mut best, mut label) = (LABELS.len(), 0);
        for j in 0..width {
            let own = distances[r * width + j] as usize;
            if own < best {
                best = own;
                label = LABELS[own];
            }
        }
        out[r] = label;
    }
    out
}

#[test]
fn a_share_of_a_minimum_does_not_prove_an_index() {
    let distances = random(256_000, 1, |r| if r % 300 == 0 { r % 1024 } else { 1_000_000_000 });
    assert_twins!(nearest_labels(&distances, 256));
    let (_, all) = emu::__private::dispatches(|| nearest_labels(&distances, 256));
    assert!(!all[0].explanation.contains("team:"), "{}", all[0].explanation);
}

#[twin]
#[gpu_use]
fn signed_extremes(x: &[u32], width: usize) -> Vec<(i32, i32)> {
    let mut out = vec![(0, 0); x.len() / width];
    #[gpu]
    for r in 0..out.len() {
        let (mut first, mut last) = (width as isize, -(width as isize));
        for j in 0..width {
            if x[r * width + j] > 0 {
                let own = j as isize;
                if own < first {
                    first = own;
                }
                if -own > last {
                    last = -own;
                }
            }
        }
        out[r] = (first as i32, last as i32);
    }
    out
}

#[test]
fn an_extreme_of_signed_indices_starts_from_its_identity() {
    let x = random(256_000, 1, |r| u32::from(r % 50 == 0));
    for width in [1000, 256_000] {
        assert_twins!(signed_extremes(&x, width));
    }
}

#[twin]
#[gpu_use]
fn looked_up_by_hash(table: &[u32]) -> Vec<u32> {
    let mut out = vec![0; 1000];
    #[gpu]
    for i in 0..out.len() {
        let seed = (i as u64).wrapping_add(0x9e37_79b9_7f4a_7c15);
        out[i] = table[(seed.wrapping_mul(0xff51_afd7_ed55_8ccd) >> 56) as usize];
    }
    out
}

#[test]
fn a_product_beyond_the_analysis_s_numbers_is_not_a_constant() {
    assert_twins!(looked_up_by_hash(&random(256, 1, |r| r)));
}

#[twin]
#[gpu_use]
fn two_taps(x: &[u32], a: f32, b: f32) -> Vec<u32> {
    let mut y = vec![0; 1000];
    #[gpu]
    for i in 0..y.len() {
        for distance in [a, b] {
            y[i] += x[i + distance as usize];
        }
    }
    y
}

#[test]
fn a_plan_is_not_reused_for_other_floats_that_became_indices() {
    let x = random(2000, 1, |r| r);
    assert_twins!(two_taps(&x, 0.0, 1.0));
    assert_twins!(two_taps(&x, 501.0, 902.0));
    assert_twins_panic!(two_taps(&x, 0.0, 5000.0));
}

#[twin]
#[gpu_use]
#[allow(clippy::reversed_empty_ranges)]
fn sums_of_backward_ranges(x: &[u32]) -> Vec<u32> {
    const START: usize = 1;
    let mut out = vec![0; x.len()];
    #[gpu]
    for i in 0..x.len() {
        out[i] = x[i..][START..START / 2].iter().fold(1, |all, own| (all >> 1) ^ own);
    }
    out
}

#[test]
fn a_constant_length_that_has_wrapped_is_not_counted_through() {
    assert_twins_panic!(sums_of_backward_ranges(&[1; 9]));
}

each!(signed_ranges_longer_than_their_type, NUMBERS, |x: u32, i| -> [Option<i64>; 3] {
    let end = x[i] as i64;
    [
        (i64::MIN..=end).rev().find(|v| v % 7 == 0),
        (i64::MIN..end).step_by(1 << 30).nth(3),
        (i64::MIN..=i64::MAX - end).rev().nth(1),
    ]
});

each!(ranges_of_every_number, NUMBERS, |x: u32, i| -> [Option<u64>; 2] {
    let all = || x[i] as u64..=u64::MAX;
    [all().rev().nth(i), all().rev().step_by(3).skip(i).find(|v| v % 2 == 0)]
});

#[cfg(target_pointer_width = "64")]
each!(long_steps_through_every_number, NUMBERS, |x: u32, i| -> [Option<u64>; 4] {
    let all = || x[i] as u64..=u64::MAX;
    [
        all().nth(usize::MAX),
        all().skip(usize::MAX - 40).max(),
        all().step_by(usize::MAX / 3).max(),
        Some((i64::MIN..x[i] as i64 * (1 << 57)).step_by(1 << 62).count() as u64),
    ]
});

#[test]
fn a_range_with_no_end_overflows() {
    #[twin]
    #[gpu_use]
    fn numbered(x: &[u32]) -> Vec<u8> {
        let mut out = vec![1; x.len()];
        #[gpu]
        for (own, k) in out.iter_mut().zip(0u8..) {
            *own = k;
        }
        out
    }

    define_run!(|x, i| { x[..=i].iter().zip(0u8..).map(|(v, k)| v + k as u32).sum::<u32>() });

    #[twin]
    #[gpu_use]
    fn sought(x: &[u32]) -> u32 {
        gpu!((0..x.len()).map(|i| (i as u8..).find(|k| k % 255 == 0).unwrap() as u32).sum())
    }

    assert_twins!(numbered(&[2; 255]));
    assert_twins!(run(&[2; 255]));
    for x in [&[2; 256][..], &[2; 300]] {
        // The twin's panic is located in std.
        assert_same(&on_device(|| outcome(|| numbered(x))).0, &outcome(|| plain!(numbered(x))));
        assert_same(&on_device(|| outcome(|| run(x))).0, &outcome(|| plain!(run(x))));
        assert_same(&on_device(|| outcome(|| sought(x))).0, &outcome(|| plain!(sought(x))));
    }
}

#[test]
fn a_range_with_no_end_never_just_stops() {
    #[gpu_use]
    fn first_negative() -> Option<i32> {
        const START: i32 = i32::MAX - (1 << 28);
        gpu!((START..).find(|k| *k < 0))
    }

    let message = on_device(|| outcome(first_negative)).0.expect_err("it ended without a match");
    let reason = if cfg!(debug_assertions) { "overflow" } else { "too many items" };
    assert!(message.contains(reason), "{message}");
}

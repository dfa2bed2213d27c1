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

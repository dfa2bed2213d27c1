//! Iterator chains as the parallel loop.

use crate::sharing::shares;
use crate::support::*;
use rayon::prelude::*;

shares!(totals(x: &[i32] = |r| (r % 21) as i32 - 10) -> (i32, f32, u64, usize, (i32, i32)) {
    #[gpu]
    let sum = x.iter().sum();
    #[gpu]
    let norm = x.iter().map(|v| (v % 3 * (v % 3)) as f32).sum::<f32>().sqrt();
    #[gpu]
    let product: u64 = (0..x.len().min(30)).map(|i| 1 + x[i].unsigned_abs() as u64 % 2).product();
    let pair = gpu!(x.iter().fold((0, i32::MIN), |(sum, most), &v| (sum + v, most.max(v))));
    (sum, norm, product, gpu!(x.iter().filter(|v| **v > 3).count()), pair)
});

shares!(extremes_keep_their_ties(x: &[f32] = |r| (r % 100) as f32) -> String {
    #[gpu]
    let most = x.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1));
    #[gpu]
    let least = x.iter().copied().zip(0u32..).min_by(|a, b| a.0.partial_cmp(&b.0).unwrap());
    let by_key = gpu!((0..x.len()).max_by_key(|i| x[*i] as u8 % 7));
    format!("{most:?} {least:?} {by_key:?} {:?}", gpu!(x.iter().map(|v| *v as i16 + 1).min()))
});

shares!(a_fold_that_keeps_the_best(x: &[f32] = |r| (r % 100) as f32) -> ((usize, f32), f32) {
    let best = gpu!(x.iter().enumerate().fold((0, f32::MIN), |best, (i, &v)| if v > best.1 { (i, v) } else { best }));
    (best, gpu!(x.iter().copied().fold(f32::MAX, f32::min)))
});

shares!(searches(x: &[u32] = |r| r % 600) -> (bool, bool, Option<usize>, Option<usize>, Option<u32>) {
    let any = gpu!(x.iter().any(|v| *v == 5));
    let all = gpu!(x.iter().all(|&v| {
        if v < 300 {
            return true;
        }
        v != 599
    }));
    let among_odd = gpu!(x.iter().filter(|v| **v % 2 == 1).position(|v| *v == 77));
    (any, all, gpu!(x.windows(2).position(|w| w[0] == w[1])), among_odd, gpu!(x.iter().copied().find(|v| *v > 590)))
});

shares!(collections(x: &[u32] = |r| r % 100) -> (Vec<u32>, GpuVec<f32>, Vec<(usize, u32)>) {
    #[gpu]
    let kept = x.iter().copied().filter(|v| v % 3 == 0).collect();
    #[gpu]
    let halves = x.iter().rev().map(|v| *v as f32 / 2.0).collect::<GpuVec<_>>();
    #[gpu]
    let numbered: Vec<_> = x.iter().filter_map(|v| v.checked_sub(50)).enumerate().collect();
    (kept, halves, numbered)
});

shares!(rayon_s_sources(x: &[i32] = |r| (r % 21) as i32) -> (Vec<i32>, i32) {
    let mut y = vec![0; x.len()];
    #[gpu]
    y.par_iter_mut().zip(x.par_iter()).for_each(|(out, value)| *out = value * 2);
    #[gpu]
    let total = y.par_chunks(4).map(|chunk| chunk[0]).sum();
    (y, total)
});

shares!(rayon_s_own_endings(x: &[i32] = |r| (r % 21) as i32) -> ((i32, i32), f32, Vec<i32>, Option<usize>) {
    let bounds = gpu!(x.par_iter().with_min_len(64).map(|v| (*v, *v)).reduce(|| (99, -1), |a, b| (a.0.min(b.0), a.1.max(b.1))));
    let most = gpu!((0..x.len()).into_par_iter().map(|i| x[i] as f32).reduce(|| 0.0, f32::max));
    let mut rises: Vec<i32> = gpu!(x.par_windows(2).map(|two| two[1] - two[0]).collect());
    #[gpu]
    rises.par_chunks_mut(3).enumerate().for_each(|(k, chunk)| chunk[0] += k as i32);
    let owned = rises.clone();
    (bounds, most, rises, gpu!(owned.into_par_iter().position_first(|v| v == 7)))
});

#[twin]
#[gpu_use]
fn sum_of_squares(x: &[f32]) -> f32 {
    let mut squares = vec![0.0; x.len()];
    #[gpu]
    squares.iter_mut().zip(x).for_each(|(square, v)| *square = v * v);
    #[gpu]
    let sum = squares.iter().sum();
    sum
}

#[test]
fn chains_share_data_on_the_device() {
    let stats = assert_twins!(sum_of_squares(&whole_floats(50_000, 1)));
    assert_eq!((stats.bytes_uploaded, stats.bytes_downloaded), (200_004, 4));
}

#[twin]
#[gpu_use]
fn summary(x: &[u32], mut halves: Vec<u32>) -> (u32, usize, u32, Vec<u32>) {
    #[gpu]
    let sum: u32 = x.iter().sum();
    let odd = gpu!(x.iter().filter(|v| **v % 2 == 1).count());
    #[gpu]
    for i in 0..x.len() {
        halves[i] = x[i] / 2;
    }
    let above = gpu!(x.iter().map(|v| u32::from(*v > sum / 999)).sum());
    (sum, odd, above, halves)
}

#[test]
fn chains_fuse_until_one_needs_a_result() {
    assert_eq!(assert_twins!(summary(&random(999, 1, |r| r % 99), vec![0; 999])).dispatches, 2);
}

shares!(collections_of_known_length(x: &[u32] = |r| r % 100) -> String {
    let (count, mut calls) = (x.len() / 3, 0u32);
    #[gpu]
    let pairs: Vec<_> = x.iter().zip(&x[count..]).enumerate().map(|(i, (a, b))| (i, a + b)).collect();
    #[gpu]
    let signed = (-3..=count as i64).rev().step_by(2).skip(1).take(count + 9).collect::<Vec<_>>();
    let gaps: GpuVec<u8> = gpu!(x.windows(2).map(|w| w[0].abs_diff(w[1]) as u8).collect());
    #[gpu]
    let mut heads: Vec<Option<u32>> = x.chunks(7).zip(1..).map(|(row, k)| row.get(k).copied()).collect();
    heads.push(None);
    #[gpu]
    let running: Vec<u32> = x.iter().map(|v| { calls += v; calls }).collect();
    #[gpu]
    let bounded: Vec<usize> = (0..{ calls += 1; count }).collect();
    format!("{pairs:?} {signed:?} {gaps:?} {heads:?} {running:?} {bounded:?} {calls}")
});

#[gpu_fn]
fn doubled(v: u32) -> u32 {
    2 * v
}

shares!(a_collection_may_take_the_name_of_what_it_uses(x: &[u32] = |r| r % 100) -> (Vec<u32>, Vec<u32>) {
    #[gpu]
    let x: Vec<_> = x.iter().map(|v| v + 1).collect();
    let at = |i: usize| x[i];
    #[gpu]
    let x: Vec<_> = (0..x.len()).rev().map(|i| at(i) + 1).collect();
    #[gpu]
    let doubled: Vec<_> = x.iter().map(|v| doubled(*v)).collect();
    (x, doubled)
});

shares!(a_collection_is_as_immutable_as_it_is_declared(x: &[u32] = |r| r % 100) -> u32 {
    #[gpu]
    let v: Vec<_> = x.iter().map(|v| v + 1).collect();
    let (lent, len) = (&v[..], v.len());
    let at = move |i: usize| lent[i % len];
    gpu!((0..len).map(|i| at(i + 1) ^ v[i]).fold(0, |a, b| a ^ b))
});

#[twin]
#[gpu_use]
fn pipeline(x: &[i32]) -> i32 {
    #[gpu]
    let squares: Vec<_> = x.iter().map(|v| v * v).collect();
    #[gpu]
    let gaps: Vec<_> = squares.iter().zip(x).map(|(square, v)| square - v).collect();
    #[gpu]
    let sum = gaps.iter().sum();
    sum
}

#[test]
fn a_collection_fuses_with_its_neighbours() {
    let x = random(999, 1, |r| (r % 21) as i32 - 10);
    let stats = assert_twins!(pipeline(&x));
    assert_eq!((stats.dispatches, stats.bytes_uploaded, stats.bytes_downloaded), (1, 4000, 4));
}

#[twin]
#[gpu_use]
fn mirrored(x: &[u32], mut out: Vec<u32>) -> Vec<u32> {
    #[gpu]
    let halves: Vec<_> = x.iter().map(|v| v / 2).collect();
    let last = halves.len() - 1;
    #[gpu]
    for i in 0..out.len() {
        out[i] = halves[i] + halves[last - i];
    }
    out
}

#[test]
fn a_collection_stays_on_the_device() {
    let stats = assert_twins!(mirrored(&random(1000, 1, |r| r), vec![0; 1000]));
    assert_eq!((stats.bytes_uploaded, stats.bytes_downloaded), (4000, 4000));
}

#[twin]
#[gpu_use]
fn quotients(x: &[u32], from: usize) -> Vec<u32> {
    #[gpu]
    let all: Vec<_> = x[from..].iter().map(|v| 100 / v).collect();
    all
}

#[test]
fn a_collection_panics_as_its_chain_does() {
    assert_twins_panic!(quotients(&[4, 0, 2], 1));
    assert_eq!(panic_of(|| quotients(&[4], 2)), panic_of(|| plain!(quotients(&[4], 2))));
}

#[twin]
#[gpu_use]
fn literal_bounds(bits: u32) -> (Vec<u64>, Vec<u8>, Vec<u64>) {
    #[gpu]
    let large: Vec<u64> = (5_000_000_000..5_000_000_009).collect();
    #[gpu]
    let bytes: Vec<u8> = (250..!0).collect();
    #[gpu]
    let shifted: Vec<u64> = (0..1 << bits).step_by(1 << 30).collect();
    (large, bytes, shifted)
}

#[test]
fn a_collection_s_length_follows_the_type_of_its_bounds() {
    assert_twins!(literal_bounds(33));
}

#[test]
fn a_filtered_vector_s_elements_are_inferred() {
    #[twin]
    #[gpu_use]
    fn run(x: &[u32]) -> Vec<u8> {
        #[gpu]
        let kept: Vec<_> = x.iter().filter(|v| **v > 1).map(|v| v + 1).collect();
        format!("{kept:?}").into_bytes()
    }

    assert_twins!(run(&[1, 5, 0, 2]));
}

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

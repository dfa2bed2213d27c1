//! Iterator chains.

use crate::case::Case;
use rayon::prelude::*;

pub const CHAINS: &[Case] = cases! {
    map_sum(x: f32, _y: u8 = |_| 0) -> f64, 4 {
        gpu!(x.iter().map(|v| (v * v) as f64).sum())
    } => {
        x.par_iter().map(|v| (v * v) as f64).sum()
    }

    filter_count(x: u8, _y: u8 = |_| 0) -> usize, 1 {
        gpu!(x.iter().filter(|byte| byte.is_ascii_digit()).count())
    } => {
        x.par_iter().filter(|byte| byte.is_ascii_digit()).count()
    }

    differences(x: f32, y: f32 = |len| len - 1), 8 {
        #[gpu]
        x.windows(2).zip(y.iter_mut()).for_each(|(pair, own)| *own = pair[1] - pair[0]);
    } => {
        x.par_windows(2).zip(y).for_each(|(pair, own)| *own = pair[1] - pair[0])
    }

    reversed(x: i16, y: i16 = |len| len), 4 {
        #[gpu]
        x.iter().rev().zip(y.iter_mut()).for_each(|(v, own)| *own = *v);
    } => {
        x.par_iter().rev().zip(y).for_each(|(v, own)| *own = *v)
    }

    downsampled(x: f32, y: f32 = |len| len / 10), 4.4 {
        #[gpu]
        x.chunks_exact(10).zip(y.iter_mut()).for_each(|(ten, own)| *own = ten.iter().sum());
    } => {
        x.par_chunks_exact(10).zip(y).for_each(|(ten, own)| *own = ten.iter().sum())
    }

    least_by_key(x: u32, _y: u8 = |_| 0) -> Option<usize>, 4 {
        gpu!(x.iter().copied().enumerate().min_by_key(|(_, v)| v.abs_diff(1 << 20))).map(|(at, _)| at)
    } => {
        x.par_iter().enumerate().min_by_key(|(_, v)| v.abs_diff(1 << 20)).map(|(at, _)| at)
    }

    all_finite(x: f32, _y: u8 = |_| 0) -> bool, 4 {
        gpu!(x.iter().all(|v| v.is_finite()))
    } => {
        x.par_iter().all(|v| v.is_finite())
    }

    kept(x: f32, y: f32 = |_| 0), 5 {
        *y = gpu!(x.iter().filter(|v| **v > 0.45).map(|v| v * 2.0).collect());
    } => {
        *y = x.par_iter().filter(|v| **v > 0.45).map(|v| v * 2.0).collect()
    }
};

//! The explicit level.

use crate::case::Case;
use rayon::prelude::*;

pub const EXPLICIT: &[Case] = cases! {
    mirrored_tiles(x: f32, y: f32 = |len| len), 8 {
        #[gpu(workgroups)]
        for g in 0..x.len() / 1000 {
            let mut tile = [0.0f32; 1000];
            #[gpu(threads)]
            for t in 0..1000 {
                tile[t] = x[g * 1000 + t];
            }
            #[gpu(threads)]
            for t in 0..1000 {
                y[g * 1000 + t] = tile[999 - t];
            }
        }
    } => {
        y.par_chunks_exact_mut(1000).zip(x.par_chunks_exact(1000)).for_each(|(own, tile)| {
            own.iter_mut().zip(tile.iter().rev()).for_each(|(own, v)| *own = *v)
        })
    }

    centred_tiles(x: f32, y: f32 = |len| len), 8 {
        #[gpu(workgroups)]
        for g in 0..x.len() / 500 {
            let mut sum = 0.0;
            #[gpu(threads)]
            for t in 0..500 {
                sum += x[g * 500 + t];
            }
            #[gpu(threads)]
            for t in 0..500 {
                y[g * 500 + t] = x[g * 500 + t] - sum / 500.0;
            }
        }
    } => {
        y.par_chunks_exact_mut(500).zip(x.par_chunks_exact(500)).for_each(|(own, tile)| {
            let mean = tile.iter().sum::<f32>() / 500.0;
            own.iter_mut().zip(tile).for_each(|(own, v)| *own = v - mean)
        })
    }
};

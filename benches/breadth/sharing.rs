//! Each way in which iterations share data.

use crate::case::Case;
use rayon::prelude::*;

/// Adds each of `x`'s pairs to `y`, as one would with rayon.
fn add_by_key<A: Sync, B>(x: &[A], y: &mut [B], pair: impl Fn(&A) -> (usize, B) + Sync)
where
    B: Copy + Default + Send + std::ops::AddAssign,
{
    let len = y.len();
    let count = |part: &[A]| {
        let mut bins = vec![B::default(); len];
        part.iter().map(&pair).for_each(|(key, value)| bins[key] += value);
        bins
    };
    let each = x.len().div_ceil(rayon::current_num_threads());
    for bins in x.par_chunks(each).map(count).collect::<Vec<_>>() {
        y.iter_mut().zip(bins).for_each(|(own, part)| *own += part);
    }
}

pub const SHARING: &[Case] = cases! {
    summary(x: f32, _y: u8 = |_| 0) -> [f32; 3], 4 {
        let (mut sum, mut low, mut high) = (0.0, f32::MAX, f32::MIN);
        #[gpu]
        for i in 0..x.len() {
            sum += x[i];
            low = low.min(x[i]);
            high = high.max(x[i]);
        }
        [sum, low, high]
    } => {
        let join = |a: [f32; 3], b: [f32; 3]| [a[0] + b[0], a[1].min(b[1]), a[2].max(b[2])];
        x.par_iter().map(|v| [*v; 3]).reduce(|| [0.0, f32::MAX, f32::MIN], join)
    }

    nearest(x: [f32; 3], _y: u8 = |_| 0) -> usize, 12 {
        let (mut best, mut at) = (f32::MAX, 0);
        #[gpu]
        for i in 0..x.len() {
            let distance: f32 = x[i].iter().map(|v| (v - 0.25) * (v - 0.25)).sum();
            if distance < best {
                best = distance;
                at = i;
            }
        }
        at
    } => {
        let distance = |own: &[f32; 3]| own.iter().map(|v| (v - 0.25) * (v - 0.25)).sum::<f32>();
        let pairs = x.par_iter().map(distance).enumerate();
        pairs.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(at, _)| at)
    }

    counts(x: u32, y: u32 = |_| 1000), 4 {
        #[gpu]
        for i in 0..x.len() {
            y[x[i] as usize % 1000] += 1;
        }
    } => {
        add_by_key(x, y, |v| (*v as usize % 1000, 1))
    }

    counts_u16(x: i16, y: u32 = |_| 1 << 16), 2 {
        #[gpu]
        for i in 0..x.len() {
            y[x[i] as u16 as usize] += 1;
        }
    } => {
        add_by_key(x, y, |v| (*v as u16 as usize, 1))
    }

    group_sums(x: (u8, f32), y: f32 = |_| 256), 8 {
        #[gpu]
        for &(key, value) in x.iter() {
            y[key as usize] += value;
        }
    } => {
        add_by_key(x, y, |(key, value)| (*key as usize, *value))
    }

    gather(x: u32, y: u32 = |len| len), 8 {
        #[gpu]
        for i in 0..x.len() {
            y[i] = x[(i + x[i] as usize % 64).min(x.len() - 1)];
        }
    } => {
        let pick = |i: usize| x[(i + x[i] as usize % 64).min(x.len() - 1)];
        y.par_iter_mut().enumerate().for_each(|(i, own)| *own = pick(i))
    }

    scatter(x: u32, y: u32 = |len| len + 64), 8 {
        #[gpu]
        for i in 0..x.len() {
            y[i + x[i] as usize % 64] = x[i];
        }
    }

    unique(x: u32, y: u32 = |len| len), 8 {
        #[gpu(unsafe(unique(y)))]
        for i in 0..x.len() {
            y[i ^ (x[i & !7] as usize & 7)] = x[i];
        }
    }

    running_sum(x: f32, y: f32 = |len| len), 8 {
        let mut sum = 0.0;
        #[gpu]
        for i in 0..x.len() {
            sum += x[i];
            y[i] = sum;
        }
    }

    offsets(x: u8, y: usize = |len| len), 9 {
        let mut end = 0;
        #[gpu]
        for i in 0..x.len() {
            y[i] = end;
            end += x[i] as usize;
        }
    }

    line_starts(x: u8, y: u32 = |_| 0), 1 {
        *y = gpu!((0..x.len()).filter(|i| x[*i] == b'\n').map(|i| i as u32 + 1).collect());
    } => {
        *y = (0..x.len()).into_par_iter().filter(|i| x[*i] == b'\n').map(|i| i as u32 + 1).collect()
    }

    search(x: i32, _y: u8 = |_| 0) -> Option<usize>, 4 {
        let mut found = None;
        #[gpu]
        for i in 1..x.len() {
            if x[i] - x[i - 1] > 20 {
                found = Some(i);
                break;
            }
        }
        found
    } => {
        (1..x.len()).into_par_iter().find_first(|i| x[*i] - x[i - 1] > 20)
    }
};

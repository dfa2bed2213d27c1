//! Nests over rows and columns.

use crate::case::Case;
use emu::prelude::*;
use rayon::prelude::*;
use std::hint::black_box;

/// Each case is the body of a loop over the rows, given one of each side and their widths.
macro_rules! rows {
    ($($name:ident($row:ident: $a:ty = $width:literal, $out:ident: $b:ty = $wide:literal), $bytes:literal
        { $($body:tt)* })*) => {
        cases! {$(
            $name(x: $a, y: $b = |len| len / $width * $wide), $bytes {
                let (width, wide) = black_box(($width, $wide));
                #[gpu]
                for ($row, $out) in x.chunks_exact(width).zip(y.chunks_exact_mut(wide)) {
                    $($body)*
                }
            } => {
                let (width, wide) = black_box(($width, $wide));
                let rows = x.par_chunks_exact(width).zip(y.par_chunks_exact_mut(wide));
                rows.for_each(|($row, $out)| { $($body)* })
            }
        )*}
    };
}

pub const ROWS: &[Case] = rows! {
    row_means(row: f32 = 250, out: f32 = 1), 4 {
        out[0] = row.iter().sum::<f32>() / row.len() as f32;
    }

    row_shares(row: f32 = 40, out: f32 = 40), 8 {
        let total: f32 = row.iter().map(|v| v.abs()).sum();
        for (own, v) in out.iter_mut().zip(row) {
            *own = v / total;
        }
    }

    row_peaks(row: f32 = 1000, out: u32 = 1), 4 {
        let mut at = 0;
        for c in 1..row.len() {
            if row[c] > row[at] {
                at = c;
            }
        }
        out[0] = at as u32;
    }

    row_scans(row: i32 = 25, out: i32 = 25), 8 {
        let mut sum = 0;
        for (own, v) in out.iter_mut().zip(row) {
            sum += v;
            *own = sum;
        }
    }

    row_smoothing(row: f32 = 1000, out: f32 = 1000), 8 {
        let mut level = 0.0;
        for (own, v) in out.iter_mut().zip(row) {
            level = 0.8 * level + 0.2 * v;
            *own = level;
        }
    }

    row_hashes(row: u8 = 200, out: u32 = 1), 1 {
        out[0] = row.iter().fold(0x811c_9dc5, |all: u32, v| (all ^ *v as u32).wrapping_mul(0x0100_0193));
    }

    row_filters(row: f32 = 500, out: f32 = 500), 6 {
        let mut len = 0;
        for v in row {
            if *v > 0.0 {
                out[len] = *v;
                len += 1;
            }
        }
    }

    row_counts(row: u8 = 1000, out: u32 = 16), 1.1 {
        for v in row {
            out[*v as usize / 16] += 1;
        }
    }
};

pub const GRIDS: &[Case] = cases! {
    column_sums(x: f32, y: f32 = |_| 10), 4 {
        let width = y.len();
        #[gpu]
        for r in 0..x.len() / width {
            for c in 0..width {
                y[c] += x[r * width + c];
            }
        }
    } => {
        let add = |a: [f32; 10], b: [f32; 10]| std::array::from_fn(|c| a[c] + b[c]);
        let sums = x.as_chunks().0.par_iter().copied().reduce(|| [0.0; 10], add);
        y.iter_mut().zip(sums).for_each(|(own, sum)| *own += sum)
    }

    column_scans(x: f32, y: f32 = |len| len), 8 {
        let width = black_box(100);
        #[gpu]
        for c in 0..width {
            let mut sum = 0.0;
            for r in 0..x.len() / width {
                sum += x[r * width + c];
                y[r * width + c] = sum;
            }
        }
    }

    planes(x: u8, y: u8 = |len| len), 2 {
        let (channels, pixels) = black_box((3, x.len() / 3));
        #[gpu]
        for c in 0..channels {
            for p in 0..pixels {
                y[c * pixels + p] = x[p * channels + c];
            }
        }
    } => {
        let (channels, pixels) = black_box((3, x.len() / 3));
        y.par_chunks_exact_mut(pixels).enumerate().for_each(|(c, plane)| {
            plane.par_iter_mut().enumerate().for_each(|(p, own)| *own = x[p * channels + c])
        })
    }

    rotated(x: u32, y: u32 = |len| len), 8 {
        let side = x.len().isqrt();
        #[gpu]
        for r in 0..side {
            for c in 0..side {
                y[c * side + side - 1 - r] = x[r * side + c];
            }
        }
    } => {
        let side = x.len().isqrt();
        y.par_chunks_exact_mut(side).take(side).enumerate().for_each(|(c, row)| {
            row.iter_mut().rev().enumerate().for_each(|(r, own)| *own = x[r * side + c])
        })
    }

    edges(x: u8, y: u8 = |len| len), 2 {
        let side = x.len().isqrt();
        #[gpu]
        for r in 1..side - 1 {
            for c in 1..side - 1 {
                y[r * side + c] = edge(x, side, r, c);
            }
        }
    } => {
        let side = x.len().isqrt();
        y.par_chunks_exact_mut(side).enumerate().take(side - 1).skip(1).for_each(|(r, row)| {
            (1..side - 1).for_each(|c| row[c] = edge(x, side, r, c))
        })
    }

    life(x: bool, y: bool = |len| len), 2 {
        let side = x.len().isqrt();
        #[gpu]
        for r in 0..side {
            for c in 0..side {
                y[r * side + c] = lives(x, side, r, c);
            }
        }
    } => {
        let side = x.len().isqrt();
        y.par_chunks_exact_mut(side).take(side).enumerate().for_each(|(r, row)| {
            (0..side).for_each(|c| row[c] = lives(x, side, r, c))
        })
    }
};

#[gpu_fn]
fn edge(x: &[u8], side: usize, r: usize, c: usize) -> u8 {
    let at = |down: usize, across: usize| x[(r + down - 1) * side + c + across - 1] as i32;
    let across = at(0, 2) + 2 * at(1, 2) + at(2, 2) - at(0, 0) - 2 * at(1, 0) - at(2, 0);
    let down = at(2, 0) + 2 * at(2, 1) + at(2, 2) - at(0, 0) - 2 * at(0, 1) - at(0, 2);
    (across.abs() + down.abs()).min(255) as u8
}

#[gpu_fn]
fn lives(x: &[bool], side: usize, r: usize, c: usize) -> bool {
    let mut around = 0;
    for down in [side - 1, 0, 1] {
        for across in [side - 1, 0, 1] {
            around += x[(r + down) % side * side + (c + across) % side] as u32;
        }
    }
    around == 3 || (around == 4 && x[r * side + c])
}

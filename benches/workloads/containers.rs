//! `heat` and `matmul` through a container's `Index`. Set each beside its flat twin.

use crate::harness::relative_error;
use crate::loops::{heat, matmul};
use crate::{SIDE, TOLERANCE, Workload, floats};
use emu::prelude::*;
use std::ops::{Index, IndexMut};

pub const CONTAINERS: &[Workload] = &[
    ("heat_by_index", |bench| {
        let (u, mut want) = (Square::of(floats(SIDE * SIDE, 1)), GpuVec::filled(0.0, SIDE * SIDE));
        heat(&u.cells, &mut want, SIDE);
        bench.report(
            Square::of(GpuVec::filled(0.0, SIDE * SIDE)),
            |v| heat_by_index(&u, v),
            TOLERANCE,
            |got| relative_error(&got.cells, &want),
        );
    }),
    ("matmul_by_index", |bench| {
        let n = 4096;
        let ([a, b], mut want) =
            ([1, 2].map(|seed| Square::of(floats(n * n, seed))), GpuVec::filled(0.0, n * n));
        matmul(&a.cells, &b.cells, &mut want, n, n);
        bench.report(
            Square::of(GpuVec::filled(0.0, n * n)),
            |z| matmul_by_index(&a, &b, z),
            TOLERANCE,
            |got| relative_error(&got.cells, &want),
        );
    }),
];

#[derive(GpuData)]
struct Square {
    side: usize,
    cells: GpuVec<f32>,
}

impl Square {
    fn of(cells: GpuVec<f32>) -> Square {
        Square { side: cells.len().isqrt(), cells }
    }
}

#[gpu_fn]
impl Index<(usize, usize)> for Square {
    type Output = f32;

    fn index(&self, (r, c): (usize, usize)) -> &f32 {
        &self.cells[r * self.side + c]
    }
}

#[gpu_fn]
impl IndexMut<(usize, usize)> for Square {
    fn index_mut(&mut self, (r, c): (usize, usize)) -> &mut f32 {
        &mut self.cells[r * self.side + c]
    }
}

#[gpu_use]
fn heat_by_index(u: &Square, v: &mut Square) {
    #[gpu]
    for r in 1..u.side - 1 {
        for c in 1..u.side - 1 {
            let around = u[(r, c - 1)] + u[(r, c + 1)] + u[(r - 1, c)] + u[(r + 1, c)];
            v[(r, c)] = u[(r, c)] + 0.1 * (around - 4.0 * u[(r, c)]);
        }
    }
}

#[gpu_use]
fn matmul_by_index(a: &Square, b: &Square, z: &mut Square) {
    #[gpu]
    for r in 0..z.side {
        for c in 0..z.side {
            let mut sum = 0.0;
            for k in 0..a.side {
                sum += a[(r, k)] * b[(k, c)];
            }
            z[(r, c)] = sum;
        }
    }
}

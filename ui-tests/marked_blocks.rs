use emu::prelude::*;

#[derive(GpuData)]
struct Grid(Vec<f32>);

#[gpu_fn]
impl Grid {
    fn zeros(len: usize) -> Grid {
        Grid(vec![0.0; len])
    }
}

#[derive(Clone, Copy, GpuType)]
struct Mass(f32);

#[gpu_fn]
impl std::iter::Sum for Mass {
    fn sum<I: Iterator<Item = Mass>>(all: I) -> Mass {
        Mass(all.map(|own| own.0).sum())
    }
}

fn main() {}

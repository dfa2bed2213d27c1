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

#[gpu_fn]
trait Heavy {
    fn weight(&self) -> f32 {
        1.0
    }
}

#[gpu_fn]
impl Heavy for Mass {}

#[gpu_fn]
impl Mass {
    #[gpu_fn(skip)]
    fn weight(&self) -> f32 {
        9.8 * self.0
    }
}

#[gpu_use]
fn weigh(masses: &[Mass], out: &mut [f32]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = masses[i].weight();
    }
}

fn main() {}

use emu::prelude::*;

#[derive(Clone, Copy, GpuType)]
struct Mass(f32);

#[gpu_fn]
trait Scaled {
    fn scaled(&self, by: impl Fn(f32) -> f32) -> f32;
}

#[gpu_fn]
impl Scaled for Mass {
    fn scaled(&self, by: impl Fn(f32) -> f32) -> f32 {
        by(self.0)
    }
}

impl Mass {
    fn scaled(&self, by: impl Fn(f32) -> f32) -> f32 {
        by(9.8 * self.0)
    }
}

fn main() {}

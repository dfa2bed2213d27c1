//! Methods that take `&mut self`, which only rustc can see.

use emu::prelude::*;

#[derive(Clone, Copy, GpuType)]
struct Noise {
    state: u32,
}

#[gpu_fn]
impl Noise {
    fn draw(&mut self) -> u32 {
        self.state = self.state.wrapping_mul(1_664_525).wrapping_add(1);
        self.state
    }
}

#[gpu_use]
fn one_for_all_iterations(out: &mut [u32]) {
    let mut noise = Noise { state: 7 };
    #[gpu]
    for i in 0..out.len() {
        out[i] = noise.draw();
    }
}

#[gpu_use]
fn not_seen_to_change(all: &mut Vec<Noise>, out: &mut [u32]) {
    let sources = all.as_mut_slice();
    #[gpu]
    for i in 0..out.len() {
        out[i] = sources[i].draw();
    }
}

#[gpu_fn]
impl Noise {
    fn skip(&mut self, count: u32) {
        self.state += count;
    }
}

#[gpu_use]
fn under_one_of_std_s_names(x: &[u32], mut noise: Noise) {
    #[gpu]
    for i in 0..x.len() {
        noise.skip(x[i]);
    }
}

#[gpu_fn]
impl Noise {
    fn is_even(self, n: u32) -> bool {
        n == 0 || self.is_odd(n - 1)
    }

    fn is_odd(self, n: u32) -> bool {
        n != 0 && self.is_even(n - 1)
    }
}

fn main() {}

//! Misuse of `#[gpu_fn]`.

use emu::prelude::*;

#[gpu_fn]
struct OnAStruct;

#[gpu_fn(inline)]
fn with_an_option() {}

#[gpu_fn(associative)]
fn with_one_operand(a: u32) -> u32 {
    a
}

#[gpu_fn]
async fn waiting() {}

#[gpu_fn]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[derive(Clone, Copy, GpuType)]
struct Depth(u32);

#[gpu_fn]
impl Depth {
    fn leaves(self) -> u32 {
        if self.0 == 0 { 1 } else { 2 * Self::leaves(Depth(self.0 - 1)) }
    }

    fn drain(&mut self) {
        if self.0 > 0 {
            self.0 -= 1;
            self.drain();
        }
    }
}

#[gpu_fn]
impl PartialEq for Depth {
    fn eq(&self, other: &Depth) -> bool {
        self.0 == other.0
    }

    fn ne(&self, other: &Depth) -> bool {
        self.0 != other.0
    }
}

#[gpu_fn]
fn allocating(n: usize) -> usize {
    vec![0u8; n].len()
}

#[gpu_fn]
fn with_a_marked_loop(x: &mut [u32]) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = 0;
    }
}

// A helper's mistakes are not reported again where it is called.
#[gpu_use]
fn calling_them(x: &mut [u32]) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = factorial(x[i]) + allocating(i) as u32;
    }
}

fn main() {}

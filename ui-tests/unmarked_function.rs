//! Loops in a function that lacks `#[gpu_use]`.

use emu::prelude::*;

fn forgotten(x: &mut [u32]) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = 0;
    }
}

#[gpu_use]
fn only_on_the_outer_function(x: &mut [u32]) {
    fn inner(x: &mut [u32]) {
        #[gpu]
        for i in 0..x.len() {
            x[i] = 0;
        }
    }
    inner(x);
}

fn main() {}

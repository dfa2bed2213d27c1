#![allow(static_mut_refs)]

use emu::prelude::*;

static mut GAIN: u32 = 1;

#[gpu_use]
unsafe fn amplify(samples: &mut [u32]) {
    unsafe {
        #[gpu]
        for i in 0..samples.len() {
            samples[i] *= GAIN;
        }
    }
}

#[gpu_fn]
#[allow(unsafe_op_in_unsafe_fn)]
unsafe fn amplified(sample: u32) -> u32 {
    sample * GAIN
}

fn main() {}

//! Brings the GPU up to speed. Under Vulkan it lowers its clocks severalfold when it is mostly idle,
//! as it is while shaders compile.

use emu::prelude::*;
use std::cell::Cell;
use std::time::Instant;

const PATIENCE: f64 = 1.5;

thread_local! {
    static FASTEST: Cell<Option<f64>> = const { Cell::new(None) };
}

#[gpu_use]
fn churn(states: &mut GpuVec<u32>) {
    #[gpu]
    for state in states.iter_mut() {
        for step in 0..8000u32 {
            *state = (*state ^ step).wrapping_mul(0x2c1b_3c6d).rotate_left(5);
        }
    }
}

/// Keeps the device busy until it is as fast as at the end of the first call.
pub fn raise() {
    let (start, mut states) = (Instant::now(), GpuVec::filled(1, 1 << 20));
    let mut least = f64::INFINITY;
    while start.elapsed().as_secs_f64() < PATIENCE
        && FASTEST.get().is_none_or(|fastest| least > 1.04 * fastest)
    {
        let before = Instant::now();
        (0..3).for_each(|_| churn(&mut states));
        emu::sync();
        least = least.min(before.elapsed().as_secs_f64());
    }
    FASTEST.set(FASTEST.get().or(Some(least)));
}

//! Many jobs at once.

use crate::{mebibytes, seconds};
use emu::prelude::*;

fn job(len: usize) -> GpuFuture<u32> {
    gpu_async!(move || {
        let mut x = Vec::from_iter(0..len as u32);
        #[gpu]
        for own in &mut x {
            *own = (0..200)
                .fold(*own, |state, k| (state ^ k).wrapping_mul(2_654_435_761).rotate_left(5));
        }
        x[len - 1]
    })
}

pub fn many() {
    for (count, len) in [(10_000, 1 << 10), (200, 1 << 20)] {
        let want = job(len).wait();
        let in_turn = seconds(|| assert!((0..count).all(|_| job(len).wait() == want)));
        let at_once = seconds(|| {
            let jobs: Vec<_> = (0..count).map(|_| job(len)).collect();
            assert_eq!(
                futures::executor::block_on(futures::future::join_all(jobs)),
                vec![want; count]
            );
        });
        let [in_turn, at_once] = [in_turn, at_once].map(|time| 1e6 * time / count as f64);
        let peak = mebibytes("VmHWM");
        println!(
            "{count} jobs of {len}: {in_turn:.0} µs each in turn, {at_once:.0} µs at once; peak {peak:.0} MiB"
        );
    }
}

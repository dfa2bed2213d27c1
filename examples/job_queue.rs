//! A persistent kernel: a fixed number of workgroups take jobs from a queue until it is empty, and
//! the last to finish adds up what they all found. It is one dispatch.
//!
//! Each job counts the primes in a range, which takes longer the higher that lies.

use emu::prelude::*;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::Instant;

const WORKERS: usize = 1024;
const JOB: u32 = 1024;

#[gpu_fn]
fn is_prime(n: u32) -> bool {
    let mut divisor = 3;
    while divisor * divisor <= n && !n.is_multiple_of(divisor) {
        divisor += 2;
    }
    n == 2 || (n > 2 && n % 2 == 1 && divisor * divisor > n)
}

#[gpu_use]
pub fn primes_below(end: u32) -> u32 {
    let next = AtomicU32::new(0);
    let finished = AtomicU32::new(0);
    let found = [const { AtomicU32::new(0) }; WORKERS];
    let total = AtomicU32::new(0);
    #[gpu(workgroups)]
    for worker in 0..WORKERS {
        let mut own = 0;
        loop {
            let first = next.fetch_add(JOB, Relaxed);
            if first >= end {
                break;
            }
            #[gpu(threads)]
            for n in first..end.min(first + JOB) {
                own += u32::from(is_prime(n));
            }
        }
        found[worker].store(own, Relaxed);
        // This publishes the store above, and lets the last worker see all the others'.
        if finished.fetch_add(1, AcqRel) as usize == WORKERS - 1 {
            let mut all = 0;
            #[gpu(threads)]
            for part in &found {
                all += part.load(Relaxed);
            }
            total.store(all, Relaxed);
        }
    }
    total.into_inner()
}

pub fn main() {
    let (end, start) = (100_000, Instant::now());
    let (primes, time) = (primes_below(end), start.elapsed());
    assert_eq!(primes as usize, (0..end).filter(|n| is_prime(*n)).count());
    let device = emu::Device::default();
    println!("{primes} primes on {} in {time:.1?}, with its compilation", device.name());
}

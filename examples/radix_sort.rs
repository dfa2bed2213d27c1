//! A stable radix sort, four bits a pass.
//!
//! Each workgroup counts the digits of one tile of keys. A scan turns the counts into places. Then
//! each workgroup sorts its tile by the digit, so that it can write runs of neighbours.

#![allow(clippy::needless_range_loop)]

use emu::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

const BITS: u32 = 4;
const DIGITS: usize = 1 << BITS;
const THREADS: usize = 256;
/// The keys of one thread.
const OWN: usize = 8;
const TILE: usize = THREADS * OWN;

#[gpu_fn]
fn digit(key: u32, pass: u32) -> usize {
    (key >> (pass * BITS)) as usize % DIGITS
}

#[gpu_fn]
fn sum_below(counts: &[u32], digit: usize) -> u32 {
    (0..DIGITS).map(|other| counts[other] * u32::from(other < digit)).sum()
}

/// Sorts `keys`, whose number is a multiple of 16,384. `spare` has room for as many.
#[gpu_use]
pub fn sort(keys: &mut GpuVec<u32>, spare: &mut GpuVec<u32>) {
    let (tiles, last) = (keys.len() / TILE, keys.len().saturating_sub(1));
    // For each digit and tile: its keys, those of lower digits, and those of earlier tiles.
    let mut sizes = vec![0u32; DIGITS * tiles];
    let mut starts = vec![0u32; DIGITS * tiles];
    let mut places = vec![0u32; DIGITS * tiles];
    let mut totals = vec![0u32; DIGITS];
    for pass in 0..u32::BITS / BITS {
        #[gpu(workgroups)]
        for g in 0..tiles {
            let mut counts = [0; DIGITS];
            #[gpu(threads)]
            for i in 0..TILE {
                counts[digit(keys[g * TILE + i], pass)] += 1;
            }
            #[gpu(threads)]
            for d in 0..DIGITS {
                sizes[d * tiles + g] = counts[d];
                starts[g * DIGITS + d] = sum_below(&counts, d);
            }
        }

        #[gpu(workgroups)]
        for d in 0..DIGITS {
            let mut before = 0;
            #[gpu(threads)]
            for part in 0..tiles / OWN {
                for k in 0..OWN {
                    places[d * tiles + part * OWN + k] = before;
                    before += sizes[d * tiles + part * OWN + k];
                }
            }
            totals[d] = before;
        }

        // Every key has a place of its own.
        #[gpu(workgroups, unsafe(unique(spare)))]
        for g in 0..tiles {
            // Each thread touches only its own part of these, so they are in registers.
            let (mut own, mut ranks) = ([[0; OWN]; THREADS], [[0; OWN]; THREADS]);
            #[gpu(threads)]
            for t in 0..THREADS {
                own[t].copy_from_slice(&keys[g * TILE + t * OWN..][..OWN]);
            }
            let mut shifts = [0; DIGITS];
            #[gpu(threads)]
            for d in 0..DIGITS {
                let first = sum_below(&totals, d) + places[d * tiles + g];
                shifts[d] = first.wrapping_sub(starts[g * DIGITS + d]);
            }
            // Atomics let the threads store wherever they like.
            let sorted = [const { AtomicU32::new(0) }; TILE];
            for half in 0..2 {
                if half > 0 {
                    #[gpu(threads)]
                    for t in 0..THREADS {
                        own[t] = std::array::from_fn(|k| sorted[t * OWN + k].load(Relaxed));
                    }
                }
                // Four counts of 16 bits, so that one scan ranks the keys by two bits.
                let field = |key: u32| 16 * (key >> (pass * BITS + 2 * half) & 3);
                let mut counts = 0u64;
                #[gpu(threads)]
                for t in 0..THREADS {
                    for k in 0..OWN {
                        ranks[t][k] = (counts >> field(own[t][k])) as u32;
                        counts += 1 << field(own[t][k]);
                    }
                }
                let lower = counts.wrapping_mul(0x0001_0001_0001_0000);
                #[gpu(threads)]
                for t in 0..THREADS {
                    for k in 0..OWN {
                        let place = ranks[t][k].wrapping_add((lower >> field(own[t][k])) as u32);
                        sorted[place as usize % TILE].store(own[t][k], Relaxed);
                    }
                }
            }
            #[gpu(threads)]
            for i in 0..TILE {
                let key = sorted[i].load(Relaxed);
                let place = shifts[digit(key, pass)].wrapping_add(i as u32) as usize;
                // If nothing can panic, the host need not wait before it starts the next pass.
                spare[place.min(last)] = key;
            }
        }
        std::mem::swap(keys, spare);
    }
}

pub fn main() {
    let mut rng = Rng::new(1, 0);
    let mut plain: Vec<u32> = (0..64 * TILE).map(|_| rng.next_u32()).collect();
    let (mut keys, start) = (GpuVec::from_slice(&plain), Instant::now());
    sort(&mut keys, &mut GpuVec::filled(0, plain.len()));
    let (keys, time) = (keys.into_vec(), start.elapsed());
    plain.sort_unstable();
    assert!(keys == plain);
    let device = emu::Device::default();
    println!("{} keys on {} in {time:.1?}, with its compilation", keys.len(), device.name());
}

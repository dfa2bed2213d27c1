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

/// Sorts `keys`, whose number is a multiple of 2,048. `spare` has room for as many.
#[gpu_use]
pub fn sort(keys: &mut GpuVec<u32>, spare: &mut GpuVec<u32>) {
    let tiles = keys.len() / TILE;
    let mut places = vec![0u32; DIGITS * tiles];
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
                places[d * tiles + g] = counts[d];
            }
        }

        let mut before = 0;
        #[gpu]
        for place in &mut places {
            let count = *place;
            *place = before;
            before += count;
        }

        // Every key has a place of its own.
        #[gpu(workgroups, unsafe(unique(spare)))]
        for g in 0..tiles {
            let mut own = [[0; OWN]; THREADS];
            // For each digit, how many keys of each thread have it, and then where its next one goes.
            let mut ranks = [0u32; DIGITS * THREADS];
            #[gpu(threads)]
            for t in 0..THREADS {
                own[t].copy_from_slice(&keys[g * TILE + t * OWN..][..OWN]);
                for key in own[t] {
                    ranks[digit(key, pass) * THREADS + t] += 1;
                }
            }
            let mut rank = 0;
            #[gpu(threads)]
            for t in 0..THREADS {
                let counts: [u32; DIGITS] = std::array::from_fn(|k| ranks[t * DIGITS + k]);
                for k in 0..DIGITS {
                    ranks[t * DIGITS + k] = rank;
                    rank += counts[k];
                }
            }
            let mut shifts = [0; DIGITS];
            #[gpu(threads)]
            for d in 0..DIGITS {
                shifts[d] = places[d * tiles + g].wrapping_sub(ranks[d * THREADS]);
            }
            // Atomics let the threads store wherever they like.
            let sorted = [const { AtomicU32::new(0) }; TILE];
            #[gpu(threads)]
            for t in 0..THREADS {
                let mine = own[t];
                for key in mine {
                    let rank = &mut ranks[digit(key, pass) * THREADS + t];
                    sorted[*rank as usize % TILE].store(key, Relaxed);
                    *rank += 1;
                }
            }
            #[gpu(threads)]
            for i in 0..TILE {
                let key = sorted[i].load(Relaxed);
                spare[shifts[digit(key, pass)].wrapping_add(i as u32) as usize] = key;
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

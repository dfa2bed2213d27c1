use emu::prelude::*;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::atomic::{AtomicU32, fence};

#[gpu_use]
fn neighbours_race(y: &mut [u32]) {
    #[gpu(workgroups)]
    for g in 0..y.len() {
        let mut tile = [1; 256];
        #[gpu(threads)]
        for t in 0..255 {
            tile[t] += tile[t + 1];
        }
        y[g] = tile[0];
    }
}

#[gpu_use]
fn each_thread_needs_the_last(y: &mut [u32]) {
    #[gpu(workgroups)]
    for g in 0..y.len() {
        let mut hash = 1;
        #[gpu(threads)]
        for t in 0..256 {
            hash = hash * 31 + t;
        }
        y[g] = hash;
    }
}

#[gpu_use]
fn misplaced_marks(y: &mut [[u32; 64]]) {
    #[gpu(threads)]
    for row in y.iter_mut() {
        row[0] = 1;
    }
    #[gpu]
    for row in y.iter_mut() {
        #[gpu(threads)]
        for t in 0..64 {
            row[t] = 1;
        }
    }
    #[gpu(workgroups)]
    for row in y.iter_mut() {
        #[gpu(threads, exact)]
        for t in 0..64 {
            row[t] = 1;
        }
        #[gpu(threads)]
        for t in 0..64 {
            #[gpu(threads)]
            for k in 0..4 {
                row[t] += k;
            }
            let own = vec![0; 4];
            row[t] += own[0];
        }
    }
}

static HITS: AtomicU32 = AtomicU32::new(0);

#[gpu_use]
fn shared_atomics(bins: &[AtomicU32], total: Arc<AtomicU32>) {
    #[gpu]
    for i in 0..100 {
        bins[i].fetch_add(1, Relaxed);
        total.fetch_add(1, Relaxed);
        HITS.fetch_add(1, Relaxed);
    }
}

#[gpu_use]
fn counting_in_a_shared_atomic(x: &[u32], zeros: &AtomicU32) {
    #[gpu]
    for i in 0..x.len() {
        if x[i] == 0 {
            zeros.fetch_add(1, Relaxed);
        }
    }
}

#[gpu_use]
fn plain_and_atomic(bins: &mut [AtomicU32], keys: &[usize]) {
    #[gpu]
    for i in 0..keys.len() {
        bins[i] = AtomicU32::new(0);
        bins[keys[i]].fetch_add(1, Relaxed);
    }
}

#[gpu_use]
fn publishing_between_threads(parts: &mut [AtomicU32], n: u32) -> u32 {
    let (done, mut total) = (&mut AtomicU32::new(0), 0);
    #[gpu]
    for i in 0..n {
        parts[i as usize].store(i, Relaxed);
        if done.fetch_add(1, AcqRel) == n - 1 {
            total = parts[0].load(Relaxed);
        }
    }
    total
}

#[gpu_use]
#[allow(invalid_atomic_ordering)]
fn impossible_orderings(cells: &mut [AtomicU32]) {
    #[gpu(workgroups)]
    for g in 0..cells.len() {
        cells[g].load(Release);
        fence(Relaxed);
    }
}

fn main() {}

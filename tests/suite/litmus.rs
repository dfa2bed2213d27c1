//! Small programs with an outcome that the memory model forbids, each run for many rounds at once.
//!
//! With `--nocapture`, each also prints how often its all-`Relaxed` version shows that outcome.

use crate::support::*;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, fence};

const ROUNDS: usize = 1 << 20;

fn zeros(count: usize) -> Vec<AtomicU32> {
    (0..count).map(|_| AtomicU32::new(0)).collect()
}

/// A place for each round that is far from its neighbours', so that its two variables differ in cache.
#[gpu_fn]
fn scattered(round: usize) -> usize {
    round * 40_503 % ROUNDS
}

/// Each program gives the rounds with the forbidden outcome, and those that could have had it.
macro_rules! programs {
    ($module:ident, $acquire:ident, $release:ident, $both:ident, $total:ident) => {
        mod $module {
            use super::*;

            #[gpu_use]
            pub fn message_passing() -> (u32, u32) {
                let (data, flags) = (&mut zeros(ROUNDS), &mut zeros(ROUNDS));
                let (mut stale, mut received) = (0, 0);
                #[gpu(workgroups)]
                for g in 0..2 * ROUNDS {
                    let round = g / 2;
                    if g % 2 == 0 {
                        data[scattered(round)].store(1, Relaxed);
                        flags[round].store(1, $release);
                    } else {
                        // A first look is nearly always too early, and a later one sees the flag fresh.
                        let mut flag = 0;
                        for _ in 0..4 {
                            flag |= flags[round].load($acquire);
                        }
                        received += flag;
                        stale += flag & !data[scattered(round)].load(Relaxed);
                    }
                }
                (stale, received)
            }

            #[gpu_use]
            pub fn last_workgroup() -> (u32, u32) {
                let (parts, done) = (&mut zeros(32 * ROUNDS / 4), &mut zeros(ROUNDS));
                let (mut wrong, mut finished) = (0, 0);
                #[gpu(workgroups)]
                for g in 0..2 * ROUNDS {
                    let first = 8 * scattered(g / 2);
                    #[gpu(threads)]
                    for t in 0..4 {
                        parts[first + g % 2 * 4 + t].store(1, Relaxed);
                    }
                    if done[g / 2].fetch_add(1, $both) == 1 {
                        let mut sum = 0;
                        #[gpu(threads)]
                        for t in 0..8 {
                            sum += parts[first + t].load(Relaxed);
                        }
                        wrong += u32::from(sum != 8);
                        finished += 1;
                    }
                }
                (wrong, finished)
            }

            #[gpu_use]
            pub fn store_buffering() -> (u32, u32) {
                let (cells, mut seen) = (&mut zeros(2 * ROUNDS), vec![0; 2 * ROUNDS]);
                #[gpu(workgroups)]
                for g in 0..2 * ROUNDS {
                    let pair = [g / 2, ROUNDS + scattered(g / 2)];
                    cells[pair[g % 2]].store(1, $total);
                    seen[g] = cells[pair[1 - g % 2]].load($total);
                }
                let rounds =
                    |sum| seen.chunks(2).filter(|both| both[0] + both[1] == sum).count() as u32;
                (rounds(0), rounds(1) + rounds(2))
            }
        }
    };
}

programs!(ordered, Acquire, Release, AcqRel, SeqCst);
programs!(relaxed, Relaxed, Relaxed, Relaxed, Relaxed);

#[track_caller]
fn never(name: &str, ordered: fn() -> (u32, u32), relaxed: fn() -> (u32, u32)) {
    let ((forbidden, chances), weakened) = (ordered(), relaxed());
    println!(
        "{name}: {forbidden} forbidden in {chances}; all `Relaxed`, {} in {}",
        weakened.0, weakened.1
    );
    assert!(forbidden == 0 && chances > 0);
}

#[device_test]
fn a_message_is_there_once_its_flag_is() {
    never("message passing", ordered::message_passing, relaxed::message_passing);
}

#[device_test]
fn the_last_workgroup_sees_what_every_thread_stored() {
    never("last workgroup", ordered::last_workgroup, relaxed::last_workgroup);
}

#[device_test]
fn sequentially_consistent_stores_are_not_both_missed() {
    never("store buffering", ordered::store_buffering, relaxed::store_buffering);
}

#[gpu_use]
fn fenced_messages() -> (u32, u32) {
    let (data, flags) = (&mut zeros(ROUNDS), &mut zeros(ROUNDS));
    let (mut stale, mut received) = (0, 0);
    #[gpu(workgroups)]
    for g in 0..2 * ROUNDS {
        let round = g / 2;
        if g % 2 == 0 {
            data[scattered(round)].store(1, Relaxed);
            fence(Release);
            flags[round].store(1, Relaxed);
        } else {
            let flag = flags[round].load(Relaxed);
            fence(Acquire);
            received += flag;
            stale += flag & !data[scattered(round)].load(Relaxed);
        }
    }
    (stale, received)
}

#[device_test]
fn fences_order_relaxed_atomics() {
    never("fences", fenced_messages, relaxed::message_passing);
}

#[gpu_use]
fn coherence() -> (u32, u32) {
    let cells = &mut zeros(ROUNDS);
    let (mut backwards, mut seen) = (0, 0);
    #[gpu(workgroups)]
    for g in 0..2 * ROUNDS {
        let cell = &cells[scattered(g / 2)];
        if g % 2 == 0 {
            cell.store(1, Relaxed);
            cell.store(2, Relaxed);
        } else {
            let (first, second) = (cell.load(Relaxed), cell.load(Relaxed));
            backwards += u32::from(second < first);
            seen += u32::from(first > 0);
        }
    }
    (backwards, seen)
}

#[device_test]
fn loads_of_one_atomic_never_go_back() {
    let (backwards, seen) = coherence();
    assert!(backwards == 0 && seen > 0);
}

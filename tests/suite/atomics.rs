//! Atomics. Each program gives the same however its iterations interleave.

use crate::explicit::BASELINE;
use crate::support::*;
use emu::__private::dispatches;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::*;

/// Every method on one type, in a buffer and in workgroup memory. Each iteration has its own atomic
/// for what depends on the order, so its neighbours in a word are others'.
macro_rules! integers {
    ($($name:ident: $atomic:ident, $ty:ident;)*) => {$(
        #[device_test]
        fn $name() {
            #[gpu_fn]
            fn every_method(own: &$atomic, v: $ty) -> [$ty; 14] {
                [
                    own.fetch_add(v, Relaxed),
                    own.fetch_sub(77, Relaxed),
                    own.fetch_xor(v >> 1, Relaxed),
                    own.fetch_min(v, Relaxed),
                    own.fetch_or(5, Relaxed),
                    own.fetch_max(!v, Relaxed),
                    own.fetch_and(v | 3, Relaxed),
                    own.fetch_nand(v, Relaxed),
                    own.swap(v & 1, Relaxed),
                    own.compare_exchange(1, v, Relaxed, Relaxed).unwrap_or_else(|seen| seen + 9),
                    own.compare_exchange(v, 3, Relaxed, Relaxed).is_ok() as $ty,
                    own.try_update(Relaxed, Relaxed, |old| (old == 3).then_some(v)).unwrap_or(8),
                    own.update(Relaxed, Relaxed, |old| old.wrapping_mul(3)),
                    own.load(Relaxed),
                ]
            }

            #[twin]
            #[gpu_use]
            fn run(x: &[$ty]) -> (Vec<$atomic>, [$atomic; 3], Vec<[[$ty; 14]; 2]>) {
                let own: Vec<$atomic> = x.iter().rev().map(|v| $atomic::new(*v)).collect();
                let common = [const { $atomic::new(1) }; 3];
                let mut seen = vec![[[0; 14]; 2]; x.len()];
                #[gpu]
                for i in 0..x.len() {
                    seen[i][0] = every_method(&own[i], x[i]);
                    common[0].fetch_add(x[i], Relaxed);
                    common[1].fetch_max(x[i], Relaxed);
                }
                #[gpu(workgroups)]
                for g in 0..x.len() / 100 {
                    let tile: [$atomic; 100] = std::array::from_fn(|_| $atomic::new(6));
                    let least = $atomic::new($ty::MAX);
                    #[gpu(threads)]
                    for t in 0..100 {
                        seen[g * 100 + t][1] = every_method(&tile[t], x[g * 100 + t]);
                        least.fetch_min(x[g * 100 + t], Relaxed);
                    }
                    own[g].store(least.load(Relaxed), Relaxed);
                    common[2].fetch_xor(tile[99].load(Relaxed), Relaxed);
                }
                (own, common, seen)
            }
            assert_twins!(run(&random(700, 1, |r| u64::from(r).wrapping_mul(0x9e37_79b9_7f4a_7c15) as $ty)));
        }
    )*};
}

integers! {
    bytes_have_every_method: AtomicU8, u8;
    short_integers_have_every_method: AtomicI16, i16;
    words_have_every_method: AtomicU32, u32;
    signed_words_have_every_method: AtomicI32, i32;
    long_integers_have_every_method: AtomicI64, i64;
    sizes_have_every_method: AtomicUsize, usize;
}

#[twin]
#[gpu_use]
fn first_visits(keys: &[usize], visited: &mut [AtomicBool]) -> (usize, Vec<bool>, AtomicBool) {
    let (mut firsts, parity) = (0, AtomicBool::default());
    #[gpu]
    for key in keys {
        if !visited[*key].swap(true, Relaxed) {
            firsts += 1;
            parity.fetch_not(Relaxed);
        }
    }
    (firsts, visited.iter().map(|flag| flag.load(Relaxed)).collect(), parity)
}

#[device_test]
fn exactly_one_iteration_raises_a_flag() {
    let flags = || [const { AtomicBool::new(false) }; 3001];
    assert_twins!(first_visits(&random(9000, 1, |r| r as usize % 3001), &mut flags()));
    assert_twins_panic!(first_visits(&[5, 3001, 7], &mut flags()));
}

#[twin]
#[gpu_use]
fn float_facts(x: &[f32]) -> ([AtomicF32; 4], [AtomicF32; 4], f32) {
    let sums: [AtomicF32; 4] = Default::default();
    let extremes: [AtomicF32; 4] = Default::default();
    let mut greatest_sum = 0.0f32;
    #[gpu(workgroups)]
    for part in x.chunks(300) {
        let own = AtomicF32::new(0.0);
        #[gpu(threads)]
        for (t, v) in part.iter().enumerate() {
            own.fetch_add(*v, Relaxed);
            sums[t % 3].fetch_sub(*v, Relaxed);
            extremes[0].fetch_max(*v * t as f32, Relaxed);
            extremes[1].fetch_min(if t == 9 { f32::NAN } else { *v }, Relaxed);
            let mut seen = extremes[2].load(Relaxed);
            while let Err(now) =
                extremes[2].compare_exchange_weak(seen, seen + 1.0, Relaxed, Relaxed)
            {
                seen = now;
            }
        }
        sums[3].store(7.0, Relaxed);
        greatest_sum = greatest_sum.max(own.swap(0.0, Relaxed));
    }
    (sums, extremes, greatest_sum)
}

#[device_test]
fn floats_add_up_with_or_without_the_devices_help() {
    assert_twins!(float_facts(&whole_floats(2000, 1)));
    BASELINE.install(|| assert_twins!(float_facts(&whole_floats(2000, 1))));
}

#[twin]
#[gpu_use]
fn counted(x: &[u32], side: usize) -> (AtomicU64, Vec<AtomicU32>) {
    let total = AtomicU64::new(3);
    let bins: Vec<AtomicU32> = (0..10).map(AtomicU32::new).collect();
    #[gpu]
    for r in 0..side {
        for c in 0..side {
            total.fetch_add(x[r * side + c].into(), Ordering::SeqCst);
            bins[x[r * side + c] as usize % 10].fetch_add(1, Ordering::AcqRel);
        }
    }
    (total, bins)
}

#[device_test]
fn counters_that_nothing_reads_become_reductions() {
    let (_, seen) = dispatches(|| {
        BASELINE.install(|| assert_twins!(counted(&random(200 * 200, 1, |r| r), 200)))
    });
    assert!(seen[0].explanation.contains("axis 1") && !seen[0].wgsl.contains("atomic<u64>"));
}

#[twin]
#[gpu_use]
fn appended(x: &[u32]) -> (Vec<u32>, Vec<[u32; 2]>, bool) {
    let count = AtomicUsize::new(0);
    let (mut words, mut pairs) = (vec![0; x.len()], vec![[0; 2]; x.len()]);
    let mut contested = [[0; 3]; 5];
    #[gpu]
    for v in x {
        if v % 3 == 0 {
            let place = count.fetch_add(1, SeqCst);
            (words[place], pairs[place]) = (*v, [*v, v + 1]);
            contested[place % 5] = [*v; 3];
        }
    }
    words.sort();
    pairs.sort();
    (words, pairs, contested.iter().all(|own| own[0] > 0 && *own == [own[0]; 3]))
}

#[device_test]
fn a_store_at_a_place_from_an_atomic_is_whole() {
    assert_twins!(appended(&random(20_000, 1, |r| r + 1)));
}

#[twin]
#[gpu_use]
fn tickets_and_owners(keys: &[usize]) -> (u64, Vec<usize>, Vec<AtomicU32>) {
    let next = AtomicU32::new(0);
    let own: Vec<AtomicU32> = keys.iter().map(|_| AtomicU32::new(0)).collect();
    let (mut sum, mut owners) = (0, vec![0; 17]);
    #[gpu]
    for i in 0..keys.len() {
        owners[keys[i]] = i;
        sum += u64::from(next.fetch_add(1, Relaxed));
        for k in 0..keys[i] + 40 {
            own[i].store(k as u32, Relaxed);
        }
    }
    #[gpu]
    for i in 0..keys.len() {
        own[i].fetch_add(next.load(Relaxed), Relaxed);
    }
    (sum, owners, own)
}

#[device_test]
fn atomics_keep_the_order_of_an_iteration_and_of_loops() {
    assert_twins!(tickets_and_owners(&random(5000, 1, |r| r as usize % 17)));
}

#[gpu_fn]
fn hand_over(data: &AtomicU32, flag: &AtomicU32) -> u32 {
    data.fetch_add(1, Relaxed);
    flag.fetch_add(1, Release);
    flag.load(Acquire).min(data.load(Relaxed)).min(1)
}

#[twin]
#[gpu_use]
fn ordered_in_a_helper(count: usize) -> u32 {
    let data = AtomicU32::new(0);
    let flag = AtomicU32::new(0);
    gpu!((0..count).map(|_| hand_over(&data, &flag)).sum())
}

#[twin]
#[gpu_use]
fn last_finishes(count: usize) -> AtomicU32 {
    let parts: Vec<AtomicU32> = (0..count).map(|_| AtomicU32::new(0)).collect();
    let done = AtomicUsize::new(0);
    let total = AtomicU32::new(0);
    #[gpu(workgroups)]
    for g in 0..count {
        parts[g].store(g as u32, Relaxed);
        if done.fetch_add(1, AcqRel) == count - 1 {
            #[gpu(threads)]
            for part in &parts {
                total.fetch_add(part.load(Relaxed), Relaxed);
            }
        }
    }
    total
}

#[test]
fn an_ordering_that_the_device_cannot_honour_moves_the_loop_to_the_host() {
    let (got, stats) = emu::measure(|| ordered_in_a_helper(1000));
    assert_eq!((got, stats.host_runs), (plain!(ordered_in_a_helper(1000)), 1));

    let (_, seen) = dispatches(|| assert_twins!(last_finishes(3000)));
    assert_eq!(seen[0].wgsl.matches("@coherent").count(), 3);
    let refusal = BASELINE.install(|| panic_of(|| last_finishes(3000)));
    assert!(refusal.message.contains("cannot order atomics between workgroups"), "{refusal:?}");
    let settings = emu::__private::Settings {
        narrow: |target| target.publishes = false,
        ..Default::default()
    };
    let lenient = emu::__private::device_with(settings, false);
    let (got, stats) = emu::measure(|| lenient.install(|| last_finishes(3000)));
    assert_eq!((got.into_inner(), stats.host_runs), (2999 * 1500, 1));
    assert_eq!(emu::__private::sharing_eagerly(|| last_finishes(3000)).1, 1);
}

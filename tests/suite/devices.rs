//! A `GpuVec` that is used under several devices.

use crate::support::*;
use emu::__private::{Settings, device_with};
use emu::{Device, Stats};
use std::sync::LazyLock;

/// Two devices on one adapter, which share no buffers.
static PAIR: LazyLock<[Device; 2]> =
    LazyLock::new(|| [(); 2].map(|()| device_with(Settings::default(), true)));

fn both_ways(test: impl Fn(&Device, &Device)) {
    test(&PAIR[0], &PAIR[1]);
    test(&PAIR[1], &PAIR[0]);
}

fn on(device: &Device, work: impl FnOnce()) -> Stats {
    let ((), stats) = device.install(|| on_device(work));
    assert!(stats.dispatches > 0, "nothing was dispatched");
    stats
}

#[twin]
#[gpu_use]
fn stir(v: &mut GpuSliceMut<u16>) {
    #[gpu]
    for i in 0..v.len() {
        v[i] = v[i].wrapping_mul(3).wrapping_add(i as u16);
    }
}

#[twin]
#[gpu_use]
fn divide(v: &mut GpuVec<u16>, by: &GpuSlice<u16>) {
    #[gpu]
    for i in 0..by.len() {
        v[i] /= by[i];
    }
}

fn numbers(seed: u32) -> GpuVec<u16> {
    GpuVec::from_slice(&random(1000, seed, |r| r as u16 | 1))
}

#[test]
fn a_vector_follows_its_loops_and_then_stays() {
    both_ways(|here, there| {
        let (mut got, mut want) = (numbers(1), numbers(1));
        let moved = [here, there, there, here].map(|device| {
            plain!(stir(&mut want.slice_mut(..)));
            let stats = on(device, || stir(&mut got.slice_mut(..)));
            (stats.bytes_downloaded, stats.bytes_uploaded)
        });
        assert_eq!(moved, [(0, 2000), (2000, 2000), (0, 0), (2000, 2000)]);
        assert_same(&got, &want);
    });
}

#[test]
fn a_view_takes_the_rest_of_its_vector_along() {
    both_ways(|here, there| {
        let (mut got, mut want) = (numbers(1), numbers(1));
        for (device, part) in [(here, 0..1000), (there, 301..700), (here, 1..333)] {
            plain!(stir(&mut want.slice_mut(part.clone())));
            on(device, || stir(&mut got.slice_mut(part)));
        }
        assert_same(&got, &want);
    });
}

#[test]
fn one_loop_uses_vectors_from_two_devices() {
    both_ways(|here, there| {
        let [mut got, mut want, mut by] = [1, 1, 2].map(numbers);
        on(here, || stir(&mut got.slice_mut(..)));
        on(there, || divide(&mut by, &GpuVec::filled(1, 1000).slice(..)));
        on(here, || divide(&mut got, &by.slice(3..)));
        plain!(stir(&mut want.slice_mut(..)));
        plain!(divide(&mut want, &numbers(2).slice(3..)));
        assert_same(&(got, by), &(want, numbers(2)));
    });
}

#[test]
fn a_pending_panic_is_raised_by_the_move() {
    let mut by = numbers(2);
    by[777] = 0;
    let want = panic_of(|| plain!(divide(&mut numbers(1), &by.slice(..))));
    both_ways(|here, there| {
        let mut v = numbers(1);
        on(here, || divide(&mut v, &by.slice(..)));
        assert_eq!(panic_of(|| there.install(|| stir(&mut v.slice_mut(..)))), want);
    });
}

#[gpu_use]
fn dot(x: &[u32], shared: &GpuVec<u32>) -> u32 {
    gpu!((0..x.len()).map(|i| x[i] * shared[i]).sum())
}

#[test]
fn two_devices_read_one_vector_at_once() {
    let (x, shared) = (vec![2; 1 << 16], GpuVec::from(vec![3; 1 << 16]));
    std::thread::scope(|scope| {
        for device in [(); 2].map(|()| device_with(Settings::default(), true)) {
            let check = |_| assert_eq!(dot(&x, &shared), 6 << 16);
            scope.spawn(move || device.install(|| (0..300).for_each(check)));
        }
    });
}

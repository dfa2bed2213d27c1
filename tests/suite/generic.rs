//! One loop for several element types and containers.

use crate::support::*;
use std::ops::{AddAssign, Mul};

#[twin]
#[gpu_use]
fn saxpy<T: GpuType + Mul<Output = T> + AddAssign>(a: T, x: &[T], y: &mut [T]) {
    #[gpu]
    for i in 0..x.len() {
        y[i] += a * x[i];
    }
}

#[twin]
#[gpu_use]
fn resident_saxpy<T: GpuType + Mul<Output = T> + AddAssign>(
    a: T,
    x: &GpuVec<T>,
    y: &mut GpuVec<T>,
) {
    #[gpu]
    for i in 0..x.len() {
        y[i] += a * x[i];
    }
}

fn check<T: GpuType + Mul<Output = T> + AddAssign + PartialEq + std::fmt::Debug>(
    a: T,
    value: fn(u32) -> T,
) {
    for len in LENGTHS {
        let (x, y) = (random(len + 1, 1, value), random(len + 5, 2, value));
        let (mut got, mut want) = (y.clone(), y.clone());
        let (_, stats) = on_device(|| saxpy(a, &x[1..], &mut got[3..len + 4]));
        plain!(saxpy(a, &x[1..], &mut want[3..len + 4]));
        assert_same(&got, &want);
        assert_eq!(stats.dispatches, u64::from(len > 0));

        let (x, mut got, mut want) = (GpuVec::from(x), GpuVec::from_slice(&y), GpuVec::from(y));
        let (_, first) = on_device(|| resident_saxpy(a, &x, &mut got));
        let (_, second) = on_device(|| resident_saxpy(a, &x, &mut got));
        (0..2).for_each(|_| plain!(resident_saxpy(a, &x, &mut want)));
        assert_same(&got, &want);
        assert_eq!(
            (first.bytes_uploaded, first.bytes_downloaded),
            (((2 * len + 6) * size_of::<T>()) as u64, 0)
        );
        assert_eq!((second.dispatches, second.bytes_uploaded, second.bytes_downloaded), (1, 0, 0));
    }
}

#[test]
fn saxpy_of_each_type_on_odd_sub_slices_and_gpu_vecs() {
    check(2.5f32, |r| (r % 1000) as f32);
    check(3u8, |r| (r % 30) as u8);
    check(-3i64, |r| i64::from(r) << 20);
}

#[twin]
#[gpu_use]
fn scale_window(v: &mut GpuVec<u8>, from: usize, to: usize) -> Vec<u8> {
    #[gpu]
    for i in from..to {
        v[i] = v[i].wrapping_mul(3);
    }
    v.to_vec()
}

#[test]
fn bytes_around_an_unaligned_window_survive() {
    for (from, to) in [(0, 1), (1, 2), (3, 300_000), (2, 299_999), (4, 299_997)] {
        assert_eq!(
            assert_twins!(scale_window(&mut random(300_001, 3, |r| r as u8).into(), from, to))
                .dispatches,
            1
        );
    }
}

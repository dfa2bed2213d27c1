//! The features `num-traits` and `num-complex`.

use super::assert_close;
use crate::support::*;
use num_complex::{Complex, Complex32};
use num_traits::{
    AsPrimitive, Float, FloatConst, FromPrimitive, NumCast, PrimInt, ToPrimitive, Zero,
};

#[gpu_fn]
fn bell<T: GpuType + Float + FloatConst>(x: T) -> T {
    let half = T::from(0.5).unwrap();
    (-half * x.powi(2)).exp().max(T::epsilon()) / (T::PI() / half).sqrt() + T::zero()
}

#[device_test]
fn generic_floats() {
    #[twin]
    #[gpu_use]
    fn run<T: GpuType + Float + FloatConst + FromPrimitive>(x: &[T]) -> Vec<f32> {
        let (mut out, mut most) = (vec![0.0; x.len()], T::neg_infinity());
        #[gpu]
        for i in 0..x.len() {
            let step = if x[i].is_zero() { T::one() } else { T::from_usize(i).unwrap() };
            out[i] = (bell(x[i]).abs() * step).to_f32().unwrap();
            most = most.max(x[i]);
        }
        out.push(most.to_f32().unwrap());
        out
    }
    let x = whole_floats(300, 1);
    let (got, dispatches) = emu::__private::dispatches(|| run(&x));
    assert_close(&got, &plain!(run(&x)));
    // The literal in `T::from(0.5)` is an `f64`, which many devices lack.
    assert!(dispatches.iter().all(|own| !own.wgsl.contains("f64")));
}

#[device_test]
fn checked_casts_at_their_edges() {
    #[twin]
    #[gpu_use]
    fn run<T: GpuType + ToPrimitive + AsPrimitive<i16>>(x: &[T]) -> Vec<String> {
        #[gpu]
        let all: Vec<_> = x
            .iter()
            .map(|v| (v.to_u8(), v.to_i32(), v.to_u64(), <i8 as NumCast>::from(*v), v.as_()))
            .collect();
        all.into_iter().map(|own| format!("{own:?}")).collect::<Vec<_>>()
    }
    let wholes = [0, -1, 127, 128, -128, -129, 255, 256, 1 << 31, -1 << 31, i64::MAX, i64::MIN];
    let others = [-0.9, 255.9, -128.9, f32::NAN, f32::INFINITY, 1.8446744e19];
    let floats: Vec<f32> = wholes.iter().map(|v| *v as f32).chain(others).collect();
    assert_same(&run(&wholes), &plain!(run(&wholes)));
    assert_same(&run(&floats), &plain!(run(&floats)));
    assert_same(&run(&[u64::MAX, 5]), &plain!(run(&[u64::MAX, 5])));
}

#[device_test]
fn generic_integers() {
    #[twin]
    #[gpu_use]
    fn run<T: GpuType + PrimInt>(x: &[T]) -> Vec<(u32, T)> {
        gpu!(
            x.iter()
                .map(|&v| (v.count_ones(), (v >> 4).pow(2).max(T::one()).rotate_left(3)))
                .collect()
        )
    }
    assert_twins!(run(&random(300, 1, |r| r as u8)));
}

fn points(len: usize, seed: u32) -> Vec<Complex32> {
    whole_floats(2 * len, seed).chunks(2).map(|own| Complex::new(own[0], own[1])).collect()
}

#[device_test]
fn complex_arithmetic_and_its_sum() {
    #[twin]
    #[gpu_use]
    fn run(x: &[Complex32], y: &mut [Complex32]) -> (Vec<Complex32>, Complex32, Complex32) {
        let (mut sum, mut other) = (Complex::new(0.0, 1.0), Complex32::ZERO);
        #[gpu]
        for i in 0..x.len() {
            y[i] *= x[i].conj() + 2.0 * Complex32::i();
            y[i] -= -x[i].scale(3.0) / 2.0 + <Complex32 as From<f32>>::from(x[i].l1_norm());
            if x[i] != y[i] {
                sum += y[i];
            }
            other = other + (1.0 - x[i].powu(3));
        }
        (y.to_vec(), sum, other)
    }
    assert_twins!(run(&points(1000, 1), &mut points(1000, 2)));
}

#[device_test]
fn complex_functions() {
    #[twin]
    #[gpu_use]
    fn run(x: &[Complex32]) -> Vec<f32> {
        #[gpu]
        let all: Vec<_> = x
            .iter()
            .map(|&z| {
                let ((r, angle), w) = (z.to_polar(), Complex::new(1.5, -2.0));
                let real = Complex::new(z.norm_sqr(), (z.is_nan() || z.is_finite()).into());
                let powers = [z.exp(), z.ln(), z.sqrt(), z.powf(1.5), z.powi(-3), z.powi(0)];
                (powers, [z.sin(), z.cos(), z / w, 2.0 / z, Complex::from_polar(r, angle), real])
            })
            .collect();
        all.into_iter().flat_map(|(a, b)| [a, b]).flatten().flat_map(|z| [z.re, z.im]).collect()
    }
    let edges = [0.0, -0.0, 1.5, -1.5, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let edges = edges.iter().flat_map(|re| edges.map(|im| Complex::new(*re, im)));
    let x: Vec<_> = edges.chain(points(100, 1)).collect();
    assert_close(&run(&x), &plain!(run(&x)));
}

#[device_test]
fn generic_complex_numbers() {
    #[twin]
    #[gpu_use]
    fn run<T: GpuType + Float>(x: &[Complex<T>], factor: T) -> Vec<Complex<T>> {
        let total = gpu!(x.iter().fold(Complex::new(T::zero(), T::one()), |sum, z| sum + *z));
        gpu!(x.iter().map(|&z| z * z * factor - total).collect())
    }
    assert_twins!(run(&points(100, 1), 2.0));
}

#[derive(Clone, Copy, PartialEq, GpuType)]
struct Hour(u32);

impl std::ops::Add for Hour {
    type Output = Hour;

    fn add(self, other: Hour) -> Hour {
        Hour(self.0 + other.0)
    }
}

impl Zero for Hour {
    fn zero() -> Hour {
        Hour(0)
    }

    fn is_zero(&self) -> bool {
        self.0 % 12 == 0
    }
}

#[test]
fn only_numbers_are_compared_with_zero() {
    #[twin]
    #[gpu_use]
    fn run<T: GpuType + Zero + PartialEq>(x: &[T]) -> Vec<bool> {
        gpu!(x.iter().map(|v| v.is_zero()).collect())
    }
    assert_twins!(run(&points(300, 1)));
    let hours = [0, 5, 12].map(Hour);
    assert_refused("no `#[gpu_fn]`", || run(&hours), plain!(run(&hours)));
}

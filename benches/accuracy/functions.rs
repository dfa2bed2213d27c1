//! The functions that are measured, each as two loops.

use emu::prelude::*;

/// Applies a function to each pair of operands, a number of times over.
pub type Kernel<T> = fn(&GpuVec<[T; 2]>, u32, &mut GpuVec<T>);

#[derive(Clone, Copy)]
pub struct Function<T: GpuType> {
    pub text: &'static str,
    pub on_host: fn(T, T) -> T,
    pub faithful: Kernel<T>,
    pub fast: Kernel<T>,
}

macro_rules! kernel {
    (($($option:tt)*) |$a:ident, $b:ident: $T:ident| $expression:expr) => {{
        #[gpu_use]
        fn kernel(operands: &GpuVec<[$T; 2]>, repeats: u32, results: &mut GpuVec<$T>) {
            #[gpu($($option)*)]
            for i in 0..operands.len() {
                let [mut $a, mut $b] = operands[i];
                let mut result: $T = 0.0;
                for _ in 0..repeats {
                    result = $expression;
                    // Each repeat depends on the last, so the driver can skip none of its work.
                    let bit = result.to_bits() & 1;
                    $a = $T::from_bits($a.to_bits() ^ bit);
                    $b = $T::from_bits($b.to_bits() ^ bit);
                }
                results[i] = result;
            }
        }
        kernel
    }};
}

macro_rules! functions {
    ($T:ident) => {
        functions!(|a, b: $T| [
            a + b, a / b, a % b, a.sqrt(), a.recip(), a.mul_add(b, a), a.max(b), a.floor(),
            a.round(), a.powi(7), a.cbrt(), a.hypot(b),
            a.exp(), a.exp2(), a.exp_m1(), a.ln(), a.ln_1p(), a.log2(), a.log10(), a.log(b),
            a.powf(b), a.sin(), a.cos(), a.tan(), a.asin(), a.acos(), a.atan(), a.atan2(b),
            a.sinh(), a.cosh(), a.tanh(), a.asinh(), (a + 1.0).acosh(), a.atanh()
        ])
    };
    (|$a:ident, $b:ident: $T:ident| [$($expression:expr),*]) => {
        vec![$(Function {
            text: stringify!($expression),
            on_host: |$a: $T, #[allow(unused_variables)] $b: $T| $expression,
            faithful: kernel!(() |$a, $b: $T| $expression),
            fast: kernel!((fast_math) |$a, $b: $T| $expression),
        }),*]
    };
}

pub fn of_f32() -> Vec<Function<f32>> {
    functions!(f32)
}

pub fn of_f64() -> Vec<Function<f64>> {
    functions!(f64)
}

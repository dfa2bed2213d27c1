//! `num-complex`. Each formula rounds as that crate's does.

use crate::GpuType;
use emu_macro::foreign;
use num_complex::Complex;
use num_traits::{Float, Num, Signed};
use std::ops::Neg;

#[foreign(Complex::new)]
struct Complex<T: Num> {
    re: T,
    im: T,
}

#[foreign]
impl<T: GpuType + Num> Complex<T> {
    fn new(re: T, im: T) -> Self {
        Complex { re, im }
    }

    fn i() -> Self {
        Complex::new(T::zero(), T::one())
    }

    fn norm_sqr(&self) -> T {
        self.re * self.re + self.im * self.im
    }

    fn scale(&self, factor: T) -> Self {
        *self * factor
    }

    fn unscale(&self, divisor: T) -> Self {
        *self / divisor
    }

    fn powu(&self, exponent: u32) -> Self {
        let (mut power, mut square, mut bits) = (None, *self, exponent);
        while bits != 0 {
            if bits & 1 == 1 {
                power = Some(power.map_or(square, |so_far: Complex<T>| so_far * square));
            }
            bits >>= 1;
            if bits != 0 {
                square = square * square;
            }
        }
        power.unwrap_or(Complex::new(T::one(), T::zero()))
    }
}

#[foreign]
impl<T: GpuType + Num + Neg<Output = T>> Complex<T> {
    fn conj(&self) -> Self {
        Complex::new(self.re, -self.im)
    }

    fn inv(&self) -> Self {
        self.conj() / self.norm_sqr()
    }

    fn powi(&self, exponent: i32) -> Self {
        let base = if exponent < 0 { self.inv() } else { *self };
        base.powu(exponent.unsigned_abs())
    }
}

#[foreign]
impl<T: GpuType + Signed> Complex<T> {
    fn l1_norm(&self) -> T {
        self.re.abs() + self.im.abs()
    }
}

#[foreign]
impl<T: GpuType + Float> Complex<T> {
    fn cis(angle: T) -> Self {
        Complex::new(angle.cos(), angle.sin())
    }

    fn from_polar(radius: T, angle: T) -> Self {
        Complex::cis(angle) * radius
    }

    fn norm(self) -> T {
        self.re.hypot(self.im)
    }

    fn arg(self) -> T {
        self.im.atan2(self.re)
    }

    fn to_polar(self) -> (T, T) {
        (self.norm(), self.arg())
    }

    fn exp(self) -> Self {
        let (zero, is_real) = (T::zero(), self.im.is_zero());
        let has_no_angle = !self.im.is_finite();
        if self.re == T::neg_infinity() && has_no_angle {
            Complex::new(zero, zero)
        } else if self.re == T::infinity() && has_no_angle {
            Complex::new(self.re, T::nan())
        } else if is_real && (self.re == T::infinity() || self.re.is_nan()) {
            self
        } else {
            Complex::from_polar(self.re.exp(), self.im)
        }
    }

    fn ln(self) -> Self {
        Complex::new(self.norm().ln(), self.arg())
    }

    fn sqrt(self) -> Self {
        let two = T::one() + T::one();
        if self.im.is_zero() && self.re.is_sign_positive() {
            Complex::new(self.re.sqrt(), self.im)
        } else if self.im.is_zero() {
            Complex::new(T::zero(), (-self.re).sqrt().copysign(self.im))
        } else if self.re.is_zero() {
            let side = (self.im.abs() / two).sqrt();
            Complex::new(side, side.copysign(self.im))
        } else {
            Complex::from_polar(self.norm().sqrt(), self.arg() / two)
        }
    }

    fn powf(self, exponent: T) -> Self {
        if exponent.is_zero() {
            Complex::new(T::one(), T::zero())
        } else {
            Complex::from_polar(self.norm().powf(exponent), self.arg() * exponent)
        }
    }

    fn sin(self) -> Self {
        Complex::new(self.re.sin() * self.im.cosh(), self.re.cos() * self.im.sinh())
    }

    fn cos(self) -> Self {
        Complex::new(self.re.cos() * self.im.cosh(), -self.re.sin() * self.im.sinh())
    }

    fn is_nan(self) -> bool {
        self.re.is_nan() || self.im.is_nan()
    }

    fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }
}

/// An operator and its assigning form, given the parts of the result of `a op b`.
macro_rules! operators {
    ($($op:ident $method:ident, $assign:ident $assigning:ident, |$a:ident, $b:ident: $right:ty| $parts:expr;)*) => {$(
        #[foreign]
        impl<T: GpuType + Num> $op<$right> for Complex<T> {
            fn $method($a: Complex<T>, $b: $right) -> Complex<T> {
                let (re, im) = $parts;
                Complex { re, im }
            }
        }

        #[foreign]
        impl<T: GpuType + Num> $assign<$right> for Complex<T> {
            fn $assigning($a: &mut Complex<T>, $b: $right) {
                ($a.re, $a.im) = $parts;
            }
        }
    )*};
}

operators! {
    Add add, AddAssign add_assign, |a, b: Complex<T>| (a.re + b.re, a.im + b.im);
    Sub sub, SubAssign sub_assign, |a, b: Complex<T>| (a.re - b.re, a.im - b.im);
    Mul mul, MulAssign mul_assign, |a, b: Complex<T>| (a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
    Div div, DivAssign div_assign, |a, b: Complex<T>| (
        (a.re * b.re + a.im * b.im) / b.norm_sqr(),
        (a.im * b.re - a.re * b.im) / b.norm_sqr(),
    );
    Add add, AddAssign add_assign, |a, b: T| (a.re + b, a.im);
    Sub sub, SubAssign sub_assign, |a, b: T| (a.re - b, a.im);
    Mul mul, MulAssign mul_assign, |a, b: T| (a.re * b, a.im * b);
    Div div, DivAssign div_assign, |a, b: T| (a.re / b, a.im / b);
}

#[foreign]
impl<T: GpuType + Num + Neg<Output = T>> Neg for Complex<T> {
    fn neg(self) -> Complex<T> {
        Complex::new(-self.re, -self.im)
    }
}

#[foreign]
impl<T: GpuType + Num> From<T> for Complex<T> {
    fn from(re: T) -> Complex<T> {
        Complex::new(re, T::zero())
    }
}

macro_rules! reals_on_the_left {
    ($($real:ident)*) => {$(
        reals_on_the_left!(@one $real, Add add, |a, b| Complex::new(a + b.re, b.im));
        reals_on_the_left!(@one $real, Sub sub, |a, b| Complex::new(a - b.re, 0.0 - b.im));
        reals_on_the_left!(@one $real, Mul mul, |a, b| Complex::new(a * b.re, a * b.im));
        reals_on_the_left!(@one $real, Div div, |a, b| {
            Complex::new(a * b.re / b.norm_sqr(), 0.0 - a * b.im / b.norm_sqr())
        });
    )*};
    (@one $real:ident, $op:ident $method:ident, |$a:ident, $b:ident| $result:expr) => {
        #[foreign]
        impl $op<Complex<$real>> for $real {
            fn $method($a: $real, $b: Complex<$real>) -> Complex<$real> {
                $result
            }
        }
    };
}

reals_on_the_left!(f32 f64);

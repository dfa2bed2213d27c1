//! Helpers that call each other. Each cycle is reported once, however many lead into it.

use emu::prelude::*;

#[gpu_fn]
fn is_even(n: u32) -> bool {
    n == 0 || is_odd(n - 1)
}

#[gpu_fn]
fn is_odd(n: u32) -> bool {
    n != 0 && is_even(n - 1)
}

#[gpu_fn]
fn halved(n: u32) -> u32 {
    if is_even(n) { n / 2 } else { n }
}

#[gpu_fn]
fn expression<T: GpuType>(text: &[T]) -> u32 {
    halved(1) + grammar::term(text)
}

mod grammar {
    use emu::prelude::*;

    #[gpu_fn]
    pub fn term<T: GpuType>(text: &[T]) -> u32 {
        text.chunks(2).map(factor).sum()
    }

    #[gpu_fn]
    fn factor<T: GpuType>(text: &[T]) -> u32 {
        if text.is_empty() { 0 } else { super::expression(&text[1..]) }
    }
}

#[derive(Clone, Copy, GpuType)]
struct Number(u32);

#[gpu_fn]
impl Number {
    fn gcd(self, other: Number) -> u32 {
        if other.0 == 0 { self.0 } else { Number::step(self.0, other) }
    }

    fn step(value: u32, other: Self) -> u32 {
        other.gcd(Number(value % other.0))
    }
}

#[gpu_use]
fn calling_them(x: &mut [u32]) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = halved(x[i]) + expression(&[i]) + Number(x[i]).gcd(Number(6));
    }
}

fn main() {}

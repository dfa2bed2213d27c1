//! Misuse of `#[derive(GpuType)]` and `#[derive(GpuData)]`.

use emu::prelude::*;

#[derive(Clone, Copy, GpuType)]
struct Borrowing<'a>(&'a [f32]);

#[derive(Clone, Copy, GpuType)]
union Bits {
    float: f32,
    word: u32,
}

#[derive(Clone, Copy, GpuType)]
enum Empty {}

#[derive(Clone, Copy, GpuType)]
struct Letter {
    code: char,
    weight: f32,
}

#[derive(GpuType)]
struct NotCopy(f32);

#[derive(GpuData)]
enum Storage {
    Dense(Vec<f32>),
}

fn main() {}

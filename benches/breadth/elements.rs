//! Loops that make each element from one other.

use crate::case::Case;
use crate::data::{Figure, Sample};
use emu::prelude::*;
use half::f16;
use rayon::prelude::*;

macro_rules! maps {
    ($($name:ident($v:ident: $a:ty) -> $b:ty, $bytes:literal { $($body:tt)* })*) => {
        cases! {$(
            $name(x: $a, y: $b = |len| len), $bytes {
                #[gpu]
                for i in 0..x.len() {
                    let $v = x[i];
                    y[i] = { $($body)* };
                }
            } => {
                y.par_iter_mut().zip(x).for_each(|(own, &$v)| *own = { $($body)* })
            }
        )*}
    };
}

pub const COPY: &[Case] = maps! { copy(v: u32) -> u32, 8 { v } };

pub const TYPES: &[Case] = maps! {
    contrast_u8(v: u8) -> u8, 2 { ((v as i32 - 128) * 5 / 4 + 128).clamp(0, 255) as u8 }
    gain_i16(v: i16) -> i16, 4 { v.saturating_add(v / 2) }
    hash_u32(v: u32) -> u32, 8 { (v ^ v >> 16).wrapping_mul(0x45d9_f3b5).rotate_left(7) }
    days_i64(v: i64) -> i64, 16 { v / 86_400 + v % 60 }
    bucket_usize(v: usize) -> u32, 12 { (v % 1009) as u32 }
    scale_f16(v: f16) -> f16, 4 { f16::from_f32(v.to_f32() * 1.5 + 0.25) }
    square_f64(v: f64) -> f64, 16 { v * v - 0.5 }
    mask_bool(v: f32) -> bool, 5 { v > 0.25 }
    widen_u8(v: u8) -> f32, 5 { v as f32 / 255.0 }
};

#[derive(Clone, Copy, GpuType)]
struct Spark {
    place: [f32; 2],
    speed: [f32; 2],
    is_lit: bool,
}

impl Sample for Spark {
    fn sample(bits: u64) -> Spark {
        let (place, (speed, is_lit)) = Sample::sample(bits);
        Spark { place, speed, is_lit }
    }
}

impl Figure for Spark {
    fn figure(&self) -> f64 {
        (self.place, (self.speed, self.is_lit)).figure()
    }
}

#[derive(Clone, Copy, GpuType)]
enum Shape {
    Dot,
    Disc(f32),
    Box { width: f32, height: f32 },
}

impl Sample for Shape {
    fn sample(bits: u64) -> Shape {
        let [width, height] = Sample::sample(bits >> 3);
        [Shape::Dot, Shape::Disc(width), Shape::Box { width, height }][bits as usize % 3]
    }
}

impl Figure for Shape {
    fn figure(&self) -> f64 {
        self.area().into()
    }
}

#[gpu_fn]
impl Shape {
    fn area(&self) -> f32 {
        match *self {
            Shape::Dot => 0.0,
            Shape::Disc(radius) => std::f32::consts::PI * radius * radius,
            Shape::Box { width, height } => width * height,
        }
    }
}

pub const STRUCTS: &[Case] = maps! {
    sparks(v: Spark) -> Spark, 40 {
        let place = [v.place[0] + 0.1 * v.speed[0], v.place[1] + 0.1 * v.speed[1]];
        Spark { place, is_lit: v.is_lit && place[1] > 0.003, ..v }
    }
    areas(v: Shape) -> f32, 16 { v.area() }
    grey(v: [u8; 3]) -> u8, 4 { ((54 * v[0] as u32 + 183 * v[1] as u32 + 19 * v[2] as u32) >> 8) as u8 }
    swap_channels(v: [u8; 3]) -> [u8; 3], 6 { [v[2], v[1], v[0]] }
    fill_gaps(v: Option<f32>) -> f32, 12 { v.unwrap_or(0.5) }
    pairs(v: (u8, f32)) -> (f32, i16), 16 { (v.1 * 2.0, v.0 as i16 - 3) }
};

#[gpu_fn]
fn smooth_step(low: f32, high: f32, value: f32) -> f32 {
    let share = ((value - low) / (high - low)).clamp(0.0, 1.0);
    share * share * (3.0 - 2.0 * share)
}

#[gpu_fn]
fn repeated<T: GpuType, const TIMES: usize>(mut value: T, step: impl Fn(T) -> T) -> T {
    for _ in 0..TIMES {
        value = step(value);
    }
    value
}

static CURVE: [f32; 8] = [0.0, 0.1, 0.3, 0.6, 0.8, 0.9, 0.95, 1.0];

pub const HELPERS: &[Case] = maps! {
    smooth(v: f32) -> f32, 8 { smooth_step(-0.5, 0.75, v) }
    newton(v: f32) -> f32, 8 { repeated::<f32, 3>(1.0, |root| root * (1.5 - 0.25 * (v + 2.0) * root * root)) }
    table(v: u8) -> f32, 5 { CURVE[v as usize / 32] }
    noise(v: u32) -> f32, 8 { emu::Rng::new(7, v as u64).next_f32() }
};

pub const FLOATS: &[Case] = maps! {
    sigmoid(v: f32) -> f32, 8 { 1.0 / (1.0 + (-4.0 * v).exp()) }
    gelu(v: f32) -> f32, 8 { 0.5 * v * (1.0 + (0.797_884_6 * (v + 0.044_715 * v * v * v)).tanh()) }
    decibels(v: f32) -> f32, 8 { 20.0 * (v.abs() + 1e-3).log10() }
    gamma(v: f32) -> f32, 8 { (v + 1.0).powf(2.2) }
    wave(v: f32) -> f32, 8 { (40.0 * v).sin() * (3.0 * v).cos() }
    polar(v: [f32; 2]) -> [f32; 2], 16 { [v[0].hypot(v[1]), v[1].atan2(v[0])] }
    root(v: f32) -> f32, 8 { (v + 1.0).sqrt() }
    bell_f64(v: f64) -> f64, 16 { (-v * v).exp() }
    wave_f64(v: f64) -> f64, 16 { (40.0 * v).sin() }
};

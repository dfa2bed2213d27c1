//! Calls of what is not marked `#[gpu_fn]`, which only rustc can find.

use emu::prelude::*;

fn square(v: f32) -> f32 {
    v * v
}

#[derive(Clone, Copy, GpuType)]
struct Point(f32, f32);

impl Point {
    fn both(v: f32) -> Point {
        Point(v, v)
    }

    fn radius(self) -> f32 {
        self.0.hypot(self.1)
    }
}

impl std::ops::Add for Point {
    type Output = Point;

    fn add(self, other: Point) -> Point {
        Point(self.0 + other.0, self.1 + other.1)
    }
}

#[gpu_use]
fn function(x: &mut [f32]) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = square(x[i]);
    }
}

#[gpu_use]
fn method(points: &[Point], out: &mut [f32]) {
    #[gpu]
    for i in 0..out.len() {
        out[i] = points[i].radius();
    }
}

#[gpu_use]
fn associated_function(points: &mut [Point]) {
    #[gpu]
    for i in 0..points.len() {
        points[i] = Point::both(1.0);
    }
}

#[gpu_use]
fn operator(points: &mut [Point], by: Point) {
    #[gpu]
    for i in 0..points.len() {
        points[i] = points[i] + by;
    }
}

#[gpu_fn]
fn from_a_helper(v: f32) -> f32 {
    square(v) + 1.0
}

#[gpu_use]
fn method_of_std(rows: &mut [[u32; 4]]) {
    #[gpu]
    for i in 0..rows.len() {
        rows[i].sort();
    }
}

#[gpu_use]
fn function_of_std(x: &mut [u32]) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = std::process::id();
    }
}

#[gpu_use]
fn closure_from_the_caller(x: &mut [f32], f: impl Fn(f32) -> f32) {
    #[gpu]
    for i in 0..x.len() {
        x[i] = f(x[i]);
    }
}

impl Point {
    fn abs(&self) -> f32 {
        1.0
    }
}

#[gpu_use]
fn method_of_a_reference(points: &[Point], out: &mut [f32]) {
    #[gpu]
    for (point, own) in points.iter().zip(out) {
        *own = point.radius() + point.abs();
    }
}

fn main() {}

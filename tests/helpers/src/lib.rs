//! Helpers and types that the tests' loops use from another crate.

use emu::prelude::*;
use std::ops::{Add, AddAssign, Mul};

/// `start` plus every element of `row`.
#[gpu_fn]
pub fn total<T: GpuType + AddAssign>(start: T, row: &[T]) -> T {
    let mut sum = start;
    for element in row {
        sum += *element;
    }
    sum
}

/// A struct with padding, whose fields rustc is free to reorder.
#[derive(Clone, Copy, Debug, PartialEq, GpuType)]
pub struct Particle {
    /// What kind it is.
    pub kind: u8,
    /// Where it is.
    pub position: [f32; 2],
    /// Whether it moves.
    pub is_free: bool,
    /// How much it weighs.
    pub mass: f64,
    /// How many steps it has taken.
    pub age: u16,
}

#[gpu_fn]
impl Particle {
    /// Its mass times the square of its distance from the origin.
    pub fn inertia(&self) -> f64 {
        let [x, y] = self.position;
        self.mass * (x * x + y * y) as f64
    }

    /// Moves it, if it is free.
    pub fn drift(&mut self, by: f32) {
        if self.is_free {
            self.position[0] += by;
            self.age += 1;
        }
    }
}

#[gpu_fn]
impl Add for Particle {
    type Output = Particle;

    fn add(self, other: Particle) -> Self::Output {
        Particle { mass: self.mass + other.mass, kind: self.kind.max(other.kind), ..self }
    }
}

#[gpu_fn]
impl Mul<f64> for Particle {
    type Output = Particle;

    fn mul(mut self, factor: f64) -> Particle {
        self.mass *= factor;
        self
    }
}

/// A trait with a default method.
#[gpu_fn]
pub trait Priced {
    /// What it costs.
    fn price(&self) -> u32 {
        5
    }
}

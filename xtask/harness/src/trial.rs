//! One run of a program: where its inputs come from and its results go.

use crate::Random;
use crate::rng::Rng;
use std::fmt::Debug;

/// Gives a program and its twin the same inputs, and records what each computes.
pub struct Trial {
    pub(crate) rng: Rng,
    pub(crate) seen: Vec<(&'static str, Seen)>,
}

pub(crate) enum Seen {
    /// `Debug` tells all bit patterns apart, except those of NaNs.
    Exactly(Vec<String>),
    /// Floats, the relative error that they may have, and the least that is not subnormal.
    Nearly(Vec<f64>, f64, f64),
}

impl Trial {
    /// A number below `end`.
    pub fn below(&mut self, end: usize) -> usize {
        self.rng.below(end)
    }

    /// A size up to `most`, often a multiple of a vector's width.
    pub fn size(&mut self, most: usize) -> usize {
        match self.rng.below(8) {
            0 => self.rng.below(most.min(3)),
            1..4 if most >= 4 => 4 + self.rng.below(most / 4) * 4,
            _ => 1 + self.rng.below(most),
        }
    }

    /// Any value.
    pub fn any<T: Random>(&mut self) -> T {
        T::random(self)
    }

    /// `len` values.
    pub fn vec<T: Random>(&mut self, len: usize) -> Vec<T> {
        let mut values = Vec::new();
        while values.len() < len {
            values.push(T::random(self));
        }
        values
    }

    /// Records results that must be the twin's, bit for bit.
    pub fn see<T: Debug>(&mut self, name: &'static str, values: &[T]) {
        self.record(name, values.len(), &|k| &values[k]);
    }

    /// Not generic, so that programs compile sooner.
    fn record<'a>(&mut self, name: &'static str, len: usize, at: &dyn Fn(usize) -> &'a dyn Debug) {
        self.seen.push((name, Seen::Exactly((0..len).map(|k| format!("{:?}", at(k))).collect())));
    }

    /// Records the results of a function that the device and the host each only approximate.
    pub fn see_nearly<T: Copy + Into<f64>>(&mut self, name: &'static str, values: &[T]) {
        let (ulp, least) = match size_of::<T>() {
            4 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
            _ => (f64::EPSILON, f64::MIN_POSITIVE),
        };
        self.seen.push((
            name,
            Seen::Nearly(values.iter().map(|&x| x.into()).collect(), 6.0 * ulp, least),
        ));
    }
}

impl Seen {
    pub fn difference(&self, want: &Seen) -> Option<String> {
        match (self, want) {
            (Seen::Exactly(got), Seen::Exactly(want)) => first(got, want, |a, b| a == b),
            (Seen::Nearly(got, error, least), Seen::Nearly(want, ..)) => {
                first(got, want, |a, b| {
                    // An exact subnormal, such as a power of two, raises no underflow on the host.
                    let is_flushed = *a == 0.0 && b.abs() < *least;
                    a == b
                        || is_flushed
                        || (a.is_nan() && b.is_nan())
                        || ((a - b) / b).abs() <= *error
                })
            }
            _ => unreachable!("twins record the same things"),
        }
    }
}

fn first<T: ToString>(got: &[T], want: &[T], agree: impl Fn(&T, &T) -> bool) -> Option<String> {
    let at = got.iter().zip(want).position(|(a, b)| !agree(a, b))?;
    Some(format!("[{at}] is {}, not {}", got[at].to_string(), want[at].to_string()))
}

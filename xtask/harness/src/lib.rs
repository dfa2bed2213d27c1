//! Runs the programs of `cargo xtask fuzz` against their twins.
//!
//! A binary prints one line for each program: its number, a tab, and `ok`, `ok panicked`,
//! `ok underflowed` or what went wrong. It exits with 1 if anything did.

mod compare;
mod random;
mod rng;
mod schedule;
mod supervise;
mod trial;

pub use emu::prelude::*;
pub use half::f16;
pub use random::Random;
pub use supervise::main;
pub use trial::Trial;

/// One generated function, with and without its annotations.
pub struct Program {
    /// Its number in the run.
    pub number: u64,
    /// Decides its inputs and its schedule.
    pub seed: u64,
    /// The function as written.
    pub annotated: fn(&mut Trial),
    /// Its twin.
    pub plain: fn(&mut Trial),
}

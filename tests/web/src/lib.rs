//! The suite in a browser. Each test is an export of the module, which `page/worker.js` calls.

#![cfg(target_family = "wasm")]

// This makes `#[test]` Emu's own.
#[macro_use(test)]
extern crate emu_twin;

#[allow(dead_code, unused_macros, reason = "some of the suite is left out")]
#[macro_use]
#[path = "../../suite/support.rs"]
mod support;
#[macro_use]
#[path = "../../suite/table.rs"]
mod table;

mod browser;
mod harness;

// Its own build lints it. Here `usize` has 32 bits.
#[allow(clippy::all, overflowing_literals, arithmetic_overflow)]
#[path = "../../suite"]
mod suite {
    pub mod atomics;
    pub mod chains;
    pub mod classic;
    pub mod collapsed;
    pub mod containers;
    pub mod devices;
    pub mod entangled;
    pub mod everyday;
    pub mod explicit;
    pub mod extremes;
    pub mod faults;
    pub mod floats;
    pub mod fusion;
    pub mod generic;
    pub mod helpers;
    pub mod histograms;
    pub mod integers;
    pub mod iterators;
    pub mod language;
    pub mod manual;
    pub mod matrices;
    pub mod meaning;
    pub mod nests;
    pub mod passes;
    pub mod picks;
    pub mod porting;
    pub mod regressions;
    pub mod reported;
    pub mod residency;
    pub mod rng;
    pub mod rows;
    pub mod schedules;
    pub mod sharing;
    pub mod sizes;
    pub mod stencils;
    pub mod transfers;
    pub mod transformations;
    pub mod triangles;
    pub mod types;
    pub mod vectors;
    pub mod walks;
}

// They name each other from the crate's root.
use suite::*;

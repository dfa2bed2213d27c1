//! Emu's tests. They are one binary, so that wgpu is linked once.
//!
//! Each compares a function with its unannotated twin, and asserts that its loops ran on a device.

#![allow(clippy::needless_range_loop, clippy::manual_memcpy)]

#[macro_use]
mod support;
#[macro_use]
mod table;

mod chains;
mod classic;
mod entangled;
mod faults;
mod floats;
mod fusion;
mod generic;
mod helpers;
mod integers;
mod iterators;
mod language;
mod meaning;
mod nests;
mod printing;
mod regressions;
mod reported;
mod residency;
mod rng;
mod schedules;
mod shaders;
mod sharing;
mod types;
mod ui;
mod vectors;

//! Emu's tests. They are one binary, so that wgpu is linked once.
//!
//! Each compares a function with its unannotated twin, and asserts that its loops ran on a device.

#![allow(clippy::needless_range_loop, clippy::manual_memcpy)]

#[macro_use]
mod support;

mod classic;
mod faults;
mod fusion;
mod generic;
mod helpers;
mod iterators;
mod language;
mod meaning;
mod nests;
mod printing;
mod reported;
mod residency;
mod schedules;
mod shaders;
mod types;
mod ui;
mod vectors;

//! Emu's tests. They are one binary, so that wgpu is linked once.
//!
//! Each compares a function with its unannotated twin, and asserts that its loops ran on a device.

// The loops under test are spelled in every way that users spell them.
#![allow(
    clippy::needless_range_loop,
    clippy::manual_memcpy,
    clippy::manual_slice_fill,
    clippy::redundant_slicing,
    clippy::manual_contains,
    clippy::let_and_return,
    clippy::manual_checked_ops,
    clippy::assign_op_pattern,
    clippy::redundant_guards,
    clippy::manual_is_multiple_of,
    clippy::unnecessary_lazy_evaluations,
    clippy::type_complexity,
    clippy::explicit_counter_loop
)]

#[macro_use]
mod support;
#[macro_use]
mod table;

mod advancing;
mod aftermath;
mod atomics;
mod borrows;
mod branches;
mod chains;
mod classic;
mod closures;
mod collapsed;
mod colours;
mod containers;
mod devices;
mod divergence;
mod dropped;
mod entangled;
mod everyday;
mod explicit;
mod extremes;
mod failures;
mod faults;
mod floats;
mod foreign;
mod fusion;
mod futures;
mod generic;
mod headers;
mod helpers;
mod hiding;
mod histograms;
mod imperfect;
mod integers;
mod interop;
mod iterators;
mod lanes;
mod language;
mod lengths;
mod limits;
mod litmus;
mod locks;
mod manual;
mod matrices;
mod meaning;
mod mutants;
mod nests;
mod passes;
mod patterns;
mod picks;
mod porting;
mod printing;
mod profile;
mod ranges;
mod references;
mod regressions;
mod relays;
mod reported;
mod residency;
mod rng;
mod rows;
mod schedules;
mod searches;
mod seeks;
mod shaders;
mod shadowing;
mod sharing;
mod sizes;
mod statics;
mod stencils;
mod teams;
mod threads;
mod totals;
mod transfers;
mod transformations;
mod triangles;
mod types;
mod ui;
mod vectors;
mod walks;

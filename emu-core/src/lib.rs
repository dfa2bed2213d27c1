//! Emu's compiler. `ARCHITECTURE.md` follows a loop through it.
//!
//! Cargo builds it twice: for the macro with the feature `syntax`, and for the runtime with `backend`.

// The modules that both have keep all their items. The other build shows which are really unused.
#![cfg_attr(not(feature = "backend"), allow(dead_code, unused_imports))]

mod analyse;
mod collective;
pub mod fault;
pub mod intrinsic;
pub mod ir;
pub mod link;
mod payload;
#[cfg(feature = "backend")]
pub mod plan;
#[cfg(feature = "backend")]
pub mod schedule;
#[cfg(feature = "syntax")]
pub mod syntax;
#[cfg(feature = "backend")]
pub mod target;
#[cfg(feature = "backend")]
mod wgsl;

/// The most nested loops whose iterations the host's threads share.
pub const HOST_LEVELS: usize = 4;

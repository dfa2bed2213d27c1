//! Emu's compiler. `ARCHITECTURE.md` follows a loop through it.
//!
//! The macro uses `syntax`, which is behind a feature of that name; the runtime uses [`plan`].

mod analyse;
mod collective;
pub mod fault;
pub mod intrinsic;
pub mod ir;
pub mod link;
pub mod plan;
pub mod schedule;
#[cfg(feature = "syntax")]
pub mod syntax;
pub mod target;
mod wgsl;

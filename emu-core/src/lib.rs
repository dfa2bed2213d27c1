//! Emu's compiler. `ARCHITECTURE.md` follows a loop through it.

pub mod intrinsic;
pub mod ir;
pub mod target;

//! Emu's compiler. `ARCHITECTURE.md` follows a loop through it.

pub mod fault;
pub mod intrinsic;
pub mod ir;
pub mod link;
pub mod target;

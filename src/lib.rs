//! Emu.

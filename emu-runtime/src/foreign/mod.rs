//! Other crates' types and methods, each crate's behind the Cargo feature of its name.
//!
//! `#[foreign]` turns the methods here into traits that only generated code imports.

/// Has the host evaluate an expression when the loop is linked.
#[cfg(feature = "num-traits")]
macro_rules! __emu_on_host {
    ($value:expr) => {
        $value
    };
}

/// A call of a constructor whose arguments are named as the fields that they become.
#[cfg(feature = "glam")]
macro_rules! __emu_from_fields {
    ($call:expr) => {
        $call
    };
}

#[cfg(feature = "num-complex")]
mod complex;
#[cfg(feature = "image")]
mod images;
#[cfg(feature = "glam")]
mod matrices;
#[cfg(feature = "ndarray")]
mod ndarrays;
#[cfg(feature = "num-traits")]
mod numbers;
#[cfg(feature = "glam")]
mod vectors;

#[cfg(feature = "num-complex")]
pub use complex::*;
#[cfg(feature = "image")]
pub use images::methods::*;
#[cfg(feature = "glam")]
pub use matrices::*;
#[cfg(feature = "ndarray")]
pub use ndarrays::methods::*;
#[cfg(feature = "num-traits")]
pub use numbers::methods::*;
#[cfg(feature = "glam")]
pub use vectors::*;

//! Put `#[gpu]` on a plain Rust loop and it runs on the GPU, with the result it had before.
//!
//! ```
//! use emu::prelude::*;
//!
//! #[gpu_use]
//! fn scale(x: &mut [f32], factor: f32) {
//!     #[gpu]
//!     for own in x {
//!         *own *= factor;
//!     }
//! }
//!
//! let mut x = [1.0, 2.0];
//! scale(&mut x, 3.0);
//! assert_eq!(x, [3.0, 6.0]);
//! ```
//!
//! Start from [`macro@gpu_use`]. Loops call functions marked [`macro@gpu_fn`], and a [`GpuVec`] keeps
//! data on the device between calls. The manual is in `docs/`, beside the crate's README.

#![warn(missing_docs)]

// The macros write paths that start with `::emu`.
extern crate self as emu;

mod rng;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

pub use emu_macro::{GpuData, GpuType, gpu, gpu_async, gpu_do, gpu_fn, gpu_use};
pub use emu_runtime::{
    AtomicF32, Device, GpuFuture, GpuSlice, GpuSliceMut, GpuType, GpuVec, Stats, measure, stats,
    sync,
};
pub use rng::Rng;

/// The version of wgpu that [`Device::from_wgpu`] takes.
pub use emu_runtime::wgpu;

#[doc(hidden)]
pub use emu_macro::__gpu_chain;
#[doc(hidden)]
pub use emu_runtime::private as __private;

/// Marks a closure that loops call, or pass to a `#[gpu_fn]`. It is an ordinary closure too.
///
/// It must be written in the `#[gpu_use]` function or the helper that uses it.
///
/// ```
/// use emu::prelude::*;
///
/// #[gpu_fn]
/// fn twice(f: impl Fn(u32) -> u32, x: u32) -> u32 {
///     f(f(x))
/// }
///
/// #[gpu_use]
/// fn advance(x: &mut [u32], step: u32) {
///     let next = gpu_closure!(|own: u32| own + step);
///     #[gpu]
///     for own in x.iter_mut() {
///         *own = twice(next, *own);
///     }
/// }
///
/// let mut x = [1, 2];
/// advance(&mut x, 10);
/// assert_eq!(x, [21, 22]);
/// ```
#[macro_export]
macro_rules! gpu_closure {
    ($($closure:tt)*) => { $($closure)* };
}

/// Everything that a program with `#[gpu]` loops usually needs.
pub mod prelude {
    pub use crate::{
        AtomicF32, GpuData, GpuFuture, GpuSlice, GpuSliceMut, GpuType, GpuVec, Rng, gpu, gpu_async,
        gpu_closure, gpu_do, gpu_fn, gpu_use,
    };
}

#![doc = include_str!("../README.md")]

pub use emu_macro::{GpuType, gpu, gpu_async, gpu_do, gpu_fn, gpu_use};
pub use emu_runtime::{Device, GpuFuture, GpuType, GpuVec, Stats, measure, stats, sync};

#[doc(hidden)]
pub use emu_runtime::private as __private;

/// Everything that a program with `#[gpu]` loops usually needs.
pub mod prelude {
    pub use crate::{GpuFuture, GpuType, GpuVec, gpu, gpu_async, gpu_do, gpu_fn, gpu_use};
}

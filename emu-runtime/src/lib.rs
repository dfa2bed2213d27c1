//! Runtime.

mod device;
mod fault;
mod future;
mod gpu;
mod lock;
mod scoped;
mod stats;

pub use device::{Device, sync};
pub use future::{GpuFuture, spawn};
pub use stats::{Stats, measure, stats};

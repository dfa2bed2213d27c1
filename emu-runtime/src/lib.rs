//! Emu's runtime: devices, transfers, launches and futures. Use it through the `emu` crate.

// The macros that `foreign` uses write paths that start with `::emu::__private`.
extern crate self as emu;
#[doc(hidden)]
pub use private as __private;

mod array;
mod atomic;
mod awaited;
mod capture;
mod chain;
mod device;
mod fault;
mod foreign;
mod future;
mod gathered;
mod gpu;
mod gpu_type;
mod guard;
mod inspect;
mod interop;
mod launch;
mod lent;
mod loaded;
mod lock;
mod mirror;
mod parts;
mod pieces;
mod placement;
mod platform;
mod pool;
mod prepared;
mod profile;
mod recent;
mod rows;
mod run;
mod scoped;
mod shortcut;
mod stats;
mod steps;
mod tails;
mod threads;
mod vec;
mod view;
mod wait;
mod witness;

pub use atomic::AtomicF32;
pub use device::{Device, sync};
pub use future::GpuFuture;
pub use gpu_type::GpuType;
pub use stats::{Stats, measure, stats};
pub use vec::GpuVec;
pub use view::{GpuSlice, GpuSliceMut};
pub use wgpu;

/// What generated code and Emu's own tests use. It may change in any release.
///
/// Kernels run without wgpu's checks, and trust what the macros say of code and types. So a `Unit` or
/// a `Capture` that is written by hand can make one reach outside its buffers.
#[doc(hidden)]
pub mod private {
    pub use crate::awaited::{Lending, Local, Portable, Tied, spawn_job};
    pub use crate::capture::{Capture, Contents, ContentsMut, Lend};
    pub use crate::device::{device_limited_to, device_with, lose, open_with, stall};
    pub use crate::future::spawn;
    pub use crate::gpu::{Settings, imitate_webgpu};
    pub use crate::gpu_type::{GpuType, Reader, Writer};
    pub use crate::guard::{Guard, is_std_swap};
    pub use crate::inspect::{
        Dispatched, dispatches, kernels_for, sharing_eagerly, target, with_schedule,
    };
    pub use crate::launch::launch;
    pub use crate::parts::{CapturedField, Field, OtherField, Parts};
    #[cfg(all(target_family = "wasm", target_os = "unknown"))]
    pub use crate::platform::Suspender;
    pub use crate::steps::Steps;
    pub use crate::witness::*;
    pub use crate::{capture_by_value, container};
    pub use emu_core::ir::{Layout, Op, Shape, Type, Variant};
    pub use emu_core::link::{DataType, Describe, Unit};
    pub use emu_core::schedule::{Schedule, Skew, Staging, Sweep, Tiling};

    /// What the copies of loops for the host's threads use.
    pub mod threads {
        pub use crate::threads::*;
    }

    /// What iterator chains become.
    pub mod chain {
        pub use crate::chain::*;
    }

    /// Importing this makes `vec!` ambiguous if it is not std's.
    pub mod std_vec {
        pub use std::vec;
    }
}

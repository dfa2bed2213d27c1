//! What a nest does for one launch's values: the ranges of its integers, which checks cannot fail,
//! and what its iterations share.
//!
//! The analyses work on numbers rather than symbols, so sizes and strides that arrive at run time
//! are as good as constants. What they find goes into the key of the kernel cache.

mod affine;
mod equation;
mod interval;
mod ranges;
mod sharing;
mod survey;
mod updates;

#[cfg(feature = "syntax")]
pub(crate) use ranges::Ranges;
pub(crate) use ranges::{Facts, Fit};
pub(crate) use sharing::{Accumulator, Conflict};
pub(crate) use survey::{Obstacle, Parallel, Survey, Traffic};
pub(crate) use updates::mark_accumulations;

//! What a nest does for one launch's values: the ranges of its integers, which checks cannot fail,
//! and what its iterations share.
//!
//! The analyses work on numbers rather than symbols, so sizes and strides that arrive at run time
//! are as good as constants. What they find goes into the key of the kernel cache.

mod accumulators;
mod affine;
mod body;
#[cfg(feature = "backend")]
mod crew;
mod equation;
mod inequalities;
#[cfg(feature = "backend")]
mod interior;
mod interval;
mod overlap;
#[cfg(feature = "backend")]
mod own_bins;
mod picks;
mod places;
mod quadratic;
mod ranges;
#[cfg(feature = "backend")]
mod reach;
#[cfg(feature = "backend")]
mod rehearse;
mod sharing;
#[cfg(feature = "backend")]
mod stencils;
#[cfg(feature = "backend")]
mod survey;
mod taint;
#[cfg(feature = "backend")]
mod team;
mod updates;

pub(crate) use accumulators::Accumulator;
#[cfg(feature = "backend")]
pub(crate) use crew::{Owner, ThreadsLoop};
#[cfg(feature = "backend")]
pub(crate) use interior::Interior;
#[cfg(feature = "backend")]
pub(crate) use own_bins::OwnBins;
pub(crate) use places::Places;
pub(crate) use ranges::{Decision, Facts, Fit, Ranges, Sliding};
pub use ranges::{Keys, Lanes};
pub(crate) use sharing::{Conflict, Histogram, Sharing};
#[cfg(feature = "backend")]
pub(crate) use stencils::{Cells, Geometry, Stencils, Surroundings};
#[cfg(feature = "backend")]
pub(crate) use survey::{Obstacle, Parallel, Step, Survey, Traffic};
#[cfg(feature = "backend")]
pub(crate) use taint::has_rounded_branch;
pub(crate) use taint::{Taint, ancestors};
pub(crate) use updates::mark_accumulations;

//! What the iterations of a parallel loop do together, each turned into ordinary nests.
//!
//! [`privatise`] gives accumulators variables of their own and makes histograms atomic. Whatever
//! needs to know about other iterations first gets that from an earlier [`passes`] pass over a slice
//! of the same loop, so no workgroup ever waits for another.

pub(crate) mod atomics;
#[cfg(feature = "backend")]
pub(crate) mod bins;
#[cfg(feature = "backend")]
mod contest;
#[cfg(feature = "backend")]
pub(crate) mod monoid;
pub(crate) mod normalise;
#[cfg(feature = "backend")]
pub(crate) mod passes;
#[cfg(feature = "backend")]
pub(crate) mod privatise;
#[cfg(feature = "backend")]
mod search;
#[cfg(feature = "backend")]
mod shadow;
#[cfg(feature = "backend")]
pub(crate) mod slice;
#[cfg(feature = "backend")]
pub(crate) mod totals;

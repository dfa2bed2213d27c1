//! What the iterations of a parallel loop do together, each turned into ordinary nests.
//!
//! [`privatise`] gives accumulators variables of their own and makes histograms atomic. Whatever
//! needs to know about other iterations first gets that from an earlier [`passes`] pass over a slice
//! of the same loop, so no workgroup ever waits for another.

pub(crate) mod atomics;
pub(crate) mod bins;
mod contest;
pub(crate) mod monoid;
pub(crate) mod normalise;
pub(crate) mod passes;
pub(crate) mod privatise;
mod search;
pub(crate) mod slice;
pub(crate) mod totals;

//! What the iterations of a parallel loop do together, each turned into ordinary nests.

pub(crate) mod reduce;

//! The explicit level, where a workgroup's threads, its *crew*, run one iteration of the axes.
//!
//! Up to here that iteration has been scheduled as the work of a single thread, so whatever the
//! workgroups share is dealt with as in any other loop. These passes widen the one thread to many.

mod across;
mod barriers;
mod pad;
mod share;
mod uniform;
mod widen;

pub(super) use pad::pad;

use super::prune::{Roots, prune};
use crate::ir::*;
use std::fmt;

/// How a workgroup runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Crew {
    /// A power of two.
    pub threads: u32,
    /// The fewest threads in a subgroup.
    pub subgroup: u32,
    /// The workgroup memory that the device has.
    pub max_bytes: u32,
    pub loops: Vec<Spread>,
    /// The variables that are declared between the levels, and of which there is only one copy.
    pub arrays: Vec<Array>,
}

/// A loop whose iteration `k` is run by thread `k % threads`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Spread {
    /// The iterations of it and of each loop that forms a grid with it. Empty if they vary.
    pub counts: Vec<u32>,
    /// The arrays that it scatters into.
    pub scattered: Vec<u16>,
    /// Of the memory whose elements each belong to one thread, a number for the rule that says which.
    pub owners: Vec<(Memory, u16)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Memory {
    Array(u16),
    Buffer(BufferId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Array {
    pub var: Var,
    pub len: usize,
    /// If iteration `k` of every loop uses only the `k`th run of this many elements, so that they can
    /// be in its thread's registers.
    pub own: Option<u32>,
}

impl Crew {
    /// Notes the arrays on their variables, where later passes carry that along.
    pub(super) fn mark(&self, nest: &mut Nest) {
        for (array, number) in self.arrays.iter().zip(0..) {
            let var = &mut nest.vars[array.var.index()];
            (var.len, var.shared) = (array.len, Some(number));
        }
    }

    /// One thread's code, from that of the whole workgroup.
    pub(super) fn apply(&self, nest: Nest) -> Nest {
        let (nest, regions) = widen::widen(nest, self);
        // A broadcast that nothing uses must not be taken for a barrier.
        let nest = checked("widen", prune(nest, Roots::AllBut(&[])));
        let nest = checked("barriers", barriers::place(nest, &regions));
        Nest { has_crew: true, ..checked("uniform", uniform::broadcast_conditions(nest)) }
    }
}

impl fmt::Display for Crew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let own = self.arrays.iter().filter(|array| array.own.is_some()).count();
        let (threads, shared) = (self.threads, self.arrays.len() - own);
        write!(
            f,
            "workgroups of {threads} threads; arrays: {shared} in workgroup memory, {own} in registers"
        )
    }
}

//! From a sequential nest to kernels: which threads run which iterations, and the general
//! transformations that get there.

mod address;
mod choose;
mod distribute;
mod forward;
mod fuse;
mod jam;
mod ownership;
mod pack;
mod prune;
mod specialise;
mod stop;
mod team;
mod tiling;
mod unroll;

pub(crate) use choose::choose;
pub(crate) use fuse::fuse;
pub(crate) use ownership::owned_words;
pub(crate) use specialise::{Residue, residues};
pub use tiling::{Schedule, Sweep, Tiling};

use crate::analyse::{Facts, mark_accumulations};
use crate::collective::reduce::{Assignment, privatise};
use crate::ir::{BufferId, Nest, checked};

/// Everything that a stage's kernels depend on, beside the nest and the target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    pub facts: Facts,
    pub residues: Vec<Residue>,
    pub loops: Vec<Assignment>,
    /// The buffers that nothing reads after this stage.
    pub dead: Vec<BufferId>,
    pub owned_words: Vec<BufferId>,
    pub schedule: Schedule,
}

/// One thread's code.
pub(crate) struct Scheduled {
    pub nest: Nest,
    pub threads: u32,
}

/// What is done to a linked loop before any launch is known.
pub(crate) fn prepare(nest: Nest) -> Nest {
    let nest = checked("link", nest);
    let nest = checked("unroll", unroll::unroll(nest));
    // A field that is loaded with its struct but never used must not look like a race.
    let nest = checked("prune", prune::prune(nest, &[]));
    mark_accumulations(nest)
}

/// The stage's kernel and, if its workgroups leave partial totals, the kernel that adds them up,
/// with the bytes that each workgroup leaves.
pub(crate) fn apply(nest: Nest, recipe: &Recipe) -> (Vec<Scheduled>, u32) {
    // The facts name the nest's values, so only a pass that keeps them may come before `specialise`.
    let nest = checked("privatise", privatise(nest, &recipe.loops));
    let nest = checked("specialise", specialise::specialise(nest, &recipe.facts, &recipe.residues));
    // Forwarding a fused loop's stores is what leaves its temporaries with no loads.
    let nest = tidy(nest, &recipe.dead);
    let nest = checked("stop", stop::stop_after_faults(nest));
    let (kernels, partial_bytes) = distribute::distribute(nest, &recipe.schedule);
    let finish = |Scheduled { nest, threads }| {
        let nest = tidy(checked("distribute", nest), &[]);
        let nest = checked("pack", pack::pack(nest, &recipe.owned_words));
        let nest = checked("forward", forward::forward(nest));
        Scheduled { nest: checked("prune", prune::prune(nest, &[])), threads }
    };
    (kernels.into_iter().map(finish).collect(), partial_bytes)
}

fn tidy(nest: Nest, dead: &[BufferId]) -> Nest {
    // Variables hide the indices that pass through them, and addresses hide that two are the same.
    let nest = checked("forward", forward::forward(nest));
    let nest = checked("address", address::normalise(nest));
    let nest = checked("forward", forward::forward(nest));
    checked("prune", prune::prune(nest, dead))
}

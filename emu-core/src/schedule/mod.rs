//! From a sequential nest to kernels: which threads run which iterations, and the general
//! transformations that get there.

mod address;
mod choose;
mod distribute;
mod forward;
mod fuse;
mod gather;
mod grid;
mod interchange;
mod jam;
mod ownership;
mod pack;
pub(crate) mod prune;
mod specialise;
mod staging;
mod stop;
mod team;
mod tiling;
mod unroll;

pub(crate) use choose::choose;
pub(crate) use fuse::fuse;
pub(crate) use interchange::interchange;
pub(crate) use ownership::owned_words;
pub(crate) use specialise::{Residue, residues};
pub use tiling::{Schedule, Staging, Sweep, Tiling};

use crate::analyse::{Facts, mark_accumulations};
use crate::collective::bins::{self, Bins};
use crate::collective::passes::{self, Entangled, Purpose};
use crate::collective::privatise::{Assignment, privatise};
use crate::collective::{monoid, normalise};
use crate::ir::{BufferId, FloatMode, Nest, checked};
use prune::{Roots, prune};
use std::collections::BTreeMap;

/// Everything that a stage's kernels depend on, beside the nest and the target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    pub facts: Facts,
    pub residues: Vec<Residue>,
    pub loops: Vec<Assignment>,
    /// The buffers that nothing reads after this stage.
    pub dead: Vec<BufferId>,
    pub owned_words: Vec<BufferId>,
    pub bins: Vec<Bins>,
    pub schedule: Schedule,
}

/// One thread's code.
pub(crate) struct Scheduled {
    pub nest: Nest,
    pub threads: u32,
    /// `None` for the one workgroup that stores the totals.
    pub purpose: Option<Purpose>,
}

/// What is done to a linked loop before any launch is known.
pub(crate) fn prepare(nest: Nest) -> Nest {
    let nest = checked("link", nest);
    let nest = checked("breaks", normalise::mark_breaks(nest));
    let nest = checked("unroll", unroll::unroll(nest));
    let nest = checked("pushes", normalise::place_regular_pushes(nest));
    // A field that is loaded with its struct but never used must not look like a race.
    let nest = checked("prune", prune(nest, Roots::AllBut(&[])));
    mark_accumulations(nest)
}

/// The stage's kernels, in order, and the slot of the total that counts each buffer's pushes.
pub(crate) fn apply(
    nest: Nest,
    recipe: &Recipe,
) -> Result<(Vec<Scheduled>, BTreeMap<BufferId, u32>), Entangled> {
    // The facts name the nest's values, so only a pass that keeps them may come before `specialise`.
    let nest = checked("privatise", privatise(nest, &recipe.loops));
    let nest = checked("specialise", specialise::specialise(nest, &recipe.facts, &recipe.residues));
    let nest = if recipe.schedule.unrolls { checked("unroll", unroll::unroll(nest)) } else { nest };
    let nest = checked("expand", monoid::expand(nest, false));
    // Forwarding a fused loop's stores is what leaves its temporaries with no loads.
    let nest = tidy(nest, &recipe.dead);
    let reductions = passes::outer(&nest.body).into_iter().flat_map(|each| &each.reductions);
    let counters =
        reductions.filter_map(|reduction| Some((reduction.counts?, reduction.slot))).collect();
    let passes = passes::split(nest, &recipe.loops[0].sharing)?;
    let repeats = passes.len() > 1;
    let kernels = passes.into_iter().flat_map(|mut pass| {
        // Passes must agree on every comparison, so the driver may not fuse in one and not another.
        pass.nest.floats = if repeats { FloatMode::Exact } else { pass.nest.floats };
        distribute::distribute(stop::stop_after_faults(pass), &recipe.schedule)
    });
    Ok((kernels.map(|kernel| finish(kernel, recipe)).collect(), counters))
}

fn finish(Scheduled { nest, threads, purpose }: Scheduled, recipe: &Recipe) -> Scheduled {
    let nest = checked("expand", monoid::expand(checked("distribute", nest), true));
    let private = if purpose == Some(Purpose::Main) { recipe.bins.as_slice() } else { &[] };
    let nest = tidy(checked("bins", bins::privatise(nest, private, threads)), &[]);
    let nest = checked("pack", pack::pack(nest, &recipe.owned_words));
    let nest = checked("forward", forward::forward(nest));
    let nest = checked("gather", gather::gather_checks(nest));
    Scheduled { nest: checked("prune", prune(nest, Roots::AllBut(&[]))), threads, purpose }
}

fn tidy(nest: Nest, dead: &[BufferId]) -> Nest {
    // Variables hide the indices that pass through them, and addresses hide that two are the same.
    let nest = checked("forward", forward::forward(nest));
    let nest = checked("address", address::normalise(nest));
    let nest = checked("forward", forward::forward(nest));
    checked("prune", prune(nest, Roots::AllBut(dead)))
}

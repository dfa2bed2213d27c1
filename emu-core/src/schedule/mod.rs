//! From a sequential nest to kernels: which threads run which iterations, and the general
//! transformations that get there.

mod address;
mod batch;
mod choose;
mod collapse;
mod conditions;
mod counters;
mod crew;
mod distribute;
mod divide;
mod extremes;
mod fission;
mod forward;
mod fuse;
mod gather;
mod grid;
mod hoist;
mod interchange;
mod invariants;
mod jam;
mod orderings;
mod own_bins;
mod ownership;
mod pack;
mod partials;
mod product;
pub(crate) mod prune;
mod regroup;
mod relay;
pub(crate) mod rows;
mod seek;
mod settle;
mod short;
mod span;
mod specialise;
mod speculate;
mod split;
mod staging;
mod stencils;
mod stop;
mod tables;
mod team;
mod tiling;
mod triangle;
mod unbranch;
mod unroll;
mod walk;
mod window;

pub(crate) use choose::{
    bins_to_keep, choose, choose_crew, choose_region, collapses, crew_pays, crosses_rows,
    distributes, explicit_schedule, fills_device, is_mixed, long_accumulation, max_team, pads,
    peels, relays, room_for_totals, seeks, short_axis, sinks, stretch, unnesting_pays, unnests,
    uses_matrix_units, wants_crew,
};
pub(crate) use collapse::Collapsed;
pub(crate) use crew::Crew;
pub(crate) use fission::fission;
pub(crate) use fuse::fuse;
pub(crate) use interchange::interchange;
pub(crate) use own_bins::keep_own_bins;
pub(crate) use ownership::owned_words;
pub(crate) use partials::Partials;
pub(crate) use product::Contraction;
pub(crate) use relay::{Relay, Relayed};
pub(crate) use seek::Seeks;
pub(crate) use settle::Settled;
pub(crate) use short::Short;
pub(crate) use specialise::{Residue, residues};
pub(crate) use split::{Split, split};
pub(crate) use stencils::Region;
pub use tiling::{Schedule, Skew, Staging, Sweep, Tiling};
pub(crate) use triangle::{Filling, fill_triangle};
pub(crate) use window::Windows;

use crate::analyse::{Facts, Interior, mark_accumulations};
use crate::collective::bins::Binning;
use crate::collective::passes::{self, Entangled, Pass, Purpose};
use crate::collective::privatise::{Assignment, privatise};
use crate::collective::{atomics, monoid, normalise};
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
    /// Whether an earlier pass may work on a copy of a buffer. Fused loops are parted instead.
    pub may_copy: bool,
    /// Whether inner loops must look out for a failed check, or they might run for too long.
    pub must_stop: bool,
    pub owned_words: Vec<BufferId>,
    pub bins: Binning,
    pub rows: Vec<rows::Rows>,
    pub interior: Option<Interior>,
    pub crew: Option<Crew>,
    pub product: Option<Contraction>,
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
    let nest = checked("grids", normalise::mark_grids(nest));
    let nest = checked("counters", counters::resolve_counters(nest));
    // Unrolling would hide that a short loop accumulates.
    let nest = checked("unroll", unroll::unroll(mark_accumulations(nest)));
    let nest = checked("arrays", forward::forward_lists(nest));
    let nest = checked("extremes", extremes::keep_keys(nest));
    let nest = checked("pushes", normalise::place_regular_pushes(nest));
    // A field that is loaded with its struct but never used must not look like a race.
    let nest = checked("prune", prune(nest, Roots::AllBut(&[])));
    mark_accumulations(checked("atomics", atomics::simplify(nest)))
}

/// Unrolls the short loops of a prepared nest whose bounds have become constants.
fn written_out(nest: Nest) -> Nest {
    mark_accumulations(prune(checked("unroll", unroll::unroll(nest)), Roots::AllBut(&[])))
}

/// The stage's kernels, in order, and the slot of the total that counts each buffer's pushes.
pub(crate) fn apply(
    mut nest: Nest,
    recipe: &Recipe,
) -> Result<(Vec<Scheduled>, BTreeMap<BufferId, u32>), Entangled> {
    let Recipe { schedule, facts, .. } = recipe;
    // The facts name the nest's values, so only passes that keep them may come before `specialise`.
    let axes: Vec<_> = recipe.loops[..schedule.axes.len()].iter().map(|axis| axis.index).collect();
    let mut tables = Vec::new();
    for rows in &recipe.rows {
        let (redirected, table) = rows.redirect(nest, &axes);
        nest = checked("rows", redirected);
        tables.push((rows, table));
    }
    let mut product = None;
    if let Some(contraction) = &recipe.product {
        let (redirected, strip) = contraction.redirect(nest);
        (nest, product) = (checked("product", redirected), Some((contraction, strip)));
    }
    recipe.crew.iter().for_each(|crew| crew.mark(&mut nest));
    let nest = for_launch(nest, &recipe.loops, facts, &recipe.residues, recipe.interior.as_ref());
    let nest = match schedule.unrolled {
        0 => nest,
        trips => checked("unroll", unroll::unroll_up_to(nest, trips)),
    };
    // Forwarding a fused loop's stores is what leaves its temporaries with no loads.
    let nest = checked("regroup", regroup::regroup(tidy(nest, &recipe.dead)));
    let nest = checked("divide", divide::divide(nest));
    let nest = checked("orderings", orderings::simplify_orderings(nest));
    let nest = checked("invariants", invariants::move_invariants(nest));
    let nest = if schedule.hoists { checked("hoist", hoist::hoist(nest)) } else { nest };
    // These store to variables at every pass, which a team would take for a new pick.
    let nest = match team::has_picks(&nest) {
        true => nest,
        false => {
            let nest = checked("batch", batch::batch(nest, schedule.batch));
            checked("conditions", conditions::flatten(nest))
        }
    };
    let nest = checked("walk", walk::walk(nest, schedule));
    let reductions = passes::outer(&nest.body).into_iter().flat_map(|each| &each.reductions);
    let counters =
        reductions.filter_map(|reduction| Some((reduction.counts?, reduction.slot))).collect();
    let passes = passes::split(nest, &recipe.loops[0].sharing, recipe.may_copy)?;
    let repeats = passes.len() > 1;
    let margins = recipe.interior.as_ref().map_or(&[][..], |interior| &interior.margins);
    let layout = grid::Layout { schedule, margins, tables: &tables, product };
    let kernels = passes.into_iter().flat_map(|mut pass| {
        // Passes must agree on every comparison, so the driver may not fuse in one and not another.
        pass.nest.floats = if repeats { FloatMode::Exact } else { pass.nest.floats };
        let pass = if recipe.must_stop { stop::stop_after_faults(pass) } else { pass };
        distribute::distribute(Pass { nest: unbranch::unbranch(pass.nest), ..pass }, layout)
    });
    let crew = recipe.crew.as_ref();
    let kernels = kernels.flat_map(|kernel| recipe.bins.apply(widen(kernel, crew)));
    Ok((kernels.map(|kernel| finish(kernel, crew, &recipe.owned_words)).collect(), counters))
}

/// Gives `loops` their roles, and builds in what is known of the launch.
fn for_launch(
    nest: Nest,
    loops: &[Assignment],
    facts: &Facts,
    residues: &[Residue],
    interior: Option<&Interior>,
) -> Nest {
    let nest = checked("privatise", privatise(nest, loops));
    let nest = checked("specialise", specialise::specialise(nest, facts, residues, interior));
    checked("expand", monoid::expand(nest, false))
}

fn widen(Scheduled { nest, threads, purpose }: Scheduled, crew: Option<&Crew>) -> Scheduled {
    let (nest, crew) = (checked("distribute", nest), crew.filter(|_| purpose.is_some()));
    let (nest, threads) = match crew {
        Some(crew) => (crew.apply(nest), crew.threads),
        None => (nest, threads),
    };
    Scheduled { nest: checked("expand", monoid::expand(nest, true)), threads, purpose }
}

fn finish(
    Scheduled { nest, threads, purpose }: Scheduled,
    crew: Option<&Crew>,
    owned_words: &[BufferId],
) -> Scheduled {
    let nest = tidy(tables::share(nest, threads), &[]);
    let nest = match crew.filter(|_| purpose.is_some()) {
        Some(crew) => tidy(checked("pad", crew::pad(nest, crew)), &[]),
        None => nest,
    };
    let nest = checked("speculate", speculate::speculate(nest));
    let nest = checked("pack", pack::pack(nest, owned_words));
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

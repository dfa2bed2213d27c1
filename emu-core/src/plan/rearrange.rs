//! Changes which loops a run has, and how they nest. Each result is surveyed afresh.

use super::runs::{
    Gain, Origin, Run, has_live_checks, is_orderless, pushed, shares_nothing, surveyed,
};
use super::{Argument, read, size};
use crate::analyse::{Parallel, Ranges, Sharing};
use crate::ir::*;
use crate::schedule::{self, Collapsed, Filling, Settled, Short, Split, Windows};

/// A test that forces a schedule wants small runs `as_large` ones are.
pub(super) fn reshape(run: &mut Run, arguments: &[Argument], as_large: bool) {
    let is_large = as_large || schedule::peels(&run.survey);
    let mut attempt = |change: fn(&Run, &[Argument]) -> Option<Run>| {
        change(run, arguments).into_iter().for_each(|new| *run = new)
    };
    attempt(split);
    attempt(settled);
    if is_large {
        attempt(windowed);
    }
    attempt(shortened);
    attempt(sunk);
    attempt(filled);
}

pub(super) fn rearranged(origin: Origin, nest: Nest, arguments: &[Argument]) -> Option<Run> {
    surveyed(origin, nest, arguments).filter(is_orderless)
}

/// `nest` with its loops split where this launch allows that, and the splits.
pub(super) fn split_nest(nest: &Nest, arguments: &[Argument]) -> Option<(Nest, Vec<Split>)> {
    schedule::split(nest, &|nest| Ranges::of(nest, &|param, ty| read(arguments, param, ty)))
}

/// `run` with its axes split, if that gives more of them, or each its own bins.
fn split(run: &Run, arguments: &[Argument]) -> Option<Run> {
    let has_order = |run: &Run| run.survey.axes[0].sharing.is_ordered();
    let (nest, splits) = split_nest(&run.nest, arguments).filter(|_| !has_order(run))?;
    let new = surveyed(Origin { splits, ..run.origin.clone() }, nest, arguments)?;
    let is_whole = new.survey.axes.len() > run.survey.axes.len()
        && new.survey.iterations() == run.survey.iterations();
    let is_better = is_whole
        || (is_orderless(&new) && !shares_nothing(run) && schedule::fills_device(&new.survey));
    (is_better && !has_order(&new)).then_some(new)
}

/// `run` with bounds that are plainly fixed, where they are so in this launch.
fn settled(run: &Run, arguments: &[Argument]) -> Option<Run> {
    let Run { origin, nest, survey } = run;
    let settled = Some(Settled::of(nest, survey)).filter(|all| !all.is_empty())?;
    let nest = settled.apply(nest);
    surveyed(Origin { settled, ..origin.clone() }, nest, arguments)
}

/// `run` with the same passes in each iteration's windows.
fn windowed(run: &Run, arguments: &[Argument]) -> Option<Run> {
    let Run { origin, nest, survey } = run;
    let windows = Some(Windows::of(nest, survey)).filter(|all| !all.is_empty())?;
    let nest = windows.apply(nest);
    surveyed(Origin { windows, ..origin.clone() }, nest, arguments)
}

/// `run` without an axis of only a few iterations.
fn shortened(run: &Run, arguments: &[Argument]) -> Option<Run> {
    let Run { origin, nest, survey } = run;
    let level = schedule::short_axis(nest, survey).filter(|_| pushed(run).next().is_none())?;
    let short =
        Short::of(nest, survey, level).filter(|own| own.is_innermost() || is_orderless(run))?;
    (!survey.axes[0].sharing.is_ordered()).then_some(())?;
    let nest = short.apply(nest)?;
    let new = surveyed(Origin { short: Some(short), ..origin.clone() }, nest, arguments)?;
    let is_whole = new.survey.iterations() * survey.axes[level].trips == survey.iterations();
    (is_whole && !new.survey.axes[0].sharing.is_ordered()).then_some(new)
}

/// `run` with the loops over which it adds to the same elements moved inside the others.
fn sunk(run: &Run, arguments: &[Argument]) -> Option<Run> {
    let Parallel { index, sharing, .. } = &run.survey.axes[0];
    let mut updates = run.survey.traffic.iter().filter(|own| sharing.covers(&own.access));
    let only_sums =
        *sharing == Sharing { histograms: sharing.histograms.clone(), ..Sharing::default() };
    (only_sums && !sharing.histograms.is_empty() && !has_live_checks(run)).then_some(())?;
    updates.all(|own| own.is_linear && own.stride(*index) == Some(0)).then_some(())?;
    let square = squared(run, Filling::Idle, arguments);
    let run = square.as_ref().unwrap_or(run);
    let (axes, mut nest) = (&run.survey.axes, Nest::clone(&run.nest));
    for sunk in 1..axes.len() {
        nest = (0..axes.len() - 1)
            .try_fold(nest, |nest, level| schedule::interchange(&nest, level, None))?;
        if let Some(new) =
            rearranged(Origin { sunk, ..run.origin.clone() }, nest.clone(), arguments)
        {
            return schedule::sinks(
                (&run.nest, &run.survey),
                &|id| size(arguments, id),
                (&new.nest, &new.survey),
            )
            .then_some(new);
        }
    }
    None
}

/// `run` with a triangle filled out to a square, whose sides are both axes.
fn squared(run: &Run, filling: Filling, arguments: &[Argument]) -> Option<Run> {
    let Run { origin, nest, survey } = run;
    let (square, wanted) = schedule::fill_triangle(nest, survey, filling)?;
    let new = surveyed(Origin { filling: Some(filling), ..origin.clone() }, square, arguments)?;
    let Parallel { start, trips, .. } = *new.survey.axes.get(survey.axes.len())?;
    let is_whole = start? <= wanted.start && wanted.end <= start? + i128::from(trips);
    // An iterator's elements have no checks.
    let is_safe = filling == Filling::Idle || stays_inside(&new, arguments);
    (is_whole && is_safe && !has_live_checks(&new)).then_some(new)
}

/// Whether no access of `run` could leave its argument or array, checked or not.
fn stays_inside(run: &Run, arguments: &[Argument]) -> bool {
    let extent = |id: BufferId| arguments.get(id.index()).map_or(0..0, |own| own.extent.clone());
    run.survey.stays_inside(&run.nest, extent)
}

/// `run` with a local array in place of each iteration's own bins.
pub(super) fn with_own_bins(run: &Run, arguments: &[Argument]) -> Option<Run> {
    shares_nothing(run).then_some(())?;
    let bins = schedule::bins_to_keep(&run.nest, &run.survey)?;
    let nest = schedule::keep_own_bins(&run.nest, &bins);
    let new = surveyed(run.origin.with(Gain::Bins(bins)), nest, arguments)?;
    (new.survey.counts() == run.survey.counts() && stays_inside(&new, arguments)).then_some(new)
}

/// `run` with a triangle's square, where tiles do better than rows: in a product, or if it goes down columns too.
fn filled(run: &Run, arguments: &[Argument]) -> Option<Run> {
    let square = |filling| squared(run, filling, arguments).filter(is_orderless);
    is_orderless(run).then_some(())?;
    let product = square(Filling::Computes).filter(|new| new.survey.is_product());
    product.or_else(|| square(Filling::Idle).filter(|new| schedule::crosses_rows(&new.survey)))
}

/// `run` with one loop in place of each nest of inner loops that threads could not share well.
pub(super) fn collapsed(run: &Run, arguments: &[Argument]) -> Option<Run> {
    let Run { origin, nest, survey } = run;
    let collapsed = Collapsed::of(nest, survey, |levels| schedule::collapses(survey, levels));
    let nest = (!collapsed.is_empty()).then(|| collapsed.apply(nest))?;
    let new = surveyed(Origin { collapsed, ..origin.clone() }, nest, arguments)?;
    let is_as_good = new.survey.shareable.len() == survey.shareable.len()
        && new.survey.axes.len() == survey.axes.len()
        && (has_live_checks(run) || !has_live_checks(&new));
    is_as_good.then_some(new)
}

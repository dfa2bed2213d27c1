//! Rearranges a run so that more of its loops are axes. Each result is surveyed afresh.

use super::Argument;
use super::rearrange::rearranged;
use super::runs::{Gain, Run, has_live_checks, is_orderless, pushed, shares_nothing, surveyed};
use crate::ir::*;
use crate::schedule::{self, Settled};

/// Runs that do the same as `run` one after another, if one of them has another axis.
pub(super) fn with_more_axes(run: &Run, arguments: &[Argument]) -> Option<Vec<Run>> {
    (shares_nothing(run) && run.survey.has_room_for_axis()).then_some(())?;
    match interchanged(run, arguments).or_else(|| padded(run, arguments)) {
        Some(new) => Some(with_more_axes(&new, arguments).unwrap_or(vec![new])),
        None => distributed(run, arguments),
    }
}

/// The loop that the last axis ends in, the one that that ends in, and so on.
fn inner_nest(Run { nest, survey, .. }: &Run) -> impl Iterator<Item = &For> {
    std::iter::successors(last_loop(&nest.body), |each| last_loop(&each.body))
        .skip(survey.axes.len())
}

/// Whether `each` stores, and to other elements in each pass.
fn moves_stores(run: &Run, each: &For) -> bool {
    let stores = run.survey.traffic.iter().filter(|own| own.stores);
    let mut steps = stores.filter_map(|own| own.step(each.index)).peekable();
    steps.peek().is_some() && steps.all(|step| step.stride != Some(0))
}

/// `run` with its last two loops swapped, if the outer one then has an element of its own to sum into.
pub(super) fn with_sums_inside(run: &Run, arguments: &[Argument]) -> Option<Run> {
    let (mut loops, axes) = (inner_nest(run), run.survey.axes.len());
    let (outer, inner) = (loops.next()?, loops.next()?);
    (is_orderless(run) && moves_stores(run, inner) && !moves_stores(run, outer)).then_some(())?;
    let gain = Gain::Interchange { axes, level: axes + 1, may_fail: false };
    let nest = schedule::interchange(&run.nest, axes, None)?;
    let new = surveyed(run.origin.with(gain), nest, arguments)?;
    let is_allowed = new.survey.is_independent(&new.nest, inner_nest(&new).next()?);
    is_allowed.then_some(new)
}

/// `run` with an inner loop moved outwards, if that makes it an axis.
fn interchanged(run: &Run, arguments: &[Argument]) -> Option<Run> {
    let Run { nest, survey, origin } = run;
    let (axes, facts) = (survey.axes.len(), has_live_checks(run).then_some(&survey.ranges.facts));
    // Checks survive only one swap.
    let inner =
        inner_nest(run).zip(axes..).skip(1).take(if facts.is_some() { 1 } else { usize::MAX });
    inner.filter(|(each, _)| moves_stores(run, each)).find_map(|(_, level)| {
        let swap = |nest: Nest, at| schedule::interchange(&nest, at, facts);
        let nest = (axes..level).rev().try_fold(Nest::clone(nest), swap)?;
        let gain = Gain::Interchange { axes, level, may_fail: facts.is_some() };
        let new = surveyed(origin.with(gain), nest, arguments)?;
        // With no iterations of the new axis, nothing would make the checks between the loops.
        let trips = new.survey.axes.get(axes)?.trips;
        (shares_nothing(&new) && (trips > 0 || facts.is_none())).then_some(new)
    })
}

/// `run` with the same passes of its inner loop in every iteration, if that makes it an axis.
fn padded(run: &Run, arguments: &[Argument]) -> Option<Run> {
    let Run { nest, survey, origin } = run;
    let each = inner_nest(run).next().filter(|_| schedule::pads(survey))?;
    let longest = Settled::at_most(nest, survey, each)?;
    let nest = longest.apply(nest);
    let new = surveyed(origin.with(Gain::Padding(longest)), nest, arguments)?;
    (new.survey.axes.len() > survey.axes.len() && shares_nothing(&new)).then_some(new)
}

/// The parts of `run`, one after another, if that gives one of them another axis.
fn distributed(run: &Run, arguments: &[Argument]) -> Option<Vec<Run>> {
    let Run { origin, nest, survey } = run;
    // Each stage appends a tail of its own.
    (pushed(run).next().is_none() && is_orderless(run) && schedule::distributes(nest, survey))
        .then_some(())?;
    let inner = inner_nest(run).next().map(|each| (each.index, false));
    [(survey.axes.last()?.index, true)].into_iter().chain(inner).find_map(|(index, is_axis)| {
        let parts = Some(schedule::fission(nest, index, is_axis)).filter(|all| all.len() > 1)?;
        let mut runs = Vec::new();
        for (statements, nest) in parts {
            let part = rearranged(origin.with(Gain::Part(index, statements)), nest, arguments)?;
            runs.extend(with_more_axes(&part, arguments).unwrap_or(vec![part]));
        }
        runs.iter().any(|part| part.survey.axes.len() > survey.axes.len()).then_some(runs)
    })
}

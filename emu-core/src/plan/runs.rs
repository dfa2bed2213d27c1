//! Which loops run as one, and in what order their own loops nest.

use super::{Argument, Override, Plan, Program, Refusal, Stage, explain, read, size};
use crate::analyse::{Ranges, Sharing, Survey};
use crate::ir::*;
use crate::schedule::{self, Contraction, Partials, Short, Split, Windows};
use std::ops::Range;
use std::sync::Arc;

/// The most runs that are tried in overlapping tiles together.
const MAX_STENCILS: usize = 5;

/// A run of loops, and the depth to which they are fused.
pub(super) type Shape = (Range<usize>, usize);

/// How a nest came from the program's loops.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub loops: Range<usize>,
    /// How many of their loops are fused.
    pub depth: usize,
    pub splits: Vec<Split>,
    pub windows: Windows,
    pub short: Option<Short>,
    /// How many of the outermost loops have moved inside the others.
    pub sunk: usize,
    /// The last axis, and the statements in it that this nest was given by distribution.
    pub part: Option<(Value, Range<usize>)>,
    /// The axes that there were before an interchange.
    pub interchanged: Option<usize>,
    pub inner: Option<Inner>,
    /// Whether its loops have been marked for the explicit level.
    pub is_crewed: bool,
}

/// What was done about an inner loop, and which of the kernels for it this is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Inner {
    Factor(Contraction, usize),
    Product(Contraction),
    Stretches(Partials),
    Rest(Partials),
    Resumed(Partials),
}

impl Inner {
    fn reason(&self) -> &'static str {
        match self {
            Inner::Factor(..) => "this lays out a factor for the matrix units",
            Inner::Product(_) => "the matrix units sum its products of `f16`s",
            Inner::Stretches(_) => {
                "this totals stretches of an inner loop that is long for so few iterations"
            }
            Inner::Rest(_) => "this combines the totals of those stretches",
            Inner::Resumed(_) => "this scans each stretch from the total before it",
        }
    }
}

impl Origin {
    /// What was done to the loops, and why.
    pub fn reasons(&self) -> impl Iterator<Item = &'static str> {
        let all = [
            (self.loops.len() > 1, "adjacent loops over the same iterations are fused"),
            (!self.splits.is_empty(), "an index that the body takes apart is split into axes"),
            (!self.windows.is_empty(), "inner loops over windows count from zero"),
            (self.short.is_some(), "an axis of a few iterations is written out inside the others"),
            (self.sunk > 0, "outer loops that only add to the same elements have moved inside"),
            (
                self.part.is_some(),
                "this is one part of a body, distributed so that a part gains an axis",
            ),
            (self.interchanged.is_some(), "an inner loop has moved outwards, to become an axis"),
            (self.is_crewed, "a workgroup shares each row, which has a scan or a histogram"),
        ];
        all.into_iter()
            .filter_map(|(holds, reason)| holds.then_some(reason))
            .chain(self.inner.as_ref().map(Inner::reason))
    }
}

/// Loops that run as one.
pub(super) struct Run {
    pub origin: Origin,
    pub nest: Arc<Nest>,
    pub survey: Survey,
}

impl Program {
    pub(super) fn plan_runs(
        &mut self,
        arguments: &[Argument],
        schedule: Option<Override>,
        fuses: bool,
    ) -> Result<Plan, Refusal> {
        let mut runs: Vec<Run> = Vec::new();
        for number in 0..self.linked.loops.len() {
            let next = self.run(number..number + 1, 0, arguments)?;
            match runs.last().filter(|_| fuses).and_then(|last| self.fused(last, &next, arguments))
            {
                Some(both) => *runs.last_mut().expect("it was just fused") = both,
                None => runs.push(next),
            }
        }
        runs.retain(|run| !run.survey.axes.is_empty());
        for run in runs.iter_mut().filter(|run| run.survey.crew.is_none()) {
            let is_large = schedule::peels(&run.survey) || schedule.is_some();
            let windowed: fn(&Run, &[Argument]) -> _ =
                if is_large { windowed } else { |_, _| None };
            for reshape in [split, windowed, shortened, sunk] {
                reshape(run, arguments).into_iter().for_each(|new| *run = new);
            }
        }
        let (mut stages, mut rest) = (Vec::new(), runs.as_slice());
        while let Some(first) = rest.first() {
            if fuses && let Some((count, stage)) = self.stencils(rest, arguments, schedule) {
                stages.push(stage);
                rest = &rest[count..];
                continue;
            }
            let parts = interchanged(first, arguments)
                .map(|run| vec![run])
                .or_else(|| distributed(first, arguments));
            for run in parts.as_deref().unwrap_or(&rest[..1]) {
                let special =
                    schedule.is_none().then(|| self.for_inner_loop(run, arguments)).flatten();
                stages.push(special.map_or_else(|| self.stage(run, arguments, schedule), Ok)?);
            }
            rest = &rest[1..];
        }
        Ok(Plan { stages })
    }

    /// As many of the first `runs` as do well in overlapping tiles, if several do, and their stage.
    fn stencils(
        &mut self,
        runs: &[Run],
        arguments: &[Argument],
        schedule: Option<Override>,
    ) -> Option<(usize, Stage)> {
        let is_alike = |run: &&Run| {
            run.survey.axes.len() == runs[0].survey.axes.len()
                && run.survey.is_repeatable(&run.nest)
        };
        let alike = runs.iter().take(MAX_STENCILS).take_while(is_alike).count();
        (2..=alike).rev().find_map(|count| {
            let loops = runs[0].origin.loops.start..runs[count - 1].origin.loops.end;
            Some((count, self.overlapped(loops, arguments, None, schedule)?.0))
        })
    }

    pub(super) fn nest(&mut self, loops: Range<usize>, depth: usize) -> Option<Arc<Nest>> {
        if let Some(known) = self.nests.get(&(loops.clone(), depth)) {
            return known.clone();
        }
        let blocks = &self.linked.loops[loops.clone()];
        let first = Nest { body: blocks[0].clone(), ..self.linked.nest.clone() };
        let nest =
            blocks[1..].iter().try_fold(first, |so_far, next| schedule::fuse(so_far, next, depth));
        let nest = nest.map(|nest| Arc::new(schedule::prepare(nest)));
        self.nests.entry((loops, depth)).or_insert(nest).clone()
    }

    pub(super) fn run(
        &mut self,
        loops: Range<usize>,
        depth: usize,
        arguments: &[Argument],
    ) -> Result<Run, Refusal> {
        let nest = self
            .nest(loops.clone(), depth)
            .ok_or_else(|| Refusal::InOrder("the loops differ".to_owned()))?;
        match Survey::of(&nest, &|param, ty| read(arguments, param, ty)) {
            Ok(survey) => {
                Ok(Run { origin: Origin { loops, depth, ..Origin::default() }, nest, survey })
            }
            Err(obstacle) => Err(explain::obstacle(&nest, obstacle)),
        }
    }

    /// The two as one, if they have the same iterations and those stay independent.
    fn fused(&mut self, first: &Run, second: &Run, arguments: &[Argument]) -> Option<Run> {
        let bounds = |stage: &Run| {
            stage.survey.axes.iter().map(|axis| Some((axis.start?, axis.trips))).collect()
        };
        let common: Vec<(i128, u64)> =
            Option::filter(bounds(first), |own| Some(own) == bounds(second).as_ref())?;
        let loops = first.origin.loops.start..second.origin.loops.end;
        // All of one loop's atomics come before the next loop's.
        let is_solitary =
            |run: &&Run| run.survey.crew.is_some() || run.survey.axes[0].sharing.has_atomics;
        if common.is_empty() || [first, second].iter().any(is_solitary) {
            return None;
        }
        // If the first panics, the second must turn out not to have run.
        let written_before = |id: &usize| {
            (0..second.origin.loops.start).any(|number| self.writes(number).contains(id))
        };
        let can_undo = |id: &usize| {
            arguments[*id].is_last_use || (arguments[*id].can_restore && !written_before(id))
        };
        if has_live_checks(first) && !self.writes(second.origin.loops.start).iter().all(can_undo) {
            return None;
        }
        let both = self.run(loops, common.len(), arguments).ok()?;
        let mut buffers: Vec<BufferId> =
            both.survey.traffic.iter().map(|traffic| traffic.buffer).collect();
        buffers.sort();
        buffers.dedup();
        // The fault record and the partial totals may each need a binding too.
        let fits = buffers.len() + 2 <= self.target.max_buffers as usize;
        let keeps_teams = [first, second]
            .iter()
            .all(|stage| stage.survey.shareable.len() <= both.survey.shareable.len());
        // Where order matters, all of the first loop's iterations come before any of the second's.
        let uses = |run: &Run, space| {
            statements(&run.nest.body)
                .any(|stmt| run.nest.access_of(stmt).is_some_and(|(a, _)| a.space == space))
        };
        let sharing = &both.survey.axes.first()?.sharing;
        let keeps_order = !sharing.searches
            && sharing
                .ordered_spaces()
                .chain(pushed(&both))
                .all(|space| !uses(first, space) || !uses(second, space));
        (fits && keeps_teams && keeps_order && bounds(&both) == Some(common)).then_some(both)
    }
}

/// The buffers that `run` pushes onto.
fn pushed(run: &Run) -> impl Iterator<Item = Space> {
    let is_pushed =
        |id: &BufferId| matches!(run.nest.buffers[id.index()].kind, BufferKind::Pushed { .. });
    run.survey.traffic.iter().map(|traffic| traffic.buffer).filter(is_pushed).map(Space::Buffer)
}

/// Whether nothing would notice another order of the statements that `run` executes.
pub(super) fn is_orderless(run: &Run) -> bool {
    !has_live_checks(run)
        && run.survey.crew.is_none()
        && run.survey.axes.first().is_some_and(|axis| axis.sharing == Sharing::default())
}

pub(super) fn surveyed(origin: Origin, nest: Nest, arguments: &[Argument]) -> Option<Run> {
    let survey = Survey::of(&nest, &|param, ty| read(arguments, param, ty)).ok()?;
    Some(Run { origin, nest: Arc::new(nest), survey })
}

fn rearranged(origin: Origin, nest: Nest, arguments: &[Argument]) -> Option<Run> {
    surveyed(origin, nest, arguments).filter(is_orderless)
}

/// `nest` with its loops split where this launch allows that, and the splits.
pub(super) fn split_nest(nest: &Nest, arguments: &[Argument]) -> Option<(Nest, Vec<Split>)> {
    schedule::split(nest, &|nest| Ranges::of(nest, &|param, ty| read(arguments, param, ty)))
}

/// `run` with its axes split, if that gives more of them.
fn split(run: &Run, arguments: &[Argument]) -> Option<Run> {
    let has_order = |run: &Run| run.survey.axes[0].sharing.is_ordered();
    let (nest, splits) = split_nest(&run.nest, arguments).filter(|_| !has_order(run))?;
    let new = surveyed(Origin { splits, ..run.origin.clone() }, nest, arguments)?;
    let is_whole = new.survey.axes.len() > run.survey.axes.len()
        && new.survey.iterations() == run.survey.iterations();
    (is_whole && !has_order(&new)).then_some(new)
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
    let Survey { axes, traffic, .. } = &run.survey;
    let Sharing { histograms, .. } = &axes[0].sharing;
    let mut updates = traffic.iter().filter(|own| axes[0].sharing.covers(&own.access));
    let only_sums =
        axes[0].sharing == Sharing { histograms: histograms.clone(), ..Sharing::default() };
    (only_sums && !histograms.is_empty() && !has_live_checks(run)).then_some(())?;
    updates.all(|own| own.is_linear && own.stride(axes[0].index) == Some(0)).then_some(())?;
    let mut nest = Nest::clone(&run.nest);
    for sunk in 1..axes.len() {
        nest = (0..axes.len() - 1)
            .try_fold(nest, |nest, level| schedule::interchange(&nest, level))?;
        if let Some(new) =
            rearranged(Origin { sunk, ..run.origin.clone() }, nest.clone(), arguments)
        {
            return schedule::sinks(
                &run.survey,
                &|id| size(arguments, id),
                (&new.nest, &new.survey),
            )
            .then_some(new);
        }
    }
    None
}

/// `run` with an inner loop moved outwards, if that makes it an axis.
fn interchanged(run: &Run, arguments: &[Argument]) -> Option<Run> {
    let axes = is_orderless(run).then_some(run.survey.axes.len())?;
    let origin = Origin { interchanged: Some(axes), ..run.origin.clone() };
    rearranged(origin, schedule::interchange(&run.nest, axes)?, arguments)
        .filter(|new| new.survey.axes.len() > axes)
}

/// The parts of `run`, one after another, if that gives one of them another axis.
fn distributed(run: &Run, arguments: &[Argument]) -> Option<Vec<Run>> {
    let Run { origin, nest, survey } = run;
    // Each stage appends a tail of its own.
    pushed(run).next().is_none().then_some(())?;
    let last = survey
        .axes
        .last()
        .filter(|_| is_orderless(run) && schedule::distributes(nest, survey))?
        .index;
    let parts = Some(schedule::fission(nest, last)).filter(|parts| parts.len() > 1)?;
    let parts = parts.into_iter().map(|(part, nest)| {
        let part =
            rearranged(Origin { part: Some((last, part)), ..origin.clone() }, nest, arguments)?;
        Some(interchanged(&part, arguments).unwrap_or(part))
    });
    let parts: Vec<Run> = parts.collect::<Option<_>>()?;
    parts.iter().any(|part| part.survey.axes.len() > survey.axes.len()).then_some(parts)
}

pub(super) fn has_live_checks(stage: &Run) -> bool {
    stage.survey.ranges.facts.may_fail(&stage.nest.body)
        || stage.nest.monoids.iter().any(|monoid| has_checks(&monoid.body))
}

//! Which loops run as one.

use super::{Argument, Override, Plan, Program, Refusal, Stage, axes, explain, read, rearrange};
use crate::analyse::{OwnBins, Ranges, Sharing, Survey};
use crate::ir::*;
use crate::schedule::{
    self, Collapsed, Contraction, Filling, Partials, Relay, Seeks, Settled, Short, Split, Windows,
};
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
    pub settled: Settled,
    pub windows: Windows,
    pub short: Option<Short>,
    /// How many of the outermost loops have moved inside the others.
    pub sunk: usize,
    /// How a triangle has become a square.
    pub filling: Option<Filling>,
    pub collapsed: Collapsed,
    /// The changes that were made for the sake of more threads, in order.
    pub gains: Vec<Gain>,
    pub inner: Option<Inner>,
    /// The inner loops that have been marked for a workgroup's threads.
    pub crewed: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Gain {
    /// Of the loop with this index, the nest has only these statements.
    Part(Value, Range<usize>),
    /// The loop at this `level` has moved out to just inside so many `axes`.
    Interchange { axes: usize, level: usize, may_fail: bool },
    /// The nest has the loops that have moved.
    Moved(Relay),
    /// The nest is what they have left, and has so many buffers.
    Left(Relay, usize),
    /// These loops look for their last pass before they make it.
    Seeks(Seeks),
    /// An inner loop counts in a copy of these.
    Bins(OwnBins),
    /// These bounds have grown to what they may be at most.
    Padding(Settled),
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

impl Gain {
    fn reason(&self) -> &'static str {
        match self {
            Gain::Part(..) => {
                "this is one part of a body, distributed so that a part gains an axis"
            }
            Gain::Moved(_) | Gain::Left(..) => {
                "this is one part of a body, whose totals pass through memory"
            }
            Gain::Seeks(_) => "an inner search looks at every pass, so that threads can share them",
            Gain::Bins(_) => "an iteration counts in a copy of its own bins",
            Gain::Interchange { .. } => "an inner loop has moved outwards, to become an axis",
            Gain::Padding(_) => "an inner loop is padded to its longest, to become an axis",
        }
    }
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
            (!self.settled.is_empty(), "inner loops are as long in every iteration"),
            (!self.windows.is_empty(), "inner loops over windows count from zero"),
            (self.short.is_some(), "an axis of a few iterations is written out inside the others"),
            (self.sunk > 0, "outer loops that only update the same elements have moved inside"),
            (self.filling.is_some(), "a triangle is filled out, so that tiles can cover it"),
            (!self.collapsed.is_empty(), "nested inner loops are one, which threads can share"),
            (!self.crewed.is_empty(), "a workgroup shares each iteration, and its threads meet"),
        ];
        all.into_iter()
            .filter_map(|(holds, reason)| holds.then_some(reason))
            .chain(self.gains.iter().map(Gain::reason))
            .chain(self.inner.as_ref().map(Inner::reason))
    }

    pub fn with(&self, gain: Gain) -> Origin {
        Origin { gains: [&self.gains[..], &[gain]].concat(), ..self.clone() }
    }

    pub fn is_part(&self) -> bool {
        self.gains.iter().any(|own| matches!(own, Gain::Part(..) | Gain::Moved(_) | Gain::Left(..)))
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
            rearrange::reshape(run, arguments, schedule.is_some());
        }
        let (mut stages, mut rest) = (Vec::new(), runs.as_slice());
        while let Some(first) = rest.first() {
            if fuses && let Some((count, stage)) = self.stencils(rest, arguments, schedule) {
                stages.push(stage);
                rest = &rest[count..];
                continue;
            }
            stages.extend(self.stages(first, arguments, schedule)?);
            rest = &rest[1..];
        }
        Ok(Plan { stages })
    }

    /// The stages that do what `run` does.
    pub(super) fn stages(
        &mut self,
        run: &Run,
        arguments: &[Argument],
        schedule: Option<Override>,
    ) -> Result<Vec<Stage>, Refusal> {
        let parts = axes::with_more_axes(run, arguments);
        let stages = parts.as_deref().unwrap_or(std::slice::from_ref(run)).iter().map(|run| {
            let collapsed = rearrange::collapsed(run, arguments);
            let run = collapsed.as_ref().unwrap_or(run);
            let special = schedule.is_none().then(|| self.for_inner_loop(run, arguments)).flatten();
            special.map_or_else(|| self.stage(run, arguments, schedule), Ok)
        });
        stages.collect()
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

    pub(super) fn linked_nest(&self, number: usize) -> Nest {
        Nest { body: self.linked.loops[number].clone(), ..self.linked.nest.clone() }
    }

    pub(super) fn nest(&mut self, loops: Range<usize>, depth: usize) -> Option<Arc<Nest>> {
        if let Some(known) = self.nests.get(&(loops.clone(), depth)) {
            return known.clone();
        }
        let (blocks, first) = (&self.linked.loops[loops.clone()], self.linked_nest(loops.start));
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

    /// The start and the trips of each directly nested loop, before any was unrolled. Fusion joins those.
    fn linked_bounds(&self, number: usize, arguments: &[Argument]) -> Vec<(i128, u64)> {
        let nest = self.linked_nest(number);
        let ranges = Ranges::of(&nest, &|param, ty| read(arguments, param, ty));
        let levels = std::iter::successors(last_loop(&nest.body), |each| last_loop(&each.body));
        let bounds =
            |each: &For| Some((ranges.number(each.start)?, ranges.fixed_trips(each)? as u64));
        levels.map_while(bounds).collect()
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
        let is_as_linked = |number| self.linked_bounds(number, arguments).starts_with(&common);
        (is_as_linked(loops.start) && is_as_linked(loops.end - 1)).then_some(())?;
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
pub(super) fn pushed(run: &Run) -> impl Iterator<Item = Space> {
    let is_pushed =
        |id: &BufferId| matches!(run.nest.buffers[id.index()].kind, BufferKind::Pushed { .. });
    run.survey.traffic.iter().map(|traffic| traffic.buffer).filter(is_pushed).map(Space::Buffer)
}

/// Whether nothing would notice another order of the statements that `run` executes.
pub(super) fn is_orderless(run: &Run) -> bool {
    !has_live_checks(run) && shares_nothing(run)
}

/// The same, but for which check fails first.
pub(super) fn shares_nothing(run: &Run) -> bool {
    run.survey.crew.is_none()
        && run.survey.axes.first().is_some_and(|axis| axis.sharing == Sharing::default())
}

/// `None` too if a change has shown the loop to do nothing, since all later steps need an axis.
pub(super) fn surveyed(origin: Origin, nest: Nest, arguments: &[Argument]) -> Option<Run> {
    let survey = Survey::of(&nest, &|param, ty| read(arguments, param, ty)).ok()?;
    (!survey.axes.is_empty()).then(|| Run { origin, nest: Arc::new(nest), survey })
}

pub(super) fn has_live_checks(stage: &Run) -> bool {
    stage.survey.ranges.facts.may_fail(&stage.nest.body) || stage.nest.has_checked_monoids()
}

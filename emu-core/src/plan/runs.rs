//! Which loops run as one, and in what order their own loops nest.

use super::{Argument, Override, Plan, Program, Refusal, explain, read};
use crate::analyse::{Sharing, Survey};
use crate::ir::*;
use crate::schedule;
use std::ops::Range;
use std::sync::Arc;

/// A run of loops, and the depth to which they are fused.
pub(super) type Shape = (Range<usize>, usize);

/// Loops that run as one.
pub(super) struct Run {
    pub loops: Range<usize>,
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
        let busy = runs.into_iter().filter(|run| !run.survey.axes.is_empty());
        let busy = busy.map(|run| interchanged(&run, arguments).unwrap_or(run));
        Ok(Plan {
            stages: busy
                .map(|run| self.stage(&run, arguments, schedule))
                .collect::<Result<_, _>>()?,
        })
    }

    fn nest(&mut self, loops: Range<usize>, depth: usize) -> Option<Arc<Nest>> {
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

    fn run(
        &mut self,
        loops: Range<usize>,
        depth: usize,
        arguments: &[Argument],
    ) -> Result<Run, Refusal> {
        let nest = self
            .nest(loops.clone(), depth)
            .ok_or_else(|| Refusal::InOrder("the loops differ".to_owned()))?;
        match Survey::of(&nest, &|param, ty| read(arguments, param, ty)) {
            Ok(survey) => Ok(Run { loops, nest, survey }),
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
        let loops = first.loops.start..second.loops.end;
        if common.is_empty() {
            return None;
        }
        // If the first panics, the second must turn out not to have run.
        let written_before =
            |id: &usize| (0..second.loops.start).any(|number| self.writes(number).contains(id));
        let can_undo = |id: &usize| {
            arguments[*id].is_last_use || (arguments[*id].can_restore && !written_before(id))
        };
        if has_live_checks(first) && !self.writes(second.loops.start).iter().all(can_undo) {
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
        let is_pushed =
            |id: &BufferId| matches!(both.nest.buffers[id.index()].kind, BufferKind::Pushed { .. });
        let pushed = buffers.iter().copied().filter(is_pushed).map(Space::Buffer);
        let keeps_order = !sharing.searches
            && sharing
                .ordered_spaces()
                .chain(pushed)
                .all(|space| !uses(first, space) || !uses(second, space));
        (fits && keeps_teams && keeps_order && bounds(&both) == Some(common)).then_some(both)
    }
}

/// `run` with an inner loop moved outwards, if that makes it an axis. Nothing may notice the order.
fn interchanged(run: &Run, arguments: &[Argument]) -> Option<Run> {
    let is_orderless =
        |run: &Run| !has_live_checks(run) && run.survey.axes[0].sharing == Sharing::default();
    is_orderless(run).then_some(())?;
    let nest = Arc::new(schedule::interchange(&run.nest, run.survey.axes.len())?);
    let survey = Survey::of(&nest, &|param, ty| read(arguments, param, ty)).ok()?;
    Some(Run { loops: run.loops.clone(), nest, survey })
        .filter(|new| new.survey.axes.len() > run.survey.axes.len() && is_orderless(new))
}

pub(super) fn has_live_checks(stage: &Run) -> bool {
    stage.survey.ranges.facts.may_fail(&stage.nest.body)
        || stage.nest.monoids.iter().any(|monoid| has_checks(&monoid.body))
}

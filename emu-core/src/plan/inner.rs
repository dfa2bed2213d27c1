//! Stages for inner loops that need more than a schedule: the matrix units, a second kernel, or the
//! explicit level.

use super::axes::with_sums_inside;
use super::rearrange::with_own_bins;
use super::runs::{Gain, Inner, Origin, Run, is_orderless, shares_nothing, surveyed};
use super::{Argument, Program, Scratch, Stage, size};
use crate::collective::normalise::mark_grids;
use crate::ir::*;
use crate::schedule::{self, Contraction, Partials, Seeks};

impl Program {
    /// `None` unless `run` has such a loop, and the device has what that takes.
    pub(super) fn for_inner_loop(&mut self, run: &Run, arguments: &[Argument]) -> Option<Stage> {
        let all = [Self::sought, Self::product, Self::unnested, Self::relayed, Self::partials];
        all.into_iter()
            .find_map(|attempt| attempt(self, run, arguments))
            .or_else(|| self.crewed(&with_sums_inside(run, arguments)?, arguments))
            .or_else(|| self.crewed(&with_own_bins(run, arguments)?, arguments))
            .or_else(|| self.crewed(run, arguments))
            .or_else(|| self.unmixed(run, arguments))
    }

    /// Only where threads then share those searches, since they would otherwise just run for longer.
    fn sought(&mut self, run: &Run, arguments: &[Argument]) -> Option<Stage> {
        let Run { nest, survey, origin } = run;
        // What goes on from the pass that was found may look like a search again.
        (!origin.gains.iter().any(|own| matches!(own, Gain::Seeks(_)))).then_some(())?;
        let seeks = Seeks::of(nest, survey, |each| schedule::seeks(survey, each));
        let nest = (!seeks.is_empty() && survey.crew.is_none()).then(|| seeks.apply(nest))?;
        let new = surveyed(origin.with(Gain::Seeks(seeks)), nest, arguments)?;
        (new.survey.counts() == survey.counts()).then_some(())?;
        self.relayed(&new, arguments).or_else(|| self.partials(&new, arguments)).or_else(|| {
            let gains = new.survey.shareable.len() > survey.shareable.len();
            gains.then(|| self.stage(&new, arguments, None).ok())?
        })
    }

    fn product(&mut self, run: &Run, arguments: &[Argument]) -> Option<Stage> {
        let Run { nest, survey, .. } = run;
        let units = self.target.matrices.filter(|_| survey.axes.len() > 1 && is_orderless(run))?;
        let major =
            || schedule::choose(nest, survey, &|id| size(arguments, id), &self.target).0.major;
        let (own, terms) = Contraction::find(nest, survey, &major, units)?;
        let counts = survey.counts();
        let ([rows, columns], batch) = own.shape(&counts);
        (survey.iterations() < 1 << 31
            && schedule::uses_matrix_units([rows, columns, terms], batch))
        .then_some(())?;
        let axes: Vec<_> = survey.axes.iter().map(|axis| axis.index).collect();
        let [first, second] =
            [0, 1].map(|k| (Inner::Factor(own.clone(), k), own.packing(nest, &axes, k)));
        let kernels = [first, second, (Inner::Product(own.clone()), own.with_buffers(nest))];
        let mut stage = self.joined(run, kernels, own.buffers(&counts, terms), arguments)?;
        stage.dispatches.last_mut()?.planned.push(own.slabs(terms));
        Some(stage)
    }

    fn partials(&mut self, run: &Run, arguments: &[Argument]) -> Option<Stage> {
        let Run { nest, survey, .. } = Some(run).filter(|run| is_orderless(run))?;
        let (inner, iterations) =
            (&schedule::long_accumulation(nest, survey)?, survey.iterations());
        let own = Partials::of(nest, survey, inner, |bytes| {
            schedule::stretch(inner.trips, bytes * iterations)
        })?;
        let kernels = [
            (Inner::Stretches(own.clone()), own.stretches(nest, false)),
            (Inner::Rest(own.clone()), own.rest(nest)),
        ];
        let last = own.is_scan.then(|| (Inner::Resumed(own.clone()), own.stretches(nest, true)));
        self.joined(
            run,
            kernels.into_iter().chain(last),
            own.buffers(iterations, inner.trips),
            arguments,
        )
    }

    /// Marks the axes as workgroups and some inner loops for their threads, as an expert would.
    fn crewed(&mut self, run: &Run, arguments: &[Argument]) -> Option<Stage> {
        let Run { nest, survey, origin } = run;
        let body = survey.body(nest).filter(|_| shares_nothing(run) && !has_prints(&nest.body))?;
        let loops = survey.spreadable(nest, body);
        schedule::wants_crew(survey, &loops).then_some(())?;
        let crewed: Vec<Value> = loops.iter().map(|own| own.index).collect();
        let threads = mark_grids(marked(Nest::clone(nest), &crewed, Level::Threads));
        let axes: Vec<Value> = survey.axes.iter().map(|axis| axis.index).collect();
        let both = marked(threads, &axes, Level::Workgroups);
        let new = surveyed(Origin { crewed, ..origin.clone() }, both, arguments)?;
        let crew = new.survey.crew.as_ref().filter(|_| new.survey.axes.len() == axes.len())?;
        let (plain, _) = schedule::choose(nest, survey, &|id| size(arguments, id), &self.target);
        schedule::crew_pays(survey, body, crew, plain.team.threads.into(), &self.target)
            .then(|| self.stage(&new, arguments, None).ok())?
    }

    /// A stage with no dispatches yet, and `buffers` of so many bytes.
    pub(super) fn with_scratch(
        &self,
        buffers: impl IntoIterator<Item = (BufferId, u64)>,
    ) -> Option<Stage> {
        let scratch = buffers.into_iter().map(|(id, bytes)| {
            let fits = (1..=self.target.max_bytes()).contains(&bytes);
            fits.then_some((id.index(), Scratch { bytes, is_zeroed: false }))
        });
        Some(Stage { scratch: scratch.collect::<Option<_>>()?, ..Stage::default() })
    }

    /// The stage of `run` whose `kernels` hand on `buffers` of so many bytes.
    fn joined(
        &mut self,
        run: &Run,
        kernels: impl IntoIterator<Item = (Inner, Nest)>,
        buffers: impl IntoIterator<Item = (BufferId, u64)>,
        arguments: &[Argument],
    ) -> Option<Stage> {
        let mut stage = self.with_scratch(buffers)?;
        for (inner, nest) in kernels {
            let own =
                surveyed(Origin { inner: Some(inner), ..run.origin.clone() }, nest, arguments)
                    .filter(is_orderless)?;
            let is_resumed = matches!(own.origin.inner, Some(Inner::Resumed(_)));
            let crewed = is_resumed.then(|| self.crewed(&own, arguments)).flatten();
            let made = crewed.or_else(|| self.stage(&own, arguments, None).ok())?;
            // A stage has one tail for each vector.
            stage.growths.is_empty().then_some(())?;
            stage.dispatches.extend(made.dispatches);
            stage.growths = made.growths;
        }
        Some(self.measured(stage, run, arguments))
    }
}

/// `nest` with the loops that have these `indices` marked for a `level`.
fn marked(mut nest: Nest, indices: &[Value], level: Level) -> Nest {
    retain(&mut nest.body, &mut |stmt| {
        if let Stmt::For(each) = stmt
            && indices.contains(&each.index)
        {
            each.role = Role::Marked(level);
        }
        true
    });
    nest
}

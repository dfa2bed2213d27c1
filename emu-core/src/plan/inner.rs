//! Stages for inner loops that need more than a schedule: the matrix units, a second kernel, or the
//! explicit level.

use super::runs::{Inner, Origin, Run, is_orderless, surveyed};
use super::{Argument, Program, Scratch, Stage, size};
use crate::analyse::ThreadsLoop;
use crate::ir::*;
use crate::schedule::{self, Contraction, Partials};

impl Program {
    /// `None` unless `run` has such a loop, and the device has what that takes.
    pub(super) fn for_inner_loop(&mut self, run: &Run, arguments: &[Argument]) -> Option<Stage> {
        is_orderless(run).then_some(())?;
        let all = [Self::product, Self::partials, Self::swapped_for_crew, Self::crewed];
        all.into_iter().find_map(|attempt| attempt(self, run, arguments))
    }

    fn product(&mut self, run: &Run, arguments: &[Argument]) -> Option<Stage> {
        let Run { nest, survey, .. } = run;
        let units = self.target.matrices.filter(|_| survey.axes.len() > 1)?;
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
        let Run { nest, survey, .. } = run;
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

    /// The same as [`Program::crewed`], once the last two loops have changed places. The threads then
    /// each sum an element of their own, rather than all add to the same.
    fn swapped_for_crew(&mut self, run: &Run, arguments: &[Argument]) -> Option<Stage> {
        let (Run { nest, survey, origin }, axes) = (run, run.survey.axes.len());
        schedule::sums_rows(survey).then_some(())?;
        let origin = Origin { interchanged: Some((axes, false)), ..origin.clone() };
        let swapped = surveyed(origin, schedule::interchange(nest, axes, None)?, arguments)?;
        swapped.survey.is_last_inner_independent(&swapped.nest).then_some(())?;
        self.crewed(&swapped, arguments)
    }

    /// Marks the axes as workgroups and the last one's loops for their threads, as an expert would.
    fn crewed(
        &mut self,
        Run { nest, survey, origin }: &Run,
        arguments: &[Argument],
    ) -> Option<Stage> {
        let loops = statements(&nest.body).filter_map(|stmt| match stmt {
            Stmt::For(each) => Some(each),
            _ => None,
        });
        let inner: Vec<Value> =
            loops.filter(|each| !survey.is_axis(each.index)).map(|each| each.index).collect();
        (!survey.is_guarded && inner.iter().any(|own| schedule::wants_crew(survey, *own)))
            .then_some(())?;
        let mut nest = Nest::clone(nest);
        mark(&mut nest.body, survey.axes.len());
        let run = surveyed(Origin { is_crewed: true, ..origin.clone() }, nest, arguments)?;
        let (loops, is_shared) = (run.survey.crew.as_ref()?, |own: &ThreadsLoop| own.grid.is_ok());
        let needs_it = |own: &ThreadsLoop| {
            own.grid
                .iter()
                .flatten()
                .any(|each| !each.sharing.histograms.is_empty() || each.sharing.scans())
        };
        let pays = loops.iter().any(needs_it) || schedule::needs_barriers(&run.nest, survey);
        (loops.iter().all(is_shared) && pays).then_some(())?;
        self.stage(&run, arguments, None).ok()
    }

    /// The stage of `run` whose `kernels` hand on `buffers` of so many bytes.
    fn joined(
        &mut self,
        run: &Run,
        kernels: impl IntoIterator<Item = (Inner, Nest)>,
        buffers: impl IntoIterator<Item = (BufferId, u64)>,
        arguments: &[Argument],
    ) -> Option<Stage> {
        let mut stage = Stage::default();
        for (id, bytes) in buffers {
            (1..=self.target.max_bytes()).contains(&bytes).then_some(())?;
            stage.scratch.extend([(id.index(), Scratch { bytes, is_zeroed: false })]);
        }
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

/// Marks the first `axes` levels of loops in `block` as workgroups, and the next for threads.
fn mark(block: &mut Block, axes: usize) {
    for stmt in block {
        match stmt {
            Stmt::For(each) if axes == 0 => each.role = Role::Marked(Level::Threads),
            Stmt::For(each) => {
                each.role = Role::Marked(Level::Workgroups);
                mark(&mut each.body, axes - 1);
            }
            _ => stmt.blocks_mut().into_iter().for_each(|inner| mark(inner, axes)),
        }
    }
}

//! From a run of loops to its schedule and kernels.

use super::runs::{Inner, Origin, Run, has_live_checks};
use super::stage::{Count, Kernels};
use super::{Argument, Override, Program, Refusal, Stage, explain, read, size};
use crate::analyse::{Interior, Sharing, Stencils};
use crate::collective::bins::{Binning, Histograms};
use crate::collective::privatise::{Assignment, promotions};
use crate::ir::*;
use crate::schedule::{self, Crew, Recipe, Schedule};
use std::ops::Range;

/// What a set of kernels is made from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Run(Origin, Box<Recipe>),
    Stencils(Range<usize>, Vec<schedule::Split>, Box<Stencils>, Schedule),
}

impl Program {
    pub(super) fn stage(
        &mut self,
        stage: &Run,
        arguments: &[Argument],
        change: Option<Override>,
    ) -> Result<Stage, Refusal> {
        let Run { nest, survey, origin } = stage;
        let sharing = &survey.axes[0].sharing;
        let (schedule, reasons, interior) = self.schedule(stage, arguments, change);
        let (counts, iterations) = (survey.counts(), survey.iterations());
        if iterations >= u32::MAX.into()
            && (sharing.searches || !sharing.scatters.is_empty() || !sharing.vouched.is_empty())
        {
            return Err(Refusal::TooLarge(
                "a search or a scatter has under 2^32 iterations".to_owned(),
            ));
        }
        let max_team = schedule::max_team(survey, has_live_checks(stage));
        let histograms = Histograms { nest, survey, bytes: &|id| size(arguments, id) };
        let legal = |schedule: Schedule| schedule.legal(survey, max_team, &self.target);
        let (bins, schedule) = Binning::of(histograms, schedule, &self.target, legal);
        let workgroups = schedule.workgroups(&counts);
        let axes: Vec<(u64, u64)> =
            counts.iter().zip(&schedule.axes).map(|(n, axis)| (*n, axis.tiles(*n))).collect();

        let mut planned = schedule.reciprocals(&counts);
        let recipe = self.recipe(stage, schedule, bins, interior, arguments, &mut planned);
        let key = Key::Run(origin.clone(), Box::new(recipe));
        if let (Key::Run(_, recipe), false) = (&key, self.kernels.contains_key(&key)) {
            let (kernels, counters) = schedule::apply(Nest::clone(nest), recipe)
                .map_err(|why| explain::entangled(nest, why))?;
            let summary = recipe.crew.as_ref().map_or(recipe.schedule.to_string(), Crew::to_string);
            let about = [summary]
                .into_iter()
                .chain(origin.reasons().chain(reasons).map(str::to_owned))
                .chain(explain::loops_in_order(survey));
            let about = about.collect::<Vec<_>>().join("\n");
            let kernels =
                Kernels::new(&kernels, counters, &about, &self.target, &mut self.kernel_count);
            self.kernels.insert(key.clone(), kernels.map_err(Refusal::Lacking)?);
        }
        let mut made = self.kernels[&key].stage(arguments, &axes, workgroups, &self.target);
        // Pushes are regular in the loop as it was written, which a split has made several axes.
        if !origin.splits.is_empty() && !made.growths.is_empty() {
            let whole = self.run(origin.loops.clone(), origin.depth, arguments)?.survey.counts()[0];
            for growth in &mut made.growths {
                if let Count::Known(count) = &mut growth.count {
                    *count = count.saturating_mul(whole / counts[0]);
                }
            }
        }
        made.dispatches.iter_mut().for_each(|dispatch| dispatch.planned.clone_from(&planned));
        Ok(self.measured(made, stage, arguments))
    }

    /// A schedule that may not be legal yet, the reasons for it, and the interior if it peels one.
    fn schedule(
        &self,
        Run { nest, survey, origin }: &Run,
        arguments: &[Argument],
        change: Option<Override>,
    ) -> (Schedule, Vec<&'static str>, Option<Interior>) {
        if survey.crew.is_some() {
            return (schedule::explicit_schedule(survey), Vec::new(), None);
        }
        if let Some(Inner::Product(contraction)) = &origin.inner {
            return (contraction.schedule(survey.axes.len()), Vec::new(), None);
        }
        let interior = (schedule::peels(survey) || change.is_some())
            .then(|| survey.interior(nest, &|param, ty| read(arguments, param, ty)));
        let (interior, usual) = interior.flatten().unzip();
        let (mut schedule, reasons) = schedule::choose(
            nest,
            usual.as_ref().unwrap_or(survey),
            &|id| size(arguments, id),
            &self.target,
        );
        schedule.peels = true;
        change.inspect(|change| change(&mut schedule));
        schedule.peels &= interior.is_some();
        (schedule, reasons, interior)
    }

    /// The buffers that nothing reads after the first `loops` loops.
    pub(super) fn dead(&self, loops: usize, arguments: &[Argument]) -> Vec<BufferId> {
        let later = self.linked.loops[loops..].iter().flat_map(|block| statements(block));
        let later: Vec<Space> =
            later.filter_map(|stmt| Some(self.linked.nest.any_access_of(stmt)?.0.space)).collect();
        let is_dead = |id: &BufferId| {
            arguments.get(id.index()).is_none_or(|argument| argument.is_last_use)
                && !later.contains(&Space::Buffer(*id))
        };
        (0..self.linked.nest.buffers.len()).map(BufferId::new).filter(is_dead).collect()
    }

    fn recipe(
        &self,
        stage: &Run,
        mut schedule: Schedule,
        bins: Binning,
        interior: Option<Interior>,
        arguments: &[Argument],
        planned: &mut Vec<u64>,
    ) -> Recipe {
        let Run { nest, survey, origin } = stage;
        // The other parts of a distributed loop may still read what this one stores.
        let dead = self
            .dead(if origin.is_part() { origin.loops.start } else { origin.loops.end }, arguments);
        let extent = |id: BufferId| {
            Some(
                arguments
                    .get(id.index())
                    .filter(|_| schedule.copies_rows && !dead.contains(&id))?
                    .extent
                    .clone(),
            )
        };
        let room = self.target.spare_workgroup_bytes();
        let rows = schedule::rows::find(nest, survey, &schedule, &extent, room, planned);
        let taken: u32 = rows.iter().map(|rows| rows.bytes()).sum();
        schedule
            .staging
            .iter_mut()
            .for_each(|staging| staging.bytes = staging.bytes.min(room - taken));
        schedule.copies_rows = !rows.is_empty();
        let axes = survey.axes.iter().zip((0..).map(Role::Axis));
        let shared = survey
            .shareable
            .iter()
            .filter(|_| schedule.team.threads > 1)
            .map(|each| (each, Role::Shared));
        let assigned = axes.chain(shared).map(|(each, role)| {
            // An inner axis adds to what the outermost one shares.
            let sharing =
                if let Role::Axis(1..) = role { Sharing::default() } else { each.sharing.clone() };
            Assignment { index: each.index, role, sharing }
        });
        let promoted = (schedule.team.threads == 1 && !rows.iter().any(|rows| rows.is_stored))
            .then(|| promotions(nest, survey));
        let (crew, marked) = survey
            .crew
            .as_ref()
            .map(|loops| schedule::choose_crew(nest, survey, loops, &self.target))
            .unzip();
        let product =
            if let Some(Inner::Product(own)) = &origin.inner { Some(own.clone()) } else { None };
        Recipe {
            facts: survey.ranges.facts.clone(),
            residues: schedule::residues(nest, survey, &schedule),
            loops: assigned.chain(promoted.into_iter().chain(marked).flatten()).collect(),
            crew,
            product,
            may_copy: origin.loops.len() == 1,
            must_stop: survey.crew.is_some() || survey.must_stop(nest),
            owned_words: schedule::owned_words(survey, &schedule),
            dead,
            rows,
            interior: interior.filter(|_| schedule.peels),
            bins,
            schedule,
        }
    }
}

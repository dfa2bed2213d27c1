//! From a run of loops to its schedule and kernels.

use super::runs::{Run, has_live_checks};
use super::stage::Kernels;
use super::{Argument, Override, Program, Refusal, Stage, explain, size};
use crate::analyse::Sharing;
use crate::collective::bins;
use crate::collective::privatise::{Assignment, promotions};
use crate::ir::*;
use crate::schedule::{self, Recipe, Schedule};

/// The most threads in a team whose iteration may fail, so that the fault record has room for all.
const MAX_CHECKED_TEAM: u32 = 32;

/// What a set of kernels is made from.
pub(super) type Key = (std::ops::Range<usize>, Recipe);

impl Program {
    pub(super) fn stage(
        &mut self,
        stage: &Run,
        arguments: &[Argument],
        change: Option<Override>,
    ) -> Result<Stage, Refusal> {
        let Run { nest, survey, loops } = stage;
        let sharing = &survey.axes[0].sharing;
        let (mut schedule, reasons) = schedule::choose(nest, survey, &|id| size(arguments, id));
        change.inspect(|change| change(&mut schedule));
        let counts: Vec<u64> = survey.axes.iter().map(|axis| axis.trips).collect();
        let iterations = counts.iter().fold(1, |all: u64, count| all.saturating_mul(*count));
        if iterations >= u32::MAX.into()
            && (sharing.searches || !sharing.scatters.is_empty() || !sharing.vouched.is_empty())
        {
            return Err(Refusal::Lacking(
                "a search or a scatter has under 2^32 iterations".to_owned(),
            ));
        }
        let max_team = match (survey.shareable.is_empty(), has_live_checks(stage)) {
            (true, _) => 1,
            (false, true) => MAX_CHECKED_TEAM,
            (false, false) => u32::MAX,
        };
        let schedule = schedule.legal(&counts, sharing, max_team, &self.target);
        let workgroups = schedule.workgroups(&counts);
        let axes: Vec<(u64, u64)> =
            counts.iter().zip(&schedule.axes).map(|(n, axis)| (*n, axis.tiles(*n))).collect();

        let recipe = self.recipe(stage, schedule, arguments);
        if !self.kernels.contains_key(&(loops.clone(), recipe.clone())) {
            let (kernels, counters) = schedule::apply(Nest::clone(nest), &recipe)
                .map_err(|why| explain::entangled(nest, why))?;
            let about = [recipe.schedule.to_string()]
                .into_iter()
                .chain(reasons.iter().map(ToString::to_string));
            let about = about.collect::<Vec<_>>().join("\n");
            let kernels =
                Kernels::new(&kernels, counters, &about, &self.target, &mut self.kernel_count);
            self.kernels
                .insert((loops.clone(), recipe.clone()), kernels.map_err(Refusal::Lacking)?);
        }
        Ok(self.kernels[&(loops.clone(), recipe)].stage(arguments, &axes, workgroups, &self.target))
    }

    fn recipe(&self, stage: &Run, schedule: Schedule, arguments: &[Argument]) -> Recipe {
        let Run { nest, survey, loops } = stage;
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
        let promoted = (schedule.team.threads == 1).then(|| promotions(nest, survey));
        let later = self.linked.loops[loops.end..].iter().flat_map(|block| statements(block));
        let later: Vec<Space> =
            later.filter_map(|stmt| Some(self.linked.nest.access_of(stmt)?.0.space)).collect();
        let is_dead = |id: &BufferId| {
            arguments.get(id.index()).is_none_or(|argument| argument.is_last_use)
                && !later.contains(&Space::Buffer(*id))
        };
        Recipe {
            facts: survey.ranges.facts.clone(),
            residues: schedule::residues(nest, survey, &schedule),
            loops: assigned.chain(promoted.into_iter().flatten()).collect(),
            owned_words: schedule::owned_words(survey, &schedule),
            dead: (0..nest.buffers.len()).map(BufferId::new).filter(is_dead).collect(),
            bins: match schedule.private_bins {
                true => bins::private(survey, &|id| size(arguments, id), schedule.threads()),
                false => Vec::new(),
            },
            schedule,
        }
    }
}

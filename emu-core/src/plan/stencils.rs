//! Plans stencils that share their dispatches: adjacent loops, and the steps of a host loop.

use super::rearrange::split_nest;
use super::recipe::Key;
use super::stage::Kernels;
use super::{Argument, Override, Plan, Program, Stage, read};
use crate::analyse::{Stencils, Surroundings};
use crate::schedule::{Region, Tiling, choose_region};
use std::ops::Range;

/// The most dispatches in one plan of a host loop's steps.
const MAX_DISPATCHES: u64 = 256;

/// What is left of a host loop that does nothing but launch the same loops and swap their arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repetition {
    /// For each argument, the one that takes its place at the next step.
    pub successors: Vec<usize>,
    /// The launches to come, this one included.
    pub steps: u64,
}

impl Repetition {
    /// The same without the swaps of arguments that go `by_value`, if those change nothing. Two
    /// containers that are swapped usually hold the same sizes.
    pub fn sparing_equal_values(&self, arguments: &[Argument], by_value: &[bool]) -> Repetition {
        let swaps = || self.successors.iter().copied().enumerate();
        let is_idle = |(id, next): (usize, usize)| {
            by_value[id] == by_value[next] && arguments[id].value == arguments[next].value
        };
        let are_idle = swaps().all(is_idle);
        let successors = swaps().map(|(id, next)| if are_idle && by_value[id] { id } else { next });
        Repetition { successors: successors.collect(), ..*self }
    }
}

impl Program {
    /// Plans several steps at once, if that is possible and faster. Gives their number too.
    pub fn plan_steps(
        &mut self,
        arguments: &[Argument],
        repetition: &Repetition,
        schedule: Option<Override>,
    ) -> Option<(Plan, u64)> {
        let (stage, steps) =
            self.overlapped(0..self.loops(), arguments, Some(repetition), schedule)?;
        self.check_sizes(&stage, arguments).ok()?;
        Some((Plan { stages: vec![stage] }, steps))
    }

    /// `loops` in overlapping tiles, and the steps that this takes.
    pub(super) fn overlapped(
        &mut self,
        loops: Range<usize>,
        arguments: &[Argument],
        repetition: Option<&Repetition>,
        change: Option<Override>,
    ) -> Option<(Stage, u64)> {
        let nest = self.nest(loops.clone(), 0)?;
        let (nest, splits) = split_nest(&nest, arguments)
            .map_or((nest, Vec::new()), |(nest, splits)| (nest.into(), splits));
        let around = Surroundings {
            launch: &|param, ty| read(arguments, param, ty),
            extents: arguments.iter().map(|argument| argument.extent.clone()).collect(),
            dead: self.dead(loops.end, arguments),
            successors: repetition.map(|own| own.successors.as_slice()),
        };
        let (stencils, geometry) = Stencils::of(&nest, &around)?;
        // The kernels know a swapped argument only by its cells.
        let swapped = repetition.iter().flat_map(|own| own.successors.iter().enumerate());
        swapped
            .into_iter()
            .all(|(id, next)| {
                id == *next || !self.by_value()[id] && arguments[id].len == arguments[*next].len
            })
            .then_some(())?;
        let period = (stencils.passes.len() / stencils.loops.len()) as u64;
        // A stage goes to the device in one batch, and this one cannot be cut into pieces.
        let most = self.target.max_work / geometry.work.saturating_mul(period).max(1);
        let (least, wanted) = repetition.map_or((1, 1), |own| (2, own.steps / period));
        let rounds = Some(wanted.min(most)).filter(|rounds| *rounds >= least)?;

        let mut schedule = choose_region(&nest, &stencils, &geometry, rounds, &self.target);
        change.inspect(|change| change(&mut schedule));
        schedule.axes.iter_mut().for_each(|axis| {
            *axis = Tiling { threads: axis.threads, adjacent: axis.lanes(), ..Tiling::ONE }
        });
        (schedule.team, schedule.rounds) =
            (Tiling::ONE, u64::from(schedule.rounds).min(rounds) as u32);
        let region =
            Region::new(&stencils, &schedule).filter(|region| region.fits(&self.target))?;
        let workgroups =
            u32::try_from(region.workgroups(&geometry)).ok().filter(|all| *all <= 1 << 30)?;

        let key = Key::Stencils(loops, splits, Box::new(stencils.clone()), schedule.clone());
        if !self.kernels.contains_key(&key) {
            let about = format!(
                "{schedule}\nthe loops read each other's results only near their own cells"
            );
            let scheduled = region.kernels((*nest).clone());
            let kernels = Kernels::new(
                &scheduled,
                Default::default(),
                &about,
                &self.target,
                &mut self.kernel_count,
            );
            self.kernels.insert(key.clone(), kernels.ok()?);
        }
        let mut stage = self.kernels[&key].stage(arguments, &[], workgroups, &self.target);
        let turns = std::mem::take(&mut stage.dispatches);
        let count = rounds
            .div_ceil(schedule.rounds.into())
            .next_multiple_of(turns.len() as u64)
            .min(MAX_DISPATCHES);
        let count = count.min(rounds - rounds % turns.len() as u64);
        let rounds = rounds.min(count * u64::from(schedule.rounds));
        for (number, turn) in (0..count).zip(turns.iter().cycle()) {
            let own = rounds / count + u64::from(number < rounds % count);
            stage.dispatches.push(turn.clone());
            stage.dispatches[number as usize].planned =
                region.planned(&geometry, own, number + 1 == count);
        }
        stage.work = geometry.work * rounds * period;
        Some((stage, rounds * period))
    }
}

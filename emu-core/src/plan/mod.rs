//! The compiler as the runtime sees it: linked loops and one launch's values in, dispatches out.

mod explain;
mod stage;

pub use stage::{Binding, Count, Dispatch, Growth, Kernel, Plan, Scratch, Stage};

use crate::analyse::{Sharing, Survey};
use crate::collective::bins;
use crate::collective::privatise::{Assignment, promotions};
use crate::fault::{Failure, Fault};
use crate::ir::*;
use crate::link::{Linked, Unit, Unsupported, link};
use crate::schedule::{self, Recipe, Schedule};
use crate::target::{ADDRESS_SLACK, Target};
use stage::Kernels;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// Addresses are 31 bits.
const MAX_BYTES: u64 = (1 << 31) - ADDRESS_SLACK as u64;
/// The most threads in a team whose iteration may fail, so that the fault record has room for all.
const MAX_CHECKED_TEAM: u32 = 32;

/// A run of loops with its types known, and the kernels made for it so far.
#[derive(Debug)]
pub struct Program {
    linked: Linked,
    target: Target,
    /// Each loop, and each run of them fused to some depth; `None` where they do not fit together.
    stages: HashMap<(Range<usize>, usize), Option<Arc<Nest>>>,
    kernels: HashMap<(Range<usize>, Recipe), Kernels>,
    kernel_count: usize,
}

/// One captured variable at one launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    /// Its number of elements.
    pub len: usize,
    /// The bytes that it takes up in its buffer.
    pub extent: Range<u64>,
    /// Its bytes, if it is passed by value.
    pub value: Vec<u8>,
    /// Whether nothing reads it after these loops.
    pub is_last_use: bool,
    /// Whether what these loops write to it can be thrown away after a panic.
    pub can_restore: bool,
}

/// Why a launch must run on the host.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// With these values its iterations may depend on each other, or it panics before it starts.
    #[error("{0}")]
    InOrder(String),
    /// It needs something that the device or Emu lacks.
    #[error("{0}")]
    Lacking(String),
}

/// Changes the schedule that the heuristics chose. Whatever it gives is made legal.
pub type Override<'a> = &'a dyn Fn(&mut Schedule);

/// Loops that run as one.
struct Run {
    loops: Range<usize>,
    nest: Arc<Nest>,
    survey: Survey,
}

impl Program {
    /// Links `unit` for a device.
    pub fn new(unit: Unit, target: Target) -> Result<Program, Unsupported> {
        let (stages, kernels) = Default::default();
        Ok(Program { linked: link(unit)?, target, stages, kernels, kernel_count: 0 })
    }

    /// For each argument, whether its bytes go in [`Argument::value`] rather than in a buffer.
    pub fn by_value(&self) -> &[bool] {
        &self.linked.by_value
    }

    /// The number of loops.
    pub fn loops(&self) -> usize {
        self.linked.loops.len()
    }

    /// The arguments that the loop with this number may write.
    pub fn writes(&self, number: usize) -> Vec<usize> {
        let spaces = self.linked.nest.stored(&self.linked.loops[number]).into_iter();
        let buffers =
            spaces.filter_map(
                |space| if let Space::Buffer(id) = space { Some(id.index()) } else { None },
            );
        buffers.filter(|number| *number < self.linked.by_value.len()).collect()
    }

    /// Refuses `what` if a buffer of these bytes is more than a kernel can use.
    pub fn check_size(&self, what: &str, bytes: u64) -> Result<(), Refusal> {
        let limit = self.target.max_buffer_bytes.min(MAX_BYTES);
        if bytes > limit {
            return Err(Refusal::Lacking(format!(
                "{what} takes {bytes} bytes, and the device binds at most {limit}"
            )));
        }
        Ok(())
    }

    /// What a dispatch's fault record says.
    pub fn fault(&self, record: &[u32]) -> Fault {
        Fault::read(record, &self.linked.sites)
    }

    /// Whether the loops have a `println!` or the like.
    pub fn prints(&self) -> bool {
        self.linked.loops.iter().any(|block| has_prints(block))
    }

    /// Prints a dispatch's log, up to its failure if it had one. Gives the lines that did not fit.
    pub fn print(&self, log: &[u32], failure: Option<&Failure>) -> usize {
        crate::fault::print(log, &self.linked.sites, failure)
    }

    /// The launch values that a plan may depend on. Launches that agree on them can share one.
    pub fn decisive(&self) -> Decisive {
        let nest = &self.linked.nest;
        let truncated = nest.values.iter().filter_map(|info| match &info.def {
            Def::Op(Op::Cast(to), operand) if to.is_integer() => Some(operand[0]),
            _ => None,
        });
        let integers =
            (0..nest.values.len()).map(Value::new).filter(|value| !nest.ty(*value).is_float());
        let fields = integers.chain(truncated).filter_map(|value| match nest.def(value) {
            Def::Param(param @ Param::Field(..)) => Some((*param, nest.ty(value))),
            _ => None,
        });
        Decisive(fields.collect())
    }

    /// Plans a launch.
    pub fn plan(
        &mut self,
        arguments: &[Argument],
        schedule: Option<Override>,
    ) -> Result<Plan, Refusal> {
        // Fusing may tie a loop's passes to what the loop before it writes.
        match self.plan_runs(arguments, schedule, true) {
            Err(_) if self.loops() > 1 => self.plan_runs(arguments, schedule, false),
            plan => plan,
        }
    }

    fn plan_runs(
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
        if let Some(known) = self.stages.get(&(loops.clone(), depth)) {
            return known.clone();
        }
        let blocks = &self.linked.loops[loops.clone()];
        let first = Nest { body: blocks[0].clone(), ..self.linked.nest.clone() };
        let nest =
            blocks[1..].iter().try_fold(first, |so_far, next| schedule::fuse(so_far, next, depth));
        let nest = nest.map(|nest| Arc::new(schedule::prepare(nest)));
        self.stages.entry((loops, depth)).or_insert(nest).clone()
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

    fn stage(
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
        let stage = self.kernels[&(loops.clone(), recipe)].stage(
            arguments,
            &axes,
            workgroups,
            &self.target,
        );
        for (binding, _) in stage.dispatches.iter().flat_map(|dispatch| dispatch.kernel.bindings())
        {
            match binding {
                Binding::Argument(id) => self.check_size(
                    &format!("`{}`", nest.buffers[id].name),
                    arguments[id].extent.end,
                )?,
                Binding::Scratch(id) => {
                    self.check_size("its scratch memory", stage.scratch[&id].bytes)?
                }
                _ => {}
            }
        }
        Ok(stage)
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

/// The values, beside their sizes, by which two launches' arguments can lead to different plans.
#[derive(Debug)]
pub struct Decisive(Vec<(Param, Scalar)>);

impl Decisive {
    /// Equal for launches that can share a plan.
    pub fn key(&self, arguments: &[Argument]) -> Vec<u64> {
        let sizes = arguments.iter().flat_map(|a| {
            [a.len as u64, a.extent.start, a.is_last_use.into(), a.can_restore.into()]
        });
        sizes.chain(self.0.iter().map(|(param, ty)| read(arguments, *param, *ty))).collect()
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

fn has_live_checks(stage: &Run) -> bool {
    stage.survey.ranges.facts.may_fail(&stage.nest.body)
        || stage.nest.monoids.iter().any(|monoid| has_checks(&monoid.body))
}

/// The bytes of an argument, or zero for scratch memory.
fn size(arguments: &[Argument], id: BufferId) -> u64 {
    arguments.get(id.index()).map_or(0, |argument| argument.extent.end - argument.extent.start)
}

fn read(arguments: &[Argument], param: Param, ty: Scalar) -> u64 {
    match param {
        Param::Field(id, at) => ty.read(&arguments[id.index()].value[at as usize..]),
        Param::Len(id) => arguments[id.index()].len as u64,
        Param::Start(id) => arguments[id.index()].extent.start,
        Param::Room(_) => MAX_BYTES,
        _ => unreachable!("{param:?} comes from the schedule"),
    }
}

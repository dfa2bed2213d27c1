//! The compiler as the runtime sees it: linked loops and one launch's values in, dispatches out.

use crate::analyse::{Conflict, Obstacle, Survey};
use crate::collective::reduce::Assignment;
use crate::fault::{Failure, Fault};
use crate::ir::*;
use crate::link::{Linked, Unit, Unsupported, link};
use crate::schedule::{self, Recipe, Schedule};
use crate::target::{ADDRESS_SLACK, MAX_PARAMETER_BYTES, Target};
use crate::wgsl::{Shader, emit};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// The most threads in a team whose iteration may fail, so that the fault record has room for all.
const MAX_CHECKED_TEAM: u32 = 32;

/// A run of loops with its types known, and the kernels made for it so far.
#[derive(Debug)]
pub struct Program {
    linked: Linked,
    target: Target,
    /// Each loop, and each run of them fused to some depth; `None` where they do not fit together.
    stages: HashMap<(Range<usize>, usize), Option<Arc<Nest>>>,
    kernels: HashMap<(Range<usize>, Recipe), Vec<Arc<Kernel>>>,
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

/// A shader, and how to bind it.
#[derive(Debug)]
pub struct Kernel {
    /// Tells it from the program's other kernels.
    pub id: usize,
    /// Its schedule, and the reasons for that.
    pub explanation: String,
    /// Whether it has a loop that made-up data could keep running.
    pub has_open_loops: bool,
    shader: Shader,
    partial_bytes: u32,
}

/// What a binding holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// The argument with this number.
    Argument(usize),
    /// Memory that passes between the kernels of a plan.
    Scratch,
    /// [`crate::fault::LOG_WORDS`] words that start as zeros, for [`Program::print`].
    Log,
}

/// One dispatch of a plan.
#[derive(Debug)]
pub struct Dispatch {
    /// What it runs.
    pub kernel: Arc<Kernel>,
    /// Its size in workgroups.
    pub grid: [u32; 3],
    /// Whether its loops are complete after it.
    pub ends_stage: bool,
    /// The iterations and tiles of each of its stage's axes.
    axes: Vec<(u64, u64)>,
    workgroups: u32,
}

/// What one launch does on the device.
#[derive(Debug, Default)]
pub struct Plan {
    /// The dispatches, in order.
    pub dispatches: Vec<Dispatch>,
    /// The size of [`Binding::Scratch`].
    pub scratch_bytes: u64,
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
struct Stage {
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
        spaces
            .filter_map(|space| if let Space::Buffer(id) = space { Some(id.index()) } else { None })
            .collect()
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
        let mut stages: Vec<Stage> = Vec::new();
        for number in 0..self.linked.loops.len() {
            let next = self.stage(number..number + 1, 0, arguments)?;
            match stages.last().and_then(|last| self.fused(last, &next, arguments)) {
                Some(both) => *stages.last_mut().expect("it was just fused") = both,
                None => stages.push(next),
            }
        }
        let mut plan = Plan::default();
        for stage in stages.iter().filter(|stage| !stage.survey.axes.is_empty()) {
            self.add_dispatches(&mut plan, stage, arguments, schedule)?;
        }
        Ok(plan)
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

    fn stage(
        &mut self,
        loops: Range<usize>,
        depth: usize,
        arguments: &[Argument],
    ) -> Result<Stage, Refusal> {
        let nest = self
            .nest(loops.clone(), depth)
            .ok_or_else(|| Refusal::InOrder("the loops differ".to_owned()))?;
        match Survey::of(&nest, &|param, ty| read(arguments, param, ty)) {
            Ok(survey) => Ok(Stage { loops, nest, survey }),
            Err(obstacle) => Err(Refusal::InOrder(explain(&nest, obstacle))),
        }
    }

    /// The two as one, if they have the same iterations and those stay independent.
    fn fused(&mut self, first: &Stage, second: &Stage, arguments: &[Argument]) -> Option<Stage> {
        let bounds = |stage: &Stage| {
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
        let both = self.stage(loops, common.len(), arguments).ok()?;
        let mut buffers: Vec<BufferId> =
            both.survey.traffic.iter().map(|traffic| traffic.buffer).collect();
        buffers.sort();
        buffers.dedup();
        // The fault record and the partial totals may each need a binding too.
        let fits = buffers.len() + 2 <= self.target.max_buffers as usize;
        let keeps_teams = [first, second]
            .iter()
            .all(|stage| stage.survey.shareable.len() <= both.survey.shareable.len());
        (fits && keeps_teams && bounds(&both) == Some(common)).then_some(both)
    }

    fn add_dispatches(
        &mut self,
        plan: &mut Plan,
        stage: &Stage,
        arguments: &[Argument],
        change: Option<Override>,
    ) -> Result<(), Refusal> {
        let Stage { nest, survey, loops } = stage;
        let limit = self.target.max_buffer_bytes.min((1 << 31) - u64::from(ADDRESS_SLACK));
        let extent = |buffer: BufferId| arguments[buffer.index()].extent.clone();
        if let Some(large) =
            survey.traffic.iter().map(|traffic| traffic.buffer).find(|id| extent(*id).end > limit)
        {
            let (name, bytes) = (&nest.buffers[large.index()].name, extent(large).end);
            return Err(Refusal::Lacking(format!(
                "`{name}` takes {bytes} bytes, and the device binds at most {limit}"
            )));
        }
        let (mut schedule, reasons) =
            schedule::choose(nest, survey, &|id| extent(id).end - extent(id).start);
        change.inspect(|change| change(&mut schedule));
        let counts: Vec<u64> = survey.axes.iter().map(|axis| axis.trips).collect();
        let max_team = match (survey.shareable.is_empty(), has_live_checks(stage)) {
            (true, _) => 1,
            (false, true) => MAX_CHECKED_TEAM,
            (false, false) => u32::MAX,
        };
        let schedule = schedule.legal(
            &counts,
            !survey.axes[0].accumulators.is_empty(),
            max_team,
            &self.target,
        );
        let workgroups = schedule.workgroups(&counts);
        let axes: Vec<(u64, u64)> =
            counts.iter().zip(&schedule.axes).map(|(n, axis)| (*n, axis.tiles(*n))).collect();

        let recipe = self.recipe(stage, schedule, arguments);
        if !self.kernels.contains_key(&(loops.clone(), recipe.clone())) {
            let kernels = self.compile(nest, &recipe, &reasons)?;
            self.kernels.insert((loops.clone(), recipe.clone()), kernels);
        }
        let rows = workgroups.div_ceil(self.target.max_workgroups);
        let grids = [[workgroups.div_ceil(rows), rows, 1], [1, 1, 1]];
        let kernels = &self.kernels[&(loops.clone(), recipe)];
        for (number, (kernel, grid)) in kernels.iter().zip(grids).enumerate() {
            let ends_stage = number + 1 == kernels.len();
            plan.scratch_bytes =
                plan.scratch_bytes.max(u64::from(kernel.partial_bytes) * u64::from(workgroups));
            plan.dispatches.push(Dispatch {
                kernel: kernel.clone(),
                grid,
                ends_stage,
                axes: axes.clone(),
                workgroups,
            });
        }
        Ok(())
    }

    fn recipe(&self, stage: &Stage, schedule: Schedule, arguments: &[Argument]) -> Recipe {
        let Stage { nest, survey, loops } = stage;
        let axes = survey.axes.iter().zip((0..).map(Role::Axis));
        let shared = survey
            .shareable
            .iter()
            .filter(|_| schedule.team.threads > 1)
            .map(|each| (each, Role::Shared));
        let assigned = axes.chain(shared).map(|(each, role)| {
            // An inner axis adds to the outermost one's totals.
            let own = each.accumulators.iter().filter(|_| !matches!(role, Role::Axis(1..)));
            Assignment { index: each.index, role, accumulators: own.cloned().collect() }
        });
        let later = self.linked.loops[loops.end..].iter().flat_map(|block| statements(block));
        let later: Vec<Space> =
            later.filter_map(|stmt| Some(self.linked.nest.access_of(stmt)?.0.space)).collect();
        let is_dead = |id: &BufferId| {
            arguments[id.index()].is_last_use && !later.contains(&Space::Buffer(*id))
        };
        Recipe {
            facts: survey.ranges.facts.clone(),
            residues: schedule::residues(nest, survey, &schedule),
            loops: assigned.collect(),
            owned_words: schedule::owned_words(survey, &schedule),
            dead: (0..arguments.len()).map(BufferId::new).filter(is_dead).collect(),
            schedule,
        }
    }

    fn compile(
        &mut self,
        nest: &Nest,
        recipe: &Recipe,
        reasons: &[&str],
    ) -> Result<Vec<Arc<Kernel>>, Refusal> {
        let (kernels, partial_bytes) = schedule::apply(nest.clone(), recipe);
        let reasons: String = reasons.iter().map(|reason| format!("\n{reason}")).collect();
        let explanations =
            [format!("{}{reasons}", recipe.schedule), "adds up the workgroups' totals".to_owned()];
        let kernels = kernels.iter().zip(explanations).map(|(kernel, explanation)| {
            let shader = emit(kernel, &self.target)
                .map_err(|missing| Refusal::Lacking(missing.to_string()))?;
            let buffers = shader.buffers.len()
                + usize::from(shader.has_fault_record)
                + usize::from(shader.prints);
            let bytes =
                4 + shader.params.iter().map(|(_, ty)| ty.bytes().max(4) as usize).sum::<usize>();
            if buffers > self.target.max_buffers as usize {
                let most = self.target.max_buffers;
                return Err(Refusal::Lacking(format!(
                    "it uses {buffers} buffers, and the device binds {most}"
                )));
            }
            if bytes > MAX_PARAMETER_BYTES {
                return Err(Refusal::Lacking(format!(
                    "it captures over {MAX_PARAMETER_BYTES} bytes of small values"
                )));
            }
            let has_open_loops =
                statements(&kernel.nest.body).any(|stmt| matches!(stmt, Stmt::Loop(_)));
            self.kernel_count += 1;
            Ok(Arc::new(Kernel {
                id: self.kernel_count,
                explanation,
                has_open_loops,
                shader,
                partial_bytes,
            }))
        });
        kernels.collect()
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

impl Kernel {
    /// The WGSL module.
    pub fn wgsl(&self) -> &str {
        &self.shader.wgsl
    }

    /// What each binding holds in a launch of this many arguments, and whether it is written.
    pub fn bindings(&self, arguments: usize) -> impl Iterator<Item = (Binding, bool)> {
        let binding =
            move |at: usize| if at < arguments { Binding::Argument(at) } else { Binding::Scratch };
        let buffers =
            self.shader.buffers.iter().map(move |(id, written)| (binding(id.index()), *written));
        buffers.chain(self.shader.prints.then_some((Binding::Log, true)))
    }

    /// Whether it may fail, and so has a fault record.
    pub fn can_fail(&self) -> bool {
        self.shader.has_fault_record
    }
}

impl Dispatch {
    /// The contents of the shader's uniform buffer.
    pub fn parameters(&self, arguments: &[Argument]) -> Vec<u8> {
        let mut bytes = vec![0; 4];
        for (param, ty) in &self.kernel.shader.params {
            let bits = match *param {
                Param::Count(axis) => self.axes[usize::from(axis)].0,
                Param::Tiles(axis) => self.axes[usize::from(axis)].1,
                Param::Workgroups => self.workgroups.into(),
                _ => read(arguments, *param, *ty),
            };
            bytes.extend(&bits.to_le_bytes()[..ty.bytes().max(4) as usize]);
        }
        bytes
    }
}

fn has_live_checks(stage: &Stage) -> bool {
    stage.survey.ranges.facts.may_fail(&stage.nest.body)
}

fn read(arguments: &[Argument], param: Param, ty: Scalar) -> u64 {
    match param {
        Param::Field(id, at) => ty.read(&arguments[id.index()].value[at as usize..]),
        Param::Len(id) => arguments[id.index()].len as u64,
        Param::Start(id) => arguments[id.index()].extent.start,
        _ => unreachable!("{param:?} comes from the schedule"),
    }
}

fn explain(nest: &Nest, obstacle: Obstacle) -> String {
    let name = |access: Access| match access.space {
        Space::Buffer(id) => format!("`{}`", nest.buffers[id.index()].name),
        Space::Var(_) => "its iterator".to_owned(),
    };
    match obstacle {
        Obstacle::Bounds => "its bounds panic, or depend on data".to_owned(),
        Obstacle::Conflict(Conflict::Break) => "an iteration may end the loop".to_owned(),
        Obstacle::Conflict(Conflict::Regrouping(access)) => {
            format!("regrouping what it accumulates in {} could change the result", name(access))
        }
        Obstacle::Conflict(Conflict::Race { other, other_stores, .. }) => {
            let (verb, name) = (if other_stores { "write" } else { "read" }, name(other));
            format!(
                "with these sizes, an iteration may {verb} a part of {name} that another writes"
            )
        }
    }
}

//! The compiler as the runtime sees it: linked loops and one launch's values in, dispatches out.

mod axes;
mod explain;
mod inner;
mod lanes;
mod opaque;
mod packs;
mod pieces;
mod reach;
mod rearrange;
mod recipe;
mod relay;
mod runs;
mod segments;
mod stage;
mod stencils;
mod totals;

pub use crate::analyse::{Keys, Lanes};
pub use lanes::{Pattern, Split};
pub use packs::Member;
pub use pieces::Division;
pub use reach::Reach;
pub use stage::{Binding, Count, Dispatch, Growth, Kernel, Plan, Scratch, Stage};
pub use stencils::Repetition;

use crate::fault::{Failure, Fault};
use crate::ir::*;
use crate::link::{Linked, RowForm, Unit, Unsupported, link};
use crate::schedule::Schedule;
use crate::target::{MAX_BYTES, Target};
use stage::Kernels;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// A run of loops with its types known, and the kernels made for it so far.
#[derive(Debug)]
pub struct Program {
    linked: Linked,
    target: Target,
    /// Each loop, and each rearrangement that has been tried; `None` where that does not work out.
    nests: HashMap<runs::Shape, Option<Arc<Nest>>>,
    kernels: HashMap<recipe::Key, Kernels>,
    kernel_count: usize,
}

/// One captured variable at one launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    /// Its number of elements.
    pub len: usize,
    /// Its bytes, as plans number them. They start in the first quad.
    pub extent: Range<u64>,
    /// How much further on they are in the buffer that is bound: a multiple of 16, which wraps if
    /// that holds only later ones. Plans do not depend on it.
    pub shift: u64,
    /// Its bytes, if it is passed by value.
    pub value: smallvec::SmallVec<[u8; 16]>,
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
    /// It needs more of something than the device has.
    #[error("{0}")]
    TooLarge(String),
}

/// Changes the schedule that the heuristics chose. Whatever it gives is made legal.
pub type Override<'a> = &'a dyn Fn(&mut Schedule);

impl Program {
    /// Links `unit` for a device.
    pub fn new(unit: Unit, target: Target) -> Result<Program, Unsupported> {
        Program::for_rows(unit, target, &[])
    }

    /// The same, for launches whose sequences of rows have these forms.
    pub fn for_rows(unit: Unit, target: Target, forms: &[RowForm]) -> Result<Program, Unsupported> {
        Ok(Program::of(opaque::hide_mere_operands(link(unit, forms)?), target))
    }

    fn of(linked: Linked, target: Target) -> Program {
        let (nests, kernels) = Default::default();
        Program { linked, target, nests, kernels, kernel_count: 0 }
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

    /// What a dispatch's fault record says.
    pub fn fault(&self, record: &[u32]) -> Fault {
        Fault::read(record, &self.linked.sites)
    }

    /// Whether the loops have a `println!` or the like.
    pub fn prints(&self) -> bool {
        self.linked.loops.iter().any(|block| has_prints(block))
    }

    /// Whether they use atomics, so that two runs may differ.
    pub fn has_atomics(&self) -> bool {
        let mut all = self.linked.loops.iter().flat_map(|block| statements(block));
        all.any(|stmt| matches!(stmt, Stmt::Atomic(_)))
    }

    /// Prints a dispatch's log, up to its failure if it had one. Gives the lines that did not fit.
    pub fn print(&self, log: &[u32], failure: Option<&Failure>) -> usize {
        crate::fault::print(log, &self.linked.sites, failure)
    }

    /// The launch values that a plan may depend on. Launches that agree on them can share one.
    pub fn decisive(&self) -> Decisive {
        let fields = self.linked.nest.values.iter().filter_map(|info| match info.def {
            Def::Param(param @ Param::Field(..)) => Some((param, info.ty)),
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
        let plan = match self.plan_runs(arguments, schedule, true) {
            Err(_) if self.loops() > 1 => self.plan_runs(arguments, schedule, false),
            plan => plan,
        }?;
        plan.stages.iter().try_for_each(|stage| self.check_sizes(stage, arguments))?;
        Ok(plan)
    }

    fn check_sizes(&self, stage: &Stage, arguments: &[Argument]) -> Result<(), Refusal> {
        for (binding, _) in stage.bindings() {
            if let Binding::Argument(id) = binding {
                let bytes = arguments[id].window(&stage.reach(id, arguments).touched);
                let name = &self.linked.nest.buffers[id].name;
                self.target.check_size(format_args!("`{name}`"), bytes.end - bytes.start)?;
            }
        }
        for Growth { bytes, count, .. } in &stage.growths {
            if let Count::Known(count) = count {
                self.target.check_size("what it pushes", count.saturating_mul(*bytes))?;
            }
        }
        let scratch = stage.own_buffers(arguments).into_values();
        scratch
            .map(|own| own.bytes)
            .try_for_each(|bytes| self.target.check_size("its scratch memory", bytes))
    }
}

/// The values, beside their sizes, by which two launches' arguments can lead to different plans.
#[derive(Debug)]
pub struct Decisive(Vec<(Param, Scalar)>);

impl Decisive {
    /// Equal for launches that can share a plan.
    pub fn key(&self, arguments: &[Argument]) -> impl Iterator<Item = u64> {
        let sizes = arguments.iter().flat_map(|a| {
            [a.len as u64, a.extent.start, a.is_last_use.into(), a.can_restore.into()]
        });
        sizes.chain(self.0.iter().map(|(param, ty)| read(arguments, *param, *ty)))
    }
}

/// The bytes of an argument, or zero for scratch memory.
fn size(arguments: &[Argument], id: BufferId) -> u64 {
    arguments.get(id.index()).map_or(0, |argument| argument.extent.end - argument.extent.start)
}

fn read(arguments: &[Argument], param: Param, ty: Scalar) -> u64 {
    match param {
        Param::Field(id, at) | Param::Opaque(id, at) => {
            ty.read(&arguments[id.index()].value[at as usize..])
        }
        Param::Len(id) => arguments[id.index()].len as u64,
        Param::Start(id) => arguments[id.index()].extent.start,
        Param::Room(_) => MAX_BYTES,
        _ => unreachable!("{param:?} comes from the schedule"),
    }
}

//! What a plan asks the runtime to do.

use super::{Argument, read};
use crate::collective::passes::Purpose;
use crate::ir::*;
use crate::schedule::Scheduled;
use crate::target::{MAX_PARAMETER_BYTES, Target};
use crate::wgsl::{Shader, emit};
use std::collections::BTreeMap;
use std::sync::Arc;

/// What one launch does on the device.
#[derive(Debug, Default)]
pub struct Plan {
    /// In order.
    pub stages: Vec<Stage>,
}

/// The dispatches of one loop, or of several that are fused.
#[derive(Debug, Default)]
pub struct Stage {
    /// In order.
    pub dispatches: Vec<Dispatch>,
    /// The memory that passes between them, by the number in [`Binding::Scratch`].
    pub scratch: BTreeMap<usize, Scratch>,
    /// What they push onto arguments.
    pub growths: Vec<Growth>,
}

/// A buffer that lasts for one stage.
#[derive(Clone, Copy, Debug)]
pub struct Scratch {
    /// Its size.
    pub bytes: u64,
    /// Whether it must start as zeros.
    pub is_zeroed: bool,
}

/// The elements that a stage pushes onto one argument.
#[derive(Clone, Copy, Debug)]
pub struct Growth {
    /// The argument's number.
    pub argument: usize,
    /// The size of each.
    pub bytes: u64,
    /// How many there are.
    pub count: Count,
}

/// How many elements are pushed.
#[derive(Clone, Copy, Debug)]
pub enum Count {
    /// The sizes settle it.
    Known(u64),
    /// Earlier dispatches leave the parts of the sum in scratch memory.
    Summed {
        /// The number in [`Binding::Scratch`].
        scratch: usize,
        /// The word that holds the first part.
        first: usize,
        /// The words from one part to the next.
        step: usize,
    },
}

/// One dispatch of a plan.
#[derive(Clone, Debug)]
pub struct Dispatch {
    /// What it runs.
    pub kernel: Arc<Kernel>,
    /// Its size in workgroups.
    pub grid: [u32; 3],
    /// The iterations and tiles of each of its stage's axes.
    axes: Vec<(u64, u64)>,
    workgroups: u32,
    /// The value of each [`Param::Planned`].
    pub(super) planned: Vec<u64>,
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
    purpose: Option<Purpose>,
    /// What each of the stage's buffers is.
    kinds: Vec<BufferKind>,
}

/// What a binding holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    /// The argument with this number.
    Argument(usize),
    /// What is pushed onto that argument: see [`Growth`].
    Tail(usize),
    /// One of [`Stage::scratch`].
    Scratch(usize),
    /// [`crate::fault::LOG_WORDS`] words that start as zeros, for [`super::Program::print`].
    Log,
}

/// A stage's kernels, and the byte of a workgroup's partial totals that counts each buffer's pushes.
#[derive(Debug)]
pub(super) struct Kernels {
    all: Vec<Arc<Kernel>>,
    counters: BTreeMap<BufferId, u32>,
}

impl Plan {
    /// Those of every stage, in order.
    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch> {
        self.stages.iter().flat_map(|stage| &stage.dispatches)
    }
}

impl Kernels {
    /// Numbers them from `next_id` on. The error says what the device lacks.
    pub fn new(
        scheduled: &[Scheduled],
        counters: BTreeMap<BufferId, u32>,
        about: &str,
        target: &Target,
        next_id: &mut usize,
    ) -> Result<Kernels, String> {
        let all = scheduled.iter().map(|kernel| {
            *next_id += 1;
            Kernel::new(kernel, *next_id, about, target).map(Arc::new)
        });
        Ok(Kernels { all: all.collect::<Result<_, _>>()?, counters })
    }

    /// Their dispatches over axes of these iterations and tiles.
    pub fn stage(
        &self,
        arguments: &[Argument],
        axes: &[(u64, u64)],
        workgroups: u32,
        target: &Target,
    ) -> Stage {
        let (mut stage, rows) = (Stage::default(), workgroups.div_ceil(target.max_workgroups));
        for kernel in &self.all {
            for (id, _) in &kernel.shader.buffers {
                let (bytes, is_zeroed) = match kernel.kinds[id.index()] {
                    BufferKind::Tally => (16, true),
                    BufferKind::Partials(each) => (u64::from(each) * u64::from(workgroups), false),
                    BufferKind::Winners { of, unit } => {
                        (arguments[of.index()].extent.end.div_ceil(unit.into()) * 4, true)
                    }
                    BufferKind::Spare(of) => (arguments[of.index()].extent.end, false),
                    BufferKind::Pushed { each, bytes, .. } => {
                        let count = each.map_or_else(
                            || self.count(kernel, *id),
                            |each| Count::Known(axes[0].0.saturating_mul(each.into())),
                        );
                        stage.growths.push(Growth { argument: id.index(), bytes, count });
                        continue;
                    }
                    _ => continue,
                };
                stage.scratch.insert(id.index(), Scratch { bytes, is_zeroed });
            }
            let grid = if kernel.purpose.is_some() {
                [workgroups.div_ceil(rows), rows, 1]
            } else {
                [1; 3]
            };
            stage.dispatches.push(Dispatch {
                kernel: kernel.clone(),
                grid,
                axes: axes.to_vec(),
                workgroups,
                planned: Vec::new(),
            });
        }
        stage
    }

    fn count(&self, kernel: &Kernel, pushed: BufferId) -> Count {
        let summed = kernel.kinds.iter().enumerate().find_map(|(scratch, kind)| {
            let BufferKind::Partials(each) = *kind else { return None };
            Some(Count::Summed {
                scratch,
                first: *self.counters.get(&pushed)? as usize / 4,
                step: each as usize / 4,
            })
        });
        // Nothing counts the pushes if this launch cannot reach them.
        summed.unwrap_or(Count::Known(0))
    }
}

impl Kernel {
    fn new(
        scheduled: &Scheduled,
        id: usize,
        about: &str,
        target: &Target,
    ) -> Result<Kernel, String> {
        let Scheduled { nest, purpose, .. } = scheduled;
        let shader = emit(scheduled, target).map_err(|lack| lack.to_string())?;
        let buffers = shader.buffers.len()
            + usize::from(shader.has_fault_record)
            + usize::from(shader.prints);
        let bytes =
            4 + shader.params.iter().map(|(_, ty)| ty.bytes().max(4) as usize).sum::<usize>();
        if buffers > target.max_buffers as usize {
            return Err(format!(
                "it uses {buffers} buffers, and the device binds {}",
                target.max_buffers
            ));
        }
        if bytes > MAX_PARAMETER_BYTES {
            return Err(format!("it captures over {MAX_PARAMETER_BYTES} bytes of small values"));
        }
        let explanation = match purpose {
            Some(Purpose::Main) => about,
            Some(Purpose::Copy) => "copies what the next kernel must change and read back",
            Some(Purpose::Totals) => "adds up each workgroup's share of the scans",
            Some(Purpose::Search) => "finds the first iteration that ends the loop",
            Some(Purpose::Winners) => "finds the last iteration that uses each element",
            None => "adds up the workgroups' totals",
        };
        let has_open_loops = statements(&nest.body).any(|stmt| matches!(stmt, Stmt::Loop(_)));
        let kinds = nest.buffers.iter().map(|buffer| buffer.kind).collect();
        Ok(Kernel {
            id,
            explanation: explanation.to_owned(),
            has_open_loops,
            shader,
            purpose: *purpose,
            kinds,
        })
    }

    /// The WGSL module.
    pub fn wgsl(&self) -> &str {
        &self.shader.wgsl
    }

    /// What each binding holds, and whether it is written.
    pub fn bindings(&self) -> impl Iterator<Item = (Binding, bool)> {
        let buffers = self.shader.buffers.iter().map(|(id, written)| {
            let binding = match self.kinds[id.index()] {
                BufferKind::Argument(_) | BufferKind::Unique(..) => Binding::Argument,
                BufferKind::Pushed { .. } => Binding::Tail,
                _ => Binding::Scratch,
            };
            (binding(id.index()), *written)
        });
        buffers.chain(self.shader.prints.then_some((Binding::Log, true)))
    }

    /// Whether it may fail, and so has a fault record.
    pub fn can_fail(&self) -> bool {
        self.shader.has_fault_record
    }
}

impl Dispatch {
    /// The contents of the shader's uniform buffer. The extent of an argument that is pushed onto
    /// must be that of its tail.
    pub fn parameters(&self, arguments: &[Argument]) -> Vec<u8> {
        let mut bytes = vec![0; 4];
        for (param, ty) in &self.kernel.shader.params {
            let bits = match *param {
                Param::Count(axis) => self.axes[usize::from(axis)].0,
                Param::Tiles(axis) => self.axes[usize::from(axis)].1,
                Param::Workgroups => self.workgroups.into(),
                Param::Planned(number) => self.planned[usize::from(number)],
                Param::Room(id) => arguments[id.index()].extent.end,
                _ => read(arguments, *param, *ty),
            };
            bytes.extend(&bits.to_le_bytes()[..ty.bytes().max(4) as usize]);
        }
        bytes
    }
}

//! What a plan asks the runtime to do.

mod kernels;

pub(super) use kernels::Kernels;

use super::{Argument, Member, Reach, packs, read};
use crate::collective::passes::Purpose;
use crate::fault::LOG_WORDS;
use crate::ir::*;
use crate::schedule::Scheduled;
use crate::target::{MAX_PARAMETER_BYTES, Target};
use crate::wgsl::{Shader, emit};
use std::collections::BTreeMap;
use std::ops::Range;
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
    /// About how many statements they run, where that is known.
    pub work: u64,
    /// Whether pieces would do better: that is more than the device should be given at once, or they
    /// have room for a faster schedule.
    pub(super) wants_pieces: bool,
    /// By argument. Of one that is not here, they may use everything.
    pub(super) reaches: BTreeMap<usize, Reach>,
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
        /// The scratch memory whose first word has the place of the first push, as a wrapping number.
        counter: usize,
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
    /// What each buffer that is used in rounds stands for in this one: places, or workgroups.
    windows: Vec<(BufferId, Range<u64>)>,
}

/// A shader, and how to bind it.
#[derive(Debug)]
pub struct Kernel {
    /// Tells it from the program's other kernels.
    pub id: usize,
    /// Its schedule, and the reasons for that.
    pub explanation: String,
    /// Whether it has a loop that some data could keep running for ever.
    pub has_open_loops: bool,
    shader: Shader,
    purpose: Option<Purpose>,
    /// What each of the stage's buffers is.
    kinds: Vec<BufferKind>,
    /// For each buffer that it has in a pack, the first one there.
    pub(super) leaders: BTreeMap<BufferId, BufferId>,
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
    /// Copies of several buffers: see [`Stage::members`].
    Pack(usize),
    /// [`LOG_WORDS`] words that start as zeros, for [`super::Program::print`].
    Log,
}

impl Binding {
    pub(super) fn of(id: BufferId, kind: BufferKind) -> Binding {
        match kind {
            BufferKind::Argument(_) | BufferKind::Unique(..) => Binding::Argument(id.index()),
            BufferKind::Pushed { .. } => Binding::Tail(id.index()),
            _ => Binding::Scratch(id.index()),
        }
    }
}

impl Plan {
    /// Those of every stage, in order.
    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch> {
        self.stages.iter().flat_map(|stage| &stage.dispatches)
    }

    /// Whether it should run in pieces: for speed, or lest a display driver take the device to have hung.
    pub fn wants_pieces(&self) -> bool {
        self.stages.iter().any(|stage| stage.wants_pieces)
    }
}

impl Stage {
    /// Everything that its kernels use, and whether one of them writes it.
    pub fn bindings(&self) -> BTreeMap<Binding, bool> {
        let mut all = BTreeMap::new();
        for Dispatch { kernel, .. } in &self.dispatches {
            let packed =
                kernel.leaders.iter().map(|(id, leader)| (kernel.own(*id), kernel.writes(*leader)));
            for (binding, is_written) in kernel.bindings().chain(packed) {
                *all.entry(binding).or_default() |= is_written;
            }
        }
        all
    }

    /// The buffers that last for the stage and whose sizes are known beforehand.
    pub fn own_buffers(&self, arguments: &[Argument]) -> BTreeMap<Binding, Scratch> {
        let log = Scratch { bytes: 4 * LOG_WORDS as u64, is_zeroed: true };
        let own = self.bindings().into_keys().filter_map(|binding| match binding {
            Binding::Scratch(number) => Some((binding, self.scratch[&number])),
            _ => (binding == Binding::Log).then_some((binding, log)),
        });
        let mut own: BTreeMap<_, _> = own.collect();
        for member in self.dispatches.iter().flat_map(|own| self.members(&own.kernel, arguments)) {
            let pack = own
                .entry(Binding::Pack(member.pack))
                .or_insert(Scratch { bytes: 0, is_zeroed: false });
            pack.bytes = pack.bytes.max(member.offset + member.bytes.end - member.bytes.start);
        }
        own
    }

    /// The number of the first dispatch that needs the tails. Those before it change no argument.
    pub fn first_to_push(&self) -> Option<usize> {
        let is_tail = |(binding, _)| matches!(binding, Binding::Tail(_));
        self.growths.first()?;
        self.dispatches.iter().position(|dispatch| dispatch.kernel.bindings().any(is_tail))
    }

    /// What it pushes, taking an iteration that may push to do so once.
    pub(super) fn pushed_bytes(&self) -> u64 {
        let each = self.growths.iter().map(|growth| match growth.count {
            Count::Known(count) => count.saturating_mul(growth.bytes),
            Count::Summed { .. } => self.dispatches[0].axes[0].0.saturating_mul(growth.bytes),
        });
        each.fold(0, u64::saturating_add)
    }

    pub(super) fn has_spare(&self, of: BufferId) -> bool {
        self.dispatches.iter().any(|Dispatch { kernel, .. }| {
            let is_spare = |id: &usize| kernel.kinds.get(*id) == Some(&BufferKind::Spare(of));
            self.scratch.keys().any(is_spare)
        })
    }
}

impl Kernel {
    /// The lines of its explanation that say where it has fewer threads than the user asked for.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.explanation.lines().filter(|line| line.starts_with(super::explain::IN_ORDER))
    }

    fn new(
        scheduled: &Scheduled,
        id: usize,
        about: &str,
        target: &Target,
    ) -> Result<Kernel, String> {
        let Scheduled { nest, purpose, .. } = scheduled;
        let emit = |kernel: &Scheduled| emit(kernel, target).map_err(|lack| lack.to_string());
        let count = |shader: &Shader| {
            shader.buffers.len() + usize::from(shader.has_fault_record) + usize::from(shader.prints)
        };
        let (mut shader, mut leaders) = (emit(scheduled)?, BTreeMap::new());
        if let excess @ 1.. = count(&shader).saturating_sub(target.max_buffers as usize) {
            let packed = packs::pack(scheduled, &shader, excess);
            (shader, leaders) = (emit(&packed.0)?, packed.1);
        }
        let buffers = count(&shader);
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
            Some(Purpose::Stores) => "makes the winners' stores to one part of the elements",
            Some(Purpose::Clear) => "forgets those winners, to make room for the next part's",
            Some(Purpose::Drain) => "counts what was queued for each slice of the histogram",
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
            leaders,
        })
    }

    /// The WGSL module.
    pub fn wgsl(&self) -> &str {
        &self.shader.wgsl
    }

    /// What each binding holds, and whether it is written.
    pub fn bindings(&self) -> impl Iterator<Item = (Binding, bool)> {
        let buffers = self.shader.buffers.iter().map(|(id, written)| {
            let is_packed = self.leaders.contains_key(id);
            (if is_packed { Binding::Pack(id.index()) } else { self.own(*id) }, *written)
        });
        buffers.chain(self.shader.prints.then_some((Binding::Log, true)))
    }

    /// Those that it uses, packed or not.
    pub(super) fn buffers(&self) -> impl Iterator<Item = BufferId> {
        let bound = self.shader.buffers.iter().map(|(id, _)| id);
        bound.filter(|id| !self.leaders.contains_key(id)).chain(self.leaders.keys()).copied()
    }

    /// Where a buffer is while it is not in a pack.
    pub(super) fn own(&self, id: BufferId) -> Binding {
        Binding::of(id, self.kinds[id.index()])
    }

    pub(super) fn writes(&self, buffer: BufferId) -> bool {
        self.shader.buffers.contains(&(buffer, true))
    }

    /// Whether the driver must be made to compute its floats as they are written.
    pub fn is_strict(&self) -> bool {
        self.shader.is_strict
    }

    /// Whether it may fail, and so has a fault record.
    pub fn can_fail(&self) -> bool {
        self.shader.has_fault_record
    }
}

impl Dispatch {
    /// The words of the shader's uniform buffer, given the [`Stage::members`] of its packs. The
    /// extent of an argument that is pushed onto must be that of its tail.
    #[inline]
    pub fn parameters(&self, arguments: &[Argument], members: &[Member], mut add: impl FnMut(u32)) {
        add(0);
        for (param, ty) in &self.kernel.shader.params {
            let bits = self.parameter(*param, *ty, arguments, members);
            add(bits as u32);
            if ty.bytes() > 4 {
                add((bits >> 32) as u32);
            }
        }
    }

    fn parameter(
        &self,
        param: Param,
        ty: Scalar,
        arguments: &[Argument],
        members: &[Member],
    ) -> u64 {
        let window = |id| self.windows.iter().find(|own| own.0 == id).map(|own| &own.1);
        match param {
            Param::Start(id) if let Some(window) = window(id) => window.start,
            Param::Len(id) if let Some(window) = window(id) => window.end - window.start,
            Param::Count(axis) => self.axes[usize::from(axis)].0,
            Param::Tiles(axis) => self.axes[usize::from(axis)].1,
            Param::Workgroups => self.workgroups.into(),
            Param::Planned(number) => self.planned[usize::from(number)],
            Param::Room(id) => arguments[id.index()].extent.end,
            // Only the low 32 bits of an address count, so a start may be negative.
            Param::Start(id) => {
                read(arguments, param, ty).wrapping_add(arguments[id.index()].shift)
            }
            Param::PackedQuads(id) => {
                let own = members
                    .iter()
                    .find(|member| member.own == self.kernel.own(id))
                    .expect("it is packed");
                own.offset.wrapping_sub(own.start(arguments)) / 16
            }
            _ => read(arguments, param, ty),
        }
    }
}

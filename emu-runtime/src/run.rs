//! Binds a plan's buffers and starts its dispatches.

use crate::array::{DeviceArray, QUAD, Window};
use crate::device::Context;
use crate::fault::{Due, Pending};
use crate::gpu::{Buffer, GpuError, Pipeline};
use crate::inspect;
use crate::lent::{Afterwards, Lent};
use crate::loaded::Loaded;
use crate::platform::IS_BROWSER;
use crate::pool::is_worker;
use crate::prepared::{Need, Prepared, Step, rooms};
use crate::profile;
use crate::wait::is_blocking;
use emu_core::fault::{Fault, LOG_WORDS};
use emu_core::plan::{Argument, Binding, Dispatch, Member, Refusal};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

/// Loops that are about to run on a device, with the variables that they use.
pub(crate) struct Run<'a, 'b> {
    pub context: &'a Context,
    pub loaded: &'a Arc<Loaded>,
    pub lent: &'a mut [Lent<'b>],
    pub arguments: &'a mut [Argument],
    /// Whether a panic can wait until a `GpuVec` is read.
    pub defers: bool,
}

/// The buffers of one launch.
#[derive(Default)]
pub(crate) struct Buffers {
    /// For each need, with whether the window is only a copy.
    windows: SmallVec<[(Window, bool); 4]>,
    /// The rest, after the number of their stage.
    pub own: Vec<(usize, Binding, Arc<Buffer>)>,
}

impl Buffers {
    fn find(&self, prepared: &Prepared, stage: usize, binding: Binding) -> Option<&Arc<Buffer>> {
        if let Binding::Argument(argument) = binding {
            let number = prepared.needs.iter().position(|need| need.argument == argument)?;
            return Some(&self.windows[number].0.buffer);
        }
        self.own(stage, binding)
    }

    pub fn own(&self, stage: usize, binding: Binding) -> Option<&Arc<Buffer>> {
        self.own.iter().find(|own| (own.0, own.1) == (stage, binding)).map(|own| &own.2)
    }

    pub fn bound(&self, prepared: &Prepared, stage: usize, binding: Binding) -> &Arc<Buffer> {
        self.find(prepared, stage, binding).expect("it is bound")
    }
}

impl Run<'_, '_> {
    /// Runs a plan. If it is refused, no variable has changed.
    ///
    /// # Panics
    ///
    /// As the loops would, or if the device fails after the first of them has started.
    pub async fn start(&mut self, prepared: &Prepared) -> Result<(), Refusal> {
        if IS_BROWSER {
            for (pipeline, _) in prepared.steps.iter().flat_map(|step| &step.pipelines) {
                pipeline.accepted(self.loaded.location).await?;
            }
        }
        let mut pending = Pending::default();
        self.lent.iter().for_each(|lent| lent.add_pending_to(&mut pending));
        // The host must know how long a vector has become. And only a vector that is written by a
        // stage or after it carries that stage's failure.
        self.defers &= prepared.plan.stages.iter().all(|stage| stage.growths.is_empty())
            && prepared.steps.last().is_some_and(|step| !step.writes.is_empty());
        if !self.defers || prepared.has_open_loops {
            pending.raise().await;
        }
        // Whatever can fail for want of memory does so before the first dispatch changes anything.
        let mut buffers = Buffers::default();
        self.bind(prepared, &mut buffers).await?;
        self.loaded.account.inspect(|account| account.touched(self.touched_bytes(prepared)));
        for number in 0..prepared.steps.len() {
            self.run_stage(prepared, number, &mut buffers, &mut pending).await?;
        }
        Ok(())
    }

    /// The least that the kernels load and store, if they use all of each range.
    fn touched_bytes(&self, prepared: &Prepared) -> u64 {
        let size = |need: &Need, elements| self.lent[need.source.0].size_of(elements);
        let loads = prepared
            .needs
            .iter()
            .map(|need| size(need, &need.touched).saturating_sub(size(need, &need.overwritten)));
        let writes = prepared.steps.iter().flat_map(|step| &step.writes);
        loads.chain(writes.map(|(need, elements)| size(&prepared.needs[*need], elements))).sum()
    }

    async fn bind(&mut self, prepared: &Prepared, buffers: &mut Buffers) -> Result<(), GpuError> {
        let gpu = &self.context.gpu;
        for (source, room) in rooms(&prepared.needs) {
            self.lent[source].reserve(gpu, &room, false).await?;
        }
        for need in &prepared.needs {
            let (lent, first) = (&mut self.lent[need.source.0], need.source.1);
            lent.update(need).await?;
            // Segments of a slice may share a buffer, which a browser does not let a kernel write twice.
            let is_aliased = |window: &Window| {
                IS_BROWSER
                    && prepared.writes(buffers.windows.len())
                    && buffers
                        .windows
                        .iter()
                        .any(|(own, _)| Arc::ptr_eq(&own.buffer, &window.buffer))
            };
            let (window, is_copy) =
                match lent.window_in_place(gpu, need).filter(|own| !is_aliased(own)) {
                    Some(window) => (window, false),
                    None => (Box::pin(lent.copied_window(gpu, need)).await?, true),
                };
            let start = lent.bytes_of(&(first..first)).start;
            self.arguments[need.argument].shift =
                (start - start % QUAD).wrapping_sub(window.origin);
            buffers.windows.push((window, is_copy));
        }
        for (number, step) in prepared.steps.iter().enumerate() {
            for (binding, scratch) in &step.scratch {
                let buffer = gpu.allocate(scratch.bytes).await?;
                if scratch.is_zeroed {
                    gpu.fill(&buffer, 0..buffer.size(), &[0; 4])?;
                }
                buffers.own.push((number, *binding, Arc::new(buffer)));
            }
        }
        Ok(())
    }

    /// A loop that pushes is launched alone, and has changed nothing if its tails cannot be made.
    async fn run_stage(
        &mut self,
        prepared: &Prepared,
        number: usize,
        buffers: &mut Buffers,
        pending: &mut Pending,
    ) -> Result<(), Refusal> {
        let (stage, Step { writes, .. }) = (&prepared.plan.stages[number], &prepared.steps[number]);
        let (gpu, mut tails) = (&self.context.gpu, Vec::new());
        // Not between the dispatches: a future that is dropped there would leave writes unnoted.
        gpu.throttle().await.unwrap_or_else(|error| self.fail(error));
        gpu.expect_work(stage.work);
        let mut rest = 0..stage.dispatches.len();
        if let Some(first) = stage.first_to_push() {
            self.dispatch_all(prepared, number, 0..first, buffers, pending);
            rest.start = first;
            tails = Box::pin(self.make_tails(prepared, number, rest.clone(), buffers)).await?;
        }
        self.dispatch_all(prepared, number, rest, buffers, pending);
        for (need, elements) in writes {
            let (lent, (window, is_copy)) =
                (&mut self.lent[prepared.needs[*need].source.0], &buffers.windows[*need]);
            let copied = is_copy.then(|| {
                lent.with_array(gpu, |array| array.copy_from(window, &lent.bytes_of(elements)))
                    .expect("no other thread has what is written")
            });
            lent.wrote(elements, pending);
            copied.transpose().unwrap_or_else(|error| self.fail(error));
        }
        // A profile times each download apart from the kernels.
        if number + 1 == prepared.steps.len() && profile::is_off() {
            let returned =
                self.lent.iter_mut().filter(|own| own.afterwards == Afterwards::Returned);
            returned.for_each(|lent| lent.mirror.request());
        }
        if !self.defers {
            self.finish_stage(prepared, buffers.find(prepared, number, Binding::Log), pending)
                .await;
        }
        self.append(tails).await;
        Ok(())
    }

    pub fn fail(&self, error: impl std::fmt::Display) -> ! {
        panic!(
            "the loop at {} did not finish on {}: {error}",
            self.loaded.location,
            self.context.gpu.name()
        )
    }

    pub async fn words(&self, buffer: &Arc<Buffer>, range: Range<usize>) -> Vec<u32> {
        let (array, mut words) =
            (DeviceArray::of(&self.context.gpu, buffer, 4, range.end), vec![0; range.end]);
        let read =
            array.download(range.clone(), true, |own, from| from.take(&mut words[own])).await;
        read.unwrap_or_else(|error| self.fail(error));
        words.split_off(range.start)
    }

    /// Starts some of the dispatches of the stage with this number.
    pub fn dispatch_all(
        &self,
        prepared: &Prepared,
        number: usize,
        dispatches: Range<usize>,
        buffers: &Buffers,
        pending: &mut Pending,
    ) {
        let (stage, step) = (&prepared.plan.stages[number], &prepared.steps[number]);
        for at in dispatches {
            let find = |binding| &**buffers.bound(prepared, number, binding);
            self.dispatch(&stage.dispatches[at], &step.pipelines[at], find, pending)
                .unwrap_or_else(|error| self.fail(error));
            inspect::record(stage, &stage.dispatches[at]);
        }
    }

    fn dispatch<'x>(
        &self,
        dispatch: &Dispatch,
        (pipeline, members): &(Arc<Pipeline>, Vec<Member>),
        find: impl Fn(Binding) -> &'x Buffer,
        pending: &mut Pending,
    ) -> Result<(), GpuError> {
        let Context { gpu, ledger, .. } = self.context;
        let bound: SmallVec<[&Buffer; 8]> =
            dispatch.kernel.bindings().map(|(binding, _)| find(binding)).collect();
        let mut parameters = SmallVec::<[u32; 32]>::new();
        dispatch.parameters(self.arguments, members, |word| parameters.push(word));
        let copy = |member @ Member { pack, bytes, offset, .. }: &Member, is_back: bool| {
            let own = (find(member.own), member.start(self.arguments));
            let (pack, bytes) = ((find(Binding::Pack(*pack)), *offset), bytes.end - bytes.start);
            match bytes {
                0 => Ok(()),
                _ if is_back => gpu.copy(pack, own, bytes),
                _ => gpu.copy(own, pack, bytes),
            }
        };
        members.iter().try_for_each(|member| copy(member, false))?;
        if let Some(claim) =
            gpu.dispatch(pipeline, &bound, bytemuck::cast_slice(&parameters), dispatch.grid)?
        {
            ledger.enter((gpu, self.loaded), claim, self.defers, pending);
        }
        members.iter().filter(|member| member.is_written).try_for_each(|member| copy(member, true))
    }

    /// Waits for a stage if it can fail, prints what it printed, and panics if it did fail.
    async fn finish_stage(
        &mut self,
        prepared: &Prepared,
        log: Option<&Arc<Buffer>>,
        pending: &mut Pending,
    ) {
        let due = pending.settle().await;
        let failure = if let Some(Due { fault: Ok(Fault::Panic(failure)), .. }) = &due {
            Some(failure)
        } else {
            None
        };
        if let Some(log) = log {
            self.loaded.print(&Box::pin(self.words(log, 0..LOG_WORDS)).await, failure);
        }
        let failed = failure.map_or(0, |failure| failure.part());
        if let Some(due) = due {
            self.undo_loops_from(prepared, failed);
            // The plain program would have stopped at an earlier failure, which unwinding would lose.
            // On a thread that jobs or futures share, that may be another's.
            if is_blocking().await
                && !is_worker()
                && let Some(earlier) = Box::pin(self.context.ledger.settle_own()).await
            {
                earlier.raise();
            }
            due.raise();
        }
    }

    /// What a loop that failed has written is of no use, and the loops that were fused after it would
    /// never have started.
    fn undo_loops_from(&mut self, prepared: &Prepared, failed: usize) {
        let ran = &self.loaded.writes[..failed];
        for need in prepared
            .needs
            .iter()
            .filter(|need| !ran.iter().any(|writes| writes.contains(&need.argument)))
        {
            let mirror = &mut self.lent[need.source.0].mirror;
            if self.arguments[need.argument].can_restore {
                mirror.discard()
            } else {
                mirror.discard_spared()
            }
        }
    }
}

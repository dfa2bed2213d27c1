//! Runs a group of loops on the device, or says that the host must.

use crate::array::DeviceArray;
use crate::device::{Device, is_demanded};
use crate::fault::{Due, Pending};
use crate::gpu::{Buffer, GpuError, Pipeline};
use crate::guard::{Lent, describe_all};
use crate::loaded::Loaded;
use crate::lock::lock;
use crate::stats::{Stats, count};
use crate::{inspect, witness};
use emu_core::fault::{Fault, LOG_WORDS};
use emu_core::link::{Describe, Unit};
use emu_core::plan::{Argument, Binding, Count, Dispatch, Growth, Plan, Refusal, Stage};
use std::collections::{BTreeMap, BTreeSet};
use std::panic::Location;
use std::sync::{Arc, Mutex};

/// Why loops run on the host.
pub(crate) enum Reason {
    /// The program asked for that.
    Chosen(&'static str),
    Refused(Refusal),
}

impl From<Refusal> for Reason {
    fn from(refusal: Refusal) -> Reason {
        Reason::Refused(refusal)
    }
}

impl From<GpuError> for Reason {
    fn from(error: GpuError) -> Reason {
        Reason::Refused(Refusal::Lacking(error.to_string()))
    }
}

/// Starts `loops` adjacent loops on the device. If it gives `false`, nothing has run, the host has
/// every argument, and the caller must run the loops as they were written.
#[track_caller]
pub fn launch<F: Fn() -> Option<Unit> + Copy>(
    _: F,
    arguments: &mut [&mut dyn Lent],
    loops: u64,
    is_wanted: bool,
) -> bool {
    let location = Location::caller();
    let outcome = match is_wanted {
        true => on_device(witness::describe::<F>, arguments, location, Loaded::plan),
        false => Err(Reason::Chosen("its `when` condition is false")),
    };
    outcome.map_err(|reason| on_host(reason, arguments, loops, location)).is_ok()
}

fn on_host(
    reason: Reason,
    arguments: &mut [&mut dyn Lent],
    loops: u64,
    location: &'static Location<'static>,
) {
    let (level, why) = match &reason {
        Reason::Refused(Refusal::Lacking(why)) if is_demanded() => {
            panic!("the loop at {location} cannot run on the device that EMU_DEVICE names: {why}")
        }
        Reason::Refused(Refusal::Lacking(why) | Refusal::InOrder(why)) => {
            (log::Level::Warn, why.as_str())
        }
        Reason::Chosen(why) => (log::Level::Info, *why),
    };
    static LOGGED: Mutex<BTreeSet<&Location<'_>>> = Mutex::new(BTreeSet::new());
    if log::log_enabled!(level) && lock(&LOGGED).insert(location) {
        log::log!(level, "the loop at {location} runs on the host: {why}");
    }
    count(Stats { host_runs: loops, ..Stats::default() });
    for argument in arguments {
        argument.move_to_host();
        argument.pending().unwrap_or_default().raise();
    }
}

/// Runs what `plan` gives.
pub(crate) fn on_device(
    describe: Describe,
    lent: &mut [&mut dyn Lent],
    location: &'static Location<'static>,
    plan: impl FnOnce(&Loaded, &[Argument]) -> Result<Arc<Plan>, Refusal>,
) -> Result<(), Reason> {
    let device = Device::current();
    let Some(gpu) = device.gpu() else {
        inspect::imagine(describe, lent);
        return Err(Reason::Chosen("no GPU is in use"));
    };
    let loaded = Loaded::get(describe, gpu, location)?;
    let mut arguments = describe_all(lent, &loaded.by_value);
    let is_resident = |number: &usize| lent[*number].pending().is_some();
    let defers = !loaded.prints
        && loaded.writes.iter().all(|writes| !writes.is_empty() && writes.iter().all(is_resident));
    // A deferred panic promises nothing about what later loops have written.
    arguments.iter_mut().for_each(|argument| argument.can_restore |= defers);
    let plan = plan(&loaded, &arguments)?;

    let mut pending = Pending::default();
    lent.iter().filter_map(|argument| argument.pending()).for_each(|own| pending.add(&own));
    // The host must know how long a vector has become.
    let defers = defers && plan.stages.iter().all(|stage| stage.growths.is_empty());
    if !defers || plan.dispatches().any(|dispatch| dispatch.kernel.has_open_loops) {
        pending.raise();
    }
    // Whatever can fail for want of memory does so before the first dispatch changes anything.
    let bound = plan
        .stages
        .iter()
        .map(|stage| Bound::new(&loaded, stage, lent))
        .collect::<Result<_, _>>()?;
    Running { loaded, arguments, lent, pending, defers, written: Vec::new() }.run(&plan, bound)
}

/// The pipelines and buffers of one stage.
struct Bound {
    pipelines: Vec<Arc<Pipeline>>,
    buffers: BTreeMap<Binding, Arc<Buffer>>,
}

impl Bound {
    /// Tails come later, when their sizes are known.
    fn new(loaded: &Loaded, stage: &Stage, lent: &mut [&mut dyn Lent]) -> Result<Bound, GpuError> {
        let (gpu, kernels) =
            (&loaded.gpu, stage.dispatches.iter().map(|dispatch| &dispatch.kernel));
        let pipelines =
            kernels.clone().map(|kernel| loaded.pipeline(kernel)).collect::<Result<_, _>>()?;
        let mut buffers = BTreeMap::new();
        for (binding, _) in kernels.flat_map(|kernel| kernel.bindings()) {
            let buffer = match binding {
                _ if buffers.contains_key(&binding) => continue,
                Binding::Tail(_) => continue,
                Binding::Argument(number) => lent[number].bind(gpu)?,
                Binding::Log => DeviceArray::filled(gpu, 0u32, LOG_WORDS)?.buffer,
                Binding::Scratch(number) => {
                    let buffer = gpu.allocate(stage.scratch[&number].bytes)?;
                    if stage.scratch[&number].is_zeroed {
                        gpu.clear(&buffer)?;
                    }
                    Arc::new(buffer)
                }
            };
            buffers.insert(binding, buffer);
        }
        Ok(Bound { pipelines, buffers })
    }
}

struct Running<'a, 'b> {
    loaded: Arc<Loaded>,
    arguments: Vec<Argument>,
    lent: &'a mut [&'b mut dyn Lent],
    pending: Pending,
    /// Whether a panic can wait until a `GpuVec` is read.
    defers: bool,
    /// The arguments that dispatches have written.
    written: Vec<usize>,
}

impl Running<'_, '_> {
    fn run(mut self, plan: &Plan, bound: Vec<Bound>) -> Result<(), Reason> {
        for (stage, bound) in plan.stages.iter().zip(bound) {
            self.run_stage(stage, bound)?;
        }
        if self.written.is_empty() {
            self.pending.raise();
        }
        self.written.iter().for_each(|number| self.lent[*number].wrote(&self.pending));
        self.pending.defer();
        Ok(())
    }

    /// A loop that pushes is launched alone, and has changed nothing if its tails cannot be made.
    fn run_stage(
        &mut self,
        stage: &Stage,
        Bound { pipelines, mut buffers }: Bound,
    ) -> Result<(), Reason> {
        let mut tails = Vec::new();
        for (dispatch, pipeline) in stage.dispatches.iter().zip(&pipelines) {
            if dispatch.kernel.bindings().any(|(binding, _)| !buffers.contains_key(&binding)) {
                for growth in &stage.growths {
                    let count = self.count(stage, growth, &buffers);
                    let bytes = count.saturating_mul(growth.bytes);
                    self.loaded.check_size("what it pushes", bytes)?;
                    self.arguments[growth.argument].extent = 0..bytes;
                    buffers.insert(
                        Binding::Tail(growth.argument),
                        Arc::new(self.loaded.gpu.allocate(bytes)?),
                    );
                    tails.push((growth.argument, count as usize));
                }
            }
            self.dispatch(dispatch, pipeline, &buffers);
            inspect::record(stage, dispatch);
        }
        if !self.defers {
            self.finish_stage(buffers.get(&Binding::Log));
        }
        for (number, count) in tails {
            let tail = self.array(&buffers[&Binding::Tail(number)]);
            self.lent[number].append(tail, count);
        }
        Ok(())
    }

    fn array(&self, buffer: &Arc<Buffer>) -> DeviceArray {
        DeviceArray {
            gpu: self.loaded.gpu.clone(),
            buffer: buffer.clone(),
            pending: Pending::default(),
        }
    }

    fn count(
        &self,
        stage: &Stage,
        growth: &Growth,
        buffers: &BTreeMap<Binding, Arc<Buffer>>,
    ) -> u64 {
        match growth.count {
            Count::Known(count) => count,
            Count::Summed { scratch, first, step } => {
                let words = stage.scratch[&scratch].bytes as usize / 4;
                let words: Vec<u32> =
                    self.array(&buffers[&Binding::Scratch(scratch)]).to_vec(first..words);
                words.into_iter().step_by(step).map(u64::from).sum()
            }
        }
    }

    fn dispatch(
        &mut self,
        dispatch: &Dispatch,
        pipeline: &Arc<Pipeline>,
        buffers: &BTreeMap<Binding, Arc<Buffer>>,
    ) {
        let Loaded { gpu, location, .. } = &*self.loaded;
        let bound: Vec<&Buffer> =
            dispatch.kernel.bindings().map(|(binding, _)| &*buffers[&binding]).collect();
        let receipt =
            gpu.dispatch(pipeline, &bound, &dispatch.parameters(&self.arguments), dispatch.grid);
        let receipt = receipt.unwrap_or_else(|error| {
            panic!("the loop at {location} did not start on {}: {error}", gpu.name())
        });
        if let Some(receipt) = receipt {
            self.pending.add(&Pending::of(receipt, self.loaded.clone()));
        }
        for binding in dispatch.kernel.bindings() {
            if let (Binding::Argument(number), true) = binding {
                self.lent[number].wrote(&Pending::default());
                self.written.push(number);
            }
        }
    }

    /// Waits for a stage if it can fail, prints what it printed, and panics if it did fail.
    fn finish_stage(&mut self, log: Option<&Arc<Buffer>>) {
        let due = self.pending.settle();
        let failure = if let Some(Due { fault: Ok(Fault::Panic(failure)), .. }) = &due {
            Some(failure)
        } else {
            None
        };
        log.inspect(|log| self.loaded.print(&self.array(log).to_vec(0..LOG_WORDS), failure));
        failure.inspect(|failure| self.undo_loops_after(failure.part()));
        if let Some(due) = due {
            due.raise();
        }
    }

    /// The loops that were fused after one that failed would never have started.
    fn undo_loops_after(&mut self, failed: usize) {
        let (ran, later) = self.loaded.writes.split_at(failed + 1);
        for number in later
            .iter()
            .flatten()
            .filter(|number| !ran.iter().any(|writes| writes.contains(number)))
        {
            if self.arguments[*number].can_restore {
                self.lent[*number].restore();
            }
        }
    }
}

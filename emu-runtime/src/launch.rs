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
use emu_core::plan::{Argument, Binding, Dispatch, Plan, Refusal};
use std::collections::BTreeSet;
use std::panic::Location;
use std::sync::{Arc, Mutex};

/// Why loops run on the host.
enum Reason {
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
        true => on_device(witness::describe::<F>, arguments, location),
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

fn on_device(
    describe: Describe,
    lent: &mut [&mut dyn Lent],
    location: &'static Location<'static>,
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
    let plan = loaded.plan(&arguments)?;

    let mut pending = Pending::default();
    lent.iter().filter_map(|argument| argument.pending()).for_each(|own| pending.add(&own));
    if !defers || plan.dispatches.iter().any(|dispatch| dispatch.kernel.has_open_loops) {
        pending.raise();
    }
    // Whatever can fail for want of memory does so before the first dispatch changes anything.
    let bound = bind(&loaded, &plan, lent)?;
    Running { loaded, arguments, lent, pending, defers }.run(&plan, &bound);
    Ok(())
}

/// The pipeline and buffers of one dispatch.
type Bound = (Arc<Pipeline>, Vec<Arc<Buffer>>);

fn bind(loaded: &Loaded, plan: &Plan, lent: &mut [&mut dyn Lent]) -> Result<Vec<Bound>, GpuError> {
    let gpu = &loaded.gpu;
    let scratch = (plan.scratch_bytes > 0)
        .then(|| gpu.allocate(plan.scratch_bytes))
        .transpose()?
        .map(Arc::new);
    let bound = plan.dispatches.iter().map(|Dispatch { kernel, .. }| {
        let pipeline = loaded.pipeline(kernel)?;
        let buffers = kernel.bindings(lent.len()).map(|(binding, _)| match binding {
            Binding::Argument(number) => lent[number].bind(gpu),
            Binding::Log => Ok(DeviceArray::filled(gpu, 0u32, LOG_WORDS)?.buffer),
            Binding::Scratch => Ok(scratch.clone().expect("the plan has its size")),
        });
        Ok((pipeline, buffers.collect::<Result<_, _>>()?))
    });
    bound.collect()
}

struct Running<'a, 'b> {
    loaded: Arc<Loaded>,
    arguments: Vec<Argument>,
    lent: &'a mut [&'b mut dyn Lent],
    pending: Pending,
    /// Whether a panic can wait until a `GpuVec` is read.
    defers: bool,
}

impl Running<'_, '_> {
    fn run(mut self, plan: &Plan, bound: &[Bound]) {
        let (mut written, mut logs) = (Vec::new(), Vec::new());
        for (dispatch, (pipeline, buffers)) in plan.dispatches.iter().zip(bound) {
            let Loaded { gpu, location, .. } = &*self.loaded;
            let bound: Vec<&Buffer> = buffers.iter().map(|buffer| &**buffer).collect();
            let receipt = gpu.dispatch(
                pipeline,
                &bound,
                &dispatch.parameters(&self.arguments),
                dispatch.grid,
            );
            let receipt = receipt.unwrap_or_else(|error| {
                panic!("the loop at {location} did not start on {}: {error}", gpu.name())
            });
            inspect::record(dispatch);
            if let Some(receipt) = receipt {
                self.pending.add(&Pending::of(receipt, self.loaded.clone()));
            }
            for (binding, buffer) in dispatch.kernel.bindings(self.lent.len()).zip(buffers) {
                match binding {
                    (Binding::Argument(number), true) => {
                        self.lent[number].wrote(&Pending::default());
                        written.push(number);
                    }
                    (Binding::Log, _) => logs.push(buffer.clone()),
                    _ => {}
                }
            }
            if !self.defers && dispatch.ends_stage {
                self.finish_stage(&mut logs);
            }
        }
        if written.is_empty() {
            self.pending.raise();
        }
        written.into_iter().for_each(|number| self.lent[number].wrote(&self.pending));
        self.pending.defer();
    }

    /// Waits for a stage if it can fail, prints what it printed, and panics if it did fail.
    fn finish_stage(&mut self, logs: &mut Vec<Arc<Buffer>>) {
        let due = self.pending.settle();
        let failure = if let Some(Due { fault: Ok(Fault::Panic(failure)), .. }) = &due {
            Some(failure)
        } else {
            None
        };
        for buffer in logs.drain(..) {
            let log =
                DeviceArray { gpu: self.loaded.gpu.clone(), buffer, pending: Pending::default() };
            self.loaded.print(&log.to_vec(0..LOG_WORDS), failure);
        }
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

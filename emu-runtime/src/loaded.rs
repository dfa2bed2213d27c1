//! What is kept of a run of loops between launches: its program, plans and pipelines.

use crate::device::Context;
use crate::future::offload;
use crate::gpu::{Gpu, GpuError, MAX_ELEMENT_BYTES, Pipeline, Source};
use crate::inspect;
use crate::lock::lock;
use crate::pieces::Divided;
use crate::platform::Instant;
use crate::prepared::Prepared;
use crate::profile::{self, Account};
use crate::recent::Recent;
use emu_core::fault::{Failure, Fault, LOG_LINES};
use emu_core::link::{Describe, RowForm, Unit};
use emu_core::plan::{Argument, Binding, Decisive, Kernel, Plan, Program, Refusal, Repetition};
use foldhash::HashMap;
use smallvec::SmallVec;
use std::panic::Location;
use std::sync::{Arc, Mutex, OnceLock};

/// How many recent plans a program keeps. Making another costs an analysis, seldom a shader.
const RECENT_PLANS: usize = 64;

/// Where a run of loops stands in the user's program.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    /// A generic function has one address for each instance, which a `static` in it would not.
    pub describe: Describe,
    pub location: &'static Location<'static>,
}

impl Site {
    /// `F` is the closure that gives the loops' unit.
    #[inline]
    #[track_caller]
    pub fn of<F: Fn() -> Option<Unit> + Copy>() -> Site {
        Site { describe: crate::witness::describe::<F>, location: Location::caller() }
    }
}

/// The programs of one device, by what describes them and the forms of their rows.
#[derive(Default)]
pub(crate) struct Programs(Mutex<HashMap<(usize, Vec<RowForm>), Linked>>);

type Linked = Result<Arc<Loaded>, Refusal>;
type Compiled = Result<Arc<Pipeline>, GpuError>;
type Planned = Result<Arc<Prepared>, Refusal>;
/// Equal for launches that can share a plan.
pub(crate) type Key = SmallVec<[u64; 32]>;

/// One run of loops, for one choice of generic arguments and one device.
pub(crate) struct Loaded {
    pub location: &'static Location<'static>,
    pub account: Option<Account>,
    pub by_value: Vec<bool>,
    /// For each loop, the arguments that it may write.
    pub writes: Vec<Vec<usize>>,
    pub prints: bool,
    pub has_atomics: bool,
    decisive: Decisive,
    pub program: Mutex<Program>,
    recent: Recent<Key, Planned, RECENT_PLANS>,
    /// By kernel. Threads that want the same one wait for the first to compile it.
    pipelines: Mutex<HashMap<usize, Arc<OnceLock<Compiled>>>>,
    pub divided: Divided,
    /// By the arguments that they take in buffers, and this one by value.
    variants: Mutex<HashMap<Vec<usize>, Option<Arc<Loaded>>>>,
}

impl From<GpuError> for Refusal {
    fn from(error: GpuError) -> Refusal {
        match error {
            GpuError::OutOfMemory { .. } | GpuError::TooLarge { .. } => {
                Refusal::TooLarge(error.to_string())
            }
            _ => Refusal::Lacking(error.to_string()),
        }
    }
}

/// Refuses elements that cannot be moved. A download would find that out only after the loops have run.
fn check_elements(plan: &Plan, arguments: &[Argument]) -> Result<(), Refusal> {
    let bound = plan.stages.iter().flat_map(|stage| stage.bindings()).filter_map(|(binding, _)| {
        let Binding::Argument(number) = binding else { return None };
        let Argument { len, extent, .. } = &arguments[number];
        (extent.end - extent.start).checked_div(*len as u64)
    });
    let pushed = plan.stages.iter().flat_map(|stage| &stage.growths).map(|growth| growth.bytes);
    match bound.chain(pushed).find(|bytes| *bytes > MAX_ELEMENT_BYTES as u64) {
        Some(bytes) => Err(Refusal::Lacking(format!(
            "it uses elements of {bytes} bytes, and Emu moves those of at most {MAX_ELEMENT_BYTES}"
        ))),
        None => Ok(()),
    }
}

impl Loaded {
    /// Links the loops the first time that they are asked for.
    pub async fn get(context: &Arc<Context>, site: Site, forms: Vec<RowForm>) -> Linked {
        let key = (site.describe as usize, forms);
        if let Some(known) = lock(&context.programs.0).get(&key) {
            return known.clone();
        }
        let context = context.clone();
        let link = move || {
            if let Some(known) = lock(&context.programs.0).get(&key) {
                return known.clone();
            }
            let unit = (site.describe)().expect("loops always have a unit");
            let program = Program::for_rows(unit, context.gpu.target().clone(), &key.1);
            let loaded = program.map(|program| Loaded::new(program, site.location));
            let loaded = loaded.map_err(|reason| Refusal::Lacking(reason.0));
            lock(&context.programs.0).entry(key).or_insert(loaded).clone()
        };
        offload(link).await
    }

    pub fn new(program: Program, location: &'static Location<'static>) -> Arc<Loaded> {
        Arc::new(Loaded {
            location,
            account: profile::get().map(|profile| profile.account(location)),
            by_value: program.by_value().to_vec(),
            writes: (0..program.loops()).map(|number| program.writes(number)).collect(),
            prints: program.prints(),
            has_atomics: program.has_atomics(),
            decisive: program.decisive(),
            program: Mutex::new(program),
            recent: Recent::default(),
            pipelines: Mutex::default(),
            divided: Divided::default(),
            variants: Mutex::default(),
        })
    }

    /// See [`Program::taking_in_buffers`].
    pub async fn taking_in_buffers(self: &Arc<Self>, arguments: Vec<usize>) -> Option<Arc<Loaded>> {
        if let Some(known) = lock(&self.variants).get(&arguments) {
            return known.clone();
        }
        let loaded = self.clone();
        offload(move || {
            let program = lock(&loaded.program).taking_in_buffers(&arguments);
            let variant = program.map(|program| Loaded::new(program, loaded.location));
            lock(&loaded.variants).entry(arguments).or_insert(variant).clone()
        })
        .await
    }

    /// The plan for a launch or for several of a `repetition`, with its shaders compiled.
    pub async fn plan(
        self: &Arc<Self>,
        gpu: &Arc<Gpu>,
        arguments: &[Argument],
        repetition: Option<&Repetition>,
    ) -> Planned {
        if let Some(known) = self.recent.get(&self.key(arguments, repetition)) {
            return known;
        }
        // An override belongs to this thread.
        if inspect::schedule_override().is_some() {
            return self.plan_afresh(gpu, arguments, repetition);
        }
        let (loaded, gpu, arguments, repetition) =
            (self.clone(), gpu.clone(), arguments.to_vec(), repetition.cloned());
        offload(move || loaded.plan_afresh(&gpu, &arguments, repetition.as_ref())).await
    }

    pub fn key(&self, arguments: &[Argument], repetition: Option<&Repetition>) -> Key {
        let mut key = Key::new();
        self.decisive.key(arguments).for_each(|word| key.push(word));
        key.push(inspect::schedule_override().map_or(u64::MAX, |(_, number)| number));
        if let Some(Repetition { successors, steps }) = repetition {
            key.extend(successors.iter().map(|next| *next as u64).chain([*steps]));
        }
        key
    }

    fn plan_afresh(
        &self,
        gpu: &Gpu,
        arguments: &[Argument],
        repetition: Option<&Repetition>,
    ) -> Planned {
        let (key, change) = (self.key(arguments, repetition), inspect::schedule_override());
        let (mut program, change) =
            (lock(&self.program), change.as_ref().map(|(change, _)| &**change));
        if let Some(known) = self.recent.get(&key) {
            return known;
        }
        let start = Instant::now();
        let plan = match repetition {
            None => program.plan(arguments, change).map(|plan| (plan, 1)),
            Some(repetition) => program
                .plan_steps(arguments, repetition, change)
                .ok_or_else(|| Refusal::InOrder("its steps run one by one".to_owned())),
        };
        inspect::dump_planning(self.location, start.elapsed());
        drop(program);
        let prepared = plan.and_then(|(plan, launches)| {
            Ok(Arc::new(Prepared { launches, ..self.prepare(gpu, plan, arguments)? }))
        });
        self.recent.add(key, prepared.clone());
        prepared
    }

    /// Compiles the shaders of one of its program's plans.
    pub fn prepare(
        &self,
        gpu: &Gpu,
        plan: Plan,
        arguments: &[Argument],
    ) -> Result<Prepared, Refusal> {
        check_elements(&plan, arguments)?;
        let pipelines = plan.stages.iter().map(|stage| {
            stage.dispatches.iter().map(|dispatch| self.pipeline(gpu, &dispatch.kernel)).collect()
        });
        let pipelines = pipelines.collect::<Result<_, GpuError>>()?;
        Ok(Prepared::new(plan, pipelines, arguments))
    }

    fn pipeline(&self, gpu: &Gpu, kernel: &Kernel) -> Compiled {
        let cell = lock(&self.pipelines).entry(kernel.id).or_default().clone();
        let compile = || {
            inspect::dump(self.location, kernel);
            kernel.warnings().for_each(|why| log::warn!("in the loop at {}, {why}", self.location));
            let writable: Vec<bool> = kernel.bindings().map(|(_, written)| written).collect();
            let (label, started) = (self.location.to_string(), Instant::now());
            let source = Source {
                wgsl: kernel.wgsl(),
                writable: &writable,
                has_fault_record: kernel.can_fail(),
                may_not_end: kernel.has_open_loops,
                is_strict: kernel.is_strict(),
            };
            let mut pipeline = gpu.compile_source(&label, source)?;
            pipeline.account = self.account.inspect(|account| account.compiled(started));
            Ok(Arc::new(pipeline))
        };
        cell.get_or_init(compile).clone()
    }

    pub fn print(&self, log: &[u32], failure: Option<&Failure>) {
        let missing = lock(&self.program).print(log, failure);
        if missing > 0 {
            eprintln!(
                "[{}: {missing} more lines were dropped; a loop prints at most {LOG_LINES}]",
                self.location
            );
        }
    }

    pub fn fault(&self, record: &[u32]) -> Fault {
        lock(&self.program).fault(record)
    }
}

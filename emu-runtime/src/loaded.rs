//! What is kept of a run of loops between launches: its program, plans and pipelines.

use crate::gpu::{Gpu, GpuError, Pipeline};
use crate::inspect;
use crate::lock::lock;
use emu_core::fault::{Failure, Fault, LOG_LINES};
use emu_core::link::Describe;
use emu_core::plan::{Argument, Decisive, Kernel, Plan, Program, Refusal, Repetition};
use std::collections::{HashMap, VecDeque};
use std::panic::Location;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError, RwLock};

/// How many recent plans a program keeps. Making another costs an analysis, seldom a shader.
const RECENT_PLANS: usize = 16;

/// One run of loops, for one choice of generic arguments and one device.
pub(crate) struct Loaded {
    pub location: &'static Location<'static>,
    pub gpu: Arc<Gpu>,
    pub by_value: Vec<bool>,
    /// For each loop, the arguments that it may write.
    pub writes: Vec<Vec<usize>>,
    pub prints: bool,
    decisive: Decisive,
    planner: Mutex<Planner>,
    /// By kernel. Threads that want the same one wait for the first to compile it.
    pipelines: Mutex<HashMap<usize, Arc<OnceLock<Compiled>>>>,
}

type Compiled = Result<Arc<Pipeline>, GpuError>;
type Planned = Result<Arc<Plan>, Refusal>;
type Stepped = Option<(Arc<Plan>, u64)>;

struct Planner {
    program: Program,
    recent: VecDeque<(Vec<u64>, Planned)>,
    /// The latest plan for several steps at once, and what it was for.
    stepped: Option<((Vec<u64>, Repetition), Stepped)>,
}

impl Loaded {
    /// Links the loops the first time that they are asked for.
    pub fn get(
        describe: Describe,
        gpu: &Arc<Gpu>,
        location: &'static Location<'static>,
    ) -> Result<Arc<Loaded>, Refusal> {
        // A generic function has one address for each instance, which a `static` in it would not.
        type Programs = HashMap<(usize, u64), Result<Arc<Loaded>, Refusal>>;
        static ALL: LazyLock<RwLock<Programs>> = LazyLock::new(RwLock::default);
        let key = (describe as usize, gpu.id());
        if let Some(known) = ALL.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return known.clone();
        }
        let program =
            Program::new(describe().expect("loops always have a unit"), gpu.target().clone());
        let loaded = program.map(|program| Arc::new(Loaded::new(program, gpu.clone(), location)));
        let loaded = loaded.map_err(|reason| Refusal::Lacking(reason.0));
        ALL.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert(loaded).clone()
    }

    fn new(program: Program, gpu: Arc<Gpu>, location: &'static Location<'static>) -> Loaded {
        Loaded {
            location,
            gpu,
            by_value: program.by_value().to_vec(),
            writes: (0..program.loops()).map(|number| program.writes(number)).collect(),
            prints: program.prints(),
            decisive: program.decisive(),
            planner: Mutex::new(Planner { program, recent: VecDeque::new(), stepped: None }),
            pipelines: Mutex::default(),
        }
    }

    pub fn plan(&self, arguments: &[Argument]) -> Planned {
        let Planner { program, recent, .. } = &mut *lock(&self.planner);
        let (change, number) = inspect::schedule_override().unzip();
        let mut key = self.decisive.key(arguments);
        key.extend(number);
        if let Some((_, plan)) = recent.iter().find(|(known, _)| *known == key) {
            return plan.clone();
        }
        let plan = program.plan(arguments, change.as_deref()).map(Arc::new);
        recent.truncate(RECENT_PLANS - 1);
        recent.push_front((key, plan.clone()));
        plan
    }

    /// A plan for several steps of a host loop, and their number.
    pub fn plan_steps(
        &self,
        arguments: &[Argument],
        repetition: &Repetition,
    ) -> Result<(Arc<Plan>, u64), Refusal> {
        let Planner { program, stepped, .. } = &mut *lock(&self.planner);
        let (change, number) = inspect::schedule_override().unzip();
        let mut key = (self.decisive.key(arguments), repetition.clone());
        key.0.extend(number);
        stepped.take_if(|(known, _)| *known != key);
        let (_, plan) = stepped.get_or_insert_with(|| {
            let plan = program.plan_steps(arguments, repetition, change.as_deref());
            (key, plan.map(|(plan, steps)| (Arc::new(plan), steps)))
        });
        plan.clone().ok_or_else(|| Refusal::InOrder("its steps run one by one".to_owned()))
    }

    pub fn pipeline(&self, kernel: &Kernel) -> Compiled {
        let cell = lock(&self.pipelines).entry(kernel.id).or_default().clone();
        let compile = || {
            inspect::dump(self.location, kernel);
            let writable: Vec<bool> = kernel.bindings().map(|(_, written)| written).collect();
            self.gpu
                .compile(&self.location.to_string(), kernel.wgsl(), &writable, kernel.can_fail())
                .map(Arc::new)
        };
        cell.get_or_init(compile).clone()
    }

    pub fn print(&self, log: &[u32], failure: Option<&Failure>) {
        let missing = lock(&self.planner).program.print(log, failure);
        if missing > 0 {
            eprintln!(
                "[{}: {missing} more lines were dropped; a loop prints at most {LOG_LINES}]",
                self.location
            );
        }
    }

    pub fn check_size(&self, what: &str, bytes: u64) -> Result<(), Refusal> {
        lock(&self.planner).program.check_size(what, bytes)
    }

    pub fn fault(&self, record: &[u32]) -> Fault {
        lock(&self.planner).program.fault(record)
    }
}

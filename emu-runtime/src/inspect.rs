//! Ways to see and steer what the compiler does: `EMU_DUMP`, and hooks for Emu's own tests.

use crate::lent::Lent;
use crate::wait::block;
use crate::{Device, scoped};
use emu_core::link::Describe;
use emu_core::plan::{Dispatch, Kernel, Program, Stage};
use emu_core::schedule::Schedule;
use emu_core::target::Target;
use std::cell::RefCell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::panic::Location;
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// A change to schedules, and a number that tells its plans from others'.
type Override = (Rc<dyn Fn(&mut Schedule)>, u64);

thread_local! {
    static OVERRIDE: RefCell<Option<Override>> = const { RefCell::new(None) };
    static IMAGINED: RefCell<Option<Target>> = const { RefCell::new(None) };
    static SHARED: RefCell<Option<usize>> = const { RefCell::new(None) };
    static RECORDED: RefCell<Option<Vec<Dispatched>>> = const { RefCell::new(None) };
}

/// One dispatch that [`dispatches`] saw.
#[derive(Clone, Debug)]
pub struct Dispatched {
    /// Its shader.
    pub wgsl: String,
    /// Its schedule, and the reasons for that.
    pub explanation: String,
    /// Its size in workgroups.
    pub grid: [u32; 3],
    /// The bytes of scratch memory that its stage has.
    pub scratch: u64,
}

/// Runs `work`, and gives the dispatches that its loops made on this thread.
pub fn dispatches<T>(work: impl FnOnce() -> T) -> (T, Vec<Dispatched>) {
    scoped::with(&RECORDED, Some(Vec::new()), || (work(), RECORDED.take().unwrap_or_default()))
}

/// Runs `work`, with `change` applied to each schedule that is chosen on this thread.
pub fn with_schedule<T>(change: impl Fn(&mut Schedule) + 'static, work: impl FnOnce() -> T) -> T {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    scoped::with(&OVERRIDE, Some((Rc::new(change), COUNT.fetch_add(1, Ordering::Relaxed))), work)
}

/// Runs `work` on the host, and gives the dispatches that its loops would make on `target`.
pub fn kernels_for(target: Target, work: impl FnOnce()) -> Vec<Dispatched> {
    dispatches(|| scoped::with(&IMAGINED, Some(target), || Device::cpu().install(work))).1
}

/// Runs `work` on the host, outside any `measure`, and shares each loop between threads if that is
/// possible at all. Gives how many it shared.
pub fn sharing_eagerly<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let counted = || scoped::with(&SHARED, Some(0), || (work(), SHARED.take().unwrap_or_default()));
    crate::stats::Scope::default().enter(|| Device::cpu().install(counted))
}

#[inline]
pub(crate) fn shares_eagerly() -> bool {
    SHARED.with_borrow(Option::is_some)
}

#[inline]
pub(crate) fn imagines() -> bool {
    IMAGINED.try_with(|target| target.borrow().is_some()).unwrap_or_default()
}

pub(crate) fn note_shared() {
    _ = SHARED.try_with(|count| count.borrow_mut().iter_mut().for_each(|count| *count += 1));
}

/// The features and limits of the current device, unless that is the host.
pub fn target() -> Option<Target> {
    Some(block(block(Device::current()).context()).ok()??.gpu.target().clone())
}

/// Plans loops that are about to run on the host, if [`kernels_for`] asks for that.
pub(crate) fn imagine(describe: Describe, lent: &mut [Lent<'_>]) {
    let Ok(Some(target)) = IMAGINED.try_with(|target| target.borrow().clone()) else { return };
    let mut program =
        Program::new(describe().expect("loops have a unit"), target).expect("the loops link");
    let arguments = lent.iter().zip(program.by_value()).map(|(lent, own)| lent.describe(*own));
    let arguments: Vec<_> = arguments.collect();
    for stage in &program.plan(&arguments, None).expect("the loops have a plan").stages {
        stage.dispatches.iter().for_each(|dispatch| record(stage, dispatch));
    }
}

pub(crate) fn schedule_override() -> Option<Override> {
    OVERRIDE.try_with(|change| change.borrow().clone()).ok()?
}

pub(crate) fn record(stage: &Stage, dispatch: &Dispatch) {
    _ = RECORDED.try_with(|recorded| {
        if let Some(recorded) = &mut *recorded.borrow_mut() {
            let (wgsl, explanation) =
                (dispatch.kernel.wgsl().to_owned(), dispatch.kernel.explanation.clone());
            let scratch = stage.scratch.values().map(|buffer| buffer.bytes).sum();
            recorded.push(Dispatched { wgsl, explanation, grid: dispatch.grid, scratch });
        }
    });
}

static DUMPS: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("EMU_DUMP").is_some_and(|v| !v.is_empty() && v != "0"));

/// Prints how long a new plan took, if `EMU_DUMP` is set.
pub(crate) fn dump_planning(location: &Location<'_>, time: std::time::Duration) {
    if *DUMPS {
        eprintln!("// the loop at {location} was planned in {:.2} ms", 1e3 * time.as_secs_f64());
    }
}

/// Prints a new kernel if `EMU_DUMP` is set.
pub(crate) fn dump(location: &Location<'_>, kernel: &Kernel) {
    if *DUMPS {
        let about = format!("the loop at {location}\n{}", kernel.explanation);
        let comments: String = about.lines().map(|line| format!("// {line}\n")).collect();
        eprintln!("{comments}{}", kernel.wgsl());
    }
}

/// Keeps a shader in the directory that `EMU_SAVE_SHADERS` names, if that is set.
pub(crate) fn save_shader(wgsl: &str) {
    let Some(directory) = std::env::var_os("EMU_SAVE_SHADERS") else { return };
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(wgsl);
    let path = Path::new(&directory).join(format!("{hash:016x}.wgsl"));
    if let Err(error) = std::fs::write(&path, wgsl) {
        log::warn!("{} was not written: {error}", path.display());
    }
}

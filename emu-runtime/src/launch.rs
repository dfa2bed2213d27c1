//! Runs a group of loops on the device, or says that the host must.

use crate::device::{Context, Device};
use crate::fault::Pending;
use crate::inspect;
use crate::lent::Lent;
use crate::loaded::{Loaded, Site};
use crate::lock::lock;
use crate::parts::Opened;
use crate::prepared::Need;
use crate::profile;
use crate::run::Run;
use crate::shortcut;
use crate::stats::{Stats, count};
use crate::threads::{Fate, Outcome};
use crate::wait::{block, can_wait, is_blocking};
use emu_core::link::Unit;
use emu_core::plan::{Argument, Refusal, Repetition};
use smallvec::SmallVec;
use std::collections::BTreeSet;
use std::panic::Location;
use std::sync::{Arc, Mutex};

const NO_GPU: &str = "no GPU is in use";
const UNWANTED: &str = "its `when` condition is false";

/// Why loops run on the host.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Reason {
    /// The program asked for that.
    #[error("{0}")]
    Chosen(&'static str),
    #[error(
        "its function blocks, and a browser cannot wait for the GPU; make it `async`, or use `gpu_async!`"
    )]
    Blocking,
    #[error("{refusal}")]
    Refused { refusal: Refusal, is_demanded: bool },
}

/// Starts `loops` adjacent loops on the device. If that does not happen, the host has every
/// argument, and the caller must run the loops.
#[inline]
#[track_caller]
pub fn launch<F: Fn() -> Option<Unit> + Copy>(
    _: F,
    lent: &mut [Lent<'_>],
    loops: u64,
    is_wanted: bool,
) -> Outcome {
    let site = Site::of::<F>();
    shortcut::take(site, lent, loops, is_wanted)
        .unwrap_or_else(|| start_blocking(site, lent, loops, is_wanted))
}

/// Not generic, so that the user's crate does not compile all of this again.
#[inline(never)]
fn start_blocking(site: Site, lent: &mut [Lent<'_>], loops: u64, is_wanted: bool) -> Outcome {
    straight_to_host(site, lent, loops, is_wanted)
        .unwrap_or_else(|| block(start(site, lent, loops, is_wanted)))
}

/// What [`start`] would give, if the host is chosen and has nothing to wait for.
pub(crate) fn straight_to_host(
    site: Site,
    lent: &[Lent<'_>],
    loops: u64,
    is_wanted: bool,
) -> Option<Outcome> {
    let outcome = shortcut::find(site, lent, is_wanted)?;
    note_host_run(&Reason::Chosen(if is_wanted { NO_GPU } else { UNWANTED }), site, loops);
    Some(outcome)
}

pub(crate) async fn start(
    site: Site,
    lent: &mut [Lent<'_>],
    loops: u64,
    is_wanted: bool,
) -> Outcome {
    if Opened::is_needed(lent) {
        return Box::pin(start(site, &mut Opened::of(lent).arguments(), loops, is_wanted)).await;
    }
    profile::note_call(site.location, loops);
    let outcome = match is_wanted {
        true => on_device(site, lent, None).await,
        false => Err(Reason::Chosen(UNWANTED)),
    };
    let Err(reason) = outcome else { return Outcome::STARTED };
    note_host_run(&reason, site, loops);
    let mut pending = Pending::default();
    for lent in lent.iter_mut() {
        lent.move_to_host().await;
        lent.add_pending_to(&mut pending);
        // Otherwise the loop would block on its first use of the vector.
        if lent.is_resident() && !is_blocking().await {
            lent.variable.fetch().await;
        }
    }
    pending.raise().await;
    let fate = match reason {
        Reason::Refused { refusal: Refusal::InOrder(_), .. } => Fate::InOrder(site.describe),
        _ if !is_wanted => Fate::InOrder(site.describe),
        _ => {
            let lengths = lent.iter().map(|lent| lent.view().len());
            Fate::Shared(site.describe, lengths.fold(0, usize::wrapping_add))
        }
    };
    let account = profile::get().map(|profile| profile.account(site.location));
    Outcome(fate, account.map(|account| Box::new(account.start_on_host(reason.to_string()))))
}

fn note_host_run(reason: &Reason, site: Site, loops: u64) {
    if !matches!(reason, Reason::Chosen(_)) || log::max_level() >= log::Level::Info {
        explain(reason, site.location);
    }
    count(Stats { host_runs: loops, ..Stats::default() });
}

fn explain(reason: &Reason, location: &'static Location<'static>) {
    let level = match reason {
        Reason::Refused {
            refusal: Refusal::Lacking(why) | Refusal::TooLarge(why),
            is_demanded: true,
        } => {
            panic!("the loop at {location} cannot run on the device that EMU_DEVICE names: {why}")
        }
        Reason::Refused { .. } | Reason::Blocking => log::Level::Warn,
        Reason::Chosen(_) => log::Level::Info,
    };
    static LOGGED: Mutex<BTreeSet<&Location<'_>>> = Mutex::new(BTreeSet::new());
    if log::log_enabled!(level) && lock(&LOGGED).insert(location) {
        log::log!(level, "the loop at {location} runs on the host: {reason}");
    }
}

/// Starts one launch, or several of a `repetition`, and gives their number.
pub(crate) async fn on_device(
    site: Site,
    lent: &mut [Lent<'_>],
    repetition: Option<&Repetition>,
) -> Result<u64, Reason> {
    if let Some(repetition) = repetition.filter(|_| Opened::is_needed(lent)) {
        let mut opened = Opened::of(lent);
        let successors = opened.successors(&repetition.successors);
        let repetition = Repetition { successors, ..*repetition };
        return Box::pin(on_device(site, &mut opened.arguments(), Some(&repetition))).await;
    }
    if !can_wait().await && !Device::is_host_current() {
        return Err(Reason::Blocking);
    }
    let device = Device::current().await;
    let refused = |refusal| Reason::Refused { refusal, is_demanded: device.is_demanded() };
    let Some(context) = device.context().await.map_err(|error| refused(error.into()))? else {
        inspect::imagine(site.describe, lent);
        return Err(Reason::Chosen(NO_GPU));
    };
    let forms = lent.iter().filter_map(|lent| lent.variable.row_form()).collect();
    let loaded = Loaded::get(&context, site, forms).await.map_err(refused)?;
    let is_total = |number: &usize| loaded.by_value[*number] && lent[*number].mirror.is_newer();
    let totals: Vec<usize> = (0..lent.len()).filter(is_total).collect();
    if !totals.is_empty() {
        // That is refused if a total decides the loop's bounds, say, and then the host must read it.
        if let Some(variant) = loaded.taking_in_buffers(totals.clone()).await
            && let Ok(launches) = Box::pin(plan_and_run(&context, &variant, lent, repetition)).await
        {
            return Ok(launches);
        }
        for number in totals {
            lent[number].move_to_host().await;
        }
    }
    plan_and_run(&context, &loaded, lent, repetition).await.map_err(refused)
}

async fn plan_and_run(
    context: &Context,
    loaded: &Arc<Loaded>,
    lent: &mut [Lent<'_>],
    repetition: Option<&Repetition>,
) -> Result<u64, Refusal> {
    // A future cannot defer, since dropping a `GpuVec` would then block its thread.
    let defers = is_blocking().await
        && !loaded.prints
        && loaded.writes.iter().all(|writes| {
            !writes.is_empty() && writes.iter().all(|number| lent[*number].is_resident())
        });
    let mut arguments = SmallVec::<[Argument; 6]>::new();
    for (lent, by_value) in lent.iter().zip(&loaded.by_value) {
        let argument = lent.describe(*by_value);
        // A deferred panic promises nothing about what later loops have written. The launch may yet
        // wait, and must not then throw away an input that only the device has.
        let can_restore = argument.can_restore || (defers && lent.is_resident());
        arguments.push(Argument { can_restore, ..argument });
    }
    let repetition = repetition.map(|own| own.sparing_equal_values(&arguments, &loaded.by_value));
    let repetition = repetition.as_ref();
    let planned = loaded.plan(&context.gpu, &arguments, repetition).await;
    let mut run = Run { context, loaded, lent, arguments: &mut arguments, defers };
    let outcome = match &planned {
        // A loop that cannot be divided takes its chance with the watchdog.
        Ok(prepared)
            if prepared.plan.wants_pieces() && Box::pin(run.start_in_pieces()).await.is_ok() =>
        {
            Ok(1)
        }
        Ok(prepared) => run.start(prepared).await.map(|()| prepared.launches),
        Err(refusal) => Err(refusal.clone()),
    };
    match outcome {
        Err(Refusal::TooLarge(_)) if repetition.is_none() => {
            Box::pin(run.start_in_pieces()).await.map(|()| 1)
        }
        outcome => outcome,
    }
}

/// Starts a variable's upload. If that fails, the launch tries again and reports it.
pub(crate) fn load(lent: Lent<'_>) {
    block(preload(lent));
}

pub(crate) async fn preload(mut lent: Lent<'_>) {
    if !can_wait().await {
        return;
    }
    if lent.variable.has_parts() {
        for part in Opened::of(&mut [lent]).arguments().into_iter().skip(1) {
            if !part.variable.is_small_value() {
                Box::pin(preload(part)).await;
            }
        }
        return;
    }
    let Ok(Some(context)) = Device::current().await.context().await else { return };
    let need = Need { touched: 0..lent.view().len(), ..Need::default() };
    if lent.reserve(&context.gpu, &need.touched, false).await.is_ok() {
        _ = lent.update(&need).await;
    }
}

/// Gives the host what loops have written to a variable.
pub(crate) fn write_back(mut lent: Lent<'_>) {
    block(lent.move_to_host());
}

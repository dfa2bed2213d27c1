//! Decides whether a program does what its twin does.

use crate::rng::Rng;
use crate::{Program, Trial, schedule};
use emu::__private::{dispatches, with_schedule};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

/// The sets of inputs for each program.
const TRIALS: usize = 2;

static PANIC: Mutex<Option<Panic>> = Mutex::new(None);
static WARNING: Mutex<String> = Mutex::new(String::new());

struct Panic {
    message: String,
    file: String,
    line: u32,
}

/// Starts recording panics, and the reasons for which loops move to the host.
pub fn listen() {
    panic::set_hook(Box::new(|info| {
        let (file, line) = info.location().map_or(("", 0), |at| (at.file(), at.line()));
        let message = info.payload_as_str().unwrap_or_default().to_owned();
        PANIC.lock().unwrap().get_or_insert(Panic { message, file: file.to_owned(), line });
    }));
    log::set_logger(&Warnings).expect("it is the only logger");
    log::set_max_level(log::LevelFilter::Warn);
}

/// A line that starts with `ok`, or else with the kind of difference and a colon.
pub fn verdict(program: &Program) -> String {
    let (mut seeds, mut verdict) = (Rng(program.seed), "ok");
    let is_forced = seeds.one_in(3);
    for _ in 0..TRIALS {
        let (inputs, schedules) = (seeds.next(), Rng(seeds.next()));
        let force = move |chosen: &mut _| {
            if is_forced {
                schedule::randomise(chosen, schedules.clone());
            }
        };
        match dispatches(|| with_schedule(force, || compare(program, inputs))) {
            (Ok("ok"), _) => {}
            (Ok(remark), _) => verdict = remark,
            (Err(difference), seen) => {
                let schedules = seen.iter().filter_map(|seen| seen.explanation.lines().next());
                return schedules.fold(difference, |all, schedule| format!("{all}\n{schedule}"));
            }
        }
    }
    verdict.to_owned()
}

fn compare(program: &Program, inputs: u64) -> Result<&'static str, String> {
    let (want, underflowed) = watching_underflow(|| outcome(program.plain, inputs));
    let (got, stats) = emu::measure(|| outcome(program.annotated, inputs));
    if stats.host_runs > 0 {
        let warning = WARNING.lock().unwrap();
        return Err(format!("ran on the host: {}", warning.split_once(": ").unwrap_or_default().1));
    }
    let text = |panic: &Panic| format!("{} at {}:{}", panic.message, panic.file, panic.line);
    // Where std does not track its caller, Emu still names the user's line.
    let is_in_std = |panic: &Panic| panic.file.contains("library");
    let verdict = match (got, want) {
        (Err(got), _) if !got.file.contains("program_") => {
            let first_line = got.message.lines().next().unwrap_or_default();
            return Err(format!("internal panic: {first_line} at {}:{}", got.file, got.line));
        }
        (Ok(got), Ok(want)) => {
            let mut pairs = got.seen.iter().zip(&want.seen);
            let difference = pairs.find_map(|((name, a), (_, b))| Some((name, a.difference(b)?)));
            difference.map_or(Ok("ok"), |(name, how)| Err(format!("wrong value: {name}{how}")))
        }
        (Err(got), Err(want))
            if gist(&got) == gist(&want) && (got.line == want.line || is_in_std(&want)) =>
        {
            Ok("ok panicked")
        }
        (Err(got), Err(want)) => Err(format!("wrong panic: {}\nnot: {}", text(&got), text(&want))),
        (Err(got), Ok(_)) => Err(format!("needless panic: {}", text(&got))),
        (Ok(_), Err(want)) => Err(format!("missing panic: {}", text(&want))),
    };
    verdict.map_err(
        |difference| if underflowed { format!("ok underflowed: {difference}") } else { difference },
    )
}

/// The message, without the layout of a condition that rustc prints in its own way.
fn gist(panic: &Panic) -> String {
    match panic.message.starts_with("assertion failed") {
        true => panic.message.replace([' ', '\n', ',', '{', '}'], ""),
        false => panic.message.clone(),
    }
}

fn outcome(function: fn(&mut Trial), inputs: u64) -> Result<Trial, Panic> {
    let mut trial = Trial { rng: Rng(inputs), seen: Vec::new() };
    let finished = panic::catch_unwind(AssertUnwindSafe(|| function(&mut trial))).is_ok();
    match PANIC.lock().unwrap().take() {
        Some(panic) => Err(panic),
        None if finished => Ok(trial),
        None => unreachable!("the hook sees every panic"),
    }
}

/// Also tells whether `work` rounded to a subnormal, which a device may flush to zero.
fn watching_underflow<T>(work: impl FnOnce() -> T) -> (T, bool) {
    const UNDERFLOW: i32 = match (cfg!(windows), cfg!(target_arch = "aarch64")) {
        (true, _) => 2,
        (_, true) => 8,
        _ => 16,
    };
    // SAFETY: these are C99's, and touch only the thread's floating-point status flags.
    unsafe extern "C" {
        safe fn feclearexcept(flags: i32) -> i32;
        safe fn fetestexcept(flags: i32) -> i32;
    }
    feclearexcept(UNDERFLOW);
    (work(), fetestexcept(UNDERFLOW) != 0)
}

struct Warnings;

impl log::Log for Warnings {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("emu")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            *WARNING.lock().unwrap() = record.args().to_string();
        }
    }

    fn flush(&self) {}
}

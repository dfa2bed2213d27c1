//! Decides whether a program does what its twin does.

use crate::rng::Rng;
use crate::{Program, Trial, schedule};
use emu::__private::{Settings, device_with, dispatches, sharing_eagerly, with_schedule};
use emu::Device;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Mutex};

/// The sets of inputs for each program.
const TRIALS: usize = 2;

static PANICS: Mutex<Vec<Panic>> = Mutex::new(Vec::new());
static WARNING: Mutex<String> = Mutex::new(String::new());

struct Panic {
    message: String,
    file: String,
    /// Those of all the panics with that message.
    lines: Vec<u32>,
}

/// Starts recording panics, and the reasons for which loops move to the host.
pub fn listen() {
    panic::set_hook(Box::new(|info| {
        let (file, line) = info.location().map_or(("", 0), |at| (at.file(), at.line()));
        let message = info.payload_as_str().unwrap_or_default().to_owned();
        PANICS.lock().unwrap().push(Panic { message, file: file.to_owned(), lines: vec![line] });
    }));
    log::set_logger(&Warnings).expect("it is the only logger");
    log::set_max_level(log::LevelFilter::Warn);
}

/// A line that starts with `ok`, or else with the kind of difference and a colon.
pub fn verdict(program: &Program) -> String {
    let (mut seeds, mut verdict) = (Rng(program.seed), "ok");
    let (is_forced, is_cramped) = (seeds.one_in(3), program.number % 8 == 7);
    for _ in 0..TRIALS {
        let (inputs, schedules) = (seeds.next(), Rng(seeds.next()));
        let force = move |chosen: &mut _| {
            if is_forced {
                schedule::randomise(chosen, schedules.clone());
            }
        };
        match dispatches(|| with_schedule(force, || compare(program, inputs, is_cramped))) {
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

/// A device on which most loops run in pieces, in segments or with packed arguments.
static CRAMPED: LazyLock<Device> = LazyLock::new(|| {
    let mut settings = Settings { max_buffer_bytes: 512, max_buffers: 8, ..Settings::default() };
    settings.native.strict_floats = false;
    device_with(settings, false)
});

/// Runs the program on a device, and then on the host's threads.
fn compare(program: &Program, inputs: u64, is_cramped: bool) -> Result<&'static str, String> {
    let (want, underflowed) = watching_underflow(|| outcome(program.plain, inputs));
    let run = || outcome(program.annotated, inputs);
    let (got, stats) = emu::measure(|| if is_cramped { CRAMPED.install(run) } else { run() });
    if stats.host_runs > 0 && !is_cramped {
        let warning = WARNING.lock().unwrap();
        return Err(format!("ran on the host: {}", warning.split_once(": ").unwrap_or_default().1));
    }
    let on_threads = || {
        judge(&sharing_eagerly(run).0, &want).map_err(|how| format!("{how}\non the host's threads"))
    };
    judge(&got, &want).and_then(|_| on_threads()).map_err(|difference| {
        if underflowed { format!("ok underflowed: {difference}") } else { difference }
    })
}

fn judge(got: &Result<Trial, Panic>, want: &Result<Trial, Panic>) -> Result<&'static str, String> {
    let text = |panic: &Panic| format!("{} at {}:{}", panic.message, panic.file, panic.lines[0]);
    // Where std does not track its caller, Emu still names the user's line.
    let is_in_std = |panic: &Panic| panic.file.contains("library");
    match (got, want) {
        (Err(got), want)
            if !got.file.contains("program_")
                && !want.as_ref().is_err_and(|want| want.file == got.file) =>
        {
            let first_line = got.message.lines().next().unwrap_or_default();
            Err(format!("internal panic: {first_line} at {}:{}", got.file, got.lines[0]))
        }
        (Ok(got), Ok(want)) => {
            let mut pairs = got.seen.iter().zip(&want.seen);
            let difference = pairs.find_map(|((name, a), (_, b))| Some((name, a.difference(b)?)));
            difference.map_or(Ok("ok"), |(name, how)| Err(format!("wrong value: {name}{how}")))
        }
        (Err(got), Err(want))
            if gist(got) == gist(want)
                && (got.lines.contains(&want.lines[0]) || is_in_std(want)) =>
        {
            Ok("ok panicked")
        }
        (Err(got), Err(want)) => Err(format!("wrong panic: {}\nnot: {}", text(got), text(want))),
        (Err(got), Ok(_)) => Err(format!("needless panic: {}", text(got))),
        (Ok(_), Err(want)) => Err(format!("missing panic: {}", text(want))),
    }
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
    let finished = panic::catch_unwind(AssertUnwindSafe(|| function(&mut trial)));
    // Several of the host's threads may have panicked, and one of those panics has been resumed.
    let panics = std::mem::take(&mut *PANICS.lock().unwrap());
    finished.map(|()| trial).map_err(|payload| {
        let text = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref().copied());
        let alike = panics.into_iter().filter(|panic| panic.message == text.unwrap_or_default());
        alike
            .reduce(|first, next| Panic { lines: [first.lines, next.lines].concat(), ..first })
            .expect("the hook sees every panic")
    })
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

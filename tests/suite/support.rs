//! What the tests share.

pub use emu::prelude::*;
pub use emu_twin::{device_test, plain, twin};

#[cfg(target_family = "wasm")]
pub use crate::harness::{block_on, catch_unwind};
#[cfg(not(target_family = "wasm"))]
pub use {futures::executor::block_on, std::panic::catch_unwind};

use emu::Stats;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, Once};
use std::thread::{self, ThreadId};

/// Lengths around the sizes of words, subgroups, workgroups and tiles.
pub const LENGTHS: [usize; 7] = [0, 1, 3, 255, 257, 4099, 300_001];

/// A few inputs, of which some are zero.
pub const NUMBERS: [u32; 8] = [3, 0, 7, 12, 25, 0, 9, 38];

/// Asserts that `function(arguments)` runs on the device and gives what its twin gives, there and
/// on the host's threads. Gives the [`Stats`] of the first.
macro_rules! assert_twins {
    ($function:ident $($call:tt)*) => {{
        let (got, stats) = $crate::support::on_device(|| $function $($call)*);
        let want = $crate::support::plain!($function $($call)*);
        $crate::support::assert_same(&got, &want);
        $crate::support::assert_same(&$crate::support::on_threads(|| $function $($call)*), &want);
        stats
    }};
}

/// Asserts that `function(arguments)` runs on the device and panics as its twin does, on the same line.
macro_rules! assert_twins_panic {
    ($function:ident $($call:tt)*) => {{
        let (got, stats) = $crate::support::on_device(|| $crate::support::panic_of(|| $function $($call)*));
        assert!(stats.dispatches > 0, "nothing was dispatched");
        assert_eq!(got, $crate::support::panic_of(|| $crate::support::plain!($function $($call)*)));
        assert_eq!(got, $crate::support::on_threads(|| $crate::support::panic_of(|| $function $($call)*)));
        got
    }};
}

/// A test that `body`, as the body of a `#[gpu]` loop over `x[i]`, gives what it gives on the host.
macro_rules! each {
    ($name:ident, $inputs:expr, |$x:ident: $from:ty, $i:pat_param| -> $to:ty $body:block) => {
        #[$crate::support::device_test]
        fn $name() {
            #[$crate::support::twin]
            #[gpu_use]
            #[allow(unused_braces)]
            fn run($x: &[$from]) -> Vec<Option<$to>> {
                let mut out = vec![None; $x.len()];
                #[gpu]
                for index in 0..$x.len() {
                    let $i = index;
                    let value = $body;
                    out[index] = Some(value);
                }
                out
            }
            assert_twins!(run(&$inputs));
        }
    };
}

/// Defines `run`, whose loop gives `body` for each `x[i]`.
macro_rules! define_run {
    (|$x:ident, $i:ident| $body:block) => {
        #[$crate::support::twin]
        #[gpu_use]
        #[allow(unused_braces)]
        fn run($x: &[u32]) -> Vec<u32> {
            let mut out = vec![0; $x.len()];
            #[gpu]
            for $i in 0..$x.len() {
                let value = $body;
                out[$i] = value;
            }
            out
        }
    };
}

/// A test that `body` panics for [`NUMBERS`] as its twin does, and agrees with it if none is zero.
macro_rules! panics {
    ($name:ident, |$x:ident, $i:ident| $body:block) => {
        #[test]
        fn $name() {
            define_run!(|$x, $i| $body);
            assert_twins!(run(&NUMBERS.map(|v| v + 1)));
            assert_twins_panic!(run(&NUMBERS));
        }
    };
}

/// A test that `body` gives its twin's result for [`NUMBERS`] on the host, and why it runs there.
macro_rules! on_host {
    ($name:ident, $reason:literal, |$v:ident| $body:expr) => {
        on_host!($name, $reason, |x, i| {
            let $v = x[i];
            $body
        });
    };
    ($name:ident, $reason:literal, |$x:ident, $i:ident| $body:block) => {
        #[test]
        fn $name() {
            define_run!(|$x, $i| $body);
            assert_refused($reason, || run(&NUMBERS), plain!(run(&NUMBERS)));
        }
    };
}

/// Asserts that `work` gives `want` on the host, and panics with `reason` if a device is demanded.
#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(reason: &str, work: impl Fn() -> T, want: T) {
    let device = |is_demanded| emu::__private::device_with(Default::default(), is_demanded);
    assert_same(&device(false).install(&work), &want);
    let message = device(true).install(|| panic_of(&work)).message;
    assert!(message.contains(reason), "{message}");
}

/// Runs `work`, and asserts that none of its loops ran on the host.
#[track_caller]
pub fn on_device<T>(work: impl FnOnce() -> T) -> (T, Stats) {
    assert_ne!(
        emu::Device::default().name(),
        "cpu",
        "the tests need an adapter: run `cargo xtask test`"
    );
    let (result, stats) = emu::measure(work);
    assert_eq!(stats.host_runs, 0, "a loop ran on the host");
    (result, stats)
}

/// Runs `work` on the host, where loops are shared between threads however short they are. No
/// enclosing [`on_device`] counts that.
pub fn on_threads<T>(work: impl FnOnce() -> T) -> T {
    emu::__private::sharing_eagerly(work).0
}

/// The body of a [`device_test`].
pub fn dispatching(work: impl FnOnce()) {
    assert!(on_device(work).1.dispatches > 0, "nothing was dispatched");
}

/// Compares by `Debug`, so that NaNs are equal and zeros of different sign are not.
#[track_caller]
pub fn assert_same<T: std::fmt::Debug>(got: &T, want: &T) {
    let (got, want) = (format!("{got:?}"), format!("{want:?}"));
    if got != want {
        let at = got.bytes().zip(want.bytes()).take_while(|(a, b)| a == b).count();
        let around =
            |text: &str| text.chars().skip(at.saturating_sub(60)).take(160).collect::<String>();
        panic!("they differ at byte {at}\n got: …{}\nwant: …{}", around(&got), around(&want));
    }
}

/// `len` values from `f`, which is given a pseudo-random number.
pub fn random<T>(len: usize, seed: u32, f: impl Fn(u32) -> T) -> Vec<T> {
    let mix = |x: u32| (x ^ (x >> 15)).wrapping_mul(0x2c1b_3c6d);
    (0..len as u32)
        .map(|i| f(mix(mix(mix(i.wrapping_add(seed << 24).wrapping_add(1)))) >> 8))
        .collect()
}

/// Small whole floats, whose sums and products are exact however they are grouped or fused.
pub fn whole_floats(len: usize, seed: u32) -> Vec<f32> {
    random(len, seed, |r| (r % 9) as f32 - 4.0)
}

/// Where and why something panicked.
#[derive(Debug, PartialEq)]
pub struct Panic {
    pub message: String,
    pub file: String,
    pub line: u32,
}

static SEEN: Mutex<Vec<(ThreadId, Panic)>> = Mutex::new(Vec::new());
thread_local!(static IS_QUIET: Cell<bool> = const { Cell::new(false) });

/// The value of `work` or the message of its panic, which is not printed: tables make thousands.
pub fn outcome<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    IS_QUIET.set(true);
    let outcome = caught(work);
    IS_QUIET.set(false);
    outcome
}

fn caught<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            // In a browser, only the usual hook can pass the message on.
            if IS_QUIET.get() && cfg!(panic = "unwind") {
                return;
            }
            let (location, message) =
                (info.location().expect("a panic has one"), info.payload_as_str());
            let seen = Panic {
                message: message.unwrap_or_default().to_owned(),
                file: location.file().to_owned(),
                line: location.line(),
            };
            SEEN.lock().unwrap().push((thread::current().id(), seen));
            usual(info);
        }));
    });
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().unwrap_or(&"").to_string(),
    })
}

/// The panic of `work`, which may have started on another thread.
#[track_caller]
pub fn panic_of<T>(work: impl FnOnce() -> T) -> Panic {
    let message = caught(work).err().expect("it did not panic");
    let mut seen = SEEN.lock().unwrap();
    let alike = (0..seen.len()).filter(|at| seen[*at].1.message == message);
    let at = alike.max_by_key(|at| seen[*at].0 == thread::current().id());
    seen.remove(at.unwrap_or_default()).1
}

/// Runs a test's body in a process of its own, where no other test's loops show.
pub fn alone(body: impl FnOnce()) {
    const IS_CHILD: &str = "EMU_TEST_ALONE";
    if std::env::var_os(IS_CHILD).is_some() {
        return body();
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let name = thread::current().name().expect("tests are named").to_owned();
    let output = child.args(["--exact", &name]).env(IS_CHILD, "1").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains(" 1 passed"), "{printed}");
}

/// Whether the driver ends long loops early, as Mesa 22's software driver does.
pub fn driver_cuts_loops() -> bool {
    emu::__private::target().is_some_and(|target| target.cuts_loops)
}

/// Runs `work`, and counts its dispatches whose explanations have these `words`.
pub fn explained(words: &str, work: impl FnOnce()) -> usize {
    let ((), seen) = emu::__private::dispatches(work);
    seen.iter().filter(|own| own.explanation.contains(words)).count()
}

/// Asserts that two spellings of a loop give the same result from the same schedules, and that the
/// first has no more loads, stores and checks.
#[track_caller]
pub fn assert_scheduled_alike<T: std::fmt::Debug>(
    wrapped: impl FnOnce() -> T,
    flat: impl FnOnce() -> T,
) {
    use emu::__private::{Dispatched, dispatches};
    let ((got, own), (want, flat)) = (dispatches(wrapped), dispatches(flat));
    assert_same(&got, &want);
    let outline = |all: &[Dispatched]| -> Vec<_> {
        let schedule = |one: &Dispatched| one.explanation.lines().next().map(str::to_owned);
        all.iter().map(|one| (one.grid, schedule(one))).collect()
    };
    assert!(!flat.is_empty(), "nothing was dispatched");
    assert_eq!(outline(&own), outline(&flat));
    for (own, flat) in own.iter().zip(&flat) {
        let steps = |one: &Dispatched| ["[", "if "].map(|mark| one.wgsl.matches(mark).count());
        let is_as_lean = steps(own).iter().zip(steps(flat)).all(|(own, flat)| *own <= flat);
        assert!(is_as_lean, "{}\n\n{}", own.wgsl, flat.wgsl);
    }
}

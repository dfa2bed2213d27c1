//! `EMU_PROFILE`: what each loop costs, reported when the process exits.

mod table;
mod trace;

use crate::gpu;
use crate::lock::lock;
use crate::platform::Instant;
use foldhash::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::ops::AddAssign;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;
pub(crate) use trace::Clock;
use trace::{Activity, Trace};

static PROFILE: LazyLock<Result<Option<Profile>, String>> = LazyLock::new(|| {
    let profile = Profile::new(&std::env::var_os("EMU_PROFILE").unwrap_or_default())?;
    Ok(profile.inspect(|_| gpu::before_exit(report)))
});

/// `None` unless the variable asks for one.
#[inline]
pub(crate) fn get() -> Option<&'static Profile> {
    PROFILE.as_ref().ok()?.as_ref()
}

/// Whether the variable is neither set nor wrong.
#[inline]
pub(crate) fn is_off() -> bool {
    matches!(*PROFILE, Ok(None))
}

/// Counts a launch of this many adjacent loops.
///
/// # Panics
///
/// If the variable is wrong.
pub(crate) fn note_call(location: &Location<'_>, loops: u64) {
    match &*PROFILE {
        Ok(None) => {}
        Ok(Some(profile)) => profile.account(location).change(|row| {
            row.calls += 1;
            row.loops = loops;
        }),
        Err(message) => panic!("{message}"),
    }
}

pub(crate) struct Profile {
    books: Mutex<Books>,
    /// With the file that it goes to.
    trace: Option<(Mutex<Trace>, PathBuf, File)>,
}

#[derive(Default)]
struct Books {
    rows: Vec<Row>,
    /// By their places.
    numbers: HashMap<String, usize>,
    /// All transfers, also those that no loop accounts for.
    up: Moved,
    down: Moved,
}

/// The costs of one run of adjacent loops, for all generic arguments and devices.
#[derive(Clone, Default)]
struct Row {
    /// File, line and column.
    place: String,
    loops: u64,
    calls: u64,
    dispatches: u64,
    /// Those of them that had timestamps, and their time.
    timed: u64,
    device: Duration,
    /// The bytes of its variables that its kernels load and store, each counted once a launch.
    touched: u64,
    up: Moved,
    down: Moved,
    compiling: Duration,
    host_calls: u64,
    host: Duration,
    /// Why it last ran there.
    host_reason: String,
}

#[derive(Clone, Copy, Default)]
struct Moved {
    bytes: u64,
    time: Duration,
}

impl AddAssign for Moved {
    fn add_assign(&mut self, more: Moved) {
        self.bytes += more.bytes;
        self.time += more.time;
    }
}

impl Profile {
    /// Opens the file at once, so that a long run does not end in finding that it cannot.
    fn new(setting: &OsStr) -> Result<Option<Profile>, String> {
        let path = Path::new(setting);
        let trace = match setting.to_str().map(str::trim) {
            Some("" | "0") => return Ok(None),
            Some("1") => None,
            _ if path.extension().is_some_and(|own| own.eq_ignore_ascii_case("json")) => {
                let file = File::create(path).map_err(|error| {
                    format!("EMU_PROFILE is `{}`, which cannot be written: {error}", path.display())
                })?;
                Some((Mutex::new(Trace::new()), path.to_owned(), file))
            }
            _ => {
                return Err(format!(
                    "EMU_PROFILE is `{}`\nhelp: set it to `1` for a table, or to a file name that \
                     ends in `.json` for a trace",
                    path.display()
                ));
            }
        };
        Ok(Some(Profile { books: Mutex::default(), trace }))
    }

    pub fn account(&'static self, location: &Location<'_>) -> Account {
        let Books { rows, numbers, .. } = &mut *lock(&self.books);
        let number = *numbers.entry(location.to_string()).or_insert_with_key(|place| {
            rows.push(Row { place: place.clone(), ..Row::default() });
            rows.len() - 1
        });
        Account(self, number)
    }

    /// For the timestamps of a device with this name.
    pub fn clock(&self, name: &str) -> Clock {
        self.trace(|trace| trace.clock(name)).unwrap_or_default()
    }

    fn trace<T>(&self, change: impl FnOnce(&mut Trace) -> T) -> Option<T> {
        self.trace.as_ref().map(|(trace, ..)| change(&mut lock(trace)))
    }

    /// Gives the time of something that this thread has done until now.
    fn end(&self, activity: Activity, row: Option<usize>, started: Instant) -> Duration {
        let time = started.elapsed();
        self.trace(|trace| trace.on_host(activity, row, started, time));
        time
    }

    /// Notes a transfer to the buffer with this bill, which has taken until now.
    pub fn uploaded(&self, bill: &Bill, bytes: u64, started: Instant) {
        let moved = Moved { bytes, time: self.end(Activity::Upload(bytes), None, started) };
        lock(&self.books).up += moved;
        lock(&bill.0).unclaimed += moved;
    }

    /// The same from it.
    pub fn downloaded(&self, bill: &Bill, bytes: u64, started: Instant) {
        let author = lock(&bill.0).author;
        let time = self.end(Activity::Download(bytes), author.map(|own| own.1), started);
        lock(&self.books).down += Moved { bytes, time };
        author.inspect(|author| author.change(|row| row.down += Moved { bytes, time }));
    }
}

/// Where the costs of some loops go.
#[derive(Clone, Copy)]
pub(crate) struct Account(&'static Profile, usize);

impl Account {
    fn change(self, change: impl FnOnce(&mut Row)) {
        change(&mut lock(&self.0.books).rows[self.1]);
    }

    pub fn touched(self, bytes: u64) {
        self.change(|row| row.touched += bytes);
    }

    pub fn compiled(self, started: Instant) {
        let time = self.0.end(Activity::Compile, Some(self.1), started);
        self.change(|row| row.compiling += time);
    }

    /// Counts a dispatch that binds the buffers with these bills, each after whether it may write it.
    pub fn dispatched<'a>(self, bills: impl Iterator<Item = (bool, &'a Bill)>) {
        let mut uploads = Moved::default();
        for (writes, bill) in bills {
            let mut bill = lock(&bill.0);
            uploads += std::mem::take(&mut bill.unclaimed);
            bill.author = if writes { Some(self) } else { bill.author };
        }
        self.change(|row| {
            row.dispatches += 1;
            row.up += uploads;
        });
    }

    /// Takes a dispatch's `start` by a device's clock, and the time when it was submitted.
    pub fn ran(self, clock: Clock, submitted: Instant, start: Duration, time: Duration) {
        self.0.trace(|trace| trace.on_device(clock, self.1, submitted, start, time));
        self.change(|row| {
            row.timed += 1;
            row.device += time;
        });
    }

    pub fn start_on_host(self, reason: String) -> HostRun {
        self.change(|row| {
            row.host_calls += 1;
            row.host_reason = reason;
        });
        HostRun(self, Instant::now())
    }
}

impl std::fmt::Debug for Account {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Account").field(&self.1).finish()
    }
}

/// Lasts while loops run on the host.
pub(crate) struct HostRun(Account, Instant);

impl Drop for HostRun {
    fn drop(&mut self) {
        let HostRun(account @ Account(profile, number), started) = *self;
        let time = profile.end(Activity::Host, Some(number), started);
        account.change(|row| row.host += time);
    }
}

/// Who pays for a buffer's transfers, which may come long before or after a launch: for an upload, the
/// next loop to use it, and for a download, the last to write it.
#[derive(Default)]
pub(crate) struct Bill(Mutex<Charges>);

#[derive(Default)]
struct Charges {
    unclaimed: Moved,
    author: Option<Account>,
}

impl Bill {
    /// Follows a copy to another buffer.
    pub fn pass_to(&self, other: &Bill) {
        let mut own = lock(&self.0);
        let (unclaimed, author) = (std::mem::take(&mut own.unclaimed), own.author);
        drop(own);
        let mut other = lock(&other.0);
        other.unclaimed += unclaimed;
        other.author = author.or(other.author);
    }
}

/// It must not panic, and a closed standard error is no reason to.
fn report() {
    let Some(profile) = get() else { return };
    let books = lock(&profile.books);
    let message = match &profile.trace {
        None => table::of(&books),
        Some((trace, path, file)) => match lock(trace).write(&books.rows, file) {
            Ok(remark) => format!("Emu wrote a trace to {}{remark}\n", path.display()),
            Err(error) => format!("Emu could not write a trace to {}: {error}\n", path.display()),
        },
    };
    _ = io::stderr().write_all(message.as_bytes());
}

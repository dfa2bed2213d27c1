//! What the compiler can say of a launch whose rest is worth sharing. Short loops never ask.

use super::Launch;
use super::levels::Levels;
use crate::capture::Capture;
use crate::guard::Guard;
use crate::lent::{Afterwards, Lent};
use crate::lock::lock;
use crate::mirror::Mirror;
use crate::parts::Parts;
use emu_core::link::{Describe, MAX_BYTES_BY_VALUE};
use emu_core::plan::{Argument, Decisive, Pattern, Program, Split};
use emu_core::target::Target;
use foldhash::HashMap;
use std::cell::{Cell, OnceCell};
use std::sync::{Arc, LazyLock, Mutex};

/// Describes each of a launch's arguments.
pub(super) type Arguments<'a> = &'a dyn Fn() -> Vec<Seen>;
/// By argument.
type AllLanes = Arc<[Option<Arc<Split>>]>;

/// Neighbouring iterations often write one cache line of a spread slice.
const LEAST_SPREAD_STRETCH: usize = 64;

/// An argument, as one of the adjacent loops sees it.
pub enum Seen {
    /// The loop does not use it, and it may have been moved.
    Unused,
    /// The loop only reads it. A container has further arguments for its parts.
    Read(Argument, Vec<Argument>),
    /// The loop holds it mutably, so only its length is known.
    Written(usize),
}

impl Seen {
    /// For a variable that the loop only reads.
    pub fn read<C: Capture + ?Sized>(variable: &C) -> Seen {
        let describe = |lent: Lent<'_>| lent.describe(lent.variable.is_small_value());
        let parts = Parts::of(variable).into_iter().map(|mut part| {
            let mirror = &mut Mirror::default();
            describe(Lent { variable: &mut *part, mirror, afterwards: Afterwards::Kept })
        });
        Seen::Read(describe(Guard::within_launch(variable).argument(false)), parts.collect())
    }

    /// What [`Seen::Written`] takes.
    #[inline]
    pub fn length<C: Capture + ?Sized>(variable: &C) -> usize {
        Guard::within_launch(variable).elements()
    }

    fn argument(self, by_value: bool) -> Option<Argument> {
        let value = |len| smallvec::smallvec![0; if by_value { len } else { 0 }];
        match self {
            Seen::Unused => {
                Some(Argument { value: value(MAX_BYTES_BY_VALUE), ..Argument::default() })
            }
            Seen::Read(argument, _) => Some(argument),
            Seen::Written(len) => (!by_value).then(|| Argument { len, ..Argument::default() }),
        }
    }
}

/// The rest of one launch of a loop.
pub struct Outlook<'a> {
    launch: Launch<'a>,
    linked: Arc<Linked>,
    levels: Levels,
    lanes: OnceCell<AllLanes>,
    /// How long it would take one thread.
    pub(super) nanoseconds: f64,
    pub(super) wishes: Cell<Wishes>,
}

/// What the parts ask of the stretches.
#[derive(Clone, Copy)]
pub(super) struct Wishes {
    /// They start and end at multiples of this.
    pub unit: usize,
    /// They had better be no shorter.
    pub least: usize,
    /// `Some` if they go down columns, and so had better run in tiles.
    pub column_step: Option<u64>,
}

impl Wishes {
    pub const NONE: Wishes = Wishes { unit: 1, least: 1, column_step: None };
}

impl<'a> Outlook<'a> {
    /// `None` if the loop must keep its order.
    pub(super) fn of(launch: Launch<'a>, levels: Levels, nanoseconds: f64) -> Option<Outlook<'a>> {
        let linked = Linked::of(launch.describe)?;
        Some(Outlook {
            launch,
            linked,
            levels,
            lanes: OnceCell::new(),
            nanoseconds,
            wishes: Wishes::NONE.into(),
        })
    }

    /// Whether running part of the loop again cannot be seen.
    pub(super) fn is_silent(launch: Launch<'_>) -> bool {
        Linked::of(launch.describe).is_some()
    }

    pub(super) fn split(&self, argument: usize) -> Option<Arc<Split>> {
        self.lanes.get_or_init(|| self.all_lanes().unwrap_or_default()).get(argument)?.clone()
    }

    /// Says that a part will be divided so.
    pub(super) fn heed(&self, Split { unit, pattern }: &Split) {
        let mut wishes = self.wishes.get();
        // Of any two units, one is a multiple of the other.
        wishes.unit = wishes.unit.max(*unit);
        if let Pattern::Spread(keys) = pattern {
            wishes.least = LEAST_SPREAD_STRETCH * unit;
            wishes.column_step = wishes.column_step.or(keys.column_step);
        }
        self.wishes.set(wishes);
    }

    fn all_lanes(&self) -> Option<AllLanes> {
        let Linked { program, decisive, lanes } = &*self.linked;
        let Launch { profile, arguments: seen, .. } = self.launch;
        let (mut arguments, mut parts) = (Vec::new(), Vec::new());
        for (mut seen, by_value) in seen().into_iter().zip(program.by_value()) {
            if let Seen::Read(_, own) = &mut seen {
                parts.append(own);
            }
            arguments.push(seen.argument(*by_value)?);
        }
        arguments.append(&mut parts);
        // Nothing is known of a container that the loop writes or does not use.
        (arguments.len() == program.by_value().len()).then_some(())?;
        let trips = self.levels.trips();
        let key = decisive.key(&arguments).chain(trips.iter().map(|own| *own as u64)).collect();
        let mut latest = lock(&lanes[profile.number]);
        if latest.0 != key {
            let splits = program.lanes(profile.number, &arguments, trips).into_iter();
            *latest = (key, splits.map(|split| split.map(Arc::new)).collect());
        }
        Some(latest.1.clone())
    }
}

/// What is kept of a run of loops between launches.
struct Linked {
    program: Program,
    decisive: Decisive,
    /// For each loop, its latest lanes and what they were for.
    lanes: Vec<Mutex<(Vec<u64>, AllLanes)>>,
}

impl Linked {
    fn of(describe: Describe) -> Option<Arc<Linked>> {
        static ALL: LazyLock<Mutex<HashMap<usize, Option<Arc<Linked>>>>> =
            LazyLock::new(Mutex::default);
        if let Some(known) = lock(&ALL).get(&(describe as usize)) {
            return known.clone();
        }
        // No device's limits matter to what is asked of this program.
        let program = describe().and_then(|unit| Program::new(unit, Target::DESKTOP).ok());
        // The macro does not see what a helper prints.
        let linked = program.filter(|program| !program.prints()).map(|program| {
            let lanes = (0..program.loops()).map(|_| Mutex::default()).collect();
            Arc::new(Linked { decisive: program.decisive(), program, lanes })
        });
        lock(&ALL).entry(describe as usize).or_insert(linked).clone()
    }
}

//! A schedule, as data.

use crate::analyse::Survey;
use crate::target::Target;
use std::fmt;

/// The most workgroups in a dispatch that gives each tile its own.
const MAX_DIRECT_TILES: u64 = 1 << 30;

/// The usual threads in a subgroup. Only speed depends on it.
pub(super) const SUBGROUP: u32 = 32;

/// How the iterations of a stage are spread over threads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    /// For each parallel loop, outermost first.
    pub axes: Vec<Tiling>,
    /// The axis along which neighbouring threads lie.
    pub major: usize,
    /// How runs along it shift from row to row.
    pub skew: Option<Skew>,
    /// For the inner loops that a team of threads shares. With one thread there is no team.
    pub team: Tiling,
    /// Whether a team's threads lie apart in the workgroup, so that the major axis keeps its
    /// neighbours.
    pub team_apart: bool,
    /// How tiles are dealt to workgroups.
    pub sweep: Sweep,
    /// Whether an axis is so long that positions along it need 64 bits.
    pub wide: bool,
    /// Unless zero, each workgroup keeps histograms in its own memory: whole, or one of so many slices.
    /// Then as many workgroups take each tile.
    pub bin_slices: u32,
    /// The bins of any other histogram that a workgroup keeps: none, or a power of two from four up.
    pub bin_cache: u32,
    /// Whether the other updates of a histogram that only counts are queued for a second kernel.
    pub bin_queues: bool,
    /// The highest bound of the inner loops that are unrolled, at the price of a kernel for each of
    /// their lengths. Unless it is zero, longer ones that go through an array are too.
    pub unrolled: u32,
    /// Whether some tile reaches past an axis's end. That follows from the tilings.
    pub is_ragged: bool,
    /// How inner loops keep in workgroup memory what a tile's iterations share.
    pub staging: Option<Staging>,
    /// Whether what neighbouring threads access far apart goes through workgroup memory.
    pub copies_rows: bool,
    /// Whether iterations that are clear of the borders run a simpler copy of the body.
    pub peels: bool,
    /// Whether inner loops get a copy without the checks that can be made before them.
    pub hoists: bool,
    /// The passes of a short loop between the tests for its exit.
    pub batch: u32,
    /// The passes of a serial inner loop that make their loads together; a power of two.
    pub walk: u32,
    /// Set if a team covers each shared loop at once, so that several passes over a row share their
    /// loads and arithmetic: the iterations that its threads' runs fill. That follows from its tiling.
    pub kept_row: Option<u32>,
    /// For stencils in overlapping tiles, how often a dispatch repeats them. Zero keeps them apart.
    pub rounds: u32,
}

/// How an inner loop is cut into chunks whose shared loads a workgroup fetches together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Staging {
    /// The most passes in a chunk; a power of two.
    pub depth: u32,
    /// The passes that are written out one after another; a power of two.
    pub unroll: u32,
    /// The most workgroup memory to use.
    pub bytes: u32,
}

/// How a workgroup covers a stretch of one loop, its *tile*. Each thread runs `spread` runs of
/// `adjacent` iterations, with their statements interleaved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// A power of two.
    pub threads: u32,
    /// Neighbouring iterations, whose accesses can merge and whose loads can be reused.
    pub adjacent: u32,
    /// Runs that lie all the threads apart, which keeps narrow accesses coalesced.
    pub spread: u32,
    /// How far the first tile starts before the first iteration, to align the runs in memory.
    pub lead: u32,
}

/// Starts a thread's runs at a different place in each of its rows. That aligns them all, where the
/// length of a row is not a multiple of the alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Skew {
    /// The axis that goes from row to row.
    pub rows: usize,
    /// For each of four rows in turn, how much less than the major axis's `lead` it has.
    pub shifts: [u32; 4],
}

/// How tiles are dealt to workgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sweep {
    /// Each tile has its own.
    Direct,
    /// At most this many take tiles in turn. One workgroup needs no second kernel for its totals.
    Strided(u32),
}

impl Tiling {
    /// One thread that runs one iteration.
    pub const ONE: Tiling = Tiling { threads: 1, adjacent: 1, spread: 1, lead: 0 };

    /// The iterations that each thread runs.
    pub fn lanes(self) -> u32 {
        self.adjacent * self.spread
    }

    pub(crate) fn tile(self) -> u32 {
        self.threads * self.lanes()
    }

    /// The tiles that cover `count` iterations.
    pub(crate) fn tiles(self, count: u64) -> u64 {
        (u128::from(count) + u128::from(self.lead)).div_ceil(self.tile().into()) as u64
    }

    /// How far each of a thread's iterations lies from its first.
    pub(crate) fn offsets(self) -> impl Iterator<Item = u32> {
        (0..self.lanes())
            .map(move |k| k / self.adjacent * self.threads * self.adjacent + k % self.adjacent)
    }
}

impl Skew {
    /// That of the row which lies `offset` after a thread's first.
    pub(super) fn shift(self, offset: u32) -> u32 {
        self.shifts[offset as usize % self.shifts.len()]
    }
}

impl Schedule {
    /// A workgroup of one thread for each iteration, and no transformation.
    pub fn plain(axes: usize) -> Schedule {
        Schedule {
            axes: vec![Tiling::ONE; axes],
            major: axes - 1,
            skew: None,
            team: Tiling::ONE,
            team_apart: false,
            sweep: Sweep::Direct,
            wide: false,
            bin_slices: 0,
            bin_cache: 0,
            bin_queues: false,
            unrolled: 0,
            is_ragged: true,
            staging: None,
            copies_rows: false,
            peels: false,
            hoists: false,
            batch: 1,
            walk: 1,
            kept_row: None,
            rounds: 0,
        }
    }

    /// The iterations that each thread runs in each tile.
    pub(crate) fn lanes(&self) -> u32 {
        self.axes.iter().map(|axis| axis.lanes()).product()
    }

    /// The threads in a workgroup.
    pub fn threads(&self) -> u32 {
        self.axes.iter().map(|axis| axis.threads).product::<u32>() * self.team.threads
    }

    /// The first values of [`crate::ir::Param::Planned`]: for each axis, the factor and the shift that
    /// divide twice a number by its tiles.
    pub(crate) fn reciprocals(&self, counts: &[u64]) -> Vec<u64> {
        let reciprocal = |(axis, count): (&Tiling, &u64)| {
            let tiles = axis.tiles(*count).clamp(1, MAX_DIRECT_TILES);
            let shift = tiles.next_power_of_two().ilog2();
            [(1u64 << (31 + shift)).div_ceil(tiles), shift.into()]
        };
        self.axes.iter().zip(counts).flat_map(reciprocal).collect()
    }

    /// The axes from the one whose threads and tiles are neighbours to the one furthest from that.
    pub(crate) fn order(&self) -> impl DoubleEndedIterator<Item = usize> {
        [self.major]
            .into_iter()
            .chain((0..self.axes.len()).rev().filter(|axis| *axis != self.major))
    }

    fn tiles(&self, counts: &[u64]) -> u64 {
        self.axes.iter().zip(counts).fold(1, |all, (axis, n)| all.saturating_mul(axis.tiles(*n)))
    }

    pub(crate) fn workgroups(&self, counts: &[u64]) -> u32 {
        match self.sweep {
            Sweep::Direct => self.tiles(counts) as u32,
            Sweep::Strided(most) => self.tiles(counts).min(most.into()) as u32 * self.visits(),
        }
    }

    /// The workgroups that take each tile.
    pub(super) fn visits(&self) -> u32 {
        self.bin_slices.max(1)
    }

    /// Makes lanes, threads and tiles each follow the order of the iterations.
    fn put_in_order(&mut self, counts: &[u64]) {
        self.major = self.axes.len() - 1;
        let mut has_whole_rows = true;
        for (number, (axis, count)) in self.axes.iter_mut().zip(counts).enumerate().rev() {
            let adjacent = if number == self.major { axis.lanes() } else { 1 };
            let threads = if has_whole_rows { axis.threads } else { 1 };
            *axis = Tiling { threads, adjacent, spread: 1, lead: axis.lead % adjacent };
            has_whole_rows &= axis.tiles(*count) == 1;
        }
    }

    /// The nearest schedule that is right for a launch.
    pub(crate) fn legal(mut self, survey: &Survey, max_team: u32, target: &Target) -> Schedule {
        let (sharing, counts) = (&survey.axes[0].sharing, &survey.counts());

        self.team = Tiling { threads: self.team.threads.min(max_team), lead: 0, ..self.team };
        if self.team.threads == 1 {
            (self.team, self.team_apart) = (Tiling::ONE, false);
        } else {
            self.axes
                .iter_mut()
                .for_each(|axis| *axis = Tiling { threads: axis.threads, ..Tiling::ONE });
            // Every team of a workgroup must reach the same barriers.
            let outer = self.axes.iter_mut().rev().skip(1);
            outer.filter(|_| survey.is_guarded).for_each(|axis| axis.threads = 1);
            // A checked copy of a loop groups its floats otherwise, and a contest's passes must agree.
            self.hoists &= sharing.contested.is_empty();
        }
        // Queues are filled a stretch of tiles at a time, and the first panic must be in the first.
        self.bin_queues &= self.team.threads == 1;
        if sharing.folds_in_order() || sharing.searches || self.bin_queues {
            self.put_in_order(counts);
        }
        self.rounds = 0;
        self.bin_cache = if self.bin_cache < 4 { 0 } else { 1 << self.bin_cache.ilog2() };
        let reduces = !sharing.accumulators.is_empty() || sharing.searches || self.bin_slices > 0;
        // Totals, bins and teams have the workgroup's memory and barriers to themselves.
        let room = |staging: Staging| Staging {
            bytes: staging.bytes.min(target.max_workgroup_bytes - 256),
            ..staging
        };
        self.staging = self.staging.filter(|_| !reduces && self.team.threads == 1).map(room);
        let is_simple =
            self.team.threads == 1 && !sharing.is_ordered() && sharing.vouched.is_empty();
        self.copies_rows &= is_simple && self.bin_slices == 0 && !sharing.has_atomics;
        self.peels &= is_simple && self.staging.is_none();
        if self.staging.is_some() || self.copies_rows {
            (self.bin_cache, self.bin_queues) = (0, false);
        }
        if self.team.threads > 1 || self.staging.is_some() {
            self.walk = 1;
        }
        // Workgroup memory and the order of iterations both take a tile for a rectangle.
        let is_free = is_simple && self.staging.is_none() && !self.copies_rows;
        let (major, Tiling { lead, adjacent, .. }) = (self.major, self.axes[self.major]);
        let most = lead.min(adjacent - 1);
        self.skew = self
            .skew
            .filter(|skew| is_free && skew.rows != major && skew.rows < counts.len())
            .map(|skew| Skew { shifts: skew.shifts.map(|shift| shift.min(most)), ..skew });
        while self.threads() > target.max_threads {
            let outermost =
                self.axes.iter_mut().chain([&mut self.team]).find(|tiling| tiling.threads > 1);
            outermost.expect("something has the threads").threads /= 2;
        }
        let filled = survey.shareable.iter().map(|shared| {
            let trips =
                u32::try_from(shared.trips).ok().filter(|trips| *trips <= self.team.tile())?;
            Some(if shared.has_fixed_trips {
                trips - trips % (self.team.threads * self.team.adjacent)
            } else {
                0
            })
        });
        // The least is `None` if any is.
        self.kept_row = filled.min().flatten().filter(|_| self.team.threads > 1);
        self.is_ragged = self
            .axes
            .iter()
            .zip(counts)
            .any(|(axis, count)| axis.lead > 0 || count % u64::from(axis.tile()) > 0);
        let tiles = self.tiles(counts);
        let limit = target.max_workgroups / self.visits();
        let most = match self.sweep {
            Sweep::Direct if !reduces && tiles <= MAX_DIRECT_TILES => None,
            _ if tiles == 1 => Some(1),
            Sweep::Direct => Some(limit),
            Sweep::Strided(most) => Some(most.min(limit)),
        };
        self.sweep = most.map_or(Sweep::Direct, Sweep::Strided);
        self.bin_queues &= most.is_none();
        self.wide |= tiles > MAX_DIRECT_TILES || counts.iter().any(|count| *count > 1 << 31);
        self
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} threads x {} runs x {} adjacent", self.threads, self.spread, self.adjacent)
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, axis) in self.axes.iter().enumerate() {
            let major = if number == self.major && self.axes.len() > 1 { " (major)" } else { "" };
            write!(f, "axis {number}{major}: {axis}; ")?;
        }
        if self.team.threads > 1 {
            write!(f, "team: {}; ", self.team)?;
        }
        if let Some(Staging { depth, .. }) = self.staging {
            write!(f, "shared loads staged, up to {depth} passes at a time; ")?;
        }
        if self.rounds > 0 {
            write!(f, "tiles overlap, rounds a dispatch: {}; ", self.rounds)?;
        }
        if self.batch > 1 {
            write!(f, "short loops test their exit every {} passes; ", self.batch)?;
        }
        if self.walk > 1 {
            write!(f, "inner loops load for up to {} passes at once; ", self.walk)?;
        }
        for (is_on, what) in [
            (self.kept_row.is_some(), "rows kept in registers"),
            (self.copies_rows, "rows copied through workgroup memory"),
            (self.skew.is_some(), "runs aligned in each row"),
            (self.peels, "borders peeled"),
            (self.hoists, "checks hoisted out of inner loops"),
            (self.bin_slices == 1, "small histograms in workgroup memory"),
            (self.bin_slices > 1, "slices of a histogram in workgroup memory"),
            (self.bin_cache > 0, "a histogram's busy bins in workgroup memory"),
            (self.bin_queues, "a histogram's updates queued by slice"),
        ] {
            if is_on {
                write!(f, "{what}; ")?;
            }
        }
        match self.sweep {
            Sweep::Direct => f.write_str("a workgroup a tile"),
            Sweep::Strided(1) => f.write_str("one workgroup"),
            Sweep::Strided(_) => f.write_str("workgroups take tiles in turn"),
        }
    }
}

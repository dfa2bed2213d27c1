//! Picks the region in which stencils overlap, by an estimate of the time that each would take.

use crate::analyse::{Geometry, Stencils};
use crate::ir::*;
use crate::schedule::{Region, Schedule, Tiling};
use crate::target::Target;

/// A large device: its cores, the nanoseconds from one dispatch to the next and from one barrier to
/// the next, the bytes that it moves in a nanosecond, and the accesses that a core makes in one.
const CORES: f64 = 128.0;
const DISPATCH: f64 = 3000.0;
const BARRIER: f64 = 60.0;
const BYTES: f64 = 2500.0;
const ACCESSES: f64 = 54.0;
/// The operations that take as long as an access.
const OPERATIONS: f64 = 4.0;
/// The words that a thread keeps in registers.
const MAX_WORDS: u32 = 32;

/// The fastest schedule for `rounds` rounds. It has no rounds if the loops are faster apart.
pub(crate) fn choose_region(
    nest: &Nest,
    stencils: &Stencils,
    geometry: &Geometry,
    rounds: u64,
    target: &Target,
) -> Schedule {
    let strides = &geometry.placements[0].strides;
    let major = (0..strides.len()).min_by_key(|axis| strides[*axis]).unwrap_or_default();
    let cells: f64 = geometry.kept.iter().map(|range| (range.end - range.start) as f64).product();
    let steps = (stencils.passes.len() / stencils.loops.len()) as f64;
    let work = steps * work(nest, target);
    let bytes = |plane: usize| f64::from(stencils.planes[plane].ty.bytes());
    let other_bytes = steps * other_bytes(nest, stencils);

    let mut moved: Vec<_> = stencils
        .passes
        .iter()
        .enumerate()
        .flat_map(|(number, (by, planes))| {
            stencils.loops[*by].taps.iter().map(move |tap| (number, planes[tap.plane], tap.stores))
        })
        .collect();
    moved.sort_unstable();
    moved.dedup();
    let moved: f64 = moved.into_iter().map(|(_, plane, _)| bytes(plane)).sum();
    let apart = stencils.passes.len() as f64 * DISPATCH
        + cells * ((moved + other_bytes) / BYTES).max(work / CORES / ACCESSES);

    let carried = || {
        stencils
            .planes
            .iter()
            .enumerate()
            .filter(|(_, plane)| plane.set_by.is_none() || !stencils.repeats)
    };
    let loaded = carried()
        .filter(|(_, plane)| plane.set_by.is_none())
        .map(|(plane, _)| bytes(plane))
        .sum::<f64>()
        + other_bytes / steps;
    let stored: f64 =
        carried().filter(|(_, plane)| plane.is_kept).map(|(plane, _)| bytes(plane)).sum();
    let time = |schedule: &Schedule| {
        let region = Region::new(stencils, schedule)?;
        let (workgroups, own, rounds) = (
            region.workgroups(geometry) as f64,
            f64::from(region.cells()),
            f64::from(schedule.rounds),
        );
        let (turns, threads) = ((workgroups / CORES).ceil(), f64::from(schedule.threads()));
        // Short runs reuse less, and a core hides one workgroup's waits only behind another's work.
        let busy = turns * (own + threads) * (rounds * work + loaded + stored) / ACCESSES;
        let waiting =
            (turns * threads / 1024.0).ceil() * rounds * stencils.passes.len() as f64 * BARRIER;
        let moving = (workgroups * own * loaded + cells * stored) / BYTES;
        let overlap = if turns > 1.0 { 1.0 - threads / 2048.0 } else { 0.0 };
        Some((DISPATCH + busy + waiting + moving - overlap * moving.min(busy)) / rounds)
    };
    let words: u32 = stencils.planes.iter().map(|plane| plane.ty.bytes().div_ceil(4)).sum();
    let mut best = (apart, Schedule { major, ..Schedule::plain(strides.len()) });
    for mut schedule in shapes(&best.1, (MAX_WORDS / words).max(1)) {
        // The dispatches of a time loop come in pairs.
        for rounds in [1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32]
            .into_iter()
            .take_while(|own| *own == 1 || u64::from(*own) <= rounds.div_ceil(2))
        {
            schedule.rounds = rounds;
            let Some(time) = time(&schedule) else { break };
            if time < best.0 && Region::new(stencils, &schedule).is_some_and(|own| own.fits(target))
            {
                best = (time, schedule.clone());
            }
        }
    }
    // With few regions, the slowest one sets the time.
    best.1.peels = Region::new(stencils, &best.1)
        .is_some_and(|region| region.workgroups(geometry) as f64 > 2.0 * CORES);
    best.1
}

/// Regions with whole subgroups along the major axis, and each thread's run along the furthest.
fn shapes(plain: &Schedule, max_run: u32) -> Vec<Schedule> {
    let order: Vec<usize> = plain.order().collect();
    let mut shapes = vec![plain.clone()];
    for axis in &order {
        let threads =
            if *axis == plain.major { &[32, 64, 128, 256][..] } else { &[1, 2, 4, 8, 16, 32] };
        // Along the major axis, only an odd run keeps threads on different memory banks.
        let runs = match (Some(axis) == order.last(), *axis == plain.major) {
            (false, _) => &[1][..],
            (true, false) => &[1, 2, 3, 4, 6, 8],
            (true, true) => &[1, 3, 5],
        };
        let tilings = threads.iter().flat_map(|threads| {
            runs.iter().filter(|run| **run <= max_run).map(|run| Tiling {
                threads: *threads,
                adjacent: *run,
                ..Tiling::ONE
            })
        });
        let longer = tilings.flat_map(|tiling| {
            shapes.iter().cloned().map(move |mut shape| {
                shape.axes[*axis] = tiling;
                shape
            })
        });
        shapes = longer.filter(|shape| shape.threads() <= 1024).collect();
    }
    shapes.retain(|shape| shape.threads() >= 128);
    shapes
}

/// What one iteration of each loop costs, in accesses.
fn work(nest: &Nest, target: &Target) -> f64 {
    let mut is_data = vec![false; nest.values.len()];
    let (mut accesses, mut operations) = (0.0, 0.0);
    for stmt in statements(&nest.body) {
        let is_access =
            matches!(nest.access_of(stmt), Some((Access { space: Space::Buffer(_), .. }, _)));
        accesses += f64::from(is_access);
        if let Stmt::Let(value) = stmt {
            let is_operation = matches!(nest.def(*value), Def::Op(..))
                && nest.reads(stmt).iter().any(|operand| is_data[operand.index()]);
            is_data[value.index()] = is_operation || matches!(nest.def(*value), Def::Load(_));
            let is_slow = matches!(nest.def(*value), Def::Op(Op::Div | Op::Rem | Op::Method(_), _))
                && nest.ty(*value).is_float();
            operations += f64::from(is_operation) * if is_slow { 12.0 } else { 1.0 };
        }
    }
    // A run of cells shares some of its loads.
    let accesses = 0.6 * accesses;
    // Hiding floats from a driver takes about as many operations again.
    let hiding =
        if nest.floats == FloatMode::Fast || target.native.strict_floats { 1.0 } else { 2.0 };
    accesses.max((accesses + hiding * operations) / OPERATIONS)
}

/// About the bytes for each cell that the loops load from buffers that do not change.
fn other_bytes(nest: &Nest, stencils: &Stencils) -> f64 {
    let accesses = statements(&nest.body).filter_map(|stmt| nest.access_of(stmt));
    let mut buffers: Vec<_> = accesses
        .filter_map(|(access, _)| {
            if let Space::Buffer(id) = access.space { Some((id, access.size)) } else { None }
        })
        .collect();
    buffers.retain(|(id, _)| stencils.planes.iter().all(|plane| plane.buffer != *id));
    buffers.sort_unstable();
    buffers.dedup();
    buffers.into_iter().map(|(_, size)| size as f64).sum()
}

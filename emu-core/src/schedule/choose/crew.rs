//! The size of an explicit workgroup, and where its arrays live.

use super::*;
use crate::analyse::{Owner, Sharing, ThreadsLoop};
use crate::collective::privatise::Assignment;
use crate::schedule::crew::{Array, Crew, Memory, Spread};
use crate::target::Target;
use std::collections::{BTreeMap, BTreeSet};

/// A longer array that the threads only read is not copied into each of them.
const MAX_COPIED: usize = 32;
/// The most elements of one array that a thread keeps in registers.
const MAX_OWN: usize = 256;
/// A loop with more iterations is compiled for any number of them.
const MAX_COUNTED: u64 = 1 << 20;

/// The schedule of a `#[gpu(workgroups)]` loop, in which a workgroup counts as one thread.
pub(crate) fn explicit_schedule(survey: &Survey) -> Schedule {
    let sharing = &survey.axes[0].sharing;
    let scans = sharing.scans();
    let sweep = match sharing.accumulators.is_empty() && !sharing.searches {
        true => Sweep::Direct,
        // Each workgroup of a scan adds up the totals of those before it.
        false => {
            Sweep::Strided(if scans { REDUCING_WORKGROUPS / 2 } else { 4 * REDUCING_WORKGROUPS })
        }
    };
    Schedule { sweep, unrolled: WINDOW_TRIPS, hoists: true, ..Schedule::plain(survey.axes.len()) }
}

/// Whether to try a workgroup for each iteration, whose threads share these `loops`.
pub(crate) fn wants_crew(survey: &Survey, loops: &[Parallel]) -> bool {
    let is_beyond_teams = |own: &Parallel| survey.shareable.iter().all(|s| s.index != own.index);
    loops.iter().filter(|own| is_beyond_teams(own)).any(|own| {
        own.trips.saturating_mul(survey.iterations()) >= BUSY / 8
            && (survey.iterations() < BUSY || is_long_row(survey, own))
            && !scans_many_columns(survey, own)
    })
}

/// Whether `each` scans so many adjacent columns that a crew would lose more by its scattered loads
/// than it gains in threads.
fn scans_many_columns(survey: &Survey, each: &Parallel) -> bool {
    let is_row = |axis: &Parallel| axis.trips >= 8 && is_contiguous(survey, axis.index);
    each.sharing.scans()
        && survey.iterations() >= BUSY / 32
        && !is_contiguous(survey, each.index)
        && survey.axes.iter().any(is_row)
}

/// Whether `each` scans or counts along so long a row that threads with one each would load slowly.
fn is_long_row(survey: &Survey, each: &Parallel) -> bool {
    (!each.sharing.histograms.is_empty() || each.sharing.scans())
        && each.trips >= 2 * u64::from(SUBGROUP)
        && each.trips.saturating_mul(survey.iterations()) >= BUSY
        && is_contiguous(survey, each.index)
}

/// Whether a crew that shares these `loops` of the axes' `body` beats a `team` of so many threads.
pub(crate) fn crew_pays(
    survey: &Survey,
    body: &[Stmt],
    loops: &[ThreadsLoop],
    team: u64,
    target: &Target,
) -> bool {
    let Ok(grids) = loops.iter().map(|own| own.grid.as_deref()).collect::<Result<Vec<_>, _>>()
    else {
        return false;
    };
    let width = |grid: &&[Parallel]| products(grid).last().unwrap_or(1);
    let threads = crew_width(survey, loops, target).max(SUBGROUP.into());
    let crewed = survey.work_of_a_thread(body, &|index| {
        let grid = grids.iter().find(|grid| grid.iter().any(|own| own.index == index))?;
        Some(if grid[0].index == index { width(grid).div_ceil(threads) } else { 1 })
    });
    let teamed = survey.work_of_a_thread(body, &|index| {
        let shared = survey.shareable.iter().find(|own| own.index == index && team > 1)?;
        Some(shared.trips.div_ceil(team))
    });
    if grids.iter().any(|grid| is_long_row(survey, &grid[0])) {
        return crewed <= teamed / 4;
    }
    let time = |work: u64, threads: u64| {
        u128::from(work) * u128::from(survey.iterations().saturating_mul(threads).max(BUSY))
    };
    2 * time(crewed, threads) < time(teamed, team)
}

/// How many threads the busiest of the marked `loops` can use.
fn crew_width(survey: &Survey, loops: &[ThreadsLoop], target: &Target) -> u64 {
    let most = 1 << MAX_THREADS.min(target.max_threads.into()).ilog2();
    let written = loops.iter().filter(|own| own.level == Level::Threads);
    let widths = written.filter_map(|own| {
        let grid = own.grid.as_ref().ok()?;
        let fitting = products(grid).filter(|product| (1..=most).contains(product));
        let best = fitting.min_by_key(|product| {
            (product.next_power_of_two().ilog2().abs_diff(THREADS.ilog2()), !product)
        });
        let is_long = grid[0].has_fixed_trips && grid[0].trips >= 16 * most;
        let must_meet = grid[0].sharing.is_ordered() || !grid[0].sharing.scattered.is_empty();
        let width = match best.unwrap_or(THREADS.min(most)) {
            // So few workgroups of the usual size would leave most of the device idle.
            _ if is_long && !must_meet && survey.iterations() <= 2 * BUSY / THREADS => most,
            width if width <= THREADS || grid.len() > 1 => width,
            // In fewer threads, each has several loads in flight. Turns that must meet do not overlap.
            _ if must_meet => THREADS,
            width => width.div_ceil(4).max(THREADS / 2),
        };
        Some((own.weight, width))
    });
    widths.max().map_or(1, |(_, width)| width)
}

/// The crew for the marked `loops`, and the role of each of them and of those nested in them.
pub(crate) fn choose_crew(
    nest: &Nest,
    survey: &Survey,
    loops: &[ThreadsLoop],
    target: &Target,
) -> (Crew, Vec<Assignment>) {
    let width = crew_width(survey, loops, target);
    let threads = width.next_power_of_two() as u32;
    let grids: Vec<&[Parallel]> = loops
        .iter()
        .filter_map(|own| {
            let grid = own.grid.as_deref().ok()?;
            // A scatter's stores cannot wait for the end of a loop that is left out.
            let enough = products(grid)
                .position(|product| product >= width)
                .filter(|_| grid[0].sharing.scattered.is_empty());
            Some(&grid[..enough.map_or(grid.len(), |at| at + 1)])
        })
        .collect();
    let owners: Vec<_> = grids.iter().map(|grid| survey.owners(nest, grid, threads)).collect();
    let arrays = arrays(nest, survey, &grids, &owners, threads);
    let number_of =
        |var: &Var| arrays.iter().position(|array| array.var == *var).map(|at| at as u16);

    let mut rules: Vec<&Owner> = Vec::new();
    let spreads = grids.iter().zip(&owners).map(|(grid, owners)| {
        let is_counted = grid[0].has_fixed_trips && products(grid).last() <= Some(MAX_COUNTED);
        let owners = owners.iter().filter_map(|(space, owner)| {
            let (rule, _) = owner.as_ref()?;
            rules.extend(Some(rule).filter(|rule| !rules.contains(rule)));
            let memory = match space {
                Space::Var(var) => Memory::Array(number_of(var)?),
                Space::Buffer(id) => Memory::Buffer(*id),
            };
            Some((memory, rules.iter().position(|known| *known == rule)? as u16))
        });
        Spread {
            owners: owners.collect(),
            counts: grid
                .iter()
                .filter(|_| is_counted || grid.len() > 1)
                .map(|own| own.trips as u32)
                .collect(),
            scattered: grid[0].sharing.scattered.iter().filter_map(number_of).collect(),
        }
    });
    let (loops, max_bytes) = (spreads.collect(), target.max_workgroup_bytes);
    (
        Crew { threads, subgroup: target.subgroup, max_bytes, loops, arrays },
        assignments(nest, survey, &grids),
    )
}

/// The iterations of the first loop of `grid`, of the first two, and so on.
fn products(grid: &[Parallel]) -> impl Iterator<Item = u64> {
    grid.iter().scan(1, |all: &mut u64, own| {
        *all = all.saturating_mul(own.trips);
        Some(*all)
    })
}

fn assignments(nest: &Nest, survey: &Survey, grids: &[&[Parallel]]) -> Vec<Assignment> {
    let marked = statements(&nest.body).filter_map(|stmt| match stmt {
        Stmt::For(each @ For { role: Role::Marked(_), .. }) => Some(each.index),
        _ => None,
    });
    let others = marked.filter(|index| !survey.is_axis(*index));
    let assignments = others.map(|index| {
        let found =
            grids.iter().zip(0..).find(|(grid, _)| grid.iter().any(|own| own.index == index));
        let first = found.map(|(grid, _)| &grid[0]).filter(|first| first.index == index);
        let sharing = first.map_or_else(Sharing::default, |first| first.sharing.clone());
        Assignment {
            index,
            role: found.map_or(Role::Serial, |(_, number)| Role::Threads(number)),
            sharing,
        }
    });
    assignments.collect()
}

type Owners = BTreeMap<Space, Option<(Owner, bool)>>;

fn arrays(
    nest: &Nest,
    survey: &Survey,
    grids: &[&[Parallel]],
    owners: &[Owners],
    threads: u32,
) -> Vec<Array> {
    let (mut between, mut stored) =
        (nest.body.last().cloned().into_iter().collect(), BTreeSet::new());
    retain(&mut between, &mut |stmt| match stmt {
        Stmt::For(each) if grids.iter().any(|grid| grid[0].index == each.index) => {
            stored.extend(nest.stored(&each.body));
            false
        }
        _ => true,
    });
    let used_between: BTreeSet<Space> =
        statements(&between).filter_map(|stmt| Some(nest.any_access_of(stmt)?.0.space)).collect();
    let arrays = declared(&between).filter_map(|var| {
        let (space, len) = (Space::Var(var), nest.var(var).len);
        let is_atomic = atomics(&nest.body).any(|own| own.access.space == space);
        (is_atomic || len > MAX_COPIED || (len > 1 && stored.contains(&space))).then_some(())?;
        let len = match len < Variable::OPEN_LEN {
            true => len,
            // Sizes that are near each other share a kernel.
            false => (survey.used_len(var).clamp(1, 1 << 30) as usize).next_multiple_of(64),
        };
        let mut runs = owners.iter().filter_map(|own| own.get(&space)).map(|owner| {
            owner
                .as_ref()
                .filter(|(_, is_own)| *is_own)
                .and_then(|(rule, _)| u32::try_from(rule.stride).ok())
        });
        let own = runs.next().flatten().filter(|run| {
            let fits = len.div_ceil(threads as usize).max(*run as usize) <= MAX_OWN;
            fits && !used_between.contains(&space) && runs.all(|other| other == Some(*run))
        });
        Some(Array { var, len, own })
    });
    arrays.collect()
}

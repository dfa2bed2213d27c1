//! Runs stencil after stencil in one kernel, in tiles that overlap.
//!
//! A workgroup's *region* is its tile and a halo around it. Each thread keeps a run of the region's
//! cells in registers, and publishes in workgroup memory what its neighbours read. With each loop,
//! wrong values creep in from the region's edge; the halo is wide enough that they miss the tile.
//!
//! Repeated loops go from the buffers to spare ones and back, by two kernels, since a halo must not
//! hold what a neighbour has already stored.

mod thread;

use super::grid::flatten;
use super::{Schedule, Scheduled, finish, for_launch, tidy};
use crate::analyse::{Cells, Geometry, Sharing, Stencils};
use crate::collective::passes::Purpose;
use crate::collective::privatise::Assignment;
use crate::ir::*;
use crate::target::Target;
use std::collections::{BTreeMap, HashMap};
use thread::Thread;

/// How a schedule lays out the region.
pub(crate) struct Region<'a> {
    stencils: &'a Stencils,
    schedule: &'a Schedule,
}

/// A number that the kernels are given.
#[derive(Clone, Copy, PartialEq)]
enum Number {
    Rounds,
    /// Whether no dispatch follows.
    IsLast,
    Tiles(usize),
    /// The first of some cells along an axis, counting from the first that is kept.
    First(Zone, usize),
    Count(Zone, usize),
    /// The address that a plane would have for the first cell that is kept.
    Origin(usize),
    Stride(usize, usize),
}

/// The cells of a loop, or of a plane.
#[derive(Clone, Copy, PartialEq)]
enum Zone {
    Domain(usize),
    Used(usize),
    Kept(usize),
    /// Those that are in every other zone.
    Inside,
}

impl<'a> Region<'a> {
    /// `None` if the halo leaves no tile.
    pub fn new(stencils: &'a Stencils, schedule: &'a Schedule) -> Option<Self> {
        let region = Region { stencils, schedule };
        let has_tile = (0..schedule.axes.len()).all(|axis| region.tile(axis) > 0);
        (schedule.rounds > 0 && has_tile).then_some(region)
    }

    /// Whether the device has the threads and the memory. That does not depend on the rounds.
    pub fn fits(&self, target: &Target) -> bool {
        let bytes = (0..self.stencils.planes.len()).map(|plane| self.table_bytes(plane));
        self.schedule.threads() <= target.max_threads
            && bytes.sum::<u32>() <= target.max_workgroup_bytes
    }

    fn halo(&self, axis: usize) -> [u32; 2] {
        self.stencils.reach[axis].map(|cells| cells * self.schedule.rounds)
    }

    /// The cells along an axis that come out right.
    fn tile(&self, axis: usize) -> u32 {
        self.schedule.axes[axis].tile().saturating_sub(self.halo(axis).iter().sum())
    }

    pub fn cells(&self) -> u32 {
        self.schedule.axes.iter().map(|axis| axis.tile()).product()
    }

    fn tiles(&self, geometry: &Geometry, axis: usize) -> u64 {
        ((geometry.kept[axis].end - geometry.kept[axis].start) as u64)
            .div_ceil(self.tile(axis).into())
    }

    pub fn workgroups(&self, geometry: &Geometry) -> u64 {
        (0..self.schedule.axes.len()).map(|axis| self.tiles(geometry, axis)).product()
    }

    /// How many slots of a table lie between cells that are `offset` apart.
    fn slots(&self, offset: &[i32]) -> i32 {
        self.schedule
            .order()
            .rfold(0, |slots, axis| slots * self.schedule.axes[axis].tile() as i32 + offset[axis])
    }

    /// The offsets at which a round loads a plane.
    fn offsets(&self, plane: usize) -> impl Iterator<Item = &[i32]> {
        let taps = self.stencils.taps().filter(move |(_, own, _)| *own == plane);
        taps.map(|(.., tap)| tap.offset.as_slice())
            .filter(|offset| offset.iter().any(|cells| *cells != 0))
    }

    /// The slots on each side of a plane's table, for taps that leave the region. `None` if no
    /// thread reads another's cells.
    fn padding(&self, plane: usize) -> Option<u32> {
        Some(
            self.offsets(plane)
                .map(|offset| self.slots(offset).unsigned_abs())
                .max()?
                .next_multiple_of(4),
        )
    }

    /// The bytes that one word of every cell takes in a plane's table.
    fn layer_bytes(&self, plane: usize) -> u32 {
        self.padding(plane)
            .map_or(0, |padding| 4 * (self.cells() + 2 * padding).next_multiple_of(4))
    }

    fn table_bytes(&self, plane: usize) -> u32 {
        self.layer_bytes(plane) * self.stencils.planes[plane].ty.bytes().div_ceil(4)
    }

    /// A thread's cells, as offsets from its first, in the order of [`Lanes`].
    fn run(&self) -> Vec<Vec<i32>> {
        self.schedule.axes.iter().fold(vec![Vec::new()], |cells, axis| {
            let longer =
                |cell: Vec<i32>| (0..axis.adjacent as i32).map(move |k| [&cell[..], &[k]].concat());
            cells.into_iter().flat_map(longer).collect()
        })
    }

    fn numbers(&self) -> Vec<Number> {
        let (axes, planes) = (0..self.schedule.axes.len(), 0..self.stencils.planes.len());
        let kept =
            planes.clone().filter(|plane| self.stencils.planes[*plane].is_kept).map(Zone::Kept);
        let zones = (0..self.stencils.loops.len())
            .map(Zone::Domain)
            .chain(planes.clone().map(Zone::Used))
            .chain(kept)
            .chain([Zone::Inside]);
        let mut numbers = vec![Number::Rounds, Number::IsLast];
        numbers.extend(planes.clone().map(Number::Origin));
        for axis in axes {
            numbers.push(Number::Tiles(axis));
            numbers.extend(planes.clone().map(|plane| Number::Stride(plane, axis)));
            numbers.extend(
                zones
                    .clone()
                    .flat_map(|zone| [Number::First(zone, axis), Number::Count(zone, axis)]),
            );
        }
        numbers
    }

    /// The values of [`Param::Planned`] for one dispatch.
    pub fn planned(&self, geometry: &Geometry, rounds: u64, is_last: bool) -> Vec<u64> {
        let Geometry { domains, placements, kept, inside, .. } = geometry;
        let cells = |zone| -> &Cells {
            match zone {
                Zone::Domain(number) => &domains[number],
                Zone::Used(plane) => &placements[plane].used,
                Zone::Kept(plane) => &placements[plane].kept,
                Zone::Inside => inside,
            }
        };
        let value = |number| match number {
            Number::Rounds => rounds.into(),
            Number::IsLast => is_last.into(),
            Number::Tiles(axis) => self.tiles(geometry, axis).into(),
            Number::First(zone, axis) => cells(zone)[axis].start - kept[axis].start,
            Number::Count(zone, axis) => cells(zone)[axis].end - cells(zone)[axis].start,
            Number::Origin(plane) => placements[plane].address(kept),
            Number::Stride(plane, axis) => placements[plane].strides[axis],
        };
        self.numbers().into_iter().map(|number| value(number) as u64).collect()
    }

    /// One kernel, or two that take turns.
    pub fn kernels(&self, nest: Nest) -> Vec<Scheduled> {
        let (mut nest, tables) = self.mark_taps(nest);
        let homes: Vec<BufferId> = self.stencils.planes.iter().map(|plane| plane.buffer).collect();
        let mut trips = vec![[homes.clone(), homes.clone()]];
        if self.stencils.repeats {
            let mut spares = HashMap::new();
            let mut spare = |home: &BufferId| {
                let name = format!("{}_spare", nest.buffers[home.index()].name);
                *spares
                    .entry(*home)
                    .or_insert_with(|| nest.add_buffer(&name, BufferKind::Spare(*home)))
            };
            let spares: Vec<BufferId> = homes.iter().map(&mut spare).collect();
            trips = vec![[homes.clone(), spares.clone()], [spares, homes]];
        }
        let kernels = trips.into_iter().map(|[from, to]| {
            let (mut b, body) = Builder::reopen(nest.clone());
            tables.iter().chain(&to).for_each(|id| b.buffers[id.index()].written = true);
            let mut thread = Thread::new(&mut b, self, &tables);
            let is_inside =
                (0..self.schedule.axes.len()).fold(b.bool(self.schedule.peels), |all, axis| {
                    let own = thread.extent(&mut b, Zone::Inside, axis).is_whole(&mut b);
                    b.and(all, own)
                });
            let [inside, edge] = [true, false].map(|is_inside| {
                thread.is_inside = is_inside;
                b.block(|b| {
                    if self.schedule.peels || !is_inside {
                        thread.run(b, &body, &from, &to)
                    }
                })
            });
            b.branch(is_inside, inside, edge);
            finish(
                Scheduled {
                    nest: b.finish(),
                    threads: self.schedule.threads(),
                    purpose: Some(Purpose::Main),
                },
                None,
                &[],
            )
        });
        kernels.collect()
    }

    /// Adds a table for each plane. Each tap becomes an access to its plane's table, at an address
    /// that only names the tap's offset; in that form it passes through the usual transformations.
    fn mark_taps(&self, nest: Nest) -> (Nest, Vec<BufferId>) {
        let Stencils { loops, planes, facts, .. } = self.stencils;
        let (mut b, body) = Builder::reopen(nest);
        let tables = planes.iter().enumerate().map(|(number, plane)| {
            let name = format!("{}_cells", b.buffers[plane.buffer.index()].name);
            b.add_buffer(&name, BufferKind::Workgroup(self.table_bytes(number)))
        });
        let (tables, offsets) = (tables.collect::<Vec<_>>(), self.all_offsets());
        b.redirect(body, &mut |b, access| {
            let tap = loops.iter().flat_map(|each| &each.taps).find(|tap| tap.access == *access)?;
            let mark = b
                .int(Scalar::U32, MARK * offsets.iter().position(|own| *own == tap.offset)? as i32);
            Some(b.access(Space::Buffer(tables[tap.plane]), mark, access.padded_size()))
        });
        let axes = loops.iter().flat_map(|each| each.axes.iter().zip((0..).map(Role::Axis)));
        let axes: Vec<_> = axes
            .map(|(index, role)| Assignment { index: *index, role, sharing: Sharing::default() })
            .collect();
        let nest = for_launch(checked("taps", b.finish()), &axes, facts, &[], None);
        (tidy(nest, &[]), tables)
    }

    fn all_offsets(&self) -> Vec<Vec<i32>> {
        let mut offsets: Vec<_> =
            self.stencils.taps().map(|(.., tap)| tap.offset.clone()).collect();
        offsets.sort();
        offsets.dedup();
        offsets
    }
}

/// The bytes between the marks of two offsets: enough for any scalar.
const MARK: i32 = 8;

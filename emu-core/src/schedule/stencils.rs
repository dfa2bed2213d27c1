//! Runs stencil after stencil in one kernel, in tiles that overlap.
//!
//! A workgroup's *region* is its tile and a halo around it. Each thread keeps a run of the region's
//! cells in registers, and publishes in workgroup memory what its neighbours read. With each loop,
//! wrong values creep in from the region's edge; the halo is wide enough that they miss the tile.
//!
//! Repeated loops go from the buffers to spare ones and back, by two kernels, since a halo must not
//! hold what a neighbour has already stored.

use super::grid::{bits, flatten};
use super::jam::{Extent, Lanes};
use super::specialise::specialise;
use super::{Schedule, Scheduled, finish, tidy};
use crate::analyse::{Cells, Geometry, Sharing, Stencils};
use crate::collective::passes::Purpose;
use crate::collective::privatise::{Assignment, privatise};
use crate::ir::*;
use crate::target::Target;
use std::collections::{BTreeMap, HashMap};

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
        let nest = checked("privatise", privatise(checked("taps", b.finish()), &axes));
        (tidy(checked("specialise", specialise(nest, facts, &[], None)), &[]), tables)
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

/// One thread's part of a region.
struct Thread<'a> {
    region: &'a Region<'a>,
    tables: &'a [BufferId],
    numbers: Vec<Number>,
    run: Vec<Vec<i32>>,
    /// Along each axis, where its first cell lies in the region, and among the cells that are kept.
    place: Vec<Value>,
    cell: Vec<Value>,
    /// Where the region's first cell lies among those.
    corner: Vec<Value>,
    /// For each plane, a variable for each of its cells.
    own: Vec<Vec<Var>>,
    /// Whether the whole region is [`Zone::Inside`].
    is_inside: bool,
}

impl<'a> Thread<'a> {
    fn new(b: &mut Builder, region: &'a Region<'a>, tables: &'a [BufferId]) -> Thread<'a> {
        let (schedule, zero) = (region.schedule, b.int(Scalar::U32, 0));
        let [place, cell, corner] = [(); 3].map(|()| vec![zero; schedule.axes.len()]);
        let mut thread = Thread {
            region,
            tables,
            numbers: region.numbers(),
            run: region.run(),
            place,
            cell,
            corner,
            own: Vec::new(),
            is_inside: false,
        };
        let (id, mut tile, mut shift) =
            (b.builtin(Builtin::Thread), b.builtin(Builtin::Workgroup), 0);
        for (rank, axis) in schedule.order().enumerate() {
            // The last axis takes all that is left, so that spare workgroups fall past its end.
            let (tiling, tiles, mut own) =
                (schedule.axes[axis], thread.number(b, Number::Tiles(axis)), tile);
            if rank + 1 < schedule.axes.len() {
                (own, tile) = (b.op(Op::Rem, &[tile, tiles]), b.op(Op::Div, &[tile, tiles]));
            }
            let (member, start) =
                (bits(b, id, shift, tiling.threads), b.op_by(Op::Mul, own, region.tile(axis)));
            let (place, edge) = (
                b.op_by(Op::Mul, member, tiling.adjacent),
                b.op_by(Op::Sub, start, region.halo(axis)[0]),
            );
            (thread.place[axis], thread.cell[axis]) = (place, b.op(Op::Add, &[edge, place]));
            thread.corner[axis] = edge;
            shift += tiling.threads.ilog2();
        }
        for plane in &region.stencils.planes {
            let name = b.buffers[plane.buffer.index()].name.clone();
            let vars: Vec<Var> = thread.run.iter().map(|_| b.declare(&name, plane.ty)).collect();
            thread.own.push(vars);
        }
        thread
    }

    fn number(&self, b: &mut Builder, number: Number) -> Value {
        let at = self.numbers.iter().position(|own| *own == number).expect("all are listed");
        b.param(Param::Planned(at as u16), Scalar::U32)
    }

    /// Runs the loops of `body`, with each plane coming `from` one buffer and going `to` another.
    fn run(&self, b: &mut Builder, body: &[Stmt], from: &[BufferId], to: &[BufferId]) {
        let stencils = self.region.stencils;
        let (loops, before): (Block, Block) = body.iter().cloned().partition(Stmt::is_loop);
        let mut names = Renames::default();
        ().statements(b, &mut names, &before);
        let loaded = || stencils.planes.iter().enumerate().filter(|(_, plane)| plane.is_loaded);
        loaded().for_each(|(plane, _)| self.load(b, plane, from[plane]));
        self.publish(b, loaded().map(|(plane, _)| plane));
        let round = |b: &mut Builder, _| {
            for (number, (by, planes)) in stencils.passes.iter().enumerate() {
                let each = ().block(b, &mut names.clone(), &loops[*by..=*by]);
                self.pass(b, *by, &each[0], planes);
                if stencils.repeats || number + 1 < stencils.passes.len() {
                    let stores = stencils.loops[*by].taps.iter().filter(|tap| tap.stores);
                    self.publish(b, stores.map(|tap| planes[tap.plane]));
                }
            }
        };
        let rounds = self.number(b, Number::Rounds);
        if stencils.repeats {
            b.count_to(rounds, round)
        } else {
            round(b, rounds)
        }
        let kept = stencils.planes.iter().enumerate().filter(|(_, plane)| plane.is_kept);
        kept.for_each(|(plane, _)| self.store(b, plane, to[plane]));
    }

    /// A zone's loop along an axis, as this thread meets it.
    fn extent(&self, b: &mut Builder, zone: Zone, axis: usize) -> Extent {
        let (start, count) =
            (self.number(b, Number::First(zone, axis)), self.number(b, Number::Count(zone, axis)));
        let (ordinal, first) =
            (b.builtin(Builtin::Ordinal(axis as u8)), b.op(Op::Sub, &[self.cell[axis], start]));
        let origin = b.op(Op::Sub, &[self.corner[axis], start]);
        Extent {
            tiling: self.region.schedule.axes[axis],
            ordinal,
            origin,
            first,
            count,
            sure: 0,
            skew: None,
        }
    }

    fn is_in(&self, b: &mut Builder, zone: Zone, cell: &[i32]) -> Value {
        cell.iter().enumerate().filter(|_| !self.is_inside).fold(
            b.bool(true),
            |all, (axis, offset)| {
                let (_, exists) = self.extent(b, zone, axis).has(b, *offset);
                b.and(all, exists)
            },
        )
    }

    /// Whether a round reads what a plane held in `cell` before it.
    fn is_carried(&self, b: &mut Builder, plane: usize, cell: &[i32]) -> Value {
        let is_set = match self.region.stencils.planes[plane].set_by {
            Some(by) => self.is_in(b, Zone::Domain(by), cell),
            None => b.bool(false),
        };
        b.not(is_set)
    }

    fn element(&self, b: &mut Builder, plane: usize, buffer: BufferId, cell: &[i32]) -> Access {
        let address = cell.iter().enumerate().fold(
            self.number(b, Number::Origin(plane)),
            |address, (axis, offset)| {
                let (cell, stride) = (
                    b.op_by(Op::Add, self.cell[axis], *offset),
                    self.number(b, Number::Stride(plane, axis)),
                );
                let moved = b.op(Op::Mul, &[cell, stride]);
                b.op(Op::Add, &[address, moved])
            },
        );
        b.access(
            Space::Buffer(buffer),
            address,
            self.region.stencils.planes[plane].ty.bytes().into(),
        )
    }

    fn load(&self, b: &mut Builder, plane: usize, buffer: BufferId) {
        for (cell, var) in self.run.iter().zip(&self.own[plane]) {
            let (exists, is_carried) =
                (self.is_in(b, Zone::Used(plane), cell), self.is_carried(b, plane, cell));
            let (is_needed, element) =
                (b.and(exists, is_carried), self.element(b, plane, buffer, cell));
            b.when(is_needed, |b| {
                let value = b.define(Def::Load(element), b.var(*var).ty);
                b.set(*var, value);
            });
        }
    }

    fn store(&self, b: &mut Builder, plane: usize, buffer: BufferId) {
        for (cell, var) in self.run.iter().zip(&self.own[plane]) {
            let mut valid = self.is_in(b, Zone::Kept(plane), cell);
            for (axis, offset) in cell.iter().enumerate() {
                let place =
                    b.op_by(Op::Add, self.place[axis], offset - self.region.halo(axis)[0] as i32);
                let is_right = b.op_by(Op::Lt, place, self.region.tile(axis));
                valid = b.and(valid, is_right);
            }
            if self.region.stencils.repeats {
                let (is_last, is_carried) =
                    (self.number(b, Number::IsLast), self.is_carried(b, plane, cell));
                let is_last = b.op_by(Op::Ne, is_last, 0);
                let is_read = b.op(Op::Or, &[is_last, is_carried]);
                valid = b.and(valid, is_read);
            }
            let (element, value) = (self.element(b, plane, buffer, cell), b.get(*var));
            b.store(Access { valid, ..element }, value);
        }
    }

    /// The words of a plane's table that hold `cell`.
    fn slots(&self, b: &mut Builder, plane: usize, cell: &[i32]) -> Vec<Access> {
        let region = self.region;
        let address = (0..cell.len()).fold(b.int(Scalar::U32, 0), |address, axis| {
            let unit: Vec<i32> = (0..cell.len()).map(|other| (other == axis).into()).collect();
            let moved = b.op_by(Op::Mul, self.place[axis], 4 * region.slots(&unit));
            b.op(Op::Add, &[address, moved])
        });
        let (first, offset) = (
            b.access(Space::Buffer(self.tables[plane]), address, 4),
            4 * (region.padding(plane).unwrap_or(0) as i32 + region.slots(cell)),
        );
        let layers = (0..region.table_bytes(plane)).step_by(region.layer_bytes(plane) as usize);
        layers.map(|layer| Access { offset: offset + layer as i32, ..first }).collect()
    }

    /// Lets other threads see the cells of `planes` that they read.
    fn publish(&self, b: &mut Builder, planes: impl Iterator<Item = usize>) {
        for plane in planes.collect::<std::collections::BTreeSet<_>>() {
            for (cell, var) in self.run.iter().zip(&self.own[plane]) {
                let reader = |offset: &[i32]| {
                    cell.iter().zip(offset).map(|(own, offset)| own - offset).collect()
                };
                if self.region.offsets(plane).any(|offset| !self.run.contains(&reader(offset))) {
                    let value = b.get(*var);
                    let words = b.words(value);
                    self.slots(b, plane, cell)
                        .into_iter()
                        .zip(words)
                        .for_each(|(slot, word)| b.store(slot, word));
                }
            }
        }
        b.push(Stmt::Barrier);
    }

    /// Runs loop number `by` on the thread's cells, with its taps standing for `planes`.
    fn pass(&self, b: &mut Builder, by: usize, each: &Stmt, planes: &[usize]) {
        let (offsets, mut taps) = (self.region.all_offsets(), BTreeMap::new());
        let body = flatten(b, each, Scalar::U32);
        let body = b.block(|b| {
            b.redirect(body, &mut |b, access| {
                let plane =
                    self.tables.iter().position(|table| Space::Buffer(*table) == access.space)?;
                let offset = (b.number(access.address)? as i32 + access.offset) / MARK;
                let ty = self.region.stencils.planes[plane].ty;
                let var = *taps
                    .entry((planes[plane], offset as usize))
                    .or_insert_with(|| b.new_var("tap".into(), ty, 1));
                Some(b.whole(var))
            });
        });
        let lanes = self.run.iter().map(|cell| {
            let mut names = Renames::default();
            for ((plane, offset), tap) in &taps {
                let cell: Vec<i32> =
                    cell.iter().zip(&offsets[*offset]).map(|(own, offset)| own + offset).collect();
                let own =
                    self.run.iter().position(|own| *own == cell).map(|at| self.own[*plane][at]);
                let var = own.unwrap_or_else(|| {
                    let (var, slots) = (b.declare_like(*tap), self.slots(b, *plane, &cell));
                    let words: Vec<Value> = slots
                        .into_iter()
                        .map(|slot| b.define(Def::Load(slot), Scalar::U32))
                        .collect();
                    let value = b.op(Op::FromWords(b.var(var).ty), &words);
                    b.set(var, value);
                    var
                });
                names.vars.insert(*tap, var);
            }
            names
        });
        let lanes = Lanes::of(lanes.collect());
        let extents: Vec<Extent> =
            (0..self.cell.len()).map(|axis| self.extent(b, Zone::Domain(by), axis)).collect();
        lanes.run_together(b, &extents, self.is_inside, &body, &|_, _| {});
    }
}

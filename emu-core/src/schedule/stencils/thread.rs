//! What one thread of a region does with its run of cells.

use super::*;
use crate::schedule::grid::bits;
use crate::schedule::jam::{Extent, Lanes};

/// One thread's part of a region.
pub(super) struct Thread<'a> {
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
    pub is_inside: bool,
}

impl<'a> Thread<'a> {
    pub fn new(b: &mut Builder, region: &'a Region<'a>, tables: &'a [BufferId]) -> Thread<'a> {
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
    pub fn run(&self, b: &mut Builder, body: &[Stmt], from: &[BufferId], to: &[BufferId]) {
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
    pub fn extent(&self, b: &mut Builder, zone: Zone, axis: usize) -> Extent {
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

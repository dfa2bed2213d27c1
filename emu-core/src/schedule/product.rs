//! Moves an inner loop that sums products of `f16`s, in `f32`, onto the matrix units.
//!
//! Two earlier kernels copy the factors into the layout that the units load, so the user's may have
//! any strides and sizes. Each workgroup then multiplies a square of results, and runs the rest of
//! their iterations.

use super::jam::{Edges, Extent, Lanes};
use super::span::{Span, find_loop};
use super::{Schedule, Tiling};
use crate::analyse::Survey;
use crate::ir::*;
use crate::target::Matrices;
use std::collections::BTreeSet;

/// The results that a thread finishes at once.
const ADJACENT: u32 = 4;

/// Such a loop. Many launches share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Contraction {
    /// The loop's index, and the value that multiplies.
    index: Value,
    term: Value,
    /// The factor that moves with the rows, and the one that moves with the columns.
    factors: [Factor; 2],
    /// An axis along which there are several products.
    batch: Option<usize>,
    /// Whether the last slab is not full.
    is_ragged: bool,
    units: Matrices,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Factor {
    value: Value,
    axis: usize,
    is_batched: bool,
    buffer: BufferId,
}

impl Contraction {
    /// The contraction in the last axis, if there is one, and its number of terms. Its columns lie
    /// along the `major` axis if they can.
    pub fn find(
        nest: &Nest,
        survey: &Survey,
        major: &dyn Fn() -> usize,
        units: Matrices,
    ) -> Option<(Contraction, u64)> {
        let axes: Vec<&For> =
            survey.axes.iter().map(|axis| find_loop(nest, axis.index)).collect::<Option<_>>()?;
        (axes.len() <= 3 && !survey.is_guarded && nest.floats != FloatMode::Exact).then_some(())?;
        // Otherwise a subgroup would finish more than a strip at once.
        (axes.iter().all(|axis| nest.has_fixed_bounds(axis)) && units.threads <= units.side.pow(2))
            .then_some(())?;
        axes.last()?.body.iter().find_map(|stmt| {
            let Stmt::For(each) = stmt else { return None };
            let (term, values) =
                summed_product(nest, &each.body).filter(|_| nest.has_fixed_bounds(each))?;
            let mut places = each.certain_stores();
            let stays = |all: BTreeSet<Value>| !all.contains(&each.index);
            places.any(|place| indices(nest, place.address).is_some_and(stays)).then_some(())?;
            let [start, end] = [each.start, each.end].map(|bound| survey.ranges.number(bound));
            let terms = u64::try_from(end? - start? + i128::from(each.inclusive)).ok()?;
            let [first, second] = values.map(|value| indices(nest, value));
            let inputs = [first?, second?];
            let moves = |k: usize, axis: usize| inputs[k].contains(&axes[axis].index);
            let is_known = |index: &Value| {
                *index == each.index || axes.iter().any(|axis| axis.index == *index)
            };
            inputs.iter().flatten().all(is_known).then_some(())?;
            let own_axis = |k: usize| {
                let own = (0..axes.len()).filter(|axis| moves(k, *axis) && !moves(1 - k, *axis));
                own.max_by_key(|axis| survey.axes[*axis].trips)
            };
            let (first, second) = ((0, own_axis(0)?), (1, own_axis(1)?));
            let own = if first.1 == major() { [second, first] } else { [first, second] };
            let batch = (0..axes.len()).find(|axis| own.iter().all(|own| own.1 != *axis));
            let factors = [0, 1].map(|number| {
                let (k, axis) = own[number];
                let is_batched = batch.is_some_and(|batch| moves(k, batch));
                Factor {
                    value: values[k],
                    axis,
                    is_batched,
                    buffer: BufferId::new(nest.buffers.len() + number),
                }
            });
            let is_ragged = terms % u64::from(units.side) != 0;
            Some((Contraction { index: each.index, term, factors, batch, is_ragged, units }, terms))
        })
    }

    /// Its rows and columns, and the products in its batch.
    pub fn shape(&self, counts: &[u64]) -> ([u64; 2], u64) {
        (self.factors.map(|factor| counts[factor.axis]), self.batch.map_or(1, |axis| counts[axis]))
    }

    pub fn slabs(&self, terms: u64) -> u64 {
        terms.div_ceil(self.units.side.into())
    }

    /// The buffer for each factor, and its bytes. The last square may reach past the last row.
    pub fn buffers(&self, counts: &[u64], terms: u64) -> [(BufferId, u64); 2] {
        self.factors.map(|factor| {
            let copies = if factor.is_batched { self.shape(counts).1 } else { 1 };
            let rows = counts[factor.axis].saturating_mul(self.slabs(terms)).saturating_mul(copies);
            let row_bytes = 2 * u64::from(self.units.side);
            (factor.buffer, rows.saturating_add(self.width().into()).saturating_mul(row_bytes))
        })
    }

    /// The side of a workgroup's square.
    fn width(&self) -> u32 {
        Product::FRAGMENTS * self.units.side
    }

    /// `nest` with those buffers.
    pub fn with_buffers(&self, nest: &Nest) -> Nest {
        let mut nest = nest.clone();
        for _ in self.factors {
            let id = nest.add_buffer("factor", BufferKind::Interim);
            nest.buffers[id.index()].written = false;
        }
        nest
    }

    /// The nest that fills the buffer of the factor with this number. None of its checks can fail.
    pub fn packing(&self, nest: &Nest, axes: &[Value], number: usize) -> Nest {
        let (Factor { value, axis, is_batched, buffer }, side) =
            (self.factors[number], self.units.side);
        let (mut b, _) = Builder::reopen(self.with_buffers(nest));
        b.buffers[buffer.index()].written = true;
        let batch = self.batch.filter(|_| is_batched).map(|batch| axes[batch]);
        let [terms, rows] = [self.index, axes[axis]].map(|index| Span::of(&mut b, nest, index));
        let (batch, width) =
            (batch.map(|index| Span::of(&mut b, nest, index)), b.int(Scalar::Usize, side));
        let slabs = b.method("div_ceil", &[terms.count, width]);
        let fill = |b: &mut Builder, copy: Value| {
            b.count_to(slabs, |b, slab| {
                b.count_to(rows.count, |b, row| {
                    let first = [(slabs, slab), (rows.count, row)].into_iter().fold(
                        copy,
                        |outer, (count, own)| {
                            let passed = b.op(Op::Mul, &[outer, count]);
                            b.op(Op::Add, &[passed, own])
                        },
                    );
                    let (first, passed) =
                        (b.op_by(Op::Mul, first, 2 * side), b.op_by(Op::Mul, slab, side));
                    for place in 0..side {
                        let term = b.op_by(Op::Add, passed, place);
                        let exists = if self.is_ragged {
                            b.op(Op::Lt, &[term, terms.count])
                        } else {
                            b.bool(true)
                        };
                        // Past the last term, the slab's first is read and dropped.
                        let term = b.op(Op::Select, &[exists, term, passed]);
                        let own = [(terms, term), (rows, row)]
                            .into_iter()
                            .chain(batch.map(|batch| (batch, copy)));
                        let values = own.map(|(range, ordinal)| range.at(b, ordinal)).collect();
                        let factor = again(b, &mut Renames { values, ..Renames::default() }, value);
                        let (bits, zero) = (b.op(Op::Word(0), &[factor]), b.int(Scalar::U32, 0));
                        let bits = b.op(Op::Select, &[exists, bits, zero]);
                        let (address, factor) =
                            (b.op_by(Op::Add, first, 2 * place), b.cast(bits, Scalar::U16));
                        let access = b.access(Space::Buffer(buffer), address, 2);
                        b.store(access, factor);
                    }
                })
            })
        };
        let only = b.int(Scalar::Usize, 0);
        match batch {
            Some(batch) => b.count_to(batch.count, fill),
            None => fill(&mut b, only),
        }
        checked("factor", b.finish())
    }

    /// A square for each workgroup, which is one subgroup.
    pub fn schedule(&self, axes: usize) -> Schedule {
        let (mut schedule, [rows, columns]) =
            (Schedule::plain(axes), self.factors.map(|own| own.axis));
        let across = self.width() / ADJACENT;
        let down = (self.units.threads / across).max(1);
        schedule.major = columns;
        schedule.axes[columns] = Tiling { threads: across, adjacent: ADJACENT, ..Tiling::ONE };
        schedule.axes[rows] = Tiling { threads: down, spread: self.width() / down, ..Tiling::ONE };
        schedule
    }

    /// Makes the loop add, in one pass, its result from a strip in workgroup memory. Handles stay.
    pub(super) fn redirect(&self, nest: Nest) -> (Nest, BufferId) {
        let (mut b, mut body) = Builder::reopen(nest);
        let (side, pitch) = (self.units.side, Product::pitch(self.units.side));
        let strip = b.add_buffer("strip", BufferKind::Workgroup(4 * side * pitch));
        retain(&mut body, &mut |stmt| {
            let Stmt::For(each) = stmt else { return true };
            if each.index == self.index {
                let start = b.block(|b| {
                    let [row, column] =
                        self.factors.map(|own| b.builtin(Builtin::Place(own.axis as u8)));
                    let row = b.op_by(Op::Rem, row, side);
                    let first = b.op_by(Op::Mul, row, pitch);
                    let element = b.op(Op::Add, &[first, column]);
                    let address = b.op_by(Op::Mul, element, 4);
                    let load = Def::Load(b.access(Space::Buffer(strip), address, 4));
                    b.values[self.term.index()].def = match b.def(self.term).operands()[..] {
                        [_, _, sum] => Def::Op(
                            Op::Add,
                            Values::from_slice(&[sum, b.define(load, Scalar::F32)]),
                        ),
                        _ => load,
                    };
                });
                each.body.splice(..0, start);
                (each.end, each.inclusive) = (each.start, true);
            }
            true
        });
        b.extend(body);
        (b.finish(), strip)
    }

    /// Multiplies the tile's square, and runs `body` for this thread's part of it.
    pub(super) fn run(
        &self,
        b: &mut Builder,
        strip: BufferId,
        extents: &[Extent],
        (names, is_ragged): (Renames, bool),
        body: &[Stmt],
        locate: &dyn Fn(&mut Builder, &mut Renames),
    ) {
        let exists = extents.iter().fold(b.bool(true), |all, extent| {
            let own = b.op(Op::Lt, &[extent.origin, extent.count]);
            b.and(all, own)
        });
        // naga lets no branch surround the units, so a spare workgroup repeats the first square.
        let zero = b.int(Scalar::U32, 0);
        let origins: Vec<Value> =
            extents.iter().map(|own| b.op(Op::Select, &[exists, own.origin, zero])).collect();
        // It follows the reciprocals of the axes.
        let slabs = b.param(Param::Planned(2 * extents.len() as u16), Scalar::U32);
        let strides =
            self.factors.map(|own| b.op_by(Op::Mul, extents[own.axis].count, self.units.side));
        let starts = [0, 1].map(|k| {
            let Factor { axis, is_batched, .. } = self.factors[k];
            let within = b.op_by(Op::Mul, origins[axis], self.units.side);
            let Some(batch) = self.batch.filter(|_| is_batched) else { return within };
            let passed = b.op(Op::Mul, &[origins[batch], slabs]);
            let first = b.op(Op::Mul, &[passed, strides[k]]);
            b.op(Op::Add, &[first, within])
        });
        let (factors, side) = (self.factors.map(|own| own.buffer), self.units.side);
        let product = |step| {
            Stmt::Product(Box::new(Product { factors, starts, strides, slabs, side, strip, step }))
        };
        b.push(product(ProductStep::Multiply));
        let ([rows, major], mut extents) = (self.factors.map(|own| own.axis), extents.to_vec());
        let Extent { tiling, first, .. } = extents[rows];
        let [strips, turns] =
            [Product::FRAGMENTS, side / tiling.threads].map(|count| b.int(Scalar::U32, count));
        b.count_to(strips, |b, number| {
            b.extend(vec![Stmt::Barrier, product(ProductStep::NextStrip), Stmt::Barrier]);
            let above = b.op_by(Op::Mul, number, side);
            let first = b.op(Op::Add, &[first, above]);
            b.when(exists, |b| {
                b.count_to(turns, |b, turn| {
                    let passed = b.op_by(Op::Mul, turn, tiling.threads);
                    (extents[rows].tiling.spread, extents[rows].first) =
                        (1, b.op(Op::Add, &[first, passed]));
                    let edges = Edges { major, margins: &[], is_ragged };
                    Lanes::new(&names, ADJACENT).run(b, &extents, edges, body, locate);
                })
            });
        });
    }
}

/// If all that `body` does is add a product of two `f16`s to one place: the product, and those two.
fn summed_product(nest: &Nest, body: &[Stmt]) -> Option<(Value, [Value; 2])> {
    let effects: Vec<&Stmt> =
        body.iter().filter(|stmt| !matches!(stmt, Stmt::Let(_) | Stmt::Check(_))).collect();
    let [Stmt::Store(place, sum)] = effects[..] else { return None };
    let is_inside =
        |value: Value| body.iter().any(|stmt| matches!(stmt, Stmt::Let(own) if *own == value));
    let is_old = |value: Value| *nest.def(value) == Def::Load(*place) && is_inside(value);
    let term = match nest.def(*sum) {
        Def::Op(Op::Add, both) => both[1 - both.iter().position(|own| is_old(*own))?],
        Def::Op(op, three) if op.name() == Some("mul_add") && is_old(three[2]) => *sum,
        _ => return None,
    };
    let Def::Op(op, operands) = nest.def(term) else { return None };
    let half = |value: Value| match nest.def(value) {
        Def::Op(Op::Cast(Scalar::F32), only) if nest.ty(only[0]) == Scalar::F16 => Some(only[0]),
        _ => None,
    };
    (is_inside(term) && (*op == Op::Mul || term == *sum)).then_some(())?;
    Some((term, [half(operands[0])?, half(operands[1])?]))
}

/// The indices that `value` is computed from, if it depends on nothing else that changes.
fn indices(nest: &Nest, value: Value) -> Option<BTreeSet<Value>> {
    let (mut open, mut seen) = (vec![value], BTreeSet::from([value]));
    while let Some(value) = open.pop() {
        match nest.def(value) {
            Def::Load(access) if nest.is_read_only(access.space) => {
                open.extend(seen.insert(access.address).then_some(access.address))
            }
            Def::Op(_, operands) => open.extend(operands.iter().filter(|own| seen.insert(**own))),
            Def::Const(_) | Def::Param(_) | Def::Index => {}
            _ => return None,
        }
    }
    seen.retain(|value| *nest.def(*value) == Def::Index);
    Some(seen)
}

/// Computes such a value here. Its loads are known to be in range.
fn again(b: &mut Builder, names: &mut Renames, old: Value) -> Value {
    if !names.values.contains_key(&old) && !b.def(old).floats() {
        let def = match b.def(old).clone() {
            Def::Load(access) => Def::Load(Access {
                address: again(b, names, access.address),
                valid: b.bool(true),
                ..access
            }),
            def => def.map(|operand| again(b, names, operand)),
        };
        names.redefine(b, old, def);
    }
    names.value(old)
}

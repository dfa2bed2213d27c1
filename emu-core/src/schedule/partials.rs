//! Cuts a long inner reduction or scan into stretches, where there are too few iterations around it to fill
//! the device.
//!
//! A first kernel has the stretches as a new outermost axis, and stores their totals. In the loop's own
//! kernel, the reduction then takes those totals, and the passes that are left over.
//!
//! For a scan, that kernel also leaves the running value at the start of each stretch. A third then
//! runs the stretches in full.

use super::span::{Span, find_loop, has_fixed_axes};
use crate::analyse::{Parallel, Sharing, Step, Survey, mark_accumulations};
use crate::ir::*;

/// Such a reduction. Many launches share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Partials {
    index: Value,
    axes: Vec<Value>,
    totals: Vec<Total>,
    /// The passes in a stretch.
    stretch: u32,
    pub is_scan: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Total {
    accesses: Vec<Access>,
    /// The one of them that stands for all outside the loop.
    model: Access,
    op: Op,
    ty: Scalar,
    /// Its value for each stretch, and within that for each iteration of the axes.
    buffer: BufferId,
}

impl Partials {
    /// `None` unless the loop `inner` of the last axis only accumulates or only scans, and can run
    /// without the stores and loops before it. `stretch` is given the bytes of an iteration's totals.
    pub fn of(
        nest: &Nest,
        survey: &Survey,
        inner: &Parallel,
        stretch: impl Fn(u64) -> u32,
    ) -> Option<Partials> {
        let axes: Vec<Value> = survey.axes.iter().map(|axis| axis.index).collect();
        let is_certain = has_loop(survey.body(nest)?, inner.index);
        (has_fixed_axes(nest, survey) && is_certain).then_some(())?;
        // The passes that are left over must have a first index, even if there are none.
        let each = find_loop(nest, inner.index)
            .filter(|each| !each.inclusive && nest.has_fixed_bounds(each))?;
        let totals =
            inner.sharing.accumulators.iter().zip(nest.buffers.len()..).map(|(own, id)| {
                let (Combiner::Op(op), [place]) = (own.combiner, &own.places[..]) else {
                    return None;
                };
                let (accesses, ty) = (place.accesses.clone(), place.ty);
                let model = model(survey, each, &accesses)?;
                let is_computed =
                    [model.address, model.valid].iter().all(|own| nest.inputs(*own).is_some());
                (ty.bytes() >= 4 && is_computed).then_some(Total {
                    accesses,
                    model,
                    op,
                    ty,
                    buffer: BufferId::new(id),
                })
            });
        let totals: Vec<Total> = totals.collect::<Option<_>>()?;

        let is_inner = |stmt: &&Stmt| matches!(stmt, Stmt::For(own) if own.index == each.index);
        let before = || statements(&nest.body).take_while(|stmt| !is_inner(stmt));
        let is_written = |access: &Access| {
            matches!(access.space, Space::Buffer(_)) && !nest.is_read_only(access.space)
        };
        let reads_no_store = before()
            .filter_map(|stmt| nest.access_of(stmt))
            .all(|(access, stores)| stores || !is_written(access));
        let own: Vec<Space> = declared(&each.body).map(Space::Var).collect();
        let only_accumulates = statements(&each.body).filter_map(|stmt| nest.access_of(stmt)).all(
            |(access, stores)| {
                inner.sharing.covers(access)
                    || own.contains(&access.space)
                    || !(stores || is_written(access))
            },
        );
        let is_first = before().filter(|stmt| stmt.is_loop()).count() == axes.len();
        let Sharing { accumulators, .. } = &inner.sharing;
        let is_scan = accumulators.first()?.is_scan;
        let is_simple = inner.sharing
            == Sharing { accumulators: accumulators.clone(), ..Sharing::default() }
            && accumulators.iter().all(|own| own.is_scan == is_scan);
        let is_alone =
            if is_scan { has_own_buffers(nest, each, &inner.sharing) } else { only_accumulates };
        (reads_no_store && is_alone && is_first && is_simple).then_some(())?;
        let stretch = stretch(totals.iter().map(|own| u64::from(own.ty.bytes())).sum());
        Some(Partials { index: inner.index, axes, totals, stretch, is_scan })
    }

    /// The buffer for each total, and its bytes.
    pub fn buffers(&self, iterations: u64, passes: u64) -> impl Iterator<Item = (BufferId, u64)> {
        let count = passes / u64::from(self.stretch) * iterations;
        self.totals.iter().map(move |own| (own.buffer, count * u64::from(own.ty.bytes())))
    }

    /// The nest that totals the stretches, or else runs them in full from the values in the cells.
    pub fn stretches(&self, nest: &Nest, is_full: bool) -> Nest {
        let (mut b, body) = self.reopen(nest, !is_full);
        let (outer, header) = body.split_last().expect("it has a loop");
        let (mut names, mut pass) = (
            Renames::default(),
            Stretches { own: self, nest, number: None, cells: Vec::new(), is_full, is_done: false },
        );
        pass.statements(&mut b, &mut names, header);
        let count = self.count(&mut b, nest);
        b.count_to(count, |b, number| {
            pass.number = Some(number);
            pass.statement(b, &mut names, outer)
        });
        finished(b)
    }

    /// The nest that does the rest.
    pub fn rest(&self, nest: &Nest) -> Nest {
        let (mut b, body) = self.reopen(nest, self.is_scan);
        Rest { own: self, nest }.statements(&mut b, &mut Renames::default(), &body);
        finished(b)
    }

    fn reopen(&self, nest: &Nest, is_written: bool) -> (Builder, Block) {
        let (mut b, body) = Builder::reopen(nest.clone());
        for _ in &self.totals {
            let id = b.add_buffer("partial", BufferKind::Interim);
            b.buffers[id.index()].written = is_written;
        }
        (b, body)
    }

    /// The number of whole stretches.
    fn count(&self, b: &mut Builder, nest: &Nest) -> Value {
        let passes = Span::of(b, nest, self.index).count;
        b.op_by(Op::Div, passes, self.stretch)
    }

    /// The loop's index at the start of the stretch with this `number`.
    fn start(&self, b: &mut Builder, nest: &Nest, number: Value) -> Value {
        let passed = b.op_by(Op::Mul, number, self.stretch);
        Span::of(b, nest, self.index).at(b, passed).1
    }

    /// Where each total of that stretch is, for the current iteration of the axes.
    fn cells(&self, b: &mut Builder, names: &Renames, nest: &Nest, number: Value) -> Vec<Access> {
        let element = super::span::flat_ordinal(b, names, nest, &self.axes, number);
        let cells = self.totals.iter().map(|Total { ty, buffer, .. }| {
            let address = b.op_by(Op::Mul, element, ty.bytes());
            b.access(Space::Buffer(*buffer), address, ty.bytes().into())
        });
        cells.collect()
    }
}

/// One of a total's `accesses` that any iteration of the axes may make, whatever `each` does in it.
fn model(survey: &Survey, each: &For, accesses: &[Access]) -> Option<Access> {
    let certain = each.certain_stores().find(|own| accesses.contains(own));
    let is_free = |step: &Step| !survey.is_axis(step.index) || step.made == (0..step.trips.into());
    let mut traffic = survey.traffic.iter().filter(|own| accesses.contains(&own.access));
    let is_anywhere = traffic.all(|own| own.is_linear && own.steps.iter().all(is_free))
        && accesses.iter().all(|own| own.valid == accesses[0].valid);
    certain.or(accesses.first().filter(|_| is_anywhere)).copied()
}

/// Whether nothing but `each` uses the buffers that it writes, and it reads them before it does so.
/// The `sharing` is its own.
fn has_own_buffers(nest: &Nest, each: &For, sharing: &Sharing) -> bool {
    let accesses = |block| {
        let all = statements(block).filter_map(|stmt| nest.any_access_of(stmt));
        all.filter(|(own, _)| {
            matches!(own.space, Space::Buffer(_))
                && !nest.is_read_only(own.space)
                && !sharing.covers(own)
        })
        .map(|(own, stores)| (own.space, stores))
    };
    let inside: Vec<_> = accesses(&each.body).collect();
    let is_reread = |(at, (space, stores)): (usize, &(Space, bool))| {
        !stores && inside[..at].contains(&(*space, true))
    };
    let uses = accesses(&nest.body).filter(|(space, _)| inside.iter().any(|own| own.0 == *space));
    uses.count() == inside.len()
        && !inside.iter().enumerate().any(is_reread)
        && !statements(&each.body).any(Stmt::is_loop)
}

fn finished(b: Builder) -> Nest {
    let nest = super::prune(checked("partials", b.finish()), super::Roots::AllBut(&[]));
    mark_accumulations(nest)
}

struct Stretches<'a> {
    own: &'a Partials,
    nest: &'a Nest,
    number: Option<Value>,
    /// Empty before the loop.
    cells: Vec<Access>,
    is_full: bool,
    is_done: bool,
}

impl Rewrite for Stretches<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let Stretches { own, nest, .. } = *self;
        let cell = nest.access_of(stmt).and_then(|(access, _)| {
            self.cells.get(own.totals.iter().position(|total| total.accesses.contains(access))?)
        });
        match (stmt, cell.copied(), self.number) {
            _ if self.is_done => {}
            (Stmt::Let(value), Some(cell), _) => names.redefine(b, *value, Def::Load(cell)),
            (Stmt::Store(_, value), Some(cell), _) => b.store(cell, names.value(*value)),
            (Stmt::Store(Access { space: Space::Buffer(_), .. }, _), ..)
                if !self.is_full || self.cells.is_empty() => {}
            (Stmt::For(each), _, Some(number)) if each.index == own.index => {
                self.cells = own.cells(b, names, nest, number);
                for (total, cell) in own.totals.iter().zip(&mut self.cells) {
                    let mut first = b.identity(total.op, total.ty);
                    if self.is_full {
                        let running = b.declare("running", total.ty);
                        (first, *cell) = (b.define(Def::Load(*cell), total.ty), b.whole(running));
                    }
                    b.store(*cell, first);
                }
                let (start, passes) =
                    (own.start(b, nest, number), b.int(b.ty(each.index), own.stretch));
                b.count_to(passes, |b, pass| {
                    names.values.insert(each.index, b.op(Op::Add, &[start, pass]));
                    self.statements(b, names, &each.body);
                });
                self.is_done = true;
            }
            _ => self.copy(b, names, stmt),
        }
    }
}

struct Rest<'a> {
    own: &'a Partials,
    nest: &'a Nest,
}

impl Rewrite for Rest<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let Rest { own, nest } = *self;
        let each = match stmt {
            Stmt::For(each) if each.index == own.index => each,
            _ => return self.copy(b, names, stmt),
        };
        let count = own.count(b, nest);
        b.count_to(count, |b, number| {
            for (total, cell) in own.totals.iter().zip(own.cells(b, names, nest, number)) {
                let (mut names, first) = (names.clone(), total.model);
                let [address, valid] =
                    [first.address, first.valid].map(|own| names.recompute(b, own));
                let place = Access { address, valid, ..names.access(&first) };
                let both = [place, cell].map(|access| b.define(Def::Load(access), total.ty));
                let sum = b.op(total.op, &both);
                b.store(place, sum);
                if own.is_scan {
                    b.store(cell, both[0]);
                }
            }
        });
        let start = own.start(b, nest, count);
        self.copy(b, names, &Stmt::For(For { start, ..each.clone() }));
    }
}

//! Moves an iteration's first inner loops to a nest of their own, which hands their totals on through
//! memory. Each part can then be scheduled by itself. So threads can share a row's sum although the rows
//! are scanned or searched, and that sum is not repeated by every pass. And the dot products from which an
//! iteration picks or sums become one product of matrices.

use super::prune::{Roots, prune};
use super::span::{flat_ordinal, has_fixed_axes};
use crate::analyse::{Survey, has_rounded_branch};
use crate::ir::*;
use foldhash::HashSet;
use std::collections::BTreeSet;

/// The most loops that move, and the most totals that they hand on.
const MAX_MOVED: usize = 8;

/// Such a move. Many launches share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Relay {
    /// The loops for each of whose iterations the totals are kept.
    axes: Vec<Value>,
    /// Whether the last of those is an inner loop.
    is_nested: bool,
    /// The statements that move, by their numbers in the order of the code. Each is a loop, or has one.
    moved: Vec<usize>,
    /// What iterations have in common, which only the second part may use.
    shared: BTreeSet<Space>,
}

/// What a [`Relay`] makes of a nest.
pub(crate) struct Relayed {
    pub first: Nest,
    pub rest: Nest,
    /// Each buffer that has a total for every iteration of the axes, and the bytes of one.
    pub totals: Vec<(BufferId, u64)>,
}

impl Relay {
    /// Those that may be possible, from the one that moves only the first loop to the one that moves most.
    pub fn all(nest: &Nest, survey: &Survey) -> Vec<Relay> {
        let Some(none) = Relay::empty(nest, survey) else { return Vec::new() };
        let (mut moved, mut next) = (Vec::new(), 0);
        for (number, stmt) in statements(&nest.body).enumerate() {
            match stmt {
                _ if number < next => {}
                Stmt::For(each) if survey.is_axis(each.index) => {}
                _ if moved.len() < MAX_MOVED && none.can_move(nest, stmt) => {
                    moved.push(number);
                    next = number + stmt.statements().count();
                }
                _ if stmt.is_loop() => break,
                _ => {}
            }
        }
        let relay = |count| Relay { moved: moved[..count].to_vec(), ..none.clone() };
        (1..=moved.len()).map(relay).collect()
    }

    /// The one that takes `inner` out of the inner loop `outer`, and out of any branches there. It then
    /// runs for all of that loop's passes at once.
    pub fn out_of(nest: &Nest, survey: &Survey, [outer, inner]: [&For; 2]) -> Option<Relay> {
        let mut own = Relay { is_nested: true, ..Relay::empty(nest, survey)? };
        (nest.has_fixed_bounds(outer) && escapes(&outer.body).is_empty()).then_some(())?;
        own.axes.push(outer.index);
        own.shared.extend(nest.outliving(&outer.body));
        let mut all = statements(&nest.body).enumerate();
        let (number, inner) = all.find(|own| has_loop(std::slice::from_ref(own.1), inner.index))?;
        own.moved.push(number);
        own.can_move(nest, inner).then_some(own)
    }

    fn empty(nest: &Nest, survey: &Survey) -> Option<Relay> {
        let axes: Vec<Value> = survey.axes.iter().map(|axis| axis.index).collect();
        let sharing = &survey.axes[0].sharing;
        let is_simple = !sharing.has_atomics && survey.crew.is_none() && !has_prints(&nest.body);
        (is_simple && has_fixed_axes(nest, survey)).then_some(())?;
        let shared = survey.traffic.iter().filter(|own| {
            let kind = nest.buffers[own.buffer.index()].kind;
            sharing.covers(&own.access)
                || matches!(kind, BufferKind::Unique(_, Some(_)) | BufferKind::Pushed { .. })
        });
        let totals = sharing.accumulators.iter().flat_map(|own| &own.places);
        let shared = shared.map(|own| &own.access).chain(totals.map(|own| &own.accesses[0]));
        let shared = shared.map(|access| access.space).collect();
        Some(Relay { axes, is_nested: false, moved: Vec::new(), shared })
    }

    fn can_move(&self, nest: &Nest, stmt: &Stmt) -> bool {
        let block = std::slice::from_ref(stmt);
        let is_axis =
            |own: &Stmt| matches!(own, Stmt::For(each) if self.axes.contains(&each.index));
        stmt.statements().any(Stmt::is_loop)
            && !stmt.statements().any(is_axis)
            && escapes(block).is_empty()
            && !has_breaks(block)
            && used(nest, block).is_disjoint(&self.shared)
    }

    /// Whether the loop with this `index` is the last that moves, and another stays.
    pub fn cuts_after(&self, nest: &Nest, index: Value) -> bool {
        let mut rest = statements(&nest.body).skip(self.last());
        matches!(rest.next(), Some(Stmt::For(each)) if each.index == index
            && rest.skip(statements(&each.body).count()).any(Stmt::is_loop))
    }

    /// The statements of `nest` that move.
    pub fn moved<'a>(&self, nest: &'a Nest) -> impl Iterator<Item = &'a Stmt> {
        let all = statements(&nest.body).enumerate();
        all.filter(|(number, _)| self.moved.contains(number)).map(|(_, stmt)| stmt)
    }

    /// `None` if the parts need more of each other than a few totals.
    pub fn apply(&self, nest: &Nest) -> Option<Relayed> {
        let all: Vec<&Stmt> = statements(&nest.body).collect();
        let (mut both, mut cut) = (Nest { body: Vec::new(), ..nest.clone() }, Cut::default());
        for (number, stmt) in all.iter().copied().enumerate().take(self.last() + 1) {
            let block = std::slice::from_ref(stmt);
            if self.moved.contains(&number) {
                let vars = nest.outliving(block).into_iter().filter_map(|space| match space {
                    Space::Var(var) => Some(var),
                    Space::Buffer(_) => None,
                });
                let totals = vars.map(|var| (var, both.add_buffer("total", BufferKind::Interim)));
                cut.moved.push((stmt, totals.collect()));
                cut.taken.extend(used(nest, block));
            }
            cut.early.insert(std::ptr::from_ref(stmt));
        }
        let [first, rest] = [true, false].map(|is_first| {
            let (mut b, _) = Builder::reopen(both.clone());
            let mut part = Part { own: self, cut: &cut, nest, is_first };
            part.statements(&mut b, &mut Renames::default(), &nest.body);
            checked("relay", b.finish())
        });
        let rest = prune(rest, Roots::AllBut(&[]));
        let needed = used(&rest, &rest.body);
        let totals = cut.moved.iter().flat_map(|own| own.1.clone());
        let (totals, unused): (Vec<_>, Vec<_>) =
            totals.partition(|(_, id)| needed.contains(&Space::Buffer(*id)));
        let unused: Vec<BufferId> = unused.iter().map(|(_, id)| *id).collect();
        let first = prune(first, Roots::AllBut(&unused));
        let is_plain = |(var, _): &(Var, _)| nest.var(*var).len == 1 && !nest.var(*var).is_address;
        let is_possible = totals.len() <= MAX_MOVED
            && totals.iter().all(is_plain)
            && used(&first, &first.body).is_disjoint(&self.shared)
            && cut.is_unnoticed(nest, &first);
        let bytes = |var| u64::from(nest.var(var).ty.bytes().max(4));
        let totals = totals.iter().map(|(var, id)| (*id, bytes(*var))).collect();
        is_possible.then_some(Relayed { first, rest, totals })
    }

    fn last(&self) -> usize {
        self.moved[self.moved.len() - 1]
    }
}

/// The spaces that `block` loads from or stores to.
fn used(nest: &Nest, block: &[Stmt]) -> BTreeSet<Space> {
    statements(block).filter_map(|stmt| Some(nest.access_of(stmt)?.0.space)).collect()
}

/// A [`Relay`] in terms of one nest's statements.
#[derive(Default)]
struct Cut<'a> {
    /// Each with the variables that outlive it, and their buffers.
    moved: Vec<(&'a Stmt, Vec<(Var, BufferId)>)>,
    /// The statements up to the last of those.
    early: HashSet<*const Stmt>,
    /// What the moved statements use. The early stores to that move as well.
    taken: BTreeSet<Space>,
}

impl Cut<'_> {
    /// Whether the early statements that stay get the same values and take the same branches.
    fn is_unnoticed(&self, nest: &Nest, first: &Nest) -> bool {
        let (used, changed) = (used(first, &first.body), first.stored(&first.body));
        let moved = self.moved.iter().flat_map(|own| own.0.statements());
        let moved: HashSet<*const Stmt> = moved.map(std::ptr::from_ref).collect();
        let stays = |stmt: *const Stmt| self.early.contains(&stmt) && !moved.contains(&stmt);
        let stay: Vec<&Stmt> = statements(&nest.body).filter(|stmt| stays(*stmt)).collect();
        let keeps_order = |stmt: &&Stmt| match nest.access_of(stmt) {
            Some((Access { space: Space::Var(_), .. }, _)) | None => true,
            Some((Access { space, .. }, true)) => {
                self.taken.contains(space) || !used.contains(space)
            }
            Some((Access { space, .. }, false)) => !changed.contains(space),
        };
        stay.iter().all(keeps_order) && !has_rounded_branch(nest, &stay)
    }
}

struct Part<'a> {
    own: &'a Relay,
    cut: &'a Cut<'a>,
    nest: &'a Nest,
    is_first: bool,
}

impl Part<'_> {
    /// Stores a total to its `buffer` in the first part, and loads it in the other.
    fn hand_on(&self, b: &mut Builder, names: &Renames, var: Var, buffer: BufferId) {
        let (none, ty) = (b.int(Scalar::Usize, 0), b.var(var).ty);
        // Neighbouring threads must not store to parts of one word.
        let held = if ty.bytes() < 4 { Scalar::U32 } else { ty };
        let element = flat_ordinal(b, names, self.nest, &self.own.axes, none);
        let address = b.op_by(Op::Mul, element, held.bytes());
        let cell = b.access(Space::Buffer(buffer), address, held.bytes().into());
        let converted = |b: &mut Builder, op, own| if held == ty { own } else { b.op(op, &[own]) };
        if self.is_first {
            let total = b.get(var);
            let total = converted(b, Op::Word(0), total);
            b.store(cell, total);
        } else {
            let total = b.define(Def::Load(cell), held);
            let total = converted(b, Op::FromWords(ty), total);
            b.set(var, total);
        }
    }
}

impl Rewrite for Part<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let Cut { moved, early, taken } = self.cut;
        if let Some((_, totals)) = moved.iter().find(|own| std::ptr::eq(own.0, stmt)) {
            if self.is_first {
                ().statement(b, names, stmt);
            }
            return totals
                .iter()
                .for_each(|(var, id)| self.hand_on(b, names, names.var(*var), *id));
        }
        if let Stmt::If(_, then, otherwise) = stmt
            && self.is_first
            && self.own.is_nested
            && let Some(side) = [then, otherwise]
                .into_iter()
                .find(|side| statements(side).any(|own| std::ptr::eq(own, moved[0].0)))
        {
            return self.statements(b, names, side);
        }
        let is_here = match stmt {
            _ if !early.contains(&std::ptr::from_ref(stmt)) => !self.is_first,
            Stmt::Store(Access { space: space @ Space::Buffer(_), .. }, _) => {
                taken.contains(space) == self.is_first
            }
            // A loop that stayed for its checks would keep the inner loop from becoming an axis.
            Stmt::Check(_) => self.is_first != self.own.is_nested,
            Stmt::Break => !self.is_first,
            _ => true,
        };
        if is_here {
            self.copy(b, names, stmt);
        }
    }
}

//! Moves an iteration's first inner loops to a nest of their own, which hands their totals on through
//! memory. Each part can then be scheduled by itself. So threads can share a row's sum although the rows
//! are scanned or searched, and that sum is not repeated by every pass.

use super::prune::{Roots, prune};
use super::span::{find_loop, flat_ordinal};
use crate::analyse::{Survey, has_rounded_branch};
use crate::ir::*;
use foldhash::HashSet;
use std::collections::BTreeSet;

/// The most loops that move, and the most totals that they hand on.
const MAX_MOVED: usize = 8;

/// Such a move. Many launches share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Relay {
    axes: Vec<Value>,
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
        let axes: Vec<Value> = survey.axes.iter().map(|axis| axis.index).collect();
        let sharing = &survey.axes[0].sharing;
        let is_fixed =
            |index: &Value| find_loop(nest, *index).is_some_and(|each| nest.has_fixed_bounds(each));
        if !axes.iter().all(is_fixed) || sharing.has_atomics || has_prints(&nest.body) {
            return Vec::new();
        }
        let shared = survey.traffic.iter().filter(|own| {
            let kind = nest.buffers[own.buffer.index()].kind;
            sharing.covers(&own.access)
                || matches!(kind, BufferKind::Unique(_, Some(_)) | BufferKind::Pushed { .. })
        });
        let totals = sharing.accumulators.iter().flat_map(|own| &own.places);
        let shared = shared.map(|own| &own.access).chain(totals.map(|own| &own.accesses[0]));
        let shared: BTreeSet<Space> = shared.map(|access| access.space).collect();
        let is_movable = |stmt: &Stmt| {
            let block = std::slice::from_ref(stmt);
            let is_axis = |own: &Stmt| matches!(own, Stmt::For(each) if survey.is_axis(each.index));
            stmt.statements().any(Stmt::is_loop)
                && !stmt.statements().any(is_axis)
                && escapes(block).is_empty()
                && !has_breaks(block)
                && used(nest, block).is_disjoint(&shared)
        };
        let (mut moved, mut next) = (Vec::new(), 0);
        for (number, stmt) in statements(&nest.body).enumerate() {
            match stmt {
                _ if number < next => {}
                Stmt::For(each) if survey.is_axis(each.index) => {}
                _ if moved.len() < MAX_MOVED && is_movable(stmt) => {
                    moved.push(number);
                    next = number + stmt.statements().count();
                }
                _ if stmt.is_loop() => break,
                _ => {}
            }
        }
        let relay = |count| Relay {
            axes: axes.clone(),
            moved: moved[..count].to_vec(),
            shared: shared.clone(),
        };
        (1..=moved.len()).map(relay).collect()
    }

    /// Whether the loop with this `index` is the last that moves, and another stays.
    pub fn cuts_after(&self, nest: &Nest, index: Value) -> bool {
        let mut rest = statements(&nest.body).skip(self.last());
        matches!(rest.next(), Some(Stmt::For(each)) if each.index == index
            && rest.skip(statements(&each.body).count()).any(Stmt::is_loop))
    }

    /// `None` if the parts need more of each other than a few totals.
    pub fn apply(&self, nest: &Nest) -> Option<Relayed> {
        let all: Vec<&Stmt> = statements(&nest.body).collect();
        let (mut both, mut cut) = (Nest { body: Vec::new(), ..nest.clone() }, Cut::default());
        for (number, stmt) in all.iter().copied().enumerate().take(self.last() + 1) {
            let block = std::slice::from_ref(stmt);
            if self.moved.contains(&number) {
                let vars = nest.stored(block).into_iter().filter_map(|space| match space {
                    Space::Var(var) if declared(block).all(|own| own != var) => Some(var),
                    _ => None,
                });
                let totals = vars.map(|var| (var, both.add_buffer("total", BufferKind::Interim)));
                cut.moved.push((stmt, totals.collect()));
                cut.taken.extend(used(nest, block));
            }
            cut.early.insert(std::ptr::from_ref(stmt));
        }
        let [first, rest] = [true, false].map(|is_first| {
            let (mut b, _) = Builder::reopen(both.clone());
            let mut part = Part { cut: &cut, nest, axes: &self.axes, is_first };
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
    /// The statements up to the last of those. Their checks move too.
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
    cut: &'a Cut<'a>,
    nest: &'a Nest,
    axes: &'a [Value],
    is_first: bool,
}

impl Part<'_> {
    /// Stores a total to its `buffer` in the first part, and loads it in the other.
    fn hand_on(&self, b: &mut Builder, names: &Renames, var: Var, buffer: BufferId) {
        let (none, ty) = (b.int(Scalar::Usize, 0), b.var(var).ty);
        // Neighbouring threads must not store to parts of one word.
        let held = if ty.bytes() < 4 { Scalar::U32 } else { ty };
        let element = flat_ordinal(b, names, self.nest, self.axes, none);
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
        let is_here = match stmt {
            _ if !early.contains(&std::ptr::from_ref(stmt)) => !self.is_first,
            Stmt::Store(Access { space: space @ Space::Buffer(_), .. }, _) => {
                taken.contains(space) == self.is_first
            }
            Stmt::Check(_) => self.is_first,
            Stmt::Break => !self.is_first,
            _ => true,
        };
        if is_here {
            self.copy(b, names, stmt);
        }
    }
}

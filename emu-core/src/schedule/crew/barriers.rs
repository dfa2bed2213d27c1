//! Puts a barrier only where a thread is about to use what another may have used since the last one.

use super::widen::Regions;
use crate::ir::*;
use foldhash::HashMap;
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    buffer: BufferId,
    stores: bool,
    by: Who,
}

/// Two uses by the same, other than by anyone, may come in either order or are in one thread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Who {
    Anyone,
    FirstThread,
    /// The thread that the rule with this number gives the element to.
    Owner(u16),
    /// Threads that only combine it with something by the operation with this name.
    Contributors(Option<&'static str>),
}

type Uses = BTreeSet<Use>;

pub(super) fn place(mut nest: Nest, regions: &Regions) -> Nest {
    let body = std::mem::take(&mut nest.body);
    let mut placer = Placer {
        observed: nest.observed(&body),
        nest: &nest,
        regions,
        exits: HashMap::default(),
        waiting: HashMap::default(),
    };
    Nest { body: placer.block(&body, &mut Uses::new()), ..nest }
}

struct Placer<'a> {
    nest: &'a Nest,
    regions: &'a Regions,
    observed: BTreeSet<Value>,
    /// The uses that no barrier has followed on the ways to the end of each scope.
    exits: HashMap<Label, Uses>,
    /// For each compound statement so far, whether it needs a barrier inside whatever came before.
    waiting: HashMap<*const Stmt, bool>,
}

impl Placer<'_> {
    /// `block` with its barriers. `open` has the uses since the last, before it and then after it.
    fn block(&mut self, block: &[Stmt], open: &mut Uses) -> Block {
        let mut placed = Block::new();
        for stmt in block {
            let is_region =
                matches!(stmt, Stmt::Scope(label, _) if self.regions.contains_key(label));
            let is_compound = !is_region && stmt.blocks().iter().any(|inner| !inner.is_empty());
            // If it needs none inside, one barrier before it does for all its passes and branches.
            if is_compound && self.waits_inside(stmt) {
                placed.push(self.inside(stmt, open));
                continue;
            }
            let mut uses = Uses::new();
            self.add_uses(stmt, None, &mut uses);
            for (barrier, is_workgroup) in
                [(Stmt::Barrier, true), (Stmt::Fence(Fence::Workgroup), false)]
            {
                let is_covered =
                    |own: &Use| self.nest.is_workgroup(Space::Buffer(own.buffer)) == is_workgroup;
                let is_needed = open.iter().any(|earlier| {
                    is_covered(earlier) && uses.iter().any(|own| conflict(earlier, own))
                });
                let is_given =
                    self.nest.waits(stmt) && matches!(stmt, Stmt::Fence(_)) != is_workgroup;
                if is_needed || is_given {
                    open.retain(|earlier| !is_covered(earlier));
                }
                placed.extend(is_needed.then_some(barrier));
            }
            open.extend(uses);
            for label in escapes(std::slice::from_ref(stmt)) {
                self.exits.entry(label).or_default().extend(&*open);
            }
            if !matches!((placed.last(), stmt), (Some(Stmt::Fence(Fence::Device)), Stmt::Fence(_)))
            {
                placed.push(stmt.clone());
            }
        }
        if matches!(block.last(), Some(Stmt::Exit(_))) {
            open.clear();
        }
        placed
    }

    fn waits_inside(&mut self, stmt: &Stmt) -> bool {
        if !self.waiting.contains_key(&std::ptr::from_ref(stmt)) {
            let waits =
                self.inside(stmt, &mut Uses::new()).statements().any(|own| self.nest.waits(own));
            self.waiting.insert(stmt, waits);
        }
        self.waiting[&std::ptr::from_ref(stmt)]
    }

    /// A compound statement with its barriers.
    fn inside(&mut self, stmt: &Stmt, open: &mut Uses) -> Stmt {
        match stmt {
            Stmt::If(condition, then, otherwise) => {
                let mut other = open.clone();
                let (then, otherwise) = (self.block(then, open), self.block(otherwise, &mut other));
                open.extend(other);
                Stmt::If(*condition, then, otherwise)
            }
            Stmt::Scope(label, body) => {
                self.exits.remove(label);
                let body = self.block(body, open);
                open.extend(self.exits.remove(label).unwrap_or_default());
                Stmt::Scope(*label, body)
            }
            _ => loop {
                let mut after = open.clone();
                let body = self.block(stmt.blocks()[0], &mut after);
                if !after.is_subset(open) {
                    open.extend(after);
                } else if let Stmt::For(each) = stmt {
                    return Stmt::For(For { body, reductions: Vec::new(), ..*each });
                } else {
                    open.clear();
                    return Stmt::Loop(body);
                }
            },
        }
    }

    /// Adds those of `stmt`, which has these `owners` if it is in a region.
    fn add_uses(&self, stmt: &Stmt, owners: Option<&[(BufferId, u16)]>, uses: &mut Uses) {
        if let Some((Access { space: space @ Space::Buffer(buffer), .. }, stores)) =
            self.nest.any_access_of(stmt)
            && !self.nest.is_read_only(*space)
        {
            let rule = owners.map(|owners| owners.iter().find(|own| own.0 == *buffer));
            let by = match (stmt, rule) {
                (_, Some(Some((_, rule)))) => Who::Owner(*rule),
                (_, None) if stores => Who::FirstThread,
                (Stmt::Atomic(Atomic { change: Change::Combine(op), old, .. }), _)
                    if !self.observed.contains(old) =>
                {
                    Who::Contributors(op.name())
                }
                _ => Who::Anyone,
            };
            uses.insert(Use { buffer: *buffer, stores, by });
        }
        let own = if let Stmt::Scope(label, _) = stmt { self.regions.get(label) } else { None };
        for inner in stmt.blocks().into_iter().flatten() {
            self.add_uses(inner, owners.or(own.map(Vec::as_slice)), uses);
        }
    }
}

fn conflict(a: &Use, b: &Use) -> bool {
    a.buffer == b.buffer && (a.stores || b.stores) && (a.by != b.by || a.by == Who::Anyone)
}

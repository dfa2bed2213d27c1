//! Runs one workgroup's integer arithmetic on the host, to see which thread uses which element.
//!
//! That settles what affine forms cannot: the `t + stride` of a tree whose stride halves, or the
//! `t ^ bit` of a sorting network. Data is unknown, and both sides of a branch on it are run.

use super::ranges::Ranges;
use super::taint::ancestors;
use crate::ir::*;
use foldhash::{HashMap, HashSet};
use std::collections::BTreeMap;

/// The most passes that are run one by one, of a loop over threads and of any other.
const MAX_THREADS: i128 = 1 << 14;
const MAX_PASSES: i128 = 64;
/// The most statements that are run in all.
const BUDGET: usize = 1 << 24;

/// A loop, by its index, and an array whose elements its iterations may have in common.
pub(super) type Dispute = (Value, Var);

/// The numbers in scalar variables; `None` where the code cannot be reached.
type State = Option<BTreeMap<Var, i128>>;

/// Gives the `disputes` that are groundless, and the conditions that turn out always to hold.
pub(super) fn rehearse(
    nest: &Nest,
    ranges: &Ranges,
    disputes: &[Dispute],
) -> (Vec<Dispute>, Vec<Value>) {
    let all: Vec<&Stmt> = statements(&nest.body).collect();
    let is_disputed = |stmt: &&&Stmt| matches!(stmt, Stmt::For(each) if disputes.iter().any(|own| own.0 == each.index));
    let roots =
        all.iter().filter(is_disputed).flat_map(|stmt| stmt.statements()).flat_map(|stmt| {
            match (stmt, nest.access_of(stmt)) {
                (_, Some((Access { space: Space::Var(_), address, .. }, _))) => {
                    Values::from_slice(&[*address])
                }
                (Stmt::If(..) | Stmt::For(_), _) => nest.reads(stmt),
                _ => Values::new(),
            }
        });
    let steering = ancestors(nest, &all, roots.collect());
    let steering_spaces = steering.iter().filter_map(|value| match nest.def(*value) {
        Def::Load(Access { space: Space::Var(var), .. }) if nest.var(*var).len == 1 => {
            Some(Space::Var(*var))
        }
        _ => None,
    });
    let spaces: HashSet<Space> = steering_spaces.collect();
    let steers = all.iter().filter_map(|stmt| match stmt {
        Stmt::For(each) if each.role != Role::Marked(Level::Workgroups) => {
            let changes = nest.stored(&each.body).iter().any(|space| spaces.contains(space));
            (is_disputed(&stmt) || changes || steering.contains(&each.index)).then_some(each.index)
        }
        _ => None,
    });
    let mut run = Rehearsal {
        nest,
        ranges,
        steers: steers.collect(),
        values: (0..nest.values.len()).map(|value| ranges.number(Value::new(value))).collect(),
        vars: Some(BTreeMap::new()),
        exits: HashMap::default(),
        watches: disputes
            .iter()
            .map(|dispute| Watch { dispute: *dispute, ..Watch::NONE })
            .collect(),
        holds: HashMap::default(),
        budget: BUDGET,
    };
    run.block(&nest.body);
    if run.budget == 0 {
        return Default::default();
    }
    let apart = run.watches.iter().filter(|watch| !watch.is_raced).map(|watch| watch.dispute);
    (
        apart.collect(),
        run.holds.into_iter().filter_map(|(own, holds)| holds.then_some(own)).collect(),
    )
}

struct Watch {
    dispute: Dispute,
    /// The iteration that is running, and `Some(None)` if it stands for them all.
    iteration: Option<Option<i128>>,
    /// For each element, the one iteration that has used it, and whether that has stored to it.
    users: BTreeMap<i128, (Option<i128>, bool)>,
    is_raced: bool,
}

impl Watch {
    const NONE: Watch = Watch {
        dispute: (Value(0), Var(0)),
        iteration: None,
        users: BTreeMap::new(),
        is_raced: false,
    };

    fn see(&mut self, address: Option<i128>, stores: bool) {
        let Some(iteration) = self.iteration else { return };
        let (Some(address), Some(_)) = (address, iteration) else { return self.is_raced = true };
        let (user, is_stored) = self.users.entry(address).or_insert((iteration, stores));
        (*user, *is_stored) = (user.filter(|_| *user == iteration), *is_stored || stores);
        self.is_raced |= user.is_none() && *is_stored;
    }
}

struct Rehearsal<'a> {
    nest: &'a Nest,
    ranges: &'a Ranges,
    /// The loops whose passes differ in a way that matters.
    steers: HashSet<Value>,
    values: Vec<Option<i128>>,
    vars: State,
    exits: HashMap<Label, State>,
    watches: Vec<Watch>,
    /// For each condition that was not proved, whether it has held every time.
    holds: HashMap<Value, bool>,
    budget: usize,
}

impl Rehearsal<'_> {
    fn value(&self, value: Value) -> Option<i128> {
        self.values[value.index()]
    }

    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            self.budget = self.budget.saturating_sub(1);
            if self.vars.is_none() || self.budget == 0 {
                return;
            }
            if let Some((access, stores)) = self.nest.any_access_of(stmt) {
                self.touch(access, stores);
            }
            match stmt {
                Stmt::Let(value) => {
                    self.values[value.index()] = self.compute(*value).or(self.ranges.number(*value))
                }
                Stmt::Declare(var) => self.assign(Space::Var(*var), Some(0)),
                Stmt::Store(access, value) => {
                    let is_made = self.value(access.valid) == Some(1);
                    self.assign(access.space, self.value(*value).filter(|_| is_made));
                }
                Stmt::Atomic(atomic) => self.assign(atomic.access.space, None),
                Stmt::Check(check) => self.rely_on(check.ok),
                Stmt::If(condition, then, otherwise) => match self.value(*condition) {
                    Some(truth) => self.block(if truth == 0 { otherwise } else { then }),
                    None => {
                        let before = self.vars.clone();
                        self.block(then);
                        let after = std::mem::replace(&mut self.vars, before);
                        self.block(otherwise);
                        self.join(after);
                    }
                },
                Stmt::For(each) => self.count(each),
                Stmt::Loop(body) => self.repeat(body),
                Stmt::Scope(label, body) => {
                    self.block(body);
                    let left = self.exits.remove(label).flatten();
                    self.join(left);
                }
                Stmt::Exit(label) => {
                    let earlier = self.exits.remove(label).flatten();
                    self.join(earlier);
                    self.exits.insert(*label, self.vars.take());
                }
                Stmt::Barrier | Stmt::Fence(_) | Stmt::Product(_) | Stmt::Break => {}
            }
        }
    }

    fn compute(&self, value: Value) -> Option<i128> {
        match self.nest.def(value) {
            Def::Op(..) => evaluate(self.nest, value, |operand| self.value(operand)),
            Def::Load(Access { space: Space::Var(var), address, .. }) => {
                match &self.nest.var(*var).table {
                    Some(table) => {
                        self.value(*table.get(usize::try_from(self.value(*address)?).ok()?)?)
                    }
                    None => self.vars.as_ref()?.get(var).copied(),
                }
            }
            _ => None,
        }
    }

    fn assign(&mut self, space: Space, number: Option<i128>) {
        let (Space::Var(var), Some(vars)) = (space, &mut self.vars) else { return };
        let Variable { ty, len, .. } = *self.nest.var(var);
        match number.filter(|_| len == 1 && !ty.is_float()) {
            Some(number) => vars.insert(var, number),
            None => vars.remove(&var),
        };
    }

    fn rely_on(&mut self, condition: Value) {
        if self.ranges.facts.unproved.contains(&condition) {
            let holds = self.value(condition) == Some(1);
            *self.holds.entry(condition).or_insert(true) &= holds;
        }
    }

    fn touch(&mut self, access: &Access, stores: bool) {
        self.rely_on(access.valid);
        let (address, is_made) = (self.value(access.address), self.value(access.valid) != Some(0));
        let own =
            self.watches.iter_mut().filter(|watch| Space::Var(watch.dispute.1) == access.space);
        own.filter(|_| is_made).for_each(|watch| watch.see(address, stores));
    }

    /// Makes the state that after either its own path or another.
    fn join(&mut self, other: State) {
        match (&mut self.vars, other) {
            (Some(own), Some(other)) => own.retain(|var, number| other.get(var) == Some(number)),
            (own @ None, other) => *own = other,
            _ => {}
        }
    }

    fn forget(&mut self, body: &[Stmt]) {
        self.nest.stored(body).into_iter().for_each(|space| self.assign(space, None));
    }

    fn count(&mut self, each: &For) {
        let (start, end) = (self.value(each.start), self.value(each.end));
        let most = if each.role == Role::Serial { MAX_PASSES } else { MAX_THREADS };
        let indices = start.zip(end).map(|(start, end)| start..end + i128::from(each.inclusive));
        match indices.filter(|own| own.end - own.start <= most && self.steers.contains(&each.index))
        {
            Some(indices) => indices.for_each(|index| self.pass(each, Some(index))),
            None => {
                self.forget(&each.body);
                let before = self.vars.clone();
                self.pass(each, None);
                self.vars = before;
            }
        }
        for watch in self.watches.iter_mut().filter(|watch| watch.dispute.0 == each.index) {
            (watch.iteration, watch.users) = (None, BTreeMap::new());
        }
    }

    fn pass(&mut self, each: &For, index: Option<i128>) {
        self.values[each.index.index()] = index;
        let own = self.watches.iter_mut().filter(|watch| watch.dispute.0 == each.index);
        own.for_each(|watch| watch.iteration = Some(index));
        self.block(&each.body);
    }

    fn repeat(&mut self, body: &[Stmt]) {
        for _ in 0..MAX_PASSES {
            let before = self.vars.clone();
            self.block(body);
            // Every later pass would be like this one.
            self.vars.take_if(|vars| before.as_ref() == Some(vars));
        }
        self.forget(body);
        self.block(body);
        self.vars = None;
    }
}

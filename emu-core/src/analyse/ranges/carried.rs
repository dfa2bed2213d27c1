//! The ranges of the variables that a loop carries from pass to pass.
//!
//! A counter's follows from the number of passes. An index's is guessed from where the indices start
//! and what they are compared with, and the guess stands if a pass that assumes it keeps it true.
//! Both take in zero, from which a share of a parallel loop starts.

use super::*;

/// Each failed guess costs another walk, at every level of loops.
const MAX_INNER_LOOPS: usize = 2;

type Bounds = BTreeMap<Var, Interval>;

impl Walk<'_> {
    /// Has `pass` walk a loop's `body` as any of its passes, and leaves what holds after them all. A
    /// `for` loop has the range of its index and its most trips.
    pub(super) fn repeat(
        &mut self,
        body: &[Stmt],
        course: Option<(Interval, i128)>,
        pass: impl Fn(&mut Self),
    ) {
        let stored = self.nest.stored(body);
        let Some(mut steady) = self.vars.take() else { return };
        let carried = steady.extract_if(.., |var, _| stored.contains(&Space::Var(*var)));
        let starts: Bounds = carried
            .filter(|(var, _)| {
                self.nest.var(*var).ty.is_integer() && !self.nest.var(*var).is_address
            })
            .map(|(var, known)| (var, known.range.hull(Interval::only(0))))
            .collect();
        let counted = |passes: Option<i128>| -> Bounds {
            let all = starts.iter().filter_map(|(var, start)| {
                let step = Interval::new(0, counter_step(self.nest, body, *var)?);
                let after = |passes| start.plus(step.scaled(passes));
                let fits = after(course?.1).is_within(Interval::of(self.nest.var(*var).ty));
                fits.then_some((*var, after(passes?)))
            });
            all.collect()
        };
        let [during, after] = [1, 0].map(|left| counted(course.map(|(_, trips)| trips - left)));
        let mut guesses = self.guesses(body, course.map(|(index, _)| index), &starts);
        guesses.retain(|var, _| !during.contains_key(var));
        let with = |all: [&Bounds; 2]| {
            let known = all.into_iter().flatten().map(|(var, own)| (*var, Known::new(*own, None)));
            Some(steady.clone().into_iter().chain(known).collect())
        };
        let (footprints, exits) = (self.out.footprints.len(), self.exits.clone());
        loop {
            self.vars = with([&during, &guesses]);
            self.enclosed(&pass);
            let (end, count) = (self.vars.take(), guesses.len());
            guesses.retain(|var, guess| {
                end.as_ref()
                    .is_none_or(|end| end.get(var).is_some_and(|own| own.range.is_within(*guess)))
            });
            if guesses.len() == count {
                return self.vars = with([&after, &guesses]);
            }
            // Whatever else the walk has noted, one that assumes less notes too.
            self.out.footprints.truncate(footprints);
            self.exits.clone_from(&exits);
        }
    }

    fn guesses(&self, body: &[Stmt], index: Option<Interval>, starts: &Bounds) -> Bounds {
        let nest = self.nest;
        let is_size = |var: &Var| matches!(nest.var(*var).ty, Scalar::Usize | Scalar::Isize);
        // In the macro's sketch every number is an `i64`, and data may be any.
        let may_be_one = |var: &Var| {
            nest.var(*var).ty == Scalar::I64
                && starts[var].hi < Scalar::I64.greatest()
                && !starts.keys().any(is_size)
        };
        let is_index = |var: &&Var| {
            (is_size(var) || may_be_one(var))
                && !accumulates(nest, body, **var, index.is_none())
                && (index.is_none() || !may_be_extreme(nest, body, **var))
        };
        let indices: Vec<Var> = starts.keys().filter(is_index).copied().collect();
        if indices.is_empty()
            || statements(body).filter(|own| own.is_loop()).count() > MAX_INNER_LOOPS
        {
            return Bounds::new();
        }
        let limits = statements(body).filter_map(|stmt| {
            let Stmt::Let(value) = stmt else { return None };
            let Def::Op(op, both) = nest.def(*value) else { return None };
            (op.is_comparison() && index.is_none() && !is_checked(body, *value)).then_some(())?;
            let at =
                both.iter().position(|own| indices.iter().any(|var| is_load_of(nest, *own, *var)));
            let other = both[1 - at?];
            Some(self.out.known[other.index()].as_ref()?.range)
        });
        let all = indices.iter().map(|var| starts[var]).chain(index).chain(limits);
        let guess = all.reduce(Interval::hull).expect("there is an index");
        indices.iter().map(|var| (*var, guess.meet(Interval::of(nest.var(*var).ty)))).collect()
    }
}

fn is_load_of(nest: &Nest, value: Value, var: Var) -> bool {
    matches!(nest.def(value), Def::Load(access) if access.space == Space::Var(var))
}

fn is_checked(block: &[Stmt], condition: Value) -> bool {
    statements(block).any(|stmt| matches!(stmt, Stmt::Check(check) if check.ok == condition))
}

/// Whether `var` may be a minimum or a maximum, whose shares start from the other end of its type.
fn may_be_extreme(nest: &Nest, block: &[Stmt], var: Var) -> bool {
    statements(block).any(|stmt| {
        let Stmt::Let(value) = stmt else { return false };
        let Def::Op(op, both) = nest.def(*value) else { return false };
        let is_compared = op.is_comparison() && both.iter().any(|own| is_load_of(nest, *own, var));
        is_compared && !is_checked(block, *value)
    })
}

/// The values that `block` stores to `var`; `None` for an atomic's.
fn stores(block: &[Stmt], var: Var) -> impl Iterator<Item = Option<Value>> {
    statements(block).filter_map(move |stmt| match stmt {
        Stmt::Store(access, value) if access.space == Space::Var(var) => Some(Some(*value)),
        Stmt::Atomic(own) if own.access.space == Space::Var(var) => Some(None),
        _ => None,
    })
}

/// The most that one pass adds to `var`, if it only counts.
fn counter_step(nest: &Nest, body: &[Stmt], var: Var) -> Option<i128> {
    let mut inner = statements(body).filter(|stmt| stmt.is_loop());
    inner.all(|own| stores(own.blocks()[0], var).next().is_none()).then_some(())?;
    let is_fresh =
        |load| statements(body).any(|stmt| matches!(stmt, Stmt::Let(own) if *own == load));
    let step = |value: Option<Value>| {
        let Def::Op(Op::Add, both) = nest.def(value?) else { return None };
        let amount =
            both[1 - both.iter().position(|own| is_load_of(nest, *own, var) && is_fresh(*own))?];
        match nest.def(amount) {
            Def::Op(Op::Cast(_), only) if nest.ty(only[0]) == Scalar::Bool => Some(1),
            _ => nest.number(amount).filter(|number| *number >= 0),
        }
    };
    stores(body, var).map(step).sum()
}

/// Whether `var` may be a total whose shares start from something other than zero, or a sum of data.
/// In a loop that `is_serial`, steps by a constant are neither.
fn accumulates(nest: &Nest, body: &[Stmt], var: Var, is_serial: bool) -> bool {
    // The values that come from it by operations that may be regrouped.
    let mut running = BTreeSet::new();
    for stmt in statements(body) {
        let Stmt::Let(value) = *stmt else { continue };
        let is_running = match nest.def(value) {
            Def::Op(Op::Div | Op::Rem | Op::Shr, _) => false,
            Def::Op(Op::And, _) if is_serial => false,
            Def::Load(_) => is_load_of(nest, value, var),
            def => def.operands().iter().any(|own| running.contains(own)),
        };
        running.extend(is_running.then_some(value));
    }
    let is_step = |value| match nest.def(value) {
        Def::Op(Op::Add | Op::Sub, both) => {
            is_load_of(nest, both[0], var) && nest.number(both[1]).is_some()
        }
        _ => false,
    };
    stores(body, var)
        .any(|value| value.is_none_or(|own| running.contains(&own) && !(is_serial && is_step(own))))
}

//! Makes `if key > best { best = key; at = i }`, which threads can share, of an inner loop that picks
//! an item in another way: by `max_by`, by a `fold`, or by `if x[i] > x[at]`.
//!
//! At every pass, such a loop works out again the key of the item that it holds. Here it keeps that.

use super::conditions::eagerly;
use super::forward::forwarded;
use crate::ir::*;
use foldhash::{HashMap, HashSet};
use std::collections::BTreeMap;

/// The most statements in which a pass may make its choice.
const MAX_STATEMENTS: usize = 400;
/// The most of their comparisons that are tried as the one that makes it.
const MAX_COMPARISONS: usize = 8;

pub(super) fn keep_keys(nest: Nest) -> Nest {
    let chooses = |stmt: &Stmt| matches!(stmt, Stmt::For(each) if ending(&nest, each).is_some());
    if !statements(&nest.body).filter(|stmt| stmt.is_loop()).skip(1).any(chooses) {
        return nest;
    }
    // The copy makes what is now defined before a loop older than its index.
    ().rewrite(Extremes { is_inside: false }.rewrite(nest))
}

struct Extremes {
    is_inside: bool,
}

impl Rewrite for Extremes {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let Stmt::For(old) = stmt else { return self.copy(b, names, stmt) };
        let (is_inner, header) =
            (std::mem::replace(&mut self.is_inside, true), names.header(b, old));
        let each = For { body: self.block(b, names, &old.body), ..header };
        self.is_inside = is_inner;
        let ending = is_inner.then(|| Ending::of(b, &each)).flatten();
        match ending.as_ref().and_then(|ending| Some((ending, ending.choice(b, &each)?))) {
            Some((ending, choice)) => ending.rebuild(b, each, &choice),
            None => b.push(Stmt::For(each)),
        }
    }
}

/// Where the last statements of `each` start, if they only compute and may make a choice.
fn ending(nest: &Nest, each: &For) -> Option<usize> {
    let is_harmless = |stmt: &Stmt| match (stmt, nest.access_of(stmt)) {
        (_, Some((access, _))) => matches!(access.space, Space::Var(var) if nest.var(var).len == 1),
        (Stmt::Let(value), _) => matches!(nest.def(*value), Def::Op(..)) && !nest.is_slow(stmt),
        (Stmt::Declare(var), _) => nest.var(*var).len == 1,
        _ => matches!(stmt, Stmt::If(..) | Stmt::Check(Check { prints: false, .. })),
    };
    let computes = |stmt: &Stmt| nest.is_repeatable(stmt) || stmt.statements().all(is_harmless);
    let start = each.body.iter().rposition(|stmt| !computes(stmt)).map_or(0, |at| at + 1);
    let rest = || statements(&each.body[start..]);
    let is_as_wanted = |stmt: &Stmt| {
        let Stmt::If(condition, then, otherwise) = stmt else { return false };
        let is_best = |side: &Value| matches!(nest.def(*side), Def::Load(own) if nest.stored(then).contains(&own.space));
        otherwise.is_empty() && nest.def(*condition).operands().iter().any(is_best)
    };
    let may_choose = each.role == Role::Serial
        && rest().any(|stmt| matches!(stmt, Stmt::If(..)))
        && rest().count() <= MAX_STATEMENTS
        && !rest().any(is_as_wanted)
        && escapes(&each.body).is_empty();
    may_choose.then_some(start)
}

/// Those statements, without branches or stores.
struct Ending {
    start: usize,
    flat: Block,
    /// The variables that they carry from pass to pass.
    held: Vec<Held>,
    /// The values that come from those.
    tainted: HashSet<Value>,
}

struct Held {
    var: Var,
    before: Value,
    after: Value,
}

/// Two keys, and whether they are floats that `total_cmp` compares.
#[derive(Clone, Copy)]
struct Keys {
    held: Value,
    item: Value,
    is_total: bool,
}

/// The sign of the item's key less the other. Floats may have no order.
type Standing = Option<i128>;
const ORDERED: [Standing; 3] = [Some(-1), Some(0), Some(1)];

struct Choice {
    keys: Keys,
    /// How the key of an item that wins compares with the other.
    op: Op,
    /// What the variables then take.
    taken: Vec<Value>,
}

impl Ending {
    fn of(b: &mut Builder, each: &For) -> Option<Ending> {
        let (start, always) = (ending(b, each)?, b.bool(true));
        let ((front, rest), mut names) = (each.body.split_at(start), Renames::default());
        let flat = b.block(|b| rest.iter().for_each(|stmt| eagerly(b, &mut names, stmt, always)));
        let mut flat = forwarded(b, &flat);
        let (mut loaded, mut stored) = (BTreeMap::new(), BTreeMap::new());
        for stmt in &flat {
            match (stmt, b.access_of(stmt).map(|(access, _)| access.space)) {
                (Stmt::Store(_, value), Some(Space::Var(var))) => _ = stored.insert(var, *value),
                (Stmt::Let(value), Some(space @ Space::Var(var))) if !b.is_read_only(space) => {
                    let is_first = loaded.insert(var, *value).is_none();
                    (is_first && !stored.contains_key(&var)).then_some(())?;
                }
                _ => {}
            }
        }
        declared(front).chain(declared(&flat)).for_each(|var| _ = stored.remove(&var));
        let mut used = statements(front).filter_map(|stmt| b.any_access_of(stmt));
        used.all(|own| !matches!(own.0.space, Space::Var(var) if stored.contains_key(&var)))
            .then_some(())?;
        let held = |(var, after)| Some(Held { var, before: *loaded.get(&var)?, after });
        let held: Vec<Held> = stored.into_iter().map(held).collect::<Option<_>>()?;
        let mut tainted: HashSet<Value> = held.iter().map(|own| own.before).collect();
        flat.retain(|stmt| matches!(stmt, Stmt::Let(_) | Stmt::Check(_)));
        for stmt in &flat {
            if let Stmt::Let(value) = stmt {
                tainted.extend(
                    b.reads(stmt).iter().any(|own| tainted.contains(own)).then_some(*value),
                );
            }
        }
        Some(Ending { start, flat, held, tainted })
    }

    fn choice(&self, nest: &Nest, each: &For) -> Option<Choice> {
        let all = self.flat.iter().filter_map(|stmt| self.keys(nest, stmt));
        all.take(MAX_COMPARISONS).find_map(|keys| self.choice_by(nest, each, keys))
    }

    fn choice_by(&self, nest: &Nest, each: &For, keys: Keys) -> Option<Choice> {
        let outcomes = ORDERED.map(|own| self.outcomes(nest, keys, own));
        let [below, tie, above] = outcomes.each_ref().map(|known| self.left(nest, known));
        let kept: Vec<Value> = self.held.iter().map(|own| own.before).collect();
        let (op, taken) = match (below?, tie?, above?) {
            (taken, tie, rest) if rest == kept && tie == kept => (Op::Lt, taken),
            (taken, tie, rest) if rest == kept && tie == taken => (Op::Le, taken),
            (rest, tie, taken) if rest == kept && tie == kept => (Op::Gt, taken),
            (rest, tie, taken) if rest == kept && tie == taken => (Op::Ge, taken),
            _ => return None,
        };
        let unordered = self.outcomes(nest, keys, None);
        let nans_lose = keys.is_total
            || !nest.ty(keys.held).is_float()
            || self.left(nest, &unordered) == Some(kept)
            || self.checks().any(|check| unordered.get(&check.ok) == Some(&0));
        let is_of_the_item = |held, item| {
            self.becomes(nest, [held, item], &taken) && self.is_steady(nest, each, held)
        };
        // Checks will see what is held at the start. So each item that is held later must have passed
        // them, unless they only ask that neither key be NaN.
        let is_kept = |check: &Check| {
            let is_for_nans = outcomes.iter().all(|known| known.get(&check.ok) == Some(&1))
                && unordered.contains_key(&check.ok);
            let shows_held = check.shown.iter().any(|own| self.tainted.contains(own));
            (!shows_held && (is_for_nans || !self.tainted.contains(&check.ok)))
                || self.checks().any(|other| is_of_the_item(check.ok, other.ok))
        };
        let is_sound = nans_lose
            && taken.iter().all(|own| !self.tainted.contains(own))
            && is_of_the_item(keys.held, keys.item)
            && self.checks().all(is_kept);
        is_sound.then_some(Choice { keys, op, taken })
    }

    fn checks(&self) -> impl Iterator<Item = &Check> {
        self.flat.iter().filter_map(|own| if let Stmt::Check(own) = own { Some(own) } else { None })
    }

    /// What `stmt` compares, if one of those may be the key of what is held and the other an item's.
    fn keys(&self, nest: &Nest, stmt: &Stmt) -> Option<Keys> {
        let Stmt::Let(value) = stmt else { return None };
        let Def::Op(op, both) = nest.def(*value) else { return None };
        let is_total = op.name() == Some("total_cmp");
        ((op.is_comparison() || is_total) && nest.ty(both[0]) != Scalar::Bool).then_some(())?;
        let side = both.iter().position(|own| self.tainted.contains(own))?;
        let (held, item) = (both[side], both[1 - side]);
        (!self.tainted.contains(&item) && !nest.def(item).floats()).then_some(Keys {
            held,
            item,
            is_total,
        })
    }

    /// The integers and `bool`s that follow from how the keys stand.
    fn outcomes(&self, nest: &Nest, keys: Keys, standing: Standing) -> HashMap<Value, i128> {
        let mut known = HashMap::default();
        for stmt in &self.flat {
            let Stmt::Let(value) = *stmt else { continue };
            let Def::Op(op, operands) = nest.def(value) else { continue };
            let sides = [([keys.item, keys.held], 1), ([keys.held, keys.item], -1)];
            let sign = sides.into_iter().find(|own| own.0 == operands[..]).map(|own| own.1);
            let number = match sign.map(|sign| standing.map(|own| own * sign)) {
                Some(gap) if keys.is_total => gap.filter(|_| op.name() == Some("total_cmp")),
                Some(Some(gap)) if op.is_comparison() => fold(*op, Scalar::I64, &[gap, 0]),
                Some(None) if op.is_comparison() => Some((*op == Op::Ne).into()),
                _ => evaluate(nest, value, |own| nest.number(own).or(known.get(&own).copied())),
            };
            known.extend(number.map(|number| (value, number)));
        }
        known
    }

    /// What a pass leaves in the variables, given what is `known`.
    fn left(&self, nest: &Nest, known: &HashMap<Value, i128>) -> Option<Vec<Value>> {
        let left = |&Held { mut after, .. }: &Held| {
            while let Def::Op(Op::Select, operands) = nest.def(after)
                && self.tainted.contains(&after)
            {
                after = operands[if *known.get(&operands[0])? == 0 { 2 } else { 1 }];
            }
            Some(after)
        };
        self.held.iter().map(left).collect()
    }

    /// Whether the first of a `pair` would be the second if the variables had `taken` these values.
    fn becomes(&self, nest: &Nest, pair: [Value; 2], taken: &[Value]) -> bool {
        let (mut open, mut seen) = (vec![pair], HashSet::default());
        while let Some([held, item]) = open.pop() {
            let given = self.held.iter().position(|own| own.before == held).map(|at| taken[at]);
            let plain = given.or(Some(held).filter(|own| !self.tainted.contains(own)));
            match (nest.def(held), nest.def(item)) {
                _ if plain == Some(item) || !seen.insert([held, item]) => {}
                _ if plain.is_some() => return false,
                (Def::Op(op, first), Def::Op(other, second)) if op == other => {
                    open.extend(first.iter().zip(second).map(|(a, b)| [*a, *b]))
                }
                (Def::Load(a), Def::Load(b))
                    if (a.space, a.offset, nest.ty(held)) == (b.space, b.offset, nest.ty(item)) =>
                {
                    open.push([a.address, b.address])
                }
                _ => return false,
            }
        }
        true
    }

    /// Whether `value` depends on nothing that `each` changes, but for what is held.
    fn is_steady(&self, nest: &Nest, each: &For, value: Value) -> bool {
        let mut changed = nest.stored(&each.body);
        changed.extend(declared(&each.body).map(Space::Var));
        changed.retain(|space| self.held.iter().all(|own| Space::Var(own.var) != *space));
        let (mut open, mut seen) = (vec![value], HashSet::default());
        while let Some(value) = open.pop() {
            match nest.def(value) {
                def if value < each.index || def.floats() || !seen.insert(value) => {}
                Def::Load(access) if changed.contains(&access.space) => return false,
                def @ (Def::Op(..) | Def::Load(_)) => open.extend(def.operands()),
                _ => return false,
            }
        }
        true
    }

    fn rebuild(&self, b: &mut Builder, mut each: For, Choice { keys, op, taken }: &Choice) {
        let ty = if keys.is_total { b.ty(keys.held).unsigned() } else { b.ty(keys.held) };
        let best = b.declare("key", ty);
        let runs = b.op(if each.inclusive { Op::Le } else { Op::Lt }, &[each.start, each.end]);
        b.when(runs, |b| {
            let first = b.recompute(keys.held, each.index);
            let first = keys.ranked(b, first);
            b.set(best, first);
        });
        let (mut names, mut given) = (Renames::default(), Given::default());
        for Held { var, before, .. } in &self.held {
            names.values.insert(*before, b.get(*var));
            given.0.insert(*before);
        }
        each.body.truncate(self.start);
        each.body.extend(b.block(|b| {
            given.statements(b, &mut names, &self.flat);
            let (key, old) = (keys.ranked(b, names.value(keys.item)), b.get(best));
            let wins = b.op(*op, &[key, old]);
            b.when(wins, |b| {
                b.set(best, key);
                self.held
                    .iter()
                    .zip(taken)
                    .for_each(|(own, new)| b.set(own.var, names.value(*new)));
            });
        }));
        b.push(Stmt::For(each));
    }
}

impl Keys {
    /// A number whose plain order is that of `key`.
    fn ranked(self, b: &mut Builder, key: Value) -> Value {
        if !self.is_total {
            return key;
        }
        let bits = b.method("to_bits", &[key]);
        let (ty, signed) = (b.ty(bits), b.method("cast_signed", &[bits]));
        let signs = b.op_by(Op::Shr, signed, ty.bits() - 1);
        let signs = b.cast(signs, ty);
        let flipped = b.op_by(Op::Or, signs, 1i128 << (ty.bits() - 1));
        b.op(Op::Xor, &[bits, flipped])
    }
}

//! Takes checks out of an innermost loop. Those that hold at its first and last pass hold at every
//! pass between, so a copy of the loop without them runs instead.

use crate::analyse::Survey;
use crate::ir::*;
use std::collections::{BTreeSet, HashMap};

/// Does this for the serial loops. A team does it for those that it shares.
pub(super) fn hoist(nest: Nest) -> Nest {
    if has_checks(&nest.body) { Hoist.rewrite(nest) } else { nest }
}

/// The conditions that may be false, of the checks that can be taken out of inner loops.
pub(super) fn conditions(nest: &Nest, survey: &Survey) -> Vec<Value> {
    let spannings = statements(&nest.body).filter_map(|stmt| match stmt {
        Stmt::For(each) if !survey.is_axis(each.index) => Spanning::of(nest, each),
        _ => None,
    });
    let all = spannings.flat_map(|own| own.conditions);
    all.filter(|ok| survey.ranges.facts.unproved.contains(ok)).collect()
}

struct Hoist;

impl Rewrite for Hoist {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        if let Stmt::For(each @ For { role: Role::Serial, .. }) = stmt
            && let Some((holds, unchecked)) = unchecked(b, names, each)
        {
            let [fast, checked] =
                [Stmt::For(unchecked), stmt.clone()].map(|each| ().block(b, names, &[each]));
            return b.branch(holds, fast, checked);
        }
        self.copy(b, names, stmt);
    }
}

/// How a value changes from pass to pass, as long as no arithmetic wraps.
#[derive(Clone, Copy, PartialEq)]
enum Trend {
    Steady,
    /// By the same amount each time.
    Linear,
    /// A condition that changes at most once.
    Monotone,
    /// A condition that is true, or false, over one unbroken stretch of the passes.
    Stretch(bool),
    Unknown,
}

/// A condition, computed here, and a copy of `each` with fewer checks that does the same if it
/// holds. Like `each`, the copy is still to be renamed by `names`.
pub(super) fn unchecked(b: &mut Builder, names: &Renames, each: &For) -> Option<(Value, For)> {
    let spanning = Spanning::of(b, each)?;
    let (holds, mut assumed) = (spanning.hold(b, names), Renames::default());
    assumed.values.extend(spanning.conditions.iter().map(|ok| (*ok, b.bool(true))));
    let mut given = Given(spanning.conditions.into_iter().collect());
    match given.block(b, &mut assumed, &[Stmt::For(each.clone())]).pop() {
        Some(Stmt::For(copy)) => Some((holds, copy)),
        _ => None,
    }
}

/// The checks of an innermost loop that hold throughout if they hold at both ends.
pub(super) struct Spanning<'a> {
    each: &'a For,
    trends: HashMap<Value, Trend>,
    pub conditions: BTreeSet<Value>,
}

impl<'a> Spanning<'a> {
    /// `None` if there is no such check.
    pub fn of(nest: &Nest, each: &'a For) -> Option<Spanning<'a>> {
        (!statements(&each.body).any(Stmt::is_loop)).then_some(())?;
        let mut trends = HashMap::from([(each.index, Trend::Linear)]);
        let mut conditions = BTreeSet::new();
        for stmt in statements(&each.body) {
            let of = |value: &Value| trends.get(value).copied().unwrap_or(Trend::Steady);
            match stmt {
                Stmt::Let(value) => _ = trends.insert(*value, trend(nest, *value, of)),
                Stmt::Atomic(atomic) => _ = trends.insert(atomic.old, Trend::Unknown),
                Stmt::Check(check)
                    if !check.prints && nest.number(check.ok).is_none() && spans(of(&check.ok)) =>
                {
                    _ = conditions.insert(check.ok)
                }
                _ => {}
            }
        }
        (!conditions.is_empty()).then_some(Spanning { each, trends, conditions })
    }

    /// A condition, computed here, under which they all hold.
    pub fn hold(&self, b: &mut Builder, names: &Renames) -> Value {
        let Spanning { each, trends, conditions } = self;
        let (mut open, mut linear) = (Vec::from_iter(conditions.iter().copied()), BTreeSet::new());
        while let Some(value) = open.pop() {
            let operands = b.def(value).operands().into_iter();
            open.extend(
                operands.filter(|operand| trends.contains_key(operand) && linear.insert(*operand)),
            );
        }
        linear.retain(|value| trends[value] == Trend::Linear);

        let (start, end) = (names.value(each.start), names.value(each.end));
        let (last, mut holds) = (b.op_by(Op::Sub, end, !each.inclusive), b.bool(true));
        for index in [start, last] {
            // An earlier copy of the loop may have left names for what is inside it.
            let mut names = names.clone();
            names.values.retain(|value, _| !trends.contains_key(value));
            names.values.insert(each.index, index);
            let here = conditions.iter().map(|ok| names.recompute(b, *ok)).collect::<Vec<_>>();
            let exact = linear
                .iter()
                .map(|value| is_exact(b, names.value(*value), *value, &names))
                .collect::<Vec<_>>();
            holds = here.into_iter().chain(exact).fold(holds, |all, own| b.and(all, own));
        }
        holds
    }
}

/// Whether a loop that [`unchecked`] lets through makes no more passes than some slice has elements.
pub(super) fn is_bounded(nest: &Nest, each: &For) -> bool {
    each.body.iter().filter_map(|stmt| nest.access_of(stmt)).any(|(access, _)| {
        let is_checked = |stmt: &Stmt| matches!(stmt, Stmt::Check(own) if own.ok == access.valid);
        matches!(nest.def(access.valid), Def::Op(Op::Lt, both) if both[0] == each.index && nest.is_fixed(both[1]))
            && each.body.iter().any(is_checked)
    })
}

/// Whether a condition that holds at two passes holds between them.
fn spans(trend: Trend) -> bool {
    matches!(trend, Trend::Steady | Trend::Monotone | Trend::Stretch(true))
}

fn trend(nest: &Nest, value: Value, of: impl Fn(&Value) -> Trend) -> Trend {
    let Def::Op(op, operands) = nest.def(value) else { return Trend::Unknown };
    let trends: Vec<Trend> = operands.iter().map(of).collect();
    let are_linear = trends.iter().all(|trend| matches!(trend, Trend::Steady | Trend::Linear));
    let is_scaling = are_linear && trends.contains(&Trend::Steady);
    match (op, op.name().unwrap_or_default(), trends[0]) {
        _ if trends.iter().all(|trend| *trend == Trend::Steady) => Trend::Steady,
        (Op::Add | Op::Sub, ..) if are_linear => Trend::Linear,
        (Op::Mul, ..) if is_scaling => Trend::Linear,
        (Op::Cast(to), ..) if are_linear && to.is_integer() => Trend::Linear,
        (Op::Lt | Op::Le | Op::Gt | Op::Ge, ..) if are_linear => Trend::Monotone,
        (_, "add_overflows" | "sub_overflows", _) if are_linear => Trend::Stretch(false),
        (_, "mul_overflows", _) if is_scaling => Trend::Stretch(false),
        (Op::Not, _, Trend::Monotone) => Trend::Monotone,
        (Op::Not, _, Trend::Stretch(truth)) => Trend::Stretch(!truth),
        (Op::And, ..) if trends.iter().copied().all(spans) => Trend::Stretch(true),
        _ => Trend::Unknown,
    }
}

/// Whether `result`, which stands for the linear `value`, has not wrapped.
fn is_exact(b: &mut Builder, result: Value, value: Value, names: &Renames) -> Value {
    let Def::Op(op, operands) = b.def(value).map(|operand| names.value(operand)) else {
        return b.bool(true);
    };
    let Op::Cast(_) = op else {
        let wraps = b.method(&format!("{}_overflows", op.name().unwrap_or_default()), &operands);
        return b.not(wraps);
    };
    let back = b.cast(result, b.ty(operands[0]));
    let signs = [result, operands[0]].map(|own| b.op_by(Op::Lt, own, 0));
    let (has_bits, has_sign) = (b.op(Op::Eq, &[back, operands[0]]), b.op(Op::Eq, &signs));
    b.and(has_bits, has_sign)
}

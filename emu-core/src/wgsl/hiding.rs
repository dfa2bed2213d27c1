//! Keeps a driver that cannot be made strict from rearranging float arithmetic.
//!
//! WGSL lets a driver treat floats as real numbers, and drivers do: `(a + b) - a` becomes `b`. An
//! operand that passes through an opaque identity cannot be rearranged with what made it. That
//! costs an instruction, so only operands that some rule of algebra could reach are hidden.
//!
//! One identity is free: a multiplication by an opaque one, which fuses with the sum that takes it.
//! But it is algebra itself, and `s * one + t * one` may become `(s + t) * one`. So it is used only
//! where no other product can join the sum.

use super::*;
use crate::intrinsic::Hiding;
use foldhash::{HashMap, HashSet};

/// The kinds of operation that a value may have come straight from.
#[derive(Clone, Copy, Default, PartialEq)]
struct Origin {
    sum: bool,
    /// A sum with a constant term.
    offset: bool,
    product: bool,
    /// `min` or `max`.
    extreme: bool,
    zero: bool,
}

#[derive(Default)]
pub(super) struct Origins {
    values: HashMap<Value, Origin>,
    /// What has been stored so far. A driver may pass a value from a store to a later load.
    stored: HashMap<Space, Origin>,
    /// The terms of sums that are not subtracted, and what variables are given.
    added: HashSet<Value>,
}

impl Origin {
    fn or(self, other: Origin) -> Origin {
        Origin {
            sum: self.sum | other.sum,
            offset: self.offset | other.offset,
            product: self.product | other.product,
            extreme: self.extreme | other.extreme,
            zero: self.zero | other.zero,
        }
    }
}

impl Origins {
    pub fn find(nest: &Nest) -> Origins {
        let mut origins = Origins::default();
        origins.visit(nest, &nest.body);
        origins
    }

    fn visit(&mut self, nest: &Nest, block: &[Stmt]) {
        for stmt in block {
            match stmt {
                Stmt::Let(value) => {
                    if let Def::Op(op @ (Op::Add | Op::Sub), terms) = nest.def(*value) {
                        self.added.extend(&terms[..1 + usize::from(*op == Op::Add)]);
                    }
                    self.values.insert(*value, self.derive(nest, *value));
                }
                Stmt::Store(access, value) => {
                    self.added.extend(matches!(access.space, Space::Var(_)).then_some(value));
                    let origin = Origin { zero: false, ..self.of(nest, *value) };
                    let all = self.stored.entry(access.space).or_default();
                    *all = all.or(origin);
                }
                _ if stmt.is_loop() => loop {
                    let before = self.stored.clone();
                    self.visit(nest, stmt.blocks()[0]);
                    if self.stored == before {
                        break;
                    }
                },
                _ => stmt.blocks().into_iter().for_each(|inner| self.visit(nest, inner)),
            }
        }
    }

    fn of(&self, nest: &Nest, value: Value) -> Origin {
        match nest.def(value) {
            Def::Const(bits) => Origin {
                zero: bits << (65 - nest.ty(value).bits()).min(63) == 0,
                ..Origin::default()
            },
            _ => self.values.get(&value).copied().unwrap_or_default(),
        }
    }

    fn derive(&self, nest: &Nest, value: Value) -> Origin {
        let either = |values: &[Value]| {
            let floats = values.iter().filter(|value| nest.ty(**value) != Scalar::Bool);
            floats.fold(Origin::default(), |all, value| all.or(self.of(nest, *value)))
        };
        match nest.def(value) {
            _ if nest.ty(value).is_integer() && !carries_bits(nest.def(value)) => Origin::default(),
            Def::Op(Op::Add | Op::Sub, terms) => {
                let offset = terms.iter().any(|term| is_constant(nest, *term));
                Origin { sum: true, offset, ..Origin::default() }
            }
            Def::Op(Op::Mul, _) => Origin { product: true, ..Origin::default() },
            Def::Op(Op::Min | Op::Max, _) => Origin { extreme: true, ..Origin::default() },
            Def::Op(op, operands) if passes_through(*op) => either(operands),
            Def::Quad(words) => either(words),
            Def::Lane(quad, _) => self.of(nest, *quad),
            Def::Load(access) => self.stored.get(&access.space).copied().unwrap_or_default(),
            _ => Origin::default(),
        }
    }

    /// Whether no driver could find that two values are one, whatever it knows of branches and indices.
    fn are_distinct(&self, nest: &Nest, both: [Value; 2]) -> bool {
        let is_product = |own: &Value| matches!(nest.def(*own), Def::Op(Op::Mul, _));
        let is_lone_product =
            both.iter().any(is_product) && !both.iter().all(|own| self.of(nest, *own).product);
        match both.map(|own| loaded(nest, own).filter(|(own, _)| nest.is_read_only(own.space))) {
            [Some((a, first)), Some((b, second))] => {
                a.space != b.space || (a.address == b.address && first != second)
            }
            _ => is_lone_product || both.iter().any(|own| is_constant(nest, *own)),
        }
    }

    /// How to hide each operand of the operation that defines `value`. It may be empty.
    pub fn hidings(
        &self,
        nest: &Nest,
        value: Value,
        op: Op,
        operands: &[Value],
    ) -> Vec<Option<Hiding>> {
        // The operations of `f16` hide their own operands.
        let is_exposed = matches!(nest.ty(operands[0]), Scalar::F32 | Scalar::F64);
        if passes_through(op) || !is_exposed {
            return Vec::new();
        }
        let by_bits = |k| self.hides(nest, value, op, operands, k).then_some(Hiding::Bits);
        let mut hidings: Vec<_> = (0..operands.len()).map(by_bits).collect();
        // `x - x` is not zero for an infinity. Nor may it cancel with a term further off, when an
        // accumulation is regrouped.
        let accumulates = nest.values[value.index()].accumulates;
        if op == Op::Sub
            && (!self.are_distinct(nest, [operands[0], operands[1]])
                || (accumulates && self.added.contains(&operands[1])))
        {
            hidings[1] = Some(Hiding::Twin);
        }
        // The terms of an accumulation all meet, and drivers multiply `(a + 1.0) * one` out.
        let may_scale = matches!((nest.floats, op), (FloatMode::Faithful, Op::Add | Op::Sub))
            && nest.ty(value) == Scalar::F32
            && !accumulates
            && operands.iter().all(|term| !self.of(nest, *term).product);
        let is_plain_sum = |k: &usize| {
            self.of(nest, operands[*k]) == Origin { sum: true, ..Origin::default() }
                && hidings[*k] == Some(Hiding::Bits)
        };
        if may_scale && let Some(k) = (0..2).find(is_plain_sum) {
            hidings[k] = Some(Hiding::Scaling);
        }
        hidings
    }

    /// Whether operand `k` of the operation that defines `value` must be hidden.
    fn hides(&self, nest: &Nest, value: Value, op: Op, operands: &[Value], k: usize) -> bool {
        let (operand, accumulates) =
            (operands[k], |value: Value| nest.values[value.index()].accumulates);
        let origin = self.of(nest, operand);
        let other = operands[operands.len() - 1 - k];
        let regroups = accumulates(value) && accumulates(operand);
        match (nest.floats, op) {
            _ if !nest.ty(operand).is_float() => false,
            (FloatMode::Faithful, Op::Add | Op::Sub) => {
                // `a * b + a * c` and `a * b + a` have a common factor.
                let factors = self.of(nest, other).product
                    && if origin.product { k == 1 } else { may_be_factor(nest, operand, other) };
                !regroups && (origin.zero || origin.sum || factors)
            }
            (FloatMode::Faithful, Op::Mul) => {
                let distributes = origin.sum && is_constant(nest, other);
                !regroups && (origin.zero || origin.product || distributes)
            }
            (_, Op::Add | Op::Sub | Op::Mul) => origin != Origin::default(),
            (_, Op::Min | Op::Max) => origin.sum || origin.product,
            // A driver takes the result of any float operation for a number.
            _ => origin.sum || origin.product || origin.extreme,
        }
    }
}

/// The access that gives the bits of `value`, if one does, and their offset from its address.
fn loaded(nest: &Nest, value: Value) -> Option<(&Access, i32)> {
    match nest.def(value) {
        Def::Load(access) => Some((access, access.offset)),
        Def::Op(Op::FromWords(_), words) => loaded(nest, words[0]),
        Def::Lane(quad, lane) => loaded(nest, *quad).map(|(own, at)| (own, at + 4 * *lane as i32)),
        _ => None,
    }
}

fn is_constant(nest: &Nest, value: Value) -> bool {
    matches!(nest.def(value), Def::Const(_))
}

/// Whether a driver could find `value` among the factors of `product`.
fn may_be_factor(nest: &Nest, value: Value, product: Value) -> bool {
    let is_variable =
        |value| matches!(nest.def(value), Def::Load(Access { space: Space::Var(_), .. }));
    let may_equal =
        |factor: &Value| *factor == value || (is_variable(*factor) && is_variable(value));
    match nest.def(product) {
        Def::Op(Op::Mul, factors) => factors.iter().any(may_equal),
        _ => true,
    }
}

/// Whether an integer with this definition may be the bits of a float.
fn carries_bits(def: &Def) -> bool {
    match def {
        Def::Op(op, _) => passes_through(*op),
        _ => true,
    }
}

/// Whether `op` gives one of its operands, or its bits, without rounding.
fn passes_through(op: Op) -> bool {
    matches!(op, Op::Neg | Op::Select | Op::Word(_) | Op::FromWords(_))
}

impl Writer<'_> {
    /// A function that hides operands of these `types` before it calls `plain`.
    pub(super) fn hiding(
        &mut self,
        plain: String,
        types: &[Scalar],
        hidings: Vec<Option<Hiding>>,
        result: Scalar,
    ) -> String {
        if hidings.iter().all(Option::is_none) {
            return plain;
        }
        let (mut name, mut parameters, mut arguments) = (plain.clone(), Vec::new(), Vec::new());
        for (k, (ty, hiding)) in types.iter().copied().zip(hidings).enumerate() {
            parameters.push(format!("a{k}: {}", self.prelude.type_name(ty)));
            arguments.push(match hiding {
                Some(how) => {
                    _ = write!(name, "_{}{k}", how.stem());
                    format!("{}(a{k})", self.prelude.hide(ty, how))
                }
                None => format!("a{k}"),
            });
        }
        let (parameters, arguments, result) =
            (parameters.join(", "), arguments.join(", "), self.prelude.type_name(result));
        self.items.insert(
            name.clone(),
            format!("fn {name}({parameters}) -> {result} {{ return {plain}({arguments}); }}"),
        );
        name
    }
}

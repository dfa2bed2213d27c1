//! Keeps drivers from rearranging float arithmetic.
//!
//! WGSL lets a driver treat floats as real numbers, and drivers do: `(a + b) - a` becomes `b`. An
//! operand that passes through an opaque identity cannot be rearranged with what made it. That costs
//! an instruction, so only operands that some rule of algebra could reach are hidden.

use super::*;
use std::collections::HashMap;

/// The kinds of operation that a value may have come straight from.
#[derive(Clone, Copy, Default, PartialEq)]
struct Origin {
    sum: bool,
    product: bool,
    zero: bool,
}

pub(super) struct Origins {
    values: HashMap<Value, Origin>,
    vars: HashMap<Space, Origin>,
}

impl Origin {
    fn or(self, other: Origin) -> Origin {
        Origin {
            sum: self.sum | other.sum,
            product: self.product | other.product,
            zero: self.zero | other.zero,
        }
    }
}

impl Origins {
    pub fn find(nest: &Nest) -> Origins {
        let mut origins = Origins { values: HashMap::new(), vars: HashMap::new() };
        loop {
            let before = origins.vars.clone();
            for stmt in statements(&nest.body) {
                match stmt {
                    Stmt::Let(value) => {
                        _ = origins.values.insert(*value, origins.derive(nest, *value))
                    }
                    Stmt::Store(access, value) if matches!(access.space, Space::Var(_)) => {
                        let origin = Origin { zero: false, ..origins.of(nest, *value) };
                        origins
                            .vars
                            .entry(access.space)
                            .and_modify(|all| *all = all.or(origin))
                            .or_insert(origin);
                    }
                    _ => {}
                }
            }
            if origins.vars == before {
                return origins;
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
        match nest.def(value) {
            Def::Op(Op::Add | Op::Sub, _) => Origin { sum: true, ..Origin::default() },
            Def::Op(Op::Mul, _) => Origin { product: true, ..Origin::default() },
            Def::Op(op, operands) if passes_through(*op) => {
                let floats = operands.iter().filter(|operand| nest.ty(**operand) != Scalar::Bool);
                floats.fold(Origin::default(), |all, operand| all.or(self.of(nest, *operand)))
            }
            Def::Load(access) => self.vars.get(&access.space).copied().unwrap_or_default(),
            _ => Origin::default(),
        }
    }

    /// Whether operand `k` of the operation that defines `value` must be hidden.
    fn hides(&self, nest: &Nest, value: Value, op: Op, operands: &[Value], k: usize) -> bool {
        let (operand, accumulates) =
            (operands[k], |value: Value| nest.values[value.index()].accumulates);
        let origin = self.of(nest, operand);
        let other = operands[operands.len() - 1 - k];
        let is_constant = |value| matches!(nest.def(value), Def::Const(_));
        let regroups = accumulates(value) && accumulates(operand);
        match (nest.floats, op) {
            _ if !matches!(nest.ty(operand), Scalar::F32 | Scalar::F64) || passes_through(op) => {
                false
            }
            (FloatMode::Fast, _) => false,
            // `x - x` is not zero for an infinity, and hiding both would leave them equal.
            (_, Op::Sub) if operand == other => k == 1,
            (FloatMode::Faithful, Op::Add | Op::Sub) => {
                let both_products = k == 1 && origin.product && self.of(nest, other).product;
                !regroups && (origin.zero || origin.sum || both_products)
            }
            (FloatMode::Faithful, Op::Mul) => {
                !regroups && (origin.zero || origin.product || (origin.sum && is_constant(other)))
            }
            (_, Op::Add | Op::Sub | Op::Mul) => origin != Origin::default(),
            _ => origin.sum || origin.product,
        }
    }
}

/// Whether `op` gives one of its operands, or its bits, without rounding.
fn passes_through(op: Op) -> bool {
    matches!(op, Op::Neg | Op::Select | Op::Word(_) | Op::FromWords(_))
}

impl Writer<'_> {
    /// The function that computes `value` from its operands.
    pub(super) fn function(&mut self, value: Value) -> String {
        let nest = self.nest;
        let Def::Op(op, operands) = nest.def(value) else {
            unreachable!("only operations have one")
        };
        let types: Vec<Scalar> = operands.iter().map(|operand| nest.ty(*operand)).collect();
        let plain = self.intrinsic(*op, &types);
        let hidden: Vec<usize> = (0..types.len())
            .filter(|k| self.origins.hides(nest, value, *op, operands, *k))
            .collect();
        if hidden.is_empty() {
            return plain;
        }
        let name =
            format!("{plain}_hiding{}", hidden.iter().map(usize::to_string).collect::<String>());
        let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
        for (k, ty) in types.into_iter().enumerate() {
            parameters.push(format!("a{k}: {}", self.prelude.type_name(ty)));
            arguments.push(if hidden.contains(&k) {
                format!("{}(a{k})", self.prelude.hide(ty))
            } else {
                format!("a{k}")
            });
        }
        let (parameters, arguments, result) =
            (parameters.join(", "), arguments.join(", "), self.prelude.type_name(nest.ty(value)));
        self.items.insert(
            name.clone(),
            format!("fn {name}({parameters}) -> {result} {{ return {plain}({arguments}); }}"),
        );
        name
    }
}

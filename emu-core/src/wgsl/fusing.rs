//! Chooses the products that fuse with sums, for a driver that joins nothing by itself.
//!
//! Such a product is the pair of its factors until a sum takes it, so payloads keep their form.

use super::*;
use foldhash::{HashMap, HashSet};

#[derive(Default)]
pub(super) struct Fusing {
    products: HashSet<Value>,
    /// The negations and magnitudes that only arithmetic takes. The device's own are free there, but
    /// may change the bits of a NaN or a subnormal.
    signs: HashSet<Value>,
    /// Whether there is a `min`, which the driver must not join with a `max`.
    has_min: bool,
}

/// What takes a value, from the narrowest to the widest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Takers {
    Sums,
    Arithmetic,
    Any,
}

impl Fusing {
    pub fn find(nest: &Nest) -> Fusing {
        let (mut takers, mut operations) = (HashMap::default(), Vec::new());
        for stmt in statements(&nest.body) {
            let mut kind = Takers::Any;
            if let Stmt::Let(value) = *stmt
                && let Def::Op(op, operands) = nest.def(value)
                && matches!(nest.ty(operands[0]), Scalar::F32 | Scalar::F64)
            {
                operations.push((value, *op, operands));
                kind = match op {
                    Op::Add | Op::Sub if operands[0] != operands[1] => Takers::Sums,
                    Op::Add | Op::Sub | Op::Mul | Op::Min | Op::Max => Takers::Arithmetic,
                    _ if op.is_comparison() || op.name() == Some("exp") => Takers::Arithmetic,
                    _ => Takers::Any,
                };
            }
            for read in nest.reads(stmt) {
                let widest = takers.entry(read).or_insert(kind);
                *widest = kind.max(*widest);
            }
        }
        let mut fusing = Fusing::default();
        for (value, op, operands) in operations {
            match (op, takers.get(&value)) {
                (Op::Min, _) => fusing.has_min = true,
                (Op::Mul, Some(Takers::Sums)) if nest.floats == FloatMode::Faithful => {
                    fusing.products.insert(value);
                }
                (Op::Add | Op::Sub, _) if operands.iter().all(|own| fusing.is_pair(*own)) => {
                    fusing.products.remove(&operands[0]);
                }
                (_, Some(Takers::Sums | Takers::Arithmetic))
                    if op == Op::Neg || op.name() == Some("abs") =>
                {
                    fusing.signs.insert(value);
                }
                _ => {}
            }
        }
        fusing
    }

    pub fn is_pair(&self, value: Value) -> bool {
        self.products.contains(&value)
    }

    /// The stem of the prelude's function that computes `value`, unless that is the usual one.
    pub fn stem(&self, value: Value, op: Op, operands: &[Value]) -> Option<&'static str> {
        Some(match (op, operands.iter().position(|own| self.is_pair(*own))) {
            (Op::Add, Some(0)) => "product_add",
            (Op::Add, Some(_)) => "add_product",
            (Op::Sub, Some(0)) => "product_sub",
            (Op::Sub, Some(_)) => "sub_product",
            (Op::Mul, _) if self.is_pair(value) => "factors",
            (Op::Max, _) if self.has_min => "unjoined_max",
            (Op::Neg, _) if self.signs.contains(&value) => "fast_neg",
            _ if self.signs.contains(&value) => "fast_abs",
            _ => return None,
        })
    }
}

//! Chooses the instructions for floats, where the driver has been told to change none.
//!
//! A product that is to fuse with a sum is the pair of its factors until the sum takes it, so payloads
//! keep their form.

use super::*;
use foldhash::{HashMap, HashSet};

#[derive(Default)]
pub(super) struct Choices {
    /// The products that fuse.
    pairs: HashSet<Value>,
    /// The widest kind of use that each value has.
    uses: HashMap<Value, Use>,
    /// Whether there is a `min`, which the driver must not join with a `max`.
    has_min: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Sum,
    /// One that cannot show a NaN's sign or payload.
    Arithmetic,
    Any,
}

impl Use {
    fn by(nest: &Nest, stmt: &Stmt) -> Use {
        let Stmt::Let(value) = *stmt else { return Use::Any };
        match (nest.def(value), nest.ty(value)) {
            (Def::Op(Op::Add | Op::Sub, both), Scalar::F32 | Scalar::F64) if both[0] != both[1] => {
                Use::Sum
            }
            (Def::Op(op, _), _) if computes(*op) || op.is_comparison() => Use::Arithmetic,
            _ => Use::Any,
        }
    }
}

/// Whether a NaN that `op` gives is a new one.
fn computes(op: Op) -> bool {
    matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Min | Op::Max | Op::Cast(_))
        || op.name() == Some("exp")
}

impl Choices {
    pub fn find(nest: &Nest) -> Choices {
        let mut choices = Choices::default();
        for stmt in statements(&nest.body) {
            let kind = Use::by(nest, stmt);
            for read in nest.reads(stmt).into_iter().filter(|own| nest.ty(*own).is_float()) {
                let widest = choices.uses.entry(read).or_insert(kind);
                *widest = kind.max(*widest);
            }
        }
        for stmt in statements(&nest.body) {
            let Stmt::Let(value) = *stmt else { continue };
            let may_fuse =
                nest.floats == FloatMode::Faithful && choices.uses.get(&value) == Some(&Use::Sum);
            match nest.def(value) {
                Def::Op(Op::Min, _) => choices.has_min |= nest.ty(value).is_float(),
                Def::Op(Op::Mul, _) if may_fuse => _ = choices.pairs.insert(value),
                Def::Op(Op::Add | Op::Sub, both)
                    if both.iter().all(|own| choices.is_pair(*own)) =>
                {
                    choices.pairs.remove(&both[0]);
                }
                _ => {}
            }
        }
        choices
    }

    pub fn is_pair(&self, value: Value) -> bool {
        self.pairs.contains(&value)
    }

    /// The stem and the type of the prelude's function that computes `value`, unless that is the usual one.
    pub fn function(&self, nest: &Nest, value: Value) -> Option<(&'static str, Scalar)> {
        let (Def::Op(op, operands), ty) = (nest.def(value), nest.ty(value)) else { return None };
        // The device's own instructions are cheaper, but may change the bits of a NaN.
        let hides_nans = self.uses.get(&value).is_some_and(|widest| *widest < Use::Any);
        let stem = match (op, operands.iter().position(|own| self.is_pair(*own))) {
            (Op::Word(0), _) if nest.ty(operands[0]) == Scalar::F16 => {
                let is_new = matches!(nest.def(operands[0]), Def::Op(op, _) if computes(*op));
                return is_new.then_some(("fast_word0", Scalar::F16));
            }
            (Op::FromWords(Scalar::F16), _) if hides_nans => "fast_from_words",
            _ if !matches!(ty, Scalar::F32 | Scalar::F64) => return None,
            (Op::Add, Some(0)) => "product_add",
            (Op::Add, Some(_)) => "add_product",
            (Op::Sub, Some(0)) => "product_sub",
            (Op::Sub, Some(_)) => "sub_product",
            (Op::Mul, _) if self.is_pair(value) => "factors",
            (Op::Max, _) if self.has_min => "unjoined_max",
            (Op::Neg, _) if hides_nans => "fast_neg",
            _ if hides_nans && op.name() == Some("abs") => "fast_abs",
            _ => return None,
        };
        Some((stem, ty))
    }
}

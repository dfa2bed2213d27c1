//! The choices in a nest that come out the same way throughout a launch.

use super::*;

/// What an operation that chooses comes down to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Decision {
    Truth(bool),
    /// The operand with this number.
    Operand(usize),
    /// A saturating operation is this plain one.
    Plain(Op),
    /// A remainder whose quotient is this.
    Quotient(i128),
}

impl Ranges {
    /// Whether `value` is a test of indices, or a way to keep one in range.
    pub(in crate::analyse) fn chooses(nest: &Nest, value: Value) -> bool {
        let Def::Op(op, operands) = nest.def(value) else { return false };
        let name = op.name().unwrap_or_default();
        let is_choice = op.is_comparison()
            || name.ends_with("_overflows")
            || ["min", "max", "clamp", "rem", "rem_euclid", "saturating_add", "saturating_sub"]
                .contains(&name);
        is_choice && nest.ty(operands[0]).is_integer()
    }

    pub(in crate::analyse) fn decision(&self, nest: &Nest, value: Value) -> Option<Decision> {
        let Def::Op(op, operands) = nest.def(value) else { return None };
        if nest.ty(value) == Scalar::Bool {
            return self.number(value).map(|truth| Decision::Truth(truth != 0));
        }
        let form = |value: Value| {
            Some(self.atoms.expand(self.known[value.index()].as_ref()?.form.as_ref()?))
        };
        // How far the sum of these multiples of the operands lies above the result.
        let excess = |factors: &[(usize, i128)]| {
            let sum = factors.iter().try_fold(form(value)?.scaled(-1), |sum, (k, factor)| {
                Some(sum.plus(*factor, &form(operands[*k])?))
            })?;
            sum.terms.is_empty().then_some(sum.constant)
        };
        let plain = |op, sign| (excess(&[(0, 1), (1, sign)])? == 0).then_some(Decision::Plain(op));
        match op.name()? {
            "saturating_add" => plain(Op::Add, 1),
            "saturating_sub" => plain(Op::Sub, -1),
            "rem" | "rem_euclid" => {
                excess(&[(0, 1)])?.checked_div(self.number(operands[1])?).map(Decision::Quotient)
            }
            _ => (0..operands.len()).find(|k| excess(&[(*k, 1)]) == Some(0)).map(Decision::Operand),
        }
    }
}

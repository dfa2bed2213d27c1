//! Loops whose bounds move together, but for a `min` or a `max` that may cut them short.

use super::*;

/// Windows overlap if their starts move by no more than this.
const NEAR: i128 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sliding {
    /// The most that it makes. An index that far from its start fits its type.
    pub passes: i128,
    /// Whether it may make fewer.
    pub is_cut: bool,
    /// Whether it starts near where it did in a neighbouring iteration of each loop around it.
    pub overlaps: bool,
}

impl Ranges {
    pub fn sliding(&self, each: &For) -> Option<Sliding> {
        self.courses.get(&each.index)?.sliding
    }
}

impl Walk<'_> {
    /// `least` is the fewest passes that `each` is known to make.
    pub(super) fn sliding(&self, each: &For, least: i128) -> Option<Sliding> {
        let (starts, ends) = (self.limits(each.start, Op::Max), self.limits(each.end, Op::Min));
        let pairs = starts
            .iter()
            .flat_map(|start| ends.iter().map(move |end| (start, end.plus(-1, start))));
        let moving = pairs.filter(|(start, gap)| gap.terms.is_empty() && !start.terms.is_empty());
        let (start, gap) = moving.min_by_key(|(_, gap)| gap.constant)?;
        let passes = gap.constant + i128::from(each.inclusive);
        let overlaps = start.terms.iter().all(|(_, step)| step.abs() <= NEAR);
        let fits = self.range(each.start).hi.max(0) + passes <= self.nest.ty(each.start).greatest();
        (passes > 0 && fits).then_some(Sliding { passes, is_cut: least < passes, overlaps })
    }

    /// Forms of which `value` is sure to be at most each, if `op` is `Min`, and otherwise at least.
    fn limits(&self, value: Value, op: Op) -> Vec<Affine> {
        let own = self.form(value).clone();
        let mut all = match self.nest.def(value) {
            Def::Op(found, both) if *found == op => {
                both.iter().map(|own| self.form(*own).clone()).collect()
            }
            Def::Op(found, both)
                if op == Op::Max
                    && found.name() == Some("saturating_sub")
                    && !self.nest.ty(value).is_signed() =>
            {
                vec![self.form(both[0]).plus(-1, self.form(both[1]))]
            }
            Def::Op(Op::Cast(_) | Op::Add | Op::Sub, operands)
                if self.nest.ty(operands[0]).is_integer() =>
            {
                let shift = own.plus(-1, self.form(operands[0]));
                let inner = shift.terms.is_empty().then(|| self.limits(operands[0], op));
                inner.into_iter().flatten().map(|form| form.offset(shift.constant)).collect()
            }
            _ => Vec::new(),
        };
        all.push(own);
        all
    }
}

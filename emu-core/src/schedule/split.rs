//! Splits a loop in two where its body takes the index apart, as `i / width` and `i % width` do.
//! The iterations keep their order.

use crate::analyse::Ranges;
use crate::ir::*;

/// Shorter rows do better as neighbours on one axis.
const MIN_WIDTH: i128 = 16;

/// One loop's split. Many launches share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Split {
    index: Value,
    width: Value,
    /// The quotients and remainders of the index by multiples of the width, and whether by itself.
    parts: Vec<(Value, bool)>,
}

/// The value that `stmt` defines, its dividend and its divisor, if it divides by a launch value.
fn division(nest: &Nest, stmt: &Stmt) -> Option<[Value; 3]> {
    let Stmt::Let(value) = *stmt else { return None };
    let Def::Op(Op::Div | Op::Rem, both) = nest.def(value) else { return None };
    let dividend =
        if let Def::Op(Op::Cast(_), only) = nest.def(both[0]) { only[0] } else { both[0] };
    let is_useful =
        *nest.def(dividend) == Def::Index && nest.ty(value).is_integer() && nest.is_fixed(both[1]);
    is_useful.then_some([value, dividend, both[1]])
}

/// Splits loops for as long as it can, and gives the splits. `None` if there is none.
pub(crate) fn split(nest: &Nest, ranges: &dyn Fn(&Nest) -> Ranges) -> Option<(Nest, Vec<Split>)> {
    statements(&nest.body).find_map(|stmt| division(nest, stmt))?;
    let ranges_here = ranges(nest);
    // Those that could become axes.
    let mut loops = nest
        .body
        .iter()
        .flat_map(|outer| std::iter::successors(Some(outer), |each| each.blocks()[0].last()));
    let first = loops.find_map(|stmt| Split::of(nest, &ranges_here, stmt))?;
    let nest = checked("split", (&first).rewrite(nest.clone()));
    let (nest, more) = split(&nest, ranges).unwrap_or((nest, Vec::new()));
    Some((nest, [vec![first], more].concat()))
}

impl Split {
    fn of(nest: &Nest, ranges: &Ranges, stmt: &Stmt) -> Option<Split> {
        let Stmt::For(each @ For { inclusive: false, .. }) = stmt else { return None };
        let count = ranges
            .number(each.end)
            .filter(|_| ranges.number(each.start) == Some(0) && !has_breaks(&each.body))?;
        let divisions = statements(&each.body).filter_map(|stmt| division(nest, stmt));
        let divisions = divisions.filter(|[value, dividend, _]| {
            *dividend == each.index && count <= nest.ty(*value).greatest()
        });
        let divisions: Vec<_> = divisions
            .filter_map(|[value, _, divisor]| Some((ranges.number(divisor)?, divisor, value)))
            .collect();
        let (least, width, _) = *divisions.iter().filter(|own| own.0 > 0).min()?;
        let parts = divisions
            .iter()
            .filter(|own| own.0 > 0 && own.0 % least == 0)
            .map(|own| (own.2, own.0 == least));
        (least >= MIN_WIDTH && count > least && count % least == 0).then(|| Split {
            index: each.index,
            width,
            parts: parts.collect(),
        })
    }
}

impl Rewrite for &Split {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let Stmt::For(each) = stmt else { return self.copy(b, names, stmt) };
        if each.index != self.index {
            return self.copy(b, names, stmt);
        }
        let width = names.clone().recompute(b, self.width);
        let width = b.cast(width, b.ty(each.index));
        let rows = b.op(Op::Div, &[names.value(each.end), width]);
        b.count_to(rows, |b, row| {
            b.count_to(width, |b, column| {
                let passed = b.op(Op::Mul, &[row, width]);
                let index = b.op(Op::Add, &[passed, column]);
                names.replace(b, each.index, index);
                Parts { split: self, row, column, width }.statements(b, names, &each.body);
            });
        });
    }
}

/// Computes a split's parts from the new indices.
struct Parts<'a> {
    split: &'a Split,
    row: Value,
    column: Value,
    width: Value,
}

impl Rewrite for Parts<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let part = self
            .split
            .parts
            .iter()
            .find(|(part, _)| matches!(stmt, Stmt::Let(value) if value == part));
        let Some((&(value, is_by_width), Def::Op(op, both))) =
            part.map(|part| (part, b.def(part.0).clone()))
        else {
            return self.copy(b, names, stmt);
        };
        let [row, column, width] =
            [self.row, self.column, self.width].map(|own| b.cast(own, b.ty(value)));
        let mut new = if op == Op::Div { row } else { column };
        if !is_by_width {
            let rows = b.op(Op::Div, &[names.value(both[1]), width]);
            new = b.op(op, &[row, rows]);
            if op == Op::Rem {
                let passed = b.op(Op::Mul, &[new, width]);
                new = b.op(Op::Add, &[passed, column]);
            }
        }
        names.values.insert(value, new);
    }
}

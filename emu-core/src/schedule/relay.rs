//! Cuts the body of the axes after an inner loop, and hands that loop's totals on through memory. Each
//! part can then be scheduled by itself, as the mean, the variance and the scaling of a column must be.

use super::fission::cut_at;
use super::span::{find_loop, flat_ordinal};
use crate::analyse::Survey;
use crate::ir::*;

/// Such a cut. Many launches share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Relay {
    index: Value,
    axes: Vec<Value>,
    /// Each variable, and the buffer that has its value for every iteration of the axes.
    totals: Vec<(Var, BufferId)>,
}

impl Relay {
    /// `None` unless another loop follows the one with this `index` in the last axis.
    pub fn of(nest: &Nest, survey: &Survey, index: Value) -> Option<Relay> {
        let axes: Vec<Value> = survey.axes.iter().map(|axis| axis.index).collect();
        let is_fixed =
            |index: &Value| find_loop(nest, *index).is_some_and(|each| nest.has_fixed_bounds(each));
        let mut rest = survey.body(nest)?.iter().skip_while(|stmt| !is_loop_of(stmt, index));
        let each = rest.next()?.blocks()[0];
        (axes.iter().all(is_fixed) && rest.any(Stmt::is_loop)).then_some(())?;
        let vars = nest.stored(each).into_iter().filter_map(|space| match space {
            Space::Var(var) if declared(each).all(|own| own != var) => Some(var),
            _ => None,
        });
        let totals = vars.zip(nest.buffers.len()..).map(|(var, id)| {
            let Variable { ty, len, is_address, .. } = *nest.var(var);
            (len == 1 && ty.bytes() >= 4 && !is_address).then_some((var, BufferId::new(id)))
        });
        Some(Relay { index, axes, totals: totals.collect::<Option<_>>()? })
    }

    /// Each total's buffer, and its bytes.
    pub fn buffers(&self, nest: &Nest, iterations: u64) -> Vec<(BufferId, u64)> {
        let bytes = |var| iterations * u64::from(nest.var(var).ty.bytes());
        self.totals.iter().map(|(var, buffer)| (*buffer, bytes(*var))).collect()
    }

    /// The nests before and after the cut, unless the second needs more than those totals.
    pub fn parts(&self, nest: &Nest) -> Option<[Nest; 2]> {
        let mut relayed = nest.clone();
        self.totals.iter().for_each(|_| _ = relayed.add_buffer("total", BufferKind::Interim));
        let mut pass = Relaying { own: self, nest, cut: None, last: None };
        let (mut b, body) = Builder::reopen(relayed);
        pass.statements(&mut b, &mut Renames::default(), &body);
        let (relayed, last) = (checked("relay", b.finish()), pass.last?);
        let at = find_loop(&relayed, last)?
            .body
            .iter()
            .position(|stmt| matches!(stmt, Stmt::Declare(var) if Some(*var) == pass.cut));
        cut_at(&relayed, last, at?)
    }
}

fn is_loop_of(stmt: &Stmt, index: Value) -> bool {
    matches!(stmt, Stmt::For(each) if each.index == index)
}

struct Relaying<'a> {
    own: &'a Relay,
    nest: &'a Nest,
    /// The variable whose declaration starts the second part, and the last axis's new index.
    cut: Option<Var>,
    last: Option<Value>,
}

impl Rewrite for Relaying<'_> {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        self.copy(b, names, stmt);
        let Relay { index, axes, totals } = self.own;
        if !is_loop_of(stmt, *index) {
            return;
        }
        let none = b.int(Scalar::Usize, 0);
        let element = flat_ordinal(b, names, self.nest, axes, none);
        let cells = totals.iter().map(|(var, buffer)| {
            let (total, bytes) = (b.get(names.var(*var)), b.var(*var).ty.bytes());
            let address = b.op_by(Op::Mul, element, bytes);
            let cell = b.access(Space::Buffer(*buffer), address, bytes.into());
            b.store(cell, total);
            (*var, cell)
        });
        let cells: Vec<_> = cells.collect();
        self.cut = Some(b.declare("cut", Scalar::Bool));
        self.last = axes.last().map(|axis| names.value(*axis));
        for (var, cell) in cells {
            let (own, total) = (b.declare_like(var), b.define(Def::Load(cell), b.var(var).ty));
            b.set(own, total);
            names.vars.insert(var, own);
        }
    }
}

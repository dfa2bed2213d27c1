//! Inlines the user's associative operations, once nothing needs to recognise them any more.

use crate::ir::*;

/// A nest that `is_distributed` has no positions left, so the checks that come in go last.
pub(crate) fn expand(nest: Nest, is_distributed: bool) -> Nest {
    if nest.monoids.is_empty() {
        nest
    } else {
        Expand { is_distributed, latest: None }.rewrite(nest)
    }
}

struct Expand {
    is_distributed: bool,
    /// The operands and results of the last application in this block. Its parts come together.
    latest: Option<(u32, Vec<Value>, Vec<Value>)>,
}

impl Rewrite for Expand {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let Stmt::Let(old) = stmt else { return self.copy(b, names, stmt) };
        let Def::Combined { monoid, part, operands } =
            b.def(*old).map(|operand| names.value(operand))
        else {
            return self.copy(b, names, stmt);
        };
        if self.latest.as_ref().is_none_or(|latest| (latest.0, &latest.1) != (monoid, &operands)) {
            let results = self.apply(b, monoid, &operands);
            self.latest = Some((monoid, operands, results));
        }
        names.values.extend(self.latest.iter().map(|latest| (*old, latest.2[part as usize])));
    }

    fn block(&mut self, b: &mut Builder, names: &mut Renames, block: &[Stmt]) -> Block {
        b.block(|b| Expand { latest: None, ..*self }.statements(b, names, block))
    }
}

impl Expand {
    fn apply(&self, b: &mut Builder, monoid: u32, operands: &[Value]) -> Vec<Value> {
        let (monoid, mut names) = (b.monoids[monoid as usize].clone(), Renames::default());
        names.values.extend(monoid.operands.iter().copied().zip(operands[1..].iter().copied()));
        if self.is_distributed {
            names.go_last(b);
        }
        let results = operands[1 + monoid.results.len()..].iter().map(|right| {
            let var = b.declare("combined", b.ty(*right));
            b.set(var, *right);
            var
        });
        let results: Vec<Var> = results.collect();
        b.when(operands[0], |b| {
            Expand { latest: None, ..*self }.statements(b, &mut names, &monoid.body);
            results
                .iter()
                .zip(&monoid.results)
                .for_each(|(var, result)| b.set(*var, names.value(*result)));
        });
        results.into_iter().map(|var| b.get(var)).collect()
    }
}

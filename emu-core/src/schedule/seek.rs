//! Turns an inner loop that does nothing until it ends early, as `any` and `position` do, into a
//! reduction that finds the first such pass. The loop then starts from there. Threads can share the
//! reduction, at the price of looking at every pass.

use crate::analyse::{Survey, has_rounded_branch};
use crate::ir::*;

/// Such loops, by their indices. Many launches share them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Seeks(Vec<Value>);

impl Seeks {
    /// Those that are in no other inner loop, cannot fail, and that `pays` accepts.
    pub fn of(nest: &Nest, survey: &Survey, pays: impl Fn(&For) -> bool) -> Seeks {
        let (mut found, mut open) = (Vec::new(), vec![nest.body.as_slice()]);
        while let Some(block) = open.pop() {
            for stmt in block {
                match stmt {
                    Stmt::For(each) if !survey.is_axis(each.index) => {
                        let can =
                            is_search(nest, each) && !survey.ranges.facts.may_fail(&each.body);
                        found.extend((can && pays(each)).then_some(each.index));
                    }
                    Stmt::Loop(_) => {}
                    _ => open.extend(stmt.blocks()),
                }
            }
        }
        Seeks(found)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, nest: &Nest) -> Nest {
        super::written_out(checked("seek", self.rewrite(nest.clone())))
    }
}

/// Whether `each` can end early, and any of its passes can be tried without harm.
fn is_search(nest: &Nest, each: &For) -> bool {
    let trial = Trial::of(each);
    let is_harmless = |stmt: &Stmt| {
        // An associative helper's own checks and loops are out of sight.
        !nest.may_run_on(stmt)
            && !matches!(stmt, Stmt::Let(value) if matches!(nest.def(*value), Def::Combined { .. }))
            && !matches!(stmt, Stmt::Atomic(_) | Stmt::Check(Check { prints: true, .. }))
    };
    !trial.ends.is_empty()
        && !each.inclusive
        && !nest.is_endless(each)
        && statements(&each.body).all(is_harmless)
        && trial.is_quiet(&each.body)
}

/// A pass of a search.
struct Trial {
    /// The labels that end the search.
    ends: Vec<Label>,
    /// The pass's own variables.
    own: Vec<Space>,
}

impl Trial {
    fn of(each: &For) -> Trial {
        Trial { ends: escapes(&each.body), own: declared(&each.body).map(Space::Var).collect() }
    }

    /// Whether the search ends in `block`, once that has started.
    fn is_final(&self, block: &[Stmt]) -> bool {
        matches!(block.last(), Some(Stmt::Exit(_)))
            && escapes(block).iter().all(|label| self.ends.contains(label))
    }

    /// Whether `block` has effects only where the search ends.
    fn is_quiet(&self, block: &[Stmt]) -> bool {
        self.is_final(block)
            || block.iter().all(|stmt| match stmt {
                Stmt::Store(access, _) => self.own.contains(&access.space),
                Stmt::Break => false,
                Stmt::Exit(label) => !self.ends.contains(label),
                _ => stmt.blocks().iter().all(|inner| self.is_quiet(inner)),
            })
    }

    /// Puts `instead` in place of each part of `block` in which the search ends.
    fn replace_ends(&self, block: &mut Block, instead: &[Stmt]) {
        if self.is_final(block) {
            return instead.clone_into(block);
        }
        block.iter_mut().flat_map(Stmt::blocks_mut).for_each(|own| self.replace_ends(own, instead));
    }
}

impl Rewrite for &Seeks {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        match stmt {
            Stmt::For(each) if self.0.contains(&each.index) => seek(b, names, each),
            // A loop that no longer leaves its scope comes out of it, since a team shares only such.
            Stmt::Scope(old, body) => {
                let label = b.label();
                names.labels.insert(*old, label);
                let mut body = self.block(b, names, body);
                let leaves = |stmt: &Stmt| escapes(std::slice::from_ref(stmt)).contains(&label);
                let rest = body.split_off(body.iter().position(leaves).unwrap_or(body.len()));
                b.extend(body);
                b.scope(label, rest);
            }
            _ => self.copy(b, names, stmt),
        }
    }
}

fn seek(b: &mut Builder, names: &mut Renames, each: &For) {
    let (mut body, end) = (each.body.clone(), names.value(each.end));
    retain(&mut body, &mut |stmt| !matches!(stmt, Stmt::Check(_)));
    let (first, next) = (b.declare("first", b.ty(each.index)), b.label());
    b.set(first, end);

    let note = b.block(|b| {
        let so_far = b.get(first);
        let least = b.op(Op::Min, &[so_far, each.index]);
        b.set(first, least);
        b.push(Stmt::Exit(next));
    });
    let mut tried = body.clone();
    Trial::of(each).replace_ends(&mut tried, &note);
    ().statement(
        b,
        names,
        &Stmt::For(For { body: vec![Stmt::Scope(next, tried)], ..each.clone() }),
    );

    // The bounds change nothing, but show the analyses that it is one of the loop's indices.
    let (found, start) = (b.get(first), names.value(each.start));
    if has_rounded_branch(b, &statements(&body).collect::<Vec<_>>()) {
        let start = b.op(Op::Max, &[found, start]);
        return ().statement(b, names, &Stmt::For(For { start, body, ..each.clone() }));
    }
    let exists = b.op(Op::Lt, &[found, end]);
    b.when(exists, |b| {
        let last = b.op_by(Op::Sub, end, 1);
        let index = b.op(Op::Min, &[found, last]);
        names.values.insert(each.index, b.op(Op::Max, &[index, start]));
        ().statements(b, names, &body);
    });
}

//! Groups the terms of an integer sum by the row of memory that they come from. A thread's
//! iterations then share the sums of the rows that they have in common.

use crate::ir::*;
use foldhash::HashMap;

pub(super) fn regroup(nest: Nest) -> Nest {
    let mut users: HashMap<Value, Vec<bool>> = HashMap::default();
    for stmt in statements(&nest.body) {
        let adds = matches!(stmt, Stmt::Let(value) if is_sum(&nest, *value));
        nest.reads(stmt).into_iter().for_each(|value| users.entry(value).or_default().push(adds));
    }
    // A partial sum from outside a loop or a branch stays whole.
    let blocks = statements(&nest.body).flat_map(Stmt::blocks);
    let sums = blocks.flat_map(|block| {
        let mut partial: HashMap<Value, Vec<Value>> = HashMap::default();
        let mut whole = Vec::new();
        for stmt in block {
            let Stmt::Let(value) = *stmt else { continue };
            if is_sum(&nest, value) {
                let operands = nest.def(value).operands().into_iter();
                let terms = operands
                    .flat_map(|operand| partial.remove(&operand).unwrap_or_else(|| vec![operand]))
                    .collect();
                match users.get(&value).is_some_and(|users| users == &[true]) {
                    true => _ = partial.insert(value, terms),
                    false => whole.extend(rows(&nest, terms).map(|rows| (value, rows))),
                }
            }
        }
        whole
    });
    let sums: HashMap<_, _> = sums.collect();
    if sums.is_empty() { nest } else { Regroup(sums).rewrite(nest) }
}

fn is_sum(nest: &Nest, value: Value) -> bool {
    matches!(nest.def(value), Def::Op(Op::Add, _)) && nest.ty(value).is_integer()
}

/// `terms` by row, if several rows have several.
fn rows(nest: &Nest, terms: Vec<Value>) -> Option<Vec<Vec<Value>>> {
    let mut rows: Vec<(_, Vec<Value>)> = Vec::new();
    for term in terms {
        let own = row(nest, term);
        match rows.iter_mut().find(|(known, _)| *known == own) {
            Some((_, terms)) => terms.push(term),
            None => rows.push((own, vec![term])),
        }
    }
    let shared = rows.iter().filter(|(row, terms)| row.is_some() && terms.len() > 1);
    (shared.count() > 1).then(|| rows.into_iter().map(|(_, terms)| terms).collect())
}

/// The base address of the load that `term` is a multiple of.
fn row(nest: &Nest, term: Value) -> Option<(BufferId, Value)> {
    match nest.def(term) {
        Def::Load(Access { space: Space::Buffer(id), address, .. }) => Some((*id, *address)),
        Def::Op(Op::Cast(_) | Op::Mul, operands) => {
            row(nest, *operands.iter().find(|operand| !nest.def(**operand).floats())?)
        }
        _ => None,
    }
}

struct Regroup(HashMap<Value, Vec<Vec<Value>>>);

impl Rewrite for Regroup {
    fn statement(&mut self, b: &mut Builder, names: &mut Renames, stmt: &Stmt) {
        let Stmt::Let(value) = stmt else { return self.copy(b, names, stmt) };
        let Some(rows) = self.0.get(value) else { return self.copy(b, names, stmt) };
        let zero = b.int(b.ty(*value), 0);
        let total = rows.iter().fold(zero, |total, terms| {
            let row =
                terms.iter().fold(zero, |sum, term| b.op(Op::Add, &[sum, names.value(*term)]));
            b.op(Op::Add, &[total, row])
        });
        names.values.insert(*value, total);
    }
}

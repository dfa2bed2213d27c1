//! Gives several lanes one branch to the slow path of an accurate float function. With a branch
//! each, the lanes could not interleave.

use crate::ir::*;

/// Each function with a quick path: its name, that of the path, and that of its condition.
const QUICK: [[&str; 3]; 6] = [
    ["div", "quick_div", "div_is_quick"],
    ["sqrt", "quick_sqrt", "sqrt_is_quick"],
    ["exp", "quick_exp", "exp_is_quick"],
    ["ln", "quick_ln", "ln_is_quick"],
    ["sin", "quick_sin", "angle_is_quick"],
    ["cos", "quick_cos", "angle_is_quick"],
];

/// The lanes that share a branch. Their operands stay in registers until it.
pub(super) const LANES: usize = 4;

pub(super) fn speculate(nest: Nest) -> Nest {
    if can_speculate(&nest, &nest.body) { Speculate.revise(nest) } else { nest }
}

pub(super) fn can_speculate(nest: &Nest, block: &[Stmt]) -> bool {
    nest.floats != FloatMode::Fast && statements(block).any(|stmt| quick(nest, stmt).is_some())
}

fn quick(nest: &Nest, stmt: &Stmt) -> Option<(Value, [&'static str; 3])> {
    let Stmt::Let(value) = *stmt else { return None };
    let (Def::Op(op, _), Scalar::F32 | Scalar::F64) = (nest.def(value), nest.ty(value)) else {
        return None;
    };
    Some((value, QUICK.into_iter().find(|row| op.name() == Some(row[0]))?))
}

struct Speculate;

impl Rewrite for Speculate {
    fn statements(&mut self, b: &mut Builder, names: &mut Renames, mut block: &[Stmt]) {
        while let Some(first) = block.first() {
            let (mut values, function) =
                (Vec::new(), quick(b, first).map(|(_, function)| function));
            for (value, own) in block.iter().take(LANES).map_while(|stmt| quick(b, stmt)) {
                if Some(own) != function
                    || b.def(value).operands().iter().any(|operand| values.contains(operand))
                {
                    break;
                }
                values.push(value);
            }
            match function.filter(|_| values.len() > 1) {
                Some(function) => together(b, names, &values, function),
                None => self.copy(b, names, first),
            }
            block = &block[values.len().max(1)..];
        }
    }
}

fn together(
    b: &mut Builder,
    names: &mut Renames,
    values: &[Value],
    [_, path, condition]: [&str; 3],
) {
    let (mut all_hold, mut results) = (b.bool(true), Vec::new());
    for value in values {
        let (def, var) = (
            b.def(*value).map(|operand| names.value(operand)),
            b.new_var("result".into(), b.ty(*value), 1),
        );
        let (guess, holds) =
            (b.method(path, &def.operands()), b.method(condition, &def.operands()));
        b.push(Stmt::Declare(var));
        b.set(var, guess);
        all_hold = b.and(all_hold, holds);
        results.push((var, def));
    }
    let slowly = b.block(|b| {
        for (var, def) in &results {
            // A driver would otherwise keep each step of the quick path in a register until here.
            let afresh = def.map(|operand| b.method("twin", &[operand]));
            let result = b.define(afresh, b.var(*var).ty);
            b.set(*var, result);
        }
    });
    b.branch(all_hold, Vec::new(), slowly);
    values
        .iter()
        .zip(results)
        .for_each(|(value, (var, _))| _ = names.values.insert(*value, b.get(var)));
}

//! Combines the totals of stretches of a loop: within a thread, across a workgroup, and through
//! memory across workgroups. A total is the values of a [`Reduction`]'s variables.

use crate::ir::*;

pub(crate) type Total = Vec<Value>;

pub(crate) fn read(b: &mut Builder, reduction: &Reduction) -> Total {
    reduction.vars.iter().map(|var| b.get(*var)).collect()
}

pub(crate) fn write(b: &mut Builder, reduction: &Reduction, total: &[Value]) {
    reduction.vars.iter().zip(total).for_each(|(var, value)| b.set(*var, *value));
}

/// The total of no iterations.
pub(crate) fn identity(b: &mut Builder, reduction: &Reduction) -> Total {
    let mut total: Total =
        reduction.vars.iter().map(|var| b.define(Def::Const(0), b.var(*var).ty)).collect();
    if let Combiner::Op(op) | Combiner::Best(op) = reduction.combiner {
        total[0] = b.identity(op, b.ty(total[0]));
    }
    total
}

/// Declares another copy of `model`'s variables, holding the identity.
pub(crate) fn fresh(b: &mut Builder, model: &Reduction) -> Reduction {
    let copy = Reduction {
        vars: model.vars.iter().map(|var| b.declare_like(*var)).collect(),
        ..model.clone()
    };
    let identity = identity(b, &copy);
    write(b, &copy, &identity);
    copy
}

/// Extends what `into` holds by a `later` stretch.
pub(crate) fn extend(b: &mut Builder, into: &Reduction, later: &[Value]) {
    let earlier = read(b, into);
    let both = combined(b, into, &earlier, later);
    write(b, into, &both);
}

pub(crate) fn combined(
    b: &mut Builder,
    reduction: &Reduction,
    earlier: &[Value],
    later: &[Value],
) -> Total {
    let last = later.len() - 1;
    if reduction.is_ranked {
        let is_swapped = b.op(Op::Lt, &[later[last - 1], earlier[last - 1]]);
        let (first, second) =
            (chosen(b, is_swapped, later, earlier), chosen(b, is_swapped, earlier, later));
        return combined(b, &Reduction { is_ranked: false, ..reduction.clone() }, &first, &second);
    }
    let (replaces, new) = match reduction.combiner {
        Combiner::Op(op) => {
            let both = b.op(op, &[earlier[0], later[0]]);
            for value in [earlier[0], later[0], both] {
                b.values[value.index()].accumulates = !b.def(value).floats();
            }
            return vec![both];
        }
        Combiner::CheckedSum => {
            let (carry, carries) =
                (carry(b, false, earlier[0], later[0]), b.op(Op::Add, &[earlier[1], later[1]]));
            return vec![b.op(Op::Add, &[earlier[0], later[0]]), b.op(Op::Add, &[carries, carry])];
        }
        Combiner::Last => (later[last], later.to_vec()),
        Combiner::Best(op) => {
            let wins = b.op(op, &[later[0], earlier[0]]);
            (b.and(later[last], wins), later.to_vec())
        }
        Combiner::Monoid(monoid) => {
            let operands =
                [&[b.and(earlier[last], later[last])], &earlier[..last], &later[..last]].concat();
            let part = |part: usize| {
                b.define(
                    Def::Combined { monoid, part: part as u32, operands: operands.clone() },
                    b.ty(later[part]),
                )
            };
            (later[last], (0..last).map(part).chain([later[last]]).collect())
        }
    };
    chosen(b, replaces, &new, earlier)
}

pub(crate) fn chosen(b: &mut Builder, condition: Value, yes: &[Value], no: &[Value]) -> Total {
    yes.iter().zip(no).map(|(yes, no)| b.op(Op::Select, &[condition, *yes, *no])).collect()
}

/// Over the threads whose numbers differ from this one's only in `bits`: the total of those before
/// it, and that of them all.
pub(crate) fn across(
    b: &mut Builder,
    reduction: &Reduction,
    mut total: Total,
    bits: std::ops::Range<u32>,
) -> (Total, Total) {
    let (mut before, thread) = (identity(b, reduction), b.builtin(Builtin::Thread));
    for bit in bits {
        let theirs = total.iter().map(|own| b.by_words(*own, |word| Def::Exchange(word, bit)));
        let (theirs, own_bit): (Total, _) =
            (theirs.collect(), b.op_by(Op::And, thread, 1u32 << bit));
        let is_later = b.op_by(Op::Ne, own_bit, 0);
        if reduction.is_scan {
            let longer = combined(b, reduction, &theirs, &before);
            before = chosen(b, is_later, &longer, &before);
        }
        let (earlier, later) = match reduction.combiner.is_commutative() || reduction.is_ranked {
            true => (total, theirs),
            false => (chosen(b, is_later, &theirs, &total), chosen(b, is_later, &total, &theirs)),
        };
        total = combined(b, reduction, &earlier, &later);
    }
    (before, total)
}

/// The bytes that a total takes in memory.
pub(crate) fn bytes(nest: &Nest, reduction: &Reduction) -> u32 {
    reduction.vars.iter().map(|var| nest.var(*var).ty.bytes().max(4)).sum()
}

/// The words of one workgroup's total in `partials`.
fn words(
    b: &mut Builder,
    partials: BufferId,
    reduction: &Reduction,
    workgroup: Value,
) -> impl Iterator<Item = Access> + use<> {
    let BufferKind::Partials(stride) = b.buffers[partials.index()].kind else {
        unreachable!("these are partials")
    };
    let address = b.op_by(Op::Mul, workgroup, stride);
    let first = b.access(Space::Buffer(partials), address, 4);
    (reduction.slot as i32..).step_by(4).map(move |offset| Access { offset, ..first })
}

/// Leaves this workgroup's total for a later kernel.
pub(crate) fn leave(b: &mut Builder, partials: BufferId, reduction: &Reduction, total: &[Value]) {
    let workgroup = b.builtin(Builtin::Workgroup);
    let values: Vec<Value> = total.iter().flat_map(|value| b.words(*value)).collect();
    words(b, partials, reduction, workgroup)
        .zip(values)
        .for_each(|(access, word)| b.store(access, word));
}

/// The total of the first `count` workgroups, which this one's `threads` work out together.
pub(crate) fn gather(
    b: &mut Builder,
    partials: BufferId,
    reduction: &Reduction,
    count: Value,
    threads: u32,
) -> Total {
    let (own, thread, width) =
        (fresh(b, reduction), b.builtin(Builtin::Thread), b.int(Scalar::U32, threads));
    let each = b.method("div_ceil", &[count, width]);
    b.count_to(each, |b, k| {
        let first = b.op(Op::Mul, &[thread, each]);
        let workgroup = b.op(Op::Add, &[first, k]);
        let exists = b.op(Op::Lt, &[workgroup, count]);
        b.when(exists, |b| {
            let mut words = words(b, partials, reduction, workgroup);
            let part = reduction.vars.iter().map(|var| {
                let ty = b.var(*var).ty;
                let own = words.by_ref().take(ty.bytes().div_ceil(4) as usize);
                let own: Vec<Value> =
                    own.map(|word| b.define(Def::Load(word), Scalar::U32)).collect();
                b.op(Op::FromWords(ty), &own)
            });
            let part: Total = part.collect();
            extend(b, &own, &part);
        });
    });
    let total = read(b, &own);
    across(b, reduction, total, 0..threads.ilog2()).1
}

/// 1 if `x + y` or `x - y` wraps upwards, -1 if downwards, and otherwise 0.
pub(super) fn carry(b: &mut Builder, subtracts: bool, x: Value, y: Value) -> Value {
    let wraps = b.method(if subtracts { "sub_overflows" } else { "add_overflows" }, &[x, y]);
    let wraps = b.cast(wraps, Scalar::I32);
    let down = match b.ty(y).is_signed() {
        true => b.op_by(if subtracts { Op::Gt } else { Op::Lt }, y, 0),
        false => b.bool(subtracts),
    };
    let negated = b.op(Op::Neg, &[wraps]);
    b.op(Op::Select, &[down, negated, wraps])
}

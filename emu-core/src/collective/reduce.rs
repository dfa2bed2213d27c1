//! Reductions.
//!
//! [`privatise`] gives each accumulator a variable that starts as the identity, and adds that to
//! the real one after the loop. The loop can then be split any way, each part with its own copy of
//! the variable, and the copies [`combine`]d.
//!
//! An integer sum that Rust checks is checked on its total: the copies wrap, and count how often.

use crate::analyse::Accumulator;
use crate::ir::*;

/// A loop that will run in parallel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Assignment {
    pub index: Value,
    pub role: Role,
    pub accumulators: Vec<Accumulator>,
}

/// Gives the loops their roles and private totals. No handle changes, so facts about the nest hold.
pub(crate) fn privatise(nest: Nest, loops: &[Assignment]) -> Nest {
    let (mut b, body) = Builder::reopen(nest);
    Privatiser { loops, open: Vec::new(), checks: Vec::new() }.statements(&mut b, body);
    b.finish()
}

struct Privatiser<'a> {
    loops: &'a [Assignment],
    /// The accumulators of the loops that are open, outermost first.
    open: Vec<(&'a Accumulator, Reduction)>,
    /// The overflow checks that counting has replaced.
    checks: Vec<Check>,
}

impl<'a> Privatiser<'a> {
    fn statements(&mut self, b: &mut Builder, block: Block) {
        for mut stmt in block {
            match &mut stmt {
                Stmt::Let(value) => {
                    if let Def::Load(access) = *b.def(*value) {
                        b.values[value.index()].def = Def::Load(self.redirected(b, access));
                    }
                }
                Stmt::Store(access, _) => *access = self.redirected(b, *access),
                Stmt::Check(check) if let Some(carries) = self.counter(check.site) => {
                    let test = b.def(check.ok).operands()[0];
                    let Def::Op(op, operands) = b.def(test).clone() else { unreachable!("a test") };
                    let subtracts = op.name() == Some("sub_overflows");
                    let carry = carry(b, subtracts, operands[0], operands[1]);
                    add_to(b, carries, carry);
                    self.checks.push(check.clone());
                    continue;
                }
                Stmt::For(each)
                    if let Some(parallel) = self.loops.iter().find(|l| l.index == each.index) =>
                {
                    self.parallel(b, each.clone(), parallel);
                    continue;
                }
                _ => {}
            }
            for block in stmt.blocks_mut() {
                *block = b.block(|b| self.statements(b, std::mem::take(block)));
            }
            b.push(stmt);
        }
    }

    fn private(&self, access: &Access) -> Option<Reduction> {
        self.open.iter().rfind(|(own, _)| own.accesses.contains(access)).map(|own| own.1)
    }

    fn redirected(&self, b: &mut Builder, access: Access) -> Access {
        self.private(&access).map_or(access, |private| b.whole(private.total))
    }

    fn counter(&self, site: SiteId) -> Option<Var> {
        self.open.iter().rfind(|(own, _)| own.checks.contains(&site))?.1.carries
    }

    fn parallel(&mut self, b: &mut Builder, mut each: For, parallel: &'a Assignment) {
        each.role = parallel.role;
        for accumulator in &parallel.accumulators {
            let total = b.new_var("total".into(), accumulator.ty, 1);
            let is_checked = !accumulator.checks.is_empty();
            let carries = is_checked.then(|| b.new_var("carries".into(), Scalar::I32, 1));
            let private = fresh(b, Reduction { op: accumulator.op, total, carries });
            self.open.push((accumulator, private));
            each.reductions.push(private);
        }
        each.body = b.block(|b| self.statements(b, std::mem::take(&mut each.body)));
        let own = self.open.split_off(self.open.len() - parallel.accumulators.len());
        let (index, ran) = (each.index, [each.start, each.end]);
        let compare = if each.inclusive { Op::Le } else { Op::Lt };
        b.push(Stmt::For(each));
        for (accumulator, private) in own {
            let part: Vec<Value> = private.vars().map(|var| b.get(var)).collect();
            if let Some(outer) = self.private(&accumulator.accesses[0]) {
                combine(b, outer, &part);
                continue;
            }
            let model = accumulator.accesses[0];
            let [address, valid] = [model.address, model.valid].map(|v| b.recompute(v, index));
            let ran = b.op(compare, &ran);
            let reachable = b.and(ran, valid);
            let target = b.access(model.space, address, model.size);
            b.when(reachable, |b| self.add_total(b, accumulator, target, &part));
        }
    }

    fn add_total(
        &self,
        b: &mut Builder,
        accumulator: &Accumulator,
        target: Access,
        part: &[Value],
    ) {
        let old = b.define(Def::Load(target), accumulator.ty);
        if let Some(check) =
            self.checks.iter().find(|check| accumulator.checks.contains(&check.site))
        {
            let carry = carry(b, false, old, part[0]);
            let carries = b.op(Op::Add, &[part[1], carry]);
            let ok = b.op_by(Op::Eq, carries, 0);
            b.check(Check { ok, ..check.clone() });
        }
        let new = b.op(accumulator.op, &[old, part[0]]);
        b.store(target, new);
    }
}

/// Declares another copy of `model`'s variables, holding the identity.
pub(crate) fn fresh(b: &mut Builder, model: Reduction) -> Reduction {
    let total = b.declare_like(model.total);
    let identity = b.identity(model.op, b.var(total).ty);
    b.set(total, identity);
    Reduction { total, carries: model.carries.map(|carries| b.declare_like(carries)), ..model }
}

/// Adds to `into` the values of another copy's [`Reduction::vars`].
pub(crate) fn combine(b: &mut Builder, into: Reduction, other: &[Value]) {
    let old = b.get(into.total);
    if let Some(carries) = into.carries {
        let carry = carry(b, false, old, other[0]);
        let both = b.op(Op::Add, &[other[1], carry]);
        add_to(b, carries, both);
    }
    let new = b.op(into.op, &[old, other[0]]);
    [old, new].into_iter().for_each(|value| b.values[value.index()].accumulates = true);
    b.set(into.total, new);
}

/// Leaves every thread with the total of those whose numbers differ from its own only in `bits`.
pub(crate) fn share(b: &mut Builder, reductions: &[Reduction], bits: std::ops::Range<u32>) {
    for (bit, reduction) in bits.flat_map(|bit| reductions.iter().map(move |r| (bit, *r))) {
        let theirs = reduction.vars().map(|var| {
            let own = b.get(var);
            let words = b.words(own).into_iter();
            let words: Vec<Value> =
                words.map(|w| b.define(Def::Exchange(w, bit), Scalar::U32)).collect();
            b.op(Op::FromWords(b.ty(own)), &words)
        });
        let theirs: Vec<Value> = theirs.collect();
        combine(b, reduction, &theirs);
    }
}

/// Where each workgroup leaves its totals for a second kernel.
pub(crate) struct Partials {
    pub buffer: BufferId,
    pub reductions: Vec<Reduction>,
}

impl Partials {
    /// The bytes that each workgroup takes.
    pub fn stride(&self, nest: &Nest) -> u32 {
        let vars = self.reductions.iter().flat_map(Reduction::vars);
        vars.map(|var| nest.var(var).ty.bytes().max(4)).sum()
    }

    /// The accesses to the words of one workgroup's totals, in order.
    fn words(&self, b: &mut Builder, workgroup: Value) -> impl Iterator<Item = Access> + use<> {
        let address = b.op_by(Op::Mul, workgroup, self.stride(b));
        let first = b.access(Space::Buffer(self.buffer), address, 4);
        (0..).step_by(4).map(move |offset| Access { offset, ..first })
    }

    pub fn store(&self, b: &mut Builder, workgroup: Value) {
        let mut accesses = self.words(b, workgroup);
        for var in self.reductions.iter().flat_map(Reduction::vars) {
            let value = b.get(var);
            for (word, access) in b.words(value).into_iter().zip(&mut accesses) {
                b.store(access, word);
            }
        }
    }

    /// Adds a loop, for a team to share, that combines every workgroup's totals.
    pub fn gather(&self, b: &mut Builder) {
        let (start, end) = (b.int(Scalar::U32, 0), b.param(Param::Workgroups, Scalar::U32));
        let index = b.value(Def::Index, Scalar::U32);
        let body = b.block(|b| {
            let mut accesses = self.words(b, index);
            for reduction in &self.reductions {
                let part = reduction.vars().map(|var| {
                    let ty = b.var(var).ty;
                    let words = accesses.by_ref().take(ty.bytes().div_ceil(4) as usize);
                    let words: Vec<Value> =
                        words.map(|w| b.define(Def::Load(w), Scalar::U32)).collect();
                    b.op(Op::FromWords(ty), &words)
                });
                let part: Vec<Value> = part.collect();
                combine(b, *reduction, &part);
            }
        });
        let reductions = self.reductions.clone();
        b.push(Stmt::For(For {
            role: Role::Shared,
            reductions,
            ..For::serial(index, start, end, body)
        }));
    }
}

/// 1 if `a + b` or `a - b` wraps upwards, -1 if downwards, and otherwise 0.
fn carry(b: &mut Builder, subtracts: bool, x: Value, y: Value) -> Value {
    let wraps = b.method(if subtracts { "sub_overflows" } else { "add_overflows" }, &[x, y]);
    let wraps = b.cast(wraps, Scalar::I32);
    let down = match b.ty(y).is_signed() {
        true => b.op_by(if subtracts { Op::Gt } else { Op::Lt }, y, 0),
        false => b.bool(subtracts),
    };
    let negated = b.op(Op::Neg, &[wraps]);
    b.op(Op::Select, &[down, negated, wraps])
}

fn add_to(b: &mut Builder, var: Var, amount: Value) {
    let old = b.get(var);
    let new = b.op(Op::Add, &[old, amount]);
    b.set(var, new);
}

//! Appends statements to a nest, folding constants and reusing values on the way.

use super::known::{Known, Status, hash};
use super::*;
use crate::intrinsic::{Method, result_type};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

pub(crate) struct Builder {
    nest: Nest,
    /// The open blocks, outermost first, each with its number in `known`.
    open: Vec<(Block, u32)>,
    known: Known,
    /// Whether types are unknown, as they are in the macro. Every number is then an `i64`.
    pub untyped: bool,
}

impl Deref for Builder {
    type Target = Nest;

    fn deref(&self) -> &Nest {
        &self.nest
    }
}

impl DerefMut for Builder {
    fn deref_mut(&mut self) -> &mut Nest {
        &mut self.nest
    }
}

impl Builder {
    /// Starts a new body for `nest`, and gives back its old one.
    pub fn reopen(mut nest: Nest) -> (Builder, Block) {
        let body = std::mem::take(&mut nest.body);
        let mut known = Known::floating(&nest, statements(&body).count());
        let open = vec![(Block::new(), known.new_block())];
        (Builder { known, nest, open, untyped: false }, body)
    }

    pub fn finish(mut self) -> Nest {
        self.nest.body = self.close();
        self.nest
    }

    pub fn push(&mut self, stmt: Stmt) {
        let (block, _) = self.open.last_mut().expect("a block is open");
        if !matches!(block.last(), Some(Stmt::Exit(_))) {
            block.push(stmt);
        }
    }

    /// Makes a block the one that statements go to, until [`Builder::close`].
    pub fn open(&mut self) {
        self.open.push((Block::new(), self.known.new_block()));
    }

    pub fn close(&mut self) -> Block {
        let (block, number) = self.open.pop().expect("a block is open");
        self.known.set(number, Status::Ended);
        block
    }

    /// Until [`Builder::resume`] gets this back, no value that a statement has defined is reused.
    pub fn isolate(&mut self) -> Vec<u32> {
        let numbers = self.open.iter().map(|(_, number)| *number);
        numbers.filter(|number| self.known.set(*number, Status::Hidden) == Status::Open).collect()
    }

    pub fn resume(&mut self, hidden: Vec<u32>) {
        hidden.into_iter().for_each(|number| _ = self.known.set(number, Status::Open));
    }

    pub fn block(&mut self, fill: impl FnOnce(&mut Builder)) -> Block {
        self.open();
        fill(self);
        self.close()
    }

    /// A new value that no statement defines yet.
    pub fn value(&mut self, def: Def, ty: Scalar) -> Value {
        self.nest.values.push(ValueInfo { def, ty, name: None, payload: None, accumulates: false });
        Value::new(self.nest.values.len() - 1)
    }

    /// The value of `def` here.
    pub fn define(&mut self, def: Def, ty: Scalar) -> Value {
        self.define_in(None, def, ty)
    }

    /// The same. A new value takes the `spare` handle, if there is one.
    pub(super) fn define_in(&mut self, spare: Option<Value>, def: Def, ty: Scalar) -> Value {
        let ty = if self.untyped && ty != Scalar::Bool { Scalar::I64 } else { ty };
        if let Some(simpler) = self.simplify(&def, ty) {
            return simpler;
        }
        let pure = match &def {
            Def::Load(access) => self.is_read_only(access.space),
            Def::Exchange(..) | Def::Broadcast(_) | Def::Stopped(_) | Def::Unknown | Def::Index => {
                false
            }
            _ => true,
        };
        let (hash, floats) = (pure.then(|| hash(&def, ty)), def.floats());
        if let Some(value) = hash.and_then(|hash| self.known.find(&self.nest, hash, &def, ty)) {
            return value;
        }
        let value = match spare {
            Some(spare) => {
                self.nest.values[spare.index()].def = def;
                spare
            }
            None => self.value(def, ty),
        };
        let mut block = Known::EVERYWHERE;
        if !floats {
            self.push(Stmt::Let(value));
            block = self.open.last().expect("a block is open").1;
        }
        hash.into_iter().for_each(|hash| self.known.add(hash, value, block));
        value
    }

    pub fn int(&mut self, ty: Scalar, number: impl Into<i128>) -> Value {
        self.define(Def::Const(ty.wrap(number.into())), ty)
    }

    pub fn bool(&mut self, truth: bool) -> Value {
        self.int(Scalar::Bool, truth)
    }

    pub fn op(&mut self, op: Op, operands: &[Value]) -> Value {
        let types = &each_of(operands, Scalar::Bool, |operand| self.ty(operand))[..operands.len()];
        let ty = result_type(op, types).or(self.untyped.then_some(Scalar::I64));
        let ty = ty.unwrap_or_else(|| panic!("no {op:?} on {types:?}"));
        self.define(Def::Op(op, Values::from_slice(operands)), ty)
    }

    /// `value op number`, with the number in the value's type.
    pub fn op_by(&mut self, op: Op, value: Value, number: impl Into<i128>) -> Value {
        let number = self.int(self.ty(value), number);
        self.op(op, &[value, number])
    }

    pub fn method(&mut self, name: &str, operands: &[Value]) -> Value {
        let method = Method::named(name, operands.len()).expect("the method is in the table");
        self.op(Op::Method(method), operands)
    }

    pub fn cast(&mut self, value: Value, ty: Scalar) -> Value {
        self.define(Def::Op(Op::Cast(ty), Values::from_slice(&[value])), ty)
    }

    pub fn and(&mut self, a: Value, b: Value) -> Value {
        self.op(Op::And, &[a, b])
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.op(Op::Not, &[value])
    }

    /// The `ty` that leaves any other unchanged under `op`, or that no other loses to.
    pub fn identity(&mut self, op: Op, ty: Scalar) -> Value {
        let float = match op {
            Op::Add => -0.0,
            Op::Mul => 1.0,
            Op::Gt | Op::Ge => f64::NEG_INFINITY,
            Op::Lt | Op::Le => f64::INFINITY,
            // `min` and `max` ignore a NaN.
            _ => f64::NAN,
        };
        let bits = match (ty, op) {
            (Scalar::F16, _) => half::f16::from_f64(float).to_bits().into(),
            (Scalar::F32, _) => (float as f32).to_bits().into(),
            (Scalar::F64, _) => float.to_bits(),
            (_, Op::Mul) => 1,
            (_, Op::And) => ty.wrap(-1),
            (_, Op::Min | Op::Lt | Op::Le) => ty.wrap(ty.greatest()),
            (_, Op::Max | Op::Gt | Op::Ge) => ty.wrap(ty.least()),
            _ => 0,
        };
        self.define(Def::Const(bits), ty)
    }

    /// The `u32`s that hold `value`'s bits.
    pub fn words(&mut self, value: Value) -> Vec<Value> {
        let count = self.ty(value).bytes().div_ceil(4) as u8;
        (0..count).map(|k| self.op(Op::Word(k), &[value])).collect()
    }

    pub fn param(&mut self, param: Param, ty: Scalar) -> Value {
        self.define(Def::Param(param), ty)
    }

    /// Computes `value` again here, outside the loop that defined it. Values older than the loop's
    /// `index` are in scope as they are.
    pub fn recompute(&mut self, value: Value, index: Value) -> Value {
        self.recompute_once(value, index, &mut foldhash::HashMap::default())
    }

    fn recompute_once(
        &mut self,
        value: Value,
        index: Value,
        done: &mut foldhash::HashMap<Value, Value>,
    ) -> Value {
        if value < index || self.def(value).floats() {
            return value;
        }
        if !done.contains_key(&value) {
            let def =
                self.def(value).clone().map(|operand| self.recompute_once(operand, index, done));
            done.insert(value, self.define(def, self.ty(value)));
        }
        done[&value]
    }

    pub fn new_var(&mut self, name: Arc<str>, ty: Scalar, len: usize) -> Var {
        self.nest.vars.push(Variable {
            name,
            ty,
            len,
            table: None,
            is_address: false,
            shared: None,
        });
        Var::new(self.nest.vars.len() - 1)
    }

    /// Declares a variable like `model`.
    pub fn declare_like(&mut self, model: Var) -> Var {
        self.nest.vars.push(self.nest.var(model).clone());
        let var = Var::new(self.nest.vars.len() - 1);
        self.push(Stmt::Declare(var));
        var
    }

    /// An access that is known to be in range.
    pub fn access(&mut self, space: Space, address: Value, size: u64) -> Access {
        Access { space, address, offset: 0, size, padding: 0, valid: self.bool(true), iteration: 0 }
    }

    pub fn first_word(&mut self, buffer: BufferId) -> Access {
        let first = self.int(Scalar::U32, 0);
        self.access(Space::Buffer(buffer), first, 4)
    }

    /// The whole of a variable that is not an array.
    pub fn whole(&mut self, var: Var) -> Access {
        let first = self.int(Scalar::U32, 0);
        self.access(Space::Var(var), first, 1)
    }

    pub fn get(&mut self, var: Var) -> Value {
        let access = self.whole(var);
        self.define(Def::Load(access), self.var(var).ty)
    }

    pub fn set(&mut self, var: Var, value: Value) {
        let access = self.whole(var);
        self.store(access, value);
    }

    pub fn store(&mut self, access: Access, value: Value) {
        if self.number(access.valid) != Some(0) {
            self.push(Stmt::Store(access, value));
        }
    }

    /// Gives what was there before.
    pub fn atomic(&mut self, change: Change, access: Access, value: Value) -> Value {
        let old = self.value(Def::Index, self.ty(value));
        self.push(Stmt::Atomic(Atomic { change, access, value, old }));
        old
    }

    pub fn has_bits_of(&mut self, value: Value, other: Value) -> Value {
        let bits = [value, other]
            .map(|own| if self.ty(own).is_float() { self.method("to_bits", &[own]) } else { own });
        self.op(Op::Eq, &bits)
    }

    /// `value`, after `each` has been applied to its words.
    pub fn by_words(&mut self, value: Value, each: impl Fn(Value) -> Def) -> Value {
        let words: Vec<Value> = self
            .words(value)
            .into_iter()
            .map(|word| self.define(each(word), Scalar::U32))
            .collect();
        self.op(Op::FromWords(self.ty(value)), &words)
    }

    pub fn declare(&mut self, name: &str, ty: Scalar) -> Var {
        let var = self.new_var(name.into(), ty, 1);
        self.push(Stmt::Declare(var));
        var
    }

    /// Stores to a variable with no branch: if `access` is not valid, it gets its old value again.
    #[cfg(feature = "backend")]
    pub fn store_by_select(&mut self, access: Access, value: Value) {
        let whole = Access { valid: self.bool(true), ..access };
        let old = self.define(Def::Load(whole), self.ty(value));
        let new = self.op(Op::Select, &[access.valid, value, old]);
        self.store(whole, new);
    }

    pub fn check(&mut self, check: Check) {
        if !self.is_true(check.ok) {
            self.push(Stmt::Check(check));
        }
    }

    pub fn builtin(&mut self, builtin: Builtin) -> Value {
        self.define(Def::Builtin(builtin), Scalar::U32)
    }

    /// The position of a check in loop number `part`, before the loops are distributed.
    pub fn position(&mut self, part: u32) -> Position {
        let (iteration, step) = (self.builtin(Builtin::Iteration), self.builtin(Builtin::Step));
        Position { part, iteration, step }
    }

    pub fn label(&mut self) -> Label {
        self.nest.labels += 1;
        Label(self.nest.labels - 1)
    }

    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        match self.number(condition) {
            Some(0) => self.extend(otherwise),
            Some(_) => self.extend(then),
            None if then.is_empty() && otherwise.is_empty() => {}
            None => self.push(Stmt::If(condition, then, otherwise)),
        }
    }

    pub fn when(&mut self, condition: Value, fill: impl FnOnce(&mut Builder)) {
        let then = self.block(fill);
        self.branch(condition, then, Vec::new());
    }

    /// Adds a serial loop over `0..end`.
    pub fn count_to(&mut self, end: Value, fill: impl FnOnce(&mut Builder, Value)) {
        let (start, index) = (self.int(self.ty(end), 0), self.value(Def::Index, self.ty(end)));
        let body = self.block(|b| fill(b, index));
        self.push(Stmt::For(For::serial(index, start, end, body)));
    }

    /// Deals the numbers below `count` to a workgroup's `threads`.
    pub fn share_out(&mut self, count: u32, threads: u32, fill: impl FnOnce(&mut Builder, Value)) {
        let (thread, turns) = (self.builtin(Builtin::Thread), count.div_ceil(threads));
        let turns = self.int(Scalar::U32, turns);
        self.count_to(turns, |b, turn| {
            let first = b.op_by(Op::Mul, turn, threads);
            let number = b.op(Op::Add, &[first, thread]);
            let exists = b.op_by(Op::Lt, number, count);
            b.when(exists, |b| fill(b, number));
        });
    }

    /// Adds `body` so that an exit to `label` leaves it. Exits become branches where they can.
    pub fn scope(&mut self, label: Label, mut body: Block) {
        absorb_exits(&mut body, label);
        if escapes(&body).contains(&label) {
            self.push(Stmt::Scope(label, body));
        } else {
            self.extend(body);
        }
    }

    pub fn extend(&mut self, block: Block) {
        block.into_iter().for_each(|stmt| self.push(stmt));
    }

    fn simplify(&mut self, def: &Def, ty: Scalar) -> Option<Value> {
        let (op, operands) = match def {
            Def::Op(op, operands) => (*op, operands.as_slice()),
            Def::Load(Access { space: Space::Var(var), address, offset, .. }) => {
                let at = self.number(*address)? + i128::from(*offset);
                return self.var(*var).table.as_ref()?.get(usize::try_from(at).ok()?).copied();
            }
            _ => return None,
        };
        let numbers = &each_of(operands, None, |operand| self.number(operand))[..operands.len()];
        if numbers.iter().all(Option::is_some)
            && let all = each_of(numbers, 0, Option::unwrap_or_default)
            && let Some(result) = fold(op, self.ty(operands[0]), &all[..numbers.len()])
        {
            return Some(self.int(ty, result));
        }
        if let Some(bits) = super::fold::fold_floats(self, op, operands, ty) {
            return Some(self.define(Def::Const(bits), ty));
        }
        // `sum += 0` must still look like an update, or its store would seem to race.
        if operands.len() == 2 && operands.iter().any(|v| self.may_be_a_total(*v)) {
            return None;
        }
        let truth = ty == Scalar::Bool;
        Some(match (op, operands, numbers) {
            (Op::Cast(to), [a], _) if self.ty(*a) == to || self.untyped => *a,
            (Op::Cast(to), [a], _) => return self.shorten_casts(*a, to),
            (Op::Word(0) | Op::FromWords(Scalar::U32), [a], _) if self.ty(*a) == Scalar::U32 => *a,
            // A half that is only copied is never widened.
            (Op::Word(0), [a], _)
                if let Def::Op(Op::FromWords(Scalar::F16), word) = self.def(*a) =>
            {
                self.op_by(Op::And, word[0], 0xffff)
            }
            // The amount of a histogram's update, once the identity stands for its bin.
            (Op::Add, [zero, a], _)
                if ty.is_float()
                    && matches!(self.def(*a), Def::Const(_))
                    && *zero == self.identity(op, ty) =>
            {
                *a
            }
            (Op::Method(method), [a, _], [_, Some(exponent @ 2..=4)])
                if method.name() == "powi" && matches!(ty, Scalar::F32 | Scalar::F64) =>
            {
                let square = self.op(Op::Mul, &[*a, *a]);
                let factor = [None, Some(*a), Some(square)][*exponent as usize - 2];
                factor.map_or(square, |factor| self.op(Op::Mul, &[factor, square]))
            }
            (Op::Select, [_, a, b], [Some(c), ..]) => *if *c != 0 { a } else { b },
            (Op::Select, [_, a, b], _) if a == b => *a,
            (Op::Not, [a], _) => match self.def(*a) {
                Def::Op(Op::Not, inner) => inner[0],
                _ => return None,
            },
            (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Shr, [a, _], [_, Some(0)])
            | (Op::Add | Op::Or | Op::Xor, [_, a], [Some(0), _])
            | (Op::Mul | Op::Div, [a, _], [_, Some(1)])
            | (Op::Mul, [_, a], [Some(1), _])
            | (Op::Mul | Op::And, [_, a], [_, Some(0)])
            | (Op::Mul | Op::And, [a, _], [Some(0), _]) => *a,
            (Op::And, [a, _], [_, Some(1)])
            | (Op::And, [_, a], [Some(1), _])
            | (Op::Or, [_, a], [_, Some(1)])
            | (Op::Or, [a, _], [Some(1), _])
                if truth =>
            {
                *a
            }
            (Op::And | Op::Or, [a, b], _) if a == b => *a,
            // The length of `start..start + len`.
            (Op::Sub, [end, start], _) if ty.is_integer() && !self.untyped => {
                match self.def(*end) {
                    Def::Op(Op::Add, both) => both[1 - both.iter().position(|own| own == start)?],
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    /// Whether `value` comes from a buffer that the loops write.
    fn may_be_a_total(&self, value: Value) -> bool {
        matches!(self.def(value), Def::Load(Access { space: space @ Space::Buffer(_), .. })
            if !self.is_read_only(*space))
    }

    /// Skips an integer cast that lost none of the bits that a cast to `to` keeps.
    fn shorten_casts(&mut self, value: Value, to: Scalar) -> Option<Value> {
        let Def::Op(Op::Cast(via), inner) = self.def(value) else { return None };
        let from = inner[0];
        let integers = [self.ty(from), *via, to].iter().all(|ty| ty.is_integer());
        (integers && via.bits() >= to.bits()).then(|| self.cast(from, to))
    }
}

/// `f` of each of an operation's operands, followed by `filler`s.
fn each_of<A: Copy, B: Copy>(operands: &[A], filler: B, f: impl Fn(A) -> B) -> [B; 3] {
    std::array::from_fn(|k| operands.get(k).map_or(filler, |operand| f(*operand)))
}

impl For {
    pub fn serial(index: Value, start: Value, end: Value, body: Block) -> For {
        let (role, reductions) = (Role::Serial, Vec::new());
        For { index, start, end, inclusive: false, role, reductions, body }
    }
}

/// Turns `if c { …; exit } rest` into `if c { … } else { rest }` in a block that ends at `label`.
fn absorb_exits(block: &mut Block, label: Label) {
    let exits = |block: &Block| matches!(block.last(), Some(Stmt::Exit(to)) if *to == label);
    if exits(block) {
        block.pop();
    }
    let guard = |stmt: &Stmt| matches!(stmt, Stmt::If(_, a, b) if exits(a) || exits(b));
    let rest = block.iter().position(guard).map_or(Vec::new(), |at| block.split_off(at + 1));
    if let Some(Stmt::If(_, then, otherwise)) = block.last_mut() {
        let carries_on = if exits(then) { &mut *otherwise } else { &mut *then };
        if !matches!(carries_on.last(), Some(Stmt::Exit(_))) {
            carries_on.extend(rest);
        }
        absorb_exits(then, label);
        absorb_exits(otherwise, label);
    }
}

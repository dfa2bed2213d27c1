//! Evaluates expressions, in Rust's order.

use super::shared::is_captured;
use super::value::Range;
use super::*;
use crate::ir::source::{Expr, Literal, Local, Pattern};

impl Linker {
    /// In a debug build a function's frame has room for all its arms, and this recurses as deep as the
    /// user's code and its helpers go. So the arms are divided between several.
    pub(super) fn eval(&mut self, expr: &Expr) -> Eval {
        self.spend(1)?;
        let value = match expr {
            Expr::Local { .. }
            | Expr::Capture { .. }
            | Expr::Constant { .. }
            | Expr::Field { .. }
            | Expr::Index { .. }
            | Expr::Deref { .. }
            | Expr::Apply { .. }
            | Expr::Payload { .. }
            | Expr::Cast { .. }
            | Expr::ShortCircuit { .. }
            | Expr::Borrow { .. } => self.eval_operation(expr),
            Expr::Block { .. }
            | Expr::Labelled { .. }
            | Expr::Leave { .. }
            | Expr::If { .. }
            | Expr::Match { .. }
            | Expr::For { .. }
            | Expr::Loop { .. } => self.eval_control(expr),
            Expr::Assign { .. }
            | Expr::Update { .. }
            | Expr::Let { .. }
            | Expr::Declare { .. }
            | Expr::Filled { .. }
            | Expr::Push { .. }
            | Expr::Fence { .. }
            | Expr::Panic { .. }
            | Expr::Print { .. } => self.eval_statement(expr),
            Expr::Call { .. }
            | Expr::Method { .. }
            | Expr::Invoke { .. }
            | Expr::Combine { .. }
            | Expr::Atomic { .. } => self.eval_call(expr),
            _ => self.eval_value(expr),
        };
        // Wherever a reference goes from here, Rust may coerce it.
        if let Ok(Val::Ref(target, _)) = &value {
            Self::refuse_deref(target, None)?;
        }
        value
    }

    fn eval_value(&mut self, expr: &Expr) -> Eval {
        Ok(match expr {
            Expr::Refused => self.unknown(),
            Expr::Literal(literal, ty) => {
                Val::Scalar(self.literal(*literal, self.scalar_type(*ty)))
            }
            Expr::Range { start: Some(start), end: Some(end), inclusive, .. } => {
                let [start, end] = self.eval_pair(start, end)?.map(|bound| self.scalar(bound));
                Val::Range(Range {
                    start: Some(start?),
                    end: Some(end?),
                    inclusive: *inclusive,
                    overflow: None,
                })
            }
            Expr::Range { start, end, inclusive, overflow } => {
                let start = start.as_ref().map(|bound| self.eval_scalar(bound)).transpose()?;
                let end = end.as_ref().map(|bound| self.eval_scalar(bound)).transpose()?;
                let overflow = self.frame.code.unit.as_ref().zip(*overflow).map(|(unit, spot)| {
                    value::Overflow { raise: unit.raise, spot: spot.0, is_checked: unit.debug }
                });
                Val::Range(Range { start, end, inclusive: *inclusive, overflow })
            }
            Expr::Tuple(parts) => Val::tuple(self.eval_all(parts)?),
            Expr::Array(elements) => Val::Array(self.eval_all(elements)?),
            Expr::Repeat(element, ty) => {
                let element = self.eval(element)?;
                let Some(ty @ Type::Array(_, len)) = self.slot_type(*ty) else {
                    return Ok(self.unknown());
                };
                storage::fits_in_thread(&ty)?;
                Val::Array(vec![element; len])
            }
            Expr::NewAtomic(value) if self.is_sketch() => self.eval(value)?,
            Expr::NewAtomic(value) => Val::Record(Shape::atomic(), vec![self.eval(value)?]),
            Expr::Some(content) => {
                let content = self.eval(content)?;
                Val::option(self.b.bool(true), content)
            }
            Expr::Construct { ty, name, fields, rest } => {
                self.construct(*ty, name, fields, rest.as_deref())?
            }
            Expr::Closure(closure) => {
                self.closure(closure, Frame { caller: None, ..self.frame.clone() })?
            }
            Expr::Function(slot) => {
                self.overload(Some(*slot)).map_or_else(|| self.unknown(), Val::Function)
            }
            _ => unreachable!("`eval` chose this function"),
        })
    }

    fn eval_operation(&mut self, expr: &Expr) -> Eval {
        Ok(match expr {
            Expr::Local(..)
            | Expr::Capture(..)
            | Expr::Constant(_)
            | Expr::Field(..)
            | Expr::Index { .. }
            | Expr::Deref(..) => {
                let place = self.place(expr)?;
                self.read(&place)?
            }
            Expr::Apply(operator, operands) => {
                let operands = match &operands[..] {
                    [left, right] => self.eval_pair(left, right)?.into(),
                    _ => self.eval_all(operands)?,
                };
                self.apply(operator, operands)?
            }
            Expr::Payload(payload, arithmetic) => {
                let value = self.eval(arithmetic)?;
                self.attach_payload(*payload, &value);
                value
            }
            Expr::Cast(operand, ty) => {
                let operand = self.eval(operand)?;
                self.cast(operand, self.scalar_type(*ty))?
            }
            Expr::ShortCircuit(and, left, right) => {
                let left = self.eval_scalar(left)?;
                Val::Scalar(self.short_circuit(*and, left, right)?)
            }
            Expr::Borrow { place, mutable } => {
                let place = if *mutable { self.mutable_place(place)? } else { self.place(place)? };
                self.borrow(place, *mutable)
            }
            _ => unreachable!("`eval` chose this function"),
        })
    }

    fn eval_control(&mut self, expr: &Expr) -> Eval {
        Ok(match expr {
            Expr::Block(exprs) => exprs.iter().try_fold(Val::unit(), |_, expr| self.eval(expr))?,
            Expr::Labelled(target, body) => self.labelled(*target, body)?,
            Expr::Leave(target, value) => {
                let (value, exit) = (self.eval(value)?, self.frame.exits[target].clone());
                self.leave(&exit, value)?
            }
            // Nested tests let the analyses see what each one guards.
            Expr::If(condition, then, otherwise) if matches!(&**otherwise, Expr::Tuple(none) if none.is_empty()) =>
            {
                self.guarded(condition, &mut |linker| linker.eval(then).map(drop))?;
                Val::unit()
            }
            Expr::If(condition, then, otherwise) => {
                let condition = self.eval_scalar(condition)?;
                self.branch(condition, |l, truth| l.eval(if truth { then } else { otherwise }))?
            }
            Expr::Match(scrutinee, arms) => {
                let scrutinee = self.place(scrutinee)?;
                self.arms(&scrutinee, arms)?
            }
            Expr::For { pattern, items, body, level } => {
                let items = self.place(items)?;
                self.marked(*level, |linker| {
                    linker.each(items, &mut |linker, item| {
                        linker.bind(pattern, item.into())?;
                        linker.eval(body).map(drop)
                    })
                })?;
                Val::unit()
            }
            Expr::Loop(body) => {
                let body = self.block(|linker| linker.eval(body).map(drop))?;
                self.b.push(Stmt::Loop(body));
                return Err(Stop::Diverged);
            }
            _ => unreachable!("`eval` chose this function"),
        })
    }

    fn eval_statement(&mut self, expr: &Expr) -> Eval {
        Ok(match expr {
            Expr::Filled(local, value, len) => {
                self.filled(*local, value, len).map(|()| Val::unit())?
            }
            Expr::Fence(fence, spot) => {
                self.fence(*fence, *spot);
                Val::unit()
            }
            Expr::Assign { place, value } if is_captured(place) && self.frame.copies.is_empty() => {
                self.assign_in_branches(place, value, self.b.values.len())?;
                Val::unit()
            }
            Expr::Assign { place, value } => {
                let value = self.eval(value)?;
                self.assign(place, value)?;
                Val::unit()
            }
            Expr::Update { place, operator, value, payload } => {
                self.update(place, operator, value, *payload)?;
                Val::unit()
            }
            Expr::Let(Pattern::Bind { local, inner: None, .. }, array)
                if self.is_sketch() && self.level == Some(Level::Workgroups) && is_array(array) =>
            {
                self.eval(array)?;
                self.sketch_array(*local);
                Val::Scalar(self.b.bool(true))
            }
            Expr::Let(pattern, value) => {
                let place = self.place(value)?;
                if let (Pattern::Bind { .. }, Some(target)) = (pattern, place.target()) {
                    Self::refuse_deref(target, None)?;
                }
                Val::Scalar(self.bind(pattern, place)?)
            }
            Expr::Declare(local, ty) => {
                let ty = self.slot_type(*ty).unwrap_or(Type::Unknown(place::UNKNOWN_BYTES));
                let stored = self.allocate(ty, &self.local_name(*local))?;
                self.frame.locals.insert(*local, Place::Stored(stored));
                Val::unit()
            }
            Expr::Push(capture, value) => {
                let value = self.eval(value)?;
                self.push(*capture, value)?;
                Val::unit()
            }
            Expr::Panic(spot, shown) | Expr::Print(spot, shown) => {
                let shown = self.eval_all(shown)?.into_iter().map(|value| self.peeled(value));
                let (shown, never) = (shown.collect::<Eval<Vec<_>>>()?, self.b.bool(false));
                let cause =
                    if matches!(expr, Expr::Print(..)) { Cause::Printed } else { Cause::Written };
                self.require(never, *spot, cause, &shown)?;
                return if matches!(cause, Cause::Printed) {
                    Ok(Val::unit())
                } else {
                    Err(Stop::Diverged)
                };
            }
            _ => unreachable!("`eval` chose this function"),
        })
    }

    fn eval_call(&mut self, expr: &Expr) -> Eval {
        Ok(match expr {
            Expr::Atomic(call) => self.atomic(call)?,
            Expr::Call { callee, arguments, dotted, spot } => {
                self.call(*callee, arguments, *dotted, *spot)?
            }
            Expr::Method(call) => self.method(call)?,
            Expr::Invoke(callee, arguments) => {
                let (callee, arguments) = (self.place(callee)?, self.eval_all(arguments)?);
                self.invoke(&Val::Ref(callee, true), arguments)?
            }
            Expr::Combine(_) if self.is_sketch() => self.unknown(),
            Expr::Combine(operands) => {
                let mut operands = self.eval_all(operands)?;
                let closure = operands.pop().expect("the macro wrote it");
                self.associative(None, operands, |linker, operands| {
                    linker.invoke(&closure, operands)
                })?
            }
            _ => unreachable!("`eval` chose this function"),
        })
    }

    fn guarded(
        &mut self,
        condition: &Expr,
        then: &mut dyn FnMut(&mut Linker) -> Eval<()>,
    ) -> Eval<()> {
        if let Expr::ShortCircuit(true, left, right) = condition {
            return self.guarded(left, &mut |linker| linker.guarded(right, then));
        }
        let holds = self.eval_scalar(condition)?;
        self.branch(holds, |linker, holds| {
            if holds { then(linker) } else { Ok(()) }.map(|()| Val::unit())
        })
        .map(drop)
    }

    pub(super) fn eval_all(&mut self, exprs: &[Expr]) -> Eval<Vec<Val>> {
        exprs.iter().map(|expr| self.eval(expr)).collect()
    }

    /// Two operands or bounds, of which either may take its type from the other.
    fn eval_pair(&mut self, left: &Expr, right: &Expr) -> Eval<[Val; 2]> {
        if is_like_neighbour(left) {
            let right = self.eval(right)?;
            return Ok([self.eval_beside(left, &right)?, right]);
        }
        let left = self.eval(left)?;
        self.eval_beside(right, &left).map(|right| [left, right])
    }

    pub(super) fn eval_beside(&mut self, expr: &Expr, neighbour: &Val) -> Eval {
        match expr {
            Expr::Literal(literal, TypeRef::Neighbour) if !self.is_sketch() => {
                let neighbour = self.scalar(neighbour.clone())?;
                Ok(Val::Scalar(self.literal(*literal, self.b.ty(neighbour))))
            }
            _ => self.eval(expr),
        }
    }

    pub(super) fn eval_scalar(&mut self, expr: &Expr) -> Eval<Value> {
        let value = self.eval(expr)?;
        self.scalar(value)
    }

    /// The primitive that `value` is or refers to.
    pub(super) fn scalar(&mut self, value: Val) -> Eval<Value> {
        match self.peeled(value)? {
            Val::Scalar(scalar) => Ok(scalar),
            _ => Ok(self.unknown_or("a number is expected")?.scalars()[0]),
        }
    }

    /// The place that `expr` names, or a temporary that holds its value.
    pub(super) fn place(&mut self, expr: &Expr) -> Eval<Place> {
        self.place_for(expr, false)
    }

    /// The same, through `IndexMut` rather than `Index` if it is for `writing`.
    pub(super) fn place_for(&mut self, expr: &Expr, writing: bool) -> Eval<Place> {
        match expr {
            Expr::Local(local, None) => Ok(self.frame.locals[local].clone()),
            Expr::Local(local, Some(spot)) => Ok(self.frame.locals[local].clone().at(*spot)),
            Expr::Capture(number, spot) => {
                let own = self.frame.copies.get(number);
                Ok(own.unwrap_or(&self.captures[*number as usize]).clone().at(*spot))
            }
            Expr::Constant(slot) => Ok(self.constant(*slot)),
            Expr::Field(base, name) if let Some(place) = self.sketched_field(base, name) => {
                Ok(place)
            }
            Expr::Field(base, name) => {
                let base = self.base(base, writing)?;
                self.field(base, name)
            }
            Expr::Index { base, index, own, brackets, spot } => {
                let (base, index) = (self.base(base, writing)?, self.eval(index)?);
                let [shared, mutable] = [0, 1].map(|k| self.overload(own.map(|own| own[k])));
                let holds =
                    |slot| matches!(self.frame.code.witness(slot), Some(Witness::Holds(true)));
                let spot = brackets.filter(|(slot, _)| holds(*slot)).map_or(*spot, |(_, own)| own);
                let describe = match (shared, mutable) {
                    (None, _) => return self.index(base, index, spot),
                    (_, None) if writing => return unsupported("an `IndexMut` has no `#[gpu_fn]`"),
                    (Some(shared), _) => mutable.filter(|_| writing).unwrap_or(shared),
                };
                let base = self.borrow(base, writing);
                let element =
                    self.inline_at(Self::helper(describe)?, vec![base, index], Some(spot))?;
                Ok(self.deref(element.into()))
            }
            Expr::Deref(reference, is_double) => {
                let reference = self.place(reference)?;
                if reference.target().is_none() {
                    Self::refuse_deref(&reference, None)?;
                }
                let target = self.deref(reference);
                let was_coerced = matches!(
                    is_double.and_then(|slot| self.frame.code.witness(slot)),
                    Some(Witness::Holds(false))
                );
                Ok(if was_coerced && target.is_pointer() { self.peel(target) } else { target })
            }
            _ => Ok(self.eval(expr)?.into()),
        }
    }

    /// Like [`Linker::place`], but a temporary can be changed.
    pub(super) fn mutable_place(&mut self, expr: &Expr) -> Eval<Place> {
        let place = self.place_for(expr, true)?;
        if expr.is_place() { Ok(place) } else { self.changeable(place) }
    }

    /// What a field or element is taken from. In a sketch, what seems a temporary may be a reference.
    fn base(&mut self, expr: &Expr, writing: bool) -> Eval<Place> {
        match writing && !self.is_sketch() {
            true => self.mutable_place(expr),
            false => self.place_for(expr, writing),
        }
    }

    pub(super) fn assign(&mut self, target: &Expr, value: Val) -> Eval<()> {
        match (target, value) {
            (Expr::Tuple(targets) | Expr::Array(targets), value) => {
                let values = match value {
                    Val::Record(_, values) | Val::Array(values) => values,
                    other => vec![other; targets.len()],
                };
                targets
                    .iter()
                    .zip(values)
                    .try_for_each(|(target, value)| self.assign(target, value))
            }
            // `_`
            (Expr::Block(_), _) => Ok(()),
            (_, value) => {
                let place = self.place_for(target, true)?;
                self.write(&place, value)
            }
        }
    }

    pub(super) fn literal(&mut self, literal: Literal, ty: Scalar) -> Value {
        let bits = match (literal, ty) {
            (Literal::Integer(number), _) => ty.wrap(number),
            (Literal::Float(single, _), Scalar::F32) => single.to_bits().into(),
            (Literal::Float(_, double), Scalar::F64) => double.to_bits(),
            // A sketch: a launch value keeps float arithmetic from being folded as integers.
            (Literal::Float(_, double), _) => return self.sketched_constant(double.to_string()),
        };
        self.b.define(Def::Const(bits), ty)
    }

    fn sketched_constant(&mut self, name: String) -> Value {
        let param = Param::Field(BufferId(u32::MAX), self.intern(name));
        self.b.define(Def::Param(param), Scalar::I64)
    }

    /// In a sketch, a launch value for a field that the loop only reads. With no type to go by, it
    /// would seem to overlap what the loop writes through the struct's own `IndexMut`.
    fn sketched_field(&mut self, base: &Expr, name: &str) -> Option<Place> {
        let Expr::Capture(number, _) = base else { return None };
        let capture = &self.frame.code.source.captures[*number as usize];
        (self.is_sketch() && capture.read_fields.iter().any(|own| own == name))
            .then(|| Val::Scalar(self.sketched_constant(format!("{number}.{name}"))).into())
    }

    pub(super) fn constant(&mut self, slot: Slot) -> Place {
        let code = self.frame.code.clone();
        if let Some(Witness::NoReference) = code.witness(slot) {
            return Val::option(self.b.bool(false), Val::Missing).into();
        }
        if let Some(Witness::Made(data)) = code.witness(slot) {
            return Val::option(self.b.bool(false), self.blank(data)).into();
        }
        let Some(Witness::Constant(data, bytes)) = code.witness(slot) else {
            return Val::Scalar(self.sketched_constant(format!("{slot:?}"))).into();
        };
        let ty = match (data.sequence, data.element.layout().size) {
            (true, size) => Type::Array(data.element.clone().into(), bytes.len() / size.max(1)),
            _ => data.element.clone(),
        };
        let value = self.assemble(&ty, 0, &|at, ty| Def::Const(ty.read(&bytes[at..])));
        let place = self.table(value, "table");
        if data.reference { Val::Ref(place, false).into() } else { place }
    }

    pub(super) fn zeros(&mut self, ty: &Type) -> Val {
        self.assemble(ty, 0, &|_, _| Def::Const(0))
    }

    /// Zeros in the form that [`Linker::settled`] gives such a value, as far as its type tells that.
    fn blank(&mut self, data: &DataType) -> Val {
        match &data.parts {
            Some(Parts::Fields(shape, fields)) if !data.reference => {
                let blank = |field: &Result<_, _>| {
                    field.as_ref().map_or(Val::Missing, |own| self.blank(own))
                };
                Val::Record(shape.clone(), fields.iter().map(blank).collect())
            }
            None if !data.sequence && storage::fits_in_thread(&data.element).is_ok() => {
                let zeros = self.zeros(&data.element);
                if data.reference { Val::Ref(zeros.into(), false) } else { zeros }
            }
            _ => Val::Missing,
        }
    }

    fn construct(
        &mut self,
        ty: Slot,
        name: &str,
        fields: &[(String, Expr)],
        rest: Option<&Expr>,
    ) -> Eval {
        let values = fields.iter().map(|(_, expr)| self.eval(expr)).collect::<Eval<Vec<_>>>()?;
        let not_a_constructor = || unsupported(format!("`{name}` is not a constructor"));
        let base = match (rest, self.frame.code.clone().witness(ty)) {
            (_, None) => return Ok(self.unknown()),
            (Some(rest), Some(Witness::Made(_))) => self.eval(rest)?,
            (None, Some(Witness::Made(data))) if data.parts.is_none() => self.zeros(&data.element),
            (None, Some(Witness::Made(data))) => self.blank(data),
            (_, Some(Witness::Callee(_))) => return not_a_constructor(),
            _ => {
                return unsupported(format!("it makes a `{name}`, which would need to be dropped"));
            }
        };
        let Val::Record(shape, mut parts) = base else { return not_a_constructor() };
        let Some((tag, names)) = Self::members(&shape, name) else { return not_a_constructor() };
        // A function of a struct has a path like that of a variant.
        let is_call = fields.first().is_some_and(|(field, _)| field == "0");
        if is_call && tag.is_none() && ![shape.name, "Self"].contains(&name) {
            return not_a_constructor();
        }
        if let Some(tag) = tag {
            let ty = self.b.ty(parts[0].scalars()[0]);
            parts[0] = Val::Scalar(self.b.int(ty, tag as u64));
        }
        for ((field, _), value) in fields.iter().zip(values) {
            let Some((_, part)) = names.iter().find(|(n, _)| n == field) else {
                return not_a_constructor();
            };
            parts[*part] = value;
        }
        Ok(Val::Record(shape, parts))
    }

    /// The tag of the variant `name`, if `shape` is an enum's, and the part that holds each of the
    /// variant's or the struct's fields.
    #[allow(clippy::type_complexity)]
    pub(super) fn members(
        shape: &Shape,
        name: &str,
    ) -> Option<(Option<usize>, Vec<(&'static str, usize)>)> {
        if shape.variants.is_empty() {
            return Some((None, shape.fields.iter().copied().zip(0..).collect()));
        }
        let (tag, parts) = shape.variant(name)?;
        Some((Some(tag), shape.variants[tag].fields.iter().copied().zip(parts).collect()))
    }

    pub(super) fn local_name(&self, local: Local) -> String {
        self.frame.code.source.locals[local.index()].clone()
    }

    pub(super) fn attach_payload(&mut self, payload: u32, value: &Val) {
        if let (Val::Scalar(value), Some(payload)) =
            (value, self.frame.code.payloads.get(payload as usize))
            && matches!(self.b.def(*value), Def::Op(..))
        {
            self.b.values[value.index()].payload.get_or_insert_with(|| payload.clone());
        }
    }
}

fn is_array(expr: &Expr) -> bool {
    matches!(expr, Expr::Repeat(..))
        || matches!(expr, Expr::Method(call) if call.name == "array::from_fn")
}

pub(super) fn is_like_neighbour(expr: &Expr) -> bool {
    matches!(expr, Expr::Literal(_, TypeRef::Neighbour))
}

//! Patterns. Every test and binding is free of effects, so all are made whether or not they match.

use super::*;
use crate::ir::source::{Bound, Local, Member, Pattern};

/// How a plain name binds: by value, or by reference because the pattern went through one.
#[derive(Clone, Copy)]
enum Mode {
    Move,
    Ref { mutable: bool },
}

/// A name, whether it is `mut`, and its value.
type Binding = (Local, bool, Val);

impl Linker {
    /// Binds `pattern`'s names to what is in `place`, and gives whether it matches.
    pub(super) fn bind(&mut self, pattern: &Pattern, mut place: Place) -> Eval<Value> {
        if matches!(place, Place::Value(_))
            && pattern.has(|own| matches!(own, Pattern::Bind { mutable: true, by_ref: true, .. }))
        {
            place = self.changeable(place)?;
        }
        let mut bindings = Vec::new();
        let matches = match self.test(pattern, place, Mode::Move, &mut bindings) {
            Err(Stop::Diverged) => return Ok(self.b.bool(false)),
            matches => matches?,
        };
        for (local, mutable, value) in bindings {
            let name = self.local_name(local);
            if let Val::Scalar(scalar) = value {
                self.b.values[scalar.index()].name.get_or_insert_with(|| name.as_str().into());
            }
            // An array goes into variables once, rather than at each index that is not constant. An
            // atomic changes without `mut`.
            let needs_memory = value
                .plain_type(&self.b)
                .is_some_and(|ty| storage::has_array(&ty) || ty.has_atomic());
            let place =
                if mutable || needs_memory { self.variable(value, &name)? } else { value.into() };
            self.frame.locals.insert(local, place);
        }
        Ok(matches)
    }

    /// Diverges if a length is sure to be wrong, since there is then nothing to bind.
    fn test(
        &mut self,
        pattern: &Pattern,
        mut place: Place,
        mut mode: Mode,
        out: &mut Vec<Binding>,
    ) -> Eval<Value> {
        if !matches!(
            pattern,
            Pattern::Wild | Pattern::Bind { .. } | Pattern::Deref(_) | Pattern::Or(_)
        ) {
            while let Some((target, mutable)) = self.referent(&place) {
                (place, mode) = (target, Mode::Ref { mutable });
            }
        }
        match pattern {
            Pattern::Wild => Ok(self.b.bool(true)),
            Pattern::Bind { local, mutable, by_ref, inner } => {
                let value = match mode {
                    _ if *by_ref => self.borrow(place.clone(), *mutable),
                    Mode::Ref { mutable: through } if !mutable => {
                        self.borrow(place.clone(), through)
                    }
                    _ => self.read(&place)?,
                };
                out.push((*local, *mutable && !by_ref, value));
                self.test(inner.as_deref().unwrap_or(&Pattern::Wild), place, mode, out)
            }
            Pattern::Deref(inner) => {
                let place = self.deref_untyped(place)?;
                self.test(inner, place, Mode::Move, out)
            }
            Pattern::Record { name, fields } => self.test_record(name, fields, place, mode, out),
            Pattern::Unit(name) => match Self::shape(&place) {
                Some((shape, 1..)) if shape.variants.is_empty() && !self.is_sketch() => {
                    unsupported(format!("the constant `{name}` in a pattern is not in capitals"))
                }
                _ => self.test_record(name, &[], place, mode, out),
            },
            Pattern::Elements { front, rest, back } => {
                self.test_elements(front, rest.as_deref(), back, place, mode, out)
            }
            Pattern::Equal(bound) => self.test_bound(Op::Eq, &place, *bound),
            Pattern::Range { start, end, inclusive } => {
                let below = if *inclusive { Op::Le } else { Op::Lt };
                let mut inside = self.b.bool(true);
                for (op, bound) in [(Op::Ge, start), (below, end)] {
                    if let Some(bound) = bound {
                        let holds = self.test_bound(op, &place, *bound)?;
                        inside = self.b.and(inside, holds);
                    }
                }
                Ok(inside)
            }
            Pattern::Or(cases) => self.test_cases(cases, place, mode, out),
        }
    }

    fn test_bound(&mut self, op: Op, place: &Place, bound: Bound) -> Eval<Value> {
        let value = self.read(place)?;
        let bound = match bound {
            Bound::Literal(literal) => {
                let scalar = self.scalar(value.clone())?;
                Val::Scalar(self.literal(literal, self.b.ty(scalar)))
            }
            Bound::Constant(slot) => {
                let constant = self.constant(slot);
                self.read(&constant)?
            }
        };
        match (&value, &bound) {
            // A unit variant matches by its tag, with or without `PartialEq`.
            (Val::Record(shape, a), Val::Record(_, b))
                if let Some(tag) =
                    b.first().and_then(|tag| self.b.number(*tag.scalars().first()?))
                    && shape.variants.get(tag as usize).is_some_and(|v| v.fields.is_empty()) =>
            {
                self.compare(op, None, a[0].clone(), b[0].clone())
            }
            (Val::Record(_, parts), _) if parts.is_empty() => Ok(self.b.bool(true)),
            _ => self.compare(op, None, value, bound),
        }
    }

    fn test_record(
        &mut self,
        name: &str,
        fields: &[(Member, Pattern)],
        place: Place,
        mode: Mode,
        out: &mut Vec<Binding>,
    ) -> Eval<Value> {
        let shape = Self::shape(&place);
        let members = shape.as_ref().and_then(|(shape, _)| Self::members(shape, name));
        let (Some((shape, count)), Some((tag, names))) = (shape, members) else {
            // In a sketch this may be a variant, which may not match.
            let unknown = self.unknown_or(format!("`{name}` in a pattern names no variant"))?;
            for (member, pattern) in fields {
                let field = self.field(place.clone(), &member.to_string())?;
                self.test(pattern, field, mode, out)?;
            }
            return self.scalar(unknown);
        };
        let mut matches = self.b.bool(true);
        if let Some(tag) = tag {
            let actual = self.part_of(&place, 0);
            let actual = self.read(&actual)?.scalars()[0];
            matches = match (self.b.ty(actual), tag) {
                (Scalar::Bool, 0) => self.b.not(actual),
                (Scalar::Bool, _) => actual,
                _ => self.b.op_by(Op::Eq, actual, tag as u64),
            };
        }
        for (member, pattern) in fields {
            let part = match member {
                Member::Named(field) if tag.is_none() => shape.field(field),
                Member::Named(field) => names.iter().find(|(n, _)| n == field).map(|(_, k)| *k),
                Member::FromEnd(back) => {
                    names.last().map_or(count, |(_, last)| last + 1).checked_sub(back + 1)
                }
            };
            let Some(part) = part.filter(|part| *part < count) else {
                let unknown =
                    self.unknown_or(format!("`{name}` in a pattern has no field `{member}`"))?;
                self.test(pattern, unknown.into(), mode, out)?;
                continue;
            };
            let part = self.part_of(&place, part);
            let holds = self.test(pattern, part, mode, out)?;
            matches = self.b.and(matches, holds);
        }
        Ok(matches)
    }

    fn test_elements(
        &mut self,
        front: &[Pattern],
        rest: Option<&Pattern>,
        back: &[Pattern],
        place: Place,
        mode: Mode,
        out: &mut Vec<Binding>,
    ) -> Eval<Value> {
        let named = front.len() + back.len();
        let mut parts: Vec<Place> = Vec::new();
        let mut matches = self.b.bool(true);
        if let Place::Value(value) = &place
            && let Val::Array(elements) = &**value
        {
            if elements.len() < named || (elements.len() > named && rest.is_none()) {
                return Err(Stop::Diverged);
            }
            let (ahead, others) = elements.split_at(front.len());
            let (middle, behind) = others.split_at(others.len() - back.len());
            parts.extend(ahead.iter().chain(behind).map(|element| element.clone().into()));
            parts.push(Val::Array(middle.to_vec()).into());
        } else if let Some((first, len)) = self.sequence(&place)? {
            let enough = if rest.is_some() || self.is_sketch() { Op::Ge } else { Op::Eq };
            matches = self.b.op_by(enough, len, named as u64);
            if self.b.number(matches) == Some(0) {
                return Err(Stop::Diverged);
            }
            let spare = self.b.op_by(Op::Sub, len, named as u64);
            for k in 0..named {
                let mut at = self.usize(k);
                if k >= front.len() {
                    at = self.b.op(Op::Add, &[spare, at]);
                }
                parts.push(Place::Stored(self.element_if(&first, at, matches)));
            }
            let start = self.usize(front.len());
            let middle = self.element_if(&first, start, matches);
            parts.push(match (mode, self.b.number(spare)) {
                // By value, the rest of an array is an array of its own.
                (Mode::Move, Some(len))
                    if matches!(rest, Some(Pattern::Bind { by_ref: false, .. })) =>
                {
                    let elements = (0..len as usize).map(|k| {
                        let element = self.nth(&middle, k);
                        self.read(&Place::Stored(element))
                    });
                    Val::Array(elements.collect::<Eval<_>>()?).into()
                }
                // A sketch does not know its length, nor whether a variable from outside is a `&mut`.
                (Mode::Move, None)
                    if self.is_sketch()
                        && let Some(Pattern::Bind { by_ref: false, mutable, .. }) = rest
                        && (*mutable
                            || !matches!(first.home, Home::Buffer(id) if self.b.buffers[id.index()].written)) =>
                {
                    self.unknown().into()
                }
                _ => Place::Slice(middle, spare),
            });
        } else {
            parts.resize(named + 1, self.unknown_or("a slice pattern matches no slice")?.into());
        }
        for (pattern, part) in front.iter().chain(back).chain(rest).zip(parts) {
            let holds = self.test(pattern, part, mode, out)?;
            matches = self.b.and(matches, holds);
        }
        Ok(matches)
    }

    /// `a | b`: the names take their values from the first case that matches.
    fn test_cases(
        &mut self,
        cases: &[Pattern],
        place: Place,
        mode: Mode,
        out: &mut Vec<Binding>,
    ) -> Eval<Value> {
        let (mut matches, mut chosen) = (self.b.bool(false), Vec::<Binding>::new());
        for case in cases.iter().rev() {
            let mut bindings = Vec::new();
            let holds = match self.test(case, place.clone(), mode, &mut bindings) {
                Err(Stop::Diverged) => continue,
                holds => holds?,
            };
            for (local, _, value) in &mut bindings {
                if let Some((.., later)) = chosen.iter().find(|binding| binding.0 == *local) {
                    *value = self.branch(holds, |_, first| {
                        Ok(if first { &*value } else { later }.clone())
                    })?;
                }
            }
            (matches, chosen) = (self.b.op(Op::Or, &[holds, matches]), bindings);
        }
        if self.b.number(matches) == Some(0) {
            return Err(Stop::Diverged);
        }
        out.extend(chosen);
        Ok(matches)
    }
}

impl std::fmt::Display for Member {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Member::Named(name) => f.write_str(name),
            Member::FromEnd(back) => write!(f, "{back} from the end"),
        }
    }
}

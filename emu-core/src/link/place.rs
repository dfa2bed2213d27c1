//! From one place to another: fields, elements, sub-slices and references.

use super::value::Range;
use super::*;

/// The made-up size of a captured variable in a sketch. Each field or element takes a
/// [`UNKNOWN_PARTS`]th of what holds it, so distinct ones never overlap.
pub(super) const UNKNOWN_BYTES: u64 = 1 << 40;
const UNKNOWN_PARTS: u64 = 1 << 10;

impl Linker {
    /// Part `k` of a stored record.
    pub(super) fn part(&mut self, stored: &Stored, k: usize) -> Stored {
        let Type::Record(_, parts) = &stored.ty else { unreachable!("only records have parts") };
        let (ty, offset) = (&parts[k], Type::offsets(parts).nth(k).expect("the part exists"));
        let next = Type::offsets(parts).nth(k + 1).unwrap_or_else(|| stored.ty.layout().size);
        stored.map(&mut |whole| {
            let mut part = Stored { ty: ty.clone(), ..whole.clone() };
            match &whole.home {
                Home::Buffer(_) => {
                    if let Type::Scalar(own) = ty {
                        part.padding = ((next - offset - own.bytes() as usize) % 4) as u8;
                    }
                    part.address = self.b.op_by(Op::Add, whole.address, offset as u64)
                }
                Home::Vars(vars) => {
                    let before = parts[..k].iter().map(|part| part.leaves().len()).sum();
                    part.home = Home::Vars(vars[before..][..ty.leaves().len()].into());
                }
                Home::Rows(_) => unreachable!("a row has no parts"),
            }
            part
        })
    }

    pub(super) fn first_element(&mut self, array: &Stored) -> Stored {
        let (ty, len) = match &array.ty {
            Type::Array(element, len) => (Type::clone(element), *len),
            ty => (Type::Unknown((ty.layout().size as u64 / UNKNOWN_PARTS).max(1)), 1),
        };
        array.map(&mut |array| {
            let address = match array.home {
                Home::Buffer(_) => array.address,
                _ => self.b.op_by(Op::Mul, array.address, len as u64),
            };
            Stored { ty: ty.clone(), address, ..array.clone() }
        })
    }

    /// The element `index` places after `first`, with no check.
    pub(super) fn element(&mut self, first: &Stored, index: Value) -> Stored {
        first.map(&mut |first| {
            let step = match first.home {
                Home::Buffer(_) => self.b.op_by(Op::Mul, index, first.ty.layout().size as u64),
                Home::Vars(_) | Home::Rows(_) => index,
            };
            Stored { address: self.b.op(Op::Add, &[first.address, step]), ..first.clone() }
        })
    }

    pub(super) fn nth(&mut self, first: &Stored, k: usize) -> Stored {
        let index = self.usize(k);
        self.element(first, index)
    }

    /// The element at `index`, whose accesses do nothing unless `ok`.
    pub(super) fn element_if(&mut self, first: &Stored, index: Value, ok: Value) -> Stored {
        self.element(first, index)
            .map(&mut |each| Stored { valid: self.b.and(each.valid, ok), ..each.clone() })
    }

    /// What `place` refers to, or itself if it holds no reference.
    pub(super) fn deref(&mut self, place: Place) -> Place {
        self.referent(&place).map_or(place, |(target, _)| target)
    }

    /// The same, where no witness says whether Rust has coerced the reference.
    pub(super) fn deref_untyped(&mut self, place: Place) -> Eval<Place> {
        let target = self.deref(place);
        let is_sized = !matches!(target.target(), Some(Place::Slice(..)));
        match target.is_pointer() && is_sized && !self.is_sketch() {
            true => unsupported("it copies from a `&mut` to a variable that holds a reference"),
            false => Ok(target),
        }
    }

    /// The place that `place` refers to, and whether it does so mutably.
    pub(super) fn referent(&mut self, place: &Place) -> Option<(Place, bool)> {
        let held = match place {
            Place::Value(value) if matches!(**value, Val::Ref(..)) => Val::clone(value),
            Place::Slots(model) if matches!(**model, Val::Ref(..)) => self.get_slots(model),
            _ => return None,
        };
        let Val::Ref(target, mutable) = held else { return None };
        match target {
            Place::Stored(arrays) if !self.is_sketch() && arrays.is_uneven() => {
                Some((self.chosen_slice(&arrays), mutable))
            }
            _ => Some((target, mutable)),
        }
    }

    /// The elements of whichever of the `arrays` is valid.
    fn chosen_slice(&mut self, arrays: &Stored) -> Place {
        let mut len = self.usize(0);
        let first = arrays.map(&mut |array| {
            let Type::Array(_, own) = array.ty else { unreachable!("only arrays coerce") };
            let own = self.usize(own);
            len = self.b.op(Op::Select, &[array.valid, own, len]);
            self.first_element(&Stored { or: None, ..array.clone() })
        });
        Place::Slice(first, len)
    }

    /// Follows every reference, as a field access or a method call does.
    pub(super) fn peel(&mut self, mut place: Place) -> Place {
        while let Some((target, _)) = self.referent(&place) {
            place = target;
        }
        self.opened_row(place)
    }

    /// The value behind any references. A slice stays a reference.
    pub(super) fn peeled(&mut self, value: Val) -> Eval {
        let place = self.peel(value.into());
        self.read(&place)
    }

    /// `&place`. A reference to a reference is the reference itself, which deref coercion needs.
    /// A `*` too many then makes a copy, which must not happen to an atomic.
    pub(super) fn borrow(&mut self, place: Place, mutable: bool) -> Val {
        if mutable && matches!(place, Place::Slots(..)) {
            return Val::Ref(place, true);
        }
        let Some((inner, _)) = self.referent(&place) else {
            return Val::Ref(self.opened_row(place), mutable);
        };
        match self.peel(inner.clone()) {
            target if !mutable && target.has_atomic() => {
                Val::Ref(Val::Ref(inner, false).into(), false)
            }
            target => Val::Ref(target, mutable),
        }
    }

    /// The shape and number of parts of the record in `place`.
    pub(super) fn shape(place: &Place) -> Option<(Arc<Shape>, usize)> {
        match place {
            Place::Value(value) | Place::Slots(value) => match &**value {
                Val::Record(shape, parts) => Some((shape.clone(), parts.len())),
                _ => None,
            },
            Place::Fields(shape, fields) => Some((shape.clone(), fields.len())),
            Place::Stored(Stored { ty: Type::Record(shape, parts), .. }) => {
                Some((shape.clone(), parts.len()))
            }
            _ => None,
        }
    }

    /// Refuses a `place` whose type has the user's `Deref`, unless Rust is known to take it as that
    /// type, the `expected` one.
    pub(super) fn refuse_deref(place: &Place, expected: Option<&str>) -> Eval<()> {
        if let Some(target) = place.target() {
            return Self::refuse_deref(target, expected);
        }
        match Self::shape(place).and_then(|(shape, _)| shape.with_deref) {
            Some(name) if expected != Some(name) => {
                unsupported(format!("it may use the `Deref` of `{name}`"))
            }
            _ => Ok(()),
        }
    }

    /// Part `k` of a place that has a [`Linker::shape`].
    pub(super) fn part_of(&mut self, place: &Place, k: usize) -> Place {
        let parts = |value: &Val| match value {
            Val::Record(_, parts) => parts.clone(),
            _ => unreachable!("only records have parts"),
        };
        match place {
            Place::Value(value) => parts(value).swap_remove(k).into(),
            Place::Slots(model) => Place::Slots(Rc::new(parts(model).swap_remove(k))),
            Place::Stored(stored) | Place::Slice(stored, _) => Place::Stored(self.part(stored, k)),
            Place::Fields(_, fields) => fields[k].clone(),
            Place::Cursor(..) | Place::Absent(_) => unreachable!("it has no shape"),
        }
    }

    pub(super) fn field(&mut self, place: Place, name: &str) -> Eval<Place> {
        let place = self.peel(place);
        // A sketch is made before rustc has checked that a tuple has this field.
        if let Some((shape, parts)) = Self::shape(&place)
            && let Some(k) = shape.field(name).filter(|k| *k < parts)
        {
            return Ok(self.part_of(&place, k));
        }
        Ok(match (&place, name) {
            (Place::Stored(stored @ Stored { ty: Type::Unknown(_), .. }), _) => {
                let (first, number) = (self.first_element(stored), self.intern(name.to_owned()));
                Place::Stored(self.nth(&first, number as usize % UNKNOWN_PARTS as usize))
            }
            _ => match (self.read(&place)?, name) {
                (Val::Range(Range { start: Some(bound), .. }), "start")
                | (Val::Range(Range { end: Some(bound), .. }), "end") => Val::Scalar(bound).into(),
                _ => self.unknown_or(format!("the field `{name}` is reached by `Deref`"))?.into(),
            },
        })
    }

    /// The first element and length of the array or slice in `place`, if it is one.
    pub(super) fn sequence(&mut self, place: &Place) -> Eval<Option<(Stored, Value)>> {
        let stored = match self.peel(place.clone()) {
            Place::Slice(first, len) => return Ok(Some((first, len))),
            Place::Stored(stored) => stored,
            Place::Absent(reason) => return unsupported(&*reason),
            Place::Value(value) if matches!(*value, Val::Array(_)) => {
                match self.variable(Val::clone(&value), "array")? {
                    Place::Stored(stored) => {
                        if let Home::Vars(vars) = &stored.home {
                            self.indexed_copies.extend(vars.iter());
                        }
                        stored
                    }
                    _ => return unsupported("an array of references is indexed by a variable"),
                }
            }
            _ => return Ok(None),
        };
        let len = match (&stored.ty, &stored.home) {
            (Type::Array(_, len), _) => self.usize(*len),
            (Type::Unknown(UNKNOWN_BYTES), Home::Buffer(id)) => {
                self.b.define(Def::Param(Param::Len(*id)), Scalar::Usize)
            }
            (Type::Unknown(_), _) => {
                let len = self.unknown().scalars()[0];
                self.b.op_by(Op::And, len, UNKNOWN_PARTS - 1)
            }
            _ => return Ok(None),
        };
        Ok(Some((self.first_element(&stored), len)))
    }

    /// `base[index]`, for a number or a range.
    pub(super) fn index(&mut self, base: Place, index: Val, spot: Spot) -> Eval<Place> {
        let base = self.peel(base);
        if let (Place::Value(value), Val::Scalar(index)) = (&base, &index)
            && let Val::Array(elements) = &**value
            && let Some(element) = self.b.number(*index).and_then(|k| elements.get(k as usize))
        {
            return Ok(element.clone().into());
        }
        let Some((first, len)) = self.sequence(&base)? else {
            return Ok(self.unknown_or("a type with its own `Index` is indexed")?.into());
        };
        let (place, ok) = self.select(&first, len, &index)?;
        let (cause, shown) = match index {
            Val::Range(Range { start, end, inclusive, .. }) => {
                let start = start.unwrap_or_else(|| self.usize(0));
                (Cause::Slice { inclusive }, vec![len, start, end.unwrap_or(len)])
            }
            _ => (Cause::Index, [vec![len], index.scalars()].concat()),
        };
        self.require(ok, spot, cause, &shown.into_iter().map(Val::Scalar).collect::<Vec<_>>())?;
        Ok(place.at(spot))
    }

    /// The element or sub-slice at `index`, and whether it exists.
    pub(super) fn select(
        &mut self,
        first: &Stored,
        len: Value,
        index: &Val,
    ) -> Eval<(Place, Value)> {
        match *index {
            Val::Scalar(mut index) => {
                // A sketch takes every number as signed, but data that is capped to index is not.
                let is_capped = matches!(self.b.def(index), Def::Op(Op::Min, _));
                if self.is_sketch() && is_capped && self.b.inputs(index).is_none() {
                    index = self.b.op_by(Op::Max, index, 0);
                }
                let mut ok = self.b.op(Op::Lt, &[index, len]);
                if self.is_sketch() {
                    let is_unsigned = self.b.op_by(Op::Ge, index, 0);
                    ok = self.b.and(is_unsigned, ok);
                }
                Ok((Place::Stored(self.element_if(first, index, ok)), ok))
            }
            Val::Range(Range { start, end, inclusive, .. }) => {
                let (start, end) = (start.unwrap_or_else(|| self.usize(0)), end.unwrap_or(len));
                let within = self.b.op(if inclusive { Op::Lt } else { Op::Le }, &[end, len]);
                let end = self.b.op_by(Op::Add, end, inclusive);
                let ordered = self.b.op(Op::Le, &[start, end]);
                let (ok, len) = (self.b.and(ordered, within), self.b.op(Op::Sub, &[end, start]));
                Ok((Place::Slice(self.element_if(first, start, ok), len), ok))
            }
            _ if self.is_sketch() => {
                let number = Val::Scalar(self.scalar(index.clone())?);
                self.select(first, len, &number)
            }
            _ => unsupported("an index is neither a number nor a range"),
        }
    }
}

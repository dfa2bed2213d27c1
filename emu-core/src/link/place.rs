//! Reading, writing and projecting places.

use super::value::Range;
use super::*;

/// The made-up size of a captured variable in a sketch. Each field or element takes a
/// [`UNKNOWN_PARTS`]th of what holds it, so distinct ones never overlap.
pub(super) const UNKNOWN_BYTES: u64 = 1 << 50;
const UNKNOWN_PARTS: u64 = 1 << 10;

/// The most primitives in a value that a thread holds for itself.
const MAX_LOCAL_SCALARS: usize = 1 << 14;
/// The longest array of one repeated value that is filled without a loop.
const MAX_UNROLLED_FILL: usize = 32;

impl Linker {
    pub(super) fn read(&mut self, place: &Place) -> Eval {
        Ok(match place {
            Place::Value(value) => Val::clone(value),
            Place::Stored(stored) => {
                fits_in_thread(&stored.ty)?;
                self.load(stored)
            }
            Place::Slice(..) => Val::Ref(place.clone(), false),
            Place::Slots(model, vars) => self.get_slots(model, vars),
        })
    }

    fn load(&mut self, stored: &Stored) -> Val {
        match &stored.ty {
            Type::Scalar(ty) => {
                let access = self.access(stored, false);
                Val::Scalar(self.b.define(Def::Load(access), *ty))
            }
            Type::Array(_, len) => {
                let first = self.first_element(stored);
                let elements = (0..*len).map(|k| {
                    let element = self.nth(&first, k);
                    self.load(&element)
                });
                Val::Array(elements.collect())
            }
            Type::Record(shape, parts) => {
                let parts = (0..parts.len()).map(|k| {
                    let part = self.part(stored, k);
                    self.load(&part)
                });
                Val::Record(shape.clone(), parts.collect())
            }
            Type::Unknown(_) => self.load_unknown(stored),
        }
    }

    fn load_unknown(&mut self, stored: &Stored) -> Val {
        let def = match (&stored.home, self.b.number(stored.address)) {
            (Home::Buffer(id), Some(at)) if !self.b.buffers[id.index()].written => {
                Def::Param(Param::Field(*id, self.intern(at.to_string())))
            }
            (Home::Vars(_), _) if is_part(stored) => Def::Unknown,
            _ => Def::Load(self.access(stored, false)),
        };
        Val::Scalar(self.b.define(def, Scalar::I64))
    }

    pub(super) fn write(&mut self, place: &Place, value: Val) -> Eval<()> {
        match place {
            Place::Stored(stored) => self.store(stored, value),
            Place::Slots(model, vars) => self.set_slots(model, vars, value),
            _ if self.is_sketch() => Ok(()),
            _ => hidden_write(),
        }
    }

    fn store(&mut self, stored: &Stored, value: Val) -> Eval<()> {
        match (&stored.ty, value) {
            (Type::Unknown(_), value) => {
                let value = match value {
                    Val::Scalar(_) if !is_part(stored) => value,
                    _ => self.unknown(),
                };
                let access = self.access(stored, true);
                self.b.store(access, value.scalars()[0]);
            }
            (_, Val::Scalar(value)) => {
                let access = self.access(stored, true);
                if self.b.is_read_only(access.space) {
                    return hidden_write();
                }
                self.b.store(access, value);
            }
            (_, Val::Record(_, parts)) => {
                for (k, value) in parts.into_iter().enumerate() {
                    let part = self.part(stored, k);
                    self.store(&part, value)?;
                }
            }
            (_, Val::Array(elements)) => {
                let first = self.first_element(stored);
                if elements.len() > MAX_UNROLLED_FILL
                    && elements.windows(2).all(|pair| pair[0].scalars() == pair[1].scalars())
                {
                    let len = self.usize(elements.len());
                    return self.fill(&first, len, elements[0].clone());
                }
                for (k, value) in elements.into_iter().enumerate() {
                    let element = self.nth(&first, k);
                    self.store(&element, value)?;
                }
            }
            _ => return unsupported("a reference is stored where a plain value was"),
        }
        Ok(())
    }

    pub(super) fn fill(&mut self, first: &Stored, len: Value, value: Val) -> Eval<()> {
        self.count_to(len, &mut |linker, index| {
            let element = linker.element(first, index);
            linker.store(&element, value.clone())
        })
    }

    fn access(&mut self, stored: &Stored, stores: bool) -> Access {
        let (space, address, size) = match &stored.home {
            Home::Buffer(id) => (Space::Buffer(*id), stored.address, stored.ty.layout().size),
            Home::Vars(vars) if self.b.var(vars[0]).len == 1 => {
                return Access { valid: stored.valid, ..self.b.whole(vars[0]) };
            }
            Home::Vars(vars) => (Space::Var(vars[0]), stored.address, 1),
        };
        let access = Access { valid: stored.valid, ..self.b.access(space, address, size as u64) };
        if let Some(spot) = stored.spot.filter(|_| self.is_sketch()) {
            self.spots.entry((access, stores)).or_insert(spot);
        }
        access
    }

    /// Part `k` of a stored record.
    fn part(&mut self, stored: &Stored, k: usize) -> Stored {
        let Type::Record(_, parts) = &stored.ty else { unreachable!("only records have parts") };
        let mut part = Stored { ty: parts[k].clone(), ..stored.clone() };
        match &stored.home {
            Home::Buffer(_) => {
                let offset = Type::offsets(parts).nth(k).expect("the part exists");
                part.address = self.b.op_by(Op::Add, stored.address, offset as u64);
            }
            Home::Vars(vars) => {
                let before = parts[..k].iter().map(|part| part.leaves().len()).sum();
                part.home = Home::Vars(vars[before..][..part.ty.leaves().len()].into());
            }
        }
        part
    }

    fn first_element(&mut self, array: &Stored) -> Stored {
        let (ty, len) = match &array.ty {
            Type::Array(element, len) => (Type::clone(element), *len),
            ty => (Type::Unknown((ty.layout().size as u64 / UNKNOWN_PARTS).max(1)), 1),
        };
        let address = match array.home {
            Home::Buffer(_) => array.address,
            Home::Vars(_) => self.b.op_by(Op::Mul, array.address, len as u64),
        };
        Stored { ty, address, ..array.clone() }
    }

    /// The element `index` places after `first`, with no check.
    pub(super) fn element(&mut self, first: &Stored, index: Value) -> Stored {
        let step = match first.home {
            Home::Buffer(_) => self.b.op_by(Op::Mul, index, first.ty.layout().size as u64),
            Home::Vars(_) => index,
        };
        Stored { address: self.b.op(Op::Add, &[first.address, step]), ..first.clone() }
    }

    pub(super) fn nth(&mut self, first: &Stored, k: usize) -> Stored {
        let index = self.usize(k);
        self.element(first, index)
    }

    /// The element at `index`, whose accesses do nothing unless `ok`.
    pub(super) fn element_if(&mut self, first: &Stored, index: Value, ok: Value) -> Stored {
        Stored { valid: self.b.and(first.valid, ok), ..self.element(first, index) }
    }

    /// What `place` refers to, or itself if it holds no reference.
    pub(super) fn deref(&mut self, place: Place) -> Place {
        self.referent(&place).map_or(place, |(target, _)| target)
    }

    /// The place that `place` refers to, and whether it does so mutably.
    pub(super) fn referent(&mut self, place: &Place) -> Option<(Place, bool)> {
        let held = match place {
            Place::Value(value) if matches!(**value, Val::Ref(..)) => Val::clone(value),
            Place::Slots(model, vars) if matches!(**model, Val::Ref(..)) => {
                self.get_slots(model, vars)
            }
            _ => return None,
        };
        let Val::Ref(target, mutable) = held else { return None };
        Some((target, mutable))
    }

    /// Follows every reference, as a field access or a method call does.
    pub(super) fn peel(&mut self, mut place: Place) -> Place {
        while let Some((target, _)) = self.referent(&place) {
            place = target;
        }
        place
    }

    /// The value behind any references. A slice stays a reference.
    pub(super) fn peeled(&mut self, value: Val) -> Eval {
        let place = self.peel(value.into());
        self.read(&place)
    }

    /// `&place`. A reference to a reference is the reference itself, which deref coercion needs.
    pub(super) fn borrow(&mut self, place: Place, mutable: bool) -> Val {
        match place {
            Place::Slots(..) if mutable => Val::Ref(place, true),
            _ => Val::Ref(self.peel(place), mutable),
        }
    }

    /// The shape and number of parts of the record in `place`.
    pub(super) fn shape(place: &Place) -> Option<(Arc<Shape>, usize)> {
        match place {
            Place::Value(value) | Place::Slots(value, _) => match &**value {
                Val::Record(shape, parts) => Some((shape.clone(), parts.len())),
                _ => None,
            },
            Place::Stored(Stored { ty: Type::Record(shape, parts), .. }) => {
                Some((shape.clone(), parts.len()))
            }
            _ => None,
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
            Place::Slots(model, vars) => {
                let mut parts = parts(model);
                let before = parts[..k].iter().map(|part| part.scalars().len()).sum();
                let part = parts.swap_remove(k);
                let vars = vars[before..][..part.scalars().len()].into();
                Place::Slots(Rc::new(part), vars)
            }
            Place::Stored(stored) | Place::Slice(stored, _) => Place::Stored(self.part(stored, k)),
        }
    }

    pub(super) fn field(&mut self, place: Place, name: &str) -> Eval<Place> {
        let place = self.peel(place);
        if let Some(k) = Self::shape(&place).and_then(|(shape, _)| shape.field(name)) {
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
            Place::Value(value) if matches!(*value, Val::Array(_)) => {
                match self.variable(Val::clone(&value), "array")? {
                    Place::Stored(stored) => stored,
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
            Val::Range(Range { start, end, inclusive }) => {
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
            Val::Scalar(index) => {
                let mut ok = self.b.op(Op::Lt, &[index, len]);
                if self.is_sketch() {
                    let is_unsigned = self.b.op_by(Op::Ge, index, 0);
                    ok = self.b.and(is_unsigned, ok);
                }
                Ok((Place::Stored(self.element_if(first, index, ok)), ok))
            }
            Val::Range(Range { start, end, inclusive }) => {
                let (start, end) = (start.unwrap_or_else(|| self.usize(0)), end.unwrap_or(len));
                let within = self.b.op(if inclusive { Op::Lt } else { Op::Le }, &[end, len]);
                let end = self.b.op_by(Op::Add, end, inclusive);
                let ordered = self.b.op(Op::Le, &[start, end]);
                let (ok, len) = (self.b.and(ordered, within), self.b.op(Op::Sub, &[end, start]));
                Ok((Place::Slice(self.element_if(first, start, ok), len), ok))
            }
            _ => unsupported("an index is neither a number nor a range"),
        }
    }

    /// A new local of type `ty` that holds zeros.
    pub(super) fn allocate(&mut self, ty: Type, name: &str) -> Eval<Stored> {
        fits_in_thread(&ty)?;
        let vars = ty.leaves().into_iter().map(|(ty, len)| {
            let var = self.b.new_var(name.into(), ty, len);
            self.b.push(Stmt::Declare(var));
            var
        });
        let (home, first) = (Home::Vars(vars.collect()), self.usize(0));
        Ok(self.stored(ty, home, first))
    }

    /// A new place that starts as `value` and may change.
    pub(super) fn variable(&mut self, value: Val, name: &str) -> Eval<Place> {
        let place = match value.plain_type(&self.b) {
            Some(_) if self.is_sketch() => {
                Place::Stored(self.allocate(Type::Unknown(UNKNOWN_BYTES), name)?)
            }
            Some(ty) => Place::Stored(self.allocate(ty, name)?),
            None if value.is_like(&value) => {
                let model = self.settled(value.clone())?;
                let vars = self.new_slots(&model, name);
                vars.iter().for_each(|var| self.b.push(Stmt::Declare(*var)));
                Place::Slots(Rc::new(model), vars)
            }
            None => return Ok(value.into()),
        };
        self.write(&place, value)?;
        Ok(place)
    }

    /// A read-only place for constants or launch values, whose arrays any index can reach.
    pub(super) fn table(&mut self, value: Val, name: &str) -> Place {
        let ty = value.plain_type(&self.b).expect("constants and arguments are plain");
        let leaves = ty.leaves();
        if !has_array(&ty) {
            return value.into();
        }
        let mut columns = vec![Vec::new(); leaves.len()];
        distribute(&value, &ty, &mut columns);
        let vars = leaves.into_iter().zip(columns).map(|((ty, len), column)| {
            let var = self.b.new_var(name.into(), ty, len);
            self.b.vars[var.index()].table = Some(column.into());
            var
        });
        let (home, first) = (Home::Vars(vars.collect()), self.usize(0));
        Place::Stored(self.stored(ty, home, first))
    }

    /// A `ty` whose primitive at each byte from `start` on is what `leaf` defines.
    pub(super) fn assemble(
        &mut self,
        ty: &Type,
        start: usize,
        leaf: &dyn Fn(usize, Scalar) -> Def,
    ) -> Val {
        match ty {
            Type::Scalar(ty) => Val::Scalar(self.b.define(leaf(start, *ty), *ty)),
            Type::Array(element, len) => {
                let size = element.layout().size;
                Val::Array(
                    (0..*len).map(|k| self.assemble(element, start + k * size, leaf)).collect(),
                )
            }
            Type::Record(shape, parts) => {
                let parts = parts.iter().zip(Type::offsets(parts));
                let parts = parts.map(|(part, offset)| self.assemble(part, start + offset, leaf));
                Val::Record(shape.clone(), parts.collect())
            }
            Type::Unknown(_) => self.unknown(),
        }
    }
}

/// Whether this is a field or element of a local in a sketch, which one variable stands for.
fn is_part(stored: &Stored) -> bool {
    matches!(stored.home, Home::Vars(_)) && !matches!(stored.ty, Type::Unknown(UNKNOWN_BYTES))
}

pub(super) fn has_array(ty: &Type) -> bool {
    match ty {
        Type::Array(..) => true,
        Type::Record(_, parts) => parts.iter().any(has_array),
        _ => false,
    }
}

pub(super) fn fits_in_thread(ty: &Type) -> Eval<()> {
    match ty.leaves().iter().map(|(_, len)| len).sum::<usize>() {
        0..=MAX_LOCAL_SCALARS => Ok(()),
        _ => unsupported(format!("a local value holds over {MAX_LOCAL_SCALARS} numbers")),
    }
}

fn hidden_write() -> Eval<()> {
    unsupported("a helper changes a captured variable; pass it as `&mut name` so that Emu sees it")
}

/// Appends each primitive of `value` to the column of its leaf.
fn distribute(value: &Val, ty: &Type, mut columns: &mut [Vec<Value>]) {
    match (value, ty) {
        (Val::Array(elements), Type::Array(ty, _)) => {
            elements.iter().for_each(|element| distribute(element, ty, columns));
        }
        (Val::Record(_, parts), Type::Record(_, types)) => {
            for (part, ty) in parts.iter().zip(types.iter()) {
                let own = columns.split_off_mut(..ty.leaves().len()).expect("one for each leaf");
                distribute(part, ty, own);
            }
        }
        _ => columns[0].extend(value.scalars()),
    }
}

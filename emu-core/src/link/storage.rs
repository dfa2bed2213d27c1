//! Making, reading and writing places.

use super::place::UNKNOWN_BYTES;
use super::*;

/// The most primitives in a value that a thread holds for itself.
pub(crate) const MAX_LOCAL_SCALARS: usize = 1 << 14;
/// The longest array of one repeated value that is filled without a loop.
const MAX_UNROLLED_FILL: usize = 32;
/// From this many primitives up, a workgroup's threads fill one together.
const MIN_SHARED_FILL: usize = 16;

impl Linker {
    pub(super) fn read(&mut self, place: &Place) -> Eval {
        Ok(match place {
            Place::Value(value) if let Val::Closure(closure, frame) = &**value => {
                self.spend(1).and_then(|()| self.closure(closure, Frame::clone(frame)))?
            }
            Place::Value(value) => self.spend(value.size()).map(|()| Val::clone(value))?,
            Place::Stored(Stored { home: Home::Rows(_), .. }) => {
                Val::Ref(self.opened_row(place.clone()), false)
            }
            Place::Stored(stored) => {
                fits_in_thread(&stored.ty)?;
                self.load(stored)
            }
            Place::Slice(..) => Val::Ref(place.clone(), false),
            Place::Slots(model) => self.get_slots(model),
            Place::Cursor(iter, taken) => Val::Iter(self.remaining(iter, *taken)),
            Place::Fields(shape, fields) => {
                let fields = fields.iter().map(|field| self.read(field));
                Val::Record(shape.clone(), fields.collect::<Eval<_>>()?)
            }
            Place::Absent(reason) => return unsupported(&**reason),
        })
    }

    pub(super) fn load(&mut self, stored: &Stored) -> Val {
        match &stored.ty {
            Type::Scalar(ty) => {
                let access = self.access(stored, false);
                let own = self.b.define(Def::Load(access), *ty);
                let other = stored.or.as_ref().map_or(own, |other| self.load(other).scalars()[0]);
                Val::Scalar(self.b.op(Op::Select, &[stored.valid, own, other]))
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
            Place::Stored(Stored { home: Home::Rows(_), .. }) | Place::Fields(..) => {
                unsupported("it replaces a whole vector or container")
            }
            Place::Stored(stored) => self.store(stored, value),
            Place::Slots(model) => self.set_slots(model, value),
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
            (Type::Scalar(_), Val::Scalar(value)) => {
                for choice in stored.choices() {
                    let access = self.access(choice, true);
                    if self.b.is_read_only(access.space) {
                        return hidden_write();
                    }
                    if matches!(access.space, Space::Var(var) if self.indexed_copies.contains(&var))
                    {
                        return unsupported(
                            "it changes an array that is kept beside a closure, an iterator or a reference",
                        );
                    }
                    self.buffer_stores += usize::from(matches!(access.space, Space::Buffer(_)));
                    self.b.store(access, value);
                }
            }
            (Type::Record(_, types), Val::Record(_, parts)) if types.len() == parts.len() => {
                for (k, value) in parts.into_iter().enumerate() {
                    let part = self.part(stored, k);
                    self.store(&part, value)?;
                }
            }
            (Type::Array(_, len), Val::Array(elements)) if *len == elements.len() => {
                let first = self.first_element(stored);
                let is_shared =
                    self.has_idle_threads() && scalar_count(&stored.ty) >= MIN_SHARED_FILL;
                if (is_shared || elements.len() > MAX_UNROLLED_FILL)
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
            (_, Val::Missing) => {}
            (_, Val::Scalar(_) | Val::Record(..) | Val::Array(_)) => {
                return unsupported("a value is stored in a place of another type");
            }
            _ => return unsupported("a reference is stored where a plain value was"),
        }
        Ok(())
    }

    pub(super) fn fill(&mut self, first: &Stored, len: Value, value: Val) -> Eval<()> {
        self.each_element(len, &mut |linker, index| {
            let element = linker.element(first, index);
            linker.store(&element, value.clone())
        })
    }

    pub(super) fn access(&mut self, stored: &Stored, stores: bool) -> Access {
        let (space, address, size) = match &stored.home {
            Home::Buffer(id) => (Space::Buffer(*id), stored.address, stored.ty.layout().size),
            Home::Vars(vars) if self.b.var(vars[0]).len == 1 => {
                let access = Access { valid: stored.valid, ..self.b.whole(vars[0]) };
                return self.blame(access, stores, stored.spot);
            }
            Home::Vars(vars) => (Space::Var(vars[0]), stored.address, 1),
            Home::Rows(_) => unreachable!("a row holds no primitive of its own"),
        };
        let whole = self.b.access(space, address, size as u64);
        let access = Access { valid: stored.valid, padding: stored.padding, ..whole };
        self.blame(access, stores, stored.spot)
    }

    fn blame(&mut self, access: Access, stores: bool, spot: Option<Spot>) -> Access {
        if let Some(spot) = spot.filter(|_| self.is_sketch()) {
            self.spots.entry((access, stores)).or_default().push((self.b.values.len(), spot));
        }
        access
    }

    /// A new local of type `ty` that holds zeros.
    pub(super) fn allocate(&mut self, ty: Type, name: &str) -> Eval<Stored> {
        fits_in_thread(&ty)?;
        Ok(self.reserve(ty, name))
    }

    /// The same, of any size.
    pub(super) fn reserve(&mut self, ty: Type, name: &str) -> Stored {
        let vars = ty.leaves().into_iter().map(|(ty, len)| {
            let var = self.b.new_var(name.into(), ty, len);
            self.b.push(Stmt::Declare(var));
            var
        });
        let (home, first) = (Home::Vars(vars.collect()), self.usize(0));
        self.stored(ty, home, first)
    }

    /// A new place that starts as `value` and may change.
    pub(super) fn variable(&mut self, value: Val, name: &str) -> Eval<Place> {
        let place = match value.plain_type(&self.b) {
            Some(_) if self.is_sketch() => {
                Place::Stored(self.allocate(Type::Unknown(UNKNOWN_BYTES), name)?)
            }
            Some(ty) => Place::Stored(self.allocate(ty, name)?),
            None if let Some(cursor) = self.cursor(&value) => return Ok(cursor),
            None if self.pair_up(&value, &value, &mut Vec::new()).is_some() => {
                let settled = self.settled(value.clone())?;
                let model = self.model(&settled, name);
                self.declare_slots(&model);
                Place::Slots(Rc::new(model))
            }
            None => return Ok(value.into()),
        };
        self.write(&place, value)?;
        Ok(place)
    }

    /// The temporary in `place`, where it can be changed. One that holds references stays as it is,
    /// since the analyses could not follow their addresses through variables.
    pub(super) fn changeable(&mut self, place: Place) -> Eval<Place> {
        let value = self.read(&place)?;
        match matches!(value, Val::Range(_) | Val::Iter(_)) || value.plain_type(&self.b).is_some() {
            true => self.variable(value, "temporary"),
            false => Ok(place),
        }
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

fn scalar_count(ty: &Type) -> usize {
    ty.leaves().iter().map(|(_, len)| len).sum()
}

pub(super) fn fits_in_thread(ty: &Type) -> Eval<()> {
    match scalar_count(ty) {
        0..=MAX_LOCAL_SCALARS => Ok(()),
        _ => Obstacle::Size.refuse(format!("a local value holds over {MAX_LOCAL_SCALARS} numbers")),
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

//! Values that pass through variables: the results of branches, and bindings that hold references.
//!
//! A *model* is such a value as it would be loaded. Each of its scalars is a load, not yet made, of
//! a variable of its own; everything else about it is fixed while linking.

use super::*;
use std::cell::RefCell;

/// Where several paths leave their values for the code that follows them.
#[derive(Default)]
pub(super) struct Join(RefCell<Option<Val>>);

impl Join {
    /// How many variables it has so far.
    pub fn width(&self) -> usize {
        self.0.borrow().as_ref().map_or(0, |model| model.scalars().len())
    }
}

impl Linker {
    /// Leaves `value` in `join`.
    pub(super) fn give(&mut self, join: &Join, value: Val) -> Eval<()> {
        let value = self.settled(value)?;
        let model = match join.0.take() {
            Some(model) => self.widened(&model, &value),
            None => self.model(&value, "result"),
        };
        join.0.replace(Some(model.clone()));
        self.set_slots(&model, value)
    }

    /// The latest value given to `join`.
    pub(super) fn take(&mut self, join: &Join) -> Eval {
        Ok(self.get_slots(join.0.borrow().as_ref().ok_or(Stop::Diverged)?))
    }

    /// Adds the code that gives values to `join`, and takes the one that it left.
    pub(super) fn joined(&mut self, join: &Join, add: impl FnOnce(&mut Builder)) -> Eval {
        join.0.borrow().iter().for_each(|model| self.declare_slots(model));
        let lent = join.0.borrow().as_ref().map(lent_vars).unwrap_or_default();
        if lent.is_empty() {
            add(&mut self.b);
            return self.take(join);
        }
        // Rust promotes a borrowed temporary, or extends its life, past the path that makes it.
        self.b.open();
        add(&mut self.b);
        let (mut paths, mut declarations) = (self.b.close(), Vec::new());
        retain(&mut paths, &mut |stmt| {
            let escapes = matches!(stmt, Stmt::Declare(var) if lent.contains(var));
            declarations.extend(escapes.then(|| stmt.clone()));
            !escapes
        });
        self.b.extend([declarations, paths].concat());
        self.take(join)
    }

    /// The same for what an `Option` holds. If every path to a `Some` diverges, the `None`s carry on.
    pub(super) fn joined_content(&mut self, join: &Join, add: impl FnOnce(&mut Builder)) -> Eval {
        match self.joined(join, add) {
            Err(Stop::Diverged) => Ok(self.missing()),
            content => content,
        }
    }

    pub(super) fn missing(&mut self) -> Val {
        if self.is_sketch() { self.unknown() } else { Val::Missing }
    }

    /// Makes `value` like as many others as can be. Only atomics change under a shared reference, so
    /// one to a small value may as well hold a copy of it.
    pub(super) fn settled(&mut self, value: Val) -> Eval {
        Ok(match value {
            Val::Record(_, ref parts) | Val::Array(ref parts)
                if self.is_sketch() && !parts.is_empty() && value.plain_type(&self.b).is_some() =>
            {
                self.unknown()
            }
            Val::Ref(Place::Stored(stored), false)
                if !storage::has_array(&stored.ty)
                    && !stored.ty.has_atomic()
                    && !self.is_sketch() =>
            {
                Val::Ref(self.read(&Place::Stored(stored))?.into(), false)
            }
            Val::Record(shape, parts) => {
                let parts = parts.into_iter().map(|part| self.settled(part));
                Val::Record(shape, parts.collect::<Eval<_>>()?)
            }
            value => value,
        })
    }

    pub(super) fn model(&mut self, value: &Val, name: &str) -> Val {
        value.map(&mut |scalar| self.slot(scalar, name))
    }

    fn slot(&mut self, like: Value, name: &str) -> Value {
        let ty = self.b.ty(like);
        let var = self.b.new_var(name.into(), ty, 1);
        let access = self.b.whole(var);
        self.b.value(Def::Load(access), ty)
    }

    fn slot_var(&self, slot: Value) -> Var {
        let Def::Load(Access { space: Space::Var(var), .. }) = self.b.def(slot) else {
            unreachable!("a slot")
        };
        *var
    }

    pub(super) fn declare_slots(&mut self, model: &Val) {
        for slot in model.scalars() {
            self.b.push(Stmt::Declare(self.slot_var(slot)));
        }
    }

    pub(super) fn get_slots(&mut self, model: &Val) -> Val {
        model.map(&mut |slot| self.b.get(self.slot_var(slot)))
    }

    /// `model`, with room for the variables that `value`'s references lead to.
    fn widened(&mut self, model: &Val, value: &Val) -> Val {
        let mut each = |models: &[Val], values: &[Val]| {
            models.iter().zip(values).map(|(m, v)| self.widened(m, v)).collect()
        };
        match (model, value) {
            (Val::Record(shape, models), Val::Record(_, values))
                if models.len() == values.len() =>
            {
                Val::Record(shape.clone(), each(models, values))
            }
            (Val::Array(models), Val::Array(values)) if models.len() == values.len() => {
                Val::Array(each(models, values))
            }
            (Val::Missing, _) => self.model(value, "result"),
            (Val::Ref(place, mutable), Val::Ref(Place::Stored(new) | Place::Slice(new, _), _)) => {
                let mut place = place.clone();
                if let Place::Stored(known) | Place::Slice(known, _) = &mut place {
                    for choice in new
                        .choices()
                        .filter(|new| known.choices().all(|old| old.home != new.home))
                        .collect::<Vec<_>>()
                    {
                        let (address, valid) = (
                            self.slot(choice.address, "result"),
                            self.slot(choice.valid, "result"),
                        );
                        *known = Stored {
                            address,
                            valid,
                            padding: 0,
                            or: Some(Rc::new(known.clone())),
                            ..choice.clone()
                        };
                        self.mark_addresses(known);
                    }
                }
                Val::Ref(place, *mutable)
            }
            _ => model.clone(),
        }
    }

    /// Notes that some paths may leave the addresses of a `model` unset.
    fn mark_addresses(&mut self, model: &Stored) {
        for each in model.choices() {
            let address = self.slot_var(each.address);
            self.b.vars[address.index()].is_address = true;
        }
    }

    pub(super) fn set_slots(&mut self, model: &Val, value: Val) -> Eval<()> {
        let (value, mut pairs) = (self.settled(value)?, Vec::new());
        if self.pair_up(model, &value, &mut pairs).is_none() {
            // A sketch takes an array's items for references, and cannot choose between variables that
            // hold those. The launch sees both choices.
            let may_lend_plain = |side: &&Val| matches!(side, Val::Ref(Place::Slots(held), _) if matches!(**held, Val::Ref(_, false)));
            if self.is_sketch() && [model, &value].iter().any(may_lend_plain) {
                if let Val::Ref(Place::Stored(unset), _) = model {
                    self.mark_addresses(unset);
                }
                return Ok(());
            }
            // In a sketch either may be a stand-in for the other.
            if self.is_sketch() && [model, &value].iter().any(|side| is_stand_in(&self.b, side)) {
                let unknown = self.unknown().scalars()[0];
                model
                    .scalars()
                    .into_iter()
                    .for_each(|slot| self.b.set(self.slot_var(slot), unknown));
                return Ok(());
            }
            return unsupported(
                "it chooses at run time between closures, iterators or containers, or points a variable at another slice",
            );
        }
        pairs.into_iter().for_each(|(slot, scalar)| self.b.set(self.slot_var(slot), scalar));
        Ok(())
    }

    /// Finds what goes in each of the model's slots.
    pub(super) fn pair_up(
        &mut self,
        model: &Val,
        value: &Val,
        pairs: &mut Vec<(Value, Value)>,
    ) -> Option<()> {
        let (slots, given) = match (model, value) {
            (_, Val::Missing) => return Some(()),
            (Val::Scalar(_), Val::Scalar(_)) | (Val::Range(_), Val::Range(_)) => {
                pairs.extend(model.scalars().into_iter().zip(value.scalars()));
                return Some(());
            }
            (Val::Record(_, a), Val::Record(_, b)) | (Val::Array(a), Val::Array(b))
                if a.len() == b.len() =>
            {
                return a.iter().zip(b).try_for_each(|(a, b)| self.pair_up(a, b, pairs));
            }
            (Val::Ref(Place::Value(a), _), Val::Ref(Place::Value(b), _)) => {
                return self.pair_up(a, b, pairs);
            }
            (Val::Ref(Place::Value(a), _), Val::Ref(Place::Stored(b), false))
                if !self.is_sketch() && !b.ty.has_atomic() && !b.is_uneven() =>
            {
                let copy = self.load(b);
                return self.pair_up(a, &copy, pairs);
            }
            (Val::Ref(Place::Fields(_, a), _), Val::Ref(Place::Fields(_, b), _)) => {
                return Rc::ptr_eq(a, b).then_some(());
            }
            (Val::Ref(Place::Stored(a), _), Val::Ref(Place::Stored(b), _)) => (a, b),
            (Val::Ref(Place::Slice(a, slot), _), Val::Ref(Place::Slice(b, len), _)) => {
                pairs.push((*slot, *len));
                (a, b)
            }
            _ => return None,
        };
        let fits = |slot: &Stored, choice: &Stored| {
            slot.home == choice.home && (self.is_sketch() || slot.ty.layout() == choice.ty.layout())
        };
        given
            .choices()
            .all(|choice| slots.choices().any(|slot| fits(slot, choice)))
            .then_some(())?;
        for slot in slots.choices() {
            match given.choices().find(|choice| choice.home == slot.home) {
                Some(choice) => {
                    pairs.extend([(slot.address, choice.address), (slot.valid, choice.valid)])
                }
                None => pairs.push((slot.valid, self.b.bool(false))),
            }
        }
        Some(())
    }
}

/// The variables that `value`'s references lead to.
fn lent_vars(value: &Val) -> Vec<Var> {
    match value {
        Val::Record(_, parts) | Val::Array(parts) => parts.iter().flat_map(lent_vars).collect(),
        Val::Ref(Place::Value(target), _) => lent_vars(target),
        Val::Ref(Place::Stored(stored) | Place::Slice(stored, _), _) => (stored.choices())
            .flat_map(|own| if let Home::Vars(vars) = &own.home { vars.to_vec() } else { vec![] })
            .collect(),
        _ => Vec::new(),
    }
}

/// Whether a sketch may hold `value` where the typed program has a reference to memory.
fn is_stand_in(nest: &Nest, value: &Val) -> bool {
    match value {
        Val::Ref(Place::Value(target), false) => is_stand_in(nest, target),
        Val::Record(_, parts) if parts.iter().any(|part| matches!(part, Val::Ref(..))) => {
            parts.iter().any(|part| matches!(part, Val::Ref(..)) && is_stand_in(nest, part))
        }
        _ => value.plain_type(nest).is_some(),
    }
}

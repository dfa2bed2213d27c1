//! The parts of std that are more than one operation on primitives. Each file lists its methods
//! for the macro beside the code that links them.

mod adapt;
mod atomic;
mod consume;
mod gaps;
mod number;
mod option;
mod range;
mod slice;
mod stages;

pub(super) use adapt::Iter;

use super::*;
use crate::ir::source::MethodCall;

/// A method's name, and how many arguments follow the receiver.
pub(crate) type Signature = (&'static str, usize);

/// What a method's receiver is, and what it gives.
#[cfg(feature = "syntax")]
pub(crate) mod methods {
    pub(crate) use super::adapt::ADAPTORS;
    pub(crate) use super::atomic::RESULT_METHODS;
    pub(crate) use super::changes_receiver;
    pub(crate) use super::consume::CONSUMERS;
    pub(crate) use super::number::{NUMBER_METHODS, checked_form};
    pub(crate) use super::option::OPTION_METHODS;
    pub(crate) use super::slice::{SLICE_ITERATORS, SLICE_METHODS};
}

/// Whether std's method of this name takes `&mut self`.
pub(crate) fn changes_receiver(name: &str) -> bool {
    name.contains("_mut")
        || name.starts_with("make_ascii_")
        || ["fill", "swap", "reverse", "copy_from_slice"].contains(&name)
}

/// A call whose arguments have been evaluated.
struct Call<'a> {
    name: &'a str,
    arguments: &'a [Val],
    result: Option<Type>,
    spot: Spot,
}

impl Linker {
    pub(super) fn method(&mut self, call: &MethodCall) -> Eval {
        if let Some(describe) = self.overload(call.overload) {
            return self.call_helper(
                describe,
                &call.operands,
                !call.name.contains("::"),
                call.spot,
            );
        }
        let (changes, is_named) = (changes_receiver(&call.name), call.operands[0].is_place());
        let mut original = self.place_for(&call.operands[0], changes)?;
        if changes
            && !is_named
            && matches!(&original, Place::Value(own) if matches!(**own, Val::Array(_)))
        {
            original = self.changeable(original)?;
        }
        let is_borrowed = self.referent(&original).is_some();
        // Its items are as mutable as the reference to it.
        if call.name == "into_iter" && is_borrowed && self.sequence(&original)?.is_some() {
            return Ok(Val::Iter(self.iterator(original)?));
        }
        let receiver = self.peel(original);
        let name = call.name.as_str();
        let is = |methods: &[Signature]| methods.contains(&(name, call.operands.len() - 1));
        let on_slice = is(slice::SLICE_METHODS) || is(slice::SLICE_ITERATORS);
        let sequence = if on_slice { self.sequence(&receiver)? } else { None };
        // A receiver that is taken by value is read before the arguments are evaluated.
        let value = match name {
            _ if sequence.is_some() => Val::unit(),
            "array::from_fn" if is_borrowed => Val::Ref(receiver.clone(), true),
            _ => self.read(&receiver)?,
        };
        let is_lent = is_borrowed || (is_named && consume::SEARCHES.contains(&name));
        let value = match is_lent && (is(adapt::ADAPTORS) || is(consume::CONSUMERS)) {
            true => self.lent(&receiver, value)?,
            false => value,
        };
        let arguments = &self.eval_all(&call.operands[1..])?;
        let result = call.result.and_then(|slot| self.slot_type(slot));
        let call = &Call { name, arguments, result, spot: call.spot };
        if let Some((first, len)) = sequence {
            return self.slice_method(call, first, len);
        }
        match value {
            Val::Iter(_) | Val::Range(_) if is(adapt::ADAPTORS) => self.adapt(call, value),
            Val::Iter(_) | Val::Range(_) if is(consume::CONSUMERS) => self.consume(call, value),
            Val::Record(shape, parts)
                if Arc::ptr_eq(&shape, &Shape::option()) && is(option::OPTION_METHODS) =>
            {
                self.option_method(call, parts[0].scalars()[0], parts[1].clone())
            }
            Val::Record(shape, parts)
                if Arc::ptr_eq(&shape, &Shape::result()) && is(atomic::RESULT_METHODS) =>
            {
                self.result_method(call, &parts)
            }
            _ => self.value_method(call, receiver, value),
        }
    }

    fn no_method(&mut self, call: &Call) -> Eval {
        self.unknown_or(format!("`{}` is called on a type that has it from outside std", call.name))
    }

    fn scalar_argument(&mut self, call: &Call, k: usize) -> Eval<Value> {
        self.scalar(call.arguments[k].clone())
    }

    /// Panics with `message` unless `ok`.
    fn insist(&mut self, ok: Value, call: &Call, message: &'static str) -> Eval<()> {
        self.require(ok, call.spot, Cause::Message(message), &[])
    }
}

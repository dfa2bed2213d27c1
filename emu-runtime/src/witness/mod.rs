//! How generated code learns types from rustc.
//!
//! A copy of the user's code that never runs passes its values through zero-sized [`Slot`]s, so that
//! rustc infers each slot's type parameter. Code that does run then turns slots into [`Witness`]es.

#![allow(missing_docs, clippy::new_without_default)]

mod call;
mod cycle;
mod hidden;
mod literal;
mod operator;
pub mod probes;

pub use call::*;
pub use cycle::*;
pub use hidden::*;
pub use operator::*;

use crate::capture::Capture;
use crate::gpu_type::{GpuType, encoded};
use emu_core::link::Witness;
use std::any::type_name;
use std::marker::PhantomData;

/// Starts code that is never reached, in which rustc checks types but not borrows.
pub fn never() -> ! {
    unreachable!("a witness copy never runs")
}

/// A value for such code.
pub fn conjure<T>() -> T {
    never()
}

/// Gives a place without the `(*…)` of a reference, which would change what rustc underlines and
/// suggests.
pub struct Held<T: ?Sized> {
    pub place: T,
}

pub fn held<T: ?Sized>(_: &T) -> &mut Held<T> {
    never()
}

pub struct Slot<T: ?Sized>(PhantomData<fn(PhantomData<T>)>);

impl<T: ?Sized> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Slot<T> {}

impl<T: ?Sized> Slot<T> {
    pub fn new() -> Slot<T> {
        Slot(PhantomData)
    }

    pub fn of(_: &T) -> Slot<T> {
        Slot::new()
    }

    pub fn of_exactly(_: &mut T) -> Slot<T> {
        Slot::new()
    }

    pub fn peek(self, place: &T) -> &mut Held<T> {
        held(place)
    }

    pub fn is_double_reference(self) -> Witness {
        let target = type_name::<T>().strip_prefix('&').unwrap_or_default();
        Witness::Holds(target.trim_start_matches("mut ").starts_with('&'))
    }

    pub fn data(self) -> Witness
    where
        T: Capture,
    {
        Witness::Data(T::data_type())
    }

    pub fn constant(self, value: &T) -> Witness
    where
        T: Capture,
    {
        const { crate::atomic::refuse_atomics::<T>() };
        const {
            assert!(
                !T::HAS_PARTS,
                "a `#[gpu]` loop cannot use a container that is a `const` or a `static`\nhelp: borrow it before the loop, as in `let table = &TABLE;`"
            )
        };
        Witness::Constant(T::data_type(), encoded(&value.contents().all()))
    }

    pub fn sums_exactly(self)
    where
        T: Capture<Element: SumsExactly>,
    {
    }
}

impl<T> Slot<T> {
    pub fn see(self, value: T) -> T {
        value
    }

    pub fn conjure(self) -> T {
        never()
    }

    pub fn ty(self) -> Witness
    where
        T: GpuType,
    {
        Witness::Type(T::describe())
    }

    /// For a struct or variant that the code makes. A kernel would not run its `Drop`.
    pub fn made(self) -> Witness
    where
        T: Holdable,
    {
        if std::mem::needs_drop::<T>() { Witness::Holds(false) } else { T::witness() }
    }

    /// The same for a call of `F`, which is written as `name`. Any function may look like that.
    pub fn made_by<F>(self, _: Slot<F>, name: &str) -> Witness
    where
        T: Holdable,
    {
        let function = type_name::<F>().trim_end_matches("::{{constructor}}");
        match function.strip_prefix(type_name::<T>()) {
            Some(rest) if rest.is_empty() || rest.strip_prefix("::") == Some(name) => self.made(),
            _ => Witness::Callee(|| None),
        }
    }

    pub fn callee(self) -> Witness
    where
        T: Source,
    {
        T::witness()
    }
}

impl<T> Slot<Option<T>> {
    /// For a variable that starts as `None`.
    pub fn vacant(self) -> Witness
    where
        T: Holdable,
    {
        T::witness()
    }
}

#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` loop cannot hold a `{Self}`\nhelp: put `#[derive(Clone, Copy, GpuType)]` on your own type, or `#[derive(GpuData)]` if it is a struct that holds references",
    label = "not a `GpuType`"
)]
pub trait Holdable {
    fn witness() -> Witness;
}

#[diagnostic::do_not_recommend]
impl<T: Capture> Holdable for T {
    fn witness() -> Witness {
        Witness::Made(T::data_type())
    }
}

impl<T, const N: usize> Slot<[T; N]> {
    /// The type of an array as long as this, whose elements need not be data.
    pub fn length(self) -> Witness {
        Witness::Type(<[(); N]>::describe())
    }
}

#[diagnostic::on_unimplemented(
    message = "this `#[gpu(exact)]` loop sums `{Self}`s across its iterations, and the result depends on their order\nhelp: remove `exact`, or store the terms in a slice and sum them after the loop",
    label = "summed here"
)]
pub trait SumsExactly {}

//! What generated code imports. Of the traits that share a method, lookup tries each before the
//! next, whose receiver must be borrowed.

use super::*;
use emu_core::ir::Op;
use emu_core::link;
use half::f16;
use std::ops::Deref;

pub use super::literal::__emu_expected;
pub use super::{
    Cleared as _, IsExclusive as _, Pair as _, Receiver as _, Suspected as _, SuspectedArray as _,
};
#[allow(unused_imports, reason = "it is empty without Cargo features")]
pub use crate::foreign::*;

emu_macro::std_method_probes!();

#[track_caller]
pub fn __emu_raise(failure: &emu_core::fault::Failure) {
    failure.raise();
}

fn source<const OP: usize, L: Overload<OP, R> + ?Sized, R: ?Sized>() -> Witness {
    L::SOURCE.map_or(Witness::Std, Witness::Callee)
}

// These come first, and rustc quotes them in its errors. Where Rust itself lacks the operator, they
// do not apply, so that its own error is the only one.

pub trait KnownOperator<const OP: usize, L: ?Sized, R: ?Sized>: Sized {
    fn operator(self) -> Witness
    where
        L: Overload<OP, R>,
    {
        source::<OP, L, R>()
    }
}

impl<const OP: usize, L: Concrete + Has<OP, R> + ?Sized, R: ?Sized> KnownOperator<OP, L, R>
    for Trying<OP, L, R>
{
}

pub trait KnownComparison<const OP: usize, L: ?Sized, R: ?Sized>: Sized {
    fn comparison(self) -> Witness
    where
        L: Overload<OP, R>,
    {
        source::<OP, L, R>()
    }
}

impl<const OP: usize, L: UserType + Has<OP, R> + ?Sized, R: ?Sized> KnownComparison<OP, L, R>
    for Trying<OP, L, R>
{
}

pub trait KnownIndex<const OP: usize, L: Indexed + ?Sized, R: ?Sized>: Sized {
    fn indexing(self) -> Witness
    where
        L::Base: Overload<OP, R>,
    {
        source::<OP, L::Base, R>()
    }
}

impl<const OP: usize, L: Indexed<Base: Has<OP, R>> + ?Sized, R: ?Sized> KnownIndex<OP, L, R>
    for Trying<OP, L, R>
{
}

pub trait BorrowedIndex<const OP: usize, L: Indexed + ?Sized, R: ?Sized>: Sized {
    fn indexing(self) -> Witness
    where
        L::Base: Overload<OP, R>,
    {
        source::<OP, L::Base, R>()
    }
}

impl<const OP: usize, L: Indexed<Base: Deref> + ?Sized, R: ?Sized> BorrowedIndex<OP, L, R>
    for &Trying<OP, L, R>
{
}

pub trait KnownIndexMut<const OP: usize, L: Indexed + ?Sized, R: ?Sized>: Sized {
    fn indexing_mutably(self) -> Witness
    where
        L::Base: Overload<OP, R>,
    {
        source::<OP, L::Base, R>()
    }
}

impl<const OP: usize, L: Indexed<Base: Overload<OP, R>> + ?Sized, R: ?Sized> KnownIndexMut<OP, L, R>
    for Trying<OP, L, R>
{
}

macro_rules! otherwise {
    ($($name:ident::$method:ident for $receiver:ty $(where L: $bound:ident)? => $witness:expr;)*) => {$(
        pub trait $name: Sized {
            fn $method(self) -> Witness {
                $witness
            }
        }

        impl<const OP: usize, L: ?Sized $(+ $bound)?, R: ?Sized> $name for $receiver {}
    )*};
}

// If a missing operator compiles, an operand was coerced, and the launch says that it is not marked.
otherwise! {
    MissingOperator::operator for &Trying<OP, L, R> where L: Concrete => Witness::Callee(|| None);
    MissingComparison::comparison for &Trying<OP, L, R> where L: UserType => Witness::Callee(|| None);
    OtherOperator::operator for &mut Trying<OP, L, R> => Witness::Std;
    OtherComparison::comparison for &mut Trying<OP, L, R> => Witness::Std;
    OtherIndex::indexing for &mut Trying<OP, L, R> => Witness::Std;
    OtherIndexMut::indexing_mutably for &Trying<OP, L, R> => Witness::Std;
}

pub trait NoData<T> {
    fn none(&self, none: &T) -> Witness;
}

impl<T: Capture> NoData<T> for Slot<T> {
    fn none(&self, none: &T) -> Witness {
        self.constant(none)
    }
}

pub trait NoReference<T> {
    fn none(&self, _: &T) -> Witness {
        Witness::NoReference
    }
}

impl<T> NoReference<Option<T>> for &Slot<Option<T>> {}

pub trait IsNoReference<'a, T: ?Sized> {
    fn __emu_peel(&self) -> Referent<'a, T> {
        never()
    }
}

impl<'a, T: ?Sized> IsNoReference<'a, T> for Referent<'a, T> {}

pub trait HasOwn {
    fn listed(&self, op: Op, assigns: bool) -> Option<link::Overload>;
}

impl<const OP: usize, T: Overload<OP, T>> HasOwn for Own<OP, T> {
    fn listed(&self, op: Op, assigns: bool) -> Option<link::Overload> {
        Some(link::Overload { op, assigns, describe: T::SOURCE })
    }
}

pub trait LacksOwn {
    fn listed(&self, _: Op, _: bool) -> Option<link::Overload> {
        None
    }
}

impl<const OP: usize, T> LacksOwn for &Own<OP, T> {}

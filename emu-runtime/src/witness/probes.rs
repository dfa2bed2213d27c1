//! What generated code imports. In each pair of traits, method lookup tries the first before the
//! second, which needs one more `&`.

use super::*;
use emu_core::ir::Op;
use emu_core::link;
use half::f16;

pub use super::Pair as _;
#[allow(unused_imports, reason = "it is empty without Cargo features")]
pub use crate::foreign::*;

emu_macro::std_method_probes!();

#[track_caller]
pub fn __emu_raise(failure: &emu_core::fault::Failure) {
    failure.raise();
}

macro_rules! lookups {
    ($($method:ident: $known:ident if $bound:ident else $other:ident;)*) => {$(
        pub trait $known<L: ?Sized, R: ?Sized> {
            fn $method<const OP: usize>(&self) -> Witness
            where
                L: Overload<OP, R>,
            {
                L::SOURCE.map_or(Witness::Std, Witness::Callee)
            }
        }

        impl<L: $bound, R: ?Sized> $known<L, R> for Slot<Operands<L, R>> {}

        pub trait $other {
            fn $method<const OP: usize>(&self) -> Witness {
                Witness::Std
            }
        }

        impl<T: ?Sized> $other for &Slot<T> {}
    )*};
}

lookups! {
    operator: KnownOperator if Concrete else OtherOperator;
    comparison: KnownComparison if UserType else OtherComparison;
}

pub trait KnownIndex<L: Indexed, R> {
    fn indexing<const OP: usize>(&self) -> Witness
    where
        L::Base: Overload<OP, R>,
    {
        L::Base::SOURCE.map_or(Witness::Std, Witness::Callee)
    }
}

impl<L: Indexed, R> KnownIndex<L, R> for Slot<Operands<L, R>> {}

pub trait OtherIndex {
    fn indexing<const OP: usize>(&self) -> Witness {
        Witness::Std
    }
}

impl<T: ?Sized> OtherIndex for &Slot<T> {}

pub trait KnownIndexMut {
    fn indexing_mutably(&self) -> Witness;
}

impl<const OP: usize, L: Indexed<Base: Overload<OP, R>>, R> KnownIndexMut for Trying<OP, L, R> {
    fn indexing_mutably(&self) -> Witness {
        L::Base::SOURCE.map_or(Witness::Std, Witness::Callee)
    }
}

pub trait OtherIndexMut {
    fn indexing_mutably(&self) -> Witness {
        Witness::Std
    }
}

impl<const OP: usize, L: ?Sized, R: ?Sized> OtherIndexMut for &Trying<OP, L, R> {}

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

pub trait IsNoReference: Sized {
    fn __emu_peel(self) -> Self {
        self
    }
}

impl<T: ?Sized> IsNoReference for Referent<'_, T> {}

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

//! Finds the unmarked methods that Rust calls in place of those that a loop would run.

use super::{Call, Referent, Slot, Source, Std, never};
use crate::{GpuSlice, GpuSliceMut, GpuType, GpuVec};
use emu_core::link::Witness;
use std::any::type_name;
use std::borrow::Cow;
use std::cell::{Ref, RefMut};
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::{Arc, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

pub use emu_macro::lookout;

// A trait's method before one of slices. The witness copy calls the method once more, with a trait of
// Emu's in scope that comes after any other but before slices. The result's type tells which it got.

/// What a call leads to if it is std's.
pub type OfStd = Call<(), Std>;

/// A type that has the methods of slices only by coercion.
pub trait Coerces {
    /// The last type on the way there.
    type Last;
}

macro_rules! coerce {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        impl<$($generics)*> Coerces for $ty {
            type Last = Self;
        }
    )*};
}

macro_rules! pointers {
    ($($pointer:ident $(<$lifetime:lifetime>)? $(: $bound:ident)?),*) => {$(
        coerce!([T: $($bound)?] $pointer<$($lifetime,)? [T]>;);

        impl<C: Coerces $(+ $bound)?> Coerces for $pointer<$($lifetime,)? C> {
            type Last = C::Last;
        }
    )*};
}

coerce! {
    [T] Vec<T>;
    [T, const N: usize] [T; N];
    [T: GpuType] GpuVec<T>;
    [T: GpuType] GpuSlice<'_, T>;
    [T: GpuType] GpuSliceMut<'_, T>;
}

pointers! {
    Box, Rc, Arc, Cow<'_>: Clone,
    Ref<'_>, RefMut<'_>, MutexGuard<'_>, RwLockReadGuard<'_>, RwLockWriteGuard<'_>
}

/// What a call leads to as far as is known, and its receiver.
pub struct Suspect<'a, A, R: ?Sized>(pub A, pub Referent<'a, R>);

/// A receiver whose every method gives `A`, for a call that cannot be of a slice's.
pub struct Decoy<A>(PhantomData<A>);

/// Gives the receiver to try. Lookup tries this before [`Cleared`].
pub trait Suspected<R: Coerces> {
    fn __emu_lent(&self) -> &mut R::Last {
        never()
    }

    fn __emu_whole(&self) -> R {
        never()
    }
}

impl<R: Coerces> Suspected<R> for Suspect<'_, OfStd, R> {}

/// The same for a method that all but arrays have themselves.
pub trait SuspectedArray<R> {
    fn __emu_array(&self) -> R {
        never()
    }
}

impl<R: Coerces<Last = [T; N]>, T, const N: usize> SuspectedArray<R> for Suspect<'_, OfStd, R> {}

pub trait Cleared<A> {
    fn __emu_lent(&self) -> Decoy<A> {
        never()
    }

    fn __emu_whole(&self) -> Decoy<A> {
        never()
    }

    fn __emu_array(&self) -> Decoy<A> {
        never()
    }
}

impl<A, R: ?Sized> Cleared<A> for &Suspect<'_, A, R> {}

emu_macro::slice_method_decoys!();

impl<S: Source> Slot<S> {
    /// The callee, unless the second call gave something that Emu's trait does not.
    pub fn callee_unless_hidden<A>(self, _: Slot<A>) -> Witness {
        match S::witness() {
            Witness::Std if type_name::<A>() != type_name::<OfStd>() => Witness::Callee(|| None),
            witness => witness,
        }
    }
}

// An inherent method before a marked trait's. See `syntax/helper/inherent.rs` in `emu-core`.

/// Implemented by `#[derive(GpuType)]` and `#[derive(GpuData)]`.
pub trait Derived {}

/// Gives the type of an `impl` for its generic arguments `G`.
pub trait Names<G> {
    type Own: ?Sized;
}

/// Asks about the type that `K` names. Lookup tries its own constant before that of [`Unnamed`].
pub struct Named<K, G>(K, G);

impl<K: Names<G, Own: Derived>, G> Named<K, G> {
    pub const IS_DERIVED: bool = true;
}

pub trait Unnamed {
    const IS_DERIVED: bool = false;
}

impl<K, G> Unnamed for Named<K, G> {}

/// The type that `K` names if `HOLDS`, and otherwise one that has no methods.
pub type NamedIf<K, G, const HOLDS: bool> = <Named<K, G> as Choose<HOLDS>>::Chosen;

pub trait Choose<const HOLDS: bool> {
    type Chosen: ?Sized;
}

impl<K: Names<G>, G> Choose<true> for Named<K, G> {
    type Chosen = K::Own;
}

impl<K, G> Choose<false> for Named<K, G> {
    type Chosen = Lacking;
}

/// What a path leads to if the type has no such item. Unlike a function, it has a size.
pub struct Lacking(pub u8);

pub const fn is_lacking<F>(_: &F) -> bool {
    size_of::<F>() != 0
}

/// Whether `F` is a function of the crate that has `module`.
pub fn is_local<F>(module: &str, _: &F) -> bool {
    module.split("::").next() == type_name::<F>().split("::").next()
}

#[diagnostic::on_unimplemented(
    message = "the type has an unmarked method of this name too, which Rust would call where a `#[gpu]` loop calls the trait's\nhelp: put `#[gpu_fn]` on the `impl` block that has that method, or give it another name",
    label = "the type's own method hides this one"
)]
pub trait HidesNothing {}

#[diagnostic::do_not_recommend]
impl HidesNothing for Lacking {}

pub fn hides_nothing(_: impl HidesNothing) {}

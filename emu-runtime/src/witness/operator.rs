//! How an operator leads to the source of its `impl`.

use super::{Held, Slot, SumsExactly, held};
use emu_core::link::{Describe, Witness};
use half::f16;
use std::any::type_name;
use std::cell::{Ref, RefMut};
use std::marker::PhantomData;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::{Arc, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

/// The operands of an operator.
pub struct Operands<L: ?Sized, R: ?Sized>(PhantomData<L>, PhantomData<R>);

impl<L: ?Sized, R: ?Sized> Slot<Operands<L, R>> {
    pub fn left(self, operand: &L) -> &mut Held<L> {
        held(operand)
    }

    /// Asks for trait number `OP`, which the operands need not have.
    pub fn trying<const OP: usize>(self) -> Trying<OP, L, R> {
        Trying(self)
    }

    /// Whether indexing an `L` by an `R` calls `Index`, or is built into the language. A slice or
    /// an array does the latter, whatever its elements are.
    pub fn calls_index(&self) -> Witness {
        let outside_brackets = type_name::<L>().split('[').next().unwrap_or_default();
        Witness::Holds(type_name::<R>() != "usize" || outside_brackets.contains("alloc::vec::Vec<"))
    }

    pub fn right(self, operand: &R) -> &mut Held<R> {
        held(operand)
    }
}

impl<L: ?Sized> Slot<Operands<L, L>> {
    pub fn only(self, operand: &L) -> &mut Held<L> {
        held(operand)
    }
}

/// Where a loop finds the source of operator number `OP` on `Self` and `R`.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` loop cannot see this operator of `{Self}`\nhelp: put `#[gpu_fn]` on the operator's `impl`, or derive it in the same list as `GpuType`",
    label = "its `impl` is not marked"
)]
pub trait Overload<const OP: usize, R: ?Sized> {
    /// `None` for a primitive's operator or a derived one.
    const SOURCE: Option<Describe> = None;
}

/// Whether Rust itself has operator number `OP` for `Self` and `R`.
pub trait Has<const OP: usize, R: ?Sized> {}

pub struct Trying<const OP: usize, L: ?Sized, R: ?Sized>(Slot<Operands<L, R>>);

/// A type that may have an `Index` with `#[gpu_fn]`, behind any number of pointers.
pub trait Indexed {
    type Base: ?Sized;
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<T: Indexed + ?Sized> Indexed for $pointer {
            type Base = T::Base;
        }
    )*};
}

pointers!(&T, &mut T, Box<T>, Rc<T>, Arc<T>, Ref<'_, T>, RefMut<'_, T>);
pointers!(MutexGuard<'_, T>, RwLockReadGuard<'_, T>, RwLockWriteGuard<'_, T>);

/// A type that derives `GpuType`.
pub trait UserType {}

/// A type whose operators rustc can look up here. A type parameter is not one: its operators are
/// found through its description, when the loop is linked.
pub trait Concrete {}

impl<T: Concrete> Concrete for &T {}
impl<T: Concrete> Concrete for &mut T {}
// A user's `From` may give these.
impl<T: Concrete, const N: usize> Concrete for [T; N] {}
impl<A: Concrete, B: Concrete> Concrete for (A, B) {}
impl<A: Concrete, B: Concrete, C: Concrete> Concrete for (A, B, C) {}

pub trait Primitive {}

impl<T: Primitive> Primitive for &T {}
#[diagnostic::do_not_recommend]
impl<const OP: usize, L: Primitive, R: Primitive> Overload<OP, R> for L {}

macro_rules! primitives {
    ($($ty:ty),* ; $($float:ty),*) => {
        $(#[diagnostic::do_not_recommend] impl SumsExactly for $ty {})*
        $(impl Concrete for $ty {} impl Primitive for $ty {})*
        $(impl Concrete for $float {} impl Primitive for $float {})*
    };
}

primitives!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize; f16, f32, f64);

// A container's own element. Its launch finds any float sums among its parts.
#[diagnostic::do_not_recommend]
impl SumsExactly for () {}
#[diagnostic::do_not_recommend]
impl<T: UserType> SumsExactly for T {}
#[diagnostic::do_not_recommend]
impl<T: SumsExactly, const N: usize> SumsExactly for [T; N] {}

/// Asks whether `T` has operator number `OP` with itself.
pub struct Own<const OP: usize, T>(PhantomData<T>);

impl<const OP: usize, T> Own<OP, T> {
    pub fn new() -> Self {
        Own(PhantomData)
    }
}

/// Gives a [`Shape::with_deref`](emu_core::ir::Shape::with_deref). Lookup tries it before [`LacksDeref`].
pub trait HasDeref {
    fn name_if_deref(&self, is_container: bool) -> Option<&'static str>;
}

impl<T: Deref> HasDeref for Slot<T> {
    fn name_if_deref(&self, is_container: bool) -> Option<&'static str> {
        // A container cannot pass for a sequence: the linker refuses to index or compare it.
        let is_sequence =
            ["[", "alloc::vec::Vec<"].map(|own| type_name::<T::Target>().starts_with(own));
        (!is_container || !is_sequence.contains(&true)).then(type_name::<T>)
    }
}

pub trait LacksDeref {
    fn name_if_deref(&self, _: bool) -> Option<&'static str> {
        None
    }
}

impl<T> LacksDeref for &Slot<T> {}

//! The variables that a loop can use from outside.
//!
//! Only std's own containers and pointers are listed. One of the user's might index differently
//! from the slice that it dereferences to.

use crate::atomic::refuse_atomics;
use crate::parts::Parts;
use crate::{GpuType, GpuVec};
use emu_core::link::DataType;
use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

/// A value, a sequence or a container of those, or a pointer to one.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` loop cannot use a `{Self}` from outside\nhelp: put `#[derive(Clone, Copy, GpuType)]` on your own type, or `#[derive(GpuData)]` if it holds vectors; or take a slice out of it before the loop",
    label = "this cannot go to the device",
    note = "loops use `GpuType` values, and slices, `Vec`s and `GpuVec`s of them",
    note = "a closure must be written in this function; a type parameter needs the bound `GpuType`"
)]
pub trait Capture {
    /// The value's own type, or that of the elements.
    type Element: GpuType;

    /// Whether dropping the variable drops the elements.
    const OWNS: bool = true;

    /// Whether the elements are atomics, which may be read only under an exclusive borrow.
    const IS_ATOMIC: bool = false;

    /// Whether it is a container, whose data is in its [`Capture::parts`] and not its contents.
    const HAS_PARTS: bool = false;

    /// Whether a `len()` of it is the user's, and so may read the elements.
    const HAS_OWN_LEN: bool = false;

    /// What the linker is told.
    fn data_type() -> DataType;

    /// Where the elements are.
    fn contents(&self) -> Contents<'_, Self::Element>;

    /// The same, unless they are behind a shared pointer.
    fn contents_mut(&mut self) -> Option<ContentsMut<'_, Self::Element>> {
        None
    }

    /// Lists what a container holds.
    fn parts<'a>(&'a self, _parts: &mut Parts<'a>) {}

    /// The same, for loops that may write it.
    fn parts_mut<'a>(&'a mut self, parts: &mut Parts<'a>) {
        Self::parts(self, parts);
    }

    /// The part of a [`GpuVec`] that this is, unless it is the whole.
    fn view(&self) -> Option<Range<usize>> {
        None
    }

    /// Gives a vector of one element `len` of it.
    fn repeat(&mut self, _len: usize) {}

    /// Extends a vector, which is all that has a `push`.
    fn append(&mut self, _tail: GpuVec<Self::Element>) {}
}

/// The elements of a [`Capture`].
pub enum Contents<'a, T: GpuType> {
    /// In ordinary memory.
    Host(&'a [T]),
    /// Wherever the vector keeps them.
    Resident(&'a GpuVec<T>),
    /// In this many atomics, which may change behind a shared borrow. The function loads some.
    Atomic(usize, Box<dyn Fn(Range<usize>) -> Vec<T> + 'a>),
}

impl<'a, T: GpuType> Contents<'a, T> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Contents::Host(all) => all.len(),
            Contents::Resident(vector) => vector.len(),
            Contents::Atomic(len, _) => *len,
        }
    }

    /// Some of the elements, on the host.
    pub(crate) fn part(self, elements: Range<usize>) -> Cow<'a, [T]> {
        match self {
            Contents::Host(all) => Cow::Borrowed(&all[elements]),
            Contents::Resident(vector) => Cow::Borrowed(&vector[elements]),
            Contents::Atomic(_, load) => Cow::Owned(load(elements)),
        }
    }

    pub(crate) fn all(self) -> Cow<'a, [T]> {
        let len = self.len();
        self.part(0..len)
    }
}

/// [`Contents`] that can change.
pub enum ContentsMut<'a, T: GpuType> {
    /// In ordinary memory.
    Host(&'a mut [T]),
    /// Wherever the vector keeps them.
    Resident(&'a mut GpuVec<T>),
}

/// Borrows a field mutably, through it if it is a reference: the struct may not be `mut` then.
pub trait Lend {
    /// Method lookup does the work.
    fn __emu_lend(&mut self) -> &mut Self {
        self
    }
}

impl<C: Capture + ?Sized> Lend for C {}

/// Makes a [`GpuType`] a [`Capture`] of one element.
#[doc(hidden)]
#[macro_export]
macro_rules! capture_by_value {
    ([$($generics:tt)*] $ty:ty [$($bounds:tt)*] $($item:item)?) => {
        #[diagnostic::do_not_recommend]
        impl $($generics)* $crate::private::Capture for $ty $($bounds)* {
            type Element = Self;

            $($item)?

            fn data_type() -> $crate::private::DataType {
                $crate::private::DataType::owned(<Self as $crate::GpuType>::describe(), false)
            }

            fn contents(&self) -> $crate::private::Contents<'_, Self> {
                $crate::private::Contents::Host(::core::slice::from_ref(self))
            }

            fn contents_mut(&mut self) -> ::core::option::Option<$crate::private::ContentsMut<'_, Self>> {
                ::core::option::Option::Some($crate::private::ContentsMut::Host(::core::slice::from_mut(self)))
            }
        }
    };
}

macro_rules! sequences {
    ($([$($generics:tt)*] $ty:ty => $home:ident, $data_type:expr $(, $method:item)*;)*) => {$(
        impl<T: GpuType, $($generics)*> Capture for $ty {
            type Element = T;

            fn data_type() -> DataType {
                $data_type
            }

            fn contents(&self) -> Contents<'_, T> {
                Contents::$home(self)
            }

            fn contents_mut(&mut self) -> Option<ContentsMut<'_, T>> {
                Some(ContentsMut::$home(self))
            }

            $($method)*
        }
    )*};
}

sequences! {
    [const N: usize] [T; N] => Host, DataType::owned(<Self as GpuType>::describe(), false);
    [] [T] => Host, DataType::owned(T::describe(), true);
    [] GpuVec<T> => Resident, <[T]>::data_type(), fn append(&mut self, tail: GpuVec<T>) {
        if self.is_empty() { *self = tail } else { self.grow(|host| host.extend(tail.iter())) }
    };
    [] Vec<T> => Host, <[T]>::data_type(), fn repeat(&mut self, len: usize) {
        *self = vec![self[0]; len];
    }, fn append(&mut self, tail: GpuVec<T>) {
        if self.capacity() == 0 { *self = tail.into_vec() } else { self.extend(tail.iter()) }
    };
}

macro_rules! pointers {
    ($([$($bounds:tt)*] $ty:ty => $reference:literal $(, $writable:ident)?;)*) => {$(
        impl<C: Capture + ?Sized $($bounds)*> Capture for $ty {
            type Element = C::Element;

            const OWNS: bool = !$reference && C::OWNS;

            const IS_ATOMIC: bool = C::IS_ATOMIC;

            const HAS_PARTS: bool = C::HAS_PARTS;

            const HAS_OWN_LEN: bool = C::HAS_OWN_LEN;

            fn data_type() -> DataType {
                let inner = C::data_type();
                let writable = inner.writable && stringify!($($writable)?) == "contents_mut";
                DataType { reference: $reference || inner.reference, writable, ..inner }
            }

            fn contents(&self) -> Contents<'_, C::Element> {
                const { if stringify!($($writable)?).is_empty() { refuse_atomics::<C>() } };
                C::contents(self)
            }

            fn view(&self) -> Option<Range<usize>> {
                C::view(self)
            }

            fn parts<'a>(&'a self, parts: &mut Parts<'a>) {
                C::parts(self, parts);
            }

            $(fn $writable(&mut self) -> Option<ContentsMut<'_, C::Element>> {
                C::contents_mut(self)
            }

            fn parts_mut<'a>(&'a mut self, parts: &mut Parts<'a>) {
                C::parts_mut(self, parts);
            }

            fn append(&mut self, tail: GpuVec<C::Element>) {
                C::append(self, tail);
            })?
        }
    )*};
}

pointers! {
    [] &C => true;
    [] &mut C => true, contents_mut;
    [] Box<C> => false, contents_mut;
    [] Rc<C> => true;
    [] Arc<C> => true;
    [+ ToOwned] Cow<'_, C> => true;
    [] std::cell::Ref<'_, C> => true;
    [] std::cell::RefMut<'_, C> => true, contents_mut;
    [] std::sync::MutexGuard<'_, C> => true, contents_mut;
    [] std::sync::RwLockReadGuard<'_, C> => true;
    [] std::sync::RwLockWriteGuard<'_, C> => true, contents_mut;
}

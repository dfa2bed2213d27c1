//! How a literal without a suffix gets its type.
//!
//! In the witness copy, `0` becomes `__emu_expected(slot, slot.integer(0))`. rustc gives the first
//! argument the type that it expects of the call. If that is no integer, the second finds the
//! method of [`Mismatch`], so only the loop as written has an error.

use super::{Slot, never};
use crate::gpu_type::GpuType;
use emu_core::ir::{Scalar, Type};
use emu_core::link::Witness;
use std::any::type_name;
use std::ops::Deref;

pub fn __emu_expected<T>(_: Slot<T>, _: ()) -> T {
    never()
}

pub struct Mismatch;

impl<T: ?Sized> Deref for Slot<T> {
    type Target = Mismatch;

    fn deref(&self) -> &Mismatch {
        &Mismatch
    }
}

macro_rules! literals {
    ($($method:ident: $kind:ident for $($ty:ty)*;)*) => {$(
        pub trait $kind {}

        $(impl $kind for $ty {})*

        impl<T: $kind> Slot<T> {
            pub fn $method(self, _: T)
            where
                T: GpuType,
            {
            }
        }

        impl Mismatch {
            pub fn $method<T>(&self, _: T) {}
        }
    )*};
}

literals! {
    integer: Integer for u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize;
    float: Float for f32 f64;
}

impl<T> Slot<T> {
    /// The literal's type. A bound on `T` would give a second error after a mismatch.
    pub fn number(self) -> Witness {
        Witness::Type(Type::Scalar(Scalar::named(type_name::<T>()).expect("rustc has checked it")))
    }
}

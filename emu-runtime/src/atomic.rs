//! Atomics as loops capture them, and the one that std lacks.
//!
//! A loop has the only reference to the atomics that it uses, so on the host they are plain data.

use crate::GpuType;
use crate::capture::{Capture, Contents, ContentsMut};
use emu_core::ir::{Shape, Type};
use emu_core::link::DataType;
use std::sync::atomic::*;
use std::{fmt, slice};

/// An `f32` that a loop's iterations, or threads, can share.
///
/// It has the methods of std's atomics that make sense for a float. Values are compared by their bits.
///
/// ```
/// # use emu_runtime::AtomicF32;
/// use std::sync::atomic::Ordering::Relaxed;
///
/// let total = AtomicF32::new(1.5);
/// assert_eq!(total.fetch_add(2.0, Relaxed), 1.5);
/// assert_eq!(total.into_inner(), 3.5);
/// ```
#[derive(Default)]
#[repr(transparent)]
pub struct AtomicF32(AtomicU32);

macro_rules! combining {
    ($($(#[$doc:meta])* $name:ident => $combine:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, value: f32, order: Ordering) -> f32 {
            let loading = match order {
                Ordering::Release => Ordering::Relaxed,
                Ordering::AcqRel => Ordering::Acquire,
                other => other,
            };
            self.update(order, loading, |old| $combine(old, value))
        }
    )*};
}

impl AtomicF32 {
    /// One that holds `value`.
    pub const fn new(value: f32) -> AtomicF32 {
        AtomicF32(AtomicU32::new(value.to_bits()))
    }

    /// Its value.
    pub const fn into_inner(self) -> f32 {
        f32::from_bits(self.0.into_inner())
    }

    /// Its value, which nothing else can be using.
    pub fn get_mut(&mut self) -> &mut f32 {
        bytemuck::cast_mut(self.0.get_mut())
    }

    /// See [`AtomicU32::load`].
    pub fn load(&self, order: Ordering) -> f32 {
        f32::from_bits(self.0.load(order))
    }

    /// See [`AtomicU32::store`].
    pub fn store(&self, value: f32, order: Ordering) {
        self.0.store(value.to_bits(), order);
    }

    /// See [`AtomicU32::swap`].
    pub fn swap(&self, value: f32, order: Ordering) -> f32 {
        f32::from_bits(self.0.swap(value.to_bits(), order))
    }

    /// See [`AtomicU32::compare_exchange`].
    pub fn compare_exchange(
        &self,
        current: f32,
        new: f32,
        success: Ordering,
        failure: Ordering,
    ) -> Result<f32, f32> {
        floats(self.0.compare_exchange(current.to_bits(), new.to_bits(), success, failure))
    }

    /// See [`AtomicU32::compare_exchange_weak`].
    pub fn compare_exchange_weak(
        &self,
        current: f32,
        new: f32,
        success: Ordering,
        failure: Ordering,
    ) -> Result<f32, f32> {
        floats(self.0.compare_exchange_weak(current.to_bits(), new.to_bits(), success, failure))
    }

    /// See [`AtomicU32::try_update`].
    pub fn try_update(
        &self,
        set_order: Ordering,
        fetch_order: Ordering,
        mut f: impl FnMut(f32) -> Option<f32>,
    ) -> Result<f32, f32> {
        floats(
            self.0
                .try_update(set_order, fetch_order, |old| f(f32::from_bits(old)).map(f32::to_bits)),
        )
    }

    /// See [`AtomicU32::update`].
    pub fn update(
        &self,
        set_order: Ordering,
        fetch_order: Ordering,
        mut f: impl FnMut(f32) -> f32,
    ) -> f32 {
        f32::from_bits(
            self.0.update(set_order, fetch_order, |old| f(f32::from_bits(old)).to_bits()),
        )
    }

    combining! {
        /// Adds `value`, and gives what was there.
        fetch_add => std::ops::Add::add;
        /// Subtracts `value`, and gives what was there.
        fetch_sub => std::ops::Sub::sub;
        /// Keeps the lesser as [`f32::min`] does, and gives what was there.
        fetch_min => f32::min;
        /// Keeps the greater as [`f32::max`] does, and gives what was there.
        fetch_max => f32::max;
    }
}

fn floats(bits: Result<u32, u32>) -> Result<f32, f32> {
    bits.map(f32::from_bits).map_err(f32::from_bits)
}

impl From<f32> for AtomicF32 {
    fn from(value: f32) -> AtomicF32 {
        AtomicF32::new(value)
    }
}

impl fmt::Debug for AtomicF32 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.load(Ordering::Relaxed).fmt(f)
    }
}

/// Fails to compile for atomics. Whatever reads a [`Capture`] through a shared borrow must call this.
pub(crate) const fn refuse_atomics<C: Capture + ?Sized>() {
    assert!(
        !C::IS_ATOMIC,
        "a `#[gpu]` loop needs its atomics to itself\nhelp: own them or take them as a `&mut`, and write their type out where the variable is declared"
    );
}

macro_rules! captures {
    ($($atomic:ident => $plain:ty),*) => {$(
        captures!(@one $plain, [] $atomic, slice::from_ref, slice::from_mut, |ty| DataType::owned(ty, false));
        captures!(@one $plain, [] [$atomic], AsRef::as_ref, AsMut::as_mut, |ty| DataType::owned(ty, true));
        captures!(@one $plain, [] Vec<$atomic>, Vec::as_slice, Vec::as_mut_slice, |ty| DataType::owned(ty, true));
        captures!(@one $plain, [const N: usize] [$atomic; N], AsRef::as_ref, AsMut::as_mut, |ty: Type| {
            DataType::owned(Type::Array(ty.into(), N), false)
        });
    )*};
    (@one $plain:ty, [$($generics:tt)*] $ty:ty, $all:expr, $all_mut:expr, $data_type:expr) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Capture for $ty {
            type Element = $plain;

            const IS_ATOMIC: bool = true;

            fn data_type() -> DataType {
                $data_type(Type::Record(Shape::atomic(), [<$plain>::describe()].into()))
            }

            fn contents(&self) -> Contents<'_, $plain> {
                let all: &[_] = $all(self);
                // SAFETY: an atomic has the size and bit patterns of its value, and no less alignment.
                // By `refuse_atomics`, this borrow comes from an exclusive one, so nothing changes them.
                Contents::Host(unsafe { slice::from_raw_parts(all.as_ptr().cast(), all.len()) })
            }

            fn contents_mut(&mut self) -> Option<ContentsMut<'_, $plain>> {
                let all: &mut [_] = $all_mut(self);
                // SAFETY: as above.
                Some(ContentsMut::Host(unsafe { slice::from_raw_parts_mut(all.as_mut_ptr().cast(), all.len()) }))
            }
        }
    };
}

captures! {
    AtomicBool => bool, AtomicF32 => f32,
    AtomicU8 => u8, AtomicU16 => u16, AtomicU32 => u32, AtomicU64 => u64, AtomicUsize => usize,
    AtomicI8 => i8, AtomicI16 => i16, AtomicI32 => i32, AtomicI64 => i64, AtomicIsize => isize
}

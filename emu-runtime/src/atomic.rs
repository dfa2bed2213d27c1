//! Atomics as loops capture them, and the one that std lacks.
//!
//! A loop has the only reference to the atomics that it uses, so on the host they are plain data.

use crate::GpuType;
use crate::capture::{Capture, Contents, ContentsMut};
use emu_core::ir::{Shape, Type};
use emu_core::link::DataType;
use std::ops::Range;
use std::sync::atomic::*;
use std::{fmt, slice};

/// An `f32` that a loop's iterations, or threads, can share.
///
/// It has the methods of std's atomics that make sense for a float. Values are compared by their bits.
///
/// ```
/// use emu::AtomicF32;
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
    ///
    /// ```
    /// # use {emu::AtomicF32, std::sync::atomic::Ordering::Relaxed};
    /// assert_eq!(AtomicF32::new(1.5).load(Relaxed), 1.5);
    /// ```
    pub const fn new(value: f32) -> AtomicF32 {
        AtomicF32(AtomicU32::new(value.to_bits()))
    }

    /// Its value.
    ///
    /// ```
    /// assert_eq!(emu::AtomicF32::new(1.5).into_inner(), 1.5);
    /// ```
    pub const fn into_inner(self) -> f32 {
        f32::from_bits(self.0.into_inner())
    }

    /// Its value, which nothing else can be using.
    ///
    /// ```
    /// # use {emu::AtomicF32, std::sync::atomic::Ordering::Relaxed};
    /// let mut x = AtomicF32::new(1.5);
    /// *x.get_mut() += 1.0;
    /// assert_eq!(x.load(Relaxed), 2.5);
    /// ```
    pub fn get_mut(&mut self) -> &mut f32 {
        bytemuck::cast_mut(self.0.get_mut())
    }

    /// See [`AtomicU32::load`].
    ///
    /// ```
    /// # use {emu::AtomicF32, std::sync::atomic::Ordering::Relaxed};
    /// assert_eq!(AtomicF32::default().load(Relaxed), 0.0);
    /// ```
    pub fn load(&self, order: Ordering) -> f32 {
        f32::from_bits(self.0.load(order))
    }

    /// See [`AtomicU32::store`].
    ///
    /// ```
    /// # use {emu::AtomicF32, std::sync::atomic::Ordering::Relaxed};
    /// let x = AtomicF32::new(1.5);
    /// x.store(2.0, Relaxed);
    /// assert_eq!(x.into_inner(), 2.0);
    /// ```
    pub fn store(&self, value: f32, order: Ordering) {
        self.0.store(value.to_bits(), order);
    }

    /// See [`AtomicU32::swap`].
    ///
    /// ```
    /// # use {emu::AtomicF32, std::sync::atomic::Ordering::Relaxed};
    /// let x = AtomicF32::new(1.5);
    /// assert_eq!((x.swap(2.0, Relaxed), x.into_inner()), (1.5, 2.0));
    /// ```
    pub fn swap(&self, value: f32, order: Ordering) -> f32 {
        f32::from_bits(self.0.swap(value.to_bits(), order))
    }

    /// See [`AtomicU32::compare_exchange`].
    ///
    /// ```
    /// # use {emu::AtomicF32, std::sync::atomic::Ordering::Relaxed};
    /// let x = AtomicF32::new(0.0);
    /// assert!(x.compare_exchange(-0.0, 2.0, Relaxed, Relaxed).is_err()); // The bits differ.
    /// assert_eq!(x.compare_exchange(0.0, 2.0, Relaxed, Relaxed), Ok(0.0));
    /// ```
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
    ///
    /// ```
    /// # use {emu::AtomicF32, std::sync::atomic::Ordering::Relaxed};
    /// let x = AtomicF32::new(1.5);
    /// while x.compare_exchange_weak(1.5, 2.0, Relaxed, Relaxed).is_err() {}
    /// assert_eq!(x.into_inner(), 2.0);
    /// ```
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
    ///
    /// ```
    /// # use {emu::AtomicF32, std::sync::atomic::Ordering::Relaxed};
    /// let x = AtomicF32::new(1.5);
    /// let take_one = || x.try_update(Relaxed, Relaxed, |old| (old >= 1.0).then_some(old - 1.0));
    /// assert_eq!([take_one(), take_one()], [Ok(1.5), Err(0.5)]);
    /// ```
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
    ///
    /// ```
    /// # use {emu::AtomicF32, std::sync::atomic::Ordering::Relaxed};
    /// let x = AtomicF32::new(1.5);
    /// x.update(Relaxed, Relaxed, |old| old * old);
    /// assert_eq!(x.into_inner(), 2.25);
    /// ```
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
        ///
        /// ```
        /// # use {emu::AtomicF32, std::sync::atomic::Ordering::Relaxed};
        /// let x = AtomicF32::new(1.5);
        /// assert_eq!((x.fetch_add(2.0, Relaxed), x.into_inner()), (1.5, 3.5));
        /// ```
        fetch_add => std::ops::Add::add;
        /// Subtracts `value`, and gives what was there.
        ///
        /// ```
        /// # use {emu::AtomicF32, std::sync::atomic::Ordering::Relaxed};
        /// let x = AtomicF32::new(1.5);
        /// assert_eq!((x.fetch_sub(2.0, Relaxed), x.into_inner()), (1.5, -0.5));
        /// ```
        fetch_sub => std::ops::Sub::sub;
        /// Keeps the lesser as [`f32::min`] does, and gives what was there.
        ///
        /// ```
        /// # use {emu::AtomicF32, std::sync::atomic::Ordering::Relaxed};
        /// let x = AtomicF32::new(1.5);
        /// assert_eq!((x.fetch_min(2.0, Relaxed), x.into_inner()), (1.5, 1.5));
        /// ```
        fetch_min => f32::min;
        /// Keeps the greater as [`f32::max`] does, and gives what was there.
        ///
        /// ```
        /// # use {emu::AtomicF32, std::sync::atomic::Ordering::Relaxed};
        /// let x = AtomicF32::new(1.5);
        /// assert_eq!((x.fetch_max(2.0, Relaxed), x.into_inner()), (1.5, 2.0));
        /// ```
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
                let load = |some: Range<usize>| all[some].iter().map(|own| own.load(Ordering::Relaxed)).collect();
                Contents::Atomic(all.len(), Box::new(load))
            }

            fn contents_mut(&mut self) -> Option<ContentsMut<'_, $plain>> {
                let all: &mut [_] = $all_mut(self);
                // SAFETY: an atomic has the size and bit patterns of its value, and no less alignment.
                // The borrow is exclusive.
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

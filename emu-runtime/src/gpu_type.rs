//! The types that live on a device, and their bytes there.

use crate::capture::Capture;
use emu_core::ir::{Layout, Scalar, Shape, Type};
use half::f16;
use std::cmp::Ordering;
use std::num::FpCategory;

/// A type that `#[gpu]` loops can hold in locals and in slices.
///
/// Primitives, arrays, tuples and `Option`s are `GpuType`s. For a struct or an enum, derive it. A
/// generic function needs this bound on the types that its loops use.
///
/// ```
/// use emu::prelude::*;
///
/// #[gpu_use]
/// fn backwards<T: GpuType>(x: &[T]) -> Vec<T> {
///     gpu!(x.iter().rev().copied().collect())
/// }
///
/// assert_eq!(backwards(&[Some(1.5), None]), [None, Some(1.5)]);
/// ```
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` loop cannot hold a `{Self}`\nhelp: put `#[derive(Clone, Copy, GpuType)]` on your own type, or the bound `GpuType` on a type parameter",
    label = "not a `GpuType`"
)]
pub trait GpuType: Capture + Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const LAYOUT: Layout;

    #[doc(hidden)]
    fn describe() -> Type;

    /// Writes the value into its `LAYOUT.size` bytes.
    #[doc(hidden)]
    fn encode(&self, bytes: &mut [u8]);

    /// Any bytes give a valid value, even those that a failed loop left.
    #[doc(hidden)]
    fn decode(bytes: &[u8]) -> Self;

    /// What `encode_all` would write, if the items are that already.
    #[doc(hidden)]
    fn as_bytes(_items: &[Self]) -> Option<&[u8]> {
        None
    }

    #[doc(hidden)]
    fn encode_all(items: &[Self], bytes: &mut [u8]) {
        let pieces = bytes.chunks_exact_mut(Self::LAYOUT.size.max(1));
        items.iter().zip(pieces).for_each(|(item, bytes)| item.encode(bytes));
    }

    #[doc(hidden)]
    fn decode_all(bytes: &[u8], items: &mut [Self]) {
        let pieces = bytes.chunks_exact(Self::LAYOUT.size.max(1));
        items.iter_mut().zip(pieces).for_each(|(item, bytes)| *item = Self::decode(bytes));
    }
}

/// The device's bytes for `items`.
pub(crate) fn encoded<T: GpuType>(items: &[T]) -> Vec<u8> {
    let mut bytes = vec![0; items.len() * T::LAYOUT.size];
    T::encode_all(items, &mut bytes);
    bytes
}

/// Writes a record's parts in order.
pub struct Writer<'a>(&'a mut [u8], usize);

impl<'a> Writer<'a> {
    /// Starts at the first of `bytes`.
    #[inline]
    pub fn new(bytes: &'a mut [u8]) -> Writer<'a> {
        Writer(bytes, 0)
    }

    /// Writes the next part.
    #[inline]
    pub fn put<T: GpuType>(&mut self, part: T) {
        part.encode(&mut self.0[T::LAYOUT.place(&mut self.1)]);
    }

    /// Passes over the next part.
    #[inline]
    pub fn skip<T: GpuType>(&mut self) {
        T::LAYOUT.place(&mut self.1);
    }
}

/// Reads a record's parts in order.
pub struct Reader<'a>(&'a [u8], usize);

impl<'a> Reader<'a> {
    /// Starts at the first of `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Reader<'a> {
        Reader(bytes, 0)
    }

    /// Reads the next part.
    #[inline]
    pub fn take<T: GpuType>(&mut self) -> T {
        T::decode(&self.0[T::LAYOUT.place(&mut self.1)])
    }

    /// Passes over the next part.
    #[inline]
    pub fn skip<T: GpuType>(&mut self) {
        T::LAYOUT.place(&mut self.1);
    }
}

// Every device that wgpu runs on has its host's byte order, and that is little-endian.
macro_rules! numbers {
    ($($ty:ty => $scalar:ident),*) => {$(
        crate::capture_by_value!([] $ty []);

        impl GpuType for $ty {
            const LAYOUT: Layout = Layout::of_scalar(Scalar::$scalar);

            fn describe() -> Type {
                Type::Scalar(Scalar::$scalar)
            }

            #[inline]
            fn encode(&self, bytes: &mut [u8]) {
                bytes.copy_from_slice(bytemuck::bytes_of(self));
            }

            #[inline]
            fn decode(bytes: &[u8]) -> $ty {
                bytemuck::pod_read_unaligned(bytes)
            }

            fn as_bytes(items: &[$ty]) -> Option<&[u8]> {
                Some(bytemuck::cast_slice(items))
            }

            fn encode_all(items: &[$ty], bytes: &mut [u8]) {
                bytes.copy_from_slice(bytemuck::cast_slice(items));
            }

            fn decode_all(bytes: &[u8], items: &mut [$ty]) {
                bytemuck::cast_slice_mut(items).copy_from_slice(bytes);
            }
        }
    )*};
}

numbers! {
    u8 => U8, u16 => U16, u32 => U32, u64 => U64, usize => Usize,
    i8 => I8, i16 => I16, i32 => I32, i64 => I64, isize => Isize,
    f16 => F16, f32 => F32, f64 => F64
}

crate::capture_by_value!([] bool []);

impl GpuType for bool {
    const LAYOUT: Layout = u8::LAYOUT;

    fn describe() -> Type {
        Type::Scalar(Scalar::Bool)
    }

    #[inline]
    fn encode(&self, bytes: &mut [u8]) {
        bytes[0] = u8::from(*self);
    }

    #[inline]
    fn decode(bytes: &[u8]) -> bool {
        bytes[0] & 1 != 0
    }
}

// Each lists its variants in the order of its shape's.
macro_rules! plain_enums {
    ($($ty:ident => $shape:ident [$($variant:ident),*];)*) => {$(
        crate::capture_by_value!([] $ty []);

        impl GpuType for $ty {
            const LAYOUT: Layout = u8::LAYOUT;

            fn describe() -> Type {
                Type::Record(Shape::$shape(), [u8::describe()].into())
            }

            fn encode(&self, bytes: &mut [u8]) {
                bytes[0] = [$($ty::$variant),*].iter().take_while(|own| *own != self).count() as u8;
            }

            fn decode(bytes: &[u8]) -> $ty {
                let all = [$($ty::$variant),*];
                all[usize::from(bytes[0]).min(all.len() - 1)]
            }
        }
    )*};
}

plain_enums! {
    Ordering => ordering [Less, Equal, Greater];
    FpCategory => category [Nan, Infinite, Zero, Subnormal, Normal];
}

impl<T: GpuType, const N: usize> GpuType for [T; N] {
    const LAYOUT: Layout = T::LAYOUT.repeat(N);

    fn describe() -> Type {
        Type::Array(T::describe().into(), N)
    }

    #[inline]
    fn encode(&self, bytes: &mut [u8]) {
        T::encode_all(self, bytes);
    }

    #[inline]
    fn decode(bytes: &[u8]) -> [T; N] {
        let mut reader = Reader::new(bytes);
        std::array::from_fn(|_| reader.take())
    }

    fn as_bytes(items: &[[T; N]]) -> Option<&[u8]> {
        T::as_bytes(items.as_flattened())
    }

    fn encode_all(items: &[[T; N]], bytes: &mut [u8]) {
        T::encode_all(items.as_flattened(), bytes);
    }

    fn decode_all(bytes: &[u8], items: &mut [[T; N]]) {
        T::decode_all(bytes, items.as_flattened_mut());
    }
}

crate::capture_by_value!([<T: GpuType>] Option<T> []);

impl<T: GpuType> GpuType for Option<T> {
    const LAYOUT: Layout = <(bool, T)>::LAYOUT;

    fn describe() -> Type {
        Type::Record(Shape::option(), [bool::describe(), T::describe()].into())
    }

    #[inline]
    fn encode(&self, bytes: &mut [u8]) {
        let mut writer = Writer::new(bytes);
        writer.put(self.is_some());
        self.inspect(|content| writer.put(*content));
    }

    #[inline]
    fn decode(bytes: &[u8]) -> Option<T> {
        let mut reader = Reader::new(bytes);
        reader.take::<bool>().then(|| reader.take())
    }
}

macro_rules! tuples {
    ($($first:ident $(, $rest:ident)*)?) => {
        tuples!(@one $($first $($rest)*)?);
        $(tuples!($($rest),*);)?
    };
    (@one $($part:ident)*) => {
        crate::capture_by_value!([<$($part: GpuType),*>] ($($part,)*) []);

        #[allow(non_snake_case, unused, clippy::unused_unit)]
        impl<$($part: GpuType),*> GpuType for ($($part,)*) {
            const LAYOUT: Layout = Layout::of_record(&[$($part::LAYOUT),*]);

            fn describe() -> Type {
                Type::Record(Shape::tuple(), [$($part::describe()),*].into())
            }

            #[inline]
            fn encode(&self, bytes: &mut [u8]) {
                let (($($part,)*), mut writer) = (*self, Writer::new(bytes));
                $(writer.put($part);)*
            }

            #[inline]
            fn decode(bytes: &[u8]) -> Self {
                let mut reader = Reader::new(bytes);
                ($(reader.take::<$part>(),)*)
            }
        }
    };
}

tuples!(A, B, C, D, E, F, G, H, I, J, K, L);

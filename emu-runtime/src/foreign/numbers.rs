//! `num-traits`: generic numbers. The methods that std has too are linked as std's.

use crate::GpuType;
use crate::witness::IsNumeric;
use emu_core::ir::Type;
use std::any::type_name;

impl<T: num_traits::Num> IsNumeric for T {}

/// The linker makes any `from` between numbers a cast, and a checked one if it gives an `Option`.
/// These let a body say so for any types.
trait Cast: Sized {
    fn from<T>(_: T) -> Self {
        unreachable!("a witness copy never runs")
    }
}

impl<T> Cast for T {}

/// Whether `T` is a primitive or a `Complex` of one, whose `is_zero` is known to be `== zero()`.
fn is_number<T: GpuType>() -> bool {
    match T::describe() {
        Type::Record(_, parts) if type_name::<T>().starts_with("num_complex::") => {
            matches!(parts[0], Type::Scalar(_))
        }
        other => matches!(other, Type::Scalar(_)),
    }
}

/// Its `impl` is not marked, so a loop that reaches it runs on the host.
#[emu_macro::gpu_fn]
trait Unseen {
    fn own_answer(&self) -> bool;
}

impl<T> Unseen for T {
    fn own_answer(&self) -> bool {
        unreachable!("a witness copy never runs")
    }
}

pub mod methods {
    use super::{Cast, Unseen, is_number};
    use crate::GpuType;
    use emu_macro::foreign;
    use num_traits::{AsPrimitive, Float, FromPrimitive, One, ToPrimitive, Zero};

    #[foreign]
    impl<T: GpuType + Zero> T {
        fn zero() -> Self {
            __emu_on_host!(T::zero())
        }
    }

    #[foreign]
    impl<T: GpuType + Zero + PartialEq> T {
        fn is_zero(&self) -> bool {
            if __emu_on_host!(is_number::<T>()) {
                *self == __emu_on_host!(T::zero())
            } else {
                self.own_answer()
            }
        }
    }

    #[foreign]
    impl<T: GpuType + One> T {
        fn one() -> Self {
            __emu_on_host!(T::one())
        }
    }

    /// Functions of no arguments, which the host evaluates.
    macro_rules! constants {
        ($($owner:ident: $($name:ident)*;)*) => {$(
            #[foreign]
            impl<T: GpuType + $owner> T {
                $(fn $name() -> Self {
                    __emu_on_host!(<T as $owner>::$name())
                })*
            }
        )*};
    }

    constants! {
        Float: nan infinity neg_infinity neg_zero epsilon min_positive_value;
    }

    macro_rules! conversions {
        ($($from:ident $($to:ident)?: $ty:ty;)*) => {
            #[foreign]
            impl<T: GpuType + FromPrimitive> T {
                $(fn $from(number: $ty) -> Option<Self> {
                    <Option<T> as Cast>::from(number)
                })*
            }

            #[foreign]
            impl<T: GpuType + ToPrimitive> T {
                $($(fn $to(&self) -> Option<$ty> {
                    <Option<$ty> as Cast>::from(*self)
                })?)*
            }
        };
    }

    // `to_f32` and `to_f64` are among the linker's own methods.
    conversions! {
        from_u8 to_u8: u8; from_u16 to_u16: u16; from_u32 to_u32: u32; from_u64 to_u64: u64;
        from_i8 to_i8: i8; from_i16 to_i16: i16; from_i32 to_i32: i32; from_i64 to_i64: i64;
        from_usize to_usize: usize; from_isize to_isize: isize;
        from_f32: f32; from_f64: f64;
    }

    #[foreign]
    impl<T: GpuType + AsPrimitive<U>, U: GpuType> T {
        fn as_(self) -> U {
            <U as Cast>::from(self)
        }
    }
}

//! The WGSL types that hold Rust's primitives, and constants of them.

use super::NativeTypes;
use crate::ir::Scalar::{self, *};

/// The type of fixed size that stands for `ty` in WGSL.
pub fn fixed(ty: Scalar) -> Scalar {
    match (ty, ty.bytes()) {
        (Usize, 4) => U32,
        (Usize, _) => U64,
        (Isize, 4) => I32,
        (Isize, _) => I64,
        _ => ty,
    }
}

/// Whether `ty` is held as a low and a high word.
pub fn is_emulated(ty: Scalar, native: NativeTypes) -> bool {
    ty.is_integer() && ty.bytes() == 8 && !native.int64
}

/// Narrow integers are held extended to 32 bits, and an `f16` as the `f32` of the same value.
pub fn type_name(ty: Scalar, native: NativeTypes) -> &'static str {
    match fixed(ty) {
        ty if is_emulated(ty, native) => "vec2<u32>",
        U8 | U16 => "u32",
        I8 | I16 => "i32",
        F16 => "f32",
        ty => ty.name(),
    }
}

/// The integer of type `ty` with these bits.
pub fn integer(ty: Scalar, bits: u64, native: NativeTypes) -> String {
    let number = ty.number(bits);
    // WGSL negates a literal after checking its range, so the least values need a detour.
    match type_name(ty, native) {
        "u32" => format!("{number}u"),
        "u64" => format!("{number}lu"),
        "i32" if number >= 0 => format!("{number}i"),
        "i64" if number >= 0 => format!("{number}li"),
        "i64" if number == ty.least() => format!("i64({} - 1)", number + 1),
        name @ ("i32" | "i64") => format!("{name}({number})"),
        pair => format!("{pair}({}u, {}u)", bits as u32, bits >> 32),
    }
}

/// The float of type `ty` with these bits, if it is normal or positive zero. WGSL cannot write
/// NaN and the infinities, and compilers lose subnormals and the sign of zero.
pub fn float(ty: Scalar, bits: u64) -> Option<String> {
    let text = match ty {
        F64 => {
            let value = f64::from_bits(bits);
            (value.is_normal() || bits == 0).then(|| format!("{value:?}lf"))
        }
        _ => {
            let value = if ty == F16 { widen(bits as u32) } else { f32::from_bits(bits as u32) };
            (value.is_normal() || bits == 0).then(|| match value.abs() {
                // Its shortest spelling is a little larger, which browsers take for an overflow.
                f32::MAX => format!("{:?}f", f64::from(value)),
                _ => format!("{value:?}f"),
            })
        }
    }?;
    Some(if text.starts_with('-') { format!("({text})") } else { text })
}

/// The value of the `f16` with these bits if it is finite, and otherwise NaN.
fn widen(bits: u32) -> f32 {
    let magnitude = f32::from_bits((bits & 0x7fff) << 13) * f32::from_bits((127 + 112) << 23);
    match (bits & 0x7c00, bits & 0x8000) {
        (0x7c00, _) => f32::NAN,
        (_, 0) => magnitude,
        _ => -magnitude,
    }
}

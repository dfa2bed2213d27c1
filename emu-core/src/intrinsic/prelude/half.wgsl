// An `f16` is held as the `f32` of the same value, so it needs no feature of the device. What is
// not defined for `f16` is computed in `f32` and rounded. WGSL's own conversions may round either
// way, flush subnormals, and are undefined on overflow.

// NVIDIA's have none of those faults, but keep no NaN's sign or payload.
#for any sound
fn cast_f32_f16(a: f32) -> f32 { return unpack2x16float(pack2x16float(vec2(a)) | opaque_zero()).x; }
fn fast_from_words_f16(word: u32) -> f32 { return unpack2x16float(word).x; }
fn fast_word0_f16(a: f32) -> u32 { return pack2x16float(vec2(a, 0.0)); }

#for any
fn fast_from_words_f16(word: u32) -> f32 { return from_words_f16(word); }
fn fast_word0_f16(a: f32) -> u32 { return word0_f16(a); }

fn cast_f32_f16(a: f32) -> f32 {
    let magnitude = min(magnitude_f32(a), 0x47800000u);
    // The last place of this number is that of an `f16` near `a`, so the sum rounds as one would.
    let shifter = from_bits_f32(max(magnitude & EXPONENT, 0x38800000u) + (13u << 23u));
    let rounded = hide_f32(from_bits_f32(magnitude) + shifter) - shifter;
    let bits = select(to_bits_f32(rounded), EXPONENT, rounded > 65504.0);
    let nan = (to_bits_f32(a) | 0x400000u) & 0xffffe000u;
    return hide_f32(from_bits_f32(select(bits | (to_bits_f32(a) & SIGN), nan, is_nan_f32(a))));
}

fn cast_f16_f16(a: f32) -> f32 { return a; }
fn cast_f16_V(a: f32) -> V { return cast_f32_V(a); }
fn cast_T_f16(a: T) -> f32 { return cast_f32_f16(cast_T_f32(a)); }

fn to_bits_f16(a: f32) -> u32 {
    let magnitude = magnitude_f32(a);
    let normal = (magnitude >> 13u) - (112u << 10u);
    let subnormal = u32(abs(a) * 0x1p24);
    let finite = select(normal, subnormal, magnitude < 0x38800000u);
    let bits = select((magnitude >> 13u) & 0x7fffu, finite, is_finite_f32(a));
    return bits | ((to_bits_f32(a) >> 16u) & SIGN);
}

fn from_bits_f16(bits: u32) -> f32 {
    let magnitude = bits & 0x7fffu;
    let normal = (magnitude << 13u) + select(112u << 23u, 224u << 23u, magnitude >= EXPONENT);
    let subnormal = to_bits_f32(f32(magnitude) * 0x1p-24);
    let widened = select(normal, subnormal, magnitude < 0x400u);
    return hide_f32(from_bits_f32(widened | ((bits & SIGN) << 16u)));
}

fn f16_from_bits_u16(bits: u32) -> f32 { return from_bits_f16(bits); }

// These give one of their operands or its negation, which needs no rounding.
#for f16
fn neg_T(a: T) -> T { return neg_f32(a); }
fn abs_T(a: T) -> T { return abs_f32(a); }
fn copysign_T(a: T, b: T) -> T { return copysign_f32(a, b); }
fn min_T(a: T, b: T) -> T { return lesser_f32(a, b); }
fn max_T(a: T, b: T) -> T { return greater_f32(a, b); }
fn clamp_T(a: T, low: T, high: T) -> T { return clamp_f32(a, low, high); }

// Hidden, or the driver would take `a * 0.0` and `a - a` for zero whatever `a` is.
fn add_T(a: T, b: T) -> T { return cast_f32_f16(hide_f32(a) + hide_f32(b)); }
fn sub_T(a: T, b: T) -> T { return cast_f32_f16(hide_f32(a) - twin_f32(b)); }
fn mul_T(a: T, b: T) -> T { return cast_f32_f16(hide_f32(a) * hide_f32(b)); }

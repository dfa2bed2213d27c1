// `as`, and values to and from the words of their bits.

#for bool
fn word0_T(a: T) -> u32 { return u32(a); }
fn from_words_T(word: u32) -> T { return (word & 1u) != 0u; }

#for narrow
fn word0_T(a: T) -> u32 { return u32(a) & MAX_U; }
fn from_words_T(word: u32) -> T { return wrap_T(T(word)); }

#for u32|i32
fn word0_T(a: T) -> u32 { return u32(a); }
fn from_words_T(word: u32) -> T { return T(word); }

#for long
fn word0_T(a: T) -> u32 { return u32(u64(a)); }
fn word1_T(a: T) -> u32 { return u32(u64(a) >> 32u); }
fn from_words_T(low: u32, high: u32) -> T { return T(u64(low) | (u64(high) << 32u)); }

#for f16|f32
fn word0_T(a: T) -> u32 { return to_bits_T(a); }
fn from_words_T(word: u32) -> T { return from_bits_T(word); }

#for f64
fn word0_T(a: T) -> u32 { return word0_u64(to_bits_T(a)); }
fn word1_T(a: T) -> u32 { return word1_u64(to_bits_T(a)); }
fn from_words_T(low: u32, high: u32) -> T { return from_bits_T(from_words_u64(low, high)); }

#for any
fn word1_T(a: T) -> u32 { return 0u; }
fn cast_T_T(a: T) -> T { return a; }

#for int
fn cast_signed_T(a: T) -> S { return cast_T_S(a); }
fn cast_unsigned_T(a: T) -> U { return cast_T_U(a); }

// Width and signedness change in separate steps: in one, naga extends by the target's sign.
#for signed, long
fn cast_T_V(a: T) -> V { return V(i64(a)); }
#for unsigned, long
fn cast_T_V(a: T) -> V { return V(u64(a)); }
#for long, int
fn cast_T_V(a: T) -> V { return from_words_V(word0_T(a)); }
#for int, int
fn cast_T_V(a: T) -> V { return from_words_V(u32(a)); }

// NVIDIA's driver (580) fails to compile some shaders that hold `i32(a > b) - i32(a < b)`, which
// loses the device. With an opaque zero it cannot recognise the three-way comparison.
#for bool, int
fn cast_T_V(a: T) -> V { return select(cast_u32_V(opaque_zero()), ONE_V, a); }
#for bool, float
fn cast_T_V(a: T) -> V { return V(a); }

// Hidden on both sides, or the driver would drop the rounding of a cast there and back.
#for float, float
fn cast_T_V(a: T) -> V { return hide_V(V(hide_T(a))); }
// WGSL lets a cast give either neighbour, and Chromium's software driver rounds twice from 2³¹ on.
// These halves are exact, so only their sum is rounded.
#for u32 !fused, f32
fn cast_u32_f32(a: u32) -> f32 { return hide_f32(f32(a >> 16u) * 65536.0 + f32(a & 0xffffu)); }
#for int, float
fn cast_T_V(a: T) -> V { return hide_V(V(a)); }

// `max` makes zero of a NaN.
#for float strict, narrow unsigned
fn cast_T_V(a: T) -> V { return V(min(unjoined_max_T(a, 0.0), T(MAX_V))); }
#for float, narrow
fn cast_T_V(a: T) -> V { return select(V(clamp(a, T(MIN_V), T(MAX_V))), V(), is_nan_T(a)); }

// The device saturates, and makes a 32-bit zero of an `f32`'s NaN. It must not see a constant, for
// which the driver need not do the same.
#for float strict sound, unsigned !emulated
fn cast_T_V(a: T) -> V { return truncate_T_V(unjoined_max_T(a, 0.0)); }
#for f32 strict sound, i32
fn cast_T_V(a: T) -> V { return V(twin_T(a)); }
#for float strict sound, signed !emulated
fn cast_T_V(a: T) -> V { return select(truncate_T_V(twin_T(a)), V(), is_nan_T(a)); }

// WGSL saturates at the greatest integer that the float holds, which may be less than `MAX`.
#for float, unsigned
fn cast_T_V(a: T) -> V {
    let saturated = select(truncate_T_V(a), MAX_V, a >= power_of_two_T(i32(BITS_V)));
    // The bits of negative numbers and NaNs are above those of infinity.
    return select(saturated, V(), to_bits_T(a) > EXPONENT);
}

#for float, signed
fn cast_T_V(a: T) -> V {
    let limit = select(MAX_V, MIN_V, is_sign_negative_T(a));
    let saturated = select(truncate_T_V(a), limit, abs(a) >= power_of_two_T(i32(BITS_V) - 1));
    return select(saturated, V(), is_nan_T(a));
}

// Hidden, so that no driver joins it with a narrowing cast into one that saturates. On NVIDIA's
// (580), `x as u64 as u8` can give 255 in place of 0. A shift, since it keeps the high bits in use.
#for float, long
fn truncate_T_V(a: T) -> V { return V(a) >> opaque_zero(); }
#for float, int
fn truncate_T_V(a: T) -> V { return V(a); }

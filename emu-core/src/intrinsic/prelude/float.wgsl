// The representation of floats, their comparisons, and rounding.
//
// Drivers treat float arithmetic as algebra on finite reals: they regroup, fuse and cancel. So
// these files ask about NaN, infinity and signs through the bits, and pass a value through `hide`
// wherever its rounding matters: on the way in, between compensated steps, and on the way out.

// A strict driver needs none of that.
#for float strict
fn hide_T(a: T) -> T { return a; }
fn eq_T(a: T, b: T) -> bool { return a == b; }
fn ne_T(a: T, b: T) -> bool { return !(a == b); }
fn lt_T(a: T, b: T) -> bool { return a < b; }
fn le_T(a: T, b: T) -> bool { return a <= b; }
fn gt_T(a: T, b: T) -> bool { return a > b; }
fn ge_T(a: T, b: T) -> bool { return a >= b; }
fn min_T(a: T, b: T) -> T { return min(a, b); }
fn max_T(a: T, b: T) -> T { return max(a, b); }
fn is_nan_T(a: T) -> bool { return !(a == a); }

// NVIDIA's driver (580) takes `max(min(a, 1.0), 0.0)` for a saturation, which is zero for a NaN.
fn unjoined_max_T(a: T, b: T) -> T { return max(a, twin_T(b)); }

// It fuses only what `wgsl/strict.rs` chooses.
fn factors_T(a: T, b: T) -> vec2<T> { return vec2(a, b); }
fn product_add_T(a: vec2<T>, b: T) -> T { return fma(a.x, a.y, b); }
fn product_sub_T(a: vec2<T>, b: T) -> T { return fma(a.x, a.y, -b); }
fn add_product_T(a: T, b: vec2<T>) -> T { return fma(b.x, b.y, a); }
fn sub_product_T(a: T, b: vec2<T>) -> T { return fma(-b.x, b.y, a); }

#for float
fn to_bits_T(a: T) -> U { return bitcast<U>(a); }
fn from_bits_T(bits: U) -> T { return bitcast<T>(bits); }

// With `^`, hiding twice would cancel.
fn hide_T(a: T) -> T { return from_bits_T(to_bits_T(a) | cast_u32_U(opaque_zero())); }

// `wgsl/hiding.rs` says where this is enough.
fn times_one_T(a: T) -> T { return a * hide_T(1.0); }

fn infinity_T() -> T { return hide_T(from_bits_T(EXPONENT)); }
fn nan_T() -> T { return hide_T(from_bits_T(EXPONENT | (ONE_U << (FRACTION - 1)))); }

// The exponent as stored, less its bias.
fn exponent_T(a: T) -> i32 { return i32(u32(magnitude_T(a) >> FRACTION)) - BIAS; }

// `2^n`, which must be normal.
fn power_of_two_T(n: i32) -> T { return from_bits_T(U(u32(n + BIAS)) << FRACTION); }

// The `m` and `n` for which `|a|` is `m * 2^n` with `1 <= m < 2`. `a` is finite and not zero.
fn significand_T(a: T) -> T {
    let fraction = to_bits_T(normalised_T(a)) & ~(SIGN | EXPONENT);
    return hide_T(from_bits_T(fraction | to_bits_T(1.0)));
}

fn binade_T(a: T) -> i32 {
    return exponent_T(normalised_T(a)) - select(0, BIAS + FRACTION - 1, is_subnormal_T(a));
}

// Scales a subnormal up without arithmetic on it, which could flush it.
fn normalised_T(a: T) -> T { return select(a, T(magnitude_T(a)), is_subnormal_T(a)); }

// `a * 2^n` for any `n`, and `a` not far from one.
fn scale_T(a: T, n: i32) -> T {
    let total = clamp(n, 2 - 2 * BIAS, 2 * BIAS);
    let half = total >> 1u;
    return hide_T(hide_T(hide_T(a) * power_of_two_T(half)) * power_of_two_T(total - half));
}

// `a`, negated if `sign` is negative.
fn flip_T(a: T, sign: T) -> T {
    return hide_T(from_bits_T(to_bits_T(a) ^ (to_bits_T(sign) & SIGN)));
}

fn neg_T(a: T) -> T { return flip_T(a, -1.0); }
fn abs_T(a: T) -> T { return hide_T(from_bits_T(magnitude_T(a))); }
fn copysign_T(a: T, b: T) -> T { return flip_T(from_bits_T(magnitude_T(a)), b); }
fn signum_T(a: T) -> T { return select(copysign_T(1.0, a), nan_T(), is_nan_T(a)); }

fn is_zero_T(a: T) -> bool { return magnitude_T(a) == 0; }
fn is_nan_T(a: T) -> bool { return magnitude_T(a) > EXPONENT; }
fn is_infinite_T(a: T) -> bool { return magnitude_T(a) == EXPONENT; }
fn is_finite_T(a: T) -> bool { return magnitude_T(a) < EXPONENT; }
fn is_sign_negative_T(a: T) -> bool { return to_bits_T(a) >= SIGN; }
fn is_sign_positive_T(a: T) -> bool { return to_bits_T(a) < SIGN; }

// A copy that the driver cannot match with `a`, even if `a` is hidden already. Otherwise it takes
// `a == a` for true, and turns `if a < b { a } else { b }` into its own `min`, which drops a NaN.
fn twin_T(a: T) -> T { return from_bits_T(to_bits_T(a) ^ cast_u32_U(opaque_zero())); }

fn eq_T(a: T, b: T) -> bool { return a == twin_T(b); }
fn lt_T(a: T, b: T) -> bool { return a < twin_T(b); }
fn le_T(a: T, b: T) -> bool { return a <= twin_T(b); }
fn gt_T(a: T, b: T) -> bool { return a > twin_T(b); }
fn ge_T(a: T, b: T) -> bool { return a >= twin_T(b); }

// WGSL's `!=` is false for NaN on Vulkan.
fn ne_T(a: T, b: T) -> bool { return (a != b) | is_nan_T(a) | is_nan_T(b); }

// With an operand hidden from them, drivers cannot join these into a clamp, or cancel them.
#for f32 sound
fn min_T(a: T, b: T) -> T { return min(a, hide_T(b)); }
fn max_T(a: T, b: T) -> T { return max(a, twin_T(b)); }

#for float
fn min_T(a: T, b: T) -> T { return lesser_T(a, b); }
fn max_T(a: T, b: T) -> T { return greater_T(a, b); }

// Of two zeros, the first. Only `b` is tested for NaN, which costs nothing where it is a constant.
fn lesser_T(a: T, b: T) -> T { return select(b, a, (a <= b) | is_nan_T(b)); }
fn greater_T(a: T, b: T) -> T { return select(b, a, (a >= b) | is_nan_T(b)); }

fn clamp_T(a: T, low: T, high: T) -> T {
    return select(select(a, low, lt_T(a, low)), high, gt_T(a, high));
}

// The twin keeps the driver from seeing a three-way comparison; `cast.wgsl` says why.
fn total_cmp_T(a: T, b: T) -> i32 {
    return select(i32(rank_T(a) > rank_T(b)), -1, rank_T(a) < rank_T(twin_T(b)));
}

fn rank_T(a: T) -> U { return select(to_bits_T(a) | SIGN, ~to_bits_T(a), is_sign_negative_T(a)); }

// On a processor without AVX-512, Mesa's software driver rounds an `f64` as if it had an `f32`'s bits.
#for f64 !sound
fn bare_trunc_T(a: T) -> T {
    let fraction = (ONE_U << u32(FRACTION - clamp(exponent_T(a), 0, FRACTION))) - 1;
    return hide_T(from_bits_T(to_bits_T(a) & select(~fraction, SIGN, exponent_T(a) < 0)));
}

fn bare_floor_T(a: T) -> T { return bare_trunc_T(a) - select(T(), 1.0, a < bare_trunc_T(a)); }
fn bare_ceil_T(a: T) -> T { return -bare_floor_T(-a); }

// Beside so large a number there is no room for a fraction.
fn bare_round_T(a: T) -> T {
    let large = copysign_T(power_of_two_T(FRACTION), a);
    return select(a, hide_T(hide_T(a) + large) - large, exponent_T(a) < FRACTION);
}

#for float
fn bare_trunc_T(a: T) -> T { return trunc(a); }
fn bare_floor_T(a: T) -> T { return floor(a); }
fn bare_ceil_T(a: T) -> T { return ceil(a); }
fn bare_round_T(a: T) -> T { return round(a); }

// Rounding never changes the sign, though some devices lose that of a zero.
#for float strict sound
fn signed_as_T(rounded: T, a: T) -> T { return rounded; }
#for float
fn signed_as_T(rounded: T, a: T) -> T { return copysign_T(rounded, a); }

fn floor_T(a: T) -> T { return signed_as_T(bare_floor_T(a), a); }
fn ceil_T(a: T) -> T { return signed_as_T(bare_ceil_T(a), a); }
fn trunc_T(a: T) -> T { return signed_as_T(bare_trunc_T(a), a); }
fn round_ties_even_T(a: T) -> T { return signed_as_T(bare_round_T(a), a); }
fn fract_T(a: T) -> T { return hide_T(hide_T(a) - trunc_T(a)); }

// Adding a half would carry the float just below a half up to one.
fn round_T(a: T) -> T { return copysign_T(bare_trunc_T(abs_T(a) + from_bits_T(to_bits_T(0.5) - 1)), a); }

fn abs_sub_T(a: T, b: T) -> T { return hide_T(select(hide_T(a) - twin_T(b), T(), le_T(a, b))); }

fn midpoint_T(a: T, b: T) -> T {
    let halves = hide_T(hide_T(a) * 0.5) + hide_T(hide_T(b) * 0.5);
    let whole = hide_T(hide_T(a) + hide_T(b)) * 0.5;
    return hide_T(select(halves, whole, max(exponent_T(a), exponent_T(b)) < BIAS));
}

// The same products as Rust's, in the same order. Drivers do not unroll the loop, so the first
// steps come before it: a small constant exponent then leaves only its products.
fn powi_T(a: T, n: i32) -> T {
    let bits = u32(abs(n));
    var base = hide_T(a);
    var power = select(T(1.0), base, (bits & 1u) != 0u);
    base = hide_T(base * base);
    power = select(power, hide_T(power * base), (bits & 2u) != 0u);
    base = hide_T(base * base);
    power = select(power, hide_T(power * base), (bits & 4u) != 0u);
    for (var rest = bits >> 3u; rest != 0u; rest >>= 1u) {
        base = hide_T(base * base);
        power = select(power, hide_T(power * base), (rest & 1u) != 0u);
    }
    if n < 0 {
        return recip_T(power);
    }
    return power;
}

#for float|f16
fn magnitude_T(a: T) -> U { return to_bits_T(a) & ~SIGN; }
fn is_subnormal_T(a: T) -> bool { return magnitude_T(a) - 1 < (ONE_U << FRACTION) - 1; }

fn is_normal_T(a: T) -> bool {
    return magnitude_T(a) - (ONE_U << FRACTION) < EXPONENT - (ONE_U << FRACTION);
}

fn next_up_T(a: T) -> T {
    let bits = to_bits_T(a);
    let next = select(select(bits + 1, bits - 1, bits > SIGN), ONE_U, bits == SIGN);
    return select(from_bits_T(next), a, (bits == EXPONENT) | (magnitude_T(a) > EXPONENT));
}

fn next_down_T(a: T) -> T { return neg_T(next_up_T(neg_T(a))); }

#for any
fn f32_from_bits_u32(bits: T) -> f32 { return from_bits_f32(bits); }
fn f64_from_bits_u64(bits: T) -> f64 { return from_bits_f64(bits); }

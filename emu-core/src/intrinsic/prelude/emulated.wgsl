// 64-bit integers as a low word `x` and a high word `y`. WGSL's bitwise operators, `select` and
// `T()` work on such pairs as they are; the other files do all else through these functions.

#for emulated
fn word0_T(a: T) -> u32 { return a.x; }
fn word1_T(a: T) -> u32 { return a.y; }
fn from_words_T(low: u32, high: u32) -> T { return T(low, high); }

fn eq_T(a: T, b: T) -> bool { return all(a == b); }
fn ne_T(a: T, b: T) -> bool { return any(a != b); }
fn lt_u64(a: T, b: T) -> bool { return select(a.y < b.y, a.x < b.x, a.y == b.y); }
fn lt_i64(a: T, b: T) -> bool { return lt_u64(a ^ MIN, b ^ MIN); }
fn le_T(a: T, b: T) -> bool { return !lt_T(b, a); }
fn min_T(a: T, b: T) -> T { return select(a, b, lt_T(b, a)); }
fn max_T(a: T, b: T) -> T { return select(a, b, lt_T(a, b)); }

fn add_T(a: T, b: T) -> T { return a + b + T(0u, u32(a.x + b.x < a.x)); }
fn sub_T(a: T, b: T) -> T { return a - b - T(0u, u32(a.x < b.x)); }
fn mul_T(a: T, b: T) -> T { return T(a.x * b.x, mul_high_u32(a.x, b.x) + a.x * b.y + a.y * b.x); }

// The bits that cross between the words move in two steps, since a shift by 32 is undefined.
fn shl_T(a: T, count: u32) -> T {
    let n = count & 31u;
    let high = (a.y << n) | ((a.x >> 1u) >> (31u - n));
    return select(T(a.x << n, high), T(0u, a.x << n), (count & 32u) != 0u);
}

fn shr_u64(a: T, count: u32) -> T {
    let n = count & 31u;
    let low = (a.x >> n) | ((a.y << 1u) << (31u - n));
    return select(T(low, a.y >> n), T(a.y >> n, 0u), (count & 32u) != 0u);
}

fn shr_i64(a: T, count: u32) -> T {
    let sign = T(u32(i32(a.y) >> 31u));
    return shr_u64(a ^ sign, count) ^ sign;
}

fn div_u64(a: T, b: T) -> T {
    if (a.y | b.y) == 0u {
        return T(div_u32(a.x, b.x), 0u);
    }
    // Long division, from the highest bit that the quotient can have.
    var rest = a;
    var quotient = T();
    for (var bit = i32(leading_zeros_T(b)) - i32(leading_zeros_T(a)); bit >= 0; bit--) {
        let part = shl_T(b, u32(bit));
        let fits = le_T(part, rest);
        rest = select(rest, sub_T(rest, part), fits);
        quotient = shl_T(quotient, 1u) | T(u32(fits), 0u);
    }
    return quotient;
}

fn div_i64(a: T, b: T) -> T {
    let quotient = div_u64(abs_T(a), abs_T(b));
    return select(quotient, neg_T(quotient), is_negative_T(a ^ b));
}

fn rem_T(a: T, b: T) -> T { return sub_T(a, mul_T(div_T(a, b), b)); }

#for emulated, emulated
fn cast_T_V(a: T) -> V { return a; }
#for unsigned|bool, emulated
fn cast_T_V(a: T) -> V { return V(u32(a), 0u); }
#for signed, emulated
fn cast_T_V(a: T) -> V { return V(u32(a), u32(a >> 31u)); }

// The top 32 bits round as the whole does, once the lowest of them says whether any bit follows.
#for emulated, f32
fn cast_u64_f32(a: T) -> f32 {
    let dropped = 32u - countLeadingZeros(a.y);
    let top = shr_T(a, dropped);
    let sticky = u32(ne_T(shl_T(top, dropped), a));
    return hide_f32(cast_u32_f32(top.x | sticky) * power_of_two_f32(i32(dropped)));
}

fn cast_i64_f32(a: T) -> f32 {
    return from_bits_f32(to_bits_f32(cast_u64_f32(abs_T(a))) | (a.y & SIGN_f32));
}

// `a` rounded towards zero, if `V` holds that.
#for f32, emulated
fn truncate_T_V(a: T) -> V {
    let significand = V(0u, (to_bits_T(a) << 8u) | SIGN);
    let exponent = exponent_T(a);
    let shifted = shr_u64(significand, u32(63 - exponent));
    let magnitude = select(shifted, V(), exponent < 0);
    return select(magnitude, neg_V(magnitude), is_sign_negative_T(a));
}

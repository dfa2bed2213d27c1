// The arithmetic methods of integers. They call functions for operators, and so serve narrow,
// native and emulated types alike.

#for i64
// Mesa 22 can get this wrong as a 64-bit comparison.
fn is_negative_T(a: T) -> bool { return i32(word1_T(a)) < 0; }

#for signed
fn is_negative_T(a: T) -> bool { return lt_T(a, T()); }
fn is_positive_T(a: T) -> bool { return gt_T(a, T()); }
fn abs_T(a: T) -> T { return select(a, neg_T(a), is_negative_T(a)); }
fn unsigned_abs_T(a: T) -> U { return cast_T_U(abs_T(a)); }
fn signum_T(a: T) -> T { return shr_T(a, BITS - 1u) | cast_bool_T(ne_T(a, T())); }

fn div_euclid_T(a: T, b: T) -> T {
    return sub_T(div_T(a, b), select(T(), signum_T(b), is_negative_T(rem_T(a, b))));
}

fn rem_euclid_T(a: T, b: T) -> T {
    let rest = rem_T(a, b);
    return select(rest, add_T(rest, abs_T(b)), is_negative_T(rest));
}

// Rounds towards zero.
fn midpoint_T(a: T, b: T) -> T {
    let below = add_T(a & b, shr_T(a ^ b, 1u));
    return add_T(below, select(T(), (a ^ b) & ONE, is_negative_T(below)));
}

fn isqrt_T(a: T) -> T { return cast_U_T(isqrt_U(cast_T_U(a))); }
fn ilog_T(a: T, base: T) -> u32 { return ilog_U(cast_T_U(a), cast_T_U(base)); }

#for unsigned
fn div_euclid_T(a: T, b: T) -> T { return div_T(a, b); }
fn rem_euclid_T(a: T, b: T) -> T { return rem_T(a, b); }
fn midpoint_T(a: T, b: T) -> T { return add_T(a & b, shr_T(a ^ b, 1u)); }
fn div_ceil_T(a: T, b: T) -> T { return add_T(div_T(a, b), min_T(rem_T(a, b), ONE)); }
fn next_multiple_of_T(a: T, b: T) -> T { return mul_T(div_ceil_T(a, b), b); }
fn is_multiple_of_T(a: T, b: T) -> bool { return eq_T(select(rem_T(a, b), a, eq_T(b, T())), T()); }
fn is_power_of_two_T(a: T) -> bool { return count_ones_T(a) == 1u; }

fn next_power_of_two_T(a: T) -> T {
    return unbounded_shl_T(ONE, BITS - leading_zeros_T(saturating_sub_T(a, ONE)));
}

// The float root is within one of the answer, even with the device's error.
#for unsigned !long
fn isqrt_T(a: T) -> T {
    let root = min(u32(sqrt(f32(a)) + 0.5), 0xffffu);
    return root - u32(root * root > a);
}

#for unsigned
fn isqrt_u64(a: T) -> T {
    var root = 0u;
    for (var bit = 1u << (ilog2_T(a | ONE) / 2u); bit != 0u; bit >>= 1u) {
        let candidate = cast_u32_T(root | bit);
        root |= select(0u, bit, le_T(mul_T(candidate, candidate), a));
    }
    return cast_u32_T(root);
}

fn ilog_T(a: T, base: T) -> u32 {
    // A base that Rust panics for must not make the loop endless.
    let factor = max_T(base, add_T(ONE, ONE));
    let last = div_T(a, factor);
    var count = 0u;
    for (var power = ONE; le_T(power, last); power = mul_T(power, factor)) {
        count++;
    }
    return count;
}

#for int
fn abs_diff_T(a: T, b: T) -> U { return cast_T_U(sub_T(max_T(a, b), min_T(a, b))); }
fn ilog2_T(a: T) -> u32 { return BITS - 1u - leading_zeros_T(a); }
fn ilog10_T(a: T) -> u32 { return ilog_T(a, cast_u32_T(10u)); }

fn pow_T(a: T, n: u32) -> T {
    var power = ONE;
    var base = a;
    for (var rest = n; rest != 0u; rest >>= 1u) {
        power = mul_T(power, select(ONE, base, (rest & 1u) != 0u));
        base = mul_T(base, base);
    }
    return power;
}

// The tests for panics, and the integer arithmetic that is built on them.

#for narrow
fn mul_overflows_T(a: T, b: T) -> bool { return mul_T(a, b) != a * b; }

// The upper half of the full product.
#for int64
fn mul_high_u32(a: T, b: T) -> T { return word1_u64(u64(a) * u64(b)); }

#for unsigned
fn mul_high_T(a: T, b: T) -> T {
    let half = BITS / 2u;
    let mask = shr_T(MAX, half);
    let low = mul_T(a & mask, b & mask);
    let first = add_T(mul_T(shr_T(a, half), b & mask), shr_T(low, half));
    let second = add_T(mul_T(a & mask, shr_T(b, half)), first & mask);
    let carries = add_T(shr_T(first, half), shr_T(second, half));
    return add_T(mul_T(shr_T(a, half), shr_T(b, half)), carries);
}

fn add_overflows_T(a: T, b: T) -> bool { return lt_T(add_T(a, b), a); }
fn sub_overflows_T(a: T, b: T) -> bool { return lt_T(a, b); }
fn mul_overflows_T(a: T, b: T) -> bool { return ne_T(mul_high_T(a, b), T()); }
fn neg_overflows_T(a: T) -> bool { return ne_T(a, T()); }
fn next_power_overflows_T(a: T) -> bool { return eq_T(next_power_of_two_T(a), T()); }
fn next_multiple_overflows_T(a: T, b: T) -> bool { return lt_T(next_multiple_of_T(a, b), a); }

fn saturating_add_T(a: T, b: T) -> T { return add_T(a, min_T(b, not_T(a))); }
fn saturating_sub_T(a: T, b: T) -> T { return sub_T(a, min_T(a, b)); }
fn saturating_mul_T(a: T, b: T) -> T { return select(mul_T(a, b), MAX, mul_overflows_T(a, b)); }
fn saturating_div_T(a: T, b: T) -> T { return div_T(a, b); }
fn saturating_pow_T(a: T, n: u32) -> T { return select(pow_T(a, n), MAX, pow_overflows_T(a, n)); }

fn add_signed_T(a: T, b: S) -> T { return add_T(a, cast_S_T(b)); }
fn sub_signed_T(a: T, b: S) -> T { return sub_T(a, cast_S_T(b)); }

fn signed_diff_T(a: T, b: T) -> S { return cast_T_S(sub_T(a, b)); }

fn signed_diff_overflows_T(a: T, b: T) -> bool {
    return lt_T(a, b) != is_negative_S(signed_diff_T(a, b));
}

fn add_signed_overflows_T(a: T, b: S) -> bool {
    return add_overflows_T(a, cast_S_T(b)) != is_negative_S(b);
}

fn sub_signed_overflows_T(a: T, b: S) -> bool {
    return sub_overflows_T(a, cast_S_T(b)) != is_negative_S(b);
}

fn saturating_add_signed_T(a: T, b: S) -> T {
    let limit = select(MAX, MIN, is_negative_S(b));
    return select(add_signed_T(a, b), limit, add_signed_overflows_T(a, b));
}

fn saturating_sub_signed_T(a: T, b: S) -> T {
    let limit = select(MIN, MAX, is_negative_S(b));
    return select(sub_signed_T(a, b), limit, sub_signed_overflows_T(a, b));
}

#for signed
fn add_overflows_T(a: T, b: T) -> bool {
    let sum = add_T(a, b);
    return is_negative_T((a ^ sum) & (b ^ sum));
}

fn sub_overflows_T(a: T, b: T) -> bool { return is_negative_T((a ^ b) & (a ^ sub_T(a, b))); }

fn mul_overflows_T(a: T, b: T) -> bool {
    let x = unsigned_abs_T(a);
    let y = unsigned_abs_T(b);
    return mul_overflows_U(x, y) | gt_U(mul_U(x, y), cast_T_U(limit_T(a ^ b)));
}

fn div_overflows_T(a: T, b: T) -> bool { return eq_T(a, MIN) & eq_T(b, ~T()); }
fn neg_overflows_T(a: T) -> bool { return eq_T(a, MIN); }

// The extreme value with the sign of `a`.
fn limit_T(a: T) -> T { return select(MAX, MIN, is_negative_T(a)); }

fn saturating_add_T(a: T, b: T) -> T {
    return select(add_T(a, b), limit_T(a), add_overflows_T(a, b));
}

fn saturating_sub_T(a: T, b: T) -> T {
    return select(sub_T(a, b), limit_T(a), sub_overflows_T(a, b));
}

fn saturating_mul_T(a: T, b: T) -> T {
    return select(mul_T(a, b), limit_T(a ^ b), mul_overflows_T(a, b));
}

fn saturating_div_T(a: T, b: T) -> T { return select(div_T(a, b), MAX, div_overflows_T(a, b)); }
fn saturating_neg_T(a: T) -> T { return neg_T(max_T(a, add_T(MIN, ONE))); }
fn saturating_abs_T(a: T) -> T { return max_T(a, saturating_neg_T(a)); }

fn saturating_pow_T(a: T, n: u32) -> T {
    return select(pow_T(a, n), select(MAX, limit_T(a), (n & 1u) != 0u), pow_overflows_T(a, n));
}

fn add_unsigned_T(a: T, b: U) -> T { return add_T(a, cast_U_T(b)); }
fn sub_unsigned_T(a: T, b: U) -> T { return sub_T(a, cast_U_T(b)); }
fn add_unsigned_overflows_T(a: T, b: U) -> bool { return lt_T(add_unsigned_T(a, b), a); }
fn sub_unsigned_overflows_T(a: T, b: U) -> bool { return gt_T(sub_unsigned_T(a, b), a); }

fn saturating_add_unsigned_T(a: T, b: U) -> T {
    return select(add_unsigned_T(a, b), MAX, add_unsigned_overflows_T(a, b));
}

fn saturating_sub_unsigned_T(a: T, b: U) -> T {
    return select(sub_unsigned_T(a, b), MIN, sub_unsigned_overflows_T(a, b));
}

#for int
fn shift_overflows_T_V(a: T, count: V) -> bool {
    return (word1_V(count) != 0u) | (word0_V(count) >= BITS);
}

fn pow_overflows_T(a: T, n: u32) -> bool {
    var power = ONE;
    var base = a;
    var overflows = false;
    for (var rest = n; rest != 0u; rest >>= 1u) {
        let factor = select(ONE, base, (rest & 1u) != 0u);
        // The last square is never used.
        overflows |= mul_overflows_T(power, factor) | ((rest > 1u) & mul_overflows_T(base, base));
        power = mul_T(power, factor);
        base = mul_T(base, base);
    }
    return overflows;
}

fn divisor_is_zero_T(a: T, b: T) -> bool { return eq_T(b, T()); }
fn is_below_one_T(a: T) -> bool { return lt_T(a, ONE); }
fn first_is_below_one_T(a: T, base: T) -> bool { return lt_T(a, ONE); }
fn base_is_below_two_T(a: T, base: T) -> bool { return le_T(base, ONE); }
fn bounds_cross_T(a: T, low: T, high: T) -> bool { return gt_T(low, high); }

#for any
fn bounds_fail_assertion_bool(a: T, low: T, high: T) -> bool { return low & !high; }

fn bounds_fail_assertion_f16(a: T, low: T, high: T) -> bool {
    return bounds_are_unordered_f32(a, low, high);
}

#for float
fn bounds_are_unordered_T(a: T, low: T, high: T) -> bool {
    return is_nan_T(low) | is_nan_T(high) | (low > high);
}

// Correctly rounded division, and the exact remainder.
//
// The device's estimate is a few ulps off, and its exact residual gives the correction almost
// exactly. Where a slightly smaller and a slightly larger correction round to the same float,
// that is the answer. The rest, about one case in 100,000, take a slower path. So do tiny
// operands, and special ones and overflows, which make the corrections NaN.

// With NVIDIA's reciprocal, one step of Newton's method leaves no such case. Too large a divisor
// makes the result zero, and whatever else is special makes it NaN.
#for f32 sound fused
fn quick_div_T(a: T, b: T) -> T {
    let rough = hide_T(1.0 / b);
    let inverse = fma(rough, fma(-b, rough, 1.0), rough);
    let estimate = hide_T(a * inverse);
    return hide_T(fma(fma(-b, estimate, a), inverse, estimate));
}

fn div_is_quick_T(a: T, b: T) -> bool {
    return is_moderate_T(abs(a)) & is_moderate_T(abs(quick_div_T(a, b)));
}

#for float
fn corrections_T(estimate: T, correction: T) -> vec2<T> {
    let smaller = fma(correction, T(1.0 - 0x1p-18), estimate);
    let larger = fma(correction, T(1.0 + 0x1p-18), estimate);
    return vec2(hide_T(smaller), larger);
}

// Both corrections, and the estimate.
fn quotients_T(a: T, b: T) -> vec3<T> {
    let inverse = 1.0 / b;
    let estimate = hide_T(a * inverse);
    let both = corrections_T(estimate, residual_T(estimate, hide_T(b), hide_T(a)) * inverse);
    return vec3(both, estimate);
}

fn quick_div_T(a: T, b: T) -> T { return quotients_T(a, b).x; }

fn div_is_quick_T(a: T, b: T) -> bool {
    let all = quotients_T(a, b);
    return (all.x == all.y) & is_moderate_T(abs(a)) & is_moderate_T(abs(all.z));
}

fn div_T(a: T, b: T) -> T {
    let quick = quick_div_T(a, b);
    if div_is_quick_T(a, b) {
        return quick;
    }
    return flip_T(flip_T(div_magnitudes_T(a, b), a), b);
}

fn div_magnitudes_T(a: T, b: T) -> T {
    let x = magnitude_T(a);
    let y = magnitude_T(b);
    if max(x - 1, y - 1) >= EXPONENT - 1 {
        return select(select(T(), infinity_T(), x > y), nan_T(), (x == y) | (max(x, y) > EXPONENT));
    }
    let top = significand_T(a);
    let bottom = significand_T(b);
    // The quotient lies between `near` and `other`, and never halfway.
    let near = quotient_T(top, bottom);
    let rest = residual_T(near, bottom, top);
    let other = towards_T(near, rest);
    let other_rest = residual_T(other, bottom, top);
    let closer = abs(other_rest) < abs(rest);
    let quotient = select(vec2(near, rest), vec2(other, other_rest), closer);
    return scale_rounded_T(quotient.x, quotient.y, binade_T(a) - binade_T(b));
}

// `a * 2^n`, where rounding to `a` took an amount with the sign of `lost` off the magnitude. A
// subnormal result is rounded a second time, and what looks like a tie then is not one.
fn scale_rounded_T(a: T, lost: T, n: i32) -> T {
    let dropped_bits = 1 - BIAS - exponent_T(a) - n;
    let is_tie = i32(trailing_zeros_U(to_bits_T(a) | (ONE_U << FRACTION))) == dropped_bits - 1;
    return scale_T(select(a, towards_T(a, lost), is_tie & !is_zero_T(lost)), n);
}

// `a / b` to barely over half an ulp, for moderate operands.
fn quotient_T(a: T, b: T) -> T {
    let inverse = 1.0 / b;
    let estimate = hide_T(a * inverse);
    return hide_T(fma(residual_T(estimate, hide_T(b), hide_T(a)), inverse, estimate));
}

// The neighbour of `a` that is larger or smaller in magnitude, as `direction`'s sign says.
fn towards_T(a: T, direction: T) -> T {
    return hide_T(from_bits_T(select(to_bits_T(a) + 1, to_bits_T(a) - 1, direction < 0.0)));
}

fn recip_T(a: T) -> T { return div_T(1.0, a); }

// The bias outweighs the device's error, so a small quotient is right or just too large.
fn rem_T(a: T, b: T) -> T {
    let x = abs_T(a);
    let y = abs_T(b);
    let whole = hide_T(bare_trunc_T(x * (T(1.0 + 0x1p-20) / y)));
    if is_moderate_T(y) & (exponent_T(y) < BIAS - 2) & (exponent_T(whole) < 18) {
        let rest = residual_T(whole, y, x);
        return copysign_T(select(rest, rest + y, rest < 0.0), a);
    }
    return rem_slowly_T(a, b);
}

// Long division, with as many bits a step as the device's quotient gets right.
fn rem_slowly_T(a: T, b: T) -> T {
    if !is_finite_T(a) | is_nan_T(b) | is_zero_T(b) {
        return nan_T();
    }
    if magnitude_T(a) < magnitude_T(b) {
        return hide_T(a);
    }
    let divisor = significand_T(b);
    let inverse = 1.0 / divisor;
    var rest = significand_T(a);
    var gap = binade_T(a) - binade_T(b);
    loop {
        let step = min(gap, FRACTION - 5);
        let dividend = hide_T(rest * power_of_two_T(step));
        rest = residual_T(hide_T(bare_round_T(dividend * inverse)), divisor, dividend);
        gap -= step;
        if gap == 0 {
            break;
        }
    }
    return copysign_T(scale_T(select(rest, rest + divisor, rest < 0.0), binade_T(b)), a);
}

fn rem_euclid_T(a: T, b: T) -> T {
    let rest = rem_T(a, b);
    return hide_T(select(rest, rest + abs_T(b), rest < 0.0));
}

fn div_euclid_T(a: T, b: T) -> T {
    let whole = trunc_T(div_T(a, b));
    return hide_T(select(whole, whole - copysign_T(1.0, b), rem_T(a, b) < 0.0));
}

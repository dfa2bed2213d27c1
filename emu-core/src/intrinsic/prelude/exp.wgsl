// Exponentials and hyperbolic functions. `e^a` is `2^k * e^r`, with `k` whole and `r` small.

#for f32 sound fused
// The device's power of two, corrected by what its exponent lacks. That errs towards zero, so the power
// leaves the range of floats no sooner than the result. Where it is infinite, `rest` is NaN.
fn exp_T(a: T) -> T {
    let exponent = hide_T(a * 1.4426947);
    let rest = fma(exponent, 1.9046542e-09, residual_T(exponent, 0.6931472, a));
    let power = exp2(exponent);
    return hide_T(fma(power, min_T(rest, 1.0), power));
}

fn quick_exp_T(a: T) -> T { return exp_T(a); }
fn exp_is_quick_T(a: T) -> bool { return true; }
fn exp2_T(a: T) -> T { return hide_T(exp2(hide_T(a))); }
fn moderate_exp_T(a: T) -> T { return exp2(a * log2_e_T); }

#for float
// The first part is short enough for its product with any exponent to be exact.
const ln_2_f32 = vec2<T>(0.693145751953125, 1.4286068e-06);
const ln_2_f64 = vec2<T>(0.6931471805601177, -1.7239444525614835e-13);
const log2_e_T = T(1.4426950408889634);

// A sum with this is rounded to a whole number, which its low bits then hold: a *shifted* number.
// It is faster than `round` and a conversion.
const shifter_f32 = T(0x1.8p23);
const shifter_f64 = T(0x1.8p52);
fn unshift_T(shifted: T) -> T { return hide_T(shifted - shifter_T); }

// `r`, and `k` shifted.
fn reduce_exp_T(a: T) -> vec2<T> {
    let shifted = hide_T(fma(a, log2_e_T, shifter_T));
    let k = unshift_T(shifted);
    return vec2(fma(k, -ln_2_T.y, hide_T(fma(k, -ln_2_T.x, hide_T(a)))), shifted);
}

fn small_exp_m1_T(r: T) -> T { return hide_T(fma(r * r, exp_series_T(r), r)); }
fn small_exp_T(r: T) -> T { return fma(fma(exp_series_T(r), r, 1.0), r, 1.0); }

// `value * 2^k` for `value` near one and a `k` that is in range.
fn whole_of_T(shifted: T) -> U { return to_bits_T(shifted) - to_bits_T(shifter_T); }
fn is_in_range_T(shifted: T) -> bool { return whole_of_T(shifted) + (BIAS - 2) <= 2 * (BIAS - 2); }
fn times_in_range_T(value: T, shifted: T) -> T {
    return from_bits_T(to_bits_T(value) + (whole_of_T(shifted) << FRACTION));
}

// The same for any `k`. If that is huge or NaN, `value` may be anything.
fn times_shifted_T(value: T, shifted: T) -> T {
    if is_in_range_T(shifted) {
        return times_in_range_T(value, shifted);
    }
    let whole = whole_of_T(shifted);
    let k = unshift_T(shifted);
    let limit = select(select(infinity_T(), T(), is_sign_negative_T(k)), k, is_nan_T(k));
    return select(limit, scale_T(value, i32(u32(whole))), whole + 2 * BIAS <= 4 * BIAS);
}

fn exp_T(a: T) -> T {
    let reduced = reduce_exp_T(a);
    return times_shifted_T(small_exp_T(reduced.x), reduced.y);
}

fn quick_exp_T(a: T) -> T {
    let reduced = reduce_exp_T(a);
    return times_in_range_T(small_exp_T(reduced.x), reduced.y);
}

fn exp_is_quick_T(a: T) -> bool { return is_in_range_T(reduce_exp_T(a).y); }

fn exp2_T(a: T) -> T {
    let shifted = hide_T(hide_T(a) + shifter_T);
    let r = hide_T(hide_T(a) - unshift_T(shifted)) * 0.6931471805599453;
    return times_shifted_T(small_exp_T(r), shifted);
}

fn exp_m1_T(a: T) -> T {
    let reduced = reduce_exp_T(a);
    let small = small_exp_m1_T(reduced.x);
    if magnitude_T(a) < to_bits_T(40.0) {
        let power = times_shifted_T(1.0, reduced.y);
        return copysign_T(fma(power, small, hide_T(power - 1.0)), a);
    }
    return hide_T(times_shifted_T(1.0 + small, reduced.y) - 1.0);
}

// `e^a` for a wide `a`, to so little over half an ulp that exact powers come out exact.
fn wide_exp_T(a: vec2<T>) -> T {
    let shifted = hide_T(fma(a.x, log2_e_T, shifter_T));
    let k = unshift_T(shifted);
    let r = ordered_sum_T(fma(k, -ln_2_T.x, a.x), fma(k, -ln_2_T.y, a.y));
    let linear = ordered_sum_T(1.0, r.x);
    let rest = fma(r.x * r.x, exp_series_T(r.x), fma(r.y, linear.x, linear.y));
    return times_shifted_T(linear.x + hide_T(rest), shifted);
}

// `e^a / 2`, which is finite for some `a` where `e^a` is not.
fn half_exp_T(a: T) -> T {
    let reduced = reduce_exp_T(a);
    return times_shifted_T(small_exp_T(reduced.x), reduced.y - 1.0);
}

fn cosh_T(a: T) -> T {
    let half = half_exp_T(abs_T(a));
    return hide_T(half + 0.25 / half);
}

fn sinh_T(a: T) -> T {
    if magnitude_T(a) < to_bits_T(1.0) {
        let x = hide_T(a);
        return copysign_T(fma(x * (x * x), sinh_series_T(x * x), x), a);
    }
    let half = half_exp_T(abs_T(a));
    return copysign_T(half - 0.25 / half, a);
}

// `e^a` for an `a` up to 40. It may be off by that many ulps.
fn moderate_exp_T(a: T) -> T { return quick_exp_T(a); }

// Both forms are computed, since neighbouring threads seldom agree on one.
fn tanh_T(a: T) -> T {
    let x = abs_T(a);
    let small = fma(x * (x * x), tanh_series_T(x * x), x);
    // From here on the result is one.
    let large = 1.0 - 2.0 / (moderate_exp_T(2.0 * min(x, 20.0)) + 1.0);
    let is_large = to_bits_T(x) - to_bits_T(0.55) <= EXPONENT - to_bits_T(0.55);
    return copysign_T(select(small, large, is_large), a);
}

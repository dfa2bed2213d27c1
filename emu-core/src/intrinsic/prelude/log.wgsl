// Logarithms, and the powers and inverse hyperbolic functions that are made of them.
//
// `ln(a)` is `k ln(2) + ln(1 + f)` with `k` whole and `1 + f` within a factor `sqrt(2)` of one, and
// `ln(1 + f)` is `2 atanh(s)` for `s = f / (2 + f)`.

#for float
// As with `ln_2`, the first part is short.
const log10_2_f32 = vec2<T>(0.301025390625, 4.605039e-06);
const log10_2_f64 = vec2<T>(0.30102999566361177, 3.694239077158931e-13);
const two_thirds_f32 = vec2<T>(0.6666667, -1.9868216e-08);
const two_thirds_f64 = vec2<T>(0.6666666666666666, 3.700743415417188e-17);

// Whether `a` is positive and normal.
fn ln_is_quick_T(a: T) -> bool {
    return to_bits_T(a) - (ONE_U << FRACTION) < EXPONENT - (ONE_U << FRACTION);
}

// `f` and `k`. Where the logarithm is infinite or NaN, so is `k`.
fn reduce_log_T(a: T) -> vec2<T> {
    var bits = to_bits_T(a);
    var offset = T();
    if !ln_is_quick_T(a) {
        let special = select(select(hide_T(a), nan_T(), bits > SIGN), -infinity_T(), is_zero_T(a));
        offset = select(special, T(1 - BIAS - FRACTION), bits - 1 < EXPONENT - 1);
        bits = to_bits_T(normalised_T(a));
    }
    let reduced = reduce_normal_log_T(bits);
    return vec2(reduced.x, reduced.y + offset);
}

fn reduce_normal_log_T(bits: U) -> vec2<T> {
    let k = S(bits - to_bits_T(0.7071067811865476)) >> FRACTION;
    return vec2(hide_T(from_bits_T(bits - (U(k) << FRACTION)) - 1.0), T(i32(k)));
}

// `2s` is `f - s f`, which keeps the error of the division out of the leading term.
fn small_ln_1p_T(f: T) -> T {
    let s = f / (2.0 + f);
    let z = s * s;
    return fma(s, fma(z, fma(z, atanh_series_T(z), two_thirds_T.x), -f), f);
}

fn joined_ln_T(reduced: vec2<T>) -> T {
    return hide_T(fma(reduced.y, 0.6931471805599453, small_ln_1p_T(reduced.x)));
}

fn ln_T(a: T) -> T { return joined_ln_T(reduce_log_T(a)); }
fn quick_ln_T(a: T) -> T { return joined_ln_T(reduce_normal_log_T(to_bits_T(a))); }

fn log2_T(a: T) -> T {
    let reduced = reduce_log_T(a);
    return hide_T(fma(small_ln_1p_T(reduced.x), log2_e_T, reduced.y));
}

// Powers of ten have whole logarithms.
fn log10_T(a: T) -> T {
    let reduced = reduce_log_T(a);
    let small = fma(small_ln_1p_T(reduced.x), 0.4342944819032518, reduced.y * log10_2_T.y);
    return hide_T(fma(reduced.y, log10_2_T.x, hide_T(small)));
}

fn ln_1p_T(a: T) -> T {
    let sum = ordered_sum_T(1.0, a);
    let reduced = reduce_log_T(sum.x);
    // Near zero `a` is itself an `f`. Further out, what the sum lost is made up to first order.
    let is_near = is_zero_T(reduced.y);
    let lost = select(sum.y / sum.x, T(), is_near | !is_finite_T(reduced.y));
    let small = hide_T(small_ln_1p_T(select(reduced.x, hide_T(a), is_near)) + lost);
    return copysign_T(fma(reduced.y, 0.6931471805599453, small), a);
}

// With a dozen more bits than `T` has: a power multiplies this error by up to the exponent range.
fn wide_ln_T(a: T) -> vec2<T> {
    let reduced = reduce_log_T(a);
    let f = reduced.x;
    let k = hide_T(reduced.y);
    let divisor = ordered_sum_T(2.0, f);
    let inverse = 1.0 / divisor.x;
    let estimate = hide_T(f * inverse);
    let s = vec2(estimate, fma(-estimate, divisor.y, residual_T(estimate, divisor.x, f)) * inverse);
    let z = wide_mul_T(s, s);
    let factor = ordered_sum_T(two_thirds_T.x, fma(z.x + z.y, atanh_series_T(z.x), two_thirds_T.y));
    let small = wide_add_T(2.0 * s, wide_mul_T(wide_mul_T(s, z), factor));
    let sum = wide_add_T(k * ln_2_T, small);
    return select(vec2(k, 0.0), ordered_sum_T(sum.x, sum.y), is_finite_T(k));
}

// Wide, so that powers of the base have whole logarithms wherever Rust's do.
fn log_T(a: T, base: T) -> T { return div_T(wide_ln_T(a).x, wide_ln_T(base).x); }

fn powf_T(a: T, b: T) -> T {
    // Usually a constant, which leaves only this product.
    if to_bits_T(b) == to_bits_T(2.0) {
        return powi_T(a, 2);
    }
    let exponent = wide_mul_T(wide_ln_T(abs_T(a)), vec2(hide_T(b), 0.0));
    let is_one = (magnitude_T(b) < (ONE_U << FRACTION)) | (magnitude_T(a) == to_bits_T(1.0));
    let power = select(wide_exp_T(exponent), T(1.0), is_one);
    if is_sign_positive_T(a) {
        return power;
    }
    let is_whole = to_bits_T(trunc_T(b)) == to_bits_T(b);
    let is_odd = is_whole & (to_bits_T(2.0 * trunc_T(0.5 * b)) != to_bits_T(b));
    let has_no_root = !is_whole & is_finite_T(a) & !is_zero_T(a);
    let is_nan = has_no_root | (is_nan_T(b) & !is_nan_T(a));
    return select(select(power, neg_T(power), is_odd & !is_nan_T(b)), nan_T(), is_nan);
}

// std computes these three by formula, and not to the last place. They follow it step by step, to
// agree with it where it is off.
fn asinh_T(a: T) -> T {
    let x = abs_T(a);
    let inverse = recip_T(x);
    return copysign_T(ln_1p_T(x + div_T(x, hypot_T(1.0, inverse) + inverse)), a);
}

fn acosh_T(a: T) -> T {
    let x = hide_T(a);
    return ln_T(x + hide_T(sqrt_T(hide_T(x - 1.0)) * sqrt_T(hide_T(x + 1.0))));
}

fn atanh_T(a: T) -> T {
    let x = hide_T(a);
    return hide_T(0.5 * ln_1p_T(div_T(2.0 * x, hide_T(1.0 - x))));
}

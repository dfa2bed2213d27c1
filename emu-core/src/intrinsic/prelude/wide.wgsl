// Arithmetic that keeps its rounding errors. A *wide* number is a `vec2<T>` that stands for the
// exact sum of its parts, of which `y` is much the smaller.

#for float fused
fn mul_add_T(a: T, b: T, c: T) -> T { return hide_T(fma(hide_T(a), hide_T(b), hide_T(c))); }

// `c - a * b`, exact where the two nearly cancel. The operands must be hidden or constant.
fn residual_T(a: T, b: T, c: T) -> T { return hide_T(fma(-a, b, c)); }

// Whether `a` is positive, and of a size at which a finite residual beside it is exact.
fn is_moderate_T(a: T) -> bool { return a > power_of_two_T(2 * FRACTION - BIAS); }

#for float
// The upper half of `a`'s significand, rounded, so that products of halves are exact.
fn upper_half_T(a: T) -> T {
    let unit = ONE_U << (FRACTION / 2 + 1);
    return hide_T(from_bits_T((to_bits_T(a) + unit / 2) & ~(unit - 1)));
}

// Dekker's product.
fn residual_T(a: T, b: T, c: T) -> T {
    let product = hide_T(a * b);
    let a1 = upper_half_T(a);
    let b1 = upper_half_T(b);
    let a2 = hide_T(a - a1);
    let b2 = hide_T(b - b1);
    let error = hide_T(hide_T(hide_T(hide_T(a1 * b1 - product) + a1 * b2) + a2 * b1) + a2 * b2);
    return hide_T(hide_T(c - product) - error);
}

// Narrower than with a fused `fma`: the halves of a quotient of two such numbers must be normal.
fn is_moderate_T(a: T) -> bool {
    let limit = (BIAS - FRACTION) / 2 - 2;
    return (a > power_of_two_T(-limit)) & (a < power_of_two_T(limit));
}

fn exact_product_T(a: T, b: T) -> vec2<T> {
    let product = hide_T(a * b);
    return vec2(product, -residual_T(a, b, product));
}

// `a` must be zero or have no smaller an exponent than `b`.
fn ordered_sum_T(a: T, b: T) -> vec2<T> {
    let sum = hide_T(hide_T(a) + hide_T(b));
    return vec2(sum, hide_T(hide_T(b) - hide_T(sum - hide_T(a))));
}

fn exact_sum_T(a: T, b: T) -> vec2<T> {
    let swap = abs(a) < abs(b);
    return ordered_sum_T(select(a, b, swap), select(b, a, swap));
}

// `a` must be zero or have no smaller an exponent than `b`.
fn wide_add_T(a: vec2<T>, b: vec2<T>) -> vec2<T> {
    let sum = ordered_sum_T(a.x, b.x);
    return vec2(sum.x, hide_T(sum.y + a.y + b.y));
}

fn wide_mul_T(a: vec2<T>, b: vec2<T>) -> vec2<T> {
    let product = exact_product_T(a.x, b.x);
    return vec2(product.x, fma(a.x, b.y, fma(a.y, b.x, product.y)));
}

// Boldo and Melquiond's method: the low parts are added with rounding to odd, which keeps enough
// of them for the last sum to round correctly.
fn mul_add_T(a: T, b: T, c: T) -> T {
    if !is_finite_T(a) | !is_finite_T(b) | (a == 0.0) | (b == 0.0) {
        return hide_T(hide_T(hide_T(a) * hide_T(b)) + hide_T(c));
    }
    if is_zero_T(c) {
        return hide_T(hide_T(a) * hide_T(b));
    }
    let binade = binade_T(a) + binade_T(b);
    let gap = binade_T(c) - binade;
    if !is_finite_T(c) | (gap > FRACTION + 4) {
        return hide_T(c);
    }
    let product = exact_product_T(flip_T(significand_T(a), a), flip_T(significand_T(b), b));
    // Far below the product, all that matters of `c` is its sign.
    let addend = flip_T(significand_T(c) * power_of_two_T(max(gap, -2 * FRACTION - 4)), c);
    let high = exact_sum_T(product.x, addend);
    let low = exact_sum_T(high.y, product.y);
    let inexact = !is_zero_T(low.y);
    let inwards = inexact & (is_sign_negative_T(low.x) != is_sign_negative_T(low.y));
    let odd = from_bits_T((to_bits_T(low.x) - U(inwards)) | U(inexact));
    let sum = exact_sum_T(high.x, hide_T(odd));
    return scale_rounded_T(sum.x, flip_T(sum.y, sum.x), binade);
}

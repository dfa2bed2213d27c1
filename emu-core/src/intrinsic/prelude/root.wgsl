// Roots. The square root is correctly rounded in the way that `divide.wgsl` describes.

// NVIDIA's estimate is so near that one correction always does. A special operand makes it NaN.
#for f32 sound fused
fn quick_sqrt_T(a: T) -> T {
    let inverse = inverseSqrt(a);
    let estimate = hide_T(a * inverse);
    return hide_T(fma(fma(-estimate, estimate, a), 0.5 * inverse, estimate));
}

fn sqrt_is_quick_T(a: T) -> bool { return quick_sqrt_T(a) > 0x1p-40; }

#for float
fn roots_T(a: T) -> vec2<T> {
    let inverse = inverseSqrt(a);
    let estimate = hide_T(a * inverse);
    return corrections_T(estimate, residual_T(estimate, estimate, hide_T(a)) * (0.5 * inverse));
}

fn quick_sqrt_T(a: T) -> T { return roots_T(a).x; }

fn sqrt_is_quick_T(a: T) -> bool {
    let both = roots_T(a);
    return (both.x == both.y) & is_moderate_T(a);
}

fn sqrt_T(a: T) -> T {
    let quick = quick_sqrt_T(a);
    if sqrt_is_quick_T(a) {
        return quick;
    }
    return sqrt_slowly_T(a);
}

fn sqrt_slowly_T(a: T) -> T {
    if to_bits_T(a) - 1 >= EXPONENT - 1 {
        return select(hide_T(a), nan_T(), to_bits_T(a) > SIGN);
    }
    let binade = binade_T(a);
    let square = hide_T(significand_T(a) * power_of_two_T(binade & 1));
    let near = root_T(square);
    let other = towards_T(near, residual_T(near, near, square));
    // Tuckerman's test: no float lies between this product and the square of the midpoint.
    let root = select(min(near, other), max(near, other), residual_T(near, other, square) > 0.0);
    return hide_T(root * power_of_two_T(binade >> 1u));
}

// The square root to barely over half an ulp, for a positive, moderate `a`.
fn root_T(a: T) -> T {
    let inverse = inverseSqrt(a);
    let estimate = hide_T(a * inverse);
    return hide_T(fma(residual_T(estimate, estimate, hide_T(a)), 0.5 * inverse, estimate));
}

fn hypot_T(a: T, b: T) -> T {
    let larger = from_bits_T(max(magnitude_T(a), magnitude_T(b)));
    let smaller = from_bits_T(min(magnitude_T(a), magnitude_T(b)));
    // Scaled to near one, the squares neither overflow nor vanish.
    let binade = clamp(exponent_T(larger), 1 - BIAS, BIAS - 1);
    let x = hide_T(larger * power_of_two_T(-binade));
    let y = hide_T(smaller * power_of_two_T(-binade));
    let root = select(root_T(fma(x, x, y * y)) * power_of_two_T(binade), T(), is_zero_T(x));
    return hide_T(select(root, infinity_T(), is_infinite_T(a) | is_infinite_T(b)));
}

fn cbrt_T(a: T) -> T {
    // The offset makes the division round down.
    let third = (binade_T(a) + 3000) / 3 - 1000;
    let cube = hide_T(significand_T(a) * power_of_two_T(binade_T(a) - 3 * third));
    var root = cbrt_step_T(cube, hide_T(T(exp2(log2(f32(cube)) / 3.0))));
    if BITS == 64u {
        root = cbrt_step_T(cube, root);
    }
    let regular = copysign_T(root * power_of_two_T(third), a);
    return select(regular, hide_T(a), is_zero_T(a) | !is_finite_T(a));
}

// A step of Newton's method, which doubles the number of correct bits.
fn cbrt_step_T(cube: T, root: T) -> T {
    let square = exact_product_T(root, root);
    let rest = hide_T(fma(-square.y, root, residual_T(square.x, root, cube)));
    return hide_T(root + rest / (3.0 * square.x));
}

// Trigonometry. An angle is reduced to a number of quarter turns and a rest of about `pi / 4` or
// less. The rest can be tiny, so `pi / 2` is needed to far more bits than the angle has.

#for float
const quarter_turn_f32 = vec3<T>(1.5707964, -4.371139e-08, -1.7151245e-15);
const quarter_turn_f64 = vec3<T>(1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33);

// A NaN may go either way.
fn angle_is_quick_T(a: T) -> bool { return abs(hide_T(a)) < power_of_two_T(FRACTION * 3 / 4); }

// The rest of `|a|`, and a float whose lowest two bits count its quarter turns.
fn reduce_angle_T(a: T) -> vec2<T> {
    if angle_is_quick_T(a) {
        return reduce_small_angle_T(a);
    }
    return reduce_large_angle_T(abs_T(a));
}

fn reduce_small_angle_T(angle: T) -> vec2<T> {
    let a = abs(hide_T(angle));
    let shifted = hide_T(fma(a, 0.6366197723675814, shifter_T));
    let k = unshift_T(shifted);
    let rest = residual_T(k, quarter_turn_T.y, residual_T(k, quarter_turn_T.x, a));
    return vec2(hide_T(fma(k, -quarter_turn_T.z, rest)), shifted);
}

// Payne and Hanek's method: the significand times three words of `2 / pi`. The bits before those
// words give whole turns, and the bits after them too little to matter.
fn reduce_large_angle_T(a: T) -> vec2<T> {
    let start = u32(exponent_T(a) - FRACTION - 2) + BITS;
    let words = two_over_pi_U(start / BITS);
    let shift = vec3(start % BITS);
    let window = (words.xyz << shift) | ((words.yzw >> vec3(1u)) >> (BITS - 1u - shift));
    let significand = (to_bits_T(a) & ~EXPONENT) | (ONE_U << FRACTION);
    let carried = mul_high_U(significand, window.z);
    let low = significand * window.y + carried;
    let high = significand * window.x + mul_high_U(significand, window.y) + U(low < carried);

    // The top two bits count quarter turns. The others, read as signed, go in three exact pieces.
    let spare = BITS - (FRACTION + 1);
    let upper = (high << 2u) | (low >> (BITS - 2u));
    let first = T(S(upper) >> spare) * power_of_two_T(-FRACTION - 1);
    let middle = ((upper << (FRACTION + 1)) | ((low << 2u) >> spare)) >> spare;
    let second = T(middle) * power_of_two_T(-2 * FRACTION - 2);
    let third = T(low << (FRACTION + 3 - spare)) * power_of_two_T(-2 * FRACTION - 2 - i32(BITS));
    let rest = wide_mul_T(ordered_sum_T(first, second) + vec2(0.0, third), quarter_turn_T.xy);
    let turns = shifter_T + T(u32((high + (SIGN >> 2u)) >> (BITS - 2u)));
    return vec2(select(nan_T(), hide_T(rest.x + hide_T(rest.y)), is_finite_T(a)), hide_T(turns));
}

// Four words of the binary expansion of `2 / pi`, whose word 0 is its whole part. Choosing them
// without an array keeps the shader out of scratch memory.
#for unsigned
fn two_over_pi_u32(first: u32) -> vec4<T> {
    let a = vec4(0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u);
    let b = vec4(0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu);
    let early = select(a, vec4(a.yzw, b.x), first == 1u);
    let late = select(vec4(a.zw, b.xy), vec4(a.w, b.xyz), first == 3u);
    return select(select(early, late, first >= 2u), b, first >= 4u);
}

fn two_over_pi_u64(first: u32) -> vec4<T> {
    let words = array(
        0x0000000000000000lu, 0xa2f9836e4e441529lu, 0xfc2757d1f534ddc0lu, 0xdb6295993c439041lu,
        0xfe5163abdebbc561lu, 0xb7246e3a424dd2e0lu, 0x06492eea09d1921clu, 0xfe1deb1cb129a73elu,
        0xe88235f52ebb4484lu, 0xe99c7026b45f7e41lu, 0x3991d639835339f4lu, 0x9c845f8bbdf9283blu,
        0x1ff897ffde05980flu, 0xef2f118b5a0a6d1flu, 0x6d367ecf27cb09b7lu, 0x4f463f669e5fea2dlu,
        0x7527bac7ebe5f17blu, 0x3d0739f78a5292ealu, 0x6bfb5fb11f8d5d08lu, 0x56033046fc7b6bablu,
    );
    return vec4(words[first], words[first + 1u], words[first + 2u], words[first + 3u]);
}

#for float
fn small_sin_T(r: T) -> T { return fma(r * (r * r), sin_series_T(r * r), r); }
fn small_cos_T(r: T) -> T { return fma(r * r, cos_series_T(r * r), 1.0); }

// The sine of a reduced angle and `more` quarter turns, negated if `sign` has the sign bit.
fn turned_sin_T(reduced: vec2<T>, more: U, sign: U) -> T {
    let turns = to_bits_T(reduced.y) + more;
    let unsigned = select(small_sin_T(reduced.x), small_cos_T(reduced.x), (turns & 1) != 0);
    return flip_T(unsigned, from_bits_T((turns << (BITS - 2u)) ^ sign));
}

fn sin_T(a: T) -> T { return turned_sin_T(reduce_angle_T(a), 0, to_bits_T(a)); }
fn cos_T(a: T) -> T { return turned_sin_T(reduce_angle_T(a), 1, 0); }
fn quick_sin_T(a: T) -> T { return turned_sin_T(reduce_small_angle_T(a), 0, to_bits_T(a)); }
fn quick_cos_T(a: T) -> T { return turned_sin_T(reduce_small_angle_T(a), 1, 0); }

fn tan_T(a: T) -> T {
    let reduced = reduce_angle_T(a);
    let r = reduced.x;
    let tangent = hide_T(fma(r * (r * r), tan_series_T(r * r), r));
    let is_odd = (to_bits_T(reduced.y) & 1) != 0;
    return flip_T(select(tangent, quotient_T(-1.0, tangent), is_odd), a);
}

// `asin(x)` up to a half. Beyond it, `acos(x)`, which is `2 asin(sqrt((1 - x) / 2))`.
fn asin_or_acos_T(x: T) -> T {
    let is_far = x > 0.5;
    let z = hide_T(select(x * x, fma(x, -0.5, 0.5), is_far));
    let linear = select(x, select(2.0 * root_T(z), T(), is_zero_T(z)), is_far);
    let angle = fma(linear * z, asin_series_T(z), linear);
    return hide_T(select(angle, nan_T(), to_bits_T(x) > to_bits_T(1.0)));
}

// `turns` quarter turns less `angle`.
fn complement_T(turns: T, angle: T) -> T {
    return hide_T(turns * quarter_turn_T.x + hide_T(turns * quarter_turn_T.y - hide_T(angle)));
}

fn asin_T(a: T) -> T {
    let x = abs_T(a);
    let angle = asin_or_acos_T(x);
    let far = hide_T(quarter_turn_T.x - angle) + quarter_turn_T.y;
    return copysign_T(select(angle, far, x > 0.5), a);
}

fn acos_T(a: T) -> T {
    let x = abs_T(a);
    let angle = asin_or_acos_T(x);
    let far = select(angle, complement_T(2.0, angle), is_sign_negative_T(a));
    return select(complement_T(1.0, flip_T(angle, a)), far, x > 0.5);
}

fn small_atan_T(x: T) -> T { return fma(x * (x * x), atan_series_T(x * x), x); }

fn atan_T(a: T) -> T {
    let x = abs_T(a);
    let angle = small_atan_T(hide_T(select(x, 1.0 / x, x > 1.0)));
    return copysign_T(select(angle, complement_T(1.0, angle), x > 1.0), a);
}

fn atan2_T(y: T, x: T) -> T {
    let smaller = min(magnitude_T(x), magnitude_T(y));
    let larger = max(magnitude_T(x), magnitude_T(y));
    // Two zeros have a slope of zero, and two infinities one of one.
    let quotient = div_T(from_bits_T(smaller), from_bits_T(larger));
    let slope = select(quotient, T(larger != 0), (smaller == larger) & (larger <= EXPONENT));
    let angle = small_atan_T(slope);
    let steep = complement_T(1.0, flip_T(angle, x));
    let flat = select(angle, complement_T(2.0, angle), is_sign_negative_T(x));
    return copysign_T(select(flat, steep, magnitude_T(y) > magnitude_T(x)), y);
}

fn to_degrees_T(a: T) -> T { return hide_T(hide_T(a) * 57.29577951308232); }
fn to_radians_T(a: T) -> T { return hide_T(hide_T(a) * 0.017453292519943295); }

// `fast_math`: the device's own operations. What has no `fast_` function here stays as it is.

// The device's own would round the quotient: see `bare_trunc`.
#for f64 !sound
fn fast_rem_T(a: T, b: T) -> T { return a - b * bare_trunc_T(a / b); }

#for float
fn fast_neg_T(a: T) -> T { return -a; }
fn fast_abs_T(a: T) -> T { return abs(a); }
fn fast_div_T(a: T, b: T) -> T { return a / b; }
fn fast_rem_T(a: T, b: T) -> T { return a % b; }
fn fast_recip_T(a: T) -> T { return 1.0 / a; }
fn fast_sqrt_T(a: T) -> T { return sqrt(a); }
fn fast_mul_add_T(a: T, b: T, c: T) -> T { return fma(a, b, c); }
fn fast_eq_T(a: T, b: T) -> bool { return a == b; }
fn fast_ne_T(a: T, b: T) -> bool { return a != b; }
fn fast_lt_T(a: T, b: T) -> bool { return a < b; }
fn fast_gt_T(a: T, b: T) -> bool { return a > b; }
fn fast_le_T(a: T, b: T) -> bool { return a <= b; }
fn fast_ge_T(a: T, b: T) -> bool { return a >= b; }
fn fast_min_T(a: T, b: T) -> T { return min(a, b); }
fn fast_max_T(a: T, b: T) -> T { return max(a, b); }
fn fast_clamp_T(a: T, low: T, high: T) -> T { return clamp(a, low, high); }
fn fast_floor_T(a: T) -> T { return bare_floor_T(a); }
fn fast_ceil_T(a: T) -> T { return bare_ceil_T(a); }
fn fast_trunc_T(a: T) -> T { return bare_trunc_T(a); }
fn fast_round_ties_even_T(a: T) -> T { return bare_round_T(a); }
fn fast_fract_T(a: T) -> T { return a - bare_trunc_T(a); }
fn fast_hypot_T(a: T, b: T) -> T { return sqrt(a * a + b * b); }

// WGSL has none of these for `f64`.
#for f32
fn fast_exp_T(a: T) -> T { return exp(a); }
fn fast_exp2_T(a: T) -> T { return exp2(a); }
fn fast_ln_T(a: T) -> T { return log(a); }
fn fast_log2_T(a: T) -> T { return log2(a); }
fn fast_log10_T(a: T) -> T { return log2(a) * 0.30103; }
fn fast_log_T(a: T, base: T) -> T { return log2(a) / log2(base); }
fn fast_powf_T(a: T, b: T) -> T { return pow(a, b); }
fn fast_sin_T(a: T) -> T { return sin(a); }
fn fast_cos_T(a: T) -> T { return cos(a); }
fn fast_tan_T(a: T) -> T { return tan(a); }
fn fast_asin_T(a: T) -> T { return asin(a); }
fn fast_acos_T(a: T) -> T { return acos(a); }
fn fast_atan_T(a: T) -> T { return atan(a); }
fn fast_atan2_T(y: T, x: T) -> T { return atan2(y, x); }
fn fast_sinh_T(a: T) -> T { return sinh(a); }
fn fast_cosh_T(a: T) -> T { return cosh(a); }
// Some devices divide one exponential by another, which gives NaN once they overflow.
fn fast_tanh_T(a: T) -> T { return tanh(clamp(a, -10.0, 10.0)); }
fn fast_asinh_T(a: T) -> T { return asinh(a); }
fn fast_acosh_T(a: T) -> T { return acosh(a); }
fn fast_atanh_T(a: T) -> T { return atanh(a); }

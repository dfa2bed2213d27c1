// `fast_math`: the device's own operations. What has no `fast_` function here stays as it is.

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
fn fast_le_T(a: T, b: T) -> bool { return a <= b; }
fn fast_ge_T(a: T, b: T) -> bool { return a >= b; }
fn fast_min_T(a: T, b: T) -> T { return min(a, b); }
fn fast_max_T(a: T, b: T) -> T { return max(a, b); }
fn fast_clamp_T(a: T, low: T, high: T) -> T { return clamp(a, low, high); }
fn fast_floor_T(a: T) -> T { return floor(a); }
fn fast_ceil_T(a: T) -> T { return ceil(a); }
fn fast_trunc_T(a: T) -> T { return trunc(a); }
fn fast_round_ties_even_T(a: T) -> T { return round(a); }
fn fast_fract_T(a: T) -> T { return a - trunc(a); }

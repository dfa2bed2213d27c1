// The operators of `bool` and of the integers that the device has.

#for u32|u16|i32|i16|long
// NVIDIA's compiler can leave garbage where it has recognised two bytes being swapped. The extra
// operation shares an instruction with the operator, but keeps it from packing bytes in one step.
fn or_T(a: T, b: T) -> T { return (a ^ T(opaque_zero())) | b; }
fn xor_T(a: T, b: T) -> T { return (a ^ T(opaque_zero())) ^ b; }

#for u32
fn join_T(a: T, b: T) -> T { return a | b; }

// The word that starts `count` bits, fewer than 32, into the pair.
#for u32 int64
fn funnel_T(low: T, high: T, count: T) -> T { return T(from_words_u64(low, high) >> count); }
#for u32
fn funnel_T(low: T, high: T, count: T) -> T {
    return (low >> count) | ((high << 1u) << (31u - count));
}

#for any
fn identity_T(a: T) -> T { return a; }
fn select_T(condition: bool, a: T, b: T) -> T { return select(b, a, condition); }

#for bool
fn not_T(a: T) -> T { return !a; }
fn xor_T(a: T, b: T) -> T { return a != b; }
fn lt_T(a: T, b: T) -> bool { return !a & b; }
fn le_T(a: T, b: T) -> bool { return !a | b; }
fn min_T(a: T, b: T) -> T { return a & b; }
fn max_T(a: T, b: T) -> T { return a | b; }

#for narrow unsigned
fn not_T(a: T) -> T { return a ^ MAX; }

// NVIDIA's driver (580) turns `if a > b { a - b } else { 0 }` and its kin into a saturating
// subtraction, whose upper word is garbage. It cannot match a twin with the subtraction's operand.
#for long
fn twin_T(a: T) -> T { return a ^ T(opaque_zero()); }
fn eq_T(a: T, b: T) -> bool { return a == twin_T(b); }
fn ne_T(a: T, b: T) -> bool { return a != twin_T(b); }
fn lt_T(a: T, b: T) -> bool { return a < twin_T(b); }
fn le_T(a: T, b: T) -> bool { return a <= twin_T(b); }

#for int|bool
fn not_T(a: T) -> T { return ~a; }
fn and_T(a: T, b: T) -> T { return a & b; }
fn or_T(a: T, b: T) -> T { return a | b; }
fn xor_T(a: T, b: T) -> T { return a ^ b; }
fn eq_T(a: T, b: T) -> bool { return a == b; }
fn ne_T(a: T, b: T) -> bool { return a != b; }
fn lt_T(a: T, b: T) -> bool { return a < b; }
fn le_T(a: T, b: T) -> bool { return a <= b; }
fn gt_T(a: T, b: T) -> bool { return lt_T(b, a); }
fn ge_T(a: T, b: T) -> bool { return le_T(b, a); }
fn min_T(a: T, b: T) -> T { return min(a, b); }
fn max_T(a: T, b: T) -> T { return max(a, b); }
fn clamp_T(a: T, low: T, high: T) -> T { return min_T(max_T(a, low), high); }

// A narrow integer is held extended to 32 bits; `wrap` restores that.
#for narrow unsigned
fn wrap_T(a: T) -> T { return a & MAX; }
#for narrow signed
fn wrap_T(a: T) -> T { return (a << (32u - BITS)) >> (32u - BITS); }

#for narrow
fn add_T(a: T, b: T) -> T { return wrap_T(a + b); }
fn sub_T(a: T, b: T) -> T { return wrap_T(a - b); }
fn mul_T(a: T, b: T) -> T { return wrap_T(a * b); }
fn shl_T(a: T, count: u32) -> T { return wrap_T(a << (count & (BITS - 1u))); }

#for int|float
fn add_T(a: T, b: T) -> T { return a + b; }
fn sub_T(a: T, b: T) -> T { return a - b; }
fn mul_T(a: T, b: T) -> T { return a * b; }

#for int
fn neg_T(a: T) -> T { return sub_T(T(), a); }
fn shl_T(a: T, count: u32) -> T { return a << (count & (BITS - 1u)); }
fn shr_T(a: T, count: u32) -> T { return a >> (count & (BITS - 1u)); }
fn shl_T_V(a: T, count: V) -> T { return shl_T(a, word0_V(count)); }
fn shr_T_V(a: T, count: V) -> T { return shr_T(a, word0_V(count)); }

// NVIDIA's driver (580) can get `a / 2 + 5` wrong in 64 bits, if it sees both constants.
// Most are indices, and the division in 32 bits is several times faster.
#for u64
fn div_T(a: T, b: T) -> T {
    if word1_T(a | b) == 0u {
        return twin_T(T(div_u32(u32(a), u32(b))));
    }
    return twin_T(a / max(b, ONE));
}

fn rem_T(a: T, b: T) -> T {
    if word1_T(a | b) == 0u {
        return T(rem_u32(u32(a), u32(b)));
    }
    return a % max(b, ONE);
}

#for i64
fn div_T(a: T, b: T) -> T { return twin_T(a / select(b, ONE, (b == 0) | div_overflows_T(a, b))); }

// The divisions that Rust panics for are undefined on the device, so they divide by one instead.
// That is also the wrapped result of `MIN / -1`.
#for unsigned
fn div_T(a: T, b: T) -> T { return a / max(b, ONE); }
fn rem_T(a: T, b: T) -> T { return a % max(b, ONE); }

#for signed
fn div_T(a: T, b: T) -> T { return a / select(b, ONE, (b == 0) | div_overflows_T(a, b)); }
// Vulkan leaves `%` undefined for negative operands.
fn rem_T(a: T, b: T) -> T { return sub_T(a, mul_T(div_T(a, b), b)); }

// The methods of integers that count and move bits.

// Drivers and naga take WGSL's bit functions on 32 bits only, so these go word by word.
#for long
fn count_ones_T(a: T) -> u32 { return countOneBits(word0_T(a)) + countOneBits(word1_T(a)); }

fn leading_zeros_T(a: T) -> u32 {
    let high = word1_T(a);
    return select(countLeadingZeros(high), 32u + countLeadingZeros(word0_T(a)), high == 0u);
}

fn trailing_zeros_T(a: T) -> u32 {
    let low = word0_T(a);
    return select(countTrailingZeros(low), 32u + countTrailingZeros(word1_T(a)), low == 0u);
}

fn reverse_bits_T(a: T) -> T {
    return from_words_T(reverseBits(word1_T(a)), reverseBits(word0_T(a)));
}

fn swap_bytes_T(a: T) -> T {
    return from_words_T(swap_bytes_u32(word1_T(a)), swap_bytes_u32(word0_T(a)));
}

#for int
fn count_ones_T(a: T) -> u32 { return countOneBits(word0_T(a)); }
fn count_zeros_T(a: T) -> u32 { return BITS - count_ones_T(a); }
fn leading_zeros_T(a: T) -> u32 { return countLeadingZeros(word0_T(a)) - (32u - BITS); }
fn leading_ones_T(a: T) -> u32 { return leading_zeros_T(not_T(a)); }
fn trailing_zeros_T(a: T) -> u32 { return min(countTrailingZeros(word0_T(a)), BITS); }
fn trailing_ones_T(a: T) -> u32 { return trailing_zeros_T(not_T(a)); }
fn reverse_bits_T(a: T) -> T { return from_words_T(reverseBits(word0_T(a)) >> (32u - BITS)); }

fn swap_bytes_T(a: T) -> T {
    let word = word0_T(a);
    let swapped = rotate_left_u32(word & 0xff00ff00u, 8u) | rotate_left_u32(word & 0xff00ffu, 24u);
    return from_words_T(swapped >> (32u - BITS));
}

fn rotate_left_T(a: T, count: u32) -> T {
    return or_T(shl_T(a, count), cast_U_T(shr_U(cast_T_U(a), 0u - count)));
}

fn rotate_right_T(a: T, count: u32) -> T { return rotate_left_T(a, 0u - count); }
fn unbounded_shl_T(a: T, count: u32) -> T { return select(T(), shl_T(a, count), count < BITS); }

fn unbounded_shr_T(a: T, count: u32) -> T {
    return select(shr_T(shr_T(a, BITS - 1u), 1u), shr_T(a, count), count < BITS);
}

//! Reductions into the host's variables. Checked sums never overflow, and float sums never round.

use super::*;

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    case("sum into a capture", "()", "host let mut %r = t.below(9) as i32; ... t.see(\"%r\", &[%r]); ==> \
        %r #(+= -=) $u8 as i32;").needs(Needs::Host),
    case("sum into a capture", "()", "host let mut %r = t.below(9) as u64; ... t.see(\"%r\", &[%r]); ==> \
        %r = %r + $u32 as u64;").needs(Needs::Host),
    case("sum into a capture", "()", "host let mut %r: @I = t.any(); ... t.see(\"%r\", &[%r]); ==> \
        %r = %r.wrapping_#(add sub mul)($I);").needs(Needs::Host),
    case("float sum into a capture", "()", "host let mut %r = t.below(9) as @F; ... t.see(\"%r\", &[%r]); ==> \
        %r #(+= -=) $F as i8 as @F;").needs(Needs::HostInexact),
    case("other reduction", "()", "host let mut %r: @I = t.any(); ... t.see(\"%r\", &[%r]); ==> \
        %r = %r.#(min max)($I);").needs(Needs::Host),
    case("other reduction", "()", "host let mut %r: @F = t.any(); ... t.see(\"%r\", &[%r + 0.0]); ==> \
        %r = %r.#(min max)($F);").needs(Needs::Host),
    case("other reduction", "()", "host let mut %r: @B = t.any(); ... t.see(\"%r\", &[%r]); ==> \
        %r #(^= |= &=) $B;").needs(Needs::Host),
    case("other reduction", "()", "host let mut %r: bool = t.any(); ... t.see(\"%r\", &[%r]); ==> \
        if $bool { %r = #(true false); }").needs(Needs::Host),
    case("reduction into a part", "()", "host let mut %r: (@I, @B) = t.any(); ... t.see(\"%r\", &[%r]); ==> \
        %r.0 = %r.0.max($I);\n%r.1 ^= $B;").needs(Needs::Host),
    case("reduction into a part", "()", "host let mut %r = t.vec::<@I>(3); ... t.see(\"%r\", &%r); ==> \
        %r[1] = %r[1].wrapping_add($I);").needs(Needs::Host),
];

//! Floats. Rust leaves open the sign of a NaN and of `0.0.max(-0.0)`, so no case shows either.

use super::*;

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    case("float arithmetic", "F", "($!F #(+ - * /) $!F)").needs(Needs::Exact),
    case("float arithmetic", "F", "($F * $F #(+ -) $F)").needs(Needs::Exact),
    case("float arithmetic", "F", "($F as i8 as @F * ($F as i8 as @F) #(+ -) $F as i8 as @F)"),
    case("float arithmetic", "F", "($!F #(/ %) $!F)"),
    case("float arithmetic", "F", "(-$!F)"),
    case("float method", "F", "$F.#(abs signum floor ceil trunc round round_ties_even fract recip sqrt)()"),
    case("float method", "F", "($F.#(min max)($F) + 0.0)"),
    case("float method", "F", "$F.clamp(-#(1.0 7.5), #(0.5 100.0))"),
    case("float method", "F", "$F.copysign($F.max(-1.0))"),
    case("float method", "F", "$F.#(rem_euclid div_euclid midpoint)($F)").needs(Needs::Exact),
    case("float method", "F", "($F as i8 as @F).mul_add(#(2.0 -0.5), $F as i8 as @F)"),
    case("float test", "bool", "$F.is_#(nan infinite finite normal)()"),
    case("float test", "bool", "$F.max(-1.0).is_sign_#(positive negative)()"),
    case("float test", "bool", "$F.max(-9.0).total_cmp(&$F.max(-9.0)).is_#(lt eq ge)()"),
    case("float test", "bool", "$F.partial_cmp(&$F).is_some_and(|%a| %a.is_#(lt ne ge)())"),
    case("float test", "bool", "($F.classify() == std::num::FpCategory::#(Nan Infinite Normal))"),
    case("float bits", "u32", "$f32.max(-9.0).to_bits()"),
    case("float bits", "u64", "$f64.max(-9.0).to_bits()"),
    case("float bits", "f32", "f32::from_bits($u32 >> 9 | 0x3f80_0000)"),
    case("float constant", "F", "std::@F::consts::#(PI E LN_2)"),
    case("f16 operation", "f16", "($f16 #(+ - * /) $f16)").needs(Needs::Exact),
    case("f16 operation", "f16", "(-$f16)"),
    case("f16 operation", "f16", "f16::from_f32($f32)"),
    case("f16 operation", "f32", "$f16.to_f32()"),
    case("f16 operation", "f64", "f64::from($f16)"),
    case("f16 operation", "bool", "($f16 #(== < >=) $f16)"),
    case("transcendental", "()", "host let mut %b = vec![0 as @F; len]; ... t.see_nearly(\"%b\", &%b); ==> \
        %b[i] = $F.#(sin cos tan atan asin exp exp2 exp_m1 ln ln_1p log2 log10 tanh sinh cbrt)();").needs(Needs::Outermost),
    case("transcendental", "()", "host let mut %b = vec![0 as @F; len]; ... t.see_nearly(\"%b\", &%b); ==> \
        %b[i] = $F.#(powf hypot atan2)($F);").needs(Needs::Outermost),
];

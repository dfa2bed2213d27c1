//! What panics for some data.

use super::*;

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    case("assert", "()", "#(assert debug_assert)!($bool || $bool);").needs(Needs::Risk),
    case("assert", "()", "assert!($I != 7, \"it is {} and {:?}\", $J, $P);").needs(Needs::Risk),
    case("assert", "()", "#(assert_ne debug_assert_ne assert_eq)!($P, $P);").needs(Needs::Risk),
    case("assert", "()", "let %a = $W;\nassert!(%a % 16 != 11, \"{%a}\"); $let<a:W>").needs(Needs::Risk),
    case("panic", "()", "if $I == 3 { #(panic unreachable)!(\"at {}\", $N); }").needs(Needs::Risk),
    case("panic", "T", "(if $u8 == 9 { #(unreachable todo)!() } else { $T })").needs(Needs::Risk),
    case("failing operation", "T", "$?T.unwrap()").needs(Needs::Risk),
    case("failing operation", "T", "$?T.expect(\"a value\")").needs(Needs::Risk),
    case("failing operation", "T", "$&T[$usize % 4]").needs(Needs::Risk),
    case("failing operation", "*T", "$&T[$usize % 2..$usize % 4].iter().copied()").needs(Needs::Risk),
    case("failing operation", "I", "($I #(/ %) $I)").needs(Needs::Risk),
    case("failing operation", "I", "$I.#(strict_add strict_mul rem_euclid)($I)").needs(Needs::Risk),
    case("failing operation", "I", "$I.clamp(2, $I)").needs(Needs::Risk),
    case("failing operation", "u32", "$I.ilog2()").needs(Needs::Risk),
];

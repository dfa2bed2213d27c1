//! Declarations and assignments.

use super::*;

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    case("let", "()", "let %a = $!T; $let<a:T>"),
    case("let", "()", "let %a: @N = $!N; $let<a:N>"),
    case("let mut", "()", "let mut %a = $!T; $let<mut a:T>\n$do"),
    case("let mut", "()", "let mut %a = $![T]; $let<mut a:[T]>\n$do"),
    case("deferred let", "()", "let %a: @T;\nif $bool { %a = $T; } else { %a = $T; } $let<a:T>"),
    code("let pattern", "()", Generator::let_pattern),
    code("nested range", "()", Generator::axis).needs(Needs::Axis),
    case("assignment", "= T", "%p = $!T;"),
    case("assignment", "= T", "if $bool { %p = $T; }"),
    case("assignment", "= T", "(%p, _) = ($T, $U);"),
    case("compound assignment", "= B", "%p #(^= |= &=) $!B;"),
    case("compound assignment", "= I", "%p #(+= -= *=) $!I;").needs(Needs::Wrapping),
    case("compound assignment", "= I", "%p #(/= %= <<= >>=) #(1 3 7);"),
    case("compound assignment", "= I", "%p = %p.#(wrapping_add wrapping_mul min max)($I);"),
    case("compound assignment", "= F", "%p #(+= -= *= /=) $!F;").needs(Needs::Exact),
    case("evaluation order", "= B", "%p = %p ^ { %p = $B; $B };"),
    case("mutable reference", "mut T", "{\nlet %r = &mut %p;\n$do<mut *r:T>}"),
    case("mutable reference", "mut ?T", "if let Some(%r) = &mut %p {\n$do<mut *r:T>}"),
    case("mem", "mut T", "{\nlet mut %a = $T;\nstd::mem::swap(&mut %a, &mut %p);\n$do<mut a:T>}"),
    case("mem", "mut T", "{\nlet %a = std::mem::replace(&mut %p, $T);\n$do<a:T>}"),
    case("slice mutation", "mut &T", "%p.fill($T);"),
    case("slice mutation", "mut &T", "%p.reverse();"),
    case("slice mutation", "mut &T", "{\nlet %r = &mut %p[..];\n%r.swap(0, $usize % %r.len());\n}"),
    case("slice mutation", "mut &T", "%p[..1].copy_from_slice(&$&T[..1]);"),
    case("slice mutation", "mut &T", "if let Some(%r) = %p.get_mut($usize % 4) { *%r = $T<*r:T>; }"),
    case("slice mutation", "mut &T", "{\nlet (%a, %b) = %p.split_at_mut(1);\n%b.fill(%a[0]);\n}"),
    case("iter_mut", "mut &T", "'%l: for %r in %p.iter_mut().#(rev() skip(1) step_by(2) take(9)) {\n$loop<mut *r:T>}").needs(Needs::Time),
    case("iter_mut", "mut &T", "%p.iter_mut().zip($*U).for_each(|(%r, %a)| *%r = $T<*r:T,a:U>);"),
    case("chosen reference", "mut T", "{\nlet mut %a = $T;\nlet %r = if $bool { &mut %a } else { &mut %p };\n$do<mut *r:T>}"),
];

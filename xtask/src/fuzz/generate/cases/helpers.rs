//! `#[gpu_fn]` functions, methods, traits and operators.

use super::*;

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    case("helper", "T", "#[gpu_fn] fn %f(%a: @U, mut %b: @T) -> @T { $^T<a:U,mut b:T> } ==> %f($!U, $!T)"),
    case("helper", "T", "#[gpu_fn] fn %f(%a: &@U) -> @T { if $bool<*a:U> { return $T<*a:U>; } $^T<*a:U> } ==> %f(&$U)"),
    case("helper with a slice", "T", "#[gpu_fn] fn %f(%a: &[@U]) -> @T { $^T<*a:&U> } ==> %f($&U)"),
    case("helper with &mut", "mut T", "#[gpu_fn] fn %f(%a: &mut @T, %b: @U) { $do<mut *a:T,b:U> } ==> %f(&mut %p, $U);"),
    case("helper with &mut", "mut &T", "#[gpu_fn] fn %f(%a: &mut [@T], %b: @U) { $do<mut *a:&T,b:U> } ==> %f(&mut %p[..], $U);"),
    case("generic helper", "T", "#[gpu_fn] fn %f<X: Copy>(c: bool, a: X, b: X) -> X { if c { a } else { b } } ==> %f($bool, $T, $T)"),
    case("generic helper", "T", "#[gpu_fn] fn %f<X: Copy, const L: usize>(a: [X; L], at: usize) -> X { a[at % L] } ==> %f($[T], $usize)"),
    case("generic helper", "P", "#[gpu_fn] fn %f<X: PartialOrd>(a: X, b: X) -> X { if a < b { b } else { a } } ==> %f::<@P>($P, $P)"),
    case("helper with impl Fn", "T", "#[gpu_fn] fn %f(f: impl Fn(@T) -> @T, a: @T) -> @T { f(f(a)) } ==> %f(|%a| $T<a:T>, $T)"),
    case("?", "T", "#[gpu_fn] fn %f(%a: @?U) -> @?T { let %b = %a?; $^?T<b:U> } ==> %f($?U).unwrap_or($T)"),
    case("?", "T", "$?T?").needs(Needs::OptionResult),
    case("method", "T", "#[gpu_fn] impl @R { fn %f(&self, %a: @U) -> @T { $^T<*self:R,a:U> } } ==> $R.%f($U)"),
    case("method", "R", "#[gpu_fn] impl @R { fn %f(%a: @U) -> Self { $^R<a:U> } } ==> @R::%f($U)"),
    case("method", "mut R", "#[gpu_fn] impl @R { fn %f(&mut self, %a: @U) { $do<mut *self:R,a:U> } } ==> %p.%f($U);"),
    case("trait", "T", "#[gpu_fn] trait %Q: Copy { fn %f(self) -> @T; fn %g(self) -> @T { self.%f() } }\n\
        #[gpu_fn] impl %Q for @U { fn %f(self) -> @T { $^T<self:U> } } ==> $U.%g()"),
    // Helpers use no operators of the user's, so that none calls itself.
    case("user's operator", "R", "#[gpu_fn] impl std::ops::Add for @R { type Output = Self; \
        fn add(self, %a: Self) -> Self { $^R<self:R,a:R> } } ==> ($R + $R)").needs(Needs::Buffers),
    case("user's operator", "R", "#[gpu_fn] impl std::ops::Neg for @R { type Output = Self; \
        fn neg(self) -> Self { $^R<self:R> } } ==> (-$R)").needs(Needs::Buffers),
    case("user's operator", "mut R", "#[gpu_fn] impl std::ops::MulAssign<@P> for @R { \
        fn mul_assign(&mut self, %a: @P) { $do<mut *self:R,a:P> } } ==> %p *= $P;").needs(Needs::Buffers),
    case("user's operator", "N", "#[gpu_fn] impl std::ops::Mul<@N> for @R { type Output = @N; \
        fn mul(self, %a: @N) -> @N { $^N<self:R,a:N> } } ==> ($R * $N)").needs(Needs::Buffers),
    case("function value", "T", "#[gpu_fn] fn %g(%a: @U) -> @T { $^T<a:U> }\n\
        #[gpu_fn] fn %f(f: impl Fn(@U) -> @T, a: @U) -> @T { f(a) } ==> %f(%g, $U)"),
    case("function value", "*T", "#[gpu_fn] fn %f(%a: @U) -> @T { $^T<a:U> } ==> $*U.map(%f)"),
    case("helper that gives an iterator", "~T", "#[gpu_fn] fn %f(%a: &[@T]) -> impl Iterator<Item = @T> { \
        %a.iter().copied().filter(|%b| $bool<*b:T>) } ==> %f($&T)"),
    case("closure from the host", "T", "host let %x: @V = t.any(); let %f = |%a: @U| $T<a:U,x:V>; ==> %f($U)").needs(Needs::Buffers),
    case("From", "R", "#[gpu_fn] impl From<@P> for @R { fn from(%a: @P) -> Self { $^R<a:P> } } ==> @R::from($P)").needs(Needs::Buffers),
];

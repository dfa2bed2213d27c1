//! What iterations share beyond one total: bins, scattered stores, running totals and output.

use super::*;

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    case("histogram", "()", "host let mut %b = vec![0u32; #(1 7 300)]; ... t.see(\"%b\", &%b); ==> \
        {\nlet %a = $usize % %b.len();\n%b[%a] += $u8 as u32;\n}").needs(Needs::Host),
    case("histogram", "()", "host let mut %b = t.vec::<@I>(5); ... t.see(\"%b\", &%b); ==> \
        {\nlet %a = $usize % 5;\n%b[%a] = %b[%a].#(wrapping_add min max)($I);\n}").needs(Needs::Host),
    case("scatter", "()", "host let mut %b = t.vec::<@T>(9); ... t.see(\"%b\", &%b); ==> \
        %b[($'usize ^ i ^ 1) % 9] = $'T;").needs(Needs::Outermost),
    case("scan", "()", "host let (mut %r, mut %b) = (t.any::<@I>(), t.vec(n)); ... t.see(\"%b\", &%b); t.see(\"%r\", &[%r]); ==> \
        %r = %r.#(wrapping_add max)($'I);\n%b[i] = %r;").needs(Needs::Outermost),
    case("push", "()", "host let mut %b = t.vec::<@T>(#(0 2)); ... t.see(\"%b\", &%b); ==> \
        if $'bool { %b.push($'T); }").needs(Needs::Outermost),
    case("best and where", "()", "host let (mut %r, mut %q) = (t.any::<@I>(), 999); ... t.see(\"%r\", &[(%r, %q)]); ==> \
        {\nlet %a = $'I;\nif %a #(< > >=) %r { %r = %a; %q = i; }\n}").needs(Needs::Outermost),
];

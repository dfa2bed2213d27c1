//! Arithmetic on the loop's index, and guards: what the range analysis reasons about, to drop checks
//! and to narrow 64-bit integers.

use super::*;

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    case("index arithmetic", "I", "(i as @I).wrapping_mul($=I).wrapping_#(add sub)($I)").needs(Needs::Buffers),
    case("index arithmetic", "I", "(((i as i64 - #(1 5 70)) #(/ % >> & *) #(2 3 4 15)) as @I)").needs(Needs::Buffers),
    case("index arithmetic", "I", "(((i as u64 * #(3 65537 0x400_0000 0xffff_ffff) + $u8 as u64) #(/ % >> &) #(1 4 7 31)) as @I)").needs(Needs::Buffers),
    case("index arithmetic", "I", "((i as isize - w as isize).#(abs() pow(3) rem_euclid(4) div_euclid(-3) clamp(-2,3) signum()) as @I)").needs(Needs::Buffers),
    case("index arithmetic", "bool", "(i #(+ % * /) #(1 2 w) #(< <= == != >=) #(1 4 w n))").needs(Needs::Buffers),
    case("narrow value", "I", "(($J as #(u8 i8 i16 u32 i32) as i64 #(+ - *) $J as #(u8 i16) as i64) as @I)"),
    case("guard", "T", "({ let %a = $I; if %a #(< <= == != > >=) $=I { $T<a:I> } else { $T<a:I> } })"),
    case("guard", "I", "({ let (%a, %b) = ($I / 2, $I / 2); if %a #(> >=) %b { %a - %b } else { %b - %a } })"),
    case("guard", "T", "host let %b = t.vec::<@T>(n); ==> \
        ({ let %a = i as i32 + $i32 % 3; %b[%a.clamp(0, n as i32 - 1) as usize] })").needs(Needs::Buffers),
    case("guard", "T", "host let %b = t.vec::<@T>(n); ==> \
        ({ let %a = $usize % 4; if i >= %a && i - %a + 1 < n { %b[i + 1 - %a] } else { $T } })").needs(Needs::Buffers),
    case("guard", "T", "host let %b = t.vec::<@T>(n); ==> \
        ({ let %a = $usize; if %a < %b.len() { %b[%a] } else { $T } })").needs(Needs::Buffers),
    case("guard", "T", "host let %b = t.vec::<@T>(n); ==> \
        %b.get(i.wrapping_#(add sub mul)($usize)).copied().unwrap_or($T)").needs(Needs::Buffers),
    case("index arithmetic", "I", "(($J as #(i64 u64) #(/ %) #(2 7 64 1000 0x1_0000_0001)) as @I)"),
    case("window", "()", "host let %b = t.vec::<@U>(n); ==> \
        '%l: for %a in i.saturating_sub(#(0 1 3))..(i + #(1 2 w)).min(n) {\nlet %c = %b[%a];\n$loop<a:usize,c:U>}").needs(Needs::Buffers),
    case("window", "()", "'%l: for %a in (i as i32 - #(1 2)).max(#(0 3))..=i as i32 + 1 {\n$loop<a:i32>}").needs(Needs::Buffers),
    case("row", "I", "host let %b = t.vec::<@I>(n * (w + 9) + 1); ==> \
        ({ let mut %a = $I; for %c in #(0 1 w)..w + 9 { %a = %a.rotate_left(1) ^ %b[i * (w + 9) + %c + #(0 1)] ^ %b[(i + 1) * (w + 9) - %c]; } %a })").needs(Needs::Buffers),
    case("carried index", "usize", "host let %b = t.vec::<@I>(w + 5); ==> \
        ({ let (%k, mut %a, mut %c) = ($I, 0usize, %b.len()); while %a < %c { let %m = (%a + %c) / 2; if %b[%m] < %k { %a = %m + 1 } else { %c = %m } } %a })").needs(Needs::Buffers),
    case("carried index", "usize", "host let %b = t.vec::<@I>(w + 5); ==> \
        ({ let (%k, mut %a, mut %c) = ($I, i % 3, i % 2); for %m in 0..w + 4 { if %b[%m] ^ %k #(< >=) %b[%a] { %a = %m + #(0 1); %c += 1; } } %a + %c + %b[%c] as u8 as usize })").needs(Needs::Buffers),
    case("bad index", "T", "host let %b = t.vec::<@T>(n); ==> \
        %b[i #(+ - *) $usize % 3]").needs(Needs::RiskWithBuffers),
    case("bad index", "T", "host let %b = t.vec::<@T>(n); ==> \
        ({ let %a = $usize % 3; if i + %a <= n { %b[i + %a] } else { $T } })").needs(Needs::RiskWithBuffers),
];

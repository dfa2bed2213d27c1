//! Branches, loops, jumps and closures.

use super::*;

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    case("if", "T", "(if $!bool { $!T } else { $!T })"),
    case("if", "()", "if $!bool {\n$do}"),
    case("if", "()", "if $!bool {\n$do} else if $bool {\n$do} else {\n$do}"),
    code("match", "T", Generator::match_),
    code("match", "()", Generator::match_),
    code("match", "bool", Generator::matches),
    code("if let", "T", Generator::if_let),
    code("if let", "()", Generator::if_let),
    code("let else", "()", Generator::let_else).needs(Needs::Exit),
    case("block", "T", "({ ${T })"),
    case("labelled block", "()", "'%l: {\n$block}"),
    case("labelled block", "T", "('%l: { if $bool { break '%l $T; } $T })"),
    case("jump", "()", "if $bool { $jump; }").needs(Needs::Exit),
    case("jump", "T", "(if $bool { $!T } else { $jump })").needs(Needs::Exit),
    case("for", "()", "'%l: for %a in 0..#(1 3 4)usize {\n$loop<a:usize>}").needs(Needs::Time),
    case("for", "()", "'%l: for %a in $I % 3..=($I) % 5 {\n$loop<a:I>}").needs(Needs::Time),
    case("for", "()", "'%l: for %a in @I::MAX - 2..=($I).max(@I::MAX - 1) {\n$loop<a:I>}").needs(Needs::Time),
    case("for over an iterator", "()", "'%l: for %a in $'~U {\n$loop<a:U>}").needs(Needs::Time),
    case("for over an iterator", "()", "'%l: for %a in $'&U {\n$loop<*a:U>}").needs(Needs::Time),
    case("while", "()", "let mut %a = $W % 16;\n'%l: while %a > 0 && $bool<a:W> {\n%a /= 2;\n$loop<a:W>}").needs(Needs::Time),
    case("while", "()", "let mut %a = Some($u8 % 4);\n'%l: while let Some(%b) = %a {\n%a = %b.checked_sub(1);\n$loop<b:u8>}").needs(Needs::Time),
    case("counter", "()", "let (mut %a, %b) = ($I % 3, $I % 6);\nwhile %a < %b {\n'%l: {\n$block<a:I>}\n%a += 1;\n}\n$do<a:I>").needs(Needs::Time),
    case("counter", "()", "let (mut %a, %b) = ($I, $I);\nfor _ in $J % 2#(.. ..=)$J % 5 {\n%a = %a.wrapping_#(add sub)(%b);\n$do<a:I>%a = %a.wrapping_add(1);\n}\n$do<a:I>").needs(Needs::Time),
    case("loop", "()", "let mut %a = 0u32;\n'%l: loop {\n%a += 1;\nif %a > $u32 % 4 { break; }\n$loop<a:u32>}").needs(Needs::Time),
    case("loop", "T", "({ let mut %a = 0u8; loop { %a += 1; if %a > 2 || $bool<a:u8> { break $T<a:u8>; } } })").needs(Needs::Time),
    case("closure", "T", "({ let %f = |%a: @U| $T<a:U>; if $bool { %f($U) } else { %f($U) } })"),
    case("closure", "T", "(|%a: @U, %b: @V| -> @T { $^T<a:U,b:V> })($U, $V)"),
    case("closure", "mut T", "{\nlet %r = &mut %p;\nlet mut %f = |%a: @U| *%r = $T<a:U,*r:T>;\n%f($U);\n%f($U);\n}"),
    case("closure", "T", "({ let mut %a = $T; let %f = move || %a; %a = $T; if $bool { %a } else { %f() } })"),
];

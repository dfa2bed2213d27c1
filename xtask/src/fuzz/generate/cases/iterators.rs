//! Iterator chains inside an iteration.

use super::*;

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    case("range", "*usize", "($usize % 3..$usize % 7)"),
    case("range", "~I", "($I % 3..=$I % 5)"),
    case("range", "*T", "(0..$u8 % 5).map(|%a| $T<a:u8>)"),
    case("array iterator", "*T", "$[T].into_iter()"),
    case("chunks and windows", "*T", "$&U.#(chunks chunks_exact windows)(#(1 2 3)).map(|%a| $T<*a:&U>)"),
    case("map", "*T", "$*U.map(|%a| $T<a:U>)"),
    case("map", "~T", "$~U.map(|%a| $T<a:U>)"),
    case("rev", "*T", "$*T.rev()"),
    case("skip, take and step_by", "*T", "$*T.#(skip take)($usize % 4)"),
    case("skip, take and step_by", "*T", "$*T.step_by(1 + $usize % 3)"),
    case("skip, take and step_by", "~T", "$~T.#(skip(1) take(2) step_by(2))"),
    case("zip", "*T", "$*U.zip($*V).map(|(%a, %b)| $T<a:U,b:V>)"),
    case("enumerate", "*T", "$*U.enumerate().map(|(%a, %b)| $T<a:usize,b:U>)"),
    case("enumerate", "~T", "$~U.enumerate().map(|(%a, %b)| $T<a:usize,b:U>)"),
    case("filter", "~T", "$~T.#(filter take_while)(|%a| $bool<*a:T>)"),
    case("filter", "~T", "$*T.filter(|%a| $bool<*a:T>).rev()"),
    case("filter", "~T", "$~U.filter_map(|%a| $?T<a:U>)"),
    case("sum", "I", "$~I.#(sum product)::<@I>()").needs(Needs::Wrapping),
    case("sum", "I", "($~J.map(|%a| %a as u8 as u32).sum::<u32>() as @I)"),
    case("sum", "F", "$~F.#(sum product)::<@F>()").needs(Needs::Exact),
    case("sum", "F", "$~F.map(|%a| %a as i8 as @F).sum::<@F>()"),
    case("count", "usize", "$~U.count()"),
    case("fold", "T", "$~U.fold($T, |%a, %b| $T<a:T,b:U>)"),
    case("fold", "I", "$~I.fold($I, @I::#(min max wrapping_add))"),
    case("fold", "?T", "$~T.reduce(|%a, %b| $T<a:T,b:T>)"),
    case("search", "bool", "$~U.#(any all)(|%a| $bool<a:U>)"),
    case("search", "usize", "$~U.position(|%a| $bool<a:U>).unwrap_or(99)"),
    case("search", "?T", "$~T.find(|%a| $bool<*a:T>)"),
    case("search", "?T", "$~T.last()"),
    case("min and max", "?O", "$~O.#(min max)()"),
    case("min and max", "O", "$~O.#(min max)().unwrap_or($O)"),
    case("min and max", "?T", "$~T.#(min max)_by_key(|%a| $I<*a:T>)"),
    case("min and max", "?O", "$~O.#(min max)_by(|%a, %b| %b.cmp(%a))"),
    case("min and max", "usize", "$*F.map(|%a| %a as i8 as @F).enumerate().#(min max)_by(|%a, %b| \
        %b.1.partial_cmp(&%a.1).unwrap()).map_or(9, |%a| %a.0)"),
    case("min and max", "usize", "$*F.map(|%a| %a as i8 as @F).enumerate().#(min max)_by(|%a, %b| \
        %a.1.total_cmp(&%b.1)).map_or(9, |%a| %a.0)"),
];

//! Every operator and method: its types, its panics and its WGSL function.

use super::row::Slot::{self, Count, Free, Is, Same, Signed, Unsigned};
use super::row::{ANY, BOOL, FLOAT, INT, NUMBER, Panic, Row, SIGNED, Types, UNSIGNED, row};
use crate::ir::Op;
use crate::ir::Scalar::{Bool, F16, F32, F64, I8, I32, U8, U16, U32, U64};

const ADD: Panic = Panic::when("add_overflows", "attempt to add with overflow");
const SUB: Panic = Panic::when("sub_overflows", "attempt to subtract with overflow");
const MUL: Panic = Panic::when("mul_overflows", "attempt to multiply with overflow");
const NEG: Panic = Panic::when("neg_overflows", "attempt to negate with overflow");
const SHL: Panic = Panic::when("shift_overflows", "attempt to shift left with overflow");
const SHR: Panic = Panic::when("shift_overflows", "attempt to shift right with overflow");
const DIV: Panic = Panic::when("div_overflows", "attempt to divide with overflow");
const REM: Panic = Panic::when("div_overflows", "attempt to calculate the remainder with overflow");
const DIV_ZERO: Panic = Panic::when("divisor_is_zero", "attempt to divide by zero");
const REM_ZERO: Panic =
    Panic::when("divisor_is_zero", "attempt to calculate the remainder with a divisor of zero");
const POW: Panic = MUL.tested_by("pow_overflows");
const ADD_SIGNED: Panic = ADD.tested_by("add_signed_overflows");
const SUB_SIGNED: Panic = SUB.tested_by("sub_signed_overflows");
const ADD_UNSIGNED: Panic = ADD.tested_by("add_unsigned_overflows");
const SUB_UNSIGNED: Panic = SUB.tested_by("sub_unsigned_overflows");
const SIGNED_DIFF: Panic = SUB.tested_by("signed_diff_overflows");
const NEXT_POWER: Panic = ADD.tested_by("next_power_overflows");
const NEXT_MULTIPLE: Panic = ADD.tested_by("next_multiple_overflows");
const ROOT: Panic =
    Panic::when("is_negative", "argument of integer square root cannot be negative");
const LOG: Panic = Panic::when("is_below_one", "argument of integer logarithm must be positive");
const LOG_BASE: Panic =
    Panic::when("base_is_below_two", "base of integer logarithm must be at least 2");
const CLAMP: Panic = Panic::when("bounds_cross", "min > max. min = {1}, max = {2}");
const CLAMP_FLOAT: Panic =
    Panic::when("bounds_are_unordered", "min > max, or either was NaN. min = {1}, max = {2}");
const CLAMP_ASSERT: Panic = Panic::when("bounds_fail_assertion", "assertion failed: min <= max");

const BYTE: Types = Types::of(&[U8]);

const fn unary(name: &'static str, receivers: Types) -> Row {
    row(name, receivers, &[], Same)
}

const fn binary(name: &'static str, receivers: Types) -> Row {
    row(name, receivers, &[Same], Same)
}

const fn predicate(name: &'static str, receivers: Types, arguments: &'static [Slot]) -> Row {
    row(name, receivers, arguments, Is(Bool))
}

/// The row that describes `op`.
pub fn row_of(op: Op) -> Row {
    match op {
        Op::Add => binary("add", NUMBER).panics(const { &[ADD.in_debug()] }),
        Op::Sub => binary("sub", NUMBER).panics(const { &[SUB.in_debug()] }),
        Op::Mul => binary("mul", NUMBER).panics(const { &[MUL.in_debug()] }),
        Op::Div => binary("div", NUMBER).panics(&[DIV_ZERO, DIV]),
        Op::Rem => binary("rem", NUMBER).panics(&[REM_ZERO, REM]),
        // Unsigned too, for `checked_neg`.
        Op::Neg => unary("neg", NUMBER).panics(const { &[NEG.in_debug()] }),
        Op::Not => unary("not", INT.or(BOOL)),
        Op::And => binary("and", INT.or(BOOL)),
        Op::Or => binary("or", INT.or(BOOL)),
        Op::Xor => binary("xor", INT.or(BOOL)),
        Op::Shl => row("shl", INT, &[Count], Same).panics(const { &[SHL.in_debug()] }),
        Op::Shr => row("shr", INT, &[Count], Same).panics(const { &[SHR.in_debug()] }),
        Op::Eq => predicate("eq", ANY, &[Same]),
        Op::Ne => predicate("ne", ANY, &[Same]),
        Op::Lt => predicate("lt", ANY, &[Same]),
        Op::Le => predicate("le", ANY, &[Same]),
        Op::Gt => predicate("gt", ANY, &[Same]),
        Op::Ge => predicate("ge", ANY, &[Same]),
        Op::Min => binary("min", ANY),
        Op::Max => binary("max", ANY),
        Op::Select => row("select", BOOL, &[Free, Free], Free),
        Op::Cast(Bool) => row("cast", BOOL, &[], Is(Bool)),
        Op::Cast(to) => row("cast", ANY, &[], Is(to)),
        Op::Word(0) => row("word0", ANY, &[], Is(U32)),
        Op::Word(_) => row("word1", ANY, &[], Is(U32)),
        Op::FromWords(ty) => {
            let more: &[Slot] = if ty.bytes() == 8 { &[Same] } else { &[] };
            row("from_words", Types::of(&[U32]), more, Is(ty))
        }
        Op::Method(method) => method.row(),
    }
}

#[rustfmt::skip]
pub static METHODS: &[Row] = &[
    // Integers and floats.
    unary("abs", SIGNED.or(FLOAT)).panics(&[NEG.in_debug()]),
    unary("signum", SIGNED.or(FLOAT)),
    row("clamp", ANY, &[Same, Same], Same).panics(&[CLAMP, CLAMP_FLOAT, CLAMP_ASSERT]),
    binary("midpoint", NUMBER),
    binary("div_euclid", NUMBER).panics(&[DIV_ZERO, DIV]),
    binary("rem_euclid", NUMBER).panics(&[REM_ZERO, REM]),

    // Integer arithmetic.
    row("pow", INT, &[Is(U32)], Same).panics(&[POW.in_debug()]),
    row("abs_diff", INT, &[Same], Unsigned),
    row("unsigned_abs", SIGNED, &[], Unsigned),
    row("cast_signed", UNSIGNED, &[], Signed),
    row("cast_unsigned", SIGNED, &[], Unsigned),
    predicate("is_positive", SIGNED, &[]),
    predicate("is_negative", SIGNED, &[]),
    binary("div_ceil", UNSIGNED).panics(&[DIV_ZERO]),
    predicate("is_multiple_of", UNSIGNED, &[Same]),
    binary("next_multiple_of", UNSIGNED).panics(&[REM_ZERO, NEXT_MULTIPLE.in_debug()]),
    predicate("is_power_of_two", UNSIGNED, &[]),
    unary("next_power_of_two", UNSIGNED).panics(&[NEXT_POWER.in_debug()]),
    unary("isqrt", INT).panics(&[ROOT]),
    row("ilog", INT, &[Same], Is(U32)).panics(&[LOG_BASE, LOG.tested_by("first_is_below_one")]),
    row("ilog2", INT, &[], Is(U32)).panics(&[LOG]),
    row("ilog10", INT, &[], Is(U32)).panics(&[LOG]),

    // Bits.
    row("count_ones", INT, &[], Is(U32)),
    row("count_zeros", INT, &[], Is(U32)),
    row("leading_zeros", INT, &[], Is(U32)),
    row("leading_ones", INT, &[], Is(U32)),
    row("trailing_zeros", INT, &[], Is(U32)),
    row("trailing_ones", INT, &[], Is(U32)),
    row("rotate_left", INT, &[Is(U32)], Same),
    row("rotate_right", INT, &[Is(U32)], Same),
    row("unbounded_shl", INT, &[Is(U32)], Same),
    row("unbounded_shr", INT, &[Is(U32)], Same),
    unary("reverse_bits", INT),
    unary("swap_bytes", INT),
    unary("to_be", INT).via("swap_bytes"),
    unary("to_le", INT).via("identity"),
    unary("from_be", INT).via("swap_bytes").hidden(),
    unary("from_le", INT).via("identity").hidden(),

    binary("wrapping_add", INT).via("add"),
    binary("wrapping_sub", INT).via("sub"),
    binary("wrapping_mul", INT).via("mul"),
    binary("wrapping_div", INT).via("div").panics(&[DIV_ZERO]),
    binary("wrapping_rem", INT).via("rem").panics(&[REM_ZERO]),
    binary("wrapping_div_euclid", INT).via("div_euclid").panics(&[DIV_ZERO]),
    binary("wrapping_rem_euclid", INT).via("rem_euclid").panics(&[REM_ZERO]),
    unary("wrapping_neg", INT).via("neg"),
    unary("wrapping_abs", SIGNED).via("abs"),
    row("wrapping_shl", INT, &[Is(U32)], Same).via("shl"),
    row("wrapping_shr", INT, &[Is(U32)], Same).via("shr"),
    row("wrapping_pow", INT, &[Is(U32)], Same).via("pow"),
    row("wrapping_add_signed", UNSIGNED, &[Signed], Same).via("add_signed"),
    row("wrapping_sub_signed", UNSIGNED, &[Signed], Same).via("sub_signed"),
    row("wrapping_add_unsigned", SIGNED, &[Unsigned], Same).via("add_unsigned"),
    row("wrapping_sub_unsigned", SIGNED, &[Unsigned], Same).via("sub_unsigned"),

    binary("saturating_add", INT),
    binary("saturating_sub", INT),
    binary("saturating_mul", INT),
    binary("saturating_div", INT).panics(&[DIV_ZERO]),
    unary("saturating_neg", SIGNED),
    unary("saturating_abs", SIGNED),
    row("saturating_pow", INT, &[Is(U32)], Same),
    row("saturating_add_signed", UNSIGNED, &[Signed], Same),
    row("saturating_sub_signed", UNSIGNED, &[Signed], Same),
    row("saturating_add_unsigned", SIGNED, &[Unsigned], Same),
    row("saturating_sub_unsigned", SIGNED, &[Unsigned], Same),

    binary("strict_add", INT).via("add").panics(&[ADD]),
    binary("strict_sub", INT).via("sub").panics(&[SUB]),
    binary("strict_mul", INT).via("mul").panics(&[MUL]),
    binary("strict_div", INT).via("div").panics(&[DIV_ZERO, DIV]),
    binary("strict_rem", INT).via("rem").panics(&[REM_ZERO, REM]),
    binary("strict_div_euclid", INT).via("div_euclid").panics(&[DIV_ZERO, DIV]),
    binary("strict_rem_euclid", INT).via("rem_euclid").panics(&[REM_ZERO, REM]),
    unary("strict_neg", INT).via("neg").panics(&[NEG]),
    unary("strict_abs", SIGNED).via("abs").panics(&[NEG]),
    row("strict_shl", INT, &[Is(U32)], Same).via("shl").panics(&[SHL]),
    row("strict_shr", INT, &[Is(U32)], Same).via("shr").panics(&[SHR]),
    row("strict_pow", INT, &[Is(U32)], Same).via("pow").panics(&[POW]),
    row("strict_add_signed", UNSIGNED, &[Signed], Same).via("add_signed").panics(&[ADD_SIGNED]),
    row("strict_sub_signed", UNSIGNED, &[Signed], Same).via("sub_signed").panics(&[SUB_SIGNED]),
    row("strict_add_unsigned", SIGNED, &[Unsigned], Same).via("add_unsigned").panics(&[ADD_UNSIGNED]),
    row("strict_sub_unsigned", SIGNED, &[Unsigned], Same).via("sub_unsigned").panics(&[SUB_UNSIGNED]),

    binary("unchecked_add", INT).via("add"),
    binary("unchecked_sub", INT).via("sub"),
    binary("unchecked_mul", INT).via("mul"),
    unary("unchecked_neg", SIGNED).via("neg"),
    row("unchecked_shl", INT, &[Is(U32)], Same).via("shl"),
    row("unchecked_shr", INT, &[Is(U32)], Same).via("shr"),

    // std has these only with a prefix, such as `checked_`.
    row("add_signed", UNSIGNED, &[Signed], Same).panics(&[ADD_SIGNED.in_debug()]).hidden(),
    row("sub_signed", UNSIGNED, &[Signed], Same).panics(&[SUB_SIGNED.in_debug()]).hidden(),
    row("add_unsigned", SIGNED, &[Unsigned], Same).panics(&[ADD_UNSIGNED.in_debug()]).hidden(),
    row("sub_unsigned", SIGNED, &[Unsigned], Same).panics(&[SUB_UNSIGNED.in_debug()]).hidden(),
    row("signed_diff", UNSIGNED, &[Same], Signed).panics(&[SIGNED_DIFF]).hidden(),

    // The upper half of what `carrying_mul` gives.
    binary("mul_high", UNSIGNED).hidden(),

    // `|`, where it cannot be swapping two bytes.
    binary("join", Types::of(&[U32])).hidden(),
    row("funnel", Types::of(&[U32]), &[Same, Same], Same).hidden(),

    // The tests of panics.
    predicate("add_overflows", INT, &[Same]).hidden(),
    predicate("sub_overflows", INT, &[Same]).hidden(),
    predicate("mul_overflows", INT, &[Same]).hidden(),
    predicate("div_overflows", SIGNED, &[Same]).hidden(),
    predicate("neg_overflows", INT, &[]).hidden(),
    predicate("shift_overflows", INT, &[Count]).hidden(),
    predicate("pow_overflows", INT, &[Is(U32)]).hidden(),
    predicate("add_signed_overflows", UNSIGNED, &[Signed]).hidden(),
    predicate("sub_signed_overflows", UNSIGNED, &[Signed]).hidden(),
    predicate("add_unsigned_overflows", SIGNED, &[Unsigned]).hidden(),
    predicate("sub_unsigned_overflows", SIGNED, &[Unsigned]).hidden(),
    predicate("signed_diff_overflows", UNSIGNED, &[Same]).hidden(),
    predicate("next_power_overflows", UNSIGNED, &[]).hidden(),
    predicate("next_multiple_overflows", UNSIGNED, &[Same]).hidden(),
    predicate("divisor_is_zero", INT, &[Same]).hidden(),
    predicate("is_below_one", INT, &[]).hidden(),
    predicate("first_is_below_one", INT, &[Same]).hidden(),
    predicate("base_is_below_two", INT, &[Same]).hidden(),
    predicate("bounds_cross", INT, &[Same, Same]).hidden(),
    predicate("bounds_are_unordered", Types::of(&[F32, F64]), &[Same, Same]).hidden(),
    predicate("bounds_fail_assertion", Types::of(&[Bool, F16]), &[Same, Same]).hidden(),

    // Bytes as text.
    predicate("is_ascii", BYTE, &[]),
    predicate("is_ascii_alphabetic", BYTE, &[]),
    predicate("is_ascii_alphanumeric", BYTE, &[]),
    predicate("is_ascii_control", BYTE, &[]),
    predicate("is_ascii_digit", BYTE, &[]),
    predicate("is_ascii_graphic", BYTE, &[]),
    predicate("is_ascii_hexdigit", BYTE, &[]),
    predicate("is_ascii_lowercase", BYTE, &[]),
    predicate("is_ascii_punctuation", BYTE, &[]),
    predicate("is_ascii_uppercase", BYTE, &[]),
    predicate("is_ascii_whitespace", BYTE, &[]),
    predicate("eq_ignore_ascii_case", BYTE, &[Same]),
    unary("to_ascii_lowercase", BYTE),
    unary("to_ascii_uppercase", BYTE),

    // The representation of floats.
    row("to_bits", FLOAT, &[], Unsigned),
    row("f16_from_bits", Types::of(&[U16]), &[], Is(F16)).hidden(),
    row("f32_from_bits", Types::of(&[U32]), &[], Is(F32)).hidden(),
    row("f64_from_bits", Types::of(&[U64]), &[], Is(F64)).hidden(),
    row("total_cmp", FLOAT, &[Same], Is(I8)),
    predicate("is_nan", FLOAT, &[]),
    predicate("is_infinite", FLOAT, &[]),
    predicate("is_finite", FLOAT, &[]),
    predicate("is_normal", FLOAT, &[]),
    predicate("is_subnormal", FLOAT, &[]),
    predicate("is_sign_positive", FLOAT, &[]),
    predicate("is_sign_negative", FLOAT, &[]),
    binary("copysign", FLOAT),
    unary("next_up", FLOAT),
    unary("next_down", FLOAT),

    // Float arithmetic.
    unary("floor", FLOAT),
    unary("ceil", FLOAT),
    unary("trunc", FLOAT),
    unary("round", FLOAT),
    unary("round_ties_even", FLOAT),
    unary("fract", FLOAT),
    unary("recip", FLOAT).slow(),
    unary("sqrt", FLOAT).slow(),
    row("mul_add", FLOAT, &[Same, Same], Same),
    row("powi", FLOAT, &[Is(I32)], Same),
    binary("abs_sub", FLOAT),
    binary("hypot", FLOAT).slow(),
    unary("cbrt", FLOAT).slow(),

    // The usual paths of some functions, and whether they give the answer.
    binary("quick_div", FLOAT).hidden(),
    unary("quick_sqrt", FLOAT).hidden(),
    unary("quick_exp", FLOAT).hidden(),
    unary("quick_ln", FLOAT).hidden(),
    unary("quick_sin", FLOAT).hidden(),
    unary("quick_cos", FLOAT).hidden(),
    predicate("div_is_quick", FLOAT, &[Same]).hidden(),
    predicate("sqrt_is_quick", FLOAT, &[]).hidden(),
    predicate("exp_is_quick", FLOAT, &[]).hidden(),
    predicate("ln_is_quick", FLOAT, &[]).hidden(),
    predicate("angle_is_quick", FLOAT, &[]).hidden(),
    unary("twin", FLOAT).hidden(),

    // Exponentials and logarithms.
    unary("exp", FLOAT).slow(),
    unary("exp2", FLOAT).slow(),
    unary("exp_m1", FLOAT).slow(),
    unary("ln", FLOAT).slow(),
    unary("ln_1p", FLOAT).slow(),
    binary("log", FLOAT).slow(),
    unary("log2", FLOAT).slow(),
    unary("log10", FLOAT).slow(),
    binary("powf", FLOAT).slow(),
    unary("sinh", FLOAT).slow(),
    unary("cosh", FLOAT).slow(),
    unary("tanh", FLOAT).slow(),
    unary("asinh", FLOAT).slow(),
    unary("acosh", FLOAT).slow(),
    unary("atanh", FLOAT).slow(),

    // Trigonometry.
    unary("sin", FLOAT).slow(),
    unary("cos", FLOAT).slow(),
    unary("tan", FLOAT).slow(),
    unary("asin", FLOAT).slow(),
    unary("acos", FLOAT).slow(),
    unary("atan", FLOAT).slow(),
    binary("atan2", FLOAT).slow(),
    unary("to_degrees", FLOAT),
    unary("to_radians", FLOAT),
];

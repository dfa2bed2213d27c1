// The methods that read a byte as text. A subtraction that wraps tests both ends of a range.

#for u8
fn is_ascii_T(a: T) -> bool { return a < 0x80u; }
fn is_ascii_control_T(a: T) -> bool { return (a < 0x20u) | (a == 0x7fu); }
fn is_ascii_graphic_T(a: T) -> bool { return a - 0x21u < 94u; }
fn is_ascii_digit_T(a: T) -> bool { return a - 0x30u < 10u; }
fn is_ascii_uppercase_T(a: T) -> bool { return a - 0x41u < 26u; }
fn is_ascii_lowercase_T(a: T) -> bool { return a - 0x61u < 26u; }
fn is_ascii_alphabetic_T(a: T) -> bool { return is_ascii_lowercase_T(a | 0x20u); }
fn is_ascii_alphanumeric_T(a: T) -> bool { return is_ascii_alphabetic_T(a) | is_ascii_digit_T(a); }
fn is_ascii_hexdigit_T(a: T) -> bool { return is_ascii_digit_T(a) | ((a | 0x20u) - 0x61u < 6u); }

fn is_ascii_punctuation_T(a: T) -> bool {
    return is_ascii_graphic_T(a) & !is_ascii_alphanumeric_T(a);
}

// A vertical tab does not count.
fn is_ascii_whitespace_T(a: T) -> bool { return (a == 0x20u) | ((a - 9u < 5u) & (a != 11u)); }

fn to_ascii_lowercase_T(a: T) -> T { return select(a, a + 0x20u, is_ascii_uppercase_T(a)); }
fn to_ascii_uppercase_T(a: T) -> T { return select(a, a - 0x20u, is_ascii_lowercase_T(a)); }

fn eq_ignore_ascii_case_T(a: T, b: T) -> bool {
    return to_ascii_lowercase_T(a) == to_ascii_lowercase_T(b);
}

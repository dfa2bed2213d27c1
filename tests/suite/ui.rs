//! Compile errors. `cargo xtask test --bless` updates what they are compared with.

#[test]
fn errors_point_at_the_user_s_tokens() {
    trybuild::TestCases::new().compile_fail("ui-tests/*.rs");
}

//! Compile errors. `cargo xtask test --bless` updates what they are compared with.

use emu_core::syntax;
use quote::quote;

#[test]
fn errors_point_at_the_user_s_tokens() {
    trybuild::TestCases::new().compile_fail("ui-tests/*.rs");
}

/// A syntax error that reaches a macro is named, and the item is kept.
#[test]
fn code_that_cannot_be_parsed_is_reported() {
    for expand in [syntax::gpu_use, syntax::gpu_fn] {
        let output = expand(quote!(), quote!(fn kept() { let = 1; })).to_string();
        assert!(output.contains("fn kept") && output.contains("Emu cannot read this"), "{output}");
    }
}

#[test]
fn a_bug_in_a_macro_keeps_the_item() {
    let output = syntax::guarded(
        quote!(
            fn kept() {}
        ),
        syntax::Input::Kept,
        |_| panic!("oops"),
    )
    .to_string();
    assert!(output.contains("fn kept") && output.contains("oops"), "{output}");
}

/// A chain's parts are pasted into a loop and analysed, before rustc has checked their types.
#[test]
fn odd_chains_do_not_panic() {
    let chains = [
        quote!(Row { start: 1 }.iter().sum()),
        quote!((0..Row { start: 1 }.len()).position(Row { start: 1 })),
        quote!(x.iter().sum::<3>()),
        quote!(x.iter().collect::<'a>()),
        quote!(x.iter().any(f as F)),
        quote!(x.iter().all(..)),
        quote!(x.iter().fold(return, || -> u32 { 1 })),
        quote!(x.iter().max_by_key(|(A | B)| return break)),
        quote!(x.iter().for_each(async |v| v.await)),
        quote!(x.iter().map(|v| (v, v).2).count()),
        quote!(x.iter().enumerate().map(|(a, b, c)| c).count()),
        quote!(),
    ];
    for chain in chains {
        syntax::gpu_chain(chain);
    }
}

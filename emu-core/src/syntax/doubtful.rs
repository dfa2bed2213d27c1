//! Errors that may only follow from an ordinary mistake, which a macro cannot see.
//!
//! Each is an unmet bound, since rustc says nothing of the bounds of a type that has an error.

use super::allow_everything;
use super::lower::Extent;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Expr, Stmt, parse_quote};

/// An expression of any type that reports `error`, unless rustc finds no type for `value`.
pub(super) fn unless_untyped(error: &syn::Error, value: &Expr) -> Expr {
    let subject = super::hidden_at("subject", error.span());
    let report = report(error, quote!(#subject));
    parse_quote!((match (#value,) { #subject => #report }))
}

/// A statement that reports `error`, unless rustc finds a wrong name or type in the function. After
/// such a mistake, a literal whose type is left open has an error, and otherwise it is an `i32`.
pub(super) fn unless_mistaken(error: &syn::Error) -> Stmt {
    let report = report(error, quote_spanned!(error.span()=> 0));
    parse_quote!(let () = #report;)
}

fn report(error: &syn::Error, subject: TokenStream) -> TokenStream {
    let (allow, extent) = (allow_everything(), Extent::of_tokens(error.to_compile_error()));
    let message = error.to_string().replace('{', "{{").replace('}', "}}");
    let span = extent.first();
    let call = extent.call(
        quote_spanned!(span=> Refusal::report),
        extent.stretched(quote_spanned!(span=> &#subject)),
    );
    quote! {{
        #allow
        #[diagnostic::on_unimplemented(message = #message, label = "")]
        trait Refusal: ::core::marker::Sized {
            fn report<Any>(self) -> Any { loop {} }
        }
        // With only one, rustc would give the literal that type.
        #[diagnostic::do_not_recommend]
        impl Refusal for &::core::primitive::u8 {}
        #[diagnostic::do_not_recommend]
        impl Refusal for &::core::primitive::u16 {}
        #call
    }}
}

//! Puts a closure's body where it is called.

use crate::syntax::{bare, private};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, parse_quote};

/// A call of `function`. A closure's body is put in place, where rustc knows its parameters' types.
pub(super) fn applied(function: &Expr, arguments: &[TokenStream]) -> TokenStream {
    match bare(function) {
        Expr::Closure(closure) if closure.inputs.len() == arguments.len() => {
            inlined(closure, arguments)
        }
        Expr::Path(_) => quote!(#function(#(#arguments),*)),
        _ => quote!((#function)(#(#arguments),*)),
    }
}

/// The body of `closure`, after a `let` for each parameter that has one of `arguments`.
pub(super) fn inlined(closure: &syn::ExprClosure, arguments: &[TokenStream]) -> TokenStream {
    let (mut body, patterns) = (closure.body.clone(), closure.inputs.iter());
    let mut returns = Returns(None);
    returns.visit_expr_mut(&mut body);
    // rustc would warn of the braces that a result's type made necessary.
    if let (syn::ReturnType::Type(..), Expr::Block(own)) = (&closure.output, &mut *body) {
        own.block.brace_token = Default::default();
    }
    let label = returns.0.map(|label| quote!(#label:));
    let block = quote!(#label { #(let #patterns = #arguments;)* #body });
    match &closure.output {
        syn::ReturnType::Type(_, ty) => {
            let private = private(Span::call_site());
            quote!(#private::chain::typed::<#ty>(#block))
        }
        syn::ReturnType::Default => quote!((#block)),
    }
}

/// Turns a closure's `return`s into jumps to a label, which it then holds.
struct Returns(Option<syn::Lifetime>);

impl VisitMut for Returns {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if !matches!(expr, Expr::Closure(_)) {
            visit_mut::visit_expr_mut(self, expr);
        }
        if let Expr::Return(syn::ExprReturn { expr: value, .. }) = expr {
            let label = self.0.insert(syn::Lifetime::new("'__emu_return", Span::mixed_site()));
            *expr = parse_quote!(break #label #value);
        }
    }
}

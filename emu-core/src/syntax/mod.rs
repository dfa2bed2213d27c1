//! The front end: what Emu's macros expand to.
//!
//! Each entry point reports all the errors that it finds, and still emits the user's item.

mod cfg;
mod derive;
mod helper;
mod host;
mod kind;
mod lower;
mod methods;
mod operators;
mod race;
mod scope;

pub use derive::derive_gpu_type;
pub use helper::gpu_fn;
pub use host::{gpu_async, gpu_use};
pub use methods::std_method_probes;

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use std::fmt::Display;
use syn::ext::IdentExt;

/// The path of the items that generated code uses.
fn private(span: Span) -> TokenStream {
    quote_spanned!(span=> ::emu::__private)
}

/// Silences every lint on generated code.
fn allow_everything() -> TokenStream {
    quote! {
        #[allow(warnings, unused, nonstandard_style, unreachable_pub, missing_docs)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
    }
}

/// An identifier that the user's own cannot clash with.
fn hidden(name: impl Display) -> syn::Ident {
    syn::Ident::new(&format!("__emu_{name}"), Span::mixed_site())
}

/// The error for something that a macro meets where only `#[gpu_use]` can give it meaning.
pub fn outside_gpu_use(what: &str) -> TokenStream {
    let message =
        format!("`{what}` has no meaning here\nhelp: put `#[gpu_use]` on the function around it");
    syn::Error::new(Span::call_site(), message).into_compile_error()
}

#[derive(Default)]
struct Errors(Vec<syn::Error>);

impl Errors {
    /// Points at `tokens`, says what is wrong with them, and offers a way out.
    fn add(&mut self, tokens: impl ToTokens, problem: impl Display, help: impl Display) {
        self.0.push(syn::Error::new_spanned(tokens, format!("{problem}\nhelp: {help}")));
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.0.iter().map(syn::Error::to_compile_error));
    }
}

/// `expr` without the parentheses, or the invisible groups of `macro_rules!`, around it.
fn bare(expr: &syn::Expr) -> &syn::Expr {
    match expr {
        syn::Expr::Paren(inner) => bare(&inner.expr),
        syn::Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}

/// The last name in a path.
fn last_name(path: &syn::Path) -> String {
    path.segments.last().map_or(String::new(), |segment| segment.ident.unraw().to_string())
}

/// Whether `word` is among `tokens`, or could be captured by a format string among them.
fn mentions(tokens: impl ToTokens, word: &str) -> bool {
    tokens.into_token_stream().into_iter().any(|tree| match tree {
        TokenTree::Group(group) => mentions(group.stream(), word),
        TokenTree::Ident(ident) => ident.unraw() == word,
        TokenTree::Literal(literal) => {
            let text = literal.to_string();
            let holes = text.split('{').skip(1).filter_map(|hole| hole.split('}').next());
            holes
                .flat_map(|hole| hole.split(|c: char| !c.is_alphanumeric() && c != '_'))
                .any(|name| name == word)
        }
        TokenTree::Punct(_) => false,
    })
}

/// Turns the invisible parentheses around a `macro_rules!` argument into real ones. rustc ignores
/// them in a macro's output, so `t * $sum` would change its meaning on the way through.
fn parenthesised(tokens: TokenStream) -> TokenStream {
    let parenthesise = |tree| {
        let TokenTree::Group(old) = tree else { return tree };
        let is_loose = |expr| match expr {
            syn::Expr::Unary(unary) => !matches!(*unary.expr, syn::Expr::Lit(_)),
            syn::Expr::Binary(_)
            | syn::Expr::Cast(_)
            | syn::Expr::Range(_)
            | syn::Expr::Reference(_) => true,
            _ => false,
        };
        let inner = parenthesised(old.stream());
        if old.delimiter() == Delimiter::None && syn::parse2(inner.clone()).is_ok_and(is_loose) {
            return Group::new(Delimiter::Parenthesis, inner).into();
        }
        regrouped(&old, inner).into()
    };
    tokens.into_iter().map(parenthesise).collect()
}

/// `group` with other contents.
fn regrouped(group: &Group, contents: TokenStream) -> Group {
    let mut new = Group::new(group.delimiter(), contents);
    new.set_span(group.span());
    new
}

//! Makes a part of the witness copy cover the same text as the code that it stands for. rustc finds
//! a mistake in both copies, and prints it once only if the two errors are equal.

use super::expr::first_token;
use crate::syntax::regrouped;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

/// The first and last tokens of an expression.
#[derive(Clone, Copy)]
pub(in crate::syntax) struct Extent(pub(super) Span, pub(super) Span);

impl Extent {
    pub fn of(expr: &Expr) -> Extent {
        Extent(first_token(expr).span(), last_token(expr))
    }

    pub fn of_tokens(tokens: impl ToTokens) -> Extent {
        let mut trees = tokens.into_token_stream().into_iter();
        let first = trees.next().map_or_else(Span::call_site, |tree| tree.span());
        Extent(first, trees.last().map_or(first, |tree| tree.span()))
    }

    pub fn first(self) -> Span {
        self.0
    }

    /// Whether it starts on the line of `other`. Only rustc's own spans have lines.
    pub fn starts_beside(self, other: Span) -> bool {
        extern crate proc_macro;
        !proc_macro::is_available() || self.0.unwrap().line() == other.unwrap().line()
    }

    /// Stretches `copy` over the extent, if it is generated code.
    pub fn cover(self, copy: &mut Expr) {
        if let Expr::Verbatim(tokens) = copy {
            *tokens = self.stretched(std::mem::take(tokens));
        }
    }

    /// A call that covers the extent, as does the path of its function.
    pub fn call(self, function: TokenStream, arguments: TokenStream) -> TokenStream {
        let function = self.stretched(function);
        self.stretched(quote_spanned!(self.1=> #function(#arguments)))
    }

    /// The same `value`, as an expression that covers the extent.
    pub fn around(self, value: impl ToTokens) -> TokenStream {
        self.stretched(quote_spanned!(self.0=> (#value,).0))
    }

    /// The iterator of `items`. If there is none, this has the error that a `for` has. rustc reports an
    /// unmet bound only once in one place, so what else covers the extent then has none.
    pub fn iterator(self, items: &Expr) -> TokenStream {
        // Of an argument, rustc would suggest removing the last method.
        let items = match items {
            Expr::MethodCall(_) => self.around(items),
            _ => items.to_token_stream(),
        };
        self.call(quote_spanned!(self.0=> ::core::iter::IntoIterator::into_iter), items)
    }

    pub fn stretched(self, tokens: TokenStream) -> TokenStream {
        let mut trees: Vec<TokenTree> = tokens.into_iter().collect();
        match &mut trees[..] {
            // rustc ignores parentheses that do not reach around their contents.
            [TokenTree::Group(only)] => *only = regrouped(only, self.stretched(only.stream())),
            [front @ .., last] if !front.is_empty() => {
                let is_joint = matches!(&front[0], TokenTree::Punct(mark) if mark.as_char() == ':');
                for first in front.iter_mut().take(1 + usize::from(is_joint)) {
                    first.set_span(first.span().located_at(self.0));
                }
                last.set_span(last.span().located_at(self.1));
            }
            _ => {}
        }
        trees.into_iter().collect()
    }
}

pub(super) fn last_token(expr: &Expr) -> Span {
    match expr {
        Expr::Binary(binary) => last_token(&binary.right),
        Expr::Call(call) => call.paren_token.span.close(),
        Expr::MethodCall(call) => call.paren_token.span.close(),
        Expr::Paren(inner) => inner.paren_token.span.close(),
        Expr::Index(index) => index.bracket_token.span.close(),
        _ => expr.to_token_stream().into_iter().last().map_or_else(Span::call_site, |t| t.span()),
    }
}

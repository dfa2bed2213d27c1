//! Host loops that do nothing but launch one run of loops and swap its variables. The runtime may
//! run several of their steps at once.

use super::gather::{Function, marker};
use super::usage::swap;
use crate::syntax::scope::Path;
use crate::syntax::{bare, hidden, private};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Expr, parse_quote};

/// The runtime's `Steps` for one host loop.
pub(super) struct Steps {
    pub name: syn::Ident,
    arguments: Vec<Path>,
}

impl Steps {
    /// `None` unless `each` is such a loop, and all its variables have guards that outlast it.
    pub fn of(
        each: &syn::ExprForLoop,
        function: &Function,
        has_guard: impl Fn(&Path) -> bool,
    ) -> Option<Steps> {
        let (launches, others): (Vec<_>, Vec<_>) =
            each.body.stmts.iter().partition(|stmt| marker(stmt).is_some());
        let ([launch], Expr::Range(_)) = (&launches[..], bare(&each.expr)) else { return None };
        let captures = &function.groups[marker(launch)?].lowered.captures;
        let arguments: Vec<Path> = captures.iter().map(|capture| capture.path.clone()).collect();
        let only_swaps = others.into_iter().all(|stmt| {
            swap(stmt)
                .is_some_and(|(_, both)| both.iter().all(|(path, _)| arguments.contains(path)))
        });
        (only_swaps && arguments.iter().all(has_guard))
            .then(|| Steps { name: hidden("steps"), arguments })
    }

    /// What stands for the `function` that swaps `a` and `b`.
    pub fn swap(&self, function: &Expr, a: &Path, b: &Path) -> TokenStream {
        let (name, numbers) = (
            &self.name,
            [a, b]
                .map(|path| self.arguments.iter().position(|own| own == path).unwrap_or_default()),
        );
        quote!(#name.swap(#function, #(#numbers),*))
    }

    /// What stands for the loop.
    pub fn around(&self, mut each: syn::ExprForLoop) -> Expr {
        let (name, private, range) = (&self.name, private(Span::call_site()), bare(&each.expr));
        each.expr = parse_quote!(#name.over(#range));
        Expr::Verbatim(
            quote!({ let mut #name = <#private::Steps as ::core::default::Default>::default(); #each }),
        )
    }
}

//! The loop that the host runs as it was written.
//!
//! The runtime has seen the addresses of its variables, so LLVM would keep them in memory, and load
//! a vector's length again after each store. Shadowing them gives it the plain loop's speed.

use super::gather::Group;
use crate::syntax::lower::{Borrow, Capture};
use crate::syntax::scope::Path;
use crate::syntax::{allow_everything, bare, hidden, mentions, private};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};

/// The group's loop with this number. If it `has_copy` for threads, that mostly runs in its place.
pub(super) fn in_order(group: &Group, number: usize, has_copy: bool) -> TokenStream {
    let (each, allow, names) = (&group.loops[number], allow_everything(), copied(group, number));
    let mut shadows: Vec<_> = names.iter().map(copy_of).collect();
    if !has_copy {
        shadows.extend(slices(group, number));
    }
    let (results, shadows) = (hidden("results"), quote!(#(#allow #shadows)*));
    match names.is_empty() {
        true => quote!({ #shadows #each }),
        false => quote! {{
            let #results = { #shadows #each (#(#names,)*) };
            #allow { (#(#names,)*) = #results; }
        }},
    }
}

/// The variables that it assigns to and so copies, each with the span of its declaration.
pub(super) fn copied(group: &Group, number: usize) -> Vec<syn::Ident> {
    let mut receivers = Receivers::default();
    receivers.visit_expr_for_loop(&group.loops[number]);
    let assigned = group.captures[number].iter().filter(|own| own.is_assigned);
    let copied = assigned.filter_map(|Capture { path, .. }| {
        let own = group.scope.find(&path.root).filter(|_| path.fields.is_empty())?;
        // rustc would blame a method of a vague type on the copy too.
        let can_copy = own.is_mutable && !(own.is_vague && receivers.0.contains(path));
        can_copy.then(|| own.declared(path.root.clone()))
    });
    copied.collect()
}

/// Shadows a variable. rustc points at this if a value of the wrong type is assigned, so each copy of
/// a loop must do it alike.
pub(super) fn copy_of(name: &syn::Ident) -> TokenStream {
    quote_spanned!(name.span()=> let (mut #name,) = (#name,);)
}

/// Shadows the shared references, and what the loop writes and does nothing with but index.
fn slices(group: &Group, number: usize) -> impl Iterator<Item = TokenStream> {
    let (each, mut rest) = (&group.loops[number], group.loops[number].clone());
    Unindex(Vec::new()).visit_expr_for_loop_mut(&mut rest);
    group.captures[number].iter().filter_map(move |Capture { path, borrow, .. }| {
        let own = group.scope.find(&path.root).filter(|_| path.fields.is_empty())?;
        let (name, text, private) = (&path.root, &own.name.text, private(path.root.span()));
        let value = match borrow {
            // If only a closure names it, that has borrowed it.
            _ if text == "self" || !mentions(each, text) => return None,
            // rustc would see through a plain copy, and use the original.
            Borrow::Shared if own.reference == Some(false) && !group.scope.has_macros => {
                quote!(::core::hint::black_box(#name))
            }
            // A `move` closure would copy an array, but take the borrow of one.
            Borrow::Written if !mentions(&rest, text) && !mentions(each, "move") => {
                quote_spanned!(path.root.span()=> { use #private::threads::Windowed as _; #name.__emu_whole() })
            }
            _ => return None,
        };
        Some(quote!(let #name = #value;))
    })
}

/// Takes out the variables that are indexed by what is plainly a number, since a vector may have an
/// `Index` of the user's that its slice lacks. It holds the patterns of the loops over ranges.
struct Unindex(Vec<syn::Pat>);

impl VisitMut for Unindex {
    fn visit_expr_for_loop_mut(&mut self, each: &mut syn::ExprForLoop) {
        self.0.extend(matches!(bare(&each.expr), syn::Expr::Range(_)).then(|| (*each.pat).clone()));
        visit_mut::visit_expr_for_loop_mut(self, each);
    }

    fn visit_expr_index_mut(&mut self, index: &mut syn::ExprIndex) {
        let is_number = match bare(&index.index) {
            syn::Expr::Binary(_) | syn::Expr::Cast(_) | syn::Expr::Lit(_) => true,
            other => Path::of(other)
                .is_some_and(|own| self.0.iter().any(|pat| mentions(pat, &own.root.to_string()))),
        };
        if is_number && let syn::Expr::Path(_) = *index.expr {
            *index.expr = syn::Expr::Verbatim(TokenStream::new());
        }
        visit_mut::visit_expr_index_mut(self, index);
    }
}

/// The places on which methods are called.
#[derive(Default)]
struct Receivers(Vec<Path>);

impl Visit<'_> for Receivers {
    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        self.0.extend(Path::of(&call.receiver));
        visit::visit_expr_method_call(self, call);
    }
}

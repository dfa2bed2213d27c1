//! The closures among a helper's parameters.
//!
//! A method with the name of one of std's, such as `map`, is found through a probe, which cannot infer
//! generic arguments. Its source does not depend on a closure's type, so a `fn` pointer stands in.

use super::mentions;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{GenericParam, Type, TypeParamBound, WherePredicate};

pub(super) struct Closures<'a> {
    generics: &'a syn::Generics,
    /// The type parameters that are closures and that the body does not name, with their pointers.
    named: Vec<(&'a syn::Ident, TokenStream)>,
}

impl<'a> Closures<'a> {
    pub fn of(signature: &'a syn::Signature, body: Option<&syn::Block>) -> Closures<'a> {
        let generics = &signature.generics;
        let named = generics.type_params().filter_map(|own| {
            let later = predicates(generics).filter_map(|predicate| match predicate {
                WherePredicate::Type(bound) if is_named(&bound.bounded_ty, &own.ident) => {
                    Some(&bound.bounds)
                }
                _ => None,
            });
            let pointer = pointer(own.bounds.iter().chain(later.flatten()))?;
            let mut types = signature.inputs.iter().filter_map(|input| match input {
                syn::FnArg::Typed(typed) => Some(&*typed.ty),
                syn::FnArg::Receiver(_) => None,
            });
            let name = own.ident.to_string();
            let is_plain = types.all(|ty| is_named(ty, &own.ident) || !mentions(ty, &name));
            (is_plain && !mentions(quote!(#body), &name) && !mentions(&signature.output, &name))
                .then_some((&own.ident, pointer))
        });
        Closures { generics, named: named.collect() }
    }

    /// Whether the helper declares no other generics.
    pub fn are_all_generics(&self) -> bool {
        let is_closure = |own: &GenericParam| matches!(own, GenericParam::Type(own) if self.named.iter().any(|known| *known.0 == own.ident));
        self.generics.params.iter().all(is_closure)
    }

    /// What stands in for a parameter of this type, if it is a closure.
    pub fn pointer_for(&self, ty: &Type) -> Option<TokenStream> {
        match ty {
            Type::ImplTrait(own) => pointer(&own.bounds),
            _ => self.named.iter().find(|own| is_named(ty, own.0)).map(|own| own.1.clone()),
        }
    }

    /// The helper's `where` clause, without what it says of closures.
    pub fn other_bounds(&self) -> TokenStream {
        let others = predicates(self.generics)
            .filter(|own| self.named.iter().all(|(name, _)| !mentions(own, &name.to_string())));
        quote!(where #(#others),*)
    }
}

fn predicates(generics: &syn::Generics) -> impl Iterator<Item = &WherePredicate> {
    generics.where_clause.iter().flat_map(|clause| &clause.predicates)
}

fn is_named(ty: &Type, name: &syn::Ident) -> bool {
    matches!(ty, Type::Path(path) if path.qself.is_none() && path.path.is_ident(name))
}

/// `fn(A) -> R`, if one of the `bounds` is `Fn(A) -> R` or its like.
fn pointer<'b>(bounds: impl IntoIterator<Item = &'b TypeParamBound>) -> Option<TokenStream> {
    bounds.into_iter().find_map(|bound| {
        let TypeParamBound::Trait(syn::TraitBound { lifetimes, path, .. }) = bound else {
            return None;
        };
        let syn::PathArguments::Parenthesized(call) = &path.segments.last()?.arguments else {
            return None;
        };
        Some(quote!(#lifetimes fn #call))
    })
}

//! Calls of std's methods with the wrong number of arguments.
//!
//! Such a call looks like one of a helper, which on a user's type it may be. So the types that have
//! std's method get a sibling that takes anything, and rustc's own error is the only one.

use super::methods::{Meaning, is_listed, meaning, sibling, takes};
use super::{atomic, emu, private};
use crate::ir::Scalar;
use crate::link::methods::*;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};

/// The most arguments that a method of a primitive takes.
const MAX_ARGUMENTS: usize = 3;

/// A call that is not of one of std's methods as it stands.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call {
    pub name: String,
    pub arguments: usize,
    pub is_dotted: bool,
}

impl Call {
    pub fn may_be_miscounted(&self) -> bool {
        !self.owners().is_empty()
    }

    /// The generics and types on which it is sure to find a method of std that it does not fit.
    fn owners(&self) -> Vec<(TokenStream, TokenStream)> {
        let (name, span) = (self.name.as_str(), Span::call_site());
        let is_conversion = name == "from" && !self.is_dotted;
        let numbers = Scalar::ALL.into_iter().filter(|ty| *ty != Scalar::F16);
        let numbers = numbers.filter(|ty| is_conversion || has(*ty, name)).map(|ty| {
            let ty = format_ident!("{ty}");
            (quote!(), quote!(::core::primitive::#ty))
        });
        // Emu knows no other type's methods by their paths, and rayon's may not be in scope.
        if !self.is_dotted || name.contains("par_") {
            return numbers.collect();
        }
        let (emu, private, any) = (emu(span), private(span), quote!(__emu_T));
        let is_atomic = atomic::argument_count(name).is_some_and(|count| count != self.arguments);
        let atomics =
            atomic::TYPES.iter().filter(|_| is_atomic).map(|ty| match format_ident!("{ty}") {
                ty if ty == "AtomicF32" => (quote!(), quote!(#emu::#ty)),
                ty => (quote!(), quote!(::core::sync::atomic::#ty)),
            });
        let is_of_slices =
            is_listed(name, &[SLICE_METHODS, SLICE_ITERATORS]) && !name.starts_with("as_");
        let others = [
            is_of_slices.then(|| (quote!(#any), quote!([#any]))),
            is_listed(name, &[ADAPTORS, CONSUMERS])
                .then(|| (quote!(#any: ::core::iter::Iterator), quote!(#any))),
            (is_listed(name, &[OPTION_METHODS]) || name == "expect")
                .then(|| (quote!(#any), quote!(::core::option::Option<#any>))),
            (name == "push").then(|| (quote!(#any: #private::chain::Vector), quote!(#any))),
        ];
        numbers.chain(atomics).chain(others.into_iter().flatten()).collect()
    }
}

/// The traits that have the siblings for `calls`. Their `impl`s would overlap in one.
pub(super) fn siblings<'a>(calls: impl IntoIterator<Item = &'a Call>) -> TokenStream {
    let private = private(Span::call_site());
    let owned =
        calls.into_iter().flat_map(|call| call.owners().into_iter().map(move |own| (call, own)));
    let traits = owned.enumerate().map(|(number, (call, (generics, ty)))| {
        let (name, sibling) =
            (format_ident!("__emu_Miscounted{number}"), sibling(&format_ident!("{}", call.name)));
        // Lookup tries `&mut self` last, so a marked method comes before this.
        let receiver = call.is_dotted.then(|| quote!(&mut self,));
        let parameters = vec![quote!(_: impl ::core::marker::Sized); call.arguments];
        quote! {
            trait #name {
                fn #sibling<__emu_R>(#receiver #(#parameters),*) -> #private::Call<__emu_R, #private::Miscounted> {
                    #private::never()
                }
            }
            impl<#generics> #name for #ty {}
        }
    });
    traits.collect()
}

/// Whether a primitive has a method of this name.
fn has(ty: Scalar, name: &str) -> bool {
    (0..=MAX_ARGUMENTS).any(|arguments| match meaning(name, arguments) {
        Meaning::Operator { op, wrapping } => {
            takes(op, ty, arguments) && (ty.is_integer() || !wrapping)
        }
        _ => match checked_form(name, arguments + 1) {
            Some(op) => ty.is_integer() && takes(op, ty, arguments),
            None => ty.is_float() && ["partial_cmp", "total_cmp", "sin_cos"].contains(&name),
        },
    })
}

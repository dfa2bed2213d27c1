//! Which method names are std's, and how generated code finds out whose a call is.
//!
//! A `#[gpu_fn]` method has a hidden sibling that carries its source. A call of a name that std does
//! not have goes straight to the sibling. For one that std has, the call also asks the receiver for
//! a *probe*, which std's types answer through [`std_method_probes`] and users' through a second
//! sibling.

use crate::intrinsic::{Method, result_type};
use crate::ir::{Op, Scalar};
use crate::link::methods::*;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use std::collections::BTreeMap;
use syn::ext::IdentExt;

pub(super) enum Meaning {
    /// One operation on primitives.
    Operator {
        op: Op,
        wrapping: bool,
    },
    /// Something that [`crate::link`] builds from several.
    Library,
    Helper,
}

const LIBRARY: [&[crate::link::Signature]; 7] = [
    ADAPTORS,
    CONSUMERS,
    NUMBER_METHODS,
    OPTION_METHODS,
    RESULT_METHODS,
    SLICE_ITERATORS,
    SLICE_METHODS,
];

pub(super) fn meaning(name: &str, arguments: usize) -> Meaning {
    let operands = arguments + 1;
    let wrapped = name.strip_prefix("wrapping_").and_then(|plain| Op::named(plain, operands));
    if LIBRARY.iter().any(|methods| methods.contains(&(name, arguments)))
        || checked_form(name, operands).is_some()
    {
        Meaning::Library
    } else if let Some(op @ (Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Shl | Op::Shr)) = wrapped {
        Meaning::Operator { op, wrapping: true }
    } else if let Some(op @ (Op::Min | Op::Max)) = Op::named(name, operands) {
        Meaning::Operator { op, wrapping: false }
    } else if let Some(method) =
        Method::of_std().find(|m| m.name() == name && m.operands() == operands)
    {
        Meaning::Operator { op: Op::Method(method), wrapping: false }
    } else {
        Meaning::Helper
    }
}

/// Whether one of the `lists` has a method of this name, with any number of arguments.
pub(super) fn is_listed(name: &str, lists: &[&[crate::link::Signature]]) -> bool {
    lists.concat().iter().any(|(own, _)| *own == name)
}

/// The methods of slices that `Vec` has too, and those of them that arrays have.
const OF_VECTORS: [&str; 4] = ["as_slice", "as_mut_slice", "len", "is_empty"];
const OF_ARRAYS: &[&str] = OF_VECTORS.split_at(2).0;

/// Whether a call is probed even on what is plainly a primitive or a sequence. Rust tries a trait on
/// a vector before the methods of slices, and no primitive but `f16` has these conversions.
pub(super) fn may_be_hidden(name: &str, arguments: usize) -> bool {
    matches!((name, arguments), ("to_f32" | "to_f64", 0))
        || (SLICE_METHODS.contains(&(name, arguments)) && !OF_VECTORS.contains(&name))
}

/// Whether a trait's method on a vector or an array would hide one of slices that is not probed.
pub(super) fn hides_unprobed(name: &str, arguments: usize, is_array: bool) -> bool {
    let is_own = if is_array { OF_ARRAYS } else { &OF_VECTORS }.contains(&name);
    [SLICE_METHODS, SLICE_ITERATORS].concat().contains(&(name, arguments))
        && !is_own
        && !may_be_hidden(name, arguments)
}

/// The methods that some sequences have only by coercion to a slice.
fn coerced() -> impl Iterator<Item = crate::link::Signature> {
    let all = SLICE_METHODS.iter().chain(SLICE_ITERATORS).copied();
    all.filter(|(name, _)| !OF_ARRAYS.contains(name) && !name.starts_with("par_"))
}

/// How to find out whether a user's trait hides this method of slices: each receiver to try, with
/// the trait that comes just after a user's. No one trait does for both `&self` and `&mut self`.
pub(super) fn trials(name: &str, arguments: usize) -> &'static [(&'static str, &'static str)] {
    match name {
        _ if !coerced().any(|own| own == (name, arguments)) => &[],
        _ if OF_VECTORS.contains(&name) => &[("__emu_array", "SliceMethods")],
        _ if changes_receiver(name) => {
            &[("__emu_lent", "LentSliceMethods"), ("__emu_whole", "SliceMethods")]
        }
        _ => &[("__emu_whole", "SliceMethods")],
    }
}

/// The methods that `trials` reach if there is no such trait.
pub fn slice_method_decoys() -> TokenStream {
    let methods = |visibility: TokenStream, receiver: TokenStream, result: TokenStream| {
        let each = coerced().map(|(name, arguments)| {
            let (name, parameters) = (format_ident!("{name}"), vec![quote!(_: ()); arguments]);
            quote!(#visibility fn #name(#receiver, #(#parameters),*) -> #result { never() })
        });
        each.collect::<TokenStream>()
    };
    let last = methods(quote!(), quote!(&mut self), quote!(OfStd));
    let decoys = methods(quote!(pub), quote!(self), quote!(A));
    quote! {
        pub trait SliceMethods { #last }
        impl<C: Coerces<Last = C>> SliceMethods for C {}
        pub trait LentSliceMethods { #last }
        impl<C: Coerces> LentSliceMethods for &mut C {}
        impl<A> Decoy<A> { #decoys }
    }
}

/// std's and rayon's adaptors that the linker does not know.
pub(super) const OTHER_ADAPTORS: [&str; 14] = [
    "chain",
    "cycle",
    "flat_map",
    "flat_map_iter",
    "flatten",
    "fuse",
    "inspect",
    "map_init",
    "map_while",
    "map_with",
    "peekable",
    "scan",
    "skip_while",
    "zip_eq",
];

pub(super) const ADAPTOR_HELP: &str = "loop over a range and compute the indices, or use `rev`, `step_by`, `zip`, `enumerate`, `skip`, `take`, `take_while`, `map`, `filter` or `filter_map`";

/// The name of a function's sibling. When the attribute is missing, rustc shows this name.
pub(super) fn sibling(function: &syn::Ident) -> syn::Ident {
    syn::Ident::new(&format!("{}_marked_with_gpu_fn", function.unraw()), function.span())
}

/// The name of the probe for one of std's methods.
pub(super) fn probe(name: &str, arguments: usize, span: Span) -> syn::Ident {
    syn::Ident::new(&format!("__gpu_fn_{name}_{arguments}"), span)
}

/// The traits through which std's types answer probes, and say which operators they have.
pub fn std_method_probes() -> TokenStream {
    let method = |(name, arguments): (&str, usize), receiver: TokenStream| {
        let probe = probe(name, arguments, Span::call_site());
        quote!(fn #probe(#receiver) -> Call<(), Std> { Call::new(Std) })
    };
    // A type answers only for methods that it has, or it would hide a user's trait.
    let mut by_types: BTreeMap<Vec<Scalar>, Vec<TokenStream>> = BTreeMap::new();
    let mut numeric = Vec::new();
    let extremes = [("min", 1, Op::Min), ("max", 1, Op::Max)];
    for (name, arguments, op) in
        Method::of_std().map(|m| (m.name(), m.operands() - 1, Op::Method(m))).chain(extremes)
    {
        if let Meaning::Operator { .. } = meaning(name, arguments) {
            numeric.push((name, arguments));
            let types = Scalar::ALL.into_iter().filter(|ty| takes(op, *ty, arguments));
            by_types
                .entry(types.collect())
                .or_default()
                .push(method((name, arguments), quote!(self)));
        }
    }
    let numbers = by_types.into_iter().enumerate().map(|(k, (types, methods))| {
        let (name, types) =
            (format_ident!("Number{k}"), types.iter().map(|ty| format_ident!("{ty}")));
        quote!(pub trait #name: Sized { #(#methods)* } #(impl #name for #types {})*)
    });
    let by_reference = |signature| method(signature, quote!(&self));
    let mut library = LIBRARY.concat();
    library.sort_unstable();
    library.dedup();
    numeric.sort_unstable();
    numeric.dedup();
    let numeric = numeric.into_iter().map(|signature| method(signature, quote!(&mut self)));
    let operators = super::operators::has_impls();
    let (hidden, inherent): (Vec<_>, Vec<_>) =
        library.iter().partition(|(name, arguments)| may_be_hidden(name, *arguments));
    let [hidden, inherent] = [hidden, inherent].map(|own| own.into_iter().map(by_reference));
    let halves = [("to_f32", 0), ("to_f64", 0)].map(|signature| method(signature, quote!(self)));
    let library = library.into_iter().map(|signature| method(signature, quote!(&mut self)));
    let ordered = [("min", 1), ("max", 1), ("clamp", 2)].map(by_reference);
    quote! {
        #operators
        #(#numbers)*
        pub trait Ordered { #(#ordered)* }
        impl<T: Ord> Ordered for T {}
        // Lookup tries `&mut self` last, so a user's trait comes before this.
        pub trait Library { #(#library)* }
        impl<T: ?Sized> Library for T {}
        // For a type parameter that is bounded by `num-traits`.
        pub trait Numeric { #(#numeric)* }
        impl<T: IsNumeric + ?Sized> Numeric for T {}
        // It must not come before std's own methods, so on their types the call is ambiguous.
        pub trait Inherent { #(#inherent)* }
        impl<T: Primitive> Inherent for T {}
        impl<T> Inherent for Option<T> {}
        impl<T, E> Inherent for Result<T, E> {}
        impl<T> Inherent for [T] {}
        impl<T> Inherent for Vec<T> {}
        impl<T, const N: usize> Inherent for [T; N] {}
        impl<T: GpuType> Inherent for crate::GpuVec<T> {}
        impl<T> Inherent for std::ops::Range<T> {}
        impl<T> Inherent for std::ops::RangeInclusive<T> {}
        impl Inherent for std::cmp::Ordering {}
        // The same for the methods that vectors, arrays and primitives lack.
        pub trait Unhidden { #(#hidden)* }
        impl<T> Unhidden for [T] {}
        impl<T> Unhidden for std::ops::Range<T> {}
        impl<T> Unhidden for std::ops::RangeInclusive<T> {}
        impl Unhidden for std::cmp::Ordering {}
        pub trait Half: Sized { #(#halves)* }
        impl Half for f16 {}
    }
}

/// Whether `op` has a form whose receiver is a `ty`.
pub(super) fn takes(op: Op, ty: Scalar, arguments: usize) -> bool {
    Scalar::ALL
        .into_iter()
        .any(|other| result_type(op, &[vec![ty], vec![other; arguments]].concat()).is_some())
}

/// Whether a call of this has a probe. Only integers have the checked forms.
pub(super) fn has_probe(name: &str, arguments: usize) -> bool {
    !matches!(meaning(name, arguments), Meaning::Helper)
        && checked_form(name, arguments + 1).is_none()
}

//! `#[foreign]`, with which the runtime restates another crate's types and methods for loops.
//!
//! The other crate's items cannot carry `#[gpu_fn]`. So the runtime writes out what they compute,
//! and this makes only the siblings and operators that lead a loop to that text. On the host, the
//! crate's own code runs.

use super::helper::{Helper, Marks, overload};
use super::operators::looked_up;
use super::{Errors, allow_everything, derive, last_name};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use syn::ImplItem;

/// Expands `#[foreign]`. On a struct, the argument is the function that makes one from its fields.
/// On an `impl` it is optional, and is the type that the bodies take `self` to be: one with the
/// parts that the linker sees.
pub fn foreign(argument: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let expansion = match syn::parse2(item.clone()) {
        Ok(syn::Item::Impl(block)) => {
            implementation(block, syn::parse2(argument).ok(), &mut errors)
        }
        _ => derive::foreign_gpu_type(item, argument),
    };
    quote!(#expansion #errors)
}

fn implementation(
    block: syn::ItemImpl,
    stand_in: Option<syn::Type>,
    errors: &mut Errors,
) -> TokenStream {
    if let Some((number, method)) =
        block.trait_.as_ref().and_then(|own| looked_up(&last_name(&own.0)))
    {
        return overload(&block, number, &method, stand_in.as_ref(), false, errors);
    }
    let (own_type, mut siblings) = ((*block.self_ty).clone(), TokenStream::new());
    for item in &block.items {
        let ImplItem::Fn(method) = item else { continue };
        // What stands in for a result, such as a row, need not have the declared type either.
        let mut signature = method.sig.clone();
        if stand_in.is_some() {
            signature.output = syn::parse_quote!(-> impl Sized);
        }
        let (seen, marks) =
            (stand_in.as_ref().unwrap_or(&own_type), Marks::of(&method.attrs, false));
        let helper = Helper::new(&signature, Some(&method.block), Some(seen), marks, errors);
        siblings.extend(
            helper.returning(method.sig.output.clone()).siblings(quote!(#[inline]), quote!()),
        );
    }
    let Ok(syn::ItemImpl { items, .. }) = syn::parse2(quote!(impl _ { #siblings })) else {
        return siblings;
    };
    let signatures: Vec<syn::Signature> = (items.iter())
        .filter_map(|item| if let ImplItem::Fn(own) = item { Some(own.sig.clone()) } else { None })
        .collect();
    let digest =
        BuildHasherDefault::<DefaultHasher>::new().hash_one(block.to_token_stream().to_string());
    let (name, allow) = (format_ident!("__emu_Foreign{digest:x}"), allow_everything());
    // A parameter that is the receiver's type is `Self` in the trait.
    let parameters = block.generics.params.iter().filter(|own| !is_parameter(own, &own_type));
    let own_generics: syn::Generics = syn::parse_quote!(<#(#parameters),*>);
    let (generics, arguments) = (&block.generics, own_generics.split_for_impl().1);
    let sized = stand_in.is_none().then(|| quote!(: Sized));
    quote! {
        #allow
        pub trait #name #own_generics #sized { #(#signatures;)* }
        #allow
        impl #generics #name #arguments for #own_type { #(#items)* }
    }
}

fn is_parameter(parameter: &syn::GenericParam, ty: &syn::Type) -> bool {
    matches!((parameter, ty), (syn::GenericParam::Type(own), syn::Type::Path(ty)) if ty.path.is_ident(&own.ident))
}

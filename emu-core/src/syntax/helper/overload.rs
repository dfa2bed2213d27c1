//! A marked `impl` of an operator.

use super::{Helper, Marks};
use crate::syntax::{Errors, allow_everything, private, replace_words};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ImplItem;

/// What lets a loop find the source of an operator. Its body may take `self` for a `stand_in`.
pub(in crate::syntax) fn overload(
    block: &syn::ItemImpl,
    number: usize,
    name: &str,
    stand_in: Option<&syn::Type>,
    associative: bool,
    errors: &mut Errors,
) -> TokenStream {
    let (path, own_type) =
        (&block.trait_.as_ref().expect("an operator is a trait").0, &block.self_ty);
    let mut methods = block
        .items
        .iter()
        .filter_map(|item| if let ImplItem::Fn(method) = item { Some(method) } else { None });
    if let Some(other) = methods.clone().find(|method| method.sig.ident != name) {
        let problem = format!("loops take this operator from `{name}` alone");
        errors.add(
            &other.sig.ident,
            problem,
            "remove this method; its default agrees with that one",
        );
    }
    let Some(method) = methods.find(|method| method.sig.ident == name) else {
        return TokenStream::new();
    };
    // Outside the trait's own `impl`, `Self::Output` needs the trait's name.
    let arguments = &path.segments.last().expect("a path has a segment").arguments;
    let with_output =
        if name == "index_mut" { quote!(::core::ops::Index #arguments) } else { quote!(#path) };
    let qualified = replace_words(method.to_token_stream(), &|word, next| {
        (word == "Self" && next == "::Output").then(|| quote!(<Self as #with_output>))
    });
    let Ok(method) = syn::parse2::<syn::ImplItemFn>(qualified) else { return TokenStream::new() };
    let mut marks = Marks::of(&method.attrs, associative);
    // These traits declare that for all their `impl`s.
    marks.tracks_caller |= name.starts_with("index");
    let seen = stand_in.unwrap_or(own_type);
    let unit = Helper::new(&method.sig, Some(&method.block), Some(seen), marks, errors).unit;
    let right = match arguments {
        syn::PathArguments::AngleBracketed(generic) => generic.args.to_token_stream(),
        _ => own_type.to_token_stream(),
    };
    let (private, allow) = (private(Span::call_site()), allow_everything());
    let (generics, _, bounds) = block.generics.split_for_impl();
    quote! {
        #allow
        #[diagnostic::do_not_recommend]
        impl #generics #private::Overload<#number, #right> for #own_type #bounds {
            const SOURCE: ::core::option::Option<#private::Describe> = ::core::option::Option::Some(|| #unit);
        }
    }
}

//! Finds the unmarked inherent methods that hide a marked trait's. Rust would call such a method,
//! while the lookup of its sibling would go on to the trait's.

use super::{allow_everything, kind, mentions, methods, private, recursion};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// A module beside a trait's `impl`. No other trait is in scope there, so a path through the type
/// leads to an inherent item or to the module's own `()`.
pub(super) struct Lookout {
    module: syn::Ident,
    own_type: syn::Type,
    names: Vec<syn::Ident>,
}

impl Lookout {
    /// `None` unless `block` implements a trait for a type that a module can name.
    pub fn beside(block: &syn::ItemImpl) -> Option<Lookout> {
        let (path, own_type) = (&block.trait_.as_ref()?.0, (*block.self_ty).clone());
        recursion::plain_name(&own_type)?;
        let text = quote!(#path for #own_type).to_string();
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(text);
        let module = format_ident!("__emu_inherent{digest:x}");
        let is_plain = block.generics.params.is_empty() && kind::primitive(&own_type).is_none();
        is_plain.then_some(Lookout { module, own_type, names: Vec::new() })
    }

    /// A condition that holds if this method is hidden. A path to a generic one would not compile.
    pub fn watch(&mut self, method: &syn::Signature) -> Option<TokenStream> {
        let is_lifetime = |own| matches!(own, &syn::GenericParam::Lifetime(_));
        let is_plain =
            method.generics.params.iter().all(is_lifetime) && !mentions(&method.inputs, "impl");
        let (module, name) = (&self.module, &method.ident);
        self.names.extend(is_plain.then(|| name.clone()));
        is_plain.then(|| quote!(#module::#name()))
    }
}

impl ToTokens for Lookout {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Lookout { module, own_type, names } = self;
        let (private, allow) = (private(Span::call_site()), allow_everything());
        let siblings: Vec<_> = names.iter().map(methods::sibling).collect();
        tokens.extend(quote! {
            #allow
            #[no_implicit_prelude]
            mod #module {
                pub(super) trait Named { type Own; }
                type Own = <() as Named>::Own;
                trait Absent { #(const #names: () = (); const #siblings: () = ();)* }
                impl<T> Absent for T {}
                #(pub(super) fn #names() -> bool {
                    #private::is_unmarked(::core::module_path!(), Own::#names, Own::#siblings)
                })*
            }
            #allow
            impl #module::Named for () { type Own = #own_type; }
        });
    }
}

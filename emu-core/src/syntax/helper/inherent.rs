//! Finds the unmarked inherent methods that hide a marked trait's. Rust would call such a method,
//! while the lookup of its sibling would go on to the trait's.
//!
//! Each `impl` gets a module in which no other trait is in scope, so that a path through the type leads
//! to an inherent item or to the module's own stand-in. An `impl` does not know its trait's default
//! methods, so it reaches [`lookout`] through a macro of the trait's name, which adds them.

use crate::syntax::{allow_everything, kind, mentions, methods, private, recursion, replace_words};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use std::sync::atomic::{AtomicUsize, Ordering};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::VisitMut;

/// What a generic `impl` is tried with. A module cannot name its parameters or their bounds.
const SAMPLES: [&str; 3] = ["f32", "u32", "i32"];

/// Whether a path to the method compiles only where its generic arguments can be inferred.
fn is_generic(method: &syn::Signature) -> bool {
    let is_lifetime = |own| matches!(own, &syn::GenericParam::Lifetime(_));
    !method.generics.params.iter().all(is_lifetime) || mentions(&method.inputs, "impl")
}

/// A name that the crate has nowhere else, even if one `macro_rules!` declares an item many times.
fn unique(name: &str) -> syn::Ident {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format_ident!("__emu_{name}{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

fn flag_name(method: &syn::Ident) -> syn::Ident {
    format_ident!("__gpu_fn_generic_{method}")
}

/// For a generic method, a function that shows it to be marked, as a path to its sibling cannot.
pub(super) fn flag(method: &syn::Signature) -> Option<TokenStream> {
    let name = flag_name(&method.ident);
    is_generic(method).then(|| quote!(fn #name() where Self: Sized {}))
}

/// A method as [`lookout`] reads it.
fn listed(method: &syn::Signature) -> TokenStream {
    let (name, is_generic) = (&method.ident, is_generic(method));
    quote!(#name #is_generic)
}

/// An expression for whether the type's own method hides `method` of the trait at `path`.
pub(super) fn is_hidden(path: &TokenStream, method: &syn::Ident) -> TokenStream {
    let name = method.unraw().to_string();
    quote!(#path::__gpu_fn_is_hidden(#name))
}

/// The trait's method that [`is_hidden`] calls.
fn asking(body: TokenStream) -> TokenStream {
    let allow = allow_everything();
    quote!(#allow #[doc(hidden)] fn __gpu_fn_is_hidden(name: &str) -> bool where Self: Sized { #body })
}

/// That method as the trait declares it, and the trait's macro.
pub(super) fn of_trait(definition: &syn::ItemTrait) -> [TokenStream; 2] {
    let (syn::ItemTrait { vis, ident, .. }, allow) = (definition, allow_everything());
    let name = unique("defaults");
    let defaults = definition.items.iter().filter_map(|item| match item {
        syn::TraitItem::Fn(method) if method.default.is_some() => Some(listed(&method.sig)),
        _ => None,
    });
    let export = matches!(vis, syn::Visibility::Public(_)).then(|| quote!(#[macro_export]));
    let adding = quote! {
        #allow #[doc(hidden)] #export
        macro_rules! #name {
            ([$($next:tt)*] $($given:tt)*) => { $($next)*! { $($given)* #(#defaults)* } };
        }
        #allow #[doc(hidden)]
        #vis use #name as #ident;
    };
    [asking(quote!(false)), adding]
}

/// The same method for an `impl`, and its module, if its type may have methods of its own.
pub(super) fn of_impl(block: &syn::ItemImpl) -> Option<[TokenStream; 2]> {
    let (mut path, mut own_type) = (block.trait_.as_ref()?.0.clone(), (*block.self_ty).clone());
    while let syn::Type::Group(inner) = own_type {
        own_type = *inner.elem;
    }
    let name = recursion::plain_name(&own_type);
    let is_parameter = block.generics.type_params().any(|own| Some(&own.ident) == name);
    if !matches!(own_type, syn::Type::Path(_))
        || is_parameter
        || kind::primitive(&own_type).is_some()
    {
        return None;
    }
    let is_plain = name.is_some() && block.generics.params.is_empty();
    let (parameters, arguments): (Vec<_>, Vec<_>) =
        block.generics.params.iter().map(sampled).collect::<Option<_>>()?;
    Unelided.visit_type_mut(&mut own_type);
    path.segments.last_mut()?.arguments = syn::PathArguments::None;
    let own = block.items.iter().filter_map(|item| match item {
        syn::ImplItem::Fn(method) => Some(listed(&method.sig)),
        _ => None,
    });
    // Unlike the header of an `impl`, an associated type implies no bounds such as `T: 'a`.
    let mut generics = block.generics.clone();
    generics.type_params_mut().for_each(|own| own.bounds.push(syn::parse_quote!('static)));
    generics.lifetimes_mut().for_each(|own| own.bounds.push(syn::parse_quote!('static)));
    let (private, (generics, _, bounds)) = (private(Span::call_site()), generics.split_for_impl());
    let (module, allow) = (unique("lookout"), allow_everything());
    let naming = replace_words(
        quote!(impl #generics #private::Names<(#(#parameters,)*)> for #module::Key #bounds),
        &|word, _| (word == "Self").then(|| own_type.to_token_stream()),
    );
    let beside = quote! {
        #path! { [#private::lookout] #module #is_plain (#(#arguments,)*) #(#own)* }
        #allow #naming { type Own = #own_type; }
    };
    Some([asking(quote!(#module::is_hidden(name))), beside])
}

/// A type that mentions `parameter`, and the same with an argument for it.
fn sampled(parameter: &syn::GenericParam) -> Option<(TokenStream, TokenStream)> {
    Some(match parameter {
        syn::GenericParam::Lifetime(syn::LifetimeParam { lifetime, .. }) => {
            (quote!(&#lifetime ()), quote!(&'static ()))
        }
        syn::GenericParam::Type(syn::TypeParam { ident, .. }) => {
            (quote!(*const #ident), quote!(*const Sample))
        }
        syn::GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
            (kind::primitive(ty)? == crate::ir::Scalar::Usize).then_some(())?;
            (quote!([(); #ident]), quote!([(); 2]))
        }
    })
}

/// Fills in elided lifetimes, which an associated type cannot have.
struct Unelided;

impl VisitMut for Unelided {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime.get_or_insert_with(|| syn::parse_quote!('_));
        syn::visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = syn::Lifetime::new("'static", lifetime.span());
        }
    }
}

/// Expands to the module for one `impl`. The input is the module's name, whether the type is a bare
/// name, the generic arguments, and the methods.
pub fn lookout(input: TokenStream) -> TokenStream {
    let read = |input: ParseStream| {
        let (name, is_plain, arguments) = (input.parse()?, input.parse()?, input.parse()?);
        let mut methods = Vec::new();
        while !input.is_empty() {
            let method: (syn::Ident, bool) = (input.parse()?, input.parse::<syn::LitBool>()?.value);
            if methods.iter().all(|(name, _)| *name != method.0) {
                methods.push(method);
            }
        }
        Ok(module(name, is_plain, arguments, &methods))
    };
    read.parse2(input).unwrap_or_else(syn::Error::into_compile_error)
}

fn module(
    name: syn::Ident,
    is_plain: syn::LitBool,
    arguments: syn::Type,
    methods: &[(syn::Ident, bool)],
) -> TokenStream {
    let (private, allow) = (private(Span::call_site()), allow_everything());
    let items = (methods.iter())
        .flat_map(|(name, _)| [name.clone(), methods::sibling(name), flag_name(name)]);
    let checks = methods.iter().map(|(name, is_generic)| check(name, *is_generic));
    let checks = quote! {
        type Arguments = #arguments;
        const IS_DERIVED: bool = Named::<Key, Arguments>::IS_DERIVED;
        const IS_WATCHED: bool = IS_DERIVED || #is_plain;
        type Own<const HOLDS: bool> = NamedIf<Key, Arguments, HOLDS>;
        #(#checks)*
    };
    let count = if mentions(&arguments, "Sample") { SAMPLES.len() } else { 1 };
    let samples = SAMPLES[..count].iter().map(|own| format_ident!("{own}"));
    quote! {
        #allow
        #[no_implicit_prelude]
        mod #name {
            use #private::{Lacking, Named, NamedIf, Unnamed, hides_nothing, is_lacking, is_local};
            pub(super) struct Key;
            trait Absent { #(const #items: Lacking = Lacking(0);)* }
            impl<T: ?::core::marker::Sized> Absent for T {}
            pub(super) fn is_hidden(name: &str) -> bool {
                #({ type Sample = #samples; #checks })*
                false
            }
        }
    }
}

/// A block that returns `true` if `method` is the one in question, and is hidden.
fn check(method: &syn::Ident, is_generic: bool) -> TokenStream {
    let (name, sibling, flag) =
        (method.unraw().to_string(), methods::sibling(method), flag_name(method));
    let verdict = match is_generic {
        // What hides it is likely to be generic too, and then no path to that compiles.
        true => quote_spanned! {method.span()=>
            hides_nothing(Own::<{ IS_DERIVED && IS_UNMARKED }>::#method);
        },
        false => quote! {
            let found = &Own::<IS_UNMARKED>::#method;
            let is_users = IS_DERIVED || is_local(::core::module_path!(), found);
            if name == #name && !is_lacking(found) && is_users { return true; }
        },
    };
    quote! {{
        const LACKS_FLAG: bool = IS_WATCHED && is_lacking(&Own::<IS_WATCHED>::#flag);
        const IS_UNMARKED: bool = LACKS_FLAG && is_lacking(&Own::<LACKS_FLAG>::#sibling);
        #verdict
    }}
}

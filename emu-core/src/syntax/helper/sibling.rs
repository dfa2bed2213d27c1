//! One marked function: its source, and the siblings that lead to that.

use super::inherent;
use crate::ir::source::Receiver;
use crate::syntax::closures::Closures;
use crate::syntax::lower::{Lowered, Lowerer};
use crate::syntax::scope::single_name;
use crate::syntax::{
    Errors, allow_everything, hidden, hidden_at, limits, mentions, methods, private, recursion,
    replace_words,
};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{FnArg, Signature, parse_quote};

/// What a function's attributes say of it.
#[derive(Clone, Copy)]
pub(in crate::syntax) struct Marks {
    is_associative: bool,
    pub(super) tracks_caller: bool,
}

impl Marks {
    pub fn of(attributes: &[syn::Attribute], is_associative: bool) -> Marks {
        let tracks_caller = attributes.iter().any(|own| own.path().is_ident("track_caller"));
        Marks { is_associative, tracks_caller }
    }
}

/// One function.
pub(in crate::syntax) struct Helper {
    /// Its signature, with a plain name for each parameter.
    signature: Signature,
    /// Statements that give a slot to each parameter whose type has no name.
    unnamed: TokenStream,
    /// The same for its probe, which has no arguments. `None` if it has other generics than closures.
    stand_ins: Option<TokenStream>,
    /// The `where` clause that goes with those.
    bounds: TokenStream,
    /// An expression for its `Option<Unit>`.
    pub(super) unit: TokenStream,
    /// The name of the runtime's type for what it does to its receiver.
    effect: &'static str,
    /// Whether it is an inherent method that is skipped. Its sibling makes a call an error, and keeps
    /// the lookup from a trait's of the same name.
    pub(super) is_refused: bool,
    /// The free functions that it calls.
    pub(super) callees: Vec<syn::Path>,
}

impl Helper {
    pub fn new(
        original: &Signature,
        body: Option<&syn::Block>,
        own_type: Option<&syn::Type>,
        Marks { is_associative, tracks_caller }: Marks,
        errors: &mut Errors,
    ) -> Helper {
        let private = private(Span::call_site());
        let mut signature =
            Signature { constness: None, asyncness: None, abi: None, ..original.clone() };
        let (mut parameters, mut unnamed, mut receiver) =
            (Vec::new(), TokenStream::new(), Receiver::Value);
        let closures = Closures::of(original, body);
        let mut stand_ins = closures.are_all_generics().then(TokenStream::new);
        for (number, input) in signature.inputs.iter_mut().enumerate() {
            let mut value = quote!(#private::conjure());
            let (pattern, ty): (TokenStream, syn::Type) = match input {
                FnArg::Receiver(own) => {
                    let own_type = own_type.map_or(quote!(Self), ToTokens::to_token_stream);
                    let ty = match &own.kind {
                        syn::ReceiverKind::Reference(_, lifetime, mutable) => {
                            parse_quote!(&#lifetime #mutable #own_type)
                        }
                        syn::ReceiverKind::Typed(_, ty) => (**ty).clone(),
                        _ => parse_quote!(#own_type),
                    };
                    if let (syn::Type::Reference(reference), false) =
                        (&ty, matches!(own.kind, syn::ReceiverKind::Value))
                    {
                        receiver = if reference.mutability.is_some() {
                            Receiver::Mutable
                        } else {
                            Receiver::Shared
                        };
                    }
                    let (mutable, name) = (own.mutability.take(), own.self_token);
                    (quote!(#mutable #name), ty)
                }
                FnArg::Typed(typed) => {
                    // An error about an argument points here, and should match the original's.
                    let name = hidden_at(format_args!("parameter{number}"), typed.pat.span());
                    let pattern =
                        std::mem::replace(&mut typed.pat, parse_quote!(#name)).into_token_stream();
                    let pointer = closures.pointer_for(&typed.ty);
                    if pointer.is_none() && !mentions(&typed.ty, "impl") {
                        (pattern, (*typed.ty).clone())
                    } else {
                        let slot = hidden(format_args!("type{number}"));
                        // A shared borrow would let rustc choose other lifetimes for the type.
                        *typed.pat = parse_quote!(mut #name);
                        unnamed.extend(quote!(let #slot = #private::Slot::of_exactly(&mut #name);));
                        stand_ins = stand_ins.zip(pointer).map(|(earlier, pointer)| quote!(#earlier let #slot = #private::Slot::<#pointer>::new();));
                        value = quote!(#slot.conjure());
                        (pattern, parse_quote!(_))
                    }
                }
            };
            let pattern = rename_self(pattern);
            let typed: syn::PatType = parse_quote!(#pattern: #ty);
            parameters.push((syn::Pat::Type(typed), value));
        }
        let before = errors.0.len();
        if let Some(keyword) = original.asyncness {
            errors.add(
                keyword,
                "a `#[gpu_fn]` cannot be `async`",
                "remove `async`; a loop cannot wait for a future",
            );
        }
        if is_associative && original.inputs.len() != 2 {
            errors.add(&original.ident, "an `associative` function takes two values of one type", "put `#[gpu_fn(associative)]` only on a function such as `fn merge(a: T, b: T) -> T`");
        }
        let is_lent = |input: &FnArg| matches!(input, FnArg::Typed(typed) if matches!(&*typed.ty, syn::Type::Reference(own) if own.mutability.is_some()));
        let changes_first =
            receiver == Receiver::Mutable || original.inputs.first().is_some_and(is_lent);
        if is_associative && original.inputs.iter().skip(1).any(is_lent) {
            errors.add(
                &original.ident,
                "an `associative` function cannot change its second value",
                "take that by value or by `&`",
            );
        }
        let body = body
            .filter(|body| limits::check_body(&original.ident, body, errors))
            .and_then(|body| syn::parse2::<syn::Block>(rename_self(body.to_token_stream())).ok());
        let lowered = body.map(|body| {
            Lowerer::helper(parameters, &original.output, &body, tracks_caller, errors)
        });
        let callees = lowered.as_ref().map(Lowered::plain_callees).unwrap_or_default();
        let checks =
            lowered.as_ref().filter(|_| errors.0.len() > before).map(Lowered::check_callees);
        let unit = match lowered.filter(|own| errors.0.len() == before && !own.writes_undeclared) {
            Some(mut lowered) => {
                (lowered.source.receiver, lowered.source.is_associative) =
                    (receiver, is_associative);
                lowered.source.changes_first = changes_first;
                lowered.is_method = original.receiver().is_some();
                let owner =
                    own_type.and_then(recursion::plain_name).map(|name| format!("{name}::"));
                lowered.source.name = format!("{}{}", owner.unwrap_or_default(), original.ident);
                let (witnesses, unit) = (lowered.witnesses(quote!()), lowered.unit());
                quote!({ #witnesses #unit })
            }
            None => quote!({ #checks ::core::option::Option::None }),
        };
        let effect = if receiver == Receiver::Mutable { "Changes" } else { "Reads" };
        let bounds = closures.other_bounds();
        Helper { signature, unnamed, stand_ins, bounds, unit, effect, is_refused: false, callees }
    }

    /// The same, declaring another result than its body was checked against.
    pub fn returning(mut self, result: syn::ReturnType) -> Helper {
        self.signature.output = result;
        self
    }

    /// Withholds its source if `condition` holds when a loop is linked.
    pub(super) fn unless(&mut self, condition: TokenStream) {
        let unit = &self.unit;
        self.unit = quote!(if #condition { ::core::option::Option::None } else { #unit });
    }

    /// Notes that each call of it needs what the one before left in `self`. The siblings of a
    /// trait's method must agree, so this is only for inherent ones.
    pub(super) fn note_steps(&mut self) {
        if self.effect == "Changes" {
            self.effect = "Steps";
        }
    }

    /// The function's sibling, called `name`.
    pub(super) fn sibling(&self, name: syn::Ident, original: TokenStream) -> TokenStream {
        let (private, Helper { signature, unnamed, unit, effect, .. }) =
            (private(Span::call_site()), self);
        let result = match &signature.output {
            // Only there may `!` be written.
            syn::ReturnType::Type(_, ty) if matches!(**ty, syn::Type::Never(_)) => {
                quote!(<fn() -> #ty as #private::Gives>::Result)
            }
            syn::ReturnType::Type(_, ty) => ty.to_token_stream(),
            syn::ReturnType::Default => quote!(()),
        };
        if self.is_refused {
            let result = if mentions(&result, "impl") { quote!(()) } else { result };
            let output = parse_quote!(-> #private::Call<#result, #private::ThisFunction>);
            let signature = Signature { ident: name, output, ..signature.clone() };
            return quote!(#signature { #private::never() });
        }
        // Only a call of the original can produce an `impl Trait`.
        let inferred = mentions(&result, "impl").then(|| {
            let arguments = signature.inputs.iter().map(|input| match input {
                FnArg::Receiver(own) => own.self_token.to_token_stream(),
                FnArg::Typed(typed) => {
                    single_name(&typed.pat).map(|own| &own.ident).to_token_stream()
                }
            });
            quote!(.giving(#original(#(#arguments),*)))
        });
        let (is_opaque, effect) = (inferred.is_some(), quote::format_ident!("{effect}"));
        let output = parse_quote!(-> #private::Call<#result, impl #private::Source, #is_opaque, #private::#effect>);
        let signature = Signature { ident: name, output, ..signature.clone() };
        quote!(#signature { #unnamed #private::Call::new(move || #unit) #inferred })
    }

    /// A method's sibling and, if std has a method of its name, its probe.
    pub fn siblings(&self, visibility: TokenStream, original: TokenStream) -> TokenStream {
        let effect = quote::format_ident!("{}", self.effect);
        let (private, allow, Helper { signature, unit, .. }) =
            (private(Span::call_site()), allow_everything(), self);
        let sibling = self.sibling(methods::sibling(&signature.ident), original);
        let (name, arguments) =
            (signature.ident.to_string(), signature.inputs.len().saturating_sub(1));
        let probe = (signature.receiver().is_some() && methods::has_probe(&name, arguments)).then(|| {
            let probe = methods::probe(&name, arguments, Span::call_site());
            let (unit, bounds) = match &self.stand_ins {
                Some(stand_ins) => (quote!({ #stand_ins #unit }), self.bounds.clone()),
                None => (quote!(::core::option::Option::None), quote!(where Self: Sized)),
            };
            quote! {
                #allow #[doc(hidden)]
                #visibility fn #probe(&self) -> #private::Call<(), impl #private::Source, false, #private::#effect> #bounds {
                    #private::Call::new(move || #unit)
                }
            }
        });
        let flag =
            inherent::flag(signature).map(|own| quote!(#allow #[doc(hidden)] #visibility #own));
        quote!(#allow #[doc(hidden)] #visibility #sibling #probe #flag)
    }
}

/// `self` cannot be declared with `let`, as the witness copy declares its parameters.
pub(super) fn rename_self(tokens: TokenStream) -> TokenStream {
    replace_words(tokens, &|word, next| {
        (word == "self" && !next.starts_with("::"))
            .then(|| syn::Ident::new("__emu_self", word.span()).into_token_stream())
    })
}

//! `#[gpu_fn]`. The item stays as it is, and each function gets a sibling that nothing ever calls:
//! its return type leads to the function's source, for whatever generic arguments a call infers.

use super::closures::Closures;
use super::kind::Kind;
use super::lower::{Lowered, Lowerer};
use super::operators::looked_up;
use super::scope::single_name;
use super::{
    Errors, allow_everything, cfg, hidden, hidden_at, inherent, last_name, limits, mentions,
    methods, private, race, recursion, replace_words,
};
use crate::ir::source::Receiver;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{FnArg, ImplItem, Signature, TraitItem, parse_quote};

/// Traits of std whose `impl`s loops do not look up, and what to do without them.
const UNSEEN_TRAITS: [(&[&str], &str); 4] = [
    (&["Sum", "Product"], "write a `fold` in the loop, such as `fold(zero, |a, b| a + b)`"),
    (
        &["Iterator", "IntoIterator"],
        "give the type a marked method that returns one of std's iterators",
    ),
    (&["Deref", "DerefMut", "AsRef", "AsMut"], "name the field in the loop"),
    (&["Into"], "mark an `impl` of `From`"),
];

/// Expands `#[gpu_fn]`.
pub fn gpu_fn(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = cfg::stripped(super::parenthesised(item));
    let emu = super::emu(proc_macro2::Span::call_site());
    if let Some(copies) = cfg::split(&item, quote!(#[#emu::gpu_fn(#arguments)])) {
        return copies;
    }
    let mut errors = Errors::default();
    let associative = is_associative(arguments, &mut errors);
    let expansion = match syn::parse2(item.clone()) {
        Ok(syn::Item::Fn(function)) => self::function(function, associative, &mut errors),
        Ok(syn::Item::Impl(block)) => implementation(block, associative, &mut errors),
        Ok(syn::Item::Trait(definition)) => trait_definition(definition, associative, &mut errors),
        Ok(_) => {
            let problem = "`#[gpu_fn]` goes on a function, a trait or an `impl` block";
            errors.add(
                quote!(#[gpu_fn]),
                problem,
                "for a struct or an enum, use `#[derive(GpuType)]`",
            );
            item
        }
        Err(error) => super::unreadable(item, error),
    };
    let has_no_marks = errors.is_empty() && !mentions(&expansion, "threads");
    // The marks of loops in helpers have been lowered or reported.
    let expansion = if has_no_marks { expansion } else { super::unmarked(expansion) };
    quote!(#expansion #errors)
}

fn is_associative(arguments: TokenStream, errors: &mut Errors) -> bool {
    let text = arguments.to_string();
    if !text.is_empty() && text != "associative" {
        errors.add(
            arguments,
            "`#[gpu_fn]` has no such option",
            "its options are `associative` and, on a method in a marked block, `skip`",
        );
    }
    text == "associative"
}

/// Takes away the `#[gpu_fn(…)]`s of a method in a marked block. `None` if they say `skip`.
fn marks_of_method(
    attributes: &mut Vec<syn::Attribute>,
    associative: bool,
    errors: &mut Errors,
) -> Option<Marks> {
    let own = attributes.extract_if(.., |attribute| last_name(attribute.path()) == "gpu_fn");
    let options: TokenStream = own
        .filter_map(|attribute| Some(attribute.meta.require_list().ok()?.tokens.clone()))
        .collect();
    (options.to_string() != "skip")
        .then(|| Marks::of(attributes, is_associative(options, errors) || associative))
}

/// The helper for a method in a marked block, with no source if it has no `marks`.
fn method_helper(
    signature: &Signature,
    body: Option<&syn::Block>,
    own_type: Option<&syn::Type>,
    marks: Option<Marks>,
    errors: &mut Errors,
) -> Helper {
    let Some(marks) = marks else {
        return Helper::new(
            signature,
            None,
            own_type,
            Marks::of(&[], false),
            &mut Errors::default(),
        );
    };
    let before = errors.0.len();
    let helper = Helper::new(signature, body, own_type, marks, errors);
    if let Some(first) = errors.0.get_mut(before) {
        let name = &signature.ident;
        let message =
            format!("{first}\nhelp: if no loop calls `{name}`, put `#[gpu_fn(skip)]` on it");
        *first = syn::Error::new_spanned(first.to_compile_error(), message);
    }
    helper
}

fn function(item: syn::ItemFn, associative: bool, errors: &mut Errors) -> TokenStream {
    let (private, allow, syn::ItemFn { vis, sig, .. }) =
        (private(Span::call_site()), allow_everything(), &item);
    let name = &sig.ident;
    let mut helper =
        Helper::new(sig, Some(&item.block), None, Marks::of(&item.attrs, associative), errors);
    if sig.receiver().is_some() || mentions(&item, "Self") {
        if !associative && steps(sig, &item.block) {
            helper.note_steps();
        }
        let siblings = helper.siblings(vis.to_token_stream(), quote!(Self::#name));
        return quote!(#item #siblings);
    }
    recursion::check_function(sig, &item.block, errors);
    let [graph, callee] =
        recursion::graph(&item, if errors.is_empty() { &helper.callees } else { &[] });
    let sibling =
        helper.sibling(syn::Ident::new("__gpu_fn", Span::call_site()), name.to_token_stream());
    quote! {
        #item
        #allow
        #[doc(hidden)]
        #[derive(Clone, Copy, Debug)]
        #vis struct #name {}
        #allow
        const _: () = {
            #graph
            #[diagnostic::do_not_recommend]
            impl #private::GpuFn for #name { type Source = Self; #callee }
        };
        #allow
        impl #name { #[doc(hidden)] pub #sibling }
    }
}

fn implementation(mut block: syn::ItemImpl, associative: bool, errors: &mut Errors) -> TokenStream {
    let own_type = (*block.self_ty).clone();
    let path = block.trait_.as_ref().map(|(path, _)| path.clone());
    let name = path.as_ref().map(last_name).unwrap_or_default();
    if let Some((number, method)) = looked_up(&name) {
        let overload = overload(&block, number, &method, None, associative, errors);
        return quote!(#block #overload);
    }
    // The host evaluates `default()`, and the others have nothing that a loop calls.
    if ["Default", "Clone", "Copy", "Eq"].contains(&name.as_str()) {
        return block.into_token_stream();
    }
    if let Some((_, help)) = UNSEEN_TRAITS.iter().find(|own| own.0.contains(&name.as_str())) {
        let problem = format!("a `#[gpu]` loop cannot use your own `{name}`");
        errors.add(path, problem, format_args!("remove this `#[gpu_fn]`, and {help}"));
        return block.into_token_stream();
    }
    let mut stepping = Vec::new();
    // In a trait's `impl`, a name may be that of an inherent method.
    if path.is_none() {
        let methods = recursion::Methods::of(&block);
        methods.check(errors);
        stepping = methods.reaching(|method| {
            let attributes = &method.attrs;
            !associative
                && !mentions(quote!(#(#attributes)*), "associative")
                && steps(&method.sig, &method.block)
        });
    }
    let [mut siblings, lookout] = inherent::of_impl(&block).unwrap_or_default();
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item {
            let marks = marks_of_method(&mut method.attrs, associative, errors);
            let (name, signature) = (&method.sig.ident, &method.sig);
            let original =
                path.as_ref().map_or(quote!(Self::#name), |path| quote!(<Self as #path>::#name));
            let mut helper =
                method_helper(signature, Some(&method.block), Some(&own_type), marks, errors);
            helper.is_refused = marks.is_none() && path.is_none();
            if let Some(path) = &path {
                check_name(signature, &own_type, errors);
                helper.unless(inherent::is_hidden(&quote!(<Self as #path>), name));
            }
            if stepping.contains(name) {
                helper.note_steps();
            }
            siblings.extend(helper.siblings(method.vis.to_token_stream(), original));
        }
    }
    // A macro may replace any default body.
    if path.is_some() && !block.items.iter().any(|item| matches!(item, ImplItem::Macro(_))) {
        siblings.extend(quote!(
            fn __gpu_fn_is_marked() -> bool {
                true
            }
        ));
    }
    block.items.push(ImplItem::Verbatim(siblings));
    quote!(#block #lookout)
}

/// Refuses a trait's method that Rust would call where loops call one of slices.
fn check_name(signature: &Signature, own_type: &syn::Type, errors: &mut Errors) {
    let (name, is_array) = (&signature.ident, matches!(own_type, syn::Type::Array(_)));
    if signature.receiver().is_some()
        && matches!(Kind::of_type(own_type), Kind::Sequence(_))
        && !matches!(own_type, syn::Type::Reference(_))
        && methods::hides_unprobed(&name.to_string(), signature.inputs.len() - 1, is_array)
    {
        let problem = format!("a `#[gpu]` loop would take this for the `{name}` of slices");
        errors.add(name, problem, "give the method another name");
    }
}

fn trait_definition(
    mut definition: syn::ItemTrait,
    associative: bool,
    errors: &mut Errors,
) -> TokenStream {
    let (name, (_, generics, _)) = (&definition.ident, definition.generics.split_for_impl());
    let path = quote!(<Self as #name #generics>);
    let [is_hidden, defaults] = inherent::of_trait(&definition);
    let mut siblings = quote! {
        #is_hidden
        #[doc(hidden)]
        fn __gpu_fn_is_marked() -> bool where Self: Sized { false }
    };
    for item in &mut definition.items {
        if let TraitItem::Fn(method) = item {
            // The bound keeps the trait usable as `dyn`.
            let mut signature = method.sig.clone();
            signature.generics.make_where_clause().predicates.push(parse_quote!(Self: Sized));
            let marks = marks_of_method(&mut method.attrs, associative, errors);
            let mut helper =
                method_helper(&signature, method.default.as_ref(), None, marks, errors);
            let name = &signature.ident;
            // An `impl` with no `#[gpu_fn]` may have replaced the default body.
            helper.unless(quote!(!#path::__gpu_fn_is_marked()));
            helper.unless(inherent::is_hidden(&path, name));
            siblings.extend(helper.siblings(TokenStream::new(), quote!(#path::#name)));
        }
    }
    definition.items.push(TraitItem::Verbatim(siblings));
    quote!(#definition #defaults)
}

/// What lets a loop find the source of an operator. Its body may take `self` for a `stand_in`.
pub(super) fn overload(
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

/// Whether each call of a method needs what the one before left in `self`.
fn steps(signature: &Signature, body: &syn::Block) -> bool {
    let kind = signature.receiver().map(|own| &own.kind);
    if !matches!(kind, Some(syn::ReceiverKind::Reference(_, _, Some(_)))) {
        return false;
    }
    if !limits::check_body(&signature.ident, body, &mut Errors::default()) {
        return false;
    }
    let patterns = signature
        .inputs
        .iter()
        .filter_map(|input| if let FnArg::Typed(typed) = input { Some(&typed.pat) } else { None });
    let (arguments, result) = (patterns.clone().map(|_| quote!(__emu_any())), &signature.output);
    let body = rename_self(body.to_token_stream());
    let call = quote!((|#(#patterns),*| #result #body)(#(#arguments),*));
    syn::parse2(quote!(for _ in 0..__emu_count { #call; }))
        .is_ok_and(|each| race::has_recurrence(&each))
}

/// What a function's attributes say of it.
#[derive(Clone, Copy)]
pub(super) struct Marks {
    is_associative: bool,
    tracks_caller: bool,
}

impl Marks {
    pub fn of(attributes: &[syn::Attribute], is_associative: bool) -> Marks {
        let tracks_caller = attributes.iter().any(|own| own.path().is_ident("track_caller"));
        Marks { is_associative, tracks_caller }
    }
}

/// One function.
pub(super) struct Helper {
    /// Its signature, with a plain name for each parameter.
    signature: Signature,
    /// Statements that give a slot to each parameter whose type has no name.
    unnamed: TokenStream,
    /// The same for its probe, which has no arguments. `None` if it has other generics than closures.
    stand_ins: Option<TokenStream>,
    /// The `where` clause that goes with those.
    bounds: TokenStream,
    /// An expression for its `Option<Unit>`.
    unit: TokenStream,
    /// The name of the runtime's type for what it does to its receiver.
    effect: &'static str,
    /// Whether it is an inherent method that is skipped. Its sibling makes a call an error, and keeps
    /// the lookup from a trait's of the same name.
    is_refused: bool,
    /// The free functions that it calls.
    callees: Vec<syn::Path>,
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
        let unit = match lowered.filter(|_| errors.0.len() == before) {
            Some(mut lowered) => {
                (lowered.source.receiver, lowered.source.is_associative) =
                    (receiver, is_associative);
                lowered.source.changes_first = changes_first;
                lowered.is_method = original.receiver().is_some();
                let owner =
                    own_type.and_then(recursion::plain_name).map(|name| format!("{name}::"));
                lowered.source.name = format!("{}{}", owner.unwrap_or_default(), original.ident);
                let (witnesses, unit) = (lowered.witnesses(), lowered.unit());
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
    fn unless(&mut self, condition: TokenStream) {
        let unit = &self.unit;
        self.unit = quote!(if #condition { ::core::option::Option::None } else { #unit });
    }

    /// Notes that each call of it needs what the one before left in `self`. The siblings of a
    /// trait's method must agree, so this is only for inherent ones.
    fn note_steps(&mut self) {
        if self.effect == "Changes" {
            self.effect = "Steps";
        }
    }

    /// The function's sibling, called `name`.
    fn sibling(&self, name: syn::Ident, original: TokenStream) -> TokenStream {
        let (private, Helper { signature, unnamed, unit, effect, .. }) =
            (private(Span::call_site()), self);
        let result = match &signature.output {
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
fn rename_self(tokens: TokenStream) -> TokenStream {
    replace_words(tokens, &|word, next| {
        (word == "self" && !next.starts_with("::"))
            .then(|| syn::Ident::new("__emu_self", word.span()).into_token_stream())
    })
}

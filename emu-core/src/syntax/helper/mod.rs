//! `#[gpu_fn]`. The item stays as it is, and each function gets a sibling that nothing ever calls:
//! its return type leads to the function's source, for whatever generic arguments a call infers.

mod inherent;
mod overload;
mod sibling;

pub use inherent::lookout;
pub(super) use overload::overload;
pub(super) use sibling::{Helper, Marks};

use super::kind::Kind;
use super::operators::looked_up;
use super::{
    Errors, allow_everything, cfg, last_name, limits, mentions, methods, private, race, recursion,
};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use sibling::rename_self;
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

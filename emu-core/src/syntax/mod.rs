//! The front end: what Emu's macros expand to.
//!
//! Each entry point reports all the errors that it finds, and still emits the user's item.

mod atomic;
mod cfg;
mod closures;
mod data;
mod derive;
mod doubtful;
mod foreign;
mod helper;
mod host;
mod kind;
mod limits;
mod lower;
mod methods;
mod miscounted;
mod operators;
mod race;
mod recursion;
mod scope;

pub use data::derive_gpu_data;
pub use derive::derive_gpu_type;
pub use foreign::foreign;
pub use helper::{gpu_fn, lookout};
pub use host::{gpu_async, gpu_chain, gpu_use};
pub use methods::{slice_method_decoys, std_method_probes};

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use syn::ext::IdentExt;

thread_local! {
    /// Kept for one expansion, since each look at the manifest takes system calls.
    static CRATE_NAME: std::cell::RefCell<Option<String>> = const { std::cell::RefCell::new(None) };
}

/// The path of the `emu` crate, which the user's manifest may have renamed.
fn emu(span: Span) -> TokenStream {
    let name = CRATE_NAME.with_borrow_mut(|known| {
        let name = known.get_or_insert_with(|| match proc_macro_crate::crate_name("emu") {
            Ok(proc_macro_crate::FoundCrate::Name(name)) => name,
            _ => "emu".to_owned(),
        });
        syn::Ident::new(name, span)
    });
    quote_spanned!(span=> ::#name)
}

/// The path of the items that generated code uses.
fn private(span: Span) -> TokenStream {
    let emu = emu(span);
    quote_spanned!(span=> #emu::__private)
}

/// Silences every lint on generated code.
fn allow_everything() -> TokenStream {
    quote! {
        #[allow(warnings, unused, nonstandard_style, unreachable_pub, missing_docs)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
    }
}

/// Leaves what a copy of the user's code needs of its `attributes`. A lint may not come up in a copy,
/// so `expect` becomes `allow`.
fn keep_only_allowances(attributes: &mut Vec<syn::Attribute>) {
    attributes.retain_mut(|attribute| {
        let syn::Meta::List(syn::MetaList { path, .. }) = &mut attribute.meta else { return false };
        let is_kept = path.is_ident("allow") || path.is_ident("expect");
        *path = syn::parse_quote!(allow);
        is_kept
    });
}

/// An identifier that the user's own cannot clash with.
fn hidden(name: impl Display) -> syn::Ident {
    syn::Ident::new(&format!("__emu_{name}"), Span::mixed_site())
}

/// The same, standing at the user's tokens. rustc moves an error off a name that has a macro's
/// hygiene, and merges errors only if their spans are equal.
fn hidden_at(name: impl Display, span: Span) -> syn::Ident {
    syn::Ident::new(&format!("__emu_{name}"), span)
}

/// The error for something that a macro meets where only `#[gpu_use]` can give it meaning.
pub fn outside_gpu_use(what: &str) -> TokenStream {
    let message = format!(
        "`{what}` works only in a `#[gpu_use]` function\n\
         help: put `#[gpu_use]` on the innermost function around it"
    );
    syn::Error::new(Span::call_site(), message).into_compile_error()
}

/// Expands a `#[gpu]` that no `#[gpu_use]` has taken away.
pub fn stray_gpu(target: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    if syn::parse2::<syn::ItemFn>(target.clone()).is_ok() {
        errors.add(
            quote!(#[gpu]),
            "`#[gpu]` goes on a loop, not on a function",
            "write `#[gpu_use]` if the function has `#[gpu]` loops, or `#[gpu_fn]` if they call it",
        );
        let function = unmarked(target);
        return quote!(#function #errors);
    }
    let error = outside_gpu_use("#[gpu]");
    match syn::parse2::<syn::Expr>(target.clone()) {
        Ok(_) => quote!({ #error #target }),
        Err(_) => quote!(#error #target),
    }
}

/// What becomes of a macro's input when it cannot be expanded.
#[derive(Clone, Copy)]
pub enum Input {
    /// It is still emitted, so that the code that uses it has no errors of its own.
    Kept,
    /// Only the error stands in its place.
    Dropped,
}

/// What `expand` gives for `input`, or an error if that is past Emu's limits or meets a bug.
pub fn guarded(
    input: TokenStream,
    fate: Input,
    expand: impl FnOnce(TokenStream) -> TokenStream,
) -> TokenStream {
    CRATE_NAME.set(None);
    let mut errors = Errors::default();
    limits::check_item(&input, &mut errors);
    if errors.is_empty() {
        let payload = match panic::catch_unwind(AssertUnwindSafe(|| expand(input.clone()))) {
            Ok(output) => return output,
            Err(payload) => payload,
        };
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let reason = text.or(payload.downcast_ref().copied()).unwrap_or("no reason was given");
        errors.add(
            quote!(_),
            format!("Emu failed on this item: {reason}"),
            "this is a bug in Emu; please report it with the item's code",
        );
    }
    let kept = matches!(fate, Input::Kept).then(|| unmarked(input));
    quote!(#kept #errors)
}

/// `item`, with the reason that it could not be parsed.
fn unreadable(item: TokenStream, error: syn::Error) -> TokenStream {
    let message = format!(
        "Emu cannot read this: {error}\nhelp: if it is valid Rust, move it into another function"
    );
    let (item, error) =
        (unmarked(item), syn::Error::new(error.span(), message).into_compile_error());
    quote!(#item #error)
}

/// `item` without its `#[gpu]`s, `gpu!`s and `gpu_do!`s, about which rustc would complain once more.
fn unmarked(item: TokenStream) -> TokenStream {
    fn strip(tokens: TokenStream, room: usize) -> TokenStream {
        let is_mark = |group: &Group| {
            let words = group.stream().into_iter().filter_map(|tree| match tree {
                TokenTree::Ident(word) => Some(word.to_string()),
                _ => None,
            });
            matches!(words.collect::<Vec<_>>().join("::").as_str(), "gpu" | "emu::gpu")
        };
        let (trees, mut kept) = (Vec::from_iter(tokens), Vec::new());
        let mut rest = &trees[..];
        while let [first, others @ ..] = rest {
            rest = match (first, others) {
                (TokenTree::Punct(hash), [TokenTree::Group(group), after @ ..])
                    if hash.as_char() == '#' && is_mark(group) =>
                {
                    after
                }
                (
                    TokenTree::Ident(name),
                    [TokenTree::Punct(bang), TokenTree::Group(group), after @ ..],
                ) if bang.as_char() == '!' && (name == "gpu" || name == "gpu_do") && room > 0 => {
                    // With the macro's own span, the parentheses get no warning.
                    let value = (name == "gpu").then(|| strip(group.stream(), room - 1));
                    kept.extend(quote!((#value)));
                    after
                }
                (TokenTree::Group(group), _) if room > 0 => {
                    kept.push(regrouped(group, strip(group.stream(), room - 1)).into());
                    others
                }
                _ => {
                    kept.push(first.clone());
                    others
                }
            };
        }
        kept.into_iter().collect()
    }
    strip(item, limits::MAX_DEPTH)
}

/// Points at `tokens`, says what is wrong with them, and offers a way out.
fn error(tokens: impl ToTokens, problem: impl Display, help: impl Display) -> syn::Error {
    syn::Error::new_spanned(tokens, format!("{problem}\nhelp: {help}"))
}

#[derive(Default)]
struct Errors(Vec<syn::Error>);

impl Errors {
    fn add(&mut self, tokens: impl ToTokens, problem: impl Display, help: impl Display) {
        self.0.push(error(tokens, problem, help));
    }

    /// Adds a message as it is, such as one at a second place that the last error is about.
    fn also(&mut self, tokens: impl ToTokens, remark: impl Display) {
        self.0.push(syn::Error::new_spanned(tokens, remark));
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.0.iter().map(syn::Error::to_compile_error));
    }
}

/// `expr` without the parentheses, or the invisible groups of `macro_rules!`, around it.
fn bare(expr: &syn::Expr) -> &syn::Expr {
    match expr {
        syn::Expr::Paren(inner) => bare(&inner.expr),
        syn::Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}

/// The last name in a path.
fn last_name(path: &syn::Path) -> String {
    path.segments.last().map_or(String::new(), |segment| segment.ident.unraw().to_string())
}

/// Whether `word` is among `tokens`, or could be captured by a format string among them.
fn mentions(tokens: impl ToTokens, word: &str) -> bool {
    tokens.into_token_stream().into_iter().any(|tree| match tree {
        TokenTree::Group(group) => mentions(group.stream(), word),
        TokenTree::Ident(ident) => ident.unraw() == word,
        TokenTree::Literal(literal) => {
            let text = literal.to_string();
            let holes = text.split('{').skip(1).filter_map(|hole| hole.split('}').next());
            holes
                .flat_map(|hole| hole.split(|c: char| !c.is_alphanumeric() && c != '_'))
                .any(|name| name == word)
        }
        TokenTree::Punct(_) => false,
    })
}

/// Turns the invisible parentheses around a `macro_rules!` argument into real ones. rustc ignores
/// them in a macro's output, so `t * $sum` would change its meaning on the way through.
fn parenthesised(tokens: TokenStream) -> TokenStream {
    fn has_invisible(tokens: TokenStream) -> bool {
        tokens.into_iter().any(|tree| {
            matches!(tree, TokenTree::Group(own) if own.delimiter() == Delimiter::None || has_invisible(own.stream()))
        })
    }
    // A group that is made again no longer knows where each of its two brackets is.
    if !has_invisible(tokens.clone()) {
        return tokens;
    }
    let parenthesise = |tree| {
        let TokenTree::Group(old) = tree else { return tree };
        let is_loose = |expr| match expr {
            syn::Expr::Unary(unary) => !matches!(*unary.expr, syn::Expr::Lit(_)),
            syn::Expr::Binary(_)
            | syn::Expr::Cast(_)
            | syn::Expr::Range(_)
            | syn::Expr::Reference(_) => true,
            _ => false,
        };
        let inner = parenthesised(old.stream());
        if old.delimiter() == Delimiter::None && syn::parse2(inner.clone()).is_ok_and(is_loose) {
            return Group::new(Delimiter::Parenthesis, inner).into();
        }
        regrouped(&old, inner).into()
    };
    tokens.into_iter().map(parenthesise).collect()
}

/// `group` with other contents.
fn regrouped(group: &Group, contents: TokenStream) -> Group {
    let mut new = Group::new(group.delimiter(), contents);
    new.set_span(group.span());
    new
}

/// `tokens`, all standing at `span`.
fn respanned(tokens: TokenStream, span: Span) -> TokenStream {
    let respan = |mut tree| {
        if let TokenTree::Group(group) = &mut tree {
            *group = Group::new(group.delimiter(), respanned(group.stream(), span));
        }
        tree.set_span(span);
        tree
    };
    tokens.into_iter().map(respan).collect()
}

/// Replaces `self` and `Self` by what `replacement` gives for each and the text of the next three tokens.
fn replace_words(
    tokens: TokenStream,
    replacement: &dyn Fn(&syn::Ident, &str) -> Option<TokenStream>,
) -> TokenStream {
    let trees: Vec<TokenTree> = tokens.into_iter().collect();
    let replaced = trees.iter().enumerate().map(|(at, tree)| match tree {
        TokenTree::Group(group) => {
            regrouped(group, replace_words(group.stream(), replacement)).into_token_stream()
        }
        TokenTree::Ident(word) if word == "self" || word == "Self" => {
            let next = trees[at + 1..]
                .iter()
                .take(3)
                .take_while(|tree| !matches!(tree, TokenTree::Group(_)));
            replacement(word, &next.map(ToString::to_string).collect::<String>())
                .unwrap_or_else(|| tree.to_token_stream())
        }
        _ => tree.to_token_stream(),
    });
    replaced.collect()
}

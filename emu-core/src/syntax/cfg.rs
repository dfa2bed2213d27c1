//! `#[cfg]` inside a function, which reaches an attribute macro unevaluated.
//!
//! The item is emitted twice, once for each answer and each with the macro on it again. rustc
//! expands only the copy that applies.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};

/// The two copies of `item`, if there is a `#[cfg]` inside it. `attribute` is the macro's own.
pub(super) fn split(item: &TokenStream, attribute: TokenStream) -> Option<TokenStream> {
    let is_body = |tree: &TokenTree| matches!(tree, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
    let predicate = find(item.clone().into_iter().filter(is_body).collect(), is_open)?;
    Some(copies(item, predicate, |settled| quote!(#attribute #settled)))
}

/// The same for the `input` of the macro `name`, as a block.
pub(super) fn split_call(input: &TokenStream, name: TokenStream) -> Option<TokenStream> {
    let predicate = find(input.clone(), is_open)?;
    let copies = copies(input, predicate, |settled| quote!({ #name!(#settled) }));
    Some(quote!({ #copies }))
}

fn copies(
    tokens: &TokenStream,
    predicate: TokenStream,
    again: impl Fn(TokenStream) -> TokenStream,
) -> TokenStream {
    let [enabled, disabled] =
        [true, false].map(|holds| again(settle(tokens.clone(), &predicate.to_string(), holds)));
    quote!(#[cfg(#predicate)] #enabled #[cfg(not(#predicate))] #disabled)
}

/// An item or a macro's arguments, without what is under `#[cfg(false)]`.
pub(super) fn stripped(tokens: TokenStream) -> TokenStream {
    if !has_disabled(&tokens) {
        return tokens;
    }
    if let Ok(mut item) = syn::parse2(tokens.clone()) {
        Strip.visit_item_mut(&mut item);
        return item.into_token_stream();
    }
    let Ok(mut list) = syn::parse2(quote!([#tokens])) else { return tokens };
    Strip.visit_expr_mut(&mut list);
    match list.into_token_stream().into_iter().next() {
        Some(TokenTree::Group(brackets)) => brackets.stream(),
        _ => tokens,
    }
}

pub(super) fn has_disabled(tokens: &TokenStream) -> bool {
    find(tokens.clone(), |predicate| predicate == "false").is_some()
}

fn is_open(predicate: &str) -> bool {
    !["true", "false"].contains(&predicate)
}

/// The predicate of the brackets of a `#[cfg(…)]`.
fn predicate(tree: &TokenTree) -> Option<TokenStream> {
    let TokenTree::Group(brackets) = tree else { return None };
    match &brackets.stream().into_iter().collect::<Vec<_>>()[..] {
        [TokenTree::Ident(name), TokenTree::Group(inner)]
            if name == "cfg" && brackets.delimiter() == Delimiter::Bracket =>
        {
            Some(inner.stream())
        }
        _ => None,
    }
}

/// The first predicate that `is_sought`.
fn find(tokens: TokenStream, is_sought: fn(&str) -> bool) -> Option<TokenStream> {
    tokens.into_iter().find_map(|tree| match (predicate(&tree), tree) {
        (Some(found), _) => Some(found).filter(|found| is_sought(&found.to_string())),
        (None, TokenTree::Group(group)) => find(group.stream(), is_sought),
        _ => None,
    })
}

fn settle(tokens: TokenStream, settled: &str, holds: bool) -> TokenStream {
    let settle_tree = |tree: TokenTree| {
        let is_it = predicate(&tree).is_some_and(|found| found.to_string() == settled);
        let TokenTree::Group(old) = tree else { return tree };
        let contents =
            if is_it { quote!(cfg(#holds)) } else { settle(old.stream(), settled, holds) };
        super::regrouped(&old, contents).into()
    };
    tokens.into_iter().map(settle_tree).collect()
}

/// Removes what is under `#[cfg(false)]`.
struct Strip;

fn stays(node: &impl ToTokens) -> bool {
    let is_attribute = |tree: &TokenTree| match tree {
        TokenTree::Punct(punct) => punct.as_char() == '#',
        TokenTree::Group(group) => group.delimiter() == Delimiter::Bracket,
        _ => false,
    };
    let mut attributes = node.to_token_stream().into_iter().take_while(is_attribute);
    !attributes.any(|tree| predicate(&tree).is_some_and(|found| found.to_string() == "false"))
}

fn retain<T: ToTokens, P: Default>(list: &mut syn::punctuated::Punctuated<T, P>) {
    if !list.iter().all(stays) {
        *list = std::mem::take(list).into_iter().filter(stays).collect();
    }
}

impl VisitMut for Strip {
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        block.stmts.retain(stays);
        visit_mut::visit_block_mut(self, block);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        call.tokens = stripped(std::mem::take(&mut call.tokens));
    }

    fn visit_item_impl_mut(&mut self, item: &mut syn::ItemImpl) {
        item.items.retain(stays);
        visit_mut::visit_item_impl_mut(self, item);
    }

    fn visit_item_trait_mut(&mut self, item: &mut syn::ItemTrait) {
        item.items.retain(stays);
        visit_mut::visit_item_trait_mut(self, item);
    }

    fn visit_expr_mut(&mut self, expr: &mut syn::Expr) {
        match expr {
            syn::Expr::Match(choice) => choice.arms.retain(stays),
            syn::Expr::Struct(literal) => retain(&mut literal.fields),
            syn::Expr::Array(array) => retain(&mut array.elems),
            syn::Expr::Tuple(tuple) => retain(&mut tuple.elems),
            syn::Expr::Call(call) => retain(&mut call.args),
            syn::Expr::MethodCall(call) => retain(&mut call.args),
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
    }
}

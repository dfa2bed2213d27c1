//! The parts of the loop for `min`, `max` and their kin.

use super::inline::applied;
use super::{Problem, is_iterator};
use crate::syntax::{bare, hidden, hidden_at, mentions, private};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;

/// A closure that picks between two optional items, or their positions, as `call` would.
pub(super) fn choice(
    call: &syn::ExprMethodCall,
    by_position: bool,
) -> Result<TokenStream, Problem> {
    let (name, source, some) =
        (call.method.to_string(), &call.receiver, quote!(::core::option::Option::Some));
    let span = call.method.span();
    let [earlier, later, a, b] = ["earlier", "later", "a", "b"].map(|name| hidden_at(name, span));
    let (private, [ordering, key, other]) =
        (private(span), ["ordering", "key", "other"].map(|name| hidden_at(name, span)));
    let is_greater = match (&name[3..], call.args.first()) {
        (_, Some(f)) if mentions(f, "partial_cmp") && mentions(f, "unwrap_or") => {
            return Err((
                f.to_token_stream(),
                "this does not order NaNs consistently, so the result would depend on which items are compared",
                "compare with `|a, b| a.total_cmp(b)`",
            ));
        }
        ("_by", Some(f)) => {
            let order = applied(f, &[quote!(&#a), quote!(&#b)]);
            quote_spanned!(span=> ({ let #ordering: ::core::cmp::Ordering = #order; #ordering }).is_gt())
        }
        (_, Some(f)) => {
            let [a, b] = [&a, &b].map(|item| applied(f, &[quote!(&#item)]));
            quote_spanned!(span=> ({ let #key = #a; let #other = #b; #private::chain::ordered(#key, #other) }))
        }
        _ => quote_spanned!(span=> #private::chain::ordered(#a, #b)),
    };
    // Of equals, `min` keeps the first and `max` the last.
    let pick = |earlier, later| match name.starts_with("min") {
        true => quote!(if #is_greater { #later } else { #earlier }),
        false => quote!(if #is_greater { #earlier } else { #later }),
    };
    // Between whole `Option`s, LLVM would choose through memory.
    let mut chosen = {
        let item = pick(&a, &b);
        quote!(#some(#item))
    };
    if by_position {
        let position = pick(&earlier, &later);
        let [first, second] = [&a, &b].map(|at| item_at(source, &quote!(#at)));
        chosen =
            quote!(match (#first, #second) { (#some(#a), #some(#b)) => #position, _ => #later });
    }
    Ok(
        quote!(|#earlier, #later| match (#earlier, #later) { (#some(#a), #some(#b)) => #chosen, (#some(_), _) => #earlier, _ => #later }),
    )
}

/// The `key` that `function` gives, with copies for references, which the device cannot send back.
pub(super) fn owned(key: TokenStream, function: &Expr, span: Span) -> TokenStream {
    fn width(result: &Expr) -> Option<usize> {
        match bare(result) {
            Expr::Tuple(tuple) => Some(tuple.elems.len()),
            Expr::Closure(closure) => width(&closure.body),
            Expr::Block(own) if let Some(syn::Stmt::Expr(last, None)) = own.block.stmts.last() => {
                width(last)
            }
            _ => None,
        }
    }
    let private = private(span);
    let owned = quote_spanned!(span=> #private::chain::owned);
    let Some(width) = width(function) else { return quote!(#owned(#key)) };
    let parts: Vec<_> = (0..width).map(|k| hidden(format_args!("part{k}"))).collect();
    quote!({ let (#(#parts,)*) = #key; (#(#owned(#parts),)*) })
}

/// `items.nth(position)`, for an item that exists. std's `zip` and `map` would walk up to it.
pub(super) fn item_at(items: &Expr, position: &TokenStream) -> TokenStream {
    let call = match bare(items) {
        Expr::MethodCall(call) if is_iterator(items) => call,
        Expr::Range(range) => return quote!((#range).nth(#position)),
        _ => return quote!((#items).into_iter().nth(#position)),
    };
    let syn::ExprMethodCall { receiver, method, turbofish, args, .. } = call;
    let (at, item) = (|position: &TokenStream| item_at(receiver, position), hidden("found"));
    let (inner, then) = match method.to_string().as_str() {
        _ if !mentions(items, "zip") && !mentions(items, "map") => {
            return quote!(#items.nth(#position));
        }
        "zip" => {
            let other = item_at(&args[0], position);
            (at(position), quote!(.zip(#other)))
        }
        "map" | "copied" | "cloned" => (at(position), quote!(.#method #turbofish(#args))),
        "enumerate" => (at(position), quote!(.map(|#item| (#position, #item)))),
        "take" => return at(position),
        "skip" => return at(&quote!(usize::wrapping_add(#position, #args))),
        "step_by" => return at(&quote!(usize::wrapping_mul(#position, #args))),
        "rev" => return at(&quote!(#receiver.len().wrapping_sub(1).wrapping_sub(#position))),
        _ => return quote!(#items.nth(#position)),
    };
    quote!(#inner #then)
}

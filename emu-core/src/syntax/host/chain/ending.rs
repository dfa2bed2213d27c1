//! Turns a chain's last method into the body of a loop.

use super::effects::{changed_copy, has_effects, is_plainly_pure};
use super::extreme::{choice, item_at, owned};
use super::inline::{applied, inlined};
use super::{Chain, Problem, is_hint, is_iterator, lends, refuse_ending};
use crate::syntax::lower::never;
use crate::syntax::methods::{ADAPTOR_HELP, OTHER_ADAPTORS};
use crate::syntax::scope::Scope;
use crate::syntax::{bare, hidden, hidden_at, mentions, private};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, parse_quote, parse_quote_spanned};

/// Gives `None` if it has left an error in the chain's place.
pub(super) fn rewrite(
    chain: &mut Expr,
    number: usize,
    scope: &Scope,
) -> Result<Option<Chain>, Problem> {
    let Expr::MethodCall(mut call) = chain.clone() else { unreachable!("`find` matched it") };
    let mut rayon = Sequential(false);
    rayon.visit_expr_method_call_mut(&mut call);
    if let Some(name) = call.args.iter().find_map(|own| changed_copy(own, scope)) {
        let problem =
            "this may change the `move` closure's own copy, which a `#[gpu]` chain does not keep";
        return Err((name.to_token_stream(), problem, "remove `move`"));
    }
    let (name, span, source) = (call.method.to_string(), call.method.span(), &*call.receiver);
    let result = hidden_at(format_args!("result{number}"), span);
    let (private, item, position) = (private(span), hidden_at("item", span), hidden("position"));
    let [item_value, none] = [quote!(#item), quote!(::core::option::Option::None)];
    let some = quote!(::core::option::Option::Some);
    let call_last = |arguments: &[TokenStream]| applied(&call.args[call.args.len() - 1], arguments);
    let (mut pattern, mut items, mut finish) =
        (quote!(#item), bare(source).to_token_stream(), quote!(#result));
    let stop_if = |test: TokenStream, value: TokenStream| quote_spanned!(span=> if #test { #result = #value; break; });
    let (start, step) = match (name.as_str(), call.args.len()) {
        ("for_each", 1) => {
            // As the loop's own pattern, a parameter shows what the loop writes through its items.
            let step = match bare(&call.args[0]) {
                Expr::Closure(closure)
                    if let [own] = closure.inputs.iter().collect::<Vec<_>>()[..]
                        && !matches!(own, syn::Pat::Type(_)) =>
                {
                    pattern = own.to_token_stream();
                    inlined(closure, &[])
                }
                _ => call_last(&[item_value]),
            };
            finish = quote!(());
            (TokenStream::new(), step)
        }
        ("sum" | "product", 0) => {
            let (method, identity) =
                (&call.method, if name == "sum" { quote!(ZERO) } else { quote!(ONE) });
            (
                quote_spanned!(span=> <_ as #private::chain::Total>::#identity),
                quote_spanned!(span=> #private::chain::#method(&mut #result, #item);),
            )
        }
        ("collect", 0) => (
            quote_spanned!(span=> #private::chain::empty()),
            quote_spanned!(span=> #private::chain::push(&mut #result, #item);),
        ),
        ("count", 0) => (quote!(0usize), quote!(#result = #result.wrapping_add(1);)),
        ("fold" | "fold_with", 2) if rayon.0 => {
            let problem =
                "rayon's `fold` gives partial results, which a `#[gpu]` chain does not have";
            let help = "write `.map(…).reduce(|| start, |a, b| …)`, or a `#[gpu]` loop that updates a variable";
            return Err((call.method.to_token_stream(), problem, help));
        }
        ("fold", 2) => {
            let next = call_last(&[quote!(#result), item_value]);
            (call.args[0].to_token_stream(), quote_spanned!(span=> #result = #next;))
        }
        ("reduce", 2) => {
            let [earlier, later] = ["earlier", "later"].map(hidden);
            let both = call_last(&[quote!(#earlier), quote!(#later)]);
            (
                applied(&call.args[0], &[]),
                quote_spanned!(span=> #result = #private::chain::combine(#result, #item, |#earlier, #later| #both);),
            )
        }
        ("any", 1) => (quote!(false), stop_if(call_last(&[item_value]), quote!(true))),
        ("all", 1) => {
            let holds = call_last(&[item_value]);
            (quote!(true), stop_if(quote!(!#holds), quote!(false)))
        }
        ("position" | "position_first" | "position_any", 1) => {
            (pattern, items) =
                (quote!((#position, #item)), quote_spanned!(span=> #source.enumerate()));
            (none, stop_if(call_last(&[item_value]), quote!(#some(#position))))
        }
        ("find" | "last", _) if lends(source) => {
            return Err((call.method.to_token_stream(), LENDS, COPY));
        }
        ("find" | "find_first" | "find_any", 1) => {
            (none, stop_if(call_last(&[quote!(&#item)]), quote!(#some(#item))))
        }
        ("last", 0) => (none, quote_spanned!(span=> #result = #some(#item);)),
        ("min" | "max", 0) | ("min_by" | "max_by" | "min_by_key" | "max_by_key", 1) => 'extreme: {
            // A reference cannot come back from the device, so the best item's position does.
            let by_position = lends(source);
            if by_position && (mentions(source, "filter") || has_effects(source)) {
                return Err((call.method.to_token_stream(), LENDS, COPY));
            }
            if name.ends_with("_key") && !is_plainly_pure(&call.args[0]) {
                // The key is made once, and kept beside the item or its position.
                let (key, made) = (hidden_at("key", span), call_last(&[quote!(&#item)]));
                let made = owned(made, &call.args[0], span);
                let kept = if by_position { &position } else { &item };
                finish = quote_spanned!(span=> #result.map(|(_, #kept)| #kept));
                if by_position {
                    (pattern, items) =
                        (quote!((#position, #item)), quote_spanned!(span=> #source.enumerate()));
                    finish =
                        quote_spanned!(span=> #finish.and_then(|#position| #source.nth(#position)));
                }
                let mut by_pairs = call.clone();
                by_pairs.args[0] = parse_quote!(|&(#key, _)| #key);
                let choose = choice(&by_pairs, false)?;
                break 'extreme (
                    none,
                    quote_spanned!(span=> let #key = #made; #result = #private::chain::combine(#result, #some((#key, #kept)), #choose);),
                );
            }
            if by_position {
                items = quote_spanned!(span=> 0..#source.len());
                finish =
                    quote_spanned!(span=> #result.and_then(|#position| #source.nth(#position)));
            }
            // Nothing is compared with a lone item, but its key may panic.
            let key = name.ends_with("_key").then(|| {
                let made = call_last(&[quote!(&#item)]);
                let found = item_at(source, &item_value);
                match by_position {
                    true => quote!(if let #some(#item) = #found { let _ = #made; }),
                    false => quote!(let _ = #made;),
                }
            });
            let choose = choice(&call, by_position)?;
            (
                none,
                quote_spanned!(span=> #key #result = #private::chain::combine(#result, #some(#item), #choose);),
            )
        }
        (name, _) if OTHER_ADAPTORS.contains(&name) => {
            let problem = "a `#[gpu]` chain cannot use this adaptor";
            return Err((call.method.to_token_stream(), problem, ADAPTOR_HELP));
        }
        _ => {
            refuse_ending(chain, &call);
            return Ok(None);
        }
    };
    let ty = match call.turbofish.as_ref().and_then(|given| given.args.first()) {
        Some(syn::GenericArgument::Type(ty)) if call.args.is_empty() => Some(quote!(: #ty)),
        _ => None,
    };
    // The chain stays where it cannot run, so that rayon's traits are still used.
    let never = never();
    let otherwise = (name != "for_each").then(|| quote!(else { #finish }));
    *chain = match rayon.0 {
        true => {
            parse_quote!((if false { #never #[allow(unreachable_code)] #chain } #otherwise))
        }
        false => parse_quote!(#finish),
    };
    let start =
        (!start.is_empty()).then(|| parse_quote_spanned!(span=> let mut #result #ty = #start;));
    // A struct literal among the items would not parse in the loop's header.
    let mut each: syn::ExprForLoop = parse_quote_spanned!(span=> for #pattern in () { #step });
    *each.expr = parse_quote!(#items);
    Ok(Some(Chain { start, each }))
}

const LENDS: &str =
    "this would give a reference to an element, which cannot come back from the device";
const COPY: &str = "put `.copied()` after `.iter()`";

/// Turns rayon's sources into std's, and notes whether there were any.
struct Sequential(bool);

impl VisitMut for Sequential {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        // A range is an iterator already, and clippy would call its `into_iter` useless.
        let is_needless = matches!(expr, Expr::MethodCall(call) if is_hint(call)
            || (call.method == "into_par_iter" && matches!(bare(&call.receiver), Expr::Range(_))));
        visit_mut::visit_expr_mut(self, expr);
        if is_needless && let Expr::MethodCall(call) = expr {
            *expr = (*call.receiver).clone();
        }
    }

    fn visit_expr_method_call_mut(&mut self, call: &mut syn::ExprMethodCall) {
        let name = call.method.to_string();
        if name.contains("par_") && is_iterator(&Expr::MethodCall(call.clone())) {
            (self.0, call.method) =
                (true, syn::Ident::new(&name.replace("par_", ""), call.method.span()));
        }
        visit_mut::visit_expr_method_call_mut(self, call);
    }
}

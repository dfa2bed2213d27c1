//! Rewrites an iterator chain as the loop that it stands for, so that nothing later knows of chains.

use crate::ir::Scalar;
use crate::link::methods::{ADAPTORS, CONSUMERS, SLICE_ITERATORS, changes_receiver};
use crate::syntax::atomic::is_atomic_call;
use crate::syntax::lower::never;
use crate::syntax::methods::{ADAPTOR_HELP, Meaning, OTHER_ADAPTORS, meaning};
use crate::syntax::operators::binary;
use crate::syntax::scope::{Path, Scope, Variable};
use crate::syntax::{Errors, bare, hidden, hidden_at, last_name, mentions, private};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, parse_quote, parse_quote_spanned};

/// `let result = start; for … { … }`. The chain itself has been replaced by what reads the result.
pub(super) struct Chain {
    pub start: Option<syn::Stmt>,
    pub each: syn::ExprForLoop,
}

/// Takes out the chain that `expr` starts by evaluating. `number` makes its result's name unique.
pub(super) fn extract(
    expr: &mut Expr,
    number: usize,
    scope: &Scope,
    errors: &mut Errors,
) -> Option<Chain> {
    let outcome = match find(expr) {
        Some(chain) => rewrite(chain, number, scope),
        None => Err((
            expr.to_token_stream(),
            "this is not an iterator chain that ends in a result",
            ENDINGS,
        )),
    };
    outcome.map_err(|(tokens, problem, help)| errors.add(tokens, problem, help)).ok()
}

/// The source of the chain that `expr` starts with, if its loop would evaluate that several times.
pub(super) fn repeated_source(expr: &mut Expr) -> Option<&mut Expr> {
    let Expr::MethodCall(call) = find(expr)? else { return None };
    let is_extreme = ["min", "max"].iter().any(|own| call.method.to_string().starts_with(own));
    (is_extreme && lends(&call.receiver)).then_some(&mut *call.receiver)
}

/// Whether `expr` is the variable that holds the result of a chain.
pub(super) fn is_result(expr: &Expr) -> bool {
    Path::of(expr).is_some_and(|path| {
        path.fields.is_empty() && path.root.to_string().starts_with("__emu_result")
    })
}

/// Whether the first branch is a rayon chain that has become a loop. It never runs, and borrows nothing.
pub(super) fn is_kept_for_types(choice: &syn::ExprIf) -> bool {
    let is_false = matches!(&*choice.cond, Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(own), .. }) if !own.value);
    is_false && choice.then_branch.stmts.first().is_some_and(|first| mentions(first, "__private"))
}

const ENDINGS: &str = "start from a range or `iter()`, and end in `sum`, `product`, `count`, `min`, `max`, `min_by`, `max_by`, `any`, `all`, `position`, `find`, `fold`, `collect` or `for_each`";

/// Where, what is wrong, and the way out.
type Problem = (TokenStream, &'static str, &'static str);

fn is_iterator(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::MethodCall(call) if is_hint(call) => true,
        Expr::MethodCall(call) => [ADAPTORS, SLICE_ITERATORS]
            .concat()
            .contains(&(call.method.to_string().as_str(), call.args.len())),
        other => matches!(other, Expr::Range(_)),
    }
}

/// Whether `call` only tells rayon how to divide the work.
fn is_hint(call: &syn::ExprMethodCall) -> bool {
    (call.method == "with_min_len" || call.method == "with_max_len") && call.args.len() == 1
}

/// Whether `call` is one of std's endings, straight after a marked method such as `image.pixels()`.
fn ends_own_source(call: &syn::ExprMethodCall) -> bool {
    let is_ending = call.method == "collect"
        || CONSUMERS.contains(&(call.method.to_string().as_str(), call.args.len()));
    is_ending
        && matches!(bare(&call.receiver), Expr::MethodCall(source) if Path::of(&source.receiver).is_some()
            && matches!(meaning(&source.method.to_string(), source.args.len()), Meaning::Helper))
}

fn find(expr: &mut Expr) -> Option<&mut Expr> {
    if !is_iterator(expr)
        && matches!(expr, Expr::MethodCall(call) if is_iterator(&call.receiver) || ends_own_source(call))
    {
        return Some(expr);
    }
    match expr {
        Expr::MethodCall(syn::ExprMethodCall { receiver: first, .. })
        | Expr::Paren(syn::ExprParen { expr: first, .. })
        | Expr::Group(syn::ExprGroup { expr: first, .. })
        | Expr::Unary(syn::ExprUnary { expr: first, .. })
        | Expr::Cast(syn::ExprCast { expr: first, .. })
        | Expr::Try(syn::ExprTry { expr: first, .. })
        | Expr::Field(syn::ExprField { base: first, .. })
        | Expr::Binary(syn::ExprBinary { left: first, .. }) => find(first),
        _ => None,
    }
}

fn rewrite(chain: &mut Expr, number: usize, scope: &Scope) -> Result<Chain, Problem> {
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
            (TokenStream::new(), quote!(#step;))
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
            if by_position && (mentions(source, "filter") || Effects::of(source).has_any) {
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
            return Err((
                call.method.to_token_stream(),
                "a `#[gpu]` chain cannot end in this method",
                ENDINGS,
            ));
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
    Ok(Chain { start, each })
}

const LENDS: &str =
    "this would give a reference to an element, which cannot come back from the device";
const COPY: &str = "put `.copied()` after `.iter()`";

/// A closure that picks between two optional items, or their positions, as `call` would.
fn choice(call: &syn::ExprMethodCall, by_position: bool) -> Result<TokenStream, Problem> {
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
fn owned(key: TokenStream, function: &Expr, span: Span) -> TokenStream {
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
fn item_at(items: &Expr, position: &TokenStream) -> TokenStream {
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

/// What a function's text shows of its effects.
#[derive(Default)]
struct Effects {
    /// Whether it assigns, lends mutably, uses an atomic or prints.
    has_any: bool,
    /// Whether it has a call or a macro, which may hide any of those.
    may_hide_any: bool,
    /// The variables that it assigns or lends as a whole, and those that it declares.
    changed: Vec<syn::Ident>,
    declared: Vec<syn::Ident>,
    /// Those of which it changes a part, and those of which a marked method may.
    partly_changed: Vec<syn::Ident>,
    receivers: Vec<syn::Ident>,
}

impl Effects {
    fn of(function: &Expr) -> Effects {
        let mut effects = Effects::default();
        effects.visit_expr(function);
        effects
    }
}

impl Visit<'_> for Effects {
    fn visit_expr(&mut self, expr: &Expr) {
        let place = match expr {
            Expr::Assign(assign) => Some(&assign.left),
            Expr::Binary(both) if matches!(binary(&both.op), Some((_, true))) => Some(&both.left),
            Expr::Reference(lent) => lent.mutability.map(|_| &lent.expr),
            _ => None,
        };
        self.has_any |=
            place.is_some() || matches!(expr, Expr::MethodCall(call) if is_atomic_call(call));
        self.may_hide_any |= match expr {
            Expr::Call(call) => !is_plain_function(&call.func),
            Expr::MethodCall(call) => {
                let name = call.method.to_string();
                changes_receiver(&name)
                    || matches!(meaning(&name, call.args.len()), Meaning::Helper)
            }
            _ => false,
        };
        let whole = place.and_then(|place| Path::of(place)).filter(|path| path.fields.is_empty());
        self.changed.extend(whole.map(|path| path.root));
        self.partly_changed.extend(place.iter().flat_map(|place| holders(place)));
        if let Expr::MethodCall(call) = expr
            && !is_atomic_call(call)
        {
            let name = call.method.to_string();
            if changes_receiver(&name) {
                self.partly_changed.extend(holders(&call.receiver));
            } else if let Meaning::Helper = meaning(&name, call.args.len()) {
                self.receivers.extend(holders(&call.receiver));
            }
        }
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let name = last_name(&call.path);
        self.has_any |= name.contains("print") || name == "dbg";
        self.may_hide_any = true;
    }

    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.declared.push(binding.ident.clone());
        visit::visit_pat_ident(self, binding);
    }
}

/// Whether calling `function` again is sure to do nothing more.
fn is_plainly_pure(function: &Expr) -> bool {
    let Effects { has_any, may_hide_any, .. } = Effects::of(function);
    let is_in_sight = matches!(bare(function), Expr::Closure(_)) || is_plain_function(function);
    is_in_sight && !has_any && !may_hide_any
}

/// Whether `function` is a constructor, a conversion or one of a primitive's.
fn is_plain_function(function: &Expr) -> bool {
    let Expr::Path(syn::ExprPath { path, .. }) = bare(function) else { return false };
    let (name, first) = (last_name(path), path.segments[0].ident.to_string());
    name.starts_with(char::is_uppercase) || name == "from" || Scalar::named(&first).is_some()
}

/// The variables that `place` lies in. A destructuring assignment has several.
fn holders(place: &Expr) -> Vec<syn::Ident> {
    match bare(place) {
        Expr::Field(syn::ExprField { base: whole, .. })
        | Expr::Index(syn::ExprIndex { expr: whole, .. }) => holders(whole),
        Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
            elems.iter().flat_map(holders).collect()
        }
        other => Path::of(other).map(|path| path.root).into_iter().collect(),
    }
}

/// A variable that `function` moves and may change. Put in place, its body would change the original.
fn changed_copy(function: &Expr, scope: &Scope) -> Option<syn::Ident> {
    matches!(bare(function), Expr::Closure(closure) if closure.capture.is_some()).then_some(())?;
    let Effects { mut changed, declared, partly_changed, receivers, .. } = Effects::of(function);
    // Any other is changed through a reference, or is a vector of which no original is left.
    let may_be_copied =
        |own: &Variable| own.is_mutable && own.reference.is_none() && !own.is_filled;
    changed
        .extend(partly_changed.into_iter().filter(|own| scope.find(own).is_none_or(may_be_copied)));
    changed.extend(receivers.into_iter().filter(|own| scope.find(own).is_some_and(may_be_copied)));
    changed.into_iter().find(|name| !declared.contains(name))
}

/// Whether the items are sure to hold references into a slice.
fn lends(items: &Expr) -> bool {
    let Expr::MethodCall(call) = bare(items) else { return false };
    match call.method.to_string().as_str() {
        "map" | "filter_map" | "copied" | "cloned" => false,
        "zip" => lends(&call.receiver) || call.args.iter().any(lends),
        name => SLICE_ITERATORS.contains(&(name, call.args.len())) || lends(&call.receiver),
    }
}

/// A call of `function`. A closure's body is put in place, where rustc knows its parameters' types.
fn applied(function: &Expr, arguments: &[TokenStream]) -> TokenStream {
    match bare(function) {
        Expr::Closure(closure) if closure.inputs.len() == arguments.len() => {
            inlined(closure, arguments)
        }
        Expr::Path(_) => quote!(#function(#(#arguments),*)),
        _ => quote!((#function)(#(#arguments),*)),
    }
}

/// The body of `closure`, after a `let` for each parameter that has one of `arguments`.
fn inlined(closure: &syn::ExprClosure, arguments: &[TokenStream]) -> TokenStream {
    let (mut body, patterns) = (closure.body.clone(), closure.inputs.iter());
    let mut returns = Returns(None);
    returns.visit_expr_mut(&mut body);
    // rustc would warn of the braces that a result's type made necessary.
    if let (syn::ReturnType::Type(..), Expr::Block(own)) = (&closure.output, &mut *body) {
        own.block.brace_token = Default::default();
    }
    let label = returns.0.map(|label| quote!(#label:));
    let block = quote!(#label { #(let #patterns = #arguments;)* #body });
    match &closure.output {
        syn::ReturnType::Type(_, ty) => {
            let private = private(Span::call_site());
            quote!(#private::chain::typed::<#ty>(#block))
        }
        syn::ReturnType::Default => quote!((#block)),
    }
}

/// Turns a closure's `return`s into jumps to a label, which it then holds.
struct Returns(Option<syn::Lifetime>);

impl VisitMut for Returns {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if !matches!(expr, Expr::Closure(_)) {
            visit_mut::visit_expr_mut(self, expr);
        }
        if let Expr::Return(syn::ExprReturn { expr: value, .. }) = expr {
            let label = self.0.insert(syn::Lifetime::new("'__emu_return", Span::mixed_site()));
            *expr = parse_quote!(break #label #value);
        }
    }
}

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

/// Makes each `gpu!` among another macro's tokens, which cannot be parsed here, expand by itself.
pub(super) fn standalone(tokens: TokenStream) -> TokenStream {
    let trees: Vec<TokenTree> = tokens.into_iter().collect();
    let renamed = trees.iter().enumerate().map(|(at, tree)| match (tree, &trees[at + 1..]) {
        (TokenTree::Group(group), _) => {
            crate::syntax::regrouped(group, standalone(group.stream())).into_token_stream()
        }
        (TokenTree::Ident(name), [TokenTree::Punct(bang), TokenTree::Group(_), ..])
            if name == "gpu" && bang.as_char() == '!' =>
        {
            let emu = crate::syntax::emu(name.span());
            quote_spanned!(name.span()=> #emu::__gpu_chain)
        }
        _ => tree.to_token_stream(),
    });
    renamed.collect()
}

//! Rewrites an iterator chain as the loop that it stands for, so that nothing later knows of chains.

mod effects;
mod ending;
mod extreme;
mod inline;

use crate::link::methods::{ADAPTORS, CONSUMERS, SLICE_ITERATORS};
use crate::syntax::methods::{Meaning, is_listed, meaning};
use crate::syntax::scope::{Path, Scope};
use crate::syntax::{Errors, bare, doubtful, error, mentions};
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::{Expr, parse_quote};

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
    let Some(chain) = find(expr) else {
        let error = error(&expr, "this is not an iterator chain that ends in a result", ENDINGS);
        *expr = doubtful::unless_untyped(&error, expr);
        return None;
    };
    let outcome = ending::rewrite(chain, number, scope);
    outcome.map_err(|(tokens, problem, help)| errors.add(tokens, problem, help)).ok()?
}

/// Refuses a `chain` for its last `call`, unless Rust does that itself.
fn refuse_ending(chain: &mut Expr, call: &syn::ExprMethodCall) {
    let (method, name) = (&call.method, call.method.to_string());
    let error = error(method, "a `#[gpu]` chain cannot end in this method", ENDINGS);
    // With the wrong number of arguments, a call still has a type.
    let is_miscounted = (name == "collect" || is_listed(&name, &[ADAPTORS, CONSUMERS]))
        && !CONSUMERS.contains(&(name.as_str(), call.args.len()));
    *chain = match is_miscounted {
        true => {
            let report = doubtful::unless_mistaken(&error);
            parse_quote!(({ #report #chain }))
        }
        false => doubtful::unless_untyped(&error, chain),
    };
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

/// Whether the items are sure to hold references into a slice.
fn lends(items: &Expr) -> bool {
    let Expr::MethodCall(call) = bare(items) else { return false };
    match call.method.to_string().as_str() {
        "map" | "filter_map" | "copied" | "cloned" => false,
        "zip" => lends(&call.receiver) || call.args.iter().any(lends),
        name => SLICE_ITERATORS.contains(&(name, call.args.len())) || lends(&call.receiver),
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

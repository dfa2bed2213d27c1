//! `#[gpu_use]`: the function around the loops.
//!
//! [`gather`] finds the loops and leaves a marker for each run of adjacent ones. [`residency`] then
//! decides over which statements each variable stays on the device, and [`launch`] fills the markers.

mod chain;
mod collect;
mod gather;
mod header;
mod in_order;
mod job;
mod launch;
mod locks;
mod options;
mod residency;
mod steps;
mod threads;
mod usage;

pub(super) use options::is_gpu;

use super::kind::Kind;
use super::scope::{Name, Scope, Variable};
use super::{Errors, cfg, private};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::FnArg;

/// Expands `#[gpu_use]`.
pub fn gpu_use(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = cfg::stripped(super::parenthesised(item));
    let emu = super::emu(proc_macro2::Span::call_site());
    if let Some(copies) = cfg::split(&item, quote!(#[#emu::gpu_use(#arguments)])) {
        return copies;
    }
    let mut errors = Errors::default();
    // The classic form lists the helpers that a function calls. Nothing depends on the list.
    let helpers = syn::punctuated::Punctuated::<syn::Path, syn::Token![,]>::parse_terminated;
    if syn::parse::Parser::parse2(helpers, arguments.clone()).is_err() {
        errors.add(
            arguments,
            "`#[gpu_use]` takes only the names of functions",
            "put options on the loop, as in `#[gpu(exact)]`",
        );
    }
    let mut function = match syn::parse2::<syn::Item>(item.clone()) {
        Ok(syn::Item::Fn(function)) => function,
        Ok(_) => {
            errors.add(
                quote!(#[gpu_use]),
                "`#[gpu_use]` goes on a function",
                "move it to each function or method that has `#[gpu]` loops",
            );
            let item = super::unmarked(item);
            return quote!(#item #errors);
        }
        Err(error) => return super::unreadable(item, error),
    };
    let mut scope = Scope::default();
    for input in &mut function.sig.inputs {
        match input {
            FnArg::Typed(typed) => {
                let mut pattern = syn::Pat::Type(typed.clone());
                gather::make_mutable_for_guard(
                    &mut pattern,
                    None,
                    &mut typed.attrs,
                    &function.block.stmts,
                );
                scope.declare(&pattern, Kind::Unknown, None);
                if let syn::Pat::Type(changed) = pattern {
                    typed.pat = changed.pat;
                }
            }
            FnArg::Receiver(own) => scope.variables.push(Variable {
                is_vague: false,
                name: Name::of(&syn::Ident::from(own.self_token)),
                span: own.self_token.span,
                kind: Kind::Unknown,
                closure: None,
                is_replaceable_closure: false,
                below: None,
                is_filled: false,
                is_atomic: false,
                is_counted: false,
                is_lock_guard: false,
                is_mutable: own.mutability.is_some(),
                reference: match &own.kind {
                    syn::ReceiverKind::Reference(_, _, mutable) => Some(mutable.is_some()),
                    _ => None,
                },
            }),
        }
    }
    body(&mut function.block, scope, function.sig.asyncness.is_some(), &mut errors);
    // Inside the body, the errors are legal wherever the function is.
    function
        .block
        .stmts
        .insert(0, syn::Stmt::Item(syn::Item::Verbatim(errors.into_token_stream())));
    function.into_token_stream()
}

/// Expands `gpu_async!`.
pub fn gpu_async(input: TokenStream) -> TokenStream {
    let (input, emu) = (cfg::stripped(super::parenthesised(input)), super::emu(Span::call_site()));
    if let Some(copies) = cfg::split_call(&input, quote!(#emu::gpu_async)) {
        return copies;
    }
    let mut errors = Errors::default();
    let mut closure = match syn::parse2::<syn::ExprClosure>(input.clone()) {
        Ok(closure) if closure.inputs.is_empty() => closure,
        _ => {
            errors.add(
                input,
                "`gpu_async!` takes a closure with no parameters",
                "write `gpu_async!(move || { … })`",
            );
            return quote!({ #errors });
        }
    };
    let (private, inner) = (private(Span::call_site()), &closure.body);
    let mut block = match &**inner {
        syn::Expr::Block(block) if block.label.is_none() => block.block.clone(),
        _ => syn::parse_quote!({ #inner }),
    };
    if body(&mut block, Scope { is_partial: true, ..Scope::default() }, true, &mut errors) {
        let spawn = job::spawn(block, &closure.output);
        return quote!({ #errors #spawn });
    }
    *closure.body = syn::Expr::Verbatim(block.into_token_stream());
    quote!({ #errors #private::spawn(#closure) })
}

/// Expands a `gpu!` that stands inside another macro.
pub fn gpu_chain(chain: TokenStream) -> TokenStream {
    let (mut errors, chain) = (Errors::default(), cfg::stripped(super::parenthesised(chain)));
    let mut block = syn::parse_quote!({ gpu!(#chain) });
    body(&mut block, Scope { is_partial: true, ..Scope::default() }, false, &mut errors);
    quote!({ #errors #block })
}

/// Gives whether it has made await points.
fn body(block: &mut syn::Block, parameters: Scope, is_async: bool, errors: &mut Errors) -> bool {
    let names = parameters.variables.iter().map(|variable| variable.name.clone()).collect();
    let function = gather::gather(block, parameters, errors);
    residency::place_guards(block, &function, names, is_async)
}

//! Finds a function's loops, checks each, and groups adjacent ones so that they can fuse.

mod classic;
mod hoist;
mod join;
mod marked;
mod mutable;
mod shared;

pub(super) use classic::Classic;
pub(super) use mutable::make_mutable_for_guard;

use super::header::{self, Operand, is_simple};
use super::options::{Options, is_gpu};
use super::usage::{Hold, Loan, Loans, Usage};
use super::{chain, collect, locks};
use crate::ir::FloatMode;
use crate::syntax::kind::{Kind, filled_vec};
use crate::syntax::limits::{self, MAX_LOOPS};
use crate::syntax::lower::{Borrow, Capture, Extent, Lowered, Lowerer};
use crate::syntax::scope::single_name;
use crate::syntax::scope::{Name, Path, Scope};
use crate::syntax::{Errors, atomic, bare, doubtful, hidden, hidden_at, last_name, mentions, race};
use join::named_result;
use mutable::may_need_mutable;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use shared::{Shared, shared_closure};
use std::collections::VecDeque;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt, parse_quote};

#[derive(Default)]
pub(super) struct Function {
    /// Its parameters that are primitives by value.
    pub numbers: Vec<Path>,
    pub groups: Vec<Group>,
    /// The bodies of its own `macro_rules!`, through which any macro may reach a variable.
    pub macros: TokenStream,
}

/// Adjacent loops that are launched together.
pub(super) struct Group {
    pub loops: Vec<syn::ExprForLoop>,
    pub lowered: Lowered,
    /// What each of them would capture by itself.
    pub captures: Vec<Vec<Capture>>,
    /// The variable that says whether the loops go to the device.
    pub when: Option<syn::Ident>,
    /// The captures that an `exact` loop sums into, which must not be floats.
    pub exact_sums: Vec<Path>,
    /// The variables in scope.
    pub scope: Scope,
}

/// The number of the group that `stmt` stands for.
pub(super) fn marker(stmt: &Stmt) -> Option<usize> {
    let Stmt::Macro(syn::StmtMacro { mac: call, .. }) = stmt else { return None };
    call.path
        .is_ident("__emu_group")
        .then(|| call.parse_body::<syn::LitInt>().ok()?.base10_parse().ok())?
}

pub(super) fn gather(body: &mut syn::Block, scope: Scope, errors: &mut Errors) -> Function {
    let whole = Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block: body.clone() });
    let named: Vec<Path> = header::places(&whole, &scope).collect();
    let measured =
        header::subexpressions(&whole).into_iter().filter_map(header::length_of).collect();
    let is_number = |own: &&Path| {
        let variable = scope.find(&own.root);
        variable.is_some_and(|own| own.kind == Kind::Primitive && own.reference.is_none())
    };
    let numbers = named.iter().filter(is_number).cloned().collect();
    let function = Function { numbers, ..Function::default() };
    let loans = Loans::of(body, &function);
    let mut gatherer = Gatherer {
        scope,
        errors,
        function,
        loans,
        named,
        measured,
        shared: Vec::new(),
        hoisted: 0,
        loops: 0,
        host_loops: 0,
    };
    gatherer.visit_block_mut(body);
    gatherer.function
}

struct Gatherer<'a> {
    scope: Scope,
    errors: &'a mut Errors,
    function: Function,
    loans: Loans,
    /// The places that the function names.
    named: Vec<Path>,
    /// That of each `len()` in it.
    measured: Vec<Path>,
    shared: Vec<Shared>,
    /// How many expressions have been moved out of loops.
    hoisted: usize,
    loops: usize,
    /// How many ordinary loops are open.
    host_loops: usize,
}

impl Gatherer<'_> {
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = (self.scope.variables.len(), self.shared.len());
        visit(self);
        self.scope.variables.truncate(outer.0);
        self.shared.truncate(outer.1);
    }

    fn places(&self, loops: &[syn::ExprForLoop]) -> Vec<Path> {
        let loops: Vec<Expr> = loops.iter().cloned().map(Expr::ForLoop).collect();
        loops.iter().flat_map(|each| header::places(each, &self.scope)).collect()
    }
}

impl VisitMut for Gatherer<'_> {
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        let outer = (self.scope.variables.len(), self.shared.len());
        // Only these statements can make an earlier variable `mut`.
        let wanted = block.stmts.iter().rev().enumerate().filter(|own| may_need_mutable(own.1));
        let (distances, users): (Vec<usize>, Vec<Stmt>) =
            wanted.map(|(distance, stmt)| (distance, stmt.clone())).unzip();
        let mut rest = VecDeque::from(std::mem::take(&mut block.stmts));
        while let Some(mut stmt) = rest.pop_front() {
            match (Classic::of(&stmt), rest.front_mut()) {
                (Some(Ok(Classic::Launch)), Some(Stmt::Expr(Expr::ForLoop(next), _))) => {
                    next.attrs.push(parse_quote!(#[gpu]));
                    continue;
                }
                (Some(Ok(Classic::Launch)), _) => {
                    self.errors.add(
                        stmt,
                        "`launch()` is not followed by a `for` loop",
                        "put it directly before the loop",
                    );
                    continue;
                }
                (Some(Err(call)), _) => {
                    self.errors.add(
                        call,
                        "this is not one of `gpu_do!`'s commands",
                        "write `load(name)` or `read(name)` with one variable, or `launch()` with no arguments",
                    );
                    continue;
                }
                _ => {}
            }
            if let Stmt::Expr(Expr::ForLoop(each), _) = &mut stmt
                && let Some(options) = Options::take(&mut each.attrs, self.errors)
            {
                self.gpu_loop(each.clone(), options, &mut block.stmts);
                continue;
            }
            // As a statement of this block, its loop can join its neighbours.
            if let Stmt::Local(syn::Local { attrs, init: Some(init), .. }) = &mut stmt
                && let Expr::Macro(syn::ExprMacro { mac, .. }) = &*init.expr
                && let Some(chain) = mac.parse_body().ok().filter(|_| last_name(&mac.path) == "gpu")
            {
                *init.expr = chain;
                attrs.push(parse_quote!(#[gpu]));
            }
            if let Stmt::Local(local) = &mut stmt
                && self.gpu_collect(local, &mut block.stmts).is_some()
            {
                continue;
            }
            if let Some((options, expr)) = self.marked_chain(&mut stmt) {
                self.gpu_chain(expr, options, &mut block.stmts);
                // Nothing is left of a `for_each` that could keep its loop from the next one.
                if matches!(&stmt, Stmt::Expr(Expr::Tuple(_), _)) {
                    continue;
                }
            }
            if let Stmt::Macro(syn::StmtMacro { mac, semi_token, attrs }) = &stmt
                && last_name(&mac.path) == "gpu"
            {
                stmt = Stmt::Expr(
                    Expr::Macro(syn::ExprMacro { attrs: attrs.clone(), mac: mac.clone() }),
                    *semi_token,
                );
            }
            if let Stmt::Local(local) = &mut stmt {
                let value = local.init.as_ref().map(|init| &*init.expr);
                make_mutable_for_guard(
                    &mut local.pat,
                    value,
                    &mut local.attrs,
                    &users[..distances.partition_point(|distance| *distance < rest.len())],
                );
            }
            let (first, closure) = (self.shared.len(), shared_closure(&stmt, &rest));
            let captured: Vec<Path> =
                closure.into_iter().flat_map(|own| header::places(own, &self.scope)).collect();
            let own = first..first + captured.len();
            captured.into_iter().for_each(|place| self.share(place, None));
            self.visit_stmt_mut(&mut stmt);
            self.shared.drain(own);
            block.stmts.push(stmt);
        }
        self.scope.variables.truncate(outer.0);
        self.shared.truncate(outer.1);
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        self.visit_attributes_mut(&mut local.attrs);
        local.init.iter_mut().for_each(|init| self.visit_local_init_mut(init));
        let value = local.init.as_ref().map(|init| &*init.expr);
        if let Some(place) = value.and_then(header::shared_place)
            && single_name(&local.pat).is_some_and(|own| own.mutability.is_none())
        {
            self.share(place, Some(self.scope.variables.len()));
        }
        self.scope.declare(
            &local.pat,
            value.map(|value| self.scope.kind(value)).unwrap_or_default(),
            value,
        );
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let outer = self.host_loops;
        self.host_loops += usize::from(match expr {
            Expr::ForLoop(each) => !each.attrs.iter().any(is_gpu),
            _ => matches!(expr, Expr::While(_) | Expr::Loop(_)),
        });
        match expr {
            Expr::Macro(syn::ExprMacro { mac, .. }) if last_name(&mac.path) == "gpu" => {
                let (result, chain) =
                    (hidden_at("chain", mac.path.span()), mac.parse_body::<Expr>());
                let value = Extent::of_tokens(&mac).around(&result);
                match chain {
                    Ok(chain) => *expr = parse_quote!({ #[gpu] let #result = #chain; #value }),
                    Err(_) => {
                        self.errors.add(
                            mac,
                            "`gpu!` takes one iterator chain",
                            "write `gpu!(x.iter().sum::<f32>())`",
                        );
                        *expr = parse_quote!(::core::unimplemented!());
                    }
                }
                self.visit_expr_mut(expr);
            }
            Expr::Macro(syn::ExprMacro { mac, .. }) if last_name(&mac.path) == "gpu_do" => {
                self.errors.add(
                    mac,
                    "`gpu_do!` is a statement, and gives no value",
                    "put it on a line of its own; after `gpu_do!(read(name));`, use `name` itself",
                );
                *expr = parse_quote!(());
            }
            // Such as the body of a `match` arm.
            Expr::ForLoop(each) if each.attrs.iter().any(is_gpu) => {
                *expr = parse_quote!({ #each });
                self.visit_expr_mut(expr);
            }
            Expr::ForLoop(each) => self.scoped(|gatherer| {
                gatherer.visit_expr_mut(&mut each.expr);
                gatherer.share_items(&each.expr);
                gatherer.scope.declare_item(each);
                gatherer.visit_block_mut(&mut each.body);
            }),
            Expr::Closure(closure) => self.scoped(|gatherer| {
                closure
                    .inputs
                    .iter()
                    .for_each(|input| gatherer.scope.declare(input, Kind::Unknown, None));
                gatherer.visit_expr_mut(&mut closure.body);
            }),
            Expr::If(choice) => {
                self.visit_attributes_mut(&mut choice.attrs);
                self.scoped(|gatherer| {
                    gatherer.visit_expr_mut(&mut choice.cond);
                    gatherer.visit_block_mut(&mut choice.then_branch);
                });
                choice
                    .else_branch
                    .iter_mut()
                    .for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
            }
            Expr::While(_) => self.scoped(|gatherer| visit_mut::visit_expr_mut(gatherer, expr)),
            Expr::Let(test) => {
                self.visit_expr_mut(&mut test.expr);
                self.scope.declare_case(&test.pat, &test.expr);
            }
            Expr::Match(choice) => {
                self.visit_attributes_mut(&mut choice.attrs);
                self.visit_expr_mut(&mut choice.expr);
                for arm in &mut choice.arms {
                    self.scoped(|gatherer| {
                        gatherer.scope.declare_case(&arm.pat, &choice.expr);
                        gatherer.visit_arm_mut(arm);
                    });
                }
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
        self.host_loops = outer;
    }

    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        match stmt {
            Stmt::Macro(own) => self.scope.declare_unseen(&own.mac),
            // One that has come through a `macro_rules!` fragment.
            Stmt::Expr(own, _) if let Expr::Macro(own) = bare(own) => {
                self.scope.declare_unseen(&own.mac)
            }
            _ => {}
        }
        visit_mut::visit_stmt_mut(self, stmt);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        call.tokens = chain::standalone(std::mem::take(&mut call.tokens));
    }

    fn visit_item_mut(&mut self, item: &mut syn::Item) {
        if let syn::Item::Macro(definition) = item {
            definition.mac.tokens.to_tokens(&mut self.function.macros);
        }
    }

    fn visit_attributes_mut(&mut self, attributes: &mut Vec<syn::Attribute>) {
        for misplaced in attributes.extract_if(.., |attribute| is_gpu(attribute)) {
            self.errors.add(
                misplaced,
                "`#[gpu]` goes on a `for` loop, or on a statement with an iterator chain",
                "write this as `#[gpu] for i in 0..n { … }`",
            );
        }
    }
}

//! Turns the body of a `gpu_async!` into a future, and has rustc say whether it may change threads.

use crate::syntax::lower::never;
use crate::syntax::scope::bindings;
use crate::syntax::{hidden, mentions, private};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat, Stmt, parse_quote};

/// The methods of std whose results are not `Send`, and may live in a temporary around a loop.
const GUARD_MAKERS: [&str; 8] =
    ["lock", "try_lock", "read", "try_read", "write", "try_write", "borrow", "borrow_mut"];

/// The call that starts `body`, whose loops are await points.
pub(super) fn spawn(mut body: syn::Block, output: &syn::ReturnType) -> TokenStream {
    let (private, kind, never) = (private(Span::call_site()), hidden("kind"), never());
    let (job, mut prober) = (hidden("job"), Prober { is_tied: false });
    prober.visit_block_mut(&mut body);
    let typed = match output {
        syn::ReturnType::Type(_, ty) => {
            quote!(#[allow(warnings)] if false { #never return #private::conjure::<#ty>(); })
        }
        syn::ReturnType::Default => TokenStream::new(),
    };
    let (literal, statements) = (if prober.is_tied { quote!(0u8) } else { quote!(0) }, body.stmts);
    quote! {
        let #kind = #literal;
        // A job that holds such a guard never gives up its thread.
        #[allow(clippy::await_holding_lock, clippy::await_holding_refcell_ref)]
        let #job = move || async move { #typed #(#statements)* };
        #private::spawn_job(#kind, #job)
    }
}

/// Adds a question about each variable that is in scope at an await point.
struct Prober {
    is_tied: bool,
}

fn awaits(code: impl ToTokens) -> bool {
    mentions(code, "await")
}

fn probe(pattern: &Pat) -> Stmt {
    let (private, kind, never) = (private(Span::call_site()), hidden("kind"), never());
    let names = bindings(pattern).into_iter().map(|binding| &binding.ident);
    let names = names.filter(|name| !name.to_string().starts_with("__emu_"));
    parse_quote! {
        #[allow(warnings, clippy::all, clippy::pedantic)]
        if false {
            use #private::{Portable as _, Tied as _};
            #never
            #((&#private::Local(&#names)).settle(#kind);)*
        }
    }
}

impl Prober {
    /// `body` runs with the bindings of `patterns`, and with the temporaries of `source` alive.
    fn enter<'a>(
        &mut self,
        source: &Expr,
        patterns: impl IntoIterator<Item = &'a Pat>,
        body: &mut syn::Block,
    ) {
        if awaits(&*body) {
            self.is_tied |= GUARD_MAKERS.iter().any(|name| mentions(source, name));
            body.stmts.splice(..0, patterns.into_iter().map(probe));
        }
    }
}

impl VisitMut for Prober {
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        let Some(last) = block.stmts.iter().rposition(awaits) else { return };
        visit_mut::visit_block_mut(self, block);
        for at in (0..last).rev() {
            if let Stmt::Local(local) = &block.stmts[at]
                && !local.attrs.iter().any(|own| own.path().is_ident("cfg"))
            {
                block.stmts.insert(at + 1, probe(&local.pat));
            }
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Closure(_) | Expr::Async(_) => return,
            Expr::ForLoop(each) => self.enter(&each.expr, [&*each.pat], &mut each.body),
            Expr::If(syn::ExprIf { cond, then_branch: body, .. })
            | Expr::While(syn::ExprWhile { cond, body, .. }) => {
                self.enter(cond, patterns(cond), body);
            }
            Expr::Match(choice) => {
                for arm in choice.arms.iter_mut().filter(|arm| awaits(&arm.body)) {
                    if let Expr::Block(body) = &mut *arm.body {
                        self.enter(&choice.expr, [&arm.pat], &mut body.block);
                    }
                }
            }
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

/// Those of the `let`s in a condition.
fn patterns(condition: &Expr) -> Vec<&Pat> {
    struct Patterns<'a>(Vec<&'a Pat>);

    impl<'a> Visit<'a> for Patterns<'a> {
        fn visit_expr(&mut self, expr: &'a Expr) {
            match expr {
                Expr::Let(test) => self.0.push(&test.pat),
                Expr::Binary(_) => visit::visit_expr(self, expr),
                _ => {}
            }
        }
    }

    let mut found = Patterns(Vec::new());
    found.visit_expr(condition);
    found.0
}

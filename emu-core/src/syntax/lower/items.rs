//! Finds the variables that a `for` loop writes through its items, as in `for x in half { *x = 0 }`.
//! Their types may be out of sight, but only a `&mut` lends such items.

use super::Lowerer;
use crate::syntax::{bare, operators};
use syn::visit::{self, Visit};
use syn::{Expr, Pat};

impl Lowerer<'_> {
    /// `pattern` matches each of `items`.
    pub(super) fn note_written_items(&mut self, items: &Expr, pattern: &Pat, body: &syn::Block) {
        match (bare(items), pattern) {
            (Expr::Path(_), Pat::Ident(binding)) if binding.mutability.is_none() => {
                let mut writes =
                    Writes { name: &binding.ident, is_written: false, is_shadowed: false };
                writes.visit_block(body);
                if writes.is_written && !writes.is_shadowed {
                    self.note_written(items);
                }
            }
            (Expr::MethodCall(call), _) => match (call.method.to_string().as_str(), pattern) {
                (
                    "into_iter" | "rev" | "skip" | "take" | "step_by" | "filter" | "take_while",
                    _,
                ) => self.note_written_items(&call.receiver, pattern, body),
                ("enumerate", Pat::Tuple(pair)) if pair.elems.len() == 2 => {
                    self.note_written_items(&call.receiver, &pair.elems[1], body)
                }
                ("zip", Pat::Tuple(pair)) if pair.elems.len() == 2 => {
                    let sources = [&*call.receiver].into_iter().chain(&call.args);
                    sources
                        .zip(&pair.elems)
                        .for_each(|(items, own)| self.note_written_items(items, own, body));
                }
                _ => {}
            },
            _ => {}
        }
    }
}

struct Writes<'a> {
    name: &'a syn::Ident,
    is_written: bool,
    is_shadowed: bool,
}

impl Writes<'_> {
    fn lies_behind(&self, place: &Expr) -> bool {
        match bare(place) {
            Expr::Path(path) => path.path.is_ident(self.name),
            Expr::Index(syn::ExprIndex { expr, .. })
            | Expr::Field(syn::ExprField { base: expr, .. })
            | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr, .. }) => {
                self.lies_behind(expr)
            }
            _ => false,
        }
    }
}

impl Visit<'_> for Writes<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        self.is_written |= match expr {
            Expr::Assign(assign) => self.lies_behind(&assign.left),
            Expr::Binary(binary) => {
                operators::binary(&binary.op).is_some_and(|(_, assigns)| assigns)
                    && self.lies_behind(&binary.left)
            }
            Expr::Reference(borrow) => {
                borrow.mutability.is_some() && self.lies_behind(&borrow.expr)
            }
            _ => false,
        };
        visit::visit_expr(self, expr);
    }

    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.is_shadowed |= binding.ident == *self.name;
        visit::visit_pat_ident(self, binding);
    }
}

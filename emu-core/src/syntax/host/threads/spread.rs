//! Routes a slice's elements through functions of the runtime's, so that threads can share it even if
//! their elements lie among each other's.
//!
//! Rust lets indexing borrow a slice in more ways than a call can. So this is done only if the loop
//! just assigns to elements and reads their values.

use super::update::assigns;
use crate::syntax::lower::Extent;
use crate::syntax::methods::{Meaning, meaning};
use crate::syntax::scope::Path;
use crate::syntax::{hidden, mentions, private};
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, parse_quote, parse_quote_spanned};

/// `body` for a slice whose part and `Option<Spread>` have these names, and which it indexes this often.
pub(super) fn routed(
    body: &syn::Block,
    part: &syn::Ident,
    spread: &syn::Ident,
    uses: usize,
) -> Option<syn::Block> {
    let (mut body, mut router) = (body.clone(), Router { part, spread, routed: 0 });
    router.visit_block_mut(&mut body);
    (router.routed == uses).then_some(body)
}

struct Router<'a> {
    part: &'a syn::Ident,
    spread: &'a syn::Ident,
    routed: usize,
}

impl Router<'_> {
    fn is_in(&self, code: impl ToTokens) -> bool {
        mentions(code, &self.part.to_string())
    }

    /// Routes the element that `place` is or lies in, and gives whether there is one.
    fn route(&mut self, place: &mut Expr, writes: bool) -> bool {
        let extent = matches!(place, Expr::Index(_)).then(|| Extent::of(place));
        match place {
            Expr::Index(syn::ExprIndex { expr, index, .. })
                if let Some(Path { root: part, .. }) = Path::of(expr)
                    && part == *self.part
                    && !self.is_in(&index) =>
            {
                let (span, spread) = (part.span(), self.spread);
                let (private, name) =
                    (private(span), if writes { "element_mut" } else { "element" });
                let function = syn::Ident::new(name, span);
                let mutable = writes.then(|| syn::Token![mut](span));
                // rustc blames the call for an index of the wrong type, so it stands where that
                // does, unless a panic would then have another line.
                let function = quote_spanned!(span=> #private::threads::#function);
                let arguments = quote_spanned!(span=> #part, &#mutable #spread, #index);
                let call = match Extent::of(index) {
                    at if at.starts_beside(span) => at.call(function, arguments),
                    _ => quote_spanned!(span=> #function(#arguments)),
                };
                let element =
                    extent.expect("it is indexed").stretched(quote_spanned!(span=> *(#call)));
                *place = parse_quote_spanned!(span=> (#element));
                self.routed += 1;
                true
            }
            Expr::Index(inner) => {
                !(writes && self.is_in(&inner.index)) && self.route(&mut inner.expr, writes)
            }
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Paren(syn::ExprParen { expr: inner, .. })
            | Expr::Group(syn::ExprGroup { expr: inner, .. }) => self.route(inner, writes),
            _ => false,
        }
    }

    fn read<'e>(&mut self, values: impl IntoIterator<Item = &'e mut Expr>) {
        values.into_iter().for_each(|value| _ = self.route(value, false));
    }
}

impl VisitMut for Router<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            // Its parts may be places.
            Expr::Assign(assign)
                if !matches!(*assign.left, Expr::Index(_) | Expr::Field(_))
                    && self.is_in(&assign.left) =>
            {
                return;
            }
            Expr::Assign(syn::ExprAssign { left, right, .. }) => {
                let is_routed = self.route(left, true);
                self.read([&mut **right]);
                // A method of the user's with the same name may take `&mut self`.
                if let Expr::MethodCall(call) = &mut **right
                    && let Meaning::Operator { .. } =
                        meaning(&call.method.to_string(), call.args.len())
                    && is_routed
                    && !self.is_in(&call.args)
                {
                    self.route(&mut call.receiver, true);
                }
            }
            Expr::Binary(syn::ExprBinary { left, op, right, .. }) if assigns(op) => {
                let is_routed = self.route(left, true);
                self.read([&mut **right]);
                // The place of a user's operator is borrowed while the right side runs.
                if is_routed && self.is_in(&right) {
                    let term = hidden("amount");
                    self.visit_expr_mut(left);
                    self.visit_expr_mut(right);
                    return *expr = parse_quote!({ let #term = #right; #left #op #term });
                }
            }
            Expr::Binary(own) => self.read([&mut *own.left, &mut *own.right]),
            Expr::Cast(syn::ExprCast { expr: value, .. })
            | Expr::Unary(syn::ExprUnary { expr: value, .. })
            | Expr::Index(syn::ExprIndex { index: value, .. })
            | Expr::If(syn::ExprIf { cond: value, .. }) => self.read([&mut **value]),
            Expr::Call(syn::ExprCall { args: values, .. })
            | Expr::MethodCall(syn::ExprMethodCall { args: values, .. })
            | Expr::Tuple(syn::ExprTuple { elems: values, .. })
            | Expr::Array(syn::ExprArray { elems: values, .. }) => self.read(values),
            Expr::Struct(own) => self.read(own.fields.iter_mut().map(|field| &mut field.expr)),
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        if !mentions(&local.pat, "ref") {
            self.read(local.init.iter_mut().map(|init| &mut *init.expr));
        }
        visit_mut::visit_local_mut(self, local);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

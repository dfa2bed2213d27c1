//! Finds the statements that update a total, and makes them update the stretch's share of it.

use super::update::{Update, chain_step, is_same};
use super::{Rewriter, Role};
use crate::syntax::host::in_order::copy_of;
use crate::syntax::kind::Kind;
use crate::syntax::scope::Path;
use crate::syntax::{bare, hidden, hidden_at, private};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{BinOp, Expr, Stmt, parse_quote};

impl Rewriter<'_> {
    /// The written variable that `place` is, or that it dereferences.
    fn total(&self, place: &Expr) -> Option<Path> {
        match bare(place) {
            Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr, .. }) => Path::of(expr),
            other => Path::of(other),
        }
        .filter(|path| self.is_written(path))
    }

    /// What stands for `expr`, if that is an update of a total.
    pub(super) fn update(&mut self, expr: &Expr) -> Option<Expr> {
        match expr {
            _ if let Some(update) = Update::of(expr) => self.fold(&update),
            Expr::Assign(syn::ExprAssign { left, right, .. }) if self.total(left).is_some() => {
                match bare(right) {
                    Expr::Call(call) if chain_step(call)? == "combine" => self.choose(left, call),
                    _ => None,
                }
            }
            Expr::If(choice) if choice.else_branch.is_none() => self.best(choice),
            _ => None,
        }
    }

    /// The user's own update is made of a term, so that types are inferred as before.
    fn fold(&mut self, update: &Update) -> Option<Expr> {
        let Update { place, op, is_checked, amount, .. } = *update;
        let (name, is_new) = self.name(&self.total(place)?, Role::Total(op));
        let kind = self.group.scope.kind(place);
        // An index is missing, which one copy is enough to report.
        self.is_refused |= is_checked && matches!(kind, Kind::Sequence(_));
        let (private, total, term) = (
            private(Span::call_site()),
            hidden(format_args!("{name}_total")),
            hidden_at("term", place.span()),
        );
        if is_new {
            let share = self.share(&name);
            let start = update.start(kind == Kind::Primitive);
            self.before.push(quote!(let #total = #private::threads::Total::<_, #op>::new(#start);));
            self.starts.push(quote!(let mut #name = #total.blank();));
            self.merges.push(quote!(#place = #total.join(#place, #share);));
        }
        self.folds.push(quote!(#total.fold(#is_checked && ::core::cfg!(debug_assertions))));
        let mut amount = amount.clone();
        self.visit_expr_mut(&mut amount);
        let update = update.applied(&term, &amount);
        Some(
            parse_quote!({ let mut #term = #total.blank(); #update; #name = #total.join(#name, #term); }),
        )
    }

    /// Has the closure give `name`, and gives the expression for that afterwards.
    fn share(&mut self, name: &syn::Ident) -> TokenStream {
        let (share, number) = (hidden("share"), syn::Index::from(self.shares.len()));
        self.shares.push(name.clone());
        quote!(#share.#number)
    }

    /// A copy of `place` that each stretch starts from, and its share.
    fn candidate(&mut self, place: &Expr) -> (syn::Ident, TokenStream) {
        let path = self.total(place).expect("it is written");
        let (name, is_new) = self.name(&path, Role::Best);
        let declared = self.variable(&path).map_or(name.clone(), |own| own.declared(name.clone()));
        self.is_refused |= !is_new;
        self.before.push(quote!(let #name = #place;));
        self.starts.push(copy_of(&declared));
        (name.clone(), self.share(&name))
    }

    /// A step of `min_by` or its like.
    fn choose(&mut self, place: &Expr, call: &syn::ExprCall) -> Option<Expr> {
        let ((name, share), mut own) = (self.candidate(place), call.clone());
        let (function, choice) = (&call.func, &call.args[2]);
        // rayon's `reduce` passes its item as it is, and may round.
        if let Expr::Path(_) = call.args[1] {
            let private = private(Span::call_site());
            self.folds.push(quote!(#private::threads::Fold::Rounded));
        }
        self.merges.push(quote!(#place = #function(#place, #share, #choice);));
        own.args.iter_mut().skip(1).for_each(|argument| self.visit_expr_mut(argument));
        own.args[0] = parse_quote!(#name);
        Some(parse_quote!(#name = #own))
    }

    /// `if value > best { best = value; at = i }` and its like.
    fn best(&mut self, choice: &syn::ExprIf) -> Option<Expr> {
        let Expr::Binary(syn::ExprBinary { left, op, right, .. }) = bare(&choice.cond) else {
            return None;
        };
        matches!(op, BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_)).then_some(())?;
        let is_left = self.total(left).is_some();
        let (best, value) = if is_left { (left, right) } else { (right, left) };
        let compared = |best: &dyn ToTokens, value: &dyn ToTokens| {
            if is_left { quote!(#best #op (#value)) } else { quote!((#value) #op #best) }
        };
        let mut pairs = Vec::new();
        for stmt in &choice.then_branch.stmts {
            let Stmt::Expr(Expr::Assign(assign), _) = stmt else { return None };
            match (bare(&assign.left), bare(&assign.right)) {
                (Expr::Tuple(places), Expr::Tuple(values)) => {
                    pairs.extend(places.elems.iter().zip(&values.elems))
                }
                pair => pairs.push(pair),
            }
        }
        pairs.iter().all(|(place, _)| self.total(place).is_some()).then_some(())?;
        let key = pairs.iter().position(|pair| is_same(pair.0, best) && is_same(pair.1, value))?;
        // Each stretch starts afresh, and so takes the branch where the plain loop does not.
        let risk = pairs.iter().map(|pair| Risk::of(pair.1, &choice.cond)).max()?;
        self.is_refused |= risk == Risk::Any;
        let (names, shares): (Vec<_>, Vec<_>) =
            pairs.iter().map(|(place, _)| self.candidate(place)).unzip();
        let (places, mut values): (Vec<_>, Vec<_>) =
            pairs.into_iter().map(|(place, own)| (place, own.clone())).unzip();
        values.iter_mut().for_each(|value| self.visit_expr_mut(value));
        let (private, start, may_overflow) =
            (private(Span::call_site()), &names[key], risk > Risk::None);
        self.folds.push(quote!(#private::threads::picking(&#start, #may_overflow && ::core::cfg!(debug_assertions))));
        let found = hidden(format_args!("{}_found", names[key]));
        let (has_found, wins, is_better) =
            (self.share(&found), compared(best, &shares[key]), compared(&names[key], &values[key]));
        self.starts.push(quote!(let mut #found = false;));
        self.merges.push(quote!(if #has_found && #wins { #(#places = #shares;)* }));
        Some(parse_quote!(if #is_better { #(#names = #values;)* #found = true; }))
    }
}

/// What computing a value may do besides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Risk {
    None,
    Overflow,
    Any,
}

impl Risk {
    /// For a `value` that follows this `condition`.
    fn of(value: &Expr, condition: &Expr) -> Risk {
        let of = |inner: &Expr| Risk::of(inner, condition);
        let worst = |all: &mut dyn Iterator<Item = &Expr>| all.map(of).max().unwrap_or(Risk::None);
        match bare(value) {
            _ if is_part_of(value, condition) => Risk::None,
            Expr::Path(_) | Expr::Lit(_) => Risk::None,
            Expr::Cast(syn::ExprCast { expr: inner, .. })
            | Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: inner, .. }) => of(inner),
            Expr::Tuple(syn::ExprTuple { elems, .. })
            | Expr::Array(syn::ExprArray { elems, .. }) => worst(&mut elems.iter()),
            Expr::Struct(own) if own.rest.is_none() => {
                worst(&mut own.fields.iter().map(|field| &field.expr))
            }
            Expr::Call(own) if own.func.to_token_stream().to_string() == "Some" => {
                worst(&mut own.args.iter())
            }
            Expr::Binary(own)
                if matches!(own.op, BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_)) =>
            {
                Risk::Overflow.max(of(&own.left)).max(of(&own.right))
            }
            _ => Risk::Any,
        }
    }
}

/// Whether evaluating `whole` is sure to evaluate `part`.
fn is_part_of(part: &Expr, whole: &Expr) -> bool {
    is_same(part, whole)
        || match bare(whole) {
            Expr::Binary(own) => is_part_of(part, &own.left) || is_part_of(part, &own.right),
            Expr::Cast(syn::ExprCast { expr: inner, .. })
            | Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Unary(syn::ExprUnary { expr: inner, .. })
            | Expr::MethodCall(syn::ExprMethodCall { receiver: inner, .. }) => {
                is_part_of(part, inner)
            }
            _ => false,
        }
}

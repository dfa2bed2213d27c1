//! Moves what the host must compute out of a loop's header.

use super::*;

impl Gatherer<'_> {
    /// Adds a `let` for `value` to `out`, and gives its name.
    pub(super) fn hoist(
        &mut self,
        value: Expr,
        ty: Option<TokenStream>,
        out: &mut Vec<Stmt>,
    ) -> syn::Ident {
        self.hoisted += 1;
        let name = hidden_at(format_args!("value{}", self.hoisted), value.span());
        let ty = ty.map(|ty| quote!(: #ty));
        let mut stmt = parse_quote!(let #name #ty = #value;);
        self.visit_stmt_mut(&mut stmt);
        out.push(stmt);
        name
    }

    /// Has the host compute the bounds of `items` that do not `stay`. They and `start` then run before
    /// the rest of the header, so the operands that they may change go ahead of them.
    pub(super) fn hoist_bounds(
        &mut self,
        items: &mut Expr,
        stay: fn(&Expr) -> bool,
        start: Option<&Expr>,
        out: &mut Vec<Stmt>,
    ) {
        let mut leaving: Vec<&mut Expr> = Vec::new();
        for Operand { expr, is_bound } in header::operands(items).into_iter().rev() {
            let mut later = leaving.iter().map(|own| &**own).chain(start);
            if (is_bound && !stay(expr))
                || later
                    .any(|own| header::may_change(own, expr, &self.scope, &self.function.macros))
            {
                leaving.push(expr);
            }
        }
        for operand in leaving.into_iter().rev() {
            let name = self.hoist(operand.clone(), None, out);
            *operand = parse_quote!(#name);
        }
    }

    /// Has the host ask for the lengths of things that no loop needs otherwise, and that may be
    /// unable to go to the device.
    pub(super) fn hoist_lengths(&mut self, each: &mut syn::ExprForLoop, out: &mut Vec<Stmt>) {
        let mut leaving = header::only_measured(each, &self.scope);
        // On the host, `self.len()` would bring the fields back, as would `local.field.len()`.
        let used = self.places(std::slice::from_ref(each));
        leaving.retain(|place| {
            let is_plain = self.scope.find(&place.root).is_some_and(|own| own.reference.is_some());
            let held = if is_plain { place.clone() } else { Path::root(&place.root) };
            let is_once = self.measured.iter().filter(|own| *own == place).count() <= 1;
            (self.host_loops == 0 && is_once)
                || !used.iter().any(|own| held.holds(own) && own != place)
        });
        let captures = || self.function.groups.iter().flat_map(|group| &group.lowered.captures);
        leaving.retain(|place| !captures().any(|capture| capture.path == *place));
        header::visit_lengths(&mut each.expr, |length, place| {
            if leaving.contains(&place) {
                let name = self.hoist(length.clone(), None, out);
                *length = parse_quote!(#name);
            }
        });
    }
}

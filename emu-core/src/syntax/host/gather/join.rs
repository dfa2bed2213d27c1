//! Which adjacent loops can be launched together.

use super::*;

impl Gatherer<'_> {
    /// The position in `out` and the number of a group that `next` can join.
    pub(super) fn joinable(
        &self,
        next: &Group,
        floats: FloatMode,
        out: &[Stmt],
    ) -> Option<(usize, usize)> {
        let (at, number) =
            out.iter().enumerate().rev().find_map(|(at, stmt)| Some((at, marker(stmt)?)))?;
        let earlier =
            self.function.groups.last().filter(|_| number + 1 == self.function.groups.len())?;
        let loops = &earlier.loops;
        // A value that the earlier loops change may size or steer the later one.
        let is_changed = |place: Path| {
            let mut written =
                earlier.lowered.captures.iter().filter(|c| c.borrow != Borrow::Shared);
            // What is indexed may be the user's own type, whose fields and `len` follow its elements.
            written.any(|c| match c.is_sequence {
                true => c.path.may_overlap(&place) && !earlier.scope.is_std_sequence(&c.path),
                false => c.path.may_overlap(&Path::root(&place.root)),
            })
        };
        let loans = self.ending_loans(earlier, next);
        let is_barred =
            |place: &Path, is_write| loans.iter().any(|loan| loan.bars(place, is_write));
        let can_go_first = |stmt: &Stmt| {
            fresh_variable(stmt).is_some_and(|(name, input)| {
                let is_hidden = |c: &Capture| c.path.may_overlap(&Path::root(name));
                !mentions(quote!(#(#loops)*), &name.unraw().to_string())
                    && !earlier.lowered.captures.iter().any(is_hidden)
                    && !header::places(&input, &self.scope)
                        .any(|own| is_barred(&own, false) || is_changed(own))
                    && !header::may_panic(&input, &loops[0].expr, &self.scope)
            })
        };
        let between = &out[at + 1..];
        let can_go_last = |stmt: &Stmt| {
            let (next, others) = (&next.loops, between.iter().filter(|s| !std::ptr::eq(*s, stmt)));
            let rest = quote!(#(#loops)* #(#next)* #(#others)*);
            named_result(stmt).is_some_and(|name| !mentions(rest, &name.unraw().to_string()))
        };
        let is_independent = next.lowered.captures.iter().all(|capture| {
            earlier.lowered.captures.iter().all(|c| {
                c.borrow == Borrow::Shared || c.is_sequence || !c.path.may_overlap(&capture.path)
            })
        });
        // A group takes all its guards at once.
        let can_borrow = next.lowered.captures.iter().all(|capture| {
            let is_write = capture.borrow != Borrow::Shared;
            let is_held =
                |c: &Capture| c.path == capture.path && (c.borrow != Borrow::Shared || !is_write);
            earlier.lowered.captures.iter().any(is_held) || !is_barred(&capture.path, is_write)
        });
        let is_alike = earlier.lowered.source.floats == floats
            && [earlier, next]
                .iter()
                .all(|group| group.when.is_none() && !group.lowered.is_solitary());
        (is_alike
            && is_independent
            && can_borrow
            && loops.len() < crate::fault::MAX_PARTS
            && between.iter().all(|stmt| can_go_first(stmt) || can_go_last(stmt)))
        .then_some((at, number))
    }

    /// The loans to variables that `earlier` uses and `next` does not.
    fn ending_loans(&self, earlier: &Group, next: &Group) -> Vec<Loan> {
        let (mut loans, mut seen) = (Vec::new(), self.places(&next.loops));
        for place in self.places(&earlier.loops) {
            let variable = self.scope.find(&place.root);
            if variable.is_none() || seen.iter().any(|own| own.root == place.root) {
                continue;
            }
            // What is written without being `mut` is a `&mut`.
            let is_exclusive = variable.is_some_and(|own| !own.is_mutable)
                && earlier
                    .lowered
                    .captures
                    .iter()
                    .any(|c| c.borrow == Borrow::Written && c.path.root == place.root);
            loans.extend(self.loans.to(&place).into_iter().map(|loan| match loan.hold {
                Hold::Shared if is_exclusive => Loan { hold: Hold::Exclusive, ..loan },
                _ => loan,
            }));
            seen.push(place);
        }
        loans
    }
}

/// The name that `stmt` declares, if its value is a literal, a vector of one, a hoisted length or a
/// blank vector. With it comes what that is made from: the literal, the length or the outline.
fn fresh_variable(stmt: &Stmt) -> Option<(&syn::Ident, Expr)> {
    let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = stmt else { return None };
    let is_literal = |value: &Expr| {
        matches!(bare(value), Expr::Lit(_) | Expr::Path(_)) && Path::of(value).is_none()
    };
    let name = &single_name(pat)?.ident;
    let is_hoisted = name.to_string().starts_with(&hidden("value").to_string());
    let input = match bare(&init.expr) {
        Expr::Macro(call) => {
            filled_vec(&call.mac).filter(|(element, len)| is_literal(element) && is_simple(len))?.1
        }
        value if is_literal(value) || (is_hoisted && header::length_of(value).is_some()) => {
            value.clone()
        }
        value => collect::plain_outline(value)?.clone(),
    };
    Some((name, input))
}

/// The name that `stmt` declares, if all that it does is name the result of a chain.
pub(super) fn named_result(stmt: &Stmt) -> Option<&syn::Ident> {
    let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = stmt else { return None };
    single_name(pat).map(|binding| &binding.ident).filter(|_| chain::is_result(&init.expr))
}

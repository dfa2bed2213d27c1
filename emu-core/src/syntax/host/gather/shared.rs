//! The shared borrows under which a loop stands. A helper cannot take those by `&mut self`.

use super::*;

/// A borrow under which a helper is sure to take its receiver by `&self`.
#[derive(Clone)]
pub(super) struct Shared {
    place: Path,
    /// The position of its variable in the scope.
    position: Option<usize>,
    /// That of the variable whose use keeps it alive, unless it lasts for the whole scope.
    holder: Option<usize>,
}

impl Gatherer<'_> {
    pub(super) fn share(&mut self, place: Path, holder: Option<usize>) {
        let position = self.scope.position(&Path::root(&place.root));
        self.shared.push(Shared { place, position, holder });
    }

    /// A host loop keeps what it runs over borrowed, whether or not its items are used.
    pub(super) fn share_items(&mut self, items: &Expr) {
        let Some(place) = header::shared_place(items).or_else(|| Path::of(items)) else { return };
        let holder = self.scope.position(&place);
        match self.shared.iter().find(|own| holder.is_some() && own.holder == holder) {
            Some(held) => self.shared.push(Shared { holder: None, ..held.clone() }),
            None if Path::of(items).is_none() => self.share(place, None),
            None => {}
        }
    }

    pub(super) fn lower(&mut self, loops: &[syn::ExprForLoop]) -> Lowered {
        let position = |path: &Path| self.scope.position(&Path::root(&path.root));
        let is_used = |holder| self.places(loops).iter().any(|own| position(own) == Some(holder));
        let alive = self
            .shared
            .iter()
            .filter(|own| position(&own.place) == own.position && own.holder.is_none_or(is_used));
        self.scope.shared = alive.map(|own| own.place.clone()).collect();
        Lowerer::loops(loops, &self.scope, self.errors)
    }
}

/// The value of `stmt`, if that is sure to be an `Fn` closure: no other could be used again and again
/// by `later` statements without being `mut`.
pub(super) fn shared_closure<'s>(stmt: &'s Stmt, later: &VecDeque<Stmt>) -> Option<&'s Expr> {
    let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = stmt else { return None };
    let name = single_name(pat).filter(|own| own.mutability.is_none())?;
    matches!(*init.expr, Expr::Closure(_)).then_some(())?;
    let uses =
        later.iter().filter(|stmt| mentions(stmt, &name.ident.unraw().to_string())).map(|stmt| {
            let usage = Usage::of(stmt, &Function::default());
            let count = usage.named().filter(|own| own.root == name.ident).count();
            count.max(1 + usize::from(usage.has_host_loop))
        });
    (uses.sum::<usize>() > 1).then_some(&init.expr)
}

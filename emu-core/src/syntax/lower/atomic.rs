//! Atomics and fences.

use super::*;
use crate::ir::Fence;
use crate::ir::source::AtomicCall;
use crate::syntax::atomic::{Ordering, is_atomic_type, names_atomic, root};
use crate::syntax::last_name;
use crate::syntax::scope::is_item_name;
use syn::Expr as Syn;

impl Lowerer<'_> {
    pub(super) fn atomic_call(&mut self, call: &mut syn::ExprMethodCall) -> Expr {
        let name = call.method.to_string();
        let written: Vec<(&Syn, Ordering)> =
            call.args.iter().filter_map(|own| Some((own, Ordering::of(own)?))).collect();
        // A second ordering is that of a load.
        for (k, (tokens, ordering)) in written.iter().enumerate().filter(|(_, own)| !own.1.is_total)
        {
            let is_load = name == "load" || k > 0;
            if (is_load && ordering.releases) || (name == "store" && ordering.acquires) {
                let (what, allowed) =
                    if is_load { ("load", "Acquire") } else { ("store", "Release") };
                let help = format!("write `Relaxed`, `{allowed}` or `SeqCst`");
                return self.refuse(tokens, format!("a {what} cannot have this ordering"), help);
            }
        }
        let ordering = written.iter().fold(Ordering::default(), |all, own| all.and(own.1));
        let before = (ordering.releases && name != "load").then_some(Fence::Device);
        let after = (ordering.acquires && name != "store").then_some(Fence::Device);
        let fences = [ordering.is_total.then_some(Fence::Total).or(before), after];
        let (orderings, spot) = (self.spot(written[0].0), self.spot(&call.receiver));
        if let Syn::Path(item) = root(&call.receiver)
            && item.path.segments.last().is_some_and(|last| is_item_name(&last.ident))
        {
            return self.refuse(
                item,
                SHARED_ATOMICS,
                "count in a local atomic, and add that to this one after the loop",
            );
        }
        self.note_atomic(&call.receiver);
        let arguments = call.args.iter_mut().filter(|own| Ordering::of(own).is_none());
        let operands = self.exprs([&mut *call.receiver].into_iter().chain(arguments));
        Expr::Atomic(Box::new(AtomicCall { name, operands, fences, orderings, spot }))
    }

    /// `fence(ordering)`, or a function that makes an atomic.
    pub(super) fn atomic_function(&mut self, expr: &mut Syn, path: &syn::Path) -> Option<Expr> {
        let Syn::Call(call) = expr else { return None };
        let owner = path.segments.iter().nth_back(1).map(|segment| segment.ident.to_string());
        match (
            last_name(path).as_str(),
            call.args.first_mut(),
            owner.is_some_and(|own| is_atomic_type(&own)),
        ) {
            ("new" | "from", Some(value), true) => Some(Expr::NewAtomic(self.boxed(value))),
            ("default", None, true) => self.constant_atomic(expr),
            ("fence", Some(written), false) => Some(match Ordering::of(written)? {
                Ordering { is_total: true, .. } => Expr::Fence(Fence::Total, self.spot(written)),
                Ordering { acquires: false, releases: false, .. } => self.refuse(
                    written,
                    "a fence cannot be `Relaxed`",
                    "remove it, or write `AcqRel`",
                ),
                _ => Expr::Fence(Fence::Device, self.spot(written)),
            }),
            _ => None,
        }
    }

    /// An atomic that the host can make, if `expr` is one.
    pub(super) fn constant_atomic(&mut self, expr: &Syn) -> Option<Expr> {
        names_atomic(expr).then_some(())?;
        if let Syn::Const(block) = expr
            && let [syn::Stmt::Expr(Syn::Repeat(_), None)] = block.block.stmts[..]
        {
            return Some(self.refuse(
                block.const_token,
                "this array cannot be `const` as a whole",
                "remove this `const`",
            ));
        }
        let (slot, _) = self.constant(quote_spanned!(expr.span()=> (#expr).into_inner()));
        Some(Expr::NewAtomic(Box::new(Expr::Constant(slot))))
    }

    /// Passes an array through a slot that learns its length, and unless it has atomics, its type.
    pub(super) fn see_array(&mut self, array: &mut Syn) -> Slot {
        let span = array.span();
        let answer = syn::Ident::new(if names_atomic(&array) { "length" } else { "ty" }, span);
        let (slot, name) = self.slot(span, |name| quote_spanned!(span=> #name.#answer()));
        // As an argument, its elements are still coerced to the type that is expected.
        *array = Syn::Verbatim(quote_spanned!(span=> #name.see(#array)));
        slot
    }
}

pub(super) const SHARED_ATOMICS: &str =
    "a `#[gpu]` loop works on its own copy of an atomic, so no other thread may reach it meanwhile";

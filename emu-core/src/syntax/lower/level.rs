//! The marks of the explicit level, and what may stand only between them.

use super::*;
use crate::syntax::kind::filled_vec;
use crate::syntax::scope::single_name;

impl Lowerer<'_> {
    /// The level that `each` starts, if it is rightly marked for one.
    pub(super) fn mark(&mut self, each: &syn::ExprForLoop) -> Option<Level> {
        let attribute =
            each.attrs.iter().find(|attribute| crate::syntax::host::is_gpu(attribute))?;
        let words =
            attribute.meta.require_list().map(|list| list.tokens.to_string()).unwrap_or_default();
        let mark = match words.as_str() {
            "workgroups" => Some(Level::Workgroups),
            "threads" => Some(Level::Threads),
            _ => None,
        };
        let (problem, help) = match (mark, self.level) {
            (Some(Level::Workgroups), None) if self.exits.is_empty() && !self.is_helper => {
                return mark;
            }
            (Some(Level::Threads), Some(Level::Workgroups)) => return mark,
            (Some(Level::Threads), None) if self.is_helper => return mark,
            // It is in the grid with or without the mark.
            (Some(_), _) if mark == self.level && self.directly_nested == Some(each) => {
                return None;
            }
            (Some(Level::Threads), None) => (
                "`#[gpu(threads)]` goes inside a `#[gpu(workgroups)]` loop",
                "mark the outer loop so, or remove this",
            ),
            (Some(_), Some(_)) => (
                "only loops that are directly nested in each other form a grid",
                "remove this, or move what else the outer loop does into this one",
            ),
            (None, Some(_)) if mentions_threads(&words) => (
                "`#[gpu(threads)]` takes no other option",
                "put the others on the `#[gpu(workgroups)]` loop",
            ),
            (None, Some(Level::Workgroups)) => (
                "this loop is already inside code for the GPU",
                "write `#[gpu(threads)]` to share it between the workgroup's threads",
            ),
            _ => (
                "this loop is already inside code for the GPU",
                "remove it: inner loops run in parallel wherever that is legal and pays",
            ),
        };
        self.errors.add(attribute, problem, help);
        None
    }

    /// Lowers `local` if it is a `vec!` between the levels.
    pub(super) fn workgroup_vector(&mut self, local: &mut syn::Local) -> Option<Expr> {
        single_name(&local.pat).filter(|_| self.level == Some(Level::Workgroups))?;
        let init = &mut *local.init.as_mut()?.expr;
        let syn::Expr::Macro(call) = init else { return None };
        let ((mut value, mut len), span) = (filled_vec(&call.mac)?, call.span());
        let (kind, parts) = (self.kind(init), [&mut value, &mut len].map(|part| self.boxed(part)));
        let private = private(span);
        // The import is ambiguous, and so an error, if `vec!` is the user's own.
        *init = syn::Expr::Verbatim(
            quote_spanned!(span=> { use #private::std_vec::*; vec![#value; #len] }),
        );
        let (source::Pattern::Bind { local, .. }, [value, len]) =
            (self.pattern(&mut local.pat, kind), parts)
        else {
            return Some(Expr::Refused);
        };
        Some(Expr::Filled(local, value, len))
    }
}

fn mentions_threads(options: &str) -> bool {
    options.split(',').any(|option| option.trim() == "threads")
}

//! How atomics are told by their text: by the names of their types, and by their orderings.

use super::scope::Path;
use super::{bare, last_name, mentions};
use quote::ToTokens;
use syn::Expr;
use syn::visit::{self, Visit};

pub(super) const TYPES: [&str; 12] = [
    "AtomicBool",
    "AtomicU8",
    "AtomicU16",
    "AtomicU32",
    "AtomicU64",
    "AtomicUsize",
    "AtomicI8",
    "AtomicI16",
    "AtomicI32",
    "AtomicI64",
    "AtomicIsize",
    "AtomicF32",
];

/// Each method, with how many of its arguments are not orderings.
const METHODS: [(&str, usize); 17] = [
    ("load", 0),
    ("store", 1),
    ("swap", 1),
    ("compare_exchange", 2),
    ("compare_exchange_weak", 2),
    ("fetch_add", 1),
    ("fetch_sub", 1),
    ("fetch_and", 1),
    ("fetch_nand", 1),
    ("fetch_or", 1),
    ("fetch_xor", 1),
    ("fetch_not", 0),
    ("fetch_min", 1),
    ("fetch_max", 1),
    ("fetch_update", 1),
    ("try_update", 1),
    ("update", 1),
];

#[derive(Clone, Copy, Default)]
pub(super) struct Ordering {
    pub acquires: bool,
    pub releases: bool,
    pub is_total: bool,
}

impl Ordering {
    /// The one that `expr` spells out.
    pub fn of(expr: &Expr) -> Option<Ordering> {
        let Expr::Path(path) = bare(expr) else { return None };
        let owner = path.path.segments.iter().nth_back(1).map(|segment| segment.ident.to_string());
        owner.is_none_or(|owner| owner.ends_with("Ordering")).then_some(())?;
        let (acquires, releases, is_total) = match last_name(&path.path).as_str() {
            "Relaxed" => (false, false, false),
            "Acquire" => (true, false, false),
            "Release" => (false, true, false),
            "AcqRel" => (true, true, false),
            "SeqCst" => (true, true, true),
            _ => return None,
        };
        Some(Ordering { acquires, releases, is_total })
    }

    pub fn and(self, other: Ordering) -> Ordering {
        Ordering {
            acquires: self.acquires || other.acquires,
            releases: self.releases || other.releases,
            is_total: self.is_total || other.is_total,
        }
    }
}

/// Whether `call` is of a method of an atomic, with its orderings spelled out.
pub(super) fn is_atomic_call(call: &syn::ExprMethodCall) -> bool {
    let others = call.args.iter().filter(|argument| Ordering::of(argument).is_none()).count();
    others < call.args.len() && METHODS.iter().any(|own| call.method == own.0 && others == own.1)
}

/// How many arguments an atomic's method of this name takes, with its orderings.
pub(super) fn argument_count(name: &str) -> Option<usize> {
    let orderings = if name.starts_with("compare_") || name.ends_with("update") { 2 } else { 1 };
    METHODS.iter().find(|own| own.0 == name).map(|own| own.1 + orderings)
}

pub(super) fn is_atomic_type(name: &str) -> bool {
    TYPES.contains(&name)
}

pub(super) fn names_atomic(tokens: impl ToTokens) -> bool {
    let tokens = tokens.into_token_stream();
    TYPES.iter().any(|name| mentions(&tokens, name))
}

/// Whether a declaration shows that its variable has atomics.
pub(super) fn declares_atomic(pattern: &syn::Pat, value: Option<&Expr>) -> bool {
    match pattern {
        syn::Pat::Type(typed) => names_atomic(&typed.ty),
        _ => value.is_some_and(|value| {
            let mut found = Finder { variable: None, is_found: false };
            found.visit_expr(value);
            found.is_found
        }),
    }
}

/// Whether `statements` use `variable`, or a part of it, as an atomic.
pub(super) fn uses_as_atomic(statements: &[syn::Stmt], variable: &syn::Ident) -> bool {
    let mut found = Finder { variable: Some(variable), is_found: false };
    statements.iter().for_each(|stmt| found.visit_stmt(stmt));
    found.is_found
}

/// The variable or item that `place` lies in.
pub(super) fn root(place: &Expr) -> &Expr {
    match bare(place) {
        Expr::Index(syn::ExprIndex { expr: inner, .. })
        | Expr::Field(syn::ExprField { base: inner, .. })
        | Expr::Unary(syn::ExprUnary { expr: inner, .. }) => root(inner),
        other => other,
    }
}

/// Looks for a method of an atomic in the variable, or with none for a constructor.
struct Finder<'a> {
    variable: Option<&'a syn::Ident>,
    is_found: bool,
}

impl Visit<'_> for Finder<'_> {
    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        let is_own =
            || Path::of(root(&call.receiver)).is_some_and(|path| Some(&path.root) == self.variable);
        self.is_found |= is_atomic_call(call) && is_own();
        visit::visit_expr_method_call(self, call);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let owner = path.segments.iter().nth_back(1).map(|segment| segment.ident.to_string());
        self.is_found |= self.variable.is_none()
            && owner.is_some_and(|owner| is_atomic_type(&owner))
            && matches!(last_name(path).as_str(), "new" | "default" | "from");
    }
}

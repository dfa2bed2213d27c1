//! The variables of the function around a loop, and the places that are reached from them.

use super::atomic::declares_atomic;
use super::kind::{Kind, filled_vec};
use super::{bare, last_name};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use std::rc::Rc;
use syn::ext::IdentExt;
use syn::visit::Visit;

/// The commonest macros that stand as statements.
const DECLARE_NOTHING: [&str; 6] = ["println", "eprintln", "assert", "assert_eq", "gpu", "gpu_do"];

/// An identifier with the macro expansion that it came from, since `macro_rules!` keeps apart
/// variables that are spelled alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Name {
    pub text: String,
    expansion: String,
}

impl Name {
    pub fn of(ident: &syn::Ident) -> Name {
        // Only `Debug` shows a span's expansion, as `#7 bytes(…)`. Without it, spelling decides.
        let span = format!("{:?}", ident.span());
        let expansion = span.split(' ').next().filter(|first| first.starts_with('#'));
        Name { text: ident.unraw().to_string(), expansion: expansion.unwrap_or("").to_owned() }
    }
}

/// A variable, or a field of one at any depth.
#[derive(Clone)]
pub(super) struct Path {
    pub root: syn::Ident,
    pub fields: Vec<syn::Member>,
}

impl Path {
    pub fn of(expr: &syn::Expr) -> Option<Path> {
        match bare(expr) {
            syn::Expr::Path(path) if path.qself.is_none() => {
                Some(Path::root(path.path.get_ident()?))
            }
            syn::Expr::Field(field) => {
                let mut path = Path::of(&field.base)?;
                path.fields.push(field.member.clone());
                Some(path)
            }
            _ => None,
        }
    }

    pub fn root(ident: &syn::Ident) -> Path {
        Path { root: ident.clone(), fields: Vec::new() }
    }

    fn field_names(&self) -> impl Iterator<Item = String> {
        self.fields.iter().map(member_name)
    }

    /// Whether `other` is this place or a part of it.
    pub fn holds(&self, other: &Path) -> bool {
        self.may_overlap(other)
            && self.leads_to(other)
            && Name::of(&self.root) == Name::of(&other.root)
    }

    /// Whether the two may share memory. Variables that are spelled alike are taken to be the same.
    pub fn may_overlap(&self, other: &Path) -> bool {
        self.root.unraw() == other.root.unraw() && (self.leads_to(other) || other.leads_to(self))
    }

    fn leads_to(&self, other: &Path) -> bool {
        self.fields.len() <= other.fields.len()
            && self.field_names().zip(other.field_names()).all(|(a, b)| a == b)
    }
}

impl PartialEq for Path {
    fn eq(&self, other: &Path) -> bool {
        self.fields.len() == other.fields.len() && self.holds(other)
    }
}

impl ToTokens for Path {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Path { root, fields } = self;
        tokens.extend(quote!(#root #(.#fields)*));
    }
}

impl std::fmt::Display for Path {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.root)?;
        self.field_names().try_for_each(|field| write!(f, ".{field}"))
    }
}

pub(super) fn member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => name.unraw().to_string(),
        syn::Member::Unnamed(index) => index.index.to_string(),
    }
}

/// What the text of a function shows about one of its variables.
#[derive(Clone)]
pub(super) struct Variable {
    pub name: Name,
    /// Where it is declared.
    pub span: Span,
    pub kind: Kind,
    /// Whether it is declared `mut`.
    pub is_mutable: bool,
    /// If it is plainly a reference, whether that is `&mut`.
    pub reference: Option<bool>,
    /// Whether it starts as a vector of one repeated element. Such a `let` may be made `mut`.
    pub is_filled: bool,
    /// Whether it may have the type of a literal that names none, and so no methods yet.
    pub is_vague: bool,
    /// Whether it plainly has atomics, and whether it is plainly an `Arc` or an `Rc`.
    pub is_atomic: bool,
    pub is_counted: bool,
    /// Whether it is plainly the guard of a lock or a `RefCell` that lends mutably.
    pub is_lock_guard: bool,
    /// Its name and value, if it is a closure that is written out.
    pub closure: Option<Rc<(syn::Ident, syn::ExprClosure)>>,
    /// Whether it only starts as one, and so has no `closure`.
    pub is_replaceable_closure: bool,
    /// If it counts through a range, the position in the scope of the variable that ends it.
    pub below: Option<usize>,
}

impl Variable {
    /// `name`, standing where this is declared.
    pub fn declared(&self, mut name: syn::Ident) -> syn::Ident {
        name.set_span(name.span().located_at(self.span));
        name
    }
}

#[derive(Clone, Default)]
pub(super) struct Scope {
    /// Outermost first.
    pub variables: Vec<Variable>,
    /// Whether there are more that the macro cannot see, as around `gpu_async!`.
    pub is_partial: bool,
    /// Whether a macro so far, as a statement or a pattern, may have declared some.
    pub has_macros: bool,
    /// The places that are sure to have a shared borrow while the loops run.
    pub shared: Vec<Path>,
}

impl Scope {
    pub fn find(&self, ident: &syn::Ident) -> Option<&Variable> {
        let name = Name::of(ident);
        let alike =
            || self.variables.iter().rev().filter(|variable| variable.name.text == name.text);
        alike().find(|variable| variable.name == name).or_else(|| alike().next())
    }

    /// Whether there may be variables that [`Scope::find`] does not know.
    pub fn may_hide(&self) -> bool {
        self.is_partial || self.has_macros
    }

    /// Notes a macro that is a statement, which may declare any name.
    pub fn declare_unseen(&mut self, call: &syn::Macro) {
        self.has_macros |= !DECLARE_NOTHING.contains(&last_name(&call.path).as_str());
    }

    pub fn kind(&self, expr: &syn::Expr) -> Kind {
        Kind::of(expr, &|ident| {
            self.find(ident).map(|variable| variable.kind.clone()).unwrap_or_default()
        })
    }

    /// Whether `path` is plainly a slice, an array or a vector.
    pub fn is_std_sequence(&self, path: &Path) -> bool {
        path.fields.is_empty()
            && self.find(&path.root).is_some_and(|own| matches!(own.kind, Kind::Sequence(_)))
    }

    pub fn position(&self, path: &Path) -> Option<usize> {
        let name = Name::of(&path.root);
        let found = self.variables.iter().rposition(|variable| variable.name == name);
        found.filter(|_| path.fields.is_empty())
    }

    /// Adds the bindings of a host loop.
    pub fn declare_item(&mut self, each: &syn::ExprForLoop) {
        let end = match bare(&each.expr) {
            syn::Expr::Range(syn::ExprRange {
                limits: syn::RangeLimits::HalfOpen(_),
                end: Some(end),
                ..
            }) => Path::of(end).and_then(|end| self.position(&end)),
            _ => None,
        };
        let (end, first) =
            (end.filter(|end| !self.variables[*end].is_mutable), self.variables.len());
        self.declare(&each.pat, self.kind(&each.expr).item(), None);
        for index in self.variables[first..].iter_mut().filter(|index| !index.is_mutable) {
            index.below = end;
        }
    }

    /// Whether `index` is sure to be less than `end`, as in `for index in 0..end`.
    pub fn is_below(&self, index: &Path, end: &Path) -> bool {
        let known = self.position(index).and_then(|at| self.variables[at].below);
        known.is_some() && known == self.position(end)
    }

    /// Adds the bindings of a `match` arm or an `if let` that tests `value`.
    pub fn declare_case(&mut self, pattern: &syn::Pat, value: &syn::Expr) {
        let first = self.variables.len();
        self.declare(pattern, Kind::Unknown, None);
        for variable in &mut self.variables[first..] {
            variable.is_lock_guard = is_lock_guard(pattern, Some(value));
        }
    }

    /// Adds the bindings of a pattern that matches `value`, if that is in sight.
    pub fn declare(&mut self, pattern: &syn::Pat, kind: Kind, value: Option<&syn::Expr>) {
        let reference = match (pattern, value.map(bare)) {
            (syn::Pat::Type(typed), _) => match &*typed.ty {
                syn::Type::Reference(ty) if matches!(*typed.pat, syn::Pat::Ident(_)) => {
                    Some(ty.mutability.is_some())
                }
                syn::Type::Reference(ty) => ty.mutability.map(|_| true),
                _ => None,
            },
            (syn::Pat::Ident(_), Some(syn::Expr::Reference(r))) => Some(r.mutability.is_some()),
            _ => None,
        };
        self.has_macros |= Bindings::of(pattern).has_macros;
        for (binding, kind) in kind.of_bindings(pattern).into_iter().filter(|own| !is_none(own.0)) {
            let is_mutable = binding.mutability.is_some() && binding.by_ref.is_none();
            let closure =
                value.and_then(closure).map(|closure| Rc::new((binding.ident.clone(), closure)));
            // No two closures have one type, unless a `let` makes them `fn` pointers.
            let is_replaceable =
                binding.mutability.is_some() && matches!(pattern, syn::Pat::Type(_));
            self.variables.push(Variable {
                is_replaceable_closure: closure.is_some() && is_replaceable,
                closure: closure.filter(|_| !is_replaceable),
                below: None,
                is_vague: !matches!(pattern, syn::Pat::Type(_)) && value.is_some_and(is_vague),
                is_filled: matches!(value.map(bare), Some(syn::Expr::Macro(call)) if filled_vec(&call.mac).is_some()),
                is_atomic: single_name(pattern).is_some() && declares_atomic(pattern, value),
                is_counted: is_counted(pattern, value),
                is_lock_guard: is_lock_guard(pattern, value),
                name: Name::of(&binding.ident),
                span: binding.ident.span(),
                kind,
                is_mutable,
                reference,
            });
        }
    }
}

fn is_counted(pattern: &syn::Pat, value: Option<&syn::Expr>) -> bool {
    let named = match (pattern, value.map(bare)) {
        (syn::Pat::Type(typed), _) if let syn::Type::Path(ty) = &*typed.ty => &ty.path,
        (_, Some(syn::Expr::Call(call))) if let syn::Expr::Path(function) = &*call.func => {
            &function.path
        }
        _ => return false,
    };
    named.segments.iter().any(|segment| segment.ident == "Arc" || segment.ident == "Rc")
}

fn is_lock_guard(pattern: &syn::Pat, value: Option<&syn::Expr>) -> bool {
    match (pattern, value.map(bare)) {
        (syn::Pat::Type(typed), _) => matches!(&*typed.ty, syn::Type::Path(ty)
            if ["MutexGuard", "WriteGuard", "RefMut"].iter().any(|end| super::last_name(&ty.path).ends_with(end))),
        (
            _,
            Some(
                syn::Expr::Try(syn::ExprTry { expr, .. })
                | syn::Expr::Await(syn::ExprAwait { base: expr, .. }),
            ),
        ) => is_lock_guard(pattern, Some(expr)),
        (syn::Pat::TupleStruct(case), _)
            if case.path.is_ident("Ok") || case.path.is_ident("Some") =>
        {
            case.elems.iter().any(|inner| is_lock_guard(inner, value))
        }
        (syn::Pat::Ident(_), Some(syn::Expr::Match(choice))) => choice.arms.iter().any(|arm| {
            matches!(bare(&arm.body), syn::Expr::Path(_))
                && is_lock_guard(&arm.pat, Some(&choice.expr))
        }),
        (syn::Pat::Ident(_), Some(syn::Expr::MethodCall(call))) => {
            match call.method.to_string().as_str() {
                "unwrap" | "expect" | "unwrap_or_else" | "map_err" | "ok" | "ok_or"
                | "ok_or_else" | "context" | "with_context" => {
                    is_lock_guard(pattern, Some(&call.receiver))
                }
                name => {
                    let name = name.trim_start_matches("try_").trim_start_matches("blocking_");
                    call.args.is_empty() && ["lock", "write", "borrow_mut"].contains(&name)
                }
            }
        }
        _ => false,
    }
}

/// Whether an identifier in a pattern or an expression names a constant or a variant, by Rust's
/// conventions.
pub(super) fn is_item_name(ident: &syn::Ident) -> bool {
    ident.unraw().to_string().starts_with(char::is_uppercase)
}

/// Any other capitalised name may be a variable, since host code need not keep to those conventions.
fn is_none(pattern: &syn::PatIdent) -> bool {
    pattern.ident == "None"
}

/// The names that a pattern binds.
pub(super) fn bindings(pattern: &syn::Pat) -> Vec<&syn::PatIdent> {
    Bindings::of(pattern).names
}

#[derive(Default)]
struct Bindings<'a> {
    names: Vec<&'a syn::PatIdent>,
    /// Those may bind more.
    has_macros: bool,
}

impl<'a> Bindings<'a> {
    fn of(pattern: &'a syn::Pat) -> Bindings<'a> {
        let mut found = Bindings::default();
        found.visit_pat(pattern);
        found
    }
}

impl<'a> Visit<'a> for Bindings<'a> {
    fn visit_pat_ident(&mut self, binding: &'a syn::PatIdent) {
        self.names.extend((!is_none(binding)).then_some(binding));
        syn::visit::visit_pat_ident(self, binding);
    }

    fn visit_macro(&mut self, _: &'a syn::Macro) {
        self.has_macros = true;
    }

    fn visit_expr(&mut self, _: &'a syn::Expr) {}
}

/// The closure that `value` spells out, with or without `gpu_closure!`.
pub(super) fn closure(value: &syn::Expr) -> Option<syn::ExprClosure> {
    match bare(value) {
        syn::Expr::Closure(closure) => Some(closure.clone()),
        syn::Expr::Macro(call) if super::last_name(&call.mac.path) == "gpu_closure" => {
            call.mac.parse_body().ok()
        }
        _ => None,
    }
}

/// The binding of a pattern that is one name, with or without a type.
pub(super) fn single_name(pattern: &syn::Pat) -> Option<&syn::PatIdent> {
    match pattern {
        syn::Pat::Type(typed) => single_name(&typed.pat),
        syn::Pat::Ident(binding) if binding.subpat.is_none() && binding.by_ref.is_none() => {
            Some(binding)
        }
        _ => None,
    }
}

/// Whether `value` is made only of numbers without a suffix, or is a tuple with such a part.
fn is_vague(value: &syn::Expr) -> bool {
    match bare(value) {
        syn::Expr::Lit(own) => own.lit.suffix().is_empty(),
        syn::Expr::Unary(own) => is_vague(&own.expr),
        syn::Expr::Binary(own) => is_vague(&own.left),
        syn::Expr::Tuple(own) => own.elems.iter().any(is_vague),
        _ => false,
    }
}

//! What can be told of a type from the text alone.
//!
//! An operator or method whose operands are plainly std's needs no witness, which spares rustc most
//! of its extra work, above all on untyped literals. `Unknown` is always a safe answer.

use super::methods::{Meaning, meaning};
use super::scope::bindings;
use super::{bare, last_name};
use crate::ir::Scalar;
use syn::{Expr, Pat, Type};

/// References are ignored.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    Unknown,
    Primitive,
    /// A slice, vector or array of these.
    Sequence(Box<Kind>),
    /// A range or other iterator of these.
    Items(Box<Kind>),
    Tuple(Vec<Kind>),
    /// A trait object, or a pointer to one.
    Object,
}

impl Kind {
    pub fn of_type(ty: &Type) -> Kind {
        let sequence = |element| Kind::Sequence(Box::new(Kind::of_type(element)));
        match ty {
            Type::Reference(inner) => Kind::of_type(&inner.elem),
            Type::Paren(inner) => Kind::of_type(&inner.elem),
            Type::Group(inner) => Kind::of_type(&inner.elem),
            Type::Slice(slice) => sequence(&slice.elem),
            Type::Array(array) => sequence(&array.elem),
            Type::Tuple(tuple) => Kind::Tuple(tuple.elems.iter().map(Kind::of_type).collect()),
            Type::Path(_) if primitive(ty).is_some() => Kind::Primitive,
            Type::TraitObject(_) => Kind::Object,
            Type::Path(path)
                if let Some(syn::PathArguments::AngleBracketed(generic)) =
                    path.path.segments.last().map(|segment| &segment.arguments)
                    && let Some(syn::GenericArgument::Type(inner)) = generic.args.first() =>
            {
                match last_name(&path.path).as_str() {
                    "Vec" | "GpuVec" => sequence(inner),
                    "Box" | "Rc" | "Arc" if Kind::of_type(inner).has_objects() => Kind::Object,
                    _ => Kind::Unknown,
                }
            }
            _ => Kind::Unknown,
        }
    }

    pub fn has_objects(&self) -> bool {
        *self == Kind::Object || matches!(self, Kind::Sequence(element) if element.has_objects())
    }

    pub fn of(expr: &Expr, variable: &dyn Fn(&syn::Ident) -> Kind) -> Kind {
        // Each `let t = (t, t);` would double it.
        Some(Kind::of_any_size(expr, variable)).filter(|kind| kind.size() <= 64).unwrap_or_default()
    }

    fn size(&self) -> usize {
        1 + match self {
            Kind::Sequence(inner) | Kind::Items(inner) => inner.size(),
            Kind::Tuple(parts) => parts.iter().map(Kind::size).sum(),
            _ => 0,
        }
    }

    fn of_any_size(expr: &Expr, variable: &dyn Fn(&syn::Ident) -> Kind) -> Kind {
        let of = |expr: &Expr| Kind::of(expr, variable);
        let primitive_if = |holds: bool| if holds { Kind::Primitive } else { Kind::Unknown };
        let sequence = |element: &Expr| Kind::Sequence(Box::new(of(element)));
        match bare(expr) {
            Expr::Lit(own) if !matches!(own.lit, syn::Lit::Str(_)) => Kind::Primitive,
            Expr::Cast(cast) => Kind::of_type(&cast.ty),
            Expr::Path(path) => path.path.get_ident().map_or(Kind::Unknown, variable),
            Expr::Reference(reference) => of(&reference.expr),
            Expr::Unary(unary) if matches!(unary.op, syn::UnOp::Deref(_)) => of(&unary.expr),
            Expr::Unary(unary) => primitive_if(of(&unary.expr) == Kind::Primitive),
            Expr::Binary(both) => primitive_if(
                of(&both.right) == Kind::Primitive && of(&both.left) == Kind::Primitive,
            ),
            Expr::Range(_) => Kind::Items(Box::new(Kind::Primitive)),
            Expr::Tuple(tuple) => Kind::Tuple(tuple.elems.iter().map(of).collect()),
            Expr::Array(array) => array.elems.first().map_or(Kind::Unknown, sequence),
            Expr::Repeat(repeat) => sequence(&repeat.expr),
            Expr::Macro(call) => {
                filled_vec(&call.mac).map_or(Kind::Unknown, |(element, _)| sequence(&element))
            }
            Expr::Index(index) => match (of(&index.expr), of(&index.index)) {
                (whole @ Kind::Sequence(_), Kind::Items(_)) => whole,
                (Kind::Sequence(element), Kind::Primitive) => *element,
                _ => Kind::Unknown,
            },
            // Both branches have one type, and the second cannot see the condition's bindings.
            Expr::If(choice) => {
                match choice.else_branch.as_ref().map(|(_, otherwise)| &**otherwise) {
                    Some(Expr::Block(block))
                        if let [syn::Stmt::Expr(only, None)] = &block.block.stmts[..] =>
                    {
                        of(only)
                    }
                    Some(chained @ Expr::If(_)) => of(chained),
                    _ => Kind::Unknown,
                }
            }
            Expr::MethodCall(call) => {
                match (of(&call.receiver), call.method.to_string().as_str()) {
                    (Kind::Primitive, name) => primitive_if(matches!(
                        meaning(name, call.args.len()),
                        Meaning::Operator { .. }
                    )),
                    (Kind::Sequence(_), "len") => Kind::Primitive,
                    (
                        whole @ Kind::Sequence(_),
                        "clone" | "to_vec" | "as_slice" | "as_mut_slice",
                    ) => whole,
                    (Kind::Sequence(element), "iter" | "iter_mut") => Kind::Items(element),
                    (
                        whole @ Kind::Sequence(_),
                        "chunks" | "chunks_mut" | "chunks_exact" | "windows",
                    ) => Kind::Items(Box::new(whole)),
                    (
                        items @ Kind::Items(_),
                        "rev" | "step_by" | "skip" | "take" | "copied" | "filter",
                    ) => items,
                    (Kind::Items(item), "enumerate") => {
                        Kind::Items(Box::new(Kind::Tuple(vec![Kind::Primitive, *item])))
                    }
                    (Kind::Items(item), "zip") if let Some(other) = call.args.first() => {
                        Kind::Items(Box::new(Kind::Tuple(vec![*item, of(other).item()])))
                    }
                    (Kind::Items(_), "map") => Kind::Items(Box::default()),
                    _ => Kind::Unknown,
                }
            }
            _ => Kind::Unknown,
        }
    }

    /// What a `for` loop over this gives.
    pub fn item(self) -> Kind {
        match self {
            Kind::Sequence(item) | Kind::Items(item) => *item,
            _ => Kind::Unknown,
        }
    }

    /// The names that `pattern` binds when it matches one of these.
    pub fn of_bindings(self, pattern: &Pat) -> Vec<(&syn::PatIdent, Kind)> {
        match (pattern, self) {
            (Pat::Type(typed), _) => Kind::of_type(&typed.ty).of_bindings(&typed.pat),
            (Pat::Reference(inner), kind) => kind.of_bindings(&inner.pat),
            (Pat::Ident(binding), kind) if binding.subpat.is_none() => vec![(binding, kind)],
            (Pat::Tuple(tuple), Kind::Tuple(kinds)) if tuple.elems.len() == kinds.len() => tuple
                .elems
                .iter()
                .zip(kinds)
                .flat_map(|(part, kind)| kind.of_bindings(part))
                .collect(),
            _ => bindings(pattern).into_iter().map(|binding| (binding, Kind::Unknown)).collect(),
        }
    }
}

/// The primitive type that `ty` spells out.
pub(super) fn primitive(ty: &Type) -> Option<Scalar> {
    match ty {
        Type::Group(inner) => primitive(&inner.elem),
        Type::Paren(inner) => primitive(&inner.elem),
        Type::Path(path) if path.qself.is_none() => {
            Scalar::named(&path.path.get_ident()?.to_string())
        }
        _ => None,
    }
}

/// The element and length of `vec![element; length]`.
pub(super) fn filled_vec(call: &syn::Macro) -> Option<(Expr, Expr)> {
    let parts = |input: syn::parse::ParseStream| {
        let (element, _, length) =
            (input.parse()?, input.parse::<syn::Token![;]>()?, input.parse()?);
        Ok((element, length))
    };
    call.parse_body_with(parts).ok().filter(|_| call.path.is_ident("vec"))
}

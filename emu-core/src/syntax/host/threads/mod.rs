//! The copy of a loop that the host's threads run, a stretch of iterations each.
//!
//! A loop gets one if each variable that it writes is lent out by its iterator ([`header`]), is only
//! indexed ([`indexed`]), or is a total ([`totals`]). Any other loop runs on the host as it was written.

mod header;
mod indexed;
mod levels;
mod spread;
mod totals;
mod update;

use super::gather::Group;
use crate::syntax::lower::{Borrow, Capture, Extent, never};
use crate::syntax::methods::{Meaning, meaning};
use crate::syntax::scope::{Name, Path, Variable};
use crate::syntax::{
    allow_everything, hidden, hidden_at, keep_only_allowances, last_name, mentions, private,
};
use indexed::Slice;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, parse_quote, parse_quote_spanned};

/// A `bool` expression that runs the group's loop with this number, or says that it has not.
pub(super) fn shared(group: &Group, number: usize, outcome: &syn::Ident) -> Option<TokenStream> {
    let mut each = group.loops[number].clone();
    let mut copy = Rewriter {
        group,
        captures: &group.captures[number],
        is_flat: true,
        ..Rewriter::new(group)
    };
    copy.check_closures(&each)?;
    // Such a loop only checks, or has a mistake that one copy is enough to report.
    copy.captures.iter().any(|own| own.borrow != Borrow::Shared || own.is_atomic).then_some(())?;
    *each.expr = copy.header(&each.expr)?;
    let has_active_header = !copy.is_flat;
    copy.visit_pat_mut(&mut each.pat);
    copy.visit_block_mut(&mut each.body);
    (!copy.is_refused).then_some(())?;
    keep_only_allowances(&mut each.attrs);
    copy.slice_in_order(&group.loops[number].expr);

    let arguments = copy.arguments();
    let mut unusual = copy.open_slices(&mut each, &group.loops[number]);
    let (inner_levels, windows) = (copy.inner_levels(&group.loops[number]), hidden("windows"));
    if inner_levels > 0 {
        levels::confine(&mut each, inner_levels, &windows);
        copy.passed.push(windows.clone());
        unusual.push(windows.clone());
    }

    let Rewriter {
        before, parts, openings, starts, shares, merges, folds, is_flat, captures, ..
    } = &copy;
    let (private, allow, never) = (private(Span::call_site()), allow_everything(), never());
    let [kind, stretch, all, share] = ["kind", "stretch", "shares", "share"].map(hidden);
    let references = captures.iter().filter(|capture| copy.is_shared_reference(&capture.path));
    let references = references.map(|capture| &capture.path.root).filter(|root| *root != "self");
    let passed: Vec<_> = references.chain(&copy.passed).collect();
    let each = header::folded(each);
    let body = apart(&passed, &unusual, quote!({ #(#starts)* #each (#(#shares,)*) }));
    let (names, parts) =
        parts.iter().fold((quote!(()), quote!(())), |(names, parts), (name, value)| {
            (quote!((#name, #names)), quote!((#value, #parts)))
        });
    let captured = captures.iter().map(|capture| &capture.path);
    Some(quote! {{
        #allow
        let #all = {
            use #private::{Portable as _, Tied as _, threads::{OtherItems as _, SliceItems as _, Unbinned as _, Windowed as _}};
            let #kind = 0;
            if false { #never (&#private::Local(&(#(&#captured,)*))).settle(#kind); }
            #(#before)*
            let #all = #private::threads::Profile {
                number: #number,
                is_flat: #is_flat,
                has_active_header: #has_active_header,
                inner_levels: #inner_levels,
                fold: #private::threads::folds([#(#folds),*]),
            };
            let #all = #outcome.share(#kind, #all, &#arguments, #parts, |#stretch, #windows, #names| { #(#openings)* #body });
            match #all {
                ::core::option::Option::Some(#all) => { for #share in #all { #(#merges)* } true }
                ::core::option::Option::None => false,
            }
        };
        #all
    }})
}

/// `body` in a function of its own, with these variables as its parameters.
///
/// Of a parameter, LLVM knows that it can be read at any time and that nothing else writes it. What a
/// closure captures is loaded again in each iteration, and then the loop does not vectorise.
///
/// The `unusual` ones are options. If there are any, it is compiled a second time without them.
fn apart(passed: &[&syn::Ident], unusual: &[syn::Ident], body: TokenStream) -> TokenStream {
    let numbered = |name| (0..passed.len()).map(|k| hidden(format_args!("{name}{k}"))).collect();
    let [values, types]: [Vec<_>; 2] = ["value", "Value"].map(numbered);
    let [function, run, result, has_any] = ["apart", "run", "Result", "has_any"].map(hidden);
    let (calls, inline) = match unusual {
        [] => (quote!(#run(false, #(#values),*)), None),
        _ => (
            quote!(if #has_any { #run(true, #(#values),*) } else { #run(false, #(#values),*) }),
            Some(quote!(#[inline(always)])),
        ),
    };
    quote! {
        #[inline(never)]
        fn #function<#(#types,)* #result>(#has_any: bool, #(#values: #types,)* #run: impl ::core::ops::FnOnce(bool, #(#types),*) -> #result) -> #result {
            #calls
        }
        #function(false #(|| #unusual.is_some())*, #(#passed,)* #inline |#has_any, #(mut #passed),*| {
            #(let mut #unusual = if #has_any { #unusual } else { ::core::option::Option::None };)*
            #body
        })
    }
}

/// Rewrites a loop, and collects the code around it.
struct Rewriter<'a> {
    group: &'a Group,
    captures: &'a [Capture],
    /// Statements before the closure, at its start, and just before the loop.
    before: Vec<TokenStream>,
    openings: Vec<TokenStream>,
    starts: Vec<TokenStream>,
    /// The copy's own variables that go through [`apart`].
    passed: Vec<syn::Ident>,
    /// The closure's name for each of the runtime's `Parts`, and its value.
    parts: Vec<(syn::Ident, TokenStream)>,
    slices: Vec<Slice>,
    /// What the closure gives, and the statements that add that to the variables.
    shares: Vec<syn::Ident>,
    merges: Vec<TokenStream>,
    folds: Vec<TokenStream>,
    /// The captures that have other names in the copy, each with its role, and the number in those.
    replaced: Vec<Path>,
    roles: Vec<Role>,
    /// The loop's own variables that are in scope.
    bound: Vec<syn::Ident>,
    /// The labels of the loops and blocks that are open in its body.
    targets: Vec<Option<syn::Label>>,
    closures: usize,
    is_flat: bool,
    is_refused: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Frozen,
    Lent,
    Indexed,
    Length,
    /// With the runtime's spelling of its operation.
    Total(char),
    Best,
}

impl<'a> Rewriter<'a> {
    fn new(group: &'a Group) -> Rewriter<'a> {
        let (before, openings, starts, passed, parts, slices, shares, merges, folds) =
            Default::default();
        let (captures, replaced, roles, bound, targets, closures, is_flat, is_refused) =
            Default::default();
        Rewriter {
            group,
            captures,
            before,
            openings,
            starts,
            passed,
            parts,
            slices,
            shares,
            merges,
            folds,
            replaced,
            roles,
            bound,
            targets,
            closures,
            is_flat,
            is_refused,
        }
    }

    fn variable(&self, path: &Path) -> Option<&'a Variable> {
        self.group.scope.find(&path.root)
    }

    fn is_shared_reference(&self, path: &Path) -> bool {
        path.fields.is_empty()
            && self.variable(path).is_some_and(|own| own.reference == Some(false))
    }

    fn is_local(&self, path: &Path) -> bool {
        self.bound.iter().any(|own| *own == path.root && Name::of(own) == Name::of(&path.root))
    }

    fn is_written(&self, path: &Path) -> bool {
        !self.is_local(path)
            && self
                .captures
                .iter()
                .any(|own| own.borrow != Borrow::Shared && own.path.may_overlap(path))
    }

    fn mentions_written(&self, code: impl ToTokens) -> bool {
        self.captures
            .iter()
            .any(|own| self.is_written(&own.path) && mentions(&code, &own.path.root.to_string()))
    }

    /// The function's own closures stay as they are, and borrow what they like.
    fn check_closures(&self, each: &syn::ExprForLoop) -> Option<()> {
        let closures = self
            .group
            .scope
            .variables
            .iter()
            .filter_map(|own| Some((&own.name.text, &own.closure.as_ref()?.1)));
        let is_called = closures.clone().any(|(name, _)| mentions(each, name));
        let is_risky =
            |(name, closure)| mentions(&each.expr, name) || self.mentions_written(closure);
        let has_fields = self.captures.iter().any(|capture| !capture.path.fields.is_empty());
        (!is_called
            || !(has_fields || closures.clone().any(|(name, own)| is_risky((name.as_str(), own)))))
        .then_some(())
    }

    /// The copy's name for `path` in a role, and whether that is new.
    fn name(&mut self, path: &Path, role: Role) -> (syn::Ident, bool) {
        let known = self.replaced.iter().zip(&self.roles).position(|own| own == (path, &role));
        if known.is_none() {
            let is_harmless = |own: &Role| {
                matches!((own, role), (Role::Indexed, Role::Length) | (Role::Length, Role::Indexed))
            };
            self.is_refused |= self
                .replaced
                .iter()
                .zip(&self.roles)
                .any(|(own, other)| own.may_overlap(path) && !is_harmless(other));
            self.replaced.push(path.clone());
            self.roles.push(role);
        }
        // A panic takes its line from the first token of the expression that fails.
        let number = known.unwrap_or(self.roles.len() - 1);
        (hidden_at(format_args!("own{number}"), path.root.span()), known.is_none())
    }

    /// What stands for `path` where it is only read. `may_lend` says that a helper gets it whole.
    fn read(&mut self, path: &Path, may_lend: bool) -> Option<Expr> {
        (!self.is_local(path)).then_some(())?;
        self.is_refused |= self.is_written(path);
        let whole = &self.captures.iter().find(|capture| capture.path.holds(path))?.path;
        // A closure would borrow all of a struct that lies behind a smart pointer, but it takes just
        // the pointer of a reference.
        let reference = self.variable(whole).and_then(|variable| variable.reference);
        (!whole.fields.is_empty() || reference.is_none_or(|is_mutable| is_mutable && may_lend))
            .then_some(())?;
        // The capture has the span of its first use.
        let here = Path { root: path.root.clone(), ..whole.clone() };
        let ((name, is_new), private) =
            (self.name(&here, Role::Frozen), private(Span::call_site()));
        if is_new {
            self.before.push(quote!(let #name = #private::threads::Frozen(&#whole);));
            self.openings.push(quote!(let #name = #name;));
            self.passed.push(name.clone());
        }
        self.folds.extend(may_lend.then(|| quote!(#name.fold())));
        let fields = &path.fields[whole.fields.len()..];
        Some(parse_quote_spanned!(name.span()=> #name[()] #(.#fields)*))
    }

    /// A closure that gives the runtime's `Seen` for each of the launch's arguments. Only the analysis
    /// of indices needs them.
    fn arguments(&mut self) -> TokenStream {
        let all = self.group.lowered.captures.iter().filter(|_| !self.slices.is_empty());
        let seen = all.enumerate().map(|(number, Capture { path, .. })| {
            // With the variable's span, rustc reports a type that cannot be captured only once.
            let span = path.span();
            let (private, name) = (private(span), hidden_at(format_args!("seen{number}"), span));
            let uses = self.captures.iter().filter(|own| own.path.may_overlap(path));
            let (value, seen) = match uses.map(|own| own.borrow).max() {
                None => return quote!(#private::threads::Seen::Unused),
                Some(Borrow::Shared) => (quote_spanned!(span=> &#path), quote_spanned!(span=> read)),
                Some(_) => (
                    quote_spanned!(span=> #private::threads::Seen::length(::core::convert::identity(&#path))),
                    quote!(Written),
                ),
            };
            self.before.push(quote!(let #name = #value;));
            quote_spanned!(span=> #private::threads::Seen::#seen(#name))
        });
        quote!(|| ::std::vec::Vec::from([#(#seen),*]))
    }

    fn call(&mut self, arguments: &mut syn::punctuated::Punctuated<Expr, syn::Token![,]>) {
        self.is_flat = false;
        arguments.iter_mut().for_each(|argument| self.lend(argument));
    }

    /// Visits an expression that is passed on whole, which reborrows it if it is a `&mut`.
    fn lend(&mut self, value: &mut Expr) {
        match Path::of(value) {
            Some(path) => self.read(&path, true).into_iter().for_each(|own| *value = own),
            None => self.visit_expr_mut(value),
        }
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        visit(self);
        self.bound.truncate(outer);
    }

    /// A helper may take `&mut self`.
    fn receiver(&mut self, receiver: &mut Expr) {
        match receiver {
            _ if let Some(path) = Path::of(receiver) => {
                let is_shared =
                    self.variable(&path).is_some_and(|own| own.reference == Some(false));
                let is_field = self
                    .captures
                    .iter()
                    .any(|own| own.path.holds(&path) && !own.path.fields.is_empty());
                self.is_refused |= is_field && !is_shared && !self.is_local(&path);
                *receiver = self.read(&path, true).unwrap_or_else(|| receiver.clone());
            }
            Expr::Index(index)
                if !Path::of(&index.expr).is_some_and(|path| self.is_written(&path)) =>
            {
                self.receiver(&mut index.expr);
                self.visit_expr_mut(&mut index.index);
            }
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Paren(syn::ExprParen { expr: inner, .. }) => self.receiver(inner),
            _ => self.visit_expr_mut(receiver),
        }
    }
}

impl VisitMut for Rewriter<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Some(path) = Path::of(expr) {
            return self.read(&path, false).into_iter().for_each(|own| *expr = own);
        }
        if let Some(update) = self.update(expr) {
            return *expr = update;
        }
        self.note_update(expr);
        let outer = (self.targets.len(), self.closures);
        match expr {
            Expr::MethodCall(call) if crate::syntax::atomic::is_atomic_call(call) => {
                return visit_mut::visit_expr_method_call_mut(self, call);
            }
            Expr::Index(index)
                if let Some(path) = Path::of(&index.expr).filter(|own| self.is_written(own)) =>
            {
                return self.is_refused |= self.indexed(&path, index).is_none();
            }
            Expr::MethodCall(call)
                if let Some(path) = Path::of(&call.receiver).filter(|own| self.is_written(own)) =>
            {
                self.is_refused |= call.method != "len";
                let (name, is_new) = self.name(&path, Role::Length);
                self.before.extend(is_new.then(|| quote!(let #name = #expr;)));
                self.passed.extend(is_new.then(|| name.clone()));
                let length = Extent::of(expr).around(name);
                return *expr = parse_quote!(#length);
            }
            Expr::MethodCall(call) => match meaning(&call.method.to_string(), call.args.len()) {
                Meaning::Helper => {
                    self.receiver(&mut call.receiver);
                    return self.call(&mut call.args);
                }
                Meaning::Library => self.is_flat &= call.method == "len",
                Meaning::Operator { .. } => {}
            },
            Expr::Call(call) if update::chain_step(call).is_some_and(|step| step == "ordered") => {}
            Expr::Call(call) => {
                self.visit_expr_mut(&mut call.func);
                return self.call(&mut call.args);
            }
            Expr::ForLoop(syn::ExprForLoop { label, .. })
            | Expr::While(syn::ExprWhile { label, .. })
            | Expr::Loop(syn::ExprLoop { label, .. }) => {
                self.is_flat = false;
                self.targets.push(label.clone());
            }
            Expr::Block(syn::ExprBlock { label: label @ Some(_), .. }) => {
                self.targets.push(label.clone())
            }
            Expr::Closure(closure) => {
                // It would have a copy of the variable to itself.
                self.is_refused |= closure.capture.is_some() && self.mentions_written(&closure);
                self.closures += 1;
            }
            Expr::Break(syn::ExprBreak { label, .. }) => {
                let is_target = |own: &Option<syn::Label>| {
                    label.is_none() || own.as_ref().map(|own| &own.name) == label.as_ref()
                };
                self.is_refused |= !self.targets.iter().any(is_target);
            }
            Expr::Return(_) | Expr::Try(_) => self.is_refused |= self.closures == 0,
            _ => {}
        }
        let bound = self.bound.len();
        visit_mut::visit_expr_mut(self, expr);
        // The bindings of a condition last for what it guards.
        if !matches!(expr, Expr::Let(_) | Expr::Binary(_)) {
            self.bound.truncate(bound);
        }
        self.targets.truncate(outer.0);
        self.closures = outer.1;
    }

    fn visit_expr_for_loop_mut(&mut self, each: &mut syn::ExprForLoop) {
        self.lend(&mut each.expr);
        self.visit_pat_mut(&mut each.pat);
        self.visit_block_mut(&mut each.body);
    }

    fn visit_expr_if_mut(&mut self, choice: &mut syn::ExprIf) {
        self.scoped(|copy| {
            copy.visit_expr_mut(&mut choice.cond);
            copy.visit_block_mut(&mut choice.then_branch);
        });
        choice.else_branch.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
    }

    fn visit_expr_let_mut(&mut self, test: &mut syn::ExprLet) {
        self.visit_expr_mut(&mut test.expr);
        self.visit_pat_mut(&mut test.pat);
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        local.init.iter_mut().for_each(|init| self.visit_local_init_mut(init));
        self.visit_pat_mut(&mut local.pat);
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.scoped(|copy| visit_mut::visit_block_mut(copy, block));
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|copy| visit_mut::visit_arm_mut(copy, arm));
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        field.colon_token.get_or_insert_default();
        self.visit_expr_mut(&mut field.expr);
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        self.bound.push(binding.ident.clone());
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let names_field = |own: &Capture| {
            !own.path.fields.is_empty() && mentions(&call.tokens, &own.path.root.to_string())
        };
        let name = last_name(&call.path);
        self.is_refused |= name.contains("print")
            || name == "dbg"
            || self.mentions_written(&call.tokens)
            || self.captures.iter().any(names_field);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

//! What one of the function's statements does with its variables, on the device and on the host.

use super::gather::{Classic, Function, marker};
use super::header::{is_simple, length_of};
use super::options::is_gpu;
use crate::syntax::kind::{Kind, filled_vec, primitive};
use crate::syntax::lower::Borrow;
use crate::syntax::scope::{Path, bindings};
use crate::syntax::{bare, last_name, mentions, operators};
use proc_macro2::{Punct, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Expr, Stmt};

/// The macros of std and of `log` that are known to hide no `return` or `break`.
const STAYING_MACROS: &str = "print println eprint eprintln format dbg vec matches panic unreachable \
    assert assert_eq assert_ne debug_assert debug_assert_eq debug_assert_ne trace debug info warn error";

/// The macros of std that only evaluate their arguments. `assert!` and `dbg!` also show their text.
const PLAIN_MACROS: &str = "print println eprint eprintln format vec panic unreachable \
    assert_eq assert_ne debug_assert_eq debug_assert_ne";

/// How to take a mutable borrow of a place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// `&mut place`.
    Direct,
    /// `&mut *place`.
    Reborrow,
    /// Whichever of those a method call would make.
    Automatic,
}

/// Something that a guard can do without the host's copy.
#[derive(Clone)]
pub(super) struct Use {
    pub path: Path,
    /// `None` if the place is only read.
    pub form: Option<Form>,
    /// The place that it is swapped with.
    pub partner: Option<Path>,
}

#[derive(Default)]
pub(super) struct Usage {
    pub uses: Vec<Use>,
    /// The places that host code names or declares.
    named: Vec<Path>,
    /// Those that it only copies elements out of, which are not among the others.
    peeked: Vec<Path>,
    /// The places whose length it asks for.
    pub measured: Vec<Path>,
    /// The arguments of its macros.
    macros: TokenStream,
    pub awaits: bool,
    /// Whether it may leave early.
    pub exits: bool,
    /// Whether it may do so other than by a panic, and not only leave a loop of its own.
    pub leaves: bool,
    pub has_host_loop: bool,
}

impl Usage {
    pub fn of(stmt: &Stmt, function: &Function) -> Usage {
        let mut visitor =
            Visitor { usage: Usage::default(), function, is_deferred: false, targets: Vec::new() };
        visitor.visit_stmt(stmt);
        visitor.usage
    }

    /// Whether host code may reach `path`.
    pub fn reaches(&self, path: &Path) -> bool {
        self.may_change(path) || self.peeked.iter().any(|peeked| peeked.may_overlap(path))
    }

    /// Whether it may do more with `path` than a shared borrow allows.
    pub fn may_change(&self, path: &Path) -> bool {
        self.named.iter().any(|named| named.may_overlap(path))
            || mentions(&self.macros, &path.root.to_string().replace("r#", ""))
    }

    /// Whether anything in the statement involves the variable that `path` starts from.
    pub fn involves(&self, path: &Path) -> bool {
        let root = Path::root(&path.root);
        self.reaches(&root) || self.guarded().any(|own| own.may_overlap(&root))
    }

    /// The places that it uses in ways that a guard allows.
    pub fn guarded(&self) -> impl Iterator<Item = &Path> {
        self.uses.iter().map(|each| &each.path).chain(&self.measured)
    }

    /// Whether it may do something with `loan`'s owner that the loan would not allow.
    pub fn ends(&self, loan: &Loan) -> bool {
        let mut written = self.uses.iter().filter(|each| each.form.is_some());
        (loan.hold != Hold::Copied && self.may_change(&loan.owner))
            || written.any(|each| loan.bars(&each.path, true))
            || self.guarded().chain(&self.peeked).any(|path| loan.bars(path, false))
    }

    /// The variables that host code names.
    pub fn named(&self) -> impl Iterator<Item = &Path> {
        self.named.iter().chain(&self.peeked)
    }
}

/// The function and the two places of `mem::swap(&mut a, &mut b);`.
pub(super) fn swap(stmt: &Stmt) -> Option<(&Expr, [(Path, Form); 2])> {
    let Stmt::Expr(Expr::Call(call), _) = stmt else { return None };
    let place = |argument: &Expr| match bare(argument) {
        Expr::Reference(borrow) if borrow.mutability.is_some() => {
            Some((Path::of(&borrow.expr)?, Form::Direct))
        }
        _ => Some((Path::of(argument)?, Form::Reborrow)),
    };
    let is_swap =
        matches!(&*call.func, Expr::Path(function) if last_name(&function.path) == "swap");
    (is_swap && call.args.len() == 2)
        .then(|| Some((&*call.func, [place(&call.args[0])?, place(&call.args[1])?])))?
}

/// The place in `place.len()`, if a loop shows it to be a sequence.
pub(super) fn measured(expr: &Expr, function: &Function) -> Option<Path> {
    let path = length_of(expr)?;
    let mut captures = function.groups.iter().flat_map(|group| &group.lowered.captures);
    captures.any(|capture| capture.is_sequence && capture.path == path).then_some(path)
}

/// The arguments of such a macro, each with the mark after it, if they may ask for a length.
pub(super) fn measuring_arguments(call: &syn::Macro) -> Option<Vec<(Expr, Option<Punct>)>> {
    let is_plain = PLAIN_MACROS.split_whitespace().any(|name| call.path.is_ident(name));
    (is_plain && mentions(&call.tokens, "len")).then_some(())?;
    let arguments = |input: syn::parse::ParseStream| {
        let next = || (!input.is_empty()).then(|| Ok((input.parse()?, input.parse().ok())));
        std::iter::from_fn(next).collect()
    };
    call.parse_body_with(arguments).ok()
}

fn may_jump(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|tree| match tree {
        TokenTree::Group(group) => may_jump(group.stream()),
        TokenTree::Ident(word) => word == "return" || word == "break" || word == "continue",
        TokenTree::Punct(mark) => mark.as_char() == '?',
        TokenTree::Literal(_) => false,
    })
}

struct Visitor<'a> {
    usage: Usage,
    function: &'a Function,
    /// Whether this is inside a closure or an `async` block, which runs who knows when.
    is_deferred: bool,
    /// The loops and labelled blocks around here in the statement: the label, and whether it is a loop.
    targets: Vec<(Option<syn::Lifetime>, bool)>,
}

impl Visitor<'_> {
    fn add(&mut self, path: Path, form: Option<Form>, partner: Option<Path>) {
        match self.is_deferred {
            true => self.usage.named.push(path),
            false => self.usage.uses.push(Use { path, form, partner }),
        }
    }

    /// Visits an expression whose value is copied.
    fn visit_value(&mut self, value: &Expr) {
        match bare(value) {
            Expr::Index(element) if !self.is_deferred => {
                match Path::of(&element.expr) {
                    Some(path) => self.usage.peeked.push(path),
                    None => self.visit_value(&element.expr),
                }
                self.visit_value(&element.index);
            }
            _ => self.visit_expr(value),
        }
    }

    fn exit(&mut self, leaves: bool) {
        self.usage.exits = true;
        self.usage.leaves |= leaves && !self.is_deferred;
    }

    fn is_captured(&self, path: &Path) -> bool {
        self.function
            .groups
            .iter()
            .flat_map(|group| &group.lowered.captures)
            .any(|capture| capture.path == *path)
    }
}

impl Visit<'_> for Visitor<'_> {
    fn visit_stmt(&mut self, stmt: &Stmt) {
        if let Some(group) = marker(stmt).map(|number| &self.function.groups[number]) {
            self.usage.named.extend(group.when.iter().map(Path::root));
            for capture in &group.lowered.captures {
                let variable = group.scope.find(&capture.path.root);
                let form = match (capture.borrow, capture.path.fields.is_empty(), variable) {
                    (Borrow::Shared, ..) if !capture.is_atomic => None,
                    (_, true, Some(variable)) if capture.is_atomic && !variable.is_mutable => {
                        Some(Form::Automatic)
                    }
                    (_, true, Some(variable))
                        if !variable.is_mutable && !variable.is_filled && !capture.is_assigned =>
                    {
                        Some(Form::Reborrow)
                    }
                    (Borrow::Lent, ..) | (_, true, Some(_)) => Some(Form::Direct),
                    _ => Some(Form::Automatic),
                };
                self.add(capture.path.clone(), form, None);
            }
        } else if let Some(Ok(command)) = Classic::of(stmt) {
            match command {
                Classic::Load(path) if self.is_captured(&path) => self.add(path, None, None),
                Classic::Load(path) | Classic::Read(path) => self.usage.named.push(path),
                Classic::Launch => {}
            }
        } else if let Some((_, [(a, a_form), (b, b_form)])) =
            swap(stmt).filter(|(_, both)| both.iter().any(|p| self.is_captured(&p.0)))
        {
            self.add(a.clone(), Some(a_form), Some(b.clone()));
            self.add(b, Some(b_form), Some(a));
        } else {
            visit::visit_stmt(self, stmt);
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        if let Some(path) = Path::of(expr) {
            return self.usage.named.push(path);
        }
        if let Some(path) = measured(expr, self.function).filter(|_| !self.is_deferred) {
            return self.usage.measured.push(path);
        }
        let (was_deferred, outer) = (self.is_deferred, self.targets.len());
        match expr {
            Expr::Closure(_) | Expr::Async(_) => self.is_deferred = true,
            Expr::Await(_) => self.usage.awaits |= !was_deferred,
            Expr::Return(_) | Expr::Try(_) => self.exit(true),
            Expr::Break(syn::ExprBreak { label, .. })
            | Expr::Continue(syn::ExprContinue { label, .. }) => {
                let is_target = |(own, is_loop): &(_, bool)| {
                    if label.is_some() { own == label } else { *is_loop }
                };
                self.exit(!self.targets.iter().any(is_target));
            }
            Expr::ForLoop(syn::ExprForLoop { label, .. })
            | Expr::While(syn::ExprWhile { label, .. })
            | Expr::Loop(syn::ExprLoop { label, .. }) => {
                self.usage.has_host_loop = true;
                self.targets.push((label.as_ref().map(|label| label.name.clone()), true));
            }
            Expr::Block(syn::ExprBlock { label: Some(label), .. }) => {
                self.targets.push((Some(label.name.clone()), false))
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
        self.is_deferred = was_deferred;
        self.targets.truncate(outer);
    }

    fn visit_expr_binary(&mut self, both: &syn::ExprBinary) {
        match operators::binary(&both.op) {
            Some((_, true)) => self.visit_expr(&both.left),
            _ => self.visit_value(&both.left),
        }
        self.visit_value(&both.right);
    }

    fn visit_expr_assign(&mut self, assign: &syn::ExprAssign) {
        self.visit_expr(&assign.left);
        self.visit_value(&assign.right);
    }

    fn visit_expr_cast(&mut self, cast: &syn::ExprCast) {
        self.visit_value(&cast.expr);
    }

    fn visit_expr_if(&mut self, choice: &syn::ExprIf) {
        self.visit_value(&choice.cond);
        if !super::chain::is_kept_for_types(choice) {
            self.visit_block(&choice.then_branch);
        }
        choice.else_branch.iter().for_each(|(_, otherwise)| self.visit_expr(otherwise));
    }

    fn visit_local(&mut self, local: &syn::Local) {
        match &local.init {
            Some(syn::LocalInit { expr, diverge: None, .. }) if !mentions(&local.pat, "ref") => {
                self.visit_pat(&local.pat);
                self.visit_value(expr);
            }
            _ => visit::visit_local(self, local),
        }
    }

    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.usage.named.push(Path::root(&binding.ident));
        visit::visit_pat_ident(self, binding);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let is_known = STAYING_MACROS.split_whitespace().any(|name| last_name(&call.path) == name);
        self.exit(!is_known || may_jump(call.tokens.clone()));
        self.usage.awaits |= mentions(&call.tokens, "await")
            || ["select", "join", "try_join"].contains(&last_name(&call.path).as_str());
        match measuring_arguments(call) {
            None => call.tokens.to_tokens(&mut self.usage.macros),
            Some(arguments) => arguments.iter().for_each(|(argument, _)| match bare(argument) {
                Expr::Lit(format) => format.to_tokens(&mut self.usage.macros),
                _ => self.visit_expr(argument),
            }),
        }
        self.function.macros.to_tokens(&mut self.usage.macros);
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}

/// That a variable may borrow from another place.
#[derive(Clone, PartialEq)]
pub(super) struct Loan {
    pub borrower: Path,
    pub owner: Path,
    pub hold: Hold,
}

/// How a value seems to hold what it is made from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hold {
    Copied,
    Shared,
    Exclusive,
}

impl Loan {
    /// Whether `path` cannot be used in this way while the borrower lives.
    pub fn bars(&self, path: &Path, is_write: bool) -> bool {
        self.owner.may_overlap(path)
            && (self.hold == Hold::Exclusive || (self.hold == Hold::Shared && is_write))
    }
}

/// Pairs each variable with those named where it gets its value, unless that value plainly borrows
/// nothing.
pub(super) struct Loans(pub Vec<Loan>);

impl Loans {
    pub fn of(body: &syn::Block, function: &Function) -> Loans {
        let mut finder =
            LoanFinder { function, numbers: function.numbers.clone(), loans: Vec::new() };
        finder.visit_block(body);
        Loans(finder.loans)
    }

    /// Those of the variable that `path` starts from, however indirect.
    pub fn to(&self, path: &Path) -> Vec<Loan> {
        let borrower = Path::root(&path.root);
        let own = Loan { borrower: borrower.clone(), owner: borrower.clone(), hold: Hold::Shared };
        let (mut found, mut next) = (vec![own], 0);
        while let Some(Loan { owner, hold, .. }) = found.get(next).cloned() {
            let lender = Path::root(&owner.root);
            for direct in self.0.iter().filter(|own| own.borrower.may_overlap(&lender)) {
                let hold = if hold == Hold::Copied { hold } else { direct.hold };
                let loan = Loan { borrower: borrower.clone(), owner: direct.owner.clone(), hold };
                if !loan.owner.may_overlap(&borrower) && !found.contains(&loan) {
                    found.push(loan);
                }
            }
            next += 1;
        }
        found.split_off(1)
    }
}

struct LoanFinder<'a> {
    function: &'a Function,
    /// The variables that are no references, so that a call which gets one borrows nothing.
    numbers: Vec<Path>,
    loans: Vec<Loan>,
}

impl LoanFinder<'_> {
    fn add(&mut self, borrowers: Vec<Path>, ty: Option<&syn::Type>, value: &Expr) {
        let copies = ["len", "clone", "to_vec", "sum"];
        let is_number = match bare(value) {
            Expr::MethodCall(call) => call.method == "len",
            own => matches!(own, Expr::Lit(_) | Expr::Binary(_) | Expr::Cast(_)),
        };
        self.numbers.retain(|own| !borrowers.contains(own));
        self.numbers.extend(borrowers.iter().filter(|_| is_number).cloned());
        let text = quote::quote!(#ty #value).to_string();
        let mut words = text.split(|own: char| !own.is_alphanumeric());
        let hold = match bare(value) {
            Expr::Macro(call) if filled_vec(&call.mac).is_some() => return,
            Expr::MethodCall(call) if copies.iter().any(|name| call.method == name) => return,
            Expr::Index(_) | Expr::Unary(_) | Expr::Binary(_) | Expr::Range(_) => Hold::Copied,
            Expr::Cast(cast) if primitive(&cast.ty).is_some() => Hold::Copied,
            Expr::Macro(call) if last_name(&call.mac.path) == "gpu" => Hold::Copied,
            Expr::MethodCall(_) if is_simple(value) => Hold::Copied,
            _ if ty.is_some_and(owns_its_data) => Hold::Copied,
            // Methods that lend mutably have that in their names, by convention.
            _ if words.any(|word| word == "mut") => Hold::Exclusive,
            _ => Hold::Shared,
        };
        for owner in Usage::of(&Stmt::Expr(value.clone(), None), self.function).named() {
            let is_copied = self.numbers.contains(owner) && !super::header::lends(value, owner);
            let hold = if is_copied { Hold::Copied } else { hold };
            let loan = |own: &Path| Loan { borrower: own.clone(), owner: owner.clone(), hold };
            self.loans.extend(borrowers.iter().map(loan));
        }
    }

    fn bind(&mut self, pattern: &syn::Pat, value: &Expr) {
        if let (syn::Pat::Tuple(patterns), Expr::Tuple(values)) = (pattern, value)
            && patterns.elems.len() == values.elems.len()
        {
            let parts = patterns.elems.iter().zip(&values.elems);
            return parts.for_each(|(pattern, value)| self.bind(pattern, value));
        }
        let ty = if let syn::Pat::Type(typed) = pattern { Some(&*typed.ty) } else { None };
        self.add(bindings(pattern).iter().map(|own| Path::root(&own.ident)).collect(), ty, value);
    }
}

fn owns_its_data(ty: &syn::Type) -> bool {
    let is_plain = [Kind::Primitive, Kind::Sequence(Box::new(Kind::Primitive))];
    is_plain.contains(&Kind::of_type(ty)) && !ty.to_token_stream().to_string().contains('&')
}

impl Visit<'_> for LoanFinder<'_> {
    fn visit_local(&mut self, local: &syn::Local) {
        if !local.attrs.iter().any(is_gpu) {
            local.init.iter().for_each(|init| self.bind(&local.pat, &init.expr));
            visit::visit_local(self, local);
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Let(test) => self.bind(&test.pat, &test.expr),
            Expr::ForLoop(each) if each.attrs.iter().any(is_gpu) => return,
            Expr::ForLoop(each) => self.bind(&each.pat, &each.expr),
            Expr::Match(choice) => {
                choice.arms.iter().for_each(|arm| self.bind(&arm.pat, &choice.expr))
            }
            Expr::Assign(assign) => {
                self.add(Path::of(&assign.left).into_iter().collect(), None, &assign.right)
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }
}

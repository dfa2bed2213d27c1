//! Decides over which statements each variable stays on the device.
//!
//! A *run* is a stretch of one block's statements in which only loops, swaps and `len()` touch a
//! place. A guard borrows the place for the run, keeps its device copy, and writes it back when it
//! is dropped. A host loop is one statement, so a run takes in all its passes. When in doubt a run
//! ends: that costs a transfer, never a wrong result.

use super::collect;
use super::gather::{Classic, Function, marker};
use super::launch::{self, Awaiting, Guard};
use super::steps::Steps;
use super::usage::{Form, Loan, Loans, Usage, Use, measured, measuring_arguments, swap};
use crate::syntax::kind::filled_vec;
use crate::syntax::scope::single_name;
use crate::syntax::scope::{Name, Path, bindings};
use crate::syntax::{bare, hidden, hidden_at, private};
use proc_macro2::Span;
use quote::{quote, quote_spanned};
use std::ops::RangeInclusive;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt, parse_quote};

/// Gives whether it has made await points, which it does if `body` `is_async`.
pub(super) fn place_guards(
    body: &mut syn::Block,
    function: &Function,
    parameters: Vec<Name>,
    is_async: bool,
) -> bool {
    let mut placer = Placer {
        function,
        // Not the gatherer's, which lack the variables that it has added and have those of the loops.
        loans: Loans::of(body, function),
        own: parameters.clone(),
        parameters,
        active: Vec::new(),
        guards: 0,
        steps: None,
        is_async,
        has_awaited: false,
    };
    placer.visit_block_mut(body);
    placer.has_awaited
}

struct Placer<'a> {
    function: &'a Function,
    loans: Loans,
    parameters: Vec<Name>,
    /// The variables that the next block owns without declaring them.
    own: Vec<Name>,
    active: Vec<Guard>,
    guards: usize,
    /// For the host loop whose body this is.
    steps: Option<Steps>,
    /// Whether loops are await points here, and whether one has been.
    is_async: bool,
    has_awaited: bool,
}

struct Run {
    guard: Guard,
    statements: RangeInclusive<usize>,
    /// Whether its first statement is a [`filling`].
    is_filled: bool,
}

impl Placer<'_> {
    fn guard(&self, path: &Path) -> Option<&Guard> {
        self.active.iter().find(|guard| guard.path == *path)
    }

    fn awaiting(&self) -> Option<Awaiting<'_>> {
        self.is_async.then_some(Awaiting(&self.active))
    }

    /// Whether a guard on `path` can live across a statement. Host code may read beside a shared one.
    fn spans(&self, usage: &Usage, path: &Path, is_shared: bool) -> bool {
        // Behind a smart pointer, borrowing one field borrows them all.
        let has_plain_fields = self.parameters.contains(&Name::of(&path.root));
        let held = if has_plain_fields { path.clone() } else { Path::root(&path.root) };
        let is_reached = if is_shared { usage.may_change(&held) } else { usage.reaches(&held) };
        // On the way out, code may use what the place borrows from, which the guard would hold.
        let frees_owner =
            usage.exits && self.loans.to(path).iter().any(|loan| usage.involves(&loan.owner));
        !is_reached
            && !usage.awaits
            && !frees_owner
            && !usage.guarded().any(|other| other != path && other.may_overlap(path))
    }

    /// The loans to variables in `usage` that would not allow a guard on `path`.
    fn barring(&self, usage: &Usage, path: &Path, is_write: bool) -> Vec<Loan> {
        let borrowers = usage.named().chain(usage.guarded());
        let loans = borrowers.flat_map(|borrower| self.loans.to(borrower));
        loans.filter(|loan| loan.bars(path, is_write)).collect()
    }

    /// The runs of one block.
    fn runs(&mut self, block: &[Stmt], own: &[Name]) -> Vec<Run> {
        let usages: Vec<Usage> = block.iter().map(|stmt| Usage::of(stmt, self.function)).collect();
        let uses: Vec<&Use> = usages
            .iter()
            .flat_map(|usage| &usage.uses)
            .filter(|u| self.guard(&u.path).is_none())
            .collect();
        let (mut runs, mut done) = (Vec::new(), Vec::<Path>::new());
        for first in &uses {
            if done.contains(&first.path) {
                continue;
            }
            // Places that are swapped with each other are on the device together.
            let mut cluster = vec![first.path.clone()];
            while let Some(partner) = uses.iter().find_map(|u| {
                u.partner.clone().filter(|p| cluster.contains(&u.path) && !cluster.contains(p))
            }) {
                cluster.push(partner);
            }
            for stretch in self.stretches(block, &usages, &cluster) {
                for path in &cluster {
                    runs.extend(self.run(block, &usages, own, path, stretch.clone()));
                }
            }
            done.extend(cluster);
        }
        runs
    }

    /// The stretches of statements over which the places of `cluster` have guards.
    fn stretches(
        &self,
        block: &[Stmt],
        usages: &[Usage],
        cluster: &[Path],
    ) -> Vec<RangeInclusive<usize>> {
        let own = |at: usize| usages[at].uses.iter().filter(|each| cluster.contains(&each.path));
        let is_aliased = self
            .loans
            .0
            .iter()
            .any(|loan| cluster.iter().any(|path| path.may_overlap(&loan.owner)));
        let is_shared = (0..usages.len()).flat_map(own).all(|each| each.form.is_none());
        // A future must await what a guard writes back, so it needs a place for that on every way out.
        let must_await = self.is_async && !is_shared;
        let has_no_end =
            |at: usize| usages[at].leaves || (at + 1 == block.len() && is_value(&block[at]));
        // A guard borrows either a reference or what it refers to, and can swap only that.
        let swaps = |at: usize| own(at).filter(|each| each.partner.is_some());
        let swaps_unlike = |at: usize, first: usize| {
            swaps(at)
                .any(|a| (first..=at).flat_map(swaps).any(|b| a.path == b.path && a.form != b.form))
        };
        // A borrow may end halfway through a statement, unless that repeats. A guard on the borrower
        // would prolong it, and a new one on the owner would come too early.
        let splits_a_loan = |at: usize, is_first: bool, writes: bool| {
            let is_last =
                |loan: &Loan| !usages[at + 1..].iter().any(|own| own.involves(&loan.borrower));
            let splits = |path: &Path| {
                self.loans.to(path).iter().any(|loan| usages[at].ends(loan) && is_last(loan))
                    || (is_first && self.barring(&usages[at], path, writes).iter().any(is_last))
            };
            !matches!(&block[at], Stmt::Expr(expr, _) if is_loop(expr))
                && cluster.iter().any(splits)
        };
        let (mut stretches, mut open, mut is_exclusive) =
            (Vec::new(), None::<RangeInclusive<usize>>, false);
        for (at, usage) in usages.iter().enumerate() {
            let (is_used, writes) =
                (own(at).next().is_some(), own(at).any(|each| each.form.is_some()));
            if !is_used && open.is_none() {
                continue;
            }
            let is_launch = marker(&block[at]).is_some() && is_used;
            let is_barred = (must_await && marker(&block[at]).is_none() && has_no_end(at))
                || swaps_unlike(at, at);
            // A shared borrow from earlier may still be alive until the first write.
            let borrows_anew = (writes && !is_exclusive && is_aliased)
                || open.as_ref().is_some_and(|open| swaps_unlike(at, *open.start()));
            let spans = is_launch
                || (!is_barred
                    && cluster.iter().all(|path| self.spans(usage, path, is_shared))
                    && !(is_used && splits_a_loan(at, open.is_none() || borrows_anew, writes)));
            if !spans || borrows_anew {
                stretches.extend(open.take());
                is_exclusive = false;
            }
            if spans && is_used {
                open = Some(open.map_or(at, |so_far| *so_far.start())..=at);
                is_exclusive |= writes;
            }
        }
        stretches.extend(open);
        // A lone branch or block gets its guards inside, and a lone swap needs none.
        stretches.retain(|stretch| {
            let at = *stretch.start();
            let is_worth_it =
                at < *stretch.end() || marker(&block[at]).is_some() || usages[at].has_host_loop;
            is_worth_it && stretch.clone().flat_map(own).any(|each| each.partner.is_none())
        });
        stretches
    }

    fn run(
        &mut self,
        block: &[Stmt],
        usages: &[Usage],
        own: &[Name],
        path: &Path,
        stretch: RangeInclusive<usize>,
    ) -> Option<Run> {
        let uses = |at: usize| usages[at].uses.iter().filter(|each| each.path == *path);
        let mut using = stretch.filter(|at| uses(*at).next().is_some());
        let (first, last) =
            using.next().map(|first| (first, using.next_back().unwrap_or(first)))?;
        // A swap must get the very types that it was written for.
        let form = (first..=last)
            .flat_map(uses)
            .max_by_key(|each| (each.partner.is_some(), each.form.is_some()))?
            .form;
        let declares = |at: &usize| matches!(&block[*at], Stmt::Local(local) if single_name(&local.pat).is_some_and(|b| Path::root(&b.ident) == *path));
        let declaration = (0..first).rfind(|at| usages[*at].reaches(path)).filter(declares);
        let is_untouched = |at: &usize| {
            (at + 1..first).all(|between| {
                self.spans(&usages[between], path, false) && uses(between).next().is_none()
            })
        };
        // Filling takes an exclusive guard.
        let is_read = usages[first..=last].iter().any(|usage| usage.reaches(path));
        let filled =
            declaration.filter(|at| filling(&block[*at]).is_some() && is_untouched(at) && !is_read);
        let binds = |stmt: &Stmt| matches!(stmt, Stmt::Local(local) if bindings(&local.pat).iter().any(|b| Path::root(&b.ident) == *path));
        let is_local = block[..first].iter().any(binds)
            || (path.fields.is_empty() && own.contains(&Name::of(&path.root)));
        let form = if filled.is_some() { Some(Form::Direct) } else { form };
        let is_dead = is_local
            && form == Some(Form::Direct)
            && !usages[last + 1..].iter().any(|usage| usage.involves(path));
        self.guards += 1;
        let guard = Guard {
            name: hidden_at(format_args!("guard{}", self.guards), path.span()),
            path: path.clone(),
            form,
            is_dead,
        };
        Some(Run { guard, statements: filled.unwrap_or(first)..=last, is_filled: filled.is_some() })
    }

    /// Whether `stmt` is a host loop whose header may be the last use of a borrow of `guard`'s place.
    fn must_follow_header(&self, guard: &Guard, stmt: &Stmt) -> bool {
        let Stmt::Expr(Expr::ForLoop(each), _) = stmt else { return false };
        let header = Usage::of(&Stmt::Expr((*each.expr).clone(), None), self.function);
        !self.barring(&header, &guard.path, guard.form.is_some()).is_empty()
    }

    /// Has a host loop acquire `guards` as soon as it has evaluated its header.
    fn acquire_after_header(&mut self, stmt: &mut Stmt, guards: &[&Guard]) {
        let Stmt::Expr(Expr::ForLoop(each), _) = stmt else { unreachable!("it has a header") };
        self.visit_expr_mut(&mut each.expr);
        // A range must stay one for `Steps`.
        let mut operands: Vec<&mut Box<Expr>> = match *each.expr {
            Expr::Range(ref mut range) => range.start.iter_mut().chain(&mut range.end).collect(),
            _ => vec![&mut each.expr],
        };
        // Nothing in them may be visited again, once the guards are active.
        operands.iter_mut().for_each(|own| ***own = Expr::Verbatim(quote!(#own)));
        let last = operands.pop().expect("it names a borrower");
        let (names, values) = (guards.iter().map(|g| &g.name), guards.iter().map(|g| g.acquire()));
        **last = Expr::Verbatim(quote!((#last, #(#names = #values),*).0));
        self.active.extend(guards.iter().copied().cloned());
    }

    /// What a statement becomes while the guards are active, if it is one that they take over.
    fn through_guards(&self, stmt: &Stmt, ending: &[&Guard]) -> Option<Stmt> {
        let tokens = if let Some(number) = marker(stmt) {
            launch::launch(
                &self.function.groups[number],
                &|path| self.guard(path).expect("every launch is in a run"),
                ending,
                self.steps.as_ref(),
                self.awaiting(),
            )
        } else if let Some(Ok(Classic::Load(path) | Classic::Read(path))) = Classic::of(stmt) {
            match (self.guard(&path), self.awaiting()) {
                (Some(guard), Some(awaiting)) => awaiting.on("load", &[guard], false),
                (Some(guard), None) => {
                    let load = guard.call("load", guard.lent());
                    quote!(#load;)
                }
                (None, _) => quote!(let _ = &#path;),
            }
        } else {
            let (function, [(a, _), (b, _)]) = swap(stmt)?;
            let function =
                self.steps.as_ref().map_or(quote!(#function), |steps| steps.swap(function, &a, &b));
            let (a, b) = (self.guard(&a)?, self.guard(&b)?);
            let (first, second) = (a.lent(), b.lent());
            let own = hidden("function");
            let swap = a.call("swap", quote!(#own, #first, #second));
            // A function of the user's own looks at the data, which a future must await.
            let waits = self.awaiting().map(|awaiting| {
                let (private, waits) =
                    (private(Span::call_site()), awaiting.on("write_back", &[a, b], false));
                quote!(if !#private::is_std_swap(&#own) { #waits })
            });
            quote!(let #own = #function; #waits #swap;)
        };
        Some(Stmt::Expr(Expr::Verbatim(tokens), None))
    }
}

fn is_loop(expr: &Expr) -> bool {
    matches!(expr, Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_))
}

/// Whether `stmt`, at the end of a block, gives its value. That of a host loop can be kept in a `let`.
fn is_value(stmt: &Stmt) -> bool {
    match stmt {
        Stmt::Expr(expr, None) => !is_loop(expr),
        _ => matches!(stmt, Stmt::Macro(syn::StmtMacro { semi_token: None, .. })),
    }
}

/// For `let name = vec![element; length];` and a blank vector, a vector of one element and a tuple
/// called [`FILLING`] of that element and the length.
fn filling(stmt: &Stmt) -> Option<(Expr, Expr)> {
    let Stmt::Local(local @ syn::Local { init: Some(init), .. }) = stmt else { return None };
    if let Some((one, length)) = collect::folded(&init.expr) {
        return Some((one, parse_quote!(((), #length))));
    }
    let Expr::Macro(call) = bare(&init.expr) else { return None };
    let (element, length) = filled_vec(&call.mac).filter(|_| init.diverge.is_none())?;
    let (private, parts) = (private(Span::call_site()), hidden(FILLING));
    // The import is ambiguous, and so an error, if `vec!` is the user's own.
    let one = quote_spanned!(local.span()=> { #[allow(unused_imports, clippy::wildcard_imports)] use #private::std_vec::*; vec![#parts.0; 1] });
    Some((Expr::Verbatim(one), parse_quote!((#element, #length))))
}

const FILLING: &str = "filling";

/// Shrinks that `let` to one element, and gives the statements that come before and after it. The
/// guard makes the other elements wherever they turn out to be needed.
fn defer_filling(stmt: &mut Stmt, guard: &Guard) -> [Stmt; 2] {
    let (one, values) = filling(stmt).expect("the run starts with one");
    let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = stmt else {
        unreachable!("it is a `let`")
    };
    let pattern = match pat {
        syn::Pat::Type(typed) => &mut *typed.pat,
        pattern => pattern,
    };
    if let syn::Pat::Ident(binding) = pattern {
        binding.mutability.get_or_insert_default();
    }
    *init.expr = one;
    let (name, acquire, parts) = (&guard.name, guard.acquire(), hidden(FILLING));
    let repeated = guard.call("repeated", quote!(#acquire, #parts.1));
    [parse_quote!(let #parts = #values;), parse_quote!(let mut #name = #repeated;)]
}

impl VisitMut for Placer<'_> {
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        let own = std::mem::take(&mut self.own);
        let (runs, count) = (self.runs(&block.stmts, &own), block.stmts.len());
        for (at, mut stmt) in std::mem::take(&mut block.stmts).into_iter().enumerate() {
            let (mut late, mut after) = (Vec::new(), Vec::new());
            for Run { guard, is_filled, .. } in
                runs.iter().filter(|run| *run.statements.start() == at)
            {
                let (name, acquire) = (&guard.name, guard.acquire());
                if *is_filled {
                    let [mut parts, declaration] = defer_filling(&mut stmt, guard);
                    // Here the vector's name still means an older variable.
                    self.visit_stmt_mut(&mut parts);
                    block.stmts.push(parts);
                    after.push(declaration);
                } else if self.must_follow_header(guard, &stmt) {
                    block.stmts.push(parse_quote!(let mut #name;));
                    late.push(guard);
                    continue;
                } else {
                    block.stmts.push(parse_quote!(let mut #name = #acquire;));
                }
                self.active.push(guard.clone());
            }
            if !late.is_empty() {
                self.acquire_after_header(&mut stmt, &late);
            }
            let ending: Vec<&Guard> = runs
                .iter()
                .filter(|run| *run.statements.end() == at)
                .map(|run| &run.guard)
                .collect();
            let (is_launch, is_tail) =
                (marker(&stmt).is_some(), at + 1 == count && matches!(stmt, Stmt::Expr(_, None)));
            let waits =
                self.awaiting().filter(|_| !is_launch).map(|awaiting| awaiting.write_back(&ending));
            let waits = waits.filter(|waits| !waits.is_empty());
            let keeps_value = is_tail && waits.is_some();
            after.extend(waits.map(|waits| Stmt::Expr(Expr::Verbatim(waits), None)));
            // A launch drops its own guards, and the end of the block drops the rest.
            if !is_launch && at + 1 < count {
                after.extend(
                    ending.iter().map(|guard| Stmt::Expr(Expr::Verbatim(guard.release()), None)),
                );
            }
            match self.through_guards(&stmt, &ending) {
                Some(replacement) => {
                    self.has_awaited |= self.is_async;
                    stmt = replacement;
                }
                None => self.visit_stmt_mut(&mut stmt),
            }
            if keeps_value {
                let value = hidden("value");
                stmt = Stmt::Expr(Expr::Verbatim(quote!(let #value = #stmt;)), None);
                after.push(Stmt::Expr(parse_quote!(#value), None));
            }
            block.stmts.extend([stmt].into_iter().chain(after));
            self.active.retain(|guard| !ending.iter().any(|ended| ended.name == guard.name));
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let is_async = match expr {
            Expr::Closure(closure) => Some(closure.asyncness.is_some()),
            _ => matches!(expr, Expr::Async(_)).then_some(true),
        };
        if let Some(is_async) = is_async {
            let outer = (std::mem::take(&mut self.active), self.is_async, self.has_awaited);
            self.is_async = is_async;
            visit_mut::visit_expr_mut(self, expr);
            (self.active, self.is_async, self.has_awaited) = outer;
            return;
        }
        if let Expr::ForLoop(each) = expr
            && let Some(steps) = Steps::of(each, self.function, |path| self.guard(path).is_some())
        {
            self.visit_expr_mut(&mut each.expr);
            self.steps = Some(steps);
            self.visit_block_mut(&mut each.body);
            *expr = self.steps.take().expect("it was just set").around(each.clone());
            return;
        }
        match measured(expr, self.function).and_then(|path| self.guard(&path)) {
            Some(guard @ Guard { name, form: Some(_), .. }) => {
                let own = hidden("measured");
                let len =
                    guard.call("len", quote_spanned!(name.span()=> &mut #name, |#own| #own.len()));
                *expr = parse_quote!(#len);
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        if let Some(arguments) = measuring_arguments(call).filter(|_| !self.active.is_empty()) {
            let visited = arguments.into_iter().map(|(mut argument, mark)| {
                self.visit_expr_mut(&mut argument);
                quote!(#argument #mark)
            });
            call.tokens = visited.collect();
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

//! Checks a marked loop or chain, and adds it to a group.

use super::*;

impl Gatherer<'_> {
    pub(super) fn gpu_loop(
        &mut self,
        mut each: syn::ExprForLoop,
        options: Options,
        out: &mut Vec<Stmt>,
    ) {
        self.loops += 1;
        if self.loops == MAX_LOOPS + 1 {
            let problem = format!("Emu takes at most {MAX_LOOPS} loops and chains in one function");
            self.errors.add(each.for_token, problem, "move the rest into another function");
        }
        if self.loops > MAX_LOOPS || !limits::check_body(each.for_token, &each, self.errors) {
            Unmark.visit_expr_for_loop_mut(&mut each);
            return out.push(Stmt::Expr(Expr::ForLoop(each), None));
        }
        self.checked_loop(each, options, out);
    }

    fn checked_loop(&mut self, mut each: syn::ExprForLoop, options: Options, out: &mut Vec<Stmt>) {
        let mut inner = locks::reborrows(&each, &self.scope, &self.named);
        if !inner.is_empty() {
            self.scoped(|gatherer| {
                inner.iter_mut().for_each(|stmt| gatherer.visit_stmt_mut(stmt));
                gatherer.checked_loop(each, options, &mut inner);
            });
            return out.push(parse_quote!({ #(#inner)* }));
        }
        let when = options.when.map(|condition| {
            let ty = quote::quote_spanned!(condition.span()=> bool);
            self.hoist(condition, Some(ty), out)
        });
        self.hoist_bounds(&mut each.expr, is_simple, None, out);
        self.hoist_lengths(&mut each, out);
        let before = self.errors.0.len();
        each.attrs.extend(options.has_workgroups.then(|| parse_quote!(#[gpu(workgroups)])));
        let mut lowered = self.lower(std::slice::from_ref(&each));
        for unused in options.unique.iter().filter(|path| !lowered.vouch_for(path)) {
            self.errors.add(
                unused,
                format!("the loop does not write to `{unused}`"),
                "name the slice that it writes at indices from data",
            );
        }
        let is_replaceable = |path: &&Path| {
            self.scope.find(&path.root).is_some_and(|own| own.is_replaceable_closure)
        };
        for path in lowered.captures.iter().map(|capture| &capture.path).filter(is_replaceable) {
            self.errors.add(
                path,
                format!("a `#[gpu]` loop uses `{path}`, which may hold another closure by then"),
                "declare it without `mut`, and make the choice inside one closure",
            );
        }
        let is_complete = self.errors.0.len() == before;
        // A name that is misspelt, and no constant in lower case, may be all that makes it race.
        let (mut doubts, may_be_misspelt) =
            (Errors::default(), lowered.reads_undeclared || lowered.writes_undeclared);
        let races = if may_be_misspelt { &mut doubts } else { &mut *self.errors };
        let sums = match options.is_incomplete {
            true => Vec::new(),
            false => race::check(&lowered, &each, &self.scope, is_complete, races).summed,
        };
        out.extend(doubts.0.iter().map(doubtful::unless_mistaken));
        Unmark.visit_expr_for_loop_mut(&mut each);
        let is_frozen = |capture: &Capture| {
            let variable = self.scope.find(&capture.path.root).filter(|own| !own.is_mutable);
            let is_written = capture.borrow == Borrow::Written;
            variable.is_some_and(|own| {
                capture.is_assigned
                    || (is_written && (own.is_filled || own.reference == Some(false)))
            })
        };
        if !is_complete || lowered.writes_undeclared || lowered.captures.iter().any(is_frozen) {
            // The plain loop stays, so that rustc has nothing more to complain about. It refuses a write
            // to what is frozen by itself, before it evaluates constants.
            out.extend(is_complete.then(|| parse_quote! {
                const { ::core::panic!("a `#[gpu]` loop can write only to a variable that is `mut`") };
            }));
            out.push(Stmt::Expr(Expr::Verbatim(lowered.check_callees()), None));
            return out.push(Stmt::Expr(Expr::ForLoop(each), None));
        }
        let exact_sums = sums
            .iter()
            .filter(|_| options.floats == FloatMode::Exact)
            .map(|k| lowered.captures[*k].path.clone());
        let mut group = Group {
            loops: vec![each],
            captures: vec![lowered.captures.clone()],
            exact_sums: exact_sums.collect(),
            lowered,
            when,
            scope: self.scope.clone(),
        };
        let mut results = Vec::new();
        if let Some((at, earlier)) = self.joinable(&group, options.floats, out) {
            let Group { loops, exact_sums, captures, .. } = self.function.groups.remove(earlier);
            group.captures.splice(..0, captures);
            (group.loops, group.exact_sums) =
                ([loops, group.loops].concat(), [exact_sums, group.exact_sums].concat());
            group.lowered = self.lower(&group.loops);
            out.remove(at);
            results.extend(out.extract_if(at.., |stmt| named_result(stmt).is_some()));
        }
        group.lowered.source.floats = options.floats;
        let number = proc_macro2::Literal::usize_unsuffixed(self.function.groups.len());
        out.push(parse_quote!(__emu_group!(#number);));
        out.extend(results);
        self.function.groups.push(group);
    }

    /// Adds the loop for the chain that `expr` starts with, and leaves its result there instead.
    pub(super) fn gpu_chain(&mut self, expr: &mut Expr, options: Options, out: &mut Vec<Stmt>) {
        if let Some(source) = chain::repeated_source(expr) {
            self.hoist_bounds(source, is_simple, None, out);
        }
        self.hoisted += 1;
        if let Some(mut chain) = chain::extract(expr, self.hoisted, &self.scope, self.errors) {
            // A `fold` evaluates its source before its start.
            if let Some(Stmt::Local(syn::Local { init: Some(start), .. })) = &chain.start {
                self.hoist_bounds(&mut chain.each.expr, is_simple, Some(&start.expr), out);
            }
            self.add_chain(chain, options, out);
        }
    }

    fn add_chain(&mut self, chain: chain::Chain, options: Options, out: &mut Vec<Stmt>) {
        if let Some(mut stmt) = chain.start {
            self.visit_stmt_mut(&mut stmt);
            out.push(stmt);
        }
        self.gpu_loop(chain.each, options, out);
    }

    /// Adds what a marked `let` stands for, if it collects a known number of items.
    pub(super) fn gpu_collect(
        &mut self,
        local: &mut syn::Local,
        out: &mut Vec<Stmt>,
    ) -> Option<()> {
        local.attrs.iter().any(is_gpu).then_some(())?;
        let items = collect::items(local, &self.scope)?;
        self.hoist_bounds(items, collect::can_repeat, None, out);
        let options = Options::take(&mut local.attrs, self.errors)?;
        self.hoisted += 1;
        let binding = single_name(&local.pat)?;
        let (name, is_mutable) = (Name::of(&binding.ident), binding.mutability.is_some());
        let (chain, rest) =
            collect::extract(local, options.when.as_ref(), &self.scope, self.hoisted)?;
        self.add_chain(chain, options, out);
        match rest {
            Some(mut stmt) => {
                self.visit_stmt_mut(&mut stmt);
                out.push(stmt);
            }
            // From here on it is as the user declared it.
            None => {
                let own = self.scope.variables.iter_mut().rfind(|own| own.name == name)?;
                (own.is_mutable, own.is_filled) = (is_mutable, true);
            }
        }
        Some(())
    }

    /// The options and the expression of a statement that is marked as a chain.
    pub(super) fn marked_chain<'s>(
        &mut self,
        stmt: &'s mut Stmt,
    ) -> Option<(Options, &'s mut Expr)> {
        match stmt {
            Stmt::Local(syn::Local { attrs, init: Some(init), .. }) => {
                Some((Options::take(attrs, self.errors)?, &mut *init.expr))
            }
            Stmt::Expr(expr, _) => {
                let Expr::MethodCall(call) = expr else { return None };
                Some((Options::take(&mut call.attrs, self.errors)?, expr))
            }
            _ => None,
        }
    }
}

/// Removes `#[gpu]` from code that was refused.
struct Unmark;

impl VisitMut for Unmark {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<syn::Attribute>) {
        attributes.retain(|attribute| !is_gpu(attribute));
    }
}

//! Blocks, branches, loops and jumps.

use super::*;
use crate::ir::source::{Arm, Member, Pattern};
use syn::{Expr as Syn, Stmt};

/// Something that code can jump out of.
pub(super) struct Exit {
    role: Role,
    label: Option<String>,
    target: Target,
    is_used: bool,
}

#[derive(Clone)]
enum Role {
    Break,
    Continue,
    /// A block, which only a `break` with its label leaves.
    Block,
    /// A helper or closure, with its result's type if that is written out.
    Return(Option<Box<syn::Type>>),
}

impl Lowerer<'_> {
    pub(super) fn control(&mut self, expr: &mut Syn) -> Expr {
        match expr {
            Syn::Block(block) => {
                let label = block.label.as_ref();
                self.exitable(Role::Block, label, |lowerer| lowerer.block(&mut block.block))
            }
            Syn::Unsafe(block) => {
                let outer = std::mem::replace(&mut self.is_unsafe, true);
                let lowered = self.block(&mut block.block);
                self.is_unsafe = outer;
                lowered
            }
            Syn::If(choice) => self.choice(
                &mut choice.cond,
                |lowerer| lowerer.block(&mut choice.then_branch),
                |lowerer| {
                    choice.else_branch.as_mut().map_or(Expr::UNIT, |(_, other)| lowerer.expr(other))
                },
            ),
            Syn::Let(test) => {
                let origin = self.origin(&test.expr);
                let (kind, value) = self.scrutinee(&mut test.expr, &[&test.pat]);
                Expr::Let(self.pattern_of(&mut test.pat, kind, origin), value)
            }
            Syn::Match(choice) => self.arms(choice),
            Syn::ForLoop(each) => self.for_loop(each),
            Syn::Loop(repeat) => {
                let label = repeat.label.as_ref();
                self.exitable(Role::Break, label, |l| {
                    Expr::Loop(Box::new(l.loop_body(label, &mut repeat.body)))
                })
            }
            Syn::While(repeat) => {
                let label = repeat.label.as_ref();
                self.exitable(Role::Break, label, |lowerer| {
                    let end = lowerer.exits.len() - 1;
                    let body = |lowerer: &mut Self| lowerer.loop_body(label, &mut repeat.body);
                    Expr::Loop(Box::new(
                        lowerer.choice(&mut repeat.cond, body, |l| l.leave(end, Expr::UNIT)),
                    ))
                })
            }
            Syn::Break(jump) => {
                let value = jump.expr.as_mut().map_or(Expr::UNIT, |value| self.expr(value));
                self.jump(jump.break_token, jump.label.as_ref(), false, value)
            }
            Syn::Continue(jump) => {
                self.jump(jump.continue_token, jump.label.as_ref(), true, Expr::UNIT)
            }
            Syn::Return(jump) => {
                let value = jump.expr.as_mut().map_or(Expr::UNIT, |value| self.expr(value));
                self.give_back(jump.return_token, |_, _| Some(value))
            }
            Syn::Try(attempt) => {
                let option = self.expr(&mut attempt.expr);
                let none = self.give_back(attempt.question_token, |lowerer, ty| {
                    let ty = ty?;
                    let (private, none) =
                        (private(ty.span()), quote!(::core::convert::identity::<#ty>(None)));
                    lowerer.out.answers.push(quote!((&#private::Slot::of(&#none)).none(&#none)));
                    Some(Expr::Constant(Slot::new(lowerer.out.answers.len() - 1)))
                });
                self.unwrap_or(option, none)
            }
            Syn::Async(_) | Syn::Await(_) => self.refuse(
                expr,
                "a `#[gpu]` loop cannot wait for a future",
                "await it before the loop",
            ),
            Syn::RawAddr(_) => self.refuse(
                expr,
                "a `#[gpu]` loop cannot use raw pointers",
                "take a reference with `&` or `&mut`",
            ),
            _ => self.refuse(
                expr,
                "a `#[gpu]` loop cannot contain this expression",
                "compute it before the loop",
            ),
        }
    }

    /// `match option { Some(content) => content, _ => otherwise }`.
    pub(super) fn unwrap_or(&mut self, option: Expr, otherwise: Expr) -> Expr {
        let local = self.new_local("content");
        let content = Pattern::Bind { local, mutable: false, by_ref: false, inner: None };
        let some = Pattern::Record {
            name: "Some".to_owned(),
            fields: vec![(Member::Named("0".to_owned()), content)],
        };
        let arms = [(some, Expr::Local(local, None)), (Pattern::Wild, otherwise)];
        Expr::Match(
            Box::new(option),
            arms.map(|(pattern, body)| Arm { pattern, guard: None, body }).into(),
        )
    }

    pub(super) fn block(&mut self, block: &mut syn::Block) -> Expr {
        self.deeper(block.brace_token.span.open(), |lowerer| lowerer.statements(block))
    }

    fn statements(&mut self, block: &mut syn::Block) -> Expr {
        self.scoped(|lowerer| {
            let has_value = match block.stmts.last() {
                Some(Stmt::Expr(_, semicolon)) => semicolon.is_none(),
                Some(Stmt::Macro(call)) => call.semi_token.is_none(),
                _ => false,
            };
            let first = (lowerer.out.answers.len(), lowerer.out.spots.len());
            let statements = block.stmts.iter_mut().map(|stmt| lowerer.statement(stmt));
            let lowered = statements.chain((!has_value).then_some(Expr::UNIT)).collect();
            lowerer.out.enclose(first, block);
            Expr::Block(lowered)
        })
    }

    pub(super) fn statement(&mut self, stmt: &mut Stmt) -> Expr {
        match stmt {
            Stmt::Local(local) => {
                self.workgroup_vector(local).unwrap_or_else(|| self.declaration(local))
            }
            Stmt::Expr(expr, _) => self.expr(expr),
            Stmt::Macro(call) => {
                let expr = Syn::Macro(syn::ExprMacro { attrs: Vec::new(), mac: call.mac.clone() });
                *stmt = Stmt::Expr(expr, call.semi_token);
                self.statement(stmt)
            }
            Stmt::Item(syn::Item::Const(_) | syn::Item::Static(_) | syn::Item::Use(_)) => {
                Expr::UNIT
            }
            Stmt::Item(item) => self.refuse(
                item,
                "this item cannot be declared in a `#[gpu]` loop",
                "move it out of the loop, and put `#[gpu_fn]` on a function that the loop calls",
            ),
        }
    }

    fn declaration(&mut self, local: &mut syn::Local) -> Expr {
        let Some(init) = &mut local.init else {
            let first = self.bindings.len();
            self.pattern(&mut local.pat, Kind::Unknown);
            let names: Vec<_> = crate::syntax::scope::bindings(&local.pat)
                .iter()
                .map(|b| b.ident.clone())
                .collect();
            let (mut declared, mut peeks) = (Vec::new(), TokenStream::new());
            for (number, name) in (first..self.bindings.len()).zip(names) {
                let (slot, slot_name) =
                    self.slot(name.span(), |slot| quote_spanned!(name.span()=> #slot.ty()));
                self.bindings[number].is_mutable = true;
                declared.push(Expr::Declare(self.bindings[number].local, slot));
                peeks.extend(quote!(; #slot_name.peek(&#name)));
            }
            let pattern = &local.pat;
            local.pat = syn::Pat::Verbatim(quote!(#pattern #peeks));
            return Expr::Block(declared);
        };
        let origin = self.origin(&init.expr);
        // A variable gets its layout from its first value, so here from its type.
        let (kind, value) = match super::expr::is_none(&init.expr) {
            true => {
                (Kind::Unknown, Box::new(Expr::Constant(self.see_for("vacant", &mut init.expr))))
            }
            false => self.scrutinee(&mut init.expr, &[&local.pat]),
        };
        let otherwise = init.diverge.as_mut().map(|(_, otherwise)| self.boxed(otherwise));
        let binding = Expr::Let(self.pattern_of(&mut local.pat, kind, origin), value);
        match otherwise {
            Some(otherwise) => Expr::If(Box::new(binding), Box::new(Expr::UNIT), otherwise),
            None => binding,
        }
    }

    /// Lowers what `patterns` will be matched against.
    fn scrutinee(&mut self, value: &mut Syn, patterns: &[&syn::Pat]) -> (Kind, Box<Expr>) {
        let mut bindings =
            patterns.iter().flat_map(|pattern| crate::syntax::scope::bindings(pattern));
        if bindings.any(|binding| binding.by_ref.is_some() && binding.mutability.is_some()) {
            self.note_written(value);
        }
        self.note_passed(value);
        (self.kind(value), self.boxed(value))
    }

    fn choice(
        &mut self,
        condition: &mut Syn,
        then: impl FnOnce(&mut Self) -> Expr,
        otherwise: impl FnOnce(&mut Self) -> Expr,
    ) -> Expr {
        let (mut tests, then) = self.scoped(|lowerer| {
            let mut tests = Vec::new();
            lowerer.tests(condition, &mut tests);
            (tests, then(lowerer))
        });
        let otherwise = otherwise(self);
        let branch =
            |test, then, otherwise| Expr::If(Box::new(test), Box::new(then), Box::new(otherwise));
        if tests.len() == 1 {
            return branch(tests.remove(0), then, otherwise);
        }
        // Each test of a `let` chain must enclose what uses its bindings.
        self.exitable(Role::Block, None, |lowerer| {
            let taken = lowerer.leave(lowerer.exits.len() - 1, then);
            Expr::Block(vec![
                tests.into_iter().rfold(taken, |inner, test| branch(test, inner, Expr::UNIT)),
                otherwise,
            ])
        })
    }

    fn tests(&mut self, condition: &mut Syn, tests: &mut Vec<Expr>) {
        fn binds(condition: &Syn) -> bool {
            match condition {
                Syn::Binary(both) => {
                    matches!(both.op, syn::BinOp::And(_))
                        && (binds(&both.right) || binds(&both.left))
                }
                _ => matches!(condition, Syn::Let(_)),
            }
        }
        match (binds(condition), condition) {
            (true, Syn::Binary(both)) => {
                self.tests(&mut both.left, tests);
                self.tests(&mut both.right, tests);
            }
            (_, test) => tests.push(self.expr(test)),
        }
    }

    fn arms(&mut self, choice: &mut syn::ExprMatch) -> Expr {
        let patterns: Vec<&syn::Pat> = choice.arms.iter().map(|arm| &arm.pat).collect();
        let (kind, scrutinee) = self.scrutinee(&mut choice.expr, &patterns);
        let arms = choice.arms.iter_mut().map(|arm| {
            self.scoped(|lowerer| {
                arm.comma.get_or_insert_default();
                let (pattern, guard) = match &mut arm.pat {
                    syn::Pat::Guard(guarded) => (&mut *guarded.pat, Some(&mut guarded.guard)),
                    pattern => (pattern, None),
                };
                let pattern = lowerer.pattern(pattern, kind.clone());
                let mut tests = Vec::new();
                if let Some(guard) = guard {
                    let tokens = expr::first_token(guard);
                    lowerer.tests(guard, &mut tests);
                    if tests.len() > 1 || matches!(tests[0], Expr::Let(..)) {
                        lowerer.errors.add(
                            tokens,
                            "a `#[gpu]` loop cannot have `let` in a guard",
                            "use `if let` in the arm",
                        );
                    }
                }
                Arm { pattern, guard: tests.pop(), body: lowerer.expr(&mut arm.body) }
            })
        });
        Expr::Match(scrutinee, arms.collect())
    }

    pub(super) fn for_loop(&mut self, each: &mut syn::ExprForLoop) -> Expr {
        let level = self.mark(each);
        crate::syntax::keep_only_allowances(&mut each.attrs);
        self.note_passed(&each.expr);
        self.note_written_items(&each.expr, &each.pat, &each.body);
        self.note_sequence(&each.expr);
        let origin = self.origin(&each.expr);
        let (kind, items) = (self.kind(&each.expr).item(), self.boxed(&mut each.expr));
        let (label, outer) = (each.label.as_ref(), (self.level, self.directly_nested));
        self.out.is_explicit |= level.is_some();
        self.level = level.or(self.level);
        self.directly_nested = match each.body.stmts.last() {
            Some(Stmt::Expr(Syn::ForLoop(inner), _)) => Some(inner),
            _ => None,
        };
        let lowered = self.exitable(Role::Break, label, |lowerer| {
            lowerer.scoped(|lowerer| {
                let pattern = lowerer.pattern_of(&mut each.pat, kind, origin);
                let body = Box::new(lowerer.loop_body(label, &mut each.body));
                Expr::For { pattern, items, body, level }
            })
        });
        (self.level, self.directly_nested) = outer;
        lowered
    }

    fn loop_body(&mut self, label: Option<&syn::Label>, body: &mut syn::Block) -> Expr {
        self.exitable(Role::Continue, label, |lowerer| lowerer.block(body))
    }

    pub(super) fn returnable(
        &mut self,
        result: &syn::ReturnType,
        body: impl FnOnce(&mut Self) -> Expr,
    ) -> Expr {
        let ty = if let syn::ReturnType::Type(_, ty) = result { Some(ty.clone()) } else { None };
        self.exitable(Role::Return(ty), None, body)
    }

    fn exitable(
        &mut self,
        role: Role,
        label: Option<&syn::Label>,
        body: impl FnOnce(&mut Self) -> Expr,
    ) -> Expr {
        let (target, label) = (Target(self.out.targets), label.map(|label| label.name.to_string()));
        self.out.targets += 1;
        self.exits.push(Exit { role, label, target, is_used: false });
        let body = body(self);
        match self.exits.pop() {
            Some(Exit { is_used: true, .. }) => Expr::Labelled(target, Box::new(body)),
            _ => body,
        }
    }

    fn leave(&mut self, exit: usize, value: Expr) -> Expr {
        self.exits[exit].is_used = true;
        Expr::Leave(self.exits[exit].target, Box::new(value))
    }

    fn jump(
        &mut self,
        keyword: impl ToTokens,
        label: Option<&syn::Lifetime>,
        continues: bool,
        value: Expr,
    ) -> Expr {
        let label = label.map(ToString::to_string);
        let found = self.exits.iter().rposition(|exit| match exit.role {
            _ if label.is_some() && exit.label != label => false,
            Role::Continue => continues,
            Role::Break => !continues,
            Role::Block => label.is_some(),
            Role::Return(_) => false,
        });
        match found {
            Some(exit) => self.leave(exit, value),
            None => self.refuse(
                keyword,
                LEAVES_THE_LOOP,
                "write `found = true; break;` here, and test `found` after the loop",
            ),
        }
    }

    /// Returns what `value` gives, which is told the result's type.
    fn give_back(
        &mut self,
        token: impl ToTokens,
        value: impl FnOnce(&mut Self, Option<&syn::Type>) -> Option<Expr>,
    ) -> Expr {
        let found = self.exits.iter().enumerate().rev().find_map(|(at, exit)| match &exit.role {
            Role::Return(ty) => Some((at, ty.clone())),
            _ => None,
        });
        let Some((exit, ty)) = found else {
            return self.refuse(
                token,
                LEAVES_THE_LOOP,
                "write `failed = true; break;` here, and return after the loop",
            );
        };
        let Some(value) = value(self, ty.as_deref()) else {
            return self.refuse(
                token,
                "`?` needs the type of this closure's result",
                "write it out: `|x| -> Option<f32> { … }`",
            );
        };
        self.leave(exit, value)
    }
}

const LEAVES_THE_LOOP: &str = "this jumps from the `#[gpu]` loop into code that runs on the host";

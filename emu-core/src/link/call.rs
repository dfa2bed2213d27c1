//! Inlines helpers and closures.

use super::*;
use crate::ir::source::{Closure, Expr, Pattern, Receiver};

/// How the error for a helper that calls itself ends.
pub const NO_CALL_STACK: &str = ", and a GPU has no call stack\nhelp: write it as a loop; if it must come back to earlier work, keep that in an array such as `[0; 32]`";

/// The deepest that helpers may call each other. Only recursion gets near it.
const MAX_DEPTH: usize = 48;
/// The most values that a run of loops may grow to as its helpers are inlined.
const MAX_VALUES: usize = 1 << 20;

/// The most steps that linking may take, and that a sketch may take in the macro.
const MAX_STEPS: [usize; 2] = [1 << 25, 1 << 18];

impl Linker {
    /// Counts work that need not make values, such as that of closures that each call the last twice.
    pub(super) fn spend(&mut self, steps: usize) -> Eval<()> {
        self.steps += steps;
        match MAX_STEPS[usize::from(self.is_sketch())] {
            most if self.steps > most => {
                Obstacle::Size.refuse(format!("written out in full it has over {most} steps"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn helper(describe: Describe) -> Eval<Rc<Code>> {
        let reason = "a function or `impl` that the loop reaches has no `#[gpu_fn]`";
        let code = describe().map(|unit| Code::load(unit, Some(describe as usize)));
        code.map_or_else(|| unsupported(reason), Ok)
    }

    pub(super) fn call(
        &mut self,
        callee: Slot,
        arguments: &[Expr],
        dotted: bool,
        spot: Spot,
    ) -> Eval {
        let Some(describe) = self.overload(Some(callee)) else {
            return self.sketch_call(arguments, dotted);
        };
        self.call_helper(describe, arguments, dotted, spot)
    }

    pub(super) fn call_helper(
        &mut self,
        describe: Describe,
        arguments: &[Expr],
        dotted: bool,
        spot: Spot,
    ) -> Eval {
        let code = Self::helper(describe)?;
        let mut values = Vec::new();
        if dotted {
            let mutable = code.source.receiver == Receiver::Mutable;
            let place =
                if mutable { self.mutable_place(&arguments[0]) } else { self.place(&arguments[0]) };
            let place = self.peel(place?);
            values.push(match code.source.receiver {
                Receiver::Value => self.read(&place)?,
                _ => Val::Ref(place, mutable),
            });
        }
        values.extend(self.eval_all(&arguments[values.len()..])?);
        self.inline_at(code, values, Some(spot))
    }

    pub(super) fn inline(&mut self, code: Rc<Code>, arguments: Vec<Val>) -> Eval {
        self.inline_at(code, arguments, None)
    }

    /// The same for a call at `spot`, which a helper may blame for its panics.
    pub(super) fn inline_at(
        &mut self,
        code: Rc<Code>,
        arguments: Vec<Val>,
        spot: Option<Spot>,
    ) -> Eval {
        if let Some(owner) = code.unit.as_ref().and_then(|unit| unit.owner) {
            Self::refuse_deref(&arguments[0].clone().into(), Some(owner))?;
        }
        let (source, unit) = (&code.source, self.frame.code.unit.as_ref());
        let here = unit.zip(spot).map(|(unit, spot)| (unit.raise, spot.0));
        let caller = self.frame.caller.or(here).filter(|_| source.tracks_caller);
        let apply = |linker: &mut Linker, arguments| {
            let frame = Frame { caller, ..Frame::new(code.clone()) };
            linker.enter(frame, &source.parameters, arguments, &source.bodies[0])
        };
        if source.is_associative && arguments.len() == 2 {
            // Rust coerces a `&mut` to the `&` that a parameter asks for.
            let lent =
                arguments.into_iter().zip([source.changes_first, false]).map(|own| match own {
                    (Val::Ref(place, _), changes) => Val::Ref(place, changes),
                    (value, _) => value,
                });
            self.associative(code.identity, lent.collect(), apply)
        } else {
            apply(self, arguments)
        }
    }

    /// A closure that sees `frame`, with new copies of what it moves. That also copies a closure.
    pub(super) fn closure(&mut self, closure: &Rc<Closure>, mut frame: Frame) -> Eval {
        let source = &frame.code.source;
        for local in &closure.moved {
            let value = self.read(&frame.locals[local])?;
            frame.locals.insert(*local, self.variable(value, &source.locals[local.index()])?);
        }
        for &number in &closure.moved_captures {
            let capture = &source.captures[number as usize];
            let place =
                frame.copies.get(&number).unwrap_or(&self.captures[number as usize]).clone();
            if !capture.exclusive || self.referent(&place).is_some() {
                continue;
            }
            // A copy that is made in the header would pass from one iteration to the next.
            if self.open_loops > 0 && matches!(place, Place::Value(_) | Place::Stored(_)) {
                let value = self.read(&place)?;
                frame.copies.insert(number, self.variable(value, &capture.name)?);
            } else {
                self.uncopied.push(BufferId(number));
            }
        }
        Ok(Val::Closure(closure.clone(), Rc::new(frame)))
    }

    pub(super) fn invoke(&mut self, callee: &Val, arguments: Vec<Val>) -> Eval {
        match &self.peel(callee.clone().into()) {
            Place::Value(value) if let Val::Closure(closure, frame) = &**value => {
                self.enter(Frame::clone(frame), &closure.parameters, arguments, &closure.body)
            }
            Place::Value(value) if let Val::Function(describe) = **value => {
                self.inline(Self::helper(describe)?, arguments)
            }
            _ => self.unknown_or("something other than a closure is called"),
        }
    }

    fn enter(
        &mut self,
        frame: Frame,
        parameters: &[Pattern],
        arguments: Vec<Val>,
        body: &Expr,
    ) -> Eval {
        // A sketch is made before rustc has counted them.
        if arguments.len() < parameters.len() {
            return self.unknown_or("a call has too few arguments");
        }
        if self.calls.len() == MAX_DEPTH {
            return Obstacle::Size.refuse(self.why_too_deep());
        }
        if self.b.values.len() > MAX_VALUES {
            return Obstacle::Size
                .refuse(format!("with its helpers inlined it has over {MAX_VALUES} steps"));
        }
        self.calls.push(frame.code.clone());
        let caller = std::mem::replace(&mut self.frame, frame);
        let mut pairs = parameters.iter().zip(arguments);
        let bound =
            pairs.try_for_each(|(pattern, value)| self.bind(pattern, value.into()).map(drop));
        let result = bound.and_then(|()| self.eval(body));
        self.calls.pop();
        self.frame = caller;
        result
    }

    /// Names the helpers that lead back to one that is still running, if there are any.
    fn why_too_deep(&self) -> String {
        // A closure runs in the code that has it, which is no new call of that.
        let is_call = |(at, own): &(usize, &Rc<Code>)| {
            own.identity.is_some() && !self.calls[..*at].iter().any(|other| Rc::ptr_eq(own, other))
        };
        let helpers: Vec<_> =
            self.calls.iter().enumerate().filter(is_call).map(|own| own.1).collect();
        let cycle = (0..helpers.len()).find_map(|end| {
            let start =
                helpers[..end].iter().position(|own| own.identity == helpers[end].identity)?;
            helpers[start..end].split_first()
        });
        let Some((first, others)) = cycle else {
            return format!("calls nest over {MAX_DEPTH} deep");
        };
        let others: Vec<String> =
            others.iter().map(|own| format!("`{}`", own.source.name)).collect();
        let lead = if others.is_empty() { "" } else { " through " };
        format!(
            "`{}` calls itself{lead}{}{NO_CALL_STACK}",
            first.source.name,
            others.join(", then ")
        )
    }

    /// All that the macro knows of a call: the helper may write what it is lent with `&mut`.
    fn sketch_call(&mut self, arguments: &[Expr], dotted: bool) -> Eval {
        for (k, argument) in arguments.iter().enumerate() {
            // Whether a whole captured variable is copied, lent or indexed depends on its type.
            let whole = |expr: &Expr| matches!(expr, Expr::Capture(..));
            match argument {
                Expr::Borrow { place, mutable: false } if whole(place) => continue,
                _ if whole(argument) => continue,
                _ => {}
            }
            let place = self.place(argument)?;
            let (place, mutable) = self.referent(&place).unwrap_or((place, false));
            let local = matches!(&place, Place::Stored(Stored { home: Home::Vars(_), .. }));
            let writes = mutable || (dotted && k == 0 && local);
            let touch = |linker: &mut Linker, place: &Place| {
                linker.read(place)?;
                let unknown = linker.unknown();
                if writes { linker.write(place, unknown) } else { Ok(()) }
            };
            match &place {
                Place::Slice(first, len) => self.count_to(*len, &mut |linker, index| {
                    let element = linker.element(first, index);
                    touch(linker, &Place::Stored(element))
                })?,
                _ => touch(self, &place)?,
            }
        }
        Ok(self.unknown())
    }
}

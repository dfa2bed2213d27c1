//! The `#[gpu]` loop and the axes inside it. An iteration writes only what it owns.

use super::Generator;
use super::scope::{Access, Context, Exit};
use super::template::Bindings;
use super::types::Type;
use crate::fuzz::piece::optional;

/// Each gives `i` distinct values below `n`. `%o` is a buffer of `T` to write, `%x` one of `U` to
/// read.
#[rustfmt::skip]
const HEADERS: &[(&str, &str)] = &[
    ("parallel range", "for i in 0..n {"),
    ("parallel range", "for i in #(1 2 3 n/2)..n {"),
    ("parallel range", "for i in 1..=n.saturating_sub(1) {"),
    ("parallel typed range", "for %a in -3..n as #(i16 i32 i64) - 3 { let i = (%a + 3) as usize;"),
    ("parallel typed range", "for %a in 0..n as #(u8 u16 u32 u64) { let i = %a as usize;"),
    ("parallel adapted range", "for i in (0..n).#(rev() step_by(2) step_by(w) skip(1) take(w+5)) {"),
    ("parallel adapted range", "for i in (1..n).step_by(3).rev() {"),
    ("parallel filter", "for i in (0..n).filter(|%a| %a % 3 != 1) {"),
    ("parallel iter", "for (i, &%a) in %x[..n].iter().enumerate() { $let<a:U>"),
    ("parallel iter", "for (%a, i) in %x.iter().copied().skip(1).zip(0..n) { $let<a:U>"),
    ("parallel iter_mut", "for (i, %a) in %o.iter_mut().enumerate().take(n) { $let<mut *a:T>"),
    ("parallel iter_mut", "for (i, %a) in %o[1..n + 1].iter_mut().rev().enumerate() { $let<mut *a:T>"),
    ("parallel zip", "for (i, (%a, %b)) in %o[..n].iter_mut().zip(%x.iter()).enumerate() { $let<mut *a:T,*b:U>"),
    ("parallel chunks", "for (i, %a) in %o.chunks_exact_mut(w).take(n).enumerate() { $let<mut *a:&T>"),
    ("parallel chunks", "for (i, %a) in %o[..(n * s).saturating_sub(1)].chunks_mut(s).enumerate() { $let<mut *a:&T>"),
    ("parallel windows", "for (i, %a) in %x.windows(#(2 3 w)).enumerate().take(n) { $let<*a:&U>"),
    ("own sub-slice", "for i in 0..n { let %a = &mut %o[i * s..i * s + w]; $let<mut *a:&T>"),
];

/// For each number of axes, the indices that no two iterations share, and others that are in bounds.
const OWNED: [&[&str]; 3] = [
    &["i", "i", "i", "i + 1", "2 * i + 1", "n - 1 - i", "i * s"],
    &["i * s + c", "i * w + c", "c * n + i", "i * w + (w - 1 - c)", "(i + 1) * s + c + 1"],
    &["(i * w + c) * d + k", "(k * w + c) * n + i", "i * s * d + k * s + c"],
];
const SHARED: [&[&str]; 3] = [
    &["i + 2", "i / 2", "i.saturating_sub(1)", "(i + 1) % n", "(i + 1).min(n - 1)", "0", "i % w"],
    &["c", "i + c", "i * s + c + 1"],
    &["k", "c * d + k", "i * d + k"],
];

/// The loops of the second and third axes.
const AXES: [&[&str]; 2] = [
    &[
        "c in 0..w",
        "c in 0..w",
        "c in 0..w",
        "c in 1..w",
        "c in (0..w).rev()",
        "c in 0..w.min(i + 1)",
    ],
    &["k in 0..d", "k in 0..d", "k in (0..d).step_by(2)"],
];

pub fn constructs() -> impl Iterator<Item = &'static str> {
    HEADERS.iter().map(|header| header.0).chain(["inner reduction", "return"])
}

impl Generator {
    /// A loop whose body has about `size` cases.
    pub fn parallel_loop(&mut self, size: usize) -> String {
        self.context = Context { is_open: true, ..Context::default() };
        let (construct, header) =
            if self.rng.one_in(3) { HEADERS[0] } else { self.rng.pick(HEADERS) };
        self.note(construct);
        let mut bindings = Bindings::default();
        if header.contains("%o") {
            let (name, element) = self.owned("", None);
            bindings.names.insert('o', name);
            bindings.types.insert('T', element);
        }
        if header.contains("%x") {
            let (name, element) = self.source();
            bindings.names.insert('x', name);
            bindings.types.insert('U', element);
        }
        let (label, header) = (self.name("l"), self.expand(header, &mut bindings));
        self.context.exits.push(Exit::Parallel(label.clone()));
        self.enter_axis();
        let mut body = String::new();
        if let Some(ty) = self.earlier_result()
            && let Some(value) = self.read(&ty)
        {
            let name = self.name("v");
            body += &optional(&format!("let {name} = {value};\n"));
            self.context.declare(name, ty, Access::Constant);
        }
        if self.host.rank > 1 && self.rng.one_in(3) {
            self.fuel = size;
            self.note("nested range");
            body += &self.axis(&Type::Unit);
        } else {
            body += &self.axis_body(size);
        }
        format!("'{label}: {header}\n{body}}}")
    }

    fn enter_axis(&mut self) {
        let axis = self.context.axes;
        self.context.declare(
            ["i", "c", "k"][axis].to_owned(),
            Type::Scalar("usize"),
            Access::Constant,
        );
        let indices = [self.rng.pick(SHARED[axis]), self.rng.pick(OWNED[axis]), OWNED[axis][0]];
        self.context.indices.extend(indices.map(str::to_owned));
        self.context.axes += 1;
    }

    /// Statements, and then stores that let the host see what they did.
    fn axis_body(&mut self, size: usize) -> String {
        let first = self.context.variables.len();
        let index = self.rng.pick(OWNED[self.context.axes - 1]);
        let (buffer, ty) = self.owned(index, None);
        self.context.declare(format!("{buffer}[{index}]"), ty.clone(), Access::Mutable);
        let (mut body, mut left) = (String::new(), size);
        while left > 2 {
            let share = 2 + self.rng.below(left - 1);
            (self.fuel, left) = (share, left - share);
            body += &match self.context.axes < self.host.rank && self.rng.one_in(3) {
                true => optional(&self.accumulating_axis()),
                false => self.statement(),
            };
        }
        let locals = self.context.variables[first + 1..].to_vec();
        for local in locals.iter().rev().filter(|local| local.ty.is('T')).take(2) {
            let (kept, _) = self.owned(index, Some(&local.ty));
            body += &optional(&format!("{kept}[{index}] = {};\n", local.place));
        }
        if !body.contains(&buffer) {
            self.fuel = 2 + size / 3;
            body += &optional(&format!("{buffer}[{index}] = {};\n", self.expr(&ty)));
        }
        body
    }

    /// An inner loop whose iterations own their elements too.
    pub fn axis(&mut self, _: &Type) -> String {
        self.inner_axis(|g| match g.context.axes < g.host.rank && g.rng.one_in(2) {
            true => g.axis(&Type::Unit),
            false => g.axis_body(g.fuel),
        })
    }

    fn inner_axis(&mut self, body: impl FnOnce(&mut Self) -> String) -> String {
        self.scoped(|g| {
            let (label, header) = (g.name("l"), g.rng.pick(AXES[g.context.axes - 1]));
            // Changing the outer iteration's variables, or leaving it, would make this sequential.
            if !g.rng.one_in(4) {
                g.context.seal();
                g.context.is_open = true;
            }
            g.context.exits.push(Exit::Parallel(label.clone()));
            g.enter_axis();
            format!("'{label}: for {header} {{\n{}}}\n", body(g))
        })
    }

    /// An inner loop that reduces into a local, which a team of threads can share.
    fn accumulating_axis(&mut self) -> String {
        self.note("inner reduction");
        let (ty, update) = self.rng.pick(&[
            ('I', "%r = %r.#(wrapping_add wrapping_sub wrapping_mul min max)($I);"),
            ('B', "%r #(^= |= &=) $B;"),
            ('I', "if $bool { %r = %r.wrapping_add($I); }"),
            ('F', "%r #(+= -=) ($F as i8 as @F);"),
        ]);
        let (name, mut bindings) = (self.name("r"), Bindings::default());
        bindings.names.insert('r', name.clone());
        let start = if ty == 'F' { "($F as i8 as @F)".to_owned() } else { format!("${ty}") };
        let start = self.expand(&start, &mut bindings);
        let each = self.inner_axis(|g| {
            let more = if g.rng.one_in(2) { g.axis_body(0) } else { String::new() };
            more + &g.expand(update, &mut bindings)
        });
        self.context.declare(name.clone(), bindings.types[&ty].clone(), Access::Constant);
        format!("let mut {name} = {start};\n{each}")
    }
}

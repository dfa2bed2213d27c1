//! Methods of slices and arrays.

use super::*;

pub(crate) const SLICE_ITERATORS: &[Signature] = &[
    ("iter", 0),
    ("iter_mut", 0),
    ("chunks", 1),
    ("chunks_mut", 1),
    ("chunks_exact", 1),
    ("chunks_exact_mut", 1),
    ("windows", 1),
    ("par_iter", 0),
    ("par_iter_mut", 0),
    ("par_chunks", 1),
    ("par_chunks_mut", 1),
    ("par_chunks_exact", 1),
    ("par_chunks_exact_mut", 1),
    ("par_windows", 1),
];

pub(crate) const SLICE_METHODS: &[Signature] = &[
    ("len", 0),
    ("is_empty", 0),
    ("as_slice", 0),
    ("as_mut_slice", 0),
    ("get", 1),
    ("get_mut", 1),
    ("get_unchecked", 1),
    ("get_unchecked_mut", 1),
    ("first", 0),
    ("first_mut", 0),
    ("last", 0),
    ("last_mut", 0),
    ("split_at", 1),
    ("split_at_mut", 1),
    ("fill", 1),
    ("swap", 2),
    ("reverse", 0),
    ("copy_from_slice", 1),
    ("contains", 1),
    ("make_ascii_lowercase", 0),
    ("make_ascii_uppercase", 0),
];

impl Linker {
    pub(super) fn slice_method(&mut self, call: &Call, mut first: Stored, len: Value) -> Eval {
        let mutable = call.name.contains("_mut");
        let name = call.name.trim_start_matches("par_").replace("_mut", "");
        let lend = |place| Val::Ref(place, mutable);
        first.spot = Some(call.spot);
        Ok(match name.as_str() {
            "len" => Val::Scalar(len),
            "is_empty" => Val::Scalar(self.b.op_by(Op::Eq, len, 0)),
            "as_slice" => lend(Place::Slice(first, len)),
            "iter" => Val::Iter(Self::elements(first, len, mutable)),
            "chunks" | "chunks_exact" | "windows" => {
                self.pieces(call, &name, first, len, mutable)?
            }
            "get" | "get_unchecked" | "first" | "last" => {
                let index = match name.as_str() {
                    "first" => Val::Scalar(self.usize(0)),
                    "last" => Val::Scalar(self.b.op_by(Op::Sub, len, 1)),
                    _ => call.arguments[0].clone(),
                };
                let (place, exists) = self.select(&first, len, &index)?;
                if name == "get_unchecked" { lend(place) } else { Val::option(exists, lend(place)) }
            }
            "split_at" => {
                let middle = self.scalar_argument(call, 0)?;
                let ok = self.b.op(Op::Le, &[middle, len]);
                self.insist(ok, call, "mid > len")?;
                let (zero, rest) = (self.usize(0), self.b.op(Op::Sub, &[len, middle]));
                let halves = [(zero, middle), (middle, rest)];
                Val::tuple(
                    halves
                        .map(|(at, len)| lend(Place::Slice(self.element_if(&first, at, ok), len))),
                )
            }
            "contains" => {
                let (no, sought) = (Val::Scalar(self.b.bool(false)), &call.arguments[0]);
                let found = self.variable(no, "found")?;
                self.count_to(len, &mut |linker, k| {
                    let element = lend(Place::Stored(linker.element(&first, k)));
                    let equal = linker.compare(Op::Eq, None, element, sought.clone())?;
                    let before = linker.read(&found)?.scalars()[0];
                    let now = linker.b.op(Op::Or, &[before, equal]);
                    linker.write(&found, Val::Scalar(now))
                })?;
                self.read(&found)?
            }
            _ => {
                self.change_slice(call, first, len)?;
                Val::unit()
            }
        })
    }

    fn change_slice(&mut self, call: &Call, first: Stored, len: Value) -> Eval<()> {
        match call.name {
            "fill" => self.fill(&first, len, call.arguments[0].clone()),
            "swap" => {
                let whole = Place::Slice(first, len);
                let a = self.index(whole.clone(), call.arguments[0].clone(), call.spot)?;
                let b = self.index(whole, call.arguments[1].clone(), call.spot)?;
                self.swap(&a, &b)
            }
            "make_ascii_lowercase" | "make_ascii_uppercase" => {
                self.count_to(len, &mut |linker, k| {
                    let byte = Place::Stored(linker.element(&first, k));
                    linker.change_case(call, &byte)
                })
            }
            "reverse" => {
                let (half, last) = (self.b.op_by(Op::Div, len, 2), self.b.op_by(Op::Sub, len, 1));
                self.count_to(half, &mut |linker, k| {
                    let mirror = linker.b.op(Op::Sub, &[last, k]);
                    // It always holds, and tells the analyses that `mirror` is inside the slice.
                    let inside = linker.b.op(Op::Le, &[k, last]);
                    let [a, b] =
                        [k, mirror].map(|at| Place::Stored(linker.element_if(&first, at, inside)));
                    linker.swap(&a, &b)
                })
            }
            _ => {
                let Some((source, count)) = self.sequence(&call.arguments[0].clone().into())?
                else {
                    return self.no_method(call).map(drop);
                };
                let ok = self.b.op(Op::Eq, &[count, len]);
                let message = "copy_from_slice: source slice length ({0}) does not match \
                               destination slice length ({1})";
                self.require(
                    ok,
                    call.spot,
                    Cause::Message(message),
                    &[count, len].map(Val::Scalar),
                )?;
                self.each_element(len, &mut |linker, k| {
                    let (from, to) = (linker.element_if(&source, k, ok), linker.element(&first, k));
                    let value = linker.read(&Place::Stored(from))?;
                    linker.write(&Place::Stored(to), value)
                })
            }
        }
    }

    pub(super) fn swap(&mut self, a: &Place, b: &Place) -> Eval<()> {
        if self.level == Some(Level::Workgroups)
            && let (Some((a, len)), Some((b, other))) = (self.sequence(a)?, self.sequence(b)?)
            && len == other
        {
            return self.each_element(len, &mut |linker, k| {
                let [a, b] = [&a, &b].map(|first| Place::Stored(linker.element(first, k)));
                linker.swap(&a, &b)
            });
        }
        let (first, second) = (self.read(a)?, self.read(b)?);
        self.write(a, second)?;
        self.write(b, first)
    }

    /// `chunks`, `chunks_exact` or `windows`.
    fn pieces(
        &mut self,
        call: &Call,
        name: &str,
        first: Stored,
        len: Value,
        mutable: bool,
    ) -> Eval {
        let (windows, ragged) = (name == "windows", name == "chunks");
        let size = self.scalar_argument(call, 0)?;
        let positive = self.b.op_by(Op::Ne, size, 0);
        let message =
            if windows { "window size must be non-zero" } else { "chunk size must be non-zero" };
        self.insist(positive, call, message)?;
        // The code runs on after a failed check, and must stay inside the slice even then.
        let size = self.b.op_by(Op::Max, size, 1);
        let count = match name {
            "chunks" => self.b.method("div_ceil", &[len, size]),
            "chunks_exact" => self.b.op(Op::Div, &[len, size]),
            _ => {
                let overlap = self.b.op_by(Op::Sub, size, 1);
                self.b.method("saturating_sub", &[len, overlap])
            }
        };
        Ok(Val::Iter(Iter::new(count, move |linker, k| {
            let start = if windows { k } else { linker.b.op(Op::Mul, &[k, size]) };
            let left = linker.b.op(Op::Sub, &[len, start]);
            let size = if ragged { linker.b.op(Op::Min, &[size, left]) } else { size };
            Ok(Val::Ref(Place::Slice(linker.element(&first, start), size), mutable))
        })))
    }
}

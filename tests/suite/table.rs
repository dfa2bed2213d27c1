//! Tests many expressions with one loop, and so with one shader.

use crate::support::*;
use emu::__private::device_limited_to;
use emu::Device;
use emu_core::intrinsic::NativeTypes;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::LazyLock;

/// The default device, as if it had no 64-bit types and did not fuse `fma`.
pub static BARE: LazyLock<Device> = LazyLock::new(|| device_limited_to(NativeTypes::NONE));

/// The default device, as if it did not fuse `fma`.
pub static UNFUSED: LazyLock<Device> =
    LazyLock::new(|| device_limited_to(NativeTypes { fused_fma: false, ..NativeTypes::ALL }));

/// The default device, as if its driver could not be told to leave floats as they are written.
pub static LOOSE: LazyLock<Device> =
    LazyLock::new(|| device_limited_to(NativeTypes { strict_floats: false, ..NativeTypes::ALL }));

/// Makes a [`Table`] from the options of `#[gpu]`, a signature, and lists of expressions. A closure
/// before each list converts its values to the result's type.
macro_rules! table {
    (
        #[gpu($($option:tt)*)] |$($input:ident: $ty:ty),*| -> $result:ty;
        $(|$value:pat_param| $converted:expr => [$($expression:expr),* $(,)?])*
    ) => {{
        #[twin]
        #[gpu_use]
        #[allow(clippy::all, deprecated, unused_parens, reason = "odd expressions are the point")]
        fn evaluate(cases: &[(u32, ($($ty,)*))]) -> Vec<$result> {
            let mut results = vec![<$result>::default(); cases.len()];
            #[gpu($($option)*)]
            for i in 0..cases.len() {
                let (wanted, ($($input,)*)) = cases[i];
                let (mut number, mut result) = (0u32, results[i]);
                $($(
                    number += 1;
                    if number == wanted {
                        let $value = $expression;
                        result = $converted;
                    }
                )*)*
                results[i] = result;
            }
            results
        }
        let texts = &[$($(stringify!($expression),)*)*];
        $crate::table::Table { texts, on_device: evaluate, on_host: plain!(evaluate) }
    }};
}

/// Evaluates, for each case, the expression with that number. They count from one.
type Evaluate<I, O> = fn(&[(u32, I)]) -> Vec<O>;

/// Expressions of the inputs `I`, whose values are converted to `O`.
pub struct Table<I, O> {
    pub texts: &'static [&'static str],
    pub on_device: Evaluate<I, O>,
    pub on_host: Evaluate<I, O>,
}

impl<I: Copy + Debug, O: Copy + Debug + PartialEq> Table<I, O> {
    /// Asserts that the device gives the host's values and panics.
    #[track_caller]
    pub fn assert_equal(&self, inputs: &[I]) {
        self.assert_agrees(inputs, |_, got, want| got == want);
    }

    /// Asserts `agrees(text, got, want)` for every expression on every input for which Rust gives a
    /// value. Of the others, one for each expression and message must panic with that message.
    #[track_caller]
    pub fn assert_agrees(&self, inputs: &[I], agrees: impl Fn(&str, O, O) -> bool) {
        let (mut cases, mut wanted, mut panics) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (number, input) in pairs(&Vec::from_iter(1..=self.texts.len() as u32), inputs) {
            match outcome(|| (self.on_host)(&[(number, input)])[0]) {
                Ok(want) => {
                    cases.push((number, input));
                    wanted.push(want);
                }
                // Messages that differ only in the values that they show are of one kind.
                Err(message) => {
                    let kind = message.split('=').next().map(str::to_owned);
                    panics.insert((number, kind), (input, message));
                }
            }
        }

        let text = |number: u32| self.texts[number as usize - 1];
        let mut wrong = BTreeMap::new();
        let mut report = |number, input: I, got: &dyn Debug, want: &dyn Debug| {
            let line = || format!("\n`{}` of {input:?} is {got:?}, not {want:?}", text(number));
            wrong.entry(number).or_insert_with(line);
        };
        let (results, _) = on_device(|| (self.on_device)(&cases));
        for ((&(number, input), got), want) in cases.iter().zip(results).zip(wanted) {
            if !agrees(text(number), got, want) {
                report(number, input, &got, &want);
            }
        }
        for ((number, _), (input, message)) in panics {
            let (got, _) = on_device(|| outcome(|| (self.on_device)(&[(number, input)])));
            if got.as_ref().err() != Some(&message) {
                report(number, input, &got, &message);
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.into_values().collect::<String>());
    }
}

/// Each of `firsts` with each of `seconds`.
pub fn pairs<A: Copy, B: Copy>(firsts: &[A], seconds: &[B]) -> Vec<(A, B)> {
    firsts.iter().flat_map(|a| seconds.iter().map(move |b| (*a, *b))).collect()
}

//! The totals that stretches of a loop form by themselves.
//!
//! The macro knows no types, so this compiles for all and finds out which are primitive. The tests
//! on types cost nothing once they are inlined.

use std::any::Any;

/// How a loop's totals combine, from the least to the most demanding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fold {
    /// In any grouping.
    Exact,
    /// The grouping shows in the last bits.
    Rounded,
    /// Only as the plain loop does it.
    InOrder,
}

/// The most demanding of `all`.
#[inline]
pub fn folds<const N: usize>(all: [Fold; N]) -> Fold {
    all.into_iter().fold(Fold::Exact, Fold::max)
}

/// How a loop may keep the `best` of some values, if what it keeps beside that `may_panic`. Only
/// primitives are sure to be compared in a way that can be regrouped.
#[inline]
pub fn picking<T: Copy + 'static>(best: &T, may_panic: bool) -> Fold {
    if may_panic { Fold::InOrder } else { Total::<T, '<'>(*best).fold(false) }
}

/// A variable of type `T` that a loop changes only by one operation, which `OP` spells: one of
/// `+ - * & | ^`, or `<` and `>` for `min` and `max`.
pub struct Total<T, const OP: char>(T);

#[inline]
pub(super) fn cast<A: 'static + Copy, B: 'static + Copy>(value: A) -> Option<B> {
    (&value as &dyn Any).downcast_ref().copied()
}

/// Gives `Some` of the expression for `T`'s kind, with `$own` as the type and each name as such a value.
macro_rules! by_type {
    (($($name:ident),*) as $own:ident: $integer:expr, $float:expr, $truth:expr) => {
        by_type!(@each ($($name),*) $own $integer; u8 u16 u32 u64 usize i8 i16 i32 i64 isize)
            .or_else(|| by_type!(@each ($($name),*) $own $float; f32 f64))
            .or_else(|| by_type!(@each ($($name),*) $own $truth; bool))
    };
    (@each $names:tt $own:ident $result:expr; $($ty:ty)*) => {
        None$(.or_else(|| by_type!(@one $names $own $result; $ty)))*
    };
    (@one ($($name:ident),*) $own:ident $result:expr; $ty:ty) => {{
        type $own = $ty;
        $(let $name: $own = cast($name)?;)*
        cast::<$own, T>($result)
    }};
}

impl<T: Copy + 'static, const OP: char> Total<T, OP> {
    /// The total that now holds `start`.
    #[inline]
    pub fn new(start: T) -> Self {
        Total(start)
    }

    /// `is_checked` says that an integer's overflow panics, which only the plain order gets right.
    #[inline]
    pub fn fold(&self, is_checked: bool) -> Fold {
        let is_float = cast::<T, f32>(self.0).is_some() || cast::<T, f64>(self.0).is_some();
        match OP {
            _ if Self::neutral().is_none() => Fold::InOrder,
            '+' | '-' | '*' if is_float => Fold::Rounded,
            '+' | '-' | '*' if is_checked => Fold::InOrder,
            _ => Fold::Exact,
        }
    }

    #[inline(always)]
    fn neutral() -> Option<T> {
        by_type!(() as Own:
            match OP { '*' => 1, '&' | '-' => !0, '<' => Own::MAX, '>' => Own::MIN, _ => 0 },
            match OP { '*' => 1.0, '<' | '>' => Own::NAN, _ => -0.0 },
            matches!(OP, '&' | '<'))
    }

    /// What one update starts from, and a stretch. No update of it overflows: for a difference of
    /// integers it is all ones.
    #[inline(always)]
    pub fn blank(&self) -> T {
        Self::neutral().unwrap_or(self.0)
    }

    /// `total` after the updates that turned a blank into `term`.
    #[inline(always)]
    pub fn join(&self, total: T, term: T) -> T {
        let joined = by_type!((total, term) as Own:
            match OP {
                '+' => total.wrapping_add(term),
                '-' => total.wrapping_add(term).wrapping_add(1),
                '*' => total.wrapping_mul(term),
                '&' => total & term,
                '|' => total | term,
                '^' => total ^ term,
                '<' => total.min(term),
                _ => total.max(term),
            },
            match OP { '*' => total * term, '<' => total.min(term), '>' => total.max(term), _ => total + term },
            match OP { '&' | '<' => total & term, '^' => total ^ term, _ => total | term });
        joined.unwrap_or(total)
    }
}

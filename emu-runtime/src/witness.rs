//! How generated code learns types from rustc.
//!
//! A copy of the user's code that never runs passes its values through zero-sized [`Slot`]s, so that
//! rustc infers each slot's type parameter. Code that does run then turns slots into [`Witness`]es.

#![allow(missing_docs, clippy::new_without_default)]

use crate::capture::{Capture, Contents};
use crate::gpu_type::{GpuType, encoded};
use emu_core::ir::Op;
use emu_core::link::{self, Describe, Unit, Witness};
use half::f16;
use std::any::type_name;
use std::marker::PhantomData;

/// Starts code that is never reached, in which rustc checks types but not borrows.
pub fn never() -> ! {
    unreachable!("a witness copy never runs")
}

/// A value for such code.
pub fn conjure<T>() -> T {
    never()
}

pub struct Slot<T: ?Sized>(PhantomData<fn(PhantomData<T>)>);

impl<T: ?Sized> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Slot<T> {}

impl<T: ?Sized> Slot<T> {
    pub fn new() -> Slot<T> {
        Slot(PhantomData)
    }

    pub fn of(_: &T) -> Slot<T> {
        Slot::new()
    }

    pub fn peek(self, place: &T) -> &T {
        place
    }

    pub fn data(self) -> Witness
    where
        T: Capture,
    {
        Witness::Data(T::data_type())
    }

    pub fn constant(self, value: &T) -> Witness
    where
        T: Capture,
    {
        let bytes = match value.contents() {
            Contents::Host(elements) => encoded(elements),
            Contents::Resident(vector) => encoded(vector),
        };
        Witness::Constant(T::data_type(), bytes)
    }

    /// Asks whether this is a `G`, which is `emu::Rng`.
    pub fn beside<G>(self) -> Beside<T, G> {
        Beside(PhantomData, PhantomData)
    }

    pub fn sums_exactly(self)
    where
        T: Capture<Element: SumsExactly>,
    {
    }
}

impl<T> Slot<T> {
    pub fn see(self, value: T) -> T {
        value
    }

    pub fn conjure(self) -> T {
        never()
    }

    pub fn ty(self) -> Witness
    where
        T: GpuType,
    {
        Witness::Type(T::describe())
    }

    pub fn call<R, const OPAQUE: bool>(self, _: Call<R, T, OPAQUE>) -> R {
        never()
    }

    pub fn callee(self) -> Witness
    where
        T: Source,
    {
        T::witness()
    }
}

#[diagnostic::on_unimplemented(
    message = "this `#[gpu(exact)]` loop sums `{Self}`s across its iterations, and the result depends on their order",
    label = "summed here",
    note = "remove `exact`, or store the terms in a slice and sum them after the loop"
)]
pub trait SumsExactly {}

pub struct Beside<T: ?Sized, G>(PhantomData<T>, PhantomData<G>);

/// Implemented by nothing.
#[diagnostic::on_unimplemented(
    message = "all iterations draw from this one generator, so each would have to wait for the one before",
    label = "drawing a number changes it",
    note = "give each iteration its own, inside the loop: `let mut rng = Rng::new(seed, i as u64);`"
)]
pub trait SharedGenerator {}

/// What a function's sibling returns: the function's result, and where its source is.
/// With `OPAQUE`, the result is an `impl Trait`, and so a different type from the function's own.
pub struct Call<R, S, const OPAQUE: bool = false>(PhantomData<fn() -> (R, S)>);

/// A [`Call`] that goes with a function whose result is `R`.
pub trait Returns<R, S> {}

impl<R, S> Returns<R, S> for Call<R, S> {}
impl<R, Own, S> Returns<R, S> for Call<Own, S, true> {}

impl<R, S, const OPAQUE: bool> Call<R, S, OPAQUE> {
    pub fn new(_: S) -> Self {
        Call(PhantomData)
    }

    pub fn giving(self, _: R) -> Self {
        self
    }

    pub fn result(self) -> R {
        never()
    }
}

/// A type that stands for the source of a function.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` loop can call only functions that are marked `#[gpu_fn]`",
    label = "this function is not marked",
    note = "put `#[gpu_fn]` on its definition, or call it before the loop"
)]
pub trait Source {
    fn witness() -> Witness;
}

/// The source of a function of std.
pub struct Std;

#[diagnostic::do_not_recommend]
impl Source for Std {
    fn witness() -> Witness {
        Witness::Std
    }
}

#[diagnostic::do_not_recommend]
impl<F: Fn() -> Option<Unit> + Copy> Source for F {
    fn witness() -> Witness {
        Witness::Callee(describe::<F>)
    }
}

/// Calls a closure that holds nothing but slots, given only its type.
pub(crate) fn describe<F: Fn() -> Option<Unit> + Copy>() -> Option<Unit> {
    const {
        assert!(
            size_of::<F>() == 0,
            "a `#[gpu]` loop took a variable for a constant; give it a name in lower case"
        )
    };
    // SAFETY: `F` has no bytes, so this reads none. It is a closure that generated code declares,
    // whose only fields are slots, and anyone may make those.
    let closure: F = unsafe { std::mem::zeroed() };
    closure()
}

/// Implemented by the type that `#[gpu_fn]` declares under a function's name.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` loop can call only functions that are marked `#[gpu_fn]`",
    label = "this function is not marked",
    note = "put `#[gpu_fn]` on its definition, or call it before the loop"
)]
pub trait GpuFn {
    type Source;
}

/// Stands in for that type where a function has none.
pub struct ThisFunction;

macro_rules! stand_ins {
    ($source:ident: $($name:ident($($argument:ident),*)),*) => {$(
        /// Stands in for a function with this many arguments.
        pub struct $name;

        #[diagnostic::do_not_recommend]
        impl GpuFn for $name {
            type Source = Self;
        }

        impl $name {
            #[allow(clippy::too_many_arguments)]
            pub fn __gpu_fn<$($argument,)* R>($(_: $argument),*) -> Call<R, $source> {
                never()
            }
        }
    )*};
}

stand_ins!(Std: StdFunction1(A), StdFunction2(A, B));

/// A function `F` beside the sibling `G` that its name led to.
pub struct Paired<F, G, S>(F, G, S);

macro_rules! pairs {
    ($($name:ident $unmarked:ident($($argument:ident),*)),*) => {
        stand_ins!(ThisFunction: $($unmarked($($argument),*)),*);

        impl<F, G, S> Slot<Paired<F, G, S>> {$(
            pub fn $name<$($argument,)* R, Called: Returns<R, S>>(self, _: F, sibling: G) -> G
            where
                F: FnOnce($($argument),*) -> R,
                G: FnOnce($($argument),*) -> Called,
            {
                sibling
            }
        )*}

        $(impl<F: FnOnce($($argument),*) -> R, $($argument,)* R> Signature<($($argument,)*), R> for F {})*
    };
}

/// A function of any number of arguments.
pub trait Signature<Arguments, R> {}

pairs! {
    pair0 Unmarked0(),
    pair1 Unmarked1(A),
    pair2 Unmarked2(A, B),
    pair3 Unmarked3(A, B, C),
    pair4 Unmarked4(A, B, C, D),
    pair5 Unmarked5(A, B, C, D, E),
    pair6 Unmarked6(A, B, C, D, E, H),
    pair7 Unmarked7(A, B, C, D, E, H, I),
    pair8 Unmarked8(A, B, C, D, E, H, I, J),
    pair9 Unmarked9(A, B, C, D, E, H, I, J, K),
    pair10 Unmarked10(A, B, C, D, E, H, I, J, K, L),
    pair11 Unmarked11(A, B, C, D, E, H, I, J, K, L, M),
    pair12 Unmarked12(A, B, C, D, E, H, I, J, K, L, M, N)
}

impl<F, G, S> Slot<Paired<F, G, S>> {
    /// Pairs a function that is passed as a value.
    pub fn pass<A, R>(self, function: F, _: G) -> F
    where
        F: Signature<A, R>,
        G: Signature<A, Call<R, S>>,
    {
        function
    }

    pub fn passed_callee(self, is_associated: bool) -> Witness
    where
        S: Source,
    {
        if is_associated { S::witness() } else { self.paired_callee() }
    }

    /// A plain function can shadow a marked one and leave its type visible, so compare their paths.
    pub fn paired_callee(self) -> Witness
    where
        S: Source,
    {
        let (function, witness) = (type_name::<F>(), S::witness());
        let owner = type_name::<G>().split("::__gpu_fn").next().unwrap_or_default();
        let is_same = match witness {
            Witness::Std => function.starts_with("core::"),
            _ => function
                .strip_prefix(owner)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('<')),
        };
        if is_same { witness } else { Witness::Callee(|| None) }
    }
}

/// The operands of an operator.
pub struct Operands<L: ?Sized, R: ?Sized>(PhantomData<L>, PhantomData<R>);

impl<L: ?Sized, R: ?Sized> Slot<Operands<L, R>> {
    pub fn left(self, operand: &L) -> &mut L {
        _ = operand;
        never()
    }

    pub fn converted(self, result: L) -> L
    where
        L: Sized,
    {
        result
    }

    /// Asks for trait number `OP`, which the operands need not have.
    pub fn trying<const OP: usize>(self) -> Trying<OP, L, R> {
        Trying(self)
    }

    pub fn right(self, operand: &R) -> &R {
        operand
    }
}

impl<L: ?Sized> Slot<Operands<L, L>> {
    pub fn only(self, operand: &L) -> &L {
        operand
    }
}

/// Where a loop finds the source of operator number `OP` on `Self` and `R`.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` loop cannot see this operator of `{Self}`",
    label = "its `impl` is not marked",
    note = "put `#[gpu_fn]` on the operator's `impl`, or derive it in the same list as `GpuType`"
)]
pub trait Overload<const OP: usize, R: ?Sized> {
    /// `None` for a primitive's operator or a derived one.
    const SOURCE: Option<Describe> = None;
}

pub struct Trying<const OP: usize, L: ?Sized, R: ?Sized>(Slot<Operands<L, R>>);

/// A type that derives `GpuType`, behind any number of references.
pub trait Indexed {
    type Base;
}

impl<T: Indexed> Indexed for &T {
    type Base = T::Base;
}

impl<T: Indexed> Indexed for &mut T {
    type Base = T::Base;
}

/// A type that derives `GpuType`.
pub trait UserType {}

/// A type whose operators rustc can look up here. A type parameter is not one: its operators are
/// found through its description, when the loop is linked.
pub trait Concrete {}

impl<T: Concrete> Concrete for &T {}
impl<T: Concrete> Concrete for &mut T {}

pub trait Primitive {}

impl<T: Primitive> Primitive for &T {}
#[diagnostic::do_not_recommend]
impl<const OP: usize, L: Primitive, R: Primitive> Overload<OP, R> for L {}

macro_rules! primitives {
    ($($ty:ty),* ; $($float:ty),*) => {
        $(#[diagnostic::do_not_recommend] impl SumsExactly for $ty {})*
        $(impl Concrete for $ty {} impl Primitive for $ty {})*
        $(impl Concrete for $float {} impl Primitive for $float {})*
    };
}

primitives!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize; f16, f32, f64);

#[diagnostic::do_not_recommend]
impl<T: UserType> SumsExactly for T {}
#[diagnostic::do_not_recommend]
impl<T: SumsExactly, const N: usize> SumsExactly for [T; N] {}

/// Asks whether `T` has operator number `OP` with itself.
pub struct Own<const OP: usize, T>(PhantomData<T>);

impl<const OP: usize, T> Own<OP, T> {
    pub fn new() -> Self {
        Own(PhantomData)
    }
}

/// What generated code imports. In each pair of traits, method lookup tries the first before the
/// second, which needs one more `&`.
pub mod probes {
    use super::*;

    emu_macro::std_method_probes!();

    #[track_caller]
    pub fn __emu_raise(failure: &emu_core::fault::Failure) {
        failure.raise();
    }

    macro_rules! lookups {
        ($($method:ident: $known:ident if $bound:ident else $other:ident;)*) => {$(
            pub trait $known<L: ?Sized, R: ?Sized> {
                fn $method<const OP: usize>(&self) -> Witness
                where
                    L: Overload<OP, R>,
                {
                    L::SOURCE.map_or(Witness::Std, Witness::Callee)
                }
            }

            impl<L: $bound, R: ?Sized> $known<L, R> for Slot<Operands<L, R>> {}

            pub trait $other {
                fn $method<const OP: usize>(&self) -> Witness {
                    Witness::Std
                }
            }

            impl<T: ?Sized> $other for &Slot<T> {}
        )*};
    }

    lookups! {
        operator: KnownOperator if Concrete else OtherOperator;
        comparison: KnownComparison if UserType else OtherComparison;
    }

    pub trait KnownIndex<L: Indexed, R> {
        fn indexing<const OP: usize>(&self) -> Witness
        where
            L::Base: Overload<OP, R>,
        {
            L::Base::SOURCE.map_or(Witness::Std, Witness::Callee)
        }
    }

    impl<L: Indexed, R> KnownIndex<L, R> for Slot<Operands<L, R>> {}

    pub trait OtherIndex {
        fn indexing<const OP: usize>(&self) -> Witness {
            Witness::Std
        }
    }

    impl<T: ?Sized> OtherIndex for &Slot<T> {}

    pub trait KnownIndexMut {
        fn indexing_mutably(&self) -> Witness;
    }

    impl<const OP: usize, L: Indexed<Base: Overload<OP, R>>, R> KnownIndexMut for Trying<OP, L, R> {
        fn indexing_mutably(&self) -> Witness {
            L::Base::SOURCE.map_or(Witness::Std, Witness::Callee)
        }
    }

    pub trait OtherIndexMut {
        fn indexing_mutably(&self) -> Witness {
            Witness::Std
        }
    }

    impl<const OP: usize, L: ?Sized, R: ?Sized> OtherIndexMut for &Trying<OP, L, R> {}

    pub trait IsGenerator<G> {
        fn is_no_generator(&self)
        where
            G: SharedGenerator,
        {
        }
    }

    impl<G> IsGenerator<G> for Beside<G, G> {}
    impl<G> IsGenerator<G> for Beside<&mut G, G> {}

    pub trait IsNoGenerator {
        fn is_no_generator(&self) {}
    }

    impl<T: ?Sized, G> IsNoGenerator for &Beside<T, G> {}

    pub trait HasOwn {
        fn listed(&self, op: Op, assigns: bool) -> Option<link::Overload>;
    }

    impl<const OP: usize, T: Overload<OP, T>> HasOwn for Own<OP, T> {
        fn listed(&self, op: Op, assigns: bool) -> Option<link::Overload> {
            Some(link::Overload { op, assigns, describe: T::SOURCE })
        }
    }

    pub trait LacksOwn {
        fn listed(&self, _: Op, _: bool) -> Option<link::Overload> {
            None
        }
    }

    impl<const OP: usize, T> LacksOwn for &Own<OP, T> {}
}

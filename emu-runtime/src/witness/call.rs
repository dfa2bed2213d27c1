//! How a call leads to the source of the function that it reaches.

use super::{Callee, Slot, never};
use emu_core::link::{Unit, Witness};
use std::any::type_name;
use std::marker::PhantomData;

/// What a function's sibling returns: the function's result, and where its source is.
/// With `OPAQUE`, the result is an `impl Trait`, and so a different type from the function's own.
/// `M` is what it does to its receiver.
pub struct Call<R, S, const OPAQUE: bool = false, M = Reads>(PhantomData<fn(M) -> (R, S)>);

/// Names the result of a function pointer.
pub trait Gives {
    type Result;
}

impl<R> Gives for fn() -> R {
    type Result = R;
}

/// A function that does not take `&mut self`.
pub struct Reads;
/// A method that does.
pub struct Changes;
/// One of those whose every call needs what the one before left in `self`.
pub struct Steps;

#[diagnostic::on_unimplemented(
    message = "this method takes `&mut self`, but nothing in the loop shows that it changes this variable\nhelp: borrow the receiver in plain sight, as in `(&mut value).method()`",
    label = "this changes its receiver"
)]
pub trait NeedsNoLoan {}

#[diagnostic::do_not_recommend]
impl NeedsNoLoan for Reads {}

#[diagnostic::on_unimplemented(
    message = "all iterations change this one value, and each call needs what the one before left, so the loop cannot run in parallel\nhelp: make one inside the loop from its index, as in `let mut rng = Rng::new(seed, i as u64);`; or make the calls before the loop, and keep their results in a slice",
    label = "this takes `&mut self`"
)]
pub trait CanBeShared {}

#[diagnostic::do_not_recommend]
impl CanBeShared for Reads {}
#[diagnostic::do_not_recommend]
impl CanBeShared for Changes {}

impl<M> Slot<M> {
    pub fn needs_no_loan(self)
    where
        M: NeedsNoLoan,
    {
    }

    pub fn can_be_shared(self)
    where
        M: CanBeShared,
    {
    }
}

/// A method's receiver. Every type answers a probe, so a reference would do so for what it refers to.
pub struct Referent<'a, T: ?Sized>(pub &'a T);

/// As a method, this stops at a type that a mistake has left unknown, which peeling would make a reference.
pub trait Receiver {
    fn __emu_referent(&self) -> Referent<'_, Self> {
        Referent(self)
    }
}

impl<T: ?Sized> Receiver for T {}

impl<'a, T: ?Sized> Referent<'a, &T> {
    pub fn __emu_peel(self) -> Referent<'a, T> {
        Referent(*self.0)
    }
}

/// Not inherent too, or the call would be ambiguous where a mistake leaves the type unknown.
pub trait IsExclusive<'a, T: ?Sized> {
    fn __emu_peel(self) -> Referent<'a, T>;
}

impl<'a, T: ?Sized> IsExclusive<'a, T> for Referent<'a, &mut T> {
    fn __emu_peel(self) -> Referent<'a, T> {
        Referent(*self.0)
    }
}

/// Implemented by nothing. Generated code offers each sibling that it calls to the types that have
/// this, so that rustc gives this message where it finds no other.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` loop can call only methods that are marked `#[gpu_fn]`, and those of std that Emu knows\nhelp: put `#[gpu_fn]` on the `impl` block that defines it; in place of one of std's, write a `#[gpu_fn]` of your own",
    label = "this is not marked"
)]
pub trait Marked {}

/// Has std's numeric methods through `num-traits`. Any other type needs a marked method of that name.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` loop can call only methods that are marked `#[gpu_fn]`, and those of std that Emu knows\nhelp: put `#[gpu_fn]` on the `impl` block that defines it",
    label = "this is not marked"
)]
pub trait IsNumeric {}

/// A [`Call`] that goes with a function whose result is `R`.
pub trait Returns<R, S> {}

impl<R, S, M> Returns<R, S> for Call<R, S, false, M> {}
impl<R, Own, S, M> Returns<R, S> for Call<Own, S, true, M> {}

/// Slots are arguments here, because rustc says no more about a receiver that has an error.
impl<R, S, const OPAQUE: bool, M> Call<R, S, OPAQUE, M> {
    pub fn new(_: S) -> Self {
        Call(PhantomData)
    }

    pub fn giving(self, _: R) -> Self {
        self
    }

    pub fn callee(self, _: Slot<S>) -> Self {
        self
    }

    pub fn receiver(self, _: Slot<M>) -> Self {
        self
    }

    pub fn result(self) -> R {
        never()
    }

    /// The result of the function's own call, which has gone through the slot.
    pub fn own_result<Own>(self, _: Slot<Own>) -> Own
    where
        Self: Returns<Own, S>,
    {
        never()
    }
}

/// A type that stands for the source of a function.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` loop can call only functions that are marked `#[gpu_fn]`\nhelp: put `#[gpu_fn]` on its definition, or call it before the loop",
    label = "this function is not marked"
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

/// The same where it is called with the wrong number of arguments. If that compiles, it was an
/// unmarked function after all, and the launch says so.
pub struct Miscounted;

#[diagnostic::do_not_recommend]
impl Source for Miscounted {
    fn witness() -> Witness {
        Witness::Callee(|| None)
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
            "a `#[gpu]` loop took a variable for a constant; declare it with `let`, and a name in lower case"
        )
    };
    // SAFETY: `F` has no bytes, so this reads none, and `zeroed` panics if it has no values. It is a
    // closure that generated code declares, whose only fields are slots, and anyone may make those.
    let closure: F = unsafe { std::mem::zeroed() };
    closure()
}

/// Implemented by the type that `#[gpu_fn]` declares under a function's name.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` loop can call only functions that are marked `#[gpu_fn]`\nhelp: put `#[gpu_fn]` on its definition, or call it before the loop",
    label = "this function is not marked"
)]
pub trait GpuFn {
    type Source;

    const CALLEE: Callee = Callee::LEAF;
}

/// Stands in for that type where a function has none.
pub struct ThisFunction;

/// The same where the function is paired, which then gives the one error.
pub struct Unmarked;

#[diagnostic::do_not_recommend]
impl GpuFn for Unmarked {
    type Source = Self;
}

impl Unmarked {
    #[allow(non_upper_case_globals)]
    pub const __gpu_fn: Unmarked = Unmarked;
}

macro_rules! stand_ins {
    ($($name:ident($($argument:ident),*)),*) => {$(
        /// Stands in for a function of std with this many arguments.
        pub struct $name;

        #[diagnostic::do_not_recommend]
        impl GpuFn for $name {
            type Source = Self;
        }

        impl $name {
            pub fn __gpu_fn<$($argument,)* R>($(_: $argument),*) -> Call<R, Std> {
                never()
            }
        }
    )*};
}

stand_ins!(StdFunction1(A), StdFunction2(A, B));

/// A function `F` beside the sibling `G` that its name led to.
pub struct Paired<F, G, S>(F, G, S);

/// A function of any number of arguments.
#[diagnostic::on_unimplemented(
    message = "a `#[gpu]` loop can call only functions\nhelp: put the call of an `unsafe` one in an `unsafe` block inside the loop, and bind its closures by `let`"
)]
pub trait Signature<Arguments, R> {}

/// The same for a pointer to one that may be `unsafe`, which no `Fn` trait has.
pub trait Pointer<Arguments, R> {}

impl<A, R> Signature<A, Call<R, ThisFunction>> for Unmarked {}

macro_rules! signatures {
    ($($first:ident $($argument:ident)*)?) => {
        impl<F: FnOnce($($first, $($argument),*)?) -> R, $($first, $($argument,)*)? R>
            Signature<($($first, $($argument,)*)?), R> for F
        {
        }

        impl<$($first, $($argument,)*)? R> Pointer<($($first, $($argument,)*)?), R>
            for unsafe fn($($first, $($argument),*)?) -> R
        {
        }

        $(signatures!($($argument)*);)?
    };
}

signatures!(A B C D E H I J K L M N);

/// A function and its sibling.
pub trait Pair<F, G>: Sized {
    /// Gives the sibling the generic arguments that are inferred for the function.
    fn __emu_pair<A, R, S, Called: Returns<R, S>>(self, _: Slot<Paired<F, G, S>>) -> F
    where
        F: Signature<A, R>,
        G: Signature<A, Called>,
    {
        never()
    }

    /// The same, given the two as pointers.
    fn __emu_pair_as<P, Q, A, R, S, Called: Returns<R, S>>(
        self,
        _: Slot<Paired<F, G, S>>,
        _: P,
        _: Q,
    ) -> F
    where
        P: Pointer<A, R>,
        Q: Pointer<A, Called>,
    {
        never()
    }
}

impl<F, G> Pair<F, G> for (F, G) {}

impl<F, G, S> Slot<Paired<F, G, S>> {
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

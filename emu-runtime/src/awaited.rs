//! What generated code calls where a loop is an await point.

use crate::capture::Capture;
use crate::future::{GpuFuture, spawn, spawn_async};
use crate::guard::Guard;
use crate::launch::{preload, start, straight_to_host};
use crate::lent::Lent;
use crate::loaded::Site;
use crate::steps::Steps;
use crate::threads::Outcome;
use crate::wait::block;
use emu_core::link::Unit;
use futures_core::future::LocalBoxFuture;
use std::future::ready;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

/// Guards that are lent to a future. `Guards` lists their types.
pub struct Lending<'a, Guards>(Vec<Lent<'a>>, PhantomData<Guards>);

/// That future.
pub struct Waiting<'a, Guards, T>(LocalBoxFuture<'a, T>, PhantomData<Guards>);

// SAFETY: beside the guards, which it borrows and whose types are erased only inside it, the
// runtime's code holds nothing across an await that is tied to a thread.
unsafe impl<Guards: Send, T: Send> Send for Waiting<'_, Guards, T> {}

impl<Guards, T> Unpin for Waiting<'_, Guards, T> {}

impl<Guards, T> Future for Waiting<'_, Guards, T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        self.0.as_mut().poll(context)
    }
}

impl<C: Capture + ?Sized> Guard<'_, C> {
    /// Adds the guard to the `earlier` ones, as [`Guard::argument`] would give it.
    pub fn lend<'a, Earlier>(
        &'a mut self,
        is_ending: bool,
        Lending(mut earlier, _): Lending<'a, Earlier>,
    ) -> Lending<'a, (Earlier, &'a C, &'a mut C)> {
        earlier.push(self.argument(is_ending));
        Lending(earlier, PhantomData)
    }
}

impl Default for Lending<'_, ()> {
    fn default() -> Self {
        Lending(Vec::new(), PhantomData)
    }
}

impl<'a, Guards> Lending<'a, Guards> {
    /// Does what [`crate::launch::launch`] or [`Steps::launch`] does.
    #[track_caller]
    pub fn launch<F: Fn() -> Option<Unit> + Copy>(
        _: F,
        lending: Self,
        loops: u64,
        is_wanted: bool,
        steps: Option<&'a mut Steps>,
    ) -> Waiting<'a, Guards, Outcome> {
        Waiting(launching(Site::of::<F>(), lending.0, loops, is_wanted, steps), PhantomData)
    }

    /// Starts their uploads.
    pub fn load(self) -> Waiting<'a, Guards, ()> {
        Waiting(loading(self.0), PhantomData)
    }

    /// Does the waiting that dropping the guards would do.
    pub fn write_back(self) -> Waiting<'a, Guards, ()> {
        Waiting(writing_back(self.0), PhantomData)
    }
}

// These are not generic, so that the user's crate does not compile them again.

fn launching<'a>(
    site: Site,
    mut lent: Vec<Lent<'a>>,
    loops: u64,
    is_wanted: bool,
    steps: Option<&'a mut Steps>,
) -> LocalBoxFuture<'a, Outcome> {
    if steps.is_none()
        && let Some(outcome) = straight_to_host(site, &lent, loops, is_wanted)
    {
        return Box::pin(ready(outcome));
    }
    Box::pin(async move {
        match steps {
            Some(steps) => steps.start(site, &mut lent, loops, is_wanted).await,
            None => start(site, &mut lent, loops, is_wanted).await,
        }
    })
}

fn loading(all: Vec<Lent<'_>>) -> LocalBoxFuture<'_, ()> {
    Box::pin(async move {
        for lent in all {
            preload(lent).await;
        }
    })
}

fn writing_back(all: Vec<Lent<'_>>) -> LocalBoxFuture<'_, ()> {
    if all.iter().all(|lent| lent.mirror.is_blank()) {
        return Box::pin(ready(()));
    }
    Box::pin(async move {
        for mut lent in all.into_iter().filter(|lent| !lent.is_last_use()) {
            lent.move_to_host().await;
        }
    })
}

/// Starts the body of a `gpu_async!` that has loops of its own.
///
/// It gives up its thread while it waits, unless it has a local that is not `Send`, such as a lock's
/// guard. `Kind` is the type of an integer literal, which such a local makes a `u8`: see [`Local`].
pub fn spawn_job<Kind: Start<F>, F: Future<Output: Send + 'static> + 'static>(
    _: Kind,
    job: impl FnOnce() -> F + Send + 'static,
) -> GpuFuture<F::Output> {
    Kind::start(job)
}

/// A way to start a job.
#[doc(hidden)]
pub trait Start<F: Future<Output: Send + 'static> + 'static> {
    fn start(job: impl FnOnce() -> F + Send + 'static) -> GpuFuture<F::Output>;
}

impl<F: Future<Output: Send + 'static> + Send + 'static> Start<F> for i32 {
    fn start(job: impl FnOnce() -> F + Send + 'static) -> GpuFuture<F::Output> {
        spawn_async(job())
    }
}

impl<F: Future<Output: Send + 'static> + 'static> Start<F> for u8 {
    fn start(job: impl FnOnce() -> F + Send + 'static) -> GpuFuture<F::Output> {
        spawn(|| block(job()))
    }
}

/// Asks whether a job's local is `Send`. Method lookup tries [`Portable`] before [`Tied`].
pub struct Local<'a, T>(pub &'a T);

#[doc(hidden)]
pub trait Portable {
    fn settle<Kind>(&self, _: Kind) {}
}

impl<T: Send> Portable for Local<'_, T> {}

#[doc(hidden)]
pub trait Tied {
    fn settle(&self, _: u8) {}
}

impl<T> Tied for &Local<'_, T> {}

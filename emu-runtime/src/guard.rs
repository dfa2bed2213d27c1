//! Keeps a variable on the device over a run of statements.

use crate::array::DeviceArray;
use crate::capture::{Capture, Contents, ContentsMut};
use crate::gpu::{Inbound, Outbound};
use crate::gpu_type::{GpuType, encoded};
use crate::lent::{Afterwards, Lent, Variable};
use crate::mirror::Mirror;
use crate::parts::Parts;
use crate::placement::Placement;
use crate::{GpuVec, launch};
use emu_core::link::MAX_BYTES_BY_VALUE;
use futures_core::future::LocalBoxFuture;
use smallvec::{SmallVec, smallvec};
use std::mem::ManuallyDrop;
use std::ops::Range;

/// Holds a variable's borrow while its device copy may be the newer one, so that the host cannot see
/// stale data. It writes the copy back when it is dropped, in a panic too.
pub struct Guard<'a, C: Capture + ?Sized> {
    place: Place<'a, C>,
    /// A blank one has nothing to drop, so a loop on the host saves the call.
    mirror: ManuallyDrop<Mirror>,
    /// Whether the variable owns its data, and nothing uses it after the guard.
    is_dead: bool,
    /// Whether its function is at an await point, where being dropped must not block.
    is_paused: bool,
}

/// A borrow of either kind.
pub(crate) enum Place<'a, C: ?Sized> {
    Shared(&'a C),
    Exclusive(&'a mut C),
}

impl<'a, C: Capture + ?Sized> Guard<'a, C> {
    fn new(place: Place<'a, C>, is_dead: bool) -> Self {
        Guard { place, mirror: ManuallyDrop::default(), is_dead, is_paused: false }
    }

    /// For a variable that loops only read.
    pub fn shared(variable: &'a C) -> Self {
        const { crate::atomic::refuse_atomics::<C>() };
        Guard::within_launch(variable)
    }

    /// For a look at a variable while its loops run on the host, which have any atomics to themselves.
    pub(crate) fn within_launch(variable: &'a C) -> Self {
        Guard::new(Place::Shared(variable), false)
    }

    /// For one that they may write.
    pub fn exclusive(variable: &'a mut C) -> Self {
        Guard::new(Place::Exclusive(variable), false)
    }

    /// For one that nothing names afterwards.
    pub fn last(variable: &'a mut C) -> Self {
        let place = Place::Exclusive(variable);
        // The program may have the buffer too.
        let is_foreign =
            |(placement, _): (&Placement, _)| placement.with(|own| own.array.gpu.is_foreign());
        let is_dead = C::OWNS && place.resident().and_then(is_foreign) != Some(true);
        Guard::new(place, is_dead)
    }

    /// Makes the vector stand for `len` of its one element.
    pub fn repeated(mut self, len: usize) -> Self {
        match C::HAS_PARTS {
            true => self.place.repeat(len),
            false => self.mirror.repeats = Some(len),
        }
        self
    }

    /// What `len` gives for the variable. That moves no data unless it is the user's own method.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&mut self, len: impl FnOnce(&C) -> usize) -> usize {
        if C::HAS_OWN_LEN && self.mirror.is_newer() {
            launch::write_back(self.argument(false));
        }
        if C::HAS_OWN_LEN || C::HAS_PARTS { len(self.place.variable()) } else { self.elements() }
    }

    /// The variable's number of elements.
    pub(crate) fn elements(&self) -> usize {
        self.place.resident().map_or_else(|| self.mirror.len(&self.place), |(_, view)| view.len())
    }

    /// The guard, for a launch. `is_ending` says that the guard ends with that.
    pub fn argument(&mut self, is_ending: bool) -> Lent<'_> {
        let afterwards = match (is_ending, self.is_dead) {
            (false, _) => Afterwards::Kept,
            (true, false) => Afterwards::Returned,
            (true, true) => Afterwards::Dropped,
        };
        Lent { variable: &mut self.place, mirror: &mut self.mirror, afterwards }
    }

    /// Starts the upload now.
    pub fn load(&mut self) {
        launch::load(self.argument(false));
    }

    /// Says whether its function is at an await point.
    pub fn pause(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
    }

    /// Does all that dropping it would, in place. To move it first would take longer than a short loop.
    #[inline]
    pub fn end(&mut self) {
        if !self.mirror.is_blank() {
            let is_paused = self.is_paused;
            end(self.argument(true), is_paused);
        }
    }

    /// Gives up the borrow after [`Guard::end`].
    #[inline(always)]
    pub fn forget(self) {
        std::mem::forget(self);
    }

    /// Calls `swap` on the two variables. If it is std's, their device copies change places too.
    pub fn swap<F: FnOnce(&mut C, &mut C)>(swap: F, a: &mut Guard<'_, C>, b: &mut Guard<'_, C>) {
        if is_std_swap(&swap) {
            std::mem::swap(&mut a.mirror, &mut b.mirror);
        } else {
            launch::write_back(a.argument(false));
            launch::write_back(b.argument(false));
        }
        if let (Place::Exclusive(a), Place::Exclusive(b)) = (&mut a.place, &mut b.place) {
            swap(a, b);
        }
    }
}

impl<C: Capture + ?Sized> Drop for Guard<'_, C> {
    #[inline]
    fn drop(&mut self) {
        self.end();
    }
}

fn end(lent: Lent<'_>, is_paused: bool) {
    let mirror = &mut std::mem::take(lent.mirror);
    let lent = Lent { variable: &mut *lent.variable, mirror, afterwards: lent.afterwards };
    if is_paused && !crate::platform::is_unwinding() {
        lent.mirror.discard();
    }
    if !lent.is_last_use() && (lent.mirror.is_newer() || lent.mirror.repeats.is_some()) {
        launch::write_back(lent);
    }
}

impl<C: ?Sized> Place<'_, C> {
    pub fn variable(&self) -> &C {
        match self {
            Place::Shared(variable) => variable,
            Place::Exclusive(variable) => variable,
        }
    }
}

impl<C: Capture + ?Sized> Place<'_, C> {
    fn vector(&self) -> Option<&GpuVec<C::Element>> {
        if let Contents::Resident(vector) = self.contents() { Some(vector) } else { None }
    }

    fn contents(&self) -> Contents<'_, C::Element> {
        C::contents(self.variable())
    }

    fn contents_mut(&mut self) -> Option<ContentsMut<'_, C::Element>> {
        if let Place::Exclusive(variable) = self { C::contents_mut(variable) } else { None }
    }
}

impl<C: Capture + ?Sized> Variable for Place<'_, C> {
    fn len(&self) -> usize {
        self.contents().len()
    }

    #[inline]
    fn unplaced_len(&self) -> Option<usize> {
        match self.resident() {
            Some((placement, view)) => placement.is_empty().then_some(view.len()),
            None if C::HAS_PARTS => Parts::unplaced_len(self.variable()),
            None => Some(self.len()),
        }
    }

    fn has_parts(&self) -> bool {
        C::HAS_PARTS
    }

    fn open<'a>(&'a mut self, parts: &mut Parts<'a>) {
        match self {
            Place::Shared(variable) => C::parts(variable, parts),
            Place::Exclusive(variable) => C::parts_mut(variable, parts),
        }
    }

    fn element_bytes(&self) -> usize {
        C::Element::LAYOUT.size
    }

    fn resident(&self) -> Option<(&Placement, Range<usize>)> {
        let vector = self.vector()?;
        Some((&vector.device, C::view(self.variable()).unwrap_or(0..vector.len())))
    }

    fn is_small_value(&self) -> bool {
        self.vector().is_none() && self.len() * self.element_bytes() <= MAX_BYTES_BY_VALUE
    }

    fn encoded(&self) -> SmallVec<[u8; 16]> {
        let mut bytes = smallvec![0; self.len() * self.element_bytes()];
        C::Element::encode_all(&self.contents().all(), &mut bytes);
        bytes
    }

    fn repeated(&self, is_folded: bool) -> Option<Vec<u8>> {
        match self.vector() {
            Some(vector) => Some(encoded(&[vector.repeated?])),
            None => is_folded.then(|| encoded(&self.contents().all())),
        }
    }

    fn put(&self, elements: Range<usize>, to: Outbound<'_>) {
        to.put(&self.contents().part(elements));
    }

    fn take(&mut self, elements: Range<usize>, from: Inbound<'_>) {
        if let Some(ContentsMut::Host(all)) = self.contents_mut() {
            from.take(&mut all[elements]);
        }
    }

    fn repeat(&mut self, len: usize) {
        if let Place::Exclusive(variable) = self {
            C::repeat(variable, len);
        }
    }

    fn fetch(&self) -> LocalBoxFuture<'_, ()> {
        match self.vector() {
            Some(vector) => Box::pin(vector.bring_to_host()),
            None => Box::pin(std::future::ready(())),
        }
    }

    fn outdate(&mut self) {
        if let Some(ContentsMut::Resident(vector)) = self.contents_mut() {
            vector.outdate_host();
        }
    }

    fn append(&mut self, tail: DeviceArray) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let tail = GpuVec::on_device(tail);
            if !self.vector().is_some_and(GpuVec::is_empty) {
                self.fetch().await;
                tail.bring_to_host().await;
            }
            if let Place::Exclusive(variable) = self {
                C::append(variable, tail);
            }
        })
    }
}

/// Whether a function that is named `swap` is std's.
pub fn is_std_swap<F>(_: &F) -> bool {
    std::any::type_name::<F>().starts_with("core::mem::swap<")
}

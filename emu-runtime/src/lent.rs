//! A captured variable of any type, as a launch sees it.

use crate::array::{DeviceArray, QUAD, Window};
use crate::fault::Pending;
use crate::gpu::{Gpu, GpuError, Inbound, Outbound, Permutation};
use crate::mirror::Mirror;
use crate::parts::Parts;
use crate::placement::Placement;
use crate::prepared::Need;
use emu_core::link::RowForm;
use emu_core::plan::Argument;
use futures_core::future::LocalBoxFuture;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

/// The typed end of a variable. For a view, its elements are those of the whole vector.
pub(crate) trait Variable {
    fn len(&self) -> usize;

    /// About the number that loops see, unless it is or holds a `GpuVec` with a copy on a device.
    fn unplaced_len(&self) -> Option<usize>;

    /// Whether it is a container, which a launch must [`Variable::open`].
    fn has_parts(&self) -> bool {
        false
    }

    fn open<'a>(&'a mut self, _parts: &mut Parts<'a>) {}

    /// If these are the elements of a sequence of rows, how those lie.
    fn row_form(&self) -> Option<RowForm> {
        None
    }

    fn element_bytes(&self) -> usize;

    /// For a `GpuVec` or a view of one, its device copy and the elements that loops see.
    fn resident(&self) -> Option<(&Placement, Range<usize>)> {
        None
    }

    /// Whether a program could take it by value.
    fn is_small_value(&self) -> bool;

    /// The bytes of such a value.
    fn encoded(&self) -> SmallVec<[u8; 16]>;

    /// The bytes of the element that it repeats. A `Vec` does so if it `is_folded`.
    fn repeated(&self, _is_folded: bool) -> Option<Vec<u8>> {
        None
    }

    fn put(&self, elements: Range<usize>, to: Outbound<'_>);

    fn take(&mut self, elements: Range<usize>, from: Inbound<'_>);

    /// See [`Turned`].
    fn turned(&mut self) -> Option<Turned<'_>> {
        None
    }

    /// Gives a folded vector `len` of its one element.
    fn repeat(&mut self, _len: usize) {}

    /// Gives a `GpuVec` a copy that does not depend on a device.
    fn fetch(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(std::future::ready(()))
    }

    /// Leaves a `GpuVec` with only its device copy.
    fn outdate(&mut self) {}

    /// Appends the elements that a loop has pushed.
    fn append(&mut self, tail: DeviceArray) -> LocalBoxFuture<'_, ()>;
}

/// An array that the host has in another order than loops do: its elements in the host's order, and
/// how to make the other of that.
pub(crate) type Turned<'a> = (Box<dyn Variable + 'a>, Permutation);

/// A guard, for the length of one launch.
pub struct Lent<'a> {
    pub(crate) variable: &'a mut dyn Variable,
    /// For a `GpuVec`, only a copy that is not complete until the launch has written it.
    pub(crate) mirror: &'a mut Mirror,
    pub(crate) afterwards: Afterwards,
}

/// What becomes of a variable's device copy after a launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Afterwards {
    /// Later loops may use it.
    Kept,
    /// Its guard ends, and the host gets what loops have written.
    Returned,
    /// Nothing reads the variable again.
    Dropped,
}

impl Lent<'_> {
    pub(crate) fn reborrow(&mut self) -> Lent<'_> {
        Lent { variable: self.variable, mirror: self.mirror, afterwards: self.afterwards }
    }

    pub(crate) fn is_last_use(&self) -> bool {
        self.afterwards == Afterwards::Dropped
    }

    pub(crate) fn is_resident(&self) -> bool {
        self.variable.resident().is_some()
    }

    /// Its number of elements, if it has them all and no device has any.
    #[inline]
    pub(crate) fn len_on_host(&self) -> Option<usize> {
        self.mirror.is_blank().then(|| self.variable.unplaced_len())?
    }

    /// The elements that loops see.
    pub(crate) fn view(&self) -> Range<usize> {
        self.variable.resident().map_or_else(|| 0..self.mirror.len(self.variable), |(_, view)| view)
    }

    /// The host must have the value if it goes `by_value`.
    pub(crate) fn describe(&self, by_value: bool) -> Argument {
        let (view, size) = (self.view(), self.variable.element_bytes() as u64);
        let start = (view.start as u64).wrapping_mul(size) % QUAD;
        Argument {
            len: view.len(),
            extent: start..(view.len() as u64).saturating_mul(size).saturating_add(start),
            shift: 0,
            value: if by_value { self.variable.encoded() } else { SmallVec::new() },
            is_last_use: self.is_last_use(),
            can_restore: self.can_restore(),
        }
    }

    pub(crate) fn can_restore(&self) -> bool {
        !self.mirror.is_newer() && !self.is_resident()
    }

    /// Adds the launches whose failure would have spoiled it.
    pub(crate) fn add_pending_to(&self, pending: &mut Pending) {
        if let Some((placement, _)) = self.variable.resident() {
            placement.with(|placed| pending.add(&placed.pending));
        }
    }

    /// Makes room on `gpu` for `elements` of its view. With `is_exact`, it takes no more.
    pub(crate) async fn reserve(
        &mut self,
        gpu: &Arc<Gpu>,
        elements: &Range<usize>,
        is_exact: bool,
    ) -> Result<(), GpuError> {
        let Some((placement, _)) = self.variable.resident() else {
            if self.mirror.array().is_some_and(|array| !array.is_on(gpu)) {
                self.mirror.write_back(self.variable).await;
            }
            return self.mirror.reserve(self.variable, gpu, elements, is_exact).await;
        };
        self.mirror.discard();
        if placement.with(|placed| placed.array.is_on(gpu)) == Some(true) {
            return Ok(());
        }
        self.variable.fetch().await;
        self.mirror.reserve(self.variable, gpu, &(0..self.variable.len()), true).await
    }

    /// Uploads what the device lacks of a `need` that it has room for.
    pub(crate) async fn update(&mut self, need: &Need) -> Result<(), GpuError> {
        if self.mirror.array().is_none() {
            return Ok(());
        }
        if !self.is_resident() {
            return self.mirror.update(self.variable, &need.touched, &need.overwritten).await;
        }
        // After a panic, a vector must not hold another buffer's leavings.
        let overwritten = if need.may_fail { 0..0 } else { self.absolute(&need.overwritten) };
        let all = 0..self.variable.len();
        self.mirror.update(self.variable, &all, &overwritten).await?;
        if let Some((placement, _)) = self.variable.resident().filter(|_| overwritten.is_empty()) {
            self.mirror.hand_over(placement);
        }
        Ok(())
    }

    fn absolute(&self, elements: &Range<usize>) -> Range<usize> {
        let start = self.view().start;
        start + elements.start..start + elements.end
    }

    /// The bytes that `elements` of its view take up in the whole sequence.
    pub(crate) fn bytes_of(&self, elements: &Range<usize>) -> Range<u64> {
        let (Range { start, end }, size) =
            (self.absolute(elements), self.variable.element_bytes() as u64);
        start as u64 * size..end as u64 * size
    }

    /// Lets `look` see the array that [`Lent::reserve`] has made sure of. `None` if another thread has
    /// since taken a shared `GpuVec` to another device.
    pub(crate) fn with_array<T>(
        &self,
        gpu: &Gpu,
        look: impl FnOnce(&DeviceArray) -> T,
    ) -> Option<T> {
        if let Some(array) = self.mirror.array() {
            return Some(look(array));
        }
        let (placement, _) = self.variable.resident()?;
        placement.with(|placed| placed.array.is_on(gpu).then(|| look(&placed.array)))?
    }

    /// The same, but then it sees a new copy, which no other thread can take.
    pub(crate) async fn with_sure_array<T>(
        &mut self,
        gpu: &Arc<Gpu>,
        look: impl Fn(&DeviceArray) -> T,
    ) -> Result<T, GpuError> {
        if let Some(seen) = self.with_array(gpu, &look) {
            return Ok(seen);
        }
        let all = 0..self.variable.len();
        self.mirror.reserve(self.variable, gpu, &all, true).await?;
        self.mirror.update(self.variable, &all, &(0..0)).await?;
        Ok(look(self.mirror.array().expect("it was just reserved")))
    }

    pub(crate) fn size_of(&self, elements: &Range<usize>) -> u64 {
        elements.len() as u64 * self.variable.element_bytes() as u64
    }

    /// The one of its buffers that serves for a `need`, if one does.
    pub(crate) fn window_in_place(&self, gpu: &Gpu, need: &Need) -> Option<Window> {
        let bytes = self.bytes_of(&need.touched);
        let found = self.with_array(gpu, |array| array.window(&bytes))?;
        found.filter(|window| {
            !need.is_anchored
                || bytes.is_empty()
                || window.origin == bytes.start - bytes.start % QUAD
        })
    }

    /// A new buffer with a copy of the elements that a `need` touches.
    pub(crate) async fn copied_window(
        &mut self,
        gpu: &Arc<Gpu>,
        need: &Need,
    ) -> Result<Window, GpuError> {
        let bytes = self.bytes_of(&need.touched);
        let origin = bytes.start - bytes.start % QUAD;
        let window = Window { buffer: Arc::new(gpu.allocate(bytes.end - origin).await?), origin };
        self.with_sure_array(gpu, |array| array.copy_to(&window, &bytes)).await??;
        Ok(window)
    }

    /// Notes that dispatches, which may yet turn out to have failed, write `elements` of its view.
    pub(crate) fn wrote(&mut self, elements: &Range<usize>, pending: &Pending) {
        let Some((placement, _)) = self.variable.resident() else {
            return self.mirror.wrote(self.variable, elements.clone());
        };
        self.mirror.hand_over(placement);
        placement.with(|placed| placed.pending.add(pending));
        self.variable.outdate();
    }

    /// Makes the host's copy current, unless it is a `GpuVec`, which does that on demand.
    pub(crate) async fn move_to_host(&mut self) {
        self.mirror.write_back(self.variable).await;
    }
}

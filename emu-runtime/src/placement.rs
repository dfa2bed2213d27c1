//! The device's side of a `GpuVec`, which does not depend on the type of its elements.

use crate::array::DeviceArray;
use crate::fault::Pending;
use crate::gpu::{GpuError, Inbound, Outbound};
use crate::lock::lock;
use crate::wait::block;
use futures_core::future::BoxFuture;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

#[derive(Default)]
pub(crate) struct Placement(OnceLock<Mutex<Placed>>);

#[derive(Clone)]
pub(crate) struct Placed {
    pub array: DeviceArray,
    /// The launches whose failure would have spoiled it.
    pub pending: Pending,
}

impl Placement {
    pub fn of(array: DeviceArray, pending: Pending) -> Placement {
        Placement(Mutex::new(Placed { array, pending }).into())
    }

    /// `None` if there is no copy on a device.
    pub fn with<T>(&self, change: impl FnOnce(&mut Placed) -> T) -> Option<T> {
        self.0.get().map(|placed| change(&mut lock(placed)))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    /// The same with no atomic load, so that a loop asks only once.
    #[inline]
    pub fn stays_empty(&mut self) -> bool {
        self.0.get_mut().is_none()
    }

    pub fn set(&self, array: DeviceArray) {
        let placed = Placed { array, pending: Pending::default() };
        let own = self.0.get_or_init(|| Mutex::new(placed.clone()));
        *lock(own) = placed;
    }

    fn get(&self) -> Placed {
        self.with(|placed| placed.clone()).expect("the elements are somewhere")
    }

    /// Downloads `elements`, even if a loop that wrote them has failed.
    ///
    /// # Panics
    ///
    /// If the device is lost.
    pub fn read<'a>(
        &self,
        elements: Range<usize>,
        take: &'a mut (dyn FnMut(Range<usize>, Inbound<'_>) + Send),
    ) -> BoxFuture<'a, ()> {
        let Placed { array, mut pending } = self.get();
        Box::pin(async move {
            if let Err(error) = array.download(elements, false, take).await {
                // This panic stands for those of the loops that did not finish.
                pending.settle().await;
                error.raise_unreadable(&array.gpu);
            }
        })
    }

    pub fn write(
        &mut self,
        elements: Range<usize>,
        put: &mut dyn FnMut(Range<usize>, Outbound<'_>),
    ) -> Result<(), GpuError> {
        block(self.get().array.upload(elements, put))
    }

    /// Panics if a loop that wrote the elements has failed and not yet said so.
    pub fn check(&self) -> BoxFuture<'static, ()> {
        let mut pending = self.with(|placed| placed.pending.clone()).unwrap_or_default();
        Box::pin(async move { pending.raise().await })
    }

    /// Waits if the host is far ahead of the device. Whoever reads the elements learns of a failure.
    pub fn throttle(&self) {
        if let Some(gpu) = self.with(|placed| placed.array.gpu.clone()) {
            _ = block(gpu.throttle());
        }
    }

    pub fn duplicate(&self) -> Result<Placement, GpuError> {
        let Placed { array, pending } = self.get();
        let copy = block(array.another())?;
        copy.adopt(&array, &array.room)?;
        Ok(Placement::of(copy, pending))
    }
}

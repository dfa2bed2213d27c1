//! Keeps a variable on the device over a run of statements.

use crate::Device;
use crate::array::DeviceArray;
use crate::capture::{Capture, Contents, ContentsMut};
use crate::fault::Pending;
use crate::gpu::{Buffer, Gpu, GpuError};
use crate::gpu_type::{GpuType, encoded};
use emu_core::plan::Argument;
use std::sync::Arc;

/// Holds a variable's borrow while its device copy may be the newer one, so that the host cannot see
/// stale data. It writes the copy back when it is dropped, in a panic too.
pub struct Guard<'a, C: Capture + ?Sized> {
    place: Place<'a, C>,
    /// A `GpuVec` has its own instead.
    mirror: Mirror,
    /// Whether the variable owns its data, and nothing uses it after the guard.
    is_dead: bool,
    /// Whether the guard ends with the launch that it was last passed to.
    is_ending: bool,
}

enum Place<'a, C: ?Sized> {
    Shared(&'a C),
    Exclusive(&'a mut C),
}

#[derive(Default)]
struct Mirror {
    array: Option<DeviceArray>,
    /// Whether loops have written the array.
    is_newer: bool,
    /// The real length of a vector that so far holds only the element to repeat.
    repeats: Option<usize>,
}

/// A [`Guard`] of any type, as a launch sees it.
#[allow(private_interfaces, missing_docs)]
pub trait Lent {
    fn describe(&mut self, by_value: bool) -> Argument;

    /// The buffer that holds the variable on `gpu`, where it goes first if need be.
    fn bind(&mut self, gpu: &Arc<Gpu>) -> Result<Arc<Buffer>, GpuError>;

    /// For a `GpuVec`, the launches whose failure would have spoiled it.
    fn pending(&self) -> Option<Pending>;

    /// Notes that the bound buffer is being written.
    fn wrote(&mut self, pending: &Pending);

    /// Appends the `len` elements that a loop has pushed.
    fn append(&mut self, tail: DeviceArray, len: usize);

    /// Throws away what was written since [`Argument::can_restore`] held.
    fn restore(&mut self);

    /// Makes the host's copy the current one.
    fn move_to_host(&mut self);
}

pub(crate) fn describe_all(lent: &mut [&mut dyn Lent], by_value: &[bool]) -> Vec<Argument> {
    lent.iter_mut().zip(by_value).map(|(guard, by_value)| guard.describe(*by_value)).collect()
}

impl<'a, C: Capture + ?Sized> Guard<'a, C> {
    fn new(place: Place<'a, C>, is_dead: bool) -> Self {
        Guard { place, mirror: Mirror::default(), is_dead, is_ending: false }
    }

    /// For a variable that loops only read.
    pub fn shared(variable: &'a C) -> Self {
        Guard::new(Place::Shared(variable), false)
    }

    /// For one that they may write.
    pub fn exclusive(variable: &'a mut C) -> Self {
        Guard::new(Place::Exclusive(variable), false)
    }

    /// For one that nothing names afterwards.
    pub fn last(variable: &'a mut C) -> Self {
        Guard::new(Place::Exclusive(variable), C::OWNS)
    }

    /// Makes the vector stand for `len` of its one element.
    pub fn repeated(mut self, len: usize) -> Self {
        self.mirror.repeats = Some(len);
        self
    }

    /// The variable's number of elements.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.mirror.repeats.unwrap_or(match self.place.contents() {
            Contents::Host(elements) => elements.len(),
            Contents::Resident(vector) => vector.len(),
        })
    }

    /// Starts the upload now. If that fails, the launch tries again and reports it.
    pub fn load(&mut self) {
        if let Some(gpu) = Device::current().gpu() {
            _ = self.bind(gpu);
        }
    }

    /// The guard, for a launch.
    pub fn argument(&mut self, is_ending: bool) -> &mut dyn Lent {
        self.is_ending = is_ending;
        self
    }

    /// Calls `swap` on the two variables. If it is std's, their device copies change places too.
    pub fn swap<F: FnOnce(&mut C, &mut C)>(swap: F, a: &mut Guard<'_, C>, b: &mut Guard<'_, C>) {
        if is_std_swap::<F>() {
            std::mem::swap(&mut a.mirror, &mut b.mirror);
        } else {
            a.move_to_host();
            b.move_to_host();
        }
        if let (Place::Exclusive(a), Place::Exclusive(b)) = (&mut a.place, &mut b.place) {
            swap(a, b);
        }
    }
}

impl<C: Capture + ?Sized> Place<'_, C> {
    fn contents(&self) -> Contents<'_, C::Element> {
        match self {
            Place::Shared(variable) => C::contents(variable),
            Place::Exclusive(variable) => C::contents(variable),
        }
    }

    fn contents_mut(&mut self) -> Option<ContentsMut<'_, C::Element>> {
        if let Place::Exclusive(variable) = self { C::contents_mut(variable) } else { None }
    }
}

#[allow(private_interfaces)]
impl<C: Capture + ?Sized> Lent for Guard<'_, C> {
    fn describe(&mut self, by_value: bool) -> Argument {
        if by_value && self.mirror.is_newer {
            self.move_to_host();
        }
        let (len, is_last_use) = (self.len(), self.is_dead && self.is_ending);
        let value = match self.place.contents() {
            Contents::Host(elements) if by_value => encoded(elements),
            _ => Vec::new(),
        };
        let extent = 0..(len as u64).saturating_mul(C::Element::LAYOUT.size as u64);
        let can_restore =
            !self.mirror.is_newer && matches!(self.place.contents(), Contents::Host(_));
        Argument { len, extent, value, is_last_use, can_restore }
    }

    fn bind(&mut self, gpu: &Arc<Gpu>) -> Result<Arc<Buffer>, GpuError> {
        match &self.mirror.array {
            Some(array) if array.is_on(gpu) => return Ok(array.buffer.clone()),
            Some(_) => self.move_to_host(),
            None => {}
        }
        let array = match (self.place.contents(), self.mirror.repeats) {
            (Contents::Resident(vector), _) => return vector.bind(gpu),
            (Contents::Host(elements), Some(len)) => DeviceArray::filled(gpu, elements[0], len)?,
            (Contents::Host(elements), None) => DeviceArray::from_slice(gpu, elements)?,
        };
        Ok(self.mirror.array.insert(array).buffer.clone())
    }

    fn pending(&self) -> Option<Pending> {
        if let Contents::Resident(vector) = self.place.contents() {
            Some(vector.pending())
        } else {
            None
        }
    }

    fn wrote(&mut self, pending: &Pending) {
        match self.place.contents_mut() {
            Some(ContentsMut::Resident(vector)) => vector.wrote(pending),
            _ => self.mirror.is_newer = self.mirror.array.is_some(),
        }
    }

    fn append(&mut self, tail: DeviceArray, len: usize) {
        self.move_to_host();
        if let Place::Exclusive(variable) = &mut self.place {
            C::append(variable, crate::GpuVec::on_device(tail, len));
        }
    }

    fn restore(&mut self) {
        (self.mirror.array, self.mirror.is_newer) = (None, false);
    }

    fn move_to_host(&mut self) {
        let Mirror { array, is_newer, repeats } = std::mem::take(&mut self.mirror);
        if let (Place::Exclusive(variable), Some(len)) = (&mut self.place, repeats) {
            C::repeat(variable, len);
        }
        if let (Some(array), Some(ContentsMut::Host(elements))) =
            (array.filter(|_| is_newer), self.place.contents_mut())
        {
            array.read(0, elements);
        }
    }
}

impl<C: Capture + ?Sized> Drop for Guard<'_, C> {
    fn drop(&mut self) {
        if !self.is_dead {
            self.move_to_host();
        }
    }
}

pub(crate) fn is_std_swap<F>() -> bool {
    std::any::type_name::<F>().starts_with("core::mem::swap<")
}

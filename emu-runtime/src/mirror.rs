//! The device's copy of a variable whose elements are in ordinary memory.

use crate::array::{DeviceArray, granule};
use crate::gpu::{Gpu, GpuError, Request, SMALL_BYTES};
use crate::lent::Variable;
use crate::parts::PartMirrors;
use crate::placement::Placement;
use foldhash::HashMap;
use rangemap::RangeSet;
use std::ops::Range;
use std::sync::Arc;

/// Fewer bytes are put in order on the host sooner than a kernel starts.
const LEAST_TURNED_BYTES: u64 = 256 << 10;

/// It is small and quick to drop, since a loop on the host has one for each variable too.
#[derive(Default)]
pub(crate) struct Mirror {
    copy: Option<Box<DeviceCopy>>,
    /// The real length of a vector that so far holds only the element to repeat.
    pub repeats: Option<usize>,
    /// For a container, which has no copy of its own.
    pub parts: Option<Box<PartMirrors>>,
}

struct DeviceCopy {
    array: DeviceArray,
    /// The elements that the array has, in runs of whole words.
    current: RangeSet<usize>,
    /// Those of them that loops have written.
    newer: RangeSet<usize>,
    /// Those that the latest launch did without, because it was to overwrite them.
    spared: Vec<Range<usize>>,
    /// The runs of `newer` that are already on their way to the host.
    requests: HashMap<Range<usize>, Request>,
}

impl Mirror {
    pub fn array(&self) -> Option<&DeviceArray> {
        self.copy.as_ref().map(|copy| &copy.array)
    }

    #[inline]
    pub fn is_newer(&self) -> bool {
        self.copy.as_ref().is_some_and(|copy| !copy.newer.is_empty())
            || self.parts.as_ref().is_some_and(|parts| parts.mirrors.iter().any(Mirror::is_newer))
    }

    /// Whether the variable is just as the host's code sees it.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.copy.is_none() && self.repeats.is_none() && self.parts.is_none()
    }

    #[inline]
    pub fn len(&self, variable: &dyn Variable) -> usize {
        self.repeats.unwrap_or_else(|| variable.len())
    }

    /// `elements`, and their neighbours in the same words.
    fn widened(&self, variable: &dyn Variable, elements: &Range<usize>) -> Range<usize> {
        let unit = granule(variable.element_bytes(), 4);
        elements.start / unit * unit..elements.end.next_multiple_of(unit).min(self.len(variable))
    }

    pub fn has_room(&self, elements: &Range<usize>) -> bool {
        let holds = |room: &Range<usize>| room.start <= elements.start && elements.end <= room.end;
        self.array().is_some_and(|array| elements.is_empty() || holds(&array.room))
    }

    /// Makes room on `gpu` for `elements`. An array on another device must have been given up.
    pub async fn reserve(
        &mut self,
        variable: &dyn Variable,
        gpu: &Arc<Gpu>,
        elements: &Range<usize>,
        is_exact: bool,
    ) -> Result<(), GpuError> {
        self.copy.iter_mut().for_each(|copy| copy.spared.clear());
        let (wanted, len) = (self.widened(variable, elements), self.len(variable));
        let wanted = match &self.copy {
            _ if self.has_room(&wanted) => return Ok(()),
            // Growing by steps would copy the same elements again and again.
            Some(_) => 0..len,
            None if !is_exact && wanted.len() >= len / 2 => 0..len,
            None => wanted,
        };
        let array = DeviceArray::allocate(gpu, variable.element_bytes(), wanted).await?;
        if let Some(copy) = &mut self.copy {
            copy.current.iter().try_for_each(|elements| array.adopt(&copy.array, elements))?;
            copy.array = array;
        } else {
            let (current, newer, spared, requests) = Default::default();
            self.copy = Some(Box::new(DeviceCopy { array, current, newer, spared, requests }));
        }
        Ok(())
    }

    /// Brings the reserved elements `touched` up to date, but for those about to be `overwritten`.
    pub async fn update(
        &mut self,
        variable: &mut dyn Variable,
        touched: &Range<usize>,
        overwritten: &Range<usize>,
    ) -> Result<(), GpuError> {
        let (wanted, len) = (self.widened(variable, touched), self.len(variable));
        let DeviceCopy { array, current, newer, spared, .. } =
            self.copy.as_deref_mut().expect("there is room for them");
        if wanted.is_empty() || current.gaps(&wanted).next().is_none() {
            return Ok(());
        }
        let mut missing: RangeSet<usize> = current.gaps(&wanted).collect();
        let unit = granule(variable.element_bytes(), 4);
        let end = if overwritten.end == len { len } else { overwritten.end / unit * unit };
        let needless = overwritten.start.next_multiple_of(unit)..end;
        if !needless.is_empty() {
            spared.extend(current.gaps(&needless));
            missing.remove(needless);
        }
        if newer.is_empty()
            && let Some(spare) = room_to_turn(array, &missing, variable).await
            && let Some((turned, how)) = variable.turned()
        {
            spare.upload(0..len, |own, to| turned.put(own, to)).await?;
            spare.permute_to(array, &how)?;
            current.insert(0..len);
            return Ok(());
        }
        for elements in missing {
            match variable.repeated(self.repeats.is_some()) {
                Some(element) => array.fill(elements.clone(), &element).await?,
                None => array.upload(elements.clone(), |own, to| variable.put(own, to)).await?,
            }
            current.insert(elements);
        }
        Ok(())
    }

    /// Notes that dispatches write `elements`, which [`Mirror::update`] was told about.
    pub fn wrote(&mut self, variable: &dyn Variable, elements: Range<usize>) {
        let words = self.widened(variable, &elements);
        self.copy.iter_mut().for_each(|copy| copy.requests.clear());
        if let Some(copy) = &mut self.copy
            && !elements.is_empty()
            && copy.newer.gaps(&elements).next().is_some()
        {
            copy.current.insert(words);
            copy.newer.insert(elements);
        }
    }

    /// Begins [`Mirror::write_back`], if so little is to move that its time is that of the wait.
    pub fn request(&mut self) {
        let Some(DeviceCopy { array, newer, requests, .. }) = self.copy.as_deref_mut() else {
            return;
        };
        let all = array.bytes_of(&(0..newer.iter().map(Range::len).sum()));
        if all.end <= SMALL_BYTES as u64 {
            requests
                .extend(newer.iter().filter_map(|own| Some((own.clone(), array.request(own)?))));
        }
    }

    /// After a launch has failed, keeps another buffer's leavings from being written back in the
    /// places that it was to overwrite.
    pub fn discard_spared(&mut self) {
        let Some(copy) = self.copy.as_deref_mut() else { return };
        for elements in copy.spared.drain(..) {
            copy.current.remove(elements.clone());
            copy.newer.remove(elements);
        }
    }

    /// Makes a complete array, if there is one, a `GpuVec`'s own.
    pub fn hand_over(&mut self, placement: &Placement) {
        if let Some(copy) = self.copy.take() {
            placement.set(copy.array);
        }
    }

    /// Forgets the array, and whatever loops have written there.
    pub fn discard(&mut self) {
        (self.copy, self.parts) = (None, None);
    }

    /// Makes the host's copy the only one.
    ///
    /// # Panics
    ///
    /// If the device is lost, unless this thread is already panicking.
    pub async fn write_back(&mut self, variable: &mut dyn Variable) {
        if let Some(mut parts) = self.parts.take() {
            for (mut part, mirror) in parts.open(variable).into_iter().zip(&mut parts.mirrors) {
                Box::pin(mirror.write_back(&mut *part)).await;
            }
        }
        self.repeats.take().inspect(|len| variable.repeat(*len));
        let Some(mut copy) = self.copy.take() else { return };
        if let Err(error) = copy.download(variable).await
            && !crate::platform::is_unwinding()
        {
            error.raise_unreadable(&copy.array.gpu);
        }
    }
}

impl DeviceCopy {
    async fn download(&mut self, variable: &mut dyn Variable) -> Result<(), GpuError> {
        let DeviceCopy { array, current, newer, requests, .. } = self;
        if let Some(spare) = room_to_turn(array, newer, variable).await {
            // In the host's order the elements that have not changed lie among the others.
            for elements in current.gaps(&array.room) {
                array.upload(elements, |own, to| variable.put(own, to)).await?;
            }
            let (mut turned, how) = variable.turned().expect("there is room for that");
            array.permute_to(&spare, &how.inverse())?;
            return spare
                .download(array.room.clone(), true, |own, from| turned.take(own, from))
                .await;
        }
        for elements in newer.iter().cloned() {
            match requests.remove(&elements) {
                Some(own) => array.gpu.receive(own, |from| variable.take(elements, from)).await?,
                None => {
                    array.download(elements, true, |own, from| variable.take(own, from)).await?
                }
            }
        }
        Ok(())
    }
}

/// Room for all of `variable` in the host's order, if it pays to move that rather than these `elements`.
async fn room_to_turn(
    array: &DeviceArray,
    elements: &RangeSet<usize>,
    variable: &mut dyn Variable,
) -> Option<DeviceArray> {
    let (count, len) = (elements.iter().map(Range::len).sum(), variable.len());
    let pays = count >= len / 2 && array.bytes_of(&(0..count)).end >= LEAST_TURNED_BYTES;
    (pays && array.is_whole(len) && variable.turned().is_some()).then_some(())?;
    Box::pin(array.another()).await.ok()
}

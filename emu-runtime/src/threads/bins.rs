//! Slices that a loop changes only by one operation, as a histogram does. If its iterations have no
//! parts of their own there, each thread counts in private bins, which are joined at the end.

use super::part::Opened;
use super::{Fold, Indexed, Outlook, Parts, Total, Windowed};
use crate::GpuType;

/// The most that all the threads' bins for one slice take.
const MAX_PRIVATE_BYTES: usize = 64 << 20;
/// What making, clearing and joining a byte of bins costs.
const NANOSECONDS_FOR_A_BYTE: f64 = 0.25;

/// A slice or an array. An array's bins are arrays too, so that its length stays a constant.
#[doc(hidden)]
pub trait Bins: Windowed + AsMut<[Self::Bin]> {
    type Bin: Copy + Send + 'static;

    fn filled(bin: Self::Bin, len: usize) -> Box<Self>;
}

impl<T: Copy + Send + 'static> Bins for [T] {
    type Bin = T;

    fn filled(bin: T, len: usize) -> Box<[T]> {
        vec![bin; len].into()
    }
}

impl<T: GpuType, const N: usize> Bins for [T; N] {
    type Bin = T;

    fn filled(bin: T, _: usize) -> Box<[T; N]> {
        <[T]>::filled(bin, N).try_into().unwrap_or_else(|_| unreachable!("there are that many"))
    }
}

/// Such a slice or part of it. `OP` spells the operation as for a [`Total`].
pub struct Binned<'a, W: Bins + ?Sized, const OP: char> {
    indexed: Indexed<'a, W>,
    /// The most demanding way in which its updates may be regrouped.
    allowed: Fold,
    is_checked: bool,
    /// What each bin starts from and their number, if this is for a stretch that gets private ones.
    blank: Option<(W::Bin, usize)>,
    /// Those that no stretch is using, or a stretch's own.
    private: Vec<Box<W>>,
}

impl<'a, W: Bins + ?Sized> Indexed<'a, W> {
    /// `is_checked` is as for [`Total::fold`].
    #[inline]
    pub fn binned<const OP: char>(self, allowed: Fold, is_checked: bool) -> Binned<'a, W, OP> {
        Binned { indexed: self, allowed, is_checked, blank: None, private: Vec::new() }
    }
}

/// Method lookup comes to this for a value with its own `Index`.
#[doc(hidden)]
pub trait Unbinned: Sized {
    fn binned<const OP: char>(self, _: Fold, _: bool) -> Self {
        self
    }
}

impl<W: ?Sized> Unbinned for Indexed<'_, W> {}

impl<W: Bins + ?Sized, const OP: char> Binned<'_, W, OP> {
    /// See [`Indexed::open`].
    #[inline]
    pub fn open(&mut self) -> Opened<'_, W> {
        let Some((blank, len)) = self.blank else { return self.indexed.open() };
        if self.private.is_empty() {
            self.private.push(W::filled(blank, len));
        }
        (&mut self.private[0], 0, None)
    }

    fn all(&mut self) -> &mut [W::Bin] {
        self.indexed.open().0.as_mut()
    }
}

impl<W: Bins + ?Sized, const OP: char> Parts for Binned<'_, W, OP> {
    fn are_usable(&self) -> bool {
        self.indexed.are_usable()
    }

    fn divide(&mut self, outlook: &Outlook) -> usize {
        let threads = self.indexed.divide(outlook);
        let total = self.all().first().map(|first| Total::<_, OP>::new(*first));
        if threads > 1 || total.is_none_or(|total| total.fold(self.is_checked) > self.allowed) {
            return threads;
        }
        // More threads shorten the loop, and lengthen the joining.
        let bytes = size_of_val(self.all());
        let best = (outlook.nanoseconds / (NANOSECONDS_FOR_A_BYTE * bytes as f64)).sqrt();
        if best < 3.0 { 1 } else { (best as usize).min(MAX_PRIVATE_BYTES / bytes) }
    }

    fn split_front(&mut self, end: usize) -> Self {
        let (indexed, blank) = match self.indexed.is_divided() {
            true => (self.indexed.split_front(end), None),
            false => {
                let all = self.all();
                (Indexed::none(), Some((Total::<_, OP>::new(all[0]).blank(), all.len())))
            }
        };
        Binned { indexed, blank, private: Vec::from_iter(self.private.pop()), ..*self }
    }

    fn take_back(&mut self, front: Self) {
        self.private.extend(front.private);
    }

    fn finish(&mut self) {
        while let Some(mut private) = self.private.pop() {
            for (own, term) in self.all().iter_mut().zip(W::as_mut(&mut private)) {
                *own = Total::<_, OP>::new(*term).join(*own, *term);
            }
        }
    }
}

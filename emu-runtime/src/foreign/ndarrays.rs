//! `ndarray`. Whatever its strides, an array goes to the device in row-major order with no gaps.
//! The linker sees a tuple of those elements and the length of each axis.

use crate::GpuType;
use crate::capture::Capture;
use crate::gathered::{Fixed, Gathered, Scattered, blank};
use crate::gpu::{Inbound, Permutation};
use crate::guard::Place;
use crate::lent::Turned;
use crate::parts::Parts;
use crate::threads::Windowed;
use crate::witness::Indexed;
use emu_core::link::DataType;
use ndarray::{
    Array, ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Axis, AxisDescription, Dim, Dimension,
    RawData, Slice, Zip,
};
use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

type Axes<const N: usize> = Dim<[usize; N]>;

/// An array whose elements are not in order in memory, or have others between them.
enum Strided<'a, T, D> {
    Shared(ArrayView<'a, T, D>),
    Exclusive(ArrayViewMut<'a, T, D>),
}

impl<T, D> Strided<'_, T, D> {
    fn array(&self) -> &ArrayRef<T, D> {
        match self {
            Strided::Shared(view) => view,
            Strided::Exclusive(view) => view,
        }
    }
}

/// A box of an array whose elements have consecutive numbers in row-major order.
struct Block<D> {
    numbers: Range<usize>,
    corner: D,
    shape: D,
}

impl<D: Dimension> Block<D> {
    /// Those that make up `elements` of an array of this `shape`, with at `most` so many each.
    fn all(shape: D, elements: Range<usize>, most: usize) -> impl Iterator<Item = Block<D>> {
        let mut first = elements.start;
        std::iter::from_fn(move || {
            let room = Some(most.min(elements.end - first)).filter(|room| *room > 0)?;
            let (mut corner, mut own, mut len) = (shape.clone(), shape.clone(), 1);
            let (mut rest, mut is_whole) = (first, true);
            for axis in (0..shape.ndim()).rev() {
                (corner[axis], rest) = (rest % shape[axis], rest / shape[axis]);
                own[axis] = if is_whole { (room / len).min(shape[axis] - corner[axis]) } else { 1 };
                (len, is_whole) = (len * own[axis], is_whole && own[axis] == shape[axis]);
            }
            first += len;
            Some(Block { numbers: first - len..first, corner, shape: own })
        })
    }

    fn along(&self, axis: AxisDescription) -> Slice {
        let (start, len) = (self.corner[axis.axis.0], self.shape[axis.axis.0]);
        Slice::from(start..start + len)
    }
}

/// The axis along which a block of the user's array has runs of neighbours, unless that is the last.
fn dense_axis<T, D: Dimension>(block: &ArrayRef<T, D>) -> Option<Axis> {
    let long = block.axes().filter(|own| own.len >= LEAST_RUN);
    let axis = long.min_by_key(|own| own.stride.abs())?.axis;
    (axis.0 + 1 < block.ndim()).then_some(axis)
}

/// Goes `along` that axis, so that each cache line and page of the user's is visited once.
fn assign<T: Copy, D: Dimension>(
    to: &mut ArrayRef<T, D>,
    from: &ArrayRef<T, D>,
    along: Option<Axis>,
) {
    let Some(axis) = along else { return to.assign(from) };
    Zip::from(to.lanes_mut(axis)).and(from.lanes(axis)).for_each(|mut to, from| to.assign(&from));
}

/// Shorter runs cost more to set up than they save.
const LEAST_RUN: usize = 8;
const FITS: &str = "they are the block's elements";

impl<T: GpuType, D: Dimension> Scattered for Strided<'_, T, D> {
    type Element = T;

    fn len(&self) -> usize {
        self.array().len()
    }

    fn gather(&self, elements: Range<usize>) -> Cow<'_, [T]> {
        let array = self.array();
        if let Some(all) = array.as_slice() {
            return Cow::Borrowed(&all[elements]);
        }
        let mut values = blank(elements.len());
        for block in Block::all(array.raw_dim(), elements.clone(), usize::MAX) {
            let own = &mut values[block.numbers.start - elements.start..][..block.numbers.len()];
            let mut own = ArrayViewMut::from_shape(block.shape.clone(), own).expect(FITS);
            let from = array.slice_each_axis(|axis| block.along(axis));
            assign(&mut own, &from, dense_axis(&from));
        }
        Cow::Owned(values)
    }

    fn scatter(&mut self, elements: Range<usize>, from: Inbound<'_>) {
        let Strided::Exclusive(array) = self else { return };
        if let Some(all) = array.as_slice_mut() {
            return from.take(&mut all[elements]);
        }
        let blocks = Block::all(array.raw_dim(), elements.clone(), Inbound::piece_len::<T>());
        let pieces = blocks.map(|block| {
            let mut own = array.raw_view_mut();
            own.slice_each_axis_inplace(|axis| block.along(axis));
            // SAFETY: the array stays borrowed exclusively while the views last, its indices name
            // different elements, and no two blocks have an index in common.
            (unsafe { own.deref_into_view_mut() }, block)
        });
        from.deal(pieces, |(mut own, Block { numbers, shape, .. }), from| {
            let mut values = blank(numbers.len());
            from.take_from(numbers.start - elements.start, &mut values);
            let axis = dense_axis(&own);
            assign(&mut own, &ArrayView::from_shape(shape, &values).expect(FITS), axis);
        });
    }

    fn turned(&mut self) -> Option<Turned<'_>> {
        let (array, mut order) = (self.array(), self.array().raw_dim());
        dense_axis(array)?;
        order.slice_mut().iter_mut().enumerate().for_each(|(axis, own)| *own = axis);
        order.slice_mut().sort_by_key(|axis| Reverse(array.strides()[*axis].unsigned_abs()));
        let back = Permutation { lengths: array.shape().into(), order: order.slice().into() };
        let turned = match self {
            Strided::Shared(view) => Strided::Shared(view.view().permuted_axes(order)),
            Strided::Exclusive(view) => Strided::Exclusive(view.view_mut().permuted_axes(order)),
        };
        Some((Box::new(Gathered(turned)), back.inverse()))
    }
}

fn add_array<'a, T: GpuType, D: Dimension>(
    array: Place<'a, ArrayRef<T, D>>,
    parts: &mut Parts<'a>,
) {
    const IN_ORDER: &str = "its layout is standard";
    let (shape, is_plain) = (array.variable().raw_dim(), array.variable().is_standard_layout());
    match array {
        Place::Shared(array) if is_plain => parts.add(array.as_slice().expect(IN_ORDER)),
        Place::Exclusive(array) if is_plain => parts.add_mut(array.as_slice_mut().expect(IN_ORDER)),
        Place::Shared(array) => parts.add_scattered(Strided::Shared(array.view())),
        Place::Exclusive(array) => parts.add_scattered(Strided::Exclusive(array.view_mut())),
    }
    (0..shape.ndim()).for_each(|axis| parts.add_scattered(Fixed([shape[axis]])));
}

/// An array or a view that loops can use, with elements `T` and `N` axes.
pub trait NdArray<T, const N: usize> {}

macro_rules! arrays {
    ($($ty:ty => $writable:literal $(, $parts_mut:ident)?;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: GpuType, const N: usize> Capture for $ty
        where
            Axes<N>: Dimension,
        {
            crate::container!();

            fn data_type() -> DataType {
                let lengths = (0..N).map(|_| DataType { writable: false, ..usize::data_type() });
                let parts = [<[T]>::data_type()].into_iter().chain(lengths).map(Ok);
                let names = &["0", "1", "2", "3", "4", "5", "6"][..=N];
                DataType { writable: $writable, ..DataType::of_fields("", names, parts.collect(), None) }
            }

            fn parts<'a>(&'a self, parts: &mut Parts<'a>) {
                add_array::<T, Axes<N>>(Place::Shared(self), parts);
            }

            $(fn $parts_mut<'a>(&'a mut self, parts: &mut Parts<'a>) {
                add_array::<T, Axes<N>>(Place::Exclusive(self), parts);
            })?
        }

        impl<T, const N: usize> NdArray<T, N> for $ty {}
    )*};
}

arrays! {
    ArrayRef<T, Axes<N>> => true, parts_mut;
    Array<T, Axes<N>> => true, parts_mut;
    ArrayViewMut<'_, T, Axes<N>> => true, parts_mut;
    ArrayView<'_, T, Axes<N>> => false;
}

impl<T, D> Indexed for ArrayRef<T, D> {
    type Base = Self;
}

impl<S: RawData<Elem = T>, D, T> Indexed for ArrayBase<S, D, T> {
    type Base = ArrayRef<T, D>;
}

impl<T, D> Windowed for ArrayRef<T, D> {}
impl<S: RawData<Elem = T>, D, T> Windowed for ArrayBase<S, D, T> {}

pub mod methods {
    use super::{Axes, NdArray};
    use crate::GpuType;
    use emu_macro::foreign;
    use ndarray::iter::{AxisIter, AxisIterMut, IndexedIter, IndexedIterMut, Iter, IterMut};
    use ndarray::{ArrayRef, ArrayView1, ArrayViewMut1, Ix1, Ix2};
    use num_traits::Zero;

    /// `Index` and `IndexMut` for each spelling of an index, and what else depends on the number of
    /// axes. Each `$at` is an index, and `$axis` the part with its axis's length.
    macro_rules! axes {
        ($count:literal, $dense:ty, $tuple:ty: $($at:ident $axis:tt),*) => {
            axes!(@index $count, $dense, [$($at),*]: [usize; $count], $($at $axis),*);
            axes!(@index $count, $dense, ($($at),*): $tuple, $($at $axis),*);

            #[foreign($dense)]
            impl<A: NdArray<T, $count> + ?Sized, T: GpuType> A {
                fn dim(&self) -> $tuple {
                    ($(self.$axis),*)
                }

                fn shape(&self) -> &[usize] {
                    &[$(self.$axis),*]
                }
            }
        };
        (@index $count:literal, $dense:ty, $pattern:tt: $index:ty, $($at:ident $axis:tt),*) => {
            axes!(@one Index index [] $count, $dense, $pattern: $index, $($at $axis),*);
            axes!(@one IndexMut index_mut [mut] $count, $dense, $pattern: $index, $($at $axis),*);
        };
        (@one $name:ident $method:ident [$($mutable:tt)?] $count:literal, $dense:ty, $pattern:tt: $index:ty, $($at:ident $axis:tt),*) => {
            #[foreign($dense)]
            impl<T: GpuType> $name<$index> for ArrayRef<T, Axes<$count>> {
                fn $method(&$($mutable)? self, $pattern: $index) -> &$($mutable)? T {
                    $(assert!($at < self.$axis, "ndarray: index out of bounds");)*
                    let flat = 0usize;
                    $(let flat = flat.wrapping_mul(self.$axis).wrapping_add($at);)*
                    &$($mutable)? self.0[flat]
                }
            }
        };
    }

    axes!(1, (&mut [T], usize), usize: i 1);
    axes!(2, (&mut [T], usize, usize), (usize, usize): i 1, j 2);
    axes!(3, (&mut [T], usize, usize, usize), (usize, usize, usize): i 1, j 2, k 3);
    axes!(4, (&mut [T], usize, usize, usize, usize), (usize, usize, usize, usize): i 1, j 2, k 3, l 4);

    #[foreign((&mut [T],))]
    impl<A: NdArray<T, N> + ?Sized, T: GpuType, const N: usize> A {
        fn len(&self) -> usize {
            self.0.len()
        }

        fn is_empty(&self) -> bool {
            self.0.is_empty()
        }

        fn iter(&self) -> Iter<'_, T, Axes<N>> {
            self.0.iter()
        }

        fn iter_mut(&mut self) -> IterMut<'_, T, Axes<N>> {
            self.0.iter_mut()
        }

        fn fill(&mut self, value: T) {
            self.0.fill(value)
        }
    }

    #[foreign((&[T],))]
    impl<A: NdArray<T, N> + ?Sized, T: GpuType + Zero, const N: usize> A {
        fn sum(&self) -> T {
            self.0.iter().fold(T::zero(), |sum, element| sum + *element)
        }
    }

    #[foreign((&mut [T], usize, usize))]
    impl<A: NdArray<T, 2> + ?Sized, T: GpuType> A {
        fn nrows(&self) -> usize {
            self.1
        }

        fn ncols(&self) -> usize {
            self.2
        }

        #[track_caller]
        fn row(&self, r: usize) -> ArrayView1<'_, T> {
            assert!(r < self.1, "ndarray: index out of bounds");
            (&self.0[r * self.2..][..self.2], self.2)
        }

        #[track_caller]
        fn row_mut(&mut self, r: usize) -> ArrayViewMut1<'_, T> {
            assert!(r < self.1, "ndarray: index out of bounds");
            (&mut self.0[r * self.2..][..self.2], self.2)
        }

        fn outer_iter(&self) -> AxisIter<'_, T, Ix1> {
            (0..self.1).map(|r| (&self.0[r * self.2..][..self.2], self.2))
        }

        fn outer_iter_mut(&mut self) -> AxisIterMut<'_, T, Ix1> {
            (0..self.1).map(|r| (&mut self.0[r * self.2..][..self.2], self.2))
        }

        fn indexed_iter(&self) -> IndexedIter<'_, T, Ix2> {
            self.0.iter().enumerate().map(|(k, element)| ((k / self.2, k % self.2), element))
        }

        fn indexed_iter_mut(&mut self) -> IndexedIterMut<'_, T, Ix2> {
            let width = self.2;
            self.0.iter_mut().enumerate().map(|(k, element)| ((k / width, k % width), element))
        }
    }
}

//! Variables that hold several sequences and values. A launch takes each part as an argument.

use crate::capture::Capture;
use crate::gathered::{Fixed, Gathered, Scattered};
use crate::guard::Place;
use crate::lent::{Afterwards, Lent, Variable};
use crate::mirror::Mirror;
use crate::rows::RowLayout;
use emu_core::link::DataType;
use std::marker::PhantomData;
use std::sync::Arc;

/// The items of [`Capture`] that all containers share. One may have a `Drop` that reads its data.
#[doc(hidden)]
#[macro_export]
macro_rules! container {
    () => {
        type Element = ();

        const OWNS: bool = false;

        const HAS_PARTS: bool = true;

        fn contents(&self) -> $crate::private::Contents<'_, ()> {
            $crate::private::Contents::Host(&[()])
        }
    };
}

/// Collects a container's parts, in the order of its [`DataType`].
#[derive(Default)]
pub struct Parts<'a> {
    variables: Vec<Box<dyn Variable + 'a>>,
    /// Those that earlier launches under the same guard have worked out, and how many are used up.
    layouts: Vec<Arc<RowLayout>>,
    used_layouts: usize,
    /// `Some` if they are only counted, for [`Parts::unplaced_len`].
    census: Option<Option<usize>>,
}

impl<'a> Parts<'a> {
    /// Adds a field that loops only read.
    #[inline]
    pub(crate) fn add<C: Capture + ?Sized>(&mut self, part: &'a C) {
        match C::HAS_PARTS {
            true => part.parts(self),
            false if self.only_counts(|| Place::Shared(part).unplaced_len()) => {}
            false => self.variables.push(Box::new(Place::Shared(part))),
        }
    }

    /// Adds one that they may write.
    pub(crate) fn add_mut<C: Capture + ?Sized>(&mut self, part: &'a mut C) {
        match C::HAS_PARTS {
            true => part.parts_mut(self),
            false => self.variables.push(Box::new(Place::Exclusive(part))),
        }
    }

    #[inline]
    pub(crate) fn add_scattered(&mut self, part: impl Scattered + 'a) {
        if !self.only_counts(|| Some(part.len())) {
            self.variables.push(Box::new(Gathered(part)));
        }
    }

    /// Whether a part's `len` is all that is wanted of it.
    #[inline]
    pub(crate) fn only_counts(&mut self, len: impl FnOnce() -> Option<usize>) -> bool {
        let Some(all) = &mut self.census else { return false };
        *all = all.zip(len()).map(|(all, own)| all.wrapping_add(own));
        true
    }

    /// [`Variable::unplaced_len`] for a container, in a time that does not grow with it.
    #[inline]
    pub(crate) fn unplaced_len<C: Capture + ?Sized>(container: &'a C) -> Option<usize> {
        let mut parts = Parts { census: Some(Some(0)), ..Parts::default() };
        container.parts(&mut parts);
        parts.census.flatten()
    }

    /// The layout of the next rows. It cannot change while a guard has them, so it is made once.
    pub(crate) fn layout(&mut self, make: impl FnOnce() -> RowLayout) -> Arc<RowLayout> {
        if self.used_layouts == self.layouts.len() {
            self.layouts.push(Arc::new(make()));
        }
        self.used_layouts += 1;
        self.layouts[self.used_layouts - 1].clone()
    }

    /// The parts of `container`, with nothing kept from earlier launches.
    pub(crate) fn of<C: Capture + ?Sized>(container: &'a C) -> Vec<Box<dyn Variable + 'a>> {
        let mut parts = Parts::default();
        container.parts(&mut parts);
        parts.variables
    }
}

/// What a guard keeps of a container between launches.
#[derive(Default)]
pub(crate) struct PartMirrors {
    pub mirrors: Vec<Mirror>,
    layouts: Vec<Arc<RowLayout>>,
}

impl PartMirrors {
    /// The parts of `container`, each of which then has a mirror.
    pub fn open<'a>(&mut self, container: &'a mut dyn Variable) -> Vec<Box<dyn Variable + 'a>> {
        let mut parts = Parts { layouts: std::mem::take(&mut self.layouts), ..Parts::default() };
        container.open(&mut parts);
        self.layouts = parts.layouts;
        self.mirrors.resize_with(parts.variables.len(), Mirror::default);
        parts.variables
    }
}

/// A launch's variables, with the containers among them opened.
pub(crate) struct Opened<'a>(Vec<Entry<'a>>);

enum Entry<'a> {
    Plain(Lent<'a>),
    Container {
        /// Keeps the container's own place among the arguments.
        stand_in: (Gathered<Fixed<[(); 1]>>, Mirror),
        parts: Vec<Box<dyn Variable + 'a>>,
        mirrors: &'a mut [Mirror],
        afterwards: Afterwards,
    },
}

impl<'a> Opened<'a> {
    pub fn is_needed(lent: &[Lent<'_>]) -> bool {
        lent.iter().any(|lent| lent.variable.has_parts())
    }

    pub fn of(lent: &'a mut [Lent<'_>]) -> Opened<'a> {
        let entries = lent.iter_mut().map(|lent| {
            if !lent.variable.has_parts() {
                return Entry::Plain(lent.reborrow());
            }
            let kept = lent.mirror.parts.get_or_insert_default();
            let parts = kept.open(lent.variable);
            let stand_in = (Gathered(Fixed([()])), Mirror::default());
            Entry::Container {
                stand_in,
                parts,
                mirrors: &mut kept.mirrors,
                afterwards: lent.afterwards,
            }
        });
        Opened(entries.collect())
    }

    /// The arguments as the linker numbers them: the variables, and then all the parts.
    pub fn arguments(&mut self) -> Vec<Lent<'_>> {
        let (mut variables, mut all_parts) = (Vec::new(), Vec::new());
        for entry in &mut self.0 {
            variables.push(match entry {
                Entry::Plain(lent) => lent.reborrow(),
                Entry::Container { stand_in: (variable, mirror), parts, mirrors, afterwards } => {
                    let afterwards = *afterwards;
                    all_parts.extend(
                        parts.iter_mut().zip(mirrors.iter_mut()).map(|(part, mirror)| Lent {
                            variable: &mut **part,
                            mirror,
                            afterwards,
                        }),
                    );
                    Lent { variable, mirror, afterwards }
                }
            });
        }
        variables.append(&mut all_parts);
        variables
    }

    /// Extends the variables' `successors` to the arguments. Only variables of one type are swapped,
    /// so their parts correspond.
    pub fn successors(&self, successors: &[usize]) -> Vec<usize> {
        let count = |entry: &Entry<'_>| match entry {
            Entry::Plain(_) => 0,
            Entry::Container { parts, .. } => parts.len(),
        };
        let parts = successors.iter().flat_map(|next| {
            let first = self.0.len() + self.0[..*next].iter().map(count).sum::<usize>();
            first..first + count(&self.0[*next])
        });
        successors.iter().copied().chain(parts).collect()
    }
}

/// Asks whether a field of type `F` can go to the device. Method lookup tries [`CapturedField`]
/// before [`OtherField`].
pub struct Field<F: ?Sized>(PhantomData<F>);

impl<F: ?Sized> Field<F> {
    #[allow(clippy::new_without_default, missing_docs)]
    pub fn new() -> Self {
        Field(PhantomData)
    }
}

#[doc(hidden)]
pub trait CapturedField<F: Capture + ?Sized> {
    fn data_type(&self) -> Result<DataType, &'static str> {
        if F::IS_ATOMIC { Err(std::any::type_name::<F>()) } else { Ok(F::data_type()) }
    }

    fn add<'a>(&self, field: &'a F, parts: &mut Parts<'a>) {
        if !F::IS_ATOMIC {
            parts.add(field);
        }
    }

    fn add_mut<'a>(&self, field: &'a mut F, parts: &mut Parts<'a>) {
        if !F::IS_ATOMIC {
            parts.add_mut(field);
        }
    }
}

impl<F: Capture + ?Sized> CapturedField<F> for Field<F> {}

#[doc(hidden)]
pub trait OtherField<F: ?Sized> {
    fn data_type(&self) -> Result<DataType, &'static str> {
        Err(std::any::type_name::<F>())
    }

    fn add(&self, _: &F, _: &mut Parts<'_>) {}

    fn add_mut(&self, _: &mut F, _: &mut Parts<'_>) {}
}

impl<F: ?Sized> OtherField<F> for &Field<F> {}

//! Launches that may have failed, and the panics that they owe.

use crate::gpu::{FAULT_SLOTS, Gpu, GpuError, Receipt};
use crate::loaded::Loaded;
use crate::lock::lock;
use emu_core::fault::Fault;
use smallvec::SmallVec;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, ThreadId};

/// Only the first failure is ever reported, so a list with this many batches drops later failures.
const MAX_PAGES: usize = 64;

thread_local! {
    static THREAD: ThreadId = thread::current().id();
}

/// One batch's dispatches that can fail.
struct Page {
    /// Its place among those of all devices.
    number: u64,
    gpu: Arc<Gpu>,
    receipt: Receipt,
    entries: Mutex<Vec<Entry>>,
}

struct Entry {
    slot: usize,
    loaded: Arc<Loaded>,
    /// The thread that launched it and did not wait.
    deferred_by: Option<ThreadId>,
    told: Told,
}

/// A failure panics once. But another thread's `sync` must not leave the owner of the data unaware.
#[derive(Clone, Copy, PartialEq)]
enum Told {
    Nobody,
    Bystander(ThreadId),
    Owner,
}

/// The pages of one device that some data still depends on, oldest first.
#[derive(Default)]
pub(crate) struct Ledger(Mutex<Vec<(u64, Weak<Page>)>>);

/// The dispatches that some data came from and that are not known to have succeeded, oldest first.
#[derive(Clone, Default)]
pub(crate) struct Pending(SmallVec<[(Arc<Page>, Slots); 2]>);

#[derive(Clone, Copy, Default)]
struct Slots([u64; FAULT_SLOTS / 64]);

/// A panic that is due.
pub(crate) struct Due {
    pub fault: Result<Fault, GpuError>,
    loaded: Arc<Loaded>,
    gpu: Arc<Gpu>,
}

impl Slots {
    const ALL: Slots = Slots([u64::MAX; FAULT_SLOTS / 64]);

    fn only(slot: usize) -> Slots {
        Slots(std::array::from_fn(|word| u64::from(word == slot / 64) << (slot % 64)))
    }

    fn has(&self, slot: usize) -> bool {
        self.0[slot / 64] >> (slot % 64) & 1 != 0
    }
}

impl Page {
    /// Whether any of `slots` has failed and is still to be reported. `None` until that is known.
    fn owes(&self, slots: &Slots) -> Option<bool> {
        let is_untold =
            |slot| lock(&self.entries).iter().any(|e| e.slot == slot && e.told != Told::Owner);
        Some(self.receipt.faults()?.iter().any(|(slot, _)| slots.has(*slot) && is_untold(*slot)))
    }
}

impl Ledger {
    /// Notes a dispatch that can fail, and adds it to `pending`.
    pub fn enter(
        &self,
        (gpu, loaded): (&Arc<Gpu>, &Arc<Loaded>),
        (receipt, slot): (Receipt, usize),
        is_deferred: bool,
        pending: &mut Pending,
    ) {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (mut pages, serial) = (lock(&self.0), receipt.serial());
        let known =
            pages.iter().rev().find(|(own, _)| *own == serial).and_then(|(_, page)| page.upgrade());
        let page = known.unwrap_or_else(|| {
            let (number, gpu) = (COUNT.fetch_add(1, Relaxed), gpu.clone());
            let page = Arc::new(Page { number, gpu, receipt, entries: Mutex::default() });
            // Only when the list would grow, so that many failures do not make this quadratic.
            if pages.len() == pages.capacity() {
                pages.retain(|(_, page)| {
                    page.upgrade().is_some_and(|page| page.owes(&Slots::ALL) != Some(false))
                });
            }
            pages.push((serial, Arc::downgrade(&page)));
            page
        });
        drop(pages);
        let deferred_by = is_deferred.then(|| THREAD.with(|own| *own));
        lock(&page.entries).push(Entry {
            slot,
            loaded: loaded.clone(),
            deferred_by,
            told: Told::Nobody,
        });
        pending.insert(&page, Slots::only(slot));
    }

    /// Waits for the loops that nobody waited for, and takes the first failure among them.
    pub async fn settle(&self) -> Option<Due> {
        let tell = |entry: &Entry, own| match (entry.deferred_by?, entry.told) {
            (_, told) if told == Told::Owner || told == Told::Bystander(own) => None,
            (launcher, _) if launcher == own => Some(Told::Owner),
            (_, told) => (told == Told::Nobody).then_some(Told::Bystander(own)),
        };
        self.all().report(tell).await
    }

    /// The first failure of a loop that this thread did not wait for. Its vectors keep that for any
    /// other thread.
    pub async fn settle_own(&self) -> Option<Due> {
        let tell = |entry: &Entry, own| {
            ((entry.deferred_by?, entry.told) == (own, Told::Nobody))
                .then_some(Told::Bystander(own))
        };
        self.all().report(tell).await
    }

    fn all(&self) -> Pending {
        let pages = lock(&self.0);
        Pending(pages.iter().filter_map(|(_, page)| Some((page.upgrade()?, Slots::ALL))).collect())
    }
}

impl Pending {
    pub fn add(&mut self, more: &Pending) {
        self.0.retain(|(page, slots)| page.owes(slots) != Some(false));
        for (page, slots) in &more.0 {
            match page.owes(slots) {
                Some(false) => {}
                _ => self.insert(page, *slots),
            }
        }
        if self.0.len() > MAX_PAGES {
            let mut failures = 0;
            self.0.retain(|(page, slots)| {
                let has_failed = page.owes(slots).is_some();
                failures += usize::from(has_failed);
                !has_failed || failures <= MAX_PAGES / 2
            });
        }
    }

    fn insert(&mut self, page: &Arc<Page>, slots: Slots) {
        match self.0.binary_search_by_key(&page.number, |(own, _)| own.number) {
            Ok(at) => self.0[at].1.0.iter_mut().zip(slots.0).for_each(|(own, more)| *own |= more),
            Err(at) => self.0.insert(at, (page.clone(), slots)),
        }
    }

    /// Waits for them all, and takes the first failure that has not been reported.
    pub async fn settle(&mut self) -> Option<Due> {
        let tell = |entry: &Entry, own| {
            (entry.told != Told::Owner && entry.told != Told::Bystander(own)).then_some(Told::Owner)
        };
        self.report(tell).await
    }

    /// `tell` says whether an entry's failure is news to this thread, and who knows of it then.
    async fn report(&mut self, tell: fn(&Entry, ThreadId) -> Option<Told>) -> Option<Due> {
        let mut errors = SmallVec::<[_; 2]>::new();
        for (page, _) in &self.0 {
            errors.push(page.receipt.wait(&page.gpu).await.err());
        }
        let mut first = None;
        for ((page, slots), error) in self.0.drain(..).zip(errors) {
            let faults = page.receipt.faults().unwrap_or_default();
            if faults.is_empty() && error.is_none() {
                continue;
            }
            // The plain program would not have got as far as the later ones, so they count as told.
            for entry in lock(&page.entries).iter_mut().filter(|entry| slots.has(entry.slot)) {
                let record =
                    faults.iter().find(|(slot, _)| *slot == entry.slot).map(|fault| Ok(&fault.1));
                let Some(record) = record.or(error.clone().map(Err)) else { continue };
                let Some(told) = tell(entry, THREAD.with(|own| *own)) else { continue };
                entry.told = told;
                first.get_or_insert_with(|| Due {
                    fault: record.map(|record| entry.loaded.fault(record)),
                    loaded: entry.loaded.clone(),
                    gpu: page.gpu.clone(),
                });
            }
        }
        first
    }

    /// Panics with the first failure, unless this thread is already panicking.
    pub async fn raise(&mut self) {
        if let Some(due) = self.settle().await.filter(|_| !crate::platform::is_unwinding()) {
            due.raise();
        }
    }
}

impl Due {
    pub fn raise(self) -> ! {
        let (location, gpu) = (self.loaded.location, &self.gpu);
        match self.fault {
            Ok(Fault::Panic(failure)) => failure.panic(),
            Ok(Fault::CutShort) => panic!(
                "the loop at {location} has inner loops that run longer than the driver allows: {} ({}) \
                 ends a thread's loops after 65,535 passes\nhelp: install a newer Mesa, or set EMU_DEVICE=cpu",
                gpu.name(),
                gpu.driver(),
            ),
            Err(error) => {
                panic!("the loop at {location} did not finish on {}: {error}", gpu.name())
            }
        }
    }
}

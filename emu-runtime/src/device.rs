//! Where loops run.

use crate::fault::Ledger;
use crate::future::in_turn;
use crate::gpu::{Adapter, Gpu, GpuError, Settings};
use crate::loaded::Programs;
use crate::lock::lock;
use crate::platform::{self, IS_BROWSER};
use crate::wait::block;
use emu_core::intrinsic::NativeTypes;
use std::cell::RefCell;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};

/// A place to run loops: a GPU, a software driver that imitates one, or the host.
///
/// Loops run on [`Device::default`] unless another is [installed](Device::install).
///
/// ```
/// use emu::prelude::*;
///
/// #[gpu_use]
/// fn total(x: &[u32]) -> u32 {
///     gpu!(x.iter().sum())
/// }
///
/// for device in emu::Device::all() {
///     assert_eq!(device.install(|| total(&[1, 2, 3])), 6, "on {}", device.name());
/// }
/// ```
#[derive(Clone)]
pub struct Device(Option<Arc<Opened>>);

/// A device that is in use.
struct Opened {
    name: String,
    /// How it is opened again, unless it is the program's own.
    source: Option<(Adapter, Settings)>,
    /// Whether a loop may not quietly move to the host.
    is_demanded: bool,
    /// Replaced if it is lost.
    context: Mutex<Arc<Context>>,
}

/// An open device, and what lasts as long as that does.
pub(crate) struct Context {
    pub gpu: Arc<Gpu>,
    pub programs: Programs,
    pub ledger: Ledger,
    /// Whether [`sync`] has said that it is lost.
    is_mourned: AtomicBool,
}

impl Context {
    fn new(gpu: Arc<Gpu>) -> Arc<Context> {
        let (programs, ledger, is_mourned) = Default::default();
        Arc::new(Context { gpu, programs, ledger, is_mourned })
    }
}

impl Opened {
    async fn new(
        adapter: &Adapter,
        settings: Settings,
        is_demanded: bool,
    ) -> Result<Arc<Opened>, GpuError> {
        let gpu = adapter.open(&settings).await?;
        Ok(Opened::of(gpu, Some((adapter.clone(), settings)), is_demanded))
    }

    fn of(gpu: Arc<Gpu>, source: Option<(Adapter, Settings)>, is_demanded: bool) -> Arc<Opened> {
        let (name, context) = (gpu.name().to_owned(), Mutex::new(Context::new(gpu)));
        Arc::new(Opened { name, source, is_demanded, context })
    }

    fn context(&self) -> Arc<Context> {
        lock(&self.context).clone()
    }

    async fn reopen(self: Arc<Self>) -> Result<Arc<Context>, GpuError> {
        if let Err(error) = self.context().gpu.health() {
            let Some((adapter, settings)) = &self.source else { return Err(error) };
            log::warn!("{} is opened again: {error}", self.name);
            let fresh = Context::new(adapter.open(settings).await?);
            let _lost = std::mem::replace(&mut *lock(&self.context), fresh);
        }
        Ok(self.context())
    }
}

impl Device {
    /// The host, which shares loops between its threads where it can.
    ///
    /// ```
    /// assert_eq!(emu::Device::cpu().name(), "cpu");
    /// ```
    pub fn cpu() -> Device {
        Device(None)
    }

    /// Every device that can be opened, whatever `EMU_DEVICE` says: GPUs, best first, then
    /// software drivers, then the host.
    ///
    /// ```
    /// let all = emu::Device::all();
    /// assert_eq!(all[all.len() - 1].name(), "cpu");
    /// ```
    pub fn all() -> Vec<Device> {
        block(in_turn(async {
            let mut all = Vec::new();
            for candidate in candidates().await {
                all.extend(candidate.usable().await);
            }
            all.push(Device::cpu());
            all
        }))
    }

    /// [`Device::default`], without blocking while it opens. In a browser, `default` and
    /// [`all`](Device::all) panic until this or a loop has opened it.
    ///
    /// ```
    /// let device = futures::executor::block_on(emu::Device::request());
    /// assert_eq!(device.name(), emu::Device::default().name());
    /// ```
    ///
    /// # Panics
    ///
    /// If `EMU_DEVICE` is set and there is no such device.
    pub async fn request() -> Device {
        let chosen = match CHOSEN.get() {
            Some(chosen) => chosen,
            None => Box::pin(in_turn(once(&CHOSEN, choose(&DEMAND)))).await,
        };
        chosen.clone().unwrap_or_else(|message| panic!("{message}"))
    }

    /// A device that your own wgpu code has opened, so that it can share buffers with loops. See
    /// [`GpuVec::as_wgpu`](crate::GpuVec::as_wgpu). Call this once for a device, and clone the result.
    ///
    /// Loops use only the features and limits that the device was requested with. Its error handler
    /// and its callback for a loss stay yours, and Emu's own errors do not reach them. A thread of
    /// Emu's submits and polls, so your wgpu callbacks may run there. Once lost, it stays lost.
    ///
    /// ```
    /// use emu::wgpu;
    /// use futures::executor::block_on;
    ///
    /// let adapter = block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    /// let (own, queue) = block_on(adapter.request_device(&Default::default()))?;
    /// let device = emu::Device::from_wgpu(own.clone(), queue);
    /// assert_eq!(device.name(), adapter.get_info().name);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the queue is another device's, or the device is lost or has limits too low for loops.
    #[track_caller]
    pub fn from_wgpu(device: wgpu::Device, queue: wgpu::Queue) -> Device {
        let opened = match Gpu::adopt(device, queue) {
            Ok(gpu) => Opened::of(gpu, None, !DEMAND.is_empty()),
            Err(why) => panic!("loops cannot run on this `wgpu::Device`: {why}"),
        };
        let mut adopted = lock(&ADOPTED);
        adopted.retain(|other| other.strong_count() > 0);
        adopted.push(Arc::downgrade(&opened));
        Device(Some(opened))
    }

    /// The adapter's name, or `cpu` for the host.
    ///
    /// ```
    /// println!("loops run on {}", emu::Device::default().name());
    /// ```
    pub fn name(&self) -> &str {
        self.0.as_ref().map_or("cpu", |opened| &opened.name)
    }

    /// Runs `work` on this thread, with its loops and `gpu_async!` jobs on this device.
    ///
    /// ```
    /// # use emu::prelude::*;
    /// #[gpu_use]
    /// fn total(x: &[u32]) -> u32 {
    ///     gpu!(x.iter().sum())
    /// }
    ///
    /// let (sum, stats) = emu::measure(|| emu::Device::cpu().install(|| total(&[1, 2])));
    /// assert_eq!((sum, stats.host_runs), (3, 1));
    /// ```
    pub fn install<T>(&self, work: impl FnOnce() -> T) -> T {
        Installed(Some(self.clone())).enter(work)
    }

    /// The device for a loop that starts now on this thread.
    pub(crate) async fn current() -> Device {
        match Installed::current().0 {
            Some(installed) => installed,
            None => Device::request().await,
        }
    }

    /// Whether that is known to be the host.
    #[inline]
    pub(crate) fn is_host_current() -> bool {
        let is_host = |device: &Device| device.0.is_none();
        let installed = INSTALLED.try_with(|installed| installed.borrow().0.as_ref().map(is_host));
        installed.ok().flatten().unwrap_or_else(|| CHOSEN.get().into_iter().flatten().any(is_host))
    }

    /// `None` for the host. A device that has been lost is opened again.
    pub(crate) async fn context(&self) -> Result<Option<Arc<Context>>, GpuError> {
        let Some(opened) = &self.0 else { return Ok(None) };
        let context = opened.context();
        if context.gpu.health().is_ok() {
            return Ok(Some(context));
        }
        Box::pin(in_turn(opened.clone().reopen())).await.map(Some)
    }

    /// The same as it is now, lost or not.
    pub(crate) fn gpu(&self) -> Option<Arc<Gpu>> {
        Some(self.0.as_ref()?.context().gpu.clone())
    }

    pub(crate) fn is_demanded(&self) -> bool {
        self.0.as_ref().is_some_and(|opened| opened.is_demanded)
    }
}

impl Default for Device {
    /// The device that the environment variable `EMU_DEVICE` names.
    ///
    /// | `EMU_DEVICE` | Device |
    /// |---|---|
    /// | unset or empty | the best hardware GPU, else the host |
    /// | `gpu` | the best hardware GPU |
    /// | `software` | a driver that runs shaders on the CPU |
    /// | `cpu` | the host |
    /// | anything else | the best adapter with that in its name, in any case |
    ///
    /// # Panics
    ///
    /// If `EMU_DEVICE` is set and there is no such device.
    fn default() -> Device {
        block(Device::request())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

/// Waits for all the work that has been started on any device.
///
/// ```
/// # use emu::prelude::*;
/// #[gpu_use]
/// fn double(v: &mut GpuVec<u32>) {
///     #[gpu]
///     for own in v.iter_mut() {
///         *own *= 2;
///     }
/// }
///
/// let (mut v, start) = (GpuVec::filled(1, 1000), std::time::Instant::now());
/// double(&mut v);
/// emu::sync(); // Without this, the loop may only have been queued.
/// println!("it took {:?}", start.elapsed());
/// ```
///
/// # Panics
///
/// With the panic of any thread's loop that has failed and not yet reported it, or if a device has
/// been lost.
pub fn sync() {
    // A program that has used no GPU should not load a driver here.
    let opened =
        CANDIDATES.get().into_iter().flatten().filter_map(|c| c.opened.get()?.as_ref().ok());
    let adopted: Vec<_> = lock(&ADOPTED).iter().filter_map(Weak::upgrade).collect();
    let finished: Vec<_> = opened
        .chain(&adopted)
        .map(|opened| opened.context())
        .map(|own| (block(own.gpu.finish()), own))
        .collect();
    for (outcome, context) in finished {
        let news = outcome.err().filter(|_| !context.is_mourned.swap(true, Relaxed));
        match (block(context.ledger.settle()), news) {
            _ if platform::is_unwinding() => {}
            (Some(due), _) => due.raise(),
            (None, Some(error)) => panic!("{}: {error}", context.gpu.name()),
            (None, None) => {}
        }
    }
}

/// Opens the default device's adapter again, so that tests reach what lesser devices run. Loops that
/// it cannot run panic if it `is_demanded`. [`sync`] does not wait for it.
///
/// # Panics
///
/// If the default device is the host.
pub fn device_with(settings: Settings, is_demanded: bool) -> Device {
    block(open_with(settings, is_demanded))
}

/// The same without blocking.
pub async fn open_with(settings: Settings, is_demanded: bool) -> Device {
    let source = Device::request().await.0.and_then(|default| default.source.clone());
    let (adapter, _) = source.expect("the default device is a GPU");
    let opened = Opened::new(&adapter, settings, is_demanded).await;
    Device(Some(opened.unwrap_or_else(|error| panic!("{}: {error}", adapter.name()))))
}

/// Such a device with no optional arithmetic but the `allowed`.
pub fn device_limited_to(allowed: NativeTypes) -> Device {
    device_with(Settings { native: allowed, ..Settings::default() }, !DEMAND.is_empty())
}

/// Keeps `device` from starting any work until the result is dropped, as a long kernel would.
pub fn stall(device: &Device) -> impl Sized + use<> {
    device.gpu().map(|gpu| gpu.stall())
}

/// Makes the driver drop `device`, as a reset would.
pub fn lose(device: &Device) {
    device.gpu().inspect(|gpu| gpu.destroy());
}

static DEMAND: LazyLock<String> =
    LazyLock::new(|| platform::variable("EMU_DEVICE").trim().to_owned());

static CHOSEN: OnceLock<Result<Device, String>> = OnceLock::new();
static CANDIDATES: OnceLock<Vec<Candidate>> = OnceLock::new();
static ADOPTED: Mutex<Vec<Weak<Opened>>> = Mutex::new(Vec::new());

thread_local! {
    static INSTALLED: RefCell<Installed> = const { RefCell::new(Installed(None)) };
}

/// A thread's choice of device. Unlike [`Device::current`], taking it opens nothing.
#[derive(Clone, Default)]
pub(crate) struct Installed(Option<Device>);

impl Installed {
    pub fn current() -> Installed {
        INSTALLED.try_with(|installed| installed.borrow().clone()).unwrap_or_default()
    }

    pub fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        crate::scoped::with(&INSTALLED, self, work)
    }
}

/// An adapter, opened at most once: that takes most of a second on some drivers.
struct Candidate {
    adapter: Adapter,
    opened: OnceLock<Result<Arc<Opened>, GpuError>>,
}

impl Candidate {
    async fn usable(&self) -> Option<Device> {
        let open = async {
            let opened = Opened::new(&self.adapter, Settings::default(), !DEMAND.is_empty()).await;
            opened.inspect_err(|error| log::warn!("{}: {error}", self.adapter.name()))
        };
        once(&self.opened, open).await.clone().ok().map(|opened| Device(Some(opened)))
    }

    fn describe(&self) -> String {
        let kind = if self.adapter.is_software() { "software" } else { "gpu" };
        let name = self.adapter.name();
        match self.opened.get() {
            Some(Err(error)) => format!("\n  {kind}: {name} ({error})"),
            _ => format!("\n  {kind}: {name}"),
        }
    }
}

/// Fills a cell of this module's. The caller is [`in_turn`], so no other is doing so.
async fn once<T>(cell: &OnceLock<T>, make: impl Future<Output = T>) -> &T {
    if let Some(value) = cell.get() {
        return value;
    }
    let value = make.await;
    cell.get_or_init(|| value)
}

async fn candidates() -> &'static [Candidate] {
    let unopened = |adapter| Candidate { adapter, opened: OnceLock::new() };
    once(&CANDIDATES, async { Adapter::all().await.into_iter().map(unopened).collect() }).await
}

async fn choose(demand: &str) -> Result<Device, String> {
    let wanted = demand.to_lowercase();
    if wanted == "cpu" {
        return Ok(Device::cpu());
    }
    let is_wanted = |candidate: &Candidate| match wanted.as_str() {
        // The host has only one thread there, which the page needs.
        "" if IS_BROWSER => true,
        "" | "gpu" => !candidate.adapter.is_software(),
        "software" => candidate.adapter.is_software(),
        part => candidate.adapter.name().to_lowercase().contains(part),
    };
    let candidates = candidates().await;
    for candidate in candidates {
        if is_wanted(candidate)
            && let Some(device) = candidate.usable().await
        {
            return Ok(device);
        }
    }
    wanted.is_empty().then(Device::cpu).ok_or_else(|| {
        let choices: String = candidates.iter().map(Candidate::describe).collect();
        format!(
            "EMU_DEVICE is `{demand}`, but there is no such device\n\
             help: set it to one of these kinds, or to part of an adapter's name:{choices}\n  \
             cpu: the host"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::panic;

    fn choose(demand: &str) -> Result<Device, String> {
        let demand = demand.to_owned();
        block(in_turn(async move { super::choose(&demand).await }))
    }

    fn first_adapter() -> Device {
        let device = Device::all().remove(0);
        assert!(device.0.is_some(), "no adapter: `cargo xtask test` installs one");
        device
    }

    #[test]
    fn a_name_chooses_the_adapter_that_is_already_open() {
        let device = first_adapter();
        let chosen = choose(&device.name()[1..].to_uppercase()).unwrap();
        assert!(Arc::ptr_eq(&chosen.0.unwrap(), &device.0.unwrap()));
    }

    #[test]
    fn kinds_choose_by_kind() {
        let first = |software| {
            let found =
                block(in_turn(candidates())).iter().find(|c| c.adapter.is_software() == software);
            found.map(|candidate| candidate.adapter.name().to_owned())
        };
        let chosen = |demand| choose(demand).ok().map(|device| device.name().to_owned());
        assert_eq!(chosen("gpu"), first(false));
        assert_eq!(chosen("software"), first(true));
        assert_eq!(chosen(""), first(false).or(Some("cpu".into())));
        assert!(choose("cpu").unwrap().0.is_none());
    }

    #[test]
    fn a_missing_device_lists_the_choices() {
        let message = choose("Abacus").unwrap_err();
        assert!(message.starts_with("EMU_DEVICE is `Abacus`"), "{message}");
        assert!(message.contains(first_adapter().name()) && message.contains("cpu:"), "{message}");
    }

    #[test]
    fn installs_nest_and_end_with_a_panic() {
        let device = first_adapter();
        device.install(|| {
            assert_eq!(Device::cpu().install(|| block(Device::current())).name(), "cpu");
            panic::catch_unwind(|| Device::cpu().install(|| panic!("on purpose"))).unwrap_err();
            assert_eq!(block(Device::current()).name(), device.name());
        });
        assert!(Installed::current().0.is_none());
    }

    #[test]
    fn sync_waits_for_every_opened_device() {
        let device = first_adapter();
        let gpu = &device.0.unwrap().context().gpu;
        let shader = "@compute @workgroup_size(1) fn main() {}";
        let pipeline = gpu.compile("nothing", shader, &[], true).unwrap();
        let (receipt, _) = gpu.dispatch(&pipeline, &[], &[], [1, 1, 1]).unwrap().unwrap();
        sync();
        assert_eq!(receipt.faults(), Some(&[][..]));
    }
}

//! Where loops run.

use crate::gpu::{Adapter, Gpu, GpuError};
use emu_core::intrinsic::NativeTypes;
use std::cell::RefCell;
use std::sync::{Arc, LazyLock, OnceLock};
use std::{env, fmt};

/// A place to run loops: a GPU, a software driver that imitates one, or the host.
///
/// Loops run on [`Device::default`] unless another is [installed](Device::install).
#[derive(Clone)]
pub struct Device(Option<Arc<Gpu>>);

impl Device {
    /// The host, which runs loops as they are written, on the calling thread.
    pub fn cpu() -> Device {
        Device(None)
    }

    /// Every device that can be opened, whatever `EMU_DEVICE` says: GPUs, best first, then
    /// software drivers, then the host.
    pub fn all() -> Vec<Device> {
        candidates().iter().filter_map(Candidate::usable).chain([Device::cpu()]).collect()
    }

    /// The adapter's name, or `cpu` for the host.
    pub fn name(&self) -> &str {
        self.gpu().map_or("cpu", |gpu| gpu.name())
    }

    /// Runs `work` on this thread, with its loops and `gpu_async!` jobs on this device.
    pub fn install<T>(&self, work: impl FnOnce() -> T) -> T {
        Installed(Some(self.clone())).enter(work)
    }

    /// The device for a loop that starts now on this thread.
    pub(crate) fn current() -> Device {
        Installed::current().0.unwrap_or_default()
    }

    pub(crate) fn gpu(&self) -> Option<&Arc<Gpu>> {
        self.0.as_ref()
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
        static CHOSEN: LazyLock<Result<Device, String>> = LazyLock::new(|| choose(&DEMAND));
        match &*CHOSEN {
            Ok(device) => device.clone(),
            Err(message) => panic!("{message}"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

/// Waits for all the work that has been started on any device.
///
/// # Panics
///
/// With the panic of a loop of this thread's that has failed and not yet reported it, or if a device was lost.
pub fn sync() {
    // A program that has used no GPU should not load a driver here.
    let opened = CANDIDATES.get().into_iter().flatten().filter_map(|c| c.gpu.get()?.as_ref().ok());
    let failures: Vec<_> = opened.filter_map(|gpu| Some((gpu, gpu.wait().err()?))).collect();
    crate::fault::raise_pending();
    if let Some((gpu, error)) = failures.first() {
        panic!("{}: {error}", gpu.name());
    }
}

/// Opens the default device's adapter again, with no optional arithmetic but the `allowed`, so that
/// tests reach what lesser devices run. [`sync`] does not wait for it.
///
/// # Panics
///
/// If the default device is the host.
pub fn device_limited_to(allowed: NativeTypes) -> Device {
    let default = Device::default();
    let candidate = candidates().iter().find(|c| c.adapter.name() == default.name());
    let opened = candidate.expect("the default device is a GPU").adapter.open_limited_to(allowed);
    Device(Some(opened.unwrap_or_else(|error| panic!("{}: {error}", default.name()))))
}

/// Whether `EMU_DEVICE` is set, so that a loop may not quietly move to the host.
pub(crate) fn is_demanded() -> bool {
    !DEMAND.is_empty()
}

static DEMAND: LazyLock<String> = LazyLock::new(|| {
    env::var_os("EMU_DEVICE").unwrap_or_default().to_string_lossy().trim().to_owned()
});

static CANDIDATES: OnceLock<Vec<Candidate>> = OnceLock::new();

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
    gpu: OnceLock<Result<Arc<Gpu>, GpuError>>,
}

impl Candidate {
    fn usable(&self) -> Option<Device> {
        let open =
            || self.adapter.open().inspect_err(|e| log::warn!("{}: {e}", self.adapter.name()));
        self.gpu.get_or_init(open).clone().ok().map(|gpu| Device(Some(gpu)))
    }

    fn describe(&self) -> String {
        let kind = if self.adapter.is_software() { "software" } else { "gpu" };
        let name = self.adapter.name();
        match self.gpu.get() {
            Some(Err(error)) => format!("\n  {kind}: {name} ({error})"),
            _ => format!("\n  {kind}: {name}"),
        }
    }
}

fn candidates() -> &'static [Candidate] {
    let unopened = |adapter| Candidate { adapter, gpu: OnceLock::new() };
    CANDIDATES.get_or_init(|| Adapter::all().into_iter().map(unopened).collect())
}

fn choose(demand: &str) -> Result<Device, String> {
    let wanted = demand.to_lowercase();
    if wanted == "cpu" {
        return Ok(Device::cpu());
    }
    let is_wanted = |candidate: &&Candidate| match wanted.as_str() {
        "" | "gpu" => !candidate.adapter.is_software(),
        "software" => candidate.adapter.is_software(),
        part => candidate.adapter.name().to_lowercase().contains(part),
    };
    let found = candidates().iter().filter(is_wanted).find_map(Candidate::usable);
    found.or_else(|| wanted.is_empty().then(Device::cpu)).ok_or_else(|| {
        let choices: String = candidates().iter().map(Candidate::describe).collect();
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

    fn first_adapter() -> Device {
        let device = Device::all().remove(0);
        assert!(device.gpu().is_some(), "no adapter: `cargo xtask test` installs one");
        device
    }

    #[test]
    fn a_name_chooses_the_adapter_that_is_already_open() {
        let device = first_adapter();
        let chosen = choose(&device.name()[1..].to_uppercase()).unwrap();
        assert_eq!(chosen.gpu().unwrap().id(), device.gpu().unwrap().id());
    }

    #[test]
    fn kinds_choose_by_kind() {
        let first = |software| {
            let found = candidates().iter().find(|c| c.adapter.is_software() == software);
            found.map(|candidate| candidate.adapter.name().to_owned())
        };
        let chosen = |demand| choose(demand).ok().map(|device| device.name().to_owned());
        assert_eq!(chosen("gpu"), first(false));
        assert_eq!(chosen("software"), first(true));
        assert_eq!(chosen(""), first(false).or(Some("cpu".into())));
        assert!(choose("cpu").unwrap().gpu().is_none());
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
            assert_eq!(Device::cpu().install(Device::current).name(), "cpu");
            panic::catch_unwind(|| Device::cpu().install(|| panic!("on purpose"))).unwrap_err();
            assert_eq!(Device::current().name(), device.name());
        });
        assert!(Installed::current().0.is_none());
    }

    #[test]
    fn sync_waits_for_every_opened_device() {
        let device = first_adapter();
        let gpu = device.gpu().unwrap();
        let shader = "@compute @workgroup_size(1) fn main() {}";
        let pipeline = gpu.compile("nothing", shader, &[], true).unwrap();
        let receipt = gpu.dispatch(&pipeline, &[], &[], [1, 1, 1]).unwrap().unwrap();
        sync();
        assert!(receipt.is_clean());
    }
}

//! Keeps the driver's compiled shaders on disk, a file for each, so that later runs start sooner.
//!
//! The cache is only ever a shortcut: whatever goes wrong with it, the shader is compiled afresh.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{env, fs, io, process};

const EXTENSION: &str = "emu-pipeline";
/// Each process that adds a file first removes the oldest beyond this.
const MAX_BYTES: u64 = 128 << 20;
/// What a file takes up at least.
const BLOCK_BYTES: u64 = 4096;

/// The files of one adapter and driver.
pub(super) struct Cache {
    directory: PathBuf,
    owner: u64,
    pruning: Once,
}

/// Where `EMU_CACHE` puts the files, or else the user's own place for caches.
pub(super) fn directory() -> Option<PathBuf> {
    let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(chosen) = path("EMU_CACHE") {
        return (chosen != Path::new("off")).then_some(chosen);
    }
    let usual = path("XDG_CACHE_HOME").or_else(|| path("LOCALAPPDATA"));
    Some(usual.or_else(|| Some(path("HOME")?.join(".cache")))?.join("emu"))
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Cache {
    pub fn new(directory: PathBuf, info: &wgpu::AdapterInfo) -> Cache {
        let owner = hash((info.vendor, info.device, &info.driver, &info.driver_info));
        Cache { directory, owner, pruning: Once::new() }
    }

    fn path(&self, wgsl: &str) -> PathBuf {
        self.directory.join(format!("{:016x}.{EXTENSION}", hash((self.owner, wgsl))))
    }

    /// What [`Cache::store`] was given for this shader and driver, if it is still whole.
    pub fn load(&self, wgsl: &str) -> Option<Vec<u8>> {
        let mut data = fs::read(self.path(wgsl)).ok()?;
        let checksum = data.split_off(data.len().checked_sub(8)?);
        (checksum == self.checksum(wgsl, &data)).then_some(data)
    }

    pub fn store(&self, wgsl: &str, mut data: Vec<u8>) {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        self.pruning.call_once(|| _ = prune(&self.directory, MAX_BYTES));
        data.extend(self.checksum(wgsl, &data));
        // Other processes must never see half a file.
        let draft = format!("{}-{}.{EXTENSION}", process::id(), COUNT.fetch_add(1, Relaxed));
        let draft = self.directory.join(draft);
        let stored = fs::create_dir_all(&self.directory)
            .and_then(|()| fs::write(&draft, data))
            .and_then(|()| fs::rename(&draft, self.path(wgsl)));
        if let Err(error) = stored {
            log::debug!("no shader can be kept in {}: {error}", self.directory.display());
        }
    }

    fn checksum(&self, wgsl: &str, data: &[u8]) -> [u8; 8] {
        hash((self.owner, wgsl, data)).to_le_bytes()
    }
}

/// Removes Emu's oldest files until the rest fit in `room`.
pub(super) fn prune(directory: &Path, mut room: u64) -> io::Result<()> {
    let files = fs::read_dir(directory)?.filter_map(|entry| {
        let path = entry.ok()?.path();
        let metadata = (path.extension()? == EXTENSION).then(|| path.metadata().ok())??;
        Some((metadata.modified().ok()?, metadata.len().max(BLOCK_BYTES), path))
    });
    let mut files: Vec<_> = files.collect();
    files.sort();
    for (_, bytes, path) in files.into_iter().rev() {
        if bytes > room {
            // Another process may have been quicker.
            _ = fs::remove_file(path);
        }
        room = room.saturating_sub(bytes);
    }
    Ok(())
}

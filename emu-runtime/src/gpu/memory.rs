//! Bounds on a device's memory, which wgpu does not tell.

/// More than any card has.
const MOST_DISCRETE_BYTES: u64 = 1 << 40;

/// The most that a device which uses the host's memory keeps of one launch's slices.
pub(super) const MAX_DUPLICATED_BYTES: u64 = 512 << 20;

/// The most memory that a device can have. Any but a discrete one takes its share of the host's.
pub(super) fn most(is_discrete: bool) -> u64 {
    let own = || {
        let info = std::fs::read_to_string("/proc/meminfo").ok()?;
        let kibibytes = info.strip_prefix("MemTotal:")?.split_whitespace().next()?;
        Some(kibibytes.parse::<u64>().ok()? << 10)
    };
    (!is_discrete).then(own).flatten().unwrap_or(MOST_DISCRETE_BYTES)
}

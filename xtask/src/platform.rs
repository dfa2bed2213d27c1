//! Runs the suite on a device that imitates a platform, and translates its shaders for that platform.

use crate::shell::{Result, cargo, command, exists, run, target_directory};
use crate::{adapter, chromium, conda, debian, outside};
use std::ffi::OsString;
use std::fs;
use std::process::{Command, Stdio};

pub struct Platform {
    name: &'static str,
    /// The reasons for which it may refuse a loop, and so end a test early.
    refusals: &'static [&'static str],
    /// Tests that cannot pass there, such as those that assert a schedule which it does not get.
    skipped: &'static [&'static str],
}

const FLOAT64: &str = "the device has no f64";
const WIDE_ATOMICS: &str = "the device cannot update the 64-bit values";
const ORDERINGS: &str = "the device cannot order atomics between workgroups";

const PLATFORMS: [Platform; 4] = [
    Platform { name: "vulkan", refusals: &[], skipped: &[] },
    Platform { name: "dx12", refusals: &[FLOAT64], skipped: &[] },
    Platform { name: "apple", refusals: &[FLOAT64, WIDE_ATOMICS, ORDERINGS], skipped: &[] },
    Platform {
        name: "webgpu",
        refusals: &[FLOAT64, WIDE_ATOMICS, ORDERINGS],
        skipped: &[
            // Chromium lets blocks nest only half as deep as naga does.
            "limits::long_choices_and_sums_run_on_the_device",
            // Its scratch memory there is more than the 64 KiB that the test lets a buffer have.
            "sizes::an_element_that_is_read_twice_is_one_value_in_any_segment",
            "stencils::two_loops_update_each_other_in_place_in_three_dimensions",
            "transformations::a_window_may_be_read_backwards",
            "transformations::overlapping_windows_go_through_workgroup_memory",
        ],
    },
];

/// The real thing, for `web-test`.
pub const BROWSER: Platform = Platform {
    name: "a browser",
    refusals: &[FLOAT64, WIDE_ATOMICS, ORDERINGS],
    skipped: &[
        // They need destructors to run in a panic, or a job to outlive one.
        "faults::a_future_resumes_the_panic_where_it_is_awaited",
        "faults::a_future_s_panic_is_not_that_of_other_code_on_its_thread",
        "faults::a_loop_that_writes_only_gpu_vecs_panics_later_and_once",
        "faults::fused_loops_before_a_panic_finish_and_those_after_it_never_ran",
        "residency::a_host_panic_leaves_what_earlier_loops_wrote",
        "transfers::nor_is_it_when_earlier_loops_have_written_other_parts",
        // They need threads, files, the environment or std's clock.
        "containers::a_field_that_stays_on_the_host_is_named",
        "containers::the_host_s_threads_share_a_loop_that_reads_a_container",
        "devices::two_devices_read_one_vector_at_once",
        "explicit::the_examples_run_with_all_their_threads",
        "manual::every_",
        "reported::same_loop_from_eight_threads",
        "rows::writing",
        // They assume that `usize` has 64 bits.
        "explicit::nested_loops_make_grids_and_a_square_is_padded",
        "sizes::an_absurd_vector_is_refused_at_once",
    ],
};

pub fn check(name: &str, test_arguments: &[&str]) -> Result {
    let platform = PLATFORMS.iter().find(|platform| platform.name == name);
    let platform = platform.ok_or("the platforms are vulkan, dx12, apple and webgpu")?;
    let search_path = path_with_validator()?;
    let translate = outside::build("xtask/translate", "emu-translate")?;
    let shaders = target_directory()?.join("shaders").join(name);
    if shaders.exists() {
        fs::remove_dir_all(&shaders)?;
    }
    fs::create_dir_all(&shaders)?;

    let mut suite = cargo(&["test", "--workspace", "--all-features", "--test", "suite", "--"]);
    // The macros' errors are the same on every device.
    suite.args(["--skip", "ui::"]).envs(adapter::environment()?).env("EMU_SAVE_SHADERS", &shaders);
    suite.env("EMU_IMITATE", if name == "vulkan" { "" } else { name });
    let tested = platform.test(&mut suite, test_arguments);
    // The shaders of a suite that fails are still worth checking.
    run(command(translate, &[name]).arg(&shaders).env("PATH", search_path))?;
    if name == "webgpu" {
        run(chromium::drive("shaders")?.arg(shaders))?;
    }
    tested
}

/// `PATH`, with a `spirv-val` of 2024 first. Debian 12's does not know cooperative matrices, and later
/// ones stop at the strides that naga gives every array (VUID-StandaloneSpirv-None-10684).
fn path_with_validator() -> Result<OsString> {
    let prefix = conda::prefix("spirv-tools-2024")?;
    if !prefix.join("bin/spirv-val").exists() {
        if exists("micromamba") {
            conda::install(&prefix, &["spirv-tools=2024"])?;
        } else if !exists("spirv-val") {
            debian::install(&["spirv-tools"])?;
        }
    }
    conda::path_with(&prefix)
}

impl Platform {
    /// Runs a `suite` that takes libtest's arguments and reports as that does.
    pub fn test(&self, suite: &mut Command, arguments: &[&str]) -> Result {
        suite.args(self.skipped.iter().flat_map(|test| ["--skip", test])).args(arguments);
        let output = suite.stderr(Stdio::inherit()).output()?;
        self.judge(&String::from_utf8_lossy(&output.stdout))
    }

    /// Accepts what the suite printed if every failure is a loop that this platform may refuse.
    fn judge(&self, printed: &str) -> Result {
        let summary = printed.trim_end().lines().next_back().unwrap_or_default();
        let failures = printed.split("\n---- ").skip(1);
        let (refused, wrong): (Vec<_>, Vec<_>) = failures.partition(|own| self.is_refusal(own));
        wrong.iter().for_each(|failure| eprintln!("---- {failure}"));
        println!("{summary}\n{} failed at a loop that {} refuses", refused.len(), self.name);
        if summary.starts_with("test result")
            && !summary.contains(" 0 passed; 0 failed")
            && summary.contains(&format!("; {} failed", refused.len()))
        {
            Ok(())
        } else {
            Err(format!("the suite fails on {} for another reason", self.name).into())
        }
    }

    fn is_refusal(&self, failure: &str) -> bool {
        // Earlier panics were caught. A test that expects one may catch the refusal instead.
        let mut panics = failure.rsplit("panicked at");
        let last_panic =
            panics.find(|own| !own.contains("nothing was dispatched")).unwrap_or_default();
        self.refusals.iter().any(|reason| last_panic.contains(reason))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_platform_s_own_refusals_are_excused() {
        let [vulkan, dx12, ..] = &PLATFORMS;
        let failure = format!("\n---- a stdout ----\npanicked at a.rs:\n{FLOAT64}\n");
        let summary = "test result: FAILED. 3 passed; 1 failed; 0 ignored\n\n";
        assert!(dx12.judge(&format!("{failure}{summary}")).is_ok());
        assert!(vulkan.judge(&format!("{failure}{summary}")).is_err());
        assert!(dx12.judge(&format!("{failure}panicked at b.rs:\nwrong\n{summary}")).is_err());
        assert!(dx12.judge("running 4 tests\n").is_err());
    }
}

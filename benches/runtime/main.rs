//! Measures the runtime rather than the kernels. `cargo bench --bench runtime -- launch memory` runs
//! only those parts.

#![allow(clippy::needless_range_loop)]

mod futures;
mod launch;
mod sizes;
mod soak;
mod start;
mod threads;

use std::time::Instant;

const PARTS: &[(&str, fn())] = &[
    ("launch", launch::costs),
    ("memory", launch::memory),
    ("transfer", sizes::transfers),
    ("futures", futures::many),
    ("threads", threads::compare),
    ("overheads", threads::overheads),
    ("start", start::twice),
    // These take 10 GiB and more, and run only if they are named.
    ("large", sizes::large),
    ("stream", sizes::stream),
    // So does this one, which takes minutes.
    ("soak", soak::run),
    (start::CHILD, start::once),
];

fn main() {
    // `cargo bench` passes flags of its own, and the soak takes a number.
    let is_name = |own: &String| !own.starts_with("--") && own.parse::<u64>().is_err();
    let mut wanted: Vec<String> = std::env::args().skip(1).filter(is_name).collect();
    if wanted.is_empty() {
        let usual = PARTS.iter().take_while(|(name, _)| *name != "large");
        wanted.extend(usual.map(|(name, _)| name.to_string()));
    }
    for name in wanted {
        let Some((_, run)) = PARTS.iter().find(|part| part.0 == name) else {
            eprintln!("there is no part `{name}`");
            std::process::exit(2);
        };
        run();
    }
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// The median of what `measure` gives in a tenth of a second, after as long a warm-up.
fn median(mut measure: impl FnMut() -> f64) -> f64 {
    let [_, mut figures] = [(); 2].map(|()| {
        let (start, mut figures) = (Instant::now(), Vec::new());
        while figures.len() < 5 || start.elapsed().as_millis() < 100 {
            figures.push(measure());
        }
        figures
    });
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// A figure of Linux's about this process, such as `VmRSS`, in MiB.
fn mebibytes(name: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let figure = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1));
    figure
        .and_then(|figure| figure.parse().ok())
        .map_or(f64::NAN, |kibibytes: f64| kibibytes / 1024.0)
}

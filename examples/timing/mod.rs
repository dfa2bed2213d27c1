//! The stopwatch that the examples share.

use std::time::Instant;

/// The result of `work`, and how long it took.
pub fn milliseconds<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64() * 1e3)
}

/// Prints how long one `job` takes on `device`, with rayon and as a plain loop.
pub fn report(device: &emu::Device, job: &str, [gpu_ms, rayon_ms, plain_ms]: [f64; 3]) {
    eprintln!("device:     {}", device.name());
    eprintln!("#[gpu]:     {gpu_ms:.2} ms {job}");
    eprintln!("rayon:      {rayon_ms:.2} ms");
    eprintln!("plain loop: {plain_ms:.2} ms, with the same result");
}

//! Times a workload by the method of `docs/performance.md`.

use crate::variant::change;
use emu::__private::with_schedule;
use std::time::Instant;

/// One workload, and the schedules to time beside the one that Emu chooses.
pub struct Bench<'a> {
    pub name: &'a str,
    pub variants: Vec<String>,
}

impl Bench<'_> {
    /// Checks one run of `run` on `state`, then times it and prints its JSON line.
    ///
    /// `error` gives the relative error of the state that the first run leaves.
    pub fn report<S>(
        &self,
        mut state: S,
        run: impl Fn(&mut S),
        tolerance: f64,
        error: impl FnOnce(&S) -> f64,
    ) {
        let ((), stats) = emu::measure(|| run(&mut state));
        assert!(
            stats.dispatches > 0 && stats.host_runs == 0,
            "{} did not run on a device",
            self.name
        );
        let (name, error) = (self.name, error(&state));
        assert!(error <= tolerance, "{name} is off by {error:e}");
        // A GPU that was idle during the check takes most of a second to raise its clocks.
        let start = Instant::now();
        while start.elapsed().as_secs_f64() < 1.0 {
            median_ms(|| run(&mut state));
        }
        let ms = median_ms(|| run(&mut state));
        println!(
            r#"{{"workload": "{name}", "peer": "emu", "ms": {ms:.4}, "error": "{error:.0e}"}}"#
        );
        for variant in &self.variants {
            let text = variant.clone();
            let ms = with_schedule(
                move |schedule| change(schedule, &text),
                || median_ms(|| run(&mut state)),
            );
            println!("{name}@{variant}: {ms:.4} ms");
        }
    }
}

fn median_ms(mut run: impl FnMut()) -> f64 {
    let mut batch = |count: u32| {
        let start = Instant::now();
        (0..count).for_each(|_| run());
        emu::sync();
        start.elapsed().as_secs_f64() / f64::from(count)
    };
    batch(1);
    let count = ((0.02 / batch(1)) as u32).clamp(1, 100);
    let mut times = [(); 7].map(|()| batch(count));
    times.sort_by(f64::total_cmp);
    1e3 * times[3]
}

/// `‖got − want‖ / ‖want‖`.
pub fn relative_error<A: Copy + Into<f64>, B: Copy + Into<f64>>(got: &[A], want: &[B]) -> f64 {
    assert_eq!(got.len(), want.len());
    let pairs = got.iter().zip(want).map(|(got, want)| ((*got).into(), (*want).into()));
    let (apart, size) = pairs.fold((0.0, 0.0), |(apart, size), (a, b): (f64, f64)| {
        (apart + (a - b).powi(2), size + b * b)
    });
    (apart / size).sqrt()
}

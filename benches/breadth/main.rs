//! Times each feature through each interface, beside plain Rust, rayon and a copy on the device.

#![allow(clippy::needless_range_loop, clippy::ptr_arg)]

#[macro_use]
mod case;
mod chains;
mod clocks;
mod containers;
mod data;
mod elements;
mod explicit;
mod grids;
mod sharing;
#[path = "../workloads/variant.rs"]
mod variant;

use case::{Case, Interface, Times};
use clap::{Parser, ValueEnum};
use emu::__private::with_schedule;

const GROUPS: &[(&str, &[Case])] = &[
    ("types", elements::TYPES),
    ("structs", elements::STRUCTS),
    ("helpers", elements::HELPERS),
    ("floats", elements::FLOATS),
    ("chains", chains::CHAINS),
    ("sharing", sharing::SHARING),
    ("rows", grids::ROWS),
    ("grids", grids::GRIDS),
    ("explicit", explicit::EXPLICIT),
];

#[derive(Parser)]
struct Options {
    /// Groups, or the starts of loops' names. By default, all of them and `containers`.
    names: Vec<String>,
    /// The interfaces to time. Those that start from the host also check their results.
    #[arg(long, value_delimiter = ',', default_values_t = Interface::value_variants().to_vec(), value_enum)]
    only: Vec<Interface>,
    /// The numbers of elements, as powers of ten.
    #[arg(long, value_delimiter = ',', default_values_t = [3, 6, 7, 8])]
    powers: Vec<u32>,
    /// A schedule for the resident interfaces, as `benches/workloads/variant.rs` spells it.
    #[arg(long)]
    variant: Option<String>,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let Options { names, only, powers, variant, .. } = Options::parse();
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|own| name.starts_with(own));
    let cases = GROUPS.iter().flat_map(|(group, cases)| {
        cases.iter().filter(move |case| is_wanted(group) || is_wanted(case.name))
    });
    let mut rows: Vec<(&Case, u32, Times)> = cases
        .flat_map(|case| powers.iter().map(move |power| (case, *power, Times::default())))
        .collect();
    let (resident, others): (Vec<_>, Vec<_>) = only.iter().partition(|own| own.is_resident());
    let largest = powers.iter().copied().max().filter(|_| !resident.is_empty());
    let copy = largest.map_or(f64::NAN, copy_rate);
    // These come first and together, since a GPU lowers its clocks while the host works.
    for (case, power, times) in &mut rows {
        let mut time = || (case.time)(10usize.pow(*power), &resident, times);
        match variant.clone() {
            Some(text) => with_schedule(move |own| variant::change(own, &text), time),
            None => time(),
        }
    }

    println!("The device copies at {:.0} GB/s. Times are in µs.\n", copy / 1e9);
    let headings: String = only.iter().map(|interface| format!(" {interface:?} |")).collect();
    println!("| Loop | Elements |{headings} % of copy | Scratch, KiB |");
    println!("|---|{}", "--:|".repeat(only.len() + 3));
    for (case, power, mut times) in rows {
        (case.time)(10usize.pow(power), &others, &mut times);
        let micros = only.iter().map(|interface| Some(1e6 * times.seconds.get(interface)?));
        let share = rate(case, power, &times).map(|rate| 100.0 * rate / copy);
        let cells: String = micros.chain([share]).map(cell).collect();
        println!("| {} | 1e{power} |{cells} {} |", case.name, times.scratch >> 10);
    }
    if is_wanted("containers") {
        containers::compare();
    }
}

/// Bytes a second, on resident data.
fn rate(case: &Case, power: u32, times: &Times) -> Option<f64> {
    Some(case.bytes * 10f64.powi(power as i32) / times.seconds.get(&Interface::Resident)?)
}

fn copy_rate(power: u32) -> f64 {
    let (copy, mut times) = (&elements::COPY[0], Times::default());
    let rates = (0..5).filter_map(|_| {
        (copy.time)(10usize.pow(power), &[Interface::Resident], &mut times);
        rate(copy, power, &times)
    });
    rates.fold(0.0, f64::max)
}

fn cell(figure: Option<f64>) -> String {
    figure.map_or(" |".to_owned(), |figure| format!(" {figure:.*} |", usize::from(figure < 100.0)))
}

//! `cargo xtask fuzz affine`, `sharing` and `nests`: loops whose iterations or inner passes may depend on
//! each other.
//!
//! Emu may refuse any of them, or run it on the host. What it runs on the device must match its twin.

mod affine;
mod nests;
mod packed;
mod patterns;
mod rows;

use super::batch::{Verdict, Workshop};
use super::generate::Program;
use super::options::Options;
use super::rng::Rng;
use super::{BATCH, piece, print_reproducers};
use crate::shell::Result;
use std::collections::BTreeSet;

/// The percentage of independent loops that must run on the device.
const LEAST_ACCEPTED: usize = 95;
/// Errors with which the macro turns down a loop for what it shares. Any other is a fault.
const REFUSALS: [&str; 4] = ["in parallel", "iteration", "after the loop", "pushes onto"];

#[derive(Clone, Copy)]
pub enum Mode {
    Affine,
    Nests,
    Patterns,
}

/// A function's body, and whether a trace shows its iterations to be independent.
struct Sample {
    body: String,
    is_independent: bool,
}

#[derive(Default)]
struct Tally {
    on_device: usize,
    on_host: usize,
    refused: usize,
    failed: usize,
}

pub fn fuzz(mode: Mode, arguments: &[&str]) -> Result {
    let options = Options::parse(arguments)?;
    if options.emit.is_some() {
        return Err("`--emit` is only for plain `fuzz`".into());
    }
    let workshop = Workshop::open(&options)?;
    let numbers = options.only.map_or(0..options.count, |only| only..only + 1);
    let programs: Vec<_> = numbers.map(|number| program(mode, options.seed, number)).collect();
    let (mut independent, mut others, mut failed) = (Tally::default(), Tally::default(), vec![]);
    for batch in programs.chunks(BATCH) {
        let verdicts = workshop.check(&batch.iter().map(|each| &each.0).collect::<Vec<_>>())?;
        for ((program, is_independent), verdict) in batch.iter().zip(verdicts) {
            let tally = if *is_independent { &mut independent } else { &mut others };
            let is_fault = tally.add(&verdict);
            if is_fault || (*is_independent && !verdict.is_ok()) || options.only.is_some() {
                let text = piece::plain(&program.text);
                let body = text.split_once("Trial) {\n").map_or("", |(_, body)| body);
                println!("program {}: {}\n{body}", program.number, verdict.0);
            }
            failed.extend(is_fault.then_some((program, verdict)));
        }
        eprintln!("{} run, {} failed", independent.all() + others.all(), failed.len());
    }

    match mode {
        Mode::Affine => println!("independent: {independent}\ndependent:   {others}"),
        Mode::Nests => println!("{independent}"),
        Mode::Patterns => println!("{others}"),
    }
    print_reproducers(&workshop, &options, &mut failed)?;
    if !failed.is_empty() {
        Err(format!("{} of {} programs failed", failed.len(), programs.len()).into())
    } else if 100 * independent.on_device < LEAST_ACCEPTED * independent.all() {
        Err(format!("under {LEAST_ACCEPTED}% of the independent loops ran on the device").into())
    } else {
        Ok(())
    }
}

fn program(mode: Mode, seed: u64, number: u64) -> (Program, bool) {
    let mut rng = Rng(Rng(seed).next() ^ number);
    let (seed, is_checked) = (rng.next(), (number / BATCH as u64).is_multiple_of(2));
    let Sample { body, is_independent } = match mode {
        Mode::Affine => affine::sample(&mut rng),
        Mode::Nests => nests::sample(&mut rng),
        Mode::Patterns if number % 5 == 4 => packed::sample(&mut rng),
        Mode::Patterns => patterns::sample(&mut rng),
    };
    let helpers = rows::HELPERS.iter().filter(|(name, _)| body.contains(&format!("{name}(")));
    let helpers: String = helpers.map(|helper| helper.1).collect();
    let text = format!(
        "use emu_fuzz_harness::*;\n{helpers}\n\
         #[twin]\n#[gpu_use]\npub fn run(trial: &mut Trial) {{\n{body}}}\n"
    );
    (Program { number, seed, is_checked, text, constructs: BTreeSet::new() }, is_independent)
}

impl Tally {
    /// Gives whether `verdict` is a fault of Emu's.
    fn add(&mut self, verdict: &Verdict) -> bool {
        let is_refusal = REFUSALS.iter().any(|words| verdict.0.contains(words));
        match verdict.0.split(':').next() {
            _ if verdict.is_ok() => self.on_device += 1,
            Some("ran on the host") => self.on_host += 1,
            Some("refused") if is_refusal => self.refused += 1,
            _ => {
                self.failed += 1;
                return true;
            }
        }
        false
    }

    fn all(&self) -> usize {
        self.on_device + self.on_host + self.refused + self.failed
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Tally { on_device, on_host, refused, failed }, all) = (self, self.all());
        let share = 100.0 * *on_device as f64 / all.max(1) as f64;
        write!(
            f,
            "{all} programs: {on_device} ({share:.1}%) matched on the device, \
             {on_host} ran on the host, {refused} were refused, {failed} failed"
        )
    }
}

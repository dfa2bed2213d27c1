//! `cargo xtask fuzz`: compares random programs with their unannotated twins.
//!
//! [`generate`] writes a program, a [`batch`] of them is compiled into one binary with the crate in
//! `xtask/harness`, which runs them, and [`shrink`] reduces those that fail.

mod batch;
mod generate;
mod options;
mod piece;
#[path = "../../harness/src/rng.rs"]
mod rng;
pub mod sharing;
mod shrink;

use crate::shell::Result;
use batch::{Verdict, Workshop};
use generate::Program;
use options::Options;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

/// The programs in one binary. Each has a copy of wgpu, so those that are kept are larger.
const BATCH: usize = 100;
const EMITTED_BATCH: usize = 250;

pub fn fuzz(arguments: &[&str]) -> Result {
    let options = Options::parse(arguments)?;
    let workshop = Workshop::open(&options)?;
    let numbers = options.only.map_or(0..options.count, |only| only..only + 1);
    let programs: Vec<Program> = numbers.map(|k| generate::program(options.seed, k)).collect();

    let (mut passed, mut failed) = (BTreeMap::<String, u64>::new(), Vec::new());
    let size = if options.emit.is_some() { EMITTED_BATCH } else { BATCH };
    let batches = programs.chunks(2 * size).flat_map(|both| {
        let (checked, wrapping): (Vec<_>, _) = both.iter().partition(|program| program.is_checked);
        [checked, wrapping]
    });
    for (number, batch) in batches.filter(|batch| !batch.is_empty()).enumerate() {
        let verdicts = match &options.emit {
            Some(directory) => {
                fs::create_dir_all(directory)?;
                workshop.emit(&batch, &directory.join(format!("fuzz-{}-{number}", options.seed)))?
            }
            None => workshop.check(&batch)?,
        };
        for (program, verdict) in batch.into_iter().zip(verdicts) {
            // A difference that an underflow excuses is shown, too.
            let (outcome, detail) = verdict.0.split_once(':').unwrap_or((&verdict.0, ""));
            if !detail.is_empty() {
                println!("program {}: {}", program.number, verdict.0);
            }
            if verdict.is_ok() {
                *passed.entry(outcome.to_owned()).or_default() += 1;
            } else {
                failed.push((program, verdict));
            }
        }
        eprintln!("{} passed, {} failed", passed.values().sum::<u64>(), failed.len());
    }

    let missing = if options.only.is_none() { print_constructs(&programs) } else { Vec::new() };
    passed.iter().for_each(|(verdict, count)| println!("{count:6} {verdict}"));
    print_reproducers(&workshop, &options, &mut failed)?;
    if !failed.is_empty() {
        Err(format!("{} of {} programs failed", failed.len(), programs.len()).into())
    } else if !missing.is_empty() {
        Err(format!("no program has: {}\nhelp: raise --count", missing.join(", ")).into())
    } else {
        Ok(())
    }
}

/// Prints how many programs have each construct, and gives those that none has.
fn print_constructs(programs: &[Program]) -> Vec<&'static str> {
    let mut missing = Vec::new();
    for construct in generate::constructs() {
        let count = programs.iter().filter(|p| p.constructs.contains(construct)).count();
        println!("{count:6} {construct}");
        missing.extend((count == 0).then_some(construct));
    }
    missing
}

fn print_reproducers(
    workshop: &Workshop,
    options: &Options,
    failed: &mut [(&Program, Verdict)],
) -> Result {
    failed.sort_by_key(|(program, _)| program.text.len());
    let mut kinds = BTreeSet::new();
    let distinct = failed.iter().filter(|(_, verdict)| kinds.insert(verdict.kind()));
    for (program, verdict) in distinct.take(options.shrink) {
        let (small, verdict) = shrink::shrink(workshop, program, verdict)?;
        let checks = if small.is_checked { "with" } else { "without" };
        println!("\n// cargo xtask fuzz --seed {} --only {}", options.seed, small.number);
        println!("// {checks} debug assertions");
        verdict.0.lines().for_each(|line| println!("// {line}"));
        println!("{}", workshop.formatted(&small)?);
    }
    Ok(())
}

//! Runs programs in child processes, so that one which crashes or hangs a driver is named.

use crate::{Program, compare};
use std::process::{self, Command, ExitCode, Stdio};
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use std::{env, thread};

const PATIENCE: Duration = Duration::from_secs(120);
const HUNG: &str = "hung: no result after";

/// Checks `programs`. The one argument, which is optional, is the number of processes.
pub fn main(programs: &[Program]) -> ExitCode {
    let numbers = env::args().skip(1).map(|word| word.parse().expect("the argument is a number"));
    let jobs = match numbers.collect::<Vec<usize>>()[..] {
        [start, end] => return work(&programs[start..end]),
        [jobs] => jobs,
        _ => thread::available_parallelism().map_or(1, usize::from),
    };
    let (share, verdicts) = (programs.len().div_ceil(jobs).max(1), Mutex::new(Vec::new()));
    thread::scope(|scope| {
        for start in (0..programs.len()).step_by(share) {
            let (end, verdicts) = (programs.len().min(start + share), &verdicts);
            scope.spawn(move || {
                let found = supervise(start, end);
                verdicts.lock().unwrap().extend((start..).zip(found));
            });
        }
    });
    let mut verdicts = verdicts.into_inner().unwrap();
    verdicts.sort();
    verdicts.iter().for_each(|(at, verdict)| println!("{}\t{verdict}", programs[*at].number));
    let failed = verdicts.iter().filter(|(_, verdict)| !verdict.starts_with("ok")).count();
    println!("{} programs, {failed} failed", programs.len());
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn supervise(start: usize, end: usize) -> Vec<String> {
    let mut verdicts = Vec::new();
    while start + verdicts.len() < end {
        let mut child = Command::new(env::current_exe().expect("the binary has a path"));
        child.args([start + verdicts.len(), end].map(|at| at.to_string()));
        let output = child.stderr(Stdio::inherit()).output().expect("the binary starts");
        verdicts.extend(String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned));
        // A program that hangs has its verdict before its process aborts.
        let has_hung = String::from_utf8_lossy(&output.stdout).contains(HUNG);
        if start + verdicts.len() < end && !has_hung {
            verdicts.push(format!("crashed: {}", output.status));
        }
    }
    verdicts
}

fn work(programs: &[Program]) -> ExitCode {
    let (progress, watchdog) = mpsc::channel();
    thread::spawn(move || {
        while watchdog.recv_timeout(PATIENCE).is_ok() {}
        if watchdog.try_recv() == Err(mpsc::TryRecvError::Empty) {
            println!("{HUNG} {PATIENCE:?}");
            process::abort();
        }
    });
    compare::listen();
    for program in programs {
        println!("{}", compare::verdict(program).replace('\n', "\t"));
        _ = progress.send(());
    }
    ExitCode::SUCCESS
}

//! The command line.

use crate::shell::Result;
use std::path::PathBuf;

pub struct Options {
    pub seed: u64,
    pub count: u64,
    pub only: Option<u64>,
    /// The most failures to reduce.
    pub shrink: usize,
    /// The most processes to compile and run with.
    pub jobs: Option<usize>,
    pub emit: Option<PathBuf>,
}

impl Options {
    pub fn parse(arguments: &[&str]) -> Result<Options> {
        let mut options =
            Options { seed: 0, count: 1000, only: None, shrink: 1, jobs: None, emit: None };
        for pair in arguments.chunks(2) {
            let &[name, value] = pair else {
                return Err(format!("`{}` needs a value", pair[0]).into());
            };
            let number = || {
                value.parse::<u64>().map_err(|_| format!("`{name}` takes a number, not `{value}`"))
            };
            match name {
                "--seed" => options.seed = number()?,
                "--count" => options.count = number()?,
                "--only" => options.only = Some(number()?),
                "--shrink" => options.shrink = number()? as usize,
                "--jobs" => options.jobs = Some(number()?.max(1) as usize),
                "--emit" => options.emit = Some(value.into()),
                _ => return Err(format!("`fuzz` has no option `{name}`").into()),
            }
        }
        Ok(options)
    }
}

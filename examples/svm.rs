//! Trains a support vector machine with a Gaussian kernel on a CSV file, and predicts with it.
//!
//! `cargo run --release --example svm -- examples/rings.csv`

mod timing;

use clap::Parser;
use emu::prelude::*;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use timing::milliseconds;

/// With more, or with one for every other row, the last column is hardly a class.
const MAX_CLASSES: usize = 100;

/// The sum of each row's weight times its likeness to `point`.
#[gpu_fn]
fn score(point: &[f32], rows: &[f32], weights: &[f32]) -> f32 {
    let mut sum = 0.0;
    for (row, weight) in rows.chunks_exact(point.len()).zip(weights) {
        let squared: f32 = point.iter().zip(row).map(|(a, b)| (a - b) * (a - b)).sum();
        sum += weight * (-squared).exp();
    }
    sum
}

#[gpu_use]
fn scores(points: &[f32], rows: &[f32], weights: &[f32]) -> Vec<f32> {
    let width = rows.len() / weights.len();
    gpu!(points.chunks_exact(width).map(|point| score(point, rows, weights)).collect())
}

/// Weights that score each row with its sign, by projected gradient ascent on the dual problem, with
/// Nesterov's momentum. The kernel is never stored, so memory grows only with the rows.
#[cfg_attr(test, emu_twin::twin)]
#[gpu_use]
fn train(rows: &[f32], signs: &[f32], cost: f32, steps: u32) -> Vec<f32> {
    let (n, width) = (signs.len(), rows.len() / signs.len());
    // A step this much shorter than its gradient cannot overshoot.
    let crowding = scores(rows, rows, &vec![1.0; n]);
    let (mut weights, mut ahead, mut errors) = (vec![0.0; n], vec![0.0; n], vec![0.0; n]);
    for step in 0..steps {
        let momentum = step as f32 / (step as f32 + 3.0);
        #[gpu]
        for (i, row) in rows.chunks_exact(width).enumerate() {
            errors[i] = signs[i] - score(row, rows, &ahead);
        }
        #[gpu]
        for i in 0..n {
            let free = ahead[i] + errors[i] / crowding[i];
            let new = signs[i] * (signs[i] * free).clamp(0.0, cost);
            ahead[i] = new + momentum * (new - weights[i]);
            weights[i] = new;
        }
    }
    weights
}

/// Trains a classifier on rows of numbers that each end in a class.
#[derive(Parser)]
struct Options {
    /// The CSV file to learn from.
    training: PathBuf,
    /// A CSV file without the last column, whose classes are printed. Without one, a fifth of the rows
    /// are kept out of training, to test with.
    unknown: Option<PathBuf>,
    /// Skips each file's first row even if it has numbers. One that has none is always a header.
    #[arg(long)]
    header: bool,
    #[arg(long, default_value = ",", value_parser = |text: &str| <[u8; 1]>::try_from(text.as_bytes()).or(Err("it must be one ASCII character")))]
    delimiter: [u8; 1],
    /// Higher values fit the training rows more closely.
    #[arg(long, default_value_t = 10.0, value_parser = positive)]
    cost: f32,
    /// Higher values let each row speak for a smaller neighbourhood.
    #[arg(long, default_value_t = 1.0, value_parser = positive)]
    gamma: f32,
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    steps: u32,
}

fn positive(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|x: &f32| *x > 0.0 && x.is_finite()).ok_or("it must be above zero")
}

struct Row {
    numbers: Vec<f64>,
    /// Empty if it is unknown.
    class: String,
}

/// Reads rows of `width` numbers, or else of as many as the first has and a class.
fn read(path: &Path, width: Option<usize>, options: &Options) -> Result<Vec<Row>, String> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(options.delimiter[0]);
    let records: Result<Vec<_>, _> = reader.from_reader(text.as_bytes()).records().collect();
    let mut records = records.map_err(|error| format!("{}: {error}", path.display()))?;
    // Spreadsheets save empty rows, and empty columns on the right.
    let used = |record: &csv::StringRecord| {
        record.iter().rev().skip_while(|field| field.is_empty()).count()
    };
    records.retain(|record| used(record) > 0);
    let most = records.iter().map(used).max().unwrap_or(0);
    records.iter_mut().for_each(|record| record.truncate(most));

    let columns = width.or(records.first().map(csv::StringRecord::len)).unwrap_or(0);
    let numbers = width.unwrap_or(columns.saturating_sub(1));
    let parse = |record: &csv::StringRecord| {
        if numbers == 0 {
            return Err("it has one column; is it a title, or is --delimiter needed?".to_owned());
        } else if record.len() != columns {
            return Err(format!("it has {} columns, not {columns}", record.len()));
        } else if record.get(numbers) == Some("") {
            return Err("its class is missing".to_owned());
        }
        let number = |(field, column): (&str, usize)| {
            let finite = field.parse().ok().filter(|x: &f64| x.is_finite());
            finite.ok_or_else(|| format!("column {column} is {field:?}, which is not a number"))
        };
        let all = record.iter().zip(1..=numbers).map(number).collect::<Result<_, _>>()?;
        Ok(Row { numbers: all, class: record.get(numbers).unwrap_or_default().to_owned() })
    };
    let is_header = |first: &csv::StringRecord| {
        let has_number = first.iter().take(numbers).any(|field| field.parse::<f64>().is_ok());
        options.header || (numbers > 0 && !has_number)
    };
    let rows = records.iter().skip(records.first().is_some_and(is_header).into()).map(|record| {
        parse(record)
            .map_err(|why| format!("{}, line {}: {why}", path.display(), line(&text, record)))
    });
    rows.collect()
}

/// A record's own position is where the one before it ended, which may be some line breaks earlier.
fn line(text: &str, record: &csv::StringRecord) -> usize {
    let rest = &text[record.position().map_or(0, |position| position.byte() as usize)..];
    let before = &text[..text.len() - rest.trim_start_matches(['\r', '\n']).len()];
    1 + before.replace("\r\n", "\n").matches(['\r', '\n']).count()
}

/// The numbers of `rows`, in units that make each column of `training` count alike.
fn scaled(rows: &[Row], training: &[Row], gamma: f32) -> Vec<f32> {
    let (n, width) = (training.len() as f64, training[0].numbers.len());
    let scales = Vec::from_iter((0..width).map(|k| {
        let mean = training.iter().map(|row| row.numbers[k]).sum::<f64>() / n;
        let spread = training.iter().map(|row| (row.numbers[k] - mean).powi(2)).sum::<f64>() / n;
        (mean, if spread > 0.0 { (f64::from(gamma) / width as f64 / spread).sqrt() } else { 0.0 })
    }));
    let all = rows.iter().flat_map(|row| row.numbers.iter().zip(&scales));
    all.map(|(number, (mean, scale))| ((number - mean) * scale) as f32).collect()
}

/// Trains one machine for each class, and gives each unknown row the class that scores it highest.
fn classify<'a>(
    training: &'a [Row],
    unknown: &[Row],
    options: &Options,
) -> Result<Vec<&'a str>, String> {
    let classes = BTreeSet::from_iter(training.iter().map(|row| row.class.as_str()));
    let (count, most) = (classes.len(), MAX_CLASSES.min(training.len() / 2));
    if !(2..=most).contains(&count) {
        return Err(format!("the last column must have 2 to {most} classes, not {count}"));
    }
    let [rows, points] = [training, unknown].map(|own| scaled(own, training, options.gamma));
    let (mut best, mut weights) = (vec![(f32::MIN, ""); unknown.len()], Vec::new());
    for class in classes {
        let sign = |row: &Row| if row.class == class { 1.0 } else { -1.0 };
        let signs = Vec::from_iter(training.iter().map(sign));
        weights = train(&rows, &signs, options.cost, options.steps);
        for (best, score) in best.iter_mut().zip(scores(&points, &rows, &weights)) {
            if score > best.0 {
                *best = (score, class);
            }
        }
    }
    compare(&rows, &weights)?;
    Ok(best.into_iter().map(|(_, class)| class).collect())
}

/// Times the scoring of every training row, which is nearly all of a step.
fn compare(rows: &[f32], weights: &[f32]) -> Result<(), String> {
    let (width, device) = (rows.len() / weights.len(), emu::Device::default());
    let one = |point: &[f32]| score(point, rows, weights);
    let (got, gpu_ms) = milliseconds(|| scores(rows, rows, weights));
    let (_, rayon_ms) = milliseconds(|| rows.par_chunks(width).map(one).collect::<Vec<_>>());
    let (expected, plain_ms) = milliseconds(|| rows.chunks(width).map(one).collect::<Vec<_>>());
    let slack = 1e-4 * weights.iter().map(|weight| weight.abs()).sum::<f32>();
    if !got.iter().zip(expected).all(|(a, b)| (a - b).abs() <= slack) {
        return Err(format!("{} and the plain loop disagree", device.name()));
    }
    timing::report(&device, "to score every row", [gpu_ms, rayon_ms, plain_ms]);
    Ok(())
}

/// Gives the lines to print.
fn run(options: &Options) -> Result<Vec<String>, String> {
    let mut rows = read(&options.training, None, options)?;
    if rows.len() < 5 {
        return Err(format!("{} has fewer than 5 rows", options.training.display()));
    }
    if let Some(path) = &options.unknown {
        let unknown = read(path, Some(rows[0].numbers.len()), options)?;
        return Ok(classify(&rows, &unknown, options)?.into_iter().map(str::to_owned).collect());
    }
    // Shuffled, since a file's classes often come in turn, or one after another.
    let mut rng = Rng::new(1, 0);
    (1..rows.len()).for_each(|i| rows.swap(i, rng.below(i as u32 + 1) as usize));
    let (tests, training) = rows.split_at(rows.len() / 5);
    let found = classify(training, tests, options)?;
    let right = tests.iter().zip(found).filter(|(row, class)| row.class == *class).count();
    let (trained, tested) = (training.len(), tests.len());
    Ok(vec![format!("trained on {trained} rows, and got {right} of the other {tested} right")])
}

fn main() -> ExitCode {
    let lines = run(&Options::parse()).inspect_err(|problem| eprintln!("svm: {problem}"));
    lines.iter().flatten().for_each(|line| println!("{line}"));
    lines.map_or(ExitCode::FAILURE, |_| ExitCode::SUCCESS)
}

#[cfg(test)]
#[path = "tests/svm.rs"]
mod tests;

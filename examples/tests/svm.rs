//! Checks the `svm` example against its plain twin, and on files as people save them.

use super::*;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const RINGS: &str = include_str!("../rings.csv");

/// What the example gives for files with these contents, and these flags.
fn run_on(files: &[&str], flags: &[&str]) -> Result<Vec<String>, String> {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let paths = Vec::from_iter(files.iter().map(|text| {
        let name = format!("emu-svm-{}-{}.csv", std::process::id(), COUNT.fetch_add(1, Relaxed));
        let path = std::env::temp_dir().join(name);
        std::fs::write(&path, text).unwrap();
        path.into_os_string().into_string().unwrap()
    }));
    let words = ["svm", "--steps", "30"].iter().chain(flags).copied();
    let outcome = run(&Options::parse_from(words.chain(paths.iter().map(String::as_str))));
    paths.iter().for_each(|path| std::fs::remove_file(path).unwrap());
    outcome
}

#[test]
fn training_agrees_with_the_plain_loops() {
    let options = Options::parse_from(["svm", "examples/rings.csv"]);
    let all = read(&options.training, None, &options).unwrap();
    let rows = scaled(&all, &all, 1.0);
    let signs =
        Vec::from_iter(all.iter().map(|row| if row.class == "middle" { 1.0 } else { -1.0 }));
    let (got, stats) = emu::measure(|| train(&rows, &signs, 10.0, 20));
    assert!(stats.host_runs == 0 && stats.dispatches >= 20, "{stats:?}");
    let want = emu_twin::plain!(train(&rows, &signs, 10.0, 20));
    assert!(got.iter().zip(&want).all(|(a, b)| (a - b).abs() < 1e-3), "{got:?}\n{want:?}");
}

#[test]
fn the_rings_are_told_apart_however_the_file_is_saved() {
    let usual = run_on(&[RINGS], &[]).unwrap();
    assert_eq!(usual, ["trained on 240 rows, and got 60 of the other 60 right"]);
    let bare = RINGS.split_once('\n').unwrap().1;
    let spreadsheet = format!("\u{feff}{},,\r\n", bare.replace('\n', "\r\n").replace(',', ", "));
    assert_eq!(run_on(&[&spreadsheet], &[]).unwrap(), usual);
    assert_eq!(run_on(&[&RINGS.replace('\n', ",\n")], &[]).unwrap(), usual);
    let numbered = format!("0;1;2\n{}", bare.replace(',', ";"));
    assert_eq!(run_on(&[&numbered], &["--header", "--delimiter", ";"]).unwrap(), usual);
    let found = run_on(&[RINGS, "x,y\n0,3\n0.5,-0.5\n-2,0\n"], &[]).unwrap();
    assert_eq!(found, ["outer", "inner", "middle"]);
}

#[test]
fn a_bad_row_is_named_by_its_line() {
    for (text, problem) in [
        ("x,y,c\r\n1,2,a\r\n\r\n3,oops,b\r\n", "line 4: column 2 is \"oops\""),
        ("1,l,a\n3,4,b\n", "line 1: column 2 is \"l\""),
        ("1,2,\"a\nb\"\nNaN,4,b\n", "line 3: column 1 is \"NaN\""),
        ("1,2,a\n3,b\n", "line 2: it has 2 columns, not 3"),
        ("1,2,a\n3,4,\n", "line 2: its class is missing"),
        ("1;2;a\n", "line 1: it has one column"),
        ("", "fewer than 5 rows"),
        (&"1,a\n".repeat(9), "classes, not 1"),
        ("1,0.1\n2,0.2\n3,0.3\n4,0.4\n5,0.5\n6,0.6\n7,0.7\n", "2 to 3 classes, not 6"),
    ] {
        let message = run_on(&[text], &[]).unwrap_err();
        assert!(message.contains(problem), "{message}");
    }
}

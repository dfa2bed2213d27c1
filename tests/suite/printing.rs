//! `println!` and `dbg!` in loops. Output cannot be read from inside a test, so each runs again as a
//! child process.

use crate::support::*;
use std::process::Command;

#[twin]
#[gpu_use]
fn chatty(x: &[f32], rounds: u32) -> Vec<f32> {
    let mut y = vec![0.0; x.len()];
    #[gpu]
    for i in 0..x.len() {
        println!("> row {i}");
        for k in 0..rounds {
            let step = x[i] * 2.0;
            y[i] += dbg!(step);
            println!("> {:6.2} after {k}, {:?}", y[i], (i > 0, Some(k)));
        }
        assert!(x[i] >= 0.0);
    }
    y
}

/// The lines of this module's `test` that come from loops, on the device and in the twin.
fn output_of(test: &str, work: fn(bool)) -> Option<[Vec<String>; 2]> {
    if let Ok(side) = std::env::var("EMU_TEST_SIDE") {
        work(side == "device");
        return None;
    }
    Some(["device", "twin"].map(|side| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child
            .args([&format!("printing::{test}"), "--exact", "--nocapture", "--quiet"])
            .env("EMU_TEST_SIDE", side)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        text.lines().filter(|line| line.starts_with(['>', '['])).map(str::to_owned).collect()
    }))
}

#[test]
fn lines_come_in_the_plain_loop_s_order_and_stop_at_a_panic() {
    let work = |device: bool| {
        let (good, bad) = (random(300, 1, |r| (r % 9) as f32), [1.0, -1.0, 2.0]);
        if device {
            dispatching(|| _ = (chatty(&good, 2), panic_of(|| chatty(&bad, 1))));
        } else {
            _ = (plain!(chatty(&good, 2)), panic_of(|| plain!(chatty(&bad, 1))));
        }
    };
    if let Some([device, twin]) =
        output_of("lines_come_in_the_plain_loop_s_order_and_stop_at_a_panic", work)
    {
        assert_eq!((device.len(), device), (1506, twin));
    }
}

#[test]
fn a_full_log_says_how_much_it_dropped() {
    let work = |device: bool| _ = device.then(|| dispatching(|| _ = chatty(&[1.0; 20_000], 0)));
    if let Some([device, _]) = output_of("a_full_log_says_how_much_it_dropped", work) {
        assert_eq!(device.len(), 16_385);
        assert!(device[16_384].contains("3616 more lines were dropped"), "{}", device[16_384]);
    }
}

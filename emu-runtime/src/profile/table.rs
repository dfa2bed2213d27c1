//! The profile as text, with hints.

use super::{Books, Moved, Row};
use std::time::Duration;

const HEADINGS: [&str; 10] = [
    "loop",
    "calls",
    "device ms",
    "GB/s",
    "up",
    "down",
    "transfer ms",
    "GB/s",
    "host ms",
    "compile ms",
];
const NOTHING: &str = "-";
/// A transfer of fewer bytes is all latency.
const SMALL_BYTES: u64 = 64 << 10;

pub(super) fn of(books: &Books) -> String {
    let mut rows = books.rows.clone();
    rows.sort_by_key(|row| std::cmp::Reverse(row.device + row.host + moved(row).time));
    let rest = |all: Moved, own: fn(&Row) -> Moved| {
        rows.iter().map(own).fold(all, |all, own| Moved {
            bytes: all.bytes.saturating_sub(own.bytes),
            time: all.time.saturating_sub(own.time),
        })
    };
    let (up, down) = (rest(books.up, |row| row.up), rest(books.down, |row| row.down));
    let outside = Row { place: "outside loops".to_owned(), up, down, ..Row::default() };
    rows.extend((up.bytes + down.bytes > 0).then_some(outside));

    let lines: Vec<_> =
        [HEADINGS.map(String::from)].into_iter().chain(rows.iter().map(cells)).collect();
    let widths: [usize; HEADINGS.len()] = std::array::from_fn(|at| {
        lines.iter().map(|line| line[at].chars().count()).fold(0, Ord::max)
    });
    let mut text = String::from("\nEmu's profile\n");
    for [place, figures @ ..] in &lines {
        text += &format!("{place:<0$}", widths[0]);
        text.extend(
            figures.iter().zip(&widths[1..]).map(|(own, width)| format!("  {own:>width$}")),
        );
        text.push('\n');
    }
    for row in &rows {
        text.extend(hints(row).map(|hint| format!("hint: {} {hint}\n", row.place)));
    }
    text
}

fn moved(row: &Row) -> Moved {
    let mut both = row.up;
    both += row.down;
    both
}

fn cells(row: &Row) -> [String; HEADINGS.len()] {
    [
        if row.loops > 1 {
            format!("{} (+{})", row.place, row.loops - 1)
        } else {
            row.place.clone()
        },
        if row.calls > 0 { row.calls.to_string() } else { NOTHING.to_owned() },
        milliseconds(row.device),
        rate(if row.timed == row.dispatches { row.touched } else { 0 }, row.device),
        size(row.up.bytes),
        size(row.down.bytes),
        milliseconds(moved(row).time),
        rate(moved(row).bytes, moved(row).time),
        milliseconds(row.host),
        milliseconds(row.compiling),
    ]
}

fn milliseconds(time: Duration) -> String {
    if time.is_zero() { NOTHING.to_owned() } else { format!("{:.3}", time.as_secs_f64() * 1e3) }
}

fn rate(bytes: u64, time: Duration) -> String {
    match bytes == 0 || time.is_zero() {
        true => NOTHING.to_owned(),
        false => format!("{:.1}", bytes as f64 / time.as_secs_f64() / 1e9),
    }
}

fn size(bytes: u64) -> String {
    match bytes.checked_ilog(1024).map(|power| power.min(4) as usize) {
        None => NOTHING.to_owned(),
        Some(0) => format!("{bytes} B"),
        Some(power) => {
            let unit = ["KiB", "MiB", "GiB", "TiB"][power - 1];
            format!("{:.1} {unit}", bytes as f64 / (1u64 << (10 * power)) as f64)
        }
    }
}

fn hints(row: &Row) -> impl Iterator<Item = String> {
    let Row { calls, host_calls, dispatches, timed, .. } = *row;
    // A driver's complaint about a shader goes on for pages.
    let reason = row.host_reason.lines().next().unwrap_or_default();
    let host = (host_calls > 0)
        .then(|| format!("ran on the host in {host_calls} of {calls} calls: {reason}"));
    let untimed = (timed < dispatches).then(|| {
        format!(
            "has no time for {} of {dispatches} dispatches: they did not finish, or the device lacks \
             `TIMESTAMP_QUERY`",
            dispatches - timed
        )
    });
    let Moved { bytes, time } = moved(row);
    let transfers = (timed == dispatches && !row.device.is_zero() && time > row.device).then(|| {
        let advice = match bytes < SMALL_BYTES * (calls - host_calls) {
            true => "Its transfers are small, so the wait is the cost: give each call more to do, or keep short ones on the host with `when`.",
            false => "Keep the data on the device: in a `GpuVec`, or by running its loops in one function.",
        };
        let ratio = time.div_duration_f64(row.device);
        format!("spent {ratio:.1} times as long moving data as running. {advice}")
    });
    [host, untimed, transfers].into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(place: &str, device_us: u64, bytes: u64, transfer_us: u64) -> Row {
        let up = Moved { bytes, time: Duration::from_micros(transfer_us) };
        let (place, device) = (place.to_owned(), Duration::from_micros(device_us));
        Row {
            place,
            calls: 2,
            dispatches: 2,
            timed: 2,
            device,
            touched: 3 << 20,
            up,
            ..Row::default()
        }
    }

    #[test]
    fn the_dearest_loop_comes_first_and_only_heavy_transfers_get_a_hint() {
        let rows = vec![
            row("tiny.rs:1:1", 10, 8, 50),
            row("größe.rs:2:1", 1000, 3 << 20, 4000),
            Row { loops: 2, ..row("busy.rs:3:1", 9000, 2048, 100) },
        ];
        let up = Moved { bytes: (3 << 20) + 2056 + 100, time: Duration::from_micros(4151) };
        let text = of(&Books { rows, up, ..Books::default() });
        let lines: Vec<&str> = text.lines().skip(2).collect();
        assert_eq!(
            lines[..5],
            [
                "loop              calls  device ms   GB/s       up  down  transfer ms  GB/s  host ms  compile ms",
                "busy.rs:3:1 (+1)      2      9.000    0.3  2.0 KiB     -        0.100   0.0        -           -",
                "größe.rs:2:1          2      1.000    3.1  3.0 MiB     -        4.000   0.8        -           -",
                "tiny.rs:1:1           2      0.010  314.6      8 B     -        0.050   0.0        -           -",
                "outside loops         -          -      -    100 B     -        0.001   0.1        -           -",
            ]
        );
        let [large, small] = lines[5..] else { panic!("{text}") };
        assert!(
            large.starts_with("hint: größe.rs:2:1 spent 4.0 times") && large.contains("GpuVec")
        );
        assert!(small.starts_with("hint: tiny.rs:1:1 spent 5.0 times") && small.contains("`when`"));
    }
}

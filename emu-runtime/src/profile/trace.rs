//! The profile as a timeline, in the Trace Event format that Perfetto reads.

use super::Row;
use crate::platform::Instant;
use foldhash::HashMap;
use serde::Serialize;
use serde::ser::{SerializeSeq, Serializer};
use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::io::{self, BufWriter, Write};
use std::thread::{self, ThreadId};
use std::time::Duration;

/// They take 48 MiB.
const MAX_EVENTS: usize = 1 << 20;

pub(super) struct Trace {
    started: Instant,
    tracks: Vec<Track>,
    /// The track of each.
    threads: HashMap<ThreadId, usize>,
    /// Those that came too late.
    dropped: usize,
    kept: usize,
}

/// A thread or a device.
struct Track {
    name: String,
    /// The nanoseconds that take its clock to the trace's, once anything is known of that.
    offset: Option<i64>,
    events: Vec<Event>,
}

/// Names a device's track.
#[derive(Clone, Copy, Default)]
pub(crate) struct Clock(usize);

#[derive(Clone, Copy)]
pub(super) enum Activity {
    Kernel,
    Host,
    Compile,
    /// Of this many bytes.
    Upload(u64),
    Download(u64),
}

struct Event {
    activity: Activity,
    row: Option<usize>,
    /// In nanoseconds.
    start: i64,
    end: i64,
}

/// One element of the file.
#[derive(Serialize)]
#[serde(tag = "ph")]
enum Record<'a> {
    #[serde(rename = "M")]
    Naming { name: &'static str, pid: u32, tid: usize, args: Name<'a> },
    /// Its times are in microseconds.
    #[serde(rename = "X")]
    Slice {
        name: &'a str,
        cat: &'a str,
        pid: u32,
        tid: usize,
        ts: f64,
        dur: f64,
        args: Details<'a>,
    },
}

#[derive(Serialize)]
struct Name<'a> {
    name: &'a str,
}

#[derive(Serialize)]
struct Details<'a> {
    #[serde(rename = "loop", skip_serializing_if = "Option::is_none")]
    place: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
}

impl Trace {
    pub fn new() -> Trace {
        let (tracks, threads, dropped, kept) = Default::default();
        Trace { started: Instant::now(), tracks, threads, dropped, kept }
    }

    pub fn clock(&mut self, name: &str) -> Clock {
        self.tracks.push(Track { name: name.to_owned(), offset: None, events: Vec::new() });
        Clock(self.tracks.len() - 1)
    }

    pub fn on_host(
        &mut self,
        activity: Activity,
        row: Option<usize>,
        start: Instant,
        time: Duration,
    ) {
        let thread = thread::current();
        let track = match self.threads.get(&thread.id()) {
            Some(track) => *track,
            None if self.kept == MAX_EVENTS => return self.dropped += 1,
            None => self.clock(thread.name().unwrap_or("thread")).0,
        };
        self.threads.insert(thread.id(), track);
        self.add(track, activity, row, start - self.started, time);
    }

    /// No dispatch starts before it is submitted, and on an idle device it starts soon after. So the
    /// greatest gap relates the clocks.
    pub fn on_device(
        &mut self,
        Clock(track): Clock,
        row: usize,
        submitted: Instant,
        start: Duration,
        time: Duration,
    ) {
        let gap = nanoseconds(submitted - self.started).saturating_sub(nanoseconds(start));
        self.tracks[track].offset = self.tracks[track].offset.max(Some(gap));
        self.add(track, Activity::Kernel, Some(row), start, time);
    }

    fn add(
        &mut self,
        track: usize,
        activity: Activity,
        row: Option<usize>,
        start: Duration,
        time: Duration,
    ) {
        if self.kept == MAX_EVENTS {
            return self.dropped += 1;
        }
        self.kept += 1;
        let (start, end) = (nanoseconds(start), nanoseconds(start.saturating_add(time)));
        self.tracks[track].events.push(Event { activity, row, start, end });
    }

    /// Gives what the user must know of the file, if anything.
    pub fn write(&mut self, rows: &[Row], to: impl Write) -> io::Result<String> {
        let mut serializer = serde_json::Serializer::new(BufWriter::new(to));
        let (mut all, pid, mut lanes) = (serializer.serialize_seq(None)?, std::process::id(), 0);
        for Track { name, offset, events } in &mut self.tracks {
            // The transfers of futures overlap, and a lane of the viewer's cannot show that.
            let mut ends = BinaryHeap::<Reverse<(i64, usize)>>::new();
            events.sort_by_key(|event| event.start);
            for event in events.iter() {
                let free = ends.peek_mut().filter(|earliest| earliest.0.0 <= event.start);
                let free = free.map(|earliest| PeekMut::pop(earliest).0.1);
                if free.is_none() {
                    lanes += 1;
                    let args = Name { name };
                    all.serialize_element(&Record::Naming {
                        name: "thread_name",
                        pid,
                        tid: lanes,
                        args,
                    })?;
                }
                let lane = free.unwrap_or(lanes);
                ends.push(Reverse((event.end, lane)));
                all.serialize_element(&event.record(rows, offset.unwrap_or(0), pid, lane))?;
            }
        }
        all.end()?;
        serializer.into_inner().flush()?;
        Ok(match self.dropped {
            0 => String::new(),
            dropped => format!(", with the first {MAX_EVENTS} events and not the last {dropped}"),
        })
    }
}

impl Event {
    fn record<'a>(&self, rows: &'a [Row], offset: i64, pid: u32, tid: usize) -> Record<'a> {
        let place = self.row.map(|row| rows[row].place.as_str());
        let (cat, bytes) = match self.activity {
            Activity::Kernel => ("kernel", None),
            Activity::Host => ("host", None),
            Activity::Compile => ("compile", None),
            Activity::Upload(bytes) => ("upload", Some(bytes)),
            Activity::Download(bytes) => ("download", Some(bytes)),
        };
        let is_loop = matches!(self.activity, Activity::Kernel | Activity::Host);
        let [ts, dur] =
            [self.start.saturating_add(offset), self.end - self.start].map(|own| own as f64 / 1e3);
        let name = place.filter(|_| is_loop).unwrap_or(cat);
        Record::Slice { name, cat, pid, tid, ts, dur, args: Details { place, bytes } }
    }
}

fn nanoseconds(time: Duration) -> i64 {
    time.as_nanos().try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::Value;

    #[test]
    fn names_stay_text_clocks_agree_and_no_lane_overlaps_itself() {
        let (mut trace, us) = (Trace::new(), Duration::from_micros);
        let (zero, place) = (trace.started, "C:\\a \"b\"\n</script>.rs:1:2");
        let clock = trace.clock("\"GPU\"");
        trace.on_device(clock, 0, zero + us(10), us(5010), us(30));
        trace.on_device(clock, 0, zero + us(20), us(5040), us(1));
        for start in [0, 5, 10] {
            trace.on_host(Activity::Upload(7), None, zero + us(start), us(10));
        }
        let mut file = Vec::new();
        trace.write(&[Row { place: place.to_owned(), ..Row::default() }], &mut file).unwrap();

        let all: Vec<Value> = serde_json::from_slice(&file).unwrap();
        assert_eq!(all[0]["args"]["name"], "\"GPU\"");
        let slices = all.iter().filter(|own| own["ph"] == "X");
        let seen =
            slices.map(|own| (own["name"].as_str(), own["tid"].as_u64(), own["ts"].as_f64()));
        let want = [
            (place, 1, 10.0),
            (place, 1, 40.0),
            ("upload", 2, 0.0),
            ("upload", 3, 5.0),
            ("upload", 2, 10.0),
        ];
        assert_eq!(
            Vec::from_iter(seen),
            want.map(|(name, tid, ts)| (Some(name), Some(tid), Some(ts)))
        );
    }
}

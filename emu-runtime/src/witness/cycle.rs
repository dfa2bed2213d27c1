//! Finds helpers that call each other, while the user's crate compiles.
//!
//! A macro sees one function at a time. So each declares a `static` that lists those of its callees,
//! and a constant that searches the graph which they make.

/// The most helpers that one search visits, nearest first, since rustc evaluates constants slowly.
const MAX_VISITED: usize = 48;
const SLOTS: usize = 4 * MAX_VISITED;
const MAX_MESSAGE_BYTES: usize = 1024;

/// A function that calls others.
pub struct Caller {
    name: &'static str,
    /// Tells it from other functions, since a constant cannot compare addresses.
    key: u64,
    callees: &'static [Callee],
}

/// Leads to a [`Caller`]. rustc would follow a reference as it checks a constant, and so run into
/// the very cycle that is to be found.
#[derive(Clone, Copy)]
pub struct Callee(Option<*const Caller>);

// SAFETY: it stands for a `&'static Caller`.
unsafe impl Sync for Callee {}

impl Callee {
    /// A function that calls no helper by name.
    pub const LEAF: Callee = Callee(None);

    pub const fn of(caller: &'static Caller) -> Callee {
        Callee(Some(caller))
    }
}

/// Calls that lead back to where they started.
pub struct Cycle {
    /// The position of the first among its caller's callees.
    pub call: usize,
    text: [u8; MAX_MESSAGE_BYTES],
    len: usize,
}

impl Caller {
    /// `digest` is a hash of its text.
    pub const fn new(
        name: &'static str,
        (module, line, digest): (&str, u32, u64),
        callees: &'static [Callee],
    ) -> Caller {
        Caller { name, key: (line as u64) << 44 | hashed(digest, module) >> 20, callees }
    }

    /// The shortest cycle of which this is the function with the least key, so that each is found once.
    pub const fn cycle(&'static self) -> Option<Cycle> {
        // Each has the position of its caller here, and its own among that one's callees.
        let mut visited = [(self, 0, 0); MAX_VISITED];
        // A key that another displaces is only visited again.
        let mut seen = [0; SLOTS];
        let (mut done, mut count) = (0, 1);
        while done < count {
            let (callees, mut next) = (visited[done].0.callees, 0);
            while next < callees.len() {
                if let Callee(Some(pointer)) = callees[next] {
                    // SAFETY: it was made from a `&'static Caller`.
                    let callee = unsafe { &*pointer };
                    let slot = &mut seen[callee.key as usize % SLOTS];
                    if callee.key == self.key {
                        return Some(Cycle::along(&visited, done, next));
                    } else if callee.key > self.key && *slot != callee.key && count < MAX_VISITED {
                        (*slot, visited[count]) = (callee.key, (callee, done, next));
                        count += 1;
                    }
                }
                next += 1;
            }
            done += 1;
        }
        None
    }
}

impl Cycle {
    /// The cycle that the function at `last` closes with its callee number `call`.
    const fn along(visited: &[(&Caller, usize, usize)], last: usize, call: usize) -> Cycle {
        let mut cycle = Cycle { call, text: [0; MAX_MESSAGE_BYTES], len: 0 };
        cycle.write(&["`", visited[0].0.name, "` calls itself"]);
        let mut written = 0;
        while written != last {
            let mut next = last;
            while visited[next].1 != written {
                next = visited[next].1;
            }
            if written == 0 {
                cycle.call = visited[next].2;
            }
            let lead = if written == 0 { " through `" } else { ", then `" };
            cycle.write(&[lead, visited[next].0.name, "`"]);
            written = next;
        }
        cycle.write(&[emu_core::link::NO_CALL_STACK]);
        cycle
    }

    /// Adds each of `parts` that there is room for.
    const fn write(&mut self, mut parts: &[&str]) {
        while let [part, rest @ ..] = parts {
            if let Some((room, _)) =
                self.text.split_at_mut(self.len).1.split_at_mut_checked(part.len())
            {
                room.copy_from_slice(part.as_bytes());
                self.len += part.len();
            }
            parts = rest;
        }
    }

    pub const fn message(&self) -> &str {
        match str::from_utf8(self.text.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }
}

/// FNV-1a.
const fn hashed(mut hash: u64, text: &str) -> u64 {
    let mut bytes = text.as_bytes();
    while let [byte, rest @ ..] = bytes {
        hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
        bytes = rest;
    }
    hash.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

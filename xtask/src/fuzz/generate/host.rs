//! The function around the loops: its sizes, buffers and results.
//!
//! Up to three axes have the run-time lengths `n`, `w` and `d`, and rows lie `s` apart. Every buffer
//! is long enough for every index, so any can take any role in any loop.

use super::Generator;
use super::types::Type;
use crate::fuzz::piece::optional;
use crate::fuzz::rng::Rng;

pub const CONSTRUCTS: [&str; 10] = [
    "adjacent loops",
    "captured value",
    "data in a Vec",
    "data in a slice",
    "data in a Box",
    "data in a GpuVec",
    "exact",
    "gather",
    "host loop",
    "host statement",
];

/// Beyond these, reads make do with the buffers that there are.
const MAX_BUFFERS: usize = 6;

pub struct Host {
    /// The most axes that a loop has.
    pub rank: usize,
    buffers: Vec<Buffer>,
    before: String,
    after: String,
}

struct Buffer {
    name: String,
    element: Type,
    role: Role,
    is_written: bool,
    /// Whether some indices lie past its end.
    is_short: bool,
}

/// What the current loop does with a buffer.
#[derive(Clone, PartialEq)]
enum Role {
    None,
    Read,
    /// Each iteration has the element at this index to itself.
    Owned(String),
}

impl Host {
    pub fn new(rng: &mut Rng) -> Host {
        let rank = rng.pick(&[1, 1, 1, 2, 2, 2, 3]);
        Host { rank, buffers: Vec::new(), before: String::new(), after: String::new() }
    }

    /// Adds code around the loops. `...` stands for them.
    pub fn surround(&mut self, code: &str) {
        let (before, after) = code.split_once("...").unwrap_or((code, ""));
        self.before += &(optional(before) + "\n");
        self.after += &(optional(after) + "\n");
    }
}

impl Generator {
    pub fn function(&mut self) -> String {
        let count = self.rng.pick(&[1, 1, 1, 2, 2, 3]);
        if count > 1 {
            self.note("adjacent loops");
        }
        if self.is_exact {
            self.note("exact");
        }
        let mut loops = String::new();
        for _ in 0..count {
            if !loops.is_empty() && self.rng.one_in(4) {
                loops += &optional(&self.host_statement());
            }
            self.host.buffers.iter_mut().for_each(|buffer| buffer.role = Role::None);
            let attribute = if self.is_exact { "#[gpu(exact)]" } else { "#[gpu]" };
            loops += &optional(&format!("{attribute}\n{}\n", self.parallel_loop(20 / count)));
        }
        if !self.is_risky && self.rng.one_in(8) {
            self.note("host loop");
            loops = format!("for _ in 0..2 {{\n{loops}{}}}\n", optional(&self.host_statement()));
        }
        let (n, w, d) = [(150, 3, 1), (9, 40, 1), (6, 8, 8)][self.host.rank - 1];
        let Host { before, after, .. } = &self.host;
        format!(
            "#[twin]\n#[gpu_use]\npub fn run(t: &mut Trial) {{\n\
             let (n, w, d) = (t.size({n}), t.size({w}).max(1), t.size({d}).max(1));\n\
             let s = w + t.below(2) * t.below(5);\n\
             let len = (n + 1) * (s * d).max(2) + 4;\n\
             {before}{loops}{after}}}\n"
        )
    }

    /// Host code that needs a buffer back from the device, or makes the device's copy stale.
    fn host_statement(&mut self) -> String {
        self.note("host statement");
        let name = &self.host.buffers[self.rng.below(self.host.buffers.len())].name;
        let forms = [
            "B.reverse();",
            "B[0] = t.any();",
            "t.see(\"B\", &B[..1]);",
            "if w > 2 { B.rotate_left(1); }",
        ];
        self.rng.pick(&forms).replace('B', name) + "\n"
    }

    fn new_buffer(&mut self, element: &Type, role: Role) -> usize {
        let name = self.name("b");
        let is_short = role == Role::Read && self.is_risky && self.rng.one_in(6);
        let len = if is_short { "n.max(2) - 1" } else { "len" };
        let values = format!("t.vec::<{element}>({len})");
        let (construct, value) = match self.rng.below(8) {
            0 => ("data in a slice", format!("&mut {values}[..]")),
            1 => ("data in a Box", format!("{values}.into_boxed_slice()")),
            2 => ("data in a GpuVec", format!("GpuVec::from({values})")),
            _ => ("data in a Vec", values),
        };
        self.note(construct);
        self.host.before += &optional(&format!("let mut {name} = {value};\n"));
        self.host.buffers.push(Buffer {
            name,
            element: element.clone(),
            role,
            is_written: false,
            is_short,
        });
        self.host.buffers.len() - 1
    }

    /// A buffer that the loop does not write. One that an earlier loop wrote lets the two fuse.
    fn readable(&mut self, element: &Type) -> Option<String> {
        let (buffers, _) = (&self.host.buffers, self.context.indices.first()?);
        let fits = |b: &Buffer| b.element == *element && !matches!(b.role, Role::Owned(_));
        let at = match buffers.iter().rposition(fits) {
            None if buffers.len() >= MAX_BUFFERS => return None,
            None => self.new_buffer(element, Role::Read),
            Some(at) => at,
        };
        self.host.buffers[at].role = Role::Read;
        Some(self.host.buffers[at].name.clone())
    }

    /// The type of something that an earlier loop wrote.
    pub fn earlier_result(&mut self) -> Option<Type> {
        let earlier = self.host.buffers.iter().rfind(|b| b.is_written && b.role == Role::None);
        earlier.map(|buffer| buffer.element.clone())
    }

    /// A value from the host: an element of a buffer, or a variable.
    pub fn read(&mut self, ty: &Type) -> Option<String> {
        let innermost = self.context.indices.last()?.clone();
        if self.rng.one_in(6) {
            let name = self.name("x");
            self.note("captured value");
            self.host.before += &optional(&format!("let {name}: {ty} = t.any();\n"));
            return Some(name);
        }
        let buffer = self.readable(ty)?;
        let index = match self.rng.below(8) {
            0 => {
                self.note("gather");
                self.scoped(|g| {
                    g.context.seal();
                    format!("{} % {buffer}.len()", g.expr(&Type::Scalar("usize")))
                })
            }
            1..4 => self.rng.pick(&self.context.indices),
            _ => innermost,
        };
        Some(format!("{buffer}[{index}]"))
    }

    pub fn read_slice(&mut self, element: &Type) -> Option<String> {
        let buffer = self.readable(element)?;
        let range = self.rng.pick(&["i * s..i * s + w", "i * w..(i + 1) * w", "i..=i + 2", "..3"]);
        Some(format!("(&{buffer}[{range}])"))
    }

    /// A buffer whose element at `index` belongs to one iteration, and its type.
    pub fn owned(&mut self, index: &str, element: Option<&Type>) -> (String, Type) {
        let role = Role::Owned(index.to_owned());
        let in_scope =
            |name: &String| self.context.variables.iter().any(|v| v.place.contains(name));
        // With no index, the loop's own iterator goes over it, and must not panic before the launch.
        let is_free = |b: &Buffer| match index {
            "" => b.role == Role::None && !b.is_short,
            _ => b.role == Role::None || b.role == role,
        };
        let old = self.host.buffers.iter().rposition(|b| is_free(b) && !in_scope(&b.name));
        let at = match old {
            Some(at) if element.is_none() && self.rng.one_in(2) => at,
            _ => {
                let element = element.cloned().unwrap_or_else(|| self.type_for('T'));
                self.new_buffer(&element, Role::None)
            }
        };
        let Buffer { name, element, role: old_role, is_written, .. } = &mut self.host.buffers[at];
        *old_role = role;
        if !std::mem::replace(is_written, true) {
            self.host.after += &optional(&format!("t.see(\"{name}\", &{name}[..]);\n"));
        }
        (name.clone(), element.clone())
    }

    /// A buffer for the loop's own iterator to read.
    pub fn source(&mut self) -> (String, Type) {
        let element = self.type_for('T');
        // If it were short, the iterator would panic before there was a loop to launch.
        let at = self.new_buffer(&element, Role::None);
        self.host.buffers[at].role = Role::Read;
        (self.host.buffers[at].name.clone(), element)
    }
}

//! Checks, and the record that [`crate::fault`] reads.

use super::*;
use crate::fault::{
    CUT_SHORT, ENTRIES, ENTRY_WORDS, HEADER_WORDS, LOG_LINES, MAX_REPORTERS, SHOWN_WORDS,
};

impl Writer<'_> {
    pub(super) fn position(&mut self, position: Position) -> String {
        format!(
            "vec3({}u, {}, {})",
            position.part,
            self.value(position.iteration),
            self.value(position.step)
        )
    }

    pub(super) fn check(&mut self, check: &Check) {
        let (ok, position) = (self.value(check.ok), self.position(check.position));

        let words: Vec<String> = check.shown.iter().flat_map(|value| self.words(*value)).collect();
        if check.prints {
            return self.print(&ok, &position, check.site, &words);
        }
        self.line(format!("if (!{ok} && note_fault({position}, {}u)) {{", check.site.0));
        for (k, word) in words.iter().enumerate() {
            self.line(format!("fault_shown[{k}] = {word};"));
        }
        self.line("}");
    }

    fn print(&mut self, is_silent: &str, position: &str, site: SiteId, shown: &[String]) {
        let binding = self.bound().count();
        self.items.insert("print_log".to_owned(), format!("@group(0) @binding({binding}) var<storage, read_write> print_log: array<atomic<u32>>;"));
        self.line(format!("if (!{is_silent} && !is_stopped({position})) {{"));
        self.line(format!(
            "let line = 1u + atomicAdd(&print_log[0], 1u); if (line <= {LOG_LINES}u) {{"
        ));
        let head = [0, 1, 2]
            .map(|k| format!("{position}[{k}]"))
            .into_iter()
            .chain([format!("{}u", site.0)]);
        for (k, word) in head.chain(shown.iter().cloned()).enumerate() {
            self.line(format!("atomicStore(&print_log[line * ENTRY_WORDS + {k}u], {word});"));
        }
        self.line("}");
        self.line("}");
    }

    /// Ends `main` by writing the thread's failure to the record. Gives whether it can have one.
    pub(super) fn report_faults(&mut self) -> bool {
        let body = &self.nest.body;
        let may_be_cut = self.target.cuts_loops
            && statements(body).any(|stmt| stmt.is_loop() || matches!(stmt, Stmt::Atomic(_)));
        let asks = |stmt: &Stmt| matches!(stmt, Stmt::Let(v) if matches!(self.nest.def(*v), Def::Stopped(_)));
        if !may_be_cut && !has_checks(body) && !statements(body).any(asks) {
            return false;
        }
        let sizes = [
            ("HEADER_WORDS", HEADER_WORDS),
            ("ENTRY_WORDS", ENTRY_WORDS),
            ("ENTRIES", ENTRIES),
            ("SHOWN_WORDS", SHOWN_WORDS),
        ];
        let sizes: String = sizes.map(|(name, size)| format!("const {name} = {size}u;\n")).concat();
        self.items.insert("fault".to_owned(), sizes + include_str!("fault.wgsl"));
        if !self.reports {
            self.line("fault_position = vec3(NO_FAULT);");
        }
        if may_be_cut {
            self.line(format!(
                "if (loops_were_cut()) {{ fault_position = vec3(0u); fault_site = {CUT_SHORT}u; }}"
            ));
        }
        if self.nest.has_crew || self.nest.team > MAX_REPORTERS {
            self.items.insert("earliest".to_owned(), include_str!("earliest.wgsl").to_owned());
            self.line("keep_earliest_fault(thread_id);");
        }
        let words = |check: &Check| {
            check.shown.iter().map(|value| self.nest.ty(*value).bytes().div_ceil(4)).sum()
        };
        let shown = statements(body)
            .map(|stmt| if let Stmt::Check(check) = stmt { words(check) } else { 0 })
            .max();
        self.line("if (fault_position.x != NO_FAULT) {");
        self.line("let entry = claim_entry();");
        for k in 0..shown.unwrap_or(0) {
            self.line(format!(
                "if (entry != 0u) {{ atomicStore(&fault_record[entry + {}u], fault_shown[{k}]); }}",
                4 + k
            ));
        }
        self.line("}");
        true
    }
}

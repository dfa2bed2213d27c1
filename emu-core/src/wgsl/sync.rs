//! How threads and workgroups wait for each other and see each other's stores.
//!
//! WGSL's atomics are relaxed, and it has no fence. But under Vulkan and Direct3D, naga makes
//! `storageBarrier` an acquire and a release for the whole device, which covers `@coherent` buffers.
//! Nothing outside this file depends on that.

use super::*;

/// Whether `nest` orders its atomics for other workgroups.
pub(super) fn publishes(nest: &Nest) -> bool {
    statements(&nest.body).any(|stmt| matches!(stmt, Stmt::Fence(Fence::Device)))
}

impl Writer<'_> {
    pub(super) fn fence(&mut self) {
        self.line("storageBarrier();");
    }

    /// The attributes of a buffer. Only atomics pass between workgroups, so others stay cached.
    pub(super) fn decorations(&self, id: BufferId) -> &'static str {
        let own = || atomics(&self.nest.body).filter(|own| own.access.space == Space::Buffer(id));
        let is_polled = self.target.volatile && own().any(|own| own.change == Change::Nothing);
        match (own().next().is_some() && publishes(self.nest), is_polled) {
            (false, _) => "",
            (true, false) => "@coherent ",
            (true, true) => "@coherent @volatile ",
        }
    }

    pub(super) fn exchange(&mut self, word: Value, bit: u32) -> String {
        let (word, partner) = (self.value(word), 1u32 << bit);
        if partner < self.target.subgroup {
            return format!("subgroupShuffleXor({word}, {partner}u)");
        }
        let item = format!(
            "var<workgroup> exchanged: array<u32, {}>;
fn exchange(word: u32, own: u32, partner: u32) -> u32 {{
  exchanged[own] = word;
  workgroupBarrier();
  let theirs = exchanged[own ^ partner];
  workgroupBarrier();
  return theirs;
}}",
            self.threads
        );
        self.items.insert("exchange".to_owned(), item);
        format!("exchange({word}, thread_id, {partner}u)")
    }

    pub(super) fn broadcast(&mut self, word: Value) -> String {
        let item = "var<workgroup> first_word: u32;
fn broadcast(word: u32, own: u32) -> u32 {
  if (own == 0u) { first_word = word; }
  return workgroupUniformLoad(&first_word);
}";
        self.items.insert("broadcast".to_owned(), item.to_owned());
        format!("broadcast({}, thread_id)", self.value(word))
    }

    /// The bytes of workgroup memory that the module declares.
    pub(super) fn workgroup_bytes(&self) -> u64 {
        let buffers = self.bindings.keys().map(|id| match self.nest.buffers[id.index()].kind {
            BufferKind::Workgroup(bytes) => bytes,
            _ => 0,
        });
        let items = [("exchange", 4 * self.threads), ("broadcast", 4), ("earliest", 16)];
        let items = items.into_iter().filter(|(name, _)| self.items.contains_key(*name));
        buffers.chain(items.map(|item| item.1)).map(|own| u64::from(own).next_multiple_of(16)).sum()
    }
}

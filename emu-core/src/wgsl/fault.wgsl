@group(1) @binding(1) var<storage, read_write> fault_record: array<atomic<u32>>;

// The position, site and shown words of this thread's earliest failure.
const NO_FAULT = 0xffffffffu;
var<private> fault_position = vec3(NO_FAULT);
var<private> fault_site: u32;
var<private> fault_shown: array<u32, SHOWN_WORDS>;

fn is_stopped(at: vec3<u32>) -> bool {
  let own = fault_position;
  return (own.x < at.x) | ((own.x == at.x) & ((own.y < at.y) | ((own.y == at.y) & (own.z <= at.z))));
}

// Gives whether this is the thread's earliest failure.
fn note_fault(at: vec3<u32>, site: u32) -> bool {
  if (is_stopped(at)) { return false; }
  fault_position = at;
  fault_site = site;
  return true;
}

// Gives the first word of a new entry, or zero if another thread failed earlier.
fn claim_entry() -> u32 {
  let part = fault_position.x;
  let rank = ~fault_position.y;
  // A team past the end of its axis has no iteration.
  if (rank == 0u) { return 0u; }
  for (var earlier = 0u; earlier < part; earlier++) {
    if (atomicLoad(&fault_record[1u + earlier]) != 0u) { return 0u; }
  }
  if (atomicLoad(&fault_record[1u + part]) > rank) { return 0u; }
  atomicMax(&fault_record[1u + part], rank);
  if (atomicLoad(&fault_record[1u + part]) > rank) { return 0u; }
  let entry = HEADER_WORDS + atomicAdd(&fault_record[0], 1u) % ENTRIES * ENTRY_WORDS;
  atomicStore(&fault_record[entry], part);
  atomicStore(&fault_record[entry + 1u], fault_position.y);
  atomicStore(&fault_record[entry + 2u], fault_position.z);
  atomicStore(&fault_record[entry + 3u], fault_site);
  return entry;
}

// The drivers that cut loops short give a thread one budget for all of them. Once it is spent,
// every loop ends after its first pass, and so does this one.
fn loops_were_cut() -> bool {
  var passes = opaque_zero();
  loop {
    passes = passes * 3u + 1u;
    if (passes > 1u + opaque_zero()) { break; }
  }
  return passes != 4u;
}

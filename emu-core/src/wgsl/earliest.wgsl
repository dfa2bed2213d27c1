var<workgroup> earliest: array<atomic<u32>, 4>;

// The record has no room for an entry from every thread of one iteration, so only one reports.
fn keep_earliest_fault(thread: u32) {
  // A team past the end of its axis has no iteration.
  if (fault_position.y == NO_FAULT) { fault_position.x = NO_FAULT; }
  let keys = vec4(fault_position, thread);
  for (var k = 0u; k < 4u; k++) {
    if (thread == 0u) { atomicStore(&earliest[k], NO_FAULT); }
    workgroupBarrier();
    if (fault_position.x != NO_FAULT) { atomicMin(&earliest[k], keys[k]); }
    workgroupBarrier();
    let least = atomicLoad(&earliest[k]);
    if (least != keys[k]) { fault_position.x = NO_FAULT; }
  }
}

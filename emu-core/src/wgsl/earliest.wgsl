var<workgroup> earliest: array<atomic<u32>, 3>;

// The record has no room for an entry from every thread of one iteration, so only one reports.
fn keep_earliest_fault(thread: u32) {
  let keys = vec3(fault_position.y, fault_position.z, thread);
  for (var k = 0u; k < 3u; k++) {
    if (thread == 0u) { atomicStore(&earliest[k], NO_FAULT); }
    workgroupBarrier();
    if (fault_position.x != NO_FAULT) { atomicMin(&earliest[k], keys[k]); }
    workgroupBarrier();
    let least = atomicLoad(&earliest[k]);
    if (least != keys[k]) { fault_position.x = NO_FAULT; }
  }
}

//! `GpuVec` outside loops.

use crate::support::*;

#[gpu_use]
fn add_index(v: &mut GpuVec<u8>) {
    #[gpu]
    for i in 0..v.len() {
        v[i] += i as u8;
    }
}

fn on_the_device() -> GpuVec<u8> {
    let mut v = GpuVec::filled(10, 11);
    on_device(|| add_index(&mut v));
    v
}

#[test]
fn elements_move_only_when_the_other_side_needs_them() {
    let mut v = on_the_device();
    assert_eq!(emu::measure(|| v.len()), (11, emu::Stats::default()));
    assert_eq!(emu::measure(|| v[1] + v[2]).1.bytes_downloaded, 11);
    assert_eq!(on_device(|| add_index(&mut v)).1.bytes_uploaded, 0);
    v[0] = 100;
    assert_eq!(on_device(|| add_index(&mut v)).1.bytes_uploaded, 11);
    assert_eq!(v.read_range(..3), [100, 13, 16]);
}

#[test]
fn ranges_of_small_elements_leave_their_neighbours_alone() {
    for (start, len) in [(0, 0), (0, 11), (1, 1), (3, 6), (4, 4), (10, 1), (11, 0)] {
        let (mut v, mut want) = (on_the_device(), Vec::from_iter(10..21));
        let (part, stats) = emu::measure(|| v.read_range(start..start + len));
        assert_eq!((&part[..], stats.bytes_downloaded), (&want[start..start + len], len as u64));
        v.write_range(start, &vec![0; len]);
        want[start..start + len].fill(0);
        assert_eq!(v, want);
    }
}

#[test]
fn a_range_out_of_bounds_panics_as_a_slice_would() {
    let (mut v, slice) = (on_the_device(), vec![0; 11]);
    assert_eq!(panic_of(|| v.read_range(5..12)).message, panic_of(|| slice[5..12].len()).message);
    assert_eq!(panic_of(|| v.write_range(10, &[1, 2])).file, file!());
    assert_eq!(v[10], 20);
}

#[test]
fn clones_and_reads_are_snapshots() {
    let mut v = on_the_device();
    let ((copy, future), _) = emu::measure(|| (v.clone(), v.read()));
    on_device(|| add_index(&mut v));
    assert_eq!((copy[10], future.wait()[10], v.into_vec()[10]), (20, 20, 30));
}

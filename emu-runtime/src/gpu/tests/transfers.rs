use super::*;
use rayon::prelude::*;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Bytes in which a misplaced run shows.
fn pattern(len: usize) -> Vec<u8> {
    let period: Vec<u8> =
        (0..65_521u32).map(|i| (i.wrapping_mul(0x9e37_79b9) >> 24) as u8).collect();
    let mut bytes = period.repeat(len.div_ceil(period.len()));
    bytes.truncate(len);
    bytes
}

#[test]
fn bytes_return_from_any_offset() {
    let gpu = gpu();
    for len in [0, 1, 5, 4096, 262_143, 262_144, 262_145, 3_000_001, 90_000_003] {
        let bytes = pattern(len);
        let buffer = buffer_of(gpu, &bytes);
        for offset in [0, 1, 7].map(|offset| len.min(offset)) {
            let read = try_read::<u8>(gpu, &buffer, offset as u64, len - offset).unwrap();
            assert!(read == bytes[offset..], "{len} bytes from {offset}");
        }
    }
}

#[test]
fn an_upload_touches_only_its_own_words() {
    let gpu = gpu();
    for len in [5, 1_000_001, 3_000_001] {
        let bytes = pattern(3 * len);
        let mut expected = vec![0xff; 8 + 3 * len + 9];
        let buffer = buffer_of(gpu, &expected);
        write::<[u8; 3]>(gpu, &buffer, 8, bytemuck::cast_slice(&bytes));
        expected[8..][..3 * len].copy_from_slice(&bytes);
        expected[8 + 3 * len] = 0;
        assert!(try_read::<u8>(gpu, &buffer, 0, expected.len()).unwrap() == expected);
        let items = try_read::<[u8; 3]>(gpu, &buffer, 11, len - 1).unwrap();
        assert!(items.as_flattened() == &bytes[3..]);
    }
}

#[test]
fn items_may_change_size_on_the_way() {
    let gpu = gpu();
    let flags: Vec<bool> = (0..600_000).map(|i| i % 3 == 0).collect();
    let buffer = gpu.allocate(4 * 600_000).unwrap();
    let widen = |flags: &[bool], to: &mut [u8]| {
        for (&flag, word) in flags.iter().zip(to.chunks_mut(4)) {
            word.copy_from_slice(&u32::from(flag).to_le_bytes());
        }
    };
    gpu.upload(&buffer, 0, &flags, 4, widen).unwrap();
    assert!(words(gpu, &buffer, flags.len()).into_iter().eq(flags.into_iter().map(u32::from)));
}

#[test]
fn many_small_uploads_overflow_into_later_batches() {
    let gpu = gpu();
    let buffers: Vec<_> = (0..40u32).map(|i| buffer_of(gpu, &vec![i; 60_000])).collect();
    for (i, buffer) in (0..).zip(&buffers) {
        assert!(words(gpu, buffer, 60_000) == vec![i; 60_000]);
    }
}

#[test]
fn clears_and_copies_are_ordered_with_transfers() {
    let gpu = gpu();
    let (a, b) = (buffer_of(gpu, &[1u32, 2, 3, 4]), buffer_of(gpu, &[9u32; 4]));
    gpu.copy(&a, &b, 7).unwrap();
    gpu.copy(&a, &a, 16).unwrap();
    gpu.clear(&a).unwrap();
    write(gpu, &a, 12, &[5u32]);
    assert_eq!([words(gpu, &a, 4), words(gpu, &b, 4)], [[0, 0, 0, 5], [1, 2, 9, 9]]);
}

#[test]
fn rayon_workers_may_transfer_at_once() {
    let gpu = gpu();
    let workers = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    workers.install(|| {
        (0..24u32).into_par_iter().for_each(|i| {
            let items = vec![i; 1_000_000];
            assert!(words(gpu, &buffer_of(gpu, &items), items.len()) == items);
        });
    });
}

#[test]
fn a_panic_in_a_conversion_leaves_the_device_usable() {
    let gpu = gpu();
    let mut bytes = pattern(9_000_000);
    let buffer = buffer_of(gpu, &bytes);
    let upload = || gpu.upload(&buffer, 0, &bytes, 1, |_, _| panic!("on purpose"));
    catch_unwind(AssertUnwindSafe(upload)).unwrap_err();
    let download = || gpu.download(&buffer, 0, &mut bytes, 1, |_, _| panic!("on purpose"));
    catch_unwind(AssertUnwindSafe(download)).unwrap_err();
    assert!(try_read::<u8>(gpu, &buffer_of(gpu, &bytes), 0, bytes.len()).unwrap() == bytes);
}

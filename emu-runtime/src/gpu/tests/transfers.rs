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
    let lengths = [0, 1, 5, 49, 4096, 262_143, 262_144, 262_145, 3_000_001, 90_000_003];
    for (gpu, len) in both_kinds().into_iter().flat_map(|gpu| lengths.map(|len| (gpu, len))) {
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
    for (gpu, len) in
        both_kinds().into_iter().flat_map(|gpu| [5, 1_000_001, 3_000_001].map(|len| (gpu, len)))
    {
        let bytes = pattern(3 * len);
        let mut expected = vec![0xff; 12 + 3 * len + 9];
        let buffer = buffer_of(gpu, &expected);
        write::<[u8; 3]>(gpu, &buffer, 12, bytemuck::cast_slice(&bytes));
        expected[12..][..3 * len].copy_from_slice(&bytes);
        expected[12 + 3 * len] = 0;
        assert!(try_read::<u8>(gpu, &buffer, 0, expected.len()).unwrap() == expected);
        let items = try_read::<[u8; 3]>(gpu, &buffer, 15, len - 1).unwrap();
        assert!(items.as_flattened() == &bytes[3..]);
    }
}

#[test]
fn elements_may_change_their_layout_on_the_way() {
    let pairs: Vec<(bool, u32)> = (0..200_000).map(|i| (i % 3 == 0, i)).collect();
    for gpu in both_kinds() {
        let buffer = buffer_of(gpu, &pairs);
        let got = words(gpu, &buffer, 2 * pairs.len());
        assert!(got.chunks(2).map(|own| (own[0] & 0xff == 1, own[1])).eq(pairs.iter().copied()));
    }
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
fn fills_and_copies_are_ordered_with_transfers() {
    let gpu = gpu();
    let (a, b) = (buffer_of(gpu, &[1u32, 2, 3, 4]), buffer_of(gpu, &[9u32; 4]));
    gpu.copy((&a, 4), (&b, 0), 7).unwrap();
    gpu.fill(&a, 4..16, bytemuck::cast_slice(&[7u32, 8])).unwrap();
    write(gpu, &a, 8, &[5u32]);
    assert_eq!([words(gpu, &a, 4), words(gpu, &b, 4)], [[1, 7, 5, 7], [2, 3, 9, 9]]);
}

#[test]
fn rayon_workers_may_transfer_at_once() {
    let workers = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    workers.install(|| {
        (0..24u32).into_par_iter().for_each(|i| {
            let (gpu, items) = (both_kinds()[i as usize % 2], vec![i; 1_000_000]);
            assert!(words(gpu, &buffer_of(gpu, &items), items.len()) == items);
        });
    });
}

#[test]
fn downloads_that_are_never_polled_again_hold_up_no_others() {
    let gpu = open_with(Settings { maps_storage: false, ..Settings::default() });
    let bytes = pattern(1 << 20);
    let buffer = buffer_of(&gpu, &bytes);
    let mut stalled: Vec<_> =
        (0..9).map(|_| Box::pin(fetch::<u8>(&gpu, &buffer, 0, bytes.len()))).collect();
    stalled.retain_mut(|download| futures::FutureExt::now_or_never(download).is_none());
    assert!(try_read::<u8>(&gpu, &buffer, 0, bytes.len()).unwrap() == bytes);
    assert!(stalled.into_iter().all(|download| block(download).unwrap() == bytes));
}

#[test]
fn a_panic_in_a_conversion_leaves_the_device_usable() {
    for gpu in both_kinds() {
        let bytes = pattern(9_000_000);
        let buffer = buffer_of(gpu, &bytes);
        let all = span::<u8>(&buffer, 0, bytes.len());
        let download = || block(gpu.download(all, true, |_, _| panic!("on purpose")));
        catch_unwind(AssertUnwindSafe(download)).unwrap_err();
        catch_unwind(AssertUnwindSafe(|| block(gpu.upload(all, |_, _| panic!("on purpose")))))
            .unwrap_err();
        write(gpu, &buffer, 0, &bytes);
        assert!(try_read::<u8>(gpu, &buffer, 0, bytes.len()).unwrap() == bytes);
    }
}

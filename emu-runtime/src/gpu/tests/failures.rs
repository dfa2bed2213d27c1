use super::*;

#[test]
fn a_bad_shader_is_explained_and_harms_nothing() {
    let gpu = gpu();
    let unknown_name = "@compute @workgroup_size(1) fn main() { let a = nonesuch; }";
    let message = gpu.compile("loop 7", unknown_name, &[], false).unwrap_err().to_string();
    assert!(message.contains("loop 7") && message.contains("nonesuch"), "{message}");

    let unbound = "
        @group(0) @binding(0) var<storage, read_write> x: u32;
        @compute @workgroup_size(1) fn main() { x = 1u; }";
    assert!(matches!(gpu.compile("", unbound, &[], false), Err(GpuError::Shader { .. })));
    assert_eq!(words(gpu, &buffer_of(gpu, &[7u32]), 1), [7]);
}

#[test]
fn a_panic_in_wgpu_is_an_error() {
    let gpu = open();
    let driver = &gpu.stream.driver;
    assert_eq!(driver.attempt(|| panic!("in naga")), Ok(Err::<(), _>("in naga".into())));
    assert_eq!(words(&gpu, &buffer_of(&gpu, &[7u32]), 1), [7]);
    assert_eq!(driver.call(|| panic!("in poll")), Err::<(), _>(GpuError::Lost("in poll".into())));
    assert_eq!(block(gpu.finish()), Err(GpuError::Lost("in poll".into())));
}

#[test]
fn too_large_a_buffer_names_the_limit() {
    let limit = gpu().target().max_buffer_bytes;
    for bytes in [limit + 1, u64::MAX] {
        assert_eq!(block(gpu().allocate(bytes)).unwrap_err(), GpuError::TooLarge { bytes, limit });
    }
}

#[test]
fn a_bad_request_is_refused_before_it_spoils_a_batch() {
    let (gpu, step) = (gpu(), Step::new(gpu()));
    let (x, y) = (buffer_of(gpu, &[1u32; 4]), buffer_of(gpu, &[2u32; 4]));
    let foreign = block(open().allocate(16)).unwrap();
    let too_many = [gpu.target().max_workgroups.saturating_add(1), 1, 1];
    let refusals = [
        step.run(gpu, &y, &y, 0).err(),
        step.run(gpu, &foreign, &y, 0).err(),
        gpu.dispatch(&step.0, &[&x], &[0; 4], [1, 1, 1]).err(),
        gpu.dispatch(&step.0, &[&x, &y], &[0; 4], too_many).err(),
        block(gpu.upload(span::<u8>(&x, 2, 1), |_, _| ())).err(),
        gpu.copy((&x, 0), (&y, 0), 17).err(),
        gpu.copy((&x, 0), (&x, 8), 4).err(),
        gpu.fill(&x, 0..20, &[0; 4]).err(),
        try_read::<u32>(gpu, &x, 4, 4).err(),
    ];
    assert!(refusals.iter().all(|e| matches!(e, Some(GpuError::Invalid(_)))), "{refusals:?}");
    assert_eq!(words(gpu, &y, 4), [2; 4]);
}

#[test]
fn a_rejected_submission_never_gives_stale_data() {
    let gpu = open();
    let shader = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32, 64>;
        @compute @workgroup_size(1) fn main() { x[0] = 2u; }";
    let pipeline = gpu.compile("needs 256 bytes", shader, &[true], false).unwrap();
    let x = buffer_of(&gpu, &[1u32]);
    block(gpu.finish()).unwrap();
    gpu.dispatch(&pipeline, &[&x], &[], [1, 1, 1]).unwrap();
    assert!(matches!(try_read::<u32>(&gpu, &x, 0, 1), Err(GpuError::Lost(_))));
}

#[test]
fn a_lost_device_fails_every_wait_and_still_wakes_its_tasks() {
    let gpu = open();
    let (x, y) = (buffer_of(&gpu, &[1u32; 4]), buffer_of(&gpu, &vec![2u32; 1 << 20]));
    let step = Step::new(&gpu);
    let before = step.run(&gpu, &x, &y, 0).unwrap();
    block(gpu.finish()).unwrap();
    gpu.destroy();

    let after = step.run(&gpu, &x, &y, 0);
    let failures = [
        futures::executor::block_on(fetch::<u32>(&gpu, &y, 0, 4)).err(),
        after.and_then(|receipt| receipt.wait(&gpu)).err(),
        try_read::<u32>(&gpu, &y, 0, 4).err(),
        try_read::<u32>(&gpu, &y, 0, 1 << 20).err(),
        block(gpu.allocate(16)).err(),
        block(gpu.finish()).err(),
    ];
    assert!(failures.iter().all(|e| matches!(e, Some(GpuError::Lost(_)))), "{failures:?}");
    assert_eq!(before.wait(&gpu), Ok(None));
}

#[test]
fn a_shader_that_may_not_end_has_its_indices_clamped() {
    // As if the driver had dropped `while x[0] >= 4u {}`.
    let wgsl = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        var<workgroup> own: array<u32, 4>;
        @compute @workgroup_size(1) fn main() { own[3] = 0u; own[x[0]] = 7u; x[0] = own[3]; }";
    let source = Source { wgsl, writable: &[true], may_not_end: true, ..Source::default() };
    let (pipeline, x) = (gpu().compile_source("", source).unwrap(), buffer_of(gpu(), &[9u32]));
    gpu().dispatch(&pipeline, &[&x], &[], [1, 1, 1]).unwrap();
    assert_eq!(try_read::<u32>(gpu(), &x, 0, 1), Ok(vec![7]));
}

#[test]
fn subgroups_are_not_used_if_they_are_smaller_than_is_claimed() {
    let overstate =
        |target: &mut Target| target.subgroup *= if target.subgroup > 1 { 16 } else { 1 };
    assert_eq!(
        open_with(Settings { narrow: overstate, ..Settings::default() }).target().subgroup,
        1
    );
    let is_known = ["llvmpipe", "NVIDIA"].iter().any(|name| gpu().name().contains(name));
    assert!(!is_known || gpu().target().subgroup > 1);
}

//! Devices and buffers that the program's own wgpu code uses too.

use crate::support::*;
use ::futures::executor::block_on;
use emu::Device;
use emu::wgpu::{self, BufferUsages as Usage};
use std::sync::{Arc, LazyLock, Mutex};

const USAGE: Usage = Usage::STORAGE.union(Usage::COPY_SRC).union(Usage::COPY_DST);

/// A program's own device on the default adapter, with no optional feature.
fn request(required_limits: wgpu::Limits) -> (wgpu::Device, wgpu::Queue) {
    static ADAPTER: LazyLock<wgpu::Adapter> = LazyLock::new(|| {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        descriptor.flags = wgpu::InstanceFlags::empty();
        let all =
            block_on(wgpu::Instance::new(descriptor).enumerate_adapters(wgpu::Backends::PRIMARY));
        all.into_iter().find(|own| own.get_info().name == Device::default().name()).unwrap()
    });
    block_on(
        ADAPTER.request_device(&wgpu::DeviceDescriptor { required_limits, ..Default::default() }),
    )
    .unwrap()
}

struct Program {
    own: wgpu::Device,
    device: Device,
}

impl Program {
    fn new() -> Program {
        let (own, queue) = request(wgpu::Limits::downlevel_defaults());
        Program { device: Device::from_wgpu(own.clone(), queue), own }
    }

    fn buffer(&self, size: u64, usage: Usage) -> wgpu::Buffer {
        let mapped_at_creation = false;
        self.own.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation,
        })
    }

    fn write(&self, buffer: &wgpu::Buffer, words: &[u32]) {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.own.queue().write_buffer(buffer, 0, &bytes);
    }

    /// Reads without Emu.
    fn read(&self, buffer: &wgpu::Buffer, len: usize) -> Vec<u32> {
        let copy = self.buffer(4 * len as u64, Usage::MAP_READ | Usage::COPY_DST);
        let mut encoder = self.own.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, copy.size());
        let (sender, mapped) = std::sync::mpsc::channel();
        encoder.map_buffer_on_submit(&copy, wgpu::MapMode::Read, .., move |own| {
            sender.send(own).unwrap()
        });
        self.own.queue().submit([encoder.finish()]);
        self.own.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        mapped.recv().unwrap().unwrap();
        let bytes = copy.get_mapped_range(..).unwrap();
        bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
    }

    fn stir(&self, v: &mut GpuVec<u32>, steps: u32) -> emu::Stats {
        self.device.install(|| on_device(|| stir(v, steps))).1
    }
}

#[twin]
#[gpu_use]
fn stir(v: &mut GpuVec<u32>, steps: u32) {
    for step in 0..steps {
        #[gpu]
        for (i, own) in v.iter_mut().enumerate() {
            *own = own.wrapping_mul(3) ^ step ^ i as u32;
        }
    }
}

fn stirred(words: &[u32], steps: u32) -> Vec<u32> {
    let mut v = GpuVec::from_slice(words);
    plain!(stir(&mut v, steps));
    v.into_vec()
}

#[test]
fn the_program_and_its_loops_take_turns_on_one_buffer() {
    let (program, words) = (Program::new(), random(1001, 1, |r| r));
    let buffer = program.buffer(4016, USAGE);
    program.write(&buffer, &words);
    let mut v = GpuVec::from_wgpu(&program.device, buffer.clone(), words.len());
    // These are more batches than can be in flight.
    let stats = program.stir(&mut v, 3000);
    assert_eq!((stats.bytes_uploaded, stats.bytes_downloaded), (0, 0));
    assert_eq!(v.as_wgpu(&program.device), buffer);
    assert_eq!(program.read(&buffer, words.len()), stirred(&words, 3000));

    assert_eq!(v, stirred(&words, 3000));
    program.write(&v.as_wgpu_mut(&program.device), &words);
    assert_eq!(v, words);

    // A write that is queued must not overtake loops that were still to be submitted.
    program.stir(&mut v, 1);
    program.write(&v.as_wgpu_mut(&program.device), &words);
    program.stir(&mut v, 2);
    assert_eq!(v, stirred(&words, 2));
}

#[test]
fn a_vector_moves_to_the_device_whose_buffer_is_wanted() {
    let (program, words) = (Program::new(), random(100_000, 1, |r| r));
    let mut elsewhere = GpuVec::from_slice(&words);
    on_device(|| stir(&mut elsewhere, 1));
    let all = [
        (elsewhere, stirred(&words, 1)),
        (GpuVec::filled(7, 5), vec![7; 5]),
        (words.clone().into(), words),
    ];
    for (v, want) in all {
        assert_eq!(program.read(&v.as_wgpu(&program.device), v.len()), want);
    }
    assert!(GpuVec::<f32>::new().as_wgpu(&program.device).usage().contains(Usage::VERTEX));
}

#[test]
fn elements_are_laid_out_as_in_c() {
    #[derive(Clone, Copy, GpuType)]
    struct Mixed(u8, u32, [u16; 3]);
    let (program, v) = (Program::new(), GpuVec::from(vec![Mixed(1, 2, [3, 4, 5]); 2]));
    let words = program.read(&v.as_wgpu(&program.device), 8);
    assert_eq!([words[4] & 0xff, words[5], words[6], words[7] & 0xffff], [1, 2, 4 << 16 | 3, 5]);
}

#[test]
fn a_buffer_that_the_program_has_had_goes_to_no_other_vector() {
    let program = Program::new();
    let kept = GpuVec::from(vec![1u32; 1000]).as_wgpu(&program.device);
    let mut other = GpuVec::from(vec![2; 1000]);
    program.stir(&mut other, 1);
    assert_ne!(other.as_wgpu(&program.device), kept);
    assert_eq!(program.read(&kept, 1000), [1; 1000]);
    assert_eq!(GpuVec::<u32>::from_wgpu(&program.device, kept, 1000), [1; 1000]);
}

#[test]
fn an_unfit_buffer_is_refused_and_harms_nothing() {
    let program = Program::new();
    let mut v = GpuVec::from(vec![1, 2, 3, 4]);
    let destroyed = program.buffer(16, USAGE);
    destroyed.destroy();
    let descriptor =
        wgpu::BufferDescriptor { label: None, size: 16, usage: USAGE, mapped_at_creation: true };
    let cases = [
        (program.buffer(16, Usage::STORAGE), 4, "lacks the usage COPY_SRC | COPY_DST"),
        (program.buffer(20, USAGE), 5, "has 20 bytes and needs 32"),
        (program.buffer(16, USAGE), usize::MAX, "more than the device's limit"),
        (v.as_wgpu(&program.device), 4, "another `GpuVec` has it"),
        (Program::new().buffer(16, USAGE), 4, "Device"),
        (destroyed, 4, "destroyed"),
        (program.own.create_buffer(&descriptor), 4, "mapped"),
    ];
    for (buffer, len, why) in cases {
        let panic = panic_of(|| GpuVec::<u32>::from_wgpu(&program.device, buffer, len));
        assert!(panic.message.contains(why) && panic.file == file!(), "{panic:?}");
    }
    let refusals = [
        (panic_of(|| v.as_wgpu(&Device::default())), "only a device from `Device::from_wgpu`"),
        (panic_of(|| GpuVec::filled(0u32, 1 << 26).as_wgpu(&program.device)), "limit"),
        (
            panic_of(|| GpuVec::filled((1, [true]), 1).as_wgpu_mut(&program.device)),
            "`bool` or an enum",
        ),
        (
            panic_of(|| {
                GpuVec::<Option<u8>>::from_wgpu(&program.device, program.buffer(16, USAGE), 1)
            }),
            "enum",
        ),
    ];
    assert!(refusals.iter().all(|(panic, why)| panic.message.contains(why)), "{refusals:?}");
    program.stir(&mut v, 1);
    assert_eq!(v, stirred(&[1, 2, 3, 4], 1));
}

#[test]
fn so_is_an_unfit_device() {
    let ((first, _), (_, second)) = (request(Default::default()), request(Default::default()));
    assert!(panic_of(|| Device::from_wgpu(first, second)).message.contains("another device"));
    let (own, queue) = request(wgpu::Limits::downlevel_webgl2_defaults());
    let message = panic_of(|| Device::from_wgpu(own, queue)).message;
    assert!(message.contains("`max_compute_invocations_per_workgroup` is 0"), "{message}");

    let spoilers: [(fn(&mut wgpu::Limits), _); 5] = [
        (|own| own.min_uniform_buffer_offset_alignment = 512, "alignment` is 512"),
        (|own| own.min_storage_buffer_offset_alignment = 8192, "alignment` is 8192"),
        (|own| own.max_compute_workgroup_storage_size = 128, "storage_size` is 128"),
        (|own| own.max_buffer_size = 1 << 20, "`max_buffer_size` is 1048576"),
        (|own| own.max_bind_groups = 1, "`max_bind_groups` is 1"),
    ];
    for (spoil, why) in spoilers {
        let mut limits = wgpu::Limits::default();
        spoil(&mut limits);
        let (own, queue) = request(limits);
        let message = panic_of(|| Device::from_wgpu(own, queue)).message;
        assert!(message.contains(why), "{message}");
    }
}

#[test]
fn bytes_that_are_no_enum_or_bool_reach_no_other_memory() {
    #[derive(Clone, Copy, Debug, PartialEq, GpuType)]
    enum Suit {
        Hearts,
        Spades,
        Clubs,
    }

    #[gpu_use]
    fn tally(cards: &GpuVec<(Suit, bool, Option<u8>)>, casts: bool) -> Vec<u32> {
        let mut counts = vec![0; cards.len()];
        #[gpu]
        for (count, (suit, is_up, rank)) in counts.iter_mut().zip(cards.iter()) {
            let (mut suits, mut sides) = ([0u32; 3], [0u32; 2]);
            let matched = match suit {
                Suit::Hearts => 0,
                Suit::Spades => 1,
                Suit::Clubs => 2,
            };
            suits[if casts { *suit as usize } else { matched }] += 1;
            sides[usize::from(*is_up)] += 1;
            sides[rank.is_some() as usize] += 1;
            *count = suits.iter().sum::<u32>() + sides[0] + sides[1];
        }
        counts
    }
    let (program, mut cards) = (Program::new(), GpuVec::filled((Suit::Hearts, true, None), 256));
    // The program breaks its word, and writes what it was given to read.
    program
        .write(&cards.as_wgpu(&program.device), &Vec::from_iter((0..256).map(|k| k * 0x0101_0101)));
    assert_eq!(program.device.install(|| on_device(|| tally(&cards, false))).0, [3; 256]);
    let panic = panic_of(|| program.device.install(|| tally(&cards, true)));
    assert_eq!(panic.message, "index out of bounds: the len is 3 but the index is 3");
    cards.write_range(0, &[(Suit::Spades, false, None)]);
    assert_eq!(cards.read_range(255..), [(Suit::Clubs, true, Some(255))]);
}

#[test]
fn handlers_stay_the_program_s_and_neither_side_s_errors_reach_the_other() {
    let ((own, queue), heard) = (request(Default::default()), Arc::new(Mutex::new(Vec::new())));
    let (on_error, on_loss) = (heard.clone(), heard.clone());
    own.on_uncaptured_error(Arc::new(move |_| on_error.lock().unwrap().push("error")));
    own.set_device_lost_callback(move |_, _| on_loss.lock().unwrap().push("loss"));
    let program = Program { device: Device::from_wgpu(own.clone(), queue), own };

    let mut v = GpuVec::from(vec![1, 2]);
    program.buffer(16, Usage::empty());
    program.stir(&mut v, 1);
    assert_eq!(v, stirred(&[1, 2], 1));

    // The program breaks its word, and Emu's submission is rejected.
    v.as_wgpu_mut(&program.device).destroy();
    assert!(panic_of(|| v[0]).message.contains("destroyed"));
    assert_eq!(*heard.lock().unwrap(), ["error"]);

    program.own.destroy();
    _ = program.own.poll(wgpu::PollType::wait_indefinitely());
    drop((v, program));
    assert_eq!(*heard.lock().unwrap(), ["error", "loss"]);
}

#[test]
fn a_loss_that_only_the_program_is_told_of_gives_no_stale_data() {
    alone(|| {
        for is_finished in [false, true] {
            let (program, mut v) = (Program::new(), GpuVec::from(vec![1, 2]));
            program.stir(&mut v, 1);
            is_finished.then(emu::sync);
            // wgpu refuses while Emu's thread is copying to or from one of its buffers.
            while outcome(|| program.own.destroy()).is_err() {}
            let says_lost = |panic: Panic| assert!(panic.message.contains("the device was lost"));
            says_lost(panic_of(emu::sync));
            says_lost(panic_of(|| v[0]));
            says_lost(panic_of(|| v.as_wgpu(&program.device)));
            says_lost(panic_of(|| v.as_wgpu_mut(&program.device)));
        }
    });
}

#[twin]
#[gpu_use]
fn summary(a: &[u32], b: &[u32], c: &[f32], d: &[u8]) -> (Vec<u32>, u64, Vec<f32>, Vec<u32>) {
    let (mut bins, mut total, mut sums) = (vec![0; 16], 0, vec![0.0; 8]);
    #[gpu]
    for i in 0..a.len() {
        bins[d[i] as usize % 16] += a[i] % 4;
        sums[b[i] as usize % 8] += c[i];
        total += u64::from(a[i]) * u64::from(b[i] % 100);
    }
    (bins, total, sums, gpu!(a.iter().copied().filter(|own| own % 3 == 0).collect()))
}

#[test]
fn loops_make_do_with_the_least_features_and_limits() {
    let [a, b] = [1, 2].map(|seed| random(5000, seed, |r| r));
    let (c, d) = (whole_floats(5000, 3), random(5000, 4, |r| r as u8));
    Program::new().device.install(|| assert_twins!(summary(&a, &b, &c, &d)));
}

#[test]
fn a_vector_s_last_loop_still_writes_the_program_s_buffer() {
    #[gpu_use]
    fn step(device: &Device, buffer: wgpu::Buffer) {
        let mut v = GpuVec::<u32>::from_wgpu(device, buffer, 4);
        #[gpu]
        for i in 0..4 {
            v[i] += 1;
        }
        emu::sync();
    }
    let program = Program::new();
    let buffer = program.buffer(16, USAGE);
    program.write(&buffer, &[1, 2, 3, 4]);
    program.device.install(|| dispatching(|| step(&program.device, buffer.clone())));
    assert_eq!(program.read(&buffer, 4), [2, 3, 4, 5]);
}

//! `emu::Rng`.

use crate::support::*;
use crate::table::{BARE, UNFUSED};

#[twin]
#[gpu_use]
fn blocks(places: &[(u64, u64, u64)]) -> Vec<[u32; 4]> {
    let mut out = vec![[0; 4]; places.len()];
    #[gpu]
    for i in 0..places.len() {
        let (seed, stream, index) = places[i];
        out[i] = Rng::block(seed, stream, index);
    }
    out
}

/// The three `philox4x32 10` lines of `tests/kat_vectors` in D. E. Shaw Research's Random123:
/// counter, key and result.
const KNOWN_ANSWERS: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
    ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
    ([!0; 4], [!0; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
    (
        [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
        [0xa4093822, 0x299f31d0],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ),
];

#[test]
fn blocks_are_the_published_ones() {
    let join = |words: &[u32]| u64::from(words[0]) | u64::from(words[1]) << 32;
    let places = KNOWN_ANSWERS.map(|(count, key, _)| (join(&key), join(&count[2..]), join(&count)));
    assert_eq!(plain!(blocks(&places)), KNOWN_ANSWERS.map(|answer| answer.2));
    assert_twins!(blocks(&places));
    BARE.install(|| assert_twins!(blocks(&places)));
}

#[test]
fn a_stream_is_its_blocks_in_order() {
    let mut rng = Rng::new(5 << 40, 6 << 40);
    for index in 0..3 {
        assert_eq!([(); 4].map(|()| rng.next_u32()), Rng::block(5 << 40, 6 << 40, index));
    }
    assert_eq!(Rng::new(0, 0).next_u64(), 0xe169c58d_6627e8d5);
}

type Draws = (u32, u64, f32, [f32; 2], f32);

#[twin]
#[gpu_use]
fn singles(mut generators: Vec<Rng>, bound: u32) -> (Vec<Draws>, Vec<Rng>) {
    let mut out = vec![(0, 0, 0.0, [0.0; 2], 0.0); generators.len()];
    #[gpu]
    for (rng, out) in generators.iter_mut().zip(&mut out) {
        *out = (
            rng.below(bound),
            rng.below_u64(u64::from(bound) << 32),
            rng.next_f32(),
            rng.normal_pair_f32(),
            rng.normal_f32() + 0.1,
        );
    }
    (out, generators)
}

#[twin]
#[gpu_use]
fn doubles(seed: u64, len: usize) -> Vec<(f64, [f64; 2])> {
    let mut out = vec![(0.0, [0.0; 2]); len];
    #[gpu]
    for i in 0..len {
        let mut rng = Rng::new(seed, i as u64);
        out[i] = (rng.next_f64(), rng.normal_pair_f64());
    }
    out
}

fn generators() -> Vec<Rng> {
    (0..20_000).map(|stream| Rng::new(1, stream)).collect()
}

#[test]
fn every_device_draws_the_host_s_bits() {
    // A quarter of the draws for this bound are rejected.
    assert_twins!(singles(generators(), 3 << 30));
    BARE.install(|| assert_twins!(singles(generators(), 3 << 30)));
}

#[test]
fn every_device_with_f64_draws_the_host_s_doubles() {
    assert_twins!(doubles(2, 20_000));
    UNFUSED.install(|| assert_twins!(doubles(2, 20_000)));
}

#[test]
fn a_bound_of_zero_panics() {
    assert_twins_panic!(singles(generators(), 0));
}

/// Asserts that draws fall below each limit as often as they should, within five standard errors.
#[track_caller]
fn assert_distribution(quantiles: &[(f64, f64)], draw: fn(&mut Rng) -> f64) {
    const DRAWS: u32 = 100_000;
    let mut rng = Rng::new(3, 4);
    let values: Vec<f64> = (0..DRAWS).map(|_| draw(&mut rng)).collect();
    for (limit, share) in quantiles {
        let found = values.iter().filter(|value| *value < limit).count() as f64 / f64::from(DRAWS);
        let error = (share * (1.0 - share) / f64::from(DRAWS)).sqrt();
        assert!((found - share).abs() <= 5.0 * error, "{found} are below {limit}, not {share}");
    }
}

#[test]
fn uniform_values_are_uniform() {
    let thirds = [0.0, 1.0 / 3.0, 2.0 / 3.0, 1.0].map(|limit| (limit, limit));
    assert_distribution(&thirds, |rng| rng.next_f32().into());
    assert_distribution(&thirds, Rng::next_f64);
    // Without rejection, half of these would be multiples of three.
    assert_distribution(&thirds, |rng| f64::from(rng.below(3 << 30) % 3) / 3.0);
    assert_distribution(&thirds, |rng| (rng.below_u64(3 << 62) % 3) as f64 / 3.0);
}

#[test]
fn normal_values_are_normal_and_independent() {
    let normal = [(-3.0, 0.00135), (-1.0, 0.15866), (0.0, 0.5), (0.5, 0.69146), (2.0, 0.97725)];
    assert_distribution(&normal, |rng| rng.normal_f32().into());
    assert_distribution(&normal, Rng::normal_f64);
    assert_distribution(&normal, |rng| {
        let [x, y] = rng.normal_pair_f32();
        f64::from(0.6 * x + 0.8 * y)
    });
}

#[test]
fn normal_pairs_are_box_and_muller_s() {
    let polar = |radial: f64, angular: f64| {
        let radius = (-2.0 * radial.ln()).sqrt();
        let (sine, cosine) = (angular * std::f64::consts::FRAC_PI_2).sin_cos();
        [radius * cosine, radius * sine.abs()]
    };
    let assert_near = |[x, y]: [f64; 2], want: [f64; 2], tolerance: f64| {
        let got = [x.abs().max(y.abs()), x.abs().min(y.abs())];
        assert!((0..2).all(|k| (got[k] - want[k]).abs() < tolerance), "{got:?} is not {want:?}");
    };
    for mut rng in generators() {
        let mut words = rng;
        let radial = f64::from((words.next_u32() | 1) as f32) / 2f64.powi(32);
        let want = polar(radial, f64::from(words.next_u32() as i32) / 2f64.powi(32));
        assert_near(rng.normal_pair_f32().map(f64::from), want, 1e-6);
        let radial = (words.next_u64() | 1) as f64 / 2f64.powi(64);
        let want = polar(radial, words.next_u64() as i64 as f64 / 2f64.powi(64));
        assert_near(rng.normal_pair_f64(), want, 3e-15);
    }
}

//! SplitMix64, so that a seed means the same on every machine. The generator shares this file.

#[derive(Clone)]
pub struct Rng(pub u64);

impl Rng {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let x = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.next() % end as u64) as usize
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    /// The bits of an integer that is often small, extreme, or next to a power of two.
    pub fn integer(&mut self, bits: u32) -> u64 {
        let near = self.next() % 3;
        match self.below(8) {
            0..3 => self.next() % 10,
            3 => (self.next() % 10).wrapping_neg(),
            4 => (1u64 << self.pick(&[bits - 1, bits / 2, bits / 2 - 1])) + near - 1,
            5 => self.next() >> self.below(64),
            _ => self.next(),
        }
    }
}

//! Choices that are read from the fuzzer's input. A zero is always the tamest.

use std::vec;

pub struct Dice(vec::IntoIter<u8>);

impl Dice {
    pub fn new(input: &[u8]) -> Self {
        Self(Vec::from(input).into_iter())
    }

    pub fn is_spent(&self) -> bool {
        self.0.len() == 0
    }

    /// `bound` is from 1 to 256.
    pub fn below(&mut self, bound: usize) -> usize {
        usize::from(self.0.next().unwrap_or(0)) % bound
    }

    pub fn rarely(&mut self) -> bool {
        self.below(32) == 31
    }

    pub fn among<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Mostly small, and otherwise beside a power of two.
    pub fn number(&mut self) -> u64 {
        match self.below(256) as u64 {
            small @ ..160 => small % 4,
            medium @ ..192 => medium - 160,
            large => {
                let power = 1u64.unbounded_shl(self.among(&[9, 12, 16, 20, 31, 32, 40, 62, 63, 64]));
                power.wrapping_add(large % 3).wrapping_sub(1)
            }
        }
    }

    /// A path, label or host name, from few parts so that they meet.
    pub fn text(&mut self) -> String {
        let long = "n".repeat(256);
        let parts = ["a", "b", "d", "l", "a", "b", "d", ".", "..", "", "é\x1b", "\0", "localhost", &long];
        let count = self.among(&[1, 1, 1, 1, 2, 2, 3]);
        Vec::from_iter((0..count).map(|_| self.among(&parts))).join("/")
    }
}

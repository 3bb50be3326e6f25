//! Random scripts, made by filling in templates.

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

/// Lines with their weights. In a line, `a|b` is either, and a word in capitals is drawn by [`Dice::word`].
pub type Templates = &'static [(usize, &'static str)];

pub fn generate(templates: Templates, seed: u64, length: usize) -> String {
    let mut dice = Dice(Pcg64Mcg::seed_from_u64(seed));
    let weighted: Vec<_> = templates.iter().flat_map(|&(weight, template)| vec![template; weight]).collect();
    let mut script = String::new();
    for _ in 0..length {
        for line in weighted[dice.below(weighted.len())].lines() {
            script += &line.split(' ').map(|word| dice.word(word)).collect::<Vec<_>>().join(" ");
            script.push('\n');
        }
    }
    script
}

struct Dice(Pcg64Mcg);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    fn word(&mut self, choices: &str) -> String {
        let choices: Vec<_> = choices.split('|').collect();
        match choices[self.below(choices.len())] {
            "ANY" => self.below(1000).to_string(),
            "BITS" => self.below(16).to_string(),
            "BASE" => self.word("0|0|0|0|0|1|ANY"),
            "FD" => self.word("5|6|7|8|9|10|5|6|7|8|9|10|0|2|3|4|99"),
            "FOLDER" => self.word("3|3|3|3|3|4|FD"),
            "LENGTH" => self.word("0|1|1|3|3|7|100|600"),
            // Between these, file systems differ in how long a file may be.
            "OFFSET" => self.word("0|0|0|0|0|3|3|20|511|5000|9223372036854775808|18446744073709551615"),
            "TIME" => self.word("0|1|2|86400|999999999"),
            "TEXT" => self.word("|x|hello|a-longer-piece-of-text"),
            "PATH" => self.path(),
            word => word.into(),
        }
    }

    /// Few names, so that they meet.
    fn path(&mut self) -> String {
        let depth = [1, 1, 1, 1, 2, 2, 3][self.below(7)];
        let parts: Vec<_> = (0..depth).map(|_| self.word("a|b|d|f|l|a|b|d|d|f|l|.|..")).collect();
        let path = parts.join("/");
        match self.below(50) {
            0 => String::new(),
            1 => format!("/{path}"),
            2 => format!("{path}\0"),
            3 => path + &"n".repeat(256),
            4 => path.replace('/', "//"),
            5..=8 => path + "/",
            _ => path,
        }
    }
}

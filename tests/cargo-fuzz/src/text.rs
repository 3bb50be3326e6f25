//! Mutations that keep TOML and JSON well formed, so that most inputs get past the parser.

use std::sync::LazyLock;

use libfuzzer_sys::fuzzer_mutate;
use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use winddown::scenario::Scenario;

/// No page may hold this unescaped.
pub const MARKUP: &str = "<img src=x>";

const NUMBERS: &str =
    "0 1 2 7 255 256 65535 65536 4294967295 4294967296 9223372036854775807 18446744073709551615";
/// Between spaces, as they are written in both formats.
const STRINGS: &str = " \\u003cimg\\u0020src=x> \\u001b[2J\\u0007\\r \\u202e日本語é a\\nb / .. data::data \
    0s 1ns 99years none 0B 15EiB always on-failure kubernetes systemd lambda KILL \
    HUP@0s TERM@ready+99years KILL@fuel:0 STOP@done POWER@exit POWER:7@call:4 NOMEM@1ns \
    ENOSPC:lasting@call:0 EIO@call:18446744073709551615 FREEZE:99years@call:2";

/// A custom mutator for libFuzzer. One time in four, it leaves the bytes to libFuzzer's own.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut choices = Choices(Pcg64Mcg::seed_from_u64(seed.into()));
    let text = str::from_utf8(&data[..size]).ok().filter(|_| choices.below(4) > 0);
    match text.and_then(|text| edit(text, &mut choices)).filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
}

fn edit(text: &str, choices: &mut Choices) -> Option<String> {
    let (number, string) = (choices.among(NUMBERS.split(' '))?, choices.among(STRINGS.split(' '))?);
    let replace = |old: &str, new: &str| {
        let start = old.as_ptr().addr() - text.as_ptr().addr();
        [&text[..start], new, &text[start + old.len()..]].concat()
    };
    let line = choices.among(text.split_inclusive('\n'))?;
    let strings = text.split('"').skip(1).step_by(2);
    let scalars = text.split(|c: char| !c.is_ascii_alphanumeric());
    let scalars = scalars.filter(|word| *word == "null" || word.starts_with(|c: char| c.is_ascii_digit()));
    let value = choices.among([number.into(), format!("\"{string}\""), format!("[\"{string}\"]")])?;
    Some(match choices.below(9) {
        0 => replace(line, ""),
        1 => replace(line, &[choices.among(text.split_inclusive('\n'))?, line].concat()),
        2 => replace(choices.among(scalars)?, &value),
        3 => replace(choices.among(scalars)?, number),
        4 => replace(choices.among(strings.clone())?, choices.among(strings)?),
        5 | 6 if !text.starts_with('{') => replace(line, &format!("{line}{} = {value}\n", key(choices)?)),
        _ => replace(choices.among(strings)?, string),
    })
}

/// Any key of a scenario file.
fn key(choices: &mut Choices) -> Option<&'static str> {
    static SCHEMA: LazyLock<serde_json::Value> =
        LazyLock::new(|| serde_json::from_str(&Scenario::schema()).unwrap());
    let tables = SCHEMA["$defs"].as_object()?.values().chain([&*SCHEMA]);
    let keys = tables.filter_map(|table| table["properties"].as_object()).flat_map(|keys| keys.keys());
    choices.among(keys).map(String::as_str)
}

struct Choices(Pcg64Mcg);

impl Choices {
    fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound.max(1)
    }

    fn among<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let items = Vec::from_iter(items);
        let position = self.below(items.len());
        items.into_iter().nth(position)
    }
}

//! Turns a script into a preview 1 module, and that module's output into answers.

use std::collections::BTreeSet;

use super::script::Templates;

/// After each call the module prints this much of its memory: the errno, the result and a buffer.
const REPORT_BYTES: usize = 1024;
const RESULT: usize = 8;
const BUFFER: usize = 128;
/// A script sets only times before this nanosecond. Later ones come from the clock.
const RECENT: u64 = 1_000_000_000;
const DIRECTORY: u8 = 3;

/// Standard output carries the reports, so no call names it. Nor are the granted folders ever closed.
pub const CALLS: Templates = &[
    (12, "path_open FOLDER 0|1 PATH 0|0|1|1|1|2|4|5|8|9|BITS 0|2|64|66|66|66 0 0|0|0|1|4|BITS result"),
    (6, "path_open 3 0 x|y 1 2|64|66|66 0 0|0|1 result"),
    (3, "path_remove_directory|path_unlink_file 3 a|b|f|l|d/a|d/b|d/d"),
    (4, "fd_close 5|6|7|8|9|10|11|99"),
    (1, "fd_renumber 5|6|7|8|9|10|11|12 5|6|7|8|9|10|99"),
    (5, "fd_read FD LENGTH result"),
    (3, "fd_pread FD LENGTH OFFSET result"),
    (5, "fd_write FD TEXT result"),
    (3, "fd_pwrite FD TEXT OFFSET result"),
    (3, "fd_seek FD 0|3|600|-1|-30 0|1|2 result"),
    (8, "fd_tell|fd_fdstat_get|fd_filestat_get|fd_filestat_get|fd_prestat_get FD result"),
    (1, "fd_prestat_dir_name FD buffer 2|100"),
    (1, "fd_sync|fd_datasync FD"),
    (1, "fd_advise FD LENGTH OFFSET 0|1|4"),
    (1, "fd_allocate|fd_fdstat_set_rights FD 0 10"),
    (1, "fd_fdstat_set_flags FD 0|1|4|BITS"),
    (2, "fd_filestat_set_size FD OFFSET"),
    (2, "fd_filestat_set_times FD TIME TIME 0|1|4|4|5|8|10|3|12"),
    (3, "fd_readdir FOLDER|FD buffer 800 0 result"),
    (1, "fd_readdir FOLDER buffer 0|30|800 0|1|3|50 result"),
    (5, "path_filestat_get FOLDER 0|1 PATH result"),
    (2, "path_filestat_set_times FOLDER 0|1 PATH TIME TIME 0|1|4|4|5|8|10|3|12"),
    (8, "path_create_directory|path_remove_directory|path_unlink_file FOLDER PATH"),
    (2, "path_readlink FOLDER PATH buffer 1|100 result"),
    (2, "path_symlink PATH FOLDER PATH"),
    (4, "path_rename FOLDER PATH|PATH|x FOLDER PATH"),
    (2, "path_link FOLDER 0|0|0|1 PATH|x|y FOLDER PATH"),
    (2, "poll_oneoff 1|2 FD buffer 0|1|1|1 result"),
    (1, "sock_accept FD 0 result"),
    (1, "sock_recv FD LENGTH 0 result result"),
    (1, "sock_send FD TEXT 0 result"),
    (1, "sock_shutdown FD 1|2|3"),
];

/// A letter for each argument: `i` and `I` for 32 and 64 bits, `s` for a string, `r` and `w` for vectors
/// to read into and write from, and `k` for the kind of a subscription to the descriptor that follows.
fn signature(function: &str) -> &'static str {
    match function {
        "path_open" => "iisiIIii",
        "fd_close" | "fd_sync" | "fd_datasync" => "i",
        "fd_read" => "iri",
        "fd_pread" => "irIi",
        "fd_write" => "iwi",
        "fd_pwrite" => "iwIi",
        "fd_seek" => "iIii",
        "fd_prestat_dir_name" | "sock_accept" => "iii",
        "fd_advise" | "fd_filestat_set_times" => "iIIi",
        "fd_allocate" | "fd_fdstat_set_rights" => "iII",
        "fd_filestat_set_size" => "iI",
        "fd_readdir" => "iiiIi",
        "path_filestat_get" => "iisi",
        "path_filestat_set_times" => "iisIIi",
        "path_create_directory" | "path_remove_directory" | "path_unlink_file" => "is",
        "path_readlink" => "isiii",
        "path_symlink" => "sis",
        "path_rename" => "isis",
        "path_link" => "iisis",
        "poll_oneoff" => "kiii",
        "sock_recv" => "iriii",
        "sock_send" => "iwii",
        _ => "ii",
    }
}

/// The constants of a module, which lie after its report.
#[derive(Default)]
struct Data(Vec<u8>);

impl Data {
    fn add(&mut self, bytes: &[u8]) -> usize {
        self.0.resize(self.0.len().next_multiple_of(8), 0);
        self.0.extend(bytes);
        REPORT_BYTES + self.0.len() - bytes.len()
    }

    /// An empty buffer and then the given one.
    fn vectors(&mut self, address: usize, length: usize) -> Vec<usize> {
        let words = [address, 0, address, length].map(|word| (word as u32).to_le_bytes());
        vec![self.add(words.as_flattened()), 2]
    }

    /// The type and value of each parameter that the next argument stands for.
    fn lower<'a>(&mut self, letter: char, words: &mut impl Iterator<Item = &'a str>) -> Vec<(&str, String)> {
        let values = match (letter, words.next().unwrap()) {
            ('I', number) => return vec![("i64", number.into())],
            ('i', "result") => vec![RESULT],
            ('i', "buffer") => vec![BUFFER],
            ('s', text) => vec![self.add(text.as_bytes()), text.len()],
            ('r', length) => self.vectors(BUFFER, length.parse().unwrap()),
            ('w', text) => {
                let address = self.add(text.as_bytes());
                self.vectors(address, text.len())
            }
            ('k', kind) => {
                let fields = ["7", kind, words.next().unwrap(), "0", "0", "0"];
                vec![self.add(fields.map(|field| field.parse::<u64>().unwrap().to_le_bytes()).as_flattened())]
            }
            (_, number) => vec![number.parse().unwrap()],
        };
        values.into_iter().map(|value| ("i32", value.to_string())).collect()
    }
}

pub fn assemble(script: &str) -> String {
    let (mut data, mut imports, mut calls) = (Data::default(), BTreeSet::new(), String::new());
    for line in script.lines() {
        let mut words = line.split(' ');
        let (name, mut types, mut arguments) = (words.next().unwrap(), String::new(), String::new());
        for letter in signature(name).chars() {
            for (kind, value) in data.lower(letter, &mut words) {
                types += &format!(" {kind}");
                arguments += &format!(" ({kind}.const {value})");
            }
        }
        imports.insert(format!(
            r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param{types}) (result i32)))"#
        ));
        calls += &format!("(call $report (call ${name}{arguments}))\n");
    }
    let report = data.vectors(0, REPORT_BYTES)[0];
    let imports: String = imports.into_iter().collect();
    let data: String = data.0.iter().map(|byte| format!("\\{byte:02x}")).collect();
    format!(
        r#"(module {imports}
          (import "wasi_snapshot_preview1" "fd_write" (func $print (param i32 i32 i32 i32) (result i32)))
          (memory (export "memory") 4)
          (data (i32.const {REPORT_BYTES}) "{data}")
          (func $report (param $errno i32)
            (i32.store (i32.const 0) (local.get $errno))
            (drop (call $print (i32.const 1) (i32.const {report}) (i32.const 2) (i32.const 0)))
            (memory.fill (i32.const 0) (i32.const 0) (i32.const {REPORT_BYTES})))
          (func (export "_start") {calls}))"#
    )
}

/// Each line of the script with its answer, less whatever differs between file systems.
pub fn answers(script: &str, output: &[u8]) -> Vec<String> {
    assert_eq!(output.len(), script.lines().count() * REPORT_BYTES);
    let answer = |(line, report): (&str, &[u8])| {
        let (result, buffer) = (&report[RESULT..BUFFER], &report[BUFFER..]);
        let answer = match line.split(' ').collect::<Vec<_>>()[..] {
            _ if report[0] != 0 => return format!("{line} -> Err({})", report[0]),
            ["fd_filestat_get" | "path_filestat_get", ..] => filestat(result),
            ["fd_readdir", _, _, "800", "0", _] => entries(&buffer[..field(result, 0) as usize]),
            // The order of entries differs, but every name is one letter long.
            ["fd_readdir", ..] => field(result, 0).to_string(),
            _ => format!("{} {}", significant(result), significant(buffer)),
        };
        format!("{line} -> Ok({answer})")
    };
    script.lines().zip(output.chunks(REPORT_BYTES)).map(answer).collect()
}

fn field(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(*bytes[offset..].first_chunk().unwrap())
}

fn significant(bytes: &[u8]) -> String {
    bytes.escape_ascii().to_string().trim_end_matches("\\x00").into()
}

fn filestat(stat: &[u8]) -> String {
    let (kind, links, size, modified) = (stat[16], field(stat, 24), field(stat, 32), field(stat, 48));
    format!(
        "{:?}",
        (kind, (kind != DIRECTORY).then_some((links, size)), (modified < RECENT).then_some(modified))
    )
}

fn entries(mut bytes: &[u8]) -> String {
    let mut entries = BTreeSet::new();
    while let Some((head, rest)) = bytes.split_first_chunk::<24>() {
        let name;
        (name, bytes) = rest.split_at(head[16].into());
        entries.insert((name.escape_ascii().to_string(), head[20]));
    }
    format!("{entries:?}")
}

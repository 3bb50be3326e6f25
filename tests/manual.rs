//! The manual's commands, code and links, and the examples in `--help`.
//!
//! A page is played from top to bottom, in a copy of the checkout's `examples` and `guests`. [`page::Block`] says
//! what becomes of each kind of block, and a block of no known kind fails the test.

mod page;
mod reader;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use self::page::{Block, Page};
use self::reader::Reader;
use crate::support::{file, winddown};
use crate::timelines::printed;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
/// Their commands are benchmarks, which take minutes and need other programs to compare with.
const NOT_PLAYED: [&str; 2] = ["docs/architecture.md", "docs/performance.md"];

fn pages() -> Vec<Page> {
    fn find(path: PathBuf, pages: &mut Vec<Page>) {
        if path.is_dir() {
            fs::read_dir(path).unwrap().for_each(|entry| find(entry.unwrap().path(), pages));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(Page::read(&path));
        }
    }
    let mut pages = Vec::new();
    for top in ["README.md", "CHANGELOG.md", "docs"] {
        find(Path::new(CHECKOUT).join(top), &mut pages);
    }
    pages
}

fn playable() -> impl Iterator<Item = Page> {
    pages().into_iter().filter(|page| !NOT_PLAYED.contains(&&*page.name))
}

#[test]
fn pages_work_as_far_as_they_need_only_rust() {
    thread::scope(|scope| {
        for page in playable() {
            scope.spawn(move || {
                let mut reader = Reader::new(&page.name, env!("CARGO_BIN_EXE_winddown").as_ref());
                page.blocks
                    .iter()
                    .take_while(|block| !block.needs_tools())
                    .for_each(|block| reader.play(block));
            });
        }
    });
}

#[test]
#[ignore = "needs guest toolchains, so .ci/run runs it, with an optimised binary in WINDDOWN"]
fn pages_work_with_the_tools_that_they_name() {
    let binary = fs::canonicalize(env::var("WINDDOWN").expect("WINDDOWN names a binary")).unwrap();
    for page in playable().filter(|page| page.blocks.iter().any(Block::needs_tools)) {
        let mut reader = Reader::new(&page.name, &binary);
        page.blocks.iter().for_each(|block| reader.play(block));
    }
}

#[test]
fn every_link_leads_somewhere_and_the_readme_to_every_page() {
    let (pages, mut from_readme) = (pages(), Vec::new());
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let target =
                target.canonicalize().unwrap_or_else(|_| panic!("{}: {link} leads nowhere", page.name));
            let has_heading = heading.is_empty() || Page::read(&target).anchors.contains(&heading.into());
            assert!(has_heading, "{}: {link} names no heading", page.name);
            from_readme.extend((page.name == "README.md").then_some(target));
        }
    }
    for page in pages.iter().filter(|page| page.name.starts_with("docs")) {
        assert!(from_readme.contains(&page.path), "the README has no link to {}", page.name);
    }
}

fn commands() -> Vec<String> {
    let help = printed(winddown().arg("--help"));
    let listed = help.lines().skip_while(|line| *line != "Commands:").take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = Vec::from_iter(names.filter(|name| !["", "help"].contains(name)).map(String::from));
    assert!(names.contains(&"fuzz".into()), "{help}");
    names
}

#[test]
fn every_command_s_help_has_examples_that_it_accepts() {
    for name in commands() {
        let help = printed(winddown().args([&name, "--help"]));
        let (_, examples) =
            help.split_once("\nExamples:\n").unwrap_or_else(|| panic!("{name} has no examples"));
        for example in examples.lines().take_while(|line| !line.is_empty()) {
            let words = example.split_whitespace().skip(1).take_while(|word| !["--", ">"].contains(word));
            // A mistake that comes before `--help` is still refused, and nothing is run.
            let output = winddown().args(words).arg("--help").output().unwrap();
            assert!(output.status.success() && example.contains(&name), "{example}: {output:?}");
        }
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = printed(winddown().args(["completions", "bash"]));
    for (before, typed, completed) in [
        ("", "fu", "fuzz"),
        ("run", "--gra", "--grace"),
        ("serve", "--loc", "--lock-dir"),
        ("run --policy", "ku", "kubernetes"),
    ] {
        let ask = file(format!(
            "{script}
             COMP_WORDS=(winddown {before} {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _winddown winddown {typed} \"${{COMP_WORDS[COMP_CWORD - 1]}}\"; echo \"${{COMPREPLY[@]}}\""
        ));
        assert_eq!(printed(Command::new("bash").arg(&ask)).trim(), completed);
    }
    for shell in ["zsh", "fish"] {
        assert!(printed(winddown().args(["completions", shell])).contains("drain-fuel"), "{shell}");
    }
}

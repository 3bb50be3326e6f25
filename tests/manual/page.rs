//! A Markdown page, as its blocks, links and headings.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::CHECKOUT;

/// The crates whose doctests include pages: one for the host's code, and one for a guest's.
const DOCTESTS: [&str; 2] = ["host/lib.rs", "guests/examples/src/lib.rs"];

pub enum Block {
    /// `sh`. Every command must succeed, unless its line ends as in `# exits 1`.
    ///
    /// From a block that begins `# Needs`, the page is played only by `.ci/run`.
    Commands(String),
    /// `text` straight after commands. Its lines are in their output, in order. `…` stands for anything.
    Output(String),
    /// Code whose first line is a comment that holds only a file's name. It is saved for later commands.
    File { name: String, text: String },
    /// Any other `toml`, which must be valid in a scenario.
    Scenario(String),
}

impl Block {
    /// There is nothing to play for a sample, for what is tested elsewhere, or after `# Not tested:` and a reason.
    fn new(page: &str, language: &str, text: String, follows_commands: bool) -> Option<Self> {
        let first = text.lines().next().unwrap_or_default();
        let comment = ["# ", "// "].iter().find_map(|mark| first.strip_prefix(mark)).unwrap_or_default();
        let read = |file: &str| fs::read_to_string(Path::new(CHECKOUT).join(file)).unwrap();
        let is_in_ci = |command| read(".ci/run").lines().any(|line| line == command);
        match language {
            _ if comment.starts_with("Not tested: ") => None,
            "sh" if text.lines().all(is_in_ci) => None,
            "sh" => Some(Self::Commands(text)),
            "text" if follows_commands => Some(Self::Output(text)),
            "text" | "json" => None,
            _ if comment.contains('.') && !comment.contains(' ') => {
                Some(Self::File { name: comment.into(), text })
            }
            "toml" => Some(Self::Scenario(text)),
            "rust" | "rust,no_run" if DOCTESTS.iter().any(|root| read(root).contains(page)) => None,
            _ if super::NOT_PLAYED.contains(&page) => None,
            _ => panic!("{page}: nothing tests this `{language}` block:\n{text}"),
        }
    }

    pub fn needs_tools(&self) -> bool {
        matches!(self, Self::Commands(text) if text.starts_with("# Needs"))
    }
}

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    /// Its path in the checkout.
    pub name: String,
    pub blocks: Vec<Block>,
    pub links: Vec<String>,
    /// Its headings, as GitHub spells them in a link.
    pub anchors: Vec<String>,
}

impl Page {
    pub fn read(path: &Path) -> Self {
        let (markdown, path) = (fs::read_to_string(path).unwrap(), path.canonicalize().unwrap());
        let name = path.strip_prefix(fs::canonicalize(CHECKOUT).unwrap()).unwrap();
        let mut page = Self { path: path.clone(), name: name.display().to_string(), ..Self::default() };
        let (mut text, mut language, mut follows_commands) = (String::new(), String::new(), false);
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language =
                        if let CodeBlockKind::Fenced(info) = kind { info.into_string() } else { "".into() };
                }
                Event::Start(Tag::Heading { .. } | Tag::Paragraph | Tag::Table(_) | Tag::Item) => {
                    text.clear();
                    follows_commands = false;
                }
                Event::Text(piece) | Event::Code(piece) => text += &piece,
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.extend(Block::new(&page.name, &language, text.clone(), follows_commands));
                    follows_commands = language == "sh";
                }
                _ => {}
            }
        }
        page
    }
}

fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

//! A Markdown page, as its prose and its fenced blocks.

use std::fs;
use std::path::{Path, PathBuf};

/// Their commands take minutes, and their input is large.
const BENCHMARKS: [&str; 2] = ["docs/performance.md", "docs/contributing/fault-simulation.md"];

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn files_below(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(repository().join(folder)).unwrap();
    let names = entries.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display()));
    names.flat_map(|name| if repository().join(&name).is_dir() { files_below(&name) } else { vec![name] }).collect()
}

pub struct Page {
    /// Its path in the repository.
    pub name: String,
    pub prose: String,
    pub blocks: Vec<Block>,
}

pub struct Block {
    pub line: usize,
    pub language: String,
    pub text: String,
    pub runs: bool,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let names = files_below("docs").into_iter().chain(["README.md".to_owned()]);
        names.filter(|name| name.ends_with(".md")).map(|name| Self::read(&name)).collect()
    }

    pub fn read(name: &str) -> Self {
        Self::parse(name, &fs::read_to_string(repository().join(name)).unwrap())
    }

    pub fn parse(name: &str, markdown: &str) -> Self {
        let mut page = Self { name: name.to_owned(), prose: String::new(), blocks: Vec::new() };
        let mut lines = markdown.lines().zip(1..);
        while let Some((text, line)) = lines.next() {
            assert!(!text.trim_start().starts_with("~~~"), "{name}:{line}: fence blocks with backticks");
            let Some((indent, language)) = text.split_once("```").filter(|(indent, _)| indent.trim().is_empty()) else {
                page.prose.extend([text, "\n"]);
                continue;
            };
            let body = lines.by_ref().map(|(text, _)| text).take_while(|text| text.trim() != "```");
            let text = body.flat_map(|text| [text.strip_prefix(indent).unwrap_or(text), "\n"]).collect();
            let is_excused = page.prose.lines().last().is_some_and(|last| last.trim().starts_with("<!-- not run: "));
            let runs = !is_excused && !BENCHMARKS.contains(&name);
            page.blocks.push(Block { line, language: language.to_owned(), text, runs });
            page.prose.push('\n');
        }
        page
    }
}

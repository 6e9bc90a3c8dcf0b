//! Relative links, and the headings that they name.

use std::path::Path;

use crate::page::{Page, repository};

pub fn broken(page: &Page) -> Vec<&str> {
    let targets = page.prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    targets.filter(|target| !target.contains("://") && !resolves(page, target)).collect()
}

fn resolves(page: &Page, target: &str) -> bool {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    if file.is_empty() {
        return has_heading(page, anchor);
    }
    let path = Path::new(&page.name).with_file_name(file);
    repository().join(&path).exists() && (anchor.is_empty() || has_heading(&Page::read(path.to_str().unwrap()), anchor))
}

/// By GitHub's rule.
fn has_heading(page: &Page, anchor: &str) -> bool {
    let headings = page.prose.lines().filter(|line| line.starts_with('#'));
    let words = |heading: &str| heading.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
    headings.map(|heading| words(heading).trim().to_lowercase().replace(' ', "-")).any(|found| found == anchor)
}

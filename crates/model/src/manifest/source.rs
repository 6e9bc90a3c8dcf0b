//! Users' files, as text and then as untyped documents.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::json::Unambiguous;
use super::{InputError, wording, yaml};

/// Well above a dump of the largest supported cluster.
const MAX_BYTES: u64 = 2 << 30;
const STDIN: &str = "-";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// What marks a folder whose files are not manifests yet, and the command that makes them so.
const UNRENDERED: [(&str, &str); 3] = [
    ("Chart.yaml", "helm template"),
    ("kustomization.yaml", "kubectl kustomize"),
    ("kustomization.yml", "kubectl kustomize"),
];

#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

pub(super) struct Document {
    pub value: Value,
    pub place: Place,
}

/// Where a document is in its source.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Yaml { index: usize },
    Json { start: usize, end: usize },
}

/// The paths, with each folder replaced by its YAML and JSON files.
pub(super) fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, InputError> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let fail = |cause: String| InputError::in_file(&path.display().to_string(), None, cause);
        let visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let before = files.len();
        for entry in
            walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible)
        {
            let file = entry.map_err(|error| fail(error.to_string()))?.into_path();
            if let Some((_, command)) = UNRENDERED.iter().find(|(marker, _)| file.ends_with(marker)) {
                let folder = file.parent().unwrap_or(path).display();
                return Err(fail(format!("it must be rendered first; give the output of `{command} {folder}`")));
            }
            let extension = file.extension().unwrap_or_default();
            if file.is_file() && EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
                files.push(file);
            }
        }
        if files.len() == before {
            return Err(fail("the folder has no .yaml, .yml or .json file".to_owned()));
        }
    }
    Ok(files)
}

/// `None` for standard input or a pipe.
pub(super) fn length(path: &Path) -> Option<u64> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file() && path != Path::new(STDIN));
    metadata.map(|metadata| metadata.len())
}

/// With the name that messages give it.
pub(super) fn reader(path: &Path) -> Result<(String, Box<dyn Read>), InputError> {
    if path == Path::new(STDIN) {
        return Ok(("standard input".to_owned(), Box::new(std::io::stdin())));
    }
    let name = path.display().to_string();
    let file = std::fs::File::open(path).map_err(|error| InputError::in_file(&name, None, error.to_string()))?;
    Ok((name, Box::new(file)))
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Reads a file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        let (name, reader) = reader(path)?;
        let fail = |cause: &dyn ToString| InputError::in_file(&name, None, cause.to_string());
        let too_large = || fail(&format!("larger than the limit of {} GiB", MAX_BYTES >> 30));
        if length(path).is_some_and(|length| length > MAX_BYTES) {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        if reader.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|error| fail(&error))? as u64 > MAX_BYTES {
            return Err(too_large());
        }
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(Self::new(name, text)),
            (_, encoding, true) => Err(fail(&format!("not valid {} text; save it as UTF-8", encoding.name()))),
        }
    }

    /// Reads files, `-`, and the YAML and JSON files anywhere below folders, in order of name.
    pub fn open_all(paths: &[PathBuf]) -> Result<Vec<Self>, InputError> {
        files(paths)?.iter().map(|path| Self::open(path)).collect()
    }

    /// Text that opens with a brace is JSON, unless only YAML can read it.
    pub(super) fn documents(&self) -> Result<Vec<Document>, InputError> {
        let mut documents = if self.text.trim_start().starts_with(['{', '[']) {
            self.json_documents().or_else(|error| self.yaml_documents().map_err(|_| error))
        } else {
            self.yaml_documents()
        }?;
        documents.iter_mut().for_each(|document| settle_whole_numbers(&mut document.value));
        Ok(documents)
    }

    fn yaml_documents(&self) -> Result<Vec<Document>, InputError> {
        let values = serde_saphyr::iter_from_str_with_options(&self.text, yaml::options(self.text.len()));
        let document = |(index, value): (usize, Result<Unambiguous, serde_saphyr::Error>)| {
            value.map(|Unambiguous(value)| Document { value, place: Place::Yaml { index } }).map_err(|error| {
                let (line, cause) = yaml::fault(&error);
                self.syntax_error(line, cause)
            })
        };
        values.enumerate().map(document).collect()
    }

    fn json_documents(&self) -> Result<Vec<Document>, InputError> {
        let mut values = serde_json::Deserializer::from_str(&self.text).into_iter::<Unambiguous>();
        let (mut documents, mut start) = (Vec::new(), 0);
        while let Some(value) = values.next() {
            let Unambiguous(value) = value.map_err(|error| self.syntax_error(Some(error.line()), error.to_string()))?;
            let end = values.byte_offset();
            documents.push(Document { value, place: Place::Json { start, end } });
            start = end;
        }
        Ok(documents)
    }

    fn syntax_error(&self, line: Option<usize>, cause: String) -> InputError {
        let hint = line.and_then(|line| wording::syntax_hint(&self.text, line));
        InputError::in_file(&self.name, line, hint.map(|hint| format!("{cause} ({hint})")).unwrap_or(cause))
    }

    /// The line of the field at `path`, or of the nearest parent that exists. It parses the source again.
    pub(super) fn line(&self, place: Place, path: &[String]) -> Option<usize> {
        let (text, index, lines_before) = match place {
            Place::Yaml { index } => (self.text.as_str(), index, 0),
            Place::Json { start, end } => (&self.text[start..end], 0, self.text[..start].matches('\n').count()),
        };
        let root =
            serde_saphyr::iter_from_str_with_options::<Located>(text, yaml::options(text.len())).nth(index)?.ok()?;
        let (mut outline, mut line) = (&root.value, root.referenced.line());
        for step in path {
            let Some(child) = outline.0.iter().find(|child| child.step == *step) else { break };
            (outline, line) = (&child.outline, child.line);
        }
        Some(lines_before + line as usize)
    }
}

/// Helm writes a million as `1e+06`, and kubectl sends that as a whole number.
fn settle_whole_numbers(value: &mut Value) {
    /// Above it, a float may not be the number that was written.
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Object(fields) => fields.values_mut().for_each(settle_whole_numbers),
        Value::Array(items) => items.iter_mut().for_each(settle_whole_numbers),
        _ => {
            if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < EXACT) {
                *value = (whole as i64).into();
            }
        }
    }
}

type Located = serde_saphyr::Spanned<Outline>;

/// A document with its values left out, and the line of each field and list item.
#[derive(Default)]
struct Outline(Vec<Child>);

struct Child {
    step: String,
    line: u64,
    outline: Outline,
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let outline = deserializer.deserialize_any(Self::default());
        outline.or_else(|error| yaml::overflowing_text(&error).map(|_| Self::default()).ok_or(error))
    }
}

macro_rules! scalars_are_leaves {
    ($($visit:ident($($value:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $value)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> serde::de::Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("any value")
    }

    scalars_are_leaves!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_i128(i128),
        visit_u128(u128),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: serde::de::SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Located>()? {
            self.0.push(Child { step: self.0.len().to_string(), line: item.referenced.line(), outline: item.value });
        }
        Ok(self)
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some((key, outline)) = fields.next_entry::<serde_saphyr::Spanned<String>, Self>()? {
            self.0.push(Child { step: key.value, line: key.referenced.line(), outline });
        }
        Ok(self)
    }
}

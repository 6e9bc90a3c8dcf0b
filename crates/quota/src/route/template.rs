//! Patterns over the segments of a path or of a header's value.

use percent_encoding::percent_decode_str;

use crate::error::quoted;
use crate::{Dimensions, Error, Name};

const MAX_PATH_BYTES: usize = 8192;

/// The one spelling of a request's path: decoded, with no host, query, dot segments or empty segments.
pub(super) fn normalize(target: &str) -> Result<String, Error> {
    let path = target.split(['?', '#']).next().unwrap_or_default();
    if path.len() > MAX_PATH_BYTES {
        return Err(Error::Invalid(format!("the path is longer than the limit of {MAX_PATH_BYTES} bytes")));
    }
    let path = match path.split_once("://") {
        Some((scheme, rest)) if !scheme.contains('/') => rest.split_once('/').map_or("", |(_host, path)| path),
        _ => path,
    };
    let decoded = percent_decode_str(path).decode_utf8();
    let decoded = decoded.map_err(|_| Error::Invalid(format!("the path {} is not UTF-8", quoted(path))))?;
    let mut normal = String::with_capacity(decoded.len() + 1);
    for segment in segments(&decoded) {
        match segment {
            "." => {}
            ".." => normal.truncate(normal.rfind('/').unwrap_or(0)),
            _ => normal.extend(["/", segment]),
        }
    }
    Ok(normal)
}

pub(super) fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

#[derive(Debug)]
pub(super) struct Template {
    segments: Vec<Segment>,
    /// It ends in `**`.
    open_ended: bool,
}

#[derive(Debug)]
enum Segment {
    OneOf(Vec<String>),
    /// `*` or `{dimension}`, and a suffix such as `:cancel`.
    Any {
        dimension: Option<Name>,
        suffix: String,
    },
}

impl Template {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut parts: Vec<_> = segments(text).collect();
        let open_ended = parts.pop_if(|last| *last == "**").is_some();
        let parse = |part: &str| {
            let forms = "text, text with one (a|b), *, {dimension}, or ** at the end";
            Segment::parse(part).ok_or_else(|| format!("cannot read the segment {part:?}; expected {forms}"))
        };
        Ok(Self { segments: parts.into_iter().map(parse).collect::<Result<_, _>>()?, open_ended })
    }

    pub fn dimensions(&self) -> impl Iterator<Item = &Name> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Any { dimension, .. } => dimension.as_ref(),
            Segment::OneOf(_) => None,
        })
    }

    /// The choices of each segment that is no wildcard.
    pub fn literals(&self) -> impl Iterator<Item = &[String]> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::OneOf(choices) => Some(choices.as_slice()),
            Segment::Any { .. } => None,
        })
    }

    pub fn matches(&self, path: &str) -> bool {
        let mut parts = segments(path);
        self.segments.iter().all(|segment| parts.next().is_some_and(|part| segment.matches(part)))
            && (self.open_ended || parts.next().is_none())
    }

    /// For a path that matches.
    pub fn capture(&self, path: &str, dimensions: &mut Dimensions) {
        for (segment, part) in self.segments.iter().zip(segments(path)) {
            if let Segment::Any { dimension: Some(name), suffix } = segment {
                dimensions.insert(name.clone(), part.strip_suffix(suffix).unwrap_or(part).into());
            }
        }
    }
}

impl Segment {
    fn parse(text: &str) -> Option<Self> {
        let is_plain = |text: &str| !text.contains(|c: char| "{}()|*?#%".contains(c) || c.is_whitespace());
        let any = |dimension, suffix: &str| is_plain(suffix).then(|| Self::Any { dimension, suffix: suffix.into() });
        if let Some(suffix) = text.strip_prefix('*') {
            return any(None, suffix);
        }
        if let Some((name, suffix)) = text.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            return any(Some(name.into()), suffix);
        }
        let choices = match text.split_once('(') {
            Some((before, rest)) => {
                let (choices, after) = rest.split_once(')')?;
                choices.split('|').map(|choice| format!("{before}{choice}{after}")).collect()
            }
            None => vec![text.to_owned()],
        };
        choices.iter().all(|choice| is_plain(choice)).then_some(Self::OneOf(choices))
    }

    fn matches(&self, part: &str) -> bool {
        match self {
            Self::OneOf(choices) => choices.iter().any(|choice| choice == part),
            Self::Any { suffix, .. } => part.ends_with(suffix),
        }
    }
}

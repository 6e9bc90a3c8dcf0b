//! Walks the outer list by hand, and gives each item to serde from a window of the text.

use std::io::Read;
use std::ops::Range;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Map, Value};

use super::{Dump, Fault};
use crate::{Kind, Name, Object};

pub(super) const CHUNK: usize = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a Kubernetes object")]
struct Header {
    api_version: Name,
    kind: Name,
}

struct Window<R> {
    reader: R,
    /// The least that is read at once.
    chunk: usize,
    text: Vec<u8>,
    at: usize,
    lines_dropped: usize,
}

pub(super) fn read(dump: &mut Dump, reader: impl Read, chunk: usize) -> Result<(), Fault> {
    let mut window = Window { reader, chunk, text: Vec::new(), at: 0, lines_dropped: 0 };
    while let Some(first) = window.peek()? {
        let mut fields = Map::new();
        if first == b'[' {
            window.items(dump, &mut fields)?;
            fields.extend([("kind".to_owned(), "List".into()), ("apiVersion".to_owned(), "v1".into())]);
        } else {
            window.each(*b"{}", |window| {
                let (key, _) = window.parse::<String>()?;
                window.expect(b':')?;
                if key == "items" && window.peek()? == Some(b'[') {
                    return window.items(dump, &mut fields);
                }
                window.parse().map(|(value, _)| drop(fields.insert(key, value)))
            })?;
        }
        dump.add(fields.into()).map_err(|cause| window.fault(window.at, cause))?;
    }
    Ok(())
}

impl<R: Read> Window<R> {
    fn items(&mut self, dump: &mut Dump, list: &mut Map<String, Value>) -> Result<(), Fault> {
        self.each(*b"[]", |window| {
            let (header, span) = window.parse::<Header>()?;
            let text = &window.text[span.clone()];
            // Most of a dump needs no tree. One is made for whatever is unusual, and for a node's heartbeat.
            let kind = Kind::find(&header.api_version, &header.kind).filter(|&kind| kind != Kind::Node);
            let decoded = kind.and_then(|kind| Object::decode(kind, &mut Deserializer::from_slice(text)).ok());
            if let Some(object) = decoded.filter(is_fully_named) {
                dump.keep(object);
                return Ok(());
            }
            let item = serde_json::from_slice(text).map_err(|error| window.syntax_fault(span.start, &error))?;
            dump.add_item(item, list).map_err(|cause| window.fault(span.start, cause))
        })
    }

    /// Visits each member of a list or a map.
    fn each(
        &mut self,
        [open, close]: [u8; 2],
        mut visit: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.expect(open)?;
        let mut first = true;
        while self.peek()? != Some(close) {
            if !std::mem::take(&mut first) {
                self.expect(b',')?;
            }
            visit(self)?;
        }
        self.expect(close)
    }

    /// The span holds until the next call.
    fn parse<T: DeserializeOwned>(&mut self) -> Result<(T, Range<usize>), Fault> {
        self.peek()?;
        let (mut ended, mut last_place) = (false, None);
        loop {
            let mut values = Deserializer::from_slice(&self.text[self.at..]).into_iter();
            let (parsed, end) = (values.next(), self.at + values.byte_offset());
            // At the window's edge, a number may be cut in two.
            match parsed {
                Some(Ok(value)) if ended || end < self.text.len() => {
                    return Ok((value, std::mem::replace(&mut self.at, end)..end));
                }
                Some(Err(error)) => {
                    let place = Some((error.line(), error.column()));
                    if ended || std::mem::replace(&mut last_place, place) == place {
                        return Err(self.syntax_fault(self.at, &error));
                    }
                }
                None if ended => return Err(self.cut_short()),
                _ => {}
            }
            ended = !self.extend()?;
        }
    }

    /// Skips to the next character that is not a space.
    fn peek(&mut self) -> Result<Option<u8>, Fault> {
        loop {
            let rest = self.text[self.at..].trim_ascii_start();
            let next = rest.first().copied();
            self.at = self.text.len() - rest.len();
            if next.is_some() || !self.extend()? {
                return Ok(next);
            }
        }
    }

    fn expect(&mut self, wanted: u8) -> Result<(), Fault> {
        if self.peek()?.ok_or_else(|| self.cut_short())? != wanted {
            return Err(self.fault(self.at, format!("expected `{}`", char::from(wanted))));
        }
        self.at += 1;
        Ok(())
    }

    /// Drops what has been read, and at least doubles the rest. Returns whether there was more.
    fn extend(&mut self) -> Result<bool, Fault> {
        self.lines_dropped = self.line(self.at) - 1;
        self.text.drain(..std::mem::take(&mut self.at));
        let mut more = self.reader.by_ref().take(self.text.len().max(self.chunk) as u64);
        more.read_to_end(&mut self.text).map(|count| count > 0).map_err(|error| (None, error.to_string()))
    }

    fn line(&self, at: usize) -> usize {
        self.lines_dropped + 1 + memchr::memchr_iter(b'\n', &self.text[..at]).count()
    }

    fn fault(&self, at: usize, cause: String) -> Fault {
        (Some(self.line(at)), cause)
    }

    fn cut_short(&self) -> Fault {
        self.fault(self.text.len(), "the dump is cut short".to_owned())
    }

    /// serde counts lines from `start`.
    fn syntax_fault(&self, start: usize, error: &serde_json::Error) -> Fault {
        if error.is_eof() {
            return self.cut_short();
        }
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
        (Some(self.line(start) + error.line().saturating_sub(1)), cause.to_owned())
    }
}

fn is_fully_named(object: &Object) -> bool {
    let (kind, key) = object.identity();
    !key.name.is_empty() && kind.is_namespaced() != key.namespace.is_empty()
}

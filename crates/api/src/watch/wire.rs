//! The envelopes of lists and watches.

use std::fmt::Display;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use kube::client::Body;
use plimsoll_model::{Key, Name};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Error;
use crate::client::within;

#[derive(Deserialize)]
pub struct Page<T> {
    pub metadata: PageMeta,
    pub items: Option<Vec<T>>,
}

#[derive(Deserialize)]
pub struct PageMeta {
    #[serde(rename = "resourceVersion")]
    pub version: Name,
    /// Empty on the last page.
    #[serde(default, rename = "continue")]
    pub next: String,
}

#[derive(Deserialize)]
pub struct Change<T> {
    #[serde(rename = "type")]
    pub verb: Verb,
    pub object: T,
}

impl<'a> Change<&'a RawValue> {
    pub fn read(line: &'a [u8]) -> Result<Self, Error> {
        serde_json::from_slice(line).map_err(garbled)
    }

    pub fn identity(&self) -> Result<Identity, Error> {
        Identity::of(self.object).map_err(garbled)
    }
}

/// Resuming would meet the same line again, and a list gets past it.
pub fn garbled(cause: impl Display) -> Error {
    Error::Invalid(format!("unreadable watch event: {cause}"))
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verb {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

/// What can be read of any object, however odd the rest of it is.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    namespace: Name,
    name: Name,
    pub resource_version: Name,
}

impl Identity {
    pub fn of(object: &RawValue) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        serde_json::from_str(object.get()).map(|head: Head| head.metadata).map_err(Error::other)
    }

    pub fn key(&self) -> Key {
        Key::new(self.namespace.clone(), self.name.clone())
    }
}

/// Splits an answer into lines as it arrives.
pub struct Lines {
    body: Body,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line break.
    searched: usize,
}

impl Lines {
    pub fn new(body: Body) -> Self {
        Self { body, buffer: BytesMut::new(), searched: 0 }
    }

    /// A last line that was cut short is dropped: the next watch starts before it.
    pub async fn next(&mut self, patience: Duration) -> Result<Option<Bytes>, Error> {
        loop {
            if let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.searched..]) {
                let end = std::mem::take(&mut self.searched) + offset;
                return Ok(Some(self.buffer.split_to(end + 1).freeze()));
            }
            self.searched = self.buffer.len();
            let frame = within(patience, async { self.body.frame().await.transpose().map_err(Error::other) }).await?;
            let Some(frame) = frame else { return Ok(None) };
            self.buffer.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
    }
}

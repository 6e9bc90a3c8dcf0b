//! Remembers what the reader of a watch has been told, so that it hears of every deletion and change of state.

use std::collections::{BTreeMap, HashMap, HashSet};

use plimsoll_model::{Key, Kind, Name};
use serde_json::value::RawValue;
use tokio::sync::mpsc::Sender;
use tracing::{info, warn};

use super::wire::{Change, Identity, Page, PageMeta, Verb, garbled};
use super::{Subject, WatchEvent, Watched};
use crate::Error;
use crate::error::Status;

#[derive(Clone, PartialEq)]
pub enum State {
    Synced,
    Absent,
    Broken(String),
}

/// By namespace, which halves their size.
#[derive(Default)]
struct Keys(HashMap<Name, HashSet<Name>>);

impl Keys {
    fn insert(&mut self, key: Key) {
        self.0.entry(key.namespace).or_default().insert(key.name);
    }

    fn remove(&mut self, key: &Key) {
        if self.0.get_mut(&key.namespace).is_some_and(|names| names.remove(&key.name) && names.is_empty()) {
            self.0.remove(&key.namespace);
        }
    }

    fn take(&mut self) -> impl Iterator<Item = Key> + use<> {
        let keys = |(namespace, names): (Name, HashSet<Name>)| {
            names.into_iter().map(move |name| Key::new(namespace.clone(), name))
        };
        std::mem::take(&mut self.0).into_iter().flat_map(keys)
    }
}

pub struct Reporter<S, T> {
    subject: S,
    events: Sender<(S, WatchEvent<T>)>,
    known: Keys,
    /// Those known from before the list that is under way, which it has yet to show.
    unlisted: Keys,
    /// Objects that bear on a limit and cannot be decoded, each with the cause.
    unreadable: BTreeMap<Key, String>,
    state: Option<State>,
}

impl<S: Subject, T: Watched<S>> Reporter<S, T> {
    pub fn new(subject: S, events: Sender<(S, WatchEvent<T>)>) -> Self {
        let (known, unlisted, unreadable) = Default::default();
        Self { subject, events, known, unlisted, unreadable, state: None }
    }

    pub async fn page(&mut self, text: &[u8]) -> Result<PageMeta, Error> {
        if let Some(page) = T::decode_page(self.subject, text) {
            for object in page.items.unwrap_or_default() {
                self.changed(object).await;
            }
            return Ok(page.metadata);
        }
        let page: Page<&RawValue> = serde_json::from_slice(text).map_err(Error::other)?;
        for object in page.items.unwrap_or_default() {
            self.changed_raw(object).await?;
        }
        Ok(page.metadata)
    }

    pub async fn change(&mut self, line: &[u8]) -> Result<(), Error> {
        match T::decode_change(self.subject, line) {
            Some(Change { verb: Verb::Added | Verb::Modified, object }) => self.changed(object).await,
            Some(Change { verb: Verb::Deleted, object }) => self.deleted(object.key()).await,
            _ => self.raw_change(Change::read(line)?).await?,
        }
        Ok(())
    }

    async fn raw_change(&mut self, change: Change<&RawValue>) -> Result<(), Error> {
        match change.verb {
            Verb::Added | Verb::Modified => self.changed_raw(change.object).await?,
            Verb::Deleted => self.deleted(change.identity()?.key()).await,
            Verb::Bookmark => {}
            Verb::Error => {
                let status: Status = serde_json::from_str(change.object.get()).map_err(garbled)?;
                // Whatever the cause, such as a server restored to an earlier version, a list recovers from it.
                return Err(Error::Expired(status.message));
            }
        }
        Ok(())
    }

    async fn changed(&mut self, object: T) {
        let key = object.key();
        self.unreadable.remove(&key);
        self.note(key);
        self.send(WatchEvent::Changed(object)).await;
    }

    async fn changed_raw(&mut self, raw: &RawValue) -> Result<(), Error> {
        match T::decode(self.subject, raw) {
            Ok(object) => self.changed(object).await,
            // Its last readable version, if any, stands.
            Err(error) => {
                let key = Identity::of(raw)?.key();
                warn!("cannot read {} {key}: {error}", self.subject);
                if matches!(self.subject.kind(), Some(Kind::Node | Kind::CapacityQuota)) {
                    self.unreadable.insert(key.clone(), error.to_string());
                }
                self.note(key);
            }
        }
        Ok(())
    }

    fn note(&mut self, key: Key) {
        self.unlisted.remove(&key);
        self.known.insert(key);
    }

    async fn deleted(&mut self, key: Key) {
        self.known.remove(&key);
        self.unreadable.remove(&key);
        self.send(WatchEvent::Deleted(key)).await;
    }

    pub fn begin_list(&mut self) {
        self.known.take().for_each(|key| self.unlisted.insert(key));
    }

    /// What the list did not have is gone.
    pub async fn end_list(&mut self) {
        let mut gone: Vec<Key> = self.unlisted.take().collect();
        gone.sort_unstable();
        for key in gone {
            self.deleted(key).await;
        }
    }

    /// Changes are being followed, which is as good as it gets unless an object could not be read.
    pub async fn following(&mut self) {
        let state = match self.unreadable.first_key_value() {
            Some((key, cause)) => State::Broken(format!("cannot read {} {key}: {cause}", self.subject)),
            None => State::Synced,
        };
        self.enter(state).await;
    }

    pub async fn enter(&mut self, state: State) {
        if self.state.as_ref() == Some(&state) {
            return;
        }
        let event = match (&state, self.state.replace(state.clone())) {
            (State::Synced, None) => WatchEvent::Synced,
            (State::Synced, Some(_)) => {
                info!("watching {}", self.subject.into());
                WatchEvent::Synced
            }
            (State::Absent, _) => {
                info!("the {} CRD is not installed; `plimsoll crds` prints it", self.subject);
                WatchEvent::Absent
            }
            (State::Broken(cause), _) => {
                warn!("{cause}");
                WatchEvent::Broken(cause.clone())
            }
        };
        self.send(event).await;
    }

    async fn send(&self, event: WatchEvent<T>) {
        // `Watch::run` ends by itself once the reader is gone.
        let _ = self.events.send((self.subject, event)).await;
    }
}

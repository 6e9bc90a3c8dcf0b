//! Lists a kind in pages, then follows its changes for ever.

mod pace;
mod reporter;
mod wire;

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use kube::client::Body;
use plimsoll_model::{Key, Kind, Name, Object};
use serde_json::value::RawValue;
use tokio::sync::Notify;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use self::pace::Pace;
use self::reporter::{Reporter, State};
pub(crate) use self::wire::Page;
use self::wire::{Change, Lines};
use crate::client::{collect, within};
use crate::error::Access;
use crate::{Backoff, Client, Error, Resource};

pub(crate) const PAGE_SIZE: &str = "500";
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
const OPEN_TIMEOUT: Duration = Duration::from_secs(10);
/// The server is asked to end each watch after this long, so a longer silence means that it is dead.
const WATCH_LENGTH: Duration = Duration::from_secs(60);
const SILENCE: Duration = Duration::from_secs(70);
/// Keeps a server that ends every watch at once from being flooded.
const SHORTEST_WATCH: Duration = Duration::from_millis(100);
const ABSENT_POLL: Duration = Duration::from_secs(5);

/// What a watch follows: a kind of the model, or a resource that the model has no use for.
pub trait Subject: Copy + Display + Into<Resource> + Send + Sync + 'static {
    fn kind(self) -> Option<Kind>;
}

impl Subject for Kind {
    fn kind(self) -> Option<Kind> {
        Some(self)
    }
}

impl Subject for Resource {
    fn kind(self) -> Option<Kind> {
        None
    }
}

/// The part of an object that a reader wants.
pub trait Watched<S = Kind>: Sized + Send + Sync + 'static {
    fn decode(subject: S, object: &RawValue) -> serde_json::Result<Self>;
    fn key(&self) -> Key;

    /// In one pass, for a subject that is numerous. `None` leaves each object to [`Self::decode`], which finds a bad one.
    fn decode_page(_subject: S, _text: &[u8]) -> Option<Page<Self>> {
        None
    }

    fn decode_change(_subject: S, _line: &[u8]) -> Option<Change<Self>> {
        None
    }
}

impl Watched for Object {
    fn decode(kind: Kind, object: &RawValue) -> serde_json::Result<Self> {
        Self::decode(kind, object)
    }

    fn key(&self) -> Key {
        self.identity().1
    }

    fn decode_page(kind: Kind, text: &[u8]) -> Option<Page<Self>> {
        let Page { metadata, items } = (kind == Kind::Pod).then(|| serde_json::from_slice(text))?.ok()?;
        Some(Page { metadata, items: items.map(|pods| pods.into_iter().map(Self::Pod).collect()) })
    }

    fn decode_change(kind: Kind, line: &[u8]) -> Option<Change<Self>> {
        let Change { verb, object } = (kind == Kind::Pod).then(|| serde_json::from_slice(line))?.ok()?;
        Some(Change { verb, object: Self::Pod(object) })
    }
}

#[derive(Debug, PartialEq)]
pub enum WatchEvent<T> {
    Changed(T),
    Deleted(Key),
    /// Every object has been reported, and changes are being followed.
    Synced,
    /// The kind's CRD is not installed, and any objects that it had have been reported as deleted.
    Absent,
    /// What was reported may be stale or incomplete, until the next `Synced` or `Absent`.
    Broken(String),
}

pub struct Watch<S = Kind> {
    client: Client,
    subject: S,
    /// Empty for all of them.
    namespace: Name,
    field_selector: String,
    label_selector: String,
    /// A resumed watch cannot tell when it has caught up, so what must not be missed meanwhile is listed again.
    relists: bool,
    wake: Arc<Notify>,
    /// Where to resume. Without it, a list comes first.
    position: Option<(Resource, Name)>,
    backoff: Backoff,
}

impl<S: Subject> Watch<S> {
    pub fn new(client: Client, subject: S) -> Self {
        Self {
            client,
            subject,
            namespace: Name::default(),
            field_selector: String::new(),
            label_selector: String::new(),
            relists: subject.kind().is_some_and(Kind::is_custom),
            wake: Arc::default(),
            position: None,
            backoff: Backoff::default(),
        }
    }

    pub fn with_field_selector(self, field_selector: &str) -> Self {
        Self { field_selector: field_selector.to_owned(), ..self }
    }

    pub fn labelled(self, namespace: &str, label_selector: &str) -> Self {
        Self { namespace: namespace.into(), label_selector: label_selector.to_owned(), ..self }
    }

    /// Follows one object, which an RBAC rule with `resourceNames` is enough for.
    pub fn only(self, key: &Key) -> Self {
        let field_selector = format!("metadata.name={}", key.name);
        Self { namespace: key.namespace.clone(), field_selector, relists: true, ..self }
    }

    /// Notifying it makes a watch that is waiting for its CRD look again at once.
    pub fn waker(&self) -> Arc<Notify> {
        Arc::clone(&self.wake)
    }

    /// Ends only when `events` is closed.
    pub async fn run<T: Watched<S>>(mut self, events: Sender<(S, WatchEvent<T>)>) {
        let mut reporter = Reporter::new(self.subject, events.clone());
        let retry_for_ever = async {
            loop {
                let Err(error) = self.follow(&mut reporter).await;
                if self.relists || matches!(error, Error::Expired(_) | Error::Invalid(_)) {
                    self.position = None;
                }
                reporter.enter(State::Broken(format!("cannot watch {}: {error}", self.subject.into()))).await;
                sleep(self.backoff.next_pause()).await;
            }
        };
        tokio::select! {
            () = events.closed() => {}
            () = retry_for_ever => {}
        }
    }

    /// Ends with its first failure, for a reader that has to know what sort it is.
    pub async fn run_once<T: Watched<S>>(mut self, events: Sender<(S, WatchEvent<T>)>) -> Error {
        let Err(error) = self.follow(&mut Reporter::new(self.subject, events)).await;
        error
    }

    async fn follow<T: Watched<S>>(&mut self, reporter: &mut Reporter<S, T>) -> Result<Infallible, Error> {
        let resource = self.locate(reporter).await?;
        let mut version = match &self.position {
            Some((listed, version)) if *listed == resource => version.clone(),
            _ => self.list(resource, reporter).await?,
        };
        loop {
            let opened = Instant::now();
            let mut last_change = None;
            let ended = self.watch(resource, &version, &mut last_change, reporter).await;
            if let Some(line) = last_change {
                version = Change::read(&line)?.identity()?.resource_version;
            }
            self.position = Some((resource, version.clone()));
            ended?;
            sleep_until(opened + SHORTEST_WATCH).await;
        }
    }

    /// Waits for the kind to be served.
    async fn locate<T: Watched<S>>(&mut self, reporter: &mut Reporter<S, T>) -> Result<Resource, Error> {
        let Some(kind) = self.subject.kind().filter(|kind| kind.is_custom()) else { return Ok(self.subject.into()) };
        loop {
            if let Some(resource) = self.client.discover(kind).await? {
                return Ok(resource);
            }
            self.position = None;
            self.backoff = Backoff::default();
            reporter.begin_list();
            reporter.end_list().await;
            reporter.enter(State::Absent).await;
            let _ = timeout(ABSENT_POLL, self.wake.notified()).await;
        }
    }

    /// Pages, because a streaming list fails on older versions of etcd. Returns the version that was listed.
    async fn list<T: Watched<S>>(&self, resource: Resource, reporter: &mut Reporter<S, T>) -> Result<Name, Error> {
        reporter.begin_list();
        let mut next = String::new();
        loop {
            let query = [("limit", PAGE_SIZE), ("continue", &next)];
            let text = within(PAGE_TIMEOUT, async { collect(self.open(resource, &query).await?).await }).await?;
            let page = reporter.page(&text).await?;
            if page.next.is_empty() {
                reporter.end_list().await;
                return Ok(page.version);
            }
            next = page.next;
        }
    }

    /// Follows one connection to its end. Only the last change's version is of use, so that is read afterwards.
    async fn watch<T: Watched<S>>(
        &mut self,
        resource: Resource,
        version: &str,
        last_change: &mut Option<Bytes>,
        reporter: &mut Reporter<S, T>,
    ) -> Result<(), Error> {
        let length = WATCH_LENGTH.as_secs().to_string();
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &length),
            ("resourceVersion", version),
        ];
        let mut lines = Lines::new(within(OPEN_TIMEOUT, self.open(resource, &query)).await?);
        reporter.following().await;
        let mut pace = Pace::default();
        while let Some(line) = pace.wait(lines.next(SILENCE)).await? {
            reporter.change(&line).await?;
            *last_change = Some(line);
            self.backoff = Backoff::default();
            reporter.following().await;
        }
        Ok(())
    }

    async fn open(&self, resource: Resource, query: &[(&str, &str)]) -> Result<Body, Error> {
        let selectors = [("fieldSelector", &*self.field_selector), ("labelSelector", &self.label_selector)];
        let path = resource.query_path(&self.namespace, &[query, &selectors].concat());
        self.client
            .send(Method::GET, &path, None, Some(Access { resource: &resource, verbs: &["list", "watch"] }))
            .await
    }
}

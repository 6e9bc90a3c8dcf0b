//! Sends Kubernetes Events at a pace that the API server will not notice, apart from the path of any order.

mod queue;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use plimsoll_api::{Backoff, Client, Error, Resource};
use plimsoll_engine::{Notice, ObjectRef};
use plimsoll_model::{Key, Meta, Time};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

pub use self::queue::Message;
use self::queue::{Queue, Subject};

const EVENTS: Resource = Resource::new("", "v1", "events");
/// Dashboards and alerts select events by this source.
const COMPONENT: &str = "cluster-autoscaler";
const CAPACITY: usize = 50_000;
/// 25 a second, after a burst of 100.
const SPACING: Duration = Duration::from_millis(40);
const BURST: u32 = 100;
/// That a node is coming is news of little worth, and a burst of pods brings thousands.
const ROUTINE_POD_SPACING: Duration = Duration::from_millis(200);
/// A missing permission would otherwise be logged for every event.
const COMPLAINT_SPACING: Duration = Duration::from_mins(1);
/// Leaves room for a suffix within the 253 characters of a name.
const MAX_NAME_PREFIX: usize = 230;

pub enum Announcement {
    Event {
        about: Vec<Subject>,
        message: Message,
    },
    /// Its waiting event would hold up those of pods that someone can still look at.
    PodGone(Key),
}

impl Announcement {
    pub fn new(about: Vec<ObjectRef>, notice: &Notice, at: Time) -> Self {
        Self::Event { about: about.into_iter().map(Subject::Object).collect(), message: Message::of(notice, at) }
    }

    pub fn on_config_map(metadata: &Meta, message: Message) -> Self {
        let map = Subject::ConfigMap { key: metadata.key(), uid: metadata.uid.clone(), text: message.text.clone() };
        Self::Event { about: vec![map], message }
    }
}

pub async fn publish(client: Client, mut announcements: UnboundedReceiver<Announcement>) {
    let mut queue = Queue::new(CAPACITY);
    let mut backoff = Backoff::default();
    let mut next_complaint = Instant::now();
    let mut next_send = with_full_burst();
    loop {
        let due = tokio::select! {
            biased;
            announcement = announcements.recv() => {
                let Some(announcement) = announcement else { return };
                enqueue(&mut queue, announcement);
                continue;
            }
            () = sleep_until(next_send), if !queue.is_empty() => queue.pop(),
        };
        let Some((object, message)) = due else { continue };
        let spacing = if object.is_pod() && !message.urgent { ROUTINE_POD_SPACING } else { SPACING };
        next_send = next_send.max(with_full_burst()) + spacing;
        let Err(error) = send(&client, &object, &message).await else {
            backoff = Backoff::default();
            continue;
        };
        if next_complaint <= Instant::now() {
            let (_, kind, key, _) = object.identity();
            warn!("cannot record an event on {kind} {key}: {error}");
            next_complaint = Instant::now() + COMPLAINT_SPACING;
        }
        if error.is_transient() {
            next_send = Instant::now() + backoff.next_pause();
            queue.push(object, message);
        }
    }
}

/// Sending may fall this far behind its schedule, and catch up at once.
fn with_full_burst() -> Instant {
    let now = Instant::now();
    now.checked_sub(SPACING * BURST).unwrap_or(now)
}

fn enqueue(queue: &mut Queue, announcement: Announcement) {
    match announcement {
        Announcement::Event { about, message } => {
            let message = Arc::new(message);
            about.into_iter().for_each(|object| queue.push(object, Arc::clone(&message)));
        }
        Announcement::PodGone(key) => queue.forget_pod(key),
    }
}

async fn send(client: &Client, subject: &Subject, message: &Message) -> Result<(), Error> {
    let (api_version, kind, key, uid) = subject.identity();
    let prefix = key.name.get(..MAX_NAME_PREFIX).unwrap_or(&key.name).trim_end_matches(['.', '-']);
    let nanos = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let event = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": format!("{prefix}.{nanos:x}")},
        "involvedObject": {
            "apiVersion": api_version, "kind": kind, "namespace": key.namespace, "name": key.name, "uid": uid,
        },
        "type": if message.warning { "Warning" } else { "Normal" },
        "reason": message.reason,
        "message": message.text,
        "source": {"component": COMPONENT},
        "reportingComponent": COMPONENT,
        "firstTimestamp": message.at,
        "lastTimestamp": message.at,
        "count": 1,
    });
    let namespace = if key.namespace.is_empty() { "default" } else { &key.namespace };
    client.create(EVENTS, namespace, &event).await.map(|IgnoredAny| ())
}

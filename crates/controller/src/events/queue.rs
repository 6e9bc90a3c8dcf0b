//! Events that wait their turn: at most one for each object, the most useful first.

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_engine::{Notice, ObjectRef};
use plimsoll_model::{Key, Kind, Name, Time};

/// What an event is about. A newer event replaces one of the same subject that still waits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Object(ObjectRef),
    /// It stands for the whole cluster, so each text is a subject of its own.
    ConfigMap {
        key: Key,
        uid: Name,
        text: String,
    },
}

impl Subject {
    pub fn is_pod(&self) -> bool {
        matches!(self, Self::Object(ObjectRef { kind: Kind::Pod, .. }))
    }

    /// Its API version, kind, key and uid.
    pub fn identity(&self) -> (String, &'static str, &Key, &Name) {
        match self {
            Self::Object(ObjectRef { kind, key, uid }) => (kind.api_version(), kind.name(), key, uid),
            Self::ConfigMap { key, uid, .. } => ("v1".to_owned(), "ConfigMap", key, uid),
        }
    }
}

/// What is said, shared by all the objects that it is said of.
#[derive(Debug)]
pub struct Message {
    pub reason: &'static str,
    pub text: String,
    pub warning: bool,
    pub urgent: bool,
    pub at: Time,
}

impl Message {
    pub fn of(notice: &Notice, at: Time) -> Self {
        let (warning, urgent) = (notice.is_warning(), notice.is_urgent());
        Self { reason: notice.code(), text: notice.to_string(), warning, urgent, at: at.whole_seconds() }
    }

    pub fn warning(reason: &'static str, text: String, at: Time) -> Self {
        Self { reason, text, warning: true, urgent: true, at: at.whole_seconds() }
    }
}

/// Lower goes first. Pods come in thousands, so within an urgency they yield to other kinds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    routine: bool,
    about_pod: bool,
    arrival: u64,
}

pub struct Queue {
    capacity: usize,
    waiting: BTreeMap<Place, (Subject, Arc<Message>)>,
    places: BTreeMap<Subject, Place>,
    arrivals: u64,
}

impl Queue {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, waiting: BTreeMap::new(), places: BTreeMap::new(), arrivals: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Replaces the object's waiting event, and takes over its seniority. A full queue drops its last event.
    pub fn push(&mut self, object: Subject, message: Arc<Message>) {
        self.arrivals += 1;
        let mut place = Place { routine: !message.urgent, about_pod: object.is_pod(), arrival: self.arrivals };
        if let Some(replaced) = self.places.get(&object) {
            self.waiting.remove(replaced);
            place.arrival = replaced.arrival;
        }
        self.places.insert(object.clone(), place);
        self.waiting.insert(place, (object, message));
        if self.waiting.len() > self.capacity
            && let Some((_, (dropped, _))) = self.waiting.pop_last()
        {
            self.places.remove(&dropped);
        }
    }

    /// An eviction's event stays, as it says why the pod went.
    pub fn forget_pod(&mut self, key: Key) {
        let first = Subject::Object(ObjectRef { kind: Kind::Pod, key: key.clone(), uid: Name::default() });
        let is_about_pod =
            |subject: &Subject| matches!(subject, Subject::Object(it) if it.kind == Kind::Pod && it.key == key);
        let places = self.places.range(first..).take_while(|(subject, _)| is_about_pod(subject));
        let is_moot = |place: &Place| self.waiting[place].1.reason != Notice::Evicted.code();
        let moot: Vec<_> = places.map(|(_, place)| *place).filter(is_moot).collect();
        for (subject, _) in moot.iter().filter_map(|place| self.waiting.remove(place)) {
            self.places.remove(&subject);
        }
    }

    pub fn pop(&mut self) -> Option<(Subject, Arc<Message>)> {
        let (_, (object, message)) = self.waiting.pop_first()?;
        self.places.remove(&object);
        Some((object, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Event = (Kind, &'static str, &'static str, bool);

    fn filled(capacity: usize, events: &[Event]) -> Queue {
        let mut queue = Queue::new(capacity);
        for &(kind, name, reason, urgent) in events {
            let message = Message { reason, text: String::new(), warning: false, urgent, at: Time::default() };
            queue.push(
                Subject::Object(ObjectRef { kind, key: Key::cluster(name), uid: name.into() }),
                Arc::new(message),
            );
        }
        queue
    }

    fn drained(mut queue: Queue) -> Vec<&'static str> {
        let reasons = std::iter::from_fn(|| queue.pop()).map(|(_, message)| message.reason).collect();
        assert!(queue.places.is_empty());
        reasons
    }

    fn sent(capacity: usize, events: &[Event]) -> Vec<&'static str> {
        drained(filled(capacity, events))
    }

    #[test]
    fn a_pod_that_has_gone_leaves_no_event_but_its_eviction() {
        let evicted = Notice::Evicted.code();
        let pods =
            [("a", "moot"), ("b", evicted), ("c", "stuck")].map(|(name, reason)| (Kind::Pod, name, reason, true));
        let mut queue = filled(10, &[&pods[..], &[(Kind::Node, "a", "draining", true)]].concat());
        ["a", "b", "bb"].into_iter().for_each(|name| queue.forget_pod(Key::cluster(name)));
        assert_eq!(drained(queue), ["draining", evicted, "stuck"]);
    }

    #[test]
    fn urgent_events_go_first_and_pods_yield_to_quotas() {
        let events = [
            (Kind::Pod, "a", "bought", false),
            (Kind::Pod, "b", "stuck", true),
            (Kind::CapacityQuota, "q", "full", true),
        ];
        assert_eq!(sent(10, &events), ["full", "stuck", "bought"]);
    }

    #[test]
    fn a_newer_event_takes_the_place_of_the_older() {
        let events = [(Kind::Pod, "a", "old", true), (Kind::Pod, "b", "other", true), (Kind::Pod, "a", "new", true)];
        assert_eq!(sent(10, &events), ["new", "other"]);
    }

    #[test]
    fn a_full_queue_drops_the_least_useful() {
        let events =
            [(Kind::Pod, "a", "first", false), (Kind::Pod, "b", "second", false), (Kind::Pod, "c", "stuck", true)];
        assert_eq!(sent(2, &events), ["stuck", "first"]);
    }
}

//! `decision` and `resultInfo`: what the engine set out to do, and how it ended.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use plimsoll_model::{CloudErrorKind, Name, Pod, Role, Time};
use serde_json::{Value, json};

use super::messages::{self, Message};
use super::shapes::{self, MAX_LISTED, MAX_MIGS};
use crate::store::hash_of;
use crate::{Action, Engine, Notice, OrderId, Shrink};

/// A group may be created though its order is refused, and that shows only in the next list of groups.
const LISTING_TIME: Duration = Duration::from_mins(1);

/// What the cloud has said to an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Answer {
    Unknown,
    Refused,
    /// In whole or in part.
    Accepted,
}

/// What a decision does to one group or node.
#[derive(Debug)]
enum Work {
    Growth { count: u32, size_before: u32, answer: Answer },
    Removal,
    GroupCreation { listed_by: Time },
    GroupDeletion,
}

#[derive(Debug)]
struct Part {
    event: String,
    subject: Name,
    work: Work,
}

struct Order<'a> {
    id: OrderId,
    group: &'a Name,
    count: u32,
    creates: bool,
}

#[derive(Debug, Default)]
pub(super) struct Decisions {
    serial: u64,
    /// Those under way, oldest first.
    parts: Vec<Part>,
    /// The events that have no result yet. The first error is the result, though other parts go on.
    open: BTreeSet<String>,
    results: Vec<Value>,
}

impl Decisions {
    pub fn record(&mut self, now: Time, engine: &Engine, actions: &[Action]) -> Vec<Value> {
        let (mut orders, mut drained, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
        for action in actions {
            match action {
                Action::Order { id, group, count, create, .. } => {
                    orders.push(Order { id: *id, group, count: *count, creates: create.is_some() });
                }
                Action::Shrink { group, shrink: Shrink::Group, .. } => deleted.push(group),
                Action::Log(Notice::Draining { node, .. }) => drained.push(node),
                Action::Log(notice) => self.follow(engine, notice),
                _ => {}
            }
        }
        // A decision has no total that would show a cut, so a long one is split.
        let mut payloads = Vec::from_iter(self.take_results(now));
        for orders in orders.chunks(MAX_MIGS) {
            let scale_up = self.scale_up(now, engine, orders);
            let created = self.create_groups(now, engine, orders, &scale_up["decision"]["eventId"]);
            payloads.extend([scale_up].into_iter().chain(created));
        }
        payloads.extend(drained.chunks(MAX_LISTED).map(|nodes| self.scale_down(now, engine, nodes)));
        payloads.extend(deleted.chunks(MAX_MIGS).map(|groups| self.delete_groups(now, groups)));
        payloads
    }

    fn scale_up(&mut self, now: Time, engine: &Engine, orders: &[Order<'_>]) -> Value {
        let pods = || orders.iter().flat_map(|order| engine.orders.pods_of(order.id));
        let known = pods().filter_map(|pod| engine.snapshot.find_pod(&pod.key)).map(|id| &engine.snapshot.pod(id).pod);
        let increased =
            |&Order { group, count, .. }| json!({"mig": shapes::mig(engine, group), "requestedNodes": count});
        let body = json!({
            "increasedMigs": orders.iter().map(increased).collect::<Value>(),
            "triggeringPods": known.take(MAX_LISTED).map(shapes::pod).collect::<Value>(),
            "triggeringPodsTotalCount": pods().count(),
        });
        let growth = |&Order { group, count, .. }| {
            let size_before = engine.fleet.find_group(group).map_or(0, |group| group.size());
            (group.clone(), Work::Growth { count, size_before, answer: Answer::Unknown })
        };
        self.decide(now, "scaleUp", body, orders.iter().map(growth))
    }

    fn create_groups(&mut self, now: Time, engine: &Engine, orders: &[Order<'_>], scale_up: &Value) -> Option<Value> {
        let is_told = |group| self.oldest(group, |work| matches!(work, Work::GroupCreation { .. })).is_some();
        let groups: Vec<_> =
            orders.iter().filter(|order| order.creates && !is_told(order.group)).map(|order| order.group).collect();
        let pool = |group: &&Name| {
            let mig = shapes::mig(engine, group);
            json!({"name": mig["nodepool"], "migs": [mig]})
        };
        let body = json!({"nodePools": groups.iter().map(pool).collect::<Value>(), "triggeringScaleUpId": scale_up});
        let parts = groups.iter().map(|&group| (group.clone(), Work::GroupCreation { listed_by: now + LISTING_TIME }));
        (!groups.is_empty()).then(|| self.decide(now, "nodePoolCreated", body, parts))
    }

    fn delete_groups(&mut self, now: Time, groups: &[&Name]) -> Value {
        let parts = groups.iter().map(|&group| (group.clone(), Work::GroupDeletion));
        self.decide(now, "nodePoolDeleted", json!({"nodePoolNames": groups}), parts)
    }

    fn scale_down(&mut self, now: Time, engine: &Engine, nodes: &[&Name]) -> Value {
        let removal = |node: &&Name| {
            Some(json!({
                "node": shapes::node(engine, engine.fleet.node(node)?),
                "evictedPods": workload_on(engine, node).take(MAX_LISTED).map(shapes::pod).collect::<Value>(),
                "evictedPodsTotalCount": workload_on(engine, node).count(),
            }))
        };
        let body = json!({"nodesToBeRemoved": nodes.iter().filter_map(removal).collect::<Value>()});
        self.decide(now, "scaleDown", body, nodes.iter().map(|&node| (node.clone(), Work::Removal)))
    }

    /// The entry for a decision of any kind. It gets a result once its parts have ended.
    fn decide(&mut self, now: Time, kind: &str, body: Value, parts: impl Iterator<Item = (Name, Work)>) -> Value {
        self.serial += 1;
        let event = event_id(now, self.serial, &body);
        for (subject, work) in parts {
            self.open.insert(event.clone());
            self.parts.push(Part { event: event.clone(), subject, work });
        }
        json!({"decision": {"decideTime": shapes::time(now), "eventId": event, kind: body}})
    }

    fn follow(&mut self, engine: &Engine, notice: &Notice) {
        match notice {
            // A partial refusal is told first, and then what was accepted.
            Notice::ScaledUp(growth) => drop(self.answer(&growth.group, Answer::Accepted)),
            Notice::GroupFailed { group, error, timed_out, .. } => {
                let refused = if *timed_out { None } else { self.answer(group, Answer::Refused) };
                let is_live = |work: &Work| matches!(work, Work::Growth { answer, .. } if *answer != Answer::Refused);
                if let Some(at) = refused.or_else(|| self.oldest(group, is_live)) {
                    let error = messages::scale_up_error(group, error.kind, *timed_out);
                    self.report(self.parts[at].event.clone(), Some(error));
                }
            }
            Notice::GroupNotDeleted { group, error } => {
                if let Some(at) = self.oldest(group, |work| matches!(work, Work::GroupDeletion)) {
                    let event = self.parts.remove(at).event;
                    self.report(event, Some(messages::group_not_deleted(group, error)));
                }
            }
            Notice::DrainUndone { node, step, reason } => {
                if let Some(at) = self.oldest(node, |work| matches!(work, Work::Removal)) {
                    let left: Vec<_> = workload_on(engine, node).take(MAX_LISTED).map(|pod| &pod.key.name).collect();
                    let event = self.parts.remove(at).event;
                    self.report(event, Some(messages::scale_down_error(node, *step, reason, &left)));
                }
            }
            _ => {}
        }
    }

    fn oldest(&self, subject: &Name, wanted: impl Fn(&Work) -> bool) -> Option<usize> {
        self.parts.iter().position(|part| part.subject == *subject && wanted(&part.work))
    }

    /// Gives the answer to the group's newest order that has a lesser one, and returns its place.
    fn answer(&mut self, group: &Name, given: Answer) -> Option<usize> {
        self.parts.iter_mut().rposition(|part| match &mut part.work {
            Work::Growth { answer, .. } if part.subject == *group && *answer < given => {
                *answer = given;
                true
            }
            _ => false,
        })
    }

    /// Ends the parts that the engine's view shows to be over.
    pub fn conclude(&mut self, now: Time, engine: &Engine) -> Option<Value> {
        let fleet = &engine.fleet;
        // Machines arrive about in the order that they were bought, so those still awaited are the newest orders'.
        let mut awaited = BTreeMap::<Name, u32>::new();
        let (mut ended, mut under_way) = (Vec::new(), Vec::new());
        for part in std::mem::take(&mut self.parts).into_iter().rev() {
            let Part { subject, work, .. } = &part;
            let group = fleet.find_group(subject);
            let is_listed = || fleet.named(subject).is_some_and(|(_, group)| !group.unborn);
            let failure = || messages::scale_up_error(subject, CloudErrorKind::Other, false);
            let outcome = match *work {
                Work::GroupCreation { .. } if is_listed() => Some(None),
                Work::GroupCreation { listed_by } => (listed_by <= now).then(|| Some(failure())),
                Work::GroupDeletion => (!is_listed()).then_some(None),
                Work::Removal => fleet.node(subject).is_none_or(|state| !fleet.has_machine(state)).then_some(None),
                Work::Growth { count, size_before, answer } => {
                    let left = awaited.entry(subject.clone()).or_insert(group.map_or(0, |group| group.awaited()));
                    let is_over = *left == 0;
                    let landed = answer == Answer::Accepted || group.is_some_and(|group| group.size() > size_before);
                    *left = left.saturating_sub(if answer == Answer::Refused { 0 } else { count });
                    is_over.then(|| (!landed).then(failure))
                }
            };
            match outcome {
                Some(error) => ended.push((part.event, error)),
                None => under_way.push(part),
            }
        }
        self.parts.extend(under_way.into_iter().rev());
        ended.reverse();
        ended.sort_by_key(|(_, error)| error.is_none());
        for (event, error) in ended {
            if error.is_some() || self.parts.iter().all(|part| part.event != event) {
                self.report(event, error);
            }
        }
        self.take_results(now)
    }

    fn report(&mut self, event: String, error: Option<Message>) {
        if self.open.remove(&event) {
            self.results.push(json!({"eventId": event, "errorMsg": error}));
        }
    }

    fn take_results(&mut self, now: Time) -> Option<Value> {
        let results = Some(std::mem::take(&mut self.results)).filter(|results| !results.is_empty())?;
        Some(json!({"resultInfo": {"measureTime": shapes::time(now), "results": results}}))
    }
}

fn workload_on<'a>(engine: &'a Engine, node: &'a Name) -> impl Iterator<Item = &'a Pod> {
    let pods = engine.snapshot.pods_on(node).map(|entry| &entry.pod);
    pods.filter(|pod| pod.role == Role::Workload && pod.deleted.is_none())
}

/// A version 7 UUID, with a counter and a hash of the decision in place of chance.
fn event_id(now: Time, serial: u64, body: &Value) -> String {
    let (millis, hash) = (now.since(Time::default()).as_millis(), hash_of(&body.to_string()));
    let variant = 0x8000 | (hash >> 50);
    let (high, low) = ((millis >> 16) as u32, millis as u16);
    format!("{high:08x}-{low:04x}-7{:03x}-{variant:04x}-{:012x}", serial & 0xfff, hash & 0xffff_ffff_ffff)
}

//! The visibility log: what the engine did and did not do, in the JSON shapes of GKE's log of that name.
//!
//! It stands beside the engine and only reads its actions and reasons, so it can change no decision, and a driver that
//! keeps no log does no work for it.

mod decisions;
mod holdback;
mod inaction;
mod messages;
mod shapes;

use std::fmt;
use std::time::Duration;

use plimsoll_model::Time;
use serde_json::{Value, json};

use self::decisions::Decisions;
use self::inaction::Inaction;
use crate::{Action, Engine};

/// Reading the reasons takes time in the number of nodes and waiting pods.
const MEASURE_AT_MOST_EVERY: Duration = Duration::from_secs(10);
const REPEAT_STATUS_AFTER: Duration = Duration::from_mins(3);

/// `Display` gives its line, without the line break.
#[derive(Clone, Debug)]
pub struct VisibilityEntry {
    at: Time,
    payload: Value,
}

impl fmt::Display for VisibilityEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, r#"{{"timestamp":"{}","jsonPayload":{}}}"#, self.at, self.payload)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Status {
    nodes: usize,
    target: u32,
}

/// It lives as long as one engine. A driver calls [`Self::record`] after each step, and also steps at
/// [`Self::next_deadline`].
#[derive(Debug, Default)]
pub struct VisibilityLog {
    decisions: Decisions,
    inaction: Inaction,
    /// As it was last logged, and when.
    status: Option<(Status, Time)>,
    next_measure: Time,
    /// The engine has stepped since the last measurement.
    stale: bool,
}

impl VisibilityLog {
    /// `actions` are those of the step that the engine has just taken.
    pub fn record(&mut self, now: Time, engine: &Engine, actions: &[Action]) -> Vec<VisibilityEntry> {
        let mut payloads = self.decisions.record(now, engine, actions);
        self.stale = now < self.next_measure || !engine.can_decide();
        if !self.stale {
            self.next_measure = now + MEASURE_AT_MOST_EVERY;
            payloads.extend(self.decisions.conclude(now, engine));
            payloads.extend(self.inaction.measure(now, engine));
        }
        payloads.iter_mut().for_each(shapes::prune);
        // It is the one entry that keeps its zeros.
        payloads.extend((!self.stale).then(|| self.measure_status(now, engine)).flatten());
        payloads.into_iter().map(|payload| VisibilityEntry { at: now, payload }).collect()
    }

    pub fn next_deadline(&self, engine: &Engine) -> Option<Time> {
        let status = self.status.map(|(_, logged)| logged + REPEAT_STATUS_AFTER);
        let due = status.into_iter().chain(self.inaction.deadline()).chain(self.stale.then_some(self.next_measure));
        due.min().map(|due| due.max(self.next_measure)).filter(|_| engine.can_decide())
    }

    fn measure_status(&mut self, now: Time, Engine { fleet, ledger, .. }: &Engine) -> Option<Value> {
        let status = Status {
            nodes: fleet.nodes().filter(|state| fleet.group_of(state).is_some()).count(),
            target: fleet.listed_groups().map(|(group, _)| ledger.size_of(group)).sum(),
        };
        if self.status.is_some_and(|(last, logged)| last == status && now < logged + REPEAT_STATUS_AFTER) {
            return None;
        }
        self.status = Some((status, now));
        Some(json!({"status": {
            "measureTime": shapes::time(now),
            "autoscaledNodesCount": status.nodes,
            "autoscaledNodesTarget": status.target,
        }}))
    }
}

//! Retirement: which nodes go, and how they leave without harming what runs on them.
//!
//! A review finds the nodes that are not needed. Once one has been so for long enough it is checked again and its
//! drain starts. The drain checks once more before each eviction and before the deletion, and is undone on any doubt.

mod advance;
mod budgets;
mod cadence;
mod cull;
mod destinations;
mod drain;
mod drains;
mod evictions;
mod floors;
mod judge;
mod pacing;
mod replace;
mod reprieve;
mod review;
mod rules;
mod setbacks;
mod start;
mod trial;
mod units;
mod usage;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use plimsoll_model::{DisruptionBudget, Key, Name, Node, Pod, PodState, Role, Time};
use rustc_hash::FxHashMap;

use self::budgets::Budgets;
use self::cadence::Cadence;
pub(crate) use self::cadence::Cause;
use self::cull::Cull;
use self::drain::{Drain, Stage};
use self::judge::Standing;
use self::replace::Replacer;
use crate::cluster::{PodChange, Snapshot, adjust};
use crate::marker::Marker;
use crate::{Action, Engine, Hold, Marks, Notice, StayReason};

const GIVE_WAY_FOR: Duration = Duration::from_millis(100);
/// After an outage, machines get this long to register before any is given up.
const CULL_AFTER_OUTAGE: Duration = Duration::from_mins(2);

/// A time that only moves earlier, until it is taken.
#[derive(Clone, Copy, Debug, Default)]
struct Alarm(Option<Time>);

impl Alarm {
    fn by(&mut self, at: Time) {
        self.0 = Some(self.0.map_or(at, |set| set.min(at)));
    }

    fn take_due(&mut self, now: Time) -> bool {
        self.0.take_if(|at| *at <= now).is_some()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Retirement {
    budgets: Budgets,
    standings: FxHashMap<Name, Standing>,
    /// In the order in which they go.
    unneeded: Vec<Name>,
    drains: BTreeMap<Name, Drain>,
    /// Nodes that were seen with the hard taint and may have no drain.
    tainted: BTreeSet<Name>,
    marker: Marker<Marks>,
    cull: Cull,
    cull_from: Option<Time>,
    replacer: Replacer,
    next_review: Alarm,
    cadence: Cadence,
    gave_way: bool,
    next_start: Alarm,
    /// A pause or an unhealthy cluster. Unlike under the engine's own holds, drains can be undone.
    hold: Option<Hold>,
    interrupted: bool,
}

impl Retirement {
    pub fn new() -> Self {
        Self { next_review: Alarm(Some(Time::default())), ..Self::default() }
    }

    /// Something changed that may decide whether a node is needed.
    pub fn stir(&mut self, now: Time) {
        self.review_for(now, Cause::Change);
    }

    pub fn review_for(&mut self, now: Time, cause: Cause) {
        self.replacer.stirred = true;
        self.next_review.by(self.cadence.next_review(now, cause));
    }

    pub fn is_review_due(&self, now: Time) -> bool {
        self.next_review.0.is_some_and(|at| at <= now)
    }

    pub fn set_budget(&mut self, now: Time, budget: DisruptionBudget) {
        if self.budgets.set(budget) {
            self.stir(now);
        }
    }

    pub fn remove_budget(&mut self, key: &Key) {
        self.budgets.remove(key);
    }

    pub fn track_pod(&mut self, now: Time, change: &PodChange, snapshot: &Snapshot) {
        let left = change.before.as_ref().and_then(|entry| entry.pod.state.node());
        let emptied = left.is_some_and(|node| !self.drains.contains_key(node) && snapshot.is_idle(node));
        self.review_for(now, if emptied { Cause::Vacancy } else { Cause::Churn });
        let reached = change.after.as_ref().and_then(|entry| entry.pod.state.node()).filter(|&node| Some(node) != left);
        if let Some(node) = reached.filter(|node| snapshot.node_id(node).is_none()) {
            self.cull.hear_of(now, node);
        }
        for (entry, sign) in [(&change.before, -1), (&change.after, 1)] {
            let waiting = |pod: &&Pod| pod.role == Role::Daemon && pod.state == PodState::Unschedulable;
            let pod = entry.as_ref().map(|entry| &entry.pod).filter(waiting);
            if let Some(node) = pod.and_then(|pod| pod.shape.placement.pinned_to()) {
                adjust(&mut self.replacer.cramped, node.clone(), sign);
            }
        }
        for node in change.before.iter().chain(&change.after).filter_map(|entry| entry.pod.state.node()) {
            self.standings.get_mut(node).into_iter().for_each(|standing| standing.usage = None);
            self.wake(node);
        }
    }

    pub fn track_node(&mut self, now: Time, node: &Node) {
        if self.standings.get(&node.name).is_some_and(|standing| standing.uid != node.uid) {
            self.standings.remove(&node.name);
        }
        if !self.standings.contains_key(&node.name) && self.cadence.has_queue() {
            self.review_for(now, Cause::Vacancy);
        }
        if Marks::of(node, now).draining_since.is_some() {
            self.tainted.insert(node.name.clone());
        }
        self.marker.touch(&node.name, self.drains.contains_key(&node.name));
        self.wake(&node.name);
    }

    pub fn forget_node(&mut self, name: &Name) {
        self.standings.remove(name);
        self.marker.touch(name, false);
        self.wake(name);
    }

    pub fn marked(&mut self, now: Time, node: &Name, outcome: Result<(), String>) {
        self.marker.answer(now, node, outcome.is_ok());
        if let Some(drain) = self.drains.get_mut(node) {
            drain.trouble = outcome.err();
        }
        self.wake(node);
    }

    pub fn book_written(&mut self) {
        let fenced = self.drains.values_mut().filter(|drain| matches!(drain.stage, Stage::Undoing(Some(_))));
        fenced.for_each(|drain| drain.wake = Time::default());
    }

    fn wake(&mut self, node: &Name) {
        self.drains.get_mut(node).into_iter().for_each(|drain| drain.wake = Time::default());
    }

    /// What was seen until now may be out of date by the time that work goes on.
    pub fn interrupt(&mut self) {
        self.interrupted = true;
    }

    /// The nodes that are judged gone while the scheduler still counts them.
    pub fn leaving(&self) -> impl Iterator<Item = &Name> {
        self.drains.iter().filter(|(_, drain)| !drain.is_undone()).map(|(name, _)| name)
    }

    pub fn reason(&self, node: &Name) -> Option<&StayReason> {
        self.standings.get(node).map(|standing| &standing.reason)
    }

    pub fn deadline(&self) -> Option<Time> {
        let cull = self.cull_from.or(self.cull.deadline()).filter(|_| self.hold.is_none());
        let alarms = [self.next_review.0, self.next_start.0, self.marker.deadline(), cull];
        alarms.into_iter().flatten().chain(self.drains.values().map(|drain| drain.wake)).min()
    }

    /// Lets a purchase be written and sent before a review that is due. It does so once, so reviews cannot starve.
    pub fn give_way(&mut self, now: Time) {
        if !self.gave_way && self.next_review.take_due(now) {
            self.gave_way = true;
            self.next_review.by(now + GIVE_WAY_FOR);
        }
    }

    pub fn run(&mut self, engine: &mut Engine, now: Time) {
        if std::mem::take(&mut self.interrupted) {
            self.cull_from = Some(now + CULL_AFTER_OUTAGE);
            for (name, drain) in self.drains.iter_mut().filter(|(_, drain)| drain.can_be_undone()) {
                drain.enter(now, Stage::Tainting);
                drain.wake = now;
                self.marker.insist(name);
            }
            self.next_review.by(now);
        }
        self.update_hold(engine, now);
        // A drain that may not go on must not write its taint again first.
        self.advance_drains(engine, now, |stage| matches!(stage, Stage::Tainting));
        self.mark(engine, now);
        self.advance_drains(engine, now, |_| true);
        if self.is_review_due(now) && !engine.buffers.are_seated() {
            self.next_review = Alarm(Some(now + GIVE_WAY_FOR));
        }
        if self.next_review.take_due(now) {
            self.gave_way = false;
            self.review(engine, now);
        }
        if self.next_start.take_due(now) {
            self.start_drains(engine, now);
        }
        self.mark(engine, now);
        self.cull_from.take_if(|from| *from <= now);
        self.cull.forget_rumours(now, &engine.fleet);
        if self.hold.is_none() && self.cull_from.is_none() {
            self.cull.run(now, &engine.fleet, &mut engine.orders);
        }
    }

    fn update_hold(&mut self, engine: &mut Engine, now: Time) {
        let hold = engine.removal_hold();
        if hold.as_ref().map(std::mem::discriminant) != self.hold.as_ref().map(std::mem::discriminant) {
            let unhealthy = hold.clone().filter(|hold| matches!(hold, Hold::Unhealthy { .. }));
            engine.out.extend(unhealthy.map(|hold| Action::Log(Notice::Unhealthy(hold))));
            self.drains.values_mut().for_each(|drain| drain.wake = now);
            self.next_review.by(now);
        }
        self.hold = hold;
    }

    fn mark(&mut self, engine: &mut Engine, now: Time) {
        let fleet = &engine.fleet;
        let wanted = |name: &Name| {
            let (state, drain) = (fleet.node(name)?, self.drains.get(name));
            if drain.is_some_and(|drain| matches!(drain.stage, Stage::Undoing(Some(_)))) {
                return None;
            }
            let unneeded_since = self.standings.get(name)?.unneeded_since;
            let draining_since = drain.filter(|drain| !drain.is_undone()).map(|drain| drain.since);
            let ours = fleet.has_machine(state) || drain.is_some_and(Drain::is_undone);
            ours.then_some((&state.node, Marks { unneeded_since, draining_since }))
        };
        self.marker.run(now, wanted, &mut engine.out);
    }
}

impl Engine {
    pub(crate) fn removal_hold(&self) -> Option<Hold> {
        let (unready, nodes) = (self.fleet.failing(), self.fleet.nodes().len());
        let unhealthy = !self.settings.removal.tolerates(unready, nodes);
        let paused = self.pause().removal.then_some(Hold::Paused);
        paused.or(unhealthy.then_some(Hold::Unhealthy { unready, nodes }))
    }

    /// Lends the phase the rest of the engine.
    pub(crate) fn retiring(&mut self, work: impl FnOnce(&mut Retirement, &mut Self)) {
        let mut retirement = std::mem::take(&mut self.retirement);
        work(&mut retirement, self);
        self.retirement = retirement;
    }
}

//! Shares the seats out among the buffers, and tells each how it stands.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use plimsoll_model::{
    BufferStatus, Condition, Key, Name, StandbyTerms, Strategy, TemplateRef, Time, UnitCounts, UnitSource,
};
use rustc_hash::FxHashMap;

use super::seating::{Party, Seat};
use super::{Lot, Tracked, reference};
use crate::cluster::{NodeId, Tier};
use crate::reason::joined;
use crate::store::hash_of;
use crate::{Action, BufferFault, Delay, Engine, Notice, WaitReason};

/// The API server drops events after an hour.
const RETELL_EVERY: Duration = Duration::from_mins(30);

pub(super) type Shortages = BTreeMap<Lot, Arc<WaitReason>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tally {
    pub units: UnitCounts,
    /// Why some are missing.
    pub shortage: Option<Arc<WaitReason>>,
    /// One of its standby nodes that should be suspended by now.
    pub delay: Option<(Name, Delay)>,
}

/// The best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Readiness {
    Suspended,
    Ready,
    Starting,
}

impl Engine {
    fn readiness(&self, node: NodeId) -> Readiness {
        let cluster = &self.snapshot.cluster;
        match self.standby.get(cluster.node_name(node)) {
            _ if cluster.tier(node) == Some(Tier::Upcoming) => Readiness::Starting,
            Some(berth) if berth.is_waking() => Readiness::Starting,
            Some(berth) if berth.is_asleep() => Readiness::Suspended,
            _ => Readiness::Ready,
        }
    }

    /// Older buffers get the better seats. It also settles which nodes are on standby, and sends what has changed.
    pub(super) fn deal(&mut self, now: Time, parties: [&Party; 2], shortages: &Shortages) -> Vec<Seat> {
        let mut room = BTreeMap::<Lot, Vec<_>>::new();
        for party in parties {
            for &class in &party.classes {
                let mut nodes: Vec<_> =
                    party.demand.claims_of(class).map(|(node, n)| (self.readiness(node), node, n)).collect();
                nodes.sort_by(|a, b| b.cmp(a));
                room.insert(Lot { standby: party.standby, class }, nodes);
            }
        }
        let (mut seats, mut holders) = (Vec::new(), FxHashMap::<Name, (Key, StandbyTerms)>::default());
        let mut oldest_first: Vec<_> = self.buffers.tracked.values_mut().collect();
        oldest_first.sort_by_key(|tracked| tracked.buffer.created);
        for tracked in oldest_first {
            let mut tally = Tally::default();
            if let Some((lot, mut left)) = tracked.lot() {
                let (key, nodes) = (&tracked.buffer.key, room.entry(lot).or_default());
                while let Some((readiness, node, free)) = nodes.pop_if(|_| left > 0) {
                    let count = free.min(left);
                    left -= count;
                    nodes.extend((free > count).then_some((readiness, node, free - count)));
                    *match readiness {
                        Readiness::Ready => &mut tally.units.ready,
                        Readiness::Suspended => &mut tally.units.suspended,
                        Readiness::Starting => &mut tally.units.starting,
                    } += count;
                    seats.push(Seat { buffer: key.clone(), standby: lot.standby, class: lot.class, node, count });
                    let (name, Some(terms)) = (self.snapshot.cluster.node_name(node), tracked.terms()) else {
                        continue;
                    };
                    let (_, strictest) = holders.entry(name.clone()).or_insert_with(|| (key.clone(), terms));
                    strictest.init_time = strictest.init_time.max(terms.init_time);
                    strictest.refresh = strictest.refresh.into_iter().chain(terms.refresh).min();
                    if tally.delay.is_none() && readiness == Readiness::Ready {
                        tally.delay =
                            self.standby.get(name).and_then(|berth| Some((name.clone(), berth.delay.clone()?)));
                    }
                }
                let hopeless = || parties[0].demand.ineligible(&self.snapshot.cluster, lot.class).map(Arc::new);
                tally.units.missing = left;
                tally.shortage = shortages.get(&lot).cloned().or_else(hopeless).filter(|_| left > 0);
            }
            tracked.report(now, tally, &mut self.out);
        }
        let retell =
            self.buffers.iter().filter(|it| it.tally.shortage.is_some()).map(|it| it.told.1 + RETELL_EVERY).min();
        retell.into_iter().for_each(|at| self.buffers.call_pass(at));
        if self.standby.assign(now, &mut self.fleet, &mut self.orders, holders) {
            // Which nodes are due for a refresh depends on whose they are.
            self.buffers.stir(now);
        }
        seats
    }
}

impl Tracked {
    pub(super) fn terms(&self) -> Option<StandbyTerms> {
        if let Strategy::Standby(terms) = self.strategy() { Some(*terms) } else { None }
    }

    /// A standby buffer that no group could ever serve is not ready either.
    pub fn fault(&self) -> Option<BufferFault> {
        let is_hopeless = |reason: &Arc<WaitReason>| match &**reason {
            WaitReason::Groups(obstacles) => {
                !obstacles.particular().iter().any(|(_, obstacle)| obstacle.is_near_miss())
            }
            other => matches!(other, WaitReason::Class(..)),
        };
        let shortage = self.tally.shortage.clone().filter(|reason| self.terms().is_some() && is_hopeless(reason));
        self.target.as_ref()?.as_ref().err().cloned().or(shortage.map(BufferFault::NoEligibleGroup))
    }

    fn report(&mut self, now: Time, tally: Tally, out: &mut Vec<Action>) {
        let changed = std::mem::take(&mut self.changed) || self.tally != tally;
        self.tally = tally;
        if self.target.is_none() {
            return self.changed = true;
        }
        if changed || (self.tally.shortage.is_some() && self.told.1 + RETELL_EVERY <= now) {
            self.tell(now, out);
        }
        if let Some(status) = changed.then(|| self.status(now)).filter(|status| self.reported.as_ref() != Some(status))
        {
            self.reported = Some(status.clone());
            out.push(Action::BufferStatus { key: self.buffer.key.clone(), status });
        }
    }

    fn tell(&mut self, now: Time, out: &mut Vec<Action>) {
        let (gist, notice) = match (self.fault(), &self.tally.shortage) {
            (Some(fault), _) => (fault.to_string(), Notice::BufferNotReady(fault)),
            (None, Some(reason)) => (reason.to_string(), Notice::BufferShort(self.tally.units.missing, reason.clone())),
            (None, None) => return,
        };
        if self.told.0 != hash_of(&gist) || self.told.1 + RETELL_EVERY <= now {
            self.told = (hash_of(&gist), now);
            out.push(Action::Announce { about: vec![reference(&self.buffer)], notice });
        }
    }

    fn status(&self, now: Time) -> BufferStatus {
        let condition = |kind: &'static str, status, reason, message: String| {
            let last = match &self.reported {
                Some(reported) => reported.condition(kind).map(|last| (last.status, last.last_transition_time)),
                None => {
                    self.buffer.transitions.iter().find(|stored| stored.0 == kind).map(|stored| (stored.1, stored.2))
                }
            };
            Condition::new(kind, status, reason, message, self.buffer.generation, now, last)
        };
        let mut status = BufferStatus {
            provisioning_strategy: self.strategy().name().into(),
            units: self.tally.units,
            ..BufferStatus::default()
        };
        let fault = self.fault();
        let (None, Some(Ok(target))) = (&fault, &self.target) else {
            let cause = format!("Buffer not ready for provisioning: {}", joined(fault, ""));
            let (reason, message) = ("NotReadyForProvisioning", "CapacityBuffer is not ready for provisioning");
            status.conditions = vec![
                condition(BufferStatus::READY, false, "error", cause),
                condition(BufferStatus::PROVISIONING, false, reason, message.to_owned()),
                condition(BufferStatus::PROVISIONED, false, reason, message.to_owned()),
            ];
            return status;
        };
        if let Some(UnitSource::Template(key)) = self.source() {
            status.pod_template_ref = Some(TemplateRef { name: key.name.clone() });
        }
        (status.replicas, status.pod_template_generation) = (Some(target.replicas), target.template_generation);
        let (reason, message) = if target.replicas > 0 {
            ("FakePodsInjected", "")
        } else {
            ("BufferIsEmpty", "CapacityBuffer has zero replicas")
        };
        let (wanted, replicas, quotas) = (target.wanted, target.replicas, joined(&target.limited_by, ", "));
        let limited = (replicas < wanted)
            .then(|| format!("Buffer replicas limited from {wanted} to {replicas} due to quotas: {quotas}"));
        let (complete, state, account) = self.tally.summary();
        status.conditions = vec![
            condition(BufferStatus::READY, true, "AttributesSetSuccessfully", "ready".to_owned()),
            condition(BufferStatus::PROVISIONING, replicas > 0, reason, message.to_owned()),
            condition(BufferStatus::LIMITED, limited.is_some(), "ResourceQuotasAllocated", limited.unwrap_or_default()),
            condition(BufferStatus::PROVISIONED, complete, state, account),
        ];
        status
    }
}

impl Tally {
    /// Whether every unit has a node that exists, a word for that, and the figures. Another CRD may prune our fields,
    /// so they are in the message too.
    fn summary(&self) -> (bool, &'static str, String) {
        let UnitCounts { ready, suspended, starting, missing } = self.units;
        let mut message = format!("{ready} ready, {suspended} suspended, {starting} starting, {missing} missing");
        self.shortage.iter().for_each(|reason| message += &format!(": {reason}"));
        self.delay.iter().for_each(|(node, delay)| message += &format!("; node {node} is not suspended: {delay}"));
        match (missing, starting) {
            (0, 0) => (true, "CapacityExists", message),
            (0, _) => (false, "NodesStarting", message),
            _ => (false, "CapacityMissing", message),
        }
    }
}

//! The pods that wait for a node, by class.

mod agenda;
mod claims;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use plimsoll_model::{Kind, Name, PodState, Role, Time};
use rustc_hash::FxHashMap;

use self::agenda::Agenda;
pub(crate) use self::claims::{Claims, by_class};
use crate::cluster::{ClassId, Cluster, NodeId, PodChange, PodEntry, PodId, Snapshot, Tier};
use crate::store::hash_of;
use crate::{Action, DemandSettings, Hold, Limit, Notice, ObjectRef, Obstacle, WaitReason};

/// How long the scheduler may leave pods waiting beside room that they fit in before that is questioned.
const BINDING_TIME: Duration = Duration::from_mins(1);
/// A pod that is first seen later than this after its creation did not come from a watch that was up to date.
const WATCH_LAG: Duration = Duration::from_secs(2);
/// The API server drops events after an hour.
const RETELL_EVERY: Duration = Duration::from_mins(30);

#[derive(Debug)]
struct Waiter {
    pod: PodId,
    /// The hash of the last reason that it was given.
    told: u64,
    seen_in_order: bool,
}

/// A waiting pod's place in the scheduler's queue.
pub(crate) struct Queued {
    pub class: ClassId,
    pub created: Time,
    pub serial: u64,
    /// Otherwise it may have come from a list, which is in the order of names.
    pub seen_in_order: bool,
}

#[derive(Debug, Default)]
struct Want {
    /// Oldest first. The scheduler serves them in that order, so the newest are those without room.
    pods: BTreeMap<(Time, u64), Waiter>,
    /// Pods that are only supposed.
    phantoms: u32,
    claims: BTreeMap<NodeId, u32>,
    claimed: u32,
    reason: Option<Arc<WaitReason>>,
    binding_due: Option<Time>,
    /// Why its pods are not bound although they have room.
    doubt: Option<Arc<WaitReason>>,
}

#[derive(Debug, Default)]
pub(crate) struct Demand {
    settings: DemandSettings,
    wants: FxHashMap<ClassId, Want>,
    claims: FxHashMap<NodeId, Claims>,
    disturbed: BTreeSet<NodeId>,
    /// Pods that are too young to count, by when they will.
    delayed: BTreeSet<(Time, PodId)>,
    bindings_due: BTreeSet<(Time, ClassId)>,
    retell_at: Option<Time>,
    reasons_changed: bool,
    withdrawn: usize,
    pub agenda: Agenda,
}

/// What may explain that pods stay unbound beside their room.
#[derive(Clone, Copy)]
pub(crate) struct Outlook<'a> {
    /// The room may be long gone.
    pub hold: Option<&'a Hold>,
    /// A node that is judged gone here while the scheduler still counts it.
    pub leaving: Option<&'a Name>,
}

fn waits(entry: &PodEntry) -> bool {
    entry.pod.state == PodState::Unschedulable && entry.pod.role == Role::Workload && entry.pod.deleted.is_none()
}

pub(crate) fn reference(entry: &PodEntry) -> ObjectRef {
    ObjectRef { kind: Kind::Pod, key: entry.pod.key.clone(), uid: entry.pod.uid.clone() }
}

impl Demand {
    pub fn new(settings: DemandSettings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// For a plan on behalf of pods that do not wait. Lift its claims before dropping it.
    pub fn supposing(pods: impl Iterator<Item = (ClassId, u32)>) -> Self {
        let mut demand = Self::default();
        pods.for_each(|(class, count)| demand.wants.entry(class).or_default().phantoms += count);
        demand
    }

    /// `None` without a delay, so that a clock behind the API server's holds no pod back.
    pub fn counts_from(&self, entry: &PodEntry) -> Option<Time> {
        let delay = self.settings.new_pod_delay.max(entry.pod.scale_up_delay);
        (!delay.is_zero()).then(|| entry.pod.created + delay)
    }

    pub fn track(&mut self, now: Time, snapshot: &mut Snapshot, change: &PodChange) {
        let place = |entry: &Option<PodEntry>| {
            let entry = entry.as_ref()?;
            Some((entry.class, snapshot.node_id(entry.pod.state.node()?)?))
        };
        let (left, landed) = (place(&change.before), place(&change.after));
        if left != landed {
            self.disturbed.extend(landed.map(|(_, node)| node).filter(|node| self.claims.contains_key(node)));
            if self.agenda.has_parked() {
                self.agenda.retry_for_churn(now);
            }
        }
        let (before, after) = (change.before.as_ref().filter(|e| waits(e)), change.after.as_ref().filter(|e| waits(e)));
        let standing = |entry: &PodEntry| (entry.class, entry.serial, self.counts_from(entry));
        if before.map(standing) == after.map(standing) {
            return;
        }
        if let Some(entry) = before {
            // Its node may be one that has yet to be seen.
            self.withdrawn += usize::from(change.after.as_ref().is_none_or(|entry| entry.pod.state.node().is_none()));
            self.leave(now, &mut snapshot.cluster, change.id, entry, landed.map(|(_, node)| node));
        }
        if let Some(entry) = after {
            match self.counts_from(entry).filter(|&from| from > now) {
                Some(from) => drop(self.delayed.insert((from, change.id))),
                None => self.join(now, &mut snapshot.cluster, change.id, entry),
            }
        }
    }

    fn join(&mut self, now: Time, cluster: &mut Cluster, pod: PodId, entry: &PodEntry) {
        let want = self.wants.entry(entry.class).or_insert_with(|| {
            cluster.retain(entry.class);
            Want::default()
        });
        let seen_in_order = now <= entry.pod.created + WATCH_LAG;
        want.pods.insert((entry.pod.created, entry.serial), Waiter { pod, told: 0, seen_in_order });
        self.agenda.arrived(now, entry.class);
    }

    fn leave(&mut self, now: Time, cluster: &mut Cluster, pod: PodId, entry: &PodEntry, landed: Option<NodeId>) {
        if self.counts_from(entry).is_some_and(|from| self.delayed.remove(&(from, pod))) {
            return;
        }
        let class = entry.class;
        let want = self.wants.get_mut(&class).expect("a waiting pod is delayed or wanted");
        want.pods.remove(&(entry.pod.created, entry.serial));
        let spare =
            want.claims.last_key_value().map(|(&node, _)| node).filter(|_| want.claimed as usize > want.pods.len());
        let used = landed.filter(|node| want.claims.contains_key(node));
        let (gone, expected) = (want.pods.is_empty(), want.binding_due.is_some());
        if let Some(node) = used.or(spare) {
            self.release(cluster, class, node, 1);
        }
        if landed.is_some() {
            self.agenda.scheduler_is_busy(now);
        } else if spare.is_some() && self.agenda.has_parked() {
            self.agenda.retry(now);
        }
        if gone || (expected && landed.is_some()) {
            self.set_binding_due(class, (!gone).then(|| now + BINDING_TIME));
        }
        if gone {
            self.reasons_changed |= self.wants.remove(&class).is_some_and(|want| want.reason.is_some());
            self.agenda.forget(class);
            cluster.release(class);
        }
    }

    /// The class's pods that have no room held for them.
    pub fn unserved(&self, class: ClassId) -> u32 {
        self.wants.get(&class).map_or(0, |want| want.pods.len() as u32 + want.phantoms - want.claimed)
    }

    pub fn wanted(&self, class: ClassId) -> u32 {
        self.wants.get(&class).map_or(0, |want| want.pods.len() as u32 + want.phantoms)
    }

    /// For each class whose pods wait with no node coming, what stands in the way of each group.
    pub fn obstacles(&self) -> impl Iterator<Item = (ClassId, &Name, &Obstacle)> {
        self.agenda.parked().flat_map(|class| {
            let obstacles = self.wants[&class].reason.iter().flat_map(|reason| reason.obstacles());
            obstacles.map(move |(group, obstacle)| (class, group, obstacle))
        })
    }

    /// Whether some of its pods wait with no node coming.
    pub fn is_parked(&self, class: ClassId) -> bool {
        self.wants.get(&class).is_some_and(|want| want.reason.is_some()) && self.unserved(class) > 0
    }

    /// Newest first.
    pub fn pods(&self, class: ClassId) -> impl Iterator<Item = PodId> {
        self.wants[&class].pods.values().rev().map(|waiter| waiter.pod)
    }

    /// The pods that the claims on those nodes are for: the newest of their classes that have room.
    pub fn queued_for(&self, nodes: &[NodeId]) -> Vec<Queued> {
        let of_class = |(class, count): (ClassId, u32)| {
            let served = self.wants[&class].pods.iter().rev().skip(self.unserved(class) as usize).take(count as usize);
            served.map(move |(&(created, serial), waiter)| Queued {
                class,
                created,
                serial,
                seen_in_order: waiter.seen_in_order,
            })
        };
        self.totals_on(nodes.iter().copied()).into_iter().flat_map(of_class).collect()
    }

    /// How many pods have ever stopped waiting without getting a node.
    pub fn withdrawn(&self) -> usize {
        self.withdrawn
    }

    /// Why no purchase could help the class, whatever the groups.
    pub fn ineligible(&self, cluster: &Cluster, class: ClassId) -> Option<WaitReason> {
        let (class, cutoff) = (cluster.class(class), self.settings.priority_cutoff);
        let fault = class.volumes.as_ref().and_then(|volumes| volumes.fault.clone());
        let priority = class.shape.priority;
        (class.shape.unpredictable.map(WaitReason::Unpredictable))
            .or(fault.map(|(claim, fault)| WaitReason::Claim(claim, fault)))
            .or((priority < cutoff).then_some(WaitReason::Expendable { priority, cutoff }))
    }

    /// Highest priority first, then the largest, then the oldest.
    pub fn sort(&self, cluster: &Cluster, classes: &mut [ClassId]) {
        classes.sort_by_cached_key(|class| {
            let shape = &cluster.class(*class).shape;
            let size = crate::pack::worth(&shape.requests).to_bits();
            (Reverse((shape.priority, size)), self.wants[class].pods.keys().next().copied())
        });
    }

    /// Ends a decision for the class. `reason` is why some of its pods still have no room.
    pub fn conclude(
        &mut self,
        now: Time,
        snapshot: &Snapshot,
        class: ClassId,
        reason: Option<WaitReason>,
        out: &mut Vec<Action>,
    ) {
        self.agenda.forget(class);
        let reason = reason.map(Arc::new);
        if let Some(reason) = &reason {
            self.agenda.park(class);
            self.tell(snapshot, class, self.unserved(class), reason, out);
            self.retell_at.get_or_insert(now + RETELL_EVERY);
        }
        let want = self.wants.get_mut(&class).expect("a decision is about waiting pods");
        self.reasons_changed |= want.reason.is_some() || reason.is_some();
        want.reason = reason;
    }

    /// Gives the reason to those of the class's `newest` pods that have not had it.
    fn tell(
        &mut self,
        snapshot: &Snapshot,
        class: ClassId,
        newest: u32,
        reason: &Arc<WaitReason>,
        out: &mut Vec<Action>,
    ) {
        let told = hash_of(&reason.to_string());
        let waiters = self.wants.get_mut(&class).into_iter().flat_map(|want| want.pods.values_mut().rev());
        let untold = waiters
            .take(newest as usize)
            .filter_map(|w| (std::mem::replace(&mut w.told, told) != told).then_some(w.pod));
        let about: Vec<_> = untold.map(|pod| reference(snapshot.pod(pod))).collect();
        if !about.is_empty() {
            out.push(Action::Announce { about, notice: Notice::NotTriggered(reason.clone()) });
        }
    }

    pub fn reasons(&self) -> impl Iterator<Item = (PodId, &Arc<WaitReason>)> {
        let unserved = |class| self.pods(class).take(self.unserved(class) as usize);
        let parked =
            self.agenda.parked().flat_map(move |class| unserved(class).zip(self.wants[&class].reason.iter().cycle()));
        let served = |class| self.pods(class).skip(self.unserved(class) as usize);
        parked.chain(self.bindings_due.iter().flat_map(move |(_, class)| {
            self.wants[class].doubt.iter().flat_map(move |doubt| served(*class).map(move |pod| (pod, doubt)))
        }))
    }

    /// As [`Self::reasons`], with a count for each class.
    pub fn reason_counts(&self) -> impl Iterator<Item = (&WaitReason, u32)> {
        let unserved = |class| Some((self.wants[&class].reason.as_deref()?, self.unserved(class)));
        let served =
            |(_, class): &(Time, ClassId)| Some((self.wants[class].doubt.as_deref()?, self.wants[class].claimed));
        let all = self.agenda.parked().filter_map(unserved).chain(self.bindings_due.iter().filter_map(served));
        all.filter(|&(_, pods)| pods > 0)
    }

    pub fn waiting_pods(&self) -> u32 {
        (self.delayed.len() + self.wants.values().map(|want| want.pods.len()).sum::<usize>()) as u32
    }

    /// The quotas that keep some pod waiting, if that may have changed.
    pub fn take_blocking_quotas(&mut self) -> Option<BTreeSet<Name>> {
        let quota = |(_, _, obstacle): (ClassId, &Name, &Obstacle)| match obstacle {
            Obstacle::Exceeds(Limit::Quota(name), _) => Some(name.clone()),
            _ => None,
        };
        std::mem::take(&mut self.reasons_changed).then(|| self.obstacles().filter_map(quota).collect())
    }

    /// The class has room on a ready node, so the scheduler should bind some of its pods soon.
    pub fn expect_binding(&mut self, now: Time, class: ClassId) {
        if self.wants[&class].binding_due.is_none() {
            self.set_binding_due(class, Some(now + BINDING_TIME));
        }
    }

    pub fn expect_binding_if_ready(&mut self, now: Time, cluster: &Cluster, class: ClassId) {
        if self.wants[&class].claims.keys().any(|&node| cluster.tier(node) == Some(Tier::Ready)) {
            self.expect_binding(now, class);
        }
    }

    fn set_binding_due(&mut self, class: ClassId, due: Option<Time>) {
        let want = self.wants.get_mut(&class).expect("only waiting pods are bound");
        want.doubt = None;
        if let Some(old) = std::mem::replace(&mut want.binding_due, due) {
            self.bindings_due.remove(&(old, class));
        }
        self.bindings_due.extend(due.map(|due| (due, class)));
    }

    /// Pods that stay unbound beside their room get it checked again. If it still looks fine, buying more of the
    /// same would not help, so they keep it and are told.
    fn question_claims(
        &mut self,
        now: Time,
        snapshot: &mut Snapshot,
        class: ClassId,
        outlook: Outlook<'_>,
        out: &mut Vec<Action>,
    ) {
        self.set_binding_due(class, None);
        let cluster = &mut snapshot.cluster;
        let held = self.release_in(cluster, class, Tier::Ready);
        // Pods that are only planned may be what lets it in, and the scheduler cannot see those.
        let planned_elsewhere = !self.wants[&class].claims.is_empty();
        let placed = self.claim_on(cluster, class, held.iter().copied());
        if !held.is_empty() && self.unserved(class) > 0 {
            self.agenda.urgent(class);
        }
        if let Some(&(node, _)) = placed.first() {
            self.expect_binding(now, class);
            let leaving = outlook.leaving.filter(|_| cluster.class(class).minds_other_nodes());
            let all_served = self.unserved(class) == 0;
            if outlook.hold.is_some() || leaving.is_some() || (all_served && !planned_elsewhere) {
                let reason = Arc::new(match (outlook.hold, leaving) {
                    (Some(hold), _) => WaitReason::Held(hold.clone()),
                    (None, Some(leaving)) => WaitReason::NodeLeaving(leaving.clone()),
                    (None, None) => WaitReason::SchedulerDisagrees(cluster.node_name(node).clone()),
                });
                // Those without room have a reason of their own.
                self.tell(snapshot, class, if all_served { u32::MAX } else { 0 }, &reason, out);
                self.wants.entry(class).and_modify(|want| want.doubt = Some(reason));
                self.retell_at.get_or_insert(now + RETELL_EVERY);
            }
        }
    }

    pub fn run_timers(&mut self, now: Time, snapshot: &mut Snapshot, outlook: Outlook<'_>, out: &mut Vec<Action>) {
        while let Some(&(_, pod)) = self.delayed.first().filter(|(from, _)| *from <= now) {
            self.delayed.pop_first();
            let entry = snapshot.pod(pod).clone();
            self.join(now, &mut snapshot.cluster, pod, &entry);
        }
        if self.retell_at.take_if(|at| *at <= now).is_some() {
            self.wants.values_mut().flat_map(|want| want.pods.values_mut()).for_each(|waiter| waiter.told = 0);
            self.agenda.retry(now);
        }
        while let Some(&(_, class)) = self.bindings_due.first().filter(|(due, _)| *due <= now) {
            self.question_claims(now, snapshot, class, outlook, out);
        }
    }

    /// Without the agenda's, which only counts while a decision can be made.
    pub fn deadline(&self) -> Option<Time> {
        let firsts = [self.delayed.first().map(|first| first.0), self.bindings_due.first().map(|first| first.0)];
        firsts.into_iter().chain([self.retell_at]).flatten().min()
    }
}

//! Everything outside the engine: the cluster, its controllers and the cloud.

mod budgets;
mod census;
mod cloud;
mod controllers;
mod daemons;
mod eviction;
#[cfg(feature = "faults")]
mod mishaps;
mod playback;
mod pods;
mod power;
mod quotas;
mod scheduler;
mod tally;
mod volumes;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use plimsoll_engine::cluster::Snapshot;
use plimsoll_engine::{Action, Notice, ObjectRef, Observation, OrderBook, Pause, WATCHED, WatchState};
use plimsoll_model::{
    Admission, BufferStatus, ClassStatus, CloudQuota, Condition, Key, Kind, Menu, Name, Node, Object, QuotaStatus, Time,
};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rustc_hash::FxHashMap;
use serde_json::Value;

pub(crate) use self::census::Census;
pub(crate) use self::cloud::CloudGroup;
#[cfg(feature = "faults")]
pub(crate) use self::cloud::machine_name;
use self::controllers::Controller;
use self::playback::Playback;
pub(crate) use self::pods::PodOrigin;
use self::scheduler::Scheduler;
pub(crate) use self::tally::{Tally, Wait};
use crate::scenario::{Change, Entry};
use crate::{Latency, Options, Record, Scenario};

/// Midnight UTC on Monday 4 January 2027: time zero, unless a trace has dates.
pub const START: Time = Time::from_unix_seconds(1_799_020_800);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// A group and one of its machines.
    Booted(Name, Name),
    Switched(Name, Name),
    Destroyed(Name, Name),
    /// A pod and its uid.
    Exited(Key, Name),
    Warm(Key, Name),
    Reconcile(Kind, Key),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EventKey {
    pub about: ObjectRef,
    pub code: &'static str,
    pub message: Arc<str>,
    pub warning: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Occurrences {
    pub first: Time,
    pub last: Time,
    pub count: u32,
}

pub struct World {
    pub(crate) began: Time,
    now: Time,
    rng: ChaCha8Rng,
    cold_start: Latency,
    resume: Latency,
    /// From the binding of a pod to its being ready.
    warm_up: Latency,
    /// From SIGTERM to the exit of a pod's containers, if its grace period lasts that long.
    shutdown: Latency,
    script: VecDeque<(Duration, Change)>,
    playback: Playback,
    timers: BTreeSet<(Time, Timer)>,
    serials: u64,
    /// What a watcher has yet to be told.
    changes: Vec<Observation>,
    /// Goes up whenever machines or limits may have changed.
    pub(crate) supply_version: u64,

    pub(crate) snapshot: Snapshot,
    admission: Admission,
    pub(crate) nodes: BTreeMap<Name, Node>,
    pub(crate) origins: FxHashMap<Key, PodOrigin>,
    /// Every object other than nodes and pods.
    objects: BTreeMap<(Kind, Key), Object>,
    controllers: BTreeMap<(Kind, Key), Controller>,
    stale_controllers: BTreeSet<(Kind, Key)>,
    daemons: daemons::Daemons,
    budgets: budgets::Budgets,
    accounts: quotas::Accounts,
    scheduler: Scheduler,
    pub(crate) groups: BTreeMap<Name, CloudGroup>,
    /// So that a group that is created again does not reuse the names of its nodes.
    made_by_former_groups: BTreeMap<Name, u64>,
    pub(crate) menu: Arc<Menu>,
    pub(crate) book: OrderBook,

    pub(crate) quotas: BTreeMap<Name, (Arc<Value>, Option<QuotaStatus>)>,
    pub(crate) classes: BTreeMap<Name, (Arc<Value>, Option<ClassStatus>)>,
    pub(crate) buffers: BTreeMap<Key, (Arc<Value>, Option<BufferStatus>)>,
    pub(crate) cloud_quotas: BTreeMap<Name, CloudQuota>,
    pub(crate) events: BTreeMap<EventKey, Occurrences>,
    pub(crate) records: Vec<Record>,
    /// Without this only warnings are kept, so that a pod leaves nothing behind.
    pub(crate) keeps_events: bool,
    pub(crate) tally: Tally,
    /// Of the machines that are gone.
    pub(crate) spent: BTreeMap<Name, f64>,
}

impl World {
    pub fn new(scenario: Scenario, options: &Options) -> Self {
        let (zero, began) = (scenario.time_zero(), scenario.time_zero() - scenario.warm_up);
        Self {
            began,
            now: began,
            rng: ChaCha8Rng::seed_from_u64(options.seed),
            cold_start: options.cold_start,
            resume: options.resume,
            warm_up: Duration::ZERO.into(),
            shutdown: Duration::ZERO.into(),
            script: scenario.changes.into(),
            playback: Playback::new(scenario.trace, zero),
            timers: BTreeSet::new(),
            serials: 0,
            changes: Vec::new(),
            supply_version: 0,
            snapshot: Snapshot::with_scoring(),
            admission: Admission::default(),
            nodes: BTreeMap::new(),
            origins: FxHashMap::default(),
            objects: BTreeMap::new(),
            controllers: BTreeMap::new(),
            stale_controllers: BTreeSet::new(),
            daemons: daemons::Daemons::default(),
            budgets: budgets::Budgets::default(),
            accounts: quotas::Accounts::default(),
            scheduler: Scheduler::new(options.settings.removal.profile.scoring()),
            groups: BTreeMap::new(),
            made_by_former_groups: BTreeMap::new(),
            menu: scenario.menu,
            book: OrderBook::default(),
            classes: BTreeMap::new(),
            quotas: BTreeMap::new(),
            buffers: BTreeMap::new(),
            cloud_quotas: BTreeMap::new(),
            events: BTreeMap::new(),
            records: Vec::new(),
            keeps_events: true,
            tally: Tally::since(zero),
            spent: BTreeMap::new(),
        }
    }

    pub fn next_timer(&self) -> Option<Time> {
        let scripted = self.script.front().map(|(at, _)| self.began + *at);
        scripted.into_iter().chain(self.timers.first().map(|(at, _)| *at)).chain(self.playback.next_step()).min()
    }

    /// Applies everything that is due, and lets the controllers and the scheduler settle.
    pub fn advance(&mut self, now: Time) {
        self.now = now;
        while let Some((_, change)) = self.script.pop_front_if(|(at, _)| self.began + *at <= now) {
            match change {
                Change::Apply(entry) => self.apply(*entry),
                Change::Group(group) => self.set_group(group.0, group.1),
                Change::Delete(kind, key) => self.delete(kind, key),
            }
        }
        self.play_trace();
        while self.timers.first().is_some_and(|(at, _)| *at <= now)
            && let Some((_, timer)) = self.timers.pop_first()
        {
            match timer {
                Timer::Booted(group, machine) => self.finish_boot(&group, &machine),
                Timer::Switched(group, machine) => self.finish_switch(&group, &machine),
                Timer::Destroyed(group, machine) => self.destroy_machine(&group, &machine),
                Timer::Warm(pod, uid) => self.finish_warm_up(&pod, &uid),
                Timer::Exited(pod, uid) => self.finish_termination(&pod, &uid),
                Timer::Reconcile(kind, key) => drop(self.stale_controllers.insert((kind, key))),
            }
        }
        loop {
            self.start_daemons();
            while let Some(id) = self.stale_controllers.pop_first() {
                self.reconcile(&id);
            }
            self.schedule();
            if self.stale_controllers.is_empty() && !self.daemons.has_work() {
                break;
            }
        }
        self.publish_budgets();
        self.publish_quotas();
    }

    /// What watches would have delivered since the last call.
    pub fn take_changes(&mut self) -> Vec<Observation> {
        let is_demand = |change: &Observation| {
            matches!(
                change,
                Observation::Changed(Object::Pod(_) | Object::Workload(_)) | Observation::Deleted(Kind::Pod, _)
            )
        };
        self.supply_version += u64::from(!self.changes.iter().all(is_demand));
        std::mem::take(&mut self.changes)
    }

    /// What a driver that has just started would report.
    pub fn list(&self) -> Vec<Observation> {
        let nodes = self.nodes.values().map(|node| Object::Node(Box::new(node.clone())));
        let mut pods: Vec<_> = self.snapshot.pods().collect();
        pods.sort_by_key(|entry| entry.serial);
        let pods = pods.into_iter().map(|entry| Object::Pod(Box::new(entry.pod.clone())));
        let objects = self.objects.values().cloned().chain(nodes).chain(pods).map(Observation::Changed);
        let synced = WATCHED.map(|kind| Observation::Watch(kind, WatchState::Synced));
        objects
            .chain(synced)
            .chain([
                Observation::Pause(Ok(Pause::default())),
                Observation::Menu(self.menu.clone()),
                self.list_cloud_quotas(),
            ])
            .collect()
    }

    pub(crate) fn list_cloud_quotas(&self) -> Observation {
        Observation::CloudQuotas(self.cloud_quotas.values().cloned().collect())
    }

    /// Carries out an action at once, and returns the answer if it needs one.
    pub fn serve(&mut self, action: Action) -> Option<Observation> {
        self.supply_version += u64::from(matches!(action, Action::ReadSizes(_)));
        match action {
            Action::ReadGroups => {
                return Some(Observation::Groups(Ok(self.groups.values().map(|g| g.group.clone()).collect())));
            }
            Action::ReadSizes(groups) => {
                let size =
                    |name: Name| (name.clone(), Ok(self.groups.get(&name).map(CloudGroup::size).unwrap_or_default()));
                return Some(Observation::Sizes(groups.into_iter().map(size).collect()));
            }
            Action::ReadBook => return Some(Observation::Book(Ok(self.book.clone()))),
            Action::WriteBook(book) => {
                self.book = book;
                return Some(Observation::BookWritten(Ok(())));
            }
            Action::Order { id, group, count, create, .. } => {
                create.iter().for_each(|recipe| self.create_group(recipe));
                return Some(Observation::Ordered(id, self.order(&group, count)));
            }
            Action::Mark { node, marks, .. } => {
                return Some(Observation::Marked(node.key.name.clone(), self.mark(&node, marks)));
            }
            Action::ListPods(node) => {
                let pods = self.snapshot.pods_on(&node).map(|entry| entry.pod.clone()).collect();
                return Some(Observation::PodsListed(node, Ok(pods)));
            }
            Action::Evict { pod, grace, .. } => {
                return Some(Observation::Evicted(pod.key.clone(), self.evict(&pod, grace)));
            }
            Action::Shrink { id, group, shrink, .. } => {
                return Some(Observation::Shrunk(id, self.shrink(&group, &shrink)));
            }
            Action::Announce { about, notice } => self.announce(about, &notice),
            Action::QuotaStatus { name, status } => {
                self.keep_transitions(Kind::CapacityQuota, Key::cluster(name.clone()), &status.conditions);
                self.quotas.entry(name).and_modify(|(_, stored)| *stored = Some(status));
            }
            Action::ClassStatus { name, status } => {
                self.keep_transitions(Kind::ComputeClass, Key::cluster(name.clone()), &status.conditions);
                self.classes.entry(name).and_modify(|(_, stored)| *stored = Some(status));
            }
            Action::MarkStandby { node, marks, .. } => {
                return Some(Observation::StandbyMarked(node.key.name.clone(), self.mark_standby(&node, marks)));
            }
            Action::Switch { id, group, power, machines, .. } => {
                return Some(Observation::Switched(power, id, self.switch(&group, power, &machines)));
            }
            Action::FollowScales(targets) => {
                let unknown = |target| Observation::Scale(target, Err("its kind is not simulated".to_owned()));
                self.changes.extend(targets.into_iter().map(unknown));
            }
            Action::BufferStatus { key, status } => {
                self.keep_transitions(Kind::CapacityBuffer, key.clone(), &status.conditions);
                self.buffers.entry(key).and_modify(|(_, stored)| *stored = Some(status));
            }
            Action::Log(_) => {}
        }
        None
    }

    fn announce(&mut self, about: Vec<ObjectRef>, notice: &Notice) {
        self.tally.census.iter_mut().for_each(|census| census.hear(notice, about.len()));
        if self.keeps_events || notice.is_warning() {
            let (code, message, warning) = (notice.code(), Arc::<str>::from(notice.to_string()), notice.is_warning());
            about
                .into_iter()
                .for_each(|about| self.note_event(EventKey { about, code, message: message.clone(), warning }));
        }
    }

    fn note_event(&mut self, event: EventKey) {
        let seen = self.events.entry(event).or_insert(Occurrences { first: self.now, last: self.now, count: 0 });
        (seen.last, seen.count) = (self.now, seen.count + 1);
    }

    fn keep_transitions(&mut self, kind: Kind, key: Key, conditions: &[Condition]) {
        let transitions = conditions.iter().map(|c| (c.kind.into(), c.status, c.last_transition_time)).collect();
        match self.objects.get_mut(&(kind, key)) {
            Some(Object::CapacityQuota(quota)) => quota.transitions = transitions,
            Some(Object::CapacityBuffer(buffer)) => buffer.transitions = transitions,
            Some(Object::ComputeClass(class)) => class.transitions = transitions,
            _ => {}
        }
    }

    fn next_serial(&mut self) -> u64 {
        self.serials += 1;
        self.serials
    }

    fn new_uid(&mut self) -> Name {
        format!("uid-{}", self.next_serial()).into()
    }

    fn apply(&mut self, Entry { object, value, pace }: Entry) {
        match object {
            Object::Pod(pod) => self.apply_bare_pod(pod.key, value),
            Object::Node(mut node) => {
                node.ready |= value["status"]["conditions"].is_null();
                node.created = self.now;
                self.set_node(*node);
            }
            Object::Workload(workload) if workload.kind == Kind::DaemonSet => self.apply_daemon_set(*workload, &value),
            Object::Workload(workload) => self.apply_workload(*workload, &value, pace),
            Object::VolumeClaim(claim) => self.apply_claim(*claim),
            Object::DisruptionBudget(budget) => self.apply_budget(*budget),
            Object::CapacityQuota(mut quota) => {
                match self.objects.get(&(Kind::CapacityQuota, Key::cluster(quota.name.clone()))) {
                    Some(Object::CapacityQuota(old)) => {
                        (quota.uid, quota.transitions) = (old.uid.clone(), old.transitions.clone());
                        quota.generation = old.generation + i64::from(old.rule != quota.rule);
                    }
                    _ => (quota.uid, quota.generation, quota.transitions) = (self.new_uid(), 1, Vec::new()),
                }
                let status = self.quotas.remove(&quota.name).and_then(|(_, status)| status);
                self.quotas.insert(quota.name.clone(), (value, status));
                self.store(Object::CapacityQuota(quota));
            }
            Object::ComputeClass(mut class) => {
                match self.objects.get(&(Kind::ComputeClass, Key::cluster(class.name.clone()))) {
                    Some(Object::ComputeClass(old)) => {
                        (class.uid, class.transitions) = (old.uid.clone(), old.transitions.clone());
                        class.generation = old.generation + i64::from(old.spec != class.spec);
                    }
                    _ => (class.uid, class.generation, class.transitions) = (self.new_uid(), 1, Vec::new()),
                }
                self.classes.entry(class.name.clone()).or_default().0 = value;
                self.store(Object::ComputeClass(class));
            }
            Object::CapacityBuffer(mut buffer) => {
                match self.objects.get(&(Kind::CapacityBuffer, buffer.key.clone())) {
                    Some(Object::CapacityBuffer(old)) => {
                        (buffer.uid, buffer.created, buffer.transitions) =
                            (old.uid.clone(), old.created, old.transitions.clone());
                        buffer.generation = old.generation + i64::from(old.spec != buffer.spec);
                    }
                    _ => {
                        (buffer.uid, buffer.created, buffer.generation, buffer.transitions) =
                            (self.new_uid(), self.now, 1, Vec::new());
                    }
                }
                self.buffers.entry(buffer.key.clone()).or_default().0 = value;
                self.store(Object::CapacityBuffer(buffer));
            }
            Object::PodTemplate(mut template) => {
                template.metadata.generation = match self.objects.get(&(Kind::PodTemplate, template.metadata.key())) {
                    Some(Object::PodTemplate(old)) => {
                        old.metadata.generation + i64::from(old.template != template.template)
                    }
                    _ => 1,
                };
                self.store(Object::PodTemplate(template));
            }
            Object::ResourceQuota(quota) => self.apply_resource_quota(*quota),
            Object::CloudQuota(quota) => {
                self.cloud_quotas.insert(quota.name.clone(), *quota);
                self.changes.push(self.list_cloud_quotas());
            }
            other => self.store(other),
        }
    }

    /// Keeps an object that is neither a node nor a pod, and tells watchers.
    fn store(&mut self, object: Object) {
        let id = object.identity();
        if self.objects.get(&id) == Some(&object) {
            return;
        }
        if Admission::KINDS.contains(&id.0) {
            self.admission.insert(object.clone());
            self.playback.admission_changed();
            self.stale_controllers.extend(self.controllers.keys().cloned());
        } else if !id.0.is_workload() && id.0 != Kind::ResourceQuota {
            self.snapshot.apply(object.clone());
            self.scheduler.retry_all();
        }
        self.changes.push(Observation::Changed(object.clone()));
        self.objects.insert(id, object);
    }

    fn unstore(&mut self, kind: Kind, key: Key) {
        if self.objects.remove(&(kind, key.clone())).is_some() {
            self.admission.remove(kind, &key);
            self.playback.admission_changed();
            self.snapshot.remove(kind, &key);
            self.changes.push(Observation::Deleted(kind, key));
        }
    }

    fn delete(&mut self, kind: Kind, key: Key) {
        match kind {
            Kind::Pod => self.delete_pod(&key),
            Kind::Node => self.remove_node(&key.name),
            Kind::NodeGroup => self.remove_group(&key.name),
            Kind::DaemonSet => self.delete_daemon_set(&key),
            Kind::DisruptionBudget => self.budgets.remove(&key),
            Kind::CapacityQuota => drop(self.quotas.remove(&key.name)),
            Kind::ComputeClass => drop(self.classes.remove(&key.name)),
            Kind::CapacityBuffer => drop(self.buffers.remove(&key)),
            Kind::ResourceQuota => self.delete_resource_quota(&key),
            Kind::CloudQuota => {
                self.cloud_quotas.remove(&key.name);
                self.changes.push(self.list_cloud_quotas());
            }
            _ if kind.is_workload() => self.delete_workload(&(kind, key.clone())),
            _ => {}
        }
        self.unstore(kind, key);
    }
}

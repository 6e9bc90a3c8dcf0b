//! Everything outside the engine: the cluster, its controllers and the cloud.

mod budgets;
mod census;
mod cloud;
mod controllers;
mod daemons;
mod eviction;
#[cfg(feature = "faults")]
mod mishaps;
mod objects;
mod playback;
mod pods;
mod power;
mod queue;
mod quotas;
mod scheduler;
mod serve;
mod tally;
mod volumes;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use plimsoll_engine::cluster::Snapshot;
use plimsoll_engine::{ObjectRef, Observation, OrderBook, Pause, WATCHED, WatchState};
use plimsoll_model::{
    Admission, BufferStatus, ClassStatus, CloudQuota, Key, Kind, Menu, Name, Node, Object, QuotaStatus, Time,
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
use crate::scenario::Change;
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

    fn next_serial(&mut self) -> u64 {
        self.serials += 1;
        self.serials
    }

    fn new_uid(&mut self) -> Name {
        format!("uid-{}", self.next_serial()).into()
    }
}

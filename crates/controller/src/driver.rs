//! The main loop of one term, with an engine and watches of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use plimsoll_api::{Client, WatchEvent};
use plimsoll_cloud::Provider;
use plimsoll_engine::{Action, Engine, Observation, Pause, PrioritySource, Settings, VisibilityLog};
use plimsoll_model::{GroupPriorities, Key, Kind, Object, Time};
use serde_json::json;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use crate::calls::Calls;
use crate::clock::{Clock, wall_time};
use crate::cluster_status::StatusFeed;
use crate::events::{self, Announcement};
use crate::metrics::Metrics;
use crate::reporter::Reporter;
use crate::scales::Scales;
use crate::status::{StatusWriter, Update};
use crate::term::Term;
use crate::visibility::{Lines, VisibilityFile};
use crate::{pause, priorities, unless_panicked, watches};

/// Deadlines are in wall time, which may be stepped during a sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(5);

/// Where each term reports to.
pub struct Outlets {
    pub metrics: Arc<Metrics>,
    /// The status ConfigMap.
    pub status: Option<Key>,
}

pub struct Driver<P> {
    engine: Engine,
    clock: Clock,
    term: Term,
    provider: Arc<P>,
    calls: Calls<P>,
    services: JoinSet<()>,
    watches: mpsc::Receiver<(Kind, WatchEvent<Object>)>,
    pauses: mpsc::UnboundedReceiver<Result<Pause, String>>,
    priorities: mpsc::UnboundedReceiver<Result<GroupPriorities, String>>,
    scales: Scales,
    reporter: Reporter,
    /// As far as the engine has been told.
    absent_crds: BTreeSet<Kind>,
    watch_wakers: BTreeMap<Kind, Arc<Notify>>,
    announcements: mpsc::UnboundedSender<Announcement>,
    statuses: mpsc::UnboundedSender<Update>,
    visibility: Option<(VisibilityLog, Lines)>,
}

impl<P: Provider> Driver<P> {
    pub fn start(
        client: &Client,
        provider: Arc<P>,
        mut settings: Settings,
        namespace: &str,
        outlets: &Outlets,
        term: Term,
    ) -> Self {
        let client = term.guard(client);
        let mut services = JoinSet::new();
        let (watches, watch_wakers) = watches::start(&client, &mut services);
        let (pause_sender, pauses) = mpsc::unbounded_channel();
        services.spawn(pause::follow(client.clone(), namespace.to_owned(), pause_sender));
        let (announcements, to_announce) = mpsc::unbounded_channel();
        services.spawn(events::publish(client.clone(), to_announce));
        let (statuses, to_write) = mpsc::unbounded_channel();
        services.spawn(StatusWriter::new(client.clone()).run(to_write));
        let (priority_sender, priorities) = mpsc::unbounded_channel();
        if settings.purchase.lacks_priorities() {
            settings.purchase.priorities = PrioritySource::Observed;
            services.spawn(priorities::follow(
                client.clone(),
                namespace.into(),
                priority_sender,
                announcements.clone(),
            ));
        }
        let status = |key| StatusFeed::start(client.clone(), key, announcements.clone(), &mut services);
        let reporter = Reporter::new(Arc::clone(&outlets.metrics), outlets.status.clone().map(status));
        Self {
            engine: Engine::new(settings),
            clock: Clock::default(),
            calls: Calls::new(&client, Arc::clone(&provider), namespace, term.clone()),
            term,
            provider,
            services,
            watches,
            pauses,
            priorities,
            reporter,
            scales: Scales::new(client),
            absent_crds: BTreeSet::new(),
            watch_wakers,
            announcements,
            statuses,
            visibility: None,
        }
    }

    pub fn logging_to(self, file: Option<&VisibilityFile>) -> Self {
        Self { visibility: file.map(|file| (VisibilityLog::default(), file.lines.clone())), ..self }
    }

    /// Runs until the term is over. Safe to cancel.
    pub async fn lead(&mut self, last_turn: &watch::Sender<Option<Instant>>) {
        while self.term.check().is_ok() {
            self.step();
            last_turn.send_replace(Some(Instant::now()));
            self.listen().await;
        }
    }

    /// Drops the engine and the watches, and leaves the calls that are under way.
    pub fn stop(self) -> Calls<P> {
        self.calls
    }

    /// Waits for an observation or a deadline.
    async fn listen(&mut self) {
        let log_deadline = self.visibility.as_ref().and_then(|(log, _)| log.next_deadline(&self.engine));
        let deadline =
            [self.engine.next_deadline(), log_deadline, self.reporter.deadline()].into_iter().flatten().min();
        let until_deadline = deadline.map(|deadline| deadline.since(wall_time()));
        tokio::select! {
            () = self.term.over() => {}
            Some(ended) = self.services.join_next() => unless_panicked(ended),
            Some((kind, event)) = self.watches.recv() => self.see(kind, event),
            Some(pause) = self.pauses.recv() => self.observe(Observation::Pause(pause)),
            Some(priorities) = self.priorities.recv() => self.observe(Observation::Priorities(priorities)),
            Some(answer) = self.calls.next_answer() => self.observe(answer),
            (target, scale) = self.scales.next() => self.observe(Observation::Scale(target, scale)),
            hint = self.provider.changed() => self.observe(Observation::CloudChanged(hint)),
            () = sleep(until_deadline.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)) => {}
        }
        // Only what is ready now, so that a flood of changes cannot put off a decision.
        for _ in 0..self.watches.len() {
            let Ok((kind, event)) = self.watches.try_recv() else { break };
            self.see(kind, event);
        }
        while let Ok(pause) = self.pauses.try_recv() {
            self.observe(Observation::Pause(pause));
        }
        while let Some(answer) = self.calls.ready_answer() {
            self.observe(answer);
        }
    }

    fn observe(&mut self, observation: Observation) {
        let now = self.clock.now();
        self.reporter.observe(now, &self.engine, &observation);
        self.engine.observe(now, observation);
    }

    fn see(&mut self, kind: Kind, event: WatchEvent<Object>) {
        if kind.is_custom() {
            match &event {
                WatchEvent::Absent => drop(self.absent_crds.insert(kind)),
                WatchEvent::Synced => drop(self.absent_crds.remove(&kind)),
                WatchEvent::Deleted(key) => self.update_status(Update::Gone(kind, key.clone())),
                WatchEvent::Changed(_) | WatchEvent::Broken(_) => {}
            }
        }
        if let (Kind::Pod, WatchEvent::Deleted(key)) = (kind, &event) {
            let _ = self.announcements.send(Announcement::PodGone(key.clone()));
        }
        self.observe(watches::observation(kind, event));
    }

    fn step(&mut self) {
        let (now, began) = (self.clock.now(), Instant::now());
        let actions = self.engine.step(now);
        self.reporter.record(now, &self.engine, &actions, began.elapsed());
        if let Some((log, lines)) = &mut self.visibility {
            log.record(now, &self.engine, &actions).into_iter().for_each(|entry| lines.push(entry));
        }
        for action in actions {
            self.perform(now, action);
        }
    }

    /// Nothing here waits: answers come back through the loop.
    fn perform(&mut self, now: Time, action: Action) {
        match action {
            Action::ReadGroups => self.calls.read_groups(),
            Action::ReadSizes(groups) => self.calls.read_sizes(groups),
            Action::ReadBook => self.calls.read_book(),
            Action::WriteBook(book) => {
                let absent = self.absent_crds.iter().map(|kind| (*kind, Arc::clone(&self.watch_wakers[kind])));
                self.calls.write_book(book, absent.collect());
            }
            Action::Order { id, group, count, create, send_by } => self.calls.order(id, group, count, create, send_by),
            Action::Mark { node, marks, send_by } => self.calls.mark(node, marks, send_by),
            Action::ListPods(node) => self.calls.list_pods(node),
            Action::Evict { pod, grace, send_by } => self.calls.evict(pod, grace, send_by),
            Action::Shrink { id, group, shrink, send_by } => self.calls.shrink(id, group, shrink, send_by),
            Action::MarkStandby { node, marks, send_by } => self.calls.mark_standby(node, marks, send_by),
            Action::Switch { id, group, power, machines, send_by } => {
                self.calls.switch(id, group, power, machines, send_by);
            }
            Action::FollowScales(targets) => self.scales.follow(targets),
            // The receiver ends only by a panic, which the loop is about to see.
            Action::Announce { about, notice } => {
                let _ = self.announcements.send(Announcement::new(about, &notice, now));
            }
            Action::QuotaStatus { name, status } => {
                self.update_status(Update::Status(Kind::CapacityQuota, Key::cluster(name), json!(status)));
            }
            Action::ClassStatus { name, status } => {
                self.update_status(Update::Status(Kind::ComputeClass, Key::cluster(name), json!(status)));
            }
            Action::BufferStatus { key, status } => {
                self.update_status(Update::Status(Kind::CapacityBuffer, key, json!(status)));
            }
            Action::Log(notice) if notice.is_warning() => warn!("{notice}"),
            Action::Log(notice) => info!("{notice}"),
        }
    }

    fn update_status(&self, update: Update) {
        let _ = self.statuses.send(update);
    }
}

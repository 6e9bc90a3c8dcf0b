//! The engine's state, and one step through its phases.

mod intake;

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_model::{Key, Kind, Name, Time};

use crate::buffers::Buffers;
use crate::classes::Statuses;
use crate::cluster::Snapshot;
use crate::demand::{Demand, Outlook};
use crate::fleet::{Fleet, World};
use crate::ledger::Ledger;
use crate::orders::Orders;
use crate::purchase::Supply;
use crate::quotas::Quotas;
use crate::readings::Readings;
use crate::retire::Retirement;
use crate::standby::Berths;
use crate::waves::Wave;
use crate::workloads::Workloads;
use crate::{Action, Hold, Notice, Pause, PrioritySource, Settings, StayReason, WATCHED, WaitReason, WatchState};

/// The autoscaler, with no I/O and no clock of its own.
///
/// A driver calls [`Self::step`] once at the start. Then, over and over: it hands every observation that is ready to
/// [`Self::observe`], calls `step`, carries out the actions, and waits for another observation or for
/// [`Self::next_deadline`].
#[derive(Debug)]
pub struct Engine {
    pub(crate) settings: Settings,
    pub(crate) snapshot: Snapshot,
    pub(crate) workloads: Workloads,
    pub(crate) demand: Demand,
    /// The parts of purchases that are yet to be ordered.
    pub(crate) waves: Vec<Wave>,
    pub(crate) fleet: Fleet,
    pub(crate) ledger: Ledger,
    pub(crate) quotas: Quotas,
    pub(crate) class_statuses: Statuses,
    pub(crate) orders: Orders,
    pub(crate) readings: Readings,
    pub(crate) retirement: Retirement,
    pub(crate) buffers: Buffers,
    pub(crate) standby: Berths,
    /// When the pods of each node were asked for, until the answer comes.
    listings: BTreeMap<Name, Time>,
    watches: BTreeMap<Kind, WatchState>,
    pause: Option<Result<Pause, String>>,
    /// Whether the priority expander's priorities are known, once that has been heard.
    priorities: Option<Result<(), String>>,
    /// Since retirement was last told.
    fleet_changed: bool,
    pub(crate) hold: Option<Hold>,
    book_written: bool,
    pub(crate) out: Vec<Action>,
}

impl Engine {
    pub fn new(settings: Settings) -> Self {
        Self {
            snapshot: Snapshot::default(),
            workloads: Workloads::default(),
            demand: Demand::new(settings.demand.clone()),
            waves: Vec::new(),
            fleet: Fleet::new(&settings),
            ledger: Ledger::new(&settings.limits),
            quotas: Quotas::default(),
            class_statuses: Statuses::default(),
            orders: Orders::new(&settings),
            readings: Readings::new(settings.cloud.poll),
            retirement: Retirement::new(),
            buffers: Buffers::default(),
            standby: Berths::default(),
            listings: BTreeMap::new(),
            watches: BTreeMap::new(),
            pause: None,
            priorities: (!matches!(settings.purchase.priorities, PrioritySource::Observed)).then_some(Ok(())),
            fleet_changed: false,
            hold: None,
            book_written: false,
            out: Vec::new(),
            settings,
        }
    }

    /// Asks the API server for the node's pods, unless an earlier answer is still to come.
    pub(crate) fn list_pods(&mut self, now: Time, node: &Name) -> bool {
        let is_free = !self.listings.contains_key(node);
        if is_free {
            self.listings.insert(node.clone(), now);
            self.out.push(Action::ListPods(node.clone()));
        }
        is_free
    }

    pub(crate) fn pause(&self) -> Pause {
        self.pause.as_ref().and_then(|pause| pause.as_ref().ok()).copied().unwrap_or_default()
    }

    /// Decides whatever is due. It costs next to nothing when nothing is.
    pub fn step(&mut self, now: Time) -> Vec<Action> {
        let changes = self.snapshot.resolve_volumes();
        self.track(now, changes);
        self.sync(now);
        self.demand.recheck(now, &mut self.snapshot.cluster);
        let outlook = Outlook { hold: self.hold.as_ref(), leaving: self.retirement.leaving().next() };
        self.demand.run_timers(now, &mut self.snapshot, outlook, &mut self.out);
        let hold = self.update_hold(now).or(self.pause().buying.then_some(Hold::Paused));
        if std::mem::take(&mut self.book_written) {
            self.send_written(now, hold.is_none());
        }
        if self.can_retire() {
            self.retiring(|retirement, engine| retirement.adopt(engine, now));
            self.run_standby(now);
            self.sync(now);
        }
        if hold.is_some() {
            self.call_off_waves();
        } else if self.can_decide() {
            self.order_waves(now);
        }
        if self.can_decide() {
            self.scale_up(now, hold.as_ref());
        }
        if self.can_decide() {
            self.keep_buffers(now, hold.as_ref());
        }
        if self.can_retire() {
            self.run_standby(now);
            self.sync(now);
            self.retiring(|retirement, engine| retirement.run(engine, now));
            self.sync(now);
        }
        if std::mem::take(&mut self.fleet_changed) {
            self.retirement.stir(now);
            self.buffers.retry(now);
            if self.fleet.classes().iter().next().is_some() {
                self.class_statuses.touch(now);
            }
        }
        self.report(now);
        self.orders.request(now, &mut self.out);
        self.readings.request(now, &self.fleet, &self.orders, &mut self.out);
        std::mem::take(&mut self.out)
    }

    /// Makes the calls that the book now holds, unless something has come up since they were decided.
    fn send_written(&mut self, now: Time, may_buy: bool) {
        let within_limits = |group: &Name| may_buy && self.ledger.overruns(group, 0, false).is_empty();
        self.orders.written(now, within_limits, &mut self.out);
        if self.hold.is_some() || self.removal_hold().is_some() {
            self.orders.deletions.withdraw(|_| true);
        }
        self.retiring(|retirement, engine| retirement.reconsider_deletions(engine, now));
        self.retirement.book_written();
        self.orders.deletions.written(now, &mut self.out);
        self.reconsider_suspensions();
        self.standby.book_written();
        self.orders.suspensions.written(now, &mut self.out);
        self.orders.resumes.written(now, &mut self.out);
        self.sync(now);
    }

    /// When `step` next has something to do, if no observation comes first. It may be in the past.
    pub fn next_deadline(&self) -> Option<Time> {
        let deadlines = [
            self.demand.agenda.deadline(self.last_wave()).filter(|_| self.can_decide()),
            self.demand.deadline(),
            self.next_wave().filter(|_| self.can_decide()),
            self.retirement.deadline().filter(|_| self.can_retire()),
            self.buffers_deadline().filter(|_| self.can_decide()),
            self.standby.deadline().filter(|_| self.can_retire()),
            self.class_statuses.due.filter(|_| self.can_report()),
            self.fleet.deadline(),
            self.orders.deadline(),
            self.readings.deadline(&self.fleet, &self.orders),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Each pod that no node is coming for, and why.
    pub fn wait_reasons(&self) -> impl Iterator<Item = (&Key, &Arc<WaitReason>)> {
        self.demand.reasons().map(|(pod, reason)| (&self.snapshot.pod(pod).pod.key, reason))
    }

    /// Each node, and why it is still there. One that has only just come may be missing.
    pub fn stay_reasons(&self) -> impl Iterator<Item = (&Name, StayReason)> {
        self.fleet.nodes().map(|state| &state.node.name).filter_map(|name| {
            let held = self.hold.clone().map(StayReason::Held);
            Some((name, held.or_else(|| self.retirement.reason(name).cloned())?))
        })
    }

    pub(crate) fn sync(&mut self, now: Time) {
        let replaced = self.workloads.refresh_daemons(&mut self.snapshot);
        if replaced.is_some() {
            self.fleet.touch_groups();
        }
        let Self { snapshot, demand, ledger, orders, out, .. } = self;
        let mut world = World { now, snapshot, demand, ledger, orders, daemons: self.workloads.daemons(), out };
        let changed = self.fleet.sync(&mut world);
        self.fleet_changed |= changed;
        if changed && (self.demand.agenda.has_parked() || self.keeps_minimums()) {
            self.demand.agenda.retry(now);
        }
        replaced.into_iter().flatten().for_each(|daemon| self.snapshot.cluster.release(daemon.class));
    }

    fn update_hold(&mut self, now: Time) -> Option<Hold> {
        let broken = self.watches.iter().find_map(|(&kind, state)| match state {
            WatchState::Broken(cause) => Some(Hold::Watch(kind, cause.clone())),
            WatchState::Synced => None,
        });
        let hold = broken
            .or_else(|| self.pause.clone()?.err().map(Hold::Control))
            .or_else(|| self.priorities.clone()?.err().map(Hold::Priorities))
            .or_else(|| self.orders.lasting_trouble().cloned().map(Hold::Book))
            .or_else(|| self.readings.never_listed().cloned().map(Hold::Cloud));
        if hold != self.hold {
            self.out.push(Action::Log(hold.clone().map_or(Notice::Resumed, Notice::Held)));
            self.demand.agenda.retry_at_once(now);
            self.hold.clone_from(&hold);
            self.retirement.interrupt();
            self.standby.interrupt();
            self.buffers.retry(now);
        }
        hold
    }

    /// Under a hold a decision buys nothing, but it does tell pods why they wait.
    pub(crate) fn can_decide(&self) -> bool {
        let informed = self.orders.is_loaded() && !self.readings.holds_decisions();
        let heard = self.pause.is_some() && self.priorities.is_some() && self.watches.len() == WATCHED.len();
        heard && (informed || self.hold.is_some())
    }

    fn can_retire(&self) -> bool {
        self.hold.is_none() && self.can_decide()
    }

    fn report(&mut self, now: Time) {
        if let Some(blocking) = self.demand.take_blocking_quotas() {
            self.quotas.set_blocking(blocking);
        }
        if self.can_report() {
            self.quotas.report(now, &mut self.ledger, &mut self.out);
            let supply =
                Supply { now, fleet: &self.fleet, ledger: &self.ledger, orders: &self.orders, for_standby: None };
            self.class_statuses.report(supply, &mut self.out);
        }
    }

    fn can_report(&self) -> bool {
        self.watches.get(&Kind::Node) == Some(&WatchState::Synced) && self.readings.has_surveyed()
    }
}

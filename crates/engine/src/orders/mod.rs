//! The life of an order: written to the book, sent, answered, and at last seen in the cloud or given up.

mod records;
mod storage;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use plimsoll_model::{CloudError, Name, OrderOutcome, Power, Recipe, Time};

pub(crate) use self::storage::Fence;
use self::storage::{Access, Fences};
use crate::book::{GroupRecord, NodeRecords, Order};
use crate::calls::{Calls, Switch};
use crate::fleet::GroupState;
use crate::ledger::Reservation;
use crate::{Action, BackoffSettings, Growth, Notice, ObjectRef, OrderBook, OrderId, Settings, Shrink};

/// From a decision to its cloud call, with the book written in between.
pub(crate) const SEND_WITHIN: Duration = Duration::from_secs(5);
/// For a call that outlives its deadline, and for clocks that differ between leaders.
const SETTLE_MARGIN: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq)]
enum Stage {
    Unwritten,
    Writing,
    /// Sent by this leader or perhaps by another. If this one's call failed without a verdict, the error.
    InDoubt(Option<CloudError>),
    /// Only readings that began at this epoch or later can show it.
    Accepted(Epoch),
    /// Such a reading has been made.
    ReadBack,
}

/// Orders events that can share one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Epoch(u64);

#[derive(Debug)]
struct Entry {
    order: Order,
    stage: Stage,
    send_by: Time,
    max_size: u32,
    pods: Vec<ObjectRef>,
    /// The buffers that it is for, each with a number of units.
    units: Vec<(ObjectRef, u32)>,
}

#[derive(Debug)]
pub(crate) struct Orders {
    backoff: BackoffSettings,
    /// From a decision until its call has landed or never will.
    settle_time: Duration,
    rest_after_growth: Duration,
    entries: Vec<Entry>,
    pub deletions: Calls<Shrink>,
    pub suspensions: Calls<Switch>,
    pub resumes: Calls<Switch>,
    pub nodes: NodeRecords,
    records: BTreeMap<Name, GroupRecord>,
    last_order: OrderId,
    epoch: Epoch,
    access: Access,
    /// How many reads and writes in a row have failed, and the last one's cause.
    trouble: Option<(u32, String)>,
    unwritten: bool,
    fences: Fences,
    /// As it was last read or written.
    stored: OrderBook,
    /// Groups whose orders or back-off changed.
    pub touched: BTreeSet<Name>,
}

impl Orders {
    pub fn new(settings: &Settings) -> Self {
        let settle_time = SEND_WITHIN + settings.cloud.call_timeout + SETTLE_MARGIN;
        Self {
            backoff: settings.backoff.clone(),
            settle_time,
            rest_after_growth: settings.removal.delay_after_add,
            entries: Vec::new(),
            deletions: Calls::new(settle_time),
            suspensions: Calls::new(settle_time),
            resumes: Calls::new(settle_time),
            nodes: NodeRecords::default(),
            records: BTreeMap::new(),
            last_order: OrderId::default(),
            epoch: Epoch::default(),
            access: Access::Unread(Time::default()),
            trouble: None,
            unwritten: false,
            fences: Fences::default(),
            stored: OrderBook::default(),
            touched: BTreeSet::new(),
        }
    }

    pub fn switches(&mut self, power: Power) -> &mut Calls<Switch> {
        if power == Power::Resume { &mut self.resumes } else { &mut self.suspensions }
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub fn place(
        &mut self,
        now: Time,
        reservation: Reservation,
        state: &GroupState,
        pods: Vec<ObjectRef>,
        units: Vec<(ObjectRef, u32)>,
    ) {
        let (group, count) = reservation.into_parts();
        let (size_now, max_size, create) =
            (state.size(), state.spec.max_size, state.recipe.clone().filter(|_| state.unborn));
        self.last_order.0 += 1;
        let (send_by, settle_by) = (now + SEND_WITHIN, now + self.settle_time);
        let size_after = self.expected_size(&group, Time::default()).map_or(0, |(size, _)| size).max(size_now) + count;
        self.touch(&group);
        let order = Order { id: self.last_order, group, count, create, size_after, settle_by, accepted: false };
        self.entries.push(Entry { order, stage: Stage::Unwritten, send_by, max_size, pods, units });
    }

    fn touch(&mut self, group: &Name) {
        self.touched.insert(group.clone());
        self.unwritten = true;
    }

    fn of<'a>(&'a self, group: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(move |entry| entry.order.group == group)
    }

    /// The group's size if every unsettled order that was due after `since` lands, and when the last was due.
    pub fn expected_size(&self, group: &str, since: Time) -> Option<(u32, Time)> {
        self.of(group)
            .map(|entry| (entry.order.size_after, entry.order.settle_by))
            .filter(|&(_, due)| since < due)
            .max()
    }

    /// The machines that a reading of that size may not include. A size that rose does not prove whose call raised
    /// it, so an order in doubt counts in full until it settles.
    pub fn unseen(&self, group: &str, size: u32) -> u32 {
        let unseen = |Entry { order, stage, .. }: &Entry| match stage {
            Stage::ReadBack => order.size_after.saturating_sub(size).min(order.count),
            _ => order.count,
        };
        self.of(group).map(unseen).sum()
    }

    /// Takes in a reading of the group's size that began at that time and epoch.
    pub fn settle(&mut self, now: Time, group: &Name, size: u32, (began, epoch): (Time, Epoch), out: &mut Vec<Action>) {
        for entry in self.entries.iter_mut().filter(|entry| entry.order.group == *group) {
            if matches!(entry.stage, Stage::Accepted(since) if since <= epoch) {
                entry.stage = Stage::ReadBack;
                self.touched.insert(group.clone());
            }
        }
        let settled = |Entry { order, stage, .. }: &mut Entry| {
            order.group == *group
                && (order.settle_by <= began || (*stage == Stage::ReadBack && size >= order.size_after))
        };
        for entry in self.entries.extract_if(.., settled).collect::<Vec<_>>() {
            self.touch(group);
            if let Stage::InDoubt(Some(error)) = entry.stage
                && size < entry.order.size_after
            {
                self.back_off(group, now, error, false, out);
            }
        }
    }

    pub fn answer(&mut self, now: Time, id: OrderId, outcome: OrderOutcome, out: &mut Vec<Action>) {
        let Some(at) = self.entries.iter().position(|entry| entry.order.id == id) else { return };
        let (group, count) = (self.entries[at].order.group.clone(), self.entries[at].order.count);
        let accepted = match outcome {
            OrderOutcome::Accepted => count,
            OrderOutcome::NotSent => 0,
            OrderOutcome::Refused { accepted, error } => {
                self.back_off(&group, now, error, false, out);
                accepted.min(count)
            }
            OrderOutcome::Unknown(error) => {
                self.touched.insert(group);
                return self.entries[at].stage = Stage::InDoubt(Some(error));
            }
        };
        self.touch(&group);
        for later in self.entries[at..].iter_mut().filter(|entry| entry.order.group == group) {
            later.order.size_after = later.order.size_after.saturating_sub(count - accepted);
        }
        if accepted == 0 {
            return drop(self.entries.remove(at));
        }
        self.rest(&group, now + self.rest_after_growth);
        self.epoch.0 += 1;
        let entry = &mut self.entries[at];
        (entry.order.count, entry.order.accepted, entry.stage) = (accepted, true, Stage::Accepted(self.epoch));
        let to = entry.order.size_after;
        let growth = Growth { group, from: to.saturating_sub(accepted), to, max: entry.max_size };
        let mut about = std::mem::take(&mut entry.pods);
        about.truncate((about.len() * accepted as usize).div_ceil(count as usize));
        out.push(Action::Log(Notice::ScaledUp(growth.clone())));
        for (buffer, units) in entry.units.drain(..) {
            out.push(Action::Announce { about: vec![buffer], notice: Notice::BufferScaleUp(units, growth.clone()) });
        }
        out.extend((!about.is_empty()).then_some(Action::Announce { about, notice: Notice::TriggeredScaleUp(growth) }));
    }

    /// Of the groups that unsettled orders create.
    pub fn recipes(&self) -> impl Iterator<Item = &Recipe> {
        self.entries.iter().filter_map(|entry| entry.order.create.as_ref())
    }

    /// Whether this leader awaits the answer to an order from a group that has failed lately.
    pub fn is_probing(&self, now: Time, is_suspect: impl Fn(&Name) -> bool) -> bool {
        let unanswered =
            |entry: &&Entry| matches!(entry.stage, Stage::Unwritten | Stage::Writing | Stage::InDoubt(None));
        let mut own = self.entries.iter().filter(unanswered).filter(|entry| entry.send_by != Time::default());
        own.any(|entry| now < entry.order.settle_by && is_suspect(&entry.order.group))
    }

    pub fn group_of(&self, id: OrderId) -> Option<&Name> {
        self.entries.iter().find(|entry| entry.order.id == id).map(|entry| &entry.order.group)
    }

    /// The pods that an order is for, until it is answered.
    pub fn pods_of(&self, id: OrderId) -> &[ObjectRef] {
        self.entries.iter().find(|entry| entry.order.id == id).map_or(&[], |entry| &entry.pods)
    }

    /// Each group with an unsettled call, and when a reading would settle it.
    pub fn settle_times(&self) -> impl Iterator<Item = (&Name, Time)> {
        let orders = self.entries.iter().map(|entry| (&entry.order.group, entry.order.settle_by));
        let calls = self.deletions.unsettled().chain(self.suspensions.unsettled()).chain(self.resumes.unsettled());
        orders.chain(calls.map(|call| (&call.group, call.settle_by)))
    }

    /// Those with machines or orders.
    pub fn active_groups(&self) -> impl Iterator<Item = &Name> {
        let sized = self.records.iter().filter(|(_, record)| record.size > 0).map(|(group, _)| group);
        sized.chain(self.entries.iter().map(|entry| &entry.order.group))
    }
}

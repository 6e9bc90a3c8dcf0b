//! Calls that delete, suspend or resume machines. Like orders, they are written to the book before they are sent, so
//! that a leader which has been replaced cannot make one and its successor knows of those that may still land.

use std::time::Duration;

use plimsoll_model::{Name, Power, Time};
use rustc_hash::FxHashMap;

use crate::book::BookedCall;
use crate::cluster::adjust;
use crate::orders::SEND_WITHIN;
use crate::{Action, CallError, CallId, Shrink};

pub(crate) trait Call: Clone {
    fn machines(&self) -> Vec<Name>;

    fn is_of_whole_group(&self) -> bool {
        false
    }

    fn action(self, id: CallId, group: Name, send_by: Time) -> Action;
}

impl Call for Shrink {
    fn machines(&self) -> Vec<Name> {
        match self {
            Self::Machines(machines) => machines.iter().map(|machine| machine.id.clone()).collect(),
            Self::Unfilled(_) | Self::Group => Vec::new(),
        }
    }

    fn is_of_whole_group(&self) -> bool {
        *self == Self::Group
    }

    fn action(self, id: CallId, group: Name, send_by: Time) -> Action {
        Action::Shrink { id, group, shrink: self, send_by }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Switch {
    pub power: Power,
    pub machines: Vec<Name>,
}

impl Call for Switch {
    fn machines(&self) -> Vec<Name> {
        self.machines.clone()
    }

    fn action(self, id: CallId, group: Name, send_by: Time) -> Action {
        Action::Switch { id, group, power: self.power, machines: self.machines, send_by }
    }
}

#[derive(Debug)]
enum Stage<C> {
    Unwritten(C),
    Writing(C),
    /// By this leader, or perhaps by another.
    Sent,
}

#[derive(Debug)]
struct Entry<C> {
    id: Option<CallId>,
    booked: BookedCall,
    send_by: Time,
    stage: Stage<C>,
}

#[derive(Debug)]
pub(crate) struct Calls<C> {
    settle_time: Duration,
    entries: Vec<Entry<C>>,
    /// How many entries name each machine.
    machines: FxHashMap<Name, u32>,
    /// Settled calls that the stored book may still hold.
    settled: Vec<BookedCall>,
    last_id: u64,
    unwritten: bool,
}

impl<C: Call> Calls<C> {
    pub fn new(settle_time: Duration) -> Self {
        Self {
            settle_time,
            entries: Vec::new(),
            machines: FxHashMap::default(),
            settled: Vec::new(),
            last_id: 0,
            unwritten: false,
        }
    }

    pub fn place(&mut self, now: Time, group: Name, call: C) {
        let (machines, whole) = (call.machines(), call.is_of_whole_group());
        self.last_id += 1;
        self.unwritten = true;
        self.push(Entry {
            id: Some(CallId(self.last_id)),
            booked: BookedCall { group, machines, whole, settle_by: now + self.settle_time },
            send_by: now + SEND_WITHIN,
            stage: Stage::Unwritten(call),
        });
    }

    fn push(&mut self, entry: Entry<C>) {
        entry.booked.machines.iter().for_each(|machine| _ = adjust(&mut self.machines, machine.clone(), 1));
        self.entries.push(entry);
    }

    fn take_out(&mut self, goes: impl Fn(&Entry<C>) -> bool) -> Vec<BookedCall> {
        let gone: Vec<_> = self.entries.extract_if(.., |entry| goes(entry)).map(|entry| entry.booked).collect();
        for machine in gone.iter().flat_map(|booked| &booked.machines) {
            adjust(&mut self.machines, machine.clone(), -1);
        }
        self.unwritten |= !gone.is_empty();
        gone
    }

    pub fn unsettled(&self) -> impl Iterator<Item = &BookedCall> {
        self.entries.iter().map(|entry| &entry.booked)
    }

    pub fn includes(&self, machine: &Name) -> bool {
        self.machines.contains_key(machine)
    }

    /// Drops the chosen calls, if they have not been sent. Returns whether there were any.
    pub fn withdraw(&mut self, chosen: impl Fn(&BookedCall) -> bool) -> bool {
        !self.take_out(|entry| !matches!(entry.stage, Stage::Sent) && chosen(&entry.booked)).is_empty()
    }

    /// Returns the call that the outcome is of. Unless it was refused, it stands until a reading settles it.
    pub fn answer(&mut self, id: CallId, outcome: &Result<(), CallError>) -> Option<BookedCall> {
        let booked = self.entries.iter().find(|entry| entry.id == Some(id))?.booked.clone();
        self.take_out(|entry| entry.id == Some(id) && matches!(outcome, Err(CallError::Refused(_))));
        Some(booked)
    }

    /// The call has been answered, so the first reading that shows it settles it.
    pub fn disown(&mut self, id: CallId) {
        self.entries.iter_mut().filter(|entry| entry.id == Some(id)).for_each(|entry| entry.id = None);
    }

    /// Takes in a reading of the group that began then. `has` tells whether it found a machine still as it was. Returns
    /// the calls that this settles.
    pub fn settle(&mut self, group: &Name, began: Time, has: impl Fn(&Name) -> bool) -> &[BookedCall] {
        let is_settled = |Entry { id, booked, .. }: &Entry<C>| {
            // This leader's own stays until its answer can no longer come.
            let done = || id.is_none() && !booked.machines.is_empty() && !booked.machines.iter().any(&has);
            booked.group == *group && (done() || booked.settle_by <= began)
        };
        let (known, settled) = (self.settled.len(), self.take_out(is_settled));
        self.settled.extend(settled);
        &self.settled[known..]
    }

    pub fn load(&mut self, stored: Vec<BookedCall>) {
        for booked in stored {
            if self.unsettled().chain(&self.settled).all(|known| *known != booked) {
                self.push(Entry { id: None, booked, send_by: Time::default(), stage: Stage::Sent });
            }
        }
    }

    pub fn is_unwritten(&self) -> bool {
        self.unwritten
    }

    /// What the book is about to hold.
    pub fn write(&mut self) -> Vec<BookedCall> {
        self.unwritten = false;
        for entry in &mut self.entries {
            if let Stage::Unwritten(call) = &entry.stage {
                entry.stage = Stage::Writing(call.clone());
            }
        }
        self.unsettled().cloned().collect()
    }

    /// Sends the calls that the book now holds.
    pub fn written(&mut self, now: Time, out: &mut Vec<Action>) {
        if !self.unwritten {
            self.settled.clear();
        }
        self.take_out(|entry| matches!(entry.stage, Stage::Writing(_)) && entry.send_by < now);
        for Entry { id, booked, send_by, stage } in &mut self.entries {
            if let (Some(id), Stage::Writing(call)) = (*id, &*stage) {
                out.push(call.clone().action(id, booked.group.clone(), *send_by));
                *stage = Stage::Sent;
            }
        }
    }
}

//! Reads and writes the book. Nothing is sent before it is stored.

use std::time::Duration;

use plimsoll_model::{Name, OrderOutcome, Time};

use super::{Entry, Epoch, Orders, Stage};
use crate::{Action, OrderBook};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(10);

/// A write that proves that no other leader has put a call in the book, and makes its next write fail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fence(u64);

#[derive(Debug, Default)]
pub(super) struct Fences {
    wanted: Fence,
    writing: Fence,
    stored: Fence,
}

#[derive(Debug, PartialEq)]
pub(super) enum Access {
    /// It is to be read at that time.
    Unread(Time),
    Reading,
    Current,
    Writing,
}

impl Orders {
    pub fn is_loaded(&self) -> bool {
        matches!(self.access, Access::Current | Access::Writing)
    }

    /// One failure is only a lost race.
    pub fn lasting_trouble(&self) -> Option<&String> {
        self.trouble.as_ref().filter(|(count, _)| *count > 1 && !self.is_loaded()).map(|(_, cause)| cause)
    }

    pub fn fence(&mut self) -> Fence {
        self.fences.wanted.0 += 1;
        self.unwritten = true;
        self.fences.wanted
    }

    pub fn is_stored(&self, fence: Fence) -> bool {
        fence <= self.fences.stored
    }

    /// Whether a book that is read now shows the hand of another leader.
    pub fn is_foreign(&self, book: &OrderBook) -> bool {
        self.epoch != Epoch::default() && *book != self.stored
    }

    /// Merges the stored book with what this leader knows of its own calls.
    pub fn load(&mut self, book: OrderBook) {
        self.access = Access::Current;
        self.stored.clone_from(&book);
        self.epoch.0 += 1;
        self.last_order = self.last_order.max(book.last_order);
        for order in book.orders {
            self.touched.insert(order.group.clone());
            let same = |entry: &Entry| (entry.order.id, entry.order.settle_by) == (order.id, order.settle_by);
            if !self.entries.iter().any(same) {
                let stage = if order.accepted { Stage::Accepted(self.epoch) } else { Stage::InDoubt(None) };
                self.entries.push(Entry {
                    order,
                    stage,
                    send_by: Time::default(),
                    max_size: 0,
                    pods: Vec::new(),
                    units: Vec::new(),
                });
            }
        }
        self.deletions.load(book.deletions);
        self.suspensions.load(book.suspensions);
        self.resumes.load(book.resumes);
        self.nodes.merge(book.nodes);
        for (group, mut stored) in book.groups {
            let own = self.records.remove(&group).unwrap_or_default();
            stored.backoff = own.backoff.into_iter().chain(stored.backoff).max_by_key(|backoff| backoff.failed_at);
            stored.rests_until = own.rests_until.max(stored.rests_until);
            self.touched.insert(group.clone());
            self.records.insert(group, stored);
        }
    }

    /// A read or a write failed. Orders that were not certainly written are never sent.
    pub fn lose_access(&mut self, now: Time, cause: String) {
        let failures = self.trouble.take().map_or(0, |(count, _)| count);
        self.access = Access::Unread(now + (FIRST_RETRY * ((1 << failures.min(16)) - 1)).min(LAST_RETRY));
        self.trouble = Some((failures + 1, cause));
        let unsent = self.entries.extract_if(.., |entry| matches!(entry.stage, Stage::Unwritten | Stage::Writing));
        self.touched.extend(unsent.map(|entry| entry.order.group));
        self.deletions.withdraw(|_| true);
        self.suspensions.withdraw(|_| true);
        self.resumes.withdraw(|_| true);
        self.unwritten = true;
    }

    /// Sends the orders that the book now holds, unless a limit or a hold has come up since they were decided.
    pub fn written(&mut self, now: Time, may_send: impl Fn(&Name) -> bool, out: &mut Vec<Action>) {
        (self.access, self.trouble) = (Access::Current, None);
        self.fences.stored = self.fences.writing;
        let mut withdrawn = Vec::new();
        for Entry { order, stage, send_by, .. } in self.entries.iter_mut().filter(|entry| entry.stage == Stage::Writing)
        {
            *stage = Stage::InDoubt(None);
            if now <= *send_by && may_send(&order.group) {
                out.push(Action::Order {
                    id: order.id,
                    group: order.group.clone(),
                    count: order.count,
                    create: order.create.clone(),
                    send_by: *send_by,
                });
            } else {
                withdrawn.push(order.id);
            }
        }
        withdrawn.into_iter().for_each(|id| self.answer(now, id, OrderOutcome::NotSent, out));
    }

    fn is_unwritten(&self) -> bool {
        let calls = self.deletions.is_unwritten() || self.suspensions.is_unwritten() || self.resumes.is_unwritten();
        self.unwritten || calls || self.nodes != self.stored.nodes
    }

    pub fn request(&mut self, now: Time, out: &mut Vec<Action>) {
        match self.access {
            Access::Unread(at) if at <= now => {
                self.access = Access::Reading;
                out.push(Action::ReadBook);
            }
            Access::Current if self.is_unwritten() => {
                self.unwritten = false;
                for entry in self.entries.iter_mut().filter(|entry| entry.stage == Stage::Unwritten) {
                    entry.stage = Stage::Writing;
                }
                self.prune(now);
                // The API server takes a write that changes nothing for no write at all.
                self.last_order.0 += u64::from(!self.is_stored(self.fences.wanted));
                self.fences.writing = self.fences.wanted;
                let orders = self.entries.iter().map(|entry| entry.order.clone()).collect();
                let book = OrderBook {
                    last_order: self.last_order,
                    orders,
                    deletions: self.deletions.write(),
                    suspensions: self.suspensions.write(),
                    resumes: self.resumes.write(),
                    nodes: self.nodes.clone(),
                    groups: self.records.clone(),
                };
                // A write that changes nothing would only make an overlapping leader write again.
                if book != self.stored || self.trouble.as_ref().is_some_and(|(failures, _)| *failures > 1) {
                    self.access = Access::Writing;
                    self.stored.clone_from(&book);
                    out.push(Action::WriteBook(book));
                }
            }
            _ => {}
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        if let Access::Unread(at) = self.access { Some(at) } else { None }
    }
}

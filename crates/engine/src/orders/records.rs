//! What the book remembers of each group: its failures, and how long it rests.

use plimsoll_model::{CloudError, Name, Time};

use super::Orders;
use crate::book::{Backoff, GroupRecord};
use crate::{Action, Notice};

/// Keeps the book small, whatever a cloud says.
const MAX_MESSAGE_BYTES: usize = 300;

impl Orders {
    /// Keeps the group's nodes from being drained before then.
    pub fn rest(&mut self, group: &Name, until: Time) {
        self.edit_record(group, |record| record.rests_until = record.rests_until.max(Some(until)));
    }

    pub fn rests_until(&self, group: &str, now: Time) -> Option<Time> {
        self.record(group)?.rests_until.filter(|&until| now < until)
    }

    pub fn record(&self, group: &str) -> Option<&GroupRecord> {
        self.records.get(group)
    }

    pub fn edit_record(&mut self, group: &Name, edit: impl FnOnce(&mut GroupRecord)) {
        let before = self.records.remove(group).unwrap_or_default();
        let mut after = before.clone();
        edit(&mut after);
        self.unwritten |= after != before;
        if after != GroupRecord::default() {
            self.records.insert(group.clone(), after);
        }
    }

    /// The group's last failure, unless it has been forgotten.
    pub fn backoff(&self, group: &str, now: Time) -> Option<&Backoff> {
        self.record(group)?.backoff.as_ref().filter(|_| Some(now) < self.forgets_failure(group))
    }

    pub fn forgets_failure(&self, group: &str) -> Option<Time> {
        self.record(group)?.backoff.as_ref().map(|last| last.until.max(last.failed_at + self.backoff.reset))
    }

    pub fn failures(&self, now: Time) -> impl Iterator<Item = (&Name, &Backoff)> {
        let failed = self.records.iter().filter(|(_, record)| record.backoff.is_some());
        failed.filter_map(move |(group, _)| Some((group, self.backoff(group, now)?)))
    }

    /// A failure no later than the last one has been counted already. One during a back-off does not double it.
    pub fn back_off(&mut self, group: &Name, at: Time, mut error: CloudError, timed_out: bool, out: &mut Vec<Action>) {
        let (length, timeouts) = match self.backoff(group, at) {
            Some(last) if at <= last.failed_at => return,
            Some(last) => (last.until.since(last.failed_at) * if at < last.until { 1 } else { 2 }, last.timeouts),
            None => (self.backoff.initial, 0),
        };
        let until = at + length.min(self.backoff.max);
        out.push(Action::Log(Notice::GroupFailed { group: group.clone(), error: error.clone(), timed_out, until }));
        error.message.truncate(error.message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let backoff = Backoff { failed_at: at, until, timeouts: timeouts + u32::from(timed_out), error };
        self.edit_record(group, |record| record.backoff = Some(backoff));
        self.touched.insert(group.clone());
    }

    /// Drops the records that no longer say anything, as those of deleted groups come to do.
    pub(super) fn prune(&mut self, now: Time) {
        let spent = |(group, record): (&Name, &GroupRecord)| {
            let idle = record.size == 0 && record.awaiting_since.is_none();
            (idle && self.backoff(group, now).is_none() && self.rests_until(group, now).is_none())
                .then(|| group.clone())
        };
        let spent: Vec<_> = self.records.iter().filter_map(spent).collect();
        spent.iter().for_each(|group| drop(self.records.remove(group)));
    }
}

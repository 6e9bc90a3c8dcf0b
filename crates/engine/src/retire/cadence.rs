//! How soon a change is reviewed. A review visits every node, so the more there are, the more changes share one.

use std::time::Duration;

use plimsoll_model::Time;

use crate::breather;

/// Changes that come together get one review, which never holds up a purchase that they call for.
const REVIEW_AFTER: Duration = Duration::from_secs(1);
/// Pods never stop changing, so for them the pause is that of a cluster this many times as large.
const CHURN_PATIENCE: usize = 100;
/// About what the quickest drain takes. A node that is found unneeded sooner would only join the end of the queue.
const PAUSE_PER_ROUND: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Cause {
    /// Buffers sit elsewhere, which the start of a drain does not check for itself.
    Units,
    /// Of anything but pods.
    Change,
    /// A node may be empty, and then goes ahead of any queue.
    Vacancy,
    /// Of pods, or of how many are wanted.
    Churn,
}

#[derive(Debug, Default)]
pub(super) struct Cadence {
    reviewed: Time,
    /// The nodes and moved pods in it.
    items: usize,
    /// The most that a queue may put a review off by.
    longest: Duration,
    /// Something has changed since.
    stirred: bool,
    /// For how many rounds of drains there are nodes that wait for their turn. Those go as steadily as pods do.
    pub rounds_queued: u32,
}

impl Cadence {
    pub fn reviewed(&mut self, now: Time, items: usize, longest: Duration) {
        *self = Self { reviewed: now, items, longest, stirred: false, ..*self };
    }

    pub fn has_queue(&self) -> bool {
        self.rounds_queued > 0
    }

    pub fn earliest(&self) -> Time {
        self.reviewed + breather::after(self.items)
    }

    /// Notes a change.
    pub fn next_review(&mut self, now: Time, cause: Cause) -> Time {
        self.stirred = true;
        let for_churn = breather::after(CHURN_PATIENCE * self.items);
        let pause = match cause {
            Cause::Units => Duration::ZERO,
            Cause::Change if !self.has_queue() => Duration::ZERO,
            Cause::Vacancy => for_churn,
            Cause::Change | Cause::Churn => for_churn.max((PAUSE_PER_ROUND * self.rounds_queued).min(self.longest)),
        };
        (now + REVIEW_AFTER).max(self.earliest()).max(self.reviewed + pause)
    }

    /// For the changes that were put off while the queue was longer.
    pub fn overdue_review(&mut self, now: Time) -> Option<Time> {
        self.stirred.then(|| self.next_review(now, Cause::Churn))
    }
}

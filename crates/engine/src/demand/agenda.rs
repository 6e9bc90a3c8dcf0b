//! Which classes the next decision is about, and when it is due.

use std::collections::BTreeSet;
use std::time::Duration;

use plimsoll_model::Time;

use crate::breather;
use crate::cluster::ClassId;

/// Pods that arrive together are packed together, but no pod waits a whole second for company.
const ARRIVALS: Patience = Patience { quiet: Duration::from_millis(25), at_most: Duration::from_millis(900) };
/// While the scheduler is filling new nodes, it is too early to tell which pods it will leave over.
const SCHEDULING: Patience = Patience { quiet: Duration::from_millis(400), at_most: Duration::from_secs(10) };
const RETRY_GAP: Duration = Duration::from_millis(500);
const CHURN_PATIENCE: usize = 10;

struct Patience {
    quiet: Duration,
    at_most: Duration,
}

#[derive(Debug, Default)]
struct Batch {
    classes: BTreeSet<ClassId>,
    opened: Time,
    stirred: Time,
}

impl Batch {
    fn add(&mut self, now: Time, class: ClassId) {
        if self.classes.is_empty() {
            self.opened = now;
        }
        self.classes.insert(class);
        self.stirred = now;
    }

    fn due(&self, patience: &Patience) -> Option<Time> {
        (!self.classes.is_empty()).then(|| (self.stirred + patience.quiet).min(self.opened + patience.at_most))
    }
}

#[derive(Debug)]
struct Retry {
    due: Time,
    /// Any other decision takes it along from then on.
    from: Time,
}

#[derive(Debug, Default)]
pub(crate) struct Agenda {
    arrivals: Batch,
    /// The scheduler gave their room to other pods.
    displaced: Batch,
    /// The nodes meant for them are not coming.
    urgent: BTreeSet<ClassId>,
    /// Nothing could be done for them. They wait for something to change.
    parked: BTreeSet<ClassId>,
    retry: Option<Retry>,
    retried: Time,
}

/// The classes of one decision.
pub(crate) struct Due {
    pub classes: BTreeSet<ClassId>,
    /// Some lost their room, so the plan for upcoming nodes is out of date.
    pub displaced: bool,
}

impl Agenda {
    pub fn arrived(&mut self, now: Time, class: ClassId) {
        self.arrivals.add(now, class);
    }

    pub fn displaced(&mut self, now: Time, class: ClassId) {
        self.displaced.add(now, class);
    }

    pub fn scheduler_is_busy(&mut self, now: Time) {
        self.displaced.stirred = now;
    }

    pub fn urgent(&mut self, class: ClassId) {
        self.urgent.insert(class);
    }

    pub fn park(&mut self, class: ClassId) {
        self.parked.insert(class);
    }

    pub fn parked(&self) -> impl Iterator<Item = ClassId> {
        self.parked.iter().copied()
    }

    pub fn forget(&mut self, class: ClassId) {
        for classes in [&mut self.arrivals.classes, &mut self.displaced.classes, &mut self.urgent, &mut self.parked] {
            classes.remove(&class);
        }
    }

    /// Something changed that may help what is parked. Under constant change, retries keep a gap.
    pub fn retry(&mut self, now: Time) {
        self.ask_retry(now.max(self.retried + RETRY_GAP.max(breather::after(self.parked.len()))), now);
    }

    /// The same for a pod that came to a node or left it. That never stops, and seldom makes a purchase possible.
    pub fn retry_for_churn(&mut self, now: Time) {
        let rested = self.retried + breather::after(CHURN_PATIENCE * self.parked.len());
        self.ask_retry(now.max(rested).max(self.retried + RETRY_GAP), rested);
    }

    pub fn retry_at_once(&mut self, now: Time) {
        self.ask_retry(now, now);
    }

    fn ask_retry(&mut self, due: Time, from: Time) {
        let retry = self.retry.get_or_insert(Retry { due, from });
        (retry.due, retry.from) = (retry.due.min(due), retry.from.min(from));
    }

    /// Whether pods wait for a decision that is at most a second away.
    pub fn is_gathering(&self) -> bool {
        !self.arrivals.classes.is_empty()
    }

    /// Waves allow for displaced pods. A lull in the scheduler is no reason to buy for those a second time.
    fn displaced_due(&self, last_wave: Option<Time>) -> Option<Time> {
        self.displaced.due(&SCHEDULING).map(|due| due.max(last_wave.unwrap_or_default()))
    }

    pub fn has_parked(&self) -> bool {
        !self.parked.is_empty()
    }

    pub fn deadline(&self, last_wave: Option<Time>) -> Option<Time> {
        let urgent = (!self.urgent.is_empty()).then(Time::default);
        let retry = self.retry.as_ref().map(|retry| retry.due);
        [urgent, self.arrivals.due(&ARRIVALS), self.displaced_due(last_wave), retry].into_iter().flatten().min()
    }

    pub fn take_due(&mut self, now: Time, last_wave: Option<Time>) -> Option<Due> {
        self.deadline(last_wave).filter(|&at| at <= now)?;
        let mut classes = std::mem::take(&mut self.urgent);
        let arrivals = self.arrivals.due(&ARRIVALS).is_some_and(|at| at <= now);
        if arrivals {
            classes.append(&mut self.arrivals.classes);
        }
        let displaced = self.displaced_due(last_wave).is_some_and(|at| at <= now);
        if displaced {
            classes.append(&mut self.displaced.classes);
        }
        // Parked pods take part in any decision after a change of supply, so that newer ones cannot jump the queue.
        if self.retry.take_if(|retry| retry.from <= now).is_some() {
            self.retried = now;
            classes.extend(self.parked.iter().filter(|class| !self.displaced.classes.contains(class)));
        }
        Some(Due { classes, displaced })
    }
}

//! When to read the cloud, which has no watch. One request is out at a time.

use std::collections::BTreeSet;
use std::time::Duration;

use plimsoll_model::{CloudError, Name, Time};

use crate::Action;
use crate::fleet::Fleet;
use crate::orders::{Epoch, Orders};

const SURVEY_EVERY: Duration = Duration::from_mins(1);
/// For groups with machines on the way, and for whatever could not be read.
const FOLLOW_UP_EVERY: Duration = Duration::from_secs(5);
/// Others resize groups too, so a purchase under a shared limit wants a survey at least this recent.
const FRESH_FOR: Duration = Duration::from_secs(2);
/// A reading lists every machine, so large groups whose machines change one by one are not read for each of them.
const PAUSE_PER_MACHINE: Duration = Duration::from_micros(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    Routine,
    /// No decision is made until it is done.
    BeforeDeciding,
}

#[derive(Debug, Default, PartialEq)]
enum Request {
    #[default]
    None,
    Groups,
    Sizes(Time, Epoch),
}

/// A survey reads the list of groups and then every size.
#[derive(Debug, Default)]
pub(crate) struct Readings {
    poll: bool,
    request: Request,
    survey_wanted: Option<Urgency>,
    survey_running: Option<Urgency>,
    surveyed: Option<Time>,
    sizes_wanted: BTreeSet<Name>,
    sizes_began: Time,
    /// A survey does not wait for it.
    no_sizes_before: Time,
    listed_once: bool,
    listing_error: Option<CloudError>,
}

impl Readings {
    pub fn new(poll: bool) -> Self {
        Self { poll, ..Self::default() }
    }

    pub fn want_survey(&mut self, urgency: Urgency) {
        self.survey_wanted = self.survey_wanted.max(Some(urgency));
    }

    pub fn want_sizes(&mut self, groups: impl IntoIterator<Item = Name>) {
        self.sizes_wanted.extend(groups);
    }

    pub fn holds_decisions(&self) -> bool {
        self.surveyed.is_none() || self.survey_wanted.max(self.survey_running) == Some(Urgency::BeforeDeciding)
    }

    pub fn is_surveying(&self) -> bool {
        self.survey_running.is_some()
    }

    pub fn has_surveyed(&self) -> bool {
        self.surveyed.is_some()
    }

    pub fn is_fresh(&self, now: Time) -> bool {
        !self.poll || self.surveyed.is_some_and(|at| now <= at + FRESH_FOR)
    }

    /// Why no group is known. Once they have been listed, the last list stands in.
    pub fn never_listed(&self) -> Option<&CloudError> {
        self.listing_error.as_ref().filter(|_| !self.listed_once)
    }

    /// The order book names a group that the last list lacks, so that list cannot stand in any more.
    pub fn distrust_listing(&mut self) {
        self.listed_once = false;
    }

    pub fn is_listing_current(&self) -> bool {
        self.listed_once && self.listing_error.is_none()
    }

    pub fn groups_read(&mut self, error: Option<CloudError>, fleet: &Fleet) {
        self.request = Request::None;
        self.listed_once |= error.is_none();
        self.listing_error = error;
        self.sizes_wanted.extend(fleet.listed_groups().map(|(name, _)| name.clone()));
        // A group that is listed for the first time may have machines that count against a limit.
        if fleet.groups_in_use().any(|(_, group)| !group.is_read() && group.unreadable.is_none()) {
            self.survey_running = self.survey_running.and(Some(Urgency::BeforeDeciding));
        }
    }

    /// When the reading that has just come back began.
    pub fn sizes_read(&mut self, machines: usize) -> (Time, Epoch) {
        self.no_sizes_before = self.sizes_began + PAUSE_PER_MACHINE * machines as u32;
        match std::mem::take(&mut self.request) {
            Request::Sizes(began, epoch) => (began, epoch),
            _ => Default::default(),
        }
    }

    /// Ends a survey whose sizes are all in. Returns whether it did.
    pub fn finish_survey(&mut self, now: Time, sizes_read: bool) -> bool {
        let done = self.request == Request::None && (sizes_read || self.sizes_wanted.is_empty());
        let finished = done && self.survey_running.take().is_some();
        if finished {
            self.surveyed = Some(now);
        }
        finished
    }

    fn next_survey(&self) -> Option<Time> {
        let pause =
            if self.listing_error.is_some() { Some(FOLLOW_UP_EVERY) } else { self.poll.then_some(SURVEY_EVERY) };
        Some(self.surveyed? + pause?)
    }

    /// Each group that needs another look, and when.
    fn follow_ups<'a>(&self, fleet: &'a Fleet, orders: &'a Orders) -> impl Iterator<Item = (&'a Name, Time)> {
        let (last, again) = (self.sizes_began, self.sizes_began + FOLLOW_UP_EVERY);
        let settling = orders.settle_times().map(move |(group, at)| (group, if at > last { at } else { again }));
        settling.chain(fleet.unsettled_groups(self.poll).map(move |group| (group, again)))
    }

    fn next_sizes(&self, fleet: &Fleet, orders: &Orders) -> Option<Time> {
        let wanted = (!self.sizes_wanted.is_empty()).then(Time::default);
        let first = wanted.or_else(|| self.follow_ups(fleet, orders).map(|(_, at)| at).min())?;
        Some(if self.is_surveying() { first } else { first.max(self.no_sizes_before) })
    }

    pub fn request(&mut self, now: Time, fleet: &Fleet, orders: &Orders, out: &mut Vec<Action>) {
        if self.request != Request::None {
            return;
        }
        if self.survey_running.is_none() {
            let routine = self.next_survey().filter(|&at| at <= now).map(|_| Urgency::Routine);
            self.survey_running = self.survey_wanted.take().or(routine);
            if self.survey_running.is_some() {
                self.request = Request::Groups;
                return out.push(Action::ReadGroups);
            }
        }
        if self.next_sizes(fleet, orders).is_some_and(|at| at <= now) {
            let mut groups = std::mem::take(&mut self.sizes_wanted);
            groups.extend(self.follow_ups(fleet, orders).map(|(group, _)| group.clone()));
            (self.request, self.sizes_began) = (Request::Sizes(now, orders.epoch()), now);
            out.push(Action::ReadSizes(groups.into_iter().collect()));
        }
    }

    pub fn deadline(&self, fleet: &Fleet, orders: &Orders) -> Option<Time> {
        let times = self.next_sizes(fleet, orders).into_iter().chain(self.next_survey());
        times.min().filter(|_| self.request == Request::None)
    }
}

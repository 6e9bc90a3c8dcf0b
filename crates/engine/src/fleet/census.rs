//! A group's machines that have no Node. One that joins costs nothing in the size of its group.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use plimsoll_model::{MachineState, Name, Time};

use super::group::{GroupState, MachineRecord};

#[derive(Debug, Default)]
pub(super) struct Nodeless {
    /// Those that are sound and have yet to join, by when they were first seen.
    awaited: BTreeMap<Time, BTreeSet<Name>>,
    others: BTreeSet<Name>,
}

impl Nodeless {
    pub fn insert(&mut self, id: &Name, machine: &MachineRecord) {
        if machine.joined || matches!(machine.state, MachineState::Deleting | MachineState::Failed(_)) {
            self.others.insert(id.clone());
        } else {
            self.awaited.entry(machine.since).or_default().insert(id.clone());
        }
    }

    pub fn remove(&mut self, id: &Name, machine: &MachineRecord) {
        self.others.remove(id);
        if self.awaited.get_mut(&machine.since).is_some_and(|ids| ids.remove(id) && ids.is_empty()) {
            self.awaited.remove(&machine.since);
        }
    }

    fn awaited(&self) -> impl Iterator<Item = (Time, u32)> {
        self.awaited.iter().map(|(&since, ids)| (since, ids.len() as u32))
    }
}

#[derive(Debug, Default)]
pub(super) struct Census {
    /// All of them, whatever their prospects.
    pub unregistered: u32,
    /// Those that should still register, by when they were first seen.
    pub expected: Vec<(Time, u32)>,
    /// Those that had a Node, or are being deleted.
    pub vanishing: u32,
    /// When the newest that never joined was first seen.
    pub newest: Option<Time>,
    /// The latest provisioning deadline that has passed, and the first that has not.
    pub missed: Option<Time>,
    pub next_deadline: Option<Time>,
    pub dead: Dead,
}

/// What counts against limits and will never be a node.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Dead {
    /// They failed, or have had no Node for the whole provisioning time. Each comes with when that began.
    pub machines: Vec<(Name, Time)>,
    /// Orders that the cloud has had no machine for in all that time.
    pub unfilled: u32,
    /// The group itself is auto-created, and has had nothing in it for a while.
    pub empty: bool,
}

impl GroupState {
    /// The machines that have no Node and are not being deleted.
    pub fn unregistered(&self) -> u32 {
        let others = self.nodeless.others.iter().filter(|id| self.has(id)).count() as u32;
        self.nodeless.awaited().map(|(_, count)| count).sum::<u32>() + others
    }

    /// Those that have one.
    pub fn registered(&self) -> u32 {
        self.live - self.unregistered()
    }

    pub(super) fn census(&self, now: Time, provision_time: Duration) -> Census {
        let is_overdue = |since: Time| since + provision_time <= now;
        let unfilled = (self.unfilled() > 0).then_some((self.unfilled_since, self.unfilled()));
        let awaited: Vec<_> = self.nodeless.awaited().chain(unfilled).collect();
        let unregistered = awaited.iter().map(|(_, count)| count).sum::<u32>() + self.nodeless.others.len() as u32;
        let mut census = Census { unregistered, ..Census::default() };
        census.dead.unfilled = if is_overdue(self.unfilled_since) { self.unfilled() } else { 0 };
        for (&since, ids) in self.nodeless.awaited.iter().take_while(|&(&since, _)| is_overdue(since)) {
            census.dead.machines.extend(ids.iter().map(|id| (id.clone(), since)));
        }
        let mut orphaned = Vec::new();
        for (id, machine) in self.nodeless.others.iter().map(|id| (id, &self.machines[id])) {
            census.vanishing += u32::from(machine.joined || machine.state == MachineState::Deleting);
            match machine.state {
                MachineState::Deleting => continue,
                MachineState::Failed(_) => {}
                _ => orphaned.push(machine.since),
            }
            if is_overdue(machine.since) || matches!(machine.state, MachineState::Failed(_)) {
                census.dead.machines.push((id.clone(), machine.since));
            }
        }
        census.dead.machines.sort_unstable();
        let starts = || awaited.iter().map(|&(since, _)| since);
        let deadline = |since: Time| since + provision_time;
        census.expected = awaited.iter().copied().filter(|&(since, _)| !is_overdue(since)).collect();
        census.expected.sort_unstable();
        census.newest = starts().max();
        census.missed = starts().filter(|&since| is_overdue(since)).max().map(deadline);
        census.next_deadline = starts().chain(orphaned).filter(|&since| !is_overdue(since)).min().map(deadline);
        census
    }
}

//! A node group, and the machines that it has or is about to have.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use plimsoll_model::{
    CloudError, Group, GroupOptions, GroupSize, Machine, MachineState, Name, NodeTemplate, Recipe, SuspendBar, Time,
};

use super::template::{Learned, Template};
use crate::classes::Rank;
use crate::cluster::NodeId;
use crate::ledger::Footprint;

#[derive(Debug)]
pub(crate) struct MachineRecord {
    pub state: MachineState,
    /// When it was first seen or, once it has joined, when it lost its Node.
    pub since: Time,
    pub joined: bool,
}

#[derive(Debug, Default)]
pub(crate) struct GroupState {
    pub spec: Group,
    /// How to create it, for as long as some pod could want it.
    pub recipe: Option<Recipe>,
    /// The provider has not listed it yet.
    pub unborn: bool,
    pub rank: Rank,
    /// Its own, under its class's.
    pub options: GroupOptions,
    /// Since when it has been auto-created and empty.
    pub(super) empty_since: Option<Time>,
    /// When the provider's template last changed.
    pub(super) promised_since: Time,
    /// When the provider stopped listing it.
    pub(super) unlisted: Option<Time>,
    pub target: u32,
    pub machines: BTreeMap<Name, MachineRecord>,
    /// How many of them are not being deleted.
    pub(super) live: u32,
    /// When the target last rose further above the machines that have names.
    pub(super) unfilled_since: Time,
    pub unreadable: Option<CloudError>,
    /// Its size has been read since the order book was.
    pub(super) verified: bool,
    pub(super) ever_read: bool,
    /// Its ready nodes, by age.
    pub(super) ready: BTreeSet<(Time, Name)>,
    pub(super) starting: BTreeSet<Name>,
    /// Those that have a posture.
    pub berths: BTreeSet<Name>,
    /// When each of the machines that should still register was first seen, oldest first.
    pub(super) expected_since: Vec<(Time, u32)>,
    pub(super) vanishing: u32,
    pub(super) learned: Option<Learned>,
    pub template: Option<Arc<Template>>,
    /// One planned node for each machine that is expected to register, oldest first.
    pub stand_ins: VecDeque<NodeId>,
}

/// A group's machines that have no Node.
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
    pub(super) fn deleting(&self) -> u32 {
        self.machines.len() as u32 - self.live
    }

    /// Whether the machine is in the group and not being deleted.
    pub fn has(&self, machine: &str) -> bool {
        self.machines.get(machine).is_some_and(|machine| machine.state != MachineState::Deleting)
    }

    pub fn is_read(&self) -> bool {
        self.verified
    }

    /// By the last reading, without orders.
    pub fn size(&self) -> u32 {
        self.target.max(self.live)
    }

    /// The machines that should still become ready nodes.
    pub fn awaited(&self) -> u32 {
        (self.stand_ins.len() + self.starting.len()) as u32
    }

    /// The part of the target that the cloud has no machines for.
    pub fn unfilled(&self) -> u32 {
        self.target.saturating_sub(self.live)
    }

    /// New machines count as first seen at `since`. Returns the machines that came, went or changed state.
    pub(super) fn read(&mut self, size: GroupSize, since: Time) -> Vec<Name> {
        let unfilled = self.unfilled();
        let mut listed = size.machines;
        listed.sort_by(|one, other| one.id.cmp(&other.id));
        listed.dedup_by(|one, other| one.id == other.id);
        // Both are in order, so one walk finds the few that differ.
        let mut known = self.machines.iter_mut().peekable();
        let (mut changed, mut new, mut gone) = (Vec::new(), Vec::new(), Vec::new());
        for Machine { id, state } in listed {
            gone.extend(std::iter::from_fn(|| known.next_if(|(other, _)| **other < id)).map(|(id, _)| id.clone()));
            match known.next_if(|(other, _)| **other == id) {
                Some((_, record)) if record.state == state => continue,
                Some((_, record)) => record.state = state,
                None => new.push((id.clone(), MachineRecord { state, since, joined: false })),
            }
            changed.push(id);
        }
        gone.extend(known.map(|(id, _)| id.clone()));
        gone.iter().for_each(|id| drop(self.machines.remove(id)));
        self.machines.extend(new);
        changed.append(&mut gone);
        self.live = self.machines.values().filter(|machine| machine.state != MachineState::Deleting).count() as u32;
        self.target = size.target;
        if self.unfilled() > unfilled {
            self.unfilled_since = since;
        }
        (self.unreadable, self.verified, self.ever_read) = (None, true, true);
        changed
    }

    pub(super) fn census(&self, now: Time, provision_time: Duration, has_node: impl Fn(&Name) -> bool) -> Census {
        let mut census = Census { unregistered: self.unfilled(), ..Census::default() };
        let is_overdue = |since: Time| since + provision_time <= now;
        let mut awaited = Vec::from_iter((self.unfilled() > 0).then_some((self.unfilled_since, self.unfilled())));
        let mut orphaned = Vec::new();
        census.dead.unfilled = if is_overdue(self.unfilled_since) { self.unfilled() } else { 0 };
        for (id, machine) in self.machines.iter().filter(|(id, _)| !has_node(id)) {
            census.unregistered += 1;
            census.vanishing += u32::from(machine.joined || machine.state == MachineState::Deleting);
            match machine.state {
                MachineState::Deleting => continue,
                MachineState::Failed(_) => {}
                _ if machine.joined => orphaned.push(machine.since),
                _ => awaited.push((machine.since, 1)),
            }
            if is_overdue(machine.since) || matches!(machine.state, MachineState::Failed(_)) {
                census.dead.machines.push((id.clone(), machine.since));
            }
        }
        let starts = || awaited.iter().map(|&(since, _)| since);
        let deadline = |since: Time| since + provision_time;
        census.expected = awaited.iter().copied().filter(|&(since, _)| !is_overdue(since)).collect();
        census.expected.sort_unstable();
        census.newest = starts().max();
        census.missed = starts().filter(|&since| is_overdue(since)).max().map(deadline);
        census.next_deadline = starts().chain(orphaned).filter(|&since| !is_overdue(since)).min().map(deadline);
        census
    }

    pub fn suspend_bar(&self) -> Option<SuspendBar> {
        self.spec.suspend_bar.or_else(|| self.looks().find_map(SuspendBar::of))
    }

    pub(super) fn is_switching(&self) -> bool {
        self.machines.values().any(|machine| matches!(machine.state, MachineState::Suspending | MachineState::Resuming))
    }

    fn looks(&self) -> impl Iterator<Item = &NodeTemplate> {
        self.spec.template.iter().chain(self.learned.as_ref().map(|learned| &learned.node))
    }

    /// Each way that a new machine may look to a limit.
    pub(super) fn footprints(&self) -> Vec<Footprint> {
        self.looks()
            .map(|look| Footprint {
                labels: look.labels.clone(),
                capacity: look.capacity.clone(),
                draw: self.spec.draw,
            })
            .collect()
    }
}

//! A node group, and the machines that it has or is about to have.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use plimsoll_model::{
    CloudError, Group, GroupOptions, GroupSize, Machine, MachineState, Name, NodeTemplate, Recipe, SuspendBar, Time,
};

use super::census::Nodeless;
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
    /// Some of them are being suspended or resumed.
    pub(super) is_switching: bool,
    pub(super) nodeless: Nodeless,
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
    pub(super) fn read(&mut self, size: GroupSize, since: Time, has_node: impl Fn(&Name) -> bool) -> Vec<Name> {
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
        self.recount(has_node);
        self.target = size.target;
        if self.unfilled() > unfilled {
            self.unfilled_since = since;
        }
        (self.unreadable, self.verified, self.ever_read) = (None, true, true);
        changed
    }

    fn recount(&mut self, has_node: impl Fn(&Name) -> bool) {
        (self.live, self.is_switching, self.nodeless) = Default::default();
        for (id, machine) in &self.machines {
            self.live += u32::from(machine.state != MachineState::Deleting);
            self.is_switching |= matches!(machine.state, MachineState::Suspending | MachineState::Resuming);
            if !has_node(id) {
                self.nodeless.insert(id, machine);
            }
        }
    }

    /// The machine has got a Node, or lost it.
    pub(super) fn set_has_node(&mut self, now: Time, id: &Name, has_node: bool) {
        let Some(machine) = self.machines.get_mut(id) else { return };
        self.nodeless.remove(id, machine);
        if !has_node {
            machine.since = now;
            self.nodeless.insert(id, machine);
        }
    }

    pub fn suspend_bar(&self) -> Option<SuspendBar> {
        self.spec.suspend_bar.or_else(|| self.looks().find_map(SuspendBar::of))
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

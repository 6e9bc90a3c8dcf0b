//! Groups, machines and nodes, and which belongs to which.
//!
//! Observations only mark what they touch. [`Fleet::sync`] then brings the cluster, the claims and the ledger in line.

mod census;
mod group;
mod node;
mod sync;
mod template;
mod unborn;

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::well_known::CANDIDATE_TAINT;
use plimsoll_model::{CloudError, Group, GroupPriorities, GroupSize, MachineState, Name, Node, Time};
use rustc_hash::FxHashMap;

pub(crate) use self::census::Dead;
pub(crate) use self::group::GroupState;
pub(crate) use self::node::{NodeState, Phase, Posture};
pub(crate) use self::sync::World;
pub(crate) use self::template::Template;
use self::unborn::Nursery;
use crate::classes::Classes;
use crate::cluster::{Cluster, NodeId, Tier};
use crate::directory::Directory;
use crate::orders::Orders;
use crate::{Action, NodeSettings, Notice, PrioritySource, Settings};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Node(Name),
    Group(Name),
}

#[derive(Debug, Default)]
pub(crate) struct Fleet {
    settings: NodeSettings,
    classes: Classes,
    priorities: GroupPriorities,
    nursery: Nursery,
    nodes: Directory<NodeState>,
    groups: BTreeMap<Name, Box<GroupState>>,
    /// All but those that could merely be created, which can be a hundred times as many.
    in_use: BTreeSet<Name>,
    /// By machine id.
    node_of: FxHashMap<Name, Name>,
    group_of: FxHashMap<Name, Name>,
    departed: Vec<NodeState>,
    stale_nodes: BTreeSet<Name>,
    stale_groups: BTreeSet<Name>,
    timers: BTreeSet<(Time, Subject)>,
    /// Groups with machines on their way in or out.
    changing: BTreeSet<Name>,
    unreadable: BTreeSet<Name>,
    /// Groups that are not listed, and that the order book says have machines.
    rumoured: BTreeSet<Name>,
    /// What each group has that will never be a node.
    dead: BTreeMap<Name, Dead>,
    /// The nodes that should be ready by now and are not.
    failing: BTreeSet<Name>,
    /// Something that a purchase depends on has changed.
    supply_changed: bool,
    serials: u64,
}

/// Our own soft taint decides nothing, and must not set off the next review.
fn differ_in_soft_taint_alone(known: &mut Node, new: &mut Node) -> bool {
    let taints = [std::mem::take(&mut known.taints), std::mem::take(&mut new.taints)];
    let [old_taints, new_taints] = taints.each_ref().map(|all| all.iter().filter(|taint| taint.key != CANDIDATE_TAINT));
    let same = known == new && old_taints.eq(new_taints);
    [known.taints, new.taints] = taints;
    same
}

impl Fleet {
    pub fn new(settings: &Settings) -> Self {
        let mut fleet = Self { settings: settings.nodes.clone(), ..Self::default() };
        fleet.nursery.settings = settings.creation;
        if let PrioritySource::Given(priorities) = &settings.purchase.priorities {
            fleet.set_priorities(priorities.clone());
        }
        fleet
    }

    pub fn set_priorities(&mut self, priorities: GroupPriorities) {
        self.priorities = priorities;
        self.touch_groups();
    }

    /// Returns whether it is new and belongs to no known machine.
    pub fn set_node(&mut self, now: Time, node: Node) -> bool {
        let mut node = Node { standby: node.standby.clone(), ..node.with_standby(None) };
        if let Some(NodeState { node: known, .. }) = self.nodes.get_mut(&node.name) {
            if differ_in_soft_taint_alone(known, &mut node) {
                *known = node;
                return false;
            }
            if known.uid != node.uid {
                self.remove_node(now, &node.name);
            }
        }
        let (name, machine) = (node.name.clone(), node.provider_id.clone());
        let stranger = !machine.is_empty()
            && self.node_of.insert(machine.clone(), name.clone()).is_none()
            && !self.group_of.contains_key(&machine);
        match self.nodes.get_mut(&name) {
            Some(state) => state.node = node,
            None => self.nodes.insert(name.clone(), NodeState::new(node)),
        }
        self.set_has_node(now, &machine, true);
        self.stale_nodes.insert(name);
        stranger
    }

    fn set_has_node(&mut self, now: Time, machine: &Name, has_node: bool) {
        if let Some(group) = self.group_of.get(machine).and_then(|group| self.groups.get_mut(group)) {
            group.set_has_node(now, machine, has_node);
        }
    }

    /// Returns its group.
    pub fn remove_node(&mut self, now: Time, name: &Name) -> Option<Name> {
        let state = self.nodes.remove(name)?;
        self.failing.remove(name);
        let (machine, group) = (&state.node.provider_id, state.group.clone());
        if self.node_of.get(machine) == Some(name) {
            self.node_of.remove(machine);
            self.set_has_node(now, machine, false);
        }
        self.departed.push(state);
        group
    }

    /// Something that runs on every node, or its CSINode, has changed there.
    pub fn touch_node(&mut self, name: &Name) {
        self.stale_nodes.insert(name.clone());
    }

    pub fn touch_groups(&mut self) {
        self.stale_groups.extend(self.groups.keys().cloned());
    }

    pub fn set_groups(&mut self, now: Time, listed: Vec<Group>) {
        let names: BTreeSet<_> = listed.iter().map(|group| group.name.clone()).collect();
        for name in self.in_use.difference(&names) {
            if let Some(group) = self.groups.get_mut(name).filter(|group| group.unlisted.is_none() && !group.unborn) {
                group.unlisted = Some(now);
                self.stale_groups.insert(name.clone());
                self.supply_changed = true;
            }
        }
        self.in_use.extend(names);
        for spec in listed {
            let group = self.groups.entry(spec.name.clone()).or_default();
            let born = std::mem::take(&mut group.unborn);
            group.verified &= !born || group.ever_read;
            if group.unlisted.take().is_none() && !born && group.spec == spec {
                continue;
            }
            if group.spec.template.is_some() && spec.template.is_some() && group.spec.template != spec.template {
                (group.promised_since, group.learned) = (now, None);
            }
            self.stale_groups.insert(spec.name.clone());
            self.stale_nodes.extend(group.starting.iter().cloned());
            if group.spec.draw != spec.draw {
                self.stale_nodes.extend(group.machines.keys().filter_map(|machine| self.node_of.get(machine)).cloned());
            }
            self.supply_changed = true;
            group.spec = spec;
        }
    }

    /// If it was read, returns the group's size and the machines that came, went or changed state.
    pub fn set_size(
        &mut self,
        now: Time,
        name: &Name,
        size: Result<GroupSize, CloudError>,
        is_listing_current: bool,
        orders: &mut Orders,
        out: &mut Vec<Action>,
    ) -> Option<(u32, Vec<Name>)> {
        // A group that is gone has nothing left to land in. One that has only not been listed yet is read again.
        let Some(group) = self.groups.get_mut(name) else {
            return (is_listing_current || size.is_ok_and(|size| size == GroupSize::default())).then(Default::default);
        };
        self.stale_groups.insert(name.clone());
        if !group.ever_read && size.is_ok() == group.unreadable.is_some() {
            self.stale_nodes
                .extend(self.nodes.iter().filter(|(_, state)| state.group.is_none()).map(|(name, _)| name.clone()));
        }
        self.supply_changed |= size.is_ok() == group.unreadable.is_some() || (size.is_ok() && !group.verified);
        let size = match size {
            Ok(size) => size,
            Err(error) => {
                if self.unreadable.insert(name.clone()) {
                    out.push(Action::Log(Notice::GroupUnreadable { group: name.clone(), error: error.clone() }));
                }
                group.unreadable = Some(error);
                return None;
            }
        };
        self.unreadable.remove(name);
        let remembered = orders.record(name).and_then(|record| record.awaiting_since).filter(|_| !group.ever_read);
        let changed = group.read(size, remembered.unwrap_or(now), |id| self.node_of.contains_key(id));
        for id in &changed {
            match group.machines.get(id).map(|machine| &machine.state) {
                None => drop(self.group_of.remove(id)),
                Some(state) => {
                    self.group_of.insert(id.clone(), name.clone());
                    if let MachineState::Failed(error) = state
                        && orders.backoff(name, now).is_none_or(|backoff| backoff.until <= now)
                    {
                        orders.back_off(name, now, error.clone(), false, out);
                    }
                }
            }
            self.stale_nodes.extend(self.node_of.get(id).cloned());
        }
        Some((group.size(), changed))
    }

    /// Another leader may have bought since these sizes were read.
    pub fn distrust_sizes(&mut self) {
        for (name, group) in self.groups.iter_mut().filter(|(_, group)| !group.unborn) {
            group.verified = false;
            self.stale_groups.insert(name.clone());
        }
        // A group that is listed next for the first time must be read, whatever was read of it before.
        self.groups.values_mut().filter(|group| group.unborn).for_each(|group| group.ever_read = false);
    }

    pub fn groups(&self) -> impl Iterator<Item = (&Name, &GroupState)> {
        self.groups.iter().map(|(name, group)| (name, &**group)).filter(|(_, group)| group.unlisted.is_none())
    }

    /// Those that exist, or that have machines planned or on order.
    pub fn groups_in_use(&self) -> impl Iterator<Item = (&Name, &GroupState)> {
        self.in_use.iter().map(|name| (name, self.group(name))).filter(|(_, group)| group.unlisted.is_none())
    }

    pub fn group(&self, name: &str) -> &GroupState {
        &self.groups[name]
    }

    /// One of [`Self::groups`].
    pub fn named(&self, name: &str) -> Option<(&Name, &GroupState)> {
        let (name, group) = self.groups.get_key_value(name)?;
        group.unlisted.is_none().then_some((name, group))
    }

    pub fn find_group(&self, name: &str) -> Option<&GroupState> {
        self.groups.get(name).map(Box::as_ref)
    }

    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &NodeState> {
        self.nodes.values()
    }

    pub fn node(&self, name: &str) -> Option<&NodeState> {
        self.nodes.get(name)
    }

    /// The node's group, if the provider still lists it.
    pub fn group_of(&self, state: &NodeState) -> Option<&GroupState> {
        self.find_group(state.group.as_ref()?).filter(|group| group.unlisted.is_none())
    }

    pub fn node_of(&self, machine: &str) -> Option<&Name> {
        self.node_of.get(machine)
    }

    pub fn machine_state(&self, group: &str, machine: &str) -> Option<&MachineState> {
        Some(&self.groups.get(group)?.machines.get(machine)?.state)
    }

    /// The group's standby nodes whose machines are not being deleted.
    pub fn on_standby(&self, group: &GroupState) -> u32 {
        let nodes = group.berths.iter().filter_map(|name| self.nodes.get(name));
        nodes.filter(|state| state.is_on_standby() && group.has(&state.node.provider_id)).count() as u32
    }

    /// The group's nodes that are starting, or are ready and might still have been.
    pub fn young_nodes<'a>(&'a self, group: &'a GroupState, now: Time) -> impl Iterator<Item = &'a NodeState> {
        let ready =
            group.ready.iter().rev().take_while(move |(created, _)| now < *created + self.settings.startup_time);
        ready.map(|(_, name)| name).chain(&group.starting).filter_map(|name| self.nodes.get(name))
    }

    /// The group's nodes that are starting or planned, each with when it was ordered.
    pub fn arrivals<'a>(&'a self, group: &'a GroupState, now: Time) -> impl Iterator<Item = (NodeId, Time)> {
        let starting = group.starting.iter().filter_map(|name| {
            let state = self.nodes.get(name)?;
            Some((state.id?, group.machines.get(&state.node.provider_id)?.since.min(state.node.created)))
        });
        let times = group.expected_since.iter().flat_map(|&(since, count)| std::iter::repeat_n(since, count as usize));
        starting.chain(group.stand_ins.iter().copied().zip(times.chain(std::iter::repeat(now))))
    }

    /// How many machines of each group have lost their Node, or are being deleted without one.
    pub fn vanishing(&self) -> impl Iterator<Item = (&Name, u32)> {
        self.groups_in_use().map(|(name, group)| (name, group.vanishing)).filter(|&(_, machines)| machines > 0)
    }

    pub fn note_use(&mut self, node: &Name) {
        self.nodes.get_mut(node).into_iter().for_each(|state| state.used = true);
    }

    pub fn set_posture(&mut self, name: &Name, posture: Option<Posture>) {
        if let Some(state) = self.nodes.get_mut(name).filter(|state| state.posture != posture) {
            state.posture = posture;
            self.stale_nodes.insert(name.clone());
        }
    }

    pub fn has_node(&self, machine: &str) -> bool {
        self.node_of.contains_key(machine)
    }

    pub fn has_machine(&self, state: &NodeState) -> bool {
        self.is_alive(&state.node.provider_id)
    }

    /// Whether the machine is in a group and not being deleted.
    pub fn is_alive(&self, machine: &str) -> bool {
        self.group_of.get(machine).and_then(|group| self.groups.get(group)).is_some_and(|group| group.has(machine))
    }

    /// Whether some node's group may be unknown only because it could never be read.
    pub fn has_blind_spot(&self) -> bool {
        self.unreadable.iter().any(|name| !self.groups[name].ever_read)
    }

    pub fn failing(&self) -> usize {
        self.failing.len()
    }

    pub fn dead(&self) -> &BTreeMap<Name, Dead> {
        &self.dead
    }

    /// From the next sync on, everything else is judged as if the node were gone.
    pub fn set_draining(&mut self, name: &Name, draining: bool) {
        if let Some(state) = self.nodes.get_mut(name) {
            state.draining = draining;
            self.stale_nodes.insert(name.clone());
        }
    }

    pub fn listed_groups(&self) -> impl Iterator<Item = (&Name, &GroupState)> {
        self.groups_in_use().filter(|(_, group)| !group.unborn)
    }

    /// The groups that could not be read, and those that are changing if asked for.
    pub fn unsettled_groups(&self, changing_too: bool) -> impl Iterator<Item = &Name> {
        self.unreadable.iter().chain(&self.rumoured).chain(self.changing.iter().filter(move |_| changing_too))
    }

    pub fn next_serial(&mut self) -> u64 {
        self.serials += 1;
        self.serials
    }

    /// A planned node of a group that has a template. It stays only if the group turns out to expect a machine.
    pub fn spawn_stand_in(&mut self, cluster: &mut Cluster, template: &Template) -> NodeId {
        let node = template.spawn(cluster, self.next_serial());
        cluster.set_tier(node, Some(Tier::Upcoming));
        node
    }

    pub fn stand_ins_mut(&mut self, group: &Name) -> &mut std::collections::VecDeque<NodeId> {
        self.stale_groups.insert(group.clone());
        self.in_use.insert(group.clone());
        &mut self.groups.get_mut(group).expect("an offer is of a known group").stand_ins
    }

    pub fn deadline(&self) -> Option<Time> {
        self.timers.first().map(|(at, _)| *at)
    }
}

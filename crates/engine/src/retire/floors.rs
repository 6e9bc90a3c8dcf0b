//! What may still be removed before the minimum of a group, a class or the cluster is reached.

use std::collections::BTreeMap;

use plimsoll_model::{Draw, Name};

use crate::fleet::{Fleet, GroupState, NodeState, Phase};
use crate::ledger::Footprint;
use crate::minimums::counts_toward;
use crate::{StayReason, Total};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Floor {
    Group(Name),
    /// For a standby node. A cloud may refuse to take the group below its minimum, whatever the machines are for.
    GroupWithStandby(Name),
    /// With one of its priorities, or as a whole.
    Class(Name, Option<usize>),
}

#[derive(Clone)]
pub(super) struct Floors {
    /// Each is worked out when it is first asked about.
    spare_nodes: BTreeMap<Floor, i64>,
    spare_totals: Vec<(Name, i64)>,
}

fn amount(state: &NodeState, resource: &str) -> i64 {
    let footprint = Footprint::of(&state.node, Draw::default());
    if state.node.is_virtual() || state.is_on_standby() { 0 } else { footprint.amount(resource) }
}

/// Those that the node counts toward, each with its least number of nodes.
fn floors_of(fleet: &Fleet, state: &NodeState) -> Vec<(Floor, u32)> {
    let Some(group) = fleet.group_of(state) else { return Vec::new() };
    let floor = if state.is_on_standby() { Floor::GroupWithStandby } else { Floor::Group };
    let mut floors =
        Vec::from_iter((group.spec.min_size > 0).then(|| (floor(group.spec.name.clone()), group.spec.min_size)));
    let class = group.rank.class.as_ref().filter(|_| !state.is_on_standby());
    if let Some((class, spec)) = class.zip(fleet.classes().spec_of(&group.rank)) {
        let own = group.rank.priority.and_then(|index| Some((Some(index), spec.priorities.get(index)?.min_nodes)));
        let minimums = own.into_iter().chain([(None, spec.min_nodes)]).filter(|&(_, nodes)| nodes > 0);
        floors.extend(minimums.map(|(priority, nodes)| (Floor::Class(class.clone(), priority), nodes)));
    }
    floors
}

impl Floors {
    /// With the `leaving` nodes gone already.
    pub fn new<'a>(fleet: &'a Fleet, totals: &[Total], leaving: impl Iterator<Item = &'a NodeState>) -> Self {
        let spare = |total: &Total| {
            let staying = fleet.nodes().filter(|state| state.phase != Phase::Leaving);
            (total.resource.clone(), staying.map(|state| amount(state, &total.resource)).sum::<i64>() - total.min)
        };
        let spare_totals = totals.iter().filter(|total| total.min > 0).map(spare).collect();
        let mut floors = Self { spare_nodes: BTreeMap::new(), spare_totals };
        leaving.filter(|state| fleet.has_machine(state)).for_each(|state| floors.count(fleet, state, -1));
        floors
    }

    /// Machines that have not joined, or are on standby, do not make up for nodes.
    fn spare(&mut self, fleet: &Fleet, floor: &Floor, least: u32) -> &mut i64 {
        let nodes =
            |group: &GroupState| i64::from(group.registered().min(group.target)) - i64::from(fleet.on_standby(group));
        self.spare_nodes.entry(floor.clone()).or_insert_with(|| match floor {
            Floor::Group(name) => nodes(fleet.group(name)) - i64::from(least),
            Floor::GroupWithStandby(name) => {
                nodes(fleet.group(name)) + i64::from(fleet.on_standby(fleet.group(name))) - i64::from(least)
            }
            Floor::Class(class, priority) => {
                let members = fleet.groups_in_use().filter(|(_, group)| counts_toward(&group.rank, class, *priority));
                members.map(|(_, group)| nodes(group)).sum::<i64>() - i64::from(least)
            }
        })
    }

    fn count(&mut self, fleet: &Fleet, state: &NodeState, change: i64) {
        floors_of(fleet, state).iter().for_each(|(floor, least)| *self.spare(fleet, floor, *least) += change);
    }

    /// Counts a node of that group that is on its way, as far as its class goes.
    pub fn expect(&mut self, fleet: &Fleet, group: &GroupState, nodes: u32) {
        for (class, priority, least) in fleet.classes().minimums() {
            if counts_toward(&group.rank, class, priority) {
                *self.spare(fleet, &Floor::Class(class.clone(), priority), least) += i64::from(nodes);
            }
        }
    }

    /// Whether that many more nodes like this one may go. With none, it asks about a node that is leaving already.
    pub fn check(&mut self, fleet: &Fleet, state: &NodeState, nodes: i64) -> Result<(), StayReason> {
        for (floor, least) in floors_of(fleet, state) {
            match floor {
                _ if *self.spare(fleet, &floor, least) >= nodes => {}
                Floor::Group(_) | Floor::GroupWithStandby(_) => return Err(StayReason::MinSize(least)),
                Floor::Class(class, _) => return Err(StayReason::ClassMinimum(class, least)),
            }
        }
        let short = |(resource, spare): &&(Name, i64)| {
            let amount = amount(state, resource);
            amount > 0 && *spare < amount * nodes
        };
        self.spare_totals.iter().find(short).map_or(Ok(()), |(name, _)| Err(StayReason::ClusterMinimum(name.clone())))
    }

    pub fn take(&mut self, fleet: &Fleet, state: &NodeState) {
        self.count(fleet, state, -1);
        self.spare_totals.iter_mut().for_each(|(resource, spare)| *spare -= amount(state, resource));
    }
}

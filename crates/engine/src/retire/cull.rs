//! Removes what will never be a node: failed machines, those that did not join, orders that were not filled,
//! and auto-created groups that are empty.

use std::collections::BTreeMap;
use std::time::Duration;

use plimsoll_model::{MachineRef, MachineState, Name, Time};
use rustc_hash::FxHashMap;

use crate::Shrink;
use crate::fleet::{Dead, Fleet};
use crate::orders::Orders;

/// Between two calls for one group, so that a cloud that refuses is not hammered.
const FIRST_GAP: Duration = Duration::from_secs(30);
const LONGEST_GAP: Duration = Duration::from_mins(15);
const PUNCTUAL: Duration = Duration::from_secs(5);
/// A Node may be a little older than our first sight of its machine.
const REGISTRATION_SLACK: Duration = Duration::from_mins(2);

#[derive(Debug, Default)]
pub(super) struct Cull {
    looks: BTreeMap<Name, Look>,
    /// Nodes that pods have been bound to and that the watch has yet to show, each with when that was first and last seen.
    rumours: FxHashMap<Name, (Time, Time)>,
}

/// Machines that seemed dead, as they were then.
type Suspects = BTreeMap<Name, MachineState>;

/// The last one at a group.
#[derive(Debug)]
struct Look {
    next: Time,
    /// After the next call.
    gap: Duration,
    dead: Suspects,
}

fn last_segment(id: &str) -> &str {
    id.rsplit('/').next().unwrap_or(id)
}

/// Whether the machine may be behind a Node whose `providerID` is missing or spelt another way.
fn may_have_node(fleet: &Fleet, machine: &str, since: Time) -> bool {
    let mut strangers = fleet.nodes().filter(|state| state.group.is_none()).map(|state| &state.node);
    strangers.any(|node| {
        let namesake = |name: &str| name.eq_ignore_ascii_case(last_segment(machine));
        namesake(&node.name)
            || namesake(last_segment(&node.provider_id))
            || (node.provider_id.is_empty() && since <= node.created + REGISTRATION_SLACK)
    })
}

impl Cull {
    /// A pod has come to a node that is not known.
    pub fn hear_of(&mut self, now: Time, node: &Name) {
        self.rumours.entry(node.clone()).or_insert((now, now)).1 = now;
    }

    pub fn forget_rumours(&mut self, now: Time, fleet: &Fleet) {
        self.rumours.retain(|node, (_, last)| fleet.node(node).is_none() && now < *last + LONGEST_GAP);
    }

    pub fn run(&mut self, now: Time, fleet: &Fleet, orders: &mut Orders) {
        self.looks.retain(|group, _| fleet.dead().contains_key(group));
        for (name, dead) in fleet.dead() {
            let last =
                self.looks.entry(name.clone()).or_insert(Look { next: now, gap: FIRST_GAP, dead: Suspects::new() });
            if now < last.next {
                continue;
            }
            // An old rumour is of a workload that names a node which is gone.
            let is_behind = self.rumours.values().any(|&(first, _)| now < first + REGISTRATION_SLACK);
            // A look that comes late follows a time in which nothing was watched.
            let is_current = now <= last.next + PUNCTUAL && !is_behind;
            let suspects = if is_current { std::mem::take(&mut last.dead) } else { Suspects::new() };
            let shrink = choose(fleet, orders, name, dead, &suspects);
            let as_it_is = |(id, _): &(Name, Time)| Some((id.clone(), fleet.machine_state(name, id)?.clone()));
            last.dead = dead.machines.iter().filter_map(as_it_is).collect();
            last.next = now + if shrink.is_some() { last.gap } else { FIRST_GAP };
            if let Some(shrink) = shrink {
                last.gap = (last.gap * 2).min(LONGEST_GAP);
                orders.deletions.place(now, name.clone(), shrink);
            }
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.looks.values().map(|look| look.next).min()
    }
}

/// A machine that runs goes only if it was the same at the last look, in case it is joining and the watch is behind.
fn choose(fleet: &Fleet, orders: &Orders, name: &Name, dead: &Dead, suspects: &Suspects) -> Option<Shrink> {
    let group = Some(fleet.group(name)).filter(|group| group.unreadable.is_none() && group.is_read())?;
    // Many clouds refuse a whole call that would go below the minimum size, so that part gets a call of its own.
    let most = Some(group.target.saturating_sub(group.spec.min_size)).filter(|&spare| spare > 0).unwrap_or(u32::MAX);
    let goes = |(id, since): &&(Name, Time)| {
        let state = &group.machines[id].state;
        let certain = matches!(state, MachineState::Failed(_))
            || (suspects.get(id) == Some(state) && !may_have_node(fleet, id, *since));
        certain && !orders.deletions.includes(id)
    };
    let machines = dead.machines.iter().filter(goes).take(most as usize);
    let machines: Vec<_> = machines.map(|(id, _)| MachineRef { id: id.clone(), node: None }).collect();
    // A relative call must not cross another, or rest on a size from before it.
    let quiet = orders.settle_times().all(|(group, _)| group != name);
    match dead.unfilled {
        _ if !machines.is_empty() => Some(Shrink::Machines(machines)),
        1.. if quiet => Some(Shrink::Unfilled(dead.unfilled.min(most))),
        _ => (dead.empty && quiet).then_some(Shrink::Group),
    }
}

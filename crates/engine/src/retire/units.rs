//! The room that active buffers keep, in a trial.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use plimsoll_model::Resources;

use super::rules::Move;
use super::trial::{Mark, Trial, Undo};
use crate::buffers::{Buffers, Seat};
use crate::cluster::{Cluster, NodeId, Tier};
use crate::pack::worth;

/// How many of the nodes with units are taken to attract a drained node's pods.
const MAX_ATTRACTING: usize = 16;

/// The nodes with units, by the room that the scheduler sees on them. As a trial goes on that only shrinks, so an entry
/// is corrected when it comes to the front.
pub(super) struct Hosts {
    emptiest_first: BTreeSet<(Reverse<u64>, NodeId)>,
    /// It does not hold for the trial as it was before this.
    pub as_of: Mark,
}

impl Trial {
    /// Puts active units where they last sat, and keeps pods off the nodes that are coming for standby ones.
    pub fn seat(&mut self, cluster: &mut Cluster, buffers: &Buffers) {
        let mut unseated = Vec::new();
        for seat in &buffers.seats {
            let is_open = cluster.has_node(seat.node) && cluster.tier(seat.node).is_some();
            if is_open && (seat.standby || buffers.dismissed.contains(cluster.node_name(seat.node))) {
                self.set_tier(cluster, seat.node, None);
            } else if !seat.standby {
                let mut only = is_open.then_some((seat.node, seat.count));
                let placed = cluster.place(seat.class, seat.count, |_| only.take());
                unseated.push((seat, seat.count - self.note_units(seat, placed)));
            }
        }
        for (seat, count) in unseated {
            self.note_units(seat, cluster.place_anywhere(seat.class, count, &[Tier::Ready]));
        }
    }

    /// Returns how many they are.
    fn note_units(&mut self, seat: &Seat, placed: Vec<(NodeId, u32)>) -> u32 {
        for &(node, count) in &placed {
            self.log.push(Undo::Pods(seat.class, node, count));
            self.units.entry(node).or_default().push(Move { class: seat.class, count, pod: seat.buffer.clone() });
        }
        placed.iter().map(|&(_, count)| count).sum()
    }

    /// The node has been withdrawn between the marks, and its pods placed since. Fails with units that would lose their
    /// room.
    pub(super) fn find_units_room(
        &mut self,
        cluster: &mut Cluster,
        node: NodeId,
        pods: &[Move],
        [before, withdrawn]: [Mark; 2],
    ) -> Result<(), Move> {
        let own = self.units.get(&node).cloned().unwrap_or_default();
        if !pods.is_empty() && !self.units.is_empty() {
            self.revert(cluster, withdrawn);
            let hosts = self.emptiest_hosts(cluster, node, before);
            let displaced = self.land_as_scheduled(cluster, pods, &hosts);
            let outcome = self.place(cluster, &[displaced, own.clone()].concat(), false);
            self.revert(cluster, withdrawn);
            outcome?;
            self.place(cluster, pods, false)?;
        }
        self.place(cluster, &own, false).map(drop)
    }

    /// Nothing but the `leaving` node has changed since the mark.
    fn emptiest_hosts(&mut self, cluster: &Cluster, leaving: NodeId, as_of: Mark) -> Vec<NodeId> {
        let entry = |node: NodeId| {
            let mut room: Resources = cluster.free(node).clone();
            for unit in &self.units[&node] {
                room.add(&cluster.class(unit.class).shape.requests, unit.count.into());
            }
            (Reverse(worth(&room).to_bits()), node)
        };
        let all = || self.units.keys().copied().map(entry).collect();
        let mut emptiest_first = self.hosts.take().map_or_else(all, |hosts| hosts.emptiest_first);
        let (mut found, mut passed) = (Vec::new(), Vec::new());
        while found.len() < MAX_ATTRACTING
            && let Some(first @ (_, node)) = emptiest_first.pop_first()
        {
            match entry(node) {
                _ if node == leaving => passed.push(first),
                _ if cluster.is_absent(node) => {}
                current if current == first => found.push(first),
                current => drop(emptiest_first.insert(current)),
            }
        }
        emptiest_first.extend(found.iter().chain(&passed));
        self.hosts = Some(Hosts { emptiest_first, as_of });
        found.into_iter().map(|(_, node)| node).collect()
    }

    /// The scheduler sees no units and likes empty nodes, so that is where pods go. Unless the units that they push
    /// aside fit elsewhere, a node would be bought for each that is removed. Returns those units, which are lifted.
    fn land_as_scheduled(&mut self, cluster: &mut Cluster, pods: &[Move], hosts: &[NodeId]) -> Vec<Move> {
        let mut displaced = Vec::new();
        for &node in hosts {
            let first = displaced.len();
            displaced.extend_from_slice(&self.units[&node]);
            displaced[first..].iter().for_each(|unit| self.lift(cluster, node, unit));
        }
        let mut elsewhere = Vec::new();
        for moved in pods {
            cluster.prepare(moved.class);
            let mut left = moved.count;
            while left > 0 {
                let open = hosts.iter().copied().filter(|&node| cluster.capacity(moved.class, node).is_ok());
                let Some(emptiest) = open.max_by_key(|&node| worth(cluster.free(node)).to_bits()) else { break };
                cluster.add_pods(moved.class, emptiest, 1);
                self.log.push(Undo::Pods(moved.class, emptiest, 1));
                left -= 1;
            }
            elsewhere.extend((left > 0).then(|| Move { count: left, ..moved.clone() }));
        }
        // They were found room a moment ago, and if not now, they would only leave more for the units.
        let _placed = self.place(cluster, &elsewhere, false);
        displaced
    }
}

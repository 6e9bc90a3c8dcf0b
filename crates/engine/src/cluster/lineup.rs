//! Some nodes in an order of the caller's, searched without visiting the full ones.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::room::{NO_ROOM, Room, RoomTree, covers, measure, room_in};
use super::{ClassId, Cluster, NodeId};
use crate::store::Id;

/// It finds out by itself that a node has filled up. When pods leave one, call [`Self::refresh`].
#[derive(Debug, Default)]
pub(crate) struct Lineup {
    nodes: Vec<NodeId>,
    positions: FxHashMap<NodeId, usize>,
    tree: RoomTree,
}

impl Lineup {
    /// The nodes all differ.
    pub fn new(cluster: &Cluster, nodes: &[NodeId]) -> Self {
        let tree = nodes.iter().map(|&node| room_in(cluster.free(node))).collect();
        Self { nodes: nodes.to_vec(), positions: nodes.iter().copied().zip(0..).collect(), tree }
    }

    /// A node that is in it already moves to the end.
    pub fn push(&mut self, cluster: &Cluster, node: NodeId) {
        self.remove(node);
        self.positions.insert(node, self.nodes.len());
        self.nodes.push(node);
        self.refresh(cluster, node);
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, node: NodeId) -> bool {
        self.positions.remove(&node).map(|position| self.tree.set(position, NO_ROOM)).is_some()
    }

    pub fn refresh(&mut self, cluster: &Cluster, node: NodeId) {
        if let Some(&position) = self.positions.get(&node) {
            self.tree.set(position, room_in(cluster.free(node)));
        }
    }

    /// Gives the nodes that may have room for one pod of the class, one for each call, first to last.
    pub fn forwards(&mut self, class: ClassId) -> impl FnMut(&Cluster) -> Option<NodeId> {
        self.walk(class, false)
    }

    /// The same, last to first.
    pub fn backwards(&mut self, class: ClassId) -> impl FnMut(&Cluster) -> Option<NodeId> {
        self.walk(class, true)
    }

    fn walk(&mut self, class: ClassId, backwards: bool) -> impl FnMut(&Cluster) -> Option<NodeId> {
        let mut walk = Walk { class, ahead: 0..self.nodes.len(), backwards, misses: 0, shortlist: None };
        move |cluster| walk.next(self, cluster)
    }
}

struct Walk {
    class: ClassId,
    ahead: Range<usize>,
    backwards: bool,
    /// How many nodes have lacked a label that the class insists on.
    misses: usize,
    /// The positions ahead that have such a label, once that is known to be the shorter way.
    shortlist: Option<BTreeSet<usize>>,
}

impl Walk {
    fn next(&mut self, lineup: &mut Lineup, cluster: &Cluster) -> Option<NodeId> {
        let class = &cluster.classes[self.class];
        let need = measure(&class.key.shape.requests);
        loop {
            let position = self.step(&lineup.tree, need)?;
            let (node, room) = (lineup.nodes[position], room_in(cluster.free(lineup.nodes[position])));
            if !covers(room, need) {
                lineup.tree.set(position, room);
                continue;
            }
            let Some(label) = class.state.label_missing_from(cluster.nodes.view(node)) else { return Some(node) };
            self.misses += 1;
            let labelled = || cluster.labelled.nodes_with(label, NodeId::at(0));
            if self.shortlist.is_none() && self.misses.is_power_of_two() && labelled().nth(self.misses).is_none() {
                let positions = labelled().filter_map(|node| lineup.positions.get(&node).copied());
                self.shortlist = Some(positions.filter(|position| self.ahead.contains(position)).collect());
            }
        }
    }

    fn step(&mut self, tree: &RoomTree, need: Room) -> Option<usize> {
        match (&mut self.shortlist, self.backwards) {
            (Some(shortlist), false) => shortlist.pop_first(),
            (Some(shortlist), true) => shortlist.pop_last(),
            (None, false) => tree.first_from(self.ahead.start, need).inspect(|at| self.ahead.start = at + 1),
            (None, true) => tree.last_before(self.ahead.end, need).inspect(|&at| self.ahead.end = at),
        }
    }
}

//! Some nodes in an order of the caller's, searched without visiting the full ones.

use rustc_hash::FxHashMap;

use super::room::{NO_ROOM, Room, RoomTree, covers, measure, room_in};
use super::{ClassId, Cluster, NodeId};

/// It finds out by itself that a node has filled up. When pods leave one, call [`Self::refresh`].
#[derive(Debug, Default)]
pub(crate) struct Lineup {
    nodes: Vec<NodeId>,
    positions: FxHashMap<NodeId, usize>,
    tree: RoomTree,
}

impl Lineup {
    pub fn new(cluster: &Cluster, nodes: &[NodeId]) -> Self {
        let mut lineup = Self::default();
        nodes.iter().for_each(|&node| lineup.push(cluster, node));
        lineup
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

    /// Gives the nodes with the cpu, memory and GPUs for one pod of the class, one for each call, first to last.
    pub fn forwards(&mut self, class: ClassId) -> impl FnMut(&Cluster) -> Option<NodeId> {
        let mut from = 0;
        move |cluster| self.find(cluster, class, |tree, need| tree.first_from(from, need).inspect(|at| from = at + 1))
    }

    /// The same, last to first.
    pub fn backwards(&mut self, class: ClassId) -> impl FnMut(&Cluster) -> Option<NodeId> {
        let mut end = self.nodes.len();
        move |cluster| self.find(cluster, class, |tree, need| tree.last_before(end, need).inspect(|&at| end = at))
    }

    fn find(
        &mut self,
        cluster: &Cluster,
        class: ClassId,
        mut next: impl FnMut(&RoomTree, Room) -> Option<usize>,
    ) -> Option<NodeId> {
        let need = measure(&cluster.class(class).shape.requests);
        loop {
            let position = next(&self.tree, need)?;
            let room = room_in(cluster.free(self.nodes[position]));
            if covers(room, need) {
                return Some(self.nodes[position]);
            }
            self.tree.set(position, room);
        }
    }
}

//! Finds the nodes with enough free resources without visiting the full ones.

use plimsoll_model::Resources;

use super::{ClassId, Cluster, NodeId, NodeSlot};
use crate::store::Id;

/// How soon a node's room can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Ready,
    /// Ordered or starting.
    Upcoming,
}

/// Cpu, memory and GPUs.
pub(super) type Room = [i64; 3];
pub(super) const NO_ROOM: Room = [-1; 3];

pub(super) fn measure(resources: &Resources) -> Room {
    [resources.cpu.max(0), resources.memory.max(0), resources.gpus().max(0)]
}

pub(super) fn room_in(free: &Resources) -> Room {
    if free.pods > 0 { measure(free) } else { NO_ROOM }
}

pub(super) fn covers(room: Room, need: Room) -> bool {
    room.into_iter().zip(need).all(|(free, need)| free >= need)
}

/// A binary tree over positions, in which each branch holds the most that any position below it has.
#[derive(Debug, Default)]
pub(super) struct RoomTree(Vec<Room>);

fn most(tree: &[Room], at: usize) -> Room {
    std::array::from_fn(|i| tree[2 * at][i].max(tree[2 * at + 1][i]))
}

impl FromIterator<Room> for RoomTree {
    fn from_iter<I: IntoIterator<Item = Room>>(rooms: I) -> Self {
        let rooms = Vec::from_iter(rooms);
        let leaves = rooms.len().next_power_of_two();
        let mut tree = vec![NO_ROOM; 2 * leaves];
        tree[leaves..][..rooms.len()].copy_from_slice(&rooms);
        (1..leaves).rev().for_each(|at| tree[at] = most(&tree, at));
        Self(tree)
    }
}

impl RoomTree {
    pub fn set(&mut self, position: usize, room: Room) {
        let leaves = &self.0[self.0.len() / 2..];
        if position >= leaves.len() {
            *self = leaves.iter().copied().chain(std::iter::repeat(NO_ROOM)).take(position + 1).collect();
        }
        let tree = &mut self.0;
        let (mut at, mut room) = (tree.len() / 2 + position, room);
        while at > 0 && tree[at] != room {
            tree[at] = room;
            at /= 2;
            room = most(tree, at);
        }
    }

    /// The first position with that much, `from` included.
    pub fn first_from(&self, from: usize, need: Room) -> Option<usize> {
        let leaves = self.0.len() / 2;
        let mut at = Some(leaves + from).filter(|_| from < leaves)?;
        loop {
            if covers(self.0[at], need) {
                if at >= leaves {
                    return Some(at - leaves);
                }
                at *= 2;
            } else {
                // On to the next branch to the right, which past the last one is the root.
                at += 1;
                at >>= at.trailing_zeros();
                if at == 1 {
                    return None;
                }
            }
        }
    }

    /// The last position with that much, `end` left out.
    pub fn last_before(&self, end: usize, need: Room) -> Option<usize> {
        let leaves = self.0.len() / 2;
        let mut at = leaves + end.min(leaves).checked_sub(1)?;
        loop {
            if covers(self.0[at], need) {
                if at >= leaves {
                    return Some(at - leaves);
                }
                at = 2 * at + 1;
            } else if at.is_power_of_two() {
                return None;
            } else {
                at = (at >> at.trailing_zeros()) - 1;
            }
        }
    }
}

/// The nodes of each tier, by id.
#[derive(Debug, Default)]
pub(super) struct RoomIndex([RoomTree; 2]);

impl RoomIndex {
    pub fn update(&mut self, id: NodeId, slot: &NodeSlot) {
        if let Some(tier) = slot.tier {
            self.0[tier as usize].set(id.index(), room_in(&slot.free));
        }
    }

    pub fn clear(&mut self, id: NodeId, slot: &NodeSlot) {
        if let Some(tier) = slot.tier {
            self.0[tier as usize].set(id.index(), NO_ROOM);
        }
    }
}

impl Cluster {
    /// The first node of the tier after `after` with the cpu, memory and GPUs for one pod of the class, and with the
    /// labels that it insists on.
    pub fn next_with_room(&self, class: ClassId, tier: Tier, after: Option<NodeId>) -> Option<NodeId> {
        self.with_room(class, tier, after).next()
    }

    /// That node, and all such nodes after it.
    pub fn with_room(&self, class: ClassId, tier: Tier, after: Option<NodeId>) -> impl Iterator<Item = NodeId> {
        let (class, tree) = (&self.classes[class], &self.room.0[tier as usize]);
        let (need, mut from) = (measure(&class.key.shape.requests), after.map_or(0, |id| id.index() + 1));
        std::iter::from_fn(move || {
            // The two indexes take turns to skip ahead.
            loop {
                let node = NodeId::at(tree.first_from(from, need)?);
                let Some(missing) = class.state.label_missing_from(self.nodes.view(node)) else {
                    from = node.index() + 1;
                    return Some(node);
                };
                from = self.labelled.nodes_with(missing, NodeId::at(node.index() + 1)).next()?.index();
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Room, RoomTree, covers};

    #[test]
    fn searches_agree_with_a_scan() {
        let (mut tree, mut rooms) = (RoomTree::default(), Vec::<Room>::new());
        for position in 0..40 {
            rooms.push([position * 7 % 5, position * 3 % 4, 0]);
            tree.set(position as usize, rooms[position as usize]);
            for (at, need) in (0..=rooms.len()).flat_map(|at| [[0, 0, 0], [3, 2, 0], [5, 0, 0]].map(|need| (at, need)))
            {
                let fits = |&position: &usize| covers(rooms[position], need);
                assert_eq!(tree.first_from(at, need), (at..rooms.len()).find(fits));
                assert_eq!(tree.last_before(at, need), (0..at).rfind(fits));
            }
        }
    }
}

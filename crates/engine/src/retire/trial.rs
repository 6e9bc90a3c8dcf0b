//! Moves pods off nodes on paper. Moves add up, and an undo log takes them back at a cost in what was moved.

use std::borrow::Cow;
use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::review::Candidate;
use super::rules::{self, Move};
use super::units::Hosts;
use crate::cluster::{ClassId, Cluster, Lineup, NodeId, Tier};
use crate::{PodBlock, StayReason};

const REORDERINGS: usize = 2;

pub(super) enum Undo {
    Tier(NodeId, Option<Tier>),
    Absence(NodeId),
    Pods(ClassId, NodeId, u32),
    Removal(ClassId, NodeId, u32),
    Addition(NodeId),
    Reception(NodeId),
    Cursor(ClassId, Option<NodeId>),
}

/// A point to go back to.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) struct Mark(usize);

/// End it with [`Trial::revert`] to the default mark.
pub(super) struct Trial {
    /// Pods of a lower priority need no other node.
    priority_cutoff: i32,
    pub log: Vec<Undo>,
    /// Nodes that could go themselves, the likeliest first. They take pods only when no other node can.
    spare: Lineup,
    /// Where each class last found room. Its next search starts there.
    cursors: FxHashMap<ClassId, NodeId>,
    /// Classes that fitted nowhere, with the caller's key for nodes whose absence has the same effect.
    hopeless: FxHashSet<(ClassId, u64)>,
    /// The units of active buffers on each node. They need room elsewhere as pods do, and name their buffer.
    pub units: FxHashMap<NodeId, Vec<Move>>,
    pub hosts: Option<Hosts>,
    /// Each node that has taken pods, and a node that they came from.
    pub receivers: FxHashMap<NodeId, NodeId>,
}

impl Trial {
    pub fn new(priority_cutoff: i32) -> Self {
        Self {
            priority_cutoff,
            log: Vec::new(),
            spare: Lineup::default(),
            cursors: FxHashMap::default(),
            hopeless: FxHashSet::default(),
            units: FxHashMap::default(),
            hosts: None,
            receivers: FxHashMap::default(),
        }
    }

    pub fn mark(&self) -> Mark {
        Mark(self.log.len())
    }

    pub fn revert(&mut self, cluster: &mut Cluster, mark: Mark) {
        self.hosts.take_if(|hosts| mark < hosts.as_of);
        for undo in self.log.drain(mark.0..).rev() {
            match undo {
                Undo::Tier(node, tier) => cluster.set_tier(node, tier),
                Undo::Absence(node) => cluster.set_absent(node, false),
                Undo::Pods(class, node, count) => {
                    cluster.remove_pods(class, node, count);
                    self.spare.refresh(cluster, node);
                }
                Undo::Removal(class, node, count) => cluster.add_pods(class, node, count),
                Undo::Addition(node) => cluster.remove_node(node),
                Undo::Reception(node) => drop(self.receivers.remove(&node)),
                Undo::Cursor(class, Some(node)) => drop(self.cursors.insert(class, node)),
                Undo::Cursor(class, None) => drop(self.cursors.remove(&class)),
            }
        }
    }

    pub fn set_tier(&mut self, cluster: &mut Cluster, node: NodeId, tier: Option<Tier>) {
        self.log.push(Undo::Tier(node, cluster.tier(node)));
        cluster.set_tier(node, tier);
    }

    /// Keeps pods off the node for as long as others have room.
    pub fn spare(&mut self, cluster: &mut Cluster, node: NodeId) {
        if cluster.tier(node) == Some(Tier::Ready) {
            self.set_tier(cluster, node, None);
            self.spare.push(cluster, node);
        }
    }

    /// Makes a spare node an ordinary one again. Only the end of the trial may revert this.
    pub fn release(&mut self, cluster: &mut Cluster, node: NodeId) {
        if self.spare.remove(node) {
            self.set_tier(cluster, node, Some(Tier::Ready));
        }
    }

    /// Takes a node that is not spare away, with its pods.
    pub fn withdraw(&mut self, cluster: &mut Cluster, node: NodeId) {
        self.set_tier(cluster, node, None);
        self.log.push(Undo::Absence(node));
        cluster.set_absent(node, true);
    }

    pub fn lift(&mut self, cluster: &mut Cluster, node: NodeId, moved: &Move) {
        cluster.remove_pods(moved.class, node, moved.count);
        self.log.push(Undo::Removal(moved.class, node, moved.count));
        self.spare.refresh(cluster, node);
    }

    /// The node, which has just been added, goes again with the trial.
    pub fn adopt(&mut self, node: NodeId) {
        self.log.push(Undo::Addition(node));
    }

    /// Finds room for all the pods, or names one that has none. In that case the caller reverts.
    pub fn place(&mut self, cluster: &mut Cluster, moves: &[Move], upcoming_too: bool) -> Result<Vec<NodeId>, Move> {
        let (before, mut order) = (self.mark(), Cow::Borrowed(moves));
        for _ in 0..REORDERINGS {
            let outcome = self.place_in_order(cluster, &order, upcoming_too);
            let stuck =
                outcome.as_ref().err().and_then(|stuck| order.iter().position(|moved| moved.class == stuck.class));
            let Some(stuck @ 1..) = stuck else { return outcome };
            // Pods that could go anywhere may have taken the only room of some that cannot.
            self.revert(cluster, before);
            order.to_mut()[..=stuck].rotate_right(1);
        }
        self.place_in_order(cluster, &order, upcoming_too)
    }

    fn place_in_order(
        &mut self,
        cluster: &mut Cluster,
        moves: &[Move],
        upcoming_too: bool,
    ) -> Result<Vec<NodeId>, Move> {
        let mut destinations = Vec::new();
        for moved in moves {
            if self.needs_room(cluster, moved.class) {
                let placed = self.place_class(cluster, moved, upcoming_too);
                if placed.iter().map(|&(_, count)| count).sum::<u32>() < moved.count {
                    return Err(moved.clone());
                }
                destinations.extend(placed.into_iter().map(|(node, _)| node));
            }
        }
        Ok(destinations)
    }

    pub fn needs_room(&self, cluster: &Cluster, class: ClassId) -> bool {
        cluster.class(class).shape.priority >= self.priority_cutoff
    }

    fn place_class(&mut self, cluster: &mut Cluster, moved: &Move, upcoming_too: bool) -> Vec<(NodeId, u32)> {
        let (class, cursor) = (moved.class, self.cursors.get(&moved.class).copied());
        cluster.prepare(class);
        let mut search = Search { class, cursor, leg: Leg::Cursor, upcoming_too };
        let mut spare = self.spare.backwards(class);
        let placed = cluster.place(class, moved.count, |cluster| Some((search.next(cluster, &mut spare)?, u32::MAX)));
        self.log.extend(placed.iter().map(|&(node, count)| Undo::Pods(class, node, count)));
        placed
    }

    /// Notes where the pods of a successful move went.
    pub fn commit(&mut self, cluster: &mut Cluster, source: NodeId, since: Mark) {
        for at in since.0..self.log.len() {
            if let Undo::Pods(class, node, _) = self.log[at] {
                if cluster.tier(node).is_none() {
                    self.release(cluster, node);
                }
                if cluster.tier(node) == Some(Tier::Ready) {
                    self.log.push(Undo::Cursor(class, self.cursors.insert(class, node)));
                }
                if let Entry::Vacant(entry) = self.receivers.entry(node) {
                    entry.insert(source);
                    self.log.push(Undo::Reception(node));
                }
            }
        }
    }

    /// Returns their pods and units.
    pub fn withdraw_together(&mut self, cluster: &mut Cluster, nodes: &[&Candidate]) -> Vec<Move> {
        nodes.iter().for_each(|node| self.withdraw(cluster, node.id));
        let units = nodes.iter().filter_map(|node| self.units.get(&node.id));
        let mut moves = nodes.iter().map(|node| &node.load.moves).chain(units).flatten().cloned().collect();
        rules::arrange(cluster, &mut moves);
        moves
    }

    /// Takes the nodes away if all their pods fit on ready or upcoming ones, and returns those.
    pub fn vacate_together(&mut self, cluster: &mut Cluster, nodes: &[&Candidate]) -> Option<Vec<NodeId>> {
        nodes.iter().for_each(|node| self.release(cluster, node.id));
        self.all_keep_pace(cluster, nodes).then_some(())?;
        let before = self.mark();
        let moves = self.withdraw_together(cluster, nodes);
        let free = nodes.iter().all(|node| !self.receivers.contains_key(&node.id));
        let destinations = free.then(|| self.place(cluster, &moves, true).ok()).flatten();
        match nodes.first().filter(|_| destinations.is_some()) {
            Some(source) => self.commit(cluster, source.id, before),
            None => self.revert(cluster, before),
        }
        destinations
    }

    /// Takes a node that is not spare away if all its pods and units fit on ready ones.
    /// `peers` is the same for nodes of one group.
    pub fn vacate(
        &mut self,
        cluster: &mut Cluster,
        node: NodeId,
        moves: &[Move],
        peers: u64,
    ) -> Result<(), StayReason> {
        if let Some(moved) = moves.iter().find(|moved| self.hopeless.contains(&(moved.class, peers))) {
            return Err(StayReason::Pod(moved.pod.clone(), PodBlock::NoRoom));
        }
        let before = self.mark();
        self.withdraw(cluster, node);
        let withdrawn = self.mark();
        let Err(stuck) = self.place(cluster, moves, false) else {
            let outcome = self.find_units_room(cluster, node, moves, [before, withdrawn]);
            match outcome {
                Ok(()) => self.commit(cluster, node, before),
                Err(_) => self.revert(cluster, before),
            }
            return outcome.map_err(|stuck| StayReason::Buffer(stuck.pod));
        };
        self.revert(cluster, withdrawn);
        if self.place(cluster, &[Move { count: 1, ..stuck.clone() }], false).is_err() {
            self.hopeless.insert((stuck.class, peers));
        }
        self.revert(cluster, before);
        Err(StayReason::Pod(stuck.pod, PodBlock::NoRoom))
    }
}

/// The nodes with room for a class: ready ones from its cursor round to it again, spare ones, and upcoming ones.
struct Search {
    class: ClassId,
    cursor: Option<NodeId>,
    leg: Leg,
    upcoming_too: bool,
}

/// With the node that was last offered.
enum Leg {
    Cursor,
    AfterCursor(Option<NodeId>),
    BeforeCursor(Option<NodeId>),
    Spare,
    Upcoming(Option<NodeId>),
}

impl Search {
    fn next(&mut self, cluster: &Cluster, spare: &mut impl FnMut(&Cluster) -> Option<NodeId>) -> Option<NodeId> {
        let after = |tier, last| cluster.next_with_room(self.class, tier, last);
        loop {
            let (found, then) = match self.leg {
                Leg::Cursor => {
                    let ready = self.cursor.filter(|&node| cluster.tier(node) == Some(Tier::Ready));
                    (ready, Leg::AfterCursor(self.cursor))
                }
                Leg::AfterCursor(last) => match after(Tier::Ready, last) {
                    None => (None, Leg::BeforeCursor(None)),
                    found => (found, Leg::AfterCursor(found)),
                },
                Leg::BeforeCursor(last) => match after(Tier::Ready, last).filter(|&node| Some(node) < self.cursor) {
                    None => (None, Leg::Spare),
                    found => (found, Leg::BeforeCursor(found)),
                },
                Leg::Spare => match spare(cluster) {
                    None => (None, Leg::Upcoming(None)),
                    found => (found, Leg::Spare),
                },
                Leg::Upcoming(last) => {
                    let found = after(Tier::Upcoming, last).filter(|_| self.upcoming_too)?;
                    (Some(found), Leg::Upcoming(Some(found)))
                }
            };
            self.leg = then;
            if found.is_some() {
                return found;
            }
        }
    }
}

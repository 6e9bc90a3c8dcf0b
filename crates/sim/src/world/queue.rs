//! The scheduler's queue, by class. A pod that found no room is tried again only where room has come up since.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use plimsoll_engine::cluster::{ClassId, Cluster, NodeId, PodEntry, PodId, Snapshot, Tier};
use plimsoll_model::{Name, Resources, Time};

/// With room on more nodes than this, it is quicker to try every class.
const MAX_OPENINGS: usize = 8;

/// By priority, and then age.
type Turn = (Reverse<i32>, Time, u64, PodId);

/// Millicores and bytes.
type Size = [i64; 2];

fn size(resources: &Resources) -> Size {
    [resources.cpu.max(0), resources.memory.max(0)]
}

fn turn(id: PodId, entry: &PodEntry) -> Turn {
    (Reverse(entry.pod.shape.priority), entry.pod.created, entry.serial, id)
}

/// A class is promising, stuck or starved, and stands in line by its first pod.
#[derive(Debug, Default)]
pub(super) struct Queue {
    pods: BTreeMap<ClassId, BTreeSet<Turn>>,
    promising: BTreeMap<Turn, ClassId>,
    /// Some node that accepts them had the resources, so any change may let them in.
    stuck: BTreeMap<Turn, ClassId>,
    /// None had.
    starved: BTreeMap<Turn, (ClassId, Size)>,
    /// The classes that any binding may let in.
    dependent: BTreeSet<ClassId>,
    /// The nodes that have changed, or may have more room than when the starved classes were tried.
    openings: BTreeSet<Name>,
    /// From where on the starved classes have yet to be offered those.
    unoffered: Option<Bound<Turn>>,
}

impl Queue {
    pub fn insert(&mut self, id: PodId, entry: &PodEntry) {
        self.step_out(entry.class);
        self.pods.entry(entry.class).or_default().insert(turn(id, entry));
        self.dependent.extend(entry.pod.shape.has_topology_rules().then_some(entry.class));
        self.retry(entry.class);
    }

    pub fn remove(&mut self, id: PodId, entry: &PodEntry) {
        let (class, turn) = (entry.class, turn(id, entry));
        if !self.pods.get(&class).is_some_and(|pods| pods.contains(&turn)) {
            return;
        }
        self.step_out(class);
        if self.pods.get_mut(&class).is_some_and(|pods| pods.remove(&turn) && pods.is_empty()) {
            self.pods.remove(&class);
            self.dependent.remove(&class);
        }
        self.retry(class);
    }

    fn head(&self, class: ClassId) -> Option<Turn> {
        self.pods.get(&class)?.first().copied()
    }

    fn step_out(&mut self, class: ClassId) {
        if let Some(head) = self.head(class) {
            self.promising.remove(&head);
            self.stuck.remove(&head);
            self.starved.remove(&head);
        }
    }

    fn retry(&mut self, class: ClassId) {
        self.promising.extend(self.head(class).map(|head| (head, class)));
    }

    /// Something has changed, which may have made room on that node.
    pub fn retry_all(&mut self, opening: Option<&Name>) {
        self.promising.extend(std::mem::take(&mut self.stuck));
        if !self.starved.is_empty() {
            self.openings.extend(opening.cloned());
            self.unoffered = Some(Bound::Unbounded);
        }
    }

    pub fn retry_dependent(&mut self) {
        let heads: Vec<_> = self.dependent.iter().filter_map(|&class| self.head(class)).collect();
        self.promising.extend(heads.iter().filter_map(|head| self.stuck.remove_entry(head)));
    }

    /// The next pod that is worth a try. It can preempt if its priority is above the `lowest` that is bound.
    pub fn next(&mut self, snapshot: &Snapshot, lowest: Option<i32>) -> Option<(PodId, ClassId)> {
        self.offer_openings(snapshot, lowest);
        self.promising.first_key_value().map(|(&(.., pod), &class)| (pod, class))
    }

    /// Wakes the first starved class that could use them, unless another class comes before it.
    fn offer_openings(&mut self, snapshot: &Snapshot, lowest: Option<i32>) {
        let Some(from) = self.unoffered else { return };
        let is_crowded = self.openings.len() > MAX_OPENINGS;
        let nodes = self.openings.iter().take(MAX_OPENINGS).filter_map(|name| snapshot.node_id(name));
        let cluster = &snapshot.cluster;
        let open = nodes.filter(|&node| cluster.free(node).pods > 0);
        let rooms: Vec<_> = open.map(|node| (node, size(cluster.free(node)))).collect();
        let may_fit = |&(turn, &(class, need)): &(&Turn, &(ClassId, Size))| {
            let suits = |&(node, room): &(NodeId, Size)| {
                room[0] >= need[0] && room[1] >= need[1] && cluster.accepts(class, node).is_ok()
            };
            is_crowded || lowest.is_some_and(|lowest| lowest < turn.0.0) || rooms.iter().any(suits)
        };
        let Some((&turn, &(class, _))) = self.starved.range((from, Bound::Unbounded)).find(may_fit) else {
            self.openings.clear();
            return self.unoffered = None;
        };
        self.unoffered = Some(Bound::Included(turn));
        if self.promising.first_key_value().is_none_or(|(&first, _)| turn < first) {
            self.starved.remove(&turn);
            self.promising.insert(turn, class);
            self.unoffered = Some(Bound::Excluded(turn));
        }
    }

    /// When one pod fails, so would the rest of its class.
    pub fn fail(&mut self, cluster: &Cluster, class: ClassId) {
        let Some((head, _)) = self.promising.pop_first() else { return };
        if cluster.with_room(class, Tier::Ready, None).any(|node| cluster.accepts(class, node).is_ok()) {
            self.stuck.insert(head, class);
        } else {
            self.starved.insert(head, (class, size(&cluster.class(class).shape.requests)));
        }
    }
}

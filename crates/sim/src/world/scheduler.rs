//! The stock scheduler's queue, node sampling, choice and preemption. Its filters and scores are the engine's.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use plimsoll_engine::cluster::{ClassId, NodeId, PodChange, PodEntry, PodId, SCHEDULER_SAMPLE, Scoring};
use plimsoll_model::{Key, PodState, Time};
use rand::seq::IndexedRandom;

use super::World;

type Turn = (Reverse<i32>, Time, u64, PodId);

#[derive(Debug, Default)]
pub(super) struct Scheduler {
    scoring: Scoring,
    queue: BTreeMap<ClassId, BTreeSet<Turn>>,
    /// The classes that are worth a try, unless all are.
    promising: BTreeSet<ClassId>,
    all_promising: bool,
    /// The classes that any binding may let in.
    dependent: BTreeSet<ClassId>,
    untried: BTreeSet<PodId>,
    /// How many bound pods have each priority.
    priorities: BTreeMap<i32, u32>,
    /// Each search starts where the last one stopped.
    cursor: Option<NodeId>,
}

impl Scheduler {
    pub fn new(scoring: Scoring) -> Self {
        Self { scoring, ..Self::default() }
    }

    pub fn retry_all(&mut self) {
        self.all_promising = true;
    }

    /// `queued` is false for pods that are placed without the queue.
    pub fn track(&mut self, change: &PodChange, queued: bool) {
        let turn = |entry: &PodEntry| (Reverse(entry.pod.shape.priority), entry.pod.created, entry.serial, change.id);
        self.untried.remove(&change.id);
        if let Some(before) = &change.before {
            if before.pod.state.node().is_some() {
                self.priorities.entry(before.pod.shape.priority).and_modify(|count| *count -= 1);
                self.retry_all();
            } else if self
                .queue
                .get_mut(&before.class)
                .is_some_and(|pods| pods.remove(&turn(before)) && pods.is_empty())
            {
                self.queue.remove(&before.class);
                self.dependent.remove(&before.class);
            }
        }
        let Some(after) = &change.after else { return };
        match after.pod.state {
            PodState::Bound(_) => *self.priorities.entry(after.pod.shape.priority).or_default() += 1,
            PodState::Queued | PodState::Unschedulable if queued => {
                self.queue.entry(after.class).or_default().insert(turn(after));
                self.dependent.extend(after.pod.shape.has_topology_rules().then_some(after.class));
                self.untried.extend((after.pod.state == PodState::Queued).then_some(change.id));
                if change.before.as_ref().is_none_or(|before| before.class != after.class) {
                    self.promising.insert(after.class);
                }
            }
            _ => {}
        }
    }

    fn head(&self, class: ClassId) -> Option<Reverse<(Turn, ClassId)>> {
        Some(Reverse((*self.queue.get(&class)?.first()?, class)))
    }
}

/// The pods that would have to go from one node, by class.
type Victims = Vec<(ClassId, u32)>;

impl World {
    pub(super) fn schedule(&mut self) {
        while self.schedule_once() {
            self.scheduler.promising.extend(&self.scheduler.dependent);
        }
        while let Some(id) = self.scheduler.untried.pop_first() {
            let mut pod = self.snapshot.pod(id).pod.clone();
            pod.state = PodState::Unschedulable;
            self.put_pod(pod);
        }
    }

    /// Tries pods by priority and then age. When one fails, so would the rest of its class. Returns whether any
    /// was bound.
    fn schedule_once(&mut self) -> bool {
        let (mut turns, mut bound) = (BinaryHeap::new(), false);
        loop {
            let changes = self.snapshot.resolve_volumes();
            self.track(changes);
            let scheduler = &mut self.scheduler;
            if std::mem::take(&mut scheduler.all_promising) {
                scheduler.promising.extend(scheduler.queue.keys());
                turns.clear();
            }
            turns
                .extend(std::mem::take(&mut scheduler.promising).into_iter().filter_map(|class| scheduler.head(class)));
            let Some(turn @ Reverse(((.., pod), class))) = turns.pop() else { return bound };
            if scheduler.head(class) != Some(turn) {
                continue;
            }
            self.snapshot.cluster.prepare(class);
            if let Some(node) = self.choose(class).or_else(|| self.preempt_anywhere(class)) {
                let name = self.snapshot.cluster.node_name(node).clone();
                self.bind(self.snapshot.pod(pod).pod.clone(), &name);
                self.scheduler.promising.insert(class);
                bound = true;
            }
        }
    }

    fn choose(&mut self, class: ClassId) -> Option<NodeId> {
        let (cluster, cursor) = (&self.snapshot.cluster, self.scheduler.cursor);
        let nodes = cluster.node_count();
        let wanted = (nodes * 50_usize.saturating_sub(nodes / 125).max(5) / 100).max(SCHEDULER_SAMPLE);
        let before = cluster.feasible(class, None).take_while(|&node| Some(node) <= cursor);
        let mut feasible = Vec::with_capacity(wanted.min(nodes));
        feasible.extend(cluster.feasible(class, cursor).chain(before).take(wanted));
        self.scheduler.cursor = Some(*feasible.last()?);
        let scores = cluster.scores(class, &feasible, self.scheduler.scoring);
        let top = scores.iter().max();
        let best: Vec<_> =
            feasible.iter().zip(&scores).filter(|(_, score)| Some(*score) == top).map(|(&node, _)| node).collect();
        best.choose(&mut self.rng).copied()
    }

    fn preempt_anywhere(&mut self, class: ClassId) -> Option<NodeId> {
        let priority = self.snapshot.cluster.class(class).shape.priority;
        self.scheduler.priorities.range(..priority).find(|(_, count)| **count > 0)?;
        let ready = self.nodes.values().filter(|node| node.ready);
        let nodes: Vec<_> = ready.filter_map(|node| self.snapshot.node_id(&node.name)).collect();
        self.preempt(class, &nodes)
    }

    /// Makes room on the one of `nodes` where the most important victim matters least, and then the fewest go.
    pub(super) fn preempt(&mut self, class: ClassId, nodes: &[NodeId]) -> Option<NodeId> {
        if self.snapshot.cluster.class(class).shape.never_preempts {
            return None;
        }
        let options: Vec<_> =
            nodes.iter().filter_map(|&node| Some((node, self.victims(class, node)?))).take(SCHEDULER_SAMPLE).collect();
        let priority = |&(class, _): &(ClassId, u32)| self.snapshot.cluster.class(class).shape.priority;
        let harm = |victims: &Victims| {
            (victims.iter().map(priority).max(), victims.iter().map(|&(_, count)| count).sum::<u32>())
        };
        let (node, victims) = options.into_iter().min_by_key(|(_, victims)| harm(victims))?;
        let name = self.snapshot.cluster.node_name(node).clone();
        let of_class = |(class, count): (ClassId, u32)| {
            self.snapshot.pods_on(&name).filter(move |entry| entry.class == class).take(count as usize)
        };
        let keys: Vec<Key> = victims.into_iter().flat_map(of_class).map(|entry| entry.pod.key.clone()).collect();
        keys.iter().for_each(|key| self.delete_pod(key));
        Some(node)
    }

    /// Takes all pods of lower priority off the node, and gives back as many as it can, the most important first.
    fn victims(&mut self, class: ClassId, node: NodeId) -> Option<Victims> {
        let cluster = &mut self.snapshot.cluster;
        let priority = |class: ClassId| cluster.class(class).shape.priority;
        let mut lower: Victims =
            cluster.pods_on(node).iter().copied().filter(|&(other, _)| priority(other) < priority(class)).collect();
        lower.sort_by_key(|&(other, _)| Reverse(priority(other)));
        lower.iter().for_each(|&(other, count)| cluster.remove_pods(other, node, count));
        let helps = !lower.is_empty() && cluster.capacity(class, node).is_ok();
        for (other, count) in lower.iter_mut().filter(|_| helps) {
            while *count > 0 {
                cluster.add_pods(*other, node, 1);
                if cluster.capacity(class, node).is_err() {
                    cluster.remove_pods(*other, node, 1);
                    break;
                }
                *count -= 1;
            }
        }
        lower.retain(|&(_, count)| count > 0);
        lower.iter().for_each(|&(other, count)| cluster.add_pods(other, node, count));
        helps.then_some(lower)
    }
}

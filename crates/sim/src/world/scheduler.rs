//! The stock scheduler's node sampling, choice and preemption. Its filters and scores are the engine's.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use plimsoll_engine::cluster::{ClassId, NodeId, PodChange, PodId, SCHEDULER_SAMPLE, Scoring};
use plimsoll_model::{Key, PodState};
use rand::seq::IndexedRandom;

use super::World;
use super::queue::Queue;

#[derive(Debug, Default)]
pub(super) struct Scheduler {
    scoring: Scoring,
    pub queue: Queue,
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

    /// `queued` is false for pods that are placed without the queue.
    pub fn track(&mut self, change: &PodChange, queued: bool) {
        self.untried.remove(&change.id);
        if let Some(before) = &change.before {
            if let Some(node) = before.pod.state.node() {
                self.priorities.entry(before.pod.shape.priority).and_modify(|count| *count -= 1);
                self.queue.retry_all(Some(node));
            } else {
                self.queue.remove(change.id, before);
            }
        }
        let Some(after) = &change.after else { return };
        match after.pod.state {
            PodState::Bound(_) => *self.priorities.entry(after.pod.shape.priority).or_default() += 1,
            PodState::Queued | PodState::Unschedulable if queued => {
                self.queue.insert(change.id, after);
                self.untried.extend((after.pod.state == PodState::Queued).then_some(change.id));
            }
            _ => {}
        }
    }

    fn lowest_bound_priority(&self) -> Option<i32> {
        self.priorities.iter().find(|(_, count)| **count > 0).map(|(&priority, _)| priority)
    }
}

/// The pods that would have to go from one node, by class.
type Victims = Vec<(ClassId, u32)>;

impl World {
    pub(super) fn schedule(&mut self) {
        while self.schedule_once() {
            self.scheduler.queue.retry_dependent();
        }
        while let Some(id) = self.scheduler.untried.pop_first() {
            let mut pod = self.snapshot.pod(id).pod.clone();
            pod.state = PodState::Unschedulable;
            self.put_pod(pod);
        }
    }

    /// Returns whether any pod was bound.
    fn schedule_once(&mut self) -> bool {
        let (changes, mut bound) = (self.snapshot.resolve_volumes(), false);
        self.track(changes);
        loop {
            let lowest = self.scheduler.lowest_bound_priority();
            let Some((pod, class)) = self.scheduler.queue.next(&self.snapshot, lowest) else { return bound };
            // An earlier pod may have taken a volume that this one could have had.
            if let Some(change) = self.snapshot.resolve_volumes_of(pod) {
                self.track([change]);
                continue;
            }
            self.snapshot.cluster.prepare(class);
            match self.choose(class).or_else(|| self.preempt_anywhere(class)) {
                Some(node) => {
                    let name = self.snapshot.cluster.node_name(node).clone();
                    self.bind(self.snapshot.pod(pod).pod.clone(), &name);
                    bound = true;
                }
                None => self.scheduler.queue.fail(&self.snapshot.cluster, class),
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
        self.scheduler.lowest_bound_priority().filter(|&lowest| lowest < priority)?;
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
            // Halving finds the most that can stay.
            let mut step = (*count - 1).max(1);
            while step > 0 {
                cluster.add_pods(*other, node, step);
                if cluster.capacity(class, node).is_ok() {
                    *count -= step;
                    step = step.min(*count);
                } else {
                    cluster.remove_pods(*other, node, step);
                    step /= 2;
                }
            }
        }
        lower.retain(|&(_, count)| count > 0);
        lower.iter().for_each(|&(other, count)| cluster.add_pods(other, node, count));
        helps.then_some(lower)
    }
}

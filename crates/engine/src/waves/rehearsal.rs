//! One way in which the stock scheduler may fill new nodes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::cluster::{ClassId, Cluster, NodeId, SCHEDULER_SAMPLE, Scoring};
use crate::demand::{self, Claims, Queued};
use crate::pack::worth;
use crate::store::hash_of;

/// Creation times are in whole seconds, and retries shuffle the scheduler's queue about as much.
const DISORDER_MILLIS: u64 = 1000;
/// A pod that waits for others, as under a spread constraint, is tried this often.
const MAX_PASSES: usize = 8;

#[derive(Clone)]
pub(super) struct Rehearsal {
    seed: u64,
    /// The pods without a node, in the order that they are tried.
    queue: Vec<ClassId>,
    stranded_worth: f64,
    bound: Vec<(ClassId, NodeId)>,
}

impl Rehearsal {
    /// Seed 0 keeps the pods in their order, as far as that is known.
    pub fn new(cluster: &Cluster, pods: &[Queued], seed: u64) -> Self {
        let mut pods: Vec<_> = pods.iter().collect();
        pods.sort_by_cached_key(|pod| {
            let delay = if seed == 0 && pod.seen_in_order { 0 } else { draw(seed, pod.serial) % DISORDER_MILLIS };
            (Reverse(cluster.class(pod.class).shape.priority), pod.created + Duration::from_millis(delay), pod.serial)
        });
        let queue: Vec<_> = pods.into_iter().map(|pod| pod.class).collect();
        Self { seed, stranded_worth: worth_of(cluster, &queue), queue, bound: Vec::new() }
    }

    /// Binds what it can to those nodes, and returns how many tries that takes the scheduler.
    pub fn play(&mut self, cluster: &mut Cluster, nodes: &[NodeId], scoring: Scoring) -> usize {
        if self.queue.is_empty() {
            return 0;
        }
        self.enter(cluster);
        let (mut tries, mut cursor) = (0, 0);
        for _ in 0..MAX_PASSES {
            let (waiting, mut refused) = (std::mem::take(&mut self.queue), BTreeSet::new());
            tries += waiting.iter().map(|&class| tries_for(cluster, class)).sum::<usize>();
            for &class in &waiting {
                let tie_break = draw(self.seed, self.bound.len() as u64);
                let open = !refused.contains(&class);
                match open.then(|| choose(cluster, class, nodes, &mut cursor, scoring, tie_break)).flatten() {
                    Some(node) => {
                        cluster.add_pods(class, node, 1);
                        self.bound.push((class, node));
                    }
                    None => {
                        refused.insert(class);
                        self.queue.push(class);
                    }
                }
            }
            let may_be_let_in = |&class: &ClassId| cluster.class(class).shape.has_topology_rules();
            if self.queue.len() == waiting.len() || !refused.iter().any(may_be_let_in) {
                break;
            }
        }
        self.leave(cluster);
        self.stranded_worth = worth_of(cluster, &self.queue);
        tries
    }

    /// Shows the cluster the pods that have been bound, until [`Self::leave`].
    pub fn enter(&self, cluster: &mut Cluster) {
        self.bound.iter().for_each(|&(class, node)| cluster.add_pods(class, node, 1));
    }

    pub fn leave(&self, cluster: &mut Cluster) {
        self.bound.iter().for_each(|&(class, node)| cluster.remove_pods(class, node, 1));
    }

    pub fn claims(&self) -> Vec<(NodeId, Claims)> {
        self.bound.iter().map(|&(class, node)| (node, vec![(class, 1)])).collect()
    }

    pub fn stranded(&self) -> BTreeMap<ClassId, u32> {
        by_class(&self.queue)
    }

    /// The first of them, as far as they are worth no more than that.
    pub fn sample_of_stranded(&self, cluster: &Cluster, mut worth_left: f64) -> BTreeMap<ClassId, u32> {
        let within = self.queue.iter().take_while(|&&class| {
            worth_left -= worth_of(cluster, &[class]);
            worth_left >= 0.0
        });
        by_class(&self.queue[..within.count()])
    }

    pub fn stranded_pods(&self) -> usize {
        self.queue.len()
    }

    pub fn stranded_worth(&self) -> f64 {
        self.stranded_worth
    }
}

/// Any binding may let in a pod with topology rules, so the scheduler comes back to it.
fn tries_for(cluster: &Cluster, class: ClassId) -> usize {
    1 + usize::from(cluster.class(class).shape.has_topology_rules())
}

fn by_class(pods: &[ClassId]) -> BTreeMap<ClassId, u32> {
    demand::by_class(pods.iter().map(|&class| (class, 1)))
}

fn worth_of(cluster: &Cluster, pods: &[ClassId]) -> f64 {
    pods.iter().map(|&class| worth(&cluster.class(class).shape.requests)).sum()
}

/// The best by resource score of the next nodes that have the resources. Preferences are left out.
fn choose(
    cluster: &Cluster,
    class: ClassId,
    nodes: &[NodeId],
    cursor: &mut usize,
    scoring: Scoring,
    tie_break: u64,
) -> Option<NodeId> {
    let shape = &*cluster.class(class).shape;
    let (mut best, mut sampled) = (None, 0);
    for at in (*cursor..nodes.len()).chain(0..*cursor) {
        let Some(score) = cluster.resource_score_if_room(shape, nodes[at], scoring) else { continue };
        let merit = (score, (at as u64 ^ tie_break).wrapping_mul(tie_break | 1));
        // The filters cost more than the score, so only a node that would win is put to them.
        if best.is_none_or(|(known, _)| merit > known) {
            if cluster.capacity(class, nodes[at]).is_err() {
                continue;
            }
            best = Some((merit, nodes[at]));
        }
        sampled += 1;
        if sampled == SCHEDULER_SAMPLE {
            *cursor = at + 1;
            break;
        }
    }
    best.map(|(_, node)| node)
}

/// Looks random, and is the same on every run. One round of this hash would keep neighbours in step.
fn draw(seed: u64, index: u64) -> u64 {
    let first = hash_of(&(seed, index));
    hash_of(&(first ^ first >> 32))
}

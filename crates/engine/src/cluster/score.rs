//! The stock scheduler's scoring, with its default weights. Image locality is left out.

use plimsoll_model::{Effect, Shape};
use rustc_hash::FxHashSet;

use super::topology::{Members, TopologyKey};
use super::{ClassId, Cluster, NodeId, NodeSlot, NodeView};

/// The scheduler looks for at least this many feasible nodes, or candidates for preemption.
pub const SCHEDULER_SAMPLE: usize = 100;

const BEST: i64 = 100;
const TAINT_WEIGHT: i64 = 3;
const AFFINITY_WEIGHT: i64 = 2;
const SPREAD_WEIGHT: i64 = 2;

/// The scheduler's `NodeResourcesFit` strategy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scoring {
    #[default]
    LeastAllocated,
    MostAllocated,
}

impl Cluster {
    /// A cluster that also keeps the counters that [`Self::scores`] needs.
    pub fn with_scoring() -> Self {
        let mut cluster = Self::default();
        cluster.topology.scoring = true;
        cluster
    }

    /// The total score of each node that a pod of a prepared class fits on.
    pub fn scores(&self, class: ClassId, feasible: &[NodeId], scoring: Scoring) -> Vec<i64> {
        let nodes: Vec<_> = feasible.iter().map(|&id| self.nodes.view(id)).collect();
        let shape = &self.class(class).shape;
        let mut totals: Vec<_> = nodes.iter().map(|node| resource_score(shape, node.slot, scoring)).collect();
        let mut add = |weight: i64, raw: Vec<i64>, normalise: fn(i64, i64, i64) -> i64| {
            let (least, most) = (raw.iter().copied().min().unwrap_or(0), raw.iter().copied().max().unwrap_or(0));
            if least != most {
                totals.iter_mut().zip(raw).for_each(|(total, raw)| *total += weight * normalise(raw, least, most));
            }
        };
        let soft_taints = |node: &NodeView<'_>| {
            let soft = node.class.taints.iter().filter(|taint| taint.effect == Effect::PreferNoSchedule);
            soft.filter(|taint| !shape.placement.tolerates(taint)).count() as i64
        };
        add(TAINT_WEIGHT, nodes.iter().map(soft_taints).collect(), |raw, _, most| BEST - BEST * raw / most);
        let preferred = |node: &NodeView<'_>| {
            let met = shape.preferences.nodes.iter().filter(|term| term.preference.matches(&node.slot.name, node));
            met.map(|term| i64::from(term.weight.max(0))).sum()
        };
        if !shape.preferences.nodes.is_empty() {
            add(AFFINITY_WEIGHT, nodes.iter().map(preferred).collect(), |raw, _, most| BEST * raw / most);
        }
        let links = &self.classes[class].state.links;
        if !(links.feels.is_empty() && links.rules().preferred.is_empty()) {
            let attraction = nodes.iter().map(|&node| self.attraction(class, node)).collect();
            add(AFFINITY_WEIGHT, attraction, |raw, least, most| BEST * (raw - least) / (most - least));
        }
        self.add_spread_scores(class, &nodes, &mut totals);
        totals
    }

    /// The part of the score that comes from resources, on a node with the cpu and memory for the pod.
    pub(crate) fn resource_score_if_room(&self, shape: &Shape, node: NodeId, scoring: Scoring) -> Option<i64> {
        let slot = &self.nodes.slots[node];
        let has_room = shape.requests.cpu <= slot.free.cpu.max(0) && shape.requests.memory <= slot.free.memory.max(0);
        has_room.then(|| resource_score(shape, slot, scoring))
    }

    /// The pod's preferred terms, and the terms of the pods already there.
    fn attraction(&self, class: ClassId, node: NodeView<'_>) -> i64 {
        let links = &self.classes[class].state.links;
        let felt = links.feels.iter().filter_map(|&tally| match self.topology.tallies[tally].key.members {
            Members::Attracting(weight) => Some((weight, tally)),
            _ => None,
        });
        let pull = |(weight, tally)| i64::from(weight) * i64::from(self.topology.count(tally, node).unwrap_or(0));
        links.rules().preferred.iter().copied().chain(felt).map(pull).sum()
    }

    fn add_spread_scores(&self, class: ClassId, nodes: &[NodeView<'_>], totals: &mut [i64]) {
        let rules = &self.classes[class].state.links.rules().preferred_spread;
        if rules.is_empty() {
            return;
        }
        // Under the pod's own constraints, a node without one of their labels scores nothing.
        let needs_all = !self.class(class).shape.preferences.spread.is_empty();
        let ranked =
            |node: NodeView<'_>| !needs_all || rules.iter().all(|rule| self.topology.count(rule.tally, node).is_some());
        let mut crowding: Vec<Option<f64>> = nodes.iter().map(|&node| ranked(node).then_some(0.0)).collect();
        for rule in rules {
            let counted = nodes.iter().zip(&crowding).filter(|(_, crowding)| crowding.is_some());
            let domains = match self.topology.tallies[rule.tally].key.topology {
                TopologyKey::Hostname => counted.count(),
                key => counted.map(|(node, _)| node.domain(key)).collect::<FxHashSet<_>>().len(),
            };
            let weight = libm::log((domains + 2) as f64);
            for (&node, crowding) in nodes.iter().zip(&mut crowding) {
                if let (Some(crowding), Some(count)) = (crowding, self.topology.count(rule.tally, node)) {
                    *crowding += f64::from(count) * weight + f64::from(rule.max_skew - 1);
                }
            }
        }
        let rounded: Vec<_> = crowding.into_iter().map(|crowding| crowding.map(|sum| sum.round() as i64)).collect();
        let (least, most) =
            (rounded.iter().flatten().min().unwrap_or(&0), rounded.iter().flatten().max().unwrap_or(&0));
        for (total, raw) in totals.iter_mut().zip(&rounded) {
            *total +=
                SPREAD_WEIGHT * raw.map_or(0, |raw| if *most == 0 { BEST } else { BEST * (most + least - raw) / most });
        }
    }
}

fn resource_score(shape: &Shape, slot: &NodeSlot, scoring: Scoring) -> i64 {
    let allocatable = [slot.allocatable.cpu.max(1), slot.allocatable.memory.max(1)];
    let fit = |i: usize| {
        let used = slot.scored[i].saturating_add(shape.preferences.requests[i]).min(allocatable[i]);
        BEST * if scoring == Scoring::MostAllocated { used } else { allocatable[i] - used } / allocatable[i]
    };
    let left = [slot.free.cpu - shape.requests.cpu, slot.free.memory - shape.requests.memory];
    let share_left = |i: usize| left[i].max(0) as f64 / allocatable[i] as f64;
    let balance = (1.0 - (share_left(0) - share_left(1)).abs() / 2.0) * BEST as f64;
    let best_effort = shape.requests.cpu == 0 && shape.requests.memory == 0;
    (fit(0) + fit(1)) / 2 + if best_effort { 0 } else { balance as i64 }
}

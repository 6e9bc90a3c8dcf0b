//! Splits a plan into waves, by rehearsing the scheduler on them.

use std::collections::BTreeMap;
use std::time::Duration;

use plimsoll_model::{Name, Time};

use super::rehearsal::Rehearsal;
use super::{MIN_NODES, PaperNode, Wave, time_to_schedule};
use crate::PurchaseSettings;
use crate::cluster::{ClassId, Cluster, NodeId, Scoring, Tier};
use crate::demand::{Demand, Queued};
use crate::fleet::Fleet;
use crate::ledger::Allowance;
use crate::purchase::{Offer, Purchase};

/// The most waves that are too small on purpose, and the most rounds that then make sure.
const SHORT_WAVES: usize = 7;
const SURE_ROUNDS: usize = 3;
/// A short wave leaves out this many times the share of its pods that it would strand in full.
const HOLD_BACK: f64 = 6.0;
const MAX_HELD_BACK: f64 = 0.5;
/// Once no more than this share of the pods waits, by worth, it is time to make sure.
const TAIL: f64 = 0.01;
/// The real scheduler strands more than any rehearsal, so the last waves make room for up to this share of the pods.
const CUSHION: f64 = 0.025;
const SHORTEST_GAP: Duration = Duration::from_secs(1);

/// Stand-ins that belong to no group yet.
pub(crate) type Nodes = BTreeMap<Name, Vec<NodeId>>;

pub(super) struct Staging<'a> {
    pub now: Time,
    pub scoring: Scoring,
    pub settings: &'a PurchaseSettings,
    /// As they were before the plan.
    pub offers: Vec<Offer>,
    pub allowance: Allowance,
    pub cluster: &'a mut Cluster,
    pub demand: &'a mut Demand,
    pub fleet: &'a mut Fleet,
}

/// A wave in the making.
struct Stage {
    nodes: Nodes,
    /// The pods that it is planned for.
    pods: usize,
    /// How long the scheduler is busy with it.
    takes: Duration,
}

struct Script {
    stages: Vec<Stage>,
    /// Of all the stages.
    nodes: Vec<NodeId>,
    /// The first is the likeliest.
    rehearsals: Vec<Rehearsal>,
}

impl Staging<'_> {
    /// Leaves the first wave in `plan` and returns the others, with the claims where the first rehearsal has the pods.
    /// A plan that the scheduler may fill as it is stays as it is.
    pub fn split(mut self, plan: &mut Nodes, pods: &[Queued], rehearsals: usize) -> Vec<Wave> {
        let nodes = ids(plan);
        let mut claims: Vec<_> = nodes.iter().map(|&node| (node, self.demand.lift(self.cluster, node))).collect();
        let rehearsals: Vec<_> = (0..rehearsals as u64).map(|seed| Rehearsal::new(self.cluster, pods, seed)).collect();
        let likely = if pods.iter().all(|pod| pod.seen_in_order) { &rehearsals[..1] } else { &rehearsals[..] };
        let mut waves = Vec::new();
        let failure = likely.iter().map(|it| self.trial(it, &nodes)).find(|trial| trial.stranded_pods() > 0);
        if let Some(failure) = failure {
            // The plan is kept out of the way until the waves are known to hold every pod.
            nodes.iter().for_each(|&node| self.cluster.set_absent(node, true));
            let cushion = failure.sample_of_stranded(self.cluster, CUSHION * rehearsals[0].stranded_worth());
            let mut script = Script { stages: Vec::new(), nodes: Vec::new(), rehearsals };
            self.add_short_waves(&mut script, plan);
            self.add_sure_waves(&mut script, cushion);
            if script.rehearsals[0].stranded_pods() == 0 {
                nodes.iter().for_each(|&node| self.cluster.remove_node(node));
                claims = script.rehearsals[0].claims();
                (*plan, waves) = self.schedule(script.stages);
            } else {
                script.nodes.iter().for_each(|&node| self.cluster.remove_node(node));
                nodes.iter().for_each(|&node| self.cluster.set_absent(node, false));
            }
        }
        claims.iter().for_each(|(node, claims)| self.demand.reinstate(self.cluster, *node, claims));
        waves
    }

    fn add_short_waves(&mut self, script: &mut Script, plan: &Nodes) {
        let tail = TAIL * script.rehearsals[0].stranded_worth();
        while script.stages.len() < SHORT_WAVES && script.rehearsals[0].stranded_worth() > tail {
            let first = &script.rehearsals[0];
            let mut nodes =
                if script.stages.is_empty() { self.copy_of(plan) } else { self.nodes_for(first, first.stranded()) };
            if nodes.is_empty() {
                break;
            }
            let in_full = self.trial(first, &[&script.nodes[..], &ids(&nodes)].concat());
            let stranded = in_full.stranded_worth() / first.stranded_worth();
            let held_back = split_off(&mut nodes, (HOLD_BACK * stranded).min(MAX_HELD_BACK));
            ids(&held_back).into_iter().for_each(|node| self.cluster.remove_node(node));
            self.add_stage(script, nodes, first.stranded_pods());
        }
    }

    /// Reality is one more rehearsal, so these have room for the most of each class that any has left over.
    fn add_sure_waves(&mut self, script: &mut Script, mut cushion: BTreeMap<ClassId, u32>) {
        for _ in 0..SURE_ROUNDS {
            let mut most = std::mem::take(&mut cushion);
            for (class, count) in script.rehearsals.iter().flat_map(Rehearsal::stranded) {
                most.entry(class).and_modify(|most| *most = count.max(*most)).or_insert(count);
            }
            let worst = script.rehearsals.iter().max_by(|a, b| a.stranded_worth().total_cmp(&b.stranded_worth()));
            let Some(worst) = worst.filter(|_| !most.is_empty()) else { return };
            let pods = most.values().sum::<u32>() as usize;
            let mut nodes = self.nodes_for(worst, most);
            if nodes.is_empty() {
                return;
            }
            // On so many at once, small pods would be spread over all the room that large ones need.
            while ids(&nodes).len() > MIN_NODES {
                self.add_stage(script, split_off(&mut nodes, 0.5), pods);
            }
            self.add_stage(script, nodes, pods);
        }
    }

    /// The rehearsal as it would be if it were played on those nodes.
    fn trial(&mut self, rehearsal: &Rehearsal, nodes: &[NodeId]) -> Rehearsal {
        let mut trial = rehearsal.clone();
        trial.play(self.cluster, nodes, self.scoring);
        trial
    }

    fn offer(&self, group: &Name) -> usize {
        self.offers.iter().position(|offer| offer.group == *group).expect("a plan is made of offers")
    }

    fn copy_of(&mut self, plan: &Nodes) -> Nodes {
        let copy = |(group, nodes): (&Name, &Vec<NodeId>)| {
            let template = &self.offers[self.offer(group)].template;
            (group.clone(), nodes.iter().map(|_| self.fleet.spawn_stand_in(self.cluster, template)).collect())
        };
        plan.iter().map(copy).collect()
    }

    /// Empty stand-ins for those pods, in the cluster as the rehearsal has left it.
    fn nodes_for(&mut self, rehearsal: &Rehearsal, stranded: BTreeMap<ClassId, u32>) -> Nodes {
        let mut classes: Vec<_> = stranded.keys().copied().collect();
        self.demand.sort(self.cluster, &mut classes);
        let mut demand = Demand::supposing(stranded.into_iter());
        let mut allowance = self.allowance.clone();
        self.offers.iter().enumerate().filter(|(_, offer)| offer.suspect).for_each(|(at, _)| allowance.cap(at, 0));
        let purchase = Purchase {
            settings: self.settings,
            offers: self.offers.clone(),
            allowance,
            coming: &BTreeMap::new(),
            selective: true,
            apart: true,
        };
        rehearsal.enter(self.cluster);
        let nodes = purchase.plan(self.cluster, &mut demand, self.fleet, &classes).nodes;
        demand.lift_all(self.cluster);
        rehearsal.leave(self.cluster);
        nodes
    }

    /// Plays every rehearsal on it.
    fn add_stage(&mut self, script: &mut Script, nodes: Nodes, pods: usize) {
        for (group, members) in &nodes {
            let offer = self.offer(group);
            self.allowance.spend(offer, members.len() as i64);
            self.offers[offer].size += members.len() as u32;
            // Without a tier they take no other pods.
            members.iter().for_each(|&id| self.cluster.set_tier(id, None));
            script.nodes.extend(members);
        }
        let play = |rehearsal: &mut Rehearsal| rehearsal.play(self.cluster, &script.nodes, self.scoring);
        let tries = script.rehearsals.iter_mut().map(play).max().unwrap_or(0);
        script.stages.push(Stage { nodes, pods, takes: time_to_schedule(tries).max(SHORTEST_GAP) });
    }

    /// The nodes to order now, and the later waves.
    fn schedule(&mut self, stages: Vec<Stage>) -> (Nodes, Vec<Wave>) {
        let (mut due, mut waves) = (self.now, Vec::new());
        for (before, stage) in stages.iter().zip(&stages[1..]) {
            due = due + before.takes;
            let on_paper = |(group, members): (&Name, &Vec<NodeId>)| {
                let template = &self.offers[self.offer(group)].template;
                Vec::from_iter(members.iter().map(|&id| PaperNode {
                    id,
                    group: group.clone(),
                    template: template.clone(),
                }))
            };
            let nodes = stage.nodes.iter().flat_map(on_paper).collect();
            waves.push(Wave { due, nodes, pods: stage.pods, withdrawn: self.demand.withdrawn() });
        }
        ids(&stages[0].nodes).into_iter().for_each(|id| self.cluster.set_tier(id, Some(Tier::Upcoming)));
        (stages[0].nodes.clone(), waves)
    }
}

pub(super) fn ids(nodes: &Nodes) -> Vec<NodeId> {
    nodes.values().flatten().copied().collect()
}

/// Takes that share of each group's nodes.
fn split_off(nodes: &mut Nodes, share: f64) -> Nodes {
    let (mut taken, mut owed) = (Nodes::new(), 0.0);
    for (group, members) in nodes.iter_mut() {
        owed += share * members.len() as f64;
        let count = (owed as usize).min(members.len());
        owed -= count as f64;
        taken.extend((count > 0).then(|| (group.clone(), members.drain(..count).collect())));
    }
    nodes.retain(|_, members| !members.is_empty());
    taken
}

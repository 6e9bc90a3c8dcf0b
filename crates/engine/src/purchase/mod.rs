//! Plans new nodes for the pods that have no room.
//!
//! The packer proposes and the filters dispose: each proposed node is added to the cluster, and stays only if pods
//! really go on it. Whatever the packer's simpler model got wrong is put to it again in the next round.

mod balance;
mod draft;
mod expander;
mod explain;
mod lanes;
mod offers;
mod survey;

use std::collections::BTreeMap;

use plimsoll_model::Name;

pub(crate) use self::offers::{ActiveSpread, Offer, Supply};
use crate::PurchaseSettings;
use crate::cluster::{ClassId, Cluster, Lineup, NodeId, NodeNeeds, Tier, WideRule};
use crate::demand::Demand;
use crate::fleet::Fleet;
use crate::ledger::Allowance;

/// Each round buys something, so this only bounds the time of one decision. The next one carries on.
const MAX_ROUNDS: usize = 16;
/// Planning takes memory for each pair of a class and an offer, so more classes than that are planned part by part.
const MAX_PAIRS: usize = 1_000_000;
/// Where offers are very many, each class may use only few of them.
const MIN_PART: usize = 1000;

/// A class's part in one round.
struct Ask {
    class: ClassId,
    real: u32,
    /// Pods that its controller is about to create.
    coming: u32,
    /// The offers that it fits on, and how many of its pods one node holds.
    fits: Vec<(usize, u32)>,
    /// Under a spread constraint, the offers whose nodes would count as its domains.
    selects: Vec<usize>,
    needs: NodeNeeds,
    wide: Option<(Name, WideRule)>,
    /// It would also fit on offers that it likes less.
    has_fallback: bool,
}

struct PlannedNode {
    offer: usize,
    /// Items and units.
    contents: Vec<(usize, u32)>,
}

pub(crate) struct Purchase<'a> {
    pub settings: &'a PurchaseSettings,
    pub offers: Vec<Offer>,
    pub allowance: Allowance,
    pub coming: &'a BTreeMap<ClassId, u32>,
    /// Whether pods keep to their ComputeClass and its order. Nodes that are on their way take any pod.
    pub selective: bool,
    /// They go on none but the nodes of this plan.
    pub apart: bool,
}

/// New stand-ins, which hold claims and belong to no group yet.
#[derive(Default)]
pub(crate) struct Plan {
    pub nodes: BTreeMap<Name, Vec<NodeId>>,
    pub unfinished: bool,
}

impl Purchase<'_> {
    /// `classes` are in order of priority.
    pub fn plan(mut self, cluster: &mut Cluster, demand: &mut Demand, fleet: &mut Fleet, classes: &[ClassId]) -> Plan {
        expander::weigh(&self.settings.expanders, &mut self.offers);
        let mut plan = Plan::default();
        for (index, part) in classes.chunks((MAX_PAIRS / self.offers.len().max(1)).max(MIN_PART)).enumerate() {
            if index > 0 {
                self.fill_gaps(cluster, demand, part, &plan, &[]);
            }
            if !self.extend(&mut plan, cluster, demand, fleet, part) {
                return Plan { unfinished: true, ..plan };
            }
        }
        plan
    }

    /// Returns whether it has bought all that it can for those classes.
    fn extend(
        &mut self,
        plan: &mut Plan,
        cluster: &mut Cluster,
        demand: &mut Demand,
        fleet: &mut Fleet,
        classes: &[ClassId],
    ) -> bool {
        let (mut rounds, mut fallbacks) = (0, 0);
        while rounds < MAX_ROUNDS {
            let waiting: Vec<_> = classes.iter().copied().filter(|&class| demand.unserved(class) > 0).collect();
            let (asks, marks) = self.survey(cluster, demand, fleet, &waiting, fallbacks);
            if asks.is_empty() {
                return true;
            }
            let draft = self.draft(cluster, &asks, marks);
            let spawn = |node: &PlannedNode| fleet.spawn_stand_in(cluster, &self.offers[node.offer].template);
            let ids: Vec<_> = draft.nodes.iter().map(spawn).collect();
            let mut intended = vec![Vec::new(); asks.len()];
            for (node, &id) in draft.nodes.iter().zip(&ids) {
                for &(item, units) in &node.contents {
                    let (ask, pods) = draft.items[item];
                    intended[ask].push((id, units * pods));
                }
            }
            let mut turns: Vec<_> = asks.iter().zip(intended).collect();
            turns.sort_by_key(|(ask, _)| !ask.needs.requires.is_empty());
            for (ask, nodes) in turns {
                let mut nodes = nodes.into_iter();
                let placed = cluster.place(ask.class, ask.real, |_| nodes.next());
                demand.record(ask.class, &placed);
            }
            self.fill_gaps(cluster, demand, &waiting, plan, &ids);
            if self.keep_used(cluster, demand, draft.nodes.iter().map(|node| node.offer).zip(ids), plan) {
                rounds += 1;
            } else if asks.iter().any(|ask| ask.has_fallback) {
                // The best offers can hold such pods, but not where a spread constraint needs them.
                fallbacks = 2 * fallbacks + 1;
            } else {
                return true;
            }
        }
        false
    }

    /// Claims whatever room is left for those classes. `fresh` nodes are not in the plan yet.
    fn fill_gaps(
        &self,
        cluster: &mut Cluster,
        demand: &mut Demand,
        classes: &[ClassId],
        plan: &Plan,
        fresh: &[NodeId],
    ) {
        if self.apart {
            let mut planned =
                Lineup::new(cluster, &Vec::from_iter(plan.nodes.values().flatten().chain(fresh).copied()));
            classes.iter().for_each(|&class| demand.claim_along(cluster, class, &mut planned));
        } else {
            for &class in classes {
                demand.claim_anywhere(cluster, class, &[Tier::Ready, Tier::Upcoming]);
            }
        }
    }

    /// Returns whether any node holds a pod.
    fn keep_used(
        &mut self,
        cluster: &mut Cluster,
        demand: &Demand,
        nodes: impl Iterator<Item = (usize, NodeId)>,
        plan: &mut Plan,
    ) -> bool {
        let mut any = false;
        for (offer, id) in nodes {
            if !demand.has_claims_on(id) {
                cluster.remove_node(id);
                continue;
            }
            self.allowance.spend(offer, 1);
            self.offers[offer].size += 1;
            plan.nodes.entry(self.offers[offer].group.clone()).or_default().push(id);
            any = true;
        }
        any
    }
}

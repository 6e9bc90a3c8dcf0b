//! Room that is held for waiting pods. A claim is a class and a count on a node: it names no pod, because the
//! scheduler will choose. Claims last from one decision to the next, so a node that is starting is bought once.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::Time;

use super::Demand;
use crate::cluster::{ClassId, Cluster, Lineup, NodeId, Tier};

pub(crate) type Claims = Vec<(ClassId, u32)>;

pub(crate) fn by_class(claims: impl Iterator<Item = (ClassId, u32)>) -> BTreeMap<ClassId, u32> {
    let mut totals = BTreeMap::new();
    claims.for_each(|(class, count)| *totals.entry(class).or_default() += count);
    totals
}

impl Demand {
    pub fn has_claims_on(&self, node: NodeId) -> bool {
        self.claims.contains_key(&node)
    }

    pub fn claims_on(&self, node: NodeId) -> &[(ClassId, u32)] {
        self.claims.get(&node).map_or(&[], Vec::as_slice)
    }

    pub fn totals_on(&self, nodes: impl Iterator<Item = NodeId>) -> BTreeMap<ClassId, u32> {
        by_class(nodes.flat_map(|node| self.claims_on(node)).copied())
    }

    pub fn claims_of(&self, class: ClassId) -> impl Iterator<Item = (NodeId, u32)> {
        self.wants[&class].claims.iter().map(|(&node, &count)| (node, count))
    }

    pub fn claimed_nodes(&self) -> BTreeSet<NodeId> {
        self.claims.keys().copied().collect()
    }

    /// Gives up the class's claims on the nodes of that tier, and returns them.
    pub fn release_in(&mut self, cluster: &mut Cluster, class: ClassId, tier: Tier) -> Vec<(NodeId, u32)> {
        let held: Vec<_> = self.claims_of(class).filter(|&(node, _)| cluster.tier(node) == Some(tier)).collect();
        held.iter().for_each(|&(node, count)| self.release(cluster, class, node, count));
        held
    }

    pub fn lift_all(&mut self, cluster: &mut Cluster) {
        self.claims.clear();
        for (&class, want) in &mut self.wants {
            want.claimed = 0;
            std::mem::take(&mut want.claims)
                .into_iter()
                .for_each(|(node, count)| cluster.remove_pods(class, node, count));
        }
    }

    /// Notes pods that have been placed in the cluster.
    pub fn record(&mut self, class: ClassId, placed: &[(NodeId, u32)]) {
        let want = self.wants.get_mut(&class).expect("only waiting pods claim room");
        for &(node, count) in placed {
            want.claimed += count;
            *want.claims.entry(node).or_default() += count;
            let on_node = self.claims.entry(node).or_default();
            match on_node.iter_mut().rfind(|(held, _)| *held == class) {
                Some((_, held)) => *held += count,
                None => on_node.push((class, count)),
            }
        }
    }

    /// Claims any room in those tiers for the class's pods that have none.
    pub fn claim_anywhere(&mut self, cluster: &mut Cluster, class: ClassId, tiers: &[Tier]) -> bool {
        let placed = cluster.place_anywhere(class, self.unserved(class), tiers);
        self.record(class, &placed);
        !placed.is_empty()
    }

    /// The same on those nodes alone, each with the most pods to put on it. Returns where they went.
    pub fn claim_on(
        &mut self,
        cluster: &mut Cluster,
        class: ClassId,
        nodes: impl IntoIterator<Item = (NodeId, u32)>,
    ) -> Vec<(NodeId, u32)> {
        let mut nodes = nodes.into_iter();
        let placed = cluster.place(class, self.unserved(class), |_| nodes.next());
        self.record(class, &placed);
        placed
    }

    /// The same on the nodes of the lineup, first to last.
    pub fn claim_along(&mut self, cluster: &mut Cluster, class: ClassId, lineup: &mut Lineup) {
        let mut next = lineup.forwards(class);
        let placed = cluster.place(class, self.unserved(class), |cluster| Some((next(cluster)?, u32::MAX)));
        self.record(class, &placed);
    }

    pub(super) fn release(&mut self, cluster: &mut Cluster, class: ClassId, node: NodeId, count: u32) {
        cluster.remove_pods(class, node, count);
        let want = self.wants.get_mut(&class).expect("only waiting pods claim room");
        want.claimed -= count;
        let left = want.claims[&node] - count;
        if left == 0 {
            want.claims.remove(&node)
        } else {
            want.claims.insert(node, left)
        };
        if let Some(on_node) = self.claims.get_mut(&node) {
            on_node.iter_mut().filter(|(held, _)| *held == class).for_each(|(_, held)| *held = left);
            on_node.retain(|&(_, held)| held > 0);
            if on_node.is_empty() {
                self.claims.remove(&node);
            }
        }
    }

    /// Takes all claims off the node. The caller hands them to [`Self::restore`] or [`Self::abandon`].
    #[must_use]
    pub fn lift(&mut self, cluster: &mut Cluster, node: NodeId) -> Claims {
        let claims = self.claims_on(node).to_vec();
        claims.iter().for_each(|&(class, count)| self.release(cluster, class, node, count));
        claims
    }

    /// Puts claims on the node as far as they fit.
    pub fn restore(&mut self, now: Time, cluster: &mut Cluster, node: NodeId, claims: Claims) {
        let tier = cluster.tier(node);
        for (class, count) in claims {
            let mut only = tier.map(|_| (node, count));
            let placed = cluster.place(class, count, |_| only.take());
            self.record(class, &placed);
            if placed.iter().map(|&(_, placed)| placed).sum::<u32>() < count {
                self.agenda.displaced(now, class);
            }
            if tier == Some(Tier::Ready) {
                self.expect_binding(now, class);
            }
        }
    }

    /// Puts back claims that fitted together before, without asking the filters.
    pub fn reinstate(&mut self, cluster: &mut Cluster, node: NodeId, claims: &Claims) {
        for &(class, count) in claims {
            cluster.add_pods(class, node, count);
            self.record(class, &[(node, count)]);
        }
    }

    pub fn abandon(&mut self, claims: Claims) {
        claims.into_iter().for_each(|(class, _)| self.agenda.urgent(class));
    }

    /// Checks the claims on nodes where real pods have landed.
    pub fn recheck(&mut self, now: Time, cluster: &mut Cluster) {
        for node in std::mem::take(&mut self.disturbed) {
            if self.has_claims_on(node) {
                let claims = self.lift(cluster, node);
                self.restore(now, cluster, node, claims);
            }
        }
    }
}

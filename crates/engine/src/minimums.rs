//! Nodes that are bought with no pod in mind: a group's minimum size, and a ComputeClass's minimum capacity.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::{Name, Time};

use crate::Engine;
use crate::classes::Rank;
use crate::cluster::NodeId;
use crate::fleet::GroupState;
use crate::purchase::Offer;

/// A class's minimum, or one of its priorities'.
pub(crate) fn counts_toward(rank: &Rank, class: &Name, priority: Option<usize>) -> bool {
    rank.class.as_ref() == Some(class) && (priority.is_none() || rank.priority == priority)
}

/// Keeps only so many nodes of the `member` groups, those of the greatest `merit`.
fn keep_best<M: Ord>(
    nodes: &mut Vec<(&GroupState, NodeId)>,
    most: u32,
    member: impl Fn(&GroupState) -> bool,
    merit: impl Fn(NodeId) -> M,
) {
    let mut members: Vec<_> = nodes.iter().rev().filter(|(group, _)| member(group)).map(|&(_, node)| node).collect();
    members.sort_by_cached_key(|&node| Reverse(merit(node)));
    let dropped: BTreeSet<_> = members.into_iter().skip(most as usize).collect();
    nodes.retain(|(_, node)| !dropped.contains(node));
}

impl Engine {
    pub(crate) fn keeps_minimums(&self) -> bool {
        self.settings.purchase.enforce_min_size || self.fleet.classes().minimums().next().is_some()
    }

    /// Standby nodes count toward no minimum.
    fn running_size(&self, group: &Name) -> u32 {
        self.ledger.size_of(group).saturating_sub(self.fleet.on_standby(self.fleet.group(group)))
    }

    fn running_toward(&self, class: &Name, priority: Option<usize>) -> u32 {
        let members = self.fleet.groups_in_use().filter(|(_, group)| counts_toward(&group.rank, class, priority));
        members.map(|(name, _)| self.running_size(name)).sum()
    }

    /// Of nodes that could go on standby, drops as many as a minimum would have to buy again.
    pub(crate) fn leave_to_minimums<M: Ord>(
        &self,
        nodes: &mut Vec<(&GroupState, NodeId)>,
        merit: impl Fn(NodeId) -> M,
    ) {
        let floored = self.fleet.groups_in_use().filter(|(_, group)| group.spec.min_size > 0);
        for (name, group) in floored.filter(|_| self.settings.purchase.enforce_min_size) {
            let surplus = self.running_size(name).saturating_sub(group.spec.min_size);
            keep_best(nodes, surplus, |other| other.spec.name == *name, &merit);
        }
        for (class, priority, least) in self.fleet.classes().minimums() {
            let surplus = self.running_toward(class, priority).saturating_sub(least);
            keep_best(nodes, surplus, |group| counts_toward(&group.rank, class, priority), &merit);
        }
    }

    /// The groups below their minimum size, with how many nodes they are short, if that is enforced.
    pub(crate) fn owed(&self, now: Time) -> Vec<(Offer, u32)> {
        let offers = if self.settings.purchase.enforce_min_size { self.supply(now).offers() } else { Vec::new() };
        let short = |offer: Offer| {
            Some((self.fleet.group(&offer.group).spec.min_size.checked_sub(self.running_size(&offer.group))?, offer))
        };
        offers
            .into_iter()
            .filter_map(short)
            .filter(|(short, _)| *short > 0)
            .map(|(short, offer)| (offer, short))
            .collect()
    }

    /// What the limits allow of that.
    pub(crate) fn owed_to_groups(&self, now: Time) -> BTreeMap<Name, u32> {
        let (offers, mut short): (Vec<_>, Vec<_>) = self.owed(now).into_iter().unzip();
        let mut allowance = self.ledger.allowance(offers.iter().map(|offer| &offer.group));
        let mut counts = vec![0; offers.len()];
        // One node at a time, so that a limit is shared among the groups.
        while let Some(next) = (0..offers.len())
            .filter(|&i| short[i] > 0 && allowance.affordable(i) > 0)
            .min_by_key(|&i| offers[i].size + counts[i])
        {
            allowance.spend(next, 1);
            (counts[next], short[next]) = (counts[next] + 1, short[next] - 1);
        }
        offers.into_iter().map(|offer| offer.group).zip(counts).filter(|(_, count)| *count > 0).collect()
    }

    /// The cheapest nodes of the best priority that bring one class, or one priority, to its minimum.
    pub(crate) fn owed_to_class(
        &self,
        now: Time,
        class: &Name,
        priority: Option<usize>,
        nodes: u32,
    ) -> BTreeMap<Name, u32> {
        let mut short = nodes.saturating_sub(self.running_toward(class, priority));
        let mut offers = if short > 0 { self.supply(now).offers() } else { Vec::new() };
        offers.retain(|offer| {
            counts_toward(&offer.rank, class, priority)
                && (!offer.auto_created || self.fleet.is_plain_for(class, &offer.group))
        });
        let mut allowance = self.ledger.allowance(offers.iter().map(|offer| &offer.group));
        let mut counts = BTreeMap::new();
        while short > 0
            && let Some(next) = (0..offers.len()).filter(|&i| allowance.affordable(i) > 0).min_by_key(|&i| {
                let offer = &offers[i];
                // Rounding drops the tie-breaks, which must not outweigh the balance.
                (
                    offer.precedence(),
                    (offer.price * 1e4).round() as u64,
                    if offer.rank.balanced { offer.size } else { 0 },
                    offer.price.to_bits(),
                )
            })
        {
            let count = if offers[next].rank.balanced { 1 } else { short.min(allowance.affordable(next)) };
            allowance.spend(next, count.into());
            (offers[next].size, short) = (offers[next].size + count, short - count);
            *counts.entry(offers[next].group.clone()).or_default() += count;
        }
        counts
    }
}

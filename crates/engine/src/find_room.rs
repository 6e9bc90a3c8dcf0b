//! Claims room for waiting pods on nodes that exist or are on their way.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use plimsoll_model::{Name, Time};

use crate::Engine;
use crate::cluster::{ClassId, NodeId, Tier};
use crate::demand::{self, Claims};
use crate::ledger::Allowance;

impl Engine {
    /// Ready nodes first, then standby ones and those on their way.
    pub(crate) fn find_room(&mut self, now: Time, classes: &mut Vec<ClassId>, displaced: bool, may_resume: bool) {
        for &class in classes.iter() {
            if self.demand.claim_anywhere(&mut self.snapshot.cluster, class, &[Tier::Ready]) {
                self.demand.expect_binding(now, class);
            }
        }
        if may_resume {
            let mut demand = std::mem::take(&mut self.demand);
            self.claim_soonest(now, &mut demand, classes);
            self.demand = demand;
        }
        // Empty ones, as after a restart, are packed as they were when they were bought. First fit might need more.
        let short = |engine: &Self, classes: &[ClassId]| {
            classes.iter().filter(|&&class| engine.demand.unserved(class) > 0).count()
        };
        if short(self, classes) > 1 {
            let empty = self.detach_stand_ins(|claims| claims.is_empty());
            self.pack_stand_ins(now, &empty, classes);
        }
        self.claim_upcoming(classes);
        if displaced && short(self, classes) > 0 {
            self.replan_stand_ins(now, classes);
        }
    }

    fn claim_upcoming(&mut self, classes: &[ClassId]) {
        for &class in classes {
            self.demand.claim_anywhere(&mut self.snapshot.cluster, class, &[Tier::Upcoming]);
        }
    }

    /// The scheduler filled the first nodes its own way. What is left may still fit the rest, packed afresh.
    fn replan_stand_ins(&mut self, now: Time, classes: &mut Vec<ClassId>) {
        let old = self.detach_stand_ins(|_| true);
        let held =
            |plan: &[(Name, Claims)]| plan.iter().flat_map(|(_, claims)| claims).map(|&(_, count)| count).sum::<u32>();
        let old_totals = demand::by_class(old.iter().flat_map(|(_, claims)| claims).copied());
        let all: BTreeSet<_> = old_totals.keys().copied().chain(classes.drain(..)).collect();
        classes.extend(all);
        self.demand.sort(&self.snapshot.cluster, classes);
        self.pack_stand_ins(now, &old, classes);
        self.claim_upcoming(classes);
        let new = self.detach_stand_ins(|_| true);
        let fits_old = |(class, count): (ClassId, u32)| count <= self.demand.unserved(class);
        let best = if held(&new) <= held(&old) && old_totals.into_iter().all(fits_old) { old } else { new };
        for (group, claims) in best {
            let node = self.add_stand_in(&group);
            self.demand.reinstate(&mut self.snapshot.cluster, node, &claims);
        }
    }

    /// Takes stand-ins out of the cluster, and returns the group and claims of each.
    fn detach_stand_ins(&mut self, chosen: impl Fn(&[(ClassId, u32)]) -> bool) -> Vec<(Name, Claims)> {
        let has_any = |nodes: &VecDeque<NodeId>| nodes.iter().any(|&node| chosen(self.demand.claims_on(node)));
        let groups: Vec<_> = self
            .fleet
            .groups_in_use()
            .filter(|(_, group)| has_any(&group.stand_ins))
            .map(|(name, _)| name.clone())
            .collect();
        let mut detached = Vec::new();
        for group in groups {
            self.fleet.stand_ins_mut(&group).retain(|&node| {
                let goes = chosen(self.demand.claims_on(node));
                if goes {
                    detached.push((group.clone(), self.demand.lift(&mut self.snapshot.cluster, node)));
                    self.snapshot.cluster.remove_node(node);
                }
                !goes
            });
        }
        detached
    }

    /// Puts detached stand-ins back, holding as many of the classes' pods as they can.
    fn pack_stand_ins(&mut self, now: Time, detached: &[(Name, Claims)], classes: &[ClassId]) {
        if detached.is_empty() {
            return;
        }
        let mut stock = BTreeMap::<&Name, usize>::new();
        detached.iter().for_each(|(group, _)| *stock.entry(group).or_default() += 1);
        let offers = self.supply(now).catalog_of(&stock.keys().copied().collect());
        let mut allowance = Allowance { left: Vec::new(), charges: vec![Vec::new(); offers.len()] };
        offers.iter().enumerate().for_each(|(index, offer)| allowance.cap(index, stock[&offer.group] as u32));
        let mut plan = self.plan(offers, allowance, classes, None);
        for (group, count) in stock {
            let used = plan.nodes.remove(group).unwrap_or_default();
            let spare = count - used.len();
            self.fleet.stand_ins_mut(group).extend(used);
            for _ in 0..spare {
                self.add_stand_in(group);
            }
        }
    }

    fn add_stand_in(&mut self, group: &Name) -> NodeId {
        let template = self.fleet.group(group).template.clone().expect("only a group with a template has stand-ins");
        let node = self.fleet.spawn_stand_in(&mut self.snapshot.cluster, &template);
        self.fleet.stand_ins_mut(group).push_back(node);
        node
    }
}

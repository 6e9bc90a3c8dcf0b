//! What would take the place of one set of nodes.

use std::collections::BTreeMap;

use plimsoll_model::{Name, Resources, Time};

use super::pool::{Entry, Goal};
use crate::cluster::Tier;
use crate::demand::Demand;
use crate::ledger::Allowance;
use crate::pack::worth;
use crate::purchase::{Offer, Purchase};
use crate::retire::floors::Floors;
use crate::retire::review::{Candidate, Review};
use crate::{Engine, Limit, Motive, Shortfall};

/// Prices carry tie-breaks, which must not tip a saving of exactly the minimum.
const PRICE_SLACK: f64 = 1e-6;

pub(in crate::retire) struct Replacement {
    pub(super) nodes: Vec<Name>,
    /// One for each new node.
    pub(super) groups: Vec<Name>,
    offers: Vec<usize>,
    pub(super) motive: Motive,
    /// Among the sets of one window, the greatest wins.
    pub(super) merit: f64,
}

/// What can be bought. A group that has taken orders and delivered nothing is no reason to leave a working node.
pub(super) struct Market {
    pub offers: Vec<Offer>,
    allowance: Allowance,
}

fn nodes(set: &[Entry]) -> Vec<&Candidate> {
    set.iter().map(|entry| &entry.node).collect()
}

impl Market {
    pub fn new(engine: &Engine, now: Time) -> Self {
        let mut offers = engine.supply(now).offers();
        offers.retain(|offer| offer.timeouts == 0);
        Self { allowance: engine.ledger.allowance(offers.iter().map(|offer| &offer.group)), offers }
    }

    /// No goal is met by moving to a worse priority, and the goals must not undo each other.
    fn serves(engine: &Engine, offer: &Offer, entry: &Entry) -> bool {
        let (same_class, tier) = (offer.rank.class == entry.rank.class, entry.rank.tier);
        match entry.goal {
            Goal::Saving => {
                (!same_class || offer.rank.tier <= tier)
                    && offer.rank.preference <= entry.rank.preference
                    && engine.fleet.group(&offer.group).spec.price.is_some()
            }
            Goal::Priority => !same_class || offer.rank.tier < tier,
            Goal::Daemons => (!same_class || offer.rank.tier <= tier) && offer.template.holds_all_daemons,
        }
    }

    /// It leaves the trial as it was.
    pub fn plan(&self, engine: &mut Engine, review: &mut Review, set: &[Entry]) -> Option<Replacement> {
        let (first, before) = (set.first()?, review.trial.mark());
        let fits_as_is = self.rehearse(engine, review, set, &[]);
        review.trial.revert(&mut engine.snapshot.cluster, before);
        let offers = if fits_as_is { Vec::new() } else { self.purchase(engine, review, set)? };
        let groups: Vec<_> = offers.iter().map(|&offer| self.offers[offer].group.clone()).collect();
        // If one group refused its part, the other's nodes would have been bought for nothing.
        if offers.iter().any(|&offer| self.offers[offer].suspect) && groups.iter().any(|group| *group != groups[0]) {
            return None;
        }
        Self::take_from_floors(engine, &mut review.floors.clone(), set, &groups)?;
        let class = || first.rank.class.clone().unwrap_or_default();
        let (motive, merit) = match first.goal {
            Goal::Daemons => (Motive::Daemons(class()), set.len() as f64),
            Goal::Priority => (Motive::Priority(class()), set.len() as f64),
            Goal::Saving => {
                let old = || set.iter().filter_map(|entry| engine.fleet.group_of(engine.fleet.node(&entry.node.name)?));
                let old_price: f64 = old().filter_map(|group| group.spec.price).sum();
                let new_price = offers.iter().map(|&offer| self.offers[offer].price).sum();
                // A larger set must earn the minimum saving on its further nodes too.
                let merit = old_price * (1.0 - engine.settings.removal.min_saving?) - new_price;
                // With no new node it would pass the thresholds by, and one just like the old is no gain.
                let idle = fits_as_is || old().any(|group| groups.contains(&group.spec.name));
                (!idle && merit >= -PRICE_SLACK * old_price)
                    .then_some((Motive::Saving { old_price, new_price }, merit))?
            }
        };
        let fits = self.rehearse(engine, review, set, &offers);
        review.trial.revert(&mut engine.snapshot.cluster, before);
        let nodes = set.iter().map(|entry| entry.node.name.clone()).collect();
        fits.then_some(Replacement { nodes, groups, offers, motive, merit })
    }

    /// Makes a plan part of the trial, and of what the limits have to cover.
    pub fn commit(&mut self, engine: &mut Engine, review: &mut Review, set: &[Entry], plan: &Replacement) {
        let fits = self.rehearse(engine, review, set, &plan.offers);
        let allowed = Self::take_from_floors(engine, &mut review.floors, set, &plan.groups);
        debug_assert!(fits && allowed.is_some(), "nothing has changed since it was planned");
        plan.offers.iter().for_each(|&offer| self.allowance.spend(offer, 1));
    }

    fn take_from_floors(engine: &Engine, floors: &mut Floors, set: &[Entry], new: &[Name]) -> Option<()> {
        new.iter().for_each(|group| floors.expect(&engine.fleet, engine.fleet.group(group), 1));
        for state in set.iter().filter_map(|entry| engine.fleet.node(&entry.node.name)) {
            floors.check(&engine.fleet, state, 1).ok()?;
            floors.take(&engine.fleet, state);
        }
        Some(())
    }

    /// The cheapest new nodes for those of the set's pods that have no room on others.
    fn purchase(&self, engine: &mut Engine, review: &mut Review, set: &[Entry]) -> Option<Vec<usize>> {
        let mut allowance = self.allowance.clone();
        let useless = self.offers.iter().enumerate().filter(|(_, offer)| !Self::serves(engine, offer, &set[0]));
        useless.for_each(|(index, _)| allowance.cap(index, 0));
        let (cluster, before) = (&mut engine.snapshot.cluster, review.trial.mark());
        let mut moves = review.trial.withdraw_together(cluster, &nodes(set));
        moves.retain(|moved| review.trial.needs_room(cluster, moved.class));
        let mut demand = Demand::supposing(moves.iter().map(|moved| (moved.class, moved.count)));
        let classes: Vec<_> = moves.iter().map(|moved| moved.class).collect();
        for &class in &classes {
            cluster.prepare(class);
            demand.claim_anywhere(cluster, class, &[Tier::Ready]);
        }
        let (settings, offers) = (&engine.settings.purchase, self.offers.clone());
        let purchase =
            Purchase { settings, offers, allowance, coming: &BTreeMap::new(), selective: true, apart: false };
        let new = purchase.plan(cluster, &mut demand, &mut engine.fleet, &classes).nodes;
        let complete = classes.iter().all(|&class| demand.unserved(class) == 0);
        demand.lift_all(cluster);
        new.values().flatten().for_each(|&node| cluster.remove_node(node));
        review.trial.revert(cluster, before);
        let offer_of = |group: &Name| self.offers.binary_search_by(|offer| offer.group.cmp(group)).ok();
        complete.then(|| new.iter().flat_map(|(group, nodes)| nodes.iter().filter_map(|_| offer_of(group))).collect())
    }

    /// Moves the set's pods as later reviews will, which is less cleverly than the packer.
    fn rehearse(&self, engine: &mut Engine, review: &mut Review, set: &[Entry], offers: &[usize]) -> bool {
        let cluster = &mut engine.snapshot.cluster;
        for &offer in offers {
            review.trial.adopt(engine.fleet.spawn_stand_in(cluster, &self.offers[offer].template));
        }
        review.trial.vacate_together(cluster, &nodes(set)).is_some()
    }

    /// The shared limits that stand between a node of a class and the smallest new one that could hold its pods.
    pub fn limits_against(&self, engine: &Engine, entry: &Entry) -> Vec<(Limit, Vec<Shortfall>)> {
        let cluster = &engine.snapshot.cluster;
        let Some(largest) = entry.node.load.moves.first().filter(|_| entry.goal != Goal::Saving) else {
            return Vec::new();
        };
        let shape = &cluster.class(largest.class).shape;
        let access = engine.fleet.access(shape);
        let suits = |offer: &&Offer| {
            let node = &offer.template;
            Self::serves(engine, offer, entry)
                && access.admits(&offer.group, &offer.rank, offer.auto_created)
                && node.room.copies_of(&shape.requests) > 0
                && shape.placement.selects("", &node.class.labels)
                && shape.placement.untolerated(&node.class.taints).is_none()
        };
        let Some(smallest) = self.offers.iter().filter(suits).min_by_key(|offer| worth(&offer.template.room).to_bits())
        else {
            return Vec::new();
        };
        let mut total = Resources::default();
        entry
            .node
            .load
            .moves
            .iter()
            .for_each(|moved| total.add(&cluster.class(moved.class).shape.requests, moved.count.into()));
        let share = |(resource, amount): (&str, i64)| {
            amount.unsigned_abs().div_ceil(smallest.template.room.get(resource).max(1).unsigned_abs())
        };
        let needed = total.iter().map(share).max().unwrap_or(1).clamp(1, entry.node.load.pods().into());
        let mut overruns = engine.ledger.overruns(&smallest.group, needed as u32, false);
        overruns.retain(|(limit, _)| *limit != Limit::GroupSize);
        overruns
    }
}

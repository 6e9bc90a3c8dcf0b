//! The nodes that it may be worth replacing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use plimsoll_model::Name;

use super::plan::Market;
use crate::classes::Rank;
use crate::cluster::NodeId;
use crate::fleet::{GroupState, NodeState, Phase};
use crate::pack::worth;
use crate::retire::Retirement;
use crate::retire::judge::Judge;
use crate::retire::review::{Candidate, Review};
use crate::store::hash_of;
use crate::{Engine, PodBlock, StayReason};

/// The most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Goal {
    Daemons,
    Priority,
    Saving,
}

pub(super) struct Entry {
    pub node: Candidate,
    pub goal: Goal,
    pub rank: Rank,
}

impl Entry {
    pub fn goes_with(&self, other: &Self) -> bool {
        (self.goal, &self.rank.class, self.rank.tier) == (other.goal, &other.rank.class, other.rank.tier)
    }
}

impl Retirement {
    /// The ready nodes that stay only because their pods have nowhere to go, and that some goal could apply to.
    pub(super) fn stuck(&self, engine: &Engine, review: &Review) -> Vec<(Name, NodeId)> {
        let stuck = |state: &NodeState| {
            let (name, id, group) = (&state.node.name, state.id?, engine.fleet.group_of(state)?);
            let standing = self.standings.get(name).filter(|standing| standing.unneeded_since.is_none())?;
            let needed = matches!(
                standing.reason,
                StayReason::Busy { .. }
                    | StayReason::ClassMinimum(..)
                    | StayReason::Buffer(_)
                    | StayReason::Pod(_, PodBlock::NoRoom)
            );
            let has_goal =
                self.class_goal(engine, name, group, Some(0)).is_some() || engine.settings.removal.min_saving.is_some();
            (needed && has_goal && state.phase == Phase::Ready && !review.trial.receivers.contains_key(&id))
                .then(|| (name.clone(), id))
        };
        engine.fleet.nodes().filter_map(stuck).collect()
    }

    /// `best_tier` is the best that its class has on offer.
    fn class_goal(&self, engine: &Engine, node: &Name, group: &GroupState, best_tier: Option<u32>) -> Option<Goal> {
        let spec = engine.fleet.classes().spec_of(&group.rank)?;
        let cramped = spec.ensures_daemons && self.replacer.cramped.contains_key(node);
        let behind = spec.migrates && best_tier.is_some_and(|best| best < group.rank.tier);
        cramped.then_some(Goal::Daemons).or(behind.then_some(Goal::Priority))
    }

    /// In the order in which to try them: by goal, then with those whose pods ask for the same kind of node together,
    /// and the largest saving first.
    pub(super) fn pool(
        &mut self,
        engine: &Engine,
        review: &Review,
        market: &Market,
        stuck: Vec<(Name, NodeId)>,
    ) -> Vec<Entry> {
        // For each class and tier, the lowest price for a unit of room.
        let mut rates = BTreeMap::<(Option<&Name>, u32), f64>::new();
        for offer in &market.offers {
            let rate = rates.entry((offer.rank.class.as_ref(), offer.rank.tier)).or_insert(f64::INFINITY);
            *rate = rate.min(offer.price / worth(&offer.template.room));
        }
        let (judge, cluster) = (Judge::new(engine, review.now, &self.budgets, None), &engine.snapshot.cluster);
        let mut pool = Vec::new();
        for (name, id) in stuck {
            let Some((state, group)) =
                engine.fleet.node(&name).and_then(|state| Some((state, engine.fleet.group_of(state)?)))
            else {
                continue;
            };
            let (class, price) = (group.rank.class.as_ref(), group.spec.price.unwrap_or(0.0));
            let no_worse = || rates.range((class, 0)..=(class, group.rank.tier));
            let room = group.template.as_ref().map_or(&state.node.allocatable, |template| &template.room);
            let used = (worth(room) - worth(cluster.free(id))).max(f64::MIN_POSITIVE);
            let saving = price - used * no_worse().map(|(_, &rate)| rate).fold(f64::INFINITY, f64::min);
            let wasteful =
                engine.settings.removal.min_saving.is_some_and(|least| price > 0.0 && saving >= least * price);
            let best_tier = no_worse().next().map(|(&(_, tier), _)| tier);
            let Some(goal) = self.class_goal(engine, &name, group, best_tier).or(wasteful.then_some(Goal::Saving))
            else {
                continue;
            };
            let aged = (goal == Goal::Saving).then(|| state.node.created + judge.idle_time(state, group));
            if let Some(from) =
                aged.max(engine.orders.rests_until(&group.spec.name, review.now)).filter(|&from| review.now < from)
            {
                self.next_review.by(from.max(self.cadence.earliest()));
            } else if let Some(Ok(load)) =
                self.standings.get_mut(&name).map(|standing| judge.screen(state, standing, true))
                && let Some(largest) = load.moves.first().filter(|_| group.unreadable.is_none())
            {
                let kind = (goal == Goal::Saving)
                    .then(|| (class, group.rank.tier, hash_of(&cluster.class(largest.class).shape.placement)));
                let order = (goal, kind, Reverse((saving.max(-1e6) * 1e9) as i64));
                pool.push((order, Entry { node: Candidate { name, id, load }, goal, rank: group.rank.clone() }));
            }
        }
        pool.sort_by_key(|(order, _)| *order);
        pool.into_iter().map(|(_, entry)| entry).collect()
    }
}

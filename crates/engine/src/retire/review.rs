//! Finds the nodes that the cluster can do without, all of them at once.
//!
//! It takes constant time for a busy node, and time in the pods of any other.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use plimsoll_model::{Name, Time};

use super::Retirement;
use super::floors::Floors;
use super::judge::{Judge, Standing};
use super::rules::{self, Load};
use super::setbacks;
use super::trial::{Mark, Trial};
use crate::cluster::{NodeId, Tier};
use crate::store::hash_of;
use crate::{Engine, Marks, StayReason};

/// A group that failed this shortly before a replacement did is taken to be the cause.
const RECENTLY: Duration = Duration::from_mins(1);

pub(super) struct Candidate {
    pub name: Name,
    pub id: NodeId,
    pub load: Load,
}

/// The lesser goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    is_stalled: bool,
    is_welcome: bool,
    is_usable: bool,
    has_pods: bool,
    /// Earlier choices stand, so that timers run out.
    was_needed: bool,
    earlier_rank: usize,
    /// As GKE has it, nodes of no class go first, and then those of the worst priority.
    priority: Option<Reverse<u32>>,
    saving_for_room: Reverse<u64>,
}

/// The state of one review.
pub(super) struct Review {
    pub now: Time,
    pub trial: Trial,
    pub floors: Floors,
}

impl Retirement {
    pub(super) fn review(&mut self, engine: &mut Engine, now: Time) {
        let (replaced, candidates) = self.candidates(engine, now);
        let items = engine.fleet.nodes().len() + candidates.iter().map(|node| node.load.pods() as usize).sum::<usize>();
        // The start of a drain does not check that active units keep their room.
        let has_units = engine.buffers.seats.iter().any(|seat| !seat.standby);
        let longest = if has_units { Duration::ZERO } else { engine.settings.removal.unneeded_time / 2 };
        self.cadence.reviewed(now, items, longest);
        self.unneeded.clear();

        let (trial, floors) = (Trial::new(engine.settings.demand.priority_cutoff), self.floors(engine));
        let mut review = Review { now, trial, floors };
        review.trial.seat(&mut engine.snapshot.cluster, &engine.buffers);
        for node in replaced.iter().chain(&candidates) {
            review.trial.spare(&mut engine.snapshot.cluster, node.id);
        }
        // A drain whose pods no longer fit finds that out for itself.
        let _fit = self.reserve_for_drains(engine, now, &mut review.trial, None);
        let still_replaced = self.try_replaced(engine, &mut review, &replaced);
        let mut queue: VecDeque<_> = candidates.into_iter().map(|node| (node, true)).collect();
        while let Some((node, first_try)) = queue.pop_front() {
            match try_vacating(engine, &mut review, &node) {
                Ok(()) => self.not_needed(now, &node),
                // First fit depends on the order, and it was further back when it was found unneeded.
                Err(StayReason::Pod(..) | StayReason::Buffer(_))
                    if first_try && self.standing(&node.name).unneeded_since.is_some() =>
                {
                    review.trial.spare(&mut engine.snapshot.cluster, node.id);
                    queue.push_back((node, false));
                }
                Err(reason) => self.keep(&node.name, reason),
            }
        }
        let idle = still_replaced.is_empty();
        engine.orders.nodes.replaced = still_replaced;
        let replacements = if idle { self.find_replacements(engine, &mut review) } else { Vec::new() };
        review.trial.revert(&mut engine.snapshot.cluster, Mark::default());
        self.order_replacements(engine, now, replacements);
        self.next_start.by(now);
    }

    /// Those that are being replaced, and the others in the order in which they should go.
    fn candidates(&mut self, engine: &Engine, now: Time) -> (Vec<Candidate>, Vec<Candidate>) {
        let judge = Judge::new(engine, now, &self.budgets, self.hold.as_ref());
        let (mut replaced, mut others) = (Vec::new(), Vec::new());
        for state in engine.fleet.nodes().filter(|state| !self.drains.contains_key(&state.node.name)) {
            let (name, Some(id)) = (&state.node.name, state.id) else { continue };
            let standing = self.standings.entry(name.clone()).or_insert_with(|| Standing::inherit(&state.node, now));
            if Marks::of(&state.node, now).unneeded_since.is_some() != standing.unneeded_since.is_some() {
                self.marker.touch(name, false);
            }
            let is_replaced = engine.orders.nodes.replaced.contains(name);
            match judge.screen(state, standing, is_replaced) {
                Ok(load) if is_replaced => replaced.push(Candidate { name: name.clone(), id, load }),
                Ok(load) => {
                    others.push((standing.rank, standing.unneeded_since, Candidate { name: name.clone(), id, load }));
                }
                Err(reason) => {
                    judge.lapse(&reason).into_iter().for_each(|at| self.next_review.by(at));
                    if standing.keep(reason) {
                        self.marker.touch(name, false);
                    }
                }
            }
        }
        let offers = if others.len() > 1 { engine.supply(now).existing() } else { Vec::new() };
        let prices: BTreeMap<_, _> = offers.iter().map(|offer| (&offer.group, offer.price)).collect();
        others.sort_by_cached_key(|(rank, since, node)| {
            let state = engine.fleet.node(&node.name);
            let price = state.and_then(|state| prices.get(state.group.as_ref()?)).copied().unwrap_or(0.0);
            let size =
                |moved: &rules::Move| rules::size(&engine.snapshot.cluster, moved.class) * f64::from(moved.count);
            let moved: f64 = node.load.moves.iter().map(size).sum();
            let group = state.and_then(|state| engine.fleet.group_of(state));
            Turn {
                is_stalled: node.load.is_open_ended() || group.is_some_and(|group| group.unreadable.is_some()),
                is_welcome: !engine.buffers.dismissed.contains(&node.name),
                is_usable: state.is_some_and(|state| state.usable),
                has_pods: moved > 0.0,
                was_needed: since.is_none(),
                earlier_rank: *rank,
                priority: group.and_then(|group| group.rank.class.as_ref().map(|_| Reverse(group.rank.tier))),
                saving_for_room: Reverse((price / moved.max(1e-6)).to_bits()),
            }
        });
        (replaced, others.into_iter().map(|(_, _, node)| node).collect())
    }

    pub(super) fn floors(&self, engine: &Engine) -> Floors {
        let leaving = self.drains.iter().filter(|(_, drain)| !drain.is_undone());
        let leaving = leaving.filter_map(|(name, _)| engine.fleet.node(name));
        Floors::new(&engine.fleet, &engine.settings.limits.totals, leaving)
    }

    /// Returns those whose replacement still stands.
    fn try_replaced(&mut self, engine: &mut Engine, review: &mut Review, nodes: &[Candidate]) -> BTreeSet<Name> {
        // The new nodes count toward a class's minimum, but only for the nodes that they replace.
        let mut hopeful = review.floors.clone();
        for (_, group) in
            engine.fleet.groups_in_use().filter(|(_, group)| !nodes.is_empty() && !group.stand_ins.is_empty())
        {
            hopeful.expect(&engine.fleet, group, group.stand_ins.len() as u32);
        }
        let mut allowed = Vec::new();
        for node in nodes {
            let state = engine.fleet.node(&node.name).expect("a candidate is a known node");
            match hopeful.check(&engine.fleet, state, 1) {
                Ok(()) => {
                    hopeful.take(&engine.fleet, state);
                    review.floors.take(&engine.fleet, state);
                    allowed.push(node);
                }
                Err(reason) => {
                    review.trial.release(&mut engine.snapshot.cluster, node.id);
                    self.call_off(
                        engine,
                        review.now,
                        &node.name,
                        format!("its replacement was called off because {reason}"),
                    );
                }
            }
        }
        // They were packed together, so they are tried together first.
        let mut sets = vec![&allowed[..]];
        let mut standing = BTreeSet::new();
        while let Some(set) = sets.pop() {
            let cluster = &mut engine.snapshot.cluster;
            match (review.trial.vacate_together(cluster, set), set) {
                (Some(destinations), _) => {
                    let early = destinations.iter().any(|&node| cluster.tier(node) == Some(Tier::Upcoming));
                    for node in set {
                        standing.insert(node.name.clone());
                        if early {
                            self.keep(&node.name, StayReason::AwaitsReplacement);
                        } else {
                            self.not_needed(review.now, node);
                        }
                    }
                }
                (None, [node]) => {
                    let cause = "its pods no longer fit on what was ordered to replace it".to_owned();
                    self.call_off(engine, review.now, &node.name, cause);
                }
                (None, _) => sets.extend(set.chunks(1).rev()),
            }
        }
        standing
    }

    /// The node is not replaced after all, nor tried again soon.
    fn call_off(&mut self, engine: &mut Engine, now: Time, node: &Name, cause: String) {
        let group = engine.fleet.node(node).and_then(|state| engine.fleet.group_of(state));
        let class =
            group.filter(|group| group.rank.tier > 0).and_then(|group| engine.fleet.classes().spec_of(&group.rank));
        let cloud_failed = engine.orders.failures(now).any(|(_, failure)| now.since(failure.failed_at) < RECENTLY);
        let wasted = engine.fleet.groups_in_use().any(|(_, group)| !group.stand_ins.is_empty());
        let soon = class.is_some_and(|class| class.migrates) && cloud_failed && !wasted;
        let longest = if soon { setbacks::LONGEST_FOR_MIGRATION } else { setbacks::LONGEST };
        self.keep(node, engine.orders.nodes.set_back(now, node, cause, longest));
        self.stir(now);
    }

    pub(super) fn standing(&mut self, node: &Name) -> &mut Standing {
        self.standings.get_mut(node).expect("a node has a standing from its first review")
    }

    pub(super) fn keep(&mut self, node: &Name, reason: StayReason) {
        if self.standing(node).keep(reason) {
            self.marker.touch(node, false);
        }
    }

    fn not_needed(&mut self, now: Time, node: &Candidate) {
        let rank = self.unneeded.len();
        let standing = self.standing(&node.name);
        (standing.rank, standing.occupied) = (rank, !node.load.moves.is_empty());
        if standing.unneeded_since.is_none() {
            // The taint holds whole seconds, and a restart must not make the timer run out early.
            standing.unneeded_since = Some((now + Duration::from_millis(999)).whole_seconds());
            self.marker.touch(&node.name, false);
        }
        self.unneeded.push(node.name.clone());
    }
}

fn try_vacating(engine: &mut Engine, review: &mut Review, node: &Candidate) -> Result<(), StayReason> {
    let (fleet, cluster) = (&engine.fleet, &mut engine.snapshot.cluster);
    let state = fleet.node(&node.name).expect("a candidate is a known node");
    if let Some(&source) = review.trial.receivers.get(&node.id) {
        return Err(StayReason::TakesPods(cluster.node_name(source).clone()));
    }
    review.trial.release(cluster, node.id);
    review.floors.check(fleet, state, 1)?;
    review.trial.check_pace(cluster, node)?;
    review.trial.vacate(cluster, node.id, &node.load.moves, hash_of(&state.group))?;
    if !node.load.is_open_ended() {
        review.floors.take(fleet, state);
    }
    Ok(())
}

//! Finds units room on nodes that exist or are on their way.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use plimsoll_model::{Key, Name, Time};

use super::{Buffers, Lot};
use crate::Engine;
use crate::cluster::{ClassId, Cluster, Lineup, NodeId, Tier};
use crate::demand::Demand;
use crate::fleet::{GroupState, NodeState, Phase};
use crate::pack::worth;
use crate::standby::Berth;

/// A node that has been ready for longer may have been used before a restart, so it never goes on standby.
const FRESH_FOR: Duration = Duration::from_mins(2);
/// One in so many standby nodes is refreshed at a time.
const REFRESH_SHARE: usize = 10;
const REORDERINGS: usize = 2;

/// Units of one buffer on one node. The node may be gone by now.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Seat {
    pub buffer: Key,
    pub standby: bool,
    pub class: ClassId,
    pub node: NodeId,
    pub count: u32,
}

/// The units of one strategy, while they are seated.
pub(super) struct Party {
    pub standby: bool,
    pub demand: Demand,
    /// In the order that they are served.
    pub classes: Vec<ClassId>,
    /// Where each class sat in the last pass.
    before: BTreeMap<ClassId, Vec<(NodeId, u32)>>,
}

impl Party {
    pub fn new(buffers: &Buffers, cluster: &Cluster, standby: bool) -> Self {
        let lots =
            || buffers.iter().filter_map(|it| it.lot()).filter(|&(lot, units)| lot.standby == standby && units > 0);
        let demand = Demand::supposing(lots().map(|(lot, units)| (lot.class, units)));
        let mut seen = BTreeSet::new();
        let mut classes: Vec<_> = lots().map(|(lot, _)| lot.class).filter(|&class| seen.insert(class)).collect();
        classes.retain(|&class| demand.ineligible(cluster, class).is_none());
        demand.sort(cluster, &mut classes);
        let mut before = BTreeMap::<_, Vec<_>>::new();
        for seat in buffers.seats.iter().filter(|seat| seat.standby == standby && cluster.has_node(seat.node)) {
            before.entry(seat.class).or_default().push((seat.node, seat.count));
        }
        Self { standby, demand, classes, before }
    }

    pub fn short(&self) -> impl Iterator<Item = Lot> {
        let short = self.classes.iter().filter(|&&class| self.demand.unserved(class) > 0);
        short.map(|&class| Lot { standby: self.standby, class })
    }

    pub fn is_short(&self) -> bool {
        self.short().next().is_some()
    }

    fn seated_before(&self) -> BTreeSet<NodeId> {
        self.before.values().flatten().map(|&(node, _)| node).collect()
    }

    /// How many of the units that have no seat the node could take, were each lot alone on it.
    fn room_on(&self, cluster: &Cluster, node: NodeId) -> u64 {
        let room = |lot: Lot| cluster.prospect(lot.class, node).unwrap_or(0).min(self.demand.unserved(lot.class));
        self.short().map(room).map(u64::from).sum()
    }

    /// A packing that worked is kept, since first fit might need more nodes.
    fn sit_as_before(&mut self, cluster: &mut Cluster, allowed: impl Fn(&Cluster, NodeId) -> bool) {
        for class in &self.classes {
            let mut seats = self.before.get(class).cloned().unwrap_or_default();
            seats.retain(|&(node, _)| allowed(cluster, node));
            self.demand.claim_on(cluster, *class, seats);
        }
    }

    fn sit_anywhere(&mut self, cluster: &mut Cluster, tiers: &[Tier]) {
        self.classes.iter().for_each(|&class| _ = self.demand.claim_anywhere(cluster, class, tiers));
    }

    fn sit_on_ready(&mut self, cluster: &mut Cluster, none_sit_yet: bool) {
        let first_fit = |party: &mut Self, cluster: &mut Cluster| party.sit_anywhere(cluster, &[Tier::Ready]);
        if !(none_sit_yet && self.before.is_empty() && self.sit_afresh(cluster, first_fit)) {
            self.sit_as_before(cluster, |cluster, node| cluster.tier(node) == Some(Tier::Ready));
            first_fit(self, cluster);
        }
    }

    fn sit_on(&mut self, cluster: &mut Cluster, nodes: &[NodeId]) {
        let mut lineup = Lineup::new(cluster, nodes);
        self.classes.iter().for_each(|&class| self.demand.claim_along(cluster, class, &mut lineup));
    }

    fn return_to(&mut self, cluster: &mut Cluster, nodes: &[NodeId]) {
        let allowed: BTreeSet<_> = nodes.iter().collect();
        self.sit_as_before(cluster, |_, node| allowed.contains(&node));
        self.sit_on(cluster, nodes);
    }

    /// The seats of the last pass take the place of the present ones if they hold more.
    fn keep_or_return_to(&mut self, cluster: &mut Cluster, nodes: &[NodeId]) {
        if self.classes.len() < 2 {
            return;
        }
        let left =
            |party: &Self| party.classes.iter().map(|&class| u64::from(party.demand.unserved(class))).sum::<u64>();
        let by_first_fit = left(self);
        self.demand.lift_all(cluster);
        self.return_to(cluster, nodes);
        if left(self) >= by_first_fit {
            self.demand.lift_all(cluster);
            self.sit_on(cluster, nodes);
        }
    }

    /// Seats all units by first fit, if some order of the classes does that. Otherwise it seats none.
    fn sit_afresh(&mut self, cluster: &mut Cluster, first_fit: impl Fn(&mut Self, &mut Cluster)) -> bool {
        for _ in 0..=REORDERINGS {
            first_fit(self, cluster);
            let Some(stuck) = self.classes.iter().position(|&class| self.demand.unserved(class) > 0) else {
                return true;
            };
            self.demand.lift_all(cluster);
            if stuck == 0 {
                break;
            }
            // Units that could go anywhere may have taken the only room of some that cannot.
            self.classes[..=stuck].rotate_right(1);
        }
        self.demand.sort(cluster, &mut self.classes);
        false
    }

    /// Moves the units that have no ready node to the nodes that are being replaced, as far as they fit.
    pub fn fall_back_on(&mut self, cluster: &mut Cluster, outdated: &[NodeId]) {
        for &class in self.classes.iter().filter(|_| !outdated.is_empty()) {
            let upcoming = self.demand.release_in(cluster, class, Tier::Upcoming);
            self.demand.claim_on(cluster, class, outdated.iter().map(|&node| (node, u32::MAX)).chain(upcoming));
        }
    }
}

/// The standby nodes, as one pass sees them.
#[derive(Default)]
pub(super) struct Pool {
    /// Those that cannot be removed come first, then suspended ones, and then the largest.
    current: Vec<NodeId>,
    /// Those whose turn it is to be refreshed.
    pub outdated: Vec<NodeId>,
    /// When another is due.
    pub next_expiry: Option<Time>,
    /// Sealed nodes whose hostnames are shown for the length of the pass.
    revealed: Vec<NodeId>,
}

impl Pool {
    pub fn conceal(&self, cluster: &mut Cluster) {
        self.revealed.iter().for_each(|&node| _ = cluster.set_hostname(node, None));
    }
}

impl Engine {
    /// Ordinary nodes first, and then whatever is ready soonest.
    pub(super) fn seat_active(&mut self, now: Time, party: &mut Party, may_take: bool) {
        let newcomers = self.newcomers(now, party);
        let cluster = &mut self.snapshot.cluster;
        if !newcomers.is_empty() {
            cluster.without(&newcomers, |cluster| party.sit_on_ready(cluster, true));
        }
        party.sit_on_ready(cluster, newcomers.is_empty());
        let is_ordinary = |name: &Name| self.standby.get(name).is_none_or(|berth| !berth.is_spare());
        party.sit_as_before(cluster, |cluster, node| {
            cluster.tier(node) == Some(Tier::Upcoming) && is_ordinary(cluster.node_name(node))
        });
        if may_take {
            self.retiring(|phase, engine| phase.reprieve_for_units(engine, now, &mut party.demand, &party.classes));
            self.claim_soonest(now, &mut party.demand, &party.classes);
        }
        // Under a spread, units on other nodes let more onto the ready ones.
        party.sit_anywhere(&mut self.snapshot.cluster, &[Tier::Ready, Tier::Upcoming]);
    }

    /// The empty nodes that came, or are coming, for something else. As domains of a spread they would draw active units
    /// to them, and then be found unneeded, since the units fit without them. A sealed node does hold pods back.
    fn newcomers(&self, now: Time, active: &Party) -> BTreeSet<NodeId> {
        if !active.classes.iter().any(|&class| self.snapshot.cluster.spreads(class)) {
            return BTreeSet::new();
        }
        let planned = self.fleet.groups_in_use().flat_map(|(_, group)| &group.stand_ins).copied();
        let spare = self.standby.iter().filter(|(_, berth)| berth.is_spare());
        let spare = spare.filter_map(|(name, _)| self.fleet.node(name).filter(|state| !state.is_sealed())?.id);
        let seated = active.seated_before();
        let is_free = |node: &NodeId| !seated.contains(node) && !self.demand.has_claims_on(*node);
        planned.chain(spare).chain(self.fresh_nodes(now).into_iter().map(|(_, node)| node)).filter(is_free).collect()
    }

    /// Standby nodes first, and then new nodes that nothing else is counting on. Room on ordinary nodes never counts.
    pub(super) fn seat_standby(&mut self, now: Time, party: &mut Party, active: &Party) -> Pool {
        let mut pool = self.pool(now);
        let cluster = &mut self.snapshot.cluster;
        if party.classes.iter().any(|&class| cluster.class(class).shape.has_topology_rules()) {
            for &node in pool.current.iter().chain(&pool.outdated) {
                let hostname = self.standby.get(cluster.node_name(node)).and_then(|berth| berth.hostname());
                pool.revealed.extend(cluster.set_hostname(node, hostname.cloned()).is_none().then_some(node));
            }
        }
        // Where it can, the choice of nodes depends on nothing that a restart forgets.
        if !party.sit_afresh(cluster, |party, cluster| party.sit_on(cluster, &pool.current)) {
            party.sit_on(cluster, &pool.current);
            party.keep_or_return_to(cluster, &pool.current);
        }
        if party.is_short() {
            let mut fresh = self.fresh_nodes(now);
            fresh.retain(|&(_, node)| !self.demand.has_claims_on(node) && !active.demand.has_claims_on(node));
            let seated = party.seated_before();
            self.leave_to_minimums(&mut fresh, |node| {
                (seated.contains(&node), party.room_on(&self.snapshot.cluster, node))
            });
            let fresh: Vec<_> = fresh.into_iter().map(|(_, node)| node).collect();
            party.return_to(&mut self.snapshot.cluster, &fresh);
        }
        pool
    }

    fn pool(&self, now: Time) -> Pool {
        let (mut pool, mut nodes) = (Pool::default(), Vec::new());
        for (name, berth) in self.standby.iter().filter(|(_, berth)| berth.is_spare()) {
            let is_sound = |state: &&NodeState| matches!(state.phase, Phase::Standby | Phase::Starting);
            let Some(state) = self.fleet.node(name).filter(is_sound) else { continue };
            let Some((node, group)) = state.id.zip(self.fleet.group_of(state)) else { continue };
            let may_go = !state.node.scale_down_disabled && group.size() > group.spec.min_size;
            let rank = (may_go, !berth.is_asleep(), Reverse(worth(&state.node.allocatable).to_bits()));
            let expiry = berth.expiry(self.refresh_of(state, berth));
            pool.next_expiry = pool.next_expiry.into_iter().chain(expiry.filter(|&at| now < at)).min();
            nodes.push((expiry.filter(|&at| at <= now), rank, node));
        }
        let batch = nodes.len().div_ceil(REFRESH_SHARE);
        nodes.sort_by_key(|&(expired, rank, _)| (expired.is_none(), expired, rank));
        let outdated = nodes.iter().take(batch).take_while(|(expired, ..)| expired.is_some()).count();
        pool.outdated = nodes.drain(..outdated).map(|(.., node)| node).collect();
        // Those that wait for their turn are the first to be left without units.
        nodes.sort_by_key(|(expired, ..)| expired.is_some());
        pool.current = nodes.into_iter().map(|(.., node)| node).collect();
        pool
    }

    /// By the buffer whose units it holds or, if none does, the one that it was marked for.
    fn refresh_of(&self, state: &NodeState, berth: &Berth) -> Option<Duration> {
        let marked_for = || self.buffers.get(&state.node.standby.as_ref()?.buffer)?.terms();
        berth.holder.as_ref().map(|(_, terms)| *terms).or_else(marked_for)?.refresh
    }

    /// Nodes that could be suspended and that no pod has used, those that exist first.
    fn fresh_nodes(&self, now: Time) -> Vec<(&GroupState, NodeId)> {
        let (mut present, mut planned) = (Vec::new(), Vec::new());
        for (_, group) in self.fleet.groups_in_use().filter(|(_, group)| group.size() + group.awaited() > 0) {
            if group.suspend_bar().is_some() {
                continue;
            }
            // Nodes that a minimum size brought are meant to run.
            let mut above_minimum = (group.size() - self.fleet.on_standby(group)).saturating_sub(group.spec.min_size);
            for state in self.fleet.young_nodes(group, now) {
                let (name, node) = (&state.node.name, &state.node);
                let is_new = state.phase == Phase::Starting || now < node.ready_changed + FRESH_FOR;
                let is_unused = !state.used && self.snapshot.is_idle(name) && self.standby.get(name).is_none();
                if is_new && is_unused && !node.cordoned && (state.ordered || above_minimum > 0) {
                    above_minimum = above_minimum.saturating_sub(1);
                    present.extend(state.id.map(|node| (group, node)));
                }
            }
            planned.extend(group.stand_ins.iter().map(|&node| (group, node)));
        }
        [present, planned].concat()
    }
}

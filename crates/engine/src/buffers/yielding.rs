//! Pods come first: buffers leave them their share of a limit, and give up idle nodes when that gets them one.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::{Name, Time};

use super::seating::Party;
use crate::cluster::ClassId;
use crate::fleet::Phase;
use crate::ledger::{self, Allowance};
use crate::{Engine, Obstacle};

/// What the buffers could give up.
struct Holding {
    /// `None` for a machine that is still on its way. It is given up once it has come.
    node: Option<Name>,
    charges: Vec<(usize, i64)>,
}

#[derive(Default)]
pub(super) struct Concession {
    pub dismissed: BTreeSet<Name>,
    /// What buffers may not buy with, by the lines of an [`Allowance`].
    pub earmarks: BTreeMap<usize, i64>,
}

/// The last time that nodes were given up. While the same pods wait, taking the share back would only lose it again.
#[derive(Debug, Default)]
pub(super) struct Pledge {
    /// Each class, and how many of its pods waited.
    pods: Vec<(ClassId, u32)>,
    earmarks: BTreeMap<usize, i64>,
    ledger_edition: u64,
}

fn may_lift(obstacle: &Obstacle) -> bool {
    matches!(obstacle, Obstacle::Exceeds(..) | Obstacle::BackedOff { .. } | Obstacle::NotRead)
}

impl Engine {
    pub(super) fn make_way(&mut self, now: Time, active: &Party, standby: &Party) -> Concession {
        let mut concession = self.concede(now, active, standby);
        let (pledge, ledger_edition) = (&mut self.buffers.pledge, self.ledger.edition());
        let waiting = || self.demand.agenda.parked().map(|class| (class, self.demand.unserved(class)));
        if pledge.ledger_edition != ledger_edition
            || !pledge.pods.iter().all(|&(class, pods)| self.demand.unserved(class) >= pods)
        {
            *pledge = Pledge::default();
        }
        for (&line, &amount) in &pledge.earmarks {
            concession.earmarks.entry(line).and_modify(|own| *own = amount.max(*own)).or_insert(amount);
        }
        if !concession.dismissed.is_empty() {
            let limited =
                BTreeSet::from_iter(self.demand.obstacles().filter(|(.., it)| may_lift(it)).map(|(class, ..)| class));
            let pods = waiting().filter(|(class, _)| limited.contains(class)).collect();
            *pledge = Pledge { pods, earmarks: concession.earmarks.clone(), ledger_edition };
        }
        concession
    }

    fn concede(&self, now: Time, active: &Party, standby: &Party) -> Concession {
        let mut fitting = BTreeMap::<_, BTreeSet<&Name>>::new();
        for (class, group, _) in self.demand.obstacles().filter(|(.., obstacle)| may_lift(obstacle)) {
            fitting.entry(class).or_default().insert(group);
        }
        if fitting.is_empty() {
            return Concession::default();
        }
        let (supply, named) = (self.supply(now), BTreeSet::from_iter(fitting.values().flatten().copied()));
        let (offers, open) = (supply.catalog_of(&named), supply.open_among(&named));
        let mut allowance = self.ledger.allowance(offers.iter().map(|offer| &offer.group));
        for node in self.retirement.leaving() {
            ledger::spend(&self.ledger.charges_of_node(node), &mut allowance.left, -1);
        }
        for (group, machines) in self.fleet.vanishing() {
            ledger::spend(&self.ledger.charges_of_group(group), &mut allowance.left, -i64::from(machines));
        }
        let (holdings, mut hopeful) = (self.holdings(active, standby), allowance.clone());
        holdings.iter().for_each(|holding| ledger::spend(&holding.charges, &mut hopeful.left, -1));

        let (cluster, mut classes) = (&self.snapshot.cluster, Vec::from_iter(fitting.keys().copied()));
        self.demand.sort(cluster, &mut classes);
        let (mut drawn, mut earmarks) = (BTreeSet::new(), BTreeMap::<usize, i64>::new());
        for class in classes {
            let (pods, most) =
                (self.demand.unserved(class).max(1), cluster.node_needs(class).per_node.unwrap_or(u32::MAX));
            let holds = |offer: usize| {
                offers[offer].template.room.copies_of(&cluster.class(class).shape.requests).min(most).clamp(1, pods)
            };
            let fits =
                fitting[&class].iter().filter_map(|group| offers.binary_search_by(|it| it.group.cmp(group)).ok());
            let nodes = |offer| i64::from(pods.div_ceil(holds(offer)).min(hopeful.affordable(offer)));
            let options: Vec<_> = fits.map(|offer| (offer, nodes(offer))).filter(|&(_, nodes)| nodes > 0).collect();
            // A group that is backed off is tried again. If buffers took its share meanwhile, they would lose it each time.
            let mut largest = BTreeMap::<usize, i64>::new();
            for &(offer, nodes) in &options {
                for &(line, amount) in &allowance.charges[offer] {
                    largest
                        .entry(line)
                        .and_modify(|most| *most = (amount * nodes).max(*most))
                        .or_insert(amount * nodes);
                }
            }
            largest.into_iter().for_each(|(line, amount)| *earmarks.entry(line).or_default() += amount);
            let cost = |&(offer, _): &(usize, i64)| {
                (offers[offer].precedence(), (offers[offer].price / f64::from(holds(offer))).to_bits())
            };
            if let Some((best, nodes)) =
                options.into_iter().filter(|(offer, _)| open.contains(&offers[*offer].group)).min_by_key(cost)
            {
                [&mut allowance, &mut hopeful].into_iter().for_each(|it| it.spend(best, nodes));
                drawn.extend(allowance.charges[best].iter().map(|&(line, _)| line));
            }
        }
        Concession { dismissed: give_up(holdings, allowance, &drawn), earmarks }
    }

    /// What would be missed least comes first.
    fn holdings(&self, active: &Party, standby: &Party) -> Vec<Holding> {
        let cluster = &self.snapshot.cluster;
        let seated =
            |party: &Party| party.demand.claimed_nodes().into_iter().filter(|&node| !self.demand.has_claims_on(node));
        let seated: Vec<_> = seated(standby).chain(seated(active)).collect();
        let berths = self.standby.iter().filter(|(_, berth)| !berth.is_awaited()).map(|(name, _)| name);
        let mut names: Vec<_> = berths.collect();
        names.sort_by_key(|name| self.standby.get(name).is_some_and(|berth| berth.holder.is_some()));
        names
            .extend(seated.iter().map(|&node| cluster.node_name(node)).filter(|name| self.standby.get(name).is_none()));
        let (mut holdings, mut above_minimum) = (Vec::new(), BTreeMap::new());
        for state in names.into_iter().filter_map(|name| self.fleet.node(name)) {
            let (name, Some(group)) = (&state.node.name, self.fleet.group_of(state)) else { continue };
            let uncounted = || if state.is_on_standby() { 0 } else { self.fleet.on_standby(group) };
            let above = || group.size().saturating_sub(uncounted() + group.spec.min_size);
            let above = above_minimum.entry((&group.spec.name, state.is_on_standby())).or_insert_with(above);
            let may_go =
                self.settings.removal.enabled && !state.node.scale_down_disabled && state.phase != Phase::Leaving;
            if may_go && self.snapshot.is_idle(name) && *above > 0 {
                *above -= 1;
                holdings.push(Holding { node: Some(name.clone()), charges: self.ledger.charges_of_node(name) });
            }
        }
        let seated = BTreeSet::from_iter(seated);
        for (name, group) in self.fleet.groups_in_use().filter(|_| self.settings.removal.enabled) {
            let planned = group.stand_ins.iter().filter(|node| seated.contains(node));
            holdings.extend(planned.map(|_| Holding { node: None, charges: self.ledger.charges_of_group(name) }));
        }
        holdings
    }
}

/// As many as it takes to bring the `drawn` lines of the allowance back to zero.
fn give_up(holdings: Vec<Holding>, mut allowance: Allowance, drawn: &BTreeSet<usize>) -> BTreeSet<Name> {
    let mut dismissed = BTreeSet::new();
    for Holding { node, charges } in holdings {
        if charges.iter().any(|(line, _)| drawn.contains(line) && allowance.left[*line] < 0) {
            ledger::spend(&charges, &mut allowance.left, -1);
            dismissed.extend(node);
        }
    }
    dismissed
}

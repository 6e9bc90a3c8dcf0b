//! One pass over all buffers: targets, room, making way for pods, purchase, and status.

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_model::Time;

use super::seating::Party;
use super::status::Shortages;
use super::target::Context;
use super::yielding::Concession;
use super::{Buffers, PASS_AFTER, Tracked, reference};
use crate::cluster::Cluster;
use crate::purchase::{ActiveSpread, Purchase, Supply};
use crate::readings::Urgency;
use crate::retire::Cause;
use crate::scale_up::Baskets;
use crate::{Engine, Hold, WaitReason, breather};

impl Buffers {
    fn known_shortages(&self, party: &Party) -> Shortages {
        let known = self.iter().filter_map(|it| Some((it.lot()?.0, it.tally.shortage.clone()?)));
        known.filter(|(lot, _)| lot.standby == party.standby).collect()
    }

    /// The last reason of each lot that is short, if all have one and nothing has changed that a purchase depends on.
    fn standing_shortages(&self, party: &Party) -> Option<Shortages> {
        party.short().next().filter(|_| !self.supply_changed)?;
        let known = self.known_shortages(party);
        party.short().map(|lot| Some((lot, known.get(&lot)?.clone()))).collect()
    }

    fn active_spreads(&self, cluster: &Cluster) -> Vec<ActiveSpread> {
        let active = self.iter().filter_map(Tracked::lot).filter(|&(lot, units)| !lot.standby && units > 0);
        active.filter_map(|(lot, _)| ActiveSpread::of(cluster, lot.class)).collect()
    }

    fn cut_pause_short(&mut self, now: Time) {
        self.due = self.due.map(|due| if due <= self.no_pass_before { due.min(now) } else { due });
    }

    /// Returns whether standby units have to wait for a later pass.
    fn postpone(&mut self, now: Time, standby: &Party) -> bool {
        let until = self.standby_postponed.unwrap_or(self.pods_settled_by);
        self.standby_postponed = (now < until && standby.is_short()).then_some(until);
        self.standby_postponed.inspect(|&until| self.call_pass(until)).is_some()
    }
}

impl Engine {
    /// Pods come first, while they are being gathered for a decision or bought for in waves.
    pub(crate) fn buffers_deadline(&self) -> Option<Time> {
        self.buffers.deadline().filter(|_| !self.demand.agenda.is_gathering() && self.waves.is_empty())
    }

    pub(crate) fn keep_buffers(&mut self, now: Time, hold: Option<&Hold>) {
        // A review that took the seats for current would find the nodes that have come since unneeded.
        if self.hold.is_none() && self.retirement.is_review_due(now) {
            self.buffers.cut_pause_short(now);
        }
        if self.buffers_deadline().is_none_or(|due| now < due) {
            return;
        }
        (self.buffers.due, self.buffers.passed) = (None, now);
        let (workloads, least_priority) = (&self.workloads, self.settings.demand.priority_cutoff);
        let mut context = Context { now, workloads, snapshot: &mut self.snapshot, least_priority };
        self.buffers.supply_changed |= self.buffers.resolve(&mut context, &mut self.out);
        // Nothing may sync while units are seated, so groups that could be created are put on offer in between.
        while !self.pass(now, hold) {
            self.sync(now);
        }
        self.sync(now);
        let items = self.buffers.tracked.len() + self.buffers.seats.len();
        self.buffers.no_pass_before = now + breather::after(items);
    }

    /// Returns false, having bought nothing, if it has to be repeated.
    fn pass(&mut self, now: Time, hold: Option<&Hold>) -> bool {
        let [mut active, mut standby] = [false, true].map(|it| Party::new(&self.buffers, &self.snapshot.cluster, it));
        self.seat_active(now, &mut active, hold.is_none());
        let pool = self.seat_standby(now, &mut standby, &active);
        let short = active.short().chain(standby.short()).map(|lot| &*self.snapshot.cluster.class(lot.class).shape);
        let complete = !self.fleet.open_niches(now, short, &[]);
        let mut baskets = Baskets::new();
        if complete {
            let Concession { mut dismissed, earmarks } = self.make_way(now, &active, &standby);
            self.buffers.supply_changed |= earmarks != self.buffers.earmarks;
            self.ledger.earmark(&earmarks, 1);
            let mut shortages = Shortages::new();
            let (behind_pods, mut put_off) = (self.buffers.postpone(now, &standby), false);
            for party in [&mut active, &mut standby] {
                let awaits_probe =
                    self.is_probing(now) && party.short().any(|lot| self.snapshot.cluster.spreads(lot.class));
                if hold.is_none() && (awaits_probe || (party.standby && behind_pods)) {
                    shortages.extend(self.buffers.known_shortages(party));
                    put_off = true;
                } else {
                    self.buy_units(now, party, hold, &mut baskets, &mut shortages);
                }
            }
            self.keep_only_probes(now, &mut baskets, &[&active.demand, &standby.demand]);
            self.ledger.earmark(&earmarks, -1);
            (self.buffers.supply_changed, self.buffers.earmarks) = (put_off && self.buffers.supply_changed, earmarks);
            standby.fall_back_on(&mut self.snapshot.cluster, &pool.outdated);
            let replaced = pool.outdated.iter().filter(|&&node| !standby.demand.has_claims_on(node));
            dismissed.extend(replaced.map(|&node| self.snapshot.cluster.node_name(node).clone()));
            dismissed.extend(self.standby.iter().filter(|(_, berth)| berth.is_lost()).map(|(name, _)| name.clone()));
            let seats = self.deal(now, [&active, &standby], &shortages);
            if (&seats, &dismissed) != (&self.buffers.seats, &self.buffers.dismissed) {
                self.retirement.review_for(now, Cause::Units);
            }
            (self.buffers.seats, self.buffers.dismissed) = (seats, dismissed);
            pool.next_expiry.into_iter().for_each(|at| self.buffers.call_pass(at));
        }
        [active, standby].iter_mut().for_each(|party| party.demand.lift_all(&mut self.snapshot.cluster));
        pool.conceal(&mut self.snapshot.cluster);
        self.order_units(now, baskets);
        complete
    }

    /// Adds a reason for each lot that stays short.
    fn buy_units(
        &mut self,
        now: Time,
        party: &mut Party,
        hold: Option<&Hold>,
        baskets: &mut Baskets,
        shortages: &mut Shortages,
    ) {
        if let Some(hold) = hold {
            return shortages.extend(party.short().map(|lot| (lot, Arc::new(WaitReason::Held(hold.clone())))));
        }
        if let Some(unchanged) = self.buffers.standing_shortages(party) {
            return shortages.extend(unchanged);
        }
        let before: Vec<_> = party.short().map(|lot| (lot, party.demand.unserved(lot.class))).collect();
        if before.is_empty() {
            return;
        }
        // A buffer that is drained again and again gets nodes of the shape that suits the whole run.
        let run = self.cold_start_time();
        self.buffers.bought.retain(|_, (at, _)| now < *at + run);
        let coming = before.iter().filter_map(|(lot, _)| Some((lot.class, self.buffers.bought.get(lot)?.1))).collect();
        let spreads = party.standby.then(|| self.buffers.active_spreads(&self.snapshot.cluster));
        let for_standby = spreads.as_deref();
        let offers = Supply { for_standby, ..self.supply(now) }
            .offers_for(&self.snapshot.cluster, before.iter().map(|(lot, _)| lot.class));
        let allowance = self.ledger.allowance(offers.iter().map(|offer| &offer.group));
        let (settings, apart) = (&self.settings.purchase, party.standby);
        let purchase = Purchase { settings, offers, allowance, coming: &coming, selective: true, apart };
        let plan = purchase.plan(&mut self.snapshot.cluster, &mut party.demand, &mut self.fleet, &party.classes);
        for (group, nodes) in plan.nodes {
            self.fleet.stand_ins_mut(&group).extend(&nodes);
            self.reserve(baskets, &group, nodes.len() as u32, nodes);
        }
        for (lot, short) in before {
            let (at, units) = self.buffers.bought.entry(lot).or_default();
            let bought = short - party.demand.unserved(lot.class);
            (*at, *units) = (if bought > 0 { now } else { *at }, (*units + bought).min(party.demand.wanted(lot.class)));
        }
        if plan.unfinished {
            return self.buffers.call_pass(now + PASS_AFTER);
        }
        let classes: Vec<_> = party.short().map(|lot| lot.class).collect();
        let supply = Supply { now, fleet: &self.fleet, ledger: &self.ledger, orders: &self.orders, for_standby };
        let reasons = supply.explain(&mut self.snapshot.cluster, &classes);
        shortages.extend(party.short().zip(reasons.into_iter().map(Arc::new)));
    }

    fn order_units(&mut self, now: Time, mut baskets: Baskets) {
        if baskets.is_empty() {
            return;
        }
        if self.must_survey_for(now, baskets.keys()) {
            // Without orders behind them, the planned nodes and their reservations go in the sync.
            self.readings.want_survey(Urgency::BeforeDeciding);
            return self.buffers.call_pass(now);
        }
        let mut seats: Vec<_> = self.buffers.seats.iter().collect();
        seats.sort_by_key(|seat| seat.node);
        for basket in baskets.values_mut() {
            let mut units = BTreeMap::<_, u32>::new();
            for node in basket.nodes.drain(..) {
                let from = &seats[seats.partition_point(|seat| seat.node < node)..];
                for seat in from.iter().take_while(|seat| seat.node == node) {
                    *units.entry(&seat.buffer).or_default() += seat.count;
                }
            }
            basket.units =
                units.into_iter().map(|(key, units)| (reference(&self.buffers.tracked[key].buffer), units)).collect();
        }
        self.order(now, baskets, &[]);
    }
}

//! One scale-up decision: demand, room, purchase, and a reason for whatever is left.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::{Name, Time};

use crate::cluster::{ClassId, NodeId, Tier};
use crate::demand::{self, Demand};
use crate::ledger::{Allowance, Reservation};
use crate::purchase::{Offer, Plan, Purchase, Supply};
use crate::readings::Urgency;
use crate::waves;
use crate::{Action, Engine, Hold, Limit, Notice, ObjectRef, WaitReason};

/// What one decision buys from one group.
#[derive(Default)]
pub(crate) struct Basket {
    reservation: Option<Reservation>,
    pub nodes: Vec<NodeId>,
    /// The buffers that it is for, each with a number of units.
    pub units: Vec<(ObjectRef, u32)>,
}

pub(crate) type Baskets = BTreeMap<Name, Basket>;

impl Engine {
    pub(crate) fn supply(&self, now: Time) -> Supply<'_> {
        Supply { now, fleet: &self.fleet, ledger: &self.ledger, orders: &self.orders, for_standby: None }
    }

    pub(crate) fn scale_up(&mut self, now: Time, hold: Option<&Hold>) {
        let last_wave = self.last_wave();
        let Some(due) = self.demand.agenda.take_due(now, last_wave) else { return };
        self.buffers.stir(now);
        if !due.classes.is_empty() {
            self.retirement.give_way(now);
        }
        let mut classes = self.eligible(now, due.classes);
        if hold.is_none() {
            self.await_probes(now, &mut classes);
        }
        self.find_room(now, &mut classes, due.displaced, hold.is_none());
        // This syncs, which would drop the claims on a reprieved node while it still has its taint.
        self.open_niches(now, &classes);
        self.retiring(|retirement, engine| retirement.reprieve(engine, now, &classes));
        if let Some(hold) = hold {
            let reasons =
                classes.iter().map(|&class| (self.demand.unserved(class) > 0).then(|| WaitReason::Held(hold.clone())));
            return self.conclude(now, classes.iter().copied().zip(reasons.collect::<Vec<_>>()));
        }
        let (mut baskets, unfinished) = self.buy(now, &classes, due.displaced);
        classes.iter().for_each(|&class| self.demand.expect_binding_if_ready(now, &self.snapshot.cluster, class));
        if self.must_survey_for(now, baskets.keys()) {
            // Without orders behind them, the planned nodes and their reservations go in the sync.
            self.readings.want_survey(Urgency::BeforeDeciding);
            self.sync(now);
            classes.into_iter().for_each(|class| self.demand.agenda.urgent(class));
            return self.demand.agenda.retry_at_once(now);
        }
        if self.keep_only_probes(now, &mut baskets, &[&self.demand]) {
            self.order(now, baskets, &classes);
            return classes.into_iter().for_each(|class| self.demand.agenda.urgent(class));
        }
        let (waiting, served): (Vec<_>, Vec<_>) = classes.iter().partition(|&&class| self.demand.unserved(class) > 0);
        self.order(now, baskets, &classes);
        self.conclude(now, served.iter().map(|&class| (class, None)));
        // A reprieved node drops its claims while it still has its taint. No group is at fault for that.
        for class in served {
            if self.demand.unserved(class) > 0 {
                self.demand.agenda.displaced(now, class);
            }
        }
        if unfinished {
            return waiting.into_iter().for_each(|class| self.demand.agenda.arrived(now, class));
        }
        let supply = Supply { now, fleet: &self.fleet, ledger: &self.ledger, orders: &self.orders, for_standby: None };
        let reasons = supply.explain(&mut self.snapshot.cluster, &waiting);
        self.conclude(now, waiting.into_iter().zip(reasons.into_iter().map(Some)));
    }

    /// Puts on offer the groups that could be created for the classes that are short, or for a minimum capacity.
    fn open_niches(&mut self, now: Time, classes: &[ClassId]) {
        let short = classes.iter().filter(|&&class| self.demand.unserved(class) > 0);
        let with_minimum: Vec<_> = self.fleet.classes().minimums().map(|(class, ..)| class.clone()).collect();
        self.fleet.open_niches(now, short.map(|&class| &*self.snapshot.cluster.class(class).shape), &with_minimum);
        self.sync(now);
    }

    pub(crate) fn is_suspect(&self, now: Time, group: &Name) -> bool {
        self.fleet.find_group(group).is_some_and(|state| self.supply(now).failures().of(group, state).is_some())
    }

    /// Under a spread constraint, the nodes of one zone are of use only if those of another come. So a group that has
    /// failed lately is asked first, and alone. Returns whether that is the case.
    pub(crate) fn keep_only_probes(&self, now: Time, baskets: &mut Baskets, demands: &[&Demand]) -> bool {
        let has_spread_pods = |&node: &NodeId| {
            demands
                .iter()
                .flat_map(|demand| demand.claims_on(node))
                .any(|&(class, _)| self.snapshot.cluster.spreads(class))
        };
        let is_probe =
            |(group, basket): (&Name, &Basket)| self.is_suspect(now, group) && basket.nodes.iter().any(has_spread_pods);
        let probing = self.orders.failures(now).next().is_some() && baskets.iter().any(is_probe);
        baskets.retain(|group, _| !probing || self.is_suspect(now, group));
        probing
    }

    pub(crate) fn is_probing(&self, now: Time) -> bool {
        self.orders.failures(now).next().is_some() && self.orders.is_probing(now, |group| self.is_suspect(now, group))
    }

    /// Sets aside the classes with a spread constraint until such a group has answered.
    fn await_probes(&mut self, now: Time, classes: &mut Vec<ClassId>) {
        if !self.is_probing(now) {
            return;
        }
        let cluster = &mut self.snapshot.cluster;
        for class in classes.extract_if(.., |class| cluster.spreads(*class)).collect::<Vec<_>>() {
            self.demand.release_in(cluster, class, Tier::Ready);
            self.demand.agenda.forget(class);
            self.demand.agenda.park(class);
        }
    }

    /// Whether buying from those groups calls for newer sizes first.
    pub(crate) fn must_survey_for<'a>(&self, now: Time, mut groups: impl Iterator<Item = &'a Name>) -> bool {
        !self.readings.is_fresh(now) && groups.any(|group| self.ledger.shares_a_limit(group))
    }

    /// For no pod in particular. The counts are within the ledger's allowance.
    pub(crate) fn order_nodes(&mut self, now: Time, counts: &BTreeMap<Name, u32>) {
        let mut baskets = BTreeMap::new();
        self.reserve_all(&mut baskets, counts);
        self.order(now, baskets, &[]);
    }

    fn conclude(&mut self, now: Time, verdicts: impl Iterator<Item = (ClassId, Option<WaitReason>)>) {
        verdicts.for_each(|(class, reason)| self.demand.conclude(now, &self.snapshot, class, reason, &mut self.out));
    }

    /// The classes that a node could help, in the order that they are served.
    fn eligible(&mut self, now: Time, due: BTreeSet<ClassId>) -> Vec<ClassId> {
        let mut classes = Vec::new();
        for class in due {
            match self.demand.ineligible(&self.snapshot.cluster, class) {
                Some(reason) => self.demand.conclude(now, &self.snapshot, class, Some(reason), &mut self.out),
                None => classes.push(class),
            }
        }
        classes.iter().for_each(|&class| self.snapshot.cluster.prepare(class));
        self.demand.sort(&self.snapshot.cluster, &mut classes);
        classes
    }

    /// Without a forecast, the offers are of nodes that have been bought already.
    pub(crate) fn plan(
        &mut self,
        offers: Vec<Offer>,
        allowance: Allowance,
        classes: &[ClassId],
        forecast: Option<&BTreeMap<ClassId, u32>>,
    ) -> Plan {
        let (settings, none) = (&self.settings.purchase, BTreeMap::new());
        let purchase = Purchase {
            settings,
            offers,
            allowance,
            coming: forecast.unwrap_or(&none),
            selective: forecast.is_some(),
            apart: false,
        };
        purchase.plan(&mut self.snapshot.cluster, &mut self.demand, &mut self.fleet, classes)
    }

    /// Pods go first on nodes that a minimum size calls for anyway, and get the limits before the rest of those.
    fn buy(&mut self, now: Time, classes: &[ClassId], displaced: bool) -> (Baskets, bool) {
        let mut baskets = BTreeMap::new();
        let mut unfinished = false;
        if classes.iter().any(|&class| self.demand.unserved(class) > 0) {
            let coming = self.forecast(classes);
            let (owed, caps): (Vec<_>, Vec<_>) = self.owed(now).into_iter().unzip();
            for (offers, caps) in [(Some(owed), caps), (None, Vec::new())] {
                let is_open = offers.is_none();
                let short = classes.iter().copied().filter(|&class| self.demand.unserved(class) > 0);
                let offers = offers.unwrap_or_else(|| self.supply(now).offers_for(&self.snapshot.cluster, short));
                let mut allowance = self.ledger.allowance(offers.iter().map(|offer| &offer.group));
                caps.into_iter().enumerate().for_each(|(index, cap)| allowance.cap(index, cap));
                let mut plan = self.plan(offers, allowance, classes, Some(&coming));
                unfinished = plan.unfinished;
                // Under a limit that binds, the plan has a better use for it. Minimums are owed at once.
                if is_open && classes.iter().all(|&class| self.demand.unserved(class) == 0) {
                    self.split_into_waves(now, classes, displaced, &mut plan.nodes);
                }
                for (group, nodes) in plan.nodes {
                    self.fleet.stand_ins_mut(&group).extend(&nodes);
                    self.reserve(&mut baskets, &group, nodes.len() as u32, nodes);
                }
            }
        }
        self.reserve_all(&mut baskets, &self.owed_to_groups(now));
        let minimums: Vec<_> =
            self.fleet.classes().minimums().map(|(class, priority, nodes)| (class.clone(), priority, nodes)).collect();
        for (class, priority, nodes) in minimums {
            self.reserve_all(&mut baskets, &self.owed_to_class(now, &class, priority, nodes));
        }
        (baskets, unfinished)
    }

    /// For no pod in particular.
    fn reserve_all(&mut self, baskets: &mut Baskets, counts: &BTreeMap<Name, u32>) {
        for (group, &count) in counts {
            self.fleet.stand_ins_mut(group);
            self.reserve(baskets, group, count, Vec::new());
        }
    }

    pub(crate) fn reserve(&mut self, baskets: &mut Baskets, group: &Name, count: u32, nodes: Vec<NodeId>) {
        let Some(reservation) = self.ledger.reserve(group, count) else {
            return debug_assert!(false, "a plan for group {group} went past its allowance");
        };
        let basket = baskets.entry(group.clone()).or_default();
        basket.reservation = Some(reservation.and(basket.reservation.take()));
        basket.nodes.extend(nodes);
    }

    /// For each class, the pods that its controller has yet to create. Pods with volumes of their own are left out.
    fn forecast(&self, classes: &[ClassId]) -> BTreeMap<ClassId, u32> {
        let mut counted = BTreeSet::new();
        let coming = |&class: &ClassId| {
            let pod = &self.snapshot.pod(self.demand.pods(class).next()?).pod;
            let (controller, coming) = self.workloads.coming(pod).filter(|_| pod.claims.is_empty())?;
            (coming > 0 && counted.insert(controller)).then_some((class, coming.min(MAX_FORECAST)))
        };
        classes.iter().filter(|&&class| self.demand.unserved(class) > 0).filter_map(coming).collect()
    }

    pub(crate) fn order(&mut self, now: Time, baskets: Baskets, classes: &[ClassId]) {
        // The pods that an order serves are the newest of their class that have room, and not in a later wave.
        let later = self.pods_in_waves();
        let served = |&class: &ClassId| {
            let newer = self.demand.unserved(class) + later.get(&class).unwrap_or(&0);
            (class, self.demand.pods(class).skip(newer as usize))
        };
        let mut served: BTreeMap<_, _> = classes.iter().filter(|_| !baskets.is_empty()).map(served).collect();
        let mut pods_in_all = 0;
        for (group, basket) in baskets {
            let mut pods: Vec<ObjectRef> = Vec::new();
            for &(class, count) in basket.nodes.iter().flat_map(|&node| self.demand.claims_on(node)) {
                let chosen = served.get_mut(&class).into_iter().flatten().take(count as usize);
                pods.extend(chosen.map(|pod| demand::reference(self.snapshot.pod(pod))));
            }
            pods_in_all += pods.len();
            for (limit, shortfalls) in self.ledger.overruns(&group, 0, true) {
                let Limit::Quota(quota) = limit else { continue };
                let notice = Notice::WouldBlock { group: group.clone(), shortfalls };
                self.out.push(Action::Announce { about: self.quotas.reference(&quota).into_iter().collect(), notice });
            }
            let state = self.fleet.group(&group);
            if let Some(reservation) = basket.reservation {
                self.orders.place(now, reservation, state, pods, basket.units);
            }
        }
        drop(served);
        if pods_in_all > 0 {
            self.buffers.keep_standby_behind(now, waves::time_to_schedule(pods_in_all));
        }
        self.sync(now);
    }
}

/// Enough to fill the largest node many times over.
const MAX_FORECAST: u32 = 100_000;

//! Orders a large purchase of unlike pods in waves.
//!
//! The scheduler spreads pods over new nodes rather than follow the plan, so the last large ones fit nowhere, and
//! waiting to see that costs them a second cold start. More nodes would only be spread over too. But nodes that are too
//! few are filled to the brim. So the scheduler is rehearsed, and each wave is timed to arrive when it has filled the
//! one before.

mod rehearsal;
mod staging;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use plimsoll_model::{Name, Time};

use self::staging::{Nodes, Staging};
use crate::cluster::{ClassId, NodeId, Tier};
use crate::demand::Queued;
use crate::fleet::Template;
use crate::readings::Urgency;
use crate::scale_up::Baskets;
use crate::{Action, Engine, Notice};

/// On fewer nodes, whether pods are stranded is a matter of luck. That is tried once.
const MIN_NODES: usize = 8;
/// The scheduler takes so long over more that the first wave would be ready before the second was ordered.
const MAX_PODS: usize = 10_000;
/// Pods times nodes, over all rehearsals. More would hold the first order up for a second.
const MAX_WORK: usize = 30_000_000;
/// A larger purchase has fewer, as luck evens out in it.
const REHEARSALS: RangeInclusive<usize> = 3..=12;
/// Each wave is planned anew, so from more offers than this only the plan's own groups are kept.
const MAX_OFFERS: usize = 200;
/// On a small control plane, the scheduler tries some 400 pods a second. A wave is better late than early.
const TIME_PER_TRY: Duration = Duration::from_micros(3750);

pub(crate) fn time_to_schedule(tries: usize) -> Duration {
    TIME_PER_TRY * tries as u32
}

/// It holds claims, but has no tier and counts against no limit until it is ordered.
#[derive(Debug)]
struct PaperNode {
    id: NodeId,
    group: Name,
    template: Arc<Template>,
}

#[derive(Debug)]
pub(crate) struct Wave {
    due: Time,
    nodes: Vec<PaperNode>,
    /// The most pods that are expected to be waiting for it.
    pods: usize,
    /// [`crate::demand::Demand::withdrawn`] when it was planned.
    withdrawn: usize,
}

impl Engine {
    /// When the last of the purchases that have been put off is to be ordered.
    pub fn last_postponed_order(&self) -> Option<Time> {
        self.last_wave().max(self.buffers.standby_postponed_until())
    }

    pub(crate) fn last_wave(&self) -> Option<Time> {
        self.waves.iter().map(|wave| wave.due).max()
    }

    pub(crate) fn next_wave(&self) -> Option<Time> {
        self.waves.iter().map(|wave| wave.due).min()
    }

    pub(crate) fn pods_in_waves(&self) -> BTreeMap<ClassId, u32> {
        self.demand.totals_on(self.waves.iter().flat_map(|wave| &wave.nodes).map(|node| node.id))
    }

    /// Leaves the first wave in `plan`, which the ledger does not know of yet.
    /// On a `second_try`, the pods have been left over from a purchase before.
    pub(crate) fn split_into_waves(&mut self, now: Time, classes: &[ClassId], second_try: bool, plan: &mut Nodes) {
        let Some((pods, rehearsals)) = self.worth_rehearsing(now, second_try, plan) else { return };
        let mut offers = self.supply(now).offers_for(&self.snapshot.cluster, classes.iter().copied());
        if offers.len() > MAX_OFFERS {
            offers.retain(|offer| plan.contains_key(&offer.group));
        }
        let staging = Staging {
            now,
            scoring: self.settings.removal.profile.scoring(),
            settings: &self.settings.purchase,
            allowance: self.ledger.allowance(offers.iter().map(|offer| &offer.group)),
            offers,
            cluster: &mut self.snapshot.cluster,
            demand: &mut self.demand,
            fleet: &mut self.fleet,
        };
        self.waves.extend(staging.split(plan, &pods, rehearsals));
    }

    /// The plan's pods, and how many rehearsals there is time for.
    fn worth_rehearsing(&self, now: Time, second_try: bool, plan: &Nodes) -> Option<(Vec<Queued>, usize)> {
        let nodes = staging::ids(plan);
        // A plan that has to wait for a survey is about to be dropped.
        if nodes.len() < if second_try { 2 } else { MIN_NODES }
            || self.must_survey_for(now, plan.keys())
            || plan.keys().any(|group| self.is_suspect(now, group))
        {
            return None;
        }
        let pods = self.demand.queued_for(&nodes);
        let rehearsals = MAX_WORK.checked_div(pods.len() * nodes.len())?.min(*REHEARSALS.end());
        let are_unlike = pods.iter().any(|pod| pod.class != pods[0].class);
        (are_unlike && pods.len() <= MAX_PODS && REHEARSALS.contains(&rehearsals)).then_some((pods, rehearsals))
    }

    pub(crate) fn order_waves(&mut self, now: Time) {
        while let Some(at) = self.waves.iter().position(|wave| wave.due <= now) {
            if self.must_survey_for(now, self.waves[at].nodes.iter().map(|node| &node.group)) {
                return self.readings.want_survey(Urgency::BeforeDeciding);
            }
            let wave = self.waves.remove(at);
            let withdrawn = self.demand.withdrawn() - wave.withdrawn;
            if withdrawn < wave.pods && self.demand.waiting_pods() > 0 {
                self.order_wave(now, wave);
            } else {
                wave.nodes.into_iter().for_each(|node| self.tear_up(node));
            }
        }
    }

    /// The pods that they held room for are decided again.
    pub(crate) fn call_off_waves(&mut self) {
        std::mem::take(&mut self.waves).into_iter().flat_map(|wave| wave.nodes).for_each(|node| self.tear_up(node));
    }

    fn order_wave(&mut self, now: Time, wave: Wave) {
        let open = self.supply(now).open_among(&wave.nodes.iter().map(|node| &node.group).collect());
        let open: BTreeSet<Name> = open.into_iter().cloned().collect();
        let (mut baskets, mut classes, mut nodes) = (Baskets::new(), BTreeSet::new(), 0);
        for node in wave.nodes {
            let as_planned = open.contains(&node.group)
                && self.fleet.group(&node.group).template.as_ref() == Some(&node.template)
                && self.ledger.overruns(&node.group, 1, false).is_empty();
            if !as_planned {
                self.tear_up(node);
                continue;
            }
            classes.extend(self.demand.claims_on(node.id).iter().map(|&(class, _)| class));
            self.snapshot.cluster.set_tier(node.id, Some(Tier::Upcoming));
            self.fleet.stand_ins_mut(&node.group).push_back(node.id);
            self.reserve(&mut baskets, &node.group, 1, vec![node.id]);
            nodes += 1;
        }
        self.out.extend((nodes > 0).then_some(Action::Log(Notice::Wave { nodes, pods: wave.pods })));
        self.order(now, baskets, &Vec::from_iter(classes));
    }

    fn tear_up(&mut self, node: PaperNode) {
        let claims = self.demand.lift(&mut self.snapshot.cluster, node.id);
        self.demand.abandon(claims);
        self.snapshot.cluster.remove_node(node.id);
    }
}

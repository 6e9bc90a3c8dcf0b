//! Orders a large purchase of unlike pods in waves.
//!
//! The scheduler spreads pods over new nodes rather than follow the plan, so the last large ones fit nowhere, and
//! waiting to see that costs them a second cold start. More nodes would only be spread over too. But nodes that are too
//! few are filled to the brim. So the scheduler is rehearsed, and each wave is timed to arrive when it has filled the
//! one before.

mod rehearsal;
mod staging;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use plimsoll_model::{Name, Time};

pub(crate) use self::staging::Staging;
use crate::cluster::{ClassId, NodeId, Tier};
use crate::fleet::Template;
use crate::readings::Urgency;
use crate::scale_up::Baskets;
use crate::{Action, Engine, Notice};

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
    /// When the last part of the purchases that have been decided is to be ordered.
    pub fn last_wave(&self) -> Option<Time> {
        self.waves.iter().map(|wave| wave.due).max()
    }

    pub(crate) fn next_wave(&self) -> Option<Time> {
        self.waves.iter().map(|wave| wave.due).min()
    }

    pub(crate) fn pods_in_waves(&self) -> BTreeMap<ClassId, u32> {
        self.demand.totals_on(self.waves.iter().flat_map(|wave| &wave.nodes).map(|node| node.id))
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

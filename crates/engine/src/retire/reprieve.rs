//! Keeps a node that is being drained, where another would have to be bought.

use plimsoll_model::{Name, Time};

use super::Retirement;
use super::drain::{Drain, Stage};
use crate::cluster::ClassId;
use crate::demand::Demand;
use crate::{Engine, StayReason};

impl Retirement {
    /// Gives waiting pods that have no other room that of a node being drained, which then stays.
    pub fn reprieve(&mut self, engine: &mut Engine, now: Time, classes: &[ClassId]) {
        let mut demand = std::mem::take(&mut engine.demand);
        let wanted = self.claim_drained(engine, &mut demand, classes, |_| true);
        engine.demand = demand;
        wanted.iter().for_each(|(node, _)| self.undo(engine, now, node, StayReason::Awaited.into()));
    }

    /// The same for active units, whose room the evicted pods may have taken. A new node would only be drained in its turn.
    pub fn reprieve_for_units(&mut self, engine: &mut Engine, now: Time, units: &mut Demand, classes: &[ClassId]) {
        for (node, class) in self.claim_drained(engine, units, classes, |drain| drain.evictions.any()) {
            let reason = StayReason::Buffer(engine.buffers.with_active_units_of(class).clone());
            self.undo(engine, now, &node, reason.into());
        }
    }

    /// Returns the nodes whose drains have to be undone for that, each with a class that is to go on it.
    fn claim_drained(
        &self,
        engine: &mut Engine,
        demand: &mut Demand,
        classes: &[ClassId],
        chosen: fn(&Drain) -> bool,
    ) -> Vec<(Name, ClassId)> {
        let short: Vec<_> = classes.iter().copied().filter(|&class| demand.unserved(class) > 0).collect();
        let is_open = |drain: &Drain| !short.is_empty() && !matches!(drain.stage, Stage::Deleting(_)) && chosen(drain);
        let mut wanted = Vec::new();
        for (name, drain) in self.drains.iter().filter(|(_, drain)| is_open(drain)) {
            let sound = engine.fleet.node(name).filter(|state| {
                state.usable
                    && !state.is_sealed()
                    && engine.fleet.has_machine(state)
                    && !engine.orders.deletions.includes(&state.node.provider_id)
            });
            let Some(id) = sound.and_then(|state| state.id).filter(|_| self.standings.contains_key(name)) else {
                continue;
            };
            let terminating = engine.snapshot.pods_on(name).filter(|entry| entry.pod.deleted.is_some());
            let terminating: Vec<_> = terminating.map(|entry| entry.class).collect();
            let cluster = &mut engine.snapshot.cluster;
            cluster.set_absent(id, false);
            terminating.iter().for_each(|&class| cluster.remove_pods(class, id, 1));
            for &class in &short {
                demand.claim_on(cluster, class, [(id, u32::MAX)]);
            }
            terminating.iter().for_each(|&class| cluster.add_pods(class, id, 1));
            match demand.claims_on(id).first() {
                _ if drain.is_undone() => {}
                Some(&(class, _)) => wanted.push((name.clone(), class)),
                None => cluster.set_absent(id, true),
            }
        }
        wanted
    }
}

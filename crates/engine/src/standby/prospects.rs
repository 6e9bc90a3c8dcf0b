//! Gives pods and active units whichever room will be ready first: on standby nodes, or on nodes that are starting.

use std::time::Duration;

use plimsoll_model::{MachineState, Name, Time};

use super::Berths;
use super::berth::Berth;
use crate::cluster::{ClassId, NodeId, Tier};
use crate::demand::Demand;
use crate::fleet::Phase;
use crate::{Delay, Engine};

struct Prospect {
    wait: Duration,
    node: NodeId,
    /// A standby node that would have to be taken, and its group.
    berth: Option<(Name, Name)>,
}

impl Engine {
    pub(crate) fn resume_time(&self) -> Duration {
        self.orders.nodes.latencies.resume().unwrap_or(self.settings.nodes.resume_guess)
    }

    pub(crate) fn cold_start_time(&self) -> Duration {
        self.orders.nodes.latencies.cold_start().unwrap_or(self.settings.nodes.cold_start_guess)
    }

    /// Nodes that would be ready after the last standby node are left to the caller.
    pub(crate) fn claim_soonest(&mut self, now: Time, demand: &mut Demand, classes: &[ClassId]) {
        if self.standby.is_empty() || classes.iter().all(|&class| demand.unserved(class) == 0) {
            return;
        }
        let mut berths = std::mem::take(&mut self.standby);
        let mut prospects = berths.prospects(self, now);
        let later = prospects.split_off(prospects.iter().rposition(|it| it.berth.is_some()).map_or(0, |last| last + 1));
        // Until they come, they hold no hostname spread's minimum at zero.
        let cluster = &mut self.snapshot.cluster;
        let any_spreads = classes.iter().any(|&class| cluster.spreads(class));
        let unborn = later.iter().filter(|it| any_spreads && self.fleet.node(cluster.node_name(it.node)).is_none());
        let unborn: Vec<_> = unborn.map(|it| it.node).collect();
        let hidden: Vec<_> = unborn.into_iter().map(|node| (node, cluster.set_hostname(node, None))).collect();
        for &class in classes {
            // One zone's nodes can take more once another zone's have taken some.
            let spreads = self.snapshot.cluster.spreads(class);
            while berths.walk(self, now, demand, class, &mut prospects) && spreads {}
        }
        hidden.into_iter().for_each(|(node, hostname)| drop(self.snapshot.cluster.set_hostname(node, hostname)));
        self.standby = berths;
    }
}

impl Berths {
    fn prospects(&self, engine: &Engine, now: Time) -> Vec<Prospect> {
        let (resume, cold_start) = (engine.resume_time(), engine.cold_start_time());
        // One that is overdue is taken to need as long again.
        let until = |due: Time| due.since(now).max(now.since(due));
        let mut prospects = Vec::new();
        for (name, berth) in self.berths.iter().filter(|(_, berth)| !berth.late) {
            let Some(state) = engine.fleet.node(name).filter(|state| state.phase != Phase::Leaving) else { continue };
            let Some((node, group)) = state.id.zip(engine.fleet.group_of(state)) else { continue };
            let machine = group.machines.get(&state.node.provider_id).map(|machine| &machine.state);
            let wait = match machine {
                _ if state.phase == Phase::Starting => continue,
                _ if berth.is_waking() && !berth.taken && matches!(berth.delay, Some(Delay::Quota(..))) => continue,
                _ if berth.is_waking() => until(berth.began + resume),
                _ if !berth.is_asleep() => Duration::ZERO,
                _ if self.doubted.contains_key(&group.spec.name) || group.unreadable.is_some() => continue,
                Some(MachineState::Suspended) => resume + Duration::from_millis(berth.faulty.into()),
                _ => match until(berth.marks.since + group.spec.draw.suspend_time()) + resume {
                    wait if wait < cold_start => wait,
                    _ => continue,
                },
            };
            prospects.push(Prospect {
                wait,
                node,
                berth: (!berth.taken).then(|| (name.clone(), group.spec.name.clone())),
            });
        }
        for (group, state) in engine.fleet.groups_in_use().filter(|(_, group)| group.awaited() > 0) {
            for (node, ordered) in engine.fleet.arrivals(state, now) {
                let name = engine.snapshot.cluster.node_name(node);
                let berth = self.get(name).filter(|berth| !berth.taken).map(|_| (name.clone(), group.clone()));
                prospects.push(Prospect { wait: until(ordered + cold_start), node, berth });
            }
        }
        prospects.sort_by_key(|prospect| (prospect.wait, prospect.berth.is_some()));
        prospects
    }

    /// Returns whether it took any node.
    fn walk(
        &mut self,
        engine: &mut Engine,
        now: Time,
        demand: &mut Demand,
        class: ClassId,
        prospects: &mut [Prospect],
    ) -> bool {
        let spreads = engine.snapshot.cluster.spreads(class);
        let (mut open, mut tried, mut took) = (Vec::new(), 0, false);
        for prospect in prospects {
            if let Some((name, group)) = &prospect.berth {
                if tried < open.len() {
                    demand.claim_on(
                        &mut engine.snapshot.cluster,
                        class,
                        open[if spreads { 0 } else { tried }..].iter().copied(),
                    );
                    tried = open.len();
                }
                if demand.unserved(class) == 0 {
                    return false;
                }
                if !self.try_taking(engine, now, demand, class, prospect.node, (name, group)) {
                    continue;
                }
                (prospect.berth, took) = (None, true);
            }
            open.push((prospect.node, u32::MAX));
        }
        took
    }

    fn try_taking(
        &mut self,
        engine: &mut Engine,
        now: Time,
        demand: &mut Demand,
        class: ClassId,
        node: NodeId,
        (name, group): (&Name, &Name),
    ) -> bool {
        let berth: &mut Berth = self.berths.get_mut(name).expect("a prospect is of a known berth");
        let cluster = &mut engine.snapshot.cluster;
        if cluster.free(node).copies_of(&cluster.class(class).shape.requests) == 0 {
            return false;
        }
        let shown = cluster.set_hostname(node, berth.hostname().cloned());
        let fits = cluster.capacity(class, node).is_ok();
        if !fits || (berth.is_asleep() && engine.reserve_switch(berth, name, group).is_err()) {
            engine.snapshot.cluster.set_hostname(node, shown);
            return false;
        }
        let (cluster, runs) = (&mut engine.snapshot.cluster, !berth.sealed);
        let tier = cluster.tier(node).unwrap_or(if runs { Tier::Ready } else { Tier::Upcoming });
        cluster.set_tier(node, Some(tier));
        demand.claim_on(cluster, class, [(node, u32::MAX)]);
        self.take(now, name, &mut engine.orders);
        self.show(engine, name);
        true
    }
}

//! Takes the drains under way from stage to stage.

use std::collections::BTreeMap;
use std::time::Duration;

use plimsoll_model::{MachineRef, Name, Pod, Time};

use super::Retirement;
use super::drain::{self, Abort, Drain, STEP_LIMIT, Stage};
use super::evictions::{self, Pressure};
use super::judge::Judge;
use super::rules::{Fate, Load};
use crate::cluster::PodEntry;
use crate::orders::SEND_WITHIN;
use crate::{Action, CallError, Engine, Marks, PodBlock, Shrink, StayReason, demand};

/// A drain also waits on things that happen far from its node.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// From asking for a node's pods to acting on the answer.
const LIST_GOOD_FOR: Duration = Duration::from_secs(5);
/// For evicted pods' successors to be judged by the scheduler. If one, or a unit, is left without room, the node can
/// still stay.
const LANDING_TIME: Duration = Duration::from_secs(30);
const DAEMON_STOP_TIME: Duration = Duration::from_secs(30);
/// For the Node of a deleted machine to go.
const LINGER_TIME: Duration = Duration::from_mins(10);
/// Beyond it, a new node is quicker than waiting for an undone drain's room.
const UNDO_TIME: Duration = Duration::from_mins(2);

enum Next {
    Wait,
    Again,
    Delete,
    End,
}

impl Retirement {
    pub(super) fn advance_drains(&mut self, engine: &mut Engine, now: Time, chosen: fn(&Stage) -> bool) {
        let due: Vec<_> = self
            .drains
            .iter()
            .filter(|(_, drain)| drain.wake <= now && chosen(&drain.stage))
            .map(|(name, _)| name.clone())
            .collect();
        let mut doomed = BTreeMap::<Name, Vec<MachineRef>>::new();
        for name in due {
            let mut listed_now = false;
            let next = loop {
                match self.advance(engine, now, &name, &mut listed_now) {
                    Ok(Next::Again) => {}
                    Ok(next) => break next,
                    Err(abort) => self.undo(engine, now, &name, abort),
                }
            };
            let drain = self.drain(&name);
            drain.wake = match drain.stage {
                Stage::Settling(until) => until,
                _ => now + LOOK_EVERY,
            };
            match (next, engine.fleet.node(&name)) {
                (Next::Delete, Some(state)) => {
                    drain.enter(now, Stage::Deleting(None));
                    let node = Some((name, state.node.labels.clone()));
                    let machines = doomed.entry(state.group.clone().unwrap_or_default()).or_default();
                    machines.push(MachineRef { id: drain.machine.clone(), node });
                }
                (Next::End, _) => self.end(engine, now, &name),
                _ => {}
            }
        }
        for (group, machines) in doomed {
            engine.orders.deletions.place(now, group, Shrink::Machines(machines));
        }
    }

    pub(super) fn drain(&mut self, node: &Name) -> &mut Drain {
        self.drains.get_mut(node).expect("only a node with a drain is advanced")
    }

    /// `listed_now` says that the API server has just confirmed what the watch shows on the node.
    fn advance(&mut self, engine: &mut Engine, now: Time, name: &Name, listed_now: &mut bool) -> Result<Next, Abort> {
        let drain = self.drains.get_mut(name).expect("only a node with a drain is advanced");
        let state = engine.fleet.node(name).filter(|state| state.node.uid == drain.uid);
        let Some(state) = state.filter(|_| self.standings.contains_key(name)) else { return Ok(Next::End) };
        let judge = Judge::new(engine, now, &self.budgets, self.hold.as_ref());
        let gone = engine.fleet.group_of(state).is_some() && !engine.fleet.has_machine(state);
        let in_doubt = engine.orders.deletions.includes(&drain.machine);
        let tainted = self.marker.is_settled(name);
        match &drain.stage {
            Stage::Deleting(Some(Ok(()))) if now < drain.progress + LINGER_TIME => return Ok(Next::Wait),
            Stage::Deleting(Some(Ok(()))) if gone => return Ok(Next::End),
            _ if gone => {
                drain.enter(now, Stage::Deleting(Some(Ok(()))));
                self.next_start.by(now);
                return Ok(Next::Wait);
            }
            Stage::Deleting(_) if in_doubt => return Ok(Next::Wait),
            _ if in_doubt => {
                drain.enter(now, Stage::Deleting(None));
                self.marker.touch(name, true);
                engine.fleet.set_draining(name, true);
                return Ok(Next::Wait);
            }
            Stage::Deleting(Some(Err(CallError::Refused(error) | CallError::Unknown(error)))) => {
                return Err(Abort::Failed(format!("its machine could not be deleted: {error}")));
            }
            // The call was never made, was another leader's, or was accepted and then came to nothing.
            Stage::Deleting(_) => drain.enter(now, Stage::Tainting),
            Stage::Undoing(Some(fence)) => {
                if engine.orders.is_stored(*fence) {
                    drain.enter(now, Stage::Undoing(None));
                    self.marker.insist(name);
                }
                return Ok(Next::Wait);
            }
            Stage::Undoing(None) => {
                let terminating = engine.snapshot.pods_on(name).any(|entry| entry.pod.deleted.is_some());
                let done = tainted && !(terminating && drain.evictions.any());
                return Ok(if done || drain.progress + UNDO_TIME <= now { Next::End } else { Next::Wait });
            }
            Stage::Settling(_) | Stage::Listing(..) | Stage::Evicting if !tainted => drain.enter(now, Stage::Tainting),
            _ => {}
        }

        judge.permits(state)?;
        let load = judge.rules.load(&engine.snapshot, name)?;
        if let Some((pod, None)) = &load.finishing {
            return Err(StayReason::Pod(pod.clone(), PodBlock::Finishing).into());
        }
        match &mut drain.stage {
            Stage::Tainting if tainted => {
                drain.enter(now, Stage::Settling(now + engine.settings.removal.drain.delay_after_taint));
            }
            Stage::Tainting => {
                drain.wait(now, STEP_LIMIT, "it could not be tainted")?;
                if Marks::of(&state.node, now).draining_since.is_none() {
                    self.check_start(engine, now, name, &load)?;
                }
                return Ok(Next::Wait);
            }
            Stage::Settling(until) if now < *until => return Ok(Next::Wait),
            Stage::Settling(_) => drain.enter(now, Stage::Listing(None, None)),
            Stage::Listing(asked, answer) => {
                let fresh = answer.take().filter(|_| asked.is_some_and(|asked| now <= asked + LIST_GOOD_FOR));
                *listed_now = fresh.map_or(Ok(false), |pods| drain::agrees(&pods, judge.rules, &engine.snapshot))?;
                if !*listed_now {
                    if asked.is_none_or(|asked| asked + LOOK_EVERY <= now) && engine.list_pods(now, name) {
                        *asked = Some(now);
                    }
                    return drain.wait(now, STEP_LIMIT, "its pods could not be confirmed").map(|()| Next::Wait);
                }
                drain.enter(now, Stage::Evicting);
            }
            _ if !load.moves.is_empty() => return self.evict(engine, now, name, &load).map(|()| Next::Wait),
            _ if load.finishing.is_some() => return Ok(Next::Wait),
            _ => return self.close(engine, now, name, *listed_now),
        }
        Ok(Next::Again)
    }

    fn evict(&mut self, engine: &mut Engine, now: Time, name: &Name, load: &Load) -> Result<(), Abort> {
        let (rules, snapshot) = (Judge::new(engine, now, &self.budgets, None).rules, &engine.snapshot);
        let (drain, limit) = (&self.drains[name], engine.settings.removal.drain.eviction_time);
        let mut pressure = Pressure::default();
        let under_way = self.drains.values().flat_map(|drain| drain.evictions.under_way(snapshot));
        under_way.for_each(|pod| pressure.add(pod, rules));
        let spare_last = now < drain.progress + limit / 2;
        let batch = drain.evictions.choose(name, snapshot, rules, &mut pressure, spare_last);
        let drain = self.drain(name);
        (drain.occupied, drain.emptied, drain.landed) = (true, None, None);
        if let Some(budget) = batch.full_budget {
            drain.trouble = Some(format!("disruption budget {budget} has no room"));
        }
        drain.wait(now, limit, "its pods could not be evicted")?;
        if batch.pods.is_empty() {
            return Ok(());
        }
        self.check_floors(engine, name)?;
        self.confirm_room(engine, now, name, &load.moves)?;
        for entry in &batch.pods {
            let budgets: Vec<_> = self.budgets.covering(&entry.pod).map(|budget| budget.key.clone()).collect();
            budgets.iter().for_each(|budget| self.budgets.spend(now, budget));
            self.drain(name).evictions.sent(&mut engine.snapshot.cluster, entry);
            engine.out.push(eviction(engine, now, entry));
        }
        Ok(())
    }

    /// While its taint has yet to be written, what let the drain start must still hold.
    fn check_start(&self, engine: &mut Engine, now: Time, name: &Name, load: &Load) -> Result<(), StayReason> {
        if let Some((budget, (_, pod))) = load.budgets.iter().find(|(budget, _)| self.budgets.allowed(budget) == 0) {
            return Err(StayReason::Pod(pod.clone(), PodBlock::Budget(budget.clone())));
        }
        self.confirm_room(engine, now, name, &load.moves).map(drop)
    }

    fn check_floors(&self, engine: &Engine, name: &Name) -> Result<(), StayReason> {
        engine.fleet.node(name).map_or(Ok(()), |state| self.floors(engine).check(&engine.fleet, state, 0))
    }

    /// The node has no pods left that are evicted or waited for.
    fn close(&mut self, engine: &mut Engine, now: Time, name: &Name, listed_now: bool) -> Result<Next, Abort> {
        let (settings, drain) = (engine.settings.removal.drain, self.drain(name));
        let emptied = *drain.emptied.get_or_insert(now);
        let state = engine.fleet.node(name).expect("its drain has just been advanced");
        let landing = drain.evictions.any()
            && (engine.demand.agenda.deadline(None).is_some()
                || !drain.evictions.in_transit(&engine.workloads, &mut BTreeMap::new()).is_empty()
                || engine.buffers.has_yet_to_see(*drain.landed.get_or_insert(now)));
        if (landing && now < emptied + LANDING_TIME)
            || (state.node.deletion_delayed && now < emptied + settings.deletion_delay)
        {
            drain.progress = now;
            return Ok(Next::Wait);
        }
        if let Some(error) = engine.fleet.group_of(state).and_then(|group| group.unreadable.as_ref()) {
            drain.trouble = Some(error.to_string());
            return drain.wait(now, STEP_LIMIT, "its group cannot be read").map(|()| Next::Wait);
        }
        self.check_floors(engine, name)?;
        if !self.stop_daemons(engine, now, name) {
            return Ok(Next::Wait);
        }
        if !listed_now {
            self.drain(name).enter(now, Stage::Listing(None, None));
        }
        Ok(if listed_now { Next::Delete } else { Next::Again })
    }

    /// They go last, because the other pods may need them to the end. Each is asked once. Returns whether that is over.
    fn stop_daemons(&mut self, engine: &mut Engine, now: Time, name: &Name) -> bool {
        let (settings, drain) = (engine.settings.removal.drain, &self.drains[name]);
        if drain.evictions.daemons.is_none() {
            let by_default =
                if drain.occupied { settings.evict_daemons_of_occupied } else { settings.evict_daemons_of_empty };
            let rules = Judge::new(engine, now, &self.budgets, None).rules;
            let goes =
                |pod: &Pod| rules.fate(pod) == Ok(Fate::Daemon) && pod.protection.evict_daemon.unwrap_or(by_default);
            let pods: Vec<_> = engine.snapshot.pods_on(name).filter(|entry| goes(&entry.pod)).collect();
            let asked = pods.iter().map(|entry| (entry.pod.key.clone(), entry.pod.uid.clone())).collect();
            let calls: Vec<_> = pods.into_iter().map(|entry| eviction(engine, now, entry)).collect();
            engine.out.extend(calls);
            self.drain(name).evictions.daemons = Some((now, asked));
        }
        self.drains[name].evictions.daemons.iter().all(|(asked, pods)| {
            *asked + DAEMON_STOP_TIME <= now
                || pods.iter().all(|(key, uid)| evictions::find(&engine.snapshot, key, uid).is_none())
        })
    }
}

fn eviction(engine: &Engine, now: Time, entry: &PodEntry) -> Action {
    let own = Duration::from_secs(entry.pod.protection.grace_seconds.into());
    let grace = own.min(engine.settings.removal.drain.max_grace);
    Action::Evict { pod: demand::reference(entry), grace, send_by: now + SEND_WITHIN }
}

//! How drains begin and end, what they are told, and the room that they hold.

use std::collections::BTreeMap;

use plimsoll_model::{Key, Kind, Name, Pod, Time};

use super::Retirement;
use super::drain::{Abort, Drain, Stage};
use super::judge::{Judge, Standing};
use super::rules::{self, Move};
use super::setbacks;
use super::trial::{Mark, Trial};
use crate::marker::reference;
use crate::readings::Urgency;
use crate::{Action, CallError, CallId, Engine, EvictionError, Marks, Notice, ObjectRef, PodBlock, StayReason};

impl Retirement {
    pub(super) fn begin(&mut self, engine: &mut Engine, name: &Name, drain: Drain) {
        if let Some(id) = engine.snapshot.node_id(name) {
            // The next verdict comes before the next sync.
            engine.snapshot.cluster.set_tier(id, None);
            engine.snapshot.cluster.set_absent(id, true);
        }
        engine.fleet.set_draining(name, true);
        // Someone may have resized the group since it was last read.
        engine.readings.want_sizes(engine.fleet.node(name).and_then(|state| state.group.clone()));
        self.standing(name).reason = StayReason::Leaving;
        self.marker.insist(name);
        self.drains.insert(name.clone(), drain);
    }

    /// Takes over the drains of an earlier leader. They pass every check again, and are undone if they fail one.
    pub fn adopt(&mut self, engine: &mut Engine, now: Time) {
        for name in std::mem::take(&mut self.tainted) {
            let Some(state) = engine.fleet.node(&name).filter(|_| !self.drains.contains_key(&name)) else { continue };
            let Some(since) = Marks::of(&state.node, now).draining_since else { continue };
            // The taint may be another autoscaler's.
            if engine.fleet.group_of(state).is_none() && !engine.fleet.has_blind_spot() {
                self.tainted.insert(name);
                continue;
            }
            let load = Judge::new(engine, now, &self.budgets, None).rules.load(&engine.snapshot, &name);
            let drain = Drain::new(now, since, state, &load.unwrap_or_default());
            self.standings.entry(name.clone()).or_insert_with(|| Standing::inherit(&state.node, now));
            self.begin(engine, &name, drain);
        }
    }

    pub(super) fn undo(&mut self, engine: &mut Engine, now: Time, name: &Name, abort: Abort) {
        let state = engine.fleet.node(name).expect("only a known node's drain is undone");
        let reason = match abort {
            Abort::Failed(cause) => {
                let until = now + engine.settings.removal.delay_after_failure;
                state.group.iter().for_each(|group| engine.orders.rest(group, until));
                engine.orders.nodes.set_back(now, name, cause, setbacks::LONGEST)
            }
            // Pods have been disturbed for nothing, or the next review would only make the same mistake.
            Abort::Changed(reason)
                if self.drains[name].evictions.any() || matches!(reason, StayReason::Pod(_, PodBlock::NoRoom)) =>
            {
                engine.orders.nodes.set_back(
                    now,
                    name,
                    format!("its drain was undone because {reason}"),
                    setbacks::LONGEST,
                );
                reason
            }
            Abort::Changed(reason) => reason,
        };
        let notice = Notice::DrainUndone { node: name.clone(), step: self.drains[name].step(), reason: reason.clone() };
        engine.out.push(Action::Log(notice.clone()));
        engine.out.push(Action::Announce { about: vec![reference(&state.node)], notice });
        engine.fleet.set_draining(name, false);
        engine.orders.nodes.replaced.remove(name);
        self.drain(name).enter(now, Stage::Undoing(Some(engine.orders.fence())));
        self.keep(name, reason);
        self.marker.touch(name, true);
        self.next_start.by(now);
    }

    pub(super) fn end(&mut self, engine: &mut Engine, now: Time, name: &Name) {
        self.drains.remove(name).into_iter().for_each(|drain| drain.evictions.release(&mut engine.snapshot.cluster));
        engine.fleet.set_draining(name, false);
        self.stir(now);
        self.next_start.by(now);
    }

    /// `asked` is when the list was asked for.
    pub fn listed(&mut self, node: &Name, asked: Option<Time>, pods: Result<Vec<Pod>, String>) {
        if let Some(drain) = self.drains.get_mut(node)
            && let Stage::Listing(awaited, answer) = &mut drain.stage
            && *awaited == asked
        {
            *answer = pods.map_err(|cause| drain.trouble = Some(cause)).ok();
        }
        self.wake(node);
    }

    pub fn evicted(&mut self, now: Time, pod: Key, outcome: Result<(), EvictionError>, out: &mut Vec<Action>) {
        for drain in self.drains.values_mut() {
            let Some(uid) = drain.evictions.answer(now, &pod, outcome.is_ok()) else { continue };
            drain.wake = now;
            match outcome {
                Ok(()) => {
                    (drain.progress, drain.trouble) = (now, None);
                    let about = vec![ObjectRef { kind: Kind::Pod, key: pod, uid }];
                    out.push(Action::Announce { about, notice: Notice::Evicted });
                }
                Err(EvictionError::Budget(cause) | EvictionError::Other(cause)) => drain.trouble = Some(cause),
            }
            return;
        }
    }

    pub fn shrunk(&mut self, engine: &mut Engine, now: Time, id: CallId, outcome: Result<(), CallError>) {
        let Some(call) = engine.orders.deletions.answer(id, &outcome) else { return };
        engine.readings.want_sizes([call.group.clone()]);
        if call.whole {
            engine.readings.want_survey(Urgency::Routine);
            let (group, error) = (call.group, outcome.err());
            return engine.out.push(Action::Log(match error {
                None => Notice::GroupDeleted { group },
                Some(CallError::Refused(error) | CallError::Unknown(error)) => Notice::GroupNotDeleted { group, error },
            }));
        }
        let mut nodes = Vec::new();
        for (name, drain) in self.drains.iter_mut().filter(|(_, drain)| call.machines.contains(&drain.machine)) {
            drain.enter(now, Stage::Deleting(Some(outcome.clone())));
            drain.wake = now;
            nodes.push(name.clone());
        }
        let (group, machines) = (call.group, call.machines);
        match outcome {
            Ok(()) if nodes.is_empty() => engine.out.push(Action::Log(Notice::Culled { group, machines })),
            Err(CallError::Refused(error) | CallError::Unknown(error)) if nodes.is_empty() => {
                engine.out.push(Action::Log(Notice::CullFailed { group, error }));
            }
            Ok(()) => {
                let rest = Some(engine.settings.removal.delay_after_delete).filter(|rest| !rest.is_zero());
                rest.into_iter().for_each(|rest| engine.orders.rest(&group, now + rest));
                engine.out.extend(nodes.into_iter().map(|node| Action::Log(Notice::Removed { node })));
                self.next_start.by(now);
            }
            Err(_) => {}
        }
    }

    /// Takes back the deletions that have not been sent and that something has come up against since.
    pub fn reconsider_deletions(&self, engine: &mut Engine, now: Time) {
        let judge = Judge::new(engine, now, &self.budgets, None);
        let is_clear = |name: &Name| {
            let load = judge.rules.load(&engine.snapshot, name);
            load.is_ok_and(|load| load.moves.is_empty() && load.finishing.is_none())
                && engine.fleet.node(name).is_some_and(|state| judge.permits(state).is_ok())
        };
        let deleting = self.drains.iter().filter(|(_, drain)| matches!(drain.stage, Stage::Deleting(None)));
        let spared: Vec<_> = deleting.filter(|(name, _)| !is_clear(name)).map(|(_, drain)| &drain.machine).collect();
        let joined = |machine: &Name| {
            engine.fleet.has_node(machine) && self.drains.values().all(|drain| drain.machine != *machine)
        };
        engine.orders.deletions.withdraw(|call| call.machines.iter().any(|id| spared.contains(&id) || joined(id)));
    }

    /// Places the pods that the drains have yet to move, but for those on `except`. Returns whether they all fit.
    pub(super) fn reserve_for_drains(
        &self,
        engine: &mut Engine,
        now: Time,
        trial: &mut Trial,
        except: Option<&Name>,
    ) -> bool {
        let (mut fit, mut counted) = (true, BTreeMap::new());
        for (name, drain) in self.drains.iter().filter(|(_, drain)| !drain.is_undone()) {
            let Some(id) = engine.snapshot.node_id(name) else { continue };
            let mut moves = drain.evictions.in_transit(&engine.workloads, &mut counted);
            if except != Some(name) {
                let load = Judge::new(engine, now, &self.budgets, None).rules.load(&engine.snapshot, name);
                moves.extend(load.unwrap_or_default().moves);
            }
            let (cluster, before) = (&mut engine.snapshot.cluster, trial.mark());
            rules::arrange(cluster, &mut moves);
            moves.chunks(1).for_each(|moved| fit &= trial.place(cluster, moved, false).is_ok());
            trial.commit(cluster, id, before);
        }
        fit
    }

    /// Checks that the node's pods fit elsewhere now, after those of the other drains. Returns whether those fit too.
    pub(super) fn confirm_room(
        &self,
        engine: &mut Engine,
        now: Time,
        name: &Name,
        moves: &[Move],
    ) -> Result<bool, StayReason> {
        let mut trial = Trial::new(engine.settings.demand.priority_cutoff);
        if let Some(id) = engine.snapshot.node_id(name).filter(|_| !self.drains.contains_key(name)) {
            trial.withdraw(&mut engine.snapshot.cluster, id);
        }
        let others_fit = self.reserve_for_drains(engine, now, &mut trial, Some(name));
        let own = trial.place(&mut engine.snapshot.cluster, moves, false);
        trial.revert(&mut engine.snapshot.cluster, Mark::default());
        own.map(|_| others_fit).map_err(|stuck| StayReason::Pod(stuck.pod, PodBlock::NoRoom))
    }
}

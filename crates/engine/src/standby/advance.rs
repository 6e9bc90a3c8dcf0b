//! Advances the standby nodes that are due, and makes the writes and calls that come of it.

use std::collections::BTreeMap;
use std::time::Duration;

use plimsoll_model::{MachineState, Name, Power, Time};

use super::berth::{Berth, Stage};
use super::stages::{FENCE_GOOD_FOR, Next, Situation, is_sealed};
use super::{Berths, RETRY_AFTER};
use crate::calls::Switch;
use crate::fleet::{NodeState, Phase};
use crate::{Delay, Engine, Notice};

impl Engine {
    pub(crate) fn run_standby(&mut self, now: Time) {
        let mut berths = std::mem::take(&mut self.standby);
        berths.run(self, now);
        self.standby = berths;
    }

    /// A write may come long after its decision, and by then another leader may have suspended the machine.
    fn may_unseal(&self, now: Time, state: &NodeState, berth: &Berth) -> bool {
        let (id, group) = (&state.node.provider_id, self.fleet.group_of(state).filter(|group| group.is_read()));
        let machine = group.and_then(|group| group.machines.get(id)).map(|machine| &machine.state);
        now < berth.fenced + FENCE_GOOD_FOR
            && matches!(machine, Some(MachineState::Running | MachineState::Resuming))
            && !self.orders.suspensions.includes(id)
    }
}

impl Berths {
    fn run(&mut self, engine: &mut Engine, now: Time) {
        if self.doubted.extract_if(.., |_, until| *until <= now).count() > 0 {
            engine.demand.agenda.retry(now);
            engine.buffers.stir(now);
        }
        self.write_marks(engine, now);
        let mut calls = BTreeMap::<(Name, Power), Vec<Name>>::new();
        let later = self.due.split_off(&(now + Duration::from_millis(1), Name::default()));
        let mut due: Vec<_> = std::mem::replace(&mut self.due, later).into_iter().map(|(_, name)| name).collect();
        due.sort();
        due.dedup();
        for name in due {
            if let Some((group, power, machine)) = self.advance(engine, now, &name) {
                calls.entry((group, power)).or_default().push(machine);
            }
            self.answers.remove(&name);
            match self.berths.get(&name).map(|berth| &berth.stage) {
                Some(Stage::Opening(_) | Stage::Waking { .. }) => self.restless.insert(name.clone()),
                _ => self.restless.remove(&name),
            };
            self.give_up_on_stray(engine, now, &name);
            self.show(engine, &name);
        }
        for ((group, power), machines) in calls {
            engine.orders.switches(power).place(now, group, Switch { power, machines });
        }
        self.write_marks(engine, now);
    }

    /// Until a node's group has been read, nothing can be done for it. Pods do not wait on that for ever.
    fn give_up_on_stray(&mut self, engine: &Engine, now: Time, name: &Name) {
        let is_stray = engine.fleet.node(name).is_some_and(|state| engine.fleet.group_of(state).is_none());
        if let Some(berth) = self.berths.get_mut(name).filter(|berth| is_stray && berth.is_awaited()) {
            let deadline = berth.began + engine.longest_resume();
            berth.late = deadline <= now;
            self.due.extend((!berth.late).then(|| (deadline, name.clone())));
        }
    }

    fn write_marks(&mut self, engine: &mut Engine, now: Time) {
        let mut out = Vec::new();
        let wanted = |name: &Name| {
            let state = engine.fleet.node(name).filter(|state| engine.fleet.has_machine(state))?;
            let berth = self.berths.get(name)?;
            let marks = berth.wanted_marks()?;
            let unseals = is_sealed(&state.node.standby) && !is_sealed(&marks);
            (!unseals || engine.may_unseal(now, state, berth)).then_some((&state.node, marks))
        };
        self.marker.run(now, wanted, &mut out);
        engine.out.append(&mut out);
    }

    /// Tells the fleet what the node is now.
    pub(super) fn show(&self, engine: &mut Engine, name: &Name) {
        let Some(machine) = engine.fleet.node(name).map(|state| &state.node.provider_id) else { return };
        let booked = engine.orders.suspensions.includes(machine) || engine.orders.resumes.includes(machine);
        engine.fleet.set_posture(name, self.berths.get(name).and_then(|berth| berth.posture(booked)));
    }

    /// Returns the call that the node needs, with its group and machine.
    fn advance(&mut self, engine: &mut Engine, now: Time, name: &Name) -> Option<(Name, Power, Name)> {
        let state = engine.fleet.node(name).filter(|state| state.phase != Phase::Leaving)?;
        let (group, id) = (engine.fleet.group_of(state)?, state.node.provider_id.clone());
        let mut at = Situation {
            now,
            name: name.clone(),
            group: group.spec.name.clone(),
            machine: group.machines.get(&id)?.state.clone(),
            being_suspended: engine.orders.suspensions.includes(&id),
            being_resumed: engine.orders.resumes.includes(&id),
            marked: false,
        };
        let berth = self.berths.get_mut(name)?;
        let outline =
            |berth: &Berth| (std::mem::discriminant(&berth.stage), berth.taken, berth.late, berth.delay.clone());
        let before = outline(berth);
        if let Some((power, error)) = self.answers.remove(name) {
            berth.retry_at = now + RETRY_AFTER;
            berth.delay = error.map(|error| Delay::Failed(error.message));
            if let (Power::Resume, Stage::Waking { answered }) = (power, &mut berth.stage) {
                *answered = true;
            }
        }
        let call = loop {
            at.marked = self.marker.is_settled(name);
            let berth = self.berths.get_mut(name)?;
            let marks = berth.wanted_marks();
            let next = match berth.stage {
                _ if !berth.taken && !engine.snapshot.is_idle(name) => Next::Take,
                _ if !berth.taken && now < berth.left_until => Next::Wait(Some(berth.left_until)),
                Stage::Warming => berth.warm(engine, &at),
                Stage::Sealing(_) => berth.seal(engine, &at),
                Stage::Asleep => berth.sleep(engine, &at),
                Stage::Waking { .. } => berth.rise(engine, &at, &mut self.doubted),
                Stage::Opening(_) => berth.open(engine, &at),
            };
            if berth.wanted_marks() != marks {
                self.marker.insist(name);
            }
            match next {
                Next::Again => {}
                Next::Take => self.take(now, name, &mut engine.orders),
                Next::Call(power) => break Some((at.group.clone(), power, id)),
                Next::Wait(until) => {
                    self.due.extend(until.map(|until| (until, name.clone())));
                    break None;
                }
                Next::End => {
                    self.forget_node(name);
                    break None;
                }
            }
        };
        let after = self.berths.get(name).map(outline);
        if after.as_ref() != Some(&before) {
            engine.buffers.stir(now);
            engine.retirement.stir(now);
        }
        let running = self.berths.get(name).filter(|berth| !berth.taken && !berth.is_waking() && !berth.faulty);
        if let Some(delay) =
            running.and_then(|berth| berth.delay.clone()).filter(|delay| Some(delay) != before.3.as_ref())
        {
            engine.tell_of(&at, Notice::NotSuspended { node: name.clone(), delay });
        }
        call
    }
}

//! Starts the drains of unneeded nodes whose time has come.

use std::collections::BTreeMap;

use plimsoll_model::{Key, Name, Time};

use super::Retirement;
use super::drain::Drain;
use super::floors::Floors;
use super::judge::Judge;
use super::rules::Load;
use super::setbacks;
use crate::marker::reference;
use crate::{Action, Engine, Notice, PodBlock, StayReason};

/// What the drains under way have left for more.
struct Slots {
    removals: u32,
    drains: u32,
    /// Pods that are yet to be evicted, or may not show in their budget's status yet.
    budgeted: BTreeMap<Key, u32>,
    floors: Option<Floors>,
}

impl Slots {
    fn take(&mut self, drain: &Drain) {
        self.removals = self.removals.saturating_sub(1);
        self.drains = self.drains.saturating_sub(drain.occupied.into());
        drain.budgeted.iter().for_each(|(budget, pods)| *self.budgeted.entry(budget.clone()).or_default() += pods);
    }
}

enum Verdict {
    Go(Load),
    /// Its timer runs on.
    Wait(StayReason),
    Needed(StayReason),
}

impl Retirement {
    pub(super) fn start_drains(&mut self, engine: &mut Engine, now: Time) {
        let limits = engine.settings.removal.drain;
        let mut slots =
            Slots { removals: limits.max_removals, drains: limits.max_drains, budgeted: BTreeMap::new(), floors: None };
        self.drains.values().filter(|drain| drain.takes_a_slot()).for_each(|drain| slots.take(drain));
        let mut queued = 0;
        for name in std::mem::take(&mut self.unneeded) {
            match self.verdict(engine, now, &name, &mut slots) {
                None => {}
                Some(Verdict::Go(load)) => self.start(engine, now, &name, load, &mut slots),
                Some(Verdict::Wait(reason)) => {
                    let lapse = Judge::new(engine, now, &self.budgets, None).lapse(&reason);
                    let alarm = if matches!(reason, StayReason::Pod(..)) {
                        &mut self.next_review
                    } else {
                        &mut self.next_start
                    };
                    lapse.into_iter().for_each(|at| alarm.by(at));
                    queued += u32::from(reason == StayReason::Queued);
                    self.standing(&name).reason = reason;
                    self.unneeded.push(name);
                }
                Some(Verdict::Needed(reason)) => {
                    self.keep(&name, reason);
                    self.stir(now);
                }
            }
        }
        self.cadence.rounds_queued = queued.div_ceil(limits.max_drains.max(limits.max_removals).max(1));
        self.cadence.overdue_review(now).into_iter().for_each(|at| self.next_review.by(at));
    }

    /// The review may be minutes old, so all that it found is checked again. `None` if that no longer matters.
    fn verdict(&mut self, engine: &mut Engine, now: Time, name: &Name, slots: &mut Slots) -> Option<Verdict> {
        let judge = Judge::new(engine, now, &self.budgets, self.hold.as_ref());
        let state = engine.fleet.node(name).filter(|_| !self.drains.contains_key(name))?;
        let (group, standing) = (engine.fleet.group_of(state)?, self.standings.get_mut(name)?);
        let replaced = engine.orders.nodes.replaced.contains(name);
        let hurried = replaced || engine.buffers.dismissed.contains(name);
        let unready_since = (!state.usable).then_some(state.node.ready_changed);
        let ripe = standing.unneeded_since?.max(unready_since.unwrap_or_default()) + judge.idle_time(state, group);
        let wait = |reason| Some(Verdict::Wait(reason));
        if now < ripe && !hurried {
            return wait(StayReason::Unneeded { until: ripe });
        }
        if let Some(until) = engine.orders.rests_until(&group.spec.name, now).filter(|_| !hurried) {
            return wait(StayReason::Resting { until });
        }
        if group.unreadable.is_some() || !group.is_read() {
            return wait(StayReason::GroupUnreadable(group.unreadable.clone()));
        }
        if slots.removals == 0 || (slots.drains == 0 && standing.occupied) {
            return wait(StayReason::Queued);
        }
        let load = match judge.screen(state, standing, replaced) {
            Ok(load) if slots.drains == 0 && !load.moves.is_empty() => return wait(StayReason::Queued),
            Ok(load) => load,
            Err(reason) => return Some(Verdict::Needed(reason)),
        };
        if let Some((pod, until)) = load.finishing {
            until.into_iter().for_each(|at| self.next_start.by(at));
            return wait(StayReason::Pod(pod, PodBlock::Finishing));
        }
        let is_spent = |budget| self.budgets.allowed(budget) <= slots.budgeted.get(budget).copied().unwrap_or(0);
        if let Some((budget, (_, pod))) = load.budgets.iter().find(|(budget, _)| is_spent(budget)) {
            return wait(StayReason::Pod(pod.clone(), PodBlock::Budget(budget.clone())));
        }
        if let Err(reason) = slots.floors.get_or_insert_with(|| self.floors(engine)).check(&engine.fleet, state, 1) {
            return Some(if replaced { Verdict::Wait(reason) } else { Verdict::Needed(reason) });
        }
        Some(match self.confirm_room(engine, now, name, &load.moves) {
            Ok(true) => Verdict::Go(load),
            Ok(false) => Verdict::Wait(StayReason::Queued),
            // A fit so tight that it depends on the order would pass the next review too.
            Err(reason) => {
                Verdict::Needed(engine.orders.nodes.set_back(now, name, reason.to_string(), setbacks::LONGEST))
            }
        })
    }

    fn start(&mut self, engine: &mut Engine, now: Time, name: &Name, load: Load, slots: &mut Slots) {
        let state = engine.fleet.node(name).expect("a verdict is on a known node");
        let drain = Drain::new(now, now.whole_seconds(), state, &load);
        slots.take(&drain);
        slots.floors.iter_mut().for_each(|floors| floors.take(&engine.fleet, state));
        let notice = Notice::Draining { node: name.clone(), pods: load.pods() };
        engine.out.push(Action::Log(notice.clone()));
        engine.out.push(Action::Announce { about: vec![reference(&state.node)], notice });
        self.begin(engine, name, drain);
    }
}

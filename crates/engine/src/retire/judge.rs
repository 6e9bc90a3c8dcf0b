//! Whether one node could go, before asking where its pods would.

use std::time::Duration;

use plimsoll_model::{Name, Node, Time};

use super::budgets::Budgets;
use super::rules::{Load, Rules};
use super::usage::Usage;
use crate::fleet::{GroupState, NodeState, Phase};
use crate::{Engine, Hold, Marks, PodBlock, StayReason};

/// Claims come and go without any object changing.
const RECHECK_AWAITED: Duration = Duration::from_mins(1);

/// What the last review made of a node.
#[derive(Debug)]
pub(super) struct Standing {
    pub uid: Name,
    pub reason: StayReason,
    pub unneeded_since: Option<Time>,
    /// Its place among the unneeded nodes.
    pub rank: usize,
    /// It has pods to evict.
    pub occupied: bool,
    /// Until its pods change.
    pub usage: Option<Usage>,
}

impl Standing {
    /// The soft taint tells for how long an earlier leader has found it unneeded.
    pub fn inherit(node: &Node, now: Time) -> Self {
        Self {
            uid: node.uid.clone(),
            reason: StayReason::Starting,
            unneeded_since: Marks::of(node, now).unneeded_since.map(|since| since.min(now)),
            rank: usize::MAX,
            occupied: false,
            usage: None,
        }
    }

    /// Returns whether that stops its timer.
    pub fn keep(&mut self, reason: StayReason) -> bool {
        (self.reason, self.rank) = (reason, usize::MAX);
        self.unneeded_since.take().is_some()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub engine: &'a Engine,
    pub rules: Rules<'a>,
    hold: Option<&'a Hold>,
}

impl<'a> Judge<'a> {
    pub fn new(engine: &'a Engine, now: Time, budgets: &'a Budgets, hold: Option<&'a Hold>) -> Self {
        let rules = Rules { now, settings: engine.settings.removal.protections, workloads: &engine.workloads, budgets };
        Self { engine, rules, hold }
    }

    /// What must hold from the first review until the deletion, whatever runs on the node.
    pub fn permits(self, state: &NodeState) -> Result<&'a GroupState, StayReason> {
        let settings = &self.engine.settings.removal;
        let group = self.engine.fleet.group_of(state).ok_or(StayReason::Unmanaged)?;
        let setback = self.engine.orders.nodes.setback(&state.node.name, self.rules.now);
        Err(match (self.hold, setback) {
            _ if !settings.enabled => StayReason::Disabled,
            _ if state.node.scale_down_disabled => StayReason::Annotated,
            _ if group.spec.options.zero_or_max => StayReason::AllOrNothing,
            _ if state.phase == Phase::Starting => StayReason::Starting,
            _ if !state.usable && settings.unready_time.is_none() => StayReason::Disabled,
            (Some(hold), _) => StayReason::Held(hold.clone()),
            (_, Some(setback)) => setback,
            (None, None) => return Ok(group),
        })
    }

    /// A node that is being `replaced` may be as busy as it likes.
    pub fn screen(self, state: &NodeState, standing: &mut Standing, replaced: bool) -> Result<Load, StayReason> {
        let Engine { snapshot, settings, demand, standby, buffers, .. } = self.engine;
        let group = self.permits(state)?;
        if state.phase == Phase::Leaving {
            return Err(StayReason::Leaving);
        }
        if state.id.is_some_and(|id| demand.has_claims_on(id)) {
            return Err(StayReason::Awaited);
        }
        if let Some(berth) = standby.get(&state.node.name).filter(|_| !buffers.dismissed.contains(&state.node.name)) {
            match &berth.holder {
                Some((buffer, _)) => return Err(StayReason::Standby(buffer.clone())),
                None if berth.is_awaited() => return Err(StayReason::Starting),
                None => {}
            }
        }
        if !replaced {
            let usage = standing.usage.get_or_insert_with(|| Usage::of(snapshot, &state.node.name, settings));
            usage.check(&state.node, &group.options, &settings.removal)?;
        }
        let (load, Rules { budgets, now, .. }) = (self.rules.load(snapshot, &state.node.name)?, self.rules);
        // The scheduler would give any room to their older siblings.
        if let Some(moved) = load.moves.iter().find(|moved| demand.is_parked(moved.class)) {
            return Err(StayReason::Pod(moved.pod.clone(), PodBlock::NoRoom));
        }
        let exhausted = |key: &_| budgets.allowed(key) == 0 && budgets.recovers_by(key, now).is_none();
        match (load.budgets.iter().find(|(key, _)| exhausted(key)), &load.finishing) {
            (Some((budget, (_, pod))), _) => Err(StayReason::Pod(pod.clone(), PodBlock::Budget(budget.clone()))),
            (None, Some((pod, None))) if replaced => Err(StayReason::Pod(pod.clone(), PodBlock::Finishing)),
            _ => Ok(load),
        }
    }

    /// How long it must have been unneeded.
    pub fn idle_time(self, state: &NodeState, group: &GroupState) -> Duration {
        let (settings, own) = (&self.engine.settings.removal, &group.options);
        if state.usable {
            own.unneeded_time.unwrap_or(settings.unneeded_time)
        } else {
            own.unready_time.or(settings.unready_time).unwrap_or(Duration::MAX)
        }
    }

    /// When the reason lapses by itself.
    pub fn lapse(self, reason: &StayReason) -> Option<Time> {
        match reason {
            StayReason::Failed { until, .. }
            | StayReason::Unneeded { until }
            | StayReason::Resting { until }
            | StayReason::Pod(_, PodBlock::System { until }) => Some(*until),
            StayReason::Pod(_, PodBlock::Budget(budget)) => self.rules.budgets.recovers_by(budget, self.rules.now),
            StayReason::Awaited => Some(self.rules.now + RECHECK_AWAITED),
            _ => None,
        }
    }
}

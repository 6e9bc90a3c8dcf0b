//! Standby nodes: when they are suspended and resumed, and how they pass from a buffer to pods.
//!
//! Which nodes are on standby is decided with the buffers. This phase takes each of them through its stages.

mod advance;
mod berth;
mod prospects;
mod stages;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use plimsoll_model::{
    CloudError, Key, MachineState, Name, Node, Pod, Power, Standby, StandbyStage, StandbyTerms, Time,
};
use rustc_hash::FxHashMap;

pub(crate) use self::berth::Berth;
use self::berth::{Seal, Stage};
use crate::directory::Directory;
use crate::fleet::{Fleet, NodeState};
use crate::marker::{Marker, Marking};
use crate::orders::Orders;
use crate::{Action, CallError, CallId, Delay, Engine, ObjectRef};

/// After a suspension fails for a node, or a resume for any node of a group.
const RETRY_AFTER: Duration = Duration::from_mins(5);

/// So that two leaders which overlap cannot undo each other's marks without a pause.
const DEFER_FOR: Duration = Duration::from_secs(5);

impl Marking for Option<Standby> {
    fn is_on(&self, node: &Node, _: Time) -> bool {
        self.as_ref().map(|marks| marks.stage) == node.standby.as_ref().map(|marks| marks.stage)
    }

    fn write(self, node: ObjectRef, send_by: Time) -> Action {
        Action::MarkStandby { node, marks: self, send_by }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Berths {
    berths: Directory<Berth>,
    /// Those that a write of the book may let go on.
    restless: BTreeSet<Name>,
    marker: Marker<Option<Standby>>,
    due: BTreeSet<(Time, Name)>,
    /// Groups in which a resume has failed, and until when their pods get new nodes instead.
    doubted: BTreeMap<Name, Time>,
    /// What the cloud said of the last call for each machine, until its berth has taken that in.
    answers: BTreeMap<Name, (Power, Option<CloudError>)>,
}

impl Berths {
    pub fn is_empty(&self) -> bool {
        self.berths.is_empty()
    }

    pub fn get(&self, node: &str) -> Option<&Berth> {
        self.berths.get(node)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Berth)> {
        self.berths.iter()
    }

    /// Something about the node, its machine or its pods has changed.
    pub fn touch(&mut self, node: &Name) {
        if self.berths.contains_key(node) {
            self.due.insert((Time::default(), node.clone()));
        }
    }

    pub fn touch_all(&mut self) {
        self.due.extend(self.berths.keys().map(|node| (Time::default(), node.clone())));
    }

    /// Call it once the fleet has the node.
    pub fn track_node(&mut self, now: Time, fleet: &mut Fleet, name: &Name) {
        let NodeState { node, group, .. } = fleet.node(name).expect("it has just been set");
        let changed_by_another = |berth: &Berth| {
            let machine = group.as_ref().and_then(|group| fleet.machine_state(group, &node.provider_id));
            match node.standby.as_ref().is_some_and(Standby::is_sealed) {
                true => !berth.sealed,
                false => berth.is_asleep() && !berth.reserved && !machine.is_some_and(MachineState::is_dormant),
            }
        };
        if self.berths.get(name).is_none_or(|berth| berth.uid != node.uid || changed_by_another(berth)) {
            let left_until = if self.berths.contains_key(name) { now + DEFER_FOR } else { Time::default() };
            let inherited = node.standby.clone().map(|marks| Berth { left_until, ..Berth::inherit(now, node, marks) });
            if inherited.is_none() && !self.berths.contains_key(name) {
                return;
            }
            self.forget_node(name);
            fleet.set_posture(name, inherited.as_ref().and_then(|berth| berth.posture(false)));
            inherited.into_iter().for_each(|berth| self.berths.insert(name.clone(), berth));
        }
        self.marker.touch(name, true);
        self.touch(name);
    }

    pub fn forget_node(&mut self, name: &Name) {
        if self.berths.remove(name).is_some() {
            self.restless.remove(name);
            self.marker.touch(name, false);
        }
    }

    /// Sets whose units each node holds. A node that has no berth gets one. Returns whether anything changed.
    pub fn assign(
        &mut self,
        now: Time,
        fleet: &mut Fleet,
        orders: &mut Orders,
        mut holders: FxHashMap<Name, (Key, StandbyTerms)>,
    ) -> bool {
        let mut changed = false;
        let mut newcomers: Vec<_> = holders.iter().filter(|(name, _)| !self.berths.contains_key(name)).collect();
        newcomers.sort_by_key(|&(name, _)| name);
        for (name, (buffer, _)) in newcomers {
            if let Some(state) = fleet.node(name) {
                let berth = Berth::new(now, &state.node, buffer.clone(), orders.fence());
                fleet.set_posture(name, berth.posture(false));
                self.berths.insert(name.clone(), berth);
            }
        }
        for (name, berth) in self.berths.iter_mut() {
            let holder = holders.remove(name);
            if berth.holder != holder {
                (berth.holder, changed) = (holder, true);
                self.due.insert((now, name.clone()));
            }
        }
        changed
    }

    /// Makes it an ordinary node, as soon as it can be.
    fn take(&mut self, now: Time, name: &Name, orders: &mut Orders) {
        let Some(berth) = self.berths.get_mut(name).filter(|berth| !berth.taken) else { return };
        match berth.stage {
            Stage::Asleep => berth.wake(now),
            Stage::Waking { .. } => {}
            Stage::Warming | Stage::Sealing(_) | Stage::Opening(_) => {
                berth.began = now;
                berth.begin_opening(now, orders);
            }
        }
        if berth.is_waking() {
            berth.mark(berth.began, StandbyStage::Resuming);
        }
        (berth.taken, berth.holder, berth.delay) = (true, None, None);
        self.marker.touch(name, true);
        self.touch(name);
    }

    pub fn marked(&mut self, now: Time, node: &Name, outcome: Result<(), String>) {
        self.marker.answer(now, node, outcome.is_ok());
        if let Some((berth, cause)) = self.berths.get_mut(node).zip(outcome.err()) {
            berth.delay = Some(Delay::Failed(cause));
        }
        self.touch(node);
    }

    /// `asked` is when the list was asked for.
    pub fn listed(&mut self, node: &Name, asked: Option<Time>, pods: &Result<Vec<Pod>, String>) {
        if let Some(berth) = self.berths.get_mut(node)
            && let Stage::Sealing(Seal::Listing(awaited, answer)) = &mut berth.stage
            && *awaited == asked
        {
            *answer = pods.clone().map_err(|cause| berth.delay = Some(Delay::Failed(cause))).ok();
        }
        self.touch(node);
    }

    /// What was seen until now may be out of date by the time that work goes on.
    pub fn interrupt(&mut self) {
        for (name, berth) in self.berths.iter_mut().filter(|(_, berth)| matches!(berth.stage, Stage::Sealing(_))) {
            berth.stage = Stage::Sealing(Seal::Marking);
            self.marker.insist(name);
        }
        self.touch_all();
    }

    pub fn book_written(&mut self) {
        self.due.extend(self.restless.iter().map(|name| (Time::default(), name.clone())));
    }

    pub fn deadline(&self) -> Option<Time> {
        let firsts =
            [self.due.first().map(|(at, _)| *at), self.marker.deadline(), self.doubted.values().min().copied()];
        firsts.into_iter().flatten().min()
    }
}

impl Engine {
    pub(crate) fn switched(&mut self, power: Power, id: CallId, outcome: Result<(), CallError>) {
        let calls = self.orders.switches(power);
        let Some(call) = calls.answer(id, &outcome) else { return };
        calls.disown(id);
        let error = outcome.err().map(|(CallError::Refused(error) | CallError::Unknown(error))| error);
        for node in call.machines.iter().filter_map(|machine| self.fleet.node_of(machine)) {
            self.standby.answers.insert(node.clone(), (power, error.clone()));
            self.standby.due.insert((Time::default(), node.clone()));
        }
        self.readings.want_sizes([call.group]);
    }

    /// Takes back the suspensions that have not been sent and that something has come up against since.
    pub(crate) fn reconsider_suspensions(&mut self) {
        let held = self.hold.is_some() || self.pause().removal;
        let is_clear = |machine: &Name| {
            self.fleet
                .node_of(machine)
                .is_some_and(|node| self.standby.get(node).is_some_and(Berth::is_asleep) && self.snapshot.is_idle(node))
        };
        if self.orders.suspensions.withdraw(|call| held || !call.machines.iter().all(is_clear)) {
            self.standby.touch_all();
        }
    }
}

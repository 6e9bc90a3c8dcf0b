//! What a standby node does next in each of its stages.

use std::collections::BTreeMap;
use std::time::Duration;

use plimsoll_model::well_known::{NOT_READY_TAINT, SHUTDOWN_TAINT, UNREACHABLE_TAINT, UNSCHEDULABLE_TAINT};
use plimsoll_model::{MachineState, Name, Pod, PodState, Power, Role, Standby, StandbyStage, Time};

use super::RETRY_AFTER;
use super::berth::{Berth, Seal, Stage};
use crate::fleet::{GroupState, NodeState, Phase};
use crate::marker::reference;
use crate::{Action, Delay, Engine, Notice};

/// For sealing a node and listing its pods.
const SEAL_LIMIT: Duration = Duration::from_mins(1);
/// From asking for a node's pods to acting on the answer.
const LIST_GOOD_FOR: Duration = Duration::from_secs(5);
const LIST_EVERY: Duration = Duration::from_secs(1);
/// A DaemonSet that has made no pod for the node in this time is not going to.
const DAEMON_CREATION_TIME: Duration = Duration::from_mins(2);
const READ_AGAIN: Duration = Duration::from_secs(5);
/// Shorter than the wait before a failed mark is written again, so that each try has a fence of its own.
pub(super) const FENCE_GOOD_FOR: Duration = Duration::from_secs(9);
const QUOTA_RECHECK: Duration = Duration::from_secs(30);
/// A resume is late at twice its usual time, and no sooner than this long after that time.
const RESUME_SLACK: Duration = Duration::from_secs(30);
/// Kubernetes takes these off a node a moment after it is back.
const LINGERING_TAINTS: [&str; 4] = [UNREACHABLE_TAINT, NOT_READY_TAINT, UNSCHEDULABLE_TAINT, SHUTDOWN_TAINT];

pub(super) enum Next {
    /// For a change, or until then.
    Wait(Option<Time>),
    Again,
    Take,
    Call(Power),
    End,
}

/// What one node's next step depends on.
pub(super) struct Situation {
    pub now: Time,
    pub name: Name,
    pub group: Name,
    pub machine: MachineState,
    pub being_suspended: bool,
    pub being_resumed: bool,
    /// The API server has its marks, and the watch shows them.
    pub marked: bool,
}

pub(super) fn is_sealed(marks: &Option<Standby>) -> bool {
    marks.as_ref().is_some_and(Standby::is_sealed)
}

impl Situation {
    fn is_going_under(&self) -> bool {
        self.being_suspended || matches!(self.machine, MachineState::Suspending | MachineState::Suspended)
    }
}

impl Engine {
    pub(super) fn longest_resume(&self) -> Duration {
        self.resume_time() + self.resume_time().max(RESUME_SLACK)
    }

    fn waking_deadline(&self, berth: &Berth, group: &GroupState) -> Time {
        let asleep_by = if berth.taken { berth.began } else { berth.marks.since + group.spec.draw.suspend_time() };
        berth.began.max(asleep_by) + self.longest_resume()
    }

    fn site<'a>(&'a self, at: &Situation) -> (&'a NodeState, &'a GroupState) {
        (self.fleet.node(&at.name).expect("a situation is of a known node"), self.fleet.group(&at.group))
    }

    /// Finds room in the cloud's quotas for the machine both running and suspended.
    pub(super) fn reserve_switch(&mut self, berth: &mut Berth, node: &Name, group: &Name) -> Result<(), Delay> {
        let running = self.fleet.group(group).spec.draw;
        let otherwise = if matches!(berth.stage, Stage::Warming) { running } else { running.suspended() };
        self.ledger
            .redraw(node, running.in_transit(), otherwise)
            .map_err(|(limit, short)| Delay::Quota(limit, short))?;
        berth.reserved = true;
        Ok(())
    }

    pub(super) fn tell_of(&mut self, at: &Situation, notice: Notice) {
        let about = vec![reference(&self.site(at).0.node)];
        self.out.extend([Action::Log(notice.clone()), Action::Announce { about, notice }]);
    }
}

impl Berth {
    pub(super) fn warm(&mut self, engine: &mut Engine, at: &Situation) -> Next {
        let ((state, group), now) = (engine.site(at), at.now);
        if at.is_going_under() {
            self.mark(now, StandbyStage::Suspended);
            self.stage = Stage::Asleep;
            return Next::Again;
        }
        if state.node.cordoned || state.phase == Phase::Unready || group.suspend_bar().is_some() {
            return Next::Take;
        }
        let Some((_, terms)) = self.holder.as_ref().filter(|_| state.phase == Phase::Standby) else {
            return Next::Wait(None);
        };
        let due = (state.node.created + terms.init_time).max(self.retry_at);
        if at.machine != MachineState::Running {
            // Its group may last have been read while it booted.
            if self.retry_at <= now {
                engine.readings.want_sizes([at.group.clone()]);
                self.retry_at = now + READ_AGAIN;
            }
            return Next::Wait(Some(self.retry_at));
        }
        if now < due {
            return Next::Wait(Some(due));
        }
        let residents = || engine.snapshot.pods_on(&at.name).map(|entry| &entry.pod);
        let unready = residents().find(|pod| pod.role == Role::Daemon && (!pod.ready || pod.deleted.is_some()));
        let created_by = state.node.ready_changed.max(self.marks.since) + DAEMON_CREATION_TIME;
        let mut expected = group.template.iter().flat_map(|template| &template.daemons);
        let absent = expected.any(|daemon| !residents().any(|pod| daemon.owns(pod)));
        self.delay = match unready {
            Some(pod) => Some(Delay::DaemonPod(pod.key.clone())),
            None if absent && now < created_by => return Next::Wait(Some(created_by)),
            None if engine.pause().removal => Some(Delay::Paused),
            None => group.unreadable.as_ref().map(|error| Delay::Failed(error.message.clone())),
        };
        if self.delay.is_some() {
            return Next::Wait(None);
        }
        if let Err(delay) = engine.reserve_switch(self, &at.name, &at.group) {
            (self.delay, self.retry_at) = (Some(delay), now + QUOTA_RECHECK);
            return Next::Wait(Some(self.retry_at));
        }
        self.mark(now, StandbyStage::Suspended);
        (self.stage, self.began) = (Stage::Sealing(Seal::Marking), now);
        Next::Again
    }

    pub(super) fn seal(&mut self, engine: &mut Engine, at: &Situation) -> Next {
        let (now, settling) = (at.now, engine.settings.removal.drain.delay_after_taint);
        let limit = self.began + settling + SEAL_LIMIT;
        if limit <= now {
            self.delay.get_or_insert_with(|| Delay::Failed("it could not be sealed in time".to_owned()));
            self.retry_at = now + RETRY_AFTER;
        }
        if limit <= now || self.holder.is_none() || at.being_suspended || at.machine != MachineState::Running {
            self.stage = Stage::Asleep;
            return Next::Again;
        }
        let Stage::Sealing(step) = &mut self.stage else { return Next::Again };
        match step {
            Seal::Marking if at.marked => *step = Seal::Settling(now + settling),
            Seal::Marking => return Next::Wait(Some(limit)),
            _ if !at.marked => *step = Seal::Marking,
            Seal::Settling(until) if now < *until => return Next::Wait(Some(*until)),
            Seal::Settling(_) => *step = Seal::Listing(None, None),
            Seal::Listing(asked, answer) => {
                let fresh = answer.take().filter(|_| asked.is_some_and(|asked| now <= asked + LIST_GOOD_FOR));
                let works = |pod: &Pod| pod.role == Role::Workload && pod.state != PodState::Finished;
                match fresh {
                    Some(pods) if pods.iter().any(works) => return Next::Take,
                    Some(_) => {
                        (self.stage, self.delay) = (Stage::Asleep, None);
                        engine.tell_of(at, Notice::Suspending { node: at.name.clone() });
                        return Next::Call(Power::Suspend);
                    }
                    None if asked.is_none_or(|asked| asked + LIST_EVERY <= now) && engine.list_pods(now, &at.name) => {
                        *asked = Some(now);
                    }
                    None => {}
                }
                return Next::Wait(Some(now + LIST_EVERY));
            }
        }
        Next::Again
    }

    pub(super) fn sleep(&mut self, engine: &Engine, at: &Situation) -> Next {
        let is_stale =
            |pod: &Pod| pod.role == Role::Daemon && (pod.deleted.is_some() || pod.created > self.marks.since);
        match at.machine {
            MachineState::Running | MachineState::Resuming if !at.being_suspended => {}
            MachineState::Suspended => {
                self.reserved = false;
                if !self.faulty {
                    (self.retry_at, self.delay) = (Time::default(), None);
                }
                // A pod that its kubelet cannot start or stop counts against the rollout's budget for ever.
                if !engine.snapshot.pods_on(&at.name).any(|entry| is_stale(&entry.pod)) {
                    return Next::Wait(None);
                }
            }
            _ => return Next::Wait(None),
        }
        self.wake(at.now);
        Next::Again
    }

    pub(super) fn rise(&mut self, engine: &mut Engine, at: &Situation, doubted: &mut BTreeMap<Name, Time>) -> Next {
        let ((state, group), now) = (engine.site(at), at.now);
        let (deadline, answered) =
            (engine.waking_deadline(self, group), matches!(self.stage, Stage::Waking { answered: true }));
        let is_back = match at.machine {
            MachineState::Running => !at.being_suspended,
            MachineState::Resuming => state.node.ready_changed > self.began,
            _ => false,
        };
        if is_back && state.node.ready {
            if answered {
                engine.orders.nodes.latencies.resumed(now.since(self.began));
                (self.retry_at, self.delay, self.faulty) = (Time::default(), None, false);
            }
            self.begin_opening(now, &mut engine.orders);
            return Next::Again;
        }
        let untouched = at.machine == MachineState::Suspended && !at.being_resumed;
        let refused = untouched && answered;
        if refused || (deadline <= now && !self.late) {
            let cause = self.delay.clone().unwrap_or(Delay::Late(deadline.since(self.began)));
            engine.tell_of(at, Notice::ResumeFailed { node: at.name.clone(), cause });
            doubted.insert(at.group.clone(), now + RETRY_AFTER);
            self.late = true;
        }
        if refused {
            (self.stage, self.faulty, self.reserved) = (Stage::Waking { answered: false }, true, false);
        }
        // Once a new node is bought in its place, only a pod that is bound to it is worth another call.
        if untouched && self.taken && self.late && engine.snapshot.is_idle(&at.name) {
            self.mark(now, StandbyStage::Suspended);
            (self.stage, self.taken, self.late) = (Stage::Asleep, false, false);
            return Next::Again;
        }
        if untouched {
            if self.faulty && now < self.retry_at {
                return Next::Wait(Some(if self.late { self.retry_at } else { self.retry_at.min(deadline) }));
            }
            if let Err(delay) = engine.reserve_switch(self, &at.name, &at.group) {
                self.delay = Some(delay);
                return Next::Wait(Some(now + QUOTA_RECHECK));
            }
            self.delay = None;
            engine.tell_of(at, Notice::Resuming { node: at.name.clone(), for_use: self.taken });
            return Next::Call(Power::Resume);
        }
        Next::Wait(Some(deadline).filter(|_| !self.late))
    }

    pub(super) fn open(&mut self, engine: &mut Engine, at: &Situation) -> Next {
        let ((state, group), now) = (engine.site(at), at.now);
        let deadline = engine.waking_deadline(self, group);
        if at.is_going_under() {
            self.mark(now, if self.taken { StandbyStage::Resuming } else { StandbyStage::Suspended });
            (self.stage, self.began) =
                (if self.taken { Stage::Waking { answered: false } } else { Stage::Asleep }, now);
            return Next::Again;
        }
        let (fence_lapses, is_open) = (self.fenced + FENCE_GOOD_FOR, at.marked && !is_sealed(&state.node.standby));
        if fence_lapses <= now && group.is_read() && !(is_open && matches!(self.stage, Stage::Opening(None))) {
            self.begin_opening(now, &mut engine.orders);
            return Next::Again;
        }
        if let Stage::Opening(Some(fence)) = self.stage {
            // What another leader has done before this one read the book shows only in a later reading.
            if engine.orders.is_stored(fence) && group.is_read() {
                self.mark(now, StandbyStage::Warming);
                self.stage = Stage::Opening(None);
                return Next::Again;
            }
        } else if is_open
            && (deadline <= now || !self.sealed || LINGERING_TAINTS.iter().all(|key| state.node.taint(key).is_none()))
        {
            (self.stage, self.sealed, self.reserved, self.late) = (Stage::Warming, false, false, false);
            return if self.taken { Next::End } else { Next::Again };
        }
        self.late |= self.taken && deadline <= now;
        Next::Wait([deadline, fence_lapses].into_iter().filter(|&at| now < at).min())
    }
}

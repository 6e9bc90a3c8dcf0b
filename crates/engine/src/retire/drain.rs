//! One node's way out: taint, look again, evict, look again, delete.

use std::collections::BTreeMap;
use std::time::Duration;

use plimsoll_model::{Key, Name, Pod, PodState, Time};

use super::evictions::Evictions;
use super::rules::{Fate, Load, Rules};
use crate::cluster::Snapshot;
use crate::fleet::NodeState;
use crate::orders::Fence;
use crate::{CallError, DrainStep, PodBlock, StayReason};

/// For setting the taint, or for getting a list of pods that the watch agrees with.
pub(super) const STEP_LIMIT: Duration = Duration::from_mins(1);

#[derive(Debug)]
pub(super) enum Stage {
    /// Until the API server has the taint and the watch shows it.
    Tainting,
    /// Bindings that the scheduler began before it saw the taint land by then.
    Settling(Time),
    /// The node's pods are read from the API server. With when they were asked for, and the answer.
    Listing(Option<Time>, Option<Vec<Pod>>),
    Evicting,
    /// With the cloud's answer, once there is one.
    Deleting(Option<Result<(), CallError>>),
    /// Until the taints are off and the evicted pods have made way. They stay on until the fence is stored, since
    /// another leader may be deleting the machine.
    Undoing(Option<Fence>),
}

#[derive(Debug)]
pub(super) struct Drain {
    pub uid: Name,
    pub machine: Name,
    /// What the hard taint says.
    pub since: Time,
    pub stage: Stage,
    /// When it last got any further.
    pub progress: Time,
    pub wake: Time,
    /// The last call that failed.
    pub trouble: Option<String>,
    pub occupied: bool,
    /// How many of its pods each budget covered at the start.
    pub budgeted: BTreeMap<Key, u32>,
    pub evictions: Evictions,
    /// When the last pod that is waited for was gone.
    pub emptied: Option<Time>,
    /// When the successors of its pods had all been judged by the scheduler.
    pub landed: Option<Time>,
}

/// Why a drain is undone.
pub(super) enum Abort {
    /// Something changed, and the node is needed or protected now.
    Changed(StayReason),
    /// Trying again soon would most likely end the same way.
    Failed(String),
}

impl From<StayReason> for Abort {
    fn from(reason: StayReason) -> Self {
        Self::Changed(reason)
    }
}

impl Drain {
    pub fn new(now: Time, since: Time, state: &NodeState, load: &Load) -> Self {
        Self {
            uid: state.node.uid.clone(),
            machine: state.node.provider_id.clone(),
            since,
            stage: Stage::Tainting,
            progress: now,
            wake: now,
            trouble: None,
            occupied: !load.moves.is_empty(),
            budgeted: load.budgets.iter().map(|(budget, (pods, _))| (budget.clone(), *pods)).collect(),
            evictions: Evictions::default(),
            emptied: None,
            landed: None,
        }
    }

    pub fn enter(&mut self, now: Time, stage: Stage) {
        (self.stage, self.progress) = (stage, now);
    }

    pub fn step(&self) -> DrainStep {
        match self.stage {
            Stage::Tainting => DrainStep::Taint,
            Stage::Deleting(_) => DrainStep::Delete,
            _ if self.emptied.is_some() => DrainStep::Delete,
            _ => DrainStep::Evict,
        }
    }

    pub fn is_undone(&self) -> bool {
        matches!(self.stage, Stage::Undoing(_))
    }

    pub fn can_be_undone(&self) -> bool {
        !matches!(self.stage, Stage::Undoing(_) | Stage::Deleting(_))
    }

    pub fn takes_a_slot(&self) -> bool {
        !matches!(self.stage, Stage::Undoing(_) | Stage::Deleting(Some(Ok(()))))
    }

    /// Gives up if it has got no further for that long.
    pub fn wait(&self, now: Time, limit: Duration, failure: &str) -> Result<(), Abort> {
        match &self.trouble {
            _ if now < self.progress + limit => Ok(()),
            Some(cause) => Err(Abort::Failed(format!("{failure}: {cause}"))),
            None => Err(Abort::Failed(failure.to_owned())),
        }
    }
}

/// Judges the pods that the API server listed, and returns whether the watch shows each one that matters as it is.
pub(super) fn agrees(listed: &[Pod], rules: Rules<'_>, snapshot: &Snapshot) -> Result<bool, StayReason> {
    let mut agrees = true;
    for pod in listed.iter().filter(|pod| pod.state != PodState::Finished) {
        let stay = |block| StayReason::Pod(pod.key.clone(), block);
        match rules.fate(pod).map_err(stay)? {
            Fate::Completing => return Err(stay(PodBlock::Finishing)),
            Fate::Ignored | Fate::Daemon => {}
            Fate::Evicted | Fate::Terminating(_) => {
                let seen = snapshot.find_pod(&pod.key).map(|id| &snapshot.pod(id).pod);
                agrees &= seen
                    .is_some_and(|seen| (&seen.uid, &seen.state, seen.deleted) == (&pod.uid, &pod.state, pod.deleted));
            }
        }
    }
    Ok(agrees)
}

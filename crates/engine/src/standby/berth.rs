//! One standby node: warm up, seal, look again, suspend; and later resume and open.

use std::time::Duration;

use plimsoll_model::well_known::HOSTNAME;
use plimsoll_model::{Key, Name, Node, Pod, Standby, StandbyStage, StandbyTerms, Time};

use crate::Delay;
use crate::fleet::Posture;
use crate::orders::{Fence, Orders};

#[derive(Debug)]
pub(super) enum Stage {
    Warming,
    Sealing(Seal),
    /// Its machine is suspended, or a call for that has been placed.
    Asleep,
    /// Until its machine runs and its Node is ready. With whether the cloud has answered the call.
    Waking {
        answered: bool,
    },
    /// Marks without a seal are written only once the fence is stored, since another leader may be suspending it.
    Opening(Option<Fence>),
}

#[derive(Debug)]
pub(super) enum Seal {
    /// Until the API server has the taint and the watch shows it.
    Marking,
    /// Bindings that the scheduler began before it saw the taint land by then.
    Settling(Time),
    /// The node's pods are read from the API server. With when they were asked for, and the answer.
    Listing(Option<Time>, Option<Vec<Pod>>),
}

#[derive(Debug)]
pub(crate) struct Berth {
    pub(super) uid: Name,
    pub(super) stage: Stage,
    /// Those that it should have. Once it is opened for use they are only remembered.
    pub(super) marks: Standby,
    /// When it began to seal or to wake.
    pub(super) began: Time,
    /// When its last fence was asked for.
    pub(super) fenced: Time,
    /// Pods may not land on it yet.
    pub(super) sealed: bool,
    /// It is to be an ordinary node, for good.
    pub(super) taken: bool,
    /// The ledger has room for it both running and suspended.
    pub(super) reserved: bool,
    /// It has passed its deadline for waking, so nothing waits for it.
    pub(super) late: bool,
    /// The cloud would not resume it.
    pub(super) faulty: bool,
    /// No call is made for it before then.
    pub(super) retry_at: Time,
    /// Another leader has just changed its marks.
    pub(super) left_until: Time,
    /// Why it still runs, once it should not.
    pub delay: Option<Delay>,
    /// A buffer whose units it holds, and the strictest terms of all such.
    pub holder: Option<(Key, StandbyTerms)>,
}

impl Berth {
    /// Carries on from the marks that the node has.
    pub(super) fn inherit(now: Time, node: &Node, marks: Standby) -> Self {
        Self {
            uid: node.uid.clone(),
            stage: match marks.stage {
                StandbyStage::Warming => Stage::Warming,
                StandbyStage::Suspended => Stage::Asleep,
                StandbyStage::Resuming => Stage::Waking { answered: false },
            },
            began: marks.since.min(now),
            fenced: now,
            sealed: marks.is_sealed(),
            taken: marks.stage == StandbyStage::Resuming,
            marks,
            reserved: false,
            late: false,
            faulty: false,
            retry_at: Time::default(),
            left_until: Time::default(),
            delay: None,
            holder: None,
        }
    }

    pub(super) fn new(now: Time, node: &Node, buffer: Key, fence: Fence) -> Self {
        let hostname = node.labels.get(HOSTNAME).cloned();
        let marks = Standby { buffer, stage: StandbyStage::Warming, since: now, hostname };
        Self { stage: Stage::Opening(Some(fence)), ..Self::inherit(now, node, marks) }
    }

    pub(super) fn mark(&mut self, now: Time, stage: StandbyStage) {
        (self.marks.stage, self.marks.since) = (stage, now);
        self.sealed |= self.marks.is_sealed();
        self.holder.iter().for_each(|(buffer, _)| self.marks.buffer.clone_from(buffer));
    }

    pub(super) fn begin_opening(&mut self, now: Time, orders: &mut Orders) {
        (self.stage, self.fenced) = (Stage::Opening(Some(orders.fence())), now);
    }

    pub(super) fn wake(&mut self, now: Time) {
        (self.stage, self.began) = (Stage::Waking { answered: false }, now);
    }

    /// `None` while it may not be written to.
    pub(super) fn wanted_marks(&self) -> Option<Option<Standby>> {
        match self.stage {
            Stage::Opening(Some(_)) => None,
            Stage::Opening(None) if self.taken => Some(None),
            _ => Some(Some(self.marks.clone())),
        }
    }

    /// `booked` says that a call for its machine has yet to settle.
    pub(super) fn posture(&self, booked: bool) -> Option<Posture> {
        let posture = Posture { sealed: self.sealed, awaited: self.is_awaited(), switching: self.reserved || booked };
        (self.sealed || !self.taken).then_some(posture)
    }

    /// It can hold standby units, and be taken.
    pub fn is_spare(&self) -> bool {
        !self.taken && !self.late
    }

    pub fn is_awaited(&self) -> bool {
        self.taken && !self.late
    }

    pub fn is_asleep(&self) -> bool {
        matches!(self.stage, Stage::Asleep)
    }

    pub fn is_waking(&self) -> bool {
        matches!(self.stage, Stage::Waking { .. })
    }

    /// It woke only for its DaemonSet pods and never came up. It holds up their rollout, and is of no use.
    pub fn is_lost(&self) -> bool {
        self.late && !self.taken
    }

    pub fn hostname(&self) -> Option<&Name> {
        self.marks.hostname.as_ref()
    }

    /// When it is due to be replaced.
    pub fn expiry(&self, refresh: Option<Duration>) -> Option<Time> {
        let aged = refresh.map(|refresh| self.marks.since + refresh);
        self.faulty.then(Time::default).or(aged).filter(|_| self.is_asleep())
    }
}

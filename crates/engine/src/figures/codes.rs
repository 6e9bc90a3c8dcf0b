//! Reasons as label values, of which there must be few.

use crate::{Obstacle, PodBlock, StayReason, WaitReason};

impl WaitReason {
    pub const CODES: [&str; 7] = ["limit", "cloud", "no_fit", "held", "expendable", "unsupported", "scheduler"];

    /// One of [`Self::CODES`]. Of several obstacles, the one that is nearest to being lifted counts.
    pub fn code(&self) -> &'static str {
        let any = |test: fn(&Obstacle) -> bool| self.obstacles().iter().any(|(_, it)| test(it));
        match self {
            _ if any(|it| matches!(it, Obstacle::BackedOff { .. } | Obstacle::Unreadable(_))) => "cloud",
            _ if any(|it| matches!(it, Obstacle::Exceeds(..) | Obstacle::Uncountable(_))) => "limit",
            Self::Groups(_) | Self::Class(..) | Self::Claim(..) => "no_fit",
            Self::Held(_) => "held",
            Self::Expendable { .. } => "expendable",
            Self::Unpredictable(_) => "unsupported",
            Self::SchedulerDisagrees(_) | Self::NodeLeaving(_) => "scheduler",
        }
    }
}

/// Cluster Autoscaler's name for the reason, where it has one.
pub(super) fn stay_code(reason: &StayReason, unready: bool) -> &'static str {
    use StayReason::*;
    match reason {
        Unmanaged => "NotAutoscaled",
        Annotated => "ScaleDownDisabledAnnotation",
        Disabled if unready => "ScaleDownUnreadyDisabled",
        MinSize(_) | ClassMinimum(..) => "NodeGroupMinSizeReached",
        ClusterMinimum(_) => "MinimalResourceLimitExceeded",
        Busy { .. } => "NotUnderutilized",
        Pod(_, PodBlock::NoRoom) => "NoPlaceToMovePods",
        Pod(_, PodBlock::Finishing) => "BlockedByOnCompletionPod",
        Pod(..) => "BlockedByPod",
        Standby(_) | Buffer(_) => "CapacityBuffer",
        Failed { .. } => "RecentlyUnremovable",
        Unneeded { .. } if unready => "NotUnreadyLongEnough",
        Unneeded { .. } | Resting { .. } => "NotUnneededLongEnough",
        Queued => "NodeGroupMaxDeletionCountReached",
        AllOrNothing => "AtomicScaleDownFailed",
        GroupUnreadable(_) => "UnexpectedError",
        Leaving | AwaitsReplacement => "CurrentlyBeingDeleted",
        Disabled | Starting | Awaited | TakesPods(_) | Held(_) => "NotUnneededOtherReason",
    }
}

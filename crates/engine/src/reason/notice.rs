//! What goes into events and the log.

use std::fmt;
use std::sync::Arc;

use plimsoll_model::{CloudError, Name, Problem, Strategy, Time};

use super::{BufferFault, Delay, Hold, Limit, Shortfall, StayReason, WaitReason, joined};
use crate::Pause;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Growth {
    pub group: Name,
    pub from: u32,
    pub to: u32,
    pub max: u32,
}

/// How far a drain had come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrainStep {
    Taint,
    Evict,
    Delete,
}

/// Why nodes are replaced.
#[derive(Clone, Debug, PartialEq)]
pub enum Motive {
    /// The prices are for one hour.
    Saving {
        old_price: f64,
        new_price: f64,
    },
    /// With the ComputeClass that asks for it.
    Priority(Name),
    Daemons(Name),
}

/// Something worth telling users. `Display` gives the message.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    TriggeredScaleUp(Growth),
    NotTriggered(Arc<WaitReason>),
    ScaledUp(Growth),
    GroupFailed {
        group: Name,
        error: CloudError,
        /// The cloud took the order, and no ready node came of it in time.
        timed_out: bool,
        until: Time,
    },
    GroupUnreadable {
        group: Name,
        error: CloudError,
    },
    InvalidQuota(Problem),
    /// An audit-only quota let that group grow past it.
    WouldBlock {
        group: Name,
        shortfalls: Vec<Shortfall>,
    },
    Held(Hold),
    Resumed,
    Paused(Pause),
    /// Too many nodes are unready for any to be removed.
    Unhealthy(Hold),
    Draining {
        node: Name,
        pods: u32,
    },
    Evicted,
    /// The node stays after all.
    DrainUndone {
        node: Name,
        step: DrainStep,
        reason: StayReason,
    },
    Removed {
        node: Name,
    },
    /// Those machines never became nodes, or lost theirs. With none, unfilled orders were cancelled.
    Culled {
        group: Name,
        machines: Vec<Name>,
    },
    CullFailed {
        group: Name,
        error: CloudError,
    },
    GroupDeleted {
        group: Name,
    },
    GroupNotDeleted {
        group: Name,
        error: CloudError,
    },
    /// A later part of a purchase, for the pods that the scheduler is expected to leave over from the earlier ones.
    Wave {
        nodes: u32,
        pods: usize,
    },
    /// With one group for each new node.
    Replacing {
        nodes: Vec<Name>,
        groups: Vec<Name>,
        motive: Motive,
    },
    MigrationHeld {
        limit: Limit,
        shortfalls: Vec<Shortfall>,
    },
    /// With how many of the buffer's units it is for.
    BufferScaleUp(u32, Growth),
    BufferShort(u32, Arc<WaitReason>),
    BufferNotReady(BufferFault),
    ForeignStrategy(Name),
    AnnotationIgnored(Problem),
    Suspending {
        node: Name,
    },
    NotSuspended {
        node: Name,
        delay: Delay,
    },
    Resuming {
        node: Name,
        /// Otherwise it is suspended again, once its DaemonSet pods are up to date.
        for_use: bool,
    },
    ResumeFailed {
        node: Name,
        cause: Delay,
    },
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group, from, to, max } = self;
        write!(f, "[{{{group} {from}->{to} (max: {max})}}]")
    }
}

impl Notice {
    /// The event's `reason`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::TriggeredScaleUp(_) | Self::BufferScaleUp(..) => "TriggeredScaleUp",
            Self::NotTriggered(_) | Self::BufferShort(..) => "NotTriggerScaleUp",
            Self::ScaledUp(_) => "ScaledUpGroup",
            Self::GroupFailed { .. } => "FailedToScaleUpGroup",
            Self::GroupUnreadable { .. } => "GroupUnreadable",
            Self::InvalidQuota(_) => "InvalidQuota",
            Self::WouldBlock { .. } => "WouldBlockScaleUp",
            Self::Held(_) => "Held",
            Self::Resumed => "Resumed",
            Self::Paused(_) => "Paused",
            Self::Unhealthy(_) => "ClusterUnhealthy",
            Self::Draining { .. } | Self::Evicted | Self::Removed { .. } => "ScaleDown",
            Self::DrainUndone { reason: StayReason::Failed { .. }, .. } => "ScaleDownFailed",
            Self::DrainUndone { .. } => "ScaleDownCancelled",
            Self::Culled { .. } => "DeleteUnregistered",
            Self::CullFailed { .. } => "DeleteUnregisteredFailed",
            Self::GroupDeleted { .. } => "DeletedGroup",
            Self::GroupNotDeleted { .. } => "FailedToDeleteGroup",
            Self::Wave { .. } => "OrderingWave",
            Self::Replacing { motive: Motive::Saving { .. }, .. } => "Replacing",
            Self::Replacing { .. } => "Migrating",
            Self::MigrationHeld { .. } => "MigrationHeld",
            Self::BufferNotReady(_) => "NotReadyForProvisioning",
            Self::ForeignStrategy(_) => "UnknownStrategy",
            Self::AnnotationIgnored(_) => "InvalidAnnotation",
            Self::Suspending { .. } => "Suspending",
            Self::NotSuspended { .. } => "NotSuspended",
            Self::Resuming { .. } => "Resuming",
            Self::ResumeFailed { .. } => "ResumeFailed",
        }
    }

    pub fn is_warning(&self) -> bool {
        matches!(
            self,
            Self::GroupFailed { .. }
                | Self::GroupUnreadable { .. }
                | Self::InvalidQuota(_)
                | Self::WouldBlock { .. }
                | Self::Held(_)
                | Self::Unhealthy(_)
                | Self::DrainUndone { reason: StayReason::Failed { .. }, .. }
                | Self::CullFailed { .. }
                | Self::GroupNotDeleted { .. }
                | Self::MigrationHeld { .. }
                | Self::BufferNotReady(_)
                | Self::ForeignStrategy(_)
                | Self::AnnotationIgnored(_)
                | Self::NotSuspended { delay: Delay::Quota(..) | Delay::Failed(_), .. }
                | Self::ResumeFailed { .. }
        )
    }

    /// It explains a wait or a fault, so it goes ahead of events that only report progress.
    pub fn is_urgent(&self) -> bool {
        self.is_warning() || matches!(self, Self::NotTriggered(_) | Self::BufferShort(..))
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TriggeredScaleUp(growth) => write!(f, "pod triggered scale-up: {growth}"),
            Self::NotTriggered(reason) => write!(f, "Pod didn't trigger scale-up: {reason}"),
            Self::ScaledUp(Growth { group, from, to, max }) => {
                write!(f, "Scale-up: group {group} size set to {to} instead of {from} (max: {max})")
            }
            Self::GroupFailed { group, error, until, .. } => {
                write!(
                    f,
                    "Scale-up failed for group {group}: {error}; it is left alone until {}",
                    until.whole_seconds()
                )
            }
            Self::GroupUnreadable { group, error } => {
                write!(f, "Group {group} cannot be read, and counts at its last known size: {error}")
            }
            Self::InvalidQuota(problem) => write!(f, "CapacityQuota is not valid and is not enforced: {problem}"),
            Self::WouldBlock { group, shortfalls } => {
                write!(
                    f,
                    "Audit only: this quota would have limited the scale-up of group {group}, which leaves {}",
                    joined(shortfalls, "; ")
                )
            }
            Self::Held(hold) => write!(f, "Nothing is bought or removed while {hold}"),
            Self::Resumed => f.write_str("Autoscaling has resumed"),
            Self::Paused(Pause { buying, removal }) => {
                let state = |paused: &bool| if *paused { "paused" } else { "on" };
                write!(f, "Buying is {}, and removal is {}", state(buying), state(removal))
            }
            Self::Unhealthy(hold) => write!(f, "Cluster is unhealthy: nothing is removed while {hold}"),
            Self::Draining { node, pods: 0 } => write!(f, "Scale-down: removing empty node {node}"),
            Self::Draining { node, pods } => write!(f, "Scale-down: removing node {node}, pods to reschedule: {pods}"),
            Self::Evicted => f.write_str("deleting pod for node scale down"),
            Self::DrainUndone { node, reason, .. } => write!(f, "Scale-down: node {node} stays after all: {reason}"),
            Self::Removed { node } => write!(f, "Scale-down: node {node} removed"),
            Self::Culled { group, machines } if machines.is_empty() => {
                write!(f, "Cancelled the unfilled orders of group {group}")
            }
            Self::Culled { group, machines } => {
                write!(f, "Removed unregistered machines of group {group}: {}", joined(machines, ", "))
            }
            Self::CullFailed { group, error } => {
                write!(f, "Failed to remove the unregistered machines of group {group}: {error}")
            }
            Self::GroupDeleted { group } => write!(f, "Deleted the empty, auto-created group {group}"),
            Self::GroupNotDeleted { group, error } => write!(f, "Failed to delete the empty group {group}: {error}"),
            Self::Wave { nodes, pods } => {
                write!(f, "Ordering {nodes} more node(s), for up to {pods} pod(s) that those on order will leave over")
            }
            Self::Replacing { nodes, groups, motive } => {
                write!(f, "Moving the pods of {} ", joined(nodes, ", "))?;
                match &groups[..] {
                    [] => f.write_str("to other nodes")?,
                    groups => write!(f, "to new nodes of {}", joined(groups, ", "))?,
                }
                match motive {
                    Motive::Saving { old_price, new_price } => {
                        write!(f, ", for {new_price:.4} an hour instead of {old_price:.4}")
                    }
                    Motive::Priority(class) => write!(f, ", for a better priority of ComputeClass/{class}"),
                    Motive::Daemons(class) => {
                        write!(f, ", so that the DaemonSet pods of ComputeClass/{class} have room")
                    }
                }
            }
            Self::BufferScaleUp(units, growth) => {
                write!(f, "capacity buffer {units} fake pods triggered scale-up: {growth}")
            }
            Self::BufferShort(units, reason) => {
                write!(f, "capacity buffer {units} fake pods didn't trigger scale-up: {reason}")
            }
            Self::BufferNotReady(fault) => write!(f, "Buffer not ready for provisioning: {fault}"),
            Self::ForeignStrategy(name) => write!(
                f,
                "The buffer is ignored: its provisioningStrategy {name:?} is neither {} nor {}",
                Strategy::ACTIVE,
                Strategy::STANDBY
            ),
            Self::AnnotationIgnored(problem) => write!(f, "An annotation is ignored: {problem}"),
            Self::Suspending { node } => write!(f, "Standby: suspending node {node}"),
            Self::NotSuspended { node, delay } => write!(f, "Standby: node {node} is not suspended: {delay}"),
            Self::Resuming { node, for_use: true } => write!(f, "Standby: resuming node {node} for use"),
            Self::Resuming { node, .. } => write!(f, "Standby: resuming node {node} to update its DaemonSet pods"),
            Self::ResumeFailed { node, cause } => {
                write!(f, "Standby: node {node} did not resume, so new nodes are bought instead: {cause}")
            }
            Self::MigrationHeld { limit, shortfalls } => {
                write!(f, "Active migration is held by {limit}, which has {}", joined(shortfalls, "; "))
            }
        }
    }
}

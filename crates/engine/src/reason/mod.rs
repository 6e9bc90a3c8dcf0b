//! Why things happen or do not. Events, conditions and reports all render these values.

mod buffer;
mod class;
mod notice;
mod obstacles;
mod stay;

use std::fmt;

use plimsoll_model::pod::Unpredictable;
use plimsoll_model::{CloudError, Kind, Name, Resources, SuspendBar, Time};

pub use self::buffer::{BufferFault, Delay};
pub use self::class::{ClassBar, ClassFault};
pub use self::notice::{DrainStep, Growth, Motive, Notice};
pub use self::obstacles::Obstacles;
pub use self::stay::{PodBlock, StayReason};
use crate::cluster::{ClaimFault, Misfit};

/// A row of the ledger.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Limit {
    Quota(Name),
    /// `--cores-total`, `--memory-total` and `--gpu-total`.
    ClusterWide,
    /// `--max-nodes-total`.
    MaxNodes,
    /// The maximum size of the group in question.
    GroupSize,
    /// One of the cloud's own quotas.
    Cloud(Name),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Quota(name) => write!(f, "CapacityQuota/{name}"),
            Self::Cloud(name) => write!(f, "CloudQuota/{name}"),
            Self::ClusterWide => f.write_str("cluster-wide"),
            Self::MaxNodes => f.write_str("--max-nodes-total"),
            Self::GroupSize => f.write_str("the group's maximum size"),
        }
    }
}

/// There is `limit` of a resource, `taken` of it is in use or on order, and `needs` more does not fit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub resource: Name,
    pub limit: i64,
    pub taken: i64,
    pub needs: i64,
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [taken, limit, needs] =
            [self.taken, self.limit, self.needs].map(|n| Resources::quantity(&self.resource, n).rounded());
        write!(f, "{taken} of {limit} {} taken", self.resource)?;
        if self.needs > 0 { write!(f, ", needs {needs} more") } else { Ok(()) }
    }
}

/// Why a new node of one group is no answer for a pod.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    Exceeds(Limit, Vec<Shortfall>),
    /// That group has machines of unknown size on the way, so no limit's usage is known.
    Uncountable(Name),
    BackedOff {
        until: Time,
        error: CloudError,
    },
    Unreadable(CloudError),
    /// It was listed a moment ago, and its size is not known yet.
    NotRead,
    /// Neither the provider nor any node tells what its nodes are like.
    NoTemplate,
    /// It can only be at zero or at its maximum.
    AllOrNothing,
    /// It belongs to that ComputeClass, and the pod does not ask for it.
    Reserved(Name),
    Barred(Name, ClassBar),
    /// For standby units.
    CannotSuspend(SuspendBar),
    TooSmall(Vec<Shortfall>),
    Misfit(Misfit),
}

pub(crate) fn joined<T: fmt::Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl Obstacle {
    /// Whether the pod would fit, so that lifting the obstacle is enough.
    pub fn is_near_miss(&self) -> bool {
        !matches!(
            self,
            Self::NoTemplate | Self::Reserved(_) | Self::CannotSuspend(_) | Self::TooSmall(_) | Self::Misfit(_)
        )
    }

    /// In Cluster Autoscaler's words, which users' alerts match, and without figures that keep changing.
    pub(crate) fn phrases(&self) -> Vec<String> {
        let phrase = match self {
            Self::Exceeds(Limit::GroupSize, _) => "max node group size reached".to_owned(),
            Self::Exceeds(Limit::MaxNodes, _) => "max total nodes in cluster reached".to_owned(),
            Self::Exceeds(limit, short) => {
                format!("exceeded quota: \"{limit}\", resources: {}", joined(short.iter().map(|s| &s.resource), ", "))
            }
            Self::BackedOff { .. } => "in backoff after failed scale-up".to_owned(),
            Self::Unreadable(_) | Self::NotRead | Self::NoTemplate => "not ready for scale-up".to_owned(),
            Self::TooSmall(short) => {
                return short.iter().map(|short| format!("Insufficient {}", short.resource)).collect();
            }
            Self::Uncountable(_)
            | Self::CannotSuspend(_)
            | Self::AllOrNothing
            | Self::Reserved(_)
            | Self::Barred(..)
            | Self::Misfit(_) => self.to_string(),
        };
        vec![phrase]
    }
}

/// With the figures.
impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exceeds(limit, short) => write!(f, "{limit} has {}", joined(short, "; ")),
            Self::Uncountable(group) => write!(f, "limits cannot be counted while group {group} has no template"),
            Self::BackedOff { error, .. } => write!(f, "backed off after a failed scale-up: {error}"),
            Self::Unreadable(error) => write!(f, "the group cannot be read: {error}"),
            Self::NotRead => f.write_str("the group's size has not been read yet"),
            Self::NoTemplate => f.write_str("the group has no template and no node to learn one from"),
            Self::AllOrNothing => f.write_str("groups that scale only to zero or their maximum are not supported"),
            Self::Reserved(class) => write!(f, "kept for pods of ComputeClass/{class}"),
            Self::Barred(class, bar) => write!(f, "ruled out by ComputeClass/{class}: {bar}"),
            Self::CannotSuspend(bar) => bar.fmt(f),
            Self::TooSmall(short) => write!(f, "a new node has {}", joined(short, "; ")),
            Self::Misfit(misfit) => misfit.fmt(f),
        }
    }
}

/// Why nothing at all can be bought, or removed.
#[derive(Clone, Debug, PartialEq)]
pub enum Hold {
    Watch(Kind, String),
    Book(String),
    Cloud(CloudError),
    /// It is not known what the operator has paused.
    Control(String),
    Priorities(String),
    Paused,
    /// It holds up removal only.
    Unhealthy {
        unready: usize,
        nodes: usize,
    },
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Watch(kind, cause) => write!(f, "{} cannot be read: {cause}", kind.plural()),
            Self::Book(cause) => write!(f, "the order book cannot be kept: {cause}"),
            Self::Cloud(error) => write!(f, "the cloud's node groups cannot be read: {error}"),
            Self::Control(cause) => write!(f, "the pause setting cannot be read: {cause}"),
            Self::Priorities(cause) => write!(f, "the priority expander's settings cannot be read: {cause}"),
            Self::Paused => f.write_str("an operator has paused it"),
            Self::Unhealthy { unready, nodes } => write!(f, "{unready} of {nodes} nodes are unready"),
        }
    }
}

/// Why no node is coming for a pod.
#[derive(Clone, Debug, PartialEq)]
pub enum WaitReason {
    Groups(Obstacles),
    /// The ComputeClass that it asks for has no group at all.
    Class(Name, ClassFault),
    Held(Hold),
    Unpredictable(Unpredictable),
    Claim(Name, ClaimFault),
    Expendable {
        priority: i32,
        cutoff: i32,
    },
    /// By every rule that is modelled, it fits on that node already.
    SchedulerDisagrees(Name),
    /// It has room once that node, which is being removed, is gone.
    NodeLeaving(Name),
}

impl WaitReason {
    /// See [`Obstacles::particular`].
    pub fn obstacles(&self) -> &[(Name, Obstacle)] {
        if let Self::Groups(obstacles) = self { obstacles.particular() } else { &[] }
    }
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Groups(obstacles) => obstacles.fmt(f),
            Self::Class(class, fault) => write!(f, "no node group is of ComputeClass/{class}, {fault}"),
            Self::Held(hold) => hold.fmt(f),
            Self::Unpredictable(Unpredictable::ResourceClaims) => {
                f.write_str("it has resource claims, and dynamic resource allocation cannot be predicted")
            }
            Self::Unpredictable(Unpredictable::Gang) => {
                f.write_str("it belongs to a pod group, and gang scheduling cannot be predicted")
            }
            Self::NodeLeaving(node) => write!(f, "it has room as soon as node {node}, which is being removed, is gone"),
            Self::Claim(claim, fault) => write!(f, "{fault} ({claim})"),
            Self::Expendable { priority, cutoff } => {
                write!(f, "its priority of {priority} is below --expendable-pods-priority-cutoff={cutoff}")
            }
            Self::SchedulerDisagrees(node) => write!(
                f,
                "it fits on node {node} by every stock filter, so its scheduler has a rule that cannot be predicted"
            ),
        }
    }
}

//! What a cloud provider says about its node groups.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Draw, Labels, Name, Resources, SuspendBar, Taint};

/// What a new node of a group is expected to look like.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeTemplate {
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub capacity: Resources,
    pub allocatable: Resources,
}

/// A set of like machines that the cloud grows on request.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub name: Name,
    pub min_size: u32,
    pub max_size: u32,
    /// Without one, the group can only grow once it has a node to learn from.
    pub template: Option<NodeTemplate>,
    /// For one node and one hour.
    pub price: Option<f64>,
    /// The label whose value names the GPU type on this provider's nodes.
    pub gpu_label: Option<Name>,
    pub options: GroupOptions,
    /// Plimsoll created it and marked it so. It deletes no other group.
    pub auto_created: bool,
    /// What one running machine takes of the cloud's own quotas.
    pub draw: Draw,
    /// The provider's own reason. The engine adds what the nodes show.
    pub suspend_bar: Option<SuspendBar>,
}

impl Default for Group {
    fn default() -> Self {
        Self {
            name: Name::default(),
            min_size: 0,
            max_size: 0,
            template: None,
            price: None,
            gpu_label: None,
            options: GroupOptions::default(),
            auto_created: false,
            draw: Draw::default(),
            suspend_bar: Some(SuspendBar::Provider),
        }
    }
}

/// What a group sets for itself, in place of the flags.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupOptions {
    pub utilization_threshold: Option<f64>,
    pub gpu_utilization_threshold: Option<f64>,
    pub unneeded_time: Option<Duration>,
    pub unready_time: Option<Duration>,
    /// It can only be at zero or at its maximum. Plimsoll leaves such a group alone.
    pub zero_or_max: bool,
}

impl GroupOptions {
    /// With `other`'s values where it has none.
    pub fn over(&self, other: &Self) -> Self {
        Self {
            utilization_threshold: self.utilization_threshold.or(other.utilization_threshold),
            gpu_utilization_threshold: self.gpu_utilization_threshold.or(other.gpu_utilization_threshold),
            unneeded_time: self.unneeded_time.or(other.unneeded_time),
            unready_time: self.unready_time.or(other.unready_time),
            zero_or_max: self.zero_or_max || other.zero_or_max,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Power {
    Suspend,
    Resume,
}

/// A machine to delete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineRef {
    pub id: Name,
    /// Its Node's name and labels, if it has registered.
    pub node: Option<(Name, Labels)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupSize {
    /// The machines that the cloud means to have: suspended ones are among them, and those being deleted are not.
    pub target: u32,
    pub machines: Vec<Machine>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    /// Equals its Node's `spec.providerID`.
    pub id: Name,
    pub state: MachineState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MachineState {
    Creating,
    Running,
    Suspending,
    Suspended,
    Resuming,
    Deleting,
    /// The cloud accepted the order and then could not create it.
    Failed(CloudError),
}

impl MachineState {
    /// Suspended, or on its way there or back.
    pub fn is_dormant(&self) -> bool {
        matches!(self, Self::Suspending | Self::Suspended | Self::Resuming)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CloudErrorKind {
    Stockout,
    /// The cloud's own quota, not a CapacityQuota.
    Quota,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub struct CloudError {
    pub kind: CloudErrorKind,
    pub message: String,
}

impl CloudError {
    pub fn new(kind: CloudErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub fn other(message: impl fmt::Display) -> Self {
        Self::new(CloudErrorKind::Other, message)
    }
}

impl fmt::Display for CloudError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// What became of a request for more machines.
#[derive(Clone, Debug, PartialEq)]
pub enum OrderOutcome {
    Accepted,
    /// The cloud certainly took `accepted` machines of the order, perhaps none, and no more.
    Refused {
        accepted: u32,
        error: CloudError,
    },
    /// The call may or may not have taken effect, or may yet.
    Unknown(CloudError),
    /// The call was never made, through no fault of the group.
    NotSent,
}

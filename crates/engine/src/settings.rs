use std::time::Duration;

use plimsoll_model::{GroupPriorities, Name};

use crate::cluster::Scoring;

/// Each phase has its own part. The defaults are Cluster Autoscaler's, where it has the setting.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub limits: ClusterLimits,
    pub demand: DemandSettings,
    pub purchase: PurchaseSettings,
    pub creation: CreationSettings,
    pub nodes: NodeSettings,
    pub removal: RemovalSettings,
    pub backoff: BackoffSettings,
    pub cloud: CloudSettings,
}

/// Limits on the whole cluster.
#[derive(Clone, Debug, Default)]
pub struct ClusterLimits {
    pub max_nodes: Option<u32>,
    /// For `cpu`, `memory` and GPU types.
    pub totals: Vec<Total>,
}

/// In the unit of [`plimsoll_model::Resources`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Total {
    pub resource: Name,
    pub min: i64,
    pub max: i64,
}

#[derive(Clone, Debug)]
pub struct DemandSettings {
    /// Pods of a lower priority cause no purchase.
    pub priority_cutoff: i32,
    /// Younger pods cause no purchase yet.
    pub new_pod_delay: Duration,
}

impl Default for DemandSettings {
    fn default() -> Self {
        Self { priority_cutoff: -10, new_pod_delay: Duration::ZERO }
    }
}

#[derive(Clone, Debug, Default)]
pub struct PurchaseSettings {
    pub balance_similar_groups: bool,
    pub similarity: Similarity,
    pub enforce_min_size: bool,
    /// Each settles the ties of the one before it. With none, the cheapest plan is bought.
    pub expanders: Vec<Expander>,
    pub priorities: PrioritySource,
}

impl PurchaseSettings {
    /// Whether the priority expander is in use, and has been given nothing to go by.
    pub fn lacks_priorities(&self) -> bool {
        self.expanders.contains(&Expander::Priority) && !matches!(self.priorities, PrioritySource::Given(_))
    }
}

/// What makes one plan better than another that places as many pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expander {
    Price,
    /// The least cpu, memory and GPUs.
    LeastWaste,
    LeastNodes,
    /// First in the chain, it lets a group grow only when no group of a higher priority can.
    Priority,
}

#[derive(Clone, Debug, Default)]
pub enum PrioritySource {
    #[default]
    None,
    Given(GroupPriorities),
    /// Nothing is decided before the first [`crate::Observation::Priorities`].
    Observed,
}

/// Which groups are kept at the same size.
#[derive(Clone, Debug)]
pub struct Similarity {
    /// Labels that may differ, beyond those that name a zone or a group.
    pub ignored_labels: Vec<Name>,
    /// If there are any, these alone decide: both groups must have them, with the same values.
    pub deciding_labels: Vec<Name>,
    /// The shares by which memory capacity, allocatable resources and the room beside DaemonSet pods may differ.
    pub memory_tolerance: f64,
    pub allocatable_tolerance: f64,
    pub room_tolerance: f64,
}

impl Default for Similarity {
    fn default() -> Self {
        Self {
            ignored_labels: Vec::new(),
            deciding_labels: Vec::new(),
            memory_tolerance: 0.015,
            allocatable_tolerance: 0.05,
            room_tolerance: 0.05,
        }
    }
}

/// For groups that Plimsoll creates.
#[derive(Clone, Copy, Debug, Default)]
pub struct CreationSettings {
    /// For pods that name no ComputeClass too.
    pub for_classless_pods: bool,
    /// A class's nodes get its label as a `NoSchedule` taint too.
    pub taint_class_nodes: bool,
}

#[derive(Clone, Debug)]
pub struct NodeSettings {
    /// A node with one of these taints is still starting.
    pub startup_taints: Vec<Name>,
    pub startup_taint_prefixes: Vec<Name>,
    /// These taints say nothing about what a new node of the same group will be like.
    pub status_taints: Vec<Name>,
    /// From an order to its Node.
    pub provision_time: Duration,
    /// From a Node's creation to its being ready.
    pub startup_time: Duration,
    /// From an order to a ready node, and from a resume to one. Each stands only until it has been measured.
    pub cold_start_guess: Duration,
    pub resume_guess: Duration,
}

impl Default for NodeSettings {
    fn default() -> Self {
        let quarter_hour = Duration::from_mins(15);
        Self {
            startup_taints: Vec::new(),
            startup_taint_prefixes: Vec::new(),
            status_taints: Vec::new(),
            provision_time: quarter_hour,
            startup_time: quarter_hour,
            cold_start_guess: Duration::from_secs(90),
            resume_guess: Duration::from_secs(30),
        }
    }
}

#[derive(Clone, Debug)]
pub struct BackoffSettings {
    pub initial: Duration,
    pub max: Duration,
    /// Failures are forgotten this long after the last one.
    pub reset: Duration,
}

impl Default for BackoffSettings {
    fn default() -> Self {
        Self { initial: Duration::from_mins(5), max: Duration::from_mins(30), reset: Duration::from_hours(3) }
    }
}

#[derive(Clone, Debug)]
pub struct CloudSettings {
    /// The provider's deadline for one call that changes something.
    pub call_timeout: Duration,
    /// Off where the driver sends [`crate::Observation::CloudChanged`] for every change.
    pub poll: bool,
}

impl Default for CloudSettings {
    fn default() -> Self {
        Self { call_timeout: Duration::from_secs(5), poll: true }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Profile {
    #[default]
    Balanced,
    OptimizeUtilization,
}

impl Profile {
    /// How the scheduler that goes with it ranks nodes.
    pub fn scoring(self) -> Scoring {
        match self {
            Self::Balanced => Scoring::LeastAllocated,
            Self::OptimizeUtilization => Scoring::MostAllocated,
        }
    }
}

/// Which nodes go, and when.
#[derive(Clone, Debug)]
pub struct RemovalSettings {
    pub enabled: bool,
    /// It only sets the other fields' defaults, and tells the simulator which scheduler to model.
    pub profile: Profile,
    /// A node whose requests take a greater share of its cpu or memory stays.
    pub utilization_threshold: f64,
    pub gpu_utilization_threshold: f64,
    pub ignore_daemon_utilization: bool,
    pub ignore_mirror_utilization: bool,
    pub unneeded_time: Duration,
    /// `None` leaves unready nodes alone.
    pub unready_time: Option<Duration>,
    /// These three hold up only the group where it happened.
    pub delay_after_add: Duration,
    pub delay_after_delete: Duration,
    pub delay_after_failure: Duration,
    /// The share of their price that replacing nodes must save. `None` replaces nothing.
    pub min_saving: Option<f64>,
    /// Nothing is removed while more nodes are unready than both of these allow.
    pub max_unready_percent: f64,
    pub ok_unready_count: u32,
    pub protections: ProtectionSettings,
    pub drain: DrainSettings,
}

impl RemovalSettings {
    /// Whether so many nodes may have that many unready ones among them.
    pub(crate) fn tolerates(&self, unready: usize, nodes: usize) -> bool {
        unready <= self.ok_unready_count as usize || unready as f64 * 100.0 <= self.max_unready_percent * nodes as f64
    }

    pub fn of(profile: Profile) -> Self {
        let balanced = Self {
            enabled: true,
            profile,
            utilization_threshold: 0.5,
            gpu_utilization_threshold: 0.5,
            ignore_daemon_utilization: false,
            ignore_mirror_utilization: false,
            unneeded_time: Duration::from_mins(10),
            unready_time: Some(Duration::from_mins(20)),
            delay_after_add: Duration::from_mins(10),
            delay_after_delete: Duration::ZERO,
            delay_after_failure: Duration::from_mins(3),
            min_saving: None,
            max_unready_percent: 45.0,
            ok_unready_count: 3,
            protections: ProtectionSettings::default(),
            drain: DrainSettings::default(),
        };
        match profile {
            Profile::Balanced => balanced,
            Profile::OptimizeUtilization => Self {
                utilization_threshold: 0.85,
                gpu_utilization_threshold: 0.85,
                unneeded_time: Duration::from_mins(2),
                delay_after_add: Duration::from_mins(2),
                min_saving: Some(0.1),
                drain: DrainSettings { max_drains: balanced.drain.max_removals, ..balanced.drain },
                ..balanced
            },
        }
    }
}

impl Default for RemovalSettings {
    fn default() -> Self {
        Self::of(Profile::default())
    }
}

/// Which pods keep their node.
#[derive(Clone, Copy, Debug)]
pub struct ProtectionSettings {
    /// A pod in `kube-system` that no disruption budget covers keeps its node until it is this old.
    pub system_pods: Option<Duration>,
    pub local_storage: bool,
    /// Pods whose controller is of a kind that Kubernetes does not ship, or is gone.
    pub custom_controllers: bool,
    /// Pods of a ReplicaSet or ReplicationController with fewer replicas.
    pub min_replicas: u32,
}

impl Default for ProtectionSettings {
    fn default() -> Self {
        Self {
            system_pods: Some(Duration::from_hours(1)),
            local_storage: true,
            custom_controllers: true,
            min_replicas: 0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct DrainSettings {
    /// Nodes on their way out at one time, empty or not.
    pub max_removals: u32,
    /// How many of those may have pods to evict.
    pub max_drains: u32,
    /// From the taint to the second look at the node's pods.
    pub delay_after_taint: Duration,
    /// How long one pod's eviction is retried.
    pub eviction_time: Duration,
    pub max_grace: Duration,
    /// How long another controller's annotation can hold up a deletion.
    pub deletion_delay: Duration,
    pub evict_daemons_of_empty: bool,
    pub evict_daemons_of_occupied: bool,
}

impl Default for DrainSettings {
    fn default() -> Self {
        Self {
            max_removals: 10,
            max_drains: 1,
            delay_after_taint: Duration::from_secs(5),
            eviction_time: Duration::from_mins(2),
            max_grace: Duration::from_mins(10),
            deletion_delay: Duration::from_mins(2),
            evict_daemons_of_empty: false,
            evict_daemons_of_occupied: true,
        }
    }
}

use serde::Deserialize;

use crate::meta::{ObservedCondition, nullable};
use crate::storage::VolumeClaim;
use crate::{Key, Kind, Meta, Name, Pod, PodTemplate, Selector};

/// A controller of pods: a Deployment, ReplicaSet, ReplicationController, StatefulSet, DaemonSet or Job.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub kind: Kind,
    pub key: Key,
    /// It is itself managed by a controller, as a Deployment's ReplicaSet is.
    pub managed: bool,
    /// How many pods it wants at once. It means nothing for a DaemonSet.
    pub replicas: u32,
    /// Its controller reports that it cannot create pods.
    pub stuck: bool,
    /// A StatefulSet that creates each pod only when the one before is ready.
    pub ordered: bool,
    pub template: PodTemplate,
    pub claim_templates: Vec<VolumeClaim>,
}

#[derive(Deserialize)]
pub(crate) struct WorkloadObject {
    metadata: Meta,
    spec: WorkloadSpec,
    #[serde(default)]
    status: WorkloadStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadSpec {
    template: PodTemplate,
    replicas: Option<u32>,
    parallelism: Option<u32>,
    completions: Option<u32>,
    #[serde(default)]
    suspend: bool,
    #[serde(default)]
    pod_management_policy: Name,
    #[serde(default)]
    volume_claim_templates: Vec<VolumeClaim>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WorkloadStatus {
    succeeded: u32,
    #[serde(deserialize_with = "nullable")]
    conditions: Vec<ObservedCondition>,
}

impl WorkloadObject {
    pub(crate) fn into_workload(self, kind: Kind) -> Workload {
        let Self { metadata, spec, status } = self;
        let has = |condition| status.conditions.iter().any(|observed| observed.is_true(condition));
        let replicas = match kind {
            Kind::Job if spec.suspend || has("Complete") || has("Failed") => 0,
            Kind::Job => {
                let left = spec.completions.map_or(u32::MAX, |all| all.saturating_sub(status.succeeded));
                spec.parallelism.unwrap_or(1).min(left)
            }
            _ => spec.replicas.unwrap_or(1),
        };
        Workload {
            kind,
            key: metadata.key(),
            managed: metadata.controller().is_some(),
            replicas,
            stuck: has("ReplicaFailure"),
            ordered: kind == Kind::StatefulSet && spec.pod_management_policy != "Parallel",
            template: spec.template,
            claim_templates: spec.volume_claim_templates,
        }
    }
}

/// A number of pods, or a percentage of a workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub enum Count {
    Pods(u32),
    Percent(u32),
}

impl TryFrom<serde_json::Value> for Count {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let pods = || Some(Self::Pods(value.as_u64()?.try_into().ok()?));
        let percent = || Some(Self::Percent(value.as_str()?.strip_suffix('%')?.parse().ok()?));
        pods().or_else(percent).ok_or_else(|| format!("{value} is neither a number of pods nor a percentage"))
    }
}

impl Count {
    pub fn rounded_down(self, total: u32) -> u32 {
        match self {
            Self::Pods(count) => count,
            Self::Percent(percent) => total - Self::Percent(100 - percent.min(100)).of(total),
        }
    }

    /// Percentages round up.
    pub fn of(self, total: u32) -> u32 {
        match self {
            Self::Pods(count) => count,
            Self::Percent(percent) => (u64::from(percent.min(100)) * u64::from(total)).div_ceil(100) as u32,
        }
    }
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "BudgetObject")]
pub struct DisruptionBudget {
    pub key: Key,
    /// `None` matches no pod.
    pub selector: Option<Selector>,
    pub min_available: Option<Count>,
    pub max_unavailable: Option<Count>,
    /// How many of its pods may be evicted now. Zero while its status is behind its spec.
    pub allowed: u32,
}

impl DisruptionBudget {
    pub fn covers(&self, pod: &Pod) -> bool {
        self.key.namespace == pod.key.namespace && self.selector.as_ref().is_some_and(|it| it.matches(&pod.labels))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BudgetObject {
    metadata: Meta,
    spec: BudgetSpec,
    status: BudgetStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetSpec {
    selector: Option<Selector>,
    min_available: Option<Count>,
    max_unavailable: Option<Count>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetStatus {
    observed_generation: i64,
    disruptions_allowed: u32,
}

impl From<BudgetObject> for DisruptionBudget {
    fn from(BudgetObject { metadata, spec, status }: BudgetObject) -> Self {
        Self {
            key: metadata.key(),
            selector: spec.selector,
            min_available: spec.min_available,
            max_unavailable: spec.max_unavailable,
            allowed: if status.observed_generation < metadata.generation { 0 } else { status.disruptions_allowed },
        }
    }
}

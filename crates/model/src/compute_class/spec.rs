//! A ComputeClass's spec as users write it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{ClassSpec, GpuRule, Priority};
use crate::labels::label_flaw;
use crate::meta::nullable;
use crate::node_group::MAX_SIZE;
use crate::{GroupOptions, Labels, Name, Problem, Taint};

const MAX_PRIORITIES: usize = 1000;
const MAX_LABELS_OR_TAINTS: usize = 100;

/// An object whose contents are not checked.
type Block = Map<String, Value>;

/// Declares an object with the fields that are acted on, those that no provider here honours, and those that mean
/// nothing outside GKE. Only the second sort is reported. As for the API server, a null field is an absent one.
macro_rules! object {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? }
     $(unhonoured { $($unhonoured:ident: $unhonoured_type:ty),* $(,)? })?
     $(ignored { $($ignored:ident: $ignored_type:ty),* $(,)? })?) => {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(crate) struct $name {
            $($(#[$attribute])* #[serde(deserialize_with = "nullable")] $field: $type,)*
            $($($unhonoured: Option<$unhonoured_type>,)*)?
            $($(#[allow(dead_code, reason = "it is only accepted")] $ignored: Option<$ignored_type>,)*)?
        }

        $(impl $name {
            /// Those that are set, by their names in a manifest.
            fn foreign_fields(&self) -> impl Iterator<Item = (String, Value)> {
                let fields = [$((stringify!($unhonoured), json!(self.$unhonoured))),*];
                fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (camel_case(name), value))
            }

            fn unhonoured(&self, prefix: &str) -> Vec<String> {
                let asking = self.foreign_fields().filter(|(_, value)| asks_for_something(value));
                asking.map(|(name, _)| format!("{prefix}{name}")).collect()
            }
        })?
    };
}

object! {
    SpecObject {
        priorities: Vec<PriorityObject>,
        when_unsatisfiable: Option<WhenUnsatisfiable>,
        node_pool_auto_creation: AutoCreation,
        active_migration: ActiveMigration,
        autoscaling_policy: Policy,
        node_pool_config: PoolConfig,
        priority_defaults: Defaults,
        minimum_capacity: Minimum,
    }
    unhonoured { allocation_strategy_defaults: Block }
    ignored { autopilot: Block, node_pool_group: Block, description: String }
}

object! {
    AutoCreation { enabled: bool }
    unhonoured { dynamic_max_pods_per_node: bool, dynamic_boot_disk_size: bool, shielded_instance_config: Block }
}

object! {
    PoolConfig { node_labels: Labels, taints: Vec<Taint> }
    unhonoured {
        image_type: String, custom_image_config: Block, service_account: String, confidential_node_type: String,
        sandbox: Block, ip_type: String, node_version: String, instance_metadata: Block, workload_metadata: String,
        resource_manager_tags: Vec<Block>, gvnic: Block, image_streaming: Block, dra: Block, tpu: Block,
        taint_config: Block, node_drain_config: Block,
    }
    ignored {
        auto_repair: bool, auto_upgrade: bool, maintenance_exclusion: String, logging_config: Block,
        workload_type: String,
    }
}

object! {
    Defaults { location: Option<Location> }
    unhonoured { node_system_config: Block, enable_nested_virtualization: bool }
}

object! {
    Location { zones: Option<Vec<Name>>, location_policy: Option<LocationPolicy> }
    unhonoured { zone_types: Vec<String> }
}

object! {
    GpuObject { #[serde(rename = "type")] kind: Option<Name>, count: Option<u16> }
    unhonoured { driver_version: String, gpu_sharing: Block, topology: String }
}

object! {
    PriorityObject {
        machine_family: Option<Name>,
        machine_type: Option<Name>,
        min_cores: Option<u32>,
        min_memory_gb: Option<u32>,
        spot: Option<bool>,
        nodepools: Vec<Name>,
        priority_score: Option<u32>,
        gpu: Option<GpuObject>,
        location: Option<Location>,
        node_labels: Labels,
        taints: Vec<Taint>,
        max_pods_per_node: Option<u32>,
        minimum_capacity: Minimum,
    }
    unhonoured {
        storage: Block, node_system_config: Block, reservations: Block, flex_start: Block, tpu: Block,
        placement: Block, min_cpu_platform: String, max_run_duration_seconds: i64,
        capacity_check_wait_time_seconds: i64, gpu_direct: String, accelerator_network_profile: String,
        allocation_strategy: String, instance_metadata: Block, enable_nested_virtualization: bool,
    }
    ignored { pod_family: String }
}

object! { ActiveMigration { optimize_rule_priority: bool, ensure_all_daemon_set_pods_running: bool } }

object! {
    Policy {
        consolidation_delay_minutes: Option<u32>,
        consolidation_threshold: Option<u32>,
        gpu_consolidation_threshold: Option<u32>,
    }
}

object! { Minimum { target_node_count: Option<u32> } }

#[derive(Deserialize, PartialEq)]
enum WhenUnsatisfiable {
    DoNotScaleUp,
    ScaleUpAnyway,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum LocationPolicy {
    Any,
    Balanced,
}

fn camel_case(snake_case: &str) -> String {
    let mut words = snake_case.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_ascii_uppercase() + &word[1..])
}

/// A feature that is switched off is honoured, and so is a default that GKE's CRD fills in.
fn asks_for_something(value: &Value) -> bool {
    let default = matches!(value.as_str(), Some("default" | "CONFIDENTIAL_INSTANCE_TYPE_UNSPECIFIED"));
    !(default || *value == false || value["enabled"] == false)
}

fn within(path: &[&str], value: Option<u32>, range: RangeInclusive<u32>) -> Result<(), Problem> {
    match value.filter(|value| !range.contains(value)) {
        Some(value) => Err(Problem::new(path, format!("{value} is not from {} to {}", range.start(), range.end()))),
        None => Ok(()),
    }
}

fn check_marks(labels: &Labels, taints: &[Taint]) -> Result<(), Problem> {
    let too_many = |count| (count > MAX_LABELS_OR_TAINTS).then(|| format!("at most {MAX_LABELS_OR_TAINTS}"));
    let label =
        too_many(labels.iter().count()).or_else(|| labels.iter().find_map(|(key, value)| label_flaw(key, [value])));
    let taint =
        too_many(taints.len()).or_else(|| taints.iter().find_map(|taint| label_flaw(&taint.key, [&taint.value])));
    let mut flaws = [("nodeLabels", label), ("taints", taint)].into_iter();
    flaws.find_map(|(field, flaw)| Some(Err(Problem::new(&[field], flaw?)))).unwrap_or(Ok(()))
}

pub(super) fn read(spec: &Value) -> Result<ClassSpec, Problem> {
    let object = serde_path_to_error::deserialize::<_, Option<SpecObject>>(spec).map_err(Problem::from);
    object.and_then(|object| object.unwrap_or_default().into_spec()).map_err(|problem| problem.under(&["spec"]))
}

impl SpecObject {
    fn check(&self) -> Result<(), Problem> {
        let (policy, config) = (&self.autoscaling_policy, &self.node_pool_config);
        within(&["autoscalingPolicy", "consolidationDelayMinutes"], policy.consolidation_delay_minutes, 1..=1440)?;
        within(&["autoscalingPolicy", "consolidationThreshold"], policy.consolidation_threshold, 0..=100)?;
        within(&["autoscalingPolicy", "gpuConsolidationThreshold"], policy.gpu_consolidation_threshold, 0..=100)?;
        self.minimum_capacity.check()?;
        check_marks(&config.node_labels, &config.taints).map_err(|problem| problem.under(&["nodePoolConfig"]))?;
        Location::check(self.priority_defaults.location.as_ref()).map_err(|p| p.under(&["priorityDefaults"]))?;
        if self.priorities.len() > MAX_PRIORITIES {
            return Err(Problem::new(&["priorities"], format!("at most {MAX_PRIORITIES}")));
        }
        let scored = self.priorities.iter().filter(|priority| priority.priority_score.is_some()).count();
        if scored != 0 && scored != self.priorities.len() {
            return Err(Problem::new(
                &["priorities"],
                "PriorityScore must be set for all priorities or for none of them",
            ));
        }
        let check = |(index, priority): (usize, &PriorityObject)| {
            priority.check().map_err(|problem| problem.under(&["priorities", &index.to_string()]))
        };
        self.priorities.iter().enumerate().try_for_each(check)
    }

    fn into_spec(self) -> Result<ClassSpec, Problem> {
        self.check()?;
        let (config, defaults, policy) = (&self.node_pool_config, &self.priority_defaults, &self.autoscaling_policy);
        let mut unhonoured = self.unhonoured("");
        unhonoured.extend(self.node_pool_auto_creation.unhonoured("nodePoolAutoCreation."));
        unhonoured.extend(config.unhonoured("nodePoolConfig."));
        unhonoured.extend(defaults.unhonoured("priorityDefaults."));
        unhonoured.extend(defaults.location.iter().flat_map(|place| place.unhonoured("priorityDefaults.location.")));
        for (index, priority) in self.priorities.iter().enumerate() {
            let prefix = |field| format!("priorities[{index}].{field}");
            unhonoured.extend(priority.unhonoured(&prefix("")));
            unhonoured.extend(priority.gpu.iter().flat_map(|gpu| gpu.unhonoured(&prefix("gpu."))));
            unhonoured.extend(priority.location.iter().flat_map(|place| place.unhonoured(&prefix("location."))));
        }
        let scores: BTreeSet<_> = self.priorities.iter().filter_map(|p| p.priority_score).map(Reverse).collect();
        let priority = |(index, priority): (usize, &PriorityObject)| {
            let tier = priority.priority_score.map_or(index, |score| scores.range(..Reverse(score)).count());
            priority.resolve(tier as u32, defaults.location.as_ref())
        };
        let share = |percent: Option<u32>| percent.map(|percent| f64::from(percent) / 100.0);
        let isolates = |field: &&String| {
            ["nodePoolConfig.confidentialNodeType", "nodePoolConfig.sandbox"].contains(&field.as_str())
        };
        Ok(ClassSpec {
            priorities: self.priorities.iter().enumerate().map(priority).collect(),
            scale_up_anyway: self.when_unsatisfiable == Some(WhenUnsatisfiable::ScaleUpAnyway),
            auto_creation: self.node_pool_auto_creation.enabled,
            migrates: self.active_migration.optimize_rule_priority,
            ensures_daemons: self.active_migration.ensure_all_daemon_set_pods_running,
            policy: GroupOptions {
                utilization_threshold: share(policy.consolidation_threshold),
                gpu_utilization_threshold: share(policy.gpu_consolidation_threshold),
                unneeded_time: policy.consolidation_delay_minutes.map(|minutes| Duration::from_mins(minutes.into())),
                ..GroupOptions::default()
            },
            labels: config.node_labels.clone(),
            taints: config.taints.clone(),
            min_nodes: self.minimum_capacity.target_node_count.unwrap_or(0),
            creation_barred_by: unhonoured.iter().find(isolates).cloned(),
            unhonoured,
        })
    }
}

impl Minimum {
    fn check(&self) -> Result<(), Problem> {
        within(&["minimumCapacity", "targetNodeCount"], self.target_node_count, 0..=MAX_SIZE)
    }
}

impl Location {
    fn check(location: Option<&Self>) -> Result<(), Problem> {
        match location.and_then(|location| location.zones.as_ref()) {
            Some(zones) if zones.is_empty() => Err(Problem::new(&["location", "zones"], "lists no zone")),
            _ => Ok(()),
        }
    }
}

impl PriorityObject {
    fn check(&self) -> Result<(), Problem> {
        within(&["priorityScore"], self.priority_score, 1..=1000)?;
        within(&["maxPodsPerNode"], self.max_pods_per_node, 8..=256)?;
        self.minimum_capacity.check()?;
        check_marks(&self.node_labels, &self.taints)?;
        Location::check(self.location.as_ref())?;
        let sized = self.min_cores.is_some() || self.min_memory_gb.is_some();
        let configured = sized
            || self.machine_family.is_some()
            || self.machine_type.is_some()
            || self.spot.is_some()
            || self.gpu.is_some()
            || self.location.is_some()
            || self.max_pods_per_node.is_some()
            || !(self.node_labels.is_empty() && self.taints.is_empty())
            || self.minimum_capacity.target_node_count.is_some()
            || self.pod_family.is_some()
            || self.foreign_fields().any(|(field, _)| field != "allocationStrategy");
        let clash = match &self.machine_type {
            Some(_) if self.machine_family.is_some() => "MachineFamily and MachineType cannot be set together",
            Some(_) if sized => "MachineType cannot be set together with MinCores/MinMemoryGb",
            _ if configured && !self.nodepools.is_empty() => {
                "Nodepool field cannot be set along with other nodepool configuration fields"
            }
            _ => return Ok(()),
        };
        Err(Problem::new(&[], clash))
    }

    fn resolve(&self, tier: u32, default_location: Option<&Location>) -> Priority {
        let locations = || self.location.iter().chain(default_location.filter(|_| self.nodepools.is_empty()));
        let affinity = self.reservations.as_ref().and_then(|reservations| reservations.get("affinity")?.as_str());
        let barred = [
            ("tpu", self.tpu.is_some()),
            ("flexStart", self.flex_start.as_ref().is_some_and(|flex| flex.get("enabled") != Some(&json!(false)))),
            ("reservations", matches!(affinity, Some("Specific" | "AnyThenFail"))),
        ];
        Priority {
            tier,
            machine_family: self.machine_family.clone(),
            machine_type: self.machine_type.clone(),
            min_cores: self.min_cores.unwrap_or(0),
            min_memory_gib: self.min_memory_gb.unwrap_or(0),
            spot: self.spot,
            nodepools: self.nodepools.clone(),
            gpu: self.gpu.as_ref().map(|gpu| GpuRule { kind: gpu.kind.clone(), count: gpu.count.filter(|&n| n > 0) }),
            zones: locations().find_map(|location| location.zones.clone()).unwrap_or_default(),
            balanced: locations().find_map(|location| location.location_policy) == Some(LocationPolicy::Balanced),
            labels: self.node_labels.clone(),
            taints: self.taints.clone(),
            max_pods: self.max_pods_per_node,
            min_nodes: self.minimum_capacity.target_node_count.unwrap_or(0),
            creation_barred_by: barred.into_iter().find(|&(_, barred)| barred).map(|(field, _)| field.to_owned()),
        }
    }
}
